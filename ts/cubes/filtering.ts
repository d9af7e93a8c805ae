// Runs the filter bank over sections of a cube, for the filters' noise and for the voxels that stand out.
import type { Span } from '../job/pieces.js';
import { clamp, range, square, sum } from '../numeric/linalg.js';
import { log } from '../numeric/math.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { Owned, Runtime } from '../runtime/runtime.js';
import { type Background, hasBaselines, perChannel, standardise } from './background/model.js';
import { type Box, grown, triple } from './box.js';
import { filterEngine, type FilterScale, negativeNoiseEngine, runsEngine, scoreEngine } from './engines.js';
import {
  bankCall,
  type Filter,
  type FilterGroup,
  filtersOf,
  gaussianBank,
  haloOf,
  outputLength,
  paddedSize,
  type View,
} from './filters.js';
import type { Input } from './input.js';
import { NoiseShape, probeBank, type Sampled } from './noise-shape.js';
import { streamBoxes } from './sections.js';

export interface Search {
  input: Input;
  background: Background;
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
  { input, background, bank, threshold }: Search,
  cores: readonly Box[],
  weighted = input.weights !== undefined,
): AsyncGenerator<Section> {
  const halo = haloOf(bank);
  // Clipping keeps a bright source from spreading far under the wide filters, but must let any filter fire.
  const clip = threshold + 2;
  let n = 0;
  for await (const voxels of streamBoxes(
    runtime,
    input,
    cores.map((core) => grown(core, halo, input.cube.size)),
    (box) => !hasBaselines(background, box),
  )) {
    const core = cores[n++];
    const padded = paddedSize(core.size, halo);
    const margin = triple((i) => halo[i] - (core.origin[i] - voxels.box.origin[i]));
    using arrays = await standardise(runtime, background, voxels, { padded, margin, clip, weighted });
    voxels[Symbol.dispose]();
    yield { box: core, view: { padded, corner: halo, size: core.size }, arrays };
  }
}

/** Those that have data, counted from the band's first. */
export function liveChannels(background: Background, { first, end }: Span): number[] {
  const band: Box = { origin: [0, 0, first], size: [0, 0, end - first] };
  const damping = perChannel(background, band, (segment, k) => segment.damping[k]);
  return range(end - first).filter((z) => damping[z] > 0);
}

/** Boxes spread through a band's channels that have data. They do not depend on the backend's memory. */
function sampleBoxes({ input, background }: Search, { first, end }: Span): Box[] {
  const [width, height, depth] = [input.cube.size[0], input.cube.size[1], end - first];
  const wanted = clamp((width * height * depth) / 16, 1.5e6, 12e6);
  if (width * height * depth <= 2 * wanted) return [{ origin: [0, 0, first], size: [width, height, depth] }];
  const channels = Math.min(depth, 128);
  const rows = Math.min(height, Math.ceil(wanted / 3 / width / channels));
  const live = liveChannels(background, { first, end });
  return [0.2, 0.5, 0.8].map((share) => {
    const z = first + clamp(live[Math.floor(share * live.length)] - (channels >> 1), 0, depth - channels);
    return { origin: [0, Math.floor((height - rows) * (0.2 + 0.6 * share)), z], size: [width, rows, channels] };
  });
}

/** The r.m.s. of each filter's negative values, without those far out in the tail. A filter with too few is left out. */
async function sampleFilters(runtime: Runtime, search: Search, band: Span): Promise<Map<Filter, Sampled>> {
  const sums = new Map(filtersOf(search.bank).map((filter) => [filter, { count: 0, squares: 0 }]));
  // Weighted filters have the same noise beside blanks as elsewhere.
  for await (const { view, arrays } of paddedSections(runtime, search, sampleBoxes(search, band), true)) {
    const size = [view.size[0], Math.ceil(view.size[1] / SAMPLED_ROWS), view.size[2]] as const;
    const filterWith = (group: FilterGroup): Promise<Owned<{ filtered: DeviceArray<'f32'> }>> => {
      const [params, tables] = bankCall([group], { ...view, size, rowStep: SAMPLED_ROWS });
      return runtime.call(filterEngine, params, { ...arrays, ...tables });
    };
    using voxels = await filterWith(gaussianBank([0], [0])[0]);
    for (const group of search.bank) {
      using made = await filterWith(group);
      const lengths = group.filters.map((filter) => outputLength(filter, size));
      await Promise.all(
        group.filters.map(async (filter, n) => {
          const part = { first: sum(lengths.slice(0, n)), size, step: filter.step };
          const { count, squares } = await runtime.call(negativeNoiseEngine, part, {
            ...made,
            present: voxels.filtered,
          });
          sums.get(filter)!.count += count;
          sums.get(filter)!.squares += squares;
        }),
      );
    }
  }
  return new Map(
    [...sums]
      .filter(([, { count }]) => count >= 5)
      .map(([filter, { count, squares }]) => [
        filter,
        { sigma: Math.sqrt(squares / count), voxels: 2 * count * SAMPLED_ROWS * filter.step },
      ]),
  );
}

export interface Calibration {
  shape: NoiseShape;
  scales: Scales;
}

/** The noise's correlation and each filter's cut, from a sample of a band. Undefined if none of it is below zero. */
export async function calibrateFilters(runtime: Runtime, search: Search, band: Span): Promise<Calibration | undefined> {
  const { input, bank, threshold } = search;
  const probes = probeBank(input.beam, input.cube.size);
  const sampled = await sampleFilters(runtime, { ...search, bank: [...probes, ...bank] }, band);
  if (!sampled.has(probes[0].filters[0])) return undefined;
  const samplesOf = (groups: readonly FilterGroup[]): Map<Filter, Sampled> =>
    new Map([...sampled].filter(([filter]) => filtersOf(groups).includes(filter)));
  const shape = new NoiseShape(input.beam, samplesOf(probes), samplesOf(bank));
  const sigmas = filtersOf(bank)
    .filter((filter) => filter.widths || sampled.has(filter))
    .map((filter) => [filter, filter.widths ? shape.sigmaOf(filter) : sampled.get(filter)!.sigma] as const);
  // A narrow filter has more independent chances to fire on noise than a wide one, by the square of their noise. The
  // bonus on (value/σ)² evens that out, so that one score is as rare by chance in every filter.
  const typical = sum(sigmas.map(([, sigma]) => log(sigma))) / sigmas.length;
  const least = square(threshold);
  const scales = sigmas.map(([filter, sigma]) => {
    const bonus = clamp(4 * (typical - log(sigma)), -least / 3, least / 3);
    return [filter, { cut: Math.fround(sigma * Math.sqrt(least - bonus)), sigma, bonus }] as const;
  });
  return { shape, scales: new Map(scales) };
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
