// σA by maximum likelihood (Read, Acta Cryst. A42, 140, 1986).
import { clamp } from '../numeric/linalg.js';
import { exp } from '../numeric/math.js';
import type { EffectiveAmplitudes } from './effective-amplitudes.js';
import { rowsWhere, type ReflectionData } from './reflections.js';
import { interpolate, makeShells, meanIntensity, wilsonShells, type Shells } from './shells.js';

/** The true F is D·F_model plus a Gaussian error whose mean square is Σ. */
export interface ErrorModel {
  /** D of each reflection. */
  d: Float32Array;
  /** Σ of each reflection, on the scale of F_obs² and with its ε. It includes the typical error of measurement. */
  variance: Float32Array;
  /** The mean F_obs² at each reflection's resolution, with its ε. */
  typical: Float32Array;
  /** The fitted values, each at a 1/d². */
  shells: { s2: number; sigmaA: number }[];
  /** False if the free set is too small, so that all reflections were used. */
  fromFreeSet: boolean;
}

/** With fewer free reflections, R-free and σA are too noisy to decide anything. */
export const FEWEST_FREE = 200;
const MOST_FITTED = 5000;

/** I1(x)/I0(x), to 2e-5. The series are from Abramowitz and Stegun, 9.8.1 and 9.8.3. */
function besselRatio(x: number): number {
  if (x < 3.75) {
    const t = (x * x) / (3.75 * 3.75);
    const i0 =
      1 + t * (3.5156229 + t * (3.0899424 + t * (1.2067492 + t * (0.2659732 + t * (0.0360768 + t * 0.0045813)))));
    return (
      (x *
        (0.5 +
          t *
            (0.87890594 +
              t * (0.51498869 + t * (0.15084934 + t * (0.02658733 + t * (0.00301532 + t * 0.00032411))))))) /
      i0
    );
  }
  // A least-squares polynomial in 1/x.
  const t = 1 / x;
  return 1 - t * (0.499273 + t * (0.1569 + t * (-0.310893 + t * (2.43774 + t * -2.883499))));
}

/** The mean cosine of the phase error, for x = F_obs·D·F_model / Σ. */
const figureOfMerit = (x: number, centric: number): number => (centric ? 1 - 2 / (exp(2 * x) + 1) : besselRatio(2 * x));

export function amplitudesOf(factors: Float32Array): Float32Array {
  const amplitudes = new Float32Array(factors.length / 2);
  for (let r = 0; r < amplitudes.length; r++)
    amplitudes[r] = Math.sqrt(factors[2 * r] * factors[2 * r] + factors[2 * r + 1] * factors[2 * r + 1]);
  return amplitudes;
}

function excessAt(sigmaA: number, products: Float64Array, centric: Uint8Array): number {
  const factor = sigmaA / (1 - sigmaA * sigmaA);
  let excess = 0;
  for (let i = 0; i < products.length; i++)
    excess += (2 - centric[i]) * (figureOfMerit(factor * products[i], centric[i]) * products[i] - sigmaA);
  return excess;
}

/** The likelihood is greatest where σA equals the mean of m·E_obs·E_model. Both E have a mean square of 1. */
function solveShell(products: Float64Array, centric: Uint8Array): number {
  let [low, high, above, below] = [0, 1, NaN, NaN];
  for (let step = 0; step < 8; step++) {
    const middle = (low + high) / 2;
    const excess = excessAt(middle, products, centric);
    if (excess > 0) [low, above] = [middle, excess];
    else [high, below] = [middle, excess];
  }
  return clamp(low + (high - low) * (above / (above - below) || 0.5), 0.02, 0.998);
}

function errorsOf(
  sigmaA: Float64Array,
  observed: Float64Array,
  modelled: Float64Array,
  epsilon: Uint8Array,
): Pick<ErrorModel, 'd' | 'variance' | 'typical'> {
  const errors = {
    d: new Float32Array(sigmaA.length),
    variance: new Float32Array(sigmaA.length),
    typical: new Float32Array(sigmaA.length),
  };
  for (let r = 0; r < sigmaA.length; r++) {
    errors.d[r] = sigmaA[r] * Math.sqrt(observed[r] / modelled[r]);
    errors.typical[r] = epsilon[r] * observed[r];
    errors.variance[r] = epsilon[r] * observed[r] * (1 - sigmaA[r] * sigmaA[r]);
  }
  return errors;
}

/** What the fit takes from the data alone. */
interface Plan {
  wilson: Shells;
  /** The local mean of F_obs²/ε. */
  observed: Float64Array;
  shells: Shells;
  /** The rows that each shell is fitted to. */
  members: number[][];
  fromFreeSet: boolean;
}

const plans = new WeakMap<ReflectionData, Plan>();

/** Made once for each data set, as a refinement fits σA in every cycle. */
function planSigmaA(data: ReflectionData): Plan {
  if (plans.has(data)) return plans.get(data)!;
  const { count, s2, fObs, epsilon } = data;
  const freeRows = rowsWhere(count, (r) => data.free[r]);
  const fromFreeSet = freeRows.length >= FEWEST_FREE;
  const stride = Math.ceil((fromFreeSet ? freeRows.length : count) / MOST_FITTED);
  const rows = fromFreeSet ? freeRows.filter((_, i) => i % stride === 0) : rowsWhere(count, (r) => r % stride === 0);
  const counted = new Uint8Array(count);
  for (const r of rows) counted[r] = 1;
  const shells = makeShells(s2, (before) => clamp(before / 2, 60, Math.max(100, rows.length / 16)), counted);
  const members = Array.from(shells.centres, (): number[] => []);
  for (const r of rows) members[shells.of[r]].push(r);
  const wilson = wilsonShells(s2);
  const plan = { wilson, observed: meanIntensity(wilson, s2, fObs, epsilon), shells, members, fromFreeSet };
  plans.set(data, plan);
  return plan;
}

/** Gives the σA of some rows. `observed` and `modelled` are the local means of F²/ε at every reflection. */
type ShellFit = (rows: readonly number[], observed: Float64Array, modelled: Float64Array) => number;

function fitToAmplitudes({ fObs, epsilon, centric }: ReflectionData, amplitudes: Float32Array): ShellFit {
  return (shell, observed, modelled) => {
    let [total, sumObserved, sumModelled] = [0, 1e-30, 1e-30];
    for (const r of shell) {
      const weight = 2 - centric[r];
      total += weight;
      sumObserved += (weight * fObs[r] * fObs[r]) / (epsilon[r] * observed[r]);
      sumModelled += (weight * amplitudes[r] * amplitudes[r]) / (epsilon[r] * modelled[r]);
    }
    const norm = total / Math.sqrt(sumObserved * sumModelled);
    const products = shell.map(
      (r) => (norm * fObs[r] * amplitudes[r]) / (epsilon[r] * Math.sqrt(observed[r] * modelled[r])),
    );
    return solveShell(new Float64Array(products), new Uint8Array(shell.map((r) => centric[r])));
  };
}

/** By bisection on the slope of the likelihood, in which each reflection's reliability multiplies σA. */
function fitToIntensities(
  { epsilon, centric }: ReflectionData,
  amplitudes: Float32Array,
  effective: EffectiveAmplitudes,
): ShellFit {
  const slopeAt = (sigmaA: number, r: number, model: number): number => {
    const seen = effective.amplitude[r];
    const s = sigmaA * effective.reliability[r];
    const rest = 1 - s * s;
    const agreement = figureOfMerit((s * seen * model) / rest, centric[r]) * seen * model;
    const slope = ((1 + s * s) * agreement - s * (seen * seen + model * model - rest)) / (rest * rest);
    return (2 - centric[r]) * effective.reliability[r] * slope;
  };
  return (shell, _, modelled) => {
    const models = shell.map((r) => amplitudes[r] / Math.sqrt(epsilon[r] * modelled[r]));
    let low = 0.02;
    let high = 0.998;
    for (let step = 0; step < 12; step++) {
      const middle = (low + high) / 2;
      let slope = 0;
      for (let n = 0; n < shell.length; n++) slope += slopeAt(middle, shell[n], models[n]);
      if (slope > 0) low = middle;
      else high = middle;
    }
    return (low + high) / 2;
  };
}

/** `amplitudes` are those of the scaled F_model. With `effective` ones, Σ leaves out the error of measurement. */
export const fitSigmaA = (
  data: ReflectionData,
  amplitudes: Float32Array,
  effective?: EffectiveAmplitudes,
): ErrorModel =>
  fitErrorModel(
    data,
    amplitudes,
    effective ? fitToIntensities(data, amplitudes, effective) : fitToAmplitudes(data, amplitudes),
  );

/** The local mean of F_obs², with each reflection's ε. */
export const typicalIntensities = (data: ReflectionData): Float64Array =>
  planSigmaA(data).observed.map((mean, r) => mean * data.epsilon[r]);

export function fitErrorModel(data: ReflectionData, amplitudes: Float32Array, fitShell: ShellFit): ErrorModel {
  const { s2, epsilon } = data;
  const { wilson, observed, shells, members, fromFreeSet } = planSigmaA(data);
  const modelled = meanIntensity(wilson, s2, amplitudes, epsilon);
  const fitted = members.map((shell) => fitShell(shell, observed, modelled));
  // Small shells are noisy, so inner ones are averaged with their neighbours.
  const smooth = fitted.map((value, i) =>
    i > 0 && i + 1 < fitted.length ? (fitted[i - 1] + 2 * value + fitted[i + 1]) / 4 : value,
  );
  const sigmaA = interpolate(shells, s2, Float64Array.from(smooth));
  return {
    ...errorsOf(sigmaA, observed, modelled, epsilon),
    shells: smooth.map((value, i) => ({ s2: shells.centres[i], sigmaA: value })),
    fromFreeSet,
  };
}
