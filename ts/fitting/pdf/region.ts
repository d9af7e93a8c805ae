// The part of the observables' ranges that cuts and several ranges keep. Every shape is normalised over that part, so
// fractions and yields count the events that are kept, as they do for a single range.
import { InputError } from '../../base/errors.js';
import { evaluator } from '../../formula/evaluate.js';
import { bool, type Expr, real, select, total } from '../../formula/expression.js';
import { substitute, symbolsOf } from '../../formula/graph.js';
import { solutionsOf } from '../../formula/solve.js';
import type { Names } from '../model/names.js';
import { breakpointSearchOf, isHostFormula } from '../stages/breakpoints.js';
import { kinksOf } from '../stages/features.js';
import { type Condition, type Domain, type Interval, limitsOf, type Region, type Shape, united } from './shape.js';

/** With more intervals than this, a numerical integral is less code than a closed form for each. */
const MOST_CLOSED_FORMS = 16;
/** An infinite range is searched for a cut's edges this far. */
const FAR = 1e12;
/** As a share of an edge: an event that a cut has kept may lie this far beyond it by rounding. */
const EDGE_ROUNDING = 1e-14;

const allOf = (tests: readonly Expr[]): Expr => tests.reduce((all, test) => all.and(test), bool(1));
export const anyOf = (tests: readonly Expr[]): Expr => tests.reduce((any, test) => any.or(test), bool(0));

/** Whether x lies in any of the intervals, ends included. */
export const isWithin = (x: Expr, intervals: readonly Interval[]): Expr =>
  anyOf(intervals.map(([low, high]) => x.ge(low).and(x.le(high))));

/** The tests that must all hold for the cut to. */
function conjunctsOf(cut: Expr): Expr[] {
  const [test, whenTrue, whenFalse] = cut.args;
  const isTruthAsNumber = cut.op === 'select' && whenTrue.is(1) && whenFalse.is(0);
  const conjuncts = new Set([isTruthAsNumber ? test : bool(cut)]);
  // The loop also visits what it adds.
  for (const conjunct of conjuncts) if (conjunct.op === 'and') for (const arg of conjunct.args) conjuncts.add(arg);
  return [...conjuncts].filter(({ op }) => op !== 'and');
}

/** A cut may be written in the column that an observable is defined from, or in one that is defined from observables. */
function inObservables(
  names: Names,
  observables: readonly Expr[],
  modelColumns: readonly Expr[],
  cuts: readonly Expr[],
): Expr[] {
  const expansions = new Map<Expr, Expr>();
  const contractions = new Map<Expr, Expr>();
  for (const { symbol, derived } of names.columns) {
    if (!derived) continue;
    if (!modelColumns.includes(symbol)) expansions.set(symbol, substitute([derived], expansions)[0]);
    if (!observables.includes(symbol) || modelColumns.includes(derived)) continue;
    contractions.set(derived, symbol);
    const [source, ...others] = symbolsOf([derived]);
    const inverses =
      source && others.length === 0 && !modelColumns.includes(source) ? solutionsOf(derived, source, symbol) : [];
    if (inverses.length === 1) contractions.set(source, inverses[0]);
  }
  return substitute(substitute(cuts, expansions), contractions);
}

/** Undefined if the test changes too often. */
function intervalsWhere(test: Expr, x: Expr, [low, high]: Interval): Interval[] | undefined {
  const from = Number.isFinite(low) ? low : -FAR;
  const to = Number.isFinite(high) ? high : FAR;
  const breakpoints = breakpointSearchOf(test, x)(from, to, []);
  if (!breakpoints) return undefined;
  const holds = evaluator([real(test)], [x]);
  const edges = [from, ...breakpoints, to];
  const intervals: [number, number][] = [];
  for (let i = 0; i + 1 < edges.length; i++) {
    if (!holds([(edges[i] + edges[i + 1]) / 2])[0]) continue;
    const start = i === 0 ? low : edges[i];
    const end = i + 2 === edges.length ? high : edges[i + 1];
    const last = intervals.at(-1);
    if (last?.[1] === start) last[1] = end;
    else intervals.push([start, end]);
  }
  return intervals;
}

function jointCondition(test: Expr, observables: readonly Expr[]): Condition {
  return { test, observables, marks: new Map(observables.map((x) => [x, kinksOf(test, x)])) };
}

/** None, if the tests keep the whole range. */
function conditionsOnOne(x: Expr, limits: Interval, tests: readonly Expr[]): Condition[] {
  if (tests.length === 0) return [];
  const test = allOf(tests);
  const intervals = intervalsWhere(test, x, limits);
  if (!intervals) return [jointCondition(test, [x])];
  if (intervals.length === 0) throw new InputError(`the cuts leave nothing of the range of ${x.name}`);
  if (intervals[0][0] === limits[0] && intervals[0][1] === limits[1]) return [];
  const marks = new Map([[x, intervals.flat().map(real)]]);
  if (intervals.length > MOST_CLOSED_FORMS) return [{ test, observables: [x], marks }];
  const padded = intervals.map(([low, high]): Interval => [
    low - EDGE_ROUNDING * Math.abs(low),
    high + EDGE_ROUNDING * Math.abs(high),
  ]);
  return [{ test: isWithin(x, padded), observables: [x], marks, intervals }];
}

/** What the cuts ask of the observables. Those that ask nothing of them only choose rows. */
export function regionOf(names: Names, domain: Domain, modelColumns: readonly Expr[], cuts: readonly Expr[]): Region {
  const tests = inObservables(names, domain.observables, modelColumns, cuts.flatMap(conjunctsOf));
  const observablesIn = (test: Expr): Expr[] => domain.observables.filter((x) => symbolsOf([test]).includes(x));
  const shaping = tests.filter((test) => observablesIn(test).length > 0);
  const ofOne = (x: Expr): Expr[] => shaping.filter((test) => isHostFormula([test], [x]));
  const joint = shaping.filter((test) => symbolsOf([test]).length > 1);
  return [
    ...domain.observables.flatMap((x) => conditionsOnOne(x, limitsOf(domain, x), ofOne(x))),
    ...joint.map((test) => jointCondition(test, observablesIn(test))),
  ];
}

/** The shape times 1 inside the region and 0 outside it, normalised as a whole. */
export function cutOut(shape: Shape, region: Region): Shape {
  if (region.length === 0) return shape;
  const test = allOf(region.map((condition) => condition.test));
  const windows = region.map(({ observables, marks }): Shape => {
    return { observables, box: new Map(observables.map((x) => [x, limitsOf(shape, x)])), raw: real(test), marks };
  });
  const window = { ...united(windows), raw: real(test) };
  if (shape.times && window.observables.every((x) => shape.support?.has(x))) return shape.times(window);
  const endless = shape.observables.find((x) => !limitsOf(shape, x).every(Number.isFinite));
  if (endless)
    throw new InputError(
      `the cuts need a finite --range of ${endless.name}, to normalise the model over what they keep`,
    );

  const kept = { ...united([shape, window]), support: shape.support };
  const { areaBetween } = shape;
  const intervals = region.length === 1 ? region[0].intervals : undefined;
  if (!areaBetween || !intervals) return { ...kept, raw: select(test, shape.raw, 0) };
  const clamped = (at: Expr, [low, high]: Interval): Expr => at.max(low).min(high);
  return {
    ...kept,
    // As a factor, it lets the logarithm of an exponential stay its exponent.
    raw: shape.raw.mul(real(test)),
    integral: () => total(intervals.map(([low, high]) => areaBetween(real(low), real(high)))),
    areaBetween: (from, to) => total(intervals.map((each) => areaBetween(clamped(from, each), clamped(to, each)))),
  };
}

const made = new WeakMap<Region, Map<Shape, Shape>>();

/** The shape within a region, whose conditions are all on its own observables. */
export function restricted(shape: Shape, region: Region): Shape {
  if (region.length === 0) return shape;
  const known = made.get(region) ?? new Map<Shape, Shape>();
  made.set(region, known);
  if (!known.has(shape)) known.set(shape, { ...(shape.within?.(region) ?? cutOut(shape, region)), total: shape.total });
  return known.get(shape) as Shape;
}
