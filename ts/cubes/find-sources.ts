// `isobit find-sources`: a spectral-line cube to a catalogue, a mask and moment maps.
import { InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../job/analysis.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { keepingWarnings } from '../job/warnings.js';
import { clamp, range } from '../numeric/linalg.js';
import { log } from '../numeric/math.js';
import { pageOf } from '../report/lazy-page.js';
import { type Triple, volume } from './box.js';
import { catalogueFiles } from './catalogue.js';
import { detect } from './detect.js';
import { type FilterGroup, gaussianBank, generalFilter } from './filters.js';
import { openCube, readBox } from './fits/cube.js';
import { HeldCubes } from './held.js';
import { coresOf, link, withFragmentsJoined } from './link.js';
import { measureSources } from './measure-sources.js';
import { fluxScale } from './measure.js';
import { type SourceOptions, FIND_SOURCES_COMMAND, type FindSourcesOptions } from './options.js';
import { FEWEST_NEGATIVES, reliabilityOf } from './reliability.js';
import { reportOf, summaryOf } from './report.js';
import type { SourcesResult } from './result-schemas.js';
import { type Input, memoryOf, sectionVoxels } from './sections.js';

/** In pixels, where the header has no beam. */
const USUAL_BEAM = 4;
const MAX_KERNEL = 32_768;
/** Where reliability cannot be judged, a source needs a score this far over the threshold. */
const UNJUDGED_MARGIN = 1.5;

async function openInput(options: FindSourcesOptions, files: FileSystem): Promise<Input> {
  if (options.weights && options.noise) throw new InputError('give --weights or --noise, not both');
  const cube = await openCube(files, options.cube, options);
  const other = options.weights ?? options.noise;
  const weights =
    other === undefined ? undefined : { cube: await openCube(files, other), isNoise: options.noise !== undefined };
  if (weights && `${weights.cube.size}` !== `${cube.size}`)
    throw new InputError(
      `${other}: has ${weights.cube.size.join(' × ')} voxels, but the cube has ${cube.size.join(' × ')}`,
    );
  const { flagRegion = [], flagChannels = [] } = options;
  const flagged = [
    ...flagRegion,
    ...range(flagChannels.length / 2).flatMap((i) => [
      0,
      cube.size[0],
      0,
      cube.size[1],
      flagChannels[2 * i],
      flagChannels[2 * i + 1],
    ]),
  ];
  for (let i = 0; i < flagged.length; i += 2)
    if (flagged[i] > flagged[i + 1] || flagged[i] >= cube.size[(i % 6) / 2])
      throw new InputError(
        `the flagged range ${flagged[i]},${flagged[i + 1]} of ${'xyz'[(i % 6) / 2]} is reversed, or outside the cube's ${cube.size.join(' × ')} voxels`,
      );
  return { cube, weights, flagged };
}

async function bankOf(
  { runtime, files }: AnalysisContext,
  options: SourceOptions,
  beam: number,
): Promise<FilterGroup[]> {
  const bank = gaussianBank(
    options.spatialFilters ?? [0, beam, 2 * beam],
    options.spectralFilters ?? [2.5, 5.5, 11, 22, 42],
  );
  if (options.kernel === undefined) return bank;
  const kernel = await openCube(files, options.kernel);
  if (volume(kernel.size) > MAX_KERNEL)
    throw new InputError(
      `${options.kernel}: a kernel may have up to ${MAX_KERNEL} voxels, not ${kernel.size.join(' × ')}`,
    );
  const values = await readBox(runtime, kernel, { origin: [0, 0, 0], size: kernel.size });
  if (!values.some(Boolean)) throw new InputError(`${options.kernel}: the kernel is all zeros`);
  return [...bank, generalFilter(values, kernel.size)];
}

const perAxis = ([pixels, channels]: readonly number[]): Triple => [pixels, pixels, channels];

async function run(
  options: FindSourcesOptions,
  given: AnalysisContext,
  opened: Input,
): Promise<AnalysisOutput<SourcesResult>> {
  const { cube, weights } = opened;
  const context = keepingWarnings(given);
  const { runtime, runtimes, parts, warn, warnings } = context;
  const cubes = weights ? [cube, weights.cube] : [cube];
  const readsAll = !parts && runtimes.length === 1;
  using held = readsAll ? await HeldCubes.on(runtime, cubes, memoryOf(runtime, cube, options.memory)) : undefined;
  const input = { ...opened, held };
  cube.warnings.forEach(warn);
  // In a large cube the threshold rises so as to keep to a few thousand detections of noise, which is plenty.
  const { threshold = Math.sqrt(16 + 2 * log(Math.max(1, volume(cube.size) / 2e8))), reliability: least = 0.8 } =
    options;
  const beam = clamp(cube.beam?.width ?? USUAL_BEAM, 1.5, 20);
  const bank = await bankOf(context, options, beam);
  const window = options.noiseWindow ?? [Math.max(48, 12 * beam, cube.size[0] / 5), 96];
  const { filters, noise, ...found } = await detect(context, {
    input,
    bank,
    threshold,
    settings: { window, robust: options.statistics !== 'plain', localMean: options.mean !== 'zero' },
    voxelsOn: (each) => sectionVoxels(input, memoryOf(each, cube, options.memory)),
  });

  context.progress('linking');
  const [smallest, largest] = [perAxis(options.minSize ?? [1, 1]), perAxis(options.maxSize ?? [Infinity, Infinity])];
  const radius = perAxis(options.linkRadius ?? [2, 2]);
  const detections = link(found, radius).filter(({ size }) =>
    size.every((length, i) => length >= smallest[i] && length <= largest[i]),
  );
  const positive = detections.filter(({ peak }) => peak > 0);
  const reliability = reliabilityOf(detections, threshold);
  if (!reliability && least > 0)
    warn(
      `Reliability cannot be judged from ${detections.length - positive.length} negative detections (${FEWEST_NEGATIVES} are needed), so sources are those with a score of ${(threshold + UNJUDGED_MARGIN).toFixed(1)} or more.`,
    );
  const cores = positive
    .filter(
      ({ peak }) => least === 0 || (reliability ? reliability(peak) >= least : peak >= threshold + UNJUDGED_MARGIN),
    )
    .flatMap((detection) => coresOf(detection, found, radius, threshold));
  const kept = withFragmentsJoined(cores, found);

  const growth = perAxis(options.grow ?? [Math.round(beam / 2), 1]);
  const { catalogue, spectra, field } = await measureSources(context, input, kept, {
    runs: found.runs,
    growth,
    beam,
    reliability,
    cubelets: options.cubelets !== 'none',
  });

  const fluxUnit = fluxScale(cube, cube.size[2] / 2).unit;
  const counts = { positive: positive.length, negative: detections.length - positive.length };
  const result = {
    sources: catalogue.length,
    detections: counts,
    reliabilityJudged: reliability !== undefined,
    fluxUnit,
    filters,
    catalogue,
  };
  return {
    result,
    files: { ...catalogueFiles(cube, fluxUnit, catalogue), ...field.files() },
    summary: summaryOf(result),
    report: pageOf(reportOf(cube, result, { map: field.map, spectra, detections, channels: noise.channels, warnings })),
  };
}

export const findSourcesAnalysis: Analysis<FindSourcesOptions, SourcesResult, Input> = {
  name: 'find-sources',
  outputs: () => [
    { pattern: /^(catalogue\.(csv|xml)|mask\.fits(\.gz)?|moment[012]\.fits)$/ },
    { folder: 'cubelets', pattern: /^\d+_((cube|mask|moment[012])\.fits|spectrum\.csv)$/ },
  ],
  options: FIND_SOURCES_COMMAND,
  async estimate({ cube, weights, noise }, files) {
    const voxels = typeof cube === 'string' ? (await files.open(cube)).size / 4 : 0;
    return { cpuSeconds: 4e-8 * voxels * ((weights ?? noise) ? 2 : 1), deviceBytes: 20 * Math.min(voxels, 1 << 25) };
  },
  prepare: openInput,
  run,
};

/** Finds the line emission in a FITS cube, and measures each source. */
export const findSources = (options: FindSourcesOptions & RunOptions): Promise<Run<SourcesResult>> =>
  runAnalysis(findSourcesAnalysis, options);
