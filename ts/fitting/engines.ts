// The one fitting engine in C++. The rest of the field's arithmetic is compiled from the model.
import { defineEngine, shape } from '../runtime/engine.js';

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
});
