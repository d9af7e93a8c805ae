// Rings about the beam: how they lie on a detector, and sums over them.
import { square } from '../../numeric/linalg.js';
import { cross, dot, norm, scale, subtract, unit, type Vec3 } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Panel, referencePanel, type SweepGeometry } from '../experiment.js';
import { planeOf } from '../panel-plane.js';
import { detectorDistance, distanceOf, hitOn, pointOn } from './placement.js';
import {
  type BinCounts,
  type Binning,
  pixelBins,
  type RingGeometry,
  SUMS_PER_BIN,
  UNIT_WEIGHT,
} from './ring-engines.js';

export type Instrument = Pick<SweepGeometry, 'detector' | 'beam'>;

export const WHOLE_TURN = [-180, 180] as const;
const MAX_RINGS = 1024;

/** Of a pixel where its panel's plane is nearest to the sample. */
const largestSolidAngle = (panel: Panel): number =>
  (panel.pixelSize[0] * panel.pixelSize[1]) / square(distanceOf(panel));

export function ringGeometry({ detector, beam }: Instrument): RingGeometry {
  const x = unit(subtract(beam.polarisationAxis, scale(beam.direction, dot(beam.polarisationAxis, beam.direction))));
  const turned = (v: Vec3): Vec3 => [dot(v, x), dot(v, cross(beam.direction, x)), dot(v, beam.direction)];
  const largest = Math.max(...detector.panels.map(largestSolidAngle));
  const panels = detector.panels.map((panel) => {
    const plane = planeOf(panel);
    return {
      ...plane,
      origin: turned(plane.origin),
      fast: turned(plane.fast),
      slow: turned(plane.slow),
      distance: distanceOf(panel),
      solidAngle: largestSolidAngle(panel) / largest,
    };
  });
  return { width: detector.width, height: detector.height, panels, polarisation: beam.polarisationFraction };
}

/** The limits of 2·sin θ on the detector. The lower one has a margin, as the panels' edges are only sampled. */
export function chordRange({ detector, beam }: Instrument): [number, number] {
  const STEPS = 64;
  const edge = Array.from({ length: STEPS + 1 }, (_, i) => i / STEPS).flatMap((t) => [
    [t, 0],
    [t, 1],
    [0, t],
    [1, t],
  ]);
  const limits = detector.panels.flatMap((panel) => {
    const chords = edge.map(([u, v]) =>
      norm(subtract(unit(pointOn(panel, u * panel.width, v * panel.height)), beam.direction)),
    );
    return [Math.min(...chords), Math.max(...chords)];
  });
  return [hitOn(detector, beam.direction) ? 0 : 0.98 * Math.min(...limits), Math.max(...limits)];
}

/** Rings over the whole detector that are `pixels` wide where it is nearest. */
export function resolutionRings(instrument: Instrument, pixels: number, sectors: number, corrections = false): Binning {
  const radialRange = chordRange(instrument);
  const step = (pixels * referencePanel(instrument.detector).pixelSize[0]) / detectorDistance(instrument.detector);
  const rings = Math.max(1, Math.min(MAX_RINGS, Math.ceil((radialRange[1] - radialRange[0]) / step)));
  return { radial: 'chord', radialRange, rings, sectors, azimuthRange: WHOLE_TURN, corrections };
}

/** On the backend, for the caller to free. */
export interface PixelBins {
  counts: BinCounts;
  arrays: Record<'codes' | 'windows' | 'weights', DeviceArray<'i32'>>;
  totals: BigInt64Array;
}

export async function makeBins(runtime: Runtime, instrument: Instrument, binning: Binning): Promise<PixelBins> {
  const { totals, ...arrays } = await runtime.call(pixelBins, { ...ringGeometry(instrument), ...binning }, {});
  return { counts: { rings: binning.rings, sectors: binning.sectors }, arrays, ...(await runtime.take({ totals })) };
}

/** Sums over the usable pixels of each bin, sector by sector. A mean is `counts` over one of the other three. */
export interface BinSums {
  counts: Float64Array;
  pixels: Float64Array;
  solidAngle: Float64Array;
  /** Of the solid angle times the polarisation factor. */
  polarised: Float64Array;
}

/** From what azimuthalSums added up over some frames. */
export function binSums({ totals }: PixelBins, sums: BigInt64Array, frames: number): BinSums {
  const times = BigInt(frames);
  const [counts, pixels, solidAngle, polarised] = Array.from(
    { length: SUMS_PER_BIN },
    () => new Float64Array(totals.length / SUMS_PER_BIN),
  );
  const usable = (at: number): number => Number(BigInt.asIntN(64, times * totals[at] - sums[at]));
  for (let bin = 0, at = 0; bin < counts.length; bin++, at += SUMS_PER_BIN) {
    counts[bin] = Number(sums[at]);
    pixels[bin] = usable(at + 1);
    solidAngle[bin] = usable(at + 2) / UNIT_WEIGHT;
    polarised[bin] = usable(at + 3) / UNIT_WEIGHT;
  }
  return { counts, pixels, solidAngle, polarised };
}
