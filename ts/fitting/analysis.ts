// What the fitting commands share as analyses.
import { prepareCompiler } from '../formula/kernel.js';
import { baseName, type FileSystem } from '../io/source.js';
import type { TableSource } from '../io/table/open.js';
import type { Report } from '../report/report.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../runtime/analysis.js';
import { EVERY_FLAG, type FittingCommand, flagsOf } from './flags.js';
import { withModelFile } from './model/assignments.js';
import type { ModelOptions } from './options.js';

export type Output<Result> = Omit<AnalysisOutput<Result>, 'report'> & { report?: Omit<Report, 'warnings'> };

interface Declaration<Options, Result> {
  name: string;
  command: FittingCommand;
  /** On one WebAssembly thread, from the data's size in bytes. */
  cpuSeconds(options: Options, bytes: number): number;
  run(options: Options, context: AnalysisContext): Promise<Output<Result>>;
}

async function bytesOf(data: TableSource | undefined, files: FileSystem): Promise<number> {
  const paths =
    typeof data !== 'string'
      ? Object.values(data ?? {})
      : (await files.isFolder(data))
        ? (await files.list(data)).filter((path) => path.endsWith('.npy'))
        : [data];
  return (await Promise.all(paths.map((path) => files.open(path)))).reduce((sum, { size }) => sum + size, 0);
}

/** It merges the model file into the options, and puts every warning on the report. */
export function fittingAnalysis<Options extends ModelOptions & { data?: TableSource }, Result>({
  name,
  command,
  cpuSeconds,
  run,
}: Declaration<Options, Result>): Analysis<Options, Result, Options> {
  const flags = flagsOf(command);
  const prepare = (options: Options, files: FileSystem): Promise<Options> =>
    withModelFile(options, flags, EVERY_FLAG, files);
  return {
    name,
    optionNames: ['data', ...Object.keys(flags)],
    // What does not fit is copied in parts.
    estimate: async (options, files) => ({
      cpuSeconds: cpuSeconds(await prepare(options, files), await bytesOf(options.data, files)),
      deviceBytes: 1 << 30,
    }),
    prepare,
    async run(_, context, options) {
      prepareCompiler(context.runtime);
      const warnings = new Set<string>();
      const warn = (message: string): void => context.warn((warnings.add(message), message));
      const { report, ...output } = await run(options, { ...context, warn });
      if (!report) return output;
      const { renderReport } = await import('../report/page.js');
      // A report must not depend on where its inputs were.
      const paths = [options.data, options.model].filter((path) => typeof path === 'string');
      const shown = [...(output.failure ? [output.failure] : []), ...warnings].map((text) =>
        paths.reduce((sofar, path) => sofar.replaceAll(path, baseName(path)), text),
      );
      return { ...output, report: renderReport({ ...report, warnings: shown }) };
    },
  };
}

/** A guess at the work in one evaluation at one point, in seconds, from the length of the model's text. */
export const secondsPerPoint = ({ pdf, formula, define }: ModelOptions & { pdf?: string; formula?: string }): number =>
  5e-10 * JSON.stringify([pdf, formula, define]).length;
