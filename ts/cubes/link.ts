// Joins runs of one sign into detections, across the whole cube, and judges each by the negative ones.
import { median, range, square } from '../runtime/linalg.js';
import { exp, log } from '../runtime/math.js';
import { type Box, contains, type Triple } from './box.js';
import type { Runs } from './filtering.js';

export interface Detection extends Box {
  /** Its score furthest from 0: negative for a negative detection. */
  peak: number;
  /** Places in the list of runs. */
  runs: number[];
}

/** Voxels are joined if they are within `radius` on every axis. Detections come in the order of their first voxels. */
export function link({ runs, peaks }: Runs, radius: Triple): Detection[] {
  const count = peaks.length;
  const parent = new Int32Array(count).map((_, i) => i);
  const root = (start: number): number => {
    let i = start;
    while (parent[i] !== i) i = parent[i] = parent[parent[i]];
    return i;
  };
  // Runs that touch differ only in level, and are one span. Five numbers each: z, y, first x, end and first run.
  const spans = new Int32Array(5 * count);
  let end = 0;
  for (let i = 0; i < count; i++) {
    const at = 4 * i;
    if (
      i > 0 &&
      runs[at + 2] === runs[at - 1] &&
      runs[at + 1] === runs[at - 3] &&
      runs[at] === runs[at - 4] &&
      peaks[i] * peaks[i - 1] > 0
    ) {
      spans[end - 2] = runs[at + 3];
      parent[i] = spans[end - 1];
    } else {
      for (let k = 0; k < 4; k++) spans[end++] = runs[at + k];
      spans[end++] = i;
    }
  }
  // For each step back in z, a cursor that only moves forward to the first span that can still be in reach.
  const [reachX, reachY, reachZ] = radius;
  for (let back = 0; back <= reachZ; back++)
    for (let i = 0, cursor = 0; i < end; i += 5) {
      const z = spans[i] - back;
      const y = spans[i + 1];
      while (spans[cursor] < z || (spans[cursor] === z && spans[cursor + 1] < y - reachY)) cursor += 5;
      for (let j = cursor; j < i && spans[j] === z && spans[j + 1] <= y + reachY; j += 5) {
        if (
          spans[j + 2] >= spans[i + 3] + reachX ||
          spans[i + 2] >= spans[j + 3] + reachX ||
          peaks[spans[i + 4]] * peaks[spans[j + 4]] < 0
        )
          continue;
        const a = root(spans[i + 4]);
        const b = root(spans[j + 4]);
        parent[Math.max(a, b)] = Math.min(a, b);
      }
    }
  const groups = new Map<number, number[]>();
  for (let i = 0; i < count; i++) {
    const first = root(i);
    if (first === i) groups.set(i, [i]);
    else groups.get(first)!.push(i);
  }
  return [...groups.values()].map((members) => {
    let [left, right, top, bottom, peak] = [Infinity, 0, Infinity, 0, 0];
    for (const i of members) {
      left = Math.min(left, runs[4 * i + 2]);
      right = Math.max(right, runs[4 * i + 3]);
      top = Math.min(top, runs[4 * i + 1]);
      bottom = Math.max(bottom, runs[4 * i + 1] + 1);
      if (Math.abs(peaks[i]) > Math.abs(peak)) peak = peaks[i];
    }
    const [front, back] = [runs[4 * members[0]], runs[4 * members[members.length - 1]] + 1];
    return { origin: [left, top, front], size: [right - left, bottom - top, back - front], peak, runs: members };
  });
}

/** A source keeps the voxels above this share of its peak score, or above this many times the threshold. */
const [CORE_SHARE, CORE_LEVEL] = [0.55, 1.75];

/**
 * Drops a detection's outskirts, where wide filters found it spread over noise that happened to be high: they would
 * bias its flux, and join it to its neighbours. Each part that is left and stands well above the cut is a source.
 */
export function coresOf(detection: Detection, { runs, peaks }: Runs, radius: Triple, threshold: number): Detection[] {
  const least = Math.min(CORE_SHARE * detection.peak, CORE_LEVEL * threshold);
  const places = detection.runs.filter((i) => peaks[i] >= least);
  if (places.length === detection.runs.length) return [detection];
  const own = {
    runs: new Int32Array(4 * places.length).map((_, k) => runs[4 * places[k >> 2] + (k & 3)]),
    peaks: Float32Array.from(places, (i) => peaks[i]),
  };
  return link(own, radius)
    .filter(({ peak }) => peak === detection.peak || peak >= least + threshold)
    .map((part) => ({ ...part, runs: part.runs.map((i) => places[i]) }));
}

/** A source with under this share of another's voxels, and inside its box, is one of its outlying clouds. */
const FRAGMENT = 0.01;

export function withFragmentsJoined(sources: readonly Detection[], { runs }: Runs): Detection[] {
  const voxels = sources.map((source) =>
    source.runs.reduce((total, i) => total + runs[4 * i + 3] - runs[4 * i + 2], 0),
  );
  const largestFirst = range(sources.length).sort((a, b) => voxels[b] - voxels[a]);
  const hosts = sources.map((source, n) =>
    largestFirst.find((other) => voxels[n] < FRAGMENT * voxels[other] && contains(sources[other], source)),
  );
  return sources.flatMap((source, n) =>
    hosts[n] === undefined
      ? [
          {
            ...source,
            runs: source.runs.concat(
              ...sources.filter((_, other) => hosts[other] === n).map((fragment) => fragment.runs),
            ),
          },
        ]
      : [],
  );
}

export const FEWEST_NEGATIVES = 10;

/**
 * Noise makes as many negative detections as positive ones. Their number falls as exp(−β·score²/2), with β near 1;
 * those far beyond that are artefacts, which count as they lie. Real sources are taken to be even in log score. A
 * detection's reliability is the share of real ones among those of its score. Undefined with too few negatives.
 */
export function reliabilityOf(
  detections: readonly Detection[],
  threshold: number,
): ((score: number) => number) | undefined {
  const [negative, positive] = [-1, 1].map((sign) =>
    detections.map(({ peak }) => sign * peak).filter((score) => score > 0),
  );
  if (negative.length < FEWEST_NEGATIVES) return undefined;
  const excess = (score: number): number => (square(score) - square(threshold)) / 2;
  const scale = Math.max(median(negative.map(excess)) / Math.LN2, 0.5);
  const ordinary = negative.filter((score) => excess(score) < scale * (log(negative.length) + 4));
  // Twenty imagined detections of pure noise steady the slope.
  const slope = (ordinary.length + 20) / (ordinary.reduce((total, score) => total + excess(score), 0) + 20);
  const artefacts = negative.filter((score) => excess(score) >= scale * (log(negative.length) + 4));
  const rare = Math.sqrt(square(threshold) + (2 * log(ordinary.length)) / slope);
  const within = (scores: number[], low: number, high: number): number =>
    range(scores.length).filter((i) => scores[i] >= low && scores[i] < high).length;
  const real = Math.max(0.3, within(positive, rare, 2 * rare) - 1 - within(artefacts, rare, 2 * rare)) / Math.LN2;
  const strong = positive.filter((score) => score >= rare);
  return (score) => {
    const byNoise = ordinary.length * slope * square(score) * exp(-slope * excess(score));
    const alike = within(artefacts, score / 1.25, score * 1.25);
    return (
      (real / (real + byNoise)) *
      (alike > 0 ? Math.max(0, 1 - alike / Math.max(1, within(strong, score / 1.25, score * 1.25))) : 1)
    );
  };
}
