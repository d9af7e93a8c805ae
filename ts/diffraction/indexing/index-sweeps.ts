// From the spots of one crystal's sweeps to a refined model of the experiment.
import { AnalysisError } from '../../base/errors.js';
import type { BravaisLattice } from '../../crystal/bravais.js';
import type { UncertainCell } from '../../crystal/unit-cell.js';
import { indicesWhere, range, sum } from '../../numeric/linalg.js';
import { inverse, type Mat3 } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Experiment, SweepGeometry } from '../experiment.js';
import type { LatticeTrial } from '../result-schemas.js';
import { uncertainCellOf } from './cell-errors.js';
import { chooseLattice } from './choose-lattice.js';
import { assignEngine, normalEquationsEngine } from './engines.js';
import { blankFrames, closeFits } from './extend.js';
import type { AxisFinding, TwoThetaChoice } from './header-faults.js';
import type { KnownLattice } from './known-cell.js';
import { type LatticeFraction, reduced, withPointsAt } from './lattice-search.js';
import {
  isShort,
  type Model,
  orientationOf,
  sweepsOf,
  type Tilts,
  tiltsOf,
  withOrientation,
  withSymmetry,
} from './model.js';
import {
  countOf,
  type IndexedObservations,
  joined,
  type Observations,
  observe,
  sampleOf,
  searchedFrames,
  type SpotList,
  subset,
} from './observations.js';
import { type Fit, refine } from './refine.js';
import { type Found, searchForLattice } from './search.js';
import { assign, LEAST_SPOTS, misfittingSweep, solve } from './solution.js';
import { bySweep, knotsOnWholeSweep, spotsOfStretches, spotsOfSweeps, type Stretch } from './stretches.js';
import { withRefinedPanels } from './sweep-panels.js';

/** Its own `crystal` is that of its longest stretch. */
export interface IndexedSweep extends Experiment {
  /** The runs of frames between the crystal's jumps: usually one. Their knots span the whole sweep. */
  stretches: (Experiment & { first: number; end: number })[];
  /** 1 for each frame on which the crystal does not diffract, or fits no orientation. */
  blank: Uint8Array;
}

export interface Indexing {
  sweeps: IndexedSweep[];
  /** The most symmetric lattice that the spots' positions allow. */
  lattice: BravaisLattice;
  lattices: LatticeTrial[];
  /** Whether the cell is held to that lattice, as it is where the sweeps are too short to fix a triclinic one. */
  constrained: boolean;
  /** For each sweep, every indexed spot. */
  indexed: IndexedObservations[];
  /** For each sweep, the spots off ice rings that do not fit closely, and so may be another crystal's. */
  leftOver(): Observations[];
  /** The share of the spots off ice rings that are indexed. */
  fraction: number;
  /** See `Solution`. */
  evidence: number;
  rmsd: Fit['rmsd'];
  /** The spots that refinement used, and their residuals. */
  sample: { spots: IndexedObservations[]; residuals: Float64Array[] };
  /** How the rotation axis and the two-theta angle that won relate to the header's. */
  axis: AxisFinding;
  twoTheta: TwoThetaChoice;
  tilts: Tilts;
  /** Whether the symmetry of the spots' intensities confirms the origin of the indices. */
  originConfirmed: boolean;
  /** The mean cell, refined again while held to a symmetry. */
  refineCell(rotations: readonly Mat3[]): Promise<UncertainCell>;
  /** The same indexing in the larger cell whose reciprocal lattice also has points at that fraction. */
  withPointsAt(fraction: LatticeFraction): Promise<Indexing>;
}

interface Spots {
  lists: readonly SpotList[];
  /** For each sweep: all its spots, and those off ice rings. */
  all: Observations[];
  offIce: Observations[];
}

const REFINEMENT_SPOTS = 6000;

const placesOffIce = ({ source }: Observations, { ice }: SpotList): number[] =>
  indicesWhere(source.length, (n) => !ice?.[source[n]]);

function requireEverySweepFits(indexed: readonly number[], spots: readonly Observations[]): void {
  const found = spots.map(({ source }) => source.length);
  const s = misfittingSweep(indexed, found);
  if (s >= 0)
    throw new AnalysisError(
      `sweep ${s + 1} does not fit the lattice of the others (${indexed[s]} of ${found[s]} spots). If it is another crystal, or its goniometer angles are wrong, process it alone and join the results with "isobit merge".`,
    );
}

function indexedSweeps(
  headers: readonly SweepGeometry[],
  model: Model,
  stretches: readonly Stretch[],
  blank: readonly Uint8Array[],
): IndexedSweep[] {
  const refined = sweepsOf(model).map((own, i) => {
    const { sweep, first, end } = stretches[i];
    const { scan } = headers[sweep];
    return {
      geometry: { ...own.geometry, scan },
      crystal: { knots: knotsOnWholeSweep(own, stretches[i], scan.frames) },
      first,
      end,
    };
  });
  return bySweep(refined, stretches).map((own, s) => {
    const { geometry, crystal } = own.reduce((best, next) =>
      next.end - next.first > best.end - best.first ? next : best,
    );
    return { geometry, crystal, stretches: own, blank: blank[s] };
  });
}

/** Chooses the Bravais lattice, refines for the last time, and indexes every spot. */
export async function finishIndexing(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  spots: Spots,
  found: Found,
  start: Model,
): Promise<Indexing> {
  const { stretches } = found;
  const sample = spotsOfStretches(sampleOf(spots.offIce, REFINEMENT_SPOTS), stretches);
  const { lattice, trials } = await chooseLattice(runtime, start, (await assign(runtime, start, sample)).indexed);
  const constrained = isShort(headers);
  const model = constrained ? (await solve(runtime, withSymmetry(start, lattice.rotations), sample, 2)).model : start;
  const used = (await assign(runtime, model, sample)).indexed;
  const fit = await refine(runtime, model, used, 1);
  await runtime.checkpoint('indexing', assignEngine, { hkl: used[0].hkl });
  await runtime.checkpoint('geometry refinement', normalEquationsEngine, { residuals: fit.residuals[0] });

  const everySpot = spotsOfStretches(spots.all, stretches);
  const assignment = await assign(runtime, fit.model, everySpot);
  const indexed = spotsOfSweeps(assignment.indexed, stretches);
  const indexedOffIce = indexed.map((own, s) => placesOffIce(own, spots.lists[s]).length);
  requireEverySweepFits(indexedOffIce, spots.offIce);
  const isClose = closeFits(assignment);
  const searched = range(headers.length).map((s) => searchedFrames(spots.lists[s], headers[s].scan.frames));

  return {
    sweeps: indexedSweeps(headers, fit.model, stretches, blankFrames(isClose, everySpot, stretches, searched)),
    lattice,
    lattices: trials,
    constrained,
    indexed,
    leftOver() {
      const loose = everySpot.map((own, i) =>
        subset(
          own,
          indicesWhere(isClose[i].length, (n) => !isClose[i][n]),
        ),
      );
      return spotsOfSweeps(loose, stretches).map((own, s) => subset(own, placesOffIce(own, spots.lists[s])));
    },
    fraction: sum(indexedOffIce) / countOf(spots.offIce),
    evidence: found.solution.evidence,
    rmsd: fit.rmsd,
    sample: { spots: spotsOfSweeps(used, stretches), residuals: bySweep(fit.residuals, stretches).map(joined) },
    axis: found.axis,
    twoTheta: found.twoTheta,
    tilts: tiltsOf(fit.model),
    originConfirmed: found.originConfirmed,
    refineCell: async (rotations) =>
      uncertainCellOf(await refine(runtime, withSymmetry(fit.model, rotations), used, 2)),
    withPointsAt(fraction) {
      const orientation = withPointsAt(orientationOf(fit.model), fraction);
      return finishIndexing(
        runtime,
        headers,
        spots,
        found,
        withOrientation(fit.model, orientation, start.crystals[0].rotations),
      );
    },
  };
}

/** Throws an AnalysisError rather than give a lattice that may be wrong. */
export async function indexSweeps(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  lists: readonly SpotList[],
  known?: KnownLattice,
): Promise<Indexing> {
  const all = lists.map((list, s) => observe(list, headers[s].scan.frames));
  const offIce = all.map((spots, s) => subset(spots, placesOffIce(spots, lists[s])));
  if (countOf(offIce) < LEAST_SPOTS)
    throw new AnalysisError(`${countOf(offIce)} spots are too few to index: at least ${LEAST_SPOTS} are needed`);
  const found = await searchForLattice({ runtime, headers, spots: offIce, known });
  const model = await withRefinedPanels(runtime, found.solution.model, offIce, found.stretches);
  const orientation = inverse(reduced(inverse(orientationOf(model))));
  return finishIndexing(runtime, headers, { lists, all, offIce }, found, withOrientation(model, orientation));
}
