// The course of a search: which copy is sought next, how hard, and when to stop.
import type { SpaceGroup } from '../../diffraction/crystal/space-group.js';
import { square, sum } from '../../runtime/linalg.js';
import { ROW } from '../placement/engines.js';
import { refineJointly } from '../placement/joint.js';
import type { NullTest } from '../placement/null-test.js';
import { angleBetween, cartesianRotations } from '../placement/orientations.js';
import { resolutionOfCount, sigmaAOf } from '../placement/target.js';
import type { ReflectionData } from '../reflections.js';
import { LEAST_SOLVENT, solventContent } from './component.js';
import type { OpenGroups } from './groups.js';
import { searchStep, type Candidate, type Copy, type Effort, type Probe, type Search, type Step } from './step.js';

/** A copy is accepted this far above its null. The best of a search's wrong poses reaches about 5. */
export const DECISIVE = 8;
/** It must also gain this much. Wrong poses reach about 30, however few translations the null had to choose from. */
export const LEAST_GAIN = 45;

export interface Accepted extends Copy {
  found: Candidate;
  test: NullTest;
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
    const { probe, candidates, test } = attempt;
    const [found] = candidates;
    attempt.accepted = true;
    const copies = [...this.course.placed, { probe, body: probe.body, pose: found.pose, found, test: test! }];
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

  private async placeNext(): Promise<boolean> {
    const { placed, group } = this.course;
    const wanted = this.wanted(placed);
    const levels = wanted.some((probe) => this.lacking(probe)) || this.solvent(placed) > LOOSE ? LEVELS.length : 2;
    const { likely, possible } = this.groups;
    for (let level = 0; level < levels; level++) {
      for (const probe of wanted) {
        let attempt = await this.attempt(probe, placed, group ? [group] : likely, level);
        // A wrong screw axis leaves part of the signal, so whatever is found is also tried in the less likely groups.
        if (!group && possible.length && (level === 1 || isDecisive(attempt))) {
          const refined = attempt.candidates.map(({ pose, rotationZ }) => ({ rotation: pose.rotation, z: rotationZ }));
          const other = await this.attempt(
            probe,
            placed,
            possible,
            level,
            isDecisive(attempt) ? refined.slice(0, 2) : attempt.orientations,
          );
          if (isDecisive(other) && other.candidates[0].gain > 1.2 * (attempt.candidates[0]?.gain ?? 0)) attempt = other;
        }
        if (isDecisive(attempt)) return this.accept(attempt);
      }
    }
    return false;
  }

  /** Where no first copy stands out alone, one of the best may still bring out a second. That one is then kept. */
  private async placeThroughPair(): Promise<boolean> {
    if (this.course.placed.length) return false;
    const tentative = this.course.attempts
      .flatMap(({ probe, candidates }) =>
        candidates.map((found) => ({ probe, body: probe.body, pose: found.pose, found })),
      )
      .sort((a, b) => b.found.gain - a.found.gain)
      .filter(({ found }, i, all) => !i || all[i - 1].found.gain - found.gain > 0.3);
    for (const first of tentative.slice(0, 3)) {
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

const isDecisive = ({ test, candidates }: Step): boolean =>
  !!test && test.z >= DECISIVE && candidates[0].gain >= LEAST_GAIN;
