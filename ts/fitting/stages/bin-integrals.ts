// Numerical integrals over each bin of a histogram, as loops within the bins' program.
import { Expr, sumOver } from '../../formula/expression.js';
import { type BinnedAxis, greatestBinWidth } from './axis.js';
import type { Computation, Row } from './computation.js';
import { type Axis, gridOf, PieceRule, termOf } from './grid.js';
import { EASED, MOST_NODES } from './quadrature.js';

const FIRST_NODES = 2;
const FINEST_LEVEL = 8;
/** Curved borders cross bins of several observables, where rules converge slowly: by default they hold to 10⁻⁴. */
const EASED_IN_SEVERAL_AXES = 1e5;
const ROUGHEST = 1e-2;

/** One observable of the bin that a program is at. */
export interface BinSide {
  low: Expr;
  high: Expr;
  axis: BinnedAxis;
}

/** A template whose contents in the bins have errors of their own. */
export interface UncertainContents {
  name: string;
  /** The symbol that takes the place of its content in the bin's value. */
  standIn: Expr;
  contents: Float64Array;
  variances: Float64Array;
  /** The element of such an array for the bin that a program is at. */
  inThisBin(values: Float64Array): Expr;
}

/** The greatest number of the places that fit within one bin. */
function mostWithin(places: readonly number[], width: number): number {
  const rising = [...new Set(places.filter(Number.isFinite))].sort((a, b) => a - b);
  let most = 0;
  for (let first = 0, last = 0; last < rising.length; last++) {
    while (rising[last] - rising[first] >= width) first++;
    most = Math.max(most, last - first + 1);
  }
  return most;
}

export class BinIntegrals {
  readonly uncertain: UncertainContents[] = [];
  private readonly rule: PieceRule;
  /** Each gives one axis of one integral as many pieces as its marks need at a row, and says whether they changed. */
  private readonly adaptations: ((row: Row) => Promise<boolean>)[] = [];
  private mostAxes = 0;

  constructor(
    private readonly computation: Computation,
    readonly sides: ReadonlyMap<Expr, BinSide>,
  ) {
    this.rule = new PieceRule(computation, FIRST_NODES);
  }

  integrate(integrand: Expr, axes: readonly Axis[]): Expr {
    const node = Expr.symbol('node', 'int');
    const windowed = axes.map((axis) => {
      const side = this.sides.get(axis.symbol) as BinSide;
      return { ...axis, window: { low: side.low, high: side.high, pieces: this.piecesFor(axis, side) } };
    });
    const grid = gridOf(this.computation, windowed, this.rule, node);
    this.mostAxes = Math.max(this.mostAxes, axes.length);
    return sumOver(node, grid.count, termOf(grid, integrand));
  }

  /** Has the integrals refined until `contents` converges, whose values in all the bins `probe` gives. */
  refineBy(contents: Expr, bins: number, probe: (row: Row) => Promise<ArrayLike<number>>, easing = 1): void {
    const { computation, rule, mostAxes, adaptations } = this;
    if (mostAxes === 0) return;
    let finestLevel = 1;
    const nodesAt = (level: number): number => bins * (1 << (mostAxes * (level + 1)));
    while (finestLevel < FINEST_LEVEL && nodesAt(finestLevel + 1) <= MOST_NODES / easing) finestLevel++;
    computation.approximations.push({
      what: 'the integral over each bin',
      tolerance: Math.min(easing * (mostAxes > 1 ? EASED_IN_SEVERAL_AXES : EASED) * computation.accuracy, ROUGHEST),
      level: 0,
      finestLevel,
      roots: [contents],
      setting: rule.nodeCount,
      setLevel: (level) => rule.setNodeCount(FIRST_NODES << level),
      probe,
      async adapt(row) {
        let changed = false;
        for (const adapt of adaptations) if (await adapt(row)) changed = true;
        return changed;
      },
    });
  }

  /** A bin is cut at the marks within it, so all need one piece more than the most marks that one can hold. */
  private piecesFor({ marks }: Axis, { axis }: BinSide): Expr {
    const greatestWidth = greatestBinWidth(axis);
    const { computation } = this;
    const shared = marks.filter((mark) => !computation.isPerItem(mark));
    const placesAt = computation.onHost(shared);
    let count = 1;
    const pieces = computation.setting(count);
    this.adaptations.push(async (row) => {
      const [places] = await placesAt([row]);
      const needed = 1 + mostWithin(places, greatestWidth) + marks.length - shared.length;
      if (needed <= count) return false;
      count = needed;
      computation.set(pieces, count);
      return true;
    });
    return pieces;
  }
}
