// Simulated frames of a lysozyme crystal, and what their pixels cost.
import { join } from 'node:path';
import { isobit } from './measure.js';

/** For each pixel: its difference or its bits unpacked, and masked; three running sums over a window, and two tests; a weighted sum. */
export const OPERATIONS = { decode: 6, spots: 25, azint: 4 };
export const LYSOZYME = ['--cell', '79.1,79.1,38,90,90,90', '--space-group', 'P43212'];

export const sweepOf = (frames, [fast, slow], format, ...flags) => ({
  title: `${frames.toLocaleString('en-US')} ${format.toUpperCase()} frames of ${((fast * slow) / 1e6).toFixed(1)} Mpixel`,
  frames,
  pixels: frames * fast * slow,
  flags: ['--frames', frames, '--size', `${fast},${slow}`, '--format', format, ...flags],
});

/** An EIGER's frames of 0.1°, with a background in photons a pixel. */
export function eigerSweep(frames, size, distance, background) {
  const flags = ['--oscillation', 0.1, '--pixel-size', 0.075, '--distance', distance, '--background', background];
  return sweepOf(frames, size, 'hdf5', ...flags);
}

export const LONG_SWEEPS = {
  cbf: sweepOf(900, [1475, 1679], 'cbf', '--oscillation', 0.2, '--distance', 190),
  hdf5: eigerSweep(1800, [2068, 2162], 115, 0.5),
};

let count = 0;
/** The folder of the frames. */
export function simulateFrames({ flags }) {
  const crystal = [...LYSOZYME, '--mosaicity', 0.06, '--beam-stop', 25];
  return join(isobit(`sweep${count++}`, 'simulate', 'sweep', ...crystal, ...flags).out, 'images');
}
