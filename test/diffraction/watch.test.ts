// `--watch`, on files that are written while it runs.
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { processImages } from '#dist/index.js';
import { temporaryFolder } from '../support/folders';
import { photonSweep } from '../support/photon-sweep';

const FRAMES = 9;
const common = { backend: 'wasm', threads: 1, prescan: false };

test('it reports on frames as they come, waits for a half-written one, and ends with the bytes of a later run', async () => {
  const { fileSystem } = photonSweep({ frames: FRAMES }).options;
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

test('after the silence, what is missing is an error as in any run, and the wait can be cancelled', async () => {
  const options = { ...common, images: [join(temporaryFolder(), 'never')], watch: true };
  await expect(processImages({ ...options, silence: 0.2 })).rejects.toThrow(/never: no such file/);
  const stop = new AbortController();
  const waiting = processImages({ ...options, signal: stop.signal, onNote: () => stop.abort(new Error('enough')) });
  await expect(waiting).rejects.toThrow('enough');
});
