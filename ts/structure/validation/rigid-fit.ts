// A model as a rigid body: the indexing in which it fits best, where it settles, and its null replicates.
import type { AnalysisContext } from '../../runtime/analysis.js';
import { range, sum } from '../../runtime/linalg.js';
import { Random } from '../../runtime/random.js';
import type { Runtime } from '../../runtime/runtime.js';
import { IDENTITY } from '../../runtime/vec3.js';
import { transformModel, type Model } from '../model.js';
import {
  finestFor,
  outlineOf,
  transformBody,
  transformOf,
  type Body,
  type Outline,
  type Pose,
} from '../placement/body.js';
import { ROW } from '../placement/engines.js';
import { refineJointly } from '../placement/joint.js';
import { nullTest, type NullTest } from '../placement/null-test.js';
import { randomRotation } from '../placement/orientations.js';
import { Target, normalise, resolutionOfCount, truncate, type Normalised, type Scored } from '../placement/target.js';
import { inSetting, workingSetTo, type ReflectionData } from '../reflections.js';
import type { Indexing } from './indexings.js';

export interface RigidFit {
  outline: Outline;
  pose: Scored;
  /** The chosen one, and the correlation in each. */
  indexing: Indexing;
  correlations: number[];
  /** Of the correlation, at `dMin`. */
  nullTest: NullTest & { dMin: number };
}

/** A fit beats its null at this z. */
export const SIGNIFICANT = 5;
const REPLICATES = 10;
const NULL_PURPOSE = 61;
/** The reflections of the two stages, and of the last polish. */
const [COARSE, FINE, POLISH] = [700, 2800, 10_000];
const LEAST_CHAIN = 30;

/** Brings in poses from afar on the coarse data, with the errors held, and then refines all of them. */
async function settle(stages: Target[], poses: Pose[]): Promise<Scored[][]> {
  const outcomes = [await stages[0].refine(poses, { steps: 12, tolerance: 0.2 })];
  for (const stage of stages.slice(1))
    outcomes.push(await stage.refine(outcomes.at(-1)!, { steps: 12, mostStrength: 0.99, tolerance: 0.2 }));
  return outcomes;
}

export async function fitRigidly(
  { runtime, seed }: AnalysisContext,
  model: Model,
  data: ReflectionData,
  indexings: Indexing[],
): Promise<RigidFit> {
  const outline = outlineOf(model.atoms, model.name);
  // However large the cell, the data must reach past the molecule's envelope.
  const fine = Math.max(Math.min(resolutionOfCount(data, FINE), 6), finestFor(outline), data.dMin);
  const coarse = Math.max(Math.min(resolutionOfCount(data, COARSE), 9), fine);
  const body = await transformBody(runtime, model.atoms, outline, fine);
  const low = workingSetTo(data, fine);
  const start: Pose = { rotation: IDENTITY, centre: outline.centre, strength: 0.8, rms: 1 };
  const tried = await Promise.all(
    indexings.map(async ({ group, change }, i) => {
      const normalised = normalise(i && low.count ? inSetting(low, group, change) : low, fine);
      const stages = await Promise.all(
        [coarse, fine].map((dMin) => Target.open(runtime, truncate(normalised, dMin), body)),
      );
      return { stages, poses: (await settle(stages, [start])).flat() };
    }),
  );
  // Another indexing must be clearly better: in a twin, both fit.
  const gains = tried.map(({ poses }, i) => (i ? poses[1].llg : 1.2 * Math.max(poses[1].llg, 0) + 25));
  const best = gains.indexOf(Math.max(...gains));
  const { stages, poses } = tried[best];

  const random = new Random(seed, 0, NULL_PURPOSE);
  const turned = range(REPLICATES).map(() => ({ ...start, rotation: randomRotation(random) }));
  const judge = async (depth: number): Promise<RigidFit['nullTest']> => {
    const replicates = (await settle(stages.slice(0, depth + 1), turned))[depth].map(({ correlation }) => correlation);
    const { rows, dMin } = stages[depth].normalised;
    return { ...nullTest(poses[depth].correlation, replicates, 1 / Math.sqrt(Math.max(1, rows.length / ROW))), dMin };
  };
  // The coarse data settle a clear case.
  let test = await judge(0);
  if (test.z < 2 * SIGNIFICANT) test = await judge(1);
  for (const attempt of tried) attempt.stages.forEach((stage) => stage.close());
  runtime.free(body.transform);
  return {
    outline,
    pose: poses[1],
    indexing: indexings[best],
    correlations: tried.map((attempt) => attempt.poses[1].correlation),
    nullTest: test,
  };
}

async function polishBodies(
  runtime: Runtime,
  model: Model,
  data: ReflectionData,
  outlines: Outline[],
  { strength, rms }: Pose,
): Promise<Model> {
  const dMin = Math.max(Math.min(resolutionOfCount(data, POLISH), 4), 2, ...outlines.map(finestFor), data.dMin);
  const normalised: Normalised = normalise(data, dMin);
  const total = sum(outlines.map(({ members }) => members.length));
  const bodies: Body[] = await Promise.all(
    outlines.map((outline) => transformBody(runtime, model.atoms, outline, dMin)),
  );
  let placed = bodies.map((body) => ({
    body,
    pose: { rotation: IDENTITY, centre: body.centre, strength: strength * Math.sqrt(body.members.length / total), rms },
  }));
  if (bodies.length > 1) placed = await refineJointly(runtime, truncate(normalised, 2 * dMin), placed, 2);
  placed = await refineJointly(runtime, normalised, placed, 2);
  runtime.free(bodies.map(({ transform }) => transform));

  // An atom that is in no body, as a hydrogen is, goes with the body of its chain.
  const chainOf = (atom: number): string => model.residues[model.atoms.residue[atom]].chain;
  const moved = placed.map(({ body, pose }) => transformModel(model, transformOf(body, pose)).atoms);
  const owners = new Map(
    bodies.flatMap(({ members }, n) => Array.from(members, (atom) => [chainOf(atom), n] as const)),
  );
  const { xyz, u } = moved[0];
  for (let atom = 0; atom < model.atoms.count; atom++) {
    const from = moved[owners.get(chainOf(atom)) ?? 0];
    xyz.set(from.xyz.subarray(3 * atom, 3 * atom + 3), 3 * atom);
    u?.set(from.u!.subarray(6 * atom, 6 * atom + 6), 6 * atom);
  }
  return { ...model, atoms: moved[0] };
}

/** The model where the fit put it, refined further against finer data: whole, or chain by chain. */
export async function polish(
  runtime: Runtime,
  given: Model,
  data: ReflectionData,
  fit: RigidFit,
  byChain: boolean,
): Promise<Model> {
  const model = transformModel(given, transformOf(fit.outline, fit.pose));
  const whole = outlineOf(model.atoms, model.name);
  const chainOf = (atom: number): string => model.residues[model.atoms.residue[atom]].chain;
  const sizes = new Map<string, number>();
  for (const atom of whole.members) sizes.set(chainOf(atom), (sizes.get(chainOf(atom)) ?? 0) + 1);
  const chains = [...sizes.keys()].filter((chain) => sizes.get(chain)! >= LEAST_CHAIN);
  // Chains too small to place, as of ions, go with the first.
  const owner = (atom: number): string => (chains.includes(chainOf(atom)) ? chainOf(atom) : chains[0]);
  const outlines =
    byChain && chains.length > 1
      ? chains.map((chain) => outlineOf(model.atoms, model.name, (atom) => owner(atom) === chain))
      : [whole];
  return polishBodies(runtime, model, data, outlines, fit.pose);
}
