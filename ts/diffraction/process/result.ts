// What `process` reports of spots, geometry and integration.
import { indicesWhere, square, sum } from '../../numeric/linalg.js';
import { DEGREE, type Mat3, type Vec3, inverse, multiply, norm } from '../../numeric/vec3.js';
import type { SweepSummary } from '../images/commands/common.js';
import { beamCentreOf, detectorDistance } from '../images/placement.js';
import type { LatticeTrial } from '../indexing/choose-lattice.js';
import type { AxisChoice, TwoThetaChoice } from '../indexing/header-faults.js';
import type { IndexedSweep } from '../indexing/index-sweeps.js';
import { rotationVector } from '../indexing/model.js';
import type { SweepIntegration } from '../integration/integrate-sweeps.js';
import type { IntegratedOutput } from '../merging/merge-integrated.js';
import { orientationAt } from '../sweep-model.js';
import type { LearntImages } from './index-images.js';

/** What the pre-scan found, if it ran. */
export type Scan = SweepSummary['prescan'];

export interface SweepResult {
  prescan: Scan;
  frames: number;
  /** Long sweeps are searched for spots only in part. */
  framesSearched: number;
  spots: number;
  indexed: number;
  /** The spacings in Å of the ice rings that the spots show. */
  iceRings: number[];
  /** The frames, counted from 1, on which the crystal does not diffract or fits no orientation. They are left out. */
  blankFrames: number[];
  /** The first frame after each jump of the crystal, counted from 1, and the angle of the jump in degrees. */
  jumps: { frame: number; angle: number }[];
  /** As refined, in pixels; null if the beam never meets the detector's plane. */
  beamCentre: [number, number] | null;
  /** Millimetres. */
  distance: number;
  rotationAxis: Vec3;
  /** The columns are a*, b* and c* of the primitive reduced cell in the crystal frame, at mid-sweep. */
  orientation: Mat3;
  /** The rocking curve's standard deviation at 3 Å, in degrees. */
  mosaicity: number;
  /** The standard deviation of a spot halfway to the edge, in pixels. */
  spotSize: number;
  /** The resolution to which it was integrated. */
  dMin: number;
  predicted: number;
}

export interface IndexingResult {
  spots: number;
  indexed: number;
  indexing: {
    /** x and y in pixels, z in frames. */
    rmsd: [number, number, number];
    /** How the rotation axis that won relates to the header's. */
    axis: AxisChoice;
    twoTheta: TwoThetaChoice;
    /** How far refinement tilted the detector from its stated place, in degrees. */
    detectorTilt: number;
    /** Whether the symmetry of the spots' intensities confirms the origin of the indices. */
    originConfirmed: boolean;
    /** How many times larger the cell is than that of the found spots, for reflections that only integration shows. */
    enlargement: number;
    /** The lattices tried against the spots' positions, from the most symmetric to the one that fits. */
    lattices: LatticeTrial[];
  };
  sweeps: SweepResult[];
}

export type SweepsResult = IntegratedOutput['result'] & IndexingResult;

function jumpsOf({ stretches }: IndexedSweep): SweepResult['jumps'] {
  return stretches.slice(1).map((after, i) => {
    const turn = multiply(orientationAt(after, after.first), inverse(orientationAt(stretches[i], after.first)));
    return { frame: after.first + 1, angle: norm(rotationVector(turn)) / DEGREE };
  });
}

export function indexingResult(
  { sweeps: headers, scans, spots, indexing, enlargement }: LearntImages,
  integrations: readonly SweepIntegration[],
): IndexingResult {
  const sweeps = indexing.sweeps.map((sweep, s): SweepResult => {
    const { detector, beam, goniometer, scan } = sweep.geometry;
    const { rocking, sizes, dMin, reflections } = integrations[s];
    return {
      prescan: scans[s],
      frames: scan.frames,
      framesSearched: sum(spots[s].runs.map(([first, end]) => end - first)),
      spots: spots[s].count,
      indexed: indexing.indexed[s].source.length,
      iceRings: spots[s].iceRings,
      blankFrames: indicesWhere(scan.frames, (frame) => sweep.blank[frame] && headers[s].frames[frame]).map(
        (frame) => frame + 1,
      ),
      jumps: jumpsOf(sweep),
      beamCentre: beamCentreOf(detector, beam.direction) ?? null,
      distance: detectorDistance(detector),
      rotationAxis: goniometer.axis,
      orientation: orientationAt(sweep, scan.frames / 2),
      mosaicity: Math.sqrt(square(rocking.spread) + square(3 * rocking.radius)) / DEGREE,
      spotSize: Math.sqrt(sizes.across[4] * sizes.along[4]),
      dMin,
      predicted: reflections,
    };
  });
  const { rmsd, axis, twoTheta, tilts, originConfirmed, lattices } = indexing;
  return {
    spots: sum(sweeps.map((sweep) => sweep.spots)),
    indexed: sum(sweeps.map((sweep) => sweep.indexed)),
    indexing: { rmsd, axis, twoTheta, detectorTilt: tilts.detector, originConfirmed, enlargement, lattices },
    sweeps,
  };
}
