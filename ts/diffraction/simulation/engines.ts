// The engines that simulate diffraction frames.
import { defineEngine, shape } from '../../runtime/engine.js';
import type { Mat3 } from '../../numeric/vec3.js';
import { LAYOUT, type SpotSizes } from '../integration/engines.js';
import type { ModelParams } from '../sweep-model.js';

const regionCases = async (): Promise<typeof import('../../conformance/cases/integration.js').regionCases> =>
  (await import('../../conformance/cases/integration.js')).regionCases;

/** Normalised intensities with a space group's symmetry and absences. */
export const intensitiesEngine = defineEngine({
  name: 'simulation.intensities',
  params: shape<{ seed: number; anomalous: number; toConventional: Mat3 }>(),
  inputs: { hkl: 'i32', operators: 'i32' },
  outputs: { intensity: 'f32' },
  memory: (_, { hkl }) => 2 * hkl,
  cases: (random) =>
    [0, 501].map((count) => ({
      params: { seed: 5, anomalous: 0.1, toConventional: [1, 1, 0, -1, 1, 0, 0, 0, 1] },
      inputs: {
        hkl: Int32Array.from({ length: 3 * count }, () => random.integer(7) - 3),
        operators: Int32Array.of(1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, -1, 0, 0, 0, -1, 0, 0, 0, 1, 0, 0, 12),
      },
    })),
});

export const scatterEngine = defineEngine({
  name: 'simulation.scatter',
  params: shape<{ model: ModelParams; solvent: number }>(),
  inputs: {},
  outputs: { background: 'f32' },
  memory: ({ model }) => 4 * model.width * model.height,
  cases: async (random) => [
    { params: { model: (await regionCases())(random)[0].params.model, solvent: 0.8 }, inputs: {} },
  ],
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
  cases: (random) =>
    [0, 33].map((count) => {
      const values = (length: number): Float32Array => Float32Array.from({ length }, () => random.uniform(0.5, 3));
      const firstPartial = Int32Array.from({ length: count + 1 }, (_, i) => 2 * i);
      const frame = Int32Array.from({ length: 2 * count }, () => random.integer(3));
      const reflections = { intensity: values(count), d: values(count), correction: values(count), firstPartial };
      return {
        params: {},
        inputs: { ...reflections, frame, partiality: values(2 * count), scales: values(3), bFactors: values(3) },
      };
    }),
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
  cases: async (random) =>
    (await regionCases())(random)
      .slice(0, 3)
      .map(({ params: { model, sizes }, inputs: { order, places, faintness, bandStarts } }) => {
        const map = (value: () => number): Float32Array =>
          Float32Array.from({ length: model.width * model.height }, value);
        return {
          params: { model, sizes, first: 0, count: 2, frame: 7, seed: 3 },
          inputs: {
            order,
            places,
            faintness,
            bandStarts,
            photons: Float32Array.from(order, () => 10 / random.uniform()),
            background: map(() => random.uniform(0, 9)),
            sensitivity: map(() => random.uniform(-0.1, 1)),
            dark: map(() => 0.01),
            levels: Float32Array.of(1, 7),
          },
        };
      }),
});

export const simulationEngines = [intensitiesEngine, scatterEngine, photonsEngine, renderEngine];
