import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

export const INSTRUMENT = `DEFINE INSTRUMENT bench(m = 2)
TRACE
COMPONENT source = Source_simple(radius=0.03, dist=1, focus_xw=0.04, focus_yh=0.04, lambda0=4, dlambda=3) AT (0, 0, 0) ABSOLUTE
COMPONENT guide = Guide(w1=0.04, h1=0.04, l=10, m=m) AT (0, 0, 1) ABSOLUTE
COMPONENT beam = PSD_monitor(xwidth=0.05, yheight=0.05, nx=20, ny=20) AT (0, 0, 11.1) ABSOLUTE
COMPONENT saved = MCPL_output(filename="beam") AT (0, 0, 11.2) ABSOLUTE
END
`;

/** The digests of a run's files, but for run.json and the parts. */
export const resultsIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true })
      .filter((name) => name !== 'run.json' && !name.startsWith('parts-') && statSync(join(folder, name)).isFile())
      .map((name) => [
        name,
        createHash('sha256')
          .update(readFileSync(join(folder, name)))
          .digest('hex'),
      ]),
  );
