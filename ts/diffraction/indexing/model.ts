// The experiments of a data set as refinement varies them: a block of parameters for each beam, detector, crystal and scan.
// Experiments that share a part share its block.
import { range, sum } from '../../numeric/linalg.js';
import { asin, atan2 } from '../../numeric/math.js';
import { rotationVector } from '../../numeric/rotation-vectors.js';
import {
  DEGREE,
  IDENTITY,
  type Mat3,
  type Vec3,
  cross,
  dot,
  multiply,
  norm,
  rotation,
  scale,
  subtract,
  transpose,
} from '../../numeric/vec3.js';
import { type Experiment, referencePanel, type SweepGeometry } from '../experiment.js';
import { turnedAboutSample } from '../images/placement.js';
import { sweepWidth } from '../sweep-model.js';
import { crystalAlong, type CrystalBlock, DEVIATIONS_AT_A_KNOT, heldTo, type ScanBlock } from './crystal-block.js';
import {
  type BeamBlock,
  corrected,
  type DetectorBlock,
  detectorBlockFor,
  detectorTiltOf,
  UNMOVED_DETECTOR,
} from './instrument-blocks.js';

/** The places of an experiment's parts in the model's lists. */
interface Parts {
  beam: number;
  detector: number;
  crystal: number;
}

export interface Model {
  /** For each experiment: its geometry as the headers give it, its parts, and its scan's own block. */
  headers: readonly SweepGeometry[];
  parts: readonly Parts[];
  deviations: readonly ScanBlock[];
  beams: readonly BeamBlock[];
  detectors: readonly DetectorBlock[];
  crystals: readonly CrystalBlock[];
}

/** In degrees. */
const KNOT_SPACING = 15;
const MAX_KNOTS = 40;

const SHORT_DEGREES = 10;

/** Under 10° in all, the spots cannot tell a triclinic cell from errors in the detector's place. */
export const isShort = (headers: readonly SweepGeometry[]): boolean => sum(headers.map(sweepWidth)) < SHORT_DEGREES;

/** Whether the crystal is seen from sides at least 10° apart, in one sweep or in several shots. */
export function isSeenFromSeveralSides(headers: readonly SweepGeometry[]): boolean {
  const back = transpose(crystalToLab(headers[0], 0));
  const angleFromFirst = (header: SweepGeometry): number =>
    norm(rotationVector(multiply(crystalToLab(header, 0), back)));
  return !isShort(headers) || headers.some((header) => angleFromFirst(header) > SHORT_DEGREES * DEGREE);
}

/**
 * The experiments share one crystal, or have one each. Those whose headers state the same beam and detector share both. A beam
 * is not shared between places of the detector, as its tilt also takes up the errors of the arm.
 */
export function initialModel(headers: readonly SweepGeometry[], ...orientations: Mat3[]): Model {
  const keys = headers.map(({ detector, beam }) => JSON.stringify([detector, beam]));
  const instruments = [...new Set(keys)];
  const parts = keys.map((key, s) => {
    const instrument = instruments.indexOf(key);
    return { beam: instrument, detector: instrument, crystal: orientations.length > 1 ? s : 0 };
  });
  return {
    headers,
    parts,
    deviations: headers.map(() => []),
    beams: instruments.map(() => 0),
    detectors: instruments.map(() => UNMOVED_DETECTOR),
    crystals: orientations.map((orientation) => ({ orientation, rotations: [IDENTITY] })),
  };
}

/** Of a model of one crystal. The columns are a*, b* and c* in the crystal frame. */
export const orientationOf = ({ crystals }: Model): Mat3 => crystals[0].orientation;

/** For a model of one crystal. */
export const withOrientation = (model: Model, orientation: Mat3, rotations = model.crystals[0].rotations): Model => ({
  ...model,
  crystals: [{ orientation, rotations }],
});

export const withSymmetry = (model: Model, rotations: readonly Mat3[]): Model => ({
  ...model,
  crystals: model.crystals.map((crystal) => heldTo(crystal, rotations)),
});

/** The first experiment that has a given beam or detector. */
export const firstUserOf = ({ parts }: Model, kind: keyof Parts, block: number): number =>
  parts.findIndex((own) => own[kind] === block);

/** Gives each experiment of `model` the refined beam and detector of experiment `sources[s]` of another model. */
export function withInstrumentsOf(model: Model, other: Model, sources: readonly number[]): Model {
  const sourceOf = (kind: keyof Parts, block: number): number =>
    other.parts[sources[firstUserOf(model, kind, block)]][kind];
  return {
    ...model,
    beams: model.beams.map((_, i) => other.beams[sourceOf('beam', i)]),
    detectors: model.detectors.map((_, i) => other.detectors[sourceOf('detector', i)]),
  };
}

/** Moves one sweep's detector by a laboratory vector in millimetres, within its plane. */
export function withDetectorShift(model: Model, sweep: number, shift: Vec3): Model {
  const { fast, slow } = referencePanel(model.headers[sweep].detector);
  const extra = [dot(shift, fast), dot(shift, slow)];
  const { detector } = model.parts[sweep];
  const block = model.detectors[detector].map((value, i) => value + (extra[i] ?? 0));
  return { ...model, detectors: model.detectors.with(detector, block) };
}

/** How many knots each sweep has if the crystal may change as it turns. */
function knotCounts(headers: readonly SweepGeometry[]): number[] {
  const spacing = Math.max(KNOT_SPACING, sum(headers.map(sweepWidth)) / MAX_KNOTS);
  return headers.map((header) => {
    const spans = Math.round(sweepWidth(header) / spacing);
    return spans > 0 ? spans + 1 : Number(headers.length > 1);
  });
}

/** Lets each sweep turn a little from its stated mounting and, if `alongScan`, lets the crystal change as it turns. */
export function withDeviations(model: Model, alongScan: boolean): Model {
  const counts = alongScan ? knotCounts(model.headers) : model.headers.map(() => Number(model.headers.length > 1));
  const deviations = model.deviations.map((values, s) => {
    if (values.length === counts[s] * DEVIATIONS_AT_A_KNOT) return values;
    const middleKnot = Math.floor(values.length / DEVIATIONS_AT_A_KNOT / 2);
    return range(counts[s] * DEVIATIONS_AT_A_KNOT).map(
      (i) => values[middleKnot * DEVIATIONS_AT_A_KNOT + (i % DEVIATIONS_AT_A_KNOT)] ?? 0,
    );
  });
  return { ...model, deviations };
}

/**
 * The model over other scans, each of which has the instrument of one of its sweeps. The crystal is turned from
 * `orientation` by `turnAt`, which takes a frame position in that scan.
 */
export function withScans(
  model: Model,
  scans: readonly { sweep: number; header: SweepGeometry; turnAt(z: number): Mat3 }[],
): Model {
  const headers = scans.map(({ header }) => header);
  const deviations = knotCounts(headers).map((knots, s) =>
    range(knots).flatMap((knot) => {
      const share = knots > 1 ? knot / (knots - 1) : 0.5;
      return [...rotationVector(scans[s].turnAt(share * headers[s].scan.frames)), 0, 0, 0, 0, 0, 0];
    }),
  );
  const start = initialModel(headers, orientationOf(model));
  const sources = scans.map(({ sweep }) => sweep);
  return { ...withInstrumentsOf(start, model, sources), deviations };
}

function geometryOf({ headers, parts, detectors, beams }: Model, s: number): SweepGeometry {
  return corrected(headers[s], detectors[parts[s].detector], beams[parts[s].beam]);
}

/**
 * The model in which another ray, a unit vector in the laboratory, is the direct beam. Detector and crystal keep their
 * places relative to each other and to the axis, so the spots stay where they are and only their indices shift.
 */
export function withBeamAlong(model: Model, sweep: number, ray: Vec3): Model {
  const { beam, goniometer } = geometryOf(model, sweep);
  const { axis, mounting } = goniometer;
  const beamTilt = asin(dot(ray, axis)) - asin(dot(beam.direction, axis));
  // The headers fix the beam's azimuth about the axis, so everything else turns about the axis instead.
  const acrossAxis = (v: Vec3): Vec3 => subtract(v, scale(axis, dot(v, axis)));
  const swing = rotation(axis, atan2(dot(axis, cross(ray, beam.direction)), dot(acrossAxis(ray), beam.direction)));
  const beams = model.beams.map((tilt) => tilt + beamTilt);
  const detectors = model.detectors.map((_, i) => {
    const s = firstUserOf(model, 'detector', i);
    const swung = turnedAboutSample(geometryOf(model, s).detector, swing);
    return detectorBlockFor(model.headers[s], swung, beams[model.parts[s].beam]);
  });
  const inCrystalFrame = multiply(transpose(mounting), multiply(swing, mounting));
  const crystals = model.crystals.map((crystal) => ({
    ...crystal,
    orientation: multiply(inCrystalFrame, crystal.orientation),
  }));
  return { ...model, beams, detectors, crystals };
}

/** How far refinement has tilted things from the headers, in degrees. */
export interface Tilts {
  /** Towards the rotation axis. An origin that is off along the axis fits well once the beam is tilted to meet it. */
  beam: number;
  /** Relative to the beam. */
  detector: number;
}

export const tiltsOf = ({ beams, detectors }: Model): Tilts => ({
  beam: Math.max(...beams.map(Math.abs)) / DEGREE,
  detector: Math.max(...detectors.map(detectorTiltOf)) / DEGREE,
});

export const sweepOf = (model: Model, s: number): Experiment => ({
  geometry: geometryOf(model, s),
  crystal: crystalAlong(model.crystals[model.parts[s].crystal], model.deviations[s]),
});

/** Takes a vector from the crystal's frame to the laboratory's, at a frame position. */
export const crystalToLab = ({ goniometer, scan }: SweepGeometry, z: number): Mat3 =>
  multiply(rotation(goniometer.axis, (scan.start + z * scan.step) * DEGREE), goniometer.mounting);

export const sweepsOf = (model: Model): Experiment[] => model.headers.map((_, s) => sweepOf(model, s));
