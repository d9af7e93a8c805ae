// The course of a search: which copy is sought next, how deeply, and when to stop.
import type { SpaceGroup } from '../../crystal/space-group.js';
import { refineJointly } from '../placement/joint.js';
import { angleBetween, cartesianRotations } from '../placement/orientations.js';
import { inGroup, Target } from '../placement/target.js';
import type { ReflectionData } from '../reflections.js';
import type { NullTest } from '../result-schemas.js';
import { isAcceptable, isOriented, type Candidate, type Step, byGain, LEAST_GAIN } from './acceptance.js';
import { componentsToSeek, copiesLacking, solventLeft } from './contents.js';
import { type SearchContext, ABSENT } from './copy-search.js';
import { EXHAUSTIVE, QUICK, THOROUGH, depthOf, type Level } from './depth.js';
import type { OpenGroups } from './groups.js';
import { Packing } from './packing.js';
import type { Copy, SearchBody } from './search-body.js';
import { searchStep, type StepRequest } from './step.js';
import { partnerPoses } from './translational-ncs.js';

/** A copy, with the candidate that it came from. */
interface FoundCopy extends Copy {
  found: Candidate;
}

export interface AcceptedCopy extends FoundCopy {
  orientationTest: NullTest;
  placeTest?: NullTest;
}

export interface Attempt extends Step {
  component: SearchBody;
  /** How many copies it was sought beside. */
  beside: number;
  dMin: number;
  accepted: boolean;
}

export interface SearchHistory {
  /** The first copy settles it. */
  group?: SpaceGroup;
  placed: AcceptedCopy[];
  attempts: Attempt[];
}

/** A further copy is sought if it would leave this solvent content. Hardly any protein crystal has less. */
const LEAST_SOLVENT = 0.25;
/** A pair that is placed on weak evidence must leave this much, which is more usual. */
const LEAST_SOLVENT_FOR_PAIR = 0.35;
/** Few crystals have more solvent than this, so another copy is then sought as deeply as a required one. */
const LOOSE_PACKING = 0.7;
/** A group that the absences make less likely must gain this many times as much as the likely ones. */
const LESS_LIKELY_FACTOR = 1.2;
/** Without a first copy, this many of the best poses are each tried as the base of a second. */
const TENTATIVE_POSES = 3;
/** Poses whose gains differ by less than this are taken to be one. */
const SAME_GAIN = 0.3;
/** Copies this close in orientation, in radians, may be related by a translation. */
const PARALLEL_ANGLE = 0.2;
/** After each new copy, every copy is refined this many times beside the others. */
const JOINT_ROUNDS = 2;
const PARTNER_STEPS = 12;

const copyOf = (component: SearchBody, found: Candidate): FoundCopy => ({
  component,
  body: component.body,
  pose: found.pose,
  found,
});

/** The best poses of attempts that all failed. Deeper attempts find the same poses again, which count once. */
function tentativeCopies(attempts: readonly Attempt[]): FoundCopy[] {
  const all = attempts.flatMap(({ component, candidates }) => candidates.map((found) => copyOf(component, found)));
  const ranked = all.sort((a, b) => b.found.gain - a.found.gain);
  const distinct = ranked.filter(({ found }, i) => i === 0 || ranked[i - 1].found.gain - found.gain > SAME_GAIN);
  return distinct.slice(0, TENTATIVE_POSES);
}

export class Strategy {
  private readonly history: SearchHistory = { placed: [], attempts: [] };

  constructor(
    private readonly search: SearchContext,
    private readonly data: ReflectionData,
    private readonly components: readonly SearchBody[],
    private readonly groups: OpenGroups,
    /** Whether the user has ruled out every group but the data's. */
    private readonly groupIsFixed: boolean,
  ) {}

  /** Places copies one at a time, for as long as another is found. */
  async run(): Promise<SearchHistory> {
    for (;;) {
      const next = (await this.seekNextCopy()) ?? (await this.seekThroughPair());
      if (!next) return this.finished();
      await this.accept(next);
    }
  }

  private async attempt(request: StepRequest, level: Level): Promise<Attempt> {
    const { component, placed } = request;
    const depth = depthOf(level, component, this.search.normalised, this.data);
    const step = await searchStep(this.search, request, depth);
    const attempt = { ...step, component, beside: placed.length, dMin: depth.dMin, accepted: false };
    this.history.attempts.push(attempt);
    return attempt;
  }

  /** Adds the attempt's best pose to the solution, and refines the copies together. */
  private async accept(attempt: Attempt): Promise<void> {
    const { context, normalised } = this.search;
    const { component, candidates, placeTest } = attempt;
    const [found] = candidates;
    const orientationTest = attempt.orientationTest!;
    const partners = this.history.placed.filter(({ isPartner }) => isPartner);
    const leaders = this.history.placed.filter(({ isPartner }) => !isPartner);
    const copies = [...leaders, { ...copyOf(component, found), orientationTest, placeTest }];
    attempt.accepted = true;
    this.history.group = found.group;
    const refined = await refineJointly(context.runtime, inGroup(normalised, found.group), copies, JOINT_ROUNDS);
    this.history.placed = [...partners, ...refined];
    context.note(
      `copy ${this.history.placed.length} placed in ${found.group.name}: log-likelihood gain ${found.gain.toFixed(0)}, z = ${orientationTest.z.toFixed(1)}`,
    );
    await this.addPartner(refined.at(-1)!);
  }

  /** The copies as the measured data see them, where the two of a pair share what one explained without the modulation. */
  private get halved(): AcceptedCopy[] {
    return this.history.placed.map((copy) => ({
      ...copy,
      pose: { ...copy.pose, strength: copy.pose.strength * Math.SQRT1_2 },
    }));
  }

  /** Under a pseudo-translation, adds the copy that it puts beside a new one, if that packs and gains. */
  private async addPartner(leader: AcceptedCopy): Promise<void> {
    const { context, pairing, mostClashes } = this.search;
    const { component, found } = leader;
    const { placed } = this.history;
    if (!pairing || placed.filter((copy) => copy.component === component).length >= (component.copies ?? Infinity))
      return;
    const measured = inGroup(pairing.measured, found.group);
    const { halved } = this;
    using target = await Target.open(context.runtime, measured, component.body, halved);
    const starts = partnerPoses(measured.data, halved.at(-1)!.pose, pairing.translation);
    const [baseline] = await target.refine([ABSENT], { steps: 0 });
    const poses = await target.refine(starts, { steps: PARTNER_STEPS });
    const clashes = await new Packing(context.runtime, measured.data.cell, component, placed, mostClashes).clashesOf(
      found.group,
      poses,
    );
    const [best] = poses
      .map((pose, n) => ({ ...found, pose, gain: pose.llg - baseline.llg, clashes: clashes[n] }))
      .filter((pose) => pose.clashes <= mostClashes)
      .sort(byGain);
    if (!best || best.gain < LEAST_GAIN) return;
    placed.push({ ...leader, found: best, pose: { ...best.pose, strength: leader.pose.strength }, isPartner: true });
    context.note(`copy ${placed.length} placed by the pseudo-translation: log-likelihood gain ${best.gain.toFixed(0)}`);
  }

  /** Pairs are last refined together against the data as they were measured. */
  private async finished(): Promise<SearchHistory> {
    const { context, pairing } = this.search;
    const { placed, group } = this.history;
    if (!pairing || !group || !placed.some(({ isPartner }) => isPartner)) return this.history;
    return {
      ...this.history,
      placed: await refineJointly(context.runtime, inGroup(pairing.measured, group), this.halved, JOINT_ROUNDS),
    };
  }

  /** A wrong screw axis leaves part of the signal, so a thorough search's orientations are also tried in the less likely groups. */
  private async attemptFirstCopy(component: SearchBody, level: Level): Promise<Attempt> {
    const { likely, possible } = this.groups;
    const attempt = await this.attempt({ component, placed: [], groups: likely }, level);
    // A pose whose orientation stands out has already met its rivals in every group.
    if (!possible.length || level !== THOROUGH || isOriented(attempt)) return attempt;
    const { orientations, candidates } = attempt;
    const other = await this.attempt({ component, placed: [], groups: possible, orientations }, level);
    const gainNeeded = LESS_LIKELY_FACTOR * (candidates[0]?.gain ?? 0);
    return isOriented(other) && other.candidates[0].gain > gainNeeded ? other : attempt;
  }

  /** Seeks a copy again from the pose that beat it, unless that is in a group which is ruled out. */
  private async followRival(attempt: Attempt, level: Level): Promise<Attempt> {
    const { component, rival, candidates } = attempt;
    if (!rival || this.isRuledOut(rival.group)) return attempt;
    const orientations = [{ rotation: rival.pose.rotation, z: candidates[0].rotationZ }];
    return this.attempt({ component, placed: this.history.placed, groups: [rival.group], orientations }, level);
  }

  private isRuledOut(group: SpaceGroup): boolean {
    return this.groupIsFixed && group.name !== this.data.spaceGroup.name;
  }

  /** Once a copy is known to belong in a group that is ruled out, a deeper search could only find wrong poses. */
  private get isInWrongGroup(): boolean {
    return this.history.attempts.some(({ rival }) => rival && this.isRuledOut(rival.group));
  }

  /** The deepest search is spent only on a copy that must be there. */
  private get levels(): Level[] {
    const { placed } = this.history;
    const isRequired = this.components.some((component) => copiesLacking(component, placed) > 0);
    const isExpected = isRequired || solventLeft(this.data, this.components, placed) > LOOSE_PACKING;
    return isExpected ? [QUICK, THOROUGH, EXHAUSTIVE] : [QUICK, THOROUGH];
  }

  /** Tries every component at one level before any at the next. */
  private async seekNextCopy(): Promise<Attempt | undefined> {
    const { placed, group } = this.history;
    const sought = componentsToSeek(this.data, this.components, placed, LEAST_SOLVENT);
    for (const level of this.levels) {
      for (const component of sought) {
        const first = group
          ? await this.attempt({ component, placed, groups: [group] }, level)
          : await this.attemptFirstCopy(component, level);
        const attempt = await this.followRival(first, level);
        if (isAcceptable(attempt)) return attempt;
        if (this.isInWrongGroup) return undefined;
      }
    }
    return undefined;
  }

  /** Under a translational pseudo-symmetry, any two parallel copies explain much of the data, right or wrong. */
  private isParallel(first: FoundCopy, { component, candidates: [second] }: Attempt): boolean {
    if (component !== first.component) return false;
    const symmetry = cartesianRotations(this.data.cell, first.found.group);
    return angleBetween(first.pose.rotation, second.pose.rotation, symmetry) <= PARALLEL_ANGLE;
  }

  /** Where no first copy stands out alone, one of the best may still bring out a second. Only the second is then kept. */
  private async seekThroughPair(): Promise<Attempt | undefined> {
    if (this.history.placed.length || this.isInWrongGroup) return undefined;
    for (const first of tentativeCopies(this.history.attempts)) {
      const [component] = componentsToSeek(this.data, this.components, [first], LEAST_SOLVENT_FOR_PAIR);
      if (!component) continue;
      const attempt = await this.attempt({ component, placed: [first], groups: [first.found.group] }, THOROUGH);
      if (isAcceptable(attempt) && !this.isParallel(first, attempt)) return attempt;
    }
    return undefined;
  }
}
