// Numerical integrals and convolutions are made finer, a level at a time, until one more level changes too little.
import type { Expr } from '../../formula/expression.js';
import type { Row } from './stage-graph.js';

/** A relative error below this is not worth a warning, whatever accuracy was asked for. */
const NOTABLE_ERROR = 1e-4;
/** Of the statistical error, 1/√N of the normalisation: a numerical error above this share of it spoils a result. */
const SHARE_OF_STATISTICAL_ERROR = 0.5;
/** A smaller sample is judged as one of this size, so that an integral that diverges slowly fails too. */
const FEWEST_EVENTS = 2500;

export interface Approximation {
  /** For messages, as in "the integral over x". */
  what: string;
  /** The relative error that is allowed. */
  tolerance: number;
  level: number;
  finestLevel: number;
  /** What it approximates. If nothing in them varies, it is judged only once. */
  roots: readonly Expr[];
  /** A setting that the level changes, by which it is known in a model. */
  setting: Expr;
  setLevel(level: number): void;
  /** Numbers that converge as the level rises. */
  probe(row: Row): Promise<ArrayLike<number>>;
  /** Changes anything but the level that depends on the row, and says whether it did. */
  adapt?(row: Row): Promise<boolean>;
  /** The relative error that another method shows in what was last probed. Two levels can agree by both missing a peak. */
  crossCheck?(row: Row, probed: ArrayLike<number>): Promise<number>;
  /** Its relative error when it was last judged. */
  error?: number;
}

/** Infinite where both are zero throughout, as a peak may lie between all the nodes. */
function relativeChange(coarse: ArrayLike<number>, fine: ArrayLike<number>): number {
  let change = 0;
  let size = 0;
  for (let i = 0; i < fine.length; i++) {
    change += Math.abs(fine[i] - coarse[i]);
    size += Math.abs(fine[i]);
  }
  return size === 0 ? Infinity : change / size;
}

/** Says whether the approximation has changed. Its level never falls. */
export async function refine(
  approximation: Approximation,
  row: Row,
  warn: (message: string) => void,
): Promise<boolean> {
  const { what, tolerance, finestLevel, level: firstLevel } = approximation;
  const adapted = (await approximation.adapt?.(row)) ?? false;
  // The finest level is judged by the one below it.
  let level = Math.max(0, Math.min(firstLevel, finestLevel - 1));
  approximation.setLevel(level);
  let coarse = await approximation.probe(row);
  let error = 0;
  while (level < finestLevel) {
    approximation.setLevel(level + 1);
    const fine = await approximation.probe(row);
    error = Math.max(relativeChange(coarse, fine), (await approximation.crossCheck?.(row, fine)) || 0);
    // NaN means that the parameters are at fault, which the caller will find.
    if (!(error > tolerance)) break;
    coarse = fine;
    level++;
  }
  approximation.level = Math.max(level, firstLevel);
  approximation.error = error;
  approximation.setLevel(approximation.level);
  if (error > Math.max(tolerance, NOTABLE_ERROR))
    warn(`${what} is uncertain by ${error.toPrecision(1)} of itself, even on the finest grid`);
  return adapted || approximation.level !== firstLevel;
}

/** Why a result from so many events cannot be trusted, if an approximation failed when it was last judged. */
export function failureOfApproximations(approximations: readonly Approximation[], events: number): string | undefined {
  const allowed = Math.max(NOTABLE_ERROR, SHARE_OF_STATISTICAL_ERROR / Math.sqrt(Math.max(events, FEWEST_EVENTS)));
  const failed = approximations.find(({ error = 0, tolerance }) => error > Math.max(tolerance, allowed));
  return failed && `${failed.what} does not converge. Look for a pole or a very narrow peak, or narrow the range`;
}
