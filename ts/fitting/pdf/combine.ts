// Sums, products and categories of normalised shapes. Each hands a region, or a bin, on to its parts.
import { type Expr, product, real, select, total } from '../../formula/expression.js';
import { dependenceOn } from '../../formula/graph.js';
import { mayBeNegative } from './negative.js';
import { cutOut, restricted } from './region.js';
import {
  areaOf,
  type Component,
  densityOf,
  type Domain,
  integralOf,
  limitsOf,
  type Region,
  scaledBy,
  type Shape,
  united,
  type Workshop,
} from './shape.js';

function flatIn(domain: Domain, x: Expr): Shape {
  const [low, high] = limitsOf(domain, x);
  return {
    observables: [x],
    box: new Map([[x, [low, high]]]),
    raw: real(1),
    integral: () => real(high - low),
    areaBetween: (from, to) => to.sub(from),
  };
}

/** A shape is flat in the observables of the others that it lacks. */
function overCommonObservables(workshop: Workshop, shapes: readonly Shape[]): Shape[] {
  const whole = united(shapes);
  return shapes.map((shape) => {
    const lacking = whole.observables.filter((x) => !shape.observables.includes(x));
    return lacking.length === 0
      ? shape
      : productOfDensities(workshop, [shape, ...lacking.map((x) => flatIn(whole, x))]);
  });
}

export interface Term {
  name: string;
  shape: Shape;
  /** A fraction or a yield. */
  share: Expr;
}

function commonReach(shapes: readonly Shape[]): Shape['reach'] {
  const reaches = shapes.flatMap(({ reach }) => (reach ? [reach] : []));
  return reaches.length === shapes.length ? reaches.reduce((a, b) => [a[0].min(b[0]), a[1].max(b[1])]) : undefined;
}

/** `sum` is that of the shares: 1, or with yields the expected number of events. */
export function sumOfDensities(workshop: Workshop, given: readonly Term[], sum: Expr): Shape {
  const shapes = overCommonObservables(
    workshop,
    given.map(({ shape }) => shape),
  );
  const terms = given.map((term, k) => ({ ...term, shape: shapes[k] }));
  const whole = united(given.map(({ shape }) => shape));
  return {
    ...whole,
    raw: total(terms.map(({ shape, share }) => scaledBy(workshop, shape, share, shape.raw))),
    integral: () => sum,
    components: terms.map(({ name, shape, share }) => ({
      name,
      share: share.div(sum),
      density: densityOf(workshop, shape),
    })),
    support: shapes.every(({ support }) => support) ? shapes[0].support : undefined,
    reach: commonReach(shapes),
    signed:
      whole.signed ||
      mayBeNegative(
        workshop,
        terms.map(({ share }) => share),
      ),
    area: (bins) => total(terms.map(({ shape, share }) => scaledBy(workshop, shape, share, areaOf(shape, bins)))),
    within: (region) =>
      sumOfDensities(
        workshop,
        terms.map((term) => ({ ...term, shape: restricted(term.shape, region) })),
        sum,
      ),
  };
}

/** A cut on several factors' observables takes a different part of each term of a sum. */
function withComponentsCut(workshop: Workshop, shape: Shape, joint: Region): Shape {
  const kept = cutOut(shape, joint);
  if (joint.length === 0) return kept;
  const components = shape.components?.map((component): Component => {
    if (component.isCategory)
      return { ...component, density: component.density.mul(kept.raw.ne(0)).div(integralOf(workshop, kept)) };
    const part = cutOut({ ...united([shape]), support: shape.support, raw: component.density }, joint);
    const share = component.share.mul(integralOf(workshop, part)).div(integralOf(workshop, kept));
    return { ...component, share, density: densityOf(workshop, part) };
  });
  return { ...kept, components };
}

/** The factors have no observable in common, though one may be conditional on another's. */
export function productOfDensities(workshop: Workshop, factors: readonly Shape[]): Shape {
  const whole = united(factors);
  const densities = factors.map((factor) => densityOf(workshop, factor));
  const sum = factors.find(({ components }) => components);
  const others = product(densities.filter((_, k) => factors[k] !== sum));
  const support = new Map(factors.flatMap((factor) => [...(factor.support ?? [])]));
  const areIndependent = factors.every(
    ({ observables }, k) => !dependenceOn(whole.observables.filter((x) => !observables.includes(x)))(densities[k]),
  );
  return {
    ...whole,
    raw: product(densities),
    integral: () => real(1),
    support: support.size > 0 ? support : undefined,
    components: sum?.components?.map((component) => ({ ...component, density: component.density.mul(others) })),
    area: areIndependent
      ? (bins) => product(factors.map((factor) => areaOf(factor, bins).div(integralOf(workshop, factor))))
      : undefined,
    within(region) {
      const own = factors.map((factor) =>
        region.filter(({ observables }) => observables.every((x) => factor.observables.includes(x))),
      );
      const apart = productOfDensities(
        workshop,
        factors.map((factor, k) => restricted(factor, own[k])),
      );
      return withComponentsCut(
        workshop,
        apart,
        region.filter((condition) => !own.flat().includes(condition)),
      );
    },
  };
}

export interface Category {
  name: string;
  shape: Shape;
  /** Whether an event belongs to it. */
  test: Expr;
}

/** Each category is normalised by itself. Either all have yields, whose counts are then fitted too, or none. */
export function categoriesOfDensities(workshop: Workshop, given: readonly Category[]): Shape {
  const shapes = overCommonObservables(
    workshop,
    given.map(({ shape }) => shape),
  );
  const yields = given.map(({ shape }) => shape.total);
  const sum = yields[0] && total(yields as Expr[]);
  const scaled = (valueOf: (shape: Shape) => Expr): Expr[] =>
    shapes.map((shape, k) => scaledBy(workshop, shape, yields[k] ?? real(1), valueOf(shape)));
  const chosen = (values: readonly Expr[]): Expr =>
    values.reduceRight((rest, value, k) => select(given[k].test, value, rest), real(0));
  const values = scaled(({ raw }) => raw);
  return {
    ...united(given.map(({ shape }) => shape)),
    raw: chosen(values),
    integral: () => sum ?? real(1),
    total: sum,
    components: given.map(({ name, test }, k) => ({
      name,
      share: real(1).div(sum ?? 1),
      density: select(test, values[k], 0),
      isCategory: true,
    })),
    area: (bins) => chosen(scaled((shape) => areaOf(shape, bins))),
    within: (region) =>
      categoriesOfDensities(
        workshop,
        given.map((category, k) => ({ ...category, shape: { ...restricted(shapes[k], region), total: yields[k] } })),
      ),
  };
}
