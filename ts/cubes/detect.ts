// Runs the filter bank over a cube and gives the voxels that stand out, as runs along x.
import { AnalysisError } from '../base/errors.js';
import type { AnalysisContext } from '../job/analysis.js';
import type { Span } from '../job/pieces.js';
import { divide, once, type Task } from '../job/units.js';
import { range, sum } from '../numeric/linalg.js';
import type { Runtime } from '../runtime/runtime.js';
import { type BackgroundSettings, measureBackground } from './background/measure.js';
import { type Background, type Segment, segmentSpans } from './background/model.js';
import type { Box } from './box.js';
import { type Candidates, runsOfCandidates, sectionCandidates } from './candidates.js';
import { pixelModelEngine, runsEngine } from './engines.js';
import {
  type Calibration,
  calibrateFilters,
  liveChannels,
  type Runs,
  type Scales,
  type Search,
  sectionRuns,
} from './filtering.js';
import { haloOf, MAX_STEP } from './filters.js';
import { type NoiseShape, probeBank } from './noise-shape.js';
import type { FilterNoise } from './result-schemas.js';
import { planSections } from './sections.js';

export interface Request extends Omit<Search, 'background'> {
  settings: BackgroundSettings;
  /** False where only the background and the noise are wanted. */
  searches: boolean;
  /** The most voxels in a section. */
  voxelsOn(runtime: Runtime): number;
}

/** What the filters need to know first. `calibration` is absent where no channel in reach has noise to measure. */
interface Prepared {
  search: Search;
  calibration?: Calibration;
}

/** A band of channels: the segments that start in it, and for each section its runs, or from a shard its candidates. */
interface Searched {
  segments: Segment[];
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
async function prepare(
  { runtime, progress }: AnalysisContext,
  request: Request,
  background: Background,
  bands: Span[],
): Promise<Prepared> {
  const search = { ...request, background };
  progress("measuring the filters' noise");
  for (const band of bands.filter((each) => liveChannels(background, each).length > 0)) {
    const calibration = await calibrateFilters(runtime, search, band);
    if (calibration) return { search, calibration };
  }
  return { search };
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

export interface Detected {
  found: Runs;
  filters: FilterNoise[];
  background: Background;
  shape: NoiseShape;
}

export async function detect(context: AnalysisContext, request: Request): Promise<Detected> {
  const { input, bank, threshold, settings } = request;
  const { size, source } = input.cube;
  const whole = { first: 0, end: size[2] };
  const isWhole = ({ first, end }: Span): boolean => first === 0 && end === size[2];

  // A shard's background is exact wherever its filters reach. Its scales come from its slab, and are only a guide.
  let own: Promise<Prepared> | undefined;
  const preparedFor = once(async (share: Span) => {
    const slab = bandOf(share, size[2]);
    const halo = haloOf([...bank, ...probeBank(input.beam, size)])[2];
    const spans = segmentSpans(size[2], settings.window[1]).filter(
      ({ first, end }) => first < slab.end + halo && end > slab.first - halo,
    );
    return prepare(context, request, await measureBackground(context, input, spans, settings), [slab]);
  });

  async function compute(task: Task): Promise<Searched> {
    const { runtime, share, advance } = task;
    const { search, calibration } = await (own = preparedFor(share));
    const band = bandOf(task, size[2]);
    const segments = search.background.segments.filter(({ first }) => first >= band.first && first < band.end);
    const sections: Searched['sections'] = [];
    if (!request.searches) return { segments, sections };
    const cores = sectionsOf(request, runtime, band);
    const found = isWhole(bandOf(share, size[2]))
      ? sectionRuns(runtime, search, checked(calibration).scales, cores)
      : sectionCandidates(runtime, search, calibration?.scales, cores);
    for await (const section of found)
      advance(Math.floor((sections.push(section) * (task.end - task.first)) / cores.length));
    return { segments, sections };
  }

  function checked(calibration: Calibration | undefined): Calibration {
    if (calibration) return calibration;
    throw new AnalysisError(
      `${source.name}: the noise cannot be measured, as the voxels are blank, zero, flagged or all positive`,
    );
  }

  const segments: Segment[] = [];
  const sections: Searched['sections'] = [];
  const counts = [Math.ceil(size[2] / MAX_STEP)];
  // One piece for each device, as every cut costs two halos.
  for await (const { value } of divide(context, { stage: 'filtering', counts, turns: 1, compute })) {
    segments.push(...value.segments);
    sections.push(...value.sections);
  }
  const background = { width: size[0], height: size[1], subtracts: settings.subtracts, segments };
  const { search, calibration } = await (own ?? prepare(context, request, background, [whole]));
  const { scales, shape } = checked(calibration);
  const levels = Float32Array.from(segments.flatMap((segment) => [...segment.levels]));
  await context.runtime.checkpoint('noise', pixelModelEngine, { levels });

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
  return { found: all, filters, background, shape };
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
