// The engines that simulate diffraction frames.
import { defineEngine } from '../../runtime/engine.js';
import { matrix, real, SEED, whole } from '../../runtime/params.js';
import { SWEEP_GEOMETRY } from '../engines.js';
import { FRAME, LAID_OUT_SPOTS, SPOT_SIZES } from '../integration/engines.js';

/** Normalised intensities with a space group's symmetry and absences. */
export const intensitiesEngine = defineEngine(
  {
    name: 'simulation.intensities',
    params: { seed: SEED, anomalous: real(0, 1), toConventional: matrix(whole(-100, 100)) },
    inputs: { hkl: 'i32', operators: 'i32' },
    outputs: { intensity: 'f32' },
  },
  (_, { hkl }) => 2 * hkl,
);

export const scatterEngine = defineEngine(
  {
    name: 'simulation.scatter',
    params: { model: SWEEP_GEOMETRY, solvent: real(0, 1e3) },
    outputs: { background: 'f32' },
  },
  ({ model }) => 4 * model.width * model.height,
);

export const photonsEngine = defineEngine(
  {
    name: 'simulation.photons',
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
  },
  (_, { frame }) => 4 * frame,
);

export const renderEngine = defineEngine(
  {
    name: 'simulation.render',
    parts: [LAID_OUT_SPOTS],
    params: {
      model: SWEEP_GEOMETRY,
      sizes: SPOT_SIZES,
      /** The first frame's number in the sweep, which keys its noise. */
      frame: FRAME,
      seed: SEED,
    },
    inputs: { photons: 'f32', background: 'f32', sensitivity: 'f32', dark: 'f32', levels: 'f32' },
    outputs: { pixels: 'i32' },
  },
  ({ model, count }) => 4 * model.width * model.height * count,
);
