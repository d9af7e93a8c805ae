// The time-dependent Dalitz plot of a neutral meson that mixes, without CP violation.
import { type Expr, real, select, total } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { normalCdf } from '../../formula/functions.js';
import { hint } from '../stages/grid.js';
import type { Arguments, ShapeKind } from './arguments.js';
import {
  type Complex,
  complex,
  conjugate,
  exponential,
  faddeeva,
  norm,
  plus,
  reciprocal,
  scaled,
  times,
} from './complex.js';
import { cutOut, isWithin } from './region.js';
import type { Interval, Shape } from './shape.js';
import {
  amplitudesOf,
  COHERENT,
  onPlot,
  type Plot,
  plotOf,
  type Quadratic,
  quadraticIntegrals,
  withEfficiency,
} from './three-body.js';

/** What a resolution makes of e^(−λt) for t ≥ 0. */
interface Resolution {
  smeared(rate: Complex, t: Expr): Complex;
  /** The share of the resolution function that lies below t. */
  below(t: Expr): Expr;
  /** How far it moves an event, at most. */
  reach: Expr;
}

const TRUTH: Resolution = {
  smeared(rate, t) {
    const [re, im] = exponential(scaled(rate, t.neg()));
    return [select(t.ge(0), re, 0), select(t.ge(0), im, 0)];
  },
  below: (t) => real(t.ge(0)),
  reach: real(0),
};

/** ½ exp(λ²s²/2 − λt) erfc((λs − t/s)/√2), through w on whichever side does not overflow. */
function gaussianSmeared(rate: Complex, t: Expr, width: Expr): Complex {
  const z = scaled(plus(scaled(rate, width), complex(t.div(width).neg())), Math.SQRT1_2);
  const late = z[0].lt(0);
  const sign = select(late, -1, 1);
  const tail = scaled(faddeeva([z[1].mul(sign).neg(), z[0].abs()]), f`0.5 * ${sign} * exp(-0.5 * (${t} / ${width})^2)`);
  const whole = exponential(plus(scaled(times(rate, rate), width.square().div(2)), scaled(rate, t.neg())));
  return plus(tail, [select(late, whole[0], 0), select(late, whole[1], 0)]);
}

function resolutionOf(outer: Arguments): Resolution {
  if (!outer.has('resolution')) return TRUTH;
  const [kind, args] = outer.inner('resolution', {
    truth: '...nothing=',
    threeGaussians: 'error, fractions, biases, scales',
  });
  if (kind === 'truth') return TRUTH;
  const [error, fractions, biases, scales] = [
    args.number('error'),
    args.list('fractions'),
    args.list('biases'),
    args.list('scales'),
  ];
  if (fractions.length === scales.length - 1) fractions.push(real(1).sub(total(fractions)));
  else args.refuse('it needs one fraction fewer than scales: the last is what the others leave');
  if (biases.length !== scales.length) args.refuse('it needs as many biases as scales');
  const each = scales.map((scale, j) => ({
    fraction: fractions[j],
    shift: biases[j].mul(error),
    width: scale.mul(error),
  }));
  return {
    smeared: (rate, t) =>
      each
        .map(({ fraction, shift, width }) => scaled(gaussianSmeared(rate, t.sub(shift), width), fraction))
        .reduce(plus),
    below: (t) => total(each.map(({ fraction, shift, width }) => fraction.mul(normalCdf(t.sub(shift).div(width))))),
    reach: each.map(({ shift, width }) => shift.abs().add(width.mul(6))).reduce((a, b) => a.max(b)),
  };
}

function mixing(args: Arguments): Shape {
  const [, sum] = args.inner('amplitude', { coherent: COHERENT });
  const [t, [from, to]] = args.observable('t', [-Infinity, Infinity]);
  const [tau, x, y, mistag] = args.numbers('tau', 'x', 'y', 'mistag');
  const resolution = resolutionOf(args);
  const lifetime = select(tau.gt(0).and(y.abs().lt(1)), tau, NaN);
  const rates = [complex(real(1).sub(y)), complex(y.add(1)), complex(1, x.neg())].map((rate) =>
    scaled(rate, real(1).div(lifetime)),
  );
  // The cosh, cos, sinh and sin terms, from the three exponentials.
  const terms = ([[slow], [fast], [cosine, sine]]: Complex[]): Expr[] => [
    slow.add(fast).div(2),
    cosine,
    slow.sub(fast).div(2),
    sine,
  ];
  // λ∫K = (the share of the resolution below t) − K, up to t.
  const areaTo = (rate: Complex, end: number): Complex =>
    Number.isFinite(end)
      ? plus(complex(resolution.below(real(end))), scaled(resolution.smeared(rate, real(end)), -1))
      : complex(+(end > 0));
  const inTime = terms(rates.map((rate) => resolution.smeared(rate, t)));
  const areasOver = (intervals: readonly Interval[]): Expr[] =>
    terms(
      rates.map((rate) => {
        const parts = intervals.map(([low, high]) => plus(areaTo(rate, high), scaled(areaTo(rate, low), -1)));
        return times(parts.reduce(plus), reciprocal(rate));
      }),
    );

  const start = plotOf(sum);
  const [a, mirror] = amplitudesOf(sum, start);
  const b = mirror();
  // A wrong tag swaps A and B, which turns the signs of the cos and sin terms.
  const dilution = real(1).sub(mistag.mul(2));
  const weightsOf = ([t1, t2, t3, t4]: Expr[]): Expr[] => [t1, t2.mul(dilution), t3.mul(-2), t4.mul(dilution).mul(-2)];
  const [one, minus] = [real(1), real(-1)];
  const forms: Quadratic[] = [
    [
      [one, a.re, a.re],
      [one, a.im, a.im],
      [one, b.re, b.re],
      [one, b.im, b.im],
    ],
    [
      [one, a.re, a.re],
      [one, a.im, a.im],
      [minus, b.re, b.re],
      [minus, b.im, b.im],
    ],
    [
      [one, a.re, b.re],
      [one, a.im, b.im],
    ],
    [
      [one, a.im, b.re],
      [minus, a.re, b.im],
    ],
  ];
  const onThePlot = [
    norm(a.value).add(norm(b.value)),
    norm(a.value).sub(norm(b.value)),
    ...times(a.value, conjugate(b.value)),
  ];
  const value = total(weightsOf(inTime).map((weight, k) => weight.mul(onThePlot[k])));
  args.builder.windows.set(t, [resolution.reach.neg(), resolution.reach.add(f`22 * ${tau} / (1 - abs(${y}))`)]);

  // Two of the four integrals vanish on a symmetric plot, and could not be judged converged: so each is taken
  // with the first added, or all as one where their weights are the same for every event.
  function integralOn(plot: Plot, intervals: readonly Interval[]): Expr {
    const weights = weightsOf(areasOver(intervals));
    if (!weights.some(args.builder.computation.isPerItem)) {
      const all = forms.flatMap((form, k) =>
        form.map(([sign, first, second]) => [sign.mul(weights[k]), first, second] as const),
      );
      return quadraticIntegrals(args, plot, [all])[0];
    }
    const integrals = quadraticIntegrals(
      args,
      plot,
      forms.map((form, k) => (k === 0 ? form : [...forms[0], ...form])),
    );
    return total(
      integrals.map((integral, k) => integral.mul(k === 0 ? weights[0].sub(total(weights.slice(1))) : weights[k])),
    );
  }
  const hints = [1, 4, 12].map((lifetimes) => hint(tau.mul(lifetimes)));
  /** `kept` are the times that cuts leave, if not all. */
  const shapeOn = (plot: Plot, kept?: readonly Interval[]): Shape => ({
    ...plot.efficiency,
    observables: [...plot.efficiency.observables, t],
    box: new Map(plot.efficiency.box).set(t, [from, to]),
    marks: new Map(plot.efficiency.marks).set(t, [real(0), ...hints, ...(kept ?? []).flat().map(real)]),
    raw: onPlot(plot, kept ? select(isWithin(t, kept), value, 0) : value),
    integral: () => integralOn(plot, kept ?? [[from, to]]),
    times: (factor) => shapeOn(withEfficiency(args, plot, factor), kept),
    within(region) {
      const onTime = region.find(({ observables, intervals }) => intervals && observables[0] === t);
      return cutOut(
        shapeOn(plot, onTime?.intervals),
        region.filter((condition) => condition !== onTime),
      );
    },
  });
  return shapeOn(start);
}

export const MIXING: Readonly<Record<string, ShapeKind>> = {
  mixing: { signature: 'amplitude, t, tau, x, y, resolution=, mistag=0', build: mixing },
};
