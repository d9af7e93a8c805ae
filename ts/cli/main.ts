// The `isobit` command. Each analysis is a command, and each file in commands/ default-exports a function that adds another.
// Only the one that is asked for is loaded.
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { Command, CommanderError } from 'commander';
import { VERSION } from '../base/version.js';
import { ANALYSES } from '../pipelines/analyses.js';

const EXIT_STATUS: Record<string, number> = { InputError: 2, AnalysisError: 1, BackendError: 1 };
/** EX_SOFTWARE of sysexits.h. */
const BUG_STATUS = 70;

async function buildProgram(first: string | undefined): Promise<Command> {
  const program = new Command('isobit')
    .description('Analysis of experimental data, with the same bits on WebAssembly and CUDA')
    .version(VERSION)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error: /, 'isobit: ')) });
  if (first === '--version' || first === '-V') return program;
  const files = readdirSync(new URL('./commands/', import.meta.url));
  const tools = files.filter((file) => file.endsWith('.js')).map((file) => file.slice(0, -3));
  const all = [...Object.keys(ANALYSES), ...tools].sort();
  const asked = all.filter((name) => name.split(' ')[0] === first);
  for (const name of asked.length > 0 ? asked : all) {
    if (name in ANALYSES) (await import('./analysis-command.js')).addAnalysisCommand(program, await ANALYSES[name]());
    else (await import(`./commands/${name}.js`)).default(program);
  }
  return program;
}

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const { name, message, stack } = error instanceof Error ? error : new Error(String(error));
  const status = EXIT_STATUS[name] ?? BUG_STATUS;
  const advice = status === BUG_STATUS ? ' (a fault in isobit; set ISOBIT_DEBUG=1 to see where)' : '';
  console.error(`isobit: ${process.env.ISOBIT_DEBUG ? stack : message + advice}`);
  return status;
}

// A reader such as `head` may leave early.
for (const stream of [process.stdout, process.stderr])
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exit(2);
  });

// Node 20 spends a third of a short job's CPU time on optimising functions that are soon done with. Spare cores do that
// for nothing, but on one or two it is better to optimise later.
const threads = Number(/ --threads[ =](\d+)/.exec(process.argv.join(' '))?.[1] ?? availableParallelism());
const isShortLived = process.argv[2] !== 'serve';
if (isShortLived && threads <= 2 && process.versions.v8.startsWith('11.'))
  setFlagsFromString('--interrupt-budget=700000');

buildProgram(process.argv[2])
  .then((program) => program.parseAsync())
  .catch((error) => (process.exitCode = report(error)));
