// Every command that runs in Node and in a browser alike, as a schema and a function. `serve` and the page run these.
import type * as z from 'zod/mini';
import { DOCTOR_COMMAND, SELFTEST_COMMAND, VERIFY_COMMAND } from '../checks/options.js';
import type { Analysis } from '../job/analysis.js';
import type { OptionShape } from '../job/option-schemas.js';
import type { RunOptions } from '../job/options.js';
import type { RunRecord } from '../job/record.js';
import { type Inspection, runAnalysis } from '../job/run-analysis.js';
import { RUN_FLAGS } from '../job/run-flags.js';
import { ANALYSES } from '../pipelines/analyses.js';
import { GATHER_COMMAND } from '../shards/options.js';

export interface Outcome {
  /** What the command prints with --json. */
  result: unknown;
  summary: string;
  /** Set where the command would exit with 1. */
  failure?: string;
  record?: RunRecord;
  files?: Record<string, Uint8Array>;
}

export interface Command<Options = never> {
  options: z.ZodMiniObject;
  /** The options that it shares with other commands, such as `backend`. */
  common: OptionShape;
  run(options: Options & RunOptions, inspection?: Inspection): Promise<Outcome>;
}

export type CommandTable = Record<string, () => Promise<Command>>;

const { out, backend, threads } = RUN_FLAGS;

function analysisCommand(analysis: Analysis<object, unknown>): Command<object> {
  return {
    options: analysis.options,
    common: RUN_FLAGS,
    run: (options, inspection) => runAnalysis(analysis, options, inspection),
  };
}

async function verifyCommand(): Promise<Command<{ dir: string }>> {
  const { describeVerification, verify } = await import('../checks/verify.js');
  return {
    options: VERIFY_COMMAND,
    common: { backend, threads },
    async run(options) {
      const result = await verify(options);
      const summary = describeVerification(result);
      return { result, summary, failure: result.reproduced ? undefined : summary };
    },
  };
}

async function selftestCommand(): Promise<Command<object>> {
  const { describeSelftest, selftest } = await import('../checks/selftest.js');
  return {
    options: SELFTEST_COMMAND,
    common: { backend, threads },
    async run(options) {
      const result = await selftest(options);
      const summary = describeSelftest(result);
      return { result, summary, failure: result.passed ? undefined : summary };
    },
  };
}

async function doctorCommand(): Promise<Command<object>> {
  const { describeDiagnosis, doctor } = await import('../checks/doctor.js');
  return {
    options: DOCTOR_COMMAND,
    common: {},
    async run(options) {
      const result = await doctor(options);
      const summary = describeDiagnosis(result);
      return { result, summary, failure: result.backends.some(({ works }) => works) ? undefined : summary };
    },
  };
}

async function gatherCommand(): Promise<Command<{ parts: string[] }>> {
  const { gather } = await import('../shards/gather.js');
  return { options: GATHER_COMMAND, common: { out, backend, threads }, run: gather };
}

export const COMMANDS: CommandTable = {
  ...Object.fromEntries(
    Object.entries(ANALYSES).map(([name, load]) => [
      name,
      async () => analysisCommand((await load()) as Analysis<object, unknown>),
    ]),
  ),
  gather: gatherCommand,
  verify: verifyCommand,
  selftest: selftestCommand,
  doctor: doctorCommand,
};
