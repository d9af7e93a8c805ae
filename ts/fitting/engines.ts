// The fitting engines. Most of the field's arithmetic is compiled from the model; two engines stand for that in the
// conformance suite, and run every kind of stage between them.
import { defineEngine, type Engine, shape } from '../runtime/engine.js';
import { range } from '../runtime/linalg.js';

export const projectEngine = defineEngine({
  name: 'fitting.project',
  params: shape<{ shape: number[]; projections: number[][] }>(),
  inputs: { chi2: 'f64', logMass: 'f64' },
  outputs: { mass: 'f64', least: 'f64' },
  results: shape<{ scale: number; best: number[]; undefinedPoints: number }>(),
  agreement: 'exact',
  memory: (_, { chi2 }) => 24 * chi2,
  cases: (random) =>
    [[1], [3, 5], [7, 130, 9], [2, 4099]].map((sizes) => {
      const chi2 = Float64Array.from({ length: sizes.reduce((a, b) => a * b) }, (_, i) =>
        i % 97 === 5 ? NaN : random.integer(4000) / 16,
      );
      const projections = [
        ...range(sizes.length).map((d) => sizes.with(d, 1)),
        sizes.map(() => 4),
        sizes.map(() => 128),
      ];
      return {
        params: { shape: sizes, projections },
        inputs: { chi2, logMass: chi2.map((value) => random.normal() - value / 2) },
      };
    }),
});

/** `task` names one of the small analyses in conformance.ts, whose numbers are the result. */
const exampleEngine = (name: string, tasks: readonly string[]): Engine =>
  defineEngine({
    name,
    params: shape<{ task: string }>(),
    inputs: {},
    outputs: {},
    results: shape<{ numbers: number[] }>(),
    agreement: 'exact',
    memory: () => 0,
    cases: () => tasks.map((task) => ({ params: { task }, inputs: {} })),
    perform: async (runtime, { task }) => ({
      numbers: await (await import('./conformance.js')).runTask(runtime, task),
    }),
  });

export const fittingEngines: Engine[] = [
  projectEngine,
  exampleEngine('fitting.likelihood', ['toys']),
  exampleEngine('fitting.grid', ['scan']),
];
