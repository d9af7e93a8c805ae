// What the fitting commands share as analyses.
import type * as z from 'zod/mini';
import { baseName, type FileSystem } from '../base/source.js';
import type { TableSource } from '../io/table/open.js';
import type { Analysis, AnalysisContext, AnalysisOutput, OutputName } from '../job/analysis.js';
import { keepingWarnings } from '../job/warnings.js';
import { pageOf } from '../report/lazy-page.js';
import type { Report } from '../report/report.js';
import { sizeOf } from './job-size.js';
import { withModelFile } from './model/assignments.js';
import type { ModelOptions } from './options.js';

export type Output<Result> = Omit<AnalysisOutput<Result>, 'report'> & { report?: Omit<Report, 'warnings'> };

interface Declaration<Options, Result> {
  name: string;
  options: z.ZodMiniObject;
  outputs(options: Options): OutputName[];
  /** On one WebAssembly thread, from the data's rows. */
  cpuSeconds(options: Options, rows: number, files: FileSystem): number | Promise<number>;
  run(options: Options, context: AnalysisContext): Promise<Output<Result>>;
}

/** It merges the model file into the options, and puts every warning on the report. */
export function fittingAnalysis<Options extends ModelOptions & { data?: TableSource }, Result>({
  name,
  options: schema,
  outputs,
  cpuSeconds,
  run,
}: Declaration<Options, Result>): Analysis<Options, Result, Options> {
  const prepare = (options: Options, files: FileSystem): Promise<Options> =>
    withModelFile(options, schema.shape, files);
  return {
    name,
    options: schema,
    async estimate(given, files) {
      const options = await prepare(given, files);
      const { rows, seconds } = await sizeOf(options.data, files);
      // What does not fit is copied in parts.
      return { cpuSeconds: seconds + (await cpuSeconds(options, rows, files)), deviceBytes: 1 << 30 };
    },
    prepare,
    outputs: (_, options) => outputs(options),
    async run(_, plain, options) {
      const { warnings, ...context } = keepingWarnings(plain);
      const { report, ...output } = await run(options, context);
      if (!report) return output;
      // A report must not depend on where its inputs were.
      const paths = [options.data, options.model].flat().filter((path) => typeof path === 'string');
      const shown = [...(output.failure ? [output.failure] : []), ...warnings].map((text) =>
        paths.reduce((sofar, path) => sofar.replaceAll(path, baseName(path)), text),
      );
      return { ...output, report: pageOf({ ...report, warnings: shown }) };
    },
  };
}
