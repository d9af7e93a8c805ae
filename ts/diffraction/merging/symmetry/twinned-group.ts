// A twin whose fraction is near a half has nearly the symmetry of its law, and the search for the Laue group takes it for real.
import { contains, isSubgroup, type RotationGroup } from '../../../crystal/point-group.js';
import { sum } from '../../../numeric/linalg.js';
import { log } from '../../../numeric/math.js';
import { IntensityModel } from '../diagnosis/anisotropy.js';
import { TwinTests } from '../diagnosis/twin-laws.js';
import type { Merged, WilsonCurve } from '../merged.js';
import type { Setting } from '../setting.js';
import type { LaueCandidate, OperatorScore } from './laue.js';

/** In Fisher's z: absorption alone makes true rotations differ by less than the first, and chance by less than the second many errors. */
const LOWER = { gap: 0.25, errors: 4 };
/** A rotation outside the group that correlates by this much is a twin law itself, and explains a twin's intensities. */
const CC_OF_OUTER_LAW = 0.3;

const fisher = (cc: number): number => log((1 + cc) / (1 - Math.min(cc, 0.9999))) / 2;

/** By how much the worst rotation in `part` correlates better than the best of the others, beyond their errors. */
function gapBelow(part: RotationGroup, scores: readonly OperatorScore[]): number {
  const inside = scores.filter(({ rotation }) => contains(part, rotation));
  const outside = scores.filter((score) => !inside.includes(score));
  if (inside.length === 0 || outside.length === 0) return 0;
  const [worst, best] = [Math.min(...inside.map(({ cc }) => cc)), Math.max(...outside.map(({ cc }) => cc))];
  const error = Math.sqrt(sum([inside, outside].map((own) => 2 / sum(own.map(({ pairs }) => pairs)))));
  const gap = fisher(worst) - fisher(best);
  return gap > LOWER.errors * error ? gap : 0;
}

/**
 * The candidates without those that hold a twin law, if the likeliest does: its intensities are a twin's, and half of its
 * rotations correlate less well than the others. `merged` is under the likeliest.
 */
export function withoutTwinLaws(
  candidates: LaueCandidate[],
  operators: readonly OperatorScore[],
  { merged, wilson, setting }: { merged: Merged; wilson: WilsonCurve; setting: Setting },
): LaueCandidate[] {
  const { rotations } = candidates[0];
  const measured = operators.filter(({ cc }) => !Number.isNaN(cc));
  const own = measured.filter(({ rotation }) => contains(rotations, rotation));
  if (measured.some((score) => !own.includes(score) && score.cc > CC_OF_OUTER_LAW)) return candidates;
  const half = candidates.find(
    ({ rotations: part }) =>
      2 * part.length === rotations.length && isSubgroup(part, rotations) && gapBelow(part, own) > LOWER.gap,
  );
  if (!half) return candidates;
  const model = new IntensityModel(merged, wilson, setting);
  if (!new TwinTests(merged, setting, (row) => model.expected(row)).looksNearlyPerfect()) return candidates;
  const lower = candidates.filter((candidate) => candidate !== half && isSubgroup(candidate.rotations, half.rotations));
  return [{ ...half, probability: 1 - sum(lower.map(({ probability }) => probability)) }, ...lower];
}
