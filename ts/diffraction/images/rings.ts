// Rings about the beam: how they lie on a detector, and sums over them.
import { cross, dot, norm, scale, subtract, unit, type Vec3 } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type SweepGeometry, solePanel } from '../experiment.js';
import { beamCentreOf, detectorDistance, pixelPosition } from './placement.js';
import {
  pixelBins,
  SUMS_PER_BIN,
  UNIT_WEIGHT,
  type BinCounts,
  type Binning,
  type RingGeometry,
} from './ring-engines.js';

export type Instrument = Pick<SweepGeometry, 'detector' | 'beam'>;

export const WHOLE_TURN = [-180, 180] as const;
const MAX_RINGS = 1024;

export function ringGeometry({ detector, beam }: Instrument): RingGeometry {
  const panel = solePanel(detector);
  const x = unit(subtract(beam.polarisationAxis, scale(beam.direction, dot(beam.polarisationAxis, beam.direction))));
  const turned = (v: Vec3): Vec3 => [dot(v, x), dot(v, cross(beam.direction, x)), dot(v, beam.direction)];
  return {
    width: detector.width,
    height: detector.height,
    origin: turned(panel.origin),
    fastStep: turned(scale(panel.fast, panel.pixelSize[0])),
    slowStep: turned(scale(panel.slow, panel.pixelSize[1])),
    distance: detectorDistance(detector),
    polarisation: beam.polarisationFraction,
  };
}

/** The limits of 2·sin θ on the detector. The lower one has a margin, as the edge is only sampled. */
export function chordRange({ detector, beam }: Instrument): [number, number] {
  const { width, height } = detector;
  const STEPS = 64;
  const edge = Array.from({ length: STEPS + 1 }, (_, i) => i / STEPS).flatMap((t) => [
    [t, 0],
    [t, 1],
    [0, t],
    [1, t],
  ]);
  const chords = edge.map(([u, v]) =>
    norm(subtract(unit(pixelPosition(detector, u * width, v * height)), beam.direction)),
  );
  const [x, y] = beamCentreOf(detector, beam.direction) ?? [-1, -1];
  return [x >= 0 && x <= width && y >= 0 && y <= height ? 0 : 0.98 * Math.min(...chords), Math.max(...chords)];
}

/** Rings over the whole detector that are `pixels` wide where it is nearest. */
export function resolutionRings(instrument: Instrument, pixels: number, sectors: number, corrections = false): Binning {
  const radialRange = chordRange(instrument);
  const step = (pixels * solePanel(instrument.detector).pixelSize[0]) / detectorDistance(instrument.detector);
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
