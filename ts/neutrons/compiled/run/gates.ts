// Where a card should stop the rays that are still alive, and start again with only those.
//
// A card traces 32 rays in step, and goes on until the last is lost. Behind a chopper, that is mostly one ray at the cost
// of 32. Gates change no result.
import { range, sum } from '../../../numeric/linalg.js';
import { pow } from '../../../numeric/math.js';

const IN_STEP = 32;
const MOST_GATES = 3;
/** A further pass must save this share of the cost. */
const LEAST_SAVING = 0.1;
/** What follows a SPLIT is passed by each of its copies, of which there are usually ten. */
const SPLIT_COST = 10;
/** In components' worth, for starting a ray. */
const START_COST = 2;

/**
 * `endings` counts the rays of a sample that ended in each component, from 0. Gives the components after which rays are
 * deferred, in order.
 */
export function gatesFor(endings: readonly number[], firstSplit: number): number[] {
  const arriving = [sum(endings)];
  for (const count of endings) arriving.push(arriving.at(-1)! - count);

  /** For the rays that have passed `after`, from their start to `until`. */
  const costOfPass = (after: number, until: number): number => {
    const rays = arriving[after + 1];
    const steps = range(until).map((i) => {
      const alive = Math.min(1, arriving[Math.min(i + 1, firstSplit)] / rays);
      return (1 - pow(1 - alive, IN_STEP)) * (i + 1 >= firstSplit ? SPLIT_COST : 1);
    });
    return rays > 0 ? rays * (START_COST + sum(steps)) : 0;
  };
  const costOf = (gates: readonly number[]): number =>
    sum([...gates, endings.length - 1].map((until, i) => costOfPass(i > 0 ? gates[i - 1] : -1, until)));

  const candidates = range(Math.min(firstSplit, endings.length - 1)).filter((component) => endings[component] > 0);
  let gates: number[] = [];
  while (gates.length < MOST_GATES) {
    const trials = candidates.map((gate) => [...gates, gate].sort((a, b) => a - b));
    const costs = trials.map(costOf);
    const least = Math.min(...costs);
    if (least > (1 - LEAST_SAVING) * costOf(gates)) break;
    gates = trials[costs.indexOf(least)];
  }
  return gates;
}
