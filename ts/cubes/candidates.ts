// How a shard searches its slab without knowing the filters' noise, which is a measure of the whole cube: it keeps
// every filtered value that may pass the threshold, and the gather scores them.
import { square } from '../numeric/linalg.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Box } from './box.js';
import { candidatesEngine } from './engines.js';
import { paddedSections, type Runs, scaleIn, type Scales, type Search } from './filtering.js';
import { bankCall, type Filter, filtersOf, outputLength } from './filters.js';

/** The cut of a shard, as a share of the one that its own slab's noise gives. */
const MARGIN = 0.85;

export interface Candidates {
  box: Box;
  /** For each filter, its values beyond ±cut, with their rising places among the planes of its output. */
  filters: { cut: number; places: Int32Array; values: Float32Array }[];
}

/** Without `scales` the slab has no noise to measure, and every value is kept. */
export async function* sectionCandidates(
  runtime: Runtime,
  search: Search,
  scales: Scales | undefined,
  cores: readonly Box[],
): AsyncGenerator<Candidates> {
  const cutOf = (filter: Filter): number => (scales ? Math.fround(MARGIN * scaleIn(scales, filter).cut) : 0);
  for await (const { box, view, arrays } of paddedSections(runtime, search, cores)) {
    const [params, tables] = bankCall(search.bank, view, (filter) => ({ cut: cutOf(filter), sigma: 1, bonus: 0 }));
    const { places, values } = await runtime.evaluate(candidatesEngine, params, { ...arrays, ...tables });
    let [start, end] = [0, 0];
    const filters = filtersOf(search.bank).map((filter) => {
      const [first, length] = [end, outputLength(filter, box.size)];
      for (; end < places.length && places[end] < start + length; end++) places[end] -= start;
      start += length;
      return { cut: cutOf(filter), places: places.slice(first, end), values: values.slice(first, end) };
    });
    yield { box, filters };
  }
}

const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

/** As in cubes.runs: a score's sign, its exponent and the first bit after that. */
function levelOf(score: number): number {
  float[0] = score;
  return floatBits[0] >> 22;
}

/** Of two of one size, the positive one. */
const stronger = (a: number, b: number): number => (a + b >= 0 ? Math.max(a, b) : Math.min(a, b));

/** What cubes.score and cubes.runs give for the section, to the bit. Undefined if the shard cut too high to tell. */
export function runsOfCandidates({ box, filters }: Candidates, { bank }: Search, scales: Scales): Runs | undefined {
  const lists = filtersOf(bank).flatMap((filter, i) => {
    const scale = scales.get(filter);
    return scale ? { ...scale, ...filters[i], step: filter.step, needed: scale.cut, next: 0 } : [];
  });
  if (lists.some(({ cut, needed }) => cut > needed)) return undefined;
  const [width, rows, depth] = box.size;
  const scores = new Float32Array(width * rows);
  const [runs, peaks]: number[][] = [[], []];
  for (let z = 0; z < depth; z++) {
    const scored: number[] = [];
    for (const list of lists) {
      const { places, values, sigma, bonus, step, needed } = list;
      const start = Math.floor(z / step) * scores.length;
      let i = list.next;
      for (; i < places.length && places[i] < start + scores.length; i++) {
        if (!(Math.abs(values[i]) > needed)) continue;
        const score = Math.fround(Math.sqrt(Math.max(square(values[i] / sigma) + bonus, 1e-6)));
        const at = places[i] - start;
        if (scores[at] === 0) scored.push(at);
        scores[at] = stronger(scores[at], values[i] < 0 ? -score : score);
      }
      if ((z + 1) % step === 0) list.next = i;
    }
    for (const at of Int32Array.from(scored).sort()) {
      const [x, score, last] = [at % width, scores[at], peaks.length - 1];
      if (x > 0 && levelOf(scores[at - 1]) === levelOf(score)) {
        runs[4 * last + 3]++;
        if (Math.abs(score) > Math.abs(peaks[last])) peaks[last] = score;
      } else {
        runs.push(box.origin[2] + z, box.origin[1] + Math.floor(at / width), x, x + 1);
        peaks.push(score);
      }
    }
    for (const at of scored) scores[at] = 0;
  }
  return { runs: Int32Array.from(runs), peaks: Float32Array.from(peaks) };
}
