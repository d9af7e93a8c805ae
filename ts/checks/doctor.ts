// Tries each backend, and says how to get those that do not work.
import { host } from '#host';
import { examineTools } from '#mcstas-tools';
import { BackendError } from '../base/errors.js';
import { THIS_ISOBIT } from '../base/version.js';
import type { RunOptions } from '../job/options.js';
import { sumEngine } from '../runtime/engines.js';
import type { BackendName } from '../runtime/protocol.js';

export interface BackendHealth {
  backend: BackendName;
  works: boolean;
  /** The device, or the cause of the failure. */
  detail: string;
  advice: string[];
}

export interface Diagnosis {
  versions: Record<string, string>;
  backends: BackendHealth[];
  /** McStas and Emscripten, which `trace` needs for instruments that hold C. */
  compiling: Omit<BackendHealth, 'backend'>;
}

async function examine(backend: BackendName, signal?: AbortSignal): Promise<BackendHealth> {
  const advice = host.advice(backend);
  try {
    const runtime = await host.open(backend, { threads: host.cores(), signal });
    const { sum } = await runtime.call(sumEngine, {}, { values: Float64Array.of(1, 2) }).finally(() => runtime.close());
    if (sum !== 3) throw new BackendError(`it makes ${sum} of 1 + 2`);
    const { device, threads, memory } = runtime.info;
    const detail = `${device}; threads: ${threads}; memory: ${(memory / (1 << 30)).toFixed(0)} GiB`;
    return { backend, works: true, detail, advice };
  } catch (error) {
    signal?.throwIfAborted();
    return { backend, works: false, detail: (error as Error).message, advice };
  }
}

export async function doctor({ signal }: Pick<RunOptions, 'signal'> = {}): Promise<Diagnosis> {
  const backends = await Promise.all((['wasm', 'cuda', 'native'] as const).map((backend) => examine(backend, signal)));
  return { versions: { ...THIS_ISOBIT, ...host.describe() }, backends, compiling: await examineTools(signal) };
}

export function describeDiagnosis({ versions, backends, compiling }: Diagnosis): string {
  const lines = [...backends, { backend: 'mcstas', ...compiling }].flatMap(({ backend, works, detail, advice }) => [
    `${backend.padEnd(7)} ${works ? 'works' : 'not available'}: ${detail}`,
    ...advice.map((line) => `        ${line}`),
  ]);
  return [
    `isobit ${versions.isobit} (build ${versions.build}) on ${versions.javascript}, ${versions.system}`,
    ...lines,
  ].join('\n');
}
