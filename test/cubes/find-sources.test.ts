import { beforeAll, describe, expect, test } from 'vitest';
import { BoxIndex } from '#dist/cubes/box.js';
import { filterEngine } from '#dist/cubes/engines.js';
import { bankCall, gaussianBank, generalFilter, haloOf, outputLength, paddedSize, SLACK } from '#dist/cubes/filters.js';
import { openCube, readBox } from '#dist/cubes/fits/cube.js';
import { link } from '#dist/cubes/link.js';
import { planSections } from '#dist/cubes/sections.js';
import { findSources, memoryFileSystem, simulateCube } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { useRuntime } from '../support/runtime';

const backend = useRuntime();
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

test.each([false, true])('the filters equal a direct sum (weighted: %s)', async (weighted) => {
  const { runtime } = backend;
  const random = new Random(4);
  const bank = [
    ...gaussianBank([0, 3], [0, 3, 11]),
    generalFilter(
      Float32Array.from({ length: 24 }, () => random.normal()),
      [2, 3, 4],
    ),
  ];
  const [core, halo] = [[270, 5, 71], haloOf(bank)];
  const padded = paddedSize(core, halo);
  const [signal, precision] = [0, 1].map(() =>
    Float32Array.from({ length: padded[0] * padded[1] * padded[2] + SLACK }, () => random.uniform()),
  );
  const [params, tables] = bankCall(bank, { padded, corner: halo, size: core });
  const inputs = { signal, precision: precision.slice(0, weighted ? undefined : 0), ...tables };
  let { filtered: values } = await runtime.evaluate(filterEngine, params, inputs);
  for (const [{ gather, across }, filter] of bank.flatMap((group) => group.filters.map((each) => [group, each]))) {
    const kernel = gather.flatMap(({ weight, offset: [i, j, k] }) =>
      across.weights.flatMap((a, x) =>
        filter.line.weights.map((b, z) => ({
          weight: weight * a * b,
          offset: [i + across.start + x, j, k + filter.line.start + z],
        })),
      ),
    );
    for (const [x, y, z] of [
      [0, 0, 0],
      [269, 4, 70],
      [255, 1, 64],
      [3, 2, 4],
    ]) {
      const over = (array, power) =>
        kernel.reduce(
          (total, { weight, offset: [i, j, k] }) =>
            total +
            weight ** power *
              (array?.[((halo[2] + z + k) * padded[1] + halo[1] + y + j) * padded[0] + halo[0] + x + i] ?? 1),
          0,
        );
      expect(values[((z / filter.step) * core[1] + y) * core[0] + x]).toBeCloseTo(
        over(signal, 1) / (weighted ? Math.sqrt(over(precision, 2) / over(null, 2)) : 1),
        5,
      );
    }
    values = values.subarray(outputLength(filter, core));
  }
  expect(values).toHaveLength(0);
});

test('the overlaps of boxes are those of a search of all pairs', () => {
  const random = new Random(5);
  const [place, length] = [() => random.integer(300), () => 1 + random.integer(140)];
  const boxes = Array.from({ length: 60 }, () => ({ origin: [0, 1, 2].map(place), size: [0, 1, 2].map(length) }));
  const meet = (a, b) =>
    a.origin.every((low, i) => Math.max(low, b.origin[i]) < Math.min(low + a.size[i], b.origin[i] + b.size[i]));
  const index = new BoxIndex();
  boxes.forEach((box, n) => index.add(box, n));
  expect(boxes.map((box) => index.overlapping(box))).toEqual(
    boxes.map((a) => [...boxes.keys()].filter((n) => meet(a, boxes[n]))),
  );
});

test('linking joins what a search of all pairs joins', () => {
  const random = new Random(9);
  const voxels = Array.from({ length: 8000 }, (_, i) => [
    Math.floor(i / 400),
    Math.floor(i / 20) % 20,
    i % 20,
    random.integer(2) ? 5 : -5,
  ]).filter(() => random.uniform() < 0.03);
  const labels = voxels.map((_, i) => i);
  for (const [i, a] of voxels.entries())
    for (const [j, b] of voxels.entries()) {
      if (a[3] !== b[3] || Math.abs(a[0] - b[0]) > 1 || Math.abs(a[1] - b[1]) > 2 || Math.abs(a[2] - b[2]) > 2)
        continue;
      const [from, to] = [Math.max(labels[i], labels[j]), Math.min(labels[i], labels[j])];
      labels.forEach((label, k) => label === from && (labels[k] = to));
    }
  const runs = {
    runs: Int32Array.from(voxels.flatMap(([z, y, x]) => [z, y, x, x + 1])),
    peaks: Float32Array.from(voxels, (voxel) => voxel[3]),
  };
  expect(link(runs, [2, 2, 1]).map((detection) => [...detection.runs])).toEqual(
    [...new Set(labels)].map((label) => [...labels.keys()].filter((i) => labels[i] === label)),
  );
});

describe('in a simulated cube', () => {
  let galaxies, files, found;
  const search = (options = {}, contents = files) =>
    findSources({
      cube: 'cube.fits',
      fileSystem: memoryFileSystem(Object.entries(contents)),
      backend: 'wasm',
      ...options,
    });
  const nearest = ({ catalogue }, g) =>
    catalogue.find((s) => Math.hypot(s.x - g.x, s.y - g.y) < 3 && Math.abs(s.z - g.z) < 2 + g.width / 4);
  beforeAll(async () => {
    ({
      result: { galaxies },
      files,
    } = await simulateCube({ size: [110, 100, 140], galaxies: 8, snr: [12, 40], widths: [3, 30], seed: 2 }));
    found = await search();
  });

  test('galaxies are found with their fluxes, widths and a mask that matches', async () => {
    const pairs = galaxies.map((g) => [g, nearest(found.result, g)]).filter(([, source]) => source);
    expect(pairs.length).toBeGreaterThan(6);
    expect(found.result.sources).toBeLessThan(9);
    expect(Math.abs(median(pairs.map(([g, s]) => s.flux / g.flux)) - 1)).toBeLessThan(0.08);
    expect(Math.abs(median(pairs.map(([g, s]) => s.w50 / g.width)) - 1)).toBeLessThan(0.2);
    expect(median(pairs.map(([g, s]) => Math.abs(s.flux - g.flux) / s.fluxError))).toBeLessThan(1.3);
    const mask = await openCube(memoryFileSystem(Object.entries(found.files)), 'mask.fits');
    const ids = await readBox(backend.runtime, mask, { origin: [0, 0, 0], size: mask.size });
    for (const { id, voxels } of found.result.catalogue)
      expect(ids.reduce((total, value) => total + (value === id), 0)).toBe(voxels);
  });

  test('the outputs do not depend on how it is cut, or on threads', async () => {
    const cut = await search({ memory: 12, threads: 1 });
    expect(cut.record.engines.find(({ name }) => name === 'cubes.runs').calls).toBeGreaterThan(6);
    for (const name of ['catalogue.csv', 'mask.fits', 'moment1.fits'])
      expect(Buffer.compare(cut.files[name], found.files[name])).toBe(0);
  });

  test('a sidecar, which holds the cube and its weights, gives the same files', async () => {
    const [held, streamed] = await Promise.all(
      ['native', 'wasm'].map((backend) => search({ weights: 'weights.fits', backend })),
    );
    expect(held.record.engines.map(({ name }) => name)).toContain('cubes.fetch');
    expect(held.record.outputs).toEqual(streamed.record.outputs);
  });

  test('weights, a baseline, blank channels and flags change only what they should', async () => {
    const cube = files['cube.fits'].slice();
    const view = new DataView(cube.buffer, 2880);
    for (let i = 0; i < 110 * 100 * 140; i++)
      view.setFloat32(4 * i, i % 110 < 2 || i < 110 * 100 ? NaN : view.getFloat32(4 * i) + 5e-4);
    const { xMin, xMax, yMin, yMax, zMin, zMax, ...hidden } = found.result.catalogue[3];
    const { result } = await search(
      { weights: 'weights.fits', flagRegion: [xMin, xMax, yMin, yMax, zMin, zMax] },
      { ...files, 'cube.fits': cube },
    );
    expect(nearest(result, { ...hidden, width: 4 })).toBeUndefined();
    expect(galaxies.filter((g) => nearest(result, g)).length).toBeGreaterThan(5);
    expect(result.sources).toBeLessThan(8);
  });

  test('sections are never much thinner than their halos', () => {
    const cube = { size: [80, 70, 60], order: [0, 1, 2], axes: [80, 70, 60] };
    expect(planSections(cube, { first: 0, end: cube.size[2] }, 1000, [140, 140, 370], [1, 1, 8])).toHaveLength(1);
  });
});
