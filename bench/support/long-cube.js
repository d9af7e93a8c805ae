import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isobit, scratch } from './measure.js';

/** A simulated cube of 1024 × 1024 × 128 voxels with 10 galaxies, repeated along the spectral axis. */
export function longCube(repeats, backend) {
  const { out } = isobit(
    'part',
    'simulate',
    'cube',
    '--size',
    '1024,1024,128',
    '--galaxies',
    10,
    '--snr',
    '8,30',
    '--widths',
    '3,30',
    '--backend',
    backend,
  );
  const part = readFileSync(join(out, 'cube.fits'));
  const path = join(scratch, 'long.fits');
  writeFileSync(
    path,
    part
      .toString('latin1', 0, 2880)
      .replace(/(NAXIS3 {2}= ) +128/, (_, key) => key + String(128 * repeats).padStart(20)),
    'latin1',
  );
  for (let i = 0; i < repeats; i++) appendFileSync(path, part.subarray(2880, 2880 + 2 ** 29));
  rmSync(out, { recursive: true });
  return path;
}
