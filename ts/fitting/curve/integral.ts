// integral(f, t, from, to) in a curve's formula.
//
// Where f depends on no column, as in a luminosity distance, it is evaluated at one set of Gauss-Legendre nodes over
// all the rows' limits, and each row's integral is a fixed combination of those values. Otherwise each row has a rule
// of its own.
import { evaluator } from '../../formula/evaluate.js';
import { Expr, real, sumOver, total } from '../../formula/expression.js';
import { nodesOf, substitute, symbolsOf } from '../../formula/graph.js';
import { range, sum } from '../../numeric/linalg.js';
import { inner, type Vector } from '../../numeric/matrix.js';
import type { Computation, Row } from '../stages/computation.js';
import { compositeRule, gaussLegendre, legendre } from '../stages/gauss-legendre.js';
import { PieceRule } from '../stages/grid.js';

const SHARED_NODES = [4, 8, 12, 16, 20, 24, 32, 48];
const MOST_NODES = 1024;
const OWN_NODES = [16, 32, 64, 128, 256, 512, MOST_NODES];
/** Where integrals are nested: the nodes of each to begin with, and how often they may double. */
const NESTED = { firstNodes: 16, finestLevel: 4 };
/** What a polynomial leaves of the integrand oscillates, so its integral is this much smaller. */
const SMOOTHING = 30;
const ROUGHER = 1000;
/** The relative error beyond which the finest rule makes a result invalid. */
export const ROUGHEST = 1e-4;
const ROWS_TESTED = 12;

export interface Integral {
  /** Stands for it in the formula. */
  symbol: Expr;
  variable: Expr;
  integrand: Expr;
  from: Expr;
  to: Expr;
}

/** Tests whether an integral's rule is at least roughly right at further values. */
export interface RuleCheck {
  variable: string;
  holdsAt(values: Vector): boolean;
}

export interface Quadrature {
  computation: Computation;
  columns: ReadonlyMap<Expr, Float64Array>;
  rows: number;
  /** Parameter values at which the rules must be accurate. */
  trials: readonly Vector[];
  /** Others, at which they may be rougher. */
  outskirts: readonly Vector[];
  /** Each rule adds its own. */
  checks: RuleCheck[];
  /** The curve at every row. It judges the rules that the host cannot evaluate. */
  predictions(row: Row): Promise<Float64Array>;
  warn(message: string): void;
}

const onHost = (roots: readonly Expr[], known: readonly Expr[]): boolean =>
  symbolsOf(roots).every((symbol) => known.includes(symbol)) &&
  !nodesOf(roots).some(({ op }) => op === 'sum' || op === 'load');

/** The coefficient of each Legendre polynomial, per unit value at each node. */
function expansionAt(n: number): { nodes: Float64Array; shares: number[][] } {
  const { nodes, weights } = gaussLegendre(n);
  const values = Array.from(nodes, (node) => legendre(n, 2 * node - 1));
  return { nodes, shares: range(n).map((k) => range(n).map((j) => (2 * k + 1) * weights[j] * values[j][k])) };
}

function fewestNodes(
  { name: variable }: Expr,
  counts: readonly number[],
  isEnough: (n: number, trial: Vector, accuracy: number) => boolean,
  { computation: { accuracy }, trials, outskirts, checks }: Quadrature,
): number | undefined {
  const n = counts.find(
    (count) =>
      trials.every((trial) => isEnough(count, trial, accuracy)) &&
      outskirts.every((trial) => isEnough(count, trial, ROUGHER * accuracy)),
  );
  if (n !== undefined) checks.push({ variable, holdsAt: (values) => isEnough(n, values, ROUGHER * accuracy) });
  return n;
}

function sharedRule({ variable, integrand, from, to }: Integral, quadrature: Quadrature): Expr | undefined {
  const { computation, columns, rows } = quadrature;
  const names = [...columns.keys()];
  if (!onHost([integrand], [variable, ...computation.free]) || !onHost([from, to], names)) return undefined;
  const limitsOf = evaluator([from, to], names);
  const limits = range(rows).map((row) => limitsOf([...columns.values()].map((values) => values[row])));
  const [low, high] = [Math.min, Math.max].map((pick) =>
    limits.reduce((sofar, [a, b]) => pick(sofar, a, b), limits[0][0]),
  );
  if (!(low < high && Number.isFinite(high - low))) return undefined;

  const valueAt = evaluator([integrand], [variable, ...computation.free]);
  const isEnough = (n: number, trial: Vector, accuracy: number): boolean => {
    const { nodes, shares } = expansionAt(n + 2);
    const values = nodes.map((node) => valueAt([low + node * (high - low), ...trial])[0]);
    const [least, most] = [Math.min, Math.max].map((pick) => pick(...values.map(Math.abs)));
    const left = sum(shares.slice(n).map((share) => Math.abs(inner(share, values))));
    return !(left > SMOOTHING * accuracy * Math.max(least, 1e-4 * most) + 1e-15 * most);
  };
  const n = fewestNodes(variable, SHARED_NODES, isEnough, quadrature);
  if (n === undefined || n * rows > 1 << 25) return undefined;

  const { nodes, shares } = expansionAt(n);
  // ∫Pₖ = (Pₖ₊₁ − Pₖ₋₁) / (2k + 1).
  const areas = (t: number): number[] => {
    const values = legendre(n, (2 * (t - low)) / (high - low) - 1);
    return range(n).map((k) => (((values[k + 1] - (values[k - 1] ?? 0)) / (2 * k + 1)) * (high - low)) / 2);
  };
  const weights = new Float64Array(n * rows);
  limits.forEach(([a, b], row) => {
    const [first, last] = [areas(a), areas(b)];
    for (let k = 0; k < n; k++)
      for (let j = 0; j < n; j++) weights[j * rows + row] += shares[k][j] * (last[k] - first[k]);
  });
  const weightAt = computation.lookUp(weights);
  const terms = range(n).map((j) =>
    weightAt(computation.index.add(j * rows)).mul(
      substitute([integrand], new Map([[variable, real(low + nodes[j] * (high - low))]]))[0],
    ),
  );
  // Four shorter chains of additions, which a processor overlaps.
  return total(range(4).map((chain) => total(terms.filter((_, j) => j % 4 === chain))));
}

/** The integrand times dt/du, for u from 0 to 1. */
function onUnitInterval({ variable, integrand, from, to }: Integral, u: Expr): Expr {
  const rest = real(1).sub(u);
  const [up, down] = [u.div(rest), rest.div(u)];
  const [rising, falling] = [real(1).div(rest.square()), real(1).div(u.square())];
  let [t, slope] = [from.add(to.sub(from).mul(u)), to.sub(from)];
  if (to.is(Infinity)) [t, slope] = from.is(-Infinity) ? [up.sub(down), rising.add(falling)] : [from.add(up), rising];
  else if (from.is(-Infinity)) [t, slope] = [to.sub(down), falling];
  return substitute([integrand], new Map([[variable, t]]))[0].mul(slope);
}

/** One of several integrals within one another. The backend refines it until the curve stops changing. */
function nestedRule({ variable }: Integral, value: Expr, u: Expr, { computation, predictions }: Quadrature): Expr {
  const node = Expr.symbol('node', 'int');
  const rule = new PieceRule(computation, NESTED.firstNodes);
  computation.approximations.push({
    what: `the integral over ${variable.name}`,
    tolerance: ROUGHER * computation.accuracy,
    level: 0,
    finestLevel: NESTED.finestLevel,
    roots: computation.free,
    setting: rule.nodeCount,
    setLevel: (level) => rule.setNodeCount(NESTED.firstNodes << level),
    probe: predictions,
  });
  const { fraction, weight } = rule.at(node, true);
  return sumOver(node, rule.nodeCount, substitute([value], new Map([[u, fraction]]))[0].mul(weight));
}

/** How many nodes a row's own rule needs, judged on the host at a few rows. `inputs` are u, the parameters and the columns. */
function nodesNeeded({ variable }: Integral, value: Expr, inputs: readonly Expr[], quadrature: Quadrature): number {
  const { computation, columns, rows, checks, warn } = quadrature;
  const valueAt = evaluator([value], inputs);
  const tested = range(ROWS_TESTED).map((k) =>
    [...columns.values()].map((values) => values[Math.round((k * (rows - 1)) / (ROWS_TESTED - 1))]),
  );
  function areasWith(count: number, trial: Vector): number[] {
    const { nodes, weights } = compositeRule(count, true);
    return tested.map((row) =>
      inner(
        weights,
        nodes.map((node) => valueAt([node, ...trial, ...row])[0]),
      ),
    );
  }
  function isEnough(count: number, trial: Vector, accuracy: number): boolean {
    const coarse = areasWith(count, trial);
    const fine = areasWith(2 * count, trial);
    return !(sum(fine.map((area, k) => Math.abs(area - coarse[k]))) > accuracy * sum(fine.map(Math.abs)));
  }
  const fewest = fewestNodes(variable, OWN_NODES, isEnough, quadrature);
  if (fewest !== undefined) return fewest;
  warn(`the integral over ${variable.name} does not reach --accuracy with ${MOST_NODES} nodes`);
  const tolerance = Math.max(ROUGHEST, computation.accuracy);
  checks.push({ variable: variable.name, holdsAt: (values) => isEnough(MOST_NODES, values, tolerance) });
  return MOST_NODES;
}

function ownRule(integral: Integral, quadrature: Quadrature): Expr {
  const { computation, columns } = quadrature;
  const u = Expr.symbol('u');
  const value = onUnitInterval(integral, u);
  const inputs = [u, ...computation.free, ...columns.keys()];
  if (!onHost([value], inputs)) return nestedRule(integral, value, u, quadrature);
  const count = nodesNeeded(integral, value, inputs, quadrature);
  const node = Expr.symbol('node', 'int');
  const { nodes, weights } = compositeRule(count, true);
  const [atNode] = substitute([value], new Map([[u, computation.lookUp(nodes)(node)]]));
  return sumOver(node, count, atNode.mul(computation.lookUp(weights)(node)));
}

/** The roots with each integral's symbol replaced by its rule. Inner integrals come first in the list. */
export function withIntegrals(roots: readonly Expr[], integrals: readonly Integral[], quadrature: Quadrature): Expr[] {
  const rules = new Map<Expr, Expr>();
  for (const integral of integrals) {
    const [integrand, from, to] = substitute([integral.integrand, integral.from, integral.to], rules);
    const plain = { ...integral, integrand, from, to };
    rules.set(integral.symbol, sharedRule(plain, quadrature) ?? ownRule(plain, quadrature));
  }
  return substitute(roots, rules);
}
