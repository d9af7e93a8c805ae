// One step of a search: the best place for one more copy, and whether it beats its null.
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { AnalysisContext } from '../../job/analysis.js';
import type { Mirror } from '../../runtime/copies.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { range } from '../../numeric/linalg.js';
import { Random } from '../../numeric/random.js';
import { IDENTITY, add, apply } from '../../numeric/vec3.js';
import { gridPoints } from '../engines.js';
import { symmetryParams, toCartesian } from '../grid.js';
import { positionOf } from '../model.js';
import { packPoses, type Body, type Pose } from '../placement/body.js';
import { ROW, clashesEngine } from '../placement/engines.js';
import { spareStrength, type Placed } from '../placement/joint.js';
import { nullTest, type NullTest } from '../placement/null-test.js';
import { angleBetween, cartesianRotations, randomRotation } from '../placement/orientations.js';
import { Target, inGroup, truncate, type Normalised, type Scored } from '../placement/target.js';
import { bestPlaces, gainToBeat, randomPlaces, screwVariants } from '../placement/wrong-places.js';
import type { Component } from './component.js';
import { searchRotations, type Orientation } from './rotation.js';
import { periodOf, searchTranslations } from '../placement/translation.js';

/** A component on the backend. */
export interface Probe extends Component {
  body: Body;
  intensities: DeviceArray<'u8'>;
  /** What is expected of it before it is placed. */
  prior: Pick<Pose, 'strength' | 'rms'>;
}

export interface Copy extends Placed {
  probe: Probe;
}

export interface Candidate {
  group: SpaceGroup;
  pose: Scored;
  /** The log-likelihood that it adds. */
  gain: number;
  rotationZ: number;
  translationZ: number;
  /** The share of its trace that clashes. */
  clashes: number;
}

export interface Search {
  context: AnalysisContext;
  /** Holds the probes' arrays on further devices. */
  mirror: Mirror;
  /** To the resolution at which solutions are judged. */
  normalised: Normalised;
  mostClashes: number;
}

/** How hard a step looks. */
export interface Effort {
  dMin: number;
  orientations: number;
  /** Fewer orientations are taken where they would cost more than about this many seconds of one CPU. */
  seconds: number;
  /** In place of a rotation search. */
  known?: Orientation[];
}

export interface Step {
  /** Distinct, the best first. */
  candidates: Candidate[];
  /** Of the best against random orientations, on the scale √(2·gain). Absent if nothing packs. */
  test?: NullTest;
  /** Of the best against its own orientation in random places. Absent if it failed `test`, or where all places are right. */
  placeTest?: NullTest;
  /** A clearly better place for the orientation of the best, which clashes or is in a group that was not searched. */
  rival?: Pick<Candidate, 'group' | 'pose' | 'gain' | 'clashes'>;
  orientations: Orientation[];
  /** The highest translation z among the poses that were dropped for their clashes. */
  clashingZ: number;
  /** The greatest gain in each group, at the step's own resolution. */
  byGroup: { group: SpaceGroup; gain: number }[];
}

/** A copy is accepted this far above random orientations. The best of a search's wrong poses reaches about 5. */
export const DECISIVE = 8;
/** It must be this far above its own orientation in random places, which have no search to choose among. */
export const WELL_PLACED = 5;
/** It must also gain this much. Wrong poses reach about 30, however few translations the null had to choose from. */
export const LEAST_GAIN = 45;

/** In ångströms, between the points of two traces. */
const CLASH_DISTANCE = 3;
/** Before refinement a right pose may clash this much more. */
const CLASH_ALLOWANCE = 0.15;
/** A pose with this share of clashes lies on top of another copy. */
const OVERLAID = 0.5;
/** How many poses are refined at the step's resolution, and how many of those again at the finest, with their steps. */
const SHORTLIST = { poses: 16, steps: 10 };
const FINALISTS = { poses: 4, steps: 12 };
const FEWEST_ORIENTATIONS = 8;
/** Poses have come together if they are within this angle in radians, and their gains within this share and margin. */
const SAME_POSE = { angle: 0.05, share: 0.02, margin: 2 };
const REPLICATES = 12;
const NULL_PURPOSE = 62;
/** Of the replicates' √(2·gain), as a few can agree by chance. */
const LEAST_DEVIATION = 0.5;

const byGain = (a: { gain: number }, b: { gain: number }): number => b.gain - a.gain;
const onScale = (gain: number): number => Math.sqrt(2 * Math.max(gain, 0));

/** Whether the orientation of a step's best pose is beyond chance. */
export const isOriented = ({ test, candidates }: Pick<Step, 'test' | 'candidates'>): boolean =>
  !!test && test.z >= DECISIVE && candidates[0].gain >= LEAST_GAIN;

/** Whether its place and its group are too. */
export const isDecisive = (step: Step): boolean =>
  isOriented(step) && !step.rival && (step.placeTest?.z ?? Infinity) >= WELL_PLACED;

/** A target, and the likelihood of the copies already placed. */
interface Stage {
  target: Target;
  baseline: number;
}

type Refined = Pick<Candidate, 'pose' | 'gain'>;

/** Seconds of one CPU for one orientation's translation function and the scoring of its peaks. */
function translationCost(target: Target): number {
  const copies = target.normalised.data.spaceGroup.primitiveOperators;
  return (
    2e-8 * gridPoints(periodOf(target)) + (target.rows.length / ROW) * (7e-9 * copies * copies + 1e-7 * copies + 2e-7)
  );
}

/** The search for one copy. It holds its targets on the backend until it is closed. */
class CopySearch {
  /** The highest translation z among the poses that were dropped for their clashes. */
  clashingZ = 0;
  private readonly stages = new Map<string, Promise<Stage>>();
  private readonly mostStrength: number;
  private readonly prior: Pose;
  private readonly finest: number;

  constructor(
    private readonly search: Search,
    private readonly probe: Probe,
    private readonly placed: readonly Copy[],
    private readonly effort: Effort,
  ) {
    this.mostStrength = spareStrength(placed);
    const strength = Math.min(probe.prior.strength, this.mostStrength);
    this.prior = { rotation: IDENTITY, centre: [0, 0, 0], rms: probe.prior.rms, strength };
    this.finest = search.normalised.dMin;
  }

  async close(): Promise<void> {
    for (const stage of await Promise.allSettled(this.stages.values()))
      if (stage.status === 'fulfilled') stage.value.target.close();
  }

  private async openStage(group: SpaceGroup, dMin: number): Promise<Stage> {
    const { context, mirror, normalised } = this.search;
    const reflections = inGroup(truncate(normalised, dMin), group);
    const target = await Target.open(context.runtime, reflections, this.probe.body, this.placed, mirror);
    const nothing: Pose = { rotation: IDENTITY, centre: [0, 0, 0], strength: 0, rms: 1 };
    return { target, baseline: this.placed.length ? (await target.refine([nothing], { steps: 0 }))[0].llg : 0 };
  }

  private stage(group: SpaceGroup, dMin = this.effort.dMin): Promise<Stage> {
    const key = `${group.name} ${dMin}`;
    if (!this.stages.has(key)) this.stages.set(key, this.openStage(group, dMin));
    return this.stages.get(key)!;
  }

  /** With no steps the poses are only scored. */
  private async refine(group: SpaceGroup, poses: Pose[], dMin: number, steps: number): Promise<Refined[]> {
    const { target, baseline } = await this.stage(group, dMin);
    const refined = await target.refine(poses, { steps, mostStrength: this.mostStrength, tolerance: 0.1 });
    return refined.map((pose) => ({ pose, gain: pose.llg - baseline }));
  }

  private async clashShares(group: SpaceGroup, poses: Pose[]): Promise<number[]> {
    const { context, normalised } = this.search;
    const { probes, trace } = this.probe;
    const points = this.placed.flatMap(({ probe: other, pose }) =>
      range(other.trace.length / 3).flatMap((i) =>
        add(apply(pose.rotation, positionOf({ xyz: other.trace }, i)), pose.centre),
      ),
    );
    const { clashes } = await context.runtime.evaluate(
      clashesEngine,
      { symmetry: symmetryParams(group), toCartesian: toCartesian(normalised.data.cell), distance: CLASH_DISTANCE },
      { poses: packPoses(poses), probes, trace, placed: new Float32Array(points) },
    );
    return Array.from(clashes, (count) => (3 * count) / probes.length);
  }

  /** Whether a pose packs. One that does not is noted, for the message of a failed search. */
  private packs(translationZ: number, clashes: number, allowance = 0): boolean {
    if (clashes <= this.search.mostClashes + allowance) return true;
    if (clashes < OVERLAID) this.clashingZ = Math.max(this.clashingZ, translationZ);
    return false;
  }

  /** The peaks of the rotation function, which the groups of one point group share, as many as the effort affords. */
  async orientations(groups: readonly SpaceGroup[]): Promise<Orientation[]> {
    const { orientations, seconds, known } = this.effort;
    const { target } = await this.stage(groups[0]);
    const affordable = Math.floor(seconds / (groups.length * translationCost(target)));
    const count = Math.max(FEWEST_ORIENTATIONS, Math.min(orientations, affordable));
    return known?.slice(0, count) ?? searchRotations(target, this.probe.intensities, this.prior, count);
  }

  /** The peaks of each orientation's translation function that nearly pack, scored by the full likelihood. */
  async positions(group: SpaceGroup, orientations: readonly Orientation[]): Promise<Candidate[]> {
    const starts = orientations.map(({ rotation }) => ({ ...this.prior, rotation }));
    const peaks = await searchTranslations((await this.stage(group)).target, starts, 2);
    const shares = await this.clashShares(group, peaks);
    const packing = range(peaks.length).filter((i) => this.packs(peaks[i].z, shares[i], CLASH_ALLOWANCE));
    const scored = await this.refine(
      group,
      packing.map((i) => peaks[i]),
      this.effort.dMin,
      0,
    );
    return packing.map((i, n) => ({
      group,
      ...scored[n],
      rotationZ: orientations[peaks[i].orientation].z,
      translationZ: peaks[i].z,
      clashes: shares[i],
    }));
  }

  /** Refines the candidates, and gives the distinct ones that then pack, the best first. */
  async improve(
    groups: readonly SpaceGroup[],
    candidates: Candidate[],
    dMin: number,
    steps: number,
  ): Promise<Candidate[]> {
    const improved = groups.map(async (group) => {
      const own = candidates.filter((candidate) => candidate.group === group);
      if (!own.length) return [];
      const refined = await this.refine(
        group,
        own.map(({ pose }) => pose),
        dMin,
        steps,
      );
      const shares = await this.clashShares(
        group,
        refined.map(({ pose }) => pose),
      );
      return own.map((candidate, i) => ({ ...candidate, ...refined[i], clashes: shares[i] }));
    });
    const packing = (await Promise.all(improved))
      .flat()
      .filter(({ translationZ, clashes }) => this.packs(translationZ, clashes));
    return this.distinct(groups[0], packing.sort(byGain));
  }

  /** Poses that have come together count once, with the best of their starts' z-scores. */
  private distinct(anyGroup: SpaceGroup, ranked: Candidate[]): Candidate[] {
    const symmetry = cartesianRotations(this.search.normalised.data.cell, anyGroup);
    const kept: Candidate[] = [];
    for (const candidate of ranked) {
      const { group, gain, pose, rotationZ, translationZ } = candidate;
      const same = kept.find(
        (other) =>
          other.group === group &&
          other.gain - gain < SAME_POSE.margin + SAME_POSE.share * gain &&
          angleBetween(other.pose.rotation, pose.rotation, symmetry) < SAME_POSE.angle,
      );
      if (!same) kept.push(candidate);
      else if (translationZ > same.translationZ) Object.assign(same, { rotationZ, translationZ });
    }
    return kept;
  }

  /** The replicates get the two refinements that the candidate had. */
  private async testAgainst(replicates: Pose[], { group, gain }: Candidate): Promise<NullTest> {
    const settled = await this.refine(group, replicates, this.effort.dMin, SHORTLIST.steps);
    const finished = await this.refine(
      group,
      settled.map(({ pose }) => pose),
      this.finest,
      FINALISTS.steps,
    );
    return nullTest(
      onScale(gain),
      finished.map((replicate) => onScale(replicate.gain)),
      LEAST_DEVIATION,
    );
  }

  /** Each random orientation is put at the peak of its own translation function. */
  async testOrientation(best: Candidate, random: Random): Promise<NullTest> {
    const turned = range(REPLICATES).map(() => ({ ...this.prior, rotation: randomRotation(random) }));
    const peaks = await searchTranslations((await this.stage(best.group)).target, turned, 1);
    return this.testAgainst(
      turned.map((pose, i) => peaks.find(({ orientation }) => orientation === i) ?? pose),
      best,
    );
  }

  async testPlace(best: Candidate, random: Random): Promise<NullTest | undefined> {
    const { target } = await this.stage(best.group);
    const moved = randomPlaces(target, { ...this.prior, rotation: best.pose.rotation }, REPLICATES, random);
    return moved.length ? this.testAgainst(moved, best) : undefined;
  }

  /** A first copy is tried in every group of its point group, whatever the search was confined to. */
  async findRival(best: Candidate): Promise<Step['rival']> {
    const groups = this.placed.length ? [best.group] : await screwVariants(best.group);
    const places = groups.map(async (group) => {
      const { target, baseline } = await this.stage(group);
      const poses = await bestPlaces(target, best.pose, this.mostStrength);
      const shares = await this.clashShares(group, poses);
      const found = poses.map((pose, i) => ({ group, pose, gain: pose.llg - baseline, clashes: shares[i] }));
      return found.filter(({ clashes }) => clashes < OVERLAID);
    });
    const [leader] = (await Promise.all(places)).flat().sort(byGain);
    if (!leader) return undefined;
    const [finished] = await this.refine(leader.group, [leader.pose], this.finest, FINALISTS.steps);
    return finished.gain > gainToBeat(best.gain) ? { ...leader, ...finished } : undefined;
  }
}

/** Beside `placed`, there is only one group. */
export async function searchStep(
  search: Search,
  probe: Probe,
  placed: readonly Copy[],
  groups: readonly SpaceGroup[],
  effort: Effort,
): Promise<Step> {
  const { context, normalised } = search;
  const progress = (done: number): void =>
    context.progress(`search for copy ${placed.length + 1}`, done, groups.length + 2);
  const copy = new CopySearch(search, probe, placed, effort);
  try {
    progress(0);
    const orientations = await copy.orientations(groups);
    const found: Candidate[] = [];
    for (const [n, group] of groups.entries()) {
      progress(1 + n);
      found.push(...(await copy.positions(group, orientations)));
    }
    found.sort(byGain);

    // Each group's best is refined too, so that the groups can be compared.
    const leaders = groups.flatMap((group) => found.find((candidate) => candidate.group === group) ?? []);
    const shortlist = [...new Set([...found.slice(0, SHORTLIST.poses), ...leaders])];
    const refined = await copy.improve(groups, shortlist, effort.dMin, SHORTLIST.steps);
    const byGroup = groups.map((group) => ({
      group,
      gain: refined.find((candidate) => candidate.group === group)?.gain ?? 0,
    }));
    const candidates = await copy.improve(groups, refined.slice(0, FINALISTS.poses), normalised.dMin, FINALISTS.steps);
    const step: Step = { candidates, orientations, byGroup, clashingZ: copy.clashingZ };
    if (!candidates.length) return step;

    progress(groups.length + 1);
    const [best] = candidates;
    const random = new Random(context.seed, placed.length, NULL_PURPOSE);
    const test = await copy.testOrientation(best, random);
    if (!isOriented({ test, candidates })) return { ...step, test };
    return { ...step, test, placeTest: await copy.testPlace(best, random), rival: await copy.findRival(best) };
  } finally {
    await copy.close();
  }
}
