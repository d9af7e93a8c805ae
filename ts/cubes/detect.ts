// Runs the filter bank over a cube and gives the voxels that stand out, as runs along x.
import type { AnalysisContext } from '../runtime/analysis.js';
import { AnalysisError } from '../runtime/errors.js';
import { clamp, range, sum } from '../runtime/linalg.js';
import { log } from '../runtime/math.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Triple, negativeNoiseEngine, runsEngine, standardiseEngine, thresholdEngine, volume } from './engines.js';
import { type Filter, type FilterGroup, MAX_STEP, type Padded, haloOf, paddedSize, runFilters } from './filters.js';
import type { Box } from './fits/cube.js';
import type { NoiseModel } from './noise.js';
import { type Input, grown, planSections, streamBoxes } from './sections.js';

export interface Search {
  input: Input;
  noise: NoiseModel;
  bank: readonly FilterGroup[];
  threshold: number;
  /** The most voxels in a section. */
  voxels: number;
}

/** Four numbers a run: z, y, the first x and the end. A peak is the run's score furthest from 0. */
export interface Runs {
  runs: Int32Array;
  peaks: Float32Array;
}

export interface FilterNoise {
  name: string;
  /** Of its output, in units of the local noise. */
  sigma: number;
  /** In its own σ. */
  threshold: number;
}

async function* paddedSections(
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

/** Boxes spread through the channels that have data. They depend on the cube alone, not on the backend's memory. */
function sampleBoxes({ input, noise }: Search): Box[] {
  const [width, height, depth] = input.cube.size;
  const wanted = clamp(volume(input.cube.size) / 8, 2e6, 12e6);
  if (volume(input.cube.size) <= 2 * wanted) return [{ origin: [0, 0, 0], size: [width, height, depth] }];
  const channels = Math.min(depth, 128);
  const rows = Math.min(height, Math.ceil(wanted / 3 / width / channels));
  const live = range(depth).filter((z) => noise.channels[z] > 0);
  return [0.2, 0.5, 0.8].map((share) => {
    const z = clamp(live[Math.floor(share * live.length)] - (channels >> 1), 0, depth - channels);
    return { origin: [0, Math.floor((height - rows) * (0.2 + 0.6 * share)), z], size: [width, rows, channels] };
  });
}

/** The r.m.s. of each filter's negative values, without those far out in the tail. */
async function measureFilters(runtime: Runtime, search: Search): Promise<Map<Filter, number>> {
  const sums = new Map(
    search.bank.flatMap(({ filters }) => filters.map((filter) => [filter, { count: 0, squares: 0 }] as const)),
  );
  for await (const section of paddedSections(runtime, search, sampleBoxes(search))) {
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
  if (measured.length === 0)
    throw new AnalysisError(`${search.input.cube.source.name}: too few voxels are below the mean to measure the noise`);
  return new Map(measured);
}

export async function detect(
  { runtime, progress }: AnalysisContext,
  search: Search,
): Promise<Runs & { filters: FilterNoise[] }> {
  const { bank, threshold } = search;
  progress("measuring the filters' noise");
  const sigmas = await measureFilters(runtime, search);
  // A narrow filter has more independent chances to fire on noise than a wide one, by the square of their noise. The
  // bonus on (value/σ)² evens that out, so that one score is as rare by chance in every filter.
  const typical = sum([...sigmas.values()].map(log)) / sigmas.size;
  const bonusOf = (sigma: number): number =>
    clamp(4 * (typical - log(sigma)), (-threshold * threshold) / 3, (threshold * threshold) / 3);

  const cores = planSections(search.input.cube, search.voxels, haloOf(bank), [1, 1, MAX_STEP]);
  const parts: Runs[] = [];
  for await (const section of paddedSections(runtime, search, cores)) {
    const { origin, size } = section.box;
    const scores = await runtime.allocate('f32', volume(size));
    for await (const { filter, filtered } of runFilters(runtime, bank, section)) {
      const sigma = sigmas.get(filter);
      if (sigma)
        await runtime.call(
          thresholdEngine,
          { size, pitch: section.padded[0], step: filter.step, sigma, bonus: bonusOf(sigma), threshold },
          { filtered, scores },
        );
    }
    const part = await runtime.evaluate(runsEngine, { size }, { scores });
    runtime.free(scores);
    for (let i = 0; i < part.runs.length; i += 4) {
      part.runs[i] += origin[2];
      part.runs[i + 1] += origin[1];
    }
    progress('filtering', parts.push(part), cores.length);
  }
  const all = inOrder(parts, search.input.cube.size[2]);
  await runtime.checkpoint('detection', runsEngine, { peaks: all.peaks });
  return {
    ...all,
    filters: [...sigmas].map(([{ name }, sigma]) => ({
      name,
      sigma,
      threshold: Math.sqrt(threshold * threshold - bonusOf(sigma)),
    })),
  };
}

/** By z, y and x. Sections of one channel come in order of y, so a stable sort by z is enough. */
function inOrder(parts: readonly Runs[], depth: number): Runs {
  const next = new Int32Array(depth + 1);
  for (const { runs } of parts) for (let i = 0; i < runs.length; i += 4) next[runs[i] + 1]++;
  for (let z = 0; z < depth; z++) next[z + 1] += next[z];
  const all = { runs: new Int32Array(4 * next[depth]), peaks: new Float32Array(next[depth]) };
  for (const { runs, peaks } of parts)
    for (let i = 0; i < peaks.length; i++) {
      const n = next[runs[4 * i]]++;
      all.peaks[n] = peaks[i];
      for (let k = 0; k < 4; k++) all.runs[4 * n + k] = runs[4 * i + k];
    }
  return all;
}
