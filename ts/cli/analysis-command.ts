// Gives a command the flags, messages and output that every analysis has.
import type { Command } from 'commander';
import type { Analysis } from '../runtime/analysis.js';
import { AnalysisError } from '../runtime/errors.js';
import { backendOption, devices, integer, threadsOption } from './arguments.js';

/**
 * Completes a command whose own arguments and options are declared. The analysis gets each under its name in camel
 * case: `<images...>` as `images`, `--d-min` as `dMin`.
 *
 *     export default (program: Command): void =>
 *       analysisCommand(
 *         program.command('spots').description('find spots').argument('<images...>', 'files or a folder'),
 *         async () => (await import('../../diffraction/images/spots.js')).spotsAnalysis,
 *       );
 */
export function analysisCommand<Options, Result>(
  command: Command,
  load: () => Promise<Analysis<Options, Result>>,
): void {
  command
    .option('--out <dir>', 'the folder for the results', `isobit-${command.name()}`)
    .addOption(backendOption('where the engines run').default('auto'))
    .option('--devices <list>', 'spread the job over cards: all, or numbers from 0 among those visible', devices)
    .addOption(threadsOption())
    .option('--seed <n>', 'the seed of all random numbers', integer, 0)
    .option('--json', 'print result.json instead of the summary')
    .option('--quiet', 'print no progress')
    .action(async () => {
      const { json, quiet, ...flags } = command.opts();
      const operands = Object.fromEntries(
        command.registeredArguments.map((argument, i) => [
          argument.name().replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()),
          command.processedArgs[i],
        ]),
      );
      const [analysis, { runAnalysis }, { withMessages }] = await Promise.all([
        load(),
        import('../runtime/run/run-analysis.js'),
        import('./messages.js'),
      ]);
      const { result, summary, failure } = await withMessages(quiet, (callbacks) =>
        runAnalysis(analysis, { ...({ ...operands, ...flags } as Options), ...callbacks }),
      );
      console.log(json ? JSON.stringify(result, null, 2) : summary.trimEnd());
      if (failure) throw new AnalysisError(failure);
    });
}
