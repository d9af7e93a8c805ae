// A shape from any function of the observables, with the marks that its integral needs.
import { evaluator } from '../../formula/evaluate.js';
import { type Expr, real } from '../../formula/expression.js';
import { nodesOf } from '../../formula/graph.js';
import { range } from '../../numeric/linalg.js';
import { inner } from '../../numeric/matrix.js';
import { breakpointSearchOf, integralBetween, isHostFormula } from '../stages/breakpoints.js';
import { kinksOf, peaksOf } from '../stages/features.js';
import { gaussLegendre } from '../stages/gauss-legendre.js';
import type { Reference } from '../stages/quadrature.js';
import { mayBeNegative } from './negative.js';
import { type Domain, limitsOf, type Shape, type Workshop } from './shape.js';

/** Along one observable, beside the marks that the formula gives. */
const EVEN_PIECES = 8;
/** A piece hides something if a rule of so many nodes is off by this share of the whole integral. */
const TRIAL_NODES = 64;
const HIDDEN_SHARE = 1e-6;
/** Marks close in on what is hidden, each this much nearer than the last, as its width is not known. */
const GRADING = 8;
const GRADES = 7;
const MOST_FOUND_MARKS = 400;

function gradedAround(place: number, length: number): number[] {
  const marks = [place];
  for (let grade = 0, distance = length / GRADING; grade < GRADES; grade++, distance /= GRADING)
    marks.push(place - distance, place + distance);
  return marks;
}

/** For a formula of one observable: fixed marks for what its structure did not show at the start, and a check of its integral. */
function searched(
  { names }: Workshop,
  raw: Expr,
  x: Expr,
  [low, high]: readonly number[],
  known: readonly Expr[],
): { marks: number[]; reference: Reference } {
  const parameters = names.free.map(({ symbol }) => symbol);
  const starts = names.free.map(({ start }) => start);
  const search = breakpointSearchOf(raw, x, parameters);
  const evaluate = evaluator([raw], [x, ...parameters]);
  const reference: Reference = (values) => {
    const breakpoints = search(low, high, values);
    return breakpoints ? integralBetween([low, ...breakpoints, high], (place) => evaluate([place, ...values])[0]) : NaN;
  };

  const atStart = (place: number): number => evaluate([place, ...starts])[0];
  const breakpoints = search(low, high, starts) ?? [];
  const whole = integralBetween([low, ...breakpoints, high], atStart);
  const inside = evaluator(known, parameters)(starts).filter((place) => place > low && place < high);
  const edges = [low, ...inside.sort((a, b) => a - b), high];
  const { nodes, weights } = gaussLegendre(TRIAL_NODES);
  const holds = (from: number, to: number): boolean => {
    const plain =
      (to - from) *
      inner(
        weights,
        nodes.map((node) => atStart(from + node * (to - from))),
      );
    const careful = integralBetween([from, ...breakpoints.filter((place) => place > from && place < to), to], atStart);
    return !(Math.abs(plain - careful) > HIDDEN_SHARE * Math.abs(whole));
  };
  const marks = edges.slice(1).flatMap((to, i) => {
    const from = edges[i];
    if (holds(from, to)) return [];
    // A jump needs one mark, and a peak a run of them.
    const cuts = [from, ...breakpoints.filter((place) => place > from && place < to), to];
    const failing = range(cuts.length - 1).filter((k) => !holds(cuts[k], cuts[k + 1]));
    const graded = failing.flatMap((k) =>
      [cuts[k], cuts[k + 1]]
        .flatMap((end) => gradedAround(end, cuts[k + 1] - cuts[k]))
        .filter((place) => place > cuts[k] && place < cuts[k + 1]),
    );
    return [...cuts.slice(1, -1), ...graded];
  });
  return { marks: marks.length <= MOST_FOUND_MARKS ? marks : [], reference };
}

export function freeForm(workshop: Workshop, { observables, box }: Domain, raw: Expr): Shape {
  const marks = new Map(
    observables.map((x, d) => [x, [...kinksOf(raw, x), ...peaksOf(raw, x, observables.slice(d + 1))]]),
  );
  const singular = nodesOf([raw]).some(({ op }) => op === 'sqrt' || op === 'pow' || op === 'log');
  const shape = { observables, box, raw, marks, singular, signed: mayBeNegative(workshop, [raw], box) };
  if (observables.length > 1) return shape;
  const [x] = observables;
  const [low, high] = limitsOf(shape, x);
  const own = marks.get(x) as Expr[];
  own.push(...range(EVEN_PIECES).map((k) => real(low + (k * (high - low)) / EVEN_PIECES)));
  if (!Number.isFinite(high - low) || !isHostFormula([raw], [x, ...workshop.computation.free])) return shape;
  const found = searched(workshop, raw, x, [low, high], own);
  own.push(...found.marks.map(real));
  return { ...shape, reference: found.reference };
}
