// The engines that simulate diffraction frames.
import { defineEngine, shape } from '../../runtime/engine.js';
import type { Mat3 } from '../../numeric/vec3.js';
import { LAYOUT, type SpotSizes } from '../integration/engines.js';
import type { ModelParams } from '../sweep-model.js';

/** Normalised intensities with a space group's symmetry and absences. */
export const intensitiesEngine = defineEngine({
  name: 'simulation.intensities',
  params: shape<{ seed: number; anomalous: number; toConventional: Mat3 }>(),
  inputs: { hkl: 'i32', operators: 'i32' },
  outputs: { intensity: 'f32' },
  memory: (_, { hkl }) => 2 * hkl,
});

export const scatterEngine = defineEngine({
  name: 'simulation.scatter',
  params: shape<{ model: ModelParams; solvent: number }>(),
  inputs: {},
  outputs: { background: 'f32' },
  memory: ({ model }) => 4 * model.width * model.height,
});

export const photonsEngine = defineEngine({
  name: 'simulation.photons',
  params: shape<object>(),
  inputs: {
    intensity: 'f32',
    d: 'f32',
    correction: 'f32',
    firstPartial: 'i32',
    frame: 'i32',
    partiality: 'f32',
    scales: 'f32',
    bFactors: 'f32',
  },
  outputs: { photons: 'f32' },
  memory: (_, { frame }) => 4 * frame,
});

export interface RenderParams {
  model: ModelParams;
  sizes: SpotSizes;
  /** Counted from the layout's first frame. */
  first: number;
  count: number;
  /** The first one's number in the sweep, which keys its noise. */
  frame: number;
  seed: number;
}

export const renderEngine = defineEngine({
  name: 'simulation.render',
  params: shape<RenderParams>(),
  inputs: { ...LAYOUT, photons: 'f32', background: 'f32', sensitivity: 'f32', dark: 'f32', levels: 'f32' },
  outputs: { pixels: 'i32' },
  memory: ({ model, count }) => 4 * model.width * model.height * count,
});
