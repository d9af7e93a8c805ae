// Gives a command the flags, messages and output that every analysis has.
import type { Command } from 'commander';
import type { Analysis } from '../job/analysis.js';
import { AnalysisError } from '../base/errors.js';
import { isSharded, type ShardedCommand } from '../shards/commands.js';
import { backendOption, devices, integer, threadsOption } from './arguments.js';
import { splitShardFlags, withShardFlags, wordsOfJob } from './shard-flags.js';

interface Outcome {
  result: unknown;
  summary: string;
  failure?: string;
}

export function printOutcome({ result, summary, failure }: Outcome, json: boolean): void {
  console.log(json ? JSON.stringify(result, null, 2) : summary.trimEnd());
  if (failure) throw new AnalysisError(failure);
}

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
  if (isSharded(command.name())) withShardFlags(command);
  command
    .option('--out <dir>', 'the folder for the results', `isobit-${command.name()}`)
    .addOption(backendOption('where the engines run').default('auto'))
    .option('--devices <list>', 'spread the job over cards: all, or numbers from 0 among those visible', devices)
    .addOption(threadsOption())
    .option('--seed <n>', 'the seed of all random numbers', integer, 0)
    .option('--json', 'print result.json instead of the summary')
    .option('--quiet', 'print no progress')
    .action(async () => {
      const { json, quiet, ...given } = command.opts();
      const [{ shard, slurm, printScript, sbatch }, flags] = isSharded(command.name())
        ? splitShardFlags(command, given)
        : [{ sbatch: [] }, given];
      const operands = Object.fromEntries(
        command.registeredArguments.map((argument, i) => [
          argument.name().replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()),
          command.processedArgs[i],
        ]),
      );
      const [analysis, { runAnalysis }, { withMessages }] = await Promise.all([
        load(),
        import('../job/run-analysis.js'),
        import('./messages.js'),
      ]);
      const options = { ...operands, ...flags } as Options & { out: string };
      const outcome = await withMessages(quiet, async (callbacks): Promise<Outcome> => {
        if (shard) {
          const { runShard } = await import('../shards/shard.js');
          return runShard({ command: analysis.name as ShardedCommand, options, shard, ...callbacks });
        }
        if (!slurm) return runAnalysis(analysis, { ...options, ...callbacks });
        const { runOnSlurm, scriptFor } = await import('./slurm.js');
        const request = {
          analysis: analysis as Analysis<object, unknown>,
          options: { ...options, ...callbacks },
          words: wordsOfJob(command, process.argv.slice(process.argv.indexOf(command.name(), 2) + 1)),
          count: slurm,
          sbatch,
        };
        if (!printScript) return runOnSlurm(request);
        const script = await scriptFor(request);
        return { result: { script }, summary: script };
      });
      printOutcome(outcome, json);
    });
}
