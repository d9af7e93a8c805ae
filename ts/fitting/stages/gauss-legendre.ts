// Gauss-Legendre rules, by Newton's method on the recurrence of the Legendre polynomials.
import { cos } from '../../numeric/math.js';

export interface Rule {
  /** In (0, 1), rising. */
  nodes: Float64Array;
  /** They add up to 1. */
  weights: Float64Array;
}

/** More nodes than this are spread over equal panels. */
const HIGHEST_ORDER = 64;
/** From the first guess, each doubles the digits. */
const NEWTON_STEPS = 6;

/** P₀(x) to Pₙ(x). */
export function legendre(n: number, x: number): number[] {
  const values = [1, x];
  for (let k = 2; k <= n; k++) values.push(((2 * k - 1) * x * values[k - 1] - (k - 1) * values[k - 2]) / k);
  return values;
}

const known = new Map<number, Rule>();

/** The caller must not change it. */
export function gaussLegendre(n: number): Rule {
  const before = known.get(n);
  if (before) return before;
  const rule = { nodes: new Float64Array(n), weights: new Float64Array(n) };
  for (let i = 0; i < n; i++) {
    let x = -cos((Math.PI * (i + 0.75)) / (n + 0.5));
    let slope = 0;
    for (let step = 0; step < NEWTON_STEPS; step++) {
      const values = legendre(n, x);
      slope = (n * (x * values[n] - values[n - 1])) / (x * x - 1);
      x -= values[n] / slope;
    }
    rule.nodes[i] = (x + 1) / 2;
    rule.weights[i] = 1 / ((1 - x * x) * slope * slope);
  }
  known.set(n, rule);
  return rule;
}

/** `count` is a power of two. `clustered` crowds the nodes toward both ends, which makes a square root there smooth. */
export function compositeRule(count: number, clustered: boolean): Rule {
  const order = Math.min(count, HIGHEST_ORDER);
  const panel = gaussLegendre(order);
  const nodes = Float64Array.from(
    { length: count },
    (_, i) => ((Math.floor(i / order) + panel.nodes[i % order]) * order) / count,
  );
  const weights = nodes.map((_, i) => (panel.weights[i % order] * order) / count);
  if (!clustered) return { nodes, weights };
  return {
    nodes: nodes.map((v) => v * v * (3 - 2 * v)),
    weights: weights.map((weight, i) => weight * 6 * nodes[i] * (1 - nodes[i])),
  };
}
