// A look at a few frames before any processing: hot pixels, the beam stop's shadow, and where the beam seems to be.
import type { AnalysisContext } from '../../../job/analysis.js';
import { dot } from '../../../numeric/vec3.js';
import { gatherInto, type Held } from '../../../runtime/copies.js';
import type { DeviceArray } from '../../../runtime/device-array.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { packMask } from '../engines.js';
import { spreadFrames, type Devices } from '../frames.js';
import { addPackedMask } from '../masks.js';
import { beamCentreOf, detectorNormal, withBeamCentre } from '../placement.js';
import type { BeamCentre } from '../result-schemas.js';
import { backgroundImage, hotPixels, MAX_SYMMETRY_SIDE, projectFrames, ringBackground } from '../ring-engines.js';
import { makeBins, resolutionRings, type Instrument } from '../rings.js';
import type { Sweep } from '../sweep.js';
import type { Background } from './background.js';
import { centreOfBackground, centresOfSymmetry } from './beam-centre.js';
import { withGain } from './gain.js';
import { findShadow } from './shadow.js';

export interface Prescan {
  /** With the hot pixels and the shadow in its mask, and a gain if it had none. Its beam centre is as it was. */
  sweep: Sweep;
  hotPixels: number;
  shadowPixels: number;
  /** Where the beam may be, the likeliest first. None if the background is too weak to say. */
  beamCentres: BeamCentre[];
}

type Context = Devices & Pick<AnalysisContext, 'progress' | 'note' | 'warn'>;

const SAMPLED_FRAMES = 12;
/** With fewer frames, nothing tells a hot pixel from a reflection. */
const FEWEST_FOR_HOT_PIXELS = 5;
/** Over this many degrees, hardly a reflection stays lit. */
const LONG_SWEEP = 10;
const MAX_CELLS_A_SIDE = 512;
/** cos 5° and cos 50°: how far a detector may be tilted for its image to be symmetric, and for the fit to converge. */
const [NEARLY_SQUARE_ON, FAIRLY_SQUARE_ON] = [0.996, 0.64];
const MAX_SHADOW_SHARE = 0.35;

function sampleOf({ frames }: Sweep): number[] {
  const present = [...frames.keys()].filter((frame) => frames[frame]);
  const count = Math.min(SAMPLED_FRAMES, present.length);
  return Array.from({ length: count }, (_, i) => present[Math.floor(((i + 0.5) * present.length) / count)]);
}

/** The planes are the sums, the maxima, and three counts of frames in a byte each, none of which can carry. */
function addProjection(into: Uint32Array, from: Uint32Array): void {
  const area = into.length / 3;
  for (let at = 0; at < area; at++) {
    into[at] += from[at];
    into[area + at] = Math.max(into[area + at], from[area + at]);
    into[2 * area + at] += from[2 * area + at];
  }
}

/** Each device sums its own frames, and those sums are then added to the first device's `whole`. */
async function project(context: Context, sweep: Sweep, frames: number[], whole: DeviceArray<'u32'>): Promise<void> {
  const { width, height, gain } = sweep.detector;
  const binning = resolutionRings(sweep, Math.max(4, (width + height) / 400), 8);
  const others: Held<'u32'>[] = [];
  let done = 0;
  try {
    await spreadFrames(context, sweep, { frames }, async (runtime, batches) => {
      const projection = runtime === context.runtime ? whole : await runtime.allocate('u32', whole.length);
      if (projection !== whole) others.push([runtime, projection]);
      const bins = await makeBins(runtime, sweep, binning);
      using binArrays = runtime.own(bins.arrays);
      for await (const { count, pixels } of batches) {
        const [params, inputs] = [
          { width, height, frames: count, ...bins.counts },
          { pixels, ...binArrays },
        ];
        using levels = await runtime.call(ringBackground, { ...params, gain, sigma: 5 }, inputs);
        const projected = runtime.call(projectFrames, params, { ...inputs, thresholds: levels.thresholds, projection });
        await projected;
        context.progress('pre-scan', (done += count), frames.length);
      }
    });
    await gatherInto([context.runtime, whole], others, addProjection);
  } finally {
    for (const [runtime, projection] of others) runtime.free(projection);
  }
}

/** Fits from each start in turn, until one gives a centre. */
async function fitFrom(
  runtime: Runtime,
  instrument: Instrument,
  background: Background,
  starts: (readonly number[])[],
): Promise<BeamCentre | undefined> {
  for (const start of starts) {
    const found = await centreOfBackground(runtime, instrument, background, start);
    if (found) return found;
  }
  return undefined;
}

/** Reads 12 frames spread over the sweep. */
export async function prescan(context: Context, stated: Sweep): Promise<Prescan> {
  const { runtime } = context;
  const sweep = await withGain(context, stated);
  const { width, height, gain } = sweep.detector;
  // Without a distance the scattering angles are unknown, and so is what polarisation does.
  const isPlaced = !sweep.unknown.includes('distance') && !sweep.unknown.includes('pixelSize');
  const instrument = {
    detector: sweep.detector,
    beam: isPlaced ? sweep.beam : { ...sweep.beam, polarisationFraction: 0.5 },
  };
  const frames = sampleOf(sweep);
  using held = runtime.own<object[]>([]);
  const hold = async <T extends object>(arrays: Promise<T>): Promise<T> => (held.push(await arrays), arrays);
  const projection = await hold(runtime.allocate('u32', 3 * width * height));
  await project(context, sweep, frames, projection);
  const fewestLit = frames.length < FEWEST_FOR_HOT_PIXELS ? 256 : Math.ceil(0.9 * frames.length);
  const alone = Math.abs(sweep.scan.step) * (frames[frames.length - 1] - frames[0]) < LONG_SWEEP;
  const hot = await hold(runtime.call(hotPixels, { width, height, fewestLit, alone }, { projection }));
  const cellsOf = async (side: number): Promise<Background & { exposures: DeviceArray<'i32'> }> => {
    const cell = Math.ceil(Math.max(width, height) / side);
    return {
      cell,
      ...(await hold(runtime.call(backgroundImage, { width, height, cell, gain }, { projection, ...hot }))),
    };
  };
  const background = await cellsOf(MAX_CELLS_A_SIDE);

  // The stored frame of several panels is no picture of them, so it shows no centre. Their calibration gives that.
  const isFlat = sweep.detector.panels.length === 1;
  const facing = isFlat ? dot(detectorNormal(sweep.detector), sweep.beam.direction) : 0;
  const symmetric =
    facing > NEARLY_SQUARE_ON ? await centresOfSymmetry(runtime, instrument, await cellsOf(MAX_SYMMETRY_SIDE)) : [];
  const header = facing > FAIRLY_SQUARE_ON ? [beamCentreOf(sweep.detector, sweep.beam.direction)!] : [];
  const starts = [...symmetric.slice(0, 1).map(({ x, y }) => [x, y]), ...header];
  // The shadow needs a rough centre, which a header that the symmetry confirms is, and the fine centre needs the shadow out of the way.
  const confirmed =
    symmetric.length > 0 &&
    starts.length > 1 &&
    starts[0].every((value, i) => Math.abs(value - starts[1][i]) <= symmetric[0].uncertainty);
  const rough = confirmed ? undefined : await fitFrom(runtime, instrument, background, starts);
  const trial = rough ? [rough.x, rough.y] : sweep.unknown.includes('beamCentre') ? starts[0] : undefined;
  const centred = trial
    ? { ...instrument, detector: withBeamCentre(sweep.detector, trial, sweep.beam.direction) }
    : instrument;
  const shadow = await hold(findShadow(runtime, centred, background, background.exposures));
  const isPlausible = shadow.share <= MAX_SHADOW_SHARE;
  if (!isPlausible)
    context.warn(`${sweep.name}: the background is too uneven to find the beam stop's shadow; mask it with --mask`);
  const unshadowed = { cell: background.cell, image: shadow.unshadowed };
  const fine =
    (confirmed || shadow.share > 0) && isPlausible
      ? await fitFrom(runtime, instrument, unshadowed, trial ? [trial] : starts)
      : rough;

  const mask = sweep.mask?.slice() ?? new Uint8Array(width * height);
  const beamCentres = [...(fine ? [fine] : []), ...symmetric];
  const add = async (found: { mask: DeviceArray<'u8'> }): Promise<number> =>
    addPackedMask(mask, (await runtime.evaluate(packMask, {}, { mask: found.mask })).bits);
  const counts = { hotPixels: await add(hot), shadowPixels: isPlausible ? await add(shadow) : 0 };
  await runtime.checkpoint('pre-scan', hotPixels, {
    found: Float64Array.of(...Object.values(counts), ...beamCentres.flatMap(({ x, y }) => [x, y])),
  });
  return { sweep: { ...sweep, mask }, ...counts, beamCentres };
}
