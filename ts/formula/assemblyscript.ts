// The AssemblyScript compiler, loaded only when a program is not in the cache.
import { BackendError } from '../runtime/errors.js';

// No optimisation: the schedule has done what it would, and the JavaScript engine does the rest.
const FLAGS = `--runtime stub --noAssert --optimizeLevel 0 --shrinkLevel 0 --enable simd,threads --importMemory
  --sharedMemory --initialMemory 1 --maximumMemory 65536 --noExportMemory`.split(/\s+/);

let previous: Promise<unknown> = Promise.resolve();

async function compile(source: string): Promise<Uint8Array> {
  const { main } = await import('assemblyscript/asc');
  let binary: Uint8Array | undefined;
  const { error, stderr } = await main(['program.ts', '--outFile', 'program.wasm', ...FLAGS], {
    readFile: (name) => (name === 'program.ts' ? source : null),
    writeFile: (_, contents) => void (binary = contents as Uint8Array),
    listFiles: () => [],
  });
  if (error || !binary) throw new BackendError(`AssemblyScript failed: ${`${stderr}${error?.message}`.slice(0, 2000)}`);
  return binary;
}

/** The compiler has global state, so calls take turns. */
export function compileAssemblyScript(source: string): Promise<Uint8Array> {
  const binary = previous.then(() => compile(source));
  previous = binary.catch(() => {});
  return binary;
}
