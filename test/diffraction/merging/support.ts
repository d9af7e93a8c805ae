import { readMtz } from '#dist/crystal/mtz.js';
import { ReflectionSymmetry } from '#dist/crystal/space-group.js';
import { memoryFileSystem, mergeObservations } from '#dist/index.js';

import { mean } from '../../support/simulated.js';

export { correlation, mean } from '../../support/simulated.js';
export const ON_WASM = { backend: 'wasm', threads: 1 };

export const mergeOf = (observations, options = {}) => mergeObservations(observations, { ...ON_WASM, ...options });
export const inMemory = (files) => ({ ...ON_WASM, fileSystem: memoryFileSystem(Object.entries(files)) });

/** An MTZ file's rows as records by column label. */
export async function mtzRows(bytes) {
  const mtz = await readMtz(bytes, 'test.mtz');
  const labels = mtz.columns.map(({ label }) => label);
  const rows = Array.from({ length: mtz.data.length / labels.length }, (_, row) =>
    Object.fromEntries(labels.map((label, i) => [label, mtz.data[row * labels.length + i]])),
  );
  return Object.assign(rows, { mtz, symmetry: new ReflectionSymmetry(mtz.spaceGroup) });
}

/** From an unmerged file alone: the variance of the normalised deviations in ten equal bins of intensity. */
export async function deviationVariances(bytes, matesApart) {
  const rows = await mtzRows(bytes);
  const runs = new Map();
  for (const row of rows) {
    const hkl = [row.H, row.K, row.L];
    const key = `${hkl} ${matesApart && !rows.symmetry.isCentric(hkl) ? row['M/ISYM'] % 2 : ''}`;
    runs
      .set(key, runs.get(key) ?? [])
      .get(key)
      .push(row);
  }
  const deviations = [...runs.values()]
    .filter((run) => run.length > 1)
    .flatMap((run) => {
      const weight = run.length * mean(run.map(({ SIGI }) => SIGI ** -2));
      const level = (run.length * mean(run.map(({ I, SIGI }) => I / SIGI ** 2))) / weight;
      return run.map(({ I, SIGI }) => ({ level, square: (I - level) ** 2 / (SIGI ** 2 - 1 / weight) }));
    })
    .sort((a, b) => a.level - b.level);
  const edge = (bin) => Math.floor((bin * deviations.length) / 10);
  return Array.from({ length: 10 }, (_, bin) =>
    mean(deviations.slice(edge(bin), edge(bin + 1)).map(({ square }) => square)),
  );
}
