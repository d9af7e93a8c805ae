// The last refinement of a model that fits, as one rigid body or chain by chain.
import { sum } from '../../numeric/linalg.js';
import { IDENTITY } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { transformModel, type Model } from '../model.js';
import { finestFor, outlineOf, transformBody, transformOf, type Outline, type Pose } from '../placement/body.js';
import { refineJointly } from '../placement/joint.js';
import { normalise, resolutionOfCount, truncate, type Normalised } from '../placement/target.js';
import type { ReflectionData } from '../reflections.js';
import type { RigidFit } from './rigid-fit.js';

/** The reflections that it uses. */
const POLISH = 10_000;
/** A chain of fewer atoms cannot be placed on its own. */
const LEAST_CHAIN = 30;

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
  using bodies = runtime.own(
    await Promise.all(outlines.map((outline) => transformBody(runtime, model.atoms, outline, dMin, data.radiation))),
  );
  let placed = bodies.map((body) => ({
    body,
    pose: { rotation: IDENTITY, centre: body.centre, strength: strength * Math.sqrt(body.members.length / total), rms },
  }));
  if (bodies.length > 1) placed = await refineJointly(runtime, truncate(normalised, 2 * dMin), placed, 2);
  placed = await refineJointly(runtime, normalised, placed, 2);

  // An atom that is in no body, as a hydrogen is, goes with the body of its chain.
  const chainOf = (atom: number): string => model.residues[model.atoms.residue[atom]].chain;
  const moved = placed.map(({ body, pose }) => transformModel(model, transformOf(body, pose)));
  const owners = new Map(
    bodies.flatMap(({ members }, n) => Array.from(members, (atom) => [chainOf(atom), n] as const)),
  );
  const { xyz, u } = moved[0].atoms;
  for (let atom = 0; atom < model.atoms.count; atom++) {
    const from = moved[owners.get(chainOf(atom)) ?? 0].atoms;
    xyz.set(from.xyz.subarray(3 * atom, 3 * atom + 3), 3 * atom);
    u?.set(from.u!.subarray(6 * atom, 6 * atom + 6), 6 * atom);
  }
  return moved[0];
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
