import { findSpaceGroup } from '../../crystal/space-group.js';

/** Loads what every merge needs, for a time when the host waits for a backend. */
export async function warmUp(): Promise<void> {
  await Promise.all([import('../../report/page.js'), findSpaceGroup(1)]);
}
