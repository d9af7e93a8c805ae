// Joins runs of one sign into detections, across the whole cube.
import type { Box, Triple } from './box.js';
import type { Runs } from './filtering.js';

export interface Detection extends Box {
  /** Its score furthest from 0: negative for a negative detection. */
  peak: number;
  /** The middle of the run that has it. */
  place: Triple;
  /** Places in the list of runs. */
  runs: Int32Array;
}

/** Union–find, in which a set's root is its first member. */
function rootOf(parents: Int32Array, start: number): number {
  let i = start;
  while (parents[i] !== i) i = parents[i] = parents[parents[i]];
  return i;
}

/** Runs that touch differ only in level, and are one span. Five numbers each: z, y, first x, end and first run. */
function spansOf({ runs, peaks }: Runs, parents: Int32Array): Int32Array {
  const spans = new Int32Array(5 * peaks.length);
  let end = 0;
  for (let i = 0, at = 0; i < peaks.length; i++, at += 4) {
    const touches =
      i > 0 && runs[at + 2] === runs[at - 1] && runs[at + 1] === runs[at - 3] && runs[at] === runs[at - 4];
    if (touches && peaks[i] * peaks[i - 1] > 0) spans[end - 2] = runs[at + 3];
    else {
      for (let k = 0; k < 4; k++) spans[end++] = runs[at + k];
      spans[end++] = i;
    }
    parents[i] = spans[end - 1];
  }
  return spans.subarray(0, end);
}

/** Joins each span to the earlier ones in reach that lie `back` channels before it. */
function joinSpans(
  spans: Int32Array,
  peaks: Float32Array,
  parents: Int32Array,
  reachX: number,
  reachY: number,
  back: number,
): void {
  // The cursor only moves forward, to the first span that can still be in reach.
  for (let i = 0, cursor = 0; i < spans.length; i += 5) {
    const z = spans[i] - back;
    const y = spans[i + 1];
    const left = spans[i + 2] - reachX;
    const right = spans[i + 3] + reachX;
    let own = rootOf(parents, spans[i + 4]);
    while (spans[cursor] < z || (spans[cursor] === z && spans[cursor + 1] < y - reachY)) cursor += 5;
    for (let j = cursor; j < i && spans[j] === z && spans[j + 1] <= y + reachY; j += 5) {
      if (spans[j + 2] >= right || spans[j + 3] <= left || parents[spans[j + 4]] === own) continue;
      const other = rootOf(parents, spans[j + 4]);
      if (peaks[own] * peaks[other] < 0) continue;
      parents[Math.max(own, other)] = Math.min(own, other);
      own = Math.min(own, other);
    }
  }
}

/** The members of each set, rising, in the order of the sets' roots. */
function setsOf(parents: Int32Array): Int32Array[] {
  const [next, members] = [new Int32Array(parents.length), new Int32Array(parents.length)];
  for (let i = 0; i < parents.length; i++) next[(parents[i] = rootOf(parents, i))]++;
  const sets: Int32Array[] = [];
  for (let i = 0, end = 0; i < parents.length; i++) {
    if (parents[i] === i) {
      const first = end;
      sets.push(members.subarray(first, (end += next[i])));
      next[i] = first;
    }
    members[next[parents[i]]++] = i;
  }
  return sets;
}

function detectionOf({ runs, peaks }: Runs, members: Int32Array): Detection {
  let [left, right, top, bottom, best] = [Infinity, 0, Infinity, 0, members[0]];
  for (let n = 0; n < members.length; n++) {
    const i = members[n];
    left = Math.min(left, runs[4 * i + 2]);
    right = Math.max(right, runs[4 * i + 3]);
    top = Math.min(top, runs[4 * i + 1]);
    bottom = Math.max(bottom, runs[4 * i + 1] + 1);
    if (Math.abs(peaks[i]) > Math.abs(peaks[best])) best = i;
  }
  const [front, back] = [runs[4 * members[0]], runs[4 * members[members.length - 1]] + 1];
  const place: Triple = [(runs[4 * best + 2] + runs[4 * best + 3] - 1) >> 1, runs[4 * best + 1], runs[4 * best]];
  return {
    origin: [left, top, front],
    size: [right - left, bottom - top, back - front],
    peak: peaks[best],
    place,
    runs: members,
  };
}

/** Voxels are joined if they are within `radius` on every axis. Detections come in the order of their first voxels. */
export function link(found: Runs, radius: Triple): Detection[] {
  const parents = new Int32Array(found.peaks.length);
  const spans = spansOf(found, parents);
  for (let back = 0; back <= radius[2]; back++) joinSpans(spans, found.peaks, parents, radius[0], radius[1], back);
  return setsOf(parents).map((members) => detectionOf(found, members));
}

/** A detection's own runs, four numbers each. */
export const runsOf = ({ runs }: Runs, { runs: places }: Detection): Int32Array =>
  new Int32Array(4 * places.length).map((_, i) => runs[4 * places[i >> 2] + (i & 3)]);
