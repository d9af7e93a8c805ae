// Geometry that no experiment has. What a header gets wrong counts as not given; what the user gave is refused or queried.
import { dot } from '../../numeric/vec3.js';
import { type Detector, type Panel, referencePanel } from '../experiment.js';
import { ALONG_BEAM, beamCentreOf, detectorDistance, detectorNormal, hitOn } from './placement.js';
import type { Quantity } from './sweep.js';

/** In Å and millimetres. They are the limits of the flags, and beyond them a header has another unit or a stand-in. */
const LIMITS = {
  wavelength: { least: 0.001, most: 100, words: 'wavelength', unit: 'Å' },
  distance: { least: 1, most: 1e5, words: 'detector distance', unit: 'mm' },
  pixelSize: { least: 0.001, most: 10, words: 'pixel size', unit: 'mm' },
};

/** In the detector's longer sides. Detectors are slid aside to reach higher angles, but seldom by more than this. */
export const FAR_OFF = 1;
/** In pixels. A smaller frame is cut from a larger one, and counts as this wide. */
const LEAST_SIDE = 100;
/** Further off, a detector of any size sees the sample edge on, or is lost in the distance. */
const ABSURDLY_FAR_OFF = 50;
/** The tangent of 85°. No spot can be measured at a more grazing incidence. */
const MOST_OBLIQUE = 11.4;

/** Why a header's value cannot be right, if it cannot. */
export function faultOf(quantity: keyof typeof LIMITS & Quantity, values: readonly number[]): string | undefined {
  const { least, most, words, unit } = LIMITS[quantity];
  const wrong = values.find((value) => !(value >= least && value <= most));
  return wrong === undefined
    ? undefined
    : `the header's ${words} of ${Number(wrong.toPrecision(6))} ${unit} is impossible`;
}

/** From a point of the detector's plane, in pixels, to the detector's nearest edge, in millimetres. */
function gapTo([x, y]: readonly number[], { corner: [left, top], width, height, pixelSize }: Panel): number {
  const across = Math.max(left - x, x - left - width, 0) * pixelSize[0];
  const down = Math.max(top - y, y - top - height, 0) * pixelSize[1];
  return Math.sqrt(across * across + down * down);
}

export interface Aim {
  /**
   * How far the beam is off the detector, in its longer sides. On a two-theta arm the detector still faces the sample, so
   * the foot of the normal from the sample counts in the beam's place if it is nearer.
   */
  offBy: number;
  isImpossible: boolean;
  /** As in "the beam, at 4370, 4475, is far off the detector of 516 × 516 pixels". */
  sentence: string;
}

export function aimOf(detector: Detector, isDistanceKnown: boolean): Aim {
  const panel = referencePanel(detector);
  const { width, height } = detector;
  const { pixelSize, origin, fast, slow } = panel;
  const foot = beamCentreOf(detector, detectorNormal(detector)) ?? [-dot(origin, fast), -dot(origin, slow)];
  const beam = beamCentreOf(detector) ?? foot;
  const gap = hitOn(detector, ALONG_BEAM) ? 0 : Math.min(gapTo(foot, panel), gapTo(beam, panel));
  const offBy = gap / Math.max(Math.max(width, LEAST_SIDE) * pixelSize[0], height * pixelSize[1]);
  const isEdgeOn = isDistanceKnown && gap > MOST_OBLIQUE * detectorDistance(detector);
  const place = beam.map((pixels) => Math.round(pixels)).join(', ');
  return {
    offBy,
    isImpossible: offBy > ABSURDLY_FAR_OFF || isEdgeOn,
    sentence: `the beam, at ${place}, is far off the detector of ${width} × ${height} pixels, and no two-theta arm explains it`,
  };
}
