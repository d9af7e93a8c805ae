// The merged file: intensities, French–Wilson amplitudes and free flags.
import { inverse, multiply } from '../../../runtime/vec3.js';
import { writeMtz, type MtzHeader } from '../../crystal/mtz-writer.js';
import { ReflectionSymmetry } from '../../crystal/space-group.js';
import { MERGED, MERGED_WIDTH, freeLotsEngine, frenchWilsonEngine } from '../engines.js';
import { inTwelfths, symmetryParams } from '../setting.js';
import { keyOf } from '../symmetry/reference.js';
import type { Products } from './outputs.js';

// prettier-ignore
export const MERGED_COLUMNS = {
  H: 'H', K: 'H', L: 'H', FreeR_flag: 'I',
  IMEAN: 'J', SIGIMEAN: 'Q', 'I(+)': 'K', 'SIGI(+)': 'M', 'I(-)': 'K', 'SIGI(-)': 'M',
  F: 'F', SIGF: 'Q', 'F(+)': 'G', 'SIGF(+)': 'L', 'F(-)': 'G', 'SIGF(-)': 'L',
  'N(+)': 'I', 'N(-)': 'I',
};
export const MERGED_FILE_WIDTH = Object.keys(MERGED_COLUMNS).length;
const [FREE, INTENSITIES, AMPLITUDES, COUNTS] = [3, 4, 10, 16];

export interface MergedRows {
  /** With `MERGED_COLUMNS`. */
  values: Float32Array;
  /** The flag of the free set. */
  freeFlag: number;
}

/** The free set is 0 in CCP4's convention, and the rarer of two values in others. */
function conventionOf(flags: Iterable<number>): { freeFlag: number; flagOf(lot: number): number } | undefined {
  const counts = new Map<number, number>();
  for (const flag of flags) counts.set(flag, (counts.get(flag) ?? 0) + 1);
  const total = [...counts.values()].reduce((sum, count) => sum + count, 0);
  const byRarity = [...counts].sort((a, b) => a[1] - b[1] || a[0] - b[0]);
  if (counts.size < 2) return undefined;
  const flagOf = (lot: number): number => {
    let below = 0;
    return byRarity.find(([, count]) => (below += count) >= lot * total)![0];
  };
  return { freeFlag: counts.size === 2 ? byRarity[0][0] : Math.min(...counts.keys()), flagOf };
}

async function addFreeFlags({ set, merged, lattice, reference }: Products, values: Float32Array): Promise<number> {
  const { runtime, context, options } = set.job;
  const holohedry = (await lattice.laueClass(lattice.rotations)).setting;
  const hkl = new Int32Array(3 * merged.count);
  for (let row = 0; row < merged.count; row++) for (let i = 0; i < 3; i++) hkl[3 * row + i] = merged.at(row, i);
  const changeInTwelfths = inTwelfths(multiply(holohedry.change, inverse(set.setting.change)));
  const { lots } = await runtime.evaluate(
    freeLotsEngine,
    { symmetry: symmetryParams(holohedry.group), changeInTwelfths, seed: context.seed },
    { hkl },
  );
  const theirs = reference && conventionOf(reference.freeFlags.values());
  if (reference && !theirs) context.warn(`${reference.name} has no free set, so a new one was drawn.`);
  const symmetry = reference && theirs && new ReflectionSymmetry(reference.group);
  const fraction = options.freeFraction ?? 0.05;
  for (let row = 0; row < merged.count; row++) {
    const copied = symmetry && reference.freeFlags.get(keyOf(symmetry.toAsu(merged.index(row)).hkl));
    values[row * MERGED_FILE_WIDTH + FREE] = copied ?? theirs?.flagOf(lots[row]) ?? Math.floor(lots[row] / fraction);
  }
  return theirs?.freeFlag ?? 0;
}

/** A centric reflection has its mean as both mates, as in CCP4's programs. */
export async function mergedRows(products: Products): Promise<MergedRows> {
  const { set, merged, wilson } = products;
  const values = new Float32Array(merged.count * MERGED_FILE_WIDTH);
  const intensities = new Float32Array(9 * merged.count);
  const from = merged.values;
  for (let row = 0, at = 0, to = 0; row < merged.count; row++, at += MERGED_WIDTH, to += MERGED_FILE_WIDTH) {
    const centric = from[at + MERGED.centric] !== 0;
    for (let i = 0; i < 3; i++) {
      values[to + i] = from[at + i];
      intensities[9 * row + i] = from[at + MERGED.inverseDSquared + i];
    }
    for (let i = 0; i < 6; i++)
      values[to + INTENSITIES + i] = intensities[9 * row + 3 + i] = from[at + MERGED.intensity + (centric ? i % 2 : i)];
    values[to + COUNTS] = from[at + MERGED.plusCount];
    values[to + COUNTS + 1] = from[at + (centric ? MERGED.plusCount : MERGED.minusCount)];
  }
  const { amplitudes } = await set.job.runtime.evaluate(
    frenchWilsonEngine,
    { wilsonStep: wilson.wilsonStep },
    { intensities, wilson: wilson.wilson },
  );
  for (let row = 0; row < merged.count; row++)
    for (let i = 0; i < 6; i++) values[row * MERGED_FILE_WIDTH + AMPLITUDES + i] = amplitudes[6 * row + i];
  return { values, freeFlag: await addFreeFlags(products, values) };
}

export function mtzHeader(
  { set, result }: Products,
  title: string,
  columns: [label: string, type: string][],
): MtzHeader {
  const { group, cell } = set.setting;
  const { wavelength } = set.job.dataset.sweeps[0];
  const isBase = (type: string): boolean => 'HYB'.includes(type);
  return {
    title,
    cell,
    spaceGroup: group,
    columns: columns.map(([label, type]) => ({ label, type, dataset: isBase(type) || label === 'FreeR_flag' ? 0 : 1 })),
    datasets: ['HKL_base', 'isobit'].map((name, id) => ({ id, name, cell, wavelength: id ? wavelength : 0 })),
    batches: [],
    history: [`From isobit, ${result.scaled ? 'scaled' : 'not scaled'}`],
    sortedBy: 3,
  };
}

export const mergedMtz = (products: Products, { values }: MergedRows): Uint8Array =>
  writeMtz(mtzHeader(products, 'Merged intensities and amplitudes', Object.entries(MERGED_COLUMNS)), values);
