// Calls into gemmi's WebAssembly module (wasm/gemmi/).
import { InputError } from '../base/errors.js';
import binary from './gemmi-binary.js';

type EntryPoint =
  | 'groupByName'
  | 'groupByOperators'
  | 'similarGroups'
  | 'formFactors'
  | 'mtzHeader'
  | 'readModel'
  | 'writeModel'
  | 'amplitudes'
  | 'alignSequences'
  | 'dispersion';
type Exports = Record<
  EntryPoint | 'reserveRequest' | 'attachmentStart' | 'attachmentSize' | '_initialize',
  (...numbers: number[]) => number
> & { memory: WebAssembly.Memory };

let compiled: WebAssembly.Module | undefined;

function compile(): WebAssembly.Module {
  const text = atob(binary);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new WebAssembly.Module(bytes);
}

/** An instance is abandoned where gemmi throws, so each serves one call at a time and is kept only if it returns. */
let idle: Exports | undefined;

function textAt(gemmi: Exports, address: number): string {
  const bytes = new Uint8Array(gemmi.memory.buffer, address);
  return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
}

function instantiate(): Exports {
  compiled ??= compile();
  const fail = (address: number): never => {
    throw new InputError(textAt(gemmi, address));
  };
  // libc imports a few system calls, which differ between Emscripten's versions and which nothing here needs.
  const unused = new Proxy({}, { get: () => () => 0 });
  const instance = new WebAssembly.Instance(compiled, { host: { fail }, env: unused, wasi_snapshot_preview1: unused });
  const gemmi = instance.exports as Exports;
  gemmi._initialize();
  return gemmi;
}

/** gemmi's complaints become `InputError`s, to which the caller adds the file's name. */
export function callGemmi<T>(
  entry: EntryPoint,
  request: string | Uint8Array,
  ...numbers: number[]
): { reply: T; attachment: DataView } {
  const gemmi = idle ?? instantiate();
  idle = undefined;
  const bytes = typeof request === 'string' ? new TextEncoder().encode(request) : request;
  const address = gemmi.reserveRequest(bytes.length);
  new Uint8Array(gemmi.memory.buffer).set(bytes, address);
  const reply = textAt(gemmi, gemmi[entry](...numbers));
  const attachment = new DataView(
    new Uint8Array(gemmi.memory.buffer, gemmi.attachmentStart(), gemmi.attachmentSize()).slice().buffer,
  );
  idle = gemmi;
  return { reply: JSON.parse(reply) as T, attachment };
}
