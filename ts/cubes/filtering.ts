// Runs the filter bank over sections of a cube, for the filters' noise and for the voxels that stand out.
import { clamp, range, sum } from '../runtime/linalg.js';
import { log } from '../runtime/math.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Span } from '../runtime/units.js';
import { type Triple, negativeNoiseEngine, runsEngine, standardiseEngine, thresholdEngine, volume } from './engines.js';
import { type Filter, type FilterGroup, type Padded, haloOf, paddedSize, runFilters } from './filters.js';
import type { Box } from './fits/cube.js';
import type { NoiseModel } from './noise.js';
import { type Input, grown, streamBoxes } from './sections.js';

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

/** A filter's score is ±√((value/sigma)² + bonus). */
export type Scales = Map<Filter, { sigma: number; bonus: number }>;

export const filtersOf = (bank: readonly FilterGroup[]): Filter[] => bank.flatMap(({ filters }) => filters);

export async function* paddedSections(
  runtime: Runtime,
  { input, noise, bank, threshold }: Search,
  cores: readonly Box[],
): AsyncGenerator<Padded & { box: Box }> {
  const halo = haloOf(bank);
  const { cell, cells } = noise;
  const model = {
    grid: await runtime.upload('f32', noise.grid),
    channels: await runtime.upload('f32', noise.channels),
  };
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
    const margin = halo.map((value, i) => value - (core.origin[i] - box.origin[i])) as unknown as Triple;
    const arrays = await runtime.call(
      standardiseEngine,
      { ...box, padded, margin, cell, cells, clip },
      { values, weights, ...model },
    );
    runtime.free(values, weights);
    yield { box: core, core: core.size, halo, padded, ...arrays };
    runtime.free(arrays);
  }
  runtime.free(model);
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
  for await (const section of paddedSections(runtime, search, sampleBoxes(search, band))) {
    // Near an edge a filter sees zeros, and so less noise.
    const edge = Math.min(section.halo[0] >> 1, section.core[0] >> 2);
    const columns = { pitch: section.padded[0], first: edge, end: section.core[0] - edge };
    for await (const { filter, filtered } of runFilters(runtime, search.bank, section)) {
      const rough = await runtime.call(negativeNoiseEngine, { ...columns, limit: 1e30 }, { filtered });
      const { count, squares } = await runtime.call(
        negativeNoiseEngine,
        { ...columns, limit: 4 * Math.sqrt(rough.squares / rough.count) || 0 },
        { filtered },
      );
      Object.assign(sums.get(filter)!, {
        count: sums.get(filter)!.count + count,
        squares: sums.get(filter)!.squares + squares,
      });
    }
  }
  const measured = [...sums]
    .filter(([, { count }]) => count >= 5)
    .map(([filter, { count, squares }]) => [filter, Math.sqrt(squares / count)] as const);
  // A narrow filter has more independent chances to fire on noise than a wide one, by the square of their noise. The
  // bonus on (value/σ)² evens that out, so that one score is as rare by chance in every filter.
  const typical = sum(measured.map(([, sigma]) => log(sigma))) / measured.length;
  const most = (search.threshold * search.threshold) / 3;
  return new Map(
    measured.map(([filter, sigma]) => [filter, { sigma, bonus: clamp(4 * (typical - log(sigma)), -most, most) }]),
  );
}

/** The runs of each section, placed in the cube. */
export async function* sectionRuns(
  runtime: Runtime,
  search: Search,
  scales: Scales,
  cores: readonly Box[],
): AsyncGenerator<Runs> {
  const { bank, threshold } = search;
  for await (const section of paddedSections(runtime, search, cores)) {
    const { origin, size } = section.box;
    const scores = await runtime.allocate('f32', volume(size));
    for await (const { filter, filtered } of runFilters(runtime, bank, section)) {
      const scale = scales.get(filter);
      if (scale)
        await runtime.call(
          thresholdEngine,
          { size, pitch: section.padded[0], step: filter.step, ...scale, threshold },
          { filtered, scores },
        );
    }
    const part = await runtime.evaluate(runsEngine, { size }, { scores });
    runtime.free(scores);
    for (let i = 0; i < part.runs.length; i += 4) {
      part.runs[i] += origin[2];
      part.runs[i + 1] += origin[1];
    }
    yield part;
  }
}
