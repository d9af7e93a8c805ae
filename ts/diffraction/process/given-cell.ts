// Tests a cell that the user gave against the integrated reflections. The search for a cell takes the smallest by itself.
import { range, sum } from '../../numeric/linalg.js';
import { type Vec3, inverse } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { faultOfMultipleCell } from '../indexing/smaller-cell.js';
import { type IntegratedData, PartialFlag } from '../integrated.js';

/** Runs of rows from all over the first sweep's table. One run might hold only a few layers of the lattice. */
const SAMPLE = { runs: 12, rows: 400 };

export async function faultOfGivenCell(
  runtime: Runtime,
  { sweeps, reflections, partials }: IntegratedData,
): Promise<string | undefined> {
  const all = reflections.d.length;
  const length = Math.min(SAMPLE.rows, Math.floor(all / SAMPLE.runs));
  const runs = range(SAMPLE.runs).map(async (run) => {
    const first = Math.floor((run * all) / SAMPLE.runs);
    const [hkl, sweep, starts] = await Promise.all([
      runtime.read(reflections.hkl, 3 * first, 3 * length),
      runtime.read(reflections.sweep, first, length),
      runtime.read(reflections.firstPartial, first, length + 1),
    ]);
    const span = [starts[0], starts[length] - starts[0]] as const;
    const [fit, variance, flags] = await Promise.all([
      runtime.read(partials.fit, ...span),
      runtime.read(partials.fitVariance, ...span),
      runtime.read(partials.flags, ...span),
    ]);
    return range(length).flatMap((n) => {
      const own = range(starts[n + 1] - starts[n]).map((i) => starts[n] - starts[0] + i);
      const fitted = own.filter((i) => flags[i] & PartialFlag.fitted);
      if (fitted.length === 0 || sweeps[sweep[n]].crystal !== sweeps[0].crystal) return [];
      const index: Vec3 = [hkl[3 * n], hkl[3 * n + 1], hkl[3 * n + 2]];
      return { index, counts: sum(fitted.map((i) => fit[i])), variance: sum(fitted.map((i) => variance[i])) };
    });
  });
  const rows = (await Promise.all(runs)).flat();
  return faultOfMultipleCell(() => [{ basis: inverse(sweeps[0].orientation), rows }]);
}
