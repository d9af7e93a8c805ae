// Gives a command the flags, messages and output that every analysis has.
import type { Command } from 'commander';
import { AnalysisError } from '../base/errors.js';
import { type Analysis, withLocalDefaults } from '../job/analysis.js';
import { runAnalysis } from '../job/run-analysis.js';
import { isSharded, type ShardedCommand } from '../shards/commands.js';
import { backendOption, devices, integer, threadsOption } from './arguments.js';
import { withOptions } from './flags.js';
import { withMessages } from './messages.js';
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

const FAMILIES: Record<string, string> = { simulate: 'write realistic inputs, with the truth behind them' };

/** An analysis named "simulate sweep" is the command `sweep` of the family `simulate`. */
function commandNamed(program: Command, name: string): Command {
  const [first, second] = name.split(' ');
  if (second === undefined) return program.command(first);
  const family =
    program.commands.find((command) => command.name() === first) ?? program.command(first).description(FAMILIES[first]);
  return family.command(second);
}

export function addAnalysisCommand<Options, Result>(program: Command, analysis: Analysis<Options, Result>): void {
  const command = commandNamed(program, analysis.name);
  withOptions(command, analysis.options);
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
      const operands = command.registeredArguments.map((argument, i) => [argument.name(), command.processedArgs[i]]);
      const options = withLocalDefaults(analysis, { ...Object.fromEntries(operands), ...flags } as Options & {
        out: string;
      });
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
