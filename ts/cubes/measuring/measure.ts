// Measures a source within its mask, in pixels and channels, with the errors that correlated noise gives.
import { square, sum } from '../../numeric/linalg.js';
import { atan2 } from '../../numeric/math.js';
import { inner } from '../../numeric/matrix.js';
import { DEGREE } from '../../numeric/vec3.js';
import { type Box, type Triple, triple } from '../box.js';
import { fluxScale } from '../fits/flux-scale.js';
import { varianceOfSum } from '../noise-shape.js';
import { measureEngine, type Window } from '../sources/engines.js';
import { boxOfMask } from '../sources/mask.js';
import type { Scene } from '../sources/scene.js';
import type { Template } from '../sources/template.js';
import type { Cutout } from './cutout.js';
import { evened, type Line, type Width, withoutTaper } from './line-widths.js';
import { type Projections, sumsIn } from './projections.js';

/** Places are in the whole cube. */
export interface Measured {
  /** 1 for emission and −1 for absorption. */
  sign: number;
  extent: Box;
  centroid: Triple;
  centroidErrors: Triple;
  flux: number;
  fluxError: number;
  /** At 20% and at 50% of the peak. */
  widths: Width[];
  /** The σ of each channel's sum. */
  spectrumErrors: Float64Array;
  major: number;
  minor: number;
  angle: number;
  /** The step on the sky towards the side that lies in the higher channels; absent if no gradient is significant. */
  gradient?: readonly [number, number];
}

/** The errors that are not the noise of the mask's own voxels. The first three are factors on it. */
export interface FurtherErrors {
  /** For sidelobes or stripes around the source. */
  excess: number;
  /** For a mask whose edge moves with the noise. It does not change a line's shape. */
  edge: number;
  /** For the error of a baseline that was taken off, which is the same in every channel of a pixel. */
  baseline: number;
  /** The share of the flux that a large source's faint skirt leaves in doubt. */
  skirtShare: number;
  /** The σ that parting a galaxy from an absorber within it adds to the sum. */
  blendedSum: number;
}

/** The further factor on a centroid's errors where the mask's edge moves, from the scatter of simulated discs. */
const RIM_ERROR = 1.16;
/** A line this many times as wide as its template has that on one horn, so its middle is not the window's. */
const WIDER_THAN_TEMPLATE = 1.3;
/** The S/N that a velocity gradient needs, along its own direction. */
const GRADIENT_SNR = 3;

/** Twice the standard deviations along an ellipse's axes, and the major one's angle from +y towards −x. */
function ellipseOf([xx, yy, xy]: readonly number[]): Pick<Measured, 'major' | 'minor' | 'angle'> {
  const split = Math.sqrt(square(xx - yy) + 4 * xy * xy);
  return {
    major: Math.sqrt(2 * (xx + yy + split)) || 0,
    minor: Math.sqrt(2 * (xx + yy - split)) || 0,
    angle: atan2(-2 * xy, yy - xx) / 2 / DEGREE || 0,
  };
}

/** The σ in the middle of each run. */
function runSigmas({ mask, sigmaAt }: Cutout): Float64Array {
  const sigmas = new Float64Array(mask.length / 4);
  for (let i = 0; i < mask.length; i += 4)
    sigmas[i / 4] = sigmaAt((mask[i + 2] + mask[i + 3]) >> 1, mask[i + 1], mask[i]);
  return sigmas;
}

/** How a source is measured. One whose mask is its template's aperture has a window for its centre. */
export interface Method {
  aperture?: { window: Window; template: Template };
  factors: FurtherErrors;
}

/** All but the widths, and the line that they are read from. */
export async function measure(
  { runtime, input }: Scene,
  cutout: Cutout,
  { aperture, factors }: Method,
): Promise<{ measured: Omit<Measured, 'widths'>; projections: Projections; line: Line }> {
  const { origin, size, values, mask, usage, correlations } = cutout;
  const params = { origin, size, ...correlations, window: aperture?.window };
  const sums = await runtime.evaluate(measureEngine, params, { values, mask, usage, sigmas: runSigmas(cutout) });
  const { spectrum, voxels, lowest, highest, noise, shear, shearErrors } = sums;
  const sign = sum(spectrum) < 0 ? -1 : 1;

  // With a beam for each channel, only flux densities are comparable from one channel to the next.
  const scales = spectrum.map((_, k) => fluxScale(input.whole, origin[2] + k).factor);
  const spectrumErrors = sums.spectrumErrors.map((sigma) => factors.excess * sigma);
  const { band } = correlations;
  const line = {
    band,
    values: spectrum.map((value, k) => sign * value * scales[k]),
    sigmas: spectrumErrors.map((sigma, k) => sigma * scales[k]),
  };
  const flux = inner(spectrum, scales);
  const usedSigmas = line.sigmas.map((sigma, k) => sigma * usage[k]);
  const fluxErrors = [
    factors.baseline * factors.edge * Math.sqrt(varianceOfSum(usedSigmas, band)),
    factors.skirtShare * flux,
    factors.blendedSum * scales[size[2] >> 1],
  ];

  // The voxels that come and go at the mask's edge have the longest lever on its centroid.
  const onCentre = factors.excess * factors.edge * (factors.edge > 1 ? RIM_ERROR : 1);
  const shearChi2 = square(shear[0] / shearErrors[0]) + square(shear[1] / shearErrors[1]);
  const hasGradient = shearChi2 > square(GRADIENT_SNR * factors.excess * factors.edge);
  return {
    line: aperture ? withoutTaper(line, voxels, aperture.template.spot.spread) : evened(line),
    projections: { ...sumsIn(sums.pixels), spectrum, voxels, lowest, highest, noise },
    measured: {
      sign,
      extent: boxOfMask(mask),
      centroid: triple((i) => sums.centre[i]),
      centroidErrors: triple((i) => (i < 2 ? factors.baseline : 1) * onCentre * sums.centreErrors[i]),
      flux,
      fluxError: Math.sqrt(sum(fluxErrors.map(square))),
      spectrumErrors,
      ...ellipseOf(sums.spreads),
      gradient: hasGradient ? [sign * shear[0], sign * shear[1]] : undefined,
    },
  };
}

/** `found` counts channels from `front`. `template` is that of a source whose centre was taken under a window. */
export function withWidths(
  measured: Omit<Measured, 'widths'>,
  found: readonly Width[],
  front: number,
  template?: Template,
): Measured {
  const widths = found.map((each) => ({ ...each, centre: front + each.centre }));
  const { centre, centreError, width } = widths[1];
  if (!template || width <= WIDER_THAN_TEMPLATE * template.profile.channels) return { ...measured, widths };
  const { centroid, centroidErrors } = measured;
  return {
    ...measured,
    widths,
    centroid: [centroid[0], centroid[1], centre],
    centroidErrors: [centroidErrors[0], centroidErrors[1], centreError],
  };
}
