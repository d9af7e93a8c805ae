// Indexes from the header's beam centre and, where there is reason to doubt it, from the pre-scan's.
import { AnalysisError } from '../../base/errors.js';
import { square } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { beamCentreOf, withBeamCentre } from '../images/placement.js';
import { type Indexing, indexSweeps } from '../indexing/index-sweeps.js';
import type { KnownLattice } from '../indexing/known-cell.js';
import type { SpotList } from '../indexing/observations.js';

type Centre = readonly number[];

/** In pixels; Infinity if the beam misses the detector's plane. */
export function distanceFromBeam({ detector, beam }: SweepGeometry, [x, y]: Centre): number {
  const centre = beamCentreOf(detector, beam.direction);
  return centre ? Math.sqrt(square(centre[0] - x) + square(centre[1] - y)) : Infinity;
}

/** Indexing finds its own way from this far off, and a lopsided background misleads the pre-scan by as much. */
const NEAR = 12;

/** The header's centre is kept unless another gives this much more evidence. */
const MARGIN = 1.02;

const isBetter = (other: Indexing, best: Indexing): boolean =>
  other.originConfirmed || other.evidence > MARGIN * best.evidence;

/** `centres` are the candidates for the first sweep, the likeliest first. */
export async function indexFromBestCentre(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  spots: readonly SpotList[],
  centres: readonly Centre[],
  known?: KnownLattice,
): Promise<Indexing> {
  const attempt = (sweeps: readonly SweepGeometry[]): Promise<Indexing | AnalysisError> =>
    indexSweeps(runtime, sweeps, spots, known).catch((error) =>
      error instanceof AnalysisError ? error : Promise.reject(error),
    );
  let best = await attempt(headers);
  for (const centre of centres.slice(0, 2)) {
    if (!(best instanceof Error) && best.originConfirmed) break;
    const settled = best instanceof Error ? undefined : best.sweeps[0].geometry;
    if (distanceFromBeam(settled ?? headers[0], centre) < (settled ? NEAR : 3)) break;
    const sameDetector = (header: SweepGeometry): boolean =>
      JSON.stringify(header.detector) === JSON.stringify(headers[0].detector);
    const other = await attempt(
      headers.map((header) =>
        sameDetector(header)
          ? { ...header, detector: withBeamCentre(header.detector, centre, header.beam.direction) }
          : header,
      ),
    );
    if (!(other instanceof Error) && (best instanceof Error || isBetter(other, best))) best = other;
    if (!(best instanceof Error)) break;
  }
  if (best instanceof Error) throw best;
  return best;
}
