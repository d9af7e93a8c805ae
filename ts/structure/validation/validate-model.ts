// Validation of a model against data, both in memory.
import type { AnalysisContext } from '../../job/analysis.js';
import type { Section } from '../../report/report.js';
import { assessScaled } from '../agreement.js';
import { modelFiles } from '../formats/model-output.js';
import { isAnisotropic, isHydrogen, type Model } from '../model.js';
import type { ValidationOptions } from '../options.js';
import type { ReflectionData } from '../reflections.js';
import { summariseData } from '../report.js';
import type { ValidationResult } from '../result-schemas.js';
import { siteMultiplicities } from '../special-positions.js';
import { describeTwinning } from '../twinning.js';
import { placeModel } from './place-model.js';
import { validationSections, validationSummary, validationVerdict } from './report.js';

/** What a step on a model and its data leaves for the next, and for the user. */
export interface ModelOutcome<Result> {
  result: Result;
  /** In the cell and group of `data`. */
  model: Model;
  /** In the indexing and group that suit the model. */
  data: ReflectionData;
  files: Record<string, Uint8Array | string>;
  sections: Section[];
  summary: string;
  verdict: string;
}

export async function validateModel(
  context: AnalysisContext,
  givenModel: Model,
  givenData: ReflectionData,
  options: ValidationOptions = {},
): Promise<ModelOutcome<ValidationResult>> {
  const { model, data, scaled, judgement, domains, notes } = await placeModel(context, givenModel, givenData, options);
  notes.forEach((note) => context.warn(note));
  context.progress('maps');
  const { agreement, files } = await assessScaled(context.runtime, model, data, scaled, options);
  const shared = siteMultiplicities(model, data);
  const count = (test: (element: string, i: number) => boolean): number => model.atoms.element.filter(test).length;
  const result: ValidationResult = {
    ...judgement,
    ...summariseData(data),
    ...agreement,
    twinning: describeTwinning(data, scaled.amplitudes, domains),
    solventFraction: scaled.solventFraction,
    atoms: {
      all: model.atoms.count,
      hydrogens: count(isHydrogen),
      anisotropic: count((_, i) => isAnisotropic(model.atoms, i)),
      special: count((_, i) => shared[i] > 1),
    },
  };
  return {
    result,
    model,
    data,
    files: { ...files, ...(judgement.rigidBody.applied && modelFiles('placed', model, data, agreement)) },
    sections: validationSections(result),
    summary: validationSummary(result),
    verdict: validationVerdict(result),
  };
}
