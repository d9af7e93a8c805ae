// Peaks: the Gaussian and its relatives, and the Breit-Wigners.
import { apply, type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { asinh, normalCdf } from '../../formula/functions.js';
import { around, GAUSSIAN_STEPS, LORENTZIAN_STEPS } from '../stages/features.js';
import { hint } from '../stages/grid.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { faddeeva } from './complex.js';
import { breakupMomentum } from './kinematics.js';
import { integralOf, relativeExp, type Shape, withClosedForm } from './shape.js';

export const ROOT_TWO_PI = 2.5066282746310002;

/** ∫ exp(−z²/2) dz, from whichever tail keeps its digits. */
export function gaussianArea(from: Expr, to: Expr): Expr {
  const isMirrored = from.add(to).gt(0);
  const upper = normalCdf(select(isMirrored, from.neg(), to));
  return upper.sub(normalCdf(select(isMirrored, to.neg(), from))).mul(ROOT_TWO_PI);
}

function gaussian(args: Arguments, mean: Expr, sigma: Expr): Shape {
  const { x, low, high, base } = args.single();
  // A width below zero would mirror the minimum, so it makes no density.
  const z = (at: Expr | number): Expr => select(sigma.gt(0), real(at).sub(mean).div(sigma), NaN);
  return {
    ...base,
    raw: f`exp(-0.5 * ((${x} - ${mean}) / ${sigma})^2)`,
    ...withClosedForm(low, high, (from, to) => gaussianArea(z(from), z(to)).mul(sigma)),
    marks: new Map([[x, around(mean, sigma, GAUSSIAN_STEPS)]]),
    reach: [mean.sub(sigma.mul(12)), mean.add(sigma.mul(12))],
  };
}

function crystalBall(args: Arguments): Shape {
  const { x, low, high, base } = args.single();
  const [mean, sigma, signed, n] = args.numbers('mean', 'sigma', 'alpha', 'n');
  const [alpha, side] = [signed.abs(), select(signed.lt(0), -1, 1)];
  const z = (at: Expr | number): Expr => real(at).sub(mean).mul(side.div(sigma));
  const tailLog = (at: Expr): Expr => f`log(1 - (${alpha} + ${at}) * (${alpha} / ${n}))`;
  // With L that logarithm the tail is exp(−nL), and its area so far is a multiple of L·(e^((1−n)L) − 1)/((1−n)L).
  const tailArea = (at: Expr): Expr => {
    const logarithm = tailLog(at.min(alpha.neg()));
    return logarithm.mul(relativeExp(logarithm.mul(real(1).sub(n))));
  };
  return {
    ...base,
    raw: f`exp(if(${z(x)} > -${alpha}, -0.5 * ${z(x)}^2, -0.5 * ${alpha}^2 - ${n} * ${tailLog(z(x))}))`,
    ...withClosedForm(low, high, (start, end) => {
      const from = z(start).min(z(end));
      const to = z(start).max(z(end));
      const core = gaussianArea(from.max(alpha.neg()), to.max(alpha.neg()));
      return f`${sigma} * (${core} + exp(-0.5 * ${alpha}^2) * ${n} / ${alpha} * (${tailArea(from)} - ${tailArea(to)}))`;
    }),
    marks: new Map([[x, [hint(mean.sub(signed.mul(sigma))), ...around(mean, sigma, [...GAUSSIAN_STEPS, 50])]]]),
  };
}

function johnsonSu(args: Arguments): Shape {
  const { x, low, high, base } = args.single();
  const [mean, sigma, gamma, delta] = args.numbers('mean', 'sigma', 'gamma', 'delta');
  const z = (at: Expr | number): Expr => real(at).sub(mean).div(sigma);
  const root = z(x).square().add(1).sqrt();
  // Cheaper than asinh, and as accurate where only its absolute error counts.
  const size = z(x).abs().add(root).log();
  const normal = (at: Expr): Expr => gamma.add(delta.mul(asinh(z(at))));
  return {
    ...base,
    raw: f`exp(-0.5 * (${gamma} + ${delta} * ${select(z(x).lt(0), size.neg(), size)})^2) / ${root}`,
    ...withClosedForm(low, high, (from, to) => gaussianArea(normal(from), normal(to)).mul(sigma).div(delta)),
    marks: new Map([[x, around(mean, sigma.div(delta), [1, 6, 40])]]),
  };
}

function breitWigner(args: Arguments): Shape {
  const { x, low, high, base } = args.single();
  const [mean, half] = [args.number('mean'), args.number('width').div(2)];
  // The difference of two arctangents as one, which keeps its digits far out in a tail.
  const angle = (from: Expr, to: Expr): Expr =>
    apply('atan2', to.sub(from).mul(half), half.square().add(from.sub(mean).mul(to.sub(mean))));
  return {
    ...base,
    raw: f`1 / ((${x} - ${mean})^2 + ${half}^2)`,
    ...withClosedForm(low, high, (from, to) => select(half.gt(0), angle(from, to).div(half), NaN)),
    marks: new Map([[x, around(mean, half, LORENTZIAN_STEPS)]]),
  };
}

function relativisticBreitWigner(args: Arguments): Shape {
  const { x, low, base } = args.single();
  const [mass, width] = args.numbers('mass', 'width');
  return {
    ...base,
    raw: f`1 / ((${x}^2 - ${mass}^2)^2 + (${mass} * ${width})^2)`,
    marks: new Map([
      [x, [mass, ...(low < 0 ? [mass.neg()] : [])].flatMap((peak) => around(peak, width.div(2), LORENTZIAN_STEPS))],
    ]),
  };
}

/** A P-wave decay to two bodies, in the mass difference from the first: D*⁺ → D⁰π⁺ in GeV by default. */
function thresholdBreitWigner(args: Arguments): Shape {
  const { x, base } = args.single();
  const [mean, width, heavy, light, radius] = args.numbers('mean', 'width', 'heavy', 'light', 'radius');
  const [q, q0] = [x, mean].map((difference) => breakupMomentum(difference.add(heavy).square(), heavy, light));
  const barrier = (momentum: Expr): Expr => f`${momentum}^3 / (1 + (${radius} * ${momentum})^2)`;
  const p = barrier(q).div(barrier(q0));
  // m₀² − m², without the cancellation.
  const offShell = f`(${mean} - ${x}) * (${mean} + ${x} + 2 * ${heavy})`;
  return {
    ...base,
    raw: select(x.gt(light), f`${p} / (${offShell}^2 + ((${mean} + ${heavy}) * ${width} * ${p})^2)`, 0),
    marks: new Map([[x, [light, ...around(mean, width.div(2), LORENTZIAN_STEPS)]]]),
    singular: true,
  };
}

function voigtian(args: Arguments): Shape {
  const [mean, sigma, width] = args.numbers('mean', 'sigma', 'width');
  if (width.is(0)) return gaussian(args, mean, sigma);
  if (sigma.is(0)) return breitWigner(args);
  const { x, base } = args.single();
  // Below this the Gaussian no longer shows, and the slope would lose its digits.
  const unit = select(sigma.ge(0).and(width.ge(0)), sigma.max(width.mul(1e-5)).mul(Math.SQRT2), NaN);
  const [value] = faddeeva([x.sub(mean).div(unit), width.div(2).div(unit)]);
  // Rounding can take the far tail of a nearly Gaussian shape below zero.
  return {
    ...base,
    raw: value.max(1e-300),
    marks: new Map([[x, around(mean, sigma.add(width.div(2)), LORENTZIAN_STEPS)]]),
  };
}

function correlatedGaussian(args: Arguments): Shape {
  const [[x, first], [y, second]] = [args.observable('x'), args.observable('y')];
  const [mean1, sigma1, mean2, sigma2, k] = args.numbers('mean1', 'sigma1', 'mean2', 'sigma2', 'k');
  const u = x.sub(mean1).div(sigma1);
  const width = sigma2.mul(k.mul(u.square()).add(1));
  const across = gaussianArea(...(second.map((at) => real(at).sub(mean2).div(width)) as [Expr, Expr])).mul(width);
  const marks = new Map([
    [x, around(mean1, sigma1, GAUSSIAN_STEPS)],
    [y, around(mean2, width, GAUSSIAN_STEPS)],
  ]);
  const inX: Shape = { observables: [x], box: new Map([[x, first]]), raw: f`exp(-0.5 * ${u}^2) * ${across}`, marks };
  return {
    observables: [x, y],
    box: new Map([
      [x, first],
      [y, second],
    ]),
    raw: f`exp(-0.5 * (${u}^2 + ((${y} - ${mean2}) / ${width})^2))`,
    integral: () => integralOf(args.builder, inX),
    marks,
  };
}

export const PEAKS: Readonly<Record<string, ShapeKind>> = {
  gaussian: { signature: 'x, mean, sigma', build: (args) => gaussian(args, args.number('mean'), args.number('sigma')) },
  scaledGaussian: {
    signature: 'x, mean, sigma, delta, epsilon',
    build: (args) =>
      gaussian(
        args,
        args.number('mean').add(args.number('delta')),
        args.number('sigma').mul(args.number('epsilon').add(1)),
      ),
  },
  correlatedGaussian: { signature: 'x, y, mean1, sigma1, mean2, sigma2, k', build: correlatedGaussian },
  crystalBall: { signature: 'x, mean, sigma, alpha, n', build: crystalBall },
  johnsonSU: { signature: 'x, mean, sigma, gamma, delta', build: johnsonSu },
  breitWigner: { signature: 'x, mean, width', build: breitWigner },
  relativisticBreitWigner: { signature: 'x, mass, width', build: relativisticBreitWigner },
  thresholdBreitWigner: {
    signature: 'x, mean, width, heavy=1.8645, light=0.13957, radius=1.6',
    build: thresholdBreitWigner,
  },
  voigtian: { signature: 'x, mean, sigma, width', build: voigtian },
};
