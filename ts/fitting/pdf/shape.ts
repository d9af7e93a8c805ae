// A shape: a function of some observables, and what is needed to make a density of it.
import { type Expr, real, select } from '../../formula/expression.js';
import { apply, polynomialOf } from '../../formula/expression.js';
import { dependenceOn } from '../../formula/graph.js';
import type { Names } from '../model/names.js';
import type { BinIntegrals, BinSide } from '../stages/bin-integrals.js';
import type { Computation } from '../stages/computation.js';
import type { Axis } from '../stages/grid.js';
import { integrate, type Reference } from '../stages/quadrature.js';
import type { HistogramData, LoadedShapes } from './histogram-data.js';

export type Interval = readonly [low: number, high: number];
/** The range of each observable. A composite may hand its parts another. */
export type Box = ReadonlyMap<Expr, Interval>;

/** What a cut asks of some observables. */
export interface Condition {
  test: Expr;
  observables: readonly Expr[];
  /** Where its answer changes. */
  marks: ReadonlyMap<Expr, readonly Expr[]>;
  /** Where it holds, if it is of one observable and no other column. */
  intervals?: readonly Interval[];
}

/** The points of a box that meet all the conditions. */
export type Region = readonly Condition[];

export type Domain = Pick<Shape, 'observables' | 'box'>;

export interface Shape {
  /** Those that it is normalised over. It is conditional on any other column that it uses. */
  observables: readonly Expr[];
  box: Box;
  /** On any scale. */
  raw: Expr;
  /** The function as its definition gives it, where `raw` is on another scale. */
  defined?: Expr;
  /** Of `raw` over the box, where there is a better way than the general one. */
  integral?(): Expr;
  /** A check of the numerical integral. */
  reference?: Reference;
  /** Of one observable: the integral of `raw` over a part of its range, in closed form. */
  areaBetween?: (from: Expr, to: Expr) => Expr;
  /** Of a composite: the integral of `raw` over a bin, from those of its parts. */
  area?(bins: BinIntegrals): Expr;
  /** Itself on a part of its box, where there is a better way than to cut it out as a whole. */
  within?(region: Region): Shape;
  /** It may be negative for some values of the parameters. */
  signed?: boolean;
  /** Where it jumps, has a kink or peaks. They may depend on earlier observables. */
  marks?: ReadonlyMap<Expr, readonly Expr[]>;
  /** It is zero outside these, which may depend on earlier observables. */
  support?: ReadonlyMap<Expr, readonly [Expr, Expr]>;
  /** Of one observable: it is below 1e-30 of its peak outside these. */
  reach?: readonly [Expr, Expr];
  /** It has a root-like singularity at a mark. */
  singular?: boolean;
  /** The expected number of events, of an extended model. */
  total?: Expr;
  /** Of a sum: its terms, as densities times their shares. */
  components?: readonly Component[];
  /** Of a template or a kernel estimate: what it is made of. */
  histogram?: HistogramData;
  /** Of a three-body shape: itself times another function of its two observables. */
  times?(efficiency: Shape): Shape;
}

export interface Component {
  name: string;
  share: Expr;
  density: Expr;
  /** It is the whole model where a column has one value, and is only drawn. */
  isCategory?: boolean;
}

/** What shapes are built with. */
export interface Workshop {
  names: Names;
  computation: Computation;
  /** The ranges that the user gave, and those that shapes supply where the user gave none. */
  ranges: Map<Expr, Interval>;
  /** The values that each column of categories takes. */
  categories: Map<Expr, number[]>;
  /** For generating an observable of infinite range: an interval that holds all but nothing. */
  windows: Map<Expr, readonly [Expr, Expr]>;
  loaded: LoadedShapes;
  /** The names of the templates whose statistical errors should count. */
  uncertain: Set<string>;
  /** For each coherent sum, a function that gives its terms' fit fractions. */
  fitFractions: (() => { name: string; value: Expr }[])[];
}

export const limitsOf = ({ box }: Pick<Shape, 'box'>, observable: Expr): Interval => box.get(observable) as Interval;

export function axesOf(shape: Shape): Axis[] {
  return shape.observables.map((symbol, d) => {
    const [low, high] = limitsOf(shape, symbol).map(real);
    const isInner = dependenceOn(shape.observables.slice(d));
    const support = shape.support?.get(symbol);
    const [from, to] = support && !support.some(isInner) ? [low.max(support[0]), high.min(support[1])] : [low, high];
    const marks = (shape.marks?.get(symbol) ?? []).filter((mark) => !isInner(mark));
    return { symbol, low: from, high: from.max(to), marks, singular: shape.singular ?? false };
  });
}

const integrals = new WeakMap<Shape, Expr>();

export function integralOf({ computation, names }: Workshop, shape: Shape): Expr {
  const isColumn = (node: Expr): boolean => names.columns.some(({ symbol }) => symbol === node);
  if (!integrals.has(shape))
    integrals.set(
      shape,
      shape.integral?.() ?? integrate(computation, shape.raw, axesOf(shape), isColumn, shape.reference),
    );
  return integrals.get(shape) as Expr;
}

export const densityOf = (workshop: Workshop, shape: Shape): Expr => shape.raw.div(integralOf(workshop, shape));

/** A value on the scale of `raw`, brought to the scale on which the shape's integral is `size`. A yield of 0 gives 0. */
export function scaledBy(workshop: Workshop, shape: Shape, size: Expr, value: Expr): Expr {
  const integral = integralOf(workshop, shape);
  return integral.key === size.key ? value : size.mul(value.div(integral));
}

const areas = new WeakMap<BinIntegrals, Map<Shape, Expr>>();

/** The integral of `raw` over the bin that a program is at. */
export function areaOf(shape: Shape, bins: BinIntegrals): Expr {
  const known = areas.get(bins) ?? new Map<Shape, Expr>();
  areas.set(bins, known);
  if (!known.has(shape)) {
    const { low, high } = bins.sides.get(shape.observables[0]) as BinSide;
    known.set(shape, shape.areaBetween?.(low, high) ?? shape.area?.(bins) ?? bins.integrate(shape.raw, axesOf(shape)));
  }
  return known.get(shape) as Expr;
}

/** What shapes of the same observables, or of different ones, have together. */
export function united(shapes: readonly Shape[]): Pick<Shape, 'observables' | 'box' | 'marks' | 'singular' | 'signed'> {
  const marks = new Map<Expr, Expr[]>();
  for (const [symbol, more] of shapes.flatMap((shape) => [...(shape.marks ?? [])]))
    marks.set(symbol, [...new Set([...(marks.get(symbol) ?? []), ...more])]);
  // The observables of a shape whose support is curved go in its order.
  const ordered = [...shapes.filter(({ support }) => support), ...shapes];
  return {
    observables: [...new Set(ordered.flatMap(({ observables }) => observables))],
    box: new Map(shapes.flatMap(({ box }) => [...box])),
    marks,
    singular: shapes.some(({ singular }) => singular),
    signed: shapes.some(({ signed }) => signed),
  };
}

/** For a shape of one observable whose integral has a closed form between any limits. */
export const withClosedForm = (
  low: number,
  high: number,
  areaBetween: (from: Expr, to: Expr) => Expr,
): Pick<Shape, 'integral' | 'areaBetween'> => ({ areaBetween, integral: () => areaBetween(real(low), real(high)) });

/** (eᵘ − 1) / u, smooth through 0. */
export const relativeExp = (u: Expr): Expr =>
  select(
    u.abs().lt(0.01),
    polynomialOf(u, [1, 1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040]),
    apply('expm1', u).div(u),
  );
