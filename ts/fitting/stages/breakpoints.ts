// A numerical search of a formula along one variable, on the host. However narrow a peak or a window is, some part of
// the formula changes its sign there, as x − 437.3 does in a Gaussian, and bisection finds that.
import { evaluator } from '../../formula/evaluate.js';
import { type Expr, real } from '../../formula/expression.js';
import { dependenceOn, nodesOf, symbolsOf, valueOperands } from '../../formula/graph.js';
import { slopeOf } from '../../formula/solve.js';
import { range, sum } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import type { Vector } from '../../numeric/matrix.js';

const FIRST_STEPS = 1024;
const MOST_HALVINGS = 80;
const MOST_BREAKPOINTS = 1000;
/** The arguments whose turning points are looked for too, each of which needs a derivative. */
const MOST_SLOPES = 32;
/** Of the tanh-sinh rule: its step, and how many it takes to either side, to within 10⁻¹⁶ of the ends. */
const STEP = 1 / 64;
const STEPS_TO_A_SIDE = 202;

/** Whether the host can evaluate it from these symbols. */
export const isHostFormula = (roots: readonly Expr[], known: readonly Expr[]): boolean =>
  symbolsOf(roots).every((symbol) => known.includes(symbol)) &&
  !nodesOf(roots).some(({ op }) => op === 'sum' || op === 'load');

/** The number with the fewest digits between two neighbours, so that the edge of x < 2 is 2. */
const simpler = (a: number, b: number): number => (String(a).length <= String(b).length ? a : b);

/** The places in a range where any part of a formula changes its sign or jumps, in rising order; undefined if there are too many. */
export type BreakpointSearch = (low: number, high: number, values: Vector) => number[] | undefined;

/** `parameters` are the formula's other symbols, whose values each search is given. */
export function breakpointSearchOf(formula: Expr, x: Expr, parameters: readonly Expr[] = []): BreakpointSearch {
  const holdsX = dependenceOn([x]);
  const parts = nodesOf([formula], valueOperands).filter(holdsX);
  const curved = parts.flatMap(({ op, args }) => (['exp', 'div', 'pow', 'lt', 'le'].includes(op) ? args : []));
  const slopes = [...new Set(curved.filter((arg) => arg.type === 'real' && holdsX(arg)))]
    .slice(0, MOST_SLOPES)
    .map((arg) => slopeOf(arg, x));
  // An exponential has no sign to change, and where it underflows is of no interest.
  const watched = [...parts.filter(({ op }) => op !== 'exp'), ...slopes];
  const evaluate = evaluator(watched.map(real), [x, ...parameters]);
  const keepsValue = watched.map(({ op, type }) => op === 'floor' || type !== 'real');

  return (low, high, values) => {
    const stateAt = (place: number): number[] =>
      evaluate([place, ...values]).map((value, k) => (keepsValue[k] ? value + 0 : +(value < 0)));
    const found: number[] = [];
    function bisect(from: number, to: number, first: number[], last: number[], halvings: number): void {
      if (found.length > MOST_BREAKPOINTS || first.every((state, k) => Object.is(state, last[k]))) return;
      const middle = from + (to - from) / 2;
      if (halvings === MOST_HALVINGS || middle === from || middle === to) {
        found.push(simpler(from, to));
        return;
      }
      const between = stateAt(middle);
      bisect(from, middle, first, between, halvings + 1);
      bisect(middle, to, between, last, halvings + 1);
    }
    const places = range(FIRST_STEPS + 1).map((i) => low + ((high - low) * i) / FIRST_STEPS);
    const states = places.map(stateAt);
    for (let i = 0; i < FIRST_STEPS; i++) bisect(places[i], places[i + 1], states[i], states[i + 1], 0);
    return found.length > MOST_BREAKPOINTS
      ? undefined
      : [...new Set(found)].filter((place) => place > low && place < high);
  };
}

/** Each node's distance from the nearer end, as a share of the length, and its weight. */
const TANH_SINH = range(STEPS_TO_A_SIDE + 1).map((k) => {
  const grown = exp(k * STEP);
  const share = 1 / (1 + exp((Math.PI / 2) * (grown - 1 / grown)));
  const weight = STEP * (Math.PI / 2) * (grown + 1 / grown) * share * (1 - share);
  return { share, weight: k === 0 ? weight / 2 : weight };
});

/** By the tanh-sinh rule between each edge and the next. Its nodes crowd toward the edges, and resolve a peak there at any scale. */
export function integralBetween(edges: readonly number[], f: (x: number) => number): number {
  const pieces = edges.slice(1).map((to, i) => {
    const from = edges[i];
    const inside = (place: number): number => (place > from && place < to ? f(place) : 0);
    const terms = TANH_SINH.map(
      ({ share, weight }) => weight * (inside(from + share * (to - from)) + inside(to - share * (to - from))),
    );
    return (to - from) * sum(terms);
  });
  return sum(pieces);
}
