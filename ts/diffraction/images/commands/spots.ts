// `isobit spots`: the strong spots of every sweep, as a table.
import { type Column, csvOfColumns } from '../../../io/csv.js';
import type { Analysis } from '../../../job/analysis.js';
import { divide, perGroup } from '../../../job/units.js';
import { keepingWarnings } from '../../../job/warnings.js';
import { range, sum } from '../../../numeric/linalg.js';
import { pageOf } from '../../../report/lazy-page.js';
import type { Section } from '../../../report/report.js';
import type { ViewedSweep } from '../../frame-views.js';
import { type FoundSpots, type SearchedBatch, searchFrames, spotAssembly, type SpotAssembly } from '../find-spots.js';
import { inverseSpacings } from '../ice-rings.js';
import { openImages } from '../open.js';
import { SPOTS_COMMAND, type SpotsOptions } from '../options.js';
import { withGain } from '../prescan/gain.js';
import type { SpotsResult } from '../result-schemas.js';
import type { Sweep } from '../sweep.js';
import { estimate, scanIfAsked, summarise } from './common.js';
import { sweepSection } from './spots-report.js';
import { counted, MAX_SECTIONS, prescanText, scanText } from './sweep-report.js';

/** One piece's spots are joined while the next is searched. */
const FRAMES_IN_A_PIECE = 400;

function spotColumns(sweep: number, spots: FoundSpots, inverse: Float64Array | undefined): Column[] {
  return [
    ['sweep', new Int32Array(spots.count).fill(sweep)],
    ['x_px', spots.x, 3],
    ['y_px', spots.y, 3],
    ['z_frame', spots.z, 3],
    ['counts', spots.counts],
    ['pixels', spots.pixels],
    ['d_angstrom', (inverse ?? new Float64Array(spots.count)).map((value) => (value ? 1 / value : NaN)), 3],
    ['ice', spots.ice],
    ['sigma_x_px', spots.varianceX.map(Math.sqrt), 3],
    ['sigma_y_px', spots.varianceY.map(Math.sqrt), 3],
    ['sigma_z_frame', spots.varianceZ.map(Math.sqrt), 3],
  ];
}

function pixelColumns(firstSpot: number, { offsets, pixels }: NonNullable<FoundSpots['gathered']>): Column[] {
  const spot = new Int32Array(pixels.length / 4);
  for (let i = 0; i + 1 < offsets.length; i++) spot.fill(firstSpot + i, offsets[i], offsets[i + 1]);
  const fields = ['x', 'y', 'frame', 'counts'].map((name, k): Column => [name, spot.map((_, i) => pixels[4 * i + k])]);
  return [['spot', spot], ...fields];
}

export const spotsAnalysis: Analysis<SpotsOptions, SpotsResult, Sweep[]> = {
  name: 'spots',
  outputs: ({ pixels }) => ['spots.csv', ...(pixels ? ['pixels.csv'] : [])],
  options: SPOTS_COMMAND,
  estimate,
  prepare(options, files) {
    return openImages(files, options.images, options, []);
  },
  async run(options, outer, sweeps) {
    const context = keepingWarnings(outer);
    const result: SpotsResult = { spots: 0, sweeps: [] };
    const [sections, lines]: [Section[], string[]] = [[], []];
    const [tables, pixelTables]: Column[][][] = [[], []];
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
    const viewed: ViewedSweep[] = [];
    let assembly: SpotAssembly | undefined;
    for await (const { group, first, end, value: batches } of pieces) {
      const { sweep, found, warnings } = await scanned(group);
      if (first === 0) warnings.forEach(context.warn);
      assembly = first === 0 ? spotAssembly(sweep, search) : assembly!;
      batches.forEach(assembly.add);
      if (end < sweep.frames.length) continue;
      const spots = await assembly.finish(context.runtime);
      if (context.onFrames) viewed.push({ sweep, search, spots: { ...spots, runs: [[0, end]] } });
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

      tables.push(spotColumns(result.sweeps.push(summary), spots, inverse));
      if (spots.gathered) pixelTables.push(pixelColumns(result.spots + 1, spots.gathered));
      result.spots += spots.count;
      if (sections.length < MAX_SECTIONS) sections.push(await sweepSection(context, sweep, summary, spots, inverse));
      lines.push(
        `${sweep.name}: ${counted(spots.count, 'spot')} in ${scanText(summary)}${iceSpots ? `, ${iceSpots} of them on ice rings` : ''}`,
      );
      if (found) lines.push(`  pre-scan: ${prescanText(found)}`);
    }
    context.onFrames?.(viewed);
    const total = `${counted(result.spots, 'spot')} in ${counted(result.sweeps.length, 'sweep')}`;
    return {
      result,
      files: {
        'spots.csv': await csvOfColumns(context.runtime, ...tables),
        ...(options.pixels && { 'pixels.csv': await csvOfColumns(context.runtime, ...pixelTables) }),
      },
      report: pageOf({ title: 'Spots', subtitle: total, warnings: context.warnings, sections }),
      summary: [...lines, ...(result.sweeps.length > 1 ? [total] : [])].join('\n'),
    };
  },
};
