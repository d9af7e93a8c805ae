// The merged file: intensities, French–Wilson amplitudes and free flags.
import { mergedHeader, writeMtz, type MtzHeader } from '../../../crystal/mtz-writer.js';
import { ReflectionSymmetry } from '../../../crystal/space-group.js';
import { inverse, multiply } from '../../../numeric/vec3.js';
import { MERGED_WIDTH, fileRowsEngine } from '../engines.js';
import { inTwelfths, symmetryParams } from '../setting.js';
import { keyOf } from '../symmetry/reference.js';
import { suffixOf, type MergedSet } from '../wavelengths.js';
import { MtzBuilder } from './mtz-builder.js';
import type { Products } from './products.js';

// prettier-ignore
export const MERGED_COLUMNS = {
  H: 'H', K: 'H', L: 'H', FreeR_flag: 'I',
  IMEAN: 'J', SIGIMEAN: 'Q', 'I(+)': 'K', 'SIGI(+)': 'M', 'I(-)': 'K', 'SIGI(-)': 'M',
  F: 'F', SIGF: 'Q', 'F(+)': 'G', 'SIGF(+)': 'L', 'F(-)': 'G', 'SIGF(-)': 'L',
  'N(+)': 'I', 'N(-)': 'I',
};
export const MERGED_FILE_WIDTH = Object.keys(MERGED_COLUMNS).length;
export const FREE_COLUMN = 3;
const TITLE = 'Merged intensities and amplitudes';
const PART_ROWS = 1 << 18;

export interface MergedRows {
  file: Uint8Array;
  /** With `MERGED_COLUMNS`. */
  values: Float32Array;
  /** The flag of the free set. */
  freeFlag: number;
}

/** Turns a lot from 0 to 1 into a flag, so that new reflections fall into the sets as the reference's do. */
function drawLike(flags: Iterable<number>): (lot: number) => number {
  const counts = new Map<number, number>();
  for (const flag of flags) counts.set(flag, (counts.get(flag) ?? 0) + 1);
  const total = [...counts.values()].reduce((sum, count) => sum + count, 0);
  const byRarity = [...counts].sort((a, b) => a[1] - b[1] || a[0] - b[0]);
  return (lot) => {
    let below = 0;
    for (const [flag, count] of byRarity) {
      below += count;
      if (below >= lot * total) return flag;
    }
    return byRarity.at(-1)![0];
  };
}

/** A file of one data set. */
export async function mergedMtz(products: Products, dataSet: MergedSet): Promise<MergedRows> {
  const { lattice, reference } = products;
  const { set, merged } = dataSet;
  const { runtime, context, options } = set.job;
  const { wilson, wilsonStep } = dataSet.wilson;
  const theirs = reference?.freeFlag === undefined ? undefined : reference;
  if (reference && !theirs) context.warn(`${reference.name} has no free set, so a new one was drawn.`);
  const holohedry = (await lattice.laueClass(lattice.rotations)).setting;
  const params = {
    wilsonStep,
    symmetry: symmetryParams(holohedry.group),
    changeInTwelfths: inTwelfths(multiply(holohedry.change, inverse(set.setting.change))),
    seed: context.seed,
    freeFraction: theirs ? 0 : (options.freeFraction ?? 0.05),
  };
  const builder = new MtzBuilder(runtime, mtzHeader(products, TITLE, Object.entries(MERGED_COLUMNS)), merged.count);
  for (let first = 0; first < merged.count; first += PART_ROWS) {
    const part = merged.values.subarray(first * MERGED_WIDTH, (first + PART_ROWS) * MERGED_WIDTH);
    await builder.append((await runtime.call(fileRowsEngine, params, { merged: part, wilson })).rows);
  }
  if (theirs) {
    const symmetry = new ReflectionSymmetry(theirs.group);
    const flagOf = drawLike(theirs.freeFlags.values());
    builder.rewrite(
      FREE_COLUMN,
      (row, lot) => theirs.freeFlags.get(keyOf(symmetry.toAsu(merged.index(row)).hkl)) ?? flagOf(lot),
    );
  }
  return { file: builder.finish(merged.extent()), values: builder.values, freeFlag: theirs?.freeFlag ?? 0 };
}

/** The data sets side by side. They share the indices and the free flags, which depend on the index alone. */
export function joinedMtz(products: Products, parts: readonly MergedRows[]): Uint8Array {
  const shared = FREE_COLUMN + 1;
  const own = Object.entries(MERGED_COLUMNS).slice(shared);
  const columns = [
    ...Object.entries(MERGED_COLUMNS).slice(0, shared),
    ...parts.flatMap((_, i) => own.map(([label, type]): [string, string] => [label + suffixOf(i), type])),
  ];
  const header = mtzHeader(products, TITLE, columns);
  header.columns.slice(shared).forEach((column, i) => (column.dataset = 1 + Math.floor(i / own.length)));

  const keys = parts.map(({ values }) =>
    Array.from({ length: values.length / MERGED_FILE_WIDTH }, (_, row) => {
      const at = row * MERGED_FILE_WIDTH;
      return keyOf([values[at], values[at + 1], values[at + 2]]);
    }),
  );
  const places = new Map(Array.from(Float64Array.from(new Set(keys.flat())).sort(), (key, row) => [key, row]));
  const data = new Float32Array(places.size * columns.length).fill(NaN);
  parts.forEach(({ values }, i) =>
    keys[i].forEach((key, row) => {
      const [from, to] = [row * MERGED_FILE_WIDTH, places.get(key)! * columns.length];
      data.set(values.subarray(from, from + shared), to);
      data.set(values.subarray(from + shared, from + MERGED_FILE_WIDTH), to + shared + i * own.length);
    }),
  );
  return writeMtz(header, data);
}

/** With an MTZ data set for each wavelength. */
export function mtzHeader(
  { together, dataSets, result }: Products,
  title: string,
  columns: [label: string, type: string][],
): MtzHeader {
  const { group, cell } = together.set.setting;
  const history = [`From isobit, ${result.scaled ? 'scaled' : 'not scaled'}`];
  const header = { ...mergedHeader(title, { cell, spaceGroup: group }, columns, dataSets[0].wavelength), history };
  if (dataSets.length === 1) return header;
  const [base, { name: crystal }] = header.datasets;
  const datasets = dataSets.map(({ wavelength }, i) => ({
    id: i + 1,
    crystal,
    name: `wavelength_${i + 1}`,
    cell,
    wavelength,
  }));
  return { ...header, datasets: [base, ...datasets] };
}
