// A multivariate normal distribution within limits on each variable. The variables are taken one after another, each
// between its limits given those before it (Genz, 1992, doi:10.1080/10618600.1992.10477010). Each is also drawn toward
// the highest point within the limits, which keeps the relative error small far out in a tail (after Botev, 2017,
// doi:10.1111/rssb.12162).
import { clamp, indicesWhere, range } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import { applied, inner, inverse, type Matrix, matrixOf, multiplied, transposed } from '../../numeric/matrix.js';
import type { Vector } from '../../numeric/matrix.js';
import { newtonStep } from '../minimise/migrad.js';
import { compositeRule } from '../stages/gauss-legendre.js';
import { NormalBetween } from './normal-tails.js';

/** A limit this many standard deviations from the highest point cuts off less than 10⁻⁹. */
export const IRRELEVANT_DISTANCE = 6.2;
/** Nodes along each side of the unit cube, by its dimensions. Beyond these a lattice serves. */
const NODES_IN_A_PRODUCT = [1, 32, 16];
const LATTICE_POINTS = 1024;

export interface Box {
  low: Vector;
  high: Vector;
}

export interface NormalInBox {
  logProbability: number;
  /** The highest point within the limits, and χ² there. */
  mode: Vector;
  rise: number;
  /** What the limits add to E[d] and to E[d·dᵀ], with d the distance from the unlimited mean. */
  moments(): { first: Vector; second: Matrix };
}

/** One variable's turn. Every variable moves by `column` times this turn's standard normal number. */
interface Turn {
  variable: number;
  column: Vector;
}

interface CubePoint {
  shares: Vector;
  logWeight: number;
}

function productRule(dimensions: number): CubePoint[] {
  const { nodes, weights } = compositeRule(NODES_IN_A_PRODUCT[dimensions], true);
  let points: CubePoint[] = [{ shares: [], logWeight: 0 }];
  for (let d = 0; d < dimensions; d++)
    points = points.flatMap(({ shares, logWeight }) =>
      Array.from(nodes, (node, i) => ({ shares: [...shares, node], logWeight: logWeight + log(weights[i]) })),
    );
  return points;
}

/** Richtmyer's points, multiples of the primes' square roots, folded so that the integrand becomes periodic. */
function latticeRule(dimensions: number): CubePoint[] {
  const primes: number[] = [];
  for (let n = 2; primes.length < dimensions; n++) if (primes.every((prime) => n % prime !== 0)) primes.push(n);
  return range(LATTICE_POINTS).map((k) => ({
    shares: primes.map((prime) => Math.abs(2 * (((k + 0.5) * Math.sqrt(prime)) % 1) - 1)),
    logWeight: -log(LATTICE_POINTS),
  }));
}

const rules: CubePoint[][] = [];
const cubeRule = (dimensions: number): CubePoint[] =>
  (rules[dimensions] ??= dimensions < NODES_IN_A_PRODUCT.length ? productRule(dimensions) : latticeRule(dimensions));

/** By Newton steps, each of which ends at the first limit that it meets. `slope` is that of χ²/2. */
function modeWithin(mean: Vector, precision: Matrix, box: Box): { mode: Vector; slope: Vector } {
  const { low, high } = box;
  let mode = mean.map((value, i) => clamp(value, low[i], high[i]));
  for (let round = 0; ; round++) {
    const slope = applied(
      precision,
      mode.map((value, i) => value - mean[i]),
    );
    const step = newtonStep(box, { x: mode, gradient: slope }, precision);
    if (!step || step.edm < 1e-12 || round > 4 * mean.length) return { mode, slope };
    const ends = step.direction.map((way, i) => (way > 0 ? high[i] : low[i]));
    const reaches = step.direction.map((way, i) => (way === 0 ? Infinity : (ends[i] - mode[i]) / way));
    const length = Math.min(1, ...reaches);
    mode = mode.map((value, i) => (reaches[i] <= length ? ends[i] : value + length * step.direction[i]));
  }
}

/** The variable whose limits cut off most goes first, with those before it at the mode. */
function turnsOf(mean: Vector, covariance: Matrix, mode: Vector, { low, high }: Box): Turn[] {
  let left = indicesWhere(
    mean.length,
    (i) => Math.min(mode[i] - low[i], high[i] - mode[i]) < IRRELEVANT_DISTANCE * Math.sqrt(covariance[i][i]),
  );
  const turns: Turn[] = [];
  let centre = mean;
  let spread = covariance;
  while (left.length > 0) {
    const kept = left.map((i) => {
      const sd = Math.sqrt(spread[i][i]);
      return new NormalBetween((low[i] - centre[i]) / sd, (high[i] - centre[i]) / sd).logProbability;
    });
    const variable = left[Math.max(0, kept.indexOf(Math.min(...kept)))];
    const column = spread[variable].map((value) => value / Math.sqrt(spread[variable][variable]));
    const z = (mode[variable] - centre[variable]) / column[variable];
    turns.push({ variable, column });
    centre = centre.map((value, i) => value + column[i] * z);
    spread = spread.map((row, i) => row.map((value, j) => value - column[i] * column[j]));
    left = left.filter((i) => i !== variable);
  }
  return turns;
}

/** Undefined unless the precision, which is the inverse of the covariance, is positive definite. */
export function normalInBox(mean: Vector, precision: Matrix, box: Box): NormalInBox | undefined {
  const covariance = inverse(precision);
  if (!covariance) return undefined;
  const { mode, slope } = modeWithin(mean, precision, box);
  const turns = turnsOf(mean, covariance, mode, box);
  if (turns.length === 0) {
    const zeros = mean.map(() => 0);
    return { logProbability: 0, mode, rise: 0, moments: () => ({ first: zeros, second: zeros.map(() => zeros) }) };
  }
  // The later variables' limits pull on each turn's number. The last turn has none, and needs no draw.
  const tilts = turns.map(({ column }, k) =>
    turns.slice(k + 1).reduce((pull, { variable }) => pull + column[variable] * slope[variable], 0),
  );

  function intervalAfter(drawn: Vector): NormalBetween {
    const k = drawn.length;
    const { variable, column } = turns[k];
    let centre = mean[variable] + column[variable] * tilts[k];
    for (let j = 0; j < k; j++) centre += turns[j].column[variable] * drawn[j];
    return new NormalBetween(
      (box.low[variable] - centre) / column[variable],
      (box.high[variable] - centre) / column[variable],
    );
  }
  const first = intervalAfter([]);
  const paths = cubeRule(turns.length - 1).map(({ shares, logWeight }) => {
    const drawn: number[] = [];
    let interval = first;
    for (let k = 0; k < shares.length; k++) {
      drawn.push(tilts[k] + interval.quantile(shares[k]));
      logWeight += interval.logProbability + tilts[k] * (tilts[k] / 2 - drawn[k]);
      interval = intervalAfter(drawn);
    }
    return { drawn, last: interval, logWeight: logWeight + interval.logProbability };
  });
  const peak = paths.reduce((most, { logWeight }) => Math.max(most, logWeight), -Infinity);
  const logProbability = peak + log(paths.reduce((all, { logWeight }) => all + exp(logWeight - peak), 0));

  function moments(): { first: Vector; second: Matrix } {
    const last = turns.length - 1;
    const means = turns.map(() => 0);
    const excess = matrixOf(turns.length, turns.length, (i, j) => (i === j ? -1 : 0));
    for (const path of paths) {
      const weight = exp(path.logWeight - logProbability);
      if (weight === 0) continue;
      const ofLast = path.last.moments();
      const z = [...path.drawn, ofLast.mean];
      excess[last][last] += weight * ofLast.variance;
      for (let i = 0; i <= last; i++) {
        means[i] += weight * z[i];
        for (let j = 0; j <= last; j++) excess[i][j] += weight * z[i] * z[j];
      }
    }
    const columns = turns.map(({ column }) => [...column]);
    const factor = transposed(columns);
    return { first: applied(factor, means), second: multiplied(multiplied(factor, excess), columns) };
  }
  const offsets = mode.map((value, i) => value - mean[i]);
  return { logProbability, mode, rise: inner(slope, offsets), moments };
}
