// What `process` reports of spots, geometry and integration.
import { square, sum } from '../../runtime/linalg.js';
import { DEGREE, type Mat3, type Vec3 } from '../../runtime/vec3.js';
import type { SweepSummary } from '../images/commands/common.js';
import { beamCentreOf, detectorDistance } from '../images/placement.js';
import type { AxisChoice, Indexing, LatticeTrial } from '../indexing/index-sweeps.js';
import type { SweepIntegration } from '../integration/integrate-sweeps.js';
import type { IntegratedOutput } from '../merging/merge-integrated.js';
import { orientationAt } from '../sweep-model.js';
import type { SearchedSpots } from './spot-search.js';

/** What the pre-scan found, if it ran. */
export type Scan = SweepSummary['prescan'];

export interface SweepResult {
  prescan: Scan;
  frames: number;
  /** Long sweeps are searched for spots only in part. */
  framesSearched: number;
  spots: number;
  indexed: number;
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
    /** The lattices tried against the spots' positions, from the most symmetric to the one that fits. */
    lattices: LatticeTrial[];
  };
  sweeps: SweepResult[];
}

export type SweepsResult = IntegratedOutput['result'] & IndexingResult;

export function indexingResult(
  scans: readonly Scan[],
  spots: readonly SearchedSpots[],
  indexing: Indexing,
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
  const { rmsd, axis, lattices } = indexing;
  return {
    spots: sum(sweeps.map((sweep) => sweep.spots)),
    indexed: sum(sweeps.map((sweep) => sweep.indexed)),
    indexing: { rmsd, axis, lattices },
    sweeps,
  };
}
