// What `process` reports of spots, geometry and integration.
import { indicesWhere, square, sum } from '../../numeric/linalg.js';
import { rotationVector } from '../../numeric/rotation-vectors.js';
import { DEGREE, inverse, multiply, norm } from '../../numeric/vec3.js';
import { beamCentreOf, detectorDistance } from '../images/placement.js';
import type { IndexedSweep } from '../indexing/index-sweeps.js';
import type { SweepIntegration } from '../integration/integrate-sweeps.js';
import type { IndexingResult, SweepResult } from '../result-schemas.js';
import { orientationAt } from '../sweep-model.js';
import type { LearntImages } from './index-images.js';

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
