// Shapes made of shapes: sums, products, compositions, maps and simultaneous fits.
import { type Expr, product, real, select, total } from '../../formula/expression.js';
import { dependenceOn, substitute } from '../../formula/graph.js';
import { Labels } from '../../io/table/table.js';
import { refuse, type Source } from '../model/names.js';
import { kinksOf } from '../stages/features.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { categoriesOfDensities, productOfDensities, sumOfDensities } from './combine.js';
import { freeForm } from './free-form.js';
import { type Shape, united } from './shape.js';

const definedOf = ({ raw, defined }: Shape): Expr => defined ?? raw;

function nameOf({ tree }: Source, k: number): string {
  if (tree.kind === 'name' || tree.kind === 'text') return tree.name;
  // A template of a whole source goes by its column, or by the last part of its file's name.
  const source = tree.kind === 'call' && tree.name === 'template' && tree.named.size === 0 ? tree.args[1] : undefined;
  if (source?.kind === 'name' || source?.kind === 'text') return source.name.replace(/^.*[/\\:]/, '');
  if (tree.kind === 'number') return String(tree.value);
  return `${tree.kind === 'call' ? tree.name : 'piece'} ${k + 1}`;
}

function add(args: Arguments): Shape {
  const { builder } = args;
  const sources = args.all('terms').filter((source) => builder.isShape(source));
  const shapes = sources.map((source) => args.shape(source));
  let shares = args
    .all('terms')
    .filter((source) => !sources.includes(source))
    .map((source) => args.number(source));
  if (shares.length === 0 && shapes.every((shape) => shape.total)) shares = shapes.map((shape) => shape.total as Expr);
  const extended = shares.length === shapes.length;
  if (shapes.length === 0 || (!extended && shares.length !== shapes.length - 1))
    args.refuse(`${shapes.length} shapes need ${shapes.length - 1} fractions, or ${shapes.length} yields`);
  const sum = extended ? total(shares) : real(1);
  if (!extended) shares.push(real(1).sub(total(shares)));
  const terms = shapes.map((shape, k) => ({ name: nameOf(sources[k], k), shape, share: shares[k] }));
  return { ...sumOfDensities(builder, terms, sum), total: extended ? sum : undefined };
}

/** The plain product, to be integrated numerically. */
export function multiplied(shapes: readonly Shape[]): Shape {
  if (shapes.length === 1) return shapes[0];
  const support = new Map(shapes.flatMap((shape) => [...(shape.support ?? [])]));
  return {
    ...united(shapes),
    raw: product(shapes.map(({ raw }) => raw)),
    support: support.size > 0 ? support : undefined,
  };
}

/** Factors that share no observable are normalised apart, and so is one that is conditional on another's observable. */
function productOf(args: Arguments): Shape {
  const shapes = args.all('factors').map((source) => args.shape(source));
  let groups: Shape[][] = [];
  for (const shape of shapes) {
    const joined = groups.filter((group) =>
      group.some(({ observables }) => observables.some((x) => shape.observables.includes(x))),
    );
    groups = [...groups.filter((group) => !joined.includes(group)), [...joined.flat(), shape]];
  }
  const factors = groups.map((group) => {
    const main = group.find((shape) => shape.times);
    const others = group.filter((shape) => shape !== main);
    const fits =
      others.length > 0 && others.every(({ observables }) => observables.every((x) => main?.support?.has(x)));
    return main?.times && fits ? main.times(multiplied(others)) : multiplied(group);
  });
  const totals = shapes.flatMap((shape) => shape.total ?? []);
  if (totals.length > 1) args.refuse('only one factor may have yields');
  const whole = factors.length === 1 ? factors[0] : productOfDensities(args.builder, factors);
  return { ...whole, total: totals[0], defined: product(shapes.map(definedOf)) };
}

function compose(args: Arguments): Shape {
  const [outer, inner] = [args.shape('outer'), args.shape('inner')];
  if (outer.observables.length !== 1 || inner.observables.length !== 1) args.refuse('each must be of one observable');
  const [raw] = substitute([definedOf(outer)], new Map([[outer.observables[0], definedOf(inner)]]));
  const composed = freeForm(args.builder, inner, raw);
  return { ...composed, ...united([inner, composed]), signed: outer.signed };
}

function categorised(args: Arguments, sources: Source[], shapes: Shape[], tests: Expr[]): Shape {
  const extended = shapes.filter((shape) => shape.total);
  if (extended.length > 0 && extended.length < shapes.length) args.refuse('either all pieces have yields, or none');
  return categoriesOfDensities(
    args.builder,
    shapes.map((shape, k) => ({ name: nameOf(sources[k], k), shape, test: tests[k] })),
  );
}

function simultaneous(args: Arguments): Shape {
  const column = args.builder.names.category(args.all('category')[0]);
  const codes = args
    .items('values')
    .map((source) =>
      source.tree.kind === 'text' ? (column.labels ??= new Labels()).code(source.tree.name) : args.constant(source),
    );
  const shapes = args.all('pieces').map((source) => args.shape(source));
  if (new Set(codes).size !== shapes.length || codes.length !== shapes.length)
    args.refuse('it needs a different value for each piece');
  args.builder.categories.set(column.symbol, codes);
  return categorised(
    args,
    args.items('values'),
    shapes,
    codes.map((code) => column.symbol.eq(code)),
  );
}

function map(args: Arguments): Shape {
  const { builder } = args;
  const [[source], [first, ...others]] = [args.all('selector'), args.all('pieces')];
  const stairs = builder.isShape(source) ? args.shape(source) : undefined;
  const selector = stairs ? definedOf(stairs) : args.number(source);
  const sources = builder.isShape(first) ? [first, ...others] : others;
  // Without edges, the selector counts the pieces from 0.
  const edges = sources.includes(first)
    ? [...sources, first].map((_, k) => k - 0.5)
    : args.items(first).map((edge) => args.constant(edge));
  if (sources.length === 0 || edges.length !== sources.length + 1 || edges.some((edge, k) => edge <= edges[k - 1]))
    refuse(first, `${sources.length} pieces need a list of ${sources.length + 1} rising edges`);
  const tests = sources.map((_, k) =>
    selector.ge(edges[k]).and(k === sources.length - 1 ? selector.le(edges[k + 1]) : selector.lt(edges[k + 1])),
  );
  const shapes = sources.map((piece) => args.shape(piece));
  const whole = united(stairs ? [stairs, ...shapes] : shapes);
  if (!dependenceOn(shapes.flatMap(({ observables }) => observables))(selector)) {
    if (selector.op === 'symbol' && sources.includes(first))
      builder.categories.set(
        selector,
        sources.map((_, k) => k),
      );
    return categorised(args, sources, shapes, tests);
  }
  const raw = shapes.reduceRight((rest, shape, k) => select(tests[k], definedOf(shape), rest), real(0));
  const borders = new Map(whole.observables.map((x) => [x, tests.flatMap((test) => kinksOf(test, x))]));
  return {
    ...united([
      { ...whole, raw },
      { ...whole, raw, marks: borders },
    ]),
    raw,
  };
}

export const COMPOSITES: Readonly<Record<string, ShapeKind>> = {
  add: { signature: '...terms', build: add },
  product: { signature: '...factors', build: productOf },
  compose: { signature: 'outer, inner', build: compose },
  map: { signature: 'selector, ...pieces', build: map },
  simultaneous: { signature: 'category, values, ...pieces', build: simultaneous },
};
