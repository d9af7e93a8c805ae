// What result.json says of the frames, the lattices and the geometry.
import { cellOfBasis } from '../../crystal/unit-cell.js';
import { sum } from '../../numeric/linalg.js';
import { atan2 } from '../../numeric/math.js';
import { DEGREE, cross, dot, multiply, norm } from '../../numeric/vec3.js';
import type { SweepGeometry } from '../experiment.js';
import { beamCentreOf, detectorDistance, detectorNormal } from '../images/placement.js';
import type { StillsOutput } from '../merging/stills/merge-stills.js';
import { panelShifts } from '../panels/motions.js';
import { reciprocalPixel } from '../sweep-model.js';
import type { Lesson } from './blocks.js';
import type { MeasuredRun } from './measure-runs.js';
import type { ListedLattice } from './merge.js';
import { isHit } from './placed-spots.js';
import { modelOf, stepped } from './refine-geometry.js';
import type { StillResult, StillsFindings } from './result-schemas.js';
import { commonEquations } from './whole-run.js';

type RunResult = StillsFindings['runs'][number];

const placeOf = ({ detector, beam }: SweepGeometry): Pick<RunResult, 'beamCentre' | 'distance'> => ({
  beamCentre: beamCentreOf(detector, beam.direction) ?? null,
  distance: detectorDistance(detector),
});

/** The geometry is one step on from that of integration, by the equations of all the run's stills. */
function describeRun({ sweep, blocks, framesBefore }: MeasuredRun, { calibration, window }: Lesson): RunResult {
  const { geometry } = modelOf(stepped(calibration, commonEquations(blocks)));
  const [normal, stated] = [geometry.detector, sweep.detector].map(detectorNormal);
  const { outwards, around } = calibration.errors;
  const moves = blocks.flatMap(({ own, shots }): RunResult['moves'] => {
    const first = framesBefore + shots[0].frame + 1;
    return own ? [{ frames: [first, first + shots.length - 1], ...placeOf(modelOf(own.calibration).geometry) }] : [];
  });
  return {
    ...placeOf(geometry),
    detectorTilt: atan2(norm(cross(normal, stated)), dot(normal, stated)) / DEGREE,
    panels: panelShifts(sweep.detector, geometry.detector),
    moves,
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
    hits: shots.filter(isHit).length,
    indexed: frames.filter((still) => still.lattices > 0).length,
    frames,
    lattices: used,
    runs: runs.flatMap((run) => (run.lesson ? [describeRun(run, run.lesson)] : [])),
  };
}
