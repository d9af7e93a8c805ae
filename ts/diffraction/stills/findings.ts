// What result.json says of the frames, the lattices and the geometry.
import { cellOfBasis } from '../../crystal/unit-cell.js';
import { sum } from '../../numeric/linalg.js';
import { atan2 } from '../../numeric/math.js';
import { DEGREE, cross, dot, multiply, norm } from '../../numeric/vec3.js';
import { beamCentreOf, detectorDistance, detectorNormal } from '../images/placement.js';
import type { StillsOutput } from '../merging/stills/merge-stills.js';
import { reciprocalPixel } from '../sweep-model.js';
import type { Lesson } from './blocks.js';
import type { MeasuredRun } from './measure-runs.js';
import type { ListedLattice } from './merge.js';
import { modelOf, stepped, sumOfEquations } from './refine-geometry.js';
import type { StillResult, StillsFindings } from './result-schemas.js';

/** In pixels: a beam that moves this far after the first stills spoils the integration of the later ones. */
const MOST_DRIFT = 1;

/** The geometry that all the run's stills give, one step on from that of its first blocks. */
function describeRun(
  { sweep, blocks }: MeasuredRun,
  { calibration, window }: Lesson,
  warn: (message: string) => void,
): StillsFindings['runs'][number] {
  const { geometry } = modelOf(stepped(calibration, sumOfEquations(blocks.map(({ equations }) => equations))));
  const { detector, beam } = geometry;
  const beamCentre = beamCentreOf(detector, beam.direction);
  const used = beamCentreOf(modelOf(calibration).geometry.detector, beam.direction);
  const drift = beamCentre && used ? norm([beamCentre[0] - used[0], beamCentre[1] - used[1], 0]) : 0;
  if (drift > MOST_DRIFT)
    warn(
      `${sweep.name}: the beam moves by ${drift.toFixed(1)} pixels after the first stills. Process the run in parts, with --frame-range.`,
    );
  const [normal, stated] = [detector, sweep.detector].map(detectorNormal);
  const { outwards, around } = calibration.errors;
  return {
    beamCentre: beamCentre ?? null,
    distance: detectorDistance(detector),
    detectorTilt: atan2(norm(cross(normal, stated)), dot(normal, stated)) / DEGREE,
    spotError: norm([outwards, around, 0]) / reciprocalPixel(geometry),
    mosaicity: window.rocking.spread / DEGREE,
    pointRadius: window.rocking.radius,
  };
}

/** `merged` has a crystal for each lattice. */
export function findingsOf(
  runs: readonly MeasuredRun[],
  lattices: readonly ListedLattice[],
  merged: StillsOutput['crystals'],
  warn: (message: string) => void,
): StillsFindings {
  const shots = runs.flatMap(({ blocks }) => blocks.flatMap((block) => block.shots));
  const frames = shots.map(({ counts }): StillResult => ({
    spots: counts.length,
    indexed: 0,
    lattices: 0,
    cell: null,
    basis: null,
  }));
  const used = lattices.flatMap(({ run, frame, batch, indexed, basis: primitive }, n) => {
    const { change, used: isUsed, scale, b, spread, pointRadius } = merged[n];
    const basis = multiply(change, primitive);
    const cell = cellOfBasis(basis);
    const still = frames[run.framesBefore + frame];
    if (still.lattices++ === 0) Object.assign(still, { cell, basis });
    still.indexed += indexed;
    const mosaicity = spread / DEGREE;
    return isUsed
      ? [{ frame: run.framesBefore + frame + 1, batch, indexed, cell, basis, scale, b, mosaicity, pointRadius }]
      : [];
  });
  return {
    spots: sum(frames.map(({ spots }) => spots)),
    hits: shots.filter(({ isHit }) => isHit).length,
    indexed: frames.filter((still) => still.lattices > 0).length,
    frames,
    lattices: used,
    runs: runs.flatMap((run) => (run.lesson ? [describeRun(run, run.lesson, warn)] : [])),
  };
}
