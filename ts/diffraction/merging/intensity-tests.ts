// What the distribution of the merged intensities says: the Wilson B, and twinning by the L test
// (Padilla and Yeates, Acta Cryst. D59, 1124, 2003).
import type { SpaceGroup } from '../../crystal/space-group.js';
import { exp, log } from '../../numeric/math.js';
import { add, type Vec3 } from '../../numeric/vec3.js';
import { MERGED } from './engines.js';
import type { Merged, WilsonCurve } from './merged.js';
import type { Twinning } from './result-schemas.js';

/** Below about 4 Å the mean intensity follows the molecule's shape and the solvent, and not the B factor. */
const WILSON_START = 1 / 16;

/** From the slope of ln⟨I⟩ against 1/d², in Å². NaN where the data stop short of 3.3 Å. */
export function wilsonB({ shells }: WilsonCurve): number {
  const used = shells.filter(({ inverseDSquared, signal }) => inverseDSquared > WILSON_START && signal > 0.5);
  if (used.length < 3 || used[used.length - 1].inverseDSquared < 1 / (3.3 * 3.3)) return NaN;
  let [n, x, y, xx, xy] = [0, 0, 0, 0, 0];
  for (const { inverseDSquared: s, mean, count } of used) {
    const value = log(mean / carbonSquared(s));
    [n, x, y, xx, xy] = [n + count, x + count * s, y + count * value, xx + count * s * s, xy + count * s * value];
  }
  return (-2 * (n * xy - x * y)) / (n * xx - x * x);
}

/** The squared form factor of carbon at rest, which stands for an organic crystal's atoms (Cromer and Mann). */
function carbonSquared(inverseDSquared: number): number {
  const terms = [
    [2.31, 20.8439],
    [1.02, 10.2075],
    [1.5886, 0.5687],
    [0.865, 51.6512],
  ];
  const f = terms.reduce((sum, [a, b]) => sum + a * exp((-b * inverseDSquared) / 4), 0.2156);
  return f * f;
}

/** ⟨|L|⟩ of a twin with this fraction, from Padilla and Yeates's distribution. */
function meanLOfTwin(fraction: number): number {
  const q = (1 - 2 * fraction) * (1 - 2 * fraction);
  const [a, b] = [fraction, 1 - fraction];
  // Each intensity is a sum of two exponentials of means a and b, and ⟨|L|⟩ is linear in their densities.
  const mixed = 1 + (2 * a * b * log(4 * a * b)) / q;
  return ((a * a + b * b) / 2 - 2 * a * b * mixed) / q;
}

const MOST_PAIRS = 24_000;
/** Even steps keep the two reflections alike under pseudo-centring. Those along the axes would leave a rhombohedral lattice. */
// prettier-ignore
export const neighbourSteps = ({ centring }: SpaceGroup): readonly Vec3[] =>
  centring === 'R' ? [[2, 2, 0], [2, 0, 2], [0, 2, -2]] : [[2, 0, 0], [0, 2, 0], [0, 0, 2]];

/** On acentric reflections in shells with a mean I/σ of 3 or more. */
export function testTwinning(merged: Merged, wilson: WilsonCurve, group: SpaceGroup): Twinning | undefined {
  const steps = neighbourSteps(group);
  const limit = wilson.limitOfSignal(3);
  const usable = (row: number): boolean =>
    row >= 0 &&
    !merged.at(row, MERGED.centric) &&
    !merged.at(row, MERGED.absent) &&
    merged.at(row, MERGED.inverseDSquared) <= limit;
  const histogram = new Array<number>(21).fill(0);
  let [pairs, sum, squares, count, first, second] = [0, 0, 0, 0, 0, 0];
  for (let row = 0; row < merged.count; row += Math.ceil((steps.length * merged.count) / MOST_PAIRS)) {
    if (!usable(row)) continue;
    const own = wilson.normalised(merged, row);
    count++;
    first += own;
    second += own * own;
    for (const step of steps) {
      const neighbour = merged.rowOf(add(merged.index(row), step));
      const other = usable(neighbour) ? wilson.normalised(merged, neighbour) : NaN;
      if (!(own + other > 0)) continue;
      const size = Math.min(1, Math.abs(own - other) / (own + other));
      pairs++;
      sum += size;
      squares += size * size;
      histogram[Math.max(1, Math.ceil(20 * size))]++;
    }
  }
  if (pairs < 100) return undefined;
  const meanL = sum / pairs;
  let fraction = 0;
  while (fraction < 50 && meanLOfTwin((fraction + 0.5) / 100) > meanL) fraction++;
  let below = 0;
  return {
    pairs,
    meanL,
    meanLSquared: squares / pairs,
    secondMoment: (second * count) / (first * first),
    fraction: fraction / 100,
    suspected: meanL < Math.min(0.45, 0.5 - 1.5 / Math.sqrt(pairs)),
    cumulative: histogram.map((value) => (below += value) / pairs),
  };
}
