// How large a job on merged data is, for `auto`, from the data file's cell, group and number of rows.
import { InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import { cellVolume } from '../crystal/unit-cell.js';
import type { JobSize } from '../job/analysis.js';
import { square } from '../numeric/linalg.js';
import { cbrt } from '../numeric/math.js';
import { readReflectionTable } from './formats/reflection-table.js';
import { readInput } from './inputs.js';
import type { DataOptions } from './options.js';

export interface CrystalSize {
  /** Of the cell and of the asymmetric unit, in Å³. The second stands for the number of atoms. */
  volume: number;
  unitVolume: number;
  /** The reflections of a half sphere, as in P 1. Grids for the density have about eight points for each. */
  reflections: number;
}

// The seconds of one WebAssembly thread, fitted to the public cases and to simulated crystals.
export const validationSeconds = ({ volume, unitVolume, reflections }: CrystalSize): number =>
  0.04 + 2e-7 * reflections + 2e-8 * volume + 3.5e-7 * unitVolume;
/** For one component with a clear answer. */
export const searchSeconds = (size: CrystalSize): number =>
  2.4e-4 * square(cbrt(size.volume)) + validationSeconds(size) / 4;
export const refinementSeconds = ({ volume, unitVolume, reflections }: CrystalSize, cycles: number): number =>
  (cycles + 0.5) * ((1.2e-5 * reflections * unitVolume) / volume + 2.4e-8 * volume);

/** A file that cannot be read makes a small job, which then says why. */
export async function estimateJob(
  { data, dMin = 0 }: DataOptions & { data: string },
  files: FileSystem,
  seconds: (size: CrystalSize) => number,
): Promise<JobSize> {
  try {
    const { cell, spaceGroup, rows } = await readReflectionTable(await readInput(files, data, 'data'), data);
    const copies = spaceGroup?.operators.length ?? 4;
    // Without a cell, the resolution is taken to be 2 Å.
    const volume = cell ? cellVolume(cell) : 4 * rows * copies;
    const reflections = Math.min(rows * copies, ((2 * Math.PI) / 3) * (volume / (dMin * square(dMin))));
    // A grid, its spectrum and the transform's work area, for the maps or for the finest mask.
    const gridBytes = 13 * Math.max(15 * reflections, Math.min(20 * volume, 1 << 26));
    return {
      cpuSeconds: seconds({ volume, unitVolume: volume / copies, reflections }),
      deviceBytes: (1 << 29) + gridBytes + 300 * rows + (400 * volume) / copies,
    };
  } catch (error) {
    if (error instanceof InputError) return { cpuSeconds: 0, deviceBytes: 0 };
    throw error;
  }
}
