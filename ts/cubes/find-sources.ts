// `isobit find-sources`: a spectral-line cube to a catalogue, a mask and moment maps.
import type { Analysis, AnalysisContext, AnalysisOutput } from '../job/analysis.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { keepingWarnings } from '../job/warnings.js';
import { pageOf } from '../report/lazy-page.js';
import { perAxis } from './box.js';
import { findingsOf, warningsOf } from './findings.js';
import { unitWarning } from './fits/flux-scale.js';
import { holdCube } from './held.js';
import { injectSources } from './inject.js';
import { type Input, openInput } from './input.js';
import { FIND_SOURCES_COMMAND, type FindSourcesOptions } from './options.js';
import { PRODUCT_NAMES, writeProducts } from './products/write-products.js';
import { reportOf, summaryOf } from './report/report.js';
import type { SourcesResult } from './result-schemas.js';
import { bankOf, searchCube, USUAL_LINK_RADIUS } from './search.js';
import { holdingRoom } from './sections.js';
import { readGivenMasks } from './sources/given-masks.js';
import type { Mask } from './sources/mask.js';
import { FEWEST_NEGATIVES } from './sources/reliability.js';

async function run(
  options: FindSourcesOptions,
  outer: AnalysisContext,
  opened: Input,
): Promise<AnalysisOutput<SourcesResult>> {
  const context = keepingWarnings(outer);
  const { runtime, warn, warnings } = context;
  const { whole, mask } = opened;
  for (const warning of [...whole.warnings, unitWarning(whole)]) if (warning) warn(warning);
  const bank = await bankOf(context, options, opened.beam);
  const given = mask
    ? await readGivenMasks(runtime, mask, perAxis(options.linkRadius ?? USUAL_LINK_RADIUS))
    : new Map<number, Mask>();
  // A shard reads only its own part, and each of several cards would need its own copy.
  const mayHold = !context.parts && context.runtimes.length === 1;
  using held = mayHold ? await holdCube(context, opened, holdingRoom(runtime, options.memory)) : undefined;
  const plan = { options, bank, given: [...given.values()] };
  const searched = await searchCube(context, { ...opened, held }, plan);
  const { scene, sources, detections, filters } = searched;

  const findings = findingsOf(searched);
  warningsOf(findings, whole.unit).forEach(warn);
  const negative = detections.filter(({ peak }) => peak < 0).length;
  const reliabilityJudged = negative >= FEWEST_NEGATIVES;
  if (!reliabilityJudged && sources.some(({ reliability }) => reliability < 0.9999))
    warn(
      `Only ${negative} detections are negative, too few to measure the noise's tail, so the reliabilities assume Gaussian noise.`,
    );

  const products = await writeProducts(
    context,
    scene,
    [...[...given].map(([id, each]) => ({ id, mask: each })), ...sources],
    options,
  );
  const { catalogue, fluxUnit, files } = products;
  const injected = options.inject ? await injectSources(context, plan, searched) : undefined;
  const result = {
    sources: catalogue.length,
    absorbers: catalogue.filter(({ flux }) => flux < 0).length,
    detections: { positive: detections.length - negative, negative },
    reliabilityJudged,
    fluxUnit,
    velocityConvention: whole.spectral.convention ?? null,
    velocityFrame: whole.spectral.frame ?? null,
    ...findings,
    filters,
    ...(injected && { injection: injected.injection }),
    catalogue,
  };
  return {
    result,
    files: { ...files, ...(injected && { 'injected.csv': injected.csv }) },
    summary: summaryOf(whole, result),
    report: pageOf(reportOf(result, searched, products, warnings)),
  };
}

export const findSourcesAnalysis: Analysis<FindSourcesOptions, SourcesResult, Input> = {
  name: 'find-sources',
  outputs: () => [...PRODUCT_NAMES, 'injected.csv'],
  options: FIND_SOURCES_COMMAND,
  async estimate({ cube, weights, noise, inject }, files) {
    const voxels = typeof cube === 'string' ? (await files.open(cube)).size / 4 : 0;
    const searches = ((weights ?? noise) ? 2 : 1) * (inject ? 2 : 1);
    return { cpuSeconds: 5e-8 * voxels * searches, deviceBytes: 20 * Math.min(voxels, 1 << 25) };
  },
  prepare: openInput,
  run,
};

/** Finds the line emission and absorption in a FITS cube, and measures each source. */
export const findSources = (options: FindSourcesOptions & RunOptions): Promise<Run<SourcesResult>> =>
  runAnalysis(findSourcesAnalysis, options);
