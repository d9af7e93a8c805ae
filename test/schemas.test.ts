// Every command's options and result, as they are stored, against the JSON Schemas that the package publishes.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import * as z from 'zod';
import * as isobit from '#dist/index.js';
import { ROOT } from './support/processes.js';

const FOLDER = join(ROOT, 'dist/schemas');
const checked = new Set();

async function conforming(running) {
  const run = await running;
  const stored = { options: run.record.options, result: JSON.parse(JSON.stringify(run.result)) };
  for (const [kind, value] of Object.entries(stored)) {
    const name = `${run.record.command.replace(' ', '-')}.${kind}.json`;
    const schema = z.fromJSONSchema(JSON.parse(readFileSync(join(FOLDER, name), 'utf8')));
    expect(schema.safeParse(value).error?.issues, name).toBeUndefined();
    checked.add(name);
  }
  return { fileSystem: isobit.memoryFileSystem(Object.entries(run.files)) };
}

afterAll(() => expect([...checked].sort()).toEqual(readdirSync(FOLDER).sort()));

test('frames', async () => {
  const { fileSystem } = await conforming(isobit.simulateSweep({ frames: 12, oscillation: 1, size: [256, 256] }));
  const frames = { images: ['images'], fileSystem };
  await conforming(isobit.spots({ ...frames, prescan: true }));
  await conforming(isobit.azint(frames));
  const processed = await conforming(isobit.processImages(frames));
  await conforming(isobit.merge({ unmerged: ['unmerged.mtz'], fileSystem: processed.fileSystem }));
  const shots = await conforming(isobit.simulateSweep({ frames: 6, oscillation: 0, size: [256, 256] }));
  const crystal = { cell: [58.1, 58.1, 41.3, 90, 90, 90], spaceGroup: '96' };
  await conforming(isobit.processStills({ images: ['images'], ...crystal, fileSystem: shots.fileSystem }));
});

test('models', async () => {
  const { fileSystem } = await conforming(isobit.simulateCrystal({ residues: 30, dMin: 2.5 }));
  const crystal = { data: 'data.mtz', mapExtent: 'none', fileSystem };
  await conforming(isobit.validate({ ...crystal, model: 'start.pdb' }));
  await conforming(isobit.mr({ ...crystal, search: ['search.pdb:1'] }));
  await conforming(isobit.refine({ ...crystal, model: 'start.pdb', monlib: 'monomers', cycles: 1 }));
  await conforming(isobit.solve({ ...crystal, data: ['data.mtz'], model: 'start.pdb', monlib: 'monomers', cycles: 1 }));
});

test('fits', async () => {
  const density = { pdf: 'exponential(x, c)', range: { x: [0, 5] }, param: { c: -1 }, events: 200 };
  const { fileSystem } = await conforming(isobit.simulateEvents(density));
  await conforming(isobit.fitToySamples({ ...density, toys: 3 }));
  await conforming(
    isobit.fit({ ...density, events: undefined, data: 'events.csv', minos: true, profile: ['c'], fileSystem }),
  );
  const line = { data: { x: [0, 1, 2, 3], y: [1.1, 2.9, 5.2, 6.9] }, formula: 'y ~ a + b*x', sigma: '0.2' };
  await conforming(isobit.fitCurve({ ...line, param: { a: 1, b: 1 }, contour: ['a,b'] }));
  await conforming(isobit.scan({ ...line, grid: ['a=0:2:20', 'b=1:3:20'] }));
  await conforming(isobit.sample({ ...line, param: { a: 1, b: 1 }, steps: 50, warmUp: 20 }));
});

test('cubes and neutrons', async () => {
  const { fileSystem } = await conforming(
    isobit.simulateCube({ size: [48, 48, 64], galaxies: 3, snr: [20, 30], widths: [3, 10] }),
  );
  await conforming(isobit.findSources({ cube: 'cube.fits', fileSystem }));
  await conforming(isobit.trace({ instrument: join(ROOT, 'examples/neutrons/guide.instr'), rays: 1000 }));
});
