// Labels the voxels of a box with the groups that they belong to, as they are found from the brightest to the faintest.
// Two groups that come to touch are joined, unless both are strong and what lies between them is much fainter.
import { type Box, placeIn, type Triple, triple, volume } from '../box.js';
import type { Runs } from '../filtering.js';
import { forEachStretch, type Growth, type Mask, NO_GROWTH } from './mask.js';

export interface Group {
  /** Its highest score, where that is, and the brightness there in standardised voxels. */
  score: number;
  place: Triple;
  brightness: number;
}

/** A group of this score could be a source by itself. */
export const STRONG = 7;
/** Strong groups stay apart if the fainter is this many times as bright as the bridge. A double horn has up to about 8. */
const CONTRAST = 11;

const BLOCKED = -1;
const WAITING = -2;
/** A label is twice its group's number, plus 1 for a voxel that is only in the group's margin. */
const MARGIN = 1;

function nextLabelled(labels: Int32Array, from: number): number {
  let i = from;
  while (i < labels.length && labels[i] <= 0) i++;
  return i;
}

/** Adds the places `first` to before `end` of a box, which lie in one row, to a list of runs. */
function extend(runs: number[], { origin, size }: Box, first: number, end: number): void {
  const row = Math.floor(first / size[0]);
  const z = origin[2] + Math.floor(row / size[1]);
  const y = origin[1] + (row % size[1]);
  const left = origin[0] - row * size[0];
  const last = runs.length - 4;
  if (last >= 0 && runs[last + 3] === left + first && runs[last + 1] === y && runs[last] === z)
    runs[last + 3] = left + end;
  else runs.push(z, y, left + first, left + end);
}

export class Groups {
  /** The box with a border that is blocked, so that every voxel has six neighbours. */
  private readonly frame: Box;
  private readonly labels: Int32Array;
  private readonly steps: Int32Array;
  private readonly groups: Group[] = [{ score: 0, place: [0, 0, 0], brightness: 0 }];
  private readonly parents = [0];

  constructor(box: Box) {
    this.frame = { origin: triple((i) => box.origin[i] - 1), size: triple((i) => box.size[i] + 2) };
    const width = this.frame.size[0];
    const area = width * this.frame.size[1];
    const plane = new Int32Array(area).fill(BLOCKED);
    for (let y = 1; y <= box.size[1]; y++) plane.fill(0, y * width + 1, (y + 1) * width - 1);
    this.labels = new Int32Array(volume(this.frame.size)).fill(BLOCKED, 0, area).fill(BLOCKED, -area);
    for (let z = 1; z <= box.size[2]; z++) this.labels.set(plane, z * area);
    this.steps = Int32Array.of(-1, 1, -width, width, -area, area);
  }

  /** Keeps every group out of the grown runs, as far as they are free. */
  block(runs: Int32Array, growth = NO_GROWTH): void {
    const { labels } = this;
    forEachStretch(runs, growth, this.frame, (first, end) => {
      for (let i = first; i < end; i++) labels[i] ||= BLOCKED;
    });
  }

  /**
   * Takes in runs whose scores are alike, with the highest first. A voxel goes to the group that reaches it first, and
   * what no group reaches starts new ones. `sigma` turns a score into a brightness.
   */
  add({ runs, peaks }: Runs, sigma: number): void {
    const { labels, steps, frame } = this;
    const bridge = sigma * peaks[peaks.length - 1];
    forEachStretch(runs, NO_GROWTH, frame, (first, end) => {
      for (let i = first; i < end; i++) if (labels[i] === 0) labels[i] = WAITING;
    });
    const reached: number[] = [];
    forEachStretch(runs, NO_GROWTH, frame, (first, end) => {
      for (let i = first; i < end; i++) {
        let touches = labels[i] > 0;
        if (touches) reached.push(i);
        for (let n = 0; n < 6 && !touches && labels[i] === WAITING; n++) {
          touches = labels[i + steps[n]] > 0;
          if (touches) reached.push(i + steps[n]);
        }
        if (labels[i] > 0) labels[i] &= ~MARGIN;
      }
    });
    this.flood(reached, bridge);
    for (let n = 0; n < peaks.length; n++) {
      const row = placeIn(frame, 0, runs[4 * n + 1], runs[4 * n]);
      for (let x = runs[4 * n + 2]; x < runs[4 * n + 3]; x++) {
        if (labels[row + x] !== WAITING) continue;
        labels[row + x] = 2 * this.groups.length;
        this.parents.push(this.groups.length);
        this.groups.push({
          score: peaks[n],
          place: [(x + runs[4 * n + 3] - 1) >> 1, runs[4 * n + 1], runs[4 * n]],
          brightness: sigma * peaks[n],
        });
        this.flood([row + x], bridge);
      }
    }
  }

  /** Gives the groups a margin around these runs of theirs. Where margins meet, the bridge has about this brightness. */
  addMargins(runs: Int32Array, growth: Growth, bridge: number): void {
    const { labels, frame } = this;
    for (let first = 0, end = 0; first < runs.length; first = end) {
      const rootAt = (i: number): number =>
        this.rootOf(Math.max(0, labels[placeIn(frame, runs[i + 2], runs[i + 1], runs[i])]) >> 1);
      const root = rootAt(first);
      while (end < runs.length && rootAt(end) === root) end += 4;
      if (root === 0) continue;
      let met = root;
      forEachStretch(runs.subarray(first, end), growth, frame, (from, to) => {
        for (let i = from; i < to; i++) {
          const group = labels[i] >> 1;
          if (group === 0) labels[i] = 2 * root + MARGIN;
          else if (group > 0 && group !== root && group !== met) this.meet(root, (met = group), bridge);
        }
      });
    }
  }

  groupAt([x, y, z]: Triple): Group | undefined {
    const label = this.labels[placeIn(this.frame, x, y, z)];
    return label > 0 ? this.groups[this.rootOf(label >> 1)] : undefined;
  }

  /** Each group's voxels with their margins, and without. */
  masks(): Map<Group, { mask: Mask; core: Mask }> {
    const { labels, frame } = this;
    const lists = new Map<Group, { mask: number[]; core: number[] }>();
    for (let first = nextLabelled(labels, 0), end = 0; first < labels.length; first = nextLabelled(labels, end)) {
      for (end = first; labels[end] === labels[first];) end++;
      const group = this.groups[this.rootOf(labels[first] >> 1)];
      if (!lists.has(group)) lists.set(group, { mask: [], core: [] });
      extend(lists.get(group)!.mask, frame, first, end);
      if (!(labels[first] & MARGIN)) extend(lists.get(group)!.core, frame, first, end);
    }
    return new Map(
      [...lists].map(([group, { mask, core }]) => [group, { mask: new Int32Array(mask), core: new Int32Array(core) }]),
    );
  }

  private rootOf(start: number): number {
    let group = start;
    while (this.parents[group] !== group) group = this.parents[group] = this.parents[this.parents[group]];
    return group;
  }

  private meet(one: number, other: number, bridge: number): void {
    const a = this.rootOf(one);
    const b = this.rootOf(other);
    if (a === b) return;
    const brighter = this.groups[a].brightness >= this.groups[b].brightness ? a : b;
    const fainter = a + b - brighter;
    const { score, brightness } = this.groups[fainter];
    const areStrong = Math.min(score, this.groups[brighter].score) >= STRONG;
    if (areStrong && brightness >= CONTRAST * bridge) return;
    this.parents[fainter] = brighter;
    this.groups[brighter].score = Math.max(score, this.groups[brighter].score);
  }

  /** Spreads labels through the waiting voxels, breadth first. */
  private flood(queue: number[], bridge: number): void {
    const { labels, steps } = this;
    for (let at = 0; at < queue.length; at++) {
      const label = labels[queue[at]] & ~MARGIN;
      const isSignificant = label === labels[queue[at]];
      for (let n = 0; n < 6; n++) {
        const next = queue[at] + steps[n];
        if (labels[next] === WAITING) {
          labels[next] = label;
          queue.push(next);
        } else if (isSignificant && labels[next] > 0 && labels[next] >> 1 !== label >> 1)
          this.meet(label >> 1, labels[next] >> 1, bridge);
      }
    }
  }
}
