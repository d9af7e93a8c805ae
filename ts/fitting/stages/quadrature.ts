// Numerical integrals on the backend. Each axis is cut into pieces at marks, which move with the parameters, so a
// jump or a narrow peak is never between nodes; each piece gets a Gauss-Legendre rule of the order that it needs.
import { Expr, int, product, real, select, sumOver, total, withPartials } from '../../formula/expression.js';
import { dependence, substitute } from '../../formula/graph.js';
import { load } from '../../formula/program.js';
import { InputError } from '../../runtime/errors.js';
import type { Computation } from './computation.js';
import { compositeRule } from './gauss-legendre.js';
import { Points } from './points.js';
import { constantProducts } from './products.js';
import { sumOverPoints } from './stages.js';

export interface Axis {
  symbol: Expr;
  /** They, and the marks, may depend on the axes before this one. */
  low: Expr;
  high: Expr;
  marks: readonly Expr[];
  /** Whether the integrand may have a root-like singularity at a mark or an end. */
  singular: boolean;
}

const MOST_NODES = 3e6;
/** To begin with, for an integral that each event has its own of. */
const NODES_PER_EVENT = 32;

/** A mark near which the integrand is smooth but quick. Moving it changes nothing, so it has no derivative. */
export const hint = (at: Expr): Expr => withPartials(at, []);

/** The kth lowest of the marks and both ends, and how many pieces they make. */
function edgesOf(computation: Computation, { low, high, marks }: Axis): { edge(k: Expr): Expr; pieces: number } {
  const outside = ({ value }: Expr): boolean => value <= low.value || value >= high.value;
  const fixed = [
    ...new Set(marks.filter((mark) => mark.op === 'constant' && !outside(mark)).map(({ value }) => value)),
  ].sort((a, b) => a - b);
  const moving = [...new Set(marks.filter(({ op }) => op !== 'constant'))].map((mark) => low.max(mark));
  for (let i = 1; i < moving.length; i++)
    for (let j = i; j > 0; j--)
      [moving[j - 1], moving[j]] = [moving[j - 1].min(moving[j]), moving[j - 1].max(moving[j])];
  // Of two sorted lists, the kth lowest is the least, over all ways to take k from both, of the greatest taken.
  const padding = moving.length + 1;
  const fixedAt = computation.lookUp([
    ...Array<number>(padding).fill(-Infinity),
    ...fixed,
    ...Array<number>(padding).fill(Infinity),
  ]);
  return {
    pieces: fixed.length + moving.length + 1,
    edge(k) {
      const taken = (j: number): Expr => fixedAt(k.add(moving.length - j));
      const least = moving.reduce((best, mark, j) => best.min(mark.max(taken(j + 1))), taken(0));
      return low.max(least).min(high);
    },
  };
}

interface Grid {
  /** The axes' symbols at the node, and its weight. */
  at: Map<Expr, Expr>;
  weight: Expr;
  /** For a number of nodes in each piece of each axis. */
  nodes(perPiece: number): number;
  apply(perPiece: number): void;
  count: Expr;
}

function gridOf(computation: Computation, axes: readonly Axis[], index: Expr): Grid {
  const [perPiece, count] = [computation.setting(), computation.setting()];
  const rules = axes.map(() => [computation.array(), computation.array()]);
  const at = new Map<Expr, Expr>();
  const weights: Expr[] = [];
  let [rest, allPieces] = [index, 1];
  axes.forEach((axis, d) => {
    const [low, high, ...marks] = substitute([axis.low, axis.high, ...axis.marks], at);
    const { edge, pieces } = edgesOf(computation, { ...axis, low, high, marks });
    const [node, piece] = [rest.remainder(int(perPiece)), rest.quotient(int(perPiece)).remainder(pieces)];
    const [from, to] = pieces === 1 ? [low, high] : [edge(piece), edge(piece.add(1))];
    at.set(axis.symbol, from.add(to.sub(from).mul(load(rules[d][0], node))));
    weights.push(to.sub(from).mul(load(rules[d][1], node)));
    rest = rest.quotient(int(perPiece).mul(pieces));
    allPieces *= pieces;
  });
  const nodes = (n: number): number => axes.reduce((all) => all * n, allPieces);
  const apply = (n: number): void => {
    computation.set(perPiece, n);
    computation.set(count, nodes(n));
    axes.forEach(({ singular }, d) => {
      const rule = compositeRule(n, singular);
      [rule.nodes, rule.weights].forEach((values, j) => computation.setArray(rules[d][j], values));
    });
  };
  return { at, weight: product(weights), nodes, apply, count };
}

/** Registers the grid for refinement, judged by `results`. */
function refinable(computation: Computation, axes: readonly Axis[], grid: Grid, results: readonly Expr[]): void {
  const what = `the integral over ${axes.map(({ symbol }) => symbol.name).join(' and ')}`;
  const least = axes.length === 1 ? 16 : grid.nodes(8) < MOST_NODES / 8 ? 8 : 2;
  if (grid.nodes(least) > 10 * MOST_NODES)
    throw new InputError(`${what} needs too many points: the model must factorise further`);
  let mostLevels = 0;
  while (grid.nodes(least << (mostLevels + 1)) <= (axes.length === 1 ? MOST_NODES / 8 : MOST_NODES)) mostLevels++;
  grid.apply(least);
  const values = computation.onHost(results);
  computation.resolutions.push({
    what,
    // Each further digit costs far more in several dimensions.
    tolerance: (axes.length > 1 ? 100 : 1) * computation.accuracy,
    level: 0,
    mostLevels,
    roots: results,
    apply: (level) => grid.apply(least << level),
    probe: async (row) => (await values([row]))[0],
  });
}

/** An empty piece has no weight, whatever the integrand is at its edge. */
const weighted = (weight: Expr, value: Expr): Expr => select(weight.gt(0), weight.mul(value), 0);

/** `isColumn` knows the events' columns. An integrand that holds others than the axes is integrated for each event. */
export function integrate(
  computation: Computation,
  integrand: Expr,
  axes: readonly Axis[],
  isColumn: (node: Expr) => boolean,
): Expr {
  const own = new Set(axes.map(({ symbol }) => symbol));
  const perEvent = dependence((node) => isColumn(node) && !own.has(node))(integrand);
  const index = perEvent ? Expr.symbol('node', 'int') : computation.index;
  const grid = gridOf(computation, axes, index);
  const term = weighted(grid.weight, substitute([integrand], grid.at)[0]);
  if (perEvent) {
    grid.apply(NODES_PER_EVENT);
    computation.resolutions.push({
      what: `each event's integral over ${axes.map(({ symbol }) => symbol.name).join(' and ')}`,
      tolerance: 100 * computation.accuracy,
      level: 0,
      mostLevels: axes.length === 1 ? 5 : 1,
      roots: [integrand],
      apply: (level) => grid.apply(NODES_PER_EVENT << level),
      probe: async (row) => [(await computation.meanDensity?.(row)) ?? 1],
    });
    return sumOver(index, grid.count, term);
  }
  const integral = sumOverPoints('fitting.integral', new Points(computation, [], grid.count), term);
  refinable(computation, axes, grid, [integral]);
  return integral;
}

/** ∫ weight·fᵢ·fⱼ for functions that depend on no parameter. */
export function integrateProducts(
  computation: Computation,
  weight: Expr,
  functions: readonly Expr[],
  axes: readonly Axis[],
): (i: number, j: number) => Expr {
  const grid = gridOf(computation, axes, computation.index);
  const [factor, ...atNodes] = substitute([weight, ...functions], grid.at);
  const inUse = atNodes.map((value) => select(grid.weight.gt(0), value, real(0)));
  const [points, share] = [new Points(computation, [], grid.count), weighted(grid.weight, factor)];
  // The trace tells when the grid is fine enough, at a fraction of the matrix's cost.
  const trace = sumOverPoints('fitting.integral', points, share.mul(total(inUse.map((value) => value.square()))));
  refinable(computation, axes, grid, [trace]);
  return constantProducts(points, share, inUse);
}
