// From frames to an indexed lattice and learnt profiles. Each step can show that an earlier one must be taken again.
import type { AnalysisContext } from '../../job/analysis.js';
import { scanIfAsked } from '../images/commands/common.js';
import type { FindSpotsOptions } from '../images/find-spots.js';
import type { Devices } from '../images/frames.js';
import type { SweepSummary } from '../images/result-schemas.js';
import type { Sweep } from '../images/sweep.js';
import { withFurtherLattices } from '../indexing/further-lattices.js';
import { withTwoTheta } from '../indexing/header-faults.js';
import type { IndexedSweep, Indexing } from '../indexing/index-sweeps.js';
import type { KnownLattice } from '../indexing/known-cell.js';
import { type LearntLattice, predictNeighbours } from '../integration/integrate-sweeps.js';
import type { IntegrationOptions } from '../integration/integrator.js';
import { learnSweep, type LearntSweep } from '../integration/learn.js';
import { findWeakSublattice } from '../integration/weak-sublattice.js';
import { indexFromBestCentre } from './beam-search.js';
import { type SearchedSpots, searchSpots } from './spot-search.js';

type Options = FindSpotsOptions &
  IntegrationOptions & { allSpots?: boolean; prescan?: boolean; dMin?: number; maxLattices?: number };

/** Each list has an entry for each sweep. */
/** What the pre-scan found, if it ran. */
export type Scan = SweepSummary['prescan'];

export interface IndexedImages {
  /** With the pre-scan's masks. */
  sweeps: Sweep[];
  scans: Scan[];
  spots: SearchedSpots[];
  indexing: Indexing;
}

export interface LearntImages extends IndexedImages, LearntLattice {
  /** The one of `indexing` and `learnt`, and then any others that the spots show. */
  lattices: LearntLattice[];
  /** How many times larger the cell is than that of the found spots, for reflections that only integration shows. */
  enlargement: number;
  /** The relative intensity of such reflections between the points of a cell that the user gave, if there are any. */
  strengthLeftOut?: number;
}

/** The cell is enlarged at most this many times over. */
const MOST_ENLARGEMENTS = 3;
const MOST_LATTICES = 4;

async function searchAndIndex(
  context: AnalysisContext & Devices,
  headers: readonly Sweep[],
  options: Options,
  known?: KnownLattice,
): Promise<IndexedImages> {
  const sweeps: Sweep[] = [];
  const scans: Scan[] = [];
  const spots: SearchedSpots[] = [];
  for (const header of headers) {
    const [sweep, scan] = await scanIfAsked(context, header, options.prescan ?? true);
    sweeps.push(sweep);
    scans.push(scan);
    if (options.allSpots) context.store?.keep();
    spots.push(await searchSpots(context, sweep, options));
  }
  context.progress('indexing');
  const centres = scans[0]?.beamCentres.map(({ x, y }) => [x, y]) ?? [];
  return { sweeps, scans, spots, indexing: await indexFromBestCentre(context.runtime, sweeps, spots, centres, known) };
}

const isDisturbed = ({ stretches, blank }: IndexedSweep): boolean => stretches.length > 1 || blank.includes(1);

export async function indexImages(
  context: AnalysisContext,
  headers: readonly Sweep[],
  options: Options,
  known?: KnownLattice,
): Promise<IndexedImages> {
  const first = await searchAndIndex(context, headers, options, known);
  const { twoTheta, sweeps } = first.indexing;
  // Only spots from every frame show just where a crystal jumps or leaves the beam, and where ice lies.
  const needsAllSpots = first.spots.some(
    ({ runs, iceRings }, s) => runs.length > 1 && (isDisturbed(sweeps[s]) || iceRings.length > 0),
  );
  // The shadow and the ice rings were sought around a beam that is elsewhere, if two-theta has the other sign.
  if (!needsAllSpots && twoTheta === 'as given') return first;
  const corrected = headers.map((header) => withTwoTheta(header, twoTheta));
  const allSpots = options.allSpots || needsAllSpots;
  const second = await searchAndIndex({ ...context, warn() {} }, corrected, { ...options, allSpots }, known);
  return { ...second, indexing: { ...second.indexing, twoTheta } };
}

async function learnSweeps(
  context: AnalysisContext,
  { sweeps, spots }: IndexedImages,
  indexing: Indexing,
  options: Options,
  others: readonly LearntLattice[] = [],
): Promise<LearntSweep[]> {
  const learnt: LearntSweep[] = [];
  for (const [s, sweep] of sweeps.entries())
    learnt.push(
      await learnSweep(context, sweep, spots[s], indexing, s, options, (run) =>
        predictNeighbours(context.runtime, others, s, run),
      ),
    );
  return learnt;
}

/** Learns the profiles, and enlarges the cell for as long as they show reflections between its lattice points. */
async function learnFirstLattice(
  context: AnalysisContext,
  images: IndexedImages,
  options: Options,
  isCellGiven: boolean,
): Promise<Omit<LearntImages, 'lattices'>> {
  const counts = images.indexing.indexed.map(({ source }) => source.length);
  const richest = counts.indexOf(Math.max(...counts));
  let { indexing } = images;
  let enlargement = 1;
  for (let round = 0; ; round++) {
    const learnt = await learnSweeps(context, images, indexing, options);
    const weak =
      round < MOST_ENLARGEMENTS &&
      (await findWeakSublattice(context.runtime, indexing.sweeps[richest], indexing.indexed[richest], learnt[richest]));
    if (!weak) return { ...images, indexing, learnt, enlargement };
    if (isCellGiven) return { ...images, indexing, learnt, enlargement, strengthLeftOut: weak.strength };
    indexing = await indexing.withPointsAt(weak.fraction);
    enlargement *= weak.fraction.prime;
  }
}

/** Learns the profiles of the lattice that is indexed, and then indexes and learns any others. */
export async function learnImages(
  context: AnalysisContext & Devices,
  images: IndexedImages,
  options: Options,
  isCellGiven: boolean,
): Promise<LearntImages> {
  const first = await learnFirstLattice(context, images, options, isCellGiven);
  // The spots of another crystal could not tell which way an enlarged cell lies.
  const most = first.enlargement > 1 ? 1 : (options.maxLattices ?? MOST_LATTICES);
  const lattices: LearntLattice[] = [{ indexing: first.indexing, learnt: first.learnt }];
  for (const indexing of (await withFurtherLattices(context.runtime, first.indexing, images.spots, most)).slice(1))
    lattices.push({ indexing, learnt: await learnSweeps(context, images, indexing, options, lattices) });
  if (lattices.length > 1) context.store?.keep();
  return { ...first, lattices };
}
