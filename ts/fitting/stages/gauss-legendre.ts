// Gauss-Legendre rules, by Newton's method on the recurrence of the Legendre polynomials.
import { cos } from '../../runtime/math.js';

export interface Rule {
  /** In (0, 1), rising. */
  nodes: Float64Array;
  /** They add up to 1. */
  weights: Float64Array;
}

const HIGHEST_ORDER = 64;

/** P₀(x) to Pₙ(x). */
export function legendre(n: number, x: number): number[] {
  const values = [1, x];
  for (let k = 2; k <= n; k++) values.push(((2 * k - 1) * x * values[k - 1] - (k - 1) * values[k - 2]) / k);
  return values;
}

export function gaussLegendre(n: number): Rule {
  const [nodes, weights] = [new Float64Array(n), new Float64Array(n)];
  for (let i = 0; i < n; i++) {
    let [x, slope] = [-cos((Math.PI * (i + 0.75)) / (n + 0.5)), 0];
    for (let round = 0; round < 6; round++) {
      const values = legendre(n, x);
      slope = (n * (x * values[n] - values[n - 1])) / (x * x - 1);
      x -= values[n] / slope;
    }
    [nodes[i], weights[i]] = [(x + 1) / 2, 1 / ((1 - x * x) * slope * slope)];
  }
  return { nodes, weights };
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
