// Why a search has no solution, in words.
import { LEAST_GAIN, LEAST_PLACE_Z, isOriented, type Candidate, type Rival, neededZ } from './acceptance.js';
import type { ReplacementResult } from './result-schemas.js';
import type { Attempt } from './strategy.js';

/** Wrong poses seldom reach this in the translation function. */
const STRONG_TFZ = 10;
const CLASH_REMEDY = 'trim the model, or raise --clashes.';

function rivalText(rival: Rival, { gain, group }: Candidate): string {
  const gains = `with a log-likelihood gain of ${rival.gain.toFixed(0)} against ${gain.toFixed(0)}`;
  if (rival.group.name === group.name) return `the best pose is beaten by one that clashes, ${gains}: ${CLASH_REMEDY}`;
  return `the model fits far better in ${rival.group.name} than in ${group.name}, ${gains}. Search in that group.`;
}

function failedTestText(attempt: Attempt): string {
  const { orientationTest, placeTest, candidates } = attempt;
  if (isOriented(attempt))
    return `an orientation stands out, but no place for it does: z = ${placeTest?.z.toFixed(1)} against random places, where ${LEAST_PLACE_Z} is needed. Is the point group right?`;
  return `the best pose has a log-likelihood gain of ${Math.floor(candidates[0].gain)} and z = ${orientationTest!.z.toFixed(1)} against its null, where ${LEAST_GAIN} and ${neededZ(orientationTest!)} are needed.`;
}

/** A further sentence if a strong pose failed only the packing test, and otherwise nothing. */
function droppedPoseText(attempts: readonly Attempt[]): string {
  const z = Math.max(...attempts.map(({ clashingZ }) => clashingZ));
  return z >= STRONG_TFZ ? ` One with a TFZ of ${z.toFixed(1)} was dropped for its clashes: ${CLASH_REMEDY}` : '';
}

/** Why the attempts since the last copy placed none. */
function causeOfFailure(attempts: readonly Attempt[]): string {
  const failed = attempts.slice(attempts.findLastIndex(({ accepted }) => accepted) + 1);
  const packed = failed.filter(({ candidates }) => candidates.length);
  const [best] = packed.sort((a, b) => b.candidates[0].gain - a.candidates[0].gain);
  if (best?.rival) return rivalText(best.rival, best.candidates[0]);
  return (best ? failedTestText(best) : 'every pose clashes.') + droppedPoseText(failed);
}

/** It follows the words "There is". */
export function failureOf({ components }: ReplacementResult, attempts: readonly Attempt[]): string {
  const cause = causeOfFailure(attempts);
  if (!components.some(({ copiesFound }) => copiesFound)) return `no solution: ${cause}`;
  const counts = components.map(
    ({ model, copiesGiven, copiesFound }) => `${copiesFound} of ${copiesGiven ?? 1} for ${model}`,
  );
  return `no complete solution: ${counts.join(', ')}, which partial.pdb holds. For the next copy ${cause}`;
}
