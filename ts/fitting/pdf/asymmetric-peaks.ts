// Peaks with two different sides, and a decay seen through a Gaussian resolution. All have their integrals in closed form.
import { type Expr, polynomialOf, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { around, EXPONENTIAL_STEPS, GAUSSIAN_STEPS } from '../stages/features.js';
import { hint } from '../stages/grid.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { gaussianArea, ROOT_TWO_PI } from './peaks.js';
import { relativeExp, type Shape, withClosedForm } from './shape.js';

/** Beyond it, exp(z²)·erfc(z) comes from its asymptotic series, which holds to 1e-12 there. */
const LARGE_ARGUMENT = 22;
const ASYMPTOTIC_SERIES = [1, -1 / 2, 3 / 4, -15 / 8, 105 / 16];

/** One side of a peak of height 1, at distances z ≥ 0 in its own width. */
interface Side {
  sigma: Expr;
  logValue(z: Expr): Expr;
  area(from: Expr, to: Expr): Expr;
  /** The distances at which its integrals are cut. */
  marks: (Expr | number)[];
}

const gaussianSide = (sigma: Expr): Side => ({
  sigma,
  logValue: (z) => z.square().mul(-0.5),
  area: gaussianArea,
  marks: GAUSSIAN_STEPS,
});

function crystalBallSide(sigma: Expr, given: Expr, n: Expr): Side {
  const alpha = select(given.gt(0).and(n.gt(0)), given, NaN);
  // The tail is exp(−n·L) times the height where it starts.
  const tailLog = (z: Expr): Expr => f`log1p((max(${z}, ${alpha}) - ${alpha}) * (${alpha} / ${n}))`;
  const tailArea = (z: Expr): Expr => tailLog(z).mul(relativeExp(tailLog(z).mul(real(1).sub(n))));
  return {
    sigma,
    logValue: (z) => select(z.le(alpha), z.square().mul(-0.5), f`-0.5 * ${alpha}^2 - ${n} * ${tailLog(z)}`),
    area: (from, to) =>
      f`${gaussianArea(from.min(alpha), to.min(alpha))} + exp(-0.5 * ${alpha}^2) * ${n} / ${alpha} * (${tailArea(to)} - ${tailArea(from)})`,
    marks: [alpha, ...GAUSSIAN_STEPS, 50],
  };
}

function twoSided(args: Arguments, left: Side, right: Side): Shape {
  const { x, low, high, base } = args.single();
  const mean = args.number('mean');
  const below = (at: Expr): Expr => mean.sub(at).div(left.sigma).max(0);
  const above = (at: Expr): Expr => at.sub(mean).div(right.sigma).max(0);
  const areaBetween = (from: Expr, to: Expr): Expr =>
    select(
      left.sigma.gt(0).and(right.sigma.gt(0)),
      left.sigma.mul(left.area(below(to), below(from))).add(right.sigma.mul(right.area(above(from), above(to)))),
      NaN,
    );
  const marks = [
    ...left.marks.map((z) => mean.sub(left.sigma.mul(z))),
    mean,
    ...right.marks.map((z) => mean.add(right.sigma.mul(z))),
  ];
  return {
    ...base,
    raw: select(x.lt(mean), left.logValue(below(x)), right.logValue(above(x))).exp(),
    ...withClosedForm(low, high, areaBetween),
    marks: new Map([[x, marks.map(hint)]]),
  };
}

function doubleCrystalBall(args: Arguments): Shape {
  const [sigma, alphaLow, nLow, alphaHigh, nHigh] = args.numbers('sigma', 'alphaLow', 'nLow', 'alphaHigh', 'nHigh');
  const sigmaHigh = args.has('sigmaHigh') ? args.number('sigmaHigh') : sigma;
  return twoSided(args, crystalBallSide(sigma, alphaLow, nLow), crystalBallSide(sigmaHigh, alphaHigh, nHigh));
}

/** exp(−t/τ) for t ≥ 0, convolved with a Gaussian: ½ exp(σ²/2τ² − t/τ) erfc((σ/τ − t/σ)/√2). */
function smearedDecay(t: Expr, tau: Expr, sigma: Expr): Expr {
  const z = f`(${sigma} / ${tau} - ${t} / ${sigma}) * ${Math.SQRT1_2}`;
  const isEarly = z.gt(LARGE_ARGUMENT);
  const exponent = select(isEarly, f`-0.5 * (${t} / ${sigma})^2`, f`0.5 * (${sigma} / ${tau})^2 - ${t} / ${tau}`);
  const series = polynomialOf(real(1).div(z.square()), ASYMPTOTIC_SERIES).div(z.mul(ROOT_TWO_PI * Math.SQRT1_2));
  return f`0.5 * exp(${exponent}) * ${select(isEarly, series, f`erfc(${z})`)}`;
}

function decay(args: Arguments): Shape {
  const { x: t, low, high, base } = args.single('t');
  const [tau, sigma, bias] = args.numbers('tau', 'sigma', 'bias');
  if (sigma.value <= 0) args.refuse('sigma must be above 0; without a resolution, use exponential');
  const valueAt = (at: Expr): Expr => smearedDecay(at.sub(bias), tau, sigma);
  function areaBetween(from: Expr, to: Expr): Expr {
    const resolved = gaussianArea(from.sub(bias).div(sigma), to.sub(bias).div(sigma)).div(ROOT_TWO_PI);
    return select(tau.gt(0).and(sigma.gt(0)), tau.mul(resolved.add(valueAt(from)).sub(valueAt(to))), NaN);
  }
  const lifetimes = EXPONENTIAL_STEPS.map((steps) => hint(bias.add(tau.mul(steps))));
  return {
    ...base,
    raw: valueAt(t),
    ...withClosedForm(low, high, areaBetween),
    marks: new Map([[t, [...around(bias, sigma, GAUSSIAN_STEPS), ...lifetimes]]]),
  };
}

export const ASYMMETRIC_PEAKS: Readonly<Record<string, ShapeKind>> = {
  bifurcatedGaussian: {
    signature: 'x, mean, sigmaLow, sigmaHigh',
    build: (args) => twoSided(args, gaussianSide(args.number('sigmaLow')), gaussianSide(args.number('sigmaHigh'))),
  },
  doubleCrystalBall: {
    signature: 'x, mean, sigma, alphaLow, nLow, alphaHigh, nHigh, sigmaHigh=',
    build: doubleCrystalBall,
  },
  decay: { signature: 't, tau, sigma, bias=0', build: decay },
};
