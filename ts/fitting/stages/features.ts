// Where a user's formula jumps, bends or peaks, read from its structure. These marks move with the parameters.
import { type Expr, real } from '../../formula/expression.js';
import { dependenceOn, nodesOf } from '../../formula/graph.js';
import { degreesIn, slopeOf, solutionsOf, valueAt, vertexOf } from '../../formula/solve.js';
import { hint } from './grid.js';

/** In widths from the centre: a Gaussian has fallen to 10⁻¹⁴ at the last, and an exponential to 10⁻¹³. */
export const GAUSSIAN_STEPS = [2, 8];
export const LORENTZIAN_STEPS = [1, 6, 40, 300];
export const EXPONENTIAL_STEPS = [4, 30];
const THRESHOLD_STEPS = [1, 6];
/** Moving marks are sorted by a network that grows as their square. */
const MOST_MARKS = 64;

/** Hints at so many widths to either side of a peak. */
export const around = (centre: Expr, width: Expr, steps: readonly number[]): Expr[] =>
  steps.flatMap((step) => [-step, step]).map((step) => hint(centre.add(width.mul(step))));

/** The marks of each source in turn, for as long as there is room. */
function marksFrom(sources: readonly Expr[], marksOf: (source: Expr) => Expr[]): Expr[] {
  const marks = new Set<Expr>();
  let moving = 0;
  for (const source of new Set(sources)) {
    if (moving >= MOST_MARKS) break;
    const fresh = marksOf(source).filter(
      (mark) => !marks.has(mark) && (mark.op !== 'constant' || Number.isFinite(mark.value)),
    );
    for (const mark of fresh) marks.add(mark);
    moving += fresh.filter(({ op }) => op !== 'constant').length;
  }
  return [...marks];
}

/** Where a formula branches in x, or a root in it starts. */
export function kinksOf(value: Expr, x: Expr): Expr[] {
  const crossings = nodesOf([value]).flatMap(({ op, args: [a, b] }) => {
    if (op === 'lt' || op === 'le' || op === 'min' || op === 'max') return [real(a).sub(b)];
    return op === 'abs' || op === 'sqrt' || op === 'pow' ? [a] : [];
  });
  return marksFrom(crossings.filter(dependenceOn([x])), (crossing) => solutionsOf(crossing, x));
}

/** Where a function of x turns: at a parabola's vertex, or else at the zeros of what it squares. */
function turningPointsOf(value: Expr, x: Expr): Expr[] {
  const degreeOf = degreesIn(value, x);
  if (degreeOf(value) === 2) return [vertexOf(value, x)];
  const squares = nodesOf([value]).filter(
    ({ op, args }) => op === 'mul' && args[0] === args[1] && degreeOf(args[0]) > 0,
  );
  return squares.flatMap(({ args }) => solutionsOf(args[0], x));
}

const inverseSlopeAt = (value: Expr, x: Expr, place: Expr): Expr =>
  real(1).div(valueAt(slopeOf(value, x), x, place).abs());
const curvatureAt = (value: Expr, x: Expr, place: Expr): Expr => valueAt(slopeOf(slopeOf(value, x), x), x, place).abs();

function marksOfExponent(exponent: Expr, x: Expr): Expr[] {
  const degreeOf = degreesIn(exponent, x);
  const sloping = degreeOf(exponent) === 1 ? [exponent] : nodesOf([exponent]).filter(({ op }) => op === 'abs');
  const cusps = sloping.filter((node) => degreeOf(node) > 0).flatMap((node) => solutionsOf(node, x));
  return [
    ...cusps.flatMap((cusp) => around(cusp, inverseSlopeAt(exponent, x, cusp), EXPONENTIAL_STEPS)),
    ...turningPointsOf(exponent, x).flatMap((peak) =>
      around(peak, real(1).div(curvatureAt(exponent, x, peak).sqrt()), GAUSSIAN_STEPS),
    ),
  ];
}

/** A divisor, or the base of a power, doubles within a half width of its minimum. */
function marksOfDivisor(divisor: Expr, x: Expr): Expr[] {
  return turningPointsOf(divisor, x).flatMap((peak) => {
    const halfWidth = valueAt(divisor, x, peak)
      .abs()
      .mul(2)
      .div(curvatureAt(divisor, x, peak))
      .sqrt();
    return around(peak, halfWidth, LORENTZIAN_STEPS);
  });
}

const marksOfThreshold = (argument: Expr, x: Expr): Expr[] =>
  solutionsOf(argument, x).flatMap((place) => around(place, inverseSlopeAt(argument, x, place), THRESHOLD_STEPS));

/** Marks around a formula's peaks and smooth steps in x. A peak in `inner` observables too is followed along its ridge. */
export function peaksOf(value: Expr, x: Expr, inner: readonly Expr[] = []): Expr[] {
  const holdsX = dependenceOn([x]);
  const onRidge = (part: Expr): Expr =>
    inner.reduceRight((rest, y) => (degreesIn(rest, y)(rest) === 2 ? valueAt(rest, y, vertexOf(rest, y)) : rest), part);
  return marksFrom(nodesOf([value]).filter(holdsX), ({ op, args: [a, b] }) => {
    if (op === 'exp' || op === 'expm1') return marksOfExponent(onRidge(a), x);
    if (op === 'erf' || op === 'erfc' || op === 'atan2') return marksOfThreshold(a, x);
    if (op === 'div' && holdsX(b)) return marksOfDivisor(onRidge(b), x);
    return op === 'pow' && holdsX(a) ? marksOfDivisor(onRidge(a), x) : [];
  });
}
