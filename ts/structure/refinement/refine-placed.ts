// From a placed model to the better of it and its refinement, with the files and the verdict: what `refine` and
// `process --model` share.
import type { AnalysisContext } from '../../job/analysis.js';
import { sum } from '../../numeric/linalg.js';
import { assessScaled, rFactors } from '../agreement.js';
import { modelFiles } from '../formats/model-output.js';
import { withMatesFree } from '../free-set.js';
import type { MapOptions } from '../options.js';
import type { ReflectionData } from '../reflections.js';
import type { Library } from '../restraints/library.js';
import type { Scaled } from '../scale.js';
import { FEWEST_FREE } from '../sigma-a.js';
import { describeTwinning, twinnedAmplitudes } from '../twinning.js';
import type { PlacedModel } from '../validation/place-model.js';
import { scoreReading } from '../validation/readings.js';
import { compareModels } from './comparison.js';
import { likelihoodEngine } from './engines.js';
import type { RefinementOptions } from './options.js';
import { refineModel, restrain, type RefinedModel, type Restrained } from './refine-model.js';
import type { Refinement } from './result-schemas.js';
import { refinementVerdict } from './verdict.js';

export interface RefinementOutcome {
  result: Refinement;
  /** With the free set that was used. */
  data: ReflectionData;
  files: Record<string, Uint8Array | string>;
  verdict: string;
  failure?: string;
}

/** Bonds this many σ rms from ideal are warned of. */
const STRAINED_BONDS = 1.5;

/** A twin's observation holds both mates, so refining against one would fit the other too. */
function withPairedFlags({ warn }: Pick<AnalysisContext, 'warn'>, { data, domains }: PlacedModel): ReflectionData {
  const paired = withMatesFree(
    data,
    domains.map(({ law }) => law),
  );
  const added = sum(paired.free) - sum(data.free);
  if (!added) return data;
  warn(
    `The free set parted twin mates, so ${added} mates of its reflections were freed too. maps.mtz has the whole set.`,
  );
  return paired;
}

/** The starting model with its own geometry, beside the course of the refinement that did not improve on it. */
async function startInPlaceOf(
  context: AnalysisContext,
  refined: RefinedModel,
  { model, scaled }: PlacedModel,
  restrained: Restrained,
  data: ReflectionData,
): Promise<RefinedModel & { asWritten: Scaled }> {
  const scored = await refineModel({ ...context, note() {} }, restrained, data, { cycles: 0 });
  const { cycles, trials, evaluations, weight, bWeight } = refined.statistics;
  const statistics = { ...scored.statistics, ridingHydrogens: 0, cycles, trials, evaluations, weight, bWeight };
  return { model, fit: scaled, asWritten: scaled, statistics };
}

function warnOfResult(
  { warn }: Pick<AnalysisContext, 'warn'>,
  { geometry, free, kept, chainBreaks }: Refinement,
): void {
  if (free > 0 && free < FEWEST_FREE)
    warn(`Only ${free} reflections are free, so R-free is noisy, and it did not choose the weights.`);
  if (geometry.bond.rmsz > STRAINED_BONDS) {
    const remedy = kept === 'start' ? '--keep refined' : 'More --cycles or a lower --weight';
    warn(`Bonds are ${geometry.bond.rmsz.toFixed(1)}σ rms from ideal. ${remedy} would mend that.`);
  }
  for (const { from, to, distance } of chainBreaks)
    warn(
      `The chain is broken between ${from} and ${to}, which are ${distance.toFixed(1)} Å apart. Rebuild it there, or leave a gap in the numbering.`,
    );
}

export async function refinePlaced(
  context: AnalysisContext,
  placed: PlacedModel,
  library: Library,
  options: RefinementOptions & MapOptions,
): Promise<RefinementOutcome> {
  const { runtime } = context;
  const { model: start, domains, judgement } = placed;
  const data = withPairedFlags(context, placed);
  const restrained = restrain(start, library, data, options);
  restrained.notes.forEach((note) => context.note(note));
  restrained.topology.warnings.forEach((warning) => context.warn(warning));
  const refined = await refineModel(context, restrained, data, options);

  context.progress('maps');
  const { scaled: asWritten } = await scoreReading(runtime, { model: refined.model, data, notes: [] });
  const [before, after] = [placed.scaled, asWritten].map(({ amplitudes }) =>
    twinnedAmplitudes(data, amplitudes, domains),
  );
  const comparison = compareModels(data, before, after);
  const kept = options.keep === 'refined' || options.cycles === 0 ? 'refined' : comparison.better;
  const chosen =
    kept === 'refined' ? { ...refined, asWritten } : await startInPlaceOf(context, refined, placed, restrained, data);

  const { agreement, files } = await assessScaled(runtime, chosen.model, data, chosen.fit, options);
  const { rWork, rFree } = rFactors(data, chosen.asWritten.amplitudes);
  const result: Refinement = {
    ...agreement,
    ...chosen.statistics,
    kept,
    asWritten: { rWork, rFree },
    comparison,
    placement: judgement,
    twinning: describeTwinning(data, chosen.asWritten.amplitudes, domains),
    chainBreaks: restrained.topology.chainBreaks,
  };
  const ending = refinementVerdict(result);
  if (!ending.failure) warnOfResult(context, result);
  const figures = Float64Array.of(result.rWork, result.rFree ?? 0, result.bondRmsd);
  await runtime.checkpoint('refined model', likelihoodEngine, { rFactors: figures });
  const header = { geometry: result.geometry, riding: result.ridingHydrogens > 0 };
  return {
    result,
    data,
    files: { ...modelFiles('refined', chosen.model, data, agreement, header), ...files },
    ...ending,
  };
}
