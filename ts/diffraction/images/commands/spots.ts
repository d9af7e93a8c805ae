// `isobit spots`: the strong spots of every sweep, as a table.
import { renderReport } from '../../../report/page.js';
import type { Block, Section } from '../../../report/report.js';
import type { Analysis, AnalysisContext } from '../../../runtime/analysis.js';
import { clamp, range, sum } from '../../../runtime/linalg.js';
import { divide, perGroup } from '../../../runtime/units.js';
import { type FoundSpots, type SearchedBatch, searchFrames, spotAssembly, type SpotAssembly } from '../find-spots.js';
import { readSquares } from '../frames.js';
import { inverseSpacings } from '../ice-rings.js';
import { openImages } from '../open.js';
import { checkOptions } from '../../../runtime/flags.js';
import { SPOT_FLAGS, type SpotOptions } from '../options.js';
import { withGain } from '../prescan/gain.js';
import { SATURATED, type Sweep } from '../sweep.js';
import {
  counted,
  estimate,
  framePicture,
  IMAGE_OPTION_NAMES,
  keepingWarnings,
  MAX_SECTIONS,
  prescanText,
  scanIfAsked,
  scanText,
  summarise,
  sweepFacts,
  type ImageOptions,
  type SweepSummary,
} from './common.js';

export interface SpotsOptions extends ImageOptions, SpotOptions {
  /** Also writes every spot's strong pixels, to pixels.csv. */
  pixels?: boolean;
}

export interface SpotsResult {
  spots: number;
  sweeps: (SweepSummary & {
    spots: number;
    /** By the frame of the centroid. */
    spotsPerFrame: number[];
    /** Spacings in Å. */
    iceRings: number[];
    iceSpots: number;
    /** Over all frames. */
    errorPixels: number;
    saturatedPixels: number;
  })[];
}

/** One piece's spots are joined while the next is searched. */
const FRAMES_IN_A_PIECE = 400;
const SPOT_COLUMNS = 'sweep,x_px,y_px,z_frame,counts,pixels,d_angstrom,ice,sigma_x_px,sigma_y_px,sigma_z_frame\n';

function spotRows(number: number, spots: FoundSpots, inverse: Float64Array | undefined): string {
  const { x, y, z, counts, pixels, ice, varianceX, varianceY, varianceZ } = spots;
  // Several times quicker than toFixed, which matters for a million spots.
  const brief = (value: number): number => Math.round(value * 1000) / 1000;
  const rows = new Array<string>(spots.count);
  for (let i = 0; i < spots.count; i++) {
    const spacing = inverse?.[i] ? brief(1 / inverse[i]) : '';
    const widths = `${brief(Math.sqrt(varianceX[i]))},${brief(Math.sqrt(varianceY[i]))},${brief(Math.sqrt(varianceZ[i]))}`;
    rows[i] =
      `${number},${brief(x[i])},${brief(y[i])},${brief(z[i])},${counts[i]},${pixels[i]},${spacing},${ice[i]},${widths}\n`;
  }
  return rows.join('');
}

function pixelRows(firstSpot: number, { offsets, pixels }: NonNullable<FoundSpots['gathered']>): string {
  const rows: string[] = [];
  for (let spot = 0; spot + 1 < offsets.length; spot++) {
    for (let i = offsets[spot]; i < offsets[spot + 1]; i++)
      rows.push(`${firstSpot + spot},${pixels.subarray(4 * i, 4 * i + 4).join()}\n`);
  }
  return rows.join('');
}

function resolutionPlots(sweep: Sweep, spots: FoundSpots, inverse: Float64Array): Block[] {
  const BINS = clamp(Math.round(spots.count / 20), 20, 200);
  const highest = inverse.reduce((most, s) => Math.max(most, s * s), 0);
  const histogram = new Float64Array(BINS);
  for (const s of inverse) histogram[Math.min(BINS - 1, Math.floor((BINS * s * s) / highest))]++;
  const x = { label: 'Resolution (Å)', scale: 'resolution' } as const;
  const guides = spots.iceRings.map((spacing) => ({ x: 1 / (spacing * spacing), label: 'ice' }));
  const series = [
    { x: histogram.map((_, bin) => ((bin + 0.5) * highest) / BINS), y: histogram, style: 'steps' as const },
  ];
  const plots: Block[] = spots.count
    ? [{ kind: 'plot', title: 'Spots by resolution', x, y: { label: 'Spots', min: 0 }, series, guides }]
    : [];
  if (!spots.rings) return plots;
  const { chord, profile, background } = spots.rings;
  const at = chord.map((value) => (value * value) / (sweep.beam.wavelength * sweep.beam.wavelength));
  const means = [
    { name: 'All pixels', x: at, y: profile },
    { name: 'Background', x: at, y: background },
  ];
  return [
    ...plots,
    { kind: 'plot', title: 'Radial profile', x, y: { label: 'Counts per pixel', min: 0 }, series: means },
  ];
}

/** The squares about a frame's strongest spots, side by side. */
async function gallery({ runtime }: AnalysisContext, sweep: Sweep, spots: FoundSpots, frame: number): Promise<Block[]> {
  const [RADIUS, ACROSS, MOST] = [7, 12, 36];
  const chosen = range(spots.count)
    .filter((i) => Math.floor(spots.z[i]) === frame)
    .sort((a, b) => spots.counts[b] - spots.counts[a])
    .slice(0, MOST);
  if (chosen.length === 0) return [];
  const squares = await readSquares(
    runtime,
    sweep,
    chosen.map((i) => ({ x: spots.x[i], y: spots.y[i], frame })),
    RADIUS,
  );
  const side = 2 * RADIUS + 1;
  const [width, height] = [ACROSS * (side + 1) - 1, Math.ceil(chosen.length / ACROSS) * (side + 1) - 1];
  const values = new Float32Array(width * height).fill(NaN);
  chosen.forEach((_, n) => {
    const square = squares.subarray(n * side * side, (n + 1) * side * side);
    const peak = Math.max(1, ...square.filter((value) => value !== SATURATED));
    const corner = (Math.floor(n / ACROSS) * width + (n % ACROSS)) * (side + 1);
    square.forEach(
      (value, i) => (values[corner + Math.floor(i / side) * width + (i % side)] = Math.sqrt(value / peak)),
    );
  });
  const caption = `Squares of ${side} pixels, each as the square root of its share of its own peak.`;
  return [
    {
      kind: 'picture',
      title: `The strongest spots of frame ${frame + 1}`,
      width,
      height,
      values,
      range: [0, 1],
      colours: 'grey',
      caption,
    },
  ];
}

async function sweepSection(
  context: AnalysisContext,
  sweep: Sweep,
  summary: SpotsResult['sweeps'][number],
  spots: FoundSpots,
  inverse?: Float64Array,
): Promise<Section> {
  const { spotsPerFrame, iceRings } = summary;
  const frame = spotsPerFrame.reduce(
    (best, count, i) => (count > spotsPerFrame[best] ? i : best),
    sweep.frames.findIndex(Boolean),
  );
  const seen = (_: number, i: number): boolean => spots.box[6 * i + 4] <= frame && frame < spots.box[6 * i + 5];
  const marks = {
    name: 'Spots',
    shape: 'circle',
    x: spots.x.filter(seen),
    y: spots.y.filter(seen),
    radius: Math.max(4, sweep.detector.width / 200),
  } as const;
  const facts = sweepFacts(sweep, summary, [
    ['Spots', `${spots.count}`],
    [
      'Ice rings',
      iceRings.length
        ? `${iceRings.join(', ')} Å, with ${counted(summary.iceSpots, 'spot')}`
        : inverse
          ? 'none'
          : 'not sought',
    ],
    ['Gap and error pixels', `${Math.round(summary.errorPixels / (summary.frames - sweep.missing.length))} a frame`],
    ['Saturated pixels', `${summary.saturatedPixels}`],
  ]);
  const series = [{ x: spotsPerFrame.map((_, i) => i + 1), y: spotsPerFrame, style: 'steps' as const }];
  const byFrame: Block[] =
    summary.frames > 1
      ? [{ kind: 'plot', title: 'Spots by frame', x: { label: 'Frame' }, y: { label: 'Spots', min: 0 }, series }]
      : [];
  return {
    title: sweep.name,
    blocks: [
      facts,

      ...byFrame,
      ...(inverse ? resolutionPlots(sweep, spots, inverse) : []),
      ...(await gallery(context, sweep, spots, frame)),
      await framePicture(context, sweep, frame, [marks]),
    ],
  };
}

export const spotsAnalysis: Analysis<SpotsOptions, SpotsResult, Sweep[]> = {
  name: 'spots',
  optionNames: [...IMAGE_OPTION_NAMES, ...Object.keys(SPOT_FLAGS), 'pixels'],
  estimate,
  prepare(options, files) {
    checkOptions(SPOT_FLAGS, options);
    return openImages(files, options.images, options, []);
  },
  async run(options, outer, sweeps) {
    const context = keepingWarnings(outer);
    const result: SpotsResult = { spots: 0, sweeps: [] };
    const [sections, lines]: [Section[], string[]] = [[], []];
    let [table, pixelTable] = [SPOT_COLUMNS, 'spot,x,y,frame,counts\n'];
    const search = { ...options, frames: undefined, gatherPixels: options.pixels };
    // Its warnings wait for the sweep's turn.
    const scanned = perGroup(context, async (group) => {
      const [opened, own] = [sweeps[group], keepingWarnings({ ...context, warn() {} })];
      const [sweep, found] = await scanIfAsked(
        own,
        options.prescan ? opened : await withGain(own, opened),
        options.prescan,
      );
      return { sweep, found, warnings: [...opened.warnings, ...own.warnings] };
    });
    const pieces = divide(context, {
      stage: 'finding spots',
      counts: sweeps.map(({ frames }) => frames.length),
      most: FRAMES_IN_A_PIECE,
      turns: 2,
      async compute({ runtime, group, first, end, advance }) {
        const batches: SearchedBatch[] = [];
        const frames = range(end - first).map((i) => first + i);
        const device = { runtime, progress: (_: string, done = 0): void => advance(done) };
        await searchFrames(device, (await scanned(group)).sweep, { ...search, frames }, (batch) => batches.push(batch));
        return batches;
      },
    });
    let assembly: SpotAssembly | undefined;
    for await (const { group, first, end, value: batches } of pieces) {
      const { sweep, found, warnings } = await scanned(group);
      if (first === 0) warnings.forEach(context.warn);
      assembly = first === 0 ? spotAssembly(sweep, search) : assembly!;
      batches.forEach(assembly.add);
      if (end < sweep.frames.length) continue;
      const spots = await assembly.finish(context.runtime);
      if (sweep.unknown.length > 0)
        context.warn(
          `${sweep.name}: the geometry is incomplete, so the spots have no resolutions, and ice is not sought`,
        );
      const inverse = sweep.unknown.length > 0 ? undefined : inverseSpacings(sweep, spots.x, spots.y);
      const spotsPerFrame = sweep.frames.map(() => 0);
      for (const z of spots.z) spotsPerFrame[Math.floor(z)]++;
      const [iceSpots, errorPixels, saturatedPixels] = [spots.ice, spots.errorPixels, spots.saturatedPixels].map(sum);
      const summary = {
        ...summarise(sweep, found),
        spots: spots.count,
        spotsPerFrame,
        iceRings: spots.iceRings,
        iceSpots,
        errorPixels,
        saturatedPixels,
      };

      table += spotRows(result.sweeps.push(summary), spots, inverse);
      if (spots.gathered) pixelTable += pixelRows(result.spots + 1, spots.gathered);
      result.spots += spots.count;
      if (sections.length < MAX_SECTIONS) sections.push(await sweepSection(context, sweep, summary, spots, inverse));
      lines.push(
        `${sweep.name}: ${counted(spots.count, 'spot')} in ${scanText(summary)}${iceSpots ? `, ${iceSpots} of them on ice rings` : ''}`,
      );
      if (found) lines.push(`  pre-scan: ${prescanText(found)}`);
    }
    const total = `${counted(result.spots, 'spot')} in ${counted(result.sweeps.length, 'sweep')}`;
    return {
      result,
      files: { 'spots.csv': table, ...(options.pixels && { 'pixels.csv': pixelTable }) },
      report: renderReport({ title: 'Spots', subtitle: total, warnings: context.warnings, sections }),
      summary: [...lines, ...(result.sweeps.length > 1 ? [total] : [])].join('\n'),
    };
  },
};
