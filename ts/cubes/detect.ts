// Runs the filter bank over a cube and gives the voxels that stand out, as runs along x.
import { AnalysisError } from '../base/errors.js';
import type { AnalysisContext } from '../job/analysis.js';
import type { Span } from '../job/pieces.js';
import { divide, once, type Task } from '../job/units.js';
import { range, sum } from '../numeric/linalg.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Box } from './box.js';
import { type Candidates, runsOfCandidates, sectionCandidates } from './candidates.js';
import { runsEngine, tileMomentsEngine } from './engines.js';
import { measureFilters, type Runs, type Scales, type Search, sectionRuns } from './filtering.js';
import { haloOf, MAX_STEP } from './filters.js';
import { fitNoise, measureMoments, noiseCells, type NoiseModel, noiseReach, type NoiseSettings } from './noise.js';
import type { FilterNoise } from './result-schemas.js';
import { planSections } from './sections.js';

export interface Request extends Omit<Search, 'noise'> {
  settings: NoiseSettings;
  /** The most voxels in a section. */
  voxelsOn(runtime: Runtime): number;
}

/** What the filters need to know first. `scales` is absent where no channel in reach has data. */
interface Calibration {
  moments: Float32Array;
  search: Search;
  scales?: Scales;
}

/** A band of channels: its tiles' moments, and for each section its runs, or from a shard its candidates. */
interface Searched {
  moments: Float32Array;
  sections: (Runs | Candidates)[];
}

/** A unit of work is MAX_STEP channels. */
const bandOf = ({ first, end }: Span, depth: number): Span => ({
  first: first * MAX_STEP,
  end: Math.min(depth, end * MAX_STEP),
});

const sectionsOf = ({ input, bank, voxelsOn }: Request, runtime: Runtime, band: Span): Box[] =>
  planSections(input.cube, band, voxelsOn(runtime), haloOf(bank), [1, 1, MAX_STEP]);

/** The filters' noise is sampled in the first of the bands that has data. */
async function calibrate(
  { runtime, progress }: AnalysisContext,
  request: Request,
  moments: Float32Array,
  bands: Span[],
): Promise<Calibration> {
  const { size } = request.input.cube;
  const noise = await fitNoise(runtime, moments, noiseCells(size, request.settings), request.settings);
  const search = { ...request, noise };
  const band = bands.find(({ first, end }) => noise.channels.subarray(first, end).some((level) => level > 0));
  progress("measuring the filters' noise");
  return { moments, search, scales: band && (await measureFilters(runtime, search, band)) };
}

/** The runs of a section whose candidates are too few for the whole cube's scales, filtered again. */
async function refiltered(
  runtime: Runtime,
  request: Request,
  search: Search,
  scales: Scales,
  box: Box,
): Promise<Runs[]> {
  const [top, bottom] = [box.origin[1], box.origin[1] + box.size[1]];
  // The shard may have had more memory.
  const cores = sectionsOf(request, runtime, { first: box.origin[2], end: box.origin[2] + box.size[2] })
    .map(({ origin: [x, y, z], size: [width, rows, channels] }): Box => {
      const first = Math.max(y, top);
      return { origin: [x, first, z], size: [width, Math.min(y + rows, bottom) - first, channels] };
    })
    .filter(({ size }) => size[1] > 0);
  const parts: Runs[] = [];
  for await (const part of sectionRuns(runtime, search, scales, cores)) parts.push(part);
  return parts;
}

export async function detect(
  context: AnalysisContext,
  request: Request,
): Promise<Runs & { filters: FilterNoise[]; noise: NoiseModel }> {
  const { input, bank, threshold, settings, voxelsOn } = request;
  const { size, source } = input.cube;
  const whole = { first: 0, end: size[2] };
  const cells = noiseCells(size, settings);
  const perChannel = 2 * cells.cells[0] * cells.cells[1];
  const isWhole = ({ first, end }: Span): boolean => first === 0 && end === size[2];

  // A shard's noise model is exact wherever its filters reach. Its scales come from its slab, and are only a guide.
  let own: Promise<Calibration> | undefined;
  const calibrationFor = once(async (share: Span) => {
    const [slab, halo] = [bandOf(share, size[2]), haloOf(bank)[2]];
    const reached = { first: Math.max(0, slab.first - halo), end: Math.min(size[2], slab.end + halo) };
    const moments = await measureMoments(context, input, voxelsOn, cells, noiseReach(cells, reached, size[2]));
    return calibrate(context, request, moments, [slab, reached]);
  });

  async function compute(task: Task): Promise<Searched> {
    const { runtime, share, advance } = task;
    const { moments, search, scales } = await (own = calibrationFor(share));
    const band = bandOf(task, size[2]);
    const cores = sectionsOf(request, runtime, band);
    const sections: Searched['sections'] = [];
    const found = isWhole(bandOf(share, size[2]))
      ? sectionRuns(runtime, search, checked(scales), cores)
      : sectionCandidates(runtime, search, scales, cores);
    for await (const section of found)
      advance(Math.floor((sections.push(section) * (task.end - task.first)) / cores.length));
    return { moments: moments.subarray(band.first * perChannel, band.end * perChannel), sections };
  }

  function checked(scales: Scales | undefined): Scales {
    if (!scales) throw new AnalysisError(`${source.name}: every channel is blank, zero or flagged`);
    if (scales.size === 0)
      throw new AnalysisError(`${source.name}: too few voxels are below the mean to measure the noise`);
    return scales;
  }

  const moments = new Float32Array(perChannel * size[2]);
  const sections: Searched['sections'] = [];
  const counts = [Math.ceil(size[2] / MAX_STEP)];
  // One piece for each device, as every cut costs two halos.
  for await (const { first, value } of divide(context, { stage: 'filtering', counts, turns: 1, compute })) {
    moments.set(value.moments, first * MAX_STEP * perChannel);
    sections.push(...value.sections);
  }
  const { search, ...calibration } = await (own ?? calibrate(context, request, moments, [whole]));
  const scales = checked(calibration.scales);
  await context.runtime.checkpoint('noise', tileMomentsEngine, { channels: search.noise.channels });

  const parts: Runs[] = [];
  for (const [n, section] of sections.entries()) {
    const runs = 'runs' in section ? section : runsOfCandidates(section, search, scales);
    if (runs) parts.push(runs);
    else {
      const { box } = section as Candidates;
      context.note(`a section from channel ${box.origin[2]} is filtered again: its noise is unlike the cube's`);
      parts.push(...(await refiltered(context.runtime, request, search, scales, box)));
    }
    if (!own) context.progress('scoring', n + 1, sections.length);
  }
  const all = inOrder(parts, size[2]);
  await context.runtime.checkpoint('detection', runsEngine, { peaks: all.peaks });
  const filters = [...scales].map(([{ name }, { sigma, bonus }]) => ({
    name,
    sigma,
    threshold: Math.sqrt(threshold * threshold - bonus),
  }));
  return { ...all, filters, noise: search.noise };
}

/** By z, y and x. Sections of one channel come in order of y, so it is enough to put their channels in order. */
function inOrder(parts: readonly Runs[], depth: number): Runs {
  const channels = range(depth).map((): Runs[] => []);
  for (const { runs, peaks } of parts)
    for (let first = 0, end = 0; first < peaks.length; first = end) {
      while (end < peaks.length && runs[4 * end] === runs[4 * first]) end++;
      channels[runs[4 * first]].push({ runs: runs.subarray(4 * first, 4 * end), peaks: peaks.subarray(first, end) });
    }
  const count = sum(parts.map(({ peaks }) => peaks.length));
  const all = { runs: new Int32Array(4 * count), peaks: new Float32Array(count) };
  let at = 0;
  for (const { runs, peaks } of channels.flat()) {
    all.runs.set(runs, 4 * at);
    all.peaks.set(peaks, at);
    at += peaks.length;
  }
  return all;
}
