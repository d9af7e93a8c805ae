// The mask cube, in which each voxel holds the number of its source.
import { gzipSync } from 'fflate';
import { concatenate } from '../../base/bytes.js';
import { type ByteRun, gzipRuns } from '../../io/gzip-runs.js';
import { range } from '../../numeric/linalg.js';
import { volume } from '../box.js';
import { type Cube, cardsFor } from '../fits/cube.js';
import { emptyImage, headerBytes, paddingAfter } from '../fits/header.js';

/** In bytes. A larger mask is written gzipped, as it is nearly all zeros. */
const MAX_PLAIN = 1 << 28;
/** Longer gaps are filled with members that hold this many zeros, or 8 or 64 times as many, compressed once. */
const GAP = 1 << 14;

/** `runs` has three numbers each: the first voxel, the length and the source. They must not overlap. */
export function maskFile(
  cube: Cube,
  runs: readonly number[],
  sources: number,
  maxPlain = MAX_PLAIN,
): Record<string, Uint8Array> {
  const each = sources < 256 ? 1 : sources < 32_768 ? 2 : 4;
  const cards = cardsFor(cube, [0, 0, 0], 3);
  const length = each * volume(cube.size);
  const patterns: number[][] = [];
  for (const id of new Set([0, ...runs.filter((_, i) => i % 3 === 2)]))
    patterns[id] = range(each).map((k) => (id >> (8 * (each - 1 - k))) & 255);
  if (length <= maxPlain) {
    const { bytes, view } = emptyImage(8 * each, cube.size, cards);
    const data = bytes.subarray(view.byteOffset);
    for (let i = 0; i < runs.length; i += 3)
      for (let k = 0; k < each * runs[i + 1]; k++) data[each * runs[i] + k] = patterns[runs[i + 2]][k % each];
    return { 'mask.fits': bytes };
  }

  const zeros = [64, 8, 1].map((gaps) => ({
    size: gaps * GAP,
    member: gzipSync(new Uint8Array(gaps * GAP), { mtime: 0 }),
  }));
  const members: Uint8Array[] = [gzipSync(headerBytes(8 * each, cube.size, cards), { mtime: 0 })];
  const waiting: ByteRun[] = [];
  let at = 0;
  const skipTo = (end: number): void => {
    if (end - at >= GAP || waiting.length > 10_000) members.push(gzipRuns(waiting.splice(0)));
    for (const { size, member } of zeros) for (; end - at >= size; at += size) members.push(member);
    waiting.push([patterns[0], (end - at) / each]);
  };
  const starts = new Float64Array(runs.length / 3).map((_, n) => runs[3 * n]);
  for (const n of range(starts.length).sort((a, b) => starts[a] - starts[b])) {
    skipTo(each * runs[3 * n]);
    waiting.push([patterns[runs[3 * n + 2]], runs[3 * n + 1]]);
    at = each * (runs[3 * n] + runs[3 * n + 1]);
  }
  skipTo(length + paddingAfter(length));
  members.push(gzipRuns(waiting));
  return { 'mask.fits.gz': concatenate(members) };
}
