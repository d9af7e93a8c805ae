// The verdict on a refinement.
import { isNearRandom } from '../agreement.js';
import { misfitText } from '../validation/report.js';
import type { Refinement } from './result-schemas.js';

/**
 * Refinement takes a misplaced model to about 0.8 of a random one's R-free. So a start that did not stand out from its
 * nulls must end below this share, or below the second without a free set, where only R-work can be had.
 */
const CLEAR_SUCCESS = { rFree: 0.7, rWork: 0.55 };

const three = (r: number): string => r.toFixed(3);

/** Why the result cannot be trusted, if it cannot. */
function failureOf({ placement, rWork, rFree }: Refinement): string | undefined {
  const { misfit, rival, randomR } = placement;
  const name = rFree === null ? 'rWork' : 'rFree';
  const r = rFree ?? rWork;
  const figure = `${rFree === null ? 'R-work' : 'R-free'} is ${three(r)}`;
  const isUnproven = misfit && misfit !== 'rFactor' && r > CLEAR_SUCCESS[name] * randomR;
  if (rival || misfit === 'mirrored' || misfit === 'chain' || isUnproven) {
    const { cause, advice } = misfitText(placement);
    return `the model does not fit the data: ${cause}, and ${figure}. ${advice}`;
  }
  if (isNearRandom(r, randomR))
    return `${figure}, near a random model's ${randomR.toFixed(2)}. The model is too distant or too incomplete.`;
  return undefined;
}

function outcomeOf({
  comparison: { start, refined, startHasSeenFreeSet, better },
  kept,
  cycles,
  twinning,
}: Refinement): string {
  const name = start.rFree === null || (startHasSeenFreeSet && better === 'start') ? 'rWork' : 'rFree';
  const label = `${twinning ? 'the twinned ' : ''}${name === 'rFree' ? 'R-free' : 'R-work'}`;
  const change = `from ${three(start[name]!)} to ${three(refined[name]!)}`;
  if (cycles.length === 1) return `The model was only scored: ${label} is ${three(refined[name]!)}.`;
  if (kept === 'start') return `The starting model is kept, as the better one: refinement raised ${label} ${change}.`;
  if (better === 'start')
    return `The refined model is kept as asked, but it is the worse one: ${label} rose ${change}.`;
  if (startHasSeenFreeSet)
    return `Refined. The starting model had seen the free reflections, as it fitted them like the others, so ${label} had to rise: ${change}.`;
  const fell = Number(three(refined[name]!)) < Number(three(start[name]!));
  return fell ? `Refined: ${label} fell ${change}.` : `Refined: ${label} went ${change}, which is no real change.`;
}

export function refinementVerdict(result: Refinement): { verdict: string; failure?: string } {
  const failure = failureOf(result);
  if (failure) return { verdict: `Refinement FAILED: ${failure}`, failure };
  const { length: breaks } = result.chainBreaks;
  const ignoresTwin = result.choices.some(({ option, value }) => option === 'twin' && value === 'off');
  const sentences = [
    outcomeOf(result),
    ...(result.twinning
      ? [`The crystal is twinned${ignoresTwin ? ', which the refinement was told not to model' : ''}.`]
      : []),
    ...(result.heldResidues.length
      ? [`Without a dictionary, ${result.heldResidues.join(', ')} kept its starting geometry.`]
      : []),
    ...(breaks ? [`The chain is broken in ${breaks === 1 ? 'one place' : `${breaks} places`}.`] : []),
  ];
  return { verdict: sentences.join(' ') };
}
