import type { Report, Verdict } from './report.js';

/** An analysis's `report`. The code that draws it is loaded only then. */
export const pageOf =
  (report: Report) =>
  async (verdict?: Verdict): Promise<string> =>
    (await import('./page.js')).renderReport({ verdict, ...report });
