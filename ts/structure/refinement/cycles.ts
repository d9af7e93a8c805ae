// The macro-cycles of a refinement. Each lists the contacts, draws the solvent, fits the scale and the errors, and then
// minimises with those held, once for each set of weights that is tried.
import type { AnalysisContext } from '../../job/analysis.js';
import { minimiseLbfgs } from '../../numeric/lbfgs.js';
import { range, sum } from '../../numeric/linalg.js';
import type { Geometry } from '../restraints/geometry.js';
import type { Scale } from '../result-schemas.js';
import type { Accuracy, Fit, Score, Workspace } from './parts.js';
import { problemOf, type Refiner } from './refiner.js';
import type { Weights, Cycle, Trial } from './result-schemas.js';
import type { TrialOutcome, WeightSearch } from './weights.js';

export interface RefinementHistory {
  parameters: Float64Array;
  /** The refined model, scaled to the data. */
  fit: Fit;
  cycles: Cycle[];
  trials: Trial[];
  /** How often the target and its gradient were evaluated. */
  evaluations: number;
}

/** A model as a macro-cycle finds it. */
interface Survey {
  parameters: Float64Array;
  fit: Fit;
  geometry: Geometry;
}

/** All that a macro-cycle holds fixed. It is on the host, so that any device can take it up. */
interface CycleStart {
  /** The contacts were listed at `surveyed`. The minimiser starts from `parameters`, which may differ from that in B. */
  surveyed: Float64Array;
  parameters: Float64Array;
  scale: Scale;
  fMask: Float32Array;
  table: Float32Array;
  curvatures: Float32Array;
}

interface Outcome extends TrialOutcome {
  parameters: Float64Array;
  fit?: Score;
  evaluations: number;
}

/** A macro-cycle takes at most this many steps, after which its contacts and errors are out of date. */
const ITERATIONS = 7;
/** It ends early when a step gains less than this for each atom. */
const TOLERANCE = 0.003;
/** In Å². A smaller overall B is left in the scale. */
const LEAST_OVERALL_B = 2;

/** Places the model in the first workspace, with new contacts and solvent, and measures it. */
async function survey(
  { parametrisation, factors, target, restraints, spaces: [space] }: Refiner,
  given: Float64Array,
  { accuracy, bWeight, scale }: { accuracy: Accuracy; bWeight: number; scale?: Scale },
): Promise<Survey> {
  const parameters = parametrisation.constrained(given);
  factors.sample(parametrisation.sharpestB(parameters), accuracy);
  await Promise.all([
    parametrisation.place(space, parameters),
    restraints.findContacts(space),
    restraints.anchorJelly(() => parametrisation.positions(parameters)),
    factors.drawSolvent(space),
  ]);
  const [, geometry, modelled] = await Promise.all([
    restraints.energy(space, bWeight),
    restraints.geometry(space),
    factors.of(space),
  ]);
  return { parameters, geometry, fit: await target.fit(modelled, scale) };
}

/** Moves the scale's isotropic B into the atoms, where it belongs. */
async function withOverallBInAtoms(
  { parametrisation, factors, target, spaces: [space] }: Refiner,
  model: Survey,
): Promise<Survey> {
  const { scale } = model.fit;
  const overallB = sum(scale.bOverall.slice(0, 3)) / 3;
  if (Math.abs(overallB) < LEAST_OVERALL_B) return model;
  const parameters = parametrisation.withAddedB(model.parameters, overallB);
  const bOverall = scale.bOverall.map((value, i) => (i < 3 ? value - overallB : value));
  factors.sample(parametrisation.sharpestB(parameters), 'minimising');
  const [, modelled] = await Promise.all([parametrisation.place(space, parameters), factors.of(space)]);
  return { ...model, parameters, fit: await target.fit(modelled, { ...scale, bOverall }) };
}

/** Estimates the surveyed model's errors, and fixes the likelihood and the preconditioner on the leading device. */
async function startCycle(leader: Refiner, surveyed: Survey): Promise<CycleStart> {
  const { parametrisation, factors, target } = leader;
  const { parameters, fit } = await withOverallBInAtoms(leader, surveyed);
  const fMask = await factors.readSolvent();
  const { table, information } = target.expect(fit, fMask);
  const curvatures = parametrisation.curvatures(parameters, information, factors);
  await Promise.all([target.hold(table), parametrisation.hold(parameters, curvatures)]);
  return { surveyed: surveyed.parameters, parameters, scale: fit.scale, fMask, table, curvatures };
}

/** Brings a further device to the state that the leader is in. */
async function joinCycle(
  { parametrisation, factors, target, restraints, spaces: [space] }: Refiner,
  start: CycleStart,
): Promise<void> {
  factors.sample(parametrisation.sharpestB(start.parameters), 'minimising');
  await Promise.all([
    parametrisation.place(space, start.surveyed),
    restraints.findContacts(space),
    restraints.anchorJelly(() => parametrisation.positions(start.surveyed)),
    factors.holdSolvent(start.fMask),
    target.hold(start.table),
    parametrisation.hold(start.parameters, start.curvatures),
  ]);
}

async function minimise(
  refiner: Refiner,
  space: Workspace,
  start: CycleStart,
  weights: Weights,
  isScored: boolean,
): Promise<Outcome> {
  const { factors, target, restraints } = refiner;
  const stopping = { iterations: ITERATIONS, tolerance: TOLERANCE * restraints.refined };
  const { x, evaluations } = await minimiseLbfgs(problemOf(refiner, space, weights), start.parameters, stopping);
  const [geometry, fit] = await Promise.all([
    restraints.geometry(space),
    isScored ? factors.of(space).then((modelled) => target.score(modelled, start.scale)) : undefined,
  ]);
  return { weights, parameters: x, geometry, fit, evaluations };
}

/** Deals `count` trials to the devices' first workspaces, then to their second, and so on, and then round again. */
function dealTrials(refiners: readonly Refiner[], count: number): Map<Workspace, number[]> {
  const most = Math.max(...refiners.map(({ spaces }) => spaces.length));
  const order = range(most).flatMap((k) => refiners.flatMap(({ spaces }) => spaces[k] ?? []));
  return new Map(order.slice(0, count).map((space, k) => [space, range(count).filter((t) => t % order.length === k)]));
}

/** Each trial starts from the same point and shares nothing that it changes, so their order cannot matter. */
async function runTrials(
  refiners: readonly Refiner[],
  start: CycleStart,
  tried: readonly Weights[],
): Promise<Outcome[]> {
  const dealt = dealTrials(refiners, tried.length);
  const outcomes: Outcome[] = [];
  const runIn = async (refiner: Refiner, space: Workspace): Promise<void> => {
    for (const t of dealt.get(space) ?? [])
      outcomes[t] = await minimise(refiner, space, start, tried[t], tried.length > 1);
  };
  const runOn = async (refiner: Refiner, device: number): Promise<void> => {
    if (device > 0 && dealt.has(refiner.spaces[0])) await joinCycle(refiner, start);
    await Promise.all(refiner.spaces.map((space) => runIn(refiner, space)));
  };
  await Promise.all(refiners.map(runOn));
  return outcomes;
}

function rowOf(cycle: number, weights: Weights, { bond, angle }: Geometry, { rWork, rFree }: Score): Cycle {
  return { cycle, rWork, rFree, bondRmsd: bond.rmsd, angleRmsd: angle.rmsd, ...weights };
}

/** The macro-cycles after the `first` up to the `last`, of a refinement that has `count`. */
export interface Stretch {
  first: number;
  last: number;
  count: number;
  /** What the stretch before it ended with. */
  scale?: Scale;
}

/** The first device leads each macro-cycle, and its first workspace is left holding the refined model. */
export async function runCycles(
  { progress }: Pick<AnalysisContext, 'progress'>,
  refiners: readonly Refiner[],
  search: WeightSearch,
  { first, last, count, scale: startingScale }: Stretch,
): Promise<RefinementHistory> {
  const [leader] = refiners;
  const cycles: Cycle[] = [];
  const trials: Trial[] = [];
  let evaluations = 0;
  const surveyAfter = async (cycle: number, parameters: Float64Array, scale?: Scale): Promise<Survey> => {
    progress('refining', cycle, count);
    const accuracy = cycle < count ? 'minimising' : 'final';
    const surveyed = await survey(leader, parameters, { accuracy, bWeight: search.weights.bWeight, scale });
    if (cycle > first || first === 0) cycles.push(rowOf(cycle, search.weights, surveyed.geometry, surveyed.fit));
    return surveyed;
  };

  let model = await surveyAfter(first, leader.parametrisation.start, startingScale);
  for (let cycle = first + 1; cycle <= last; cycle++) {
    const start = await startCycle(leader, model);
    const outcomes = await runTrials(refiners, start, search.weightsToRun(cycle, model.geometry));
    const chosen = search.choose(outcomes);
    for (const outcome of outcomes) {
      const { weights, geometry, fit } = outcome;
      evaluations += outcome.evaluations;
      if (fit) trials.push({ ...rowOf(cycle, weights, geometry, fit), chosen: outcome === chosen });
    }
    model = await surveyAfter(cycle, chosen.parameters, (chosen.fit ?? start).scale);
  }
  return { parameters: model.parameters, fit: model.fit, cycles, trials, evaluations };
}
