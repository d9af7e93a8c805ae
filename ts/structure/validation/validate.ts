// `isobit validate`: a model and merged data to R factors, maps and a verdict.
import { baseName } from '../../base/source.js';
import type { Analysis } from '../../job/analysis.js';
import type { RunOptions } from '../../job/options.js';
import { runAnalysis, type Run } from '../../job/run-analysis.js';
import { keepingWarnings } from '../../job/warnings.js';
import { pageOf } from '../../report/lazy-page.js';
import { readReflections } from '../formats/reflection-file.js';
import { openModel, passOnNotes, readInput } from '../inputs.js';
import { estimateJob, validationSeconds } from '../job-size.js';
import type { Model } from '../model.js';
import { VALIDATE_COMMAND, type ValidateOptions } from '../options.js';
import { validationNames } from '../output-names.js';
import type { ReflectionData } from '../reflections.js';
import type { ValidationResult } from '../result-schemas.js';
import { validateModel } from './validate-model.js';

export const validateAnalysis: Analysis<ValidateOptions, ValidationResult, [Model, ReflectionData]> = {
  name: 'validate',
  outputs: validationNames,
  options: VALIDATE_COMMAND,
  estimate: (options, files) => estimateJob(options, files, validationSeconds),
  async prepare(options, files) {
    const bytes = readInput(files, options.data, 'data');
    // A fault in the model is reported first.
    bytes.catch(() => {});
    const model = await openModel(files, options.model, 'model');
    return [model, await readReflections(await bytes, options.data, options, model)];
  },
  async run(options, outer, [model, data]) {
    const [notes, context] = [passOnNotes(outer, [model, data]), keepingWarnings(outer)];
    const { result, files, sections, summary, verdict } = await validateModel(context, model, data, options);
    const subtitle = `${baseName(model.name)} against ${baseName(data.name)}`;
    const warnings = [...notes, ...context.warnings];
    return {
      result,
      files,
      summary,
      verdict,
      report: pageOf({ title: 'Model validation', subtitle, warnings, sections }),
    };
  },
};

/** Scores a model against merged data, makes its maps, and says whether it fits better than chance. */
export const validate = (options: ValidateOptions & RunOptions): Promise<Run<ValidationResult>> =>
  runAnalysis(validateAnalysis, options);
