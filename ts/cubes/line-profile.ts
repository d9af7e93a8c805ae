// Where the line lies in a source's spectrum, and how wide it is.
import type { Span } from '../job/pieces.js';

/** The wings: a line's strongest part is widened by this share of its width at each end. */
const WINGS = 0.25;
/** Channels beyond the wings belong to the line if together they have this S/N. */
const SIGNIFICANT = 3;
/** The ends of the strongest part are tried in this many places. */
const TRIES = 256;

/**
 * A wide filter can find a faint, narrow line together with noise that happens to be high, and the mask then spans
 * many channels without emission. They add little to the flux, but would pull the centroid towards the middle of the
 * mask and set the widths. `voxels` counts each channel's, and each adds `variance` to that of a sum.
 */
export function lineChannels(spectrum: Float64Array, voxels: Int32Array, variance: number): Span {
  const { length } = spectrum;
  const [sums, counts] = [new Float64Array(length + 1), new Float64Array(length + 1)];
  for (let z = 0; z < length; z++) {
    sums[z + 1] = sums[z] + spectrum[z];
    counts[z + 1] = counts[z] + voxels[z];
  }
  const snr = (first: number, end: number): number =>
    (sums[end] - sums[first]) / Math.sqrt(variance * (counts[end] - counts[first]));
  const step = Math.ceil(length / TRIES);
  let best = { first: 0, end: length, snr: 0 };
  for (let first = 0; first < length; first += step)
    for (let end = first + step; end <= length; end += step)
      if (snr(first, end) > best.snr) best = { first, end, snr: snr(first, end) };
  const wing = Math.ceil(WINGS * (best.end - best.first));
  const [first, end] = [Math.max(0, best.first - wing), Math.min(length, best.end + wing)];
  return { first: snr(0, first) > SIGNIFICANT ? 0 : first, end: snr(end, length) > SIGNIFICANT ? length : end };
}

/** The outermost crossings of a share of the peak. */
export function crossings(spectrum: Float64Array, share: number): [number, number] {
  const level = share * spectrum.reduce((most, value) => Math.max(most, value), 0);
  const [first, last] = [
    spectrum.findIndex((value) => value >= level),
    spectrum.findLastIndex((value) => value >= level),
  ];
  const beyond = (inside: number, outside: number): number =>
    outside in spectrum ? (spectrum[inside] - level) / (spectrum[inside] - spectrum[outside]) : 0;
  return level > 0 ? [first - beyond(first, first - 1), last + beyond(last, last + 1)] : [0, 0];
}
