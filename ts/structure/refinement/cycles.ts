// The macro-cycles of a refinement, and the trials that choose its weights.
import type { AnalysisContext } from '../../job/analysis.js';
import { clamp, range, sum } from '../../numeric/linalg.js';
import { type Geometry, geometryOf } from '../restraints/geometry.js';
import { type Restraints, type Workspace, bOfParameter, parameterOfB, parametersOf } from '../restraints/restraints.js';
import type { Scale } from '../scale.js';
import { type DataTerm, type Fit, type Score } from './data-term.js';
import { type Problem, minimiseLbfgs } from '../../numeric/lbfgs.js';
import { DEFAULT_CYCLES, type RefinementOptions } from './options.js';
import { type TrialOutcome, WeightSearch, type Weights } from './weights.js';

/** The model after a macro-cycle, with the weights used in it. Cycle 0 is the start. */
export interface Cycle extends Weights {
  cycle: number;
  rWork: number;
  rFree: number | null;
  bondRmsd: number;
  angleRmsd: number;
}

export interface Trial extends Cycle {
  chosen: boolean;
}

export interface Course {
  /** Of the refined model. */
  fit: Fit;
  cycles: Cycle[];
  trials: Trial[];
  evaluations: number;
}

/** The model and the data on one device, with a workspace for each trial that may run there at once. */
export interface Site {
  restraints: Restraints;
  data: DataTerm;
  spaces: Workspace[];
}

const ITERATIONS = 7;
/** A macro-cycle ends early when a step gains less than this for each atom. */
const TOLERANCE = 0.003;
/** One step moves an atom along an axis, or B's parameter, by no more than this. */
const LONGEST_STEP = 0.5;
/** A typical atom's stiffness under its bonds, in 1/Å². */
const BOND_STIFFNESS = 4e4;
/** Neighbours' densities overlap, so moving together they are stiffer than the data's diagonal says. */
const OVERLAP = 1.5;
/** Holds back atoms that the data hardly see, in position and in B's parameter. */
const DAMPING = [10, 2];

interface Outcome extends TrialOutcome {
  parameters: Float64Array;
  fit?: Score;
}

/** The whole target at one set of weights. An evaluation is one message to the backend. */
export function problemOf(
  restraints: Restraints,
  data: DataTerm,
  space: Workspace,
  { weight, bWeight }: Weights,
  curvature: number,
): Problem {
  const dataWeight = OVERLAP * weight;
  const degree = clamp(Math.round(Math.sqrt(BOND_STIFFNESS / (dataWeight * curvature + DAMPING[0]))), 6, 48);
  return {
    async evaluate(x) {
      const [, energy, target, gradient] = await Promise.all([
        restraints.place(space, x),
        restraints.energy(space, bWeight),
        data.target(space, weight),
        restraints.gradient(space),
      ]);
      return { value: energy + weight * target, gradient };
    },
    precondition: (vector) =>
      restraints.precondition(space, vector, data.curvatures, { degree, bWeight, dataWeight, damping: DAMPING }),
    longestStep: LONGEST_STEP,
  };
}

/** Moves the scale's isotropic B into the atoms, where it belongs. Undefined if it is too small to matter. */
function absorbOverallB(parameters: Float64Array, scale: Scale): [Float64Array, Scale] | undefined {
  const shift = sum(scale.bOverall.slice(0, 3)) / 3;
  if (Math.abs(shift) < 2) return undefined;
  const shifted = parameters.slice();
  for (let i = 3; i < shifted.length; i += 4) {
    const b = bOfParameter(shifted[i]);
    shifted[i] = parameterOfB(Math.max(b + shift, b / 2));
  }
  return [shifted, { ...scale, bOverall: scale.bOverall.map((value, i) => (i < 3 ? value - shift : value)) }];
}

/** Deals `count` trials to the sites' first workspaces, then to their second, and so on, and then round again. */
function dealTrials(sites: readonly Site[], count: number): Map<Workspace, number[]> {
  const most = Math.max(...sites.map(({ spaces }) => spaces.length));
  const order = range(most).flatMap((k) => sites.flatMap(({ spaces }) => spaces[k] ?? []));
  return new Map(order.slice(0, count).map((space, k) => [space, range(count).filter((t) => t % order.length === k)]));
}

/** The first site leads each macro-cycle, and its first workspace is left holding the refined model. */
export async function runCycles(
  { progress }: Pick<AnalysisContext, 'progress'>,
  sites: readonly Site[],
  { cycles = DEFAULT_CYCLES, weight, bWeight }: RefinementOptions,
): Promise<Course> {
  const {
    restraints,
    data,
    spaces: [main],
  } = sites[0];
  const search = new WeightSearch({ weight, bWeight }, cycles, data.crystal.data);
  const measure = async ({ topology, runtime }: Restraints, space: Workspace): Promise<Geometry> =>
    geometryOf(topology, await runtime.read(space.deviations));
  const rowOf = (cycle: number, { weights, geometry }: Outcome, { rWork, rFree }: Score): Cycle => ({
    ...{ cycle, rWork, rFree, bondRmsd: geometry.bond.rmsd, angleRmsd: geometry.angle.rmsd },
    ...weights,
  });
  const course = { cycles: [] as Cycle[], trials: [] as Trial[], evaluations: 0 };
  let parameters = parametersOf(restraints.topology.model.atoms);
  let scale: Scale | undefined;

  for (let cycle = 0; ; cycle++) {
    progress('refining', cycle, cycles);
    const { weights } = search;
    data.sampleFor(parameters, cycle < cycles ? 'minimising' : 'final');
    await Promise.all([restraints.place(main, parameters), restraints.findContacts(main), data.drawMask(main)]);
    const [, geometry, fitted] = await Promise.all([
      restraints.energy(main, weights.bWeight),
      measure(restraints, main),
      data.fit(main, scale),
    ]);
    let fit = fitted;
    course.cycles.push(rowOf(cycle, { weights, parameters, geometry }, fit));
    if (cycle === cycles) return { ...course, fit };

    const placed = parameters;
    const absorbed = absorbOverallB(parameters, fit.scale);
    if (absorbed) {
      data.sampleFor((parameters = absorbed[0]), 'minimising');
      [, fit] = await Promise.all([restraints.place(main, parameters), data.fit(main, absorbed[1])]);
    }
    const curvature = await data.hold(fit, data.errorsOf(fit), parameters);

    // Each trial starts from the same point and shares nothing that it changes, so their order cannot matter.
    const tried = search.weightsToRun(cycle + 1, geometry);
    const outcomes: Outcome[] = [];
    const dealt = dealTrials(sites, tried.length);
    const work = async (site: Site, space: Workspace): Promise<void> => {
      for (const t of dealt.get(space) ?? []) {
        const problem = problemOf(site.restraints, site.data, space, tried[t], curvature);
        const { x, evaluations } = await minimiseLbfgs(problem, parameters, {
          iterations: ITERATIONS,
          tolerance: TOLERANCE * restraints.refined,
        });
        course.evaluations += evaluations;
        const [geometry, own] = await Promise.all([
          measure(site.restraints, space),
          tried.length > 1 ? site.data.score(space, fit.scale) : undefined,
        ]);
        outcomes[t] = { weights: tried[t], parameters: x, geometry, fit: own };
      }
    };
    const onEach = sites.map(async (site) => {
      const [first] = site.spaces;
      if (site !== sites[0] && dealt.has(first))
        await Promise.all([
          site.restraints.place(first, placed),
          site.restraints.findContacts(first),
          site.data.follow(data),
        ]);
      await Promise.all(site.spaces.map((space) => work(site, space)));
    });
    await Promise.all(onEach);
    const chosen = search.choose(outcomes);
    for (const outcome of outcomes)
      if (outcome.fit) course.trials.push({ ...rowOf(cycle + 1, outcome, outcome.fit), chosen: outcome === chosen });
    ({ parameters } = chosen);
    scale = (chosen.fit ?? fit).scale;
  }
}
