// The nodes of a numerical integral, as expressions of their number. Each axis is cut into pieces at marks, which move
// with the parameters, so that a jump or a narrow peak is never between nodes. Every piece gets the same rule.
import { type Expr, int, product, real, select, total, withPartials } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { load } from '../../formula/program.js';
import type { Computation } from './computation.js';
import { compositeRule, type Rule } from './gauss-legendre.js';

export interface Axis {
  symbol: Expr;
  /** The ends, and the marks, may depend on the axes before this one. */
  low: Expr;
  high: Expr;
  marks: readonly Expr[];
  /** Whether the integrand may have a root-like singularity at a mark or an end. */
  singular: boolean;
  /** Set to cover only a part of the axis, such as a bin. */
  window?: Window;
}

export interface Window {
  low: Expr;
  high: Expr;
  /** How many pieces it is cut into, at the first marks within it. */
  pieces: Expr;
}

/** A mark near which the integrand is smooth but quick. Moving it changes nothing, so it has no derivative. */
export const hint = (at: Expr): Expr => withPartials(at, []);

/** The rule within each piece. Its number of nodes can change without compiling anew. */
export class PieceRule {
  readonly nodeCount: Expr;
  private readonly variants: { singular: boolean; nodes: Expr; weights: Expr }[];

  constructor(
    private readonly computation: Computation,
    nodeCount: number,
    private readonly ruleOf: (count: number, singular: boolean) => Rule = compositeRule,
  ) {
    this.nodeCount = computation.setting();
    this.variants = [false, true].map((singular) => ({
      singular,
      nodes: computation.array(),
      weights: computation.array(),
    }));
    this.setNodeCount(nodeCount);
  }

  setNodeCount(count: number): void {
    this.computation.set(this.nodeCount, count);
    for (const { singular, nodes, weights } of this.variants) {
      const rule = this.ruleOf(count, singular);
      this.computation.setArray(nodes, rule.nodes);
      this.computation.setArray(weights, rule.weights);
    }
  }

  /** A node's place between 0 and 1, and its weight. */
  at(node: Expr, singular: boolean): { fraction: Expr; weight: Expr } {
    const { nodes, weights } = this.variants[singular ? 1 : 0];
    return { fraction: load(nodes, node), weight: load(weights, node) };
  }
}

/** In rising order, by a network of comparisons. */
export function sorted(values: readonly Expr[]): Expr[] {
  const result = [...values];
  for (let next = 1; next < result.length; next++)
    for (let i = next; i > 0; i--) {
      const lower = result[i - 1].min(result[i]);
      result[i] = result[i - 1].max(result[i]);
      result[i - 1] = lower;
    }
  return result;
}

/** The ends of an axis and the marks between them, in rising order. */
class Edges {
  readonly pieces: number;
  private readonly fixed: number[];
  private readonly moving: Expr[];
  /** Of the fixed marks, with infinities to both sides. */
  private readonly paddedAt: (index: Expr) => Expr;

  constructor(
    computation: Computation,
    private readonly low: Expr,
    private readonly high: Expr,
    marks: readonly Expr[],
  ) {
    const constants = marks.filter(({ op }) => op === 'constant').map(({ value }) => value);
    // An end that is no constant has the value NaN, and rules out no mark.
    const inside = constants.filter((at) => Number.isFinite(at) && !(at <= low.value || at >= high.value));
    this.fixed = [...new Set(inside)].sort((a, b) => a - b);
    // A mark that is NaN becomes the lower end.
    this.moving = sorted([...new Set(marks.filter(({ op }) => op !== 'constant'))].map((mark) => low.max(mark)));
    this.pieces = this.fixed.length + this.moving.length + 1;
    const padding = (value: number): number[] => Array<number>(this.moving.length + 1).fill(value);
    this.paddedAt = computation.lookUp([...padding(-Infinity), ...this.fixed, ...padding(Infinity)]);
  }

  /** The kth, from 0 for the lower end to `pieces` for the upper. */
  at(k: Expr): Expr {
    // Of two sorted lists, the kth lowest is the least, over all ways to take k from both, of the greatest taken.
    const lastFixed = (movingTaken: number): Expr => this.paddedAt(k.add(this.moving.length - movingTaken));
    const least = this.moving.reduce((best, mark, j) => best.min(mark.max(lastFixed(j + 1))), lastFixed(0));
    return this.low.max(least).min(this.high);
  }

  /** The number of the piece that holds x. */
  pieceAt(x: Expr): Expr {
    return int(total([...this.fixed.map(real), ...this.moving].map((mark) => real(mark.le(x)))));
  }
}

interface Piece {
  from: Expr;
  to: Expr;
}

function pieceInWindow(edges: Edges, { low, high, pieces }: Window, piece: Expr): Piece {
  const first = edges.pieceAt(low).add(piece);
  const isLast = piece.add(1).ge(int(pieces));
  const edgeAt = (k: Expr): Expr => low.max(edges.at(k.min(edges.pieces))).min(high);
  return { from: edgeAt(first), to: edgeAt(select(isLast, edges.pieces, first.add(1))) };
}

export interface Grid {
  /** The axes' symbols at the node. */
  at: Map<Expr, Expr>;
  weight: Expr;
  /** How many nodes there are, from settings. */
  count: Expr;
  /** The product of the axes' numbers of pieces, without regard to windows. */
  pieces: number;
}

/** The node with the number `index`. The first axis runs fastest. */
export function gridOf(computation: Computation, axes: readonly Axis[], rule: PieceRule, index: Expr): Grid {
  const grid: Grid = { at: new Map(), weight: real(1), count: real(1), pieces: 1 };
  const nodesInAPiece = int(rule.nodeCount);
  let rest = index;
  for (const { symbol, singular, window, ...axis } of axes) {
    const [low, high, ...marks] = substitute([axis.low, axis.high, ...axis.marks], grid.at);
    const edges = new Edges(computation, low, high, marks);
    const pieces = int(window?.pieces ?? edges.pieces);
    const piece = rest.quotient(nodesInAPiece).remainder(pieces);
    let ends: Piece = { from: low, to: high };
    if (window) ends = pieceInWindow(edges, window, piece);
    else if (edges.pieces > 1) ends = { from: edges.at(piece), to: edges.at(piece.add(1)) };
    const length = ends.to.sub(ends.from);
    const { fraction, weight } = rule.at(rest.remainder(nodesInAPiece), singular);
    grid.at.set(symbol, ends.from.add(length.mul(fraction)));
    grid.weight = grid.weight.mul(length.mul(weight));
    grid.count = product([grid.count, rule.nodeCount, real(pieces)]);
    grid.pieces *= edges.pieces;
    rest = rest.quotient(nodesInAPiece.mul(pieces));
  }
  return grid;
}

/** A node's share of the integral. An empty piece has none, whatever the integrand is at its edge. */
export const termOf = ({ at, weight }: Grid, integrand: Expr): Expr =>
  select(weight.gt(0), weight.mul(substitute([integrand], at)[0]), 0);
