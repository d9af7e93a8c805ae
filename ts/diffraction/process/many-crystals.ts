// Sweeps that are of different crystals: each is indexed alone, and merging then compares them.
import { AnalysisError } from '../../base/errors.js';
import { cellOfOrientation } from '../../crystal/unit-cell.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { sum } from '../../numeric/linalg.js';
import { inverse, type Mat3 } from '../../numeric/vec3.js';
import { percent } from '../../report/numbers.js';
import type { Sweep } from '../images/sweep.js';
import { knownLattice, sameLattice, type KnownLattice } from '../indexing/known-cell.js';
import type { IndexingResult } from '../result-schemas.js';
import { orientationAt, sweepWidth } from '../sweep-model.js';
import { type LearntImages, indexImages, learnImages } from './index-images.js';
import type { SweepOptions } from './options.js';

/** The sweeps of one crystal, or of all that were in the beam together. */
export interface Mount extends LearntImages {
  /** The places of its sweeps among those that were given. */
  places: number[];
}

/** In degrees. A narrower sweep is a screening shot, which needs the others to be indexed. */
const LEAST_WIDTH_ALONE = 2;
/** One crystal is seldom measured this many times over the same angles, at one wavelength. */
const REPEATS_OF_MANY = 3;

const canStandAlone = (sweeps: readonly Sweep[]): boolean =>
  sweeps.length > 1 && sweeps.every((sweep) => sweepWidth(sweep) >= LEAST_WIDTH_ALONE);

/** A search for one lattice in the sweeps of many crystals fails only slowly, so the headers are asked first. */
function lookLikeMany(sweeps: readonly Sweep[]): boolean {
  const settings = sweeps.map(({ scan, goniometer, beam }) =>
    JSON.stringify([scan.start, goniometer, beam.wavelength]),
  );
  return settings.some((setting) => settings.filter((other) => other === setting).length >= REPEATS_OF_MANY);
}

const basisOf = ({ indexing }: Mount): Mat3 => inverse(orientationAt(indexing.sweeps[0], 0));

export const nameOfSweep = (sweep: Sweep, place: number): string => `sweep ${place + 1} (${sweep.name})`;

/** The sweeps that do not show the commonest lattice by themselves are searched for it, and else left out. */
async function indexApart(
  context: AnalysisContext,
  stated: readonly Sweep[],
  index: (places: number[], known?: KnownLattice) => Promise<Mount | AnalysisError>,
  given?: KnownLattice,
): Promise<Mount[]> {
  const outcomes: (Mount | AnalysisError)[] = [];
  for (const place of stated.keys()) outcomes.push(await index([place], given));
  const isMount = (outcome: Mount | AnalysisError): outcome is Mount => !(outcome instanceof Error);
  const alikeTo = (mount: Mount): Mount[] =>
    outcomes.filter(isMount).filter((other) => sameLattice(basisOf(mount), basisOf(other)));
  const forms = outcomes.filter(isMount).map(alikeTo);
  if (forms.length === 0) throw outcomes[0];
  const commonest = forms.reduce((most, form) => (form.length > most.length ? form : most));
  const known = knownLattice(context.runtime, cellOfOrientation(inverse(basisOf(commonest[0]))), 'P');

  const mounts: Mount[] = [];
  for (const [place, first] of outcomes.entries()) {
    const isAlike = isMount(first) && commonest.includes(first);
    const outcome = isAlike || given ? first : await index([place], known);
    if (isMount(outcome) && (isAlike || !given)) mounts.push(outcome);
    else
      context.warn(
        `${nameOfSweep(stated[place], place)} is left out: ${isMount(first) ? "its cell is not the others'" : 'it could not be indexed'}.`,
      );
  }
  return mounts;
}

/** All the sweeps as one crystal's if they are, and otherwise each as its own. */
export async function indexMounts(
  context: AnalysisContext,
  stated: readonly Sweep[],
  options: SweepOptions,
  given?: KnownLattice,
): Promise<Mount[]> {
  const index = async (places: number[], known?: KnownLattice): Promise<Mount | AnalysisError> => {
    try {
      const images = await indexImages(
        context,
        places.map((place) => stated[place]),
        options,
        known,
      );
      return { ...(await learnImages(context, images, options, Boolean(known))), places };
    } catch (error) {
      if (error instanceof AnalysisError) return error;
      throw error;
    }
  };
  if (!(canStandAlone(stated) && lookLikeMany(stated))) {
    const together = await index([...stated.keys()], given);
    if (!(together instanceof Error)) return [together];
    if (!canStandAlone(stated)) throw together;
    context.note('the sweeps share no lattice, so each is taken for a crystal of its own');
  }
  return indexApart(context, stated, index, given);
}

/** `indexing` is the first's. */
export const joinedResults = (results: readonly IndexingResult[]): IndexingResult => ({
  ...results[0],
  spots: sum(results.map(({ spots }) => spots)),
  indexed: sum(results.map(({ indexed }) => indexed)),
  lattices: results.flatMap(({ lattices }) => lattices),
  sweeps: results.flatMap(({ sweeps }) => sweeps),
});

export const summaryOfMany = ({ spots, indexed, sweeps }: IndexingResult): string =>
  `${sweeps.length} sweeps, each indexed alone: ${spots} spots, ${indexed} indexed (${percent(indexed, spots)})\n`;
