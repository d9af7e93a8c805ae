// Shapes without a peak, and the user's own formula.
import { type Expr, polynomialOf, product, real, select, total } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { range } from '../../numeric/linalg.js';
import { EXPONENTIAL_STEPS } from '../stages/features.js';
import { gaussLegendre } from '../stages/gauss-legendre.js';
import { hint } from '../stages/grid.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { freeForm } from './free-form.js';
import { mayBeNegative } from './negative.js';
import { limitsOf, relativeExp, type Shape, withClosedForm } from './shape.js';

/** Of a polynomial, whose integral takes time as their square. */
const MOST_POWERS = 100;

function exponential(args: Arguments): Shape {
  const { x, low, high, base } = args.single();
  const c = args.number('c');
  // From the end where it is highest, so that nothing overflows.
  const top = select(c.gt(0), high, low);
  return {
    ...base,
    raw: c.mul(x.sub(top)).exp(),
    defined: c.mul(x).exp(),
    integral: () => relativeExp(c.abs().mul(low - high)).mul(high - low),
    areaBetween(from, to) {
      const height = c.mul(select(c.gt(0), to, from).sub(top)).exp();
      return height.mul(relativeExp(c.abs().mul(from.sub(to)))).mul(to.sub(from));
    },
    marks: new Map([
      [x, EXPONENTIAL_STEPS.map((lengths) => hint(select(c.eq(0), high, top.sub(real(lengths).div(c)))))],
    ]),
  };
}

/** The powers of `count` monomials: by total degree, and within it by falling powers of the earlier observables. */
function monomials(dimensions: number, count: number): number[][] {
  const ofDegree = (left: number, degree: number): number[][] =>
    left === 1
      ? [[degree]]
      : range(degree + 1).flatMap((rest) => ofDegree(left - 1, rest).map((powers) => [degree - rest, ...powers]));
  const all: number[][] = [];
  for (let degree = 0; all.length < count; degree++) all.push(...ofDegree(dimensions, degree));
  return all;
}

function polynomial(args: Arguments): Shape {
  const base = args.several('x');
  const { observables } = base;
  const [coefficients, lowest] = [args.list('coefficients'), args.constant('lowest')];
  const offsets = args.has('offset') ? args.list('offset') : observables.map(() => real(0));
  const powers = monomials(observables.length, coefficients.length).map((each) => each.map((power) => power + lowest));
  if (offsets.length !== observables.length) args.refuse('it needs one offset for each observable');
  if (!Number.isInteger(lowest) || lowest < 0) args.refuse('the lowest power must be a whole number from 0');
  if (observables.length === 1 && lowest + coefficients.length > MOST_POWERS)
    args.refuse(`its powers must stay below ${MOST_POWERS}`);
  if (powers.length !== coefficients.length) args.refuse(`a whole degree needs ${powers.length} coefficients`);
  const shifted = observables.map((x, d) => x.sub(offsets[d]));
  const area = (power: number, d: number): Expr => {
    const [from, to] = limitsOf(base, observables[d]).map((at) => wholePower(real(at).sub(offsets[d]), power + 1));
    return to.sub(from).div(power + 1);
  };
  const sumOf = (factor: (power: number, d: number) => Expr): Expr =>
    total(powers.map((each, k) => coefficients[k].mul(product(each.map(factor)))));
  const signed = (raw: Expr): boolean => mayBeNegative(args.builder, [raw], base.box);
  if (observables.length > 1) {
    const raw = sumOf((power, d) => wholePower(shifted[d], power));
    return { ...base, raw, integral: () => sumOf(area), signed: signed(raw) };
  }
  const valueAt = (x: Expr): Expr =>
    polynomialOf(x.sub(offsets[0]), coefficients).mul(wholePower(x.sub(offsets[0]), lowest));
  // This rule is exact. A difference of two antiderivatives would lose its digits far from zero, as at Julian dates.
  const { nodes, weights } = gaussLegendre(Math.ceil((coefficients.length + lowest) / 2));
  const areaBetween = (from: Expr, to: Expr): Expr =>
    total(Array.from(nodes, (node, i) => valueAt(from.add(to.sub(from).mul(node))).mul(weights[i]))).mul(to.sub(from));
  const raw = valueAt(observables[0]);
  return { ...base, raw, ...withClosedForm(...limitsOf(base, observables[0]), areaBetween), signed: signed(raw) };
}

const wholePower = (x: Expr, power: number): Expr =>
  power <= 16 ? x.pow(power) : x.pow(16).mul(wholePower(x, power - 16));

function argus(args: Arguments): Shape {
  const { x, low, high, base } = args.single();
  const [m0, slope, power] = args.numbers('m0', 'slope', 'power');
  const side = args.choice('side') === 'upper' ? 1 : -1;
  const t = f`${side} * (${m0} - ${x}) * (${m0} + ${x}) / ${m0}^2`;
  const body = Number.isInteger(2 * power.value)
    ? t.pow(power).mul(slope.mul(t).exp())
    : f`exp(${power} * log(${t}) + ${slope} * ${t})`;
  const away = [0.01, 0.1].map((share) => hint(m0.sub(side * share * (high - low))));
  return {
    ...base,
    raw: select(t.gt(0), x.mul(body), 0),
    marks: new Map([[x, [m0, ...away]]]),
    singular: true,
    signed: low < 0,
  };
}

function steps(args: Arguments, edges: Expr[], isOn: (x: Expr, edge: Expr) => Expr, rises = true): Shape {
  const { x, low, high, base } = args.single();
  const lengthOn = (edge: Expr, from: Expr, to: Expr): Expr => {
    const inside = edge.max(from).min(to);
    return rises ? to.sub(inside) : inside.sub(from);
  };
  return {
    ...base,
    raw: total(edges.map((edge) => real(isOn(x, edge)))),
    ...withClosedForm(low, high, (from, to) => total(edges.map((edge) => lengthOn(edge, from, to)))),
    marks: new Map([[x, edges]]),
  };
}

function damping(args: Arguments): Shape {
  const [x, threshold, k, b] = args.numbers('x', 'threshold', 'k', 'b');
  const { names, ranges } = args.builder;
  const observables = names.columnsIn([x]).map(({ symbol }) => symbol);
  if (observables.length === 0 || !observables.every((symbol) => ranges.has(symbol)))
    args.refuse('x must be made of observables that have ranges');
  const d = k.mul(args.choice('side') === 'upper' ? threshold.sub(x) : x.sub(threshold));
  const box = new Map(
    observables.map((symbol) => [symbol, limitsOf({ box: args.box.has(symbol) ? args.box : ranges }, symbol)]),
  );
  return freeForm(args.builder, { observables, box }, f`if(${d} > 0.5, 1, ${b} + (1 - ${b}) * sin(pi * ${d}))`);
}

export const BACKGROUNDS: Readonly<Record<string, ShapeKind>> = {
  exponential: { signature: 'x, c', build: exponential },
  polynomial: { signature: 'x, ...coefficients, offset=0, lowest=0', build: polynomial },
  argus: { signature: 'x, m0, slope, power=0.5, side=upper|lower', build: argus },
  step: {
    signature: 'x, x0, side=above|below',
    build(args) {
      const rises = args.choice('side') === 'above';
      return steps(args, [args.number('x0')], (x, edge) => (rises ? x.gt(edge) : x.le(edge)), rises);
    },
  },
  staircase: { signature: 'x, ...edges', build: (args) => steps(args, args.list('edges'), (x, edge) => x.ge(edge)) },
  damping: { signature: 'x, threshold, k, b, side=upper|lower', build: damping },
  formula: { signature: 'x, value', build: (args) => freeForm(args.builder, args.several('x'), args.number('value')) },
};
