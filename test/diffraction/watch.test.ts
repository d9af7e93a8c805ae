// `--watch`, on files that are written while it runs.
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Collection } from '#dist/diffraction/live/last-frame.js';
import { memoryFileSystem, processImages } from '#dist/index.js';
import { temporaryFolder } from '../support/folders';
import { photonSweep } from '../support/photon-sweep';
import { useRuntime } from '../support/runtime';
import { plainGeometry, writeFrames } from './images/support';

const FRAMES = 9;
const backend = useRuntime();
const common = { backend: 'wasm', threads: 1, prescan: false };

test('it reports on frames as they come, waits for a half-written one, and ends with the bytes of a later run', async () => {
  const { fileSystem } = photonSweep({ frames: FRAMES, photons: 150 }).options;
  const frames = [];
  for (const path of await fileSystem.list('images')) {
    const source = await fileSystem.open(path);
    frames.push(await source.read(0, source.size));
  }
  const images = [join(temporaryFolder(), 'images')];
  const pathOf = (frame) => join(images[0], `frame_${frame}.img`);
  const write = (frame, end) => writeFileSync(pathOf(frame), frames[frame - 1].subarray(0, end));

  // Each line of the report lets the detector go on, so nothing here depends on the clock.
  const notes = [];
  function onNote(note) {
    notes.push(note);
    if (note.startsWith('waiting')) {
      mkdirSync(images[0]);
      for (const frame of [1, 2, 3, 4, 5, 6]) write(frame);
      write(7, 5000);
    }
    if (note.startsWith('after 6 frames')) {
      appendFileSync(pathOf(7), frames[6].subarray(5000));
      for (const frame of [8, 9]) write(frame);
    }
  }
  const options = { ...common, images, frameRange: [1, FRAMES] };
  const live = await processImages({ ...options, watch: true, silence: 1000, onNote });
  expect(notes.slice(1, 4)).toEqual([
    expect.stringMatching(/frames 1 to 6: \d+ spots a frame/),
    expect.stringMatching(/^after 6 frames: P.* cell (31|42|55)\.\d .* complete/),
    'the last frame has come',
  ]);
  const later = await processImages(options);
  expect(live.record.outputs).toEqual(later.record.outputs);
  expect([live.record.options, live.record.inputs]).toEqual([later.record.options, later.record.inputs]);
});

test('the wait ends with the last data file that a master file has planned', async () => {
  const geometry = plainGeometry({ width: 8, height: 8, scan: { frames: 130 } });
  const files = await writeFrames(backend.runtime, 'hdf5', geometry, new Int32Array(64 * 130), { prefix: 'x' });
  const folder = temporaryFolder();
  const write = (name) => writeFileSync(join(folder, name), files.get(name));
  const notes = [];
  function onNote(note) {
    notes.push(note);
    if (note.startsWith('waiting')) ['x_master.h5', 'x_data_000001.h5'].forEach(write);
    if (note.includes('frames 1 to 100')) write('x_data_000002.h5');
  }
  const images = [join(folder, 'x_master.h5')];
  await expect(processImages({ ...common, images, watch: true, silence: 1000, onNote })).rejects.toThrow(/0 spots/);
  expect(notes).toContain('the last frame has come');
});

test('a list of angles is the plan only if it was there well before the frames', async () => {
  async function endsAfter(...counts) {
    const collection = new Collection(memoryFileSystem([]), { images: ['x.nxs'] });
    const ends = [];
    for (const [frames, listedAngles] of counts)
      ends.push(await collection.isComplete([{ scan: { frames }, missing: [], listedAngles }]));
    return ends;
  }
  expect(await endsAfter([10, 90], [89, 90], [90, 90])).toEqual([false, false, true]);
  expect(await endsAfter([10, 10], [40, 50], [50, 50])).toEqual([false, false, false]);
});

test('after the silence, what is missing is an error as in any run, and the wait can be cancelled', async () => {
  const options = { ...common, images: [join(temporaryFolder(), 'never')], watch: true };
  await expect(processImages({ ...options, silence: 0.2 })).rejects.toThrow(/never: no such file/);
  const stop = new AbortController();
  const waiting = processImages({ ...options, signal: stop.signal, onNote: () => stop.abort(new Error('enough')) });
  await expect(waiting).rejects.toThrow('enough');
});
