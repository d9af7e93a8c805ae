// Azimuthal integration of a sweep's frames, with sums over regions of interest in the same pass.
import { InputError } from '../../base/errors.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { checkOptions } from '../../job/flags.js';
import { sin } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { referencePanel } from '../experiment.js';
import { frameBatches, framesPerBatch } from './frames.js';
import { requireGeometry } from './geometry.js';
import { AZIMUTHAL_FLAGS, type AzimuthalOptions } from './options.js';
import { detectorDistance } from './placement.js';
import { RegionSummer, twoThetaOfChord, type Region, type RegionSum } from './regions.js';
import { azimuthalSums, type Binning } from './ring-engines.js';
import { binSums, chordRange, makeBins, WHOLE_TURN, type BinSums } from './rings.js';
import type { Sweep } from './sweep.js';

const MAX_BINS = 1 << 22;
/** pyFAI raises the upper limit by a float32 step to include it. Doing likewise puts every pixel in the bin that it does. */
const INCLUSIVE = 1 + 1 / (1 << 23);

/** The bins' centres, and their sums sector by sector. */
export interface Profile extends BinSums {
  /** Per ring: degrees, and 1/Å, which is NaN where the wavelength is unknown. */
  twoTheta: Float64Array;
  q: Float64Array;
  /** Per sector, in degrees. */
  azimuth: Float64Array;
}

export interface IntegrateOptions extends Omit<AzimuthalOptions, 'roi'> {
  regions?: readonly Region[];
  /** Given each frame's own profile, in order. */
  onFrame?(frame: number, profile: Profile): void | Promise<void>;
}

function binningFor(sweep: Sweep, options: IntegrateOptions): Binning {
  checkOptions(AZIMUTHAL_FLAGS, options);
  requireGeometry(sweep, [
    'pixelSize',
    'distance',
    'beamCentre',
    ...(options.unit === 'q' ? (['wavelength'] as const) : []),
  ]);
  const byQ = options.unit === 'q';
  const stated = options.range?.map((value) => (byQ ? (value * sweep.beam.wavelength) / (2 * Math.PI) : value));
  const radialRange = stated ?? chordRange(sweep).map((chord) => (byQ ? chord : twoThetaOfChord(chord)));
  if (!(radialRange[0] < radialRange[1])) throw new InputError(`--range must rise, not ${options.range}`);
  const [from, to] = options.azimuthRange ?? WHOLE_TURN;
  const azimuthRange = [from, to < from ? to + 360 : to];
  if (!(azimuthRange[1] > from && azimuthRange[1] <= from + 360))
    throw new InputError(`--azimuth-range must span from over 0° to 360°, not ${options.azimuthRange}`);
  const pixel = referencePanel(sweep.detector).pixelSize[0] / detectorDistance(sweep.detector) / (byQ ? 1 : DEGREE);
  const { bins: rings = Math.min(0xffff, Math.ceil((radialRange[1] - radialRange[0]) / pixel)), sectors = 1 } = options;
  if (rings * sectors > MAX_BINS)
    throw new InputError(`${rings} rings of ${sectors} sectors are more than the limit of ${MAX_BINS} bins`);
  return { radial: byQ ? 'chord' : 'twoTheta', radialRange, rings, sectors, azimuthRange, corrections: true };
}

function binCentres(
  sweep: Sweep,
  { radial, radialRange, rings, azimuthRange, sectors }: Binning,
): Omit<Profile, keyof BinSums> {
  const centres = ([low, high]: readonly number[], count: number): Float64Array =>
    new Float64Array(count).map((_, i) => low + ((i + 0.5) * (high - low)) / count);
  const radii = centres(radialRange, rings);
  const chords = radial === 'chord' ? radii : radii.map((angle) => 2 * sin((angle * DEGREE) / 2));
  const wavelength = sweep.unknown.includes('wavelength') ? NaN : sweep.beam.wavelength;
  return {
    twoTheta: radial === 'chord' ? radii.map(twoThetaOfChord) : radii,
    q: chords.map((chord) => (2 * Math.PI * chord) / wavelength),
    azimuth: centres(azimuthRange, sectors),
  };
}

/** The profile of all the frames together, and the regions' sums by frame and then by region. */
export async function integrateAzimuthally(
  { runtime, progress }: Pick<AnalysisContext, 'runtime' | 'progress'>,
  sweep: Sweep,
  options: IntegrateOptions = {},
): Promise<{ profile: Profile; regionSums: RegionSum[][] }> {
  const { width, height } = sweep.detector;
  const binning = binningFor(sweep, options);
  const centres = binCentres(sweep, binning);
  const [low, high] = binning.radialRange;
  const bins = await makeBins(runtime, sweep, { ...binning, radialRange: [low, high * INCLUSIVE] });
  const size = bins.totals.length;
  const summer = new RegionSummer(runtime);
  const regionSums: RegionSum[][] = [];
  const { onFrame } = options;
  let sums: DeviceArray<'i64'> | undefined;
  try {
    await summer.draw(sweep, options.regions ?? []);
    let total = new BigInt64Array(size);
    sums = await runtime.allocate('i64', size);
    const batchSize = Math.min(
      framesPerBatch(runtime, width * height),
      onFrame ? Math.ceil(MAX_BINS / size) : Infinity,
    );
    for await (const { first, count, pixels } of frameBatches(runtime, sweep, { batchSize })) {
      const shape = { width, height, frames: count };
      if (onFrame) {
        runtime.free(sums);
        sums = await runtime.allocate('i64', size * count);
      }
      await runtime.call(
        azimuthalSums,
        { ...shape, ...bins.counts, perFrame: onFrame !== undefined },
        { pixels, ...bins.arrays, sums },
      );
      for (let frame = 0; onFrame && frame < count; frame++) {
        const own = await runtime.read(sums, frame * size, size);
        own.forEach((value, i) => (total[i] += value));
        await onFrame(first + frame, { ...centres, ...binSums(bins, own, 1) });
      }
      if (options.regions) regionSums.push(...(await summer.sum(shape, pixels)));
      progress('integrating', first + count, sweep.frames.length);
    }
    if (!onFrame) total = BigInt64Array.from(await runtime.read(sums));
    const profile = { ...centres, ...binSums(bins, total, sweep.frames.length) };
    await runtime.checkpoint('azimuthal integration', azimuthalSums, {
      counts: profile.counts,
      pixels: profile.pixels,
    });
    return { profile, regionSums };
  } finally {
    runtime.free(sums, bins.arrays, summer.maps);
  }
}
