// Numerical integrals on the backend, by Gauss-Legendre rules of the order that they need.
import { InputError } from '../../base/errors.js';
import { Expr, real, select, sumOver, total } from '../../formula/expression.js';
import { dependence, substitute } from '../../formula/graph.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Computation } from './computation.js';
import { type Axis, type Grid, gridOf, PieceRule, termOf } from './grid.js';
import { Points } from './points.js';
import { constantProducts } from './products.js';
import { sumOverPoints } from './stages.js';

/** Of one integral at its finest level, which then takes some tens of milliseconds. */
export const MOST_NODES = 3e6;
const MOST_NODES_ON_ONE_AXIS = MOST_NODES / 8;
/** In a piece, to begin with: on one axis, on several, on very many, and where each event has its own integral. */
const FIRST_NODES = { oneAxis: 16, several: 8, many: 2, perEvent: 32 };
const FINEST_LEVEL_PER_EVENT = { oneAxis: 5, several: 1 };
/** Each further digit costs far more in several dimensions, or for each event, so there `accuracy` is eased by this. */
export const EASED = 100;
/** A reference value is trusted to this relative error. */
const REFERENCE_ACCURACY = 1e-5;

/** The integral by an independent method on the host, at the free parameters' values. NaN if that fails. */
export type Reference = (values: Vector) => number;

const namesOf = (axes: readonly Axis[]): string => axes.map(({ symbol }) => symbol.name).join(' and ');

/** A grid that all events share, with a stage's index for its nodes. */
class SharedGrid {
  readonly grid: Grid;
  readonly points: Points;
  private readonly rule: PieceRule;

  constructor(
    private readonly computation: Computation,
    private readonly axes: readonly Axis[],
  ) {
    this.rule = new PieceRule(computation, FIRST_NODES.many);
    this.grid = gridOf(computation, axes, this.rule, computation.index);
    this.points = new Points(computation, [], computation.derivedSetting(this.grid.count));
  }

  /** Has the grid refined until `integral` converges. */
  refineBy(integral: Expr, reference?: Reference): void {
    const { computation, axes, rule } = this;
    const what = `the integral over ${namesOf(axes)}`;
    const first = this.firstNodes();
    if (this.nodesWith(first) > 10 * MOST_NODES)
      throw new InputError(`${what} needs too many points: the model must factorise further`);
    const mostNodes = axes.length === 1 ? MOST_NODES_ON_ONE_AXIS : MOST_NODES;
    let finestLevel = 0;
    while (this.nodesWith(first << (finestLevel + 1)) <= mostNodes) finestLevel++;
    rule.setNodeCount(first);
    const evaluate = computation.onHost([integral]);
    computation.approximations.push({
      what,
      tolerance: (axes.length > 1 ? EASED : 1) * computation.accuracy,
      level: 0,
      finestLevel,
      roots: [integral],
      setting: rule.nodeCount,
      setLevel: (level) => rule.setNodeCount(first << level),
      probe: async (row) => (await evaluate([row]))[0],
      async crossCheck({ values }, probed) {
        const error = reference ? Math.abs(probed[0] / reference(values) - 1) : 0;
        return error > REFERENCE_ACCURACY ? error : 0;
      },
    });
  }

  private nodesWith(inAPiece: number): number {
    return this.axes.reduce((all) => all * inAPiece, this.grid.pieces);
  }

  private firstNodes(): number {
    if (this.axes.length === 1) return FIRST_NODES.oneAxis;
    return this.nodesWith(FIRST_NODES.several) < MOST_NODES / 8 ? FIRST_NODES.several : FIRST_NODES.many;
  }
}

/** A loop within each event's program, which is judged by its effect on the likelihood. */
function integrateForEachEvent(computation: Computation, integrand: Expr, axes: readonly Axis[]): Expr {
  const node = Expr.symbol('node', 'int');
  const rule = new PieceRule(computation, FIRST_NODES.perEvent);
  const grid = gridOf(computation, axes, rule, node);
  computation.approximations.push({
    what: `each event's integral over ${namesOf(axes)}`,
    tolerance: EASED * computation.accuracy,
    level: 0,
    finestLevel: axes.length === 1 ? FINEST_LEVEL_PER_EVENT.oneAxis : FINEST_LEVEL_PER_EVENT.several,
    roots: [integrand],
    setting: rule.nodeCount,
    setLevel: (level) => rule.setNodeCount(FIRST_NODES.perEvent << level),
    probe: async (row) => [(await computation.meanDensity?.(row)) ?? 1],
  });
  return sumOver(node, grid.count, termOf(grid, integrand));
}

/** `isColumn` knows the events' columns. An integrand that holds others than the axes is integrated for each event. */
export function integrate(
  computation: Computation,
  integrand: Expr,
  axes: readonly Axis[],
  isColumn: (node: Expr) => boolean,
  reference?: Reference,
): Expr {
  const own = new Set(axes.map(({ symbol }) => symbol));
  const holdsOtherColumns = dependence((node) => isColumn(node) && !own.has(node));
  if (holdsOtherColumns(integrand)) return integrateForEachEvent(computation, integrand, axes);
  const shared = new SharedGrid(computation, axes);
  const integral = sumOverPoints('fitting.integral', shared.points, termOf(shared.grid, integrand));
  shared.refineBy(integral, reference);
  return integral;
}

/** ∫ weight·fᵢ·fⱼ for functions that depend on no parameter. */
export function integrateProducts(
  computation: Computation,
  weight: Expr,
  functions: readonly Expr[],
  axes: readonly Axis[],
): (i: number, j: number) => Expr {
  const shared = new SharedGrid(computation, axes);
  const { grid, points } = shared;
  const share = termOf(grid, weight);
  const atNode = substitute(functions, grid.at).map((value) => select(grid.weight.gt(0), value, real(0)));
  // The trace tells when the grid is fine enough, at a fraction of the matrix's cost.
  shared.refineBy(sumOverPoints('fitting.integral', points, share.mul(total(atNode.map((value) => value.square())))));
  return constantProducts(points, share, atNode);
}
