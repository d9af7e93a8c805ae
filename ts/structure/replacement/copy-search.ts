// The operations of the search for one copy: rotation and translation functions, refinement, nulls and rivals.
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { IDENTITY, type Mat3 } from '../../numeric/vec3.js';
import type { Mirror } from '../../runtime/copies.js';
import type { Pose } from '../placement/body.js';
import { spareStrength } from '../placement/joint.js';
import { nullTest } from '../placement/null-test.js';
import { angleBetween, cartesianRotations, randomRotation } from '../placement/orientations.js';
import { Target, inGroup, truncate, type Normalised } from '../placement/target.js';
import { searchTranslations } from '../placement/translation.js';
import { bestPlaces, gainToBeat, randomPlaces, screwVariants } from '../placement/wrong-places.js';
import type { NullTest } from '../result-schemas.js';
import { byGain, type Candidate, type Rival } from './acceptance.js';
import { orientationCount, type Depth } from './depth.js';
import { OVERLAID, Packing, UNREFINED_ALLOWANCE } from './packing.js';
import { searchRotations, type Orientation } from './rotation.js';
import type { Copy, SearchBody } from './search-body.js';
import type { PseudoTranslation } from './translational-ncs.js';

/** What all steps of a search share. */
export interface SearchContext {
  context: AnalysisContext;
  /** Holds the components' arrays on further devices. */
  mirror: Mirror;
  /** The data, to the resolution at which solutions are judged. */
  normalised: Normalised;
  /** The share of a trace that may clash. */
  mostClashes: number;
  /** With this, `normalised` is without its modulation, and `measured` has the data as they are. */
  pairing?: { translation: PseudoTranslation; measured: Normalised };
}

/** Poses are only scored and then refined at the step's own resolution, and last at that where solutions are judged. */
export type Stage = 'scoring' | 'coarse' | 'fine';
const REFINEMENT_STEPS: Record<Stage, number> = { scoring: 0, coarse: 10, fine: 12 };
/** A pose's refinement ends when a step gains less log-likelihood than this. */
const TOLERANCE = 0.1;
/** So many peaks of each orientation's translation function are scored. */
const TRANSLATION_PEAKS = 2;
/** Poses have come together if they are within this angle in radians, and their gains within this share and margin. */
const SAME_POSE = { angle: 0.05, share: 0.02, margin: 2 };
/** Each null has this many poses. */
const REPLICATES = 12;
/** A null's √(2·gain) is taken to scatter at least this much, as a few replicates can agree by chance. */
const LEAST_DEVIATION = 0.5;
/** A pose that scatters nothing leaves the likelihood of the copies already placed. */
export const ABSENT: Pose = { rotation: IDENTITY, centre: [0, 0, 0], strength: 0, rms: 1 };

/** The likelihood in one group and to one resolution. `baseline` is its value for the copies already placed. */
interface Likelihood {
  target: Target;
  baseline: number;
}

type Refined = Pick<Candidate, 'pose' | 'gain'>;

const poseOf = ({ pose }: Refined): Pose => pose;
/** On this scale the gains of wrong poses are about normal. */
const rootOfTwice = (gain: number): number => Math.sqrt(2 * Math.max(gain, 0));

function isSamePose(better: Candidate, other: Candidate, symmetry: readonly Mat3[]): boolean {
  if (better.group !== other.group) return false;
  const hasSameGain = better.gain - other.gain < SAME_POSE.margin + SAME_POSE.share * other.gain;
  return hasSameGain && angleBetween(better.pose.rotation, other.pose.rotation, symmetry) < SAME_POSE.angle;
}

/** Poses that have come together count once, with the z-scores of the start that had the best TFZ. */
function distinct(ranked: readonly Candidate[], symmetry: readonly Mat3[]): Candidate[] {
  const kept: Candidate[] = [];
  for (const candidate of ranked) {
    const same = kept.find((better) => isSamePose(better, candidate, symmetry));
    if (!same) kept.push(candidate);
    else if (candidate.translationZ > same.translationZ) {
      same.rotationZ = candidate.rotationZ;
      same.translationZ = candidate.translationZ;
    }
  }
  return kept;
}

/** It holds its targets on the backend until it is closed. */
export class CopySearch {
  readonly packing: Packing;
  private readonly likelihoods = new Map<string, Promise<Likelihood>>();
  /** The σA that the placed copies leave for this one. */
  private readonly mostStrength: number;
  private readonly prior: Pose;
  /** The copies that the likelihood counts. */
  private readonly placed: readonly Copy[];

  constructor(
    private readonly search: SearchContext,
    private readonly component: SearchBody,
    copies: readonly Copy[],
    private readonly depth: Depth,
  ) {
    const placed = (this.placed = copies.filter(({ isPartner }) => !isPartner));
    const { context, normalised, mostClashes } = search;
    this.packing = new Packing(context.runtime, normalised.data.cell, component, copies, mostClashes);
    this.mostStrength = spareStrength(placed);
    const strength = Math.min(component.prior.strength, this.mostStrength);
    this.prior = { rotation: IDENTITY, centre: [0, 0, 0], rms: component.prior.rms, strength };
  }

  async close(): Promise<void> {
    for (const opened of await Promise.allSettled(this.likelihoods.values()))
      if (opened.status === 'fulfilled') opened.value.target[Symbol.dispose]();
  }

  private async openLikelihood(group: SpaceGroup, dMin: number): Promise<Likelihood> {
    const { context, mirror, normalised } = this.search;
    const reflections = inGroup(truncate(normalised, dMin), group);
    const target = await Target.open(context.runtime, reflections, this.component.body, this.placed, mirror);
    if (!this.placed.length) return { target, baseline: 0 };
    const [{ llg }] = await target.refine([ABSENT], { steps: 0 });
    return { target, baseline: llg };
  }

  private likelihood(group: SpaceGroup, stage: Stage = 'coarse'): Promise<Likelihood> {
    const dMin = stage === 'fine' ? this.search.normalised.dMin : this.depth.dMin;
    const key = `${group.name} ${dMin}`;
    if (!this.likelihoods.has(key)) this.likelihoods.set(key, this.openLikelihood(group, dMin));
    return this.likelihoods.get(key)!;
  }

  private async refine(group: SpaceGroup, poses: Pose[], stage: Stage): Promise<Refined[]> {
    const { target, baseline } = await this.likelihood(group, stage);
    const steps = REFINEMENT_STEPS[stage];
    const refined = await target.refine(poses, { steps, mostStrength: this.mostStrength, tolerance: TOLERANCE });
    return refined.map((pose) => ({ pose, gain: pose.llg - baseline }));
  }

  /** The peaks of the rotation function, which the groups of one point group share, or the first of those `known`. */
  async orientations(groups: readonly SpaceGroup[], known?: readonly Orientation[]): Promise<Orientation[]> {
    const { target } = await this.likelihood(groups[0]);
    const count = orientationCount(this.depth, target, groups.length);
    return known?.slice(0, count) ?? searchRotations(target, this.component.intensities, this.prior, count);
  }

  /** The peaks of each orientation's translation function that nearly pack, scored by the full likelihood. */
  async translations(group: SpaceGroup, orientations: readonly Orientation[]): Promise<Candidate[]> {
    const { target } = await this.likelihood(group);
    const starts = orientations.map(({ rotation }) => ({ ...this.prior, rotation }));
    const peaks = await searchTranslations(target, starts, TRANSLATION_PEAKS);
    const shares = await this.packing.clashesOf(group, peaks);
    const packed = peaks
      .map((peak, i) => ({ peak, clashes: shares[i] }))
      .filter(({ peak, clashes }) => this.packing.admits(peak.z, clashes, UNREFINED_ALLOWANCE));
    const poses = packed.map(({ peak }) => peak);
    const scored = await this.refine(group, poses, 'scoring');
    return packed.map(({ peak, clashes }, i) => ({
      group,
      ...scored[i],
      rotationZ: orientations[peak.orientation].z,
      translationZ: peak.z,
      clashes,
    }));
  }

  private async refineInGroup(group: SpaceGroup, candidates: readonly Candidate[], stage: Stage): Promise<Candidate[]> {
    const own = candidates.filter((candidate) => candidate.group === group);
    if (!own.length) return [];
    const refined = await this.refine(group, own.map(poseOf), stage);
    const shares = await this.packing.clashesOf(group, refined.map(poseOf));
    return own.map((candidate, i) => ({ ...candidate, ...refined[i], clashes: shares[i] }));
  }

  /** Refines the candidates, and gives the distinct ones that then pack, the best first. */
  async improve(groups: readonly SpaceGroup[], candidates: readonly Candidate[], stage: Stage): Promise<Candidate[]> {
    const refined = await Promise.all(groups.map((group) => this.refineInGroup(group, candidates, stage)));
    const packed = refined.flat().filter(({ translationZ, clashes }) => this.packing.admits(translationZ, clashes));
    return distinct(packed.sort(byGain), cartesianRotations(this.search.normalised.data.cell, groups[0]));
  }

  /** The replicates get the two refinements that the candidate had. */
  private async testAgainst(replicates: Pose[], { group, gain }: Candidate): Promise<NullTest> {
    const settled = await this.refine(group, replicates, 'coarse');
    const finished = await this.refine(group, settled.map(poseOf), 'fine');
    const scores = finished.map((replicate) => rootOfTwice(replicate.gain));
    return nullTest(rootOfTwice(gain), scores, LEAST_DEVIATION);
  }

  /** Against random orientations, each at the peak of its own translation function. */
  async testOrientation(best: Candidate, random: Random, count = REPLICATES): Promise<NullTest> {
    const { target } = await this.likelihood(best.group);
    const turned = range(count).map(() => ({ ...this.prior, rotation: randomRotation(random) }));
    const peaks = await searchTranslations(target, turned, 1);
    const replicates = turned.map((pose, i) => peaks.find(({ orientation }) => orientation === i) ?? pose);
    return this.testAgainst(replicates, best);
  }

  /** Against its own orientation in random places. There is no such test where every place is right. */
  async testPlace(best: Candidate, random: Random, count = REPLICATES): Promise<NullTest | undefined> {
    const { target } = await this.likelihood(best.group);
    const moved = randomPlaces(target, { ...this.prior, rotation: best.pose.rotation }, count, random);
    return moved.length ? this.testAgainst(moved, best) : undefined;
  }

  /** The best places for a pose's orientation in a group. They may clash, but not lie on another copy. */
  private async placesIn(group: SpaceGroup, oriented: Pose): Promise<Rival[]> {
    const { target, baseline } = await this.likelihood(group);
    const poses = await bestPlaces(target, oriented, this.mostStrength);
    const shares = await this.packing.clashesOf(group, poses);
    const places = poses.map((pose, i) => ({ group, pose, gain: pose.llg - baseline, clashes: shares[i] }));
    return places.filter(({ clashes }) => clashes < OVERLAID);
  }

  /** A first copy is tried in every group of its point group, whatever the search was confined to. */
  async findRival(best: Candidate): Promise<Rival | undefined> {
    const groups = this.placed.length ? [best.group] : await screwVariants(best.group);
    const places = await Promise.all(groups.map((group) => this.placesIn(group, best.pose)));
    const [leader] = places.flat().sort(byGain);
    if (!leader) return undefined;
    const [finished] = await this.refine(leader.group, [leader.pose], 'fine');
    return finished.gain > gainToBeat(best.gain) ? { ...leader, ...finished } : undefined;
  }
}
