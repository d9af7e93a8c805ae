import { expect, test } from 'vitest';
import { noisyFrames } from '#dist/conformance/cases/images.js';
import { readFrame } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { turnedAboutSample } from '#dist/diffraction/images/placement.js';
import { MASKED, SATURATED } from '#dist/diffraction/images/sweep.js';
import { memoryFileSystem } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { rotation, unit } from '#dist/numeric/vec3.js';
import { useRuntime } from '../../support/runtime.js';
import { close, plainGeometry, writeFrames } from './support.js';

const backend = useRuntime();

function tilted(geometry) {
  const turn = rotation(unit([1, 0.2, -0.1]), 0.4);
  const goniometer = { axis: unit([0.1, -1, 0]), mounting: rotation(unit([1, 2, 3]), 2), axisStated: true };
  return { ...geometry, detector: turnedAboutSample(geometry.detector, turn), goniometer };
}

const numbersIn = (value) =>
  typeof value === 'object'
    ? Object.keys(value)
        .sort()
        .flatMap((key) => numbersIn(value[key]))
    : [Number(value)];

test.each([
  ['cbf', 32, false, 1048574],
  ['cbf', 32, true, 1048574],
  ['hdf5', 8, false, 252],
  ['hdf5', 16, true, 65532],
  ['hdf5', 32, false, 2 ** 31 - 3],
])('%s of %i bits, tilted: %s, reads back', async (format, bitDepth, tilt, saturation) => {
  const frames = bitDepth === 8 ? 103 : 3;
  const plain = plainGeometry({
    width: bitDepth === 8 ? 7 : 131,
    height: 41,
    beam: [60.25, 20.5],
    scan: { frames, step: -0.25 },
  });
  const geometry = tilt ? tilted(plain) : plain;
  const area = 41 * geometry.detector.width;
  const pixels = noisyFrames(new Random(bitDepth), { ...geometry.detector, frames }, 3);
  pixels.forEach((_, i) => pixels[i % area] === MASKED && (pixels[i] = MASKED));
  const files = await writeFrames(backend.runtime, format, geometry, pixels, { bitDepth });
  const [sweep] = await openImages(memoryFileSystem(files), ['images']);

  const { detector, beam, goniometer, scan } = sweep;
  expect(numbersIn({ detector, beam, goniometer, scan })).toEqual(close(numbersIn(geometry)));
  for (const frame of [0, frames - 1]) {
    const expected = pixels
      .slice(frame * area, (frame + 1) * area)
      .map((value) => (value > saturation ? SATURATED : value));
    expect(await readFrame(backend.runtime, sweep, frame)).toEqual(expected);
  }
});

test('a master file does not hold the time', async () => {
  const write = () => writeFrames(backend.runtime, 'hdf5', plainGeometry(), new Int32Array(1200));
  const first = await write();
  await new Promise((resume) => setTimeout(resume, 1100));
  expect(await write()).toEqual(first);
});
