// What `process` reports of spots, geometry and integration.
import { cellOfOrientation } from '../../crystal/unit-cell.js';
import { indicesWhere, square, sum } from '../../numeric/linalg.js';
import { rotationVector } from '../../numeric/rotation-vectors.js';
import { DEGREE, inverse, multiply, norm } from '../../numeric/vec3.js';
import { beamCentreOf, detectorDistance } from '../images/placement.js';
import { misorientation } from '../indexing/further-lattices.js';
import type { IndexedSweep } from '../indexing/index-sweeps.js';
import { countOf } from '../indexing/observations.js';
import type { RockingWidth } from '../integrated.js';
import type { LearntLattice, SweepIntegration } from '../integration/integrate-sweeps.js';
import { panelShifts } from '../panels/motions.js';
import type { IndexingResult, SweepResult } from '../result-schemas.js';
import { orientationAt } from '../sweep-model.js';
import type { LearntImages } from './index-images.js';

function jumpsOf({ stretches }: IndexedSweep): SweepResult['jumps'] {
  return stretches.slice(1).map((after, i) => {
    const turn = multiply(orientationAt(after, after.first), inverse(orientationAt(stretches[i], after.first)));
    return { frame: after.first + 1, angle: norm(rotationVector(turn)) / DEGREE };
  });
}

/** In degrees, at 3 Å. */
const mosaicityOf = ({ spread, radius }: RockingWidth): number =>
  Math.sqrt(square(spread) + square(3 * radius)) / DEGREE;

/** How many of a sweep's spots some lattice indexes. */
function indexedByAny(lattices: readonly LearntLattice[], s: number, spots: number): number {
  const isIndexed = new Uint8Array(spots);
  for (const { indexing } of lattices) for (const spot of indexing.indexed[s].source) isIndexed[spot] = 1;
  return sum(isIndexed);
}

export function indexingResult(
  { sweeps: headers, scans, spots, indexing, enlargement, lattices: crystals }: LearntImages,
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
      indexed: indexedByAny(crystals, s, spots[s].count),
      iceRings: spots[s].iceRings,
      blankFrames: indicesWhere(scan.frames, (frame) => sweep.blank[frame] && headers[s].frames[frame]).map(
        (frame) => frame + 1,
      ),
      jumps: jumpsOf(sweep),
      beamCentre: beamCentreOf(detector, beam.direction) ?? null,
      distance: detectorDistance(detector),
      panels: panelShifts(headers[s].detector, detector),
      rotationAxis: goniometer.axis,
      orientation: orientationAt(sweep, scan.frames / 2),
      mosaicity: mosaicityOf(rocking),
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
    lattices: crystals.map(({ indexing: own }, n) => {
      const orientation = orientationAt(own.sweeps[0], own.sweeps[0].geometry.scan.frames / 2);
      return {
        cell: cellOfOrientation(orientation),
        orientation,
        misorientation: n === 0 ? 0 : misorientation(indexing, own),
        indexed: countOf(own.indexed),
        mosaicity: mosaicityOf(integrations[n * sweeps.length].rocking),
      };
    }),
    sweeps,
  };
}
