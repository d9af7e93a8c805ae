// The course of a search: which copy is sought next, how hard, and when to stop.
import type { SpaceGroup } from '../../crystal/space-group.js';
import { square, sum } from '../../numeric/linalg.js';
import { ROW } from '../placement/engines.js';
import { refineJointly } from '../placement/joint.js';
import type { NullTest } from '../placement/null-test.js';
import { angleBetween, cartesianRotations } from '../placement/orientations.js';
import { resolutionOfCount, sigmaAOf } from '../placement/target.js';
import type { ReflectionData } from '../reflections.js';
import { LEAST_SOLVENT, solventContent } from './component.js';
import type { OpenGroups } from './groups.js';
import {
  isDecisive,
  isOriented,
  searchStep,
  type Candidate,
  type Copy,
  type Effort,
  type Probe,
  type Search,
  type Step,
} from './step.js';

export interface Accepted extends Copy {
  found: Candidate;
  test: NullTest;
  placeTest?: NullTest;
}

export interface Attempt extends Step {
  probe: Probe;
  /** The copies beside which it was sought. */
  beside: number;
  dMin: number;
  accepted: boolean;
}

export interface Course {
  group?: SpaceGroup;
  placed: Accepted[];
  attempts: Attempt[];
}

/** `signal` is the log-likelihood that the rotation function is expected to gain, which sets the resolution. */
const LEVELS = [
  { signal: 30, finest: 3.2, orientations: 24, seconds: 2 },
  { signal: 100, finest: 2.7, orientations: 120, seconds: 5 },
  { signal: 300, finest: 0, orientations: 600, seconds: 15 },
];
const FEWEST_REFLECTIONS = 1200;
/** A less likely group must gain this many times as much as the likely ones. */
const LESS_LIKELY = 1.2;
/** Without a first copy, this many of the best poses are each tried as the base of a second. */
const TENTATIVE = 3;
/** Poses whose gains differ by less than this are taken to be one. */
const SAME_GAIN = 0.3;
/** With this much solvent left, another copy is sought as hard as a required one. */
const LOOSE = 0.7;
/** Copies this close in orientation, in radians, may be related by a translation. */
const PARALLEL = 0.2;

function effortOf({ normalised }: Search, data: ReflectionData, probe: Probe, level: number): Effort {
  const { signal, finest, ...limits } = LEVELS[level];
  const all = normalised.rows.length / ROW;
  let [count, expected] = [0, 0];
  // Reflections are about evenly spread in 1/d³.
  for (let shell = 0.5; shell < 50 && (expected < signal || count < FEWEST_REFLECTIONS); shell++) {
    const added = (3 * all * shell * shell) / (50 * 50 * 50);
    expected +=
      (added * square(square(sigmaAOf(probe.prior, square(shell / 50 / normalised.dMin))))) /
      (2 * data.spaceGroup.primitiveOperators);
    count += added;
  }
  return { dMin: Math.max(normalised.dMin, finest, Math.min(7 - level, resolutionOfCount(data, count))), ...limits };
}

export class Strategy {
  readonly course: Course = { placed: [], attempts: [] };

  constructor(
    private readonly search: Search,
    private readonly data: ReflectionData,
    private readonly probes: readonly Probe[],
    private readonly groups: OpenGroups,
    /** Whether the user has ruled out every other group. */
    private readonly groupIsFixed: boolean,
  ) {}

  async run(): Promise<Course> {
    while ((await this.placeNext()) || (await this.placeThroughPair()));
    return this.course;
  }

  /** How many more copies of a component a solution needs. */
  lacking(probe: Probe, placed: readonly Copy[] = this.course.placed): number {
    return Math.max(0, (probe.copies ?? 1) - placed.filter((copy) => copy.probe === probe).length);
  }

  /** After these copies and all that are still needed. */
  private solvent(placed: readonly Copy[]): number {
    return solventContent(
      this.data,
      sum([
        ...placed.map(({ probe }) => probe.mass),
        ...this.probes.map((probe) => probe.mass * this.lacking(probe, placed)),
      ]),
    );
  }

  /** The components that are needed, or else those that there is room for. The heaviest come first. */
  private wanted(placed: readonly Copy[], leastSolvent = LEAST_SOLVENT): Probe[] {
    const needed = this.probes.filter((probe) => this.lacking(probe, placed));
    const fits = (probe: Probe): boolean =>
      !probe.copies && this.solvent(placed) - (1 - solventContent(this.data, probe.mass)) >= leastSolvent;
    return (needed.length ? needed : this.probes.filter(fits)).toSorted((a, b) => b.mass - a.mass);
  }

  private async attempt(
    probe: Probe,
    placed: readonly Copy[],
    groups: readonly SpaceGroup[],
    level: number,
    known?: Effort['known'],
  ): Promise<Attempt> {
    const effort = { ...effortOf(this.search, this.data, probe, level), known };

    const step = await searchStep(this.search, probe, placed, groups, effort);
    const attempt = { ...step, probe, beside: placed.length, dMin: effort.dMin, accepted: false };
    this.course.attempts.push(attempt);
    return attempt;
  }

  private async accept(attempt: Attempt): Promise<true> {
    const { context, normalised } = this.search;
    const { probe, candidates, test, placeTest } = attempt;
    const [found] = candidates;
    attempt.accepted = true;
    const copies = [
      ...this.course.placed,
      { probe, body: probe.body, pose: found.pose, found, test: test!, placeTest },
    ];
    this.course.group = found.group;
    this.course.placed = await refineJointly(
      context.runtime,
      { ...normalised, data: { ...normalised.data, spaceGroup: found.group } },
      copies,
      2,
    );
    context.note(
      `copy ${copies.length} placed in ${found.group.name}: log-likelihood gain ${found.gain.toFixed(0)}, z = ${test!.z.toFixed(1)}`,
    );
    return true;
  }

  /** A wrong screw axis leaves part of the signal, so whatever is found is also tried in the less likely groups. */
  private async attemptFirstCopy(probe: Probe, level: number): Promise<Attempt> {
    const { likely, possible } = this.groups;
    const attempt = await this.attempt(probe, [], likely, level);
    // A pose whose orientation stands out has already met its rivals in every group.
    if (!possible.length || level !== 1 || isOriented(attempt)) return attempt;
    const other = await this.attempt(probe, [], possible, level, attempt.orientations);
    const isBetter = isOriented(other) && other.candidates[0].gain > LESS_LIKELY * (attempt.candidates[0]?.gain ?? 0);
    return isBetter ? other : attempt;
  }

  /** Seeks a copy again from the pose that beat it, unless that is in a group which is ruled out. */
  private async followRival(attempt: Attempt, level: number): Promise<Attempt> {
    const { probe, rival, candidates } = attempt;
    if (!rival || this.isRuledOut(rival.group)) return attempt;
    const known = [{ rotation: rival.pose.rotation, z: candidates[0].rotationZ }];
    return this.attempt(probe, this.course.placed, [rival.group], level, known);
  }

  private isRuledOut(group: SpaceGroup): boolean {
    return this.groupIsFixed && group.name !== this.data.spaceGroup.name;
  }

  /** Once a copy is known to belong in a group that is ruled out, any further effort could only find wrong poses. */
  private get isInWrongGroup(): boolean {
    return this.course.attempts.some(({ rival }) => rival && this.isRuledOut(rival.group));
  }

  private async placeNext(): Promise<boolean> {
    const { placed, group } = this.course;
    const wanted = this.wanted(placed);
    const isExpected = wanted.some((probe) => this.lacking(probe)) || this.solvent(placed) > LOOSE;
    const levels = isExpected ? LEVELS.length : LEVELS.length - 1;
    for (let level = 0; level < levels; level++) {
      for (const probe of wanted) {
        const found = group
          ? await this.attempt(probe, placed, [group], level)
          : await this.attemptFirstCopy(probe, level);
        const attempt = await this.followRival(found, level);
        if (isDecisive(attempt)) return this.accept(attempt);
        if (this.isInWrongGroup) return false;
      }
    }
    return false;
  }

  /** Where no first copy stands out alone, one of the best may still bring out a second. That one is then kept. */
  private async placeThroughPair(): Promise<boolean> {
    if (this.course.placed.length || this.isInWrongGroup) return false;
    const tentative = this.course.attempts
      .flatMap(({ probe, candidates }) =>
        candidates.map((found) => ({ probe, body: probe.body, pose: found.pose, found })),
      )
      .sort((a, b) => b.found.gain - a.found.gain)
      .filter(({ found }, i, all) => !i || all[i - 1].found.gain - found.gain > SAME_GAIN);
    for (const first of tentative.slice(0, TENTATIVE)) {
      const [probe] = this.wanted([first], LEAST_SOLVENT + 0.1);
      if (!probe) continue;
      const attempt = await this.attempt(probe, [first], [first.found.group], 1);
      if (!isDecisive(attempt)) continue;
      // Under a translational pseudo-symmetry any two parallel copies explain much of the data.
      const symmetry = cartesianRotations(this.data.cell, first.found.group);
      if (
        probe !== first.probe ||
        angleBetween(first.pose.rotation, attempt.candidates[0].pose.rotation, symmetry) > PARALLEL
      )
        return this.accept(attempt);
    }
    return false;
  }
}
