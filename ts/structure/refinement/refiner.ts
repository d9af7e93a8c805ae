// The three parts of a refinement and its restraints, put together on one device.
import type { AnalysisContext } from '../../job/analysis.js';
import type { Problem } from '../../numeric/lbfgs.js';
import type { Runtime } from '../../runtime/runtime.js';
import { Crystal } from '../crystal.js';
import type { EffectiveAmplitudes } from '../effective-amplitudes.js';
import type { ReflectionData } from '../reflections.js';
import { Restraints } from '../restraints/restraints.js';
import type { Topology } from '../restraints/topology.js';
import type { TwinDomain } from '../twin-domain.js';
import { GriddedFactors } from './gridded-factors.js';
import { makeWorkspaces } from './memory.js';
import { type Freedoms, AtomParameters } from './parameters/atom-parameters.js';
import type { Parametrisation, StructureFactors, Target, Workspace } from './parts.js';
import type { Weights } from './result-schemas.js';
import { RiceTarget } from './rice-target.js';
import { TwinnedTarget } from './twinned-target.js';

export interface Refiner extends Disposable {
  parametrisation: Parametrisation;
  factors: StructureFactors;
  target: Target;
  restraints: Restraints;
  /** One for each weight trial that may run here at once. */
  spaces: Workspace[];
}

export interface RefinementJob {
  topology: Topology;
  data: ReflectionData;
  /** Otherwise the riding hydrogens only repel. */
  hydrogensScatter: boolean;
  freedoms: Freedoms;
  /** With any, the target is a twin's. */
  domains: readonly TwinDomain[];
  /** With these, a single crystal's target is on intensities. */
  effective?: EffectiveAmplitudes;
}

/** This is where each part is chosen. */
export async function openRefiner(
  context: Pick<AnalysisContext, 'note'>,
  { runtime, trials }: { runtime: Runtime; trials: number },
  { topology, data, hydrogensScatter, freedoms, domains, effective }: RefinementJob,
): Promise<Refiner> {
  const [crystal, restraints] = await Promise.all([Crystal.open(runtime, data), Restraints.upload(runtime, topology)]);
  const [parametrisation, factors, target] = await Promise.all([
    AtomParameters.open(restraints, freedoms, hydrogensScatter),
    GriddedFactors.open(crystal, topology),
    domains.length ? TwinnedTarget.open(crystal, domains) : RiceTarget.open(crystal, effective),
  ]);
  const spaces = await makeWorkspaces(context, parametrisation, trials);
  const close = (): void => {
    runtime.free(spaces);
    for (const part of [parametrisation, factors, target, restraints, crystal]) part[Symbol.dispose]();
  };
  return { parametrisation, factors, target, restraints, spaces, [Symbol.dispose]: close };
}

/** The restraints' energy plus the weighted target, for the minimiser. An evaluation is one message to the backend. */
export function problemOf(
  { parametrisation, factors, target, restraints }: Refiner,
  space: Workspace,
  weights: Weights,
): Problem {
  return {
    async evaluate(parameters) {
      const [, energy, minusLogLikelihood, own] = await Promise.all([
        parametrisation.place(space, parameters),
        restraints.energy(space, weights.bWeight),
        target.evaluate(factors.request(space), weights.weight),
        parametrisation.gradient(space, parameters, weights),
      ]);
      return { value: energy + own.energy + weights.weight * minusLogLikelihood, gradient: own.gradient };
    },
    precondition: (vector) => parametrisation.precondition(space, vector, weights),
    longestStep: parametrisation.longestStep,
  };
}
