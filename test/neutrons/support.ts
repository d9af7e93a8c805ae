import { expect } from 'vitest';
import { memoryFileSystem, real, trace } from '#dist/index.js';
import { isInside, spanOf } from '#dist/neutrons/samples/crossing.js';
import { bodiesOf, solidOf } from '#dist/neutrons/samples/shape.js';
import { binsOf, zOf } from '../support/monitors.js';

export const filesOf = (texts) =>
  memoryFileSystem(Object.entries(texts).map(([name, text]) => [name, Buffer.from(text)]));

/** Each line is [type, z, parameters, more], and is named by `more.name` or its number. */
export const instrumentOf = (lines) => ({
  name: 'test',
  components: lines.map(([type, z, parameters, more], i) => ({
    name: `c${i}`,
    type,
    parameters,
    at: [0, 0, z],
    ...more,
  })),
});

/** `last` is the total of the last monitor, and `bins` gives a monitor's table. */
export async function traced(lines, options = {}) {
  const run = await trace({ instrument: instrumentOf(lines), rays: 2e5, backend: 'wasm', threads: 2, ...options });
  const { monitors } = run.result;
  return { ...run, monitors, last: Object.values(monitors).at(-1), bins: (name) => binsOf(run.files[`${name}.dat`]) };
}

/** One neutron a second along z, through a square of this side. */
export function pencil(side = 1e-6, band = { lambda0: 3956.0339 / 2200 }) {
  const [angle, width] = [1e-7, 2 * (band.dlambda ?? band.dE ?? 0.5)];
  const flux = 1 / (1e4 * side * side * width * ((angle * Math.PI) / 180) ** 2);
  return ['Source_div', 0, { xwidth: side, yheight: side, focus_aw: angle, focus_ah: angle, flux, ...band }];
}

export function expectNear({ intensity, error }, expected, expectedError = 0) {
  expect(Math.abs(zOf([intensity, error], [expected, expectedError]))).toBeLessThan(4);
  expect(error).toBeLessThan(0.05 * expected);
}

/** The tracer's own geometry, worked out on constants: the length of a line inside a shape, and a test of points. */
export function crossingOf(shape, position, direction) {
  const solid = solidOf(shape);
  const spans = new Map(
    bodiesOf(solid).map((body) => [body, spanOf(body, position.map(real), direction.map(real), real)]),
  );
  const isIn = (time) => isInside(solid, spans, real(time)).is(1);
  const times = [...spans.values()]
    .flatMap((span) => span.map(({ value }) => value))
    .filter(Number.isFinite)
    .sort((a, b) => a - b);
  return { isIn, length: times.reduce((sum, time, i) => sum + (isIn(time) ? times[i + 1] - time : 0), 0) };
}

/** In cm³, from the absorption of a broad beam in the shape, which must lie within `reach` of the origin. */
export async function tracedVolume(shape, reach) {
  const weak = 1e-3;
  const scatterers = [{ shape, law: { type: 'Isotropic', scattering: weak } }];
  const { last } = await traced(
    [
      pencil(2 * reach),
      ['Sample', 1, { scatterers, order: 1, p_interact: 1 }],
      ['Monitor_nD', 1, { radius: 0.5, options: 'sphere' }, { when: 'vx*vx + vy*vy > 1e-6' }],
    ],
    { rays: 4e5 },
  );
  const perIntensity = (1e6 * 4 * reach * reach) / weak;
  return { intensity: last.intensity * perIntensity, error: last.error * perIntensity };
}
