// Joins the spots that go on from one batch of frames into the next. Records hold integers, and within the limits
// below their sums are exact, so the spots do not depend on where the batches were cut.

/** A record's fields, as in extract_spots.cpp. Moments are about the first pixel, and the box is inclusive. */
export const FIELD = {
  first: 0,
  pixels: 3,
  counts: 4,
  weight: 5,
  sum: 6,
  sumSquares: 9,
  min: 12,
  max: 14,
  peak: 17,
  peakAt: 18,
} as const;
export const FIELDS = 20;

export const MAX_SPOT_PIXELS = 10_000;
/** In pixels and frames. */
export const MAX_SPOT_EXTENT = 256;

/** What extractSpots gives for a batch. */
export interface Extracted {
  records: Float64Array;
  head: Int32Array;
  tail: Int32Array;
  members: Int32Array;
}

/** A flagged pixel: its place in the frame, the frame, and its value. */
export type Member = readonly [number, number, number];

/** A spot that touches a batch's first or last frame. It may have become part of another. */
interface Part {
  record: Float64Array;
  members: Member[];
  into?: Part;
}

/** Orders records by their first pixels. */
export function compareRecords(a: Float64Array, i: number, b: Float64Array, j: number): number {
  const [p, q] = [i + FIELD.first, j + FIELD.first];
  return a[p + 2] - b[q + 2] || a[p + 1] - b[q + 1] || a[p] - b[q];
}

function rootOf(part: Part): Part {
  let root = part;
  while (root.into) root = root.into;
  if (root !== part) part.into = root;
  return root;
}

function merge(one: Part, other: Part): void {
  if (one === other) return;
  const [kept, gone] = compareRecords(one.record, 0, other.record, 0) < 0 ? [one, other] : [other, one];
  const [a, b] = [kept.record, gone.record];
  for (let axis = 0; axis < 3; axis++) {
    const shift = b[FIELD.first + axis] - a[FIELD.first + axis];
    a[FIELD.sumSquares + axis] +=
      b[FIELD.sumSquares + axis] + shift * (2 * b[FIELD.sum + axis] + shift * b[FIELD.weight]);
    a[FIELD.sum + axis] += b[FIELD.sum + axis] + shift * b[FIELD.weight];
    a[FIELD.max + axis] = Math.max(a[FIELD.max + axis], b[FIELD.max + axis]);
    if (axis < 2) a[FIELD.min + axis] = Math.min(a[FIELD.min + axis], b[FIELD.min + axis]);
  }
  for (let field = FIELD.pixels; field <= FIELD.weight; field++) a[field] += b[field];
  const [peak, x, y] = [FIELD.peak, FIELD.peakAt, FIELD.peakAt + 1];
  if ((b[peak] - a[peak] || a[y] - b[y] || a[x] - b[x]) > 0) a.set(b.subarray(peak), peak);
  if (a[FIELD.pixels] <= MAX_SPOT_PIXELS) kept.members.push(...gone.members);
  gone.into = kept;
}

export class SpotJoiner {
  /** The flagged pixels of the last frame so far, and their spots. */
  private edge: { frame: number; places: number[]; parts: Part[] } = { frame: -1, places: [], parts: [] };
  private open = new Set<Part>();

  /** `finished` gets each whole spot as a record at an offset, in no fixed order. It must copy what it keeps. */
  constructor(private readonly finished: (records: Float64Array, at: number, members?: Member[]) => void) {}

  add(first: number, count: number, { records, head, tail, members }: Extracted): void {
    const total = records.length / FIELDS;
    for (let at = 0; at < records.length; at += FIELDS) {
      records[at + FIELD.first + 2] += first;
      records[at + FIELD.max + 2] += first;
    }
    const membersOf: Member[][] = [];
    for (let i = 0; i < members.length; i += 4) {
      if (members[i + 3] >= 0)
        (membersOf[members[i + 3]] ??= []).push([members[i], first + members[i + 1], members[i + 2]]);
    }
    const parts = new Array<Part | undefined>(total);
    const partOf = (n: number): Part =>
      (parts[n] ??= { record: records.subarray(n * FIELDS, (n + 1) * FIELDS), members: membersOf[n] ?? [] });

    const { frame, places, parts: before } = this.edge;
    for (let i = 0, j = 0; frame === first - 1 && i < head.length && j < places.length;) {
      if (head[i] === places[j]) merge(rootOf(before[j]), rootOf(partOf(head[i + 3])));
      if (head[i] < places[j]) i += 4;
      else j++;
    }
    this.edge = { frame: first + count - 1, places: [], parts: [] };
    for (let i = 0; i < tail.length; i += 4) {
      this.edge.places.push(tail[i]);
      this.edge.parts.push(rootOf(partOf(tail[i + 3])));
    }
    this.close(new Set(this.edge.parts));
    for (let n = 0; n < total; n++) {
      const part = parts[n];
      if (!part || (!part.into && !this.open.has(part))) this.finished(records, n * FIELDS, membersOf[n]);
    }
  }

  /** Finishes the spots that were open and do not go on. */
  close(goingOn = new Set<Part>()): void {
    for (const part of this.open) if (!part.into && !goingOn.has(part)) this.finished(part.record, 0, part.members);
    this.open = goingOn;
  }
}
