// The AssemblyScript compiler, loaded only when a program is not in the cache.
import { BackendError } from '../base/errors.js';

const STUB_RUNTIME = 0;
const MOST_PAGES = 1 << 16;

const emptyClasses = (names: string): string => names.replace(/\w+/g, 'export abstract class $& {}');

/** What the compiler insists on, in place of a standard library that takes far longer to parse than a program. */
const LIBRARY = {
  object: emptyClasses('Object'),
  arraybuffer: emptyClasses('ArrayBuffer ArrayBufferView'),
  string: emptyClasses('String'),
  math: 'export namespace NativeMath {} export namespace NativeMathf {}',
  number: `${emptyClasses('I8 I16 I32 I64 Isize U8 U16 U32 U64 Usize Bool F32 F64 V128 RefFunc RefExtern')}
    @builtin @inline export const NaN: f64 = 0 / 0;
    @builtin @inline export const Infinity: f64 = 1 / 0;`,
};

/** There is no optimisation: the schedule has done what it would, and the JavaScript engine does the rest. */
export async function compileAssemblyScript(source: string): Promise<Uint8Array> {
  const { compiler, BUILTINS } = await import('./asc.js');
  const options = compiler.newOptions();
  compiler.setRuntime(options, STUB_RUNTIME);
  compiler.setImportMemory(options, true);
  compiler.setExportMemory(options, false);
  compiler.setSharedMemory(options, true);
  compiler.setInitialMemory(options, 1);
  compiler.setMaximumMemory(options, MOST_PAGES);
  for (const feature of [compiler.FEATURE_SIMD, compiler.FEATURE_THREADS]) compiler.setFeature(options, feature, true);

  const program = compiler.newProgram(options);
  for (const [name, text] of Object.entries({ ...LIBRARY, builtins: BUILTINS }))
    compiler.parse(program, text, `~lib/${name}.ts`, false);
  compiler.parse(program, source, 'program.ts', true);
  const module = compiler.compile(program);
  try {
    for (let message; (message = compiler.nextDiagnostic(program));)
      if (compiler.isError(message))
        throw new BackendError(`AssemblyScript failed: ${compiler.formatDiagnostic(message, false, true)}`);
    return module.toBinary().output;
  } finally {
    module.dispose();
  }
}
