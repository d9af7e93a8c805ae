// One step of a search: the best place for one more copy, and whether it beats its null.
import type { SpaceGroup } from '../../diffraction/crystal/space-group.js';
import type { AnalysisContext } from '../../runtime/analysis.js';
import type { Mirror } from '../../runtime/copies.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { range } from '../../runtime/linalg.js';
import { Random } from '../../runtime/random.js';
import { IDENTITY, add, apply } from '../../runtime/vec3.js';
import { gridPoints, symmetryParams, toCartesian } from '../grid.js';
import { packPoses, type Body, type Pose } from '../placement/body.js';
import { ROW, clashesEngine } from '../placement/engines.js';
import { spareStrength, type Placed } from '../placement/joint.js';
import { nullTest, type NullTest } from '../placement/null-test.js';
import { angleBetween, cartesianRotations, randomRotation } from '../placement/orientations.js';
import { Target, truncate, type Normalised, type Scored } from '../placement/target.js';
import type { Component } from './component.js';
import { searchRotations, type Orientation } from './rotation.js';
import { periodOf, searchTranslations } from './translation.js';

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
  /** Of the best, on the scale √(2·gain). Absent if nothing packs. */
  test?: NullTest;
  orientations: Orientation[];
  /** The highest translation z among the poses that were dropped for their clashes. */
  clashingZ: number;
  /** The greatest gain in each group, at the step's own resolution. */
  byGroup: { group: SpaceGroup; gain: number }[];
}

const CLASH_DISTANCE = 3;
/** Before refinement a right pose may clash this much more. */
const CLASH_ALLOWANCE = 0.15;
/** A pose with this share of clashes lies on top of another copy. */
const OVERLAID = 0.5;
const [REFINED, FINALISTS, REPLICATES] = [16, 4, 12];
const NULL_PURPOSE = 62;
const LEAST_DEVIATION = 0.5;

const inGroup = (normalised: Normalised, spaceGroup: SpaceGroup): Normalised => ({
  ...normalised,
  data: { cell: normalised.data.cell, spaceGroup },
});
const byGain = (a: Candidate, b: Candidate): number => b.gain - a.gain;
const onScale = (gain: number): number => Math.sqrt(2 * Math.max(gain, 0));

/** A target, and the likelihood of the copies already placed. */
interface Stage {
  target: Target;
  baseline: number;
}

async function openStage(
  { context, mirror }: Search,
  normalised: Normalised,
  probe: Probe,
  placed: readonly Copy[],
): Promise<Stage> {
  const target = await Target.open(context.runtime, normalised, probe.body, placed, mirror);
  const nothing: Pose = { rotation: IDENTITY, centre: [0, 0, 0], strength: 0, rms: 1 };
  return { target, baseline: placed.length ? (await target.refine([nothing], { steps: 0 }))[0].llg : 0 };
}

async function clashShares(
  { context, normalised }: Search,
  group: SpaceGroup,
  probe: Probe,
  placed: readonly Copy[],
  poses: Pose[],
): Promise<number[]> {
  const points = placed.flatMap(({ probe: { trace }, pose }) =>
    range(trace.length / 3).flatMap((i) =>
      add(apply(pose.rotation, [trace[3 * i], trace[3 * i + 1], trace[3 * i + 2]]), pose.centre),
    ),
  );
  const { clashes } = await context.runtime.evaluate(
    clashesEngine,
    { symmetry: symmetryParams(group), toCartesian: toCartesian(normalised.data.cell), distance: CLASH_DISTANCE },
    { poses: packPoses(poses), probes: probe.probes, trace: probe.trace, placed: new Float32Array(points) },
  );
  return Array.from(clashes, (count) => (3 * count) / probe.probes.length);
}

/** Seconds of one CPU for one orientation's translation function and the scoring of its peaks. */
function translationCost(target: Target): number {
  const copies = target.normalised.data.spaceGroup.primitiveOperators;
  return (
    2e-8 * gridPoints(periodOf(target)) + (target.rows.length / ROW) * (7e-9 * copies * copies + 1e-7 * copies + 2e-7)
  );
}

/** Beside `placed`, there is only one group. */
export async function searchStep(
  search: Search,
  probe: Probe,
  placed: readonly Copy[],
  groups: readonly SpaceGroup[],
  effort: Effort,
): Promise<Step> {
  const { context, mostClashes } = search;
  const mostStrength = spareStrength(placed);
  const prior: Pose = {
    rotation: IDENTITY,
    centre: [0, 0, 0],
    ...probe.prior,
    strength: Math.min(probe.prior.strength, mostStrength),
  };
  const progress = (done: number): void =>
    context.progress(`search for copy ${placed.length + 1}`, done, groups.length + 2);
  let clashingZ = 0;
  const packs = (z: number, clashes: number, allowance = 0): boolean => {
    if (clashes > mostClashes + allowance && clashes < OVERLAID) clashingZ = Math.max(clashingZ, z);
    return clashes <= mostClashes + allowance;
  };
  const stages = new Map<string, Promise<Stage>>();
  const stageOf = (group: SpaceGroup, dMin: number): Promise<Stage> => {
    const key = `${group.name} ${dMin}`;
    if (!stages.has(key))
      stages.set(key, openStage(search, inGroup(truncate(search.normalised, dMin), group), probe, placed));
    return stages.get(key)!;
  };
  const refine = async (
    group: SpaceGroup,
    poses: Pose[],
    dMin: number,
    steps: number,
  ): Promise<Pick<Candidate, 'pose' | 'gain'>[]> => {
    const { target, baseline } = await stageOf(group, dMin);
    return (await target.refine(poses, { steps, mostStrength, tolerance: 0.1 })).map((pose) => ({
      pose,
      gain: pose.llg - baseline,
    }));
  };
  /** Refines, or with no steps scores, the candidates of each group, and keeps those that then pack. */
  const improve = async (candidates: Candidate[], dMin: number, steps: number): Promise<Candidate[]> => {
    const improved = groups.map(async (group) => {
      const own = candidates.filter((candidate) => candidate.group === group);
      if (!own.length) return [];
      const refined = await refine(
        group,
        own.map(({ pose }) => pose),
        dMin,
        steps,
      );
      const shares = await clashShares(
        search,
        group,
        probe,
        placed,
        refined.map(({ pose }) => pose),
      );
      return own.map((candidate, i) => ({ ...candidate, ...refined[i], clashes: shares[i] }));
    });
    return (await Promise.all(improved))
      .flat()
      .filter(({ translationZ, clashes }) => packs(translationZ, clashes))
      .sort(byGain);
  };
  const symmetry = cartesianRotations(search.normalised.data.cell, groups[0]);
  // Poses that have come together count once, with the best of their starts' z-scores.
  const distinct = (candidates: Candidate[]): Candidate[] => {
    const kept: Candidate[] = [];
    for (const candidate of candidates) {
      const { group, gain, pose, rotationZ, translationZ } = candidate;
      const same = kept.find(
        (other) =>
          other.group === group &&
          other.gain - gain < 2 + 0.02 * gain &&
          angleBetween(other.pose.rotation, pose.rotation, symmetry) < 0.05,
      );
      if (!same) kept.push(candidate);
      else if (translationZ > same.translationZ) Object.assign(same, { rotationZ, translationZ });
    }
    return kept;
  };

  try {
    progress(0);
    // Groups of one point group share their rotation function.
    const { target: first } = await stageOf(groups[0], effort.dMin);
    const count = Math.max(
      8,
      Math.min(effort.orientations, Math.floor(effort.seconds / (groups.length * translationCost(first)))),
    );
    const orientations =
      effort.known?.slice(0, count) ?? (await searchRotations(first, probe.intensities, prior, count));
    const starts = orientations.map(({ rotation }) => ({ ...prior, rotation }));
    const found: Candidate[] = [];
    for (const group of groups) {
      progress(1 + groups.indexOf(group));
      const { target } = await stageOf(group, effort.dMin);
      const positions = await searchTranslations(target, starts, 2);
      const shares = await clashShares(search, group, probe, placed, positions);
      const packing = range(positions.length).filter((i) => packs(positions[i].z, shares[i], CLASH_ALLOWANCE));
      const scored = await refine(
        group,
        packing.map((i) => positions[i]),
        effort.dMin,
        0,
      );
      found.push(
        ...packing.map((i, n) => ({
          group,
          ...scored[n],
          rotationZ: orientations[positions[i].orientation].z,
          translationZ: positions[i].z,
          clashes: shares[i],
        })),
      );
    }
    found.sort(byGain);
    const leaders = groups.flatMap((group) => found.find((candidate) => candidate.group === group) ?? []);
    const refined = distinct(await improve([...new Set([...found.slice(0, REFINED), ...leaders])], effort.dMin, 10));
    const byGroup = groups.map((group) => ({
      group,
      gain: refined.find((candidate) => candidate.group === group)?.gain ?? 0,
    }));
    const candidates = distinct(await improve(refined.slice(0, FINALISTS), search.normalised.dMin, 12));
    if (!candidates.length) return { candidates, orientations, byGroup, clashingZ };

    progress(groups.length + 1);
    const [{ group, gain }] = candidates;
    const random = new Random(context.seed, placed.length, NULL_PURPOSE);
    const turned = range(REPLICATES).map(() => ({ ...prior, rotation: randomRotation(random) }));
    const positions = await searchTranslations((await stageOf(group, effort.dMin)).target, turned, 1);
    const settled = await refine(
      group,
      turned.map((pose, i) => positions.find(({ orientation }) => orientation === i) ?? pose),
      effort.dMin,
      10,
    );
    const replicates = await refine(
      group,
      settled.map(({ pose }) => pose),
      search.normalised.dMin,
      12,
    );
    const test = nullTest(
      onScale(gain),
      replicates.map((replicate) => onScale(replicate.gain)),
      LEAST_DEVIATION,
    );
    return { candidates, test, orientations, byGroup, clashingZ };
  } finally {
    for (const stage of await Promise.allSettled(stages.values()))
      if (stage.status === 'fulfilled') stage.value.target.close();
  }
}
