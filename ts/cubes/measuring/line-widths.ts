// The widths of a line at 20% and 50% of its peak, and their errors. Noise raises a spectrum's peak and crosses its
// levels early, so unless the line is strong they are read from a fitted profile: a Gaussian, or the flat or two-horned
// profile of a disc, after Westmeier et al.'s busy function. Each counts by its evidence.
import { clamp, indicesWhere, range, square, sum } from '../../numeric/linalg.js';
import { erf, exp, log } from '../../numeric/math.js';
import { applied, inner, inverse, type Matrix, matrixOf } from '../../numeric/matrix.js';
import { sharedOver, varianceOfSum } from '../noise-shape.js';

/** A spectrum with its line upwards. A channel whose σ is 0 has no data of its own. */
export interface NoisySpectrum {
  values: Float64Array;
  sigmas: Float64Array;
  correlations: Float64Array;
}

/** In channels. */
export interface Width {
  centre: number;
  width: number;
  error: number;
}

export const WIDTH_LEVELS = [0.2, 0.5];

/** The outermost crossings of a share of the peak. */
export function crossings(values: Float64Array, share: number): [number, number] {
  const level = share * values.reduce((most, value) => Math.max(most, value), 0);
  const [first, last] = [values.findIndex((value) => value >= level), values.findLastIndex((value) => value >= level)];
  const beyond = (inside: number, outside: number): number =>
    outside in values ? (values[inside] - level) / (values[inside] - values[outside]) : 0;
  return level > 0 ? [first - beyond(first, first - 1), last + beyond(last, last + 1)] : [0, 0];
}

/** From the spectrum itself, with the errors that its slopes at the crossings give. */
function directWidth({ values, sigmas, correlations }: NoisySpectrum, share: number): Width {
  const edges = crossings(values, share);
  const peak = values.indexOf(values.reduce((most, value) => Math.max(most, value)));
  const gradient = new Float64Array(values.length);
  for (const edge of edges) {
    const below = clamp(Math.floor(edge), 0, values.length - 2);
    const perValue = 1 / Math.abs(values[below + 1] - values[below]);
    gradient[below] += (below + 1 - edge) * perValue;
    gradient[below + 1] += (edge - below) * perValue;
    gradient[peak] -= share * perValue;
  }
  const error = Math.sqrt(
    varianceOfSum(
      gradient.map((slope, k) => slope * sigmas[k]),
      correlations,
    ),
  );
  return { centre: (edges[0] + edges[1]) / 2, width: edges[1] - edges[0], error };
}

/** The first three parameters are the amplitude, the centre and the logarithm of a width. Each has a Gaussian prior. */
interface Model {
  priors: { mean: number; sigma: number }[];
  profileOf(parameters: readonly number[]): (z: number) => number;
}

const gaussianModel = (centre: number, width: number): Model => ({
  priors: [
    { mean: 1, sigma: 10 },
    { mean: centre, sigma: width },
    { mean: log(width), sigma: 1 },
  ],
  profileOf([amplitude, middle, logWidth]) {
    const rate = (4 * Math.LN2) / exp(2 * logWidth);
    return (z) => amplitude * exp(-rate * square(z - middle));
  },
});

/** A disc's edges are blurred over about a sixth of its half-width, its horns about twice its middle, and its sides alike. */
const DISC_PRIORS = [
  { mean: -1.7, sigma: 0.6 },
  { mean: 0.8, sigma: 1 },
  { mean: 0, sigma: 0.25 },
];

const discModel = (centre: number, width: number): Model => ({
  priors: [...gaussianModel(centre, 1.2 * width).priors, ...DISC_PRIORS],
  profileOf([amplitude, middle, logWidth, logBlur, horns, tilt]) {
    const half = exp(logWidth) / 2;
    // A channel blurs any edge by a third of its width.
    const edge = Math.SQRT2 * Math.sqrt(square(half * exp(logBlur)) + 0.1);
    const step = (away: number): number => (Math.abs(away) > 3.5 ? Math.sign(away) : erf(away));
    return (z) => {
      const place = clamp((z - middle) / half, -1, 1);
      const box = (step((z - middle + half) / edge) - step((z - middle - half) / edge)) / 2;
      return (amplitude * box * (1 + tilt * place + horns * place * place)) / (1 + Math.abs(horns) / 3);
    };
  },
});

interface Fit {
  /** χ² of the data alone, and −2 ln of the evidence. */
  chi2: number;
  cost: number;
  widths: Width[];
}

/** A fitted profile is read at so many places. */
const PROFILE_SAMPLES = 160;
const STEP = 1e-4;

/** `places` are the channels with data, and `sigma` the σ that they would have if they were independent. */
function fitModel(model: Model, spectrum: NoisySpectrum, places: readonly number[], sigma: number): Fit | undefined {
  const { priors } = model;
  const residualsAt = (parameters: readonly number[]): number[] => {
    const profile = model.profileOf(parameters);
    return [
      ...places.map((z) => (profile(z) - spectrum.values[z]) / sigma),
      ...priors.map((prior, n) => (parameters[n] - prior.mean) / prior.sigma),
    ];
  };
  const slopesOf = (valuesAt: (parameters: number[]) => number[], parameters: number[], values: number[]): Matrix =>
    parameters.map((_, n) =>
      valuesAt(parameters.with(n, parameters[n] + STEP)).map((value, i) => (value - values[i]) / STEP),
    );

  // Levenberg and Marquardt's method.
  let parameters = priors.map(({ mean }) => mean);
  let residuals = residualsAt(parameters);
  let jacobian = slopesOf(residualsAt, parameters, residuals);
  const curvature = (damping: number): Matrix =>
    matrixOf(priors.length, priors.length, (i, j) => inner(jacobian[i], jacobian[j]) * (i === j ? 1 + damping : 1));
  for (let round = 0, damping = 0.01; round < 25 && damping < 1e4; round++) {
    const change = applied(inverse(curvature(damping)) ?? [], applied(jacobian, residuals));
    const tried = parameters.map((value, n) => value - change[n]);
    const triedResiduals = residualsAt(tried);
    const gain = inner(residuals, residuals) - inner(triedResiduals, triedResiduals);
    damping *= gain > 0 ? 0.3 : 10;
    if (!(gain > 0)) continue;
    parameters = tried;
    residuals = triedResiduals;
    jacobian = slopesOf(residualsAt, parameters, residuals);
    if (gain < 0.02) break;
  }
  const covariance = inverse(curvature(0));
  if (!covariance || !(parameters[0] > 0)) return undefined;

  const reach = 1.5 * exp(parameters[2]) + 2;
  const [start, spacing] = [parameters[1] - reach, (2 * reach) / PROFILE_SAMPLES];
  const edgesAt = (tried: number[]): number[] => {
    const profile = model.profileOf(tried);
    const sampled = new Float64Array(PROFILE_SAMPLES + 1).map((_, i) => profile(start + i * spacing));
    return WIDTH_LEVELS.flatMap((share) => crossings(sampled, share).map((edge) => start + edge * spacing));
  };
  const edges = edgesAt(parameters);
  const edgeSlopes = slopesOf(edgesAt, parameters, edges);
  const widths = WIDTH_LEVELS.map((_, n): Width => {
    // How the width responds to each residual, through the parameters.
    const pull = applied(
      covariance,
      edgeSlopes.map((slopes) => slopes[2 * n + 1] - slopes[2 * n]),
    );
    const responses = residuals.map((_, i) => sum(pull.map((each, p) => each * jacobian[p][i])));
    const byChannel = new Float64Array(spectrum.values.length);
    places.forEach((z, i) => (byChannel[z] = (responses[i] * spectrum.sigmas[z]) / sigma));
    const variance = varianceOfSum(byChannel, spectrum.correlations) + sum(responses.slice(places.length).map(square));
    return {
      centre: (edges[2 * n] + edges[2 * n + 1]) / 2,
      width: edges[2 * n + 1] - edges[2 * n],
      error: Math.sqrt(variance),
    };
  });
  // Occam's factor, for the parameters that only one model has.
  const occam = sum(priors.map((prior, n) => (n < 3 ? 0 : log(square(prior.sigma) / covariance[n][n]))));
  return {
    chi2: sum(residuals.slice(0, places.length).map(square)),
    cost: inner(residuals, residuals) + occam,
    widths,
  };
}

/** With this S/N in its peak channel, a spectrum's own crossings are as good as a fit's, and assume no shape. */
const STRONG_PEAK = 30;
const FEWEST_CHANNELS = 5;
/** A fit whose χ² is so many standard errors too high has the wrong shape, as for a line of several components. */
const MISFIT = 6;

/** Near this S/N of the flux the fit is far from linear: simulated widths scatter √2 times as much as its curvature says. */
const NONLINEAR_SNR = 4.3;

/** The widths at each of WIDTH_LEVELS. */
export function lineWidths(given: NoisySpectrum): Width[] {
  const direct = WIDTH_LEVELS.map((share) => directWidth(given, share));
  const places = indicesWhere(given.values.length, (k) => given.sigmas[k] > 0);
  const noise = Math.sqrt(sum(places.map((k) => square(given.sigmas[k]))) / places.length);
  const total = sum(given.values);
  if (places.length < FEWEST_CHANNELS || !(total > 0) || given.values.some((value) => value > STRONG_PEAK * noise))
    return direct;

  // The fit starts from the channels between which the middle half of the flux lies.
  let running = 0;
  const cumulative = given.values.map((value) => (running += Math.max(value, 0)));
  const [low, high] = [0.25, 0.75].map((share) => cumulative.findIndex((value) => value >= share * running));
  const [centre, width] = [(low + high) / 2, Math.max(1.5, 1.4 * (high - low))];
  const scale = total / width;
  const spectrum = {
    ...given,
    values: given.values.map((value) => value / scale),
    sigmas: given.sigmas.map((value) => value / scale),
  };
  const shared = Math.min(sharedOver(given.correlations), width);
  const fits = [gaussianModel, discModel].flatMap(
    (model) => fitModel(model(centre, width), spectrum, places, (noise / scale) * Math.sqrt(shared)) ?? [],
  );
  const best = fits.toSorted((a, b) => a.cost - b.cost)[0];
  if (!best || best.chi2 * shared > places.length + MISFIT * Math.sqrt(2 * places.length * shared)) return direct;
  const odds = fits.map(({ cost }) => exp((best.cost - cost) / 2));
  const snr = total / Math.sqrt(varianceOfSum(given.sigmas, given.correlations));
  const forFaintness = Math.sqrt(1 + square(NONLINEAR_SNR / snr));
  return range(WIDTH_LEVELS.length).map((n) => {
    const averaged = (valueOf: (each: Width) => number): number =>
      inner(
        odds,
        fits.map(({ widths }) => valueOf(widths[n])),
      ) / sum(odds);
    const mean = averaged((each) => each.width);
    return {
      centre: averaged((each) => each.centre),
      width: mean,
      error: forFaintness * Math.sqrt(averaged((each) => square(each.error) + square(each.width - mean))),
    };
  });
}
