// Shapes without a peak, and the user's own formula.
import { gradient } from '../../formula/derivatives.js';
import { type Expr, polynomialOf, product, real, select, total } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { dependenceOn, nodesOf, substitute } from '../../formula/graph.js';
import { range } from '../../runtime/linalg.js';
import { hint } from '../stages/quadrature.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { limitsOf, relativeExp, type Shape } from './shape.js';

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
    marks: new Map([[x, [4, 30].map((lengths) => hint(select(c.eq(0), high, top.sub(real(lengths).div(c)))))]]),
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
  if (powers.length !== coefficients.length) args.refuse(`a whole degree needs ${powers.length} coefficients`);
  const shifted = observables.map((x, d) => x.sub(offsets[d]));
  const area = (power: number, d: number): Expr => {
    const [from, to] = limitsOf(base, observables[d]).map((at) => wholePower(real(at).sub(offsets[d]), power + 1));
    return to.sub(from).div(power + 1);
  };
  const sumOf = (factor: (power: number, d: number) => Expr): Expr =>
    total(powers.map((each, k) => coefficients[k].mul(product(each.map(factor)))));
  const raw =
    observables.length === 1
      ? polynomialOf(shifted[0], coefficients).mul(wholePower(shifted[0], lowest))
      : sumOf((power, d) => wholePower(shifted[d], power));
  return { ...base, raw, integral: () => sumOf(area) };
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
  return { ...base, raw: select(t.gt(0), x.mul(body), 0), marks: new Map([[x, [m0, ...away]]]), singular: true };
}

function steps(args: Arguments, edges: Expr[], isOn: (x: Expr, edge: Expr) => Expr, rises = true): Shape {
  const { x, low, high, base } = args.single();
  const lengths = edges
    .map((edge) => edge.max(low).min(high))
    .map((edge) => (rises ? real(high).sub(edge) : edge.sub(low)));
  return {
    ...base,
    raw: total(edges.map((edge) => real(isOn(x, edge)))),
    integral: () => total(lengths),
    marks: new Map([[x, edges]]),
  };
}

/** Where a formula branches on a straight line in x. */
export function kinksOf(value: Expr, x: Expr): Expr[] {
  const holdsX = dependenceOn([x]);
  const crossings = nodesOf([value]).flatMap(({ op, args: [a, b] }) => {
    if (op === 'lt' || op === 'le' || op === 'min' || op === 'max') return [real(a).sub(b)];
    return op === 'abs' || op === 'sqrt' || op === 'pow' ? [a] : [];
  });
  return crossings.filter(holdsX).flatMap((line) => {
    const [slope] = gradient(line, [x]);
    if (
      slope.is(0) ||
      holdsX(slope) ||
      nodesOf([line]).some((node) => holdsX(node) && (node.op === 'floor' || node.type === 'bool'))
    )
      return [];
    return [
      select(
        slope.eq(0),
        -Infinity,
        substitute([line], new Map([[x, real(0)]]))[0]
          .neg()
          .div(slope),
      ),
    ];
  });
}

/** Any function of the observables. Even pieces stand in for peaks, whose places are not known. */
export function freeForm(base: Pick<Shape, 'observables' | 'box'>, raw: Expr): Shape {
  const pieces = base.observables.length === 1 ? 8 : 1;
  const marks = base.observables.map((x): [Expr, Expr[]] => {
    const [low, high] = limitsOf(base, x);
    return [x, [...range(pieces).map((k) => real(low + (k * (high - low)) / pieces)), ...kinksOf(raw, x)]];
  });
  const singular = nodesOf([raw]).some(({ op }) => op === 'sqrt' || op === 'pow' || op === 'log');
  return { ...base, raw, marks: new Map(marks), singular };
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
  return freeForm({ observables, box }, f`if(${d} > 0.5, 1, ${b} + (1 - ${b}) * sin(pi * ${d}))`);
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
  formula: { signature: 'x, value', build: (args) => freeForm(args.several('x'), args.number('value')) },
};
