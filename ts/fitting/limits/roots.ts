// Where a costly, nearly straight function of μ passes a level.
import { clamp } from '../../numeric/linalg.js';

/** As a share of the root. */
const TOLERANCE = 1e-5;
const MOST_TRIALS = 80;
/** Before the root is bracketed, a trial goes at most this many times further. */
const MOST_GROWTH = 10;

interface Trial {
  at: number;
  excess: number;
}

/**
 * The root of `excess`, which is below 0 at `from` and rises toward `end`: by secants, kept within the bracket.
 * Null if it is still below 0 at the end.
 */
export async function rootBetween(
  excess: (at: number) => Promise<number>,
  from: number,
  guess: number,
  end: number,
): Promise<number | null> {
  const way = Math.sign(end - from);
  const reach = Math.abs(end - from);
  let below = 0;
  let above = Infinity;
  let previous: Trial = { at: 0, excess: await excess(from) };
  let distance = Math.min(Math.abs(guess - from), reach);
  for (let trial = 0; trial < MOST_TRIALS; trial++) {
    const latest = { at: distance, excess: await excess(distance === reach ? end : from + way * distance) };
    if (latest.excess < 0 && distance === reach) return null;
    if (latest.excess < 0) below = distance;
    else above = distance;
    const secant = latest.at - (latest.excess * (latest.at - previous.at)) / (latest.excess - previous.excess);
    const isInside = secant >= below && secant <= above && Number.isFinite(latest.excess + previous.excess);
    if (above === Infinity) distance = Math.min(isInside ? secant : Infinity, MOST_GROWTH * distance, reach);
    else distance = isInside ? secant : clamp((below + above) / 2, below, above);
    if (Math.abs(distance - latest.at) < TOLERANCE * Math.abs(from + way * distance)) return from + way * distance;
    previous = latest;
  }
  return above === Infinity ? null : from + way * distance;
}
