// How far the data hold any signal, judged before scaling or rejection can change it. Beyond that limit equivalents say
// nothing of each other: scales fitted there would follow the noise, and rejecting those that disagree would leave
// those that agree by chance.
import { MERGED } from '../engines.js';
import { mergeSet, type Merged, type WilsonCurve } from '../merged.js';
import type { ReflectionSet } from '../reflection-set.js';
import { Correlation, falling } from '../statistics.js';
import { ERRORS_AS_GIVEN, type ScaleModel } from './model.js';

/** A third of the usual limit of CC½, so that all data that are kept, and a margin, count as signal. */
const LEAST_CORRELATION = 0.1;
/** These give a correlation to about 0.03 in the outer shells, and are quick to rank. */
const MOST_PAIRS = 20_000;
const LEAST_PAIRS_IN_SHELL = 50;
const MOST_SHELLS = 25;

/** A reflection's two half-set means, over the mean intensity at its resolution. */
interface Halves {
  inverseDSquared: number;
  first: number;
  second: number;
}

/** In order of resolution. */
function sampleHalves(merged: Merged, wilson: WilsonCurve): Halves[] {
  const repeated: number[] = [];
  for (let row = 0; row < merged.count; row++)
    if (merged.observations(row) > 1 && !merged.at(row, MERGED.absent)) repeated.push(row);
  // An odd stride does not fall in step with a centring.
  const stride = 1 + 2 * Math.floor(repeated.length / MOST_PAIRS);
  const halves = repeated
    .filter((_, i) => i % stride === 0)
    .map((row) => {
      const inverseDSquared = merged.at(row, MERGED.inverseDSquared);
      const expected = wilson.at(inverseDSquared);
      const first = merged.at(row, MERGED.firstHalf) / expected;
      return { inverseDSquared, first, second: merged.at(row, MERGED.secondHalf) / expected };
    });
  return halves
    .filter(({ first, second }) => Number.isFinite(first + second))
    .sort((a, b) => a.inverseDSquared - b.inverseDSquared);
}

/** How many of the values lie below each. */
function ranksOf(values: number[]): number[] {
  const sorted = Float64Array.from(values).sort();
  return values.map((value) => {
    let low = 0;
    for (let high = sorted.length; low < high;) {
      const middle = (low + high) >> 1;
      if (sorted[middle] < value) low = middle + 1;
      else high = middle;
    }
    return low;
  });
}

/** Spearman's, which outliers cannot sway. */
function rankCorrelation(halves: Halves[]): number {
  const firsts = ranksOf(halves.map(({ first }) => first));
  const seconds = ranksOf(halves.map(({ second }) => second));
  const correlation = new Correlation();
  firsts.forEach((rank, i) => correlation.add(rank, seconds[i]));
  return correlation.value() || 0;
}

/** Shells of even width in 1/d², but wider where that would leave too few pairs. */
function intoShells(halves: Halves[]): Halves[][] {
  const width = (halves.at(-1)!.inverseDSquared - halves[0].inverseDSquared) / MOST_SHELLS;
  const shells: Halves[][] = [[]];
  halves.forEach((pair, i) => {
    const shell = shells.at(-1)!;
    const isFull = shell.length >= LEAST_PAIRS_IN_SHELL && pair.inverseDSquared > shell[0].inverseDSquared + width;
    if (isFull && halves.length - i >= LEAST_PAIRS_IN_SHELL) shells.push([pair]);
    else shell.push(pair);
  });
  return shells;
}

/**
 * The 1/d² at which the signal ends: 0 for pure noise, and infinite if it lasts, or if there are too few repeats to
 * tell. Nothing in `set` may have been rejected yet.
 */
export async function findSignalLimit(set: ReflectionSet, model: ScaleModel, wilson: WilsonCurve): Promise<number> {
  const halves = sampleHalves(await mergeSet(set, model, ERRORS_AS_GIVEN), wilson);
  if (halves.length < LEAST_PAIRS_IN_SHELL) return Infinity;
  const points = intoShells(halves).map((shell, i) => ({
    at: i === 0 ? 0 : shell[0].inverseDSquared,
    value: rankCorrelation(shell),
    weight: shell.length,
  }));
  return falling(points).find(({ value }) => value < LEAST_CORRELATION)?.first ?? Infinity;
}
