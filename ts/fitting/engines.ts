// The one fitting engine in C++. The rest of the field's arithmetic is compiled from the model.
import { defineEngine, type ParamsOf } from '../runtime/engine.js';
import { list, whole } from '../runtime/params.js';

export const projectEngine = defineEngine(
  {
    name: 'fitting.project',
    params: {
      /** A block's shape, and for each projection how many neighbours it joins along each axis. */
      shape: list(whole(1, 1 << 28)),
      projections: list(list(whole(1, 1 << 28))),
    },
    inputs: { chi2: 'f64', logMass: 'f64' },
    outputs: { mass: 'f64', least: 'f64' },
    results: { scale: 'number', best: 'numbers', undefinedPoints: 'number' },
  },
  (_, { chi2 }) => 24 * chi2,
);

export type Projected = ParamsOf<typeof projectEngine>;
