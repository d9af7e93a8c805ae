// Cases for the engines that simulate diffraction frames.
import * as declared from '../../diffraction/simulation/engines.js';
import { withCases } from '../run-cases.js';
import { regionCases } from './integration.js';

export const simulationEngines = [
  withCases(declared.intensitiesEngine, (random) =>
    [0, 501].map((count) => ({
      params: { seed: 5, anomalous: 0.1, toConventional: [1, 1, 0, -1, 1, 0, 0, 0, 1] },
      inputs: {
        hkl: Int32Array.from({ length: 3 * count }, () => random.integer(7) - 3),
        operators: Int32Array.of(1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, -1, 0, 0, 0, -1, 0, 0, 0, 1, 0, 0, 12),
      },
    })),
  ),
  withCases(declared.scatterEngine, (random) => [
    { params: { model: regionCases(random)[0].params.model, solvent: 0.8 }, inputs: {} },
  ]),
  withCases(declared.photonsEngine, (random) =>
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
  ),
  withCases(declared.renderEngine, (random) =>
    regionCases(random)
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
  ),
];
