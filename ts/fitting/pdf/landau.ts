// Landau's density of energy loss. Its logarithm is tabulated once from two integrals, and programs interpolate that.
import { type Expr, int, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { asinh } from '../../formula/functions.js';
import { range } from '../../numeric/linalg.js';
import { exp, log, sin, tan } from '../../numeric/math.js';
import { hint } from '../stages/grid.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { interpolated } from './convolution.js';
import type { Shape } from './shape.js';

/** The table is in u = asinh λ. Below its start the density underflows, and beyond its end it is 1/λ² to 1e-10. */
const TABLE = { first: -3, last: 28, step: 1 / 48 };
/** Entries beyond both ends, for the interpolation. */
const PADDING = 3;
/** In widths from the mean, for the rules of integrals. */
const MARKS = [-4, -2, 0, 3, 10, 40, 300, 3000];

/** ln φ(λ) + exp(−λ − 1), from the path of steepest descent: φ = ∫ U exp(−U) dθ/π, with U = (θ/sin θ) exp(−λ − θ cot θ). */
function alongTheSaddle(lambda: number): number {
  const least = exp(-lambda - 1);
  const steps = 400;
  // The integrand is even, and vanishes with all its derivatives at the end, so midpoints converge geometrically.
  const end = Math.min(Math.PI, 12 / Math.sqrt(least));
  let sum = 0;
  for (let i = 0; i < steps; i++) {
    const angle = ((i + 0.5) * end) / steps;
    const logU = log(angle / sin(angle)) - lambda - angle / tan(angle);
    sum += exp(logU - (exp(logU) - least));
  }
  return log((sum * end) / steps / Math.PI);
}

/** The same from φ = ∫ exp(−t ln t − λt) sin(πt) dt/π, by the trapezoid rule in ln t. It suits λ above 1. */
function alongTheCut(lambda: number): number {
  const step = 0.125;
  let sum = 0;
  for (let v = -16; v < 5; v += step) {
    const logT = v - log(1 + lambda);
    const t = exp(logT);
    sum += t * exp(-t * (logT + lambda)) * sin(Math.PI * t);
  }
  return log((sum * step) / Math.PI) + exp(-lambda - 1);
}

let table: Float64Array | undefined;

/** ln(φ·(1 + λ²)) + exp(−λ − 1), which is smooth in u and levels off. */
function tabulated(): Float64Array {
  const cells = Math.round((TABLE.last - TABLE.first) / TABLE.step);
  return Float64Array.from(range(cells + 2 * PADDING + 1), (i) => {
    const u = TABLE.first + (i - PADDING) * TABLE.step;
    const lambda = (exp(u) - exp(-u)) / 2;
    return (lambda < 1 ? alongTheSaddle(lambda) : alongTheCut(lambda)) + log(1 + lambda * lambda);
  });
}

function landau(args: Arguments): Shape {
  const { x, base } = args.single();
  const [mean, sigma] = args.numbers('mean', 'sigma');
  const entryAt = args.builder.computation.lookUp((table ??= tabulated()));
  const lambda = select(sigma.gt(0), x.sub(mean).div(sigma), NaN).max((exp(TABLE.first) - exp(-TABLE.first)) / 2);
  const steps = asinh(lambda).min(TABLE.last).sub(TABLE.first).div(TABLE.step);
  const smooth = interpolated(
    (offset): Expr => entryAt(int(steps.floor()).add(PADDING + offset)),
    steps.sub(steps.floor()),
  );
  return {
    ...base,
    raw: f`exp(${smooth} - exp(-${lambda} - 1)) / (1 + ${lambda}^2)`,
    marks: new Map([[x, MARKS.map((widths) => hint(mean.add(sigma.mul(real(widths)))))]]),
  };
}

export const LANDAU: Readonly<Record<string, ShapeKind>> = { landau: { signature: 'x, mean, sigma', build: landau } };
