// The fitting engines. Most of the field's arithmetic is compiled from the model; two engines stand for that in the
// conformance suite, and run every kind of stage between them.
import { defineEngine, type Engine, shape } from '../runtime/engine.js';

const cases = (): Promise<typeof import('../conformance/cases/fitting.js')> => import('../conformance/cases/fitting.js');

/** A block's shape, and for each projection how many neighbours it joins along each axis. */
export interface Projected {
  shape: number[];
  projections: number[][];
}

export const projectEngine = defineEngine({
  name: 'fitting.project',
  params: shape<Projected>(),
  inputs: { chi2: 'f64', logMass: 'f64' },
  outputs: { mass: 'f64', least: 'f64' },
  results: shape<{ scale: number; best: number[]; undefinedPoints: number }>(),
  memory: (_, { chi2 }) => 24 * chi2,
  cases: async (random) => (await cases()).projectCases(random),
});

/** `task` names one of the small analyses in engine-cases.ts, whose numbers are the result. */
const exampleEngine = (name: string, tasks: readonly string[]): Engine =>
  defineEngine({
    name,
    params: shape<{ task: string }>(),
    inputs: {},
    outputs: {},
    results: shape<{ numbers: number[] }>(),
    memory: () => 0,
    cases: () => tasks.map((task) => ({ params: { task }, inputs: {} })),
    perform: async (runtime, { task }) => ({ numbers: await (await cases()).runTask(runtime, task) }),
  });

export const fittingEngines: Engine[] = [
  projectEngine,
  exampleEngine('fitting.likelihood', ['toys']),
  exampleEngine('fitting.grid', ['scan']),
];
