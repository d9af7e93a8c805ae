// One step of a search: the best place for one more copy, and how it compares with its nulls and rivals.
import type { SpaceGroup } from '../../crystal/space-group.js';
import { Random } from '../../numeric/random.js';
import type { NullTest } from '../result-schemas.js';
import {
  byGain,
  isOriented,
  type Candidate,
  type Step,
  LEAST_GAIN,
  LEAST_ORIENTATION_Z,
  LEAST_PLACE_Z,
  FIRM_NULL,
} from './acceptance.js';
import { CopySearch, type SearchContext } from './copy-search.js';
import type { Depth } from './depth.js';
import type { Orientation } from './rotation.js';
import type { Copy, SearchBody } from './search-body.js';

export interface StepRequest {
  component: SearchBody;
  /** The copies beside which it is sought. */
  placed: readonly Copy[];
  /** They share a point group. Beside a placed copy there is only one. */
  groups: readonly SpaceGroup[];
  /** These stand in for a rotation search. */
  orientations?: readonly Orientation[];
}

/** So many poses are refined at the step's resolution, and so many of those again at the finest. */
const SHORTLIST = 16;
const FINALISTS = 4;
/** Keeps the nulls' random numbers apart from all others of the run. */
const NULL_PURPOSE = 62;

const bestIn = (group: SpaceGroup, ranked: readonly Candidate[]): Candidate | undefined =>
  ranked.find((candidate) => candidate.group === group);

/** The best of all, and each group's best too, so that the groups can be compared. */
function shortlistOf(found: readonly Candidate[], groups: readonly SpaceGroup[]): Candidate[] {
  const ranked = found.toSorted(byGain);
  const leaders = groups.flatMap((group) => bestIn(group, ranked) ?? []);
  return [...new Set([...ranked.slice(0, SHORTLIST), ...leaders])];
}

async function findCandidates(copy: CopySearch, request: StepRequest, progress: (done: number) => void): Promise<Step> {
  const { groups } = request;
  progress(0);
  const orientations = await copy.orientations(groups, request.orientations);

  const found: Candidate[] = [];
  for (const [n, group] of groups.entries()) {
    progress(1 + n);
    found.push(...(await copy.translations(group, orientations)));
  }

  const refined = await copy.improve(groups, shortlistOf(found, groups), 'coarse');
  const byGroup = groups.map((group) => ({ group, gain: bestIn(group, refined)?.gain ?? 0 }));
  const candidates = await copy.improve(groups, refined.slice(0, FINALISTS), 'fine');
  return { candidates, orientations, byGroup, clashingZ: copy.packing.clashingZ };
}

/** A null that falls short by less than this share is drawn afresh with many replicates, as a few give a rough z. */
const CLOSE_CALL = 0.45;

const isCloseCall = ({ z }: NullTest, least: number): boolean => z < least && z > (1 - CLOSE_CALL) * least;

/** Only a pose whose orientation stands out is worth testing for its place. */
async function testBest(copy: CopySearch, step: Step, random: Random): Promise<Step> {
  const [best] = step.candidates;
  let orientationTest = await copy.testOrientation(best, random);
  if (best.gain >= LEAST_GAIN && isCloseCall(orientationTest, LEAST_ORIENTATION_Z))
    orientationTest = await copy.testOrientation(best, random, FIRM_NULL.replicates);
  const tested = { ...step, orientationTest };
  if (!isOriented(tested)) return tested;
  let placeTest = await copy.testPlace(best, random);
  if (placeTest && isCloseCall(placeTest, LEAST_PLACE_Z))
    placeTest = await copy.testPlace(best, random, FIRM_NULL.replicates);
  return { ...tested, placeTest, rival: await copy.findRival(best) };
}

export async function searchStep(search: SearchContext, request: StepRequest, depth: Depth): Promise<Step> {
  const { context } = search;
  const { component, placed, groups } = request;
  const progress = (done: number): void =>
    context.progress(`search for copy ${placed.length + 1}`, done, groups.length + 2);
  const copy = new CopySearch(search, component, placed, depth);
  try {
    const step = await findCandidates(copy, request, progress);
    if (!step.candidates.length) return step;
    progress(groups.length + 1);
    return await testBest(copy, step, new Random(context.seed, placed.length, NULL_PURPOSE));
  } finally {
    await copy.close();
  }
}
