// Runs the filter bank over sections of a cube, for the filters' noise and for the voxels that stand out.
import type { Span } from '../job/pieces.js';
import { clamp, range, square, sum } from '../numeric/linalg.js';
import { log } from '../numeric/math.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Box, grown, triple } from './box.js';
import {
  filterEngine,
  type FilterScale,
  negativeNoiseEngine,
  runsEngine,
  scoreEngine,
  standardiseEngine,
} from './engines.js';
import {
  bankCall,
  type Filter,
  type FilterGroup,
  filtersOf,
  haloOf,
  outputLength,
  paddedSize,
  type View,
} from './filters.js';
import type { NoiseModel } from './noise.js';
import { type Input, streamBoxes } from './sections.js';

export interface Search {
  input: Input;
  noise: NoiseModel;
  bank: readonly FilterGroup[];
  threshold: number;
}

/** Four numbers a run: z, y, the first x and the end. A peak is the run's score furthest from 0. */
export interface Runs {
  runs: Int32Array;
  peaks: Float32Array;
}

export type Scales = Map<Filter, FilterScale>;

/** For a filter whose noise is not known. */
const NEVER: FilterScale = { cut: 1e30, sigma: 1, bonus: 0 };
export const scaleIn = (scales: Scales, filter: Filter): FilterScale => scales.get(filter) ?? NEVER;

/** A section inside its halo, with zeros beyond the cube. `precision` is empty unless the filters are weighted. */
interface Section {
  box: Box;
  view: View;
  arrays: { signal: DeviceArray<'f32'>; precision: DeviceArray<'f32'> };
}

/** Neighbouring rows share their noise, so a filter's is measured on one in this many. */
const SAMPLED_ROWS = 3;

export async function* paddedSections(
  runtime: Runtime,
  { input, noise, bank, threshold }: Search,
  cores: readonly Box[],
): AsyncGenerator<Section> {
  const halo = haloOf(bank);
  const { cell, cells } = noise;
  using model = runtime.own({
    grid: await runtime.upload('f32', noise.grid),
    channels: await runtime.upload('f32', noise.channels),
  });
  // Clipping keeps a bright source from spreading far under the wide filters, but must let any filter fire.
  const clip = threshold + 2;
  let n = 0;
  for await (const { box, values, weights } of streamBoxes(
    runtime,
    input,
    cores.map((core) => grown(core, halo, input.cube.size)),
  )) {
    const core = cores[n++];
    const padded = paddedSize(core.size, halo);
    const margin = triple((i) => halo[i] - (core.origin[i] - box.origin[i]));
    using arrays = await runtime.call(
      standardiseEngine,
      { ...box, padded, margin, cell, cells, clip },
      { values, weights, ...model },
    );
    runtime.free(values, weights);
    yield { box: core, view: { padded, corner: halo, size: core.size }, arrays };
  }
}

/** Boxes spread through a band's channels that have data. They do not depend on the backend's memory. */
function sampleBoxes({ input, noise }: Search, { first, end }: Span): Box[] {
  const [width, height, depth] = [input.cube.size[0], input.cube.size[1], end - first];
  const wanted = clamp((width * height * depth) / 8, 2e6, 12e6);
  if (width * height * depth <= 2 * wanted) return [{ origin: [0, 0, first], size: [width, height, depth] }];
  const channels = Math.min(depth, 128);
  const rows = Math.min(height, Math.ceil(wanted / 3 / width / channels));
  const live = range(depth).filter((z) => noise.channels[first + z] > 0);
  return [0.2, 0.5, 0.8].map((share) => {
    const z = first + clamp(live[Math.floor(share * live.length)] - (channels >> 1), 0, depth - channels);
    return { origin: [0, Math.floor((height - rows) * (0.2 + 0.6 * share)), z], size: [width, rows, channels] };
  });
}

/** The r.m.s. of each filter's negative values, without those far out in the tail. A filter with too few is left out. */
export async function measureFilters(runtime: Runtime, search: Search, band: Span): Promise<Scales> {
  const sums = new Map(filtersOf(search.bank).map((filter) => [filter, { count: 0, squares: 0 }]));
  for await (const { view, arrays } of paddedSections(runtime, search, sampleBoxes(search, band))) {
    const [[x, y, z], [width, rows, depth]] = [view.corner, view.size];
    // Near an edge a filter sees zeros, and so less noise.
    const edge = Math.min(x >> 1, width >> 2);
    const size = [width - 2 * edge, Math.ceil(rows / SAMPLED_ROWS), depth] as const;
    for (const group of search.bank) {
      const [params, tables] = bankCall([group], { ...view, corner: [x + edge, y, z], size, rowStep: SAMPLED_ROWS });
      using made = await runtime.call(filterEngine, params, { ...arrays, ...tables });
      const lengths = group.filters.map((filter) => outputLength(filter, size));
      await Promise.all(
        group.filters.map(async (filter, n) => {
          const part = { first: sum(lengths.slice(0, n)), count: lengths[n] };
          const { count, squares } = await runtime.call(negativeNoiseEngine, part, made);
          sums.get(filter)!.count += count;
          sums.get(filter)!.squares += squares;
        }),
      );
    }
  }
  const measured = [...sums]
    .filter(([, { count }]) => count >= 5)
    .map(([filter, { count, squares }]) => [filter, Math.sqrt(squares / count)] as const);
  // A narrow filter has more independent chances to fire on noise than a wide one, by the square of their noise. The
  // bonus on (value/σ)² evens that out, so that one score is as rare by chance in every filter.
  const typical = sum(measured.map(([, sigma]) => log(sigma))) / measured.length;
  const least = square(search.threshold);
  return new Map(
    measured.map(([filter, sigma]) => {
      const bonus = clamp(4 * (typical - log(sigma)), -least / 3, least / 3);
      return [filter, { cut: Math.fround(sigma * Math.sqrt(least - bonus)), sigma, bonus }];
    }),
  );
}

/** The runs of each section, placed in the cube. */
export async function* sectionRuns(
  runtime: Runtime,
  search: Search,
  scales: Scales,
  cores: readonly Box[],
): AsyncGenerator<Runs> {
  for await (const { box, view, arrays } of paddedSections(runtime, search, cores)) {
    const { origin, size } = box;
    const [params, tables] = bankCall(search.bank, view, (filter) => scaleIn(scales, filter));
    using scored = await runtime.call(scoreEngine, params, { ...arrays, ...tables });
    const part = await runtime.evaluate(runsEngine, { size }, scored);
    for (let i = 0; i < part.runs.length; i += 4) {
      part.runs[i] += origin[2];
      part.runs[i + 1] += origin[1];
    }
    yield part;
  }
}
