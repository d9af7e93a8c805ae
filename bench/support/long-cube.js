import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isobit, scratch } from './measure.js';
import { backend } from './rows.js';

export const PART_VOXELS = 2 ** 27;

/** A simulated cube of 1024 × 1024 × 128 voxels with 10 galaxies, repeated along the spectral axis. */
export function longCube(repeats) {
  const flags = '--size 1024,1024,128 --galaxies 10 --snr 8,30 --widths 3,30'.split(' ');
  const { out } = isobit('part', 'simulate', 'cube', ...flags, '--backend', backend);
  const part = readFileSync(join(out, 'cube.fits'));
  const path = join(scratch, 'long.fits');
  const header = part.toString('latin1', 0, 2880);
  const depth = String(128 * repeats).padStart(20);
  writeFileSync(
    path,
    header.replace(/(NAXIS3 {2}= ) +128/, (_, key) => key + depth),
    'latin1',
  );
  for (let i = 0; i < repeats; i++) appendFileSync(path, part.subarray(2880, 2880 + 4 * PART_VOXELS));
  rmSync(out, { recursive: true });
  return path;
}
