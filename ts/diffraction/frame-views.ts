// A frame as a viewer shows it: its pixels, with found and predicted spots and resolution rings.
import type { FileSystem } from '../base/source.js';
import { indicesWhere, range } from '../numeric/linalg.js';
import { cos, sin } from '../numeric/math.js';
import { add, cross, scale, unit } from '../numeric/vec3.js';
import type { Runtime } from '../runtime/runtime.js';
import { findSpots } from './images/find-spots.js';
import { readFrame } from './images/frames.js';
import { openImages } from './images/open.js';
import type { ImageOptions, SpotOptions } from './images/options.js';
import { beamCentreOf, hitOn } from './images/placement.js';
import { withGain } from './images/prescan/gain.js';
import { chordRange, type Instrument } from './images/rings.js';
import { type Spots, spotsOn } from './images/spot-list.js';
import type { Sweep } from './images/sweep.js';
import type { Block } from './integration/integrator.js';

/** Places on a frame, in pixels. */
export interface Marks {
  x: ArrayLike<number>;
  y: ArrayLike<number>;
}

export interface Ring {
  /** In Å. */
  spacing: number;
  /** In pixels, from the top round. A ray that never meets the detector's plane has none. */
  points: ([number, number] | undefined)[];
}

export interface FrameView {
  width: number;
  height: number;
  /** MASKED, SATURATED or counts. */
  pixels: Int32Array;
  found: Marks;
  predicted?: Marks;
  /** Absent, as are the rings, if the geometry is incomplete. */
  instrument?: Instrument;
  beam?: [number, number];
  rings: Ring[];
}

/** A sweep, with what an analysis knows of it. An analysis hands these to its context's `onFrames`. */
export interface ViewedSweep {
  sweep: Sweep;
  /** For the frames that the analysis did not search, which are searched when they are shown. */
  search: SpotOptions;
  /** The spots that it found, and the first and the end of each run of frames that it searched. */
  spots?: Spots & { runs: readonly (readonly [number, number])[] };
  /** As refined. */
  instrumentAt?(frame: number): Instrument | undefined;
  predict?(runtime: Runtime, frame: number): Promise<Block> | undefined;
}

const RINGS = 6;
const POINTS_OF_A_RING = 720;
/** A reflection with less of itself on the frame is not marked. */
const LEAST_PARTIALITY = 0.1;

/** In pixels. Neighbouring points of a ring that are further apart in the frame lie on different panels. */
const LONGEST_STEP = 50;

const brokenAtSeams = (points: Ring['points']): Ring['points'] =>
  points.map((point, i) => {
    const before = points[i - 1];
    const jumps = point && before && Math.abs(point[0] - before[0]) + Math.abs(point[1] - before[1]) > LONGEST_STEP;
    return jumps ? undefined : point;
  });

/** Evenly spaced out to the detector's corner, at round spacings. */
function ringsOf(instrument: Instrument): Ring[] {
  const { detector, beam } = instrument;
  const [inner, outer] = chordRange(instrument);
  const isFlat = detector.panels.length === 1;
  const meeting = isFlat ? beamCentreOf : hitOn;
  const across = unit(cross(beam.direction, cross(detector.panels[0].fast, beam.direction)));
  const up = cross(across, beam.direction);
  const chords = range(RINGS).map((i) => inner + ((outer - inner) * (i + 1)) / (RINGS + 1));
  const spacings = new Set(chords.map((chord) => Number((beam.wavelength / chord).toPrecision(2))));
  return [...spacings].map((spacing) => {
    const sine = Math.min(1, beam.wavelength / (2 * spacing));
    const [along, aside] = [1 - 2 * sine * sine, 2 * sine * Math.sqrt(1 - sine * sine)];
    const points = range(POINTS_OF_A_RING + 1).map((i) => {
      const angle = (2 * Math.PI * i) / POINTS_OF_A_RING;
      const outward = add(scale(up, cos(angle)), scale(across, sin(angle)));
      return meeting(detector, add(scale(beam.direction, along), scale(outward, aside)));
    });
    return { spacing, points: isFlat ? points : brokenAtSeams(points) };
  });
}

async function foundOn(runtime: Runtime, { sweep, search, spots }: ViewedSweep, frame: number): Promise<Marks> {
  if (spots?.runs.some(([first, end]) => first <= frame && frame < end)) return spotsOn(spots, frame);
  const quiet = { runtime, progress() {}, note() {} };
  return spotsOn(await findSpots(quiet, await withGain(quiet, sweep), { ...search, frames: [frame] }), frame);
}

async function predictedOn(runtime: Runtime, { predict }: ViewedSweep, frame: number): Promise<Marks | undefined> {
  const block = await predict?.(runtime, frame);
  if (!block) return undefined;
  const { centre, partiality } = await runtime.take(block.predicted);
  const shown = indicesWhere(partiality.length, (i) => partiality[i] > LEAST_PARTIALITY);
  return { x: shown.map((i) => centre[2 * i]), y: shown.map((i) => centre[2 * i + 1]) };
}

export async function viewOf(runtime: Runtime, viewed: ViewedSweep, frame: number): Promise<FrameView> {
  const { sweep } = viewed;
  const { detector, beam } = viewed.instrumentAt?.(frame) ?? sweep;
  const instrument = sweep.unknown.length > 0 ? undefined : { detector, beam };
  return {
    width: detector.width,
    height: detector.height,
    pixels: await readFrame(runtime, sweep, frame),
    found: await foundOn(runtime, viewed, frame),
    predicted: await predictedOn(runtime, viewed, frame),
    instrument,
    beam: instrument && beamCentreOf(detector, beam.direction),
    rings: instrument ? ringsOf(instrument) : [],
  };
}

/** Before any analysis: the sweeps as the headers and the options describe them. */
export async function sweepsAsStated(files: FileSystem, options: ImageOptions & SpotOptions): Promise<ViewedSweep[]> {
  return (await openImages(files, options.images, options, [])).map((sweep) => ({ sweep, search: options }));
}
