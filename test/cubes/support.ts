import { expect } from 'vitest';
import { openCube, readBox } from '#dist/cubes/fits/cube.js';
import { findSources, memoryFileSystem } from '#dist/index.js';
import { Sky } from '../support/sky.js';

const noises = new Map();

/** Each is made once, as that takes longer than a search. */
export function noiseSky(seed, size = [64, 64, 128]) {
  const key = `${seed} ${size}`;
  if (!noises.has(key)) noises.set(key, Sky.noise(size, seed));
  return noises.get(key).copy();
}

/** `cube` is a sky or the bytes of a file, and `others` are more files by their names. */
export async function search(cube, options = {}, others = {}) {
  const warnings = [];
  const fileSystem = memoryFileSystem(
    Object.entries({ 'cube.fits': cube instanceof Sky ? cube.fits() : cube, ...others }),
  );
  const onWarning = (warning) => warnings.push(warning);
  const run = await findSources({
    cube: 'cube.fits',
    fileSystem,
    backend: 'wasm',
    threads: 1,
    cubelets: 'none',
    onWarning,
    ...options,
  });
  return { ...run.result, files: run.files, warnings };
}

export const sourceAt = (catalogue, { x, y, z, flux, width, extent }) =>
  catalogue.find(
    (each) =>
      each.flux * flux > 0 &&
      Math.hypot(each.x - x, each.y - y) < Math.max(4, extent / 3) &&
      Math.abs(each.z - z) < 2 + width / 3,
  );

/** One source for each that was added and no other, with its flux within 3.5 errors. */
export function expectTruth({ catalogue }, { truth }) {
  expect(catalogue).toHaveLength(truth.length);
  for (const galaxy of truth) {
    const source = sourceAt(catalogue, galaxy);
    expect(source, `the source at ${[galaxy.x, galaxy.y, galaxy.z].map(Math.round)}`).toBeDefined();
    expect(Math.abs(source.flux - galaxy.flux) / source.fluxError).toBeLessThan(3.5);
    expect(source.fluxError / Math.abs(galaxy.flux)).toBeLessThan(0.4);
  }
}

export async function imageOf(runtime, bytes) {
  const image = await openCube(memoryFileSystem([['image.fits', bytes]]), 'image.fits', { mayBeFlat: true });
  return { ...image, values: await readBox(runtime, image, { origin: [0, 0, 0], size: image.size }) };
}
