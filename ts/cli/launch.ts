// Starts the bundled command line (program.cjs, from tools/bundle.js). Parsing it takes longer than a small job does,
// so V8's bytecode for each command is kept in the cache.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { nodeProgramCache } from '../runtime/run/node-program-cache.js';

/** The bundler gives these: the list of commands, and the digest of program.cjs. */
declare const HELP: string;
declare const PROGRAM_DIGEST: string;

/**
 * Node 20 spends a quarter of a short job's CPU time on optimising functions that are soon done with. Spare cores do that
 * for nothing, and gain a tenth by it; with one or two threads it is better to optimise later.
 */
function optimiseLater(): boolean {
  const threads = Number(/ --threads[ =](\d+)/.exec(process.argv.join(' '))?.[1] ?? availableParallelism());
  const later = threads <= 2 && process.versions.v8.startsWith('11.');
  if (later) setFlagsFromString('--interrupt-budget=400000');
  return later;
}

async function launch(command: string): Promise<void> {
  const filename = join(__dirname, 'program.cjs');
  const key = `command-${/^[a-z-]{1,20}$/.test(command) ? command : 'other'}${optimiseLater() ? '-later' : ''}`;
  const stored = await nodeProgramCache.get(key);
  const digest = Buffer.from(PROGRAM_DIGEST);
  // V8 checks its own version and flags, but of the source only the length.
  const cachedData =
    stored && digest.equals(stored.subarray(0, digest.length)) ? stored.subarray(digest.length) : undefined;
  const source = `(function(require,__filename,importModule){${readFileSync(filename, 'latin1')}\n})`;
  const script = new Script(source, { filename, cachedData });
  // By the end, the functions that the command uses have been compiled too.
  if (!cachedData || script.cachedDataRejected)
    process.once('beforeExit', () => {
      if (!process.exitCode && !process.argv.includes('--help'))
        void nodeProgramCache.set(key, Buffer.concat([digest, script.createCachedData()]));
    });
  script.runInThisContext()(createRequire(filename), filename, (name: string) => import(name));
}

if (process.argv.length === 3 && ['--help', '-h'].includes(process.argv[2])) console.log(HELP);
else void launch(process.argv[2] ?? '');
