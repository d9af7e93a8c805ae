// Chooses the backend before a job starts. `auto` looks at the job's size and the card's total memory, never at
// what is free or at a timing, so one input on one card always takes one path.
import type { JobSize } from '../analysis.js';
import { BackendError } from '../errors.js';
import type { BackendName } from '../protocol.js';
import type { Runtime } from '../runtime.js';
import type { Host } from './host.js';
import type { BackendChoice } from './options.js';

/** A job below this is over on a few cores before a card has started. */
const SMALL_JOB_SECONDS = 3;
const USABLE_MEMORY = 0.8;

export interface Plan {
  runtime: Runtime;
  reason: string;
}

export interface PlanRequest {
  choice: BackendChoice;
  estimate(): Promise<JobSize | undefined>;
  /** Starts other work, once a backend is on its way. */
  meanwhile?(): void;
  threads: number;
  signal: AbortSignal;
  warn(message: string): void;
}

const gibibytes = (bytes: number): string => `${(bytes / (1 << 30)).toFixed(1)} GiB`;

function open(host: Host, backend: BackendName, request: PlanRequest): Promise<Runtime> {
  const opening = host.open(backend, request);
  request.meanwhile?.();
  return opening;
}

export async function fallBack(host: Host, request: PlanRequest, cause: string): Promise<Plan> {
  request.warn(`${cause}; using WebAssembly instead`);
  return { runtime: await open(host, 'wasm', request), reason: 'as a fallback' };
}

export async function plan(host: Host, request: PlanRequest): Promise<Plan> {
  if (request.choice !== 'auto') return { runtime: await open(host, request.choice, request), reason: 'as asked' };
  const onWasm = async (reason: string): Promise<Plan> => ({ runtime: await open(host, 'wasm', request), reason });

  const accelerator = host.accelerator();
  if ('absent' in accelerator && !accelerator.worthWarning) return onWasm(accelerator.absent);
  const { cpuSeconds, deviceBytes } = (await request.estimate()) ?? { cpuSeconds: 0, deviceBytes: 0 };
  const forced = 'backend' in accelerator && accelerator.forEveryJob;
  if (cpuSeconds < SMALL_JOB_SECONDS && !forced) return onWasm('the job is too small to repay starting a card');
  if ('absent' in accelerator) return fallBack(host, request, accelerator.absent);

  let runtime: Runtime;
  try {
    runtime = await open(host, accelerator.backend, request);
  } catch (error) {
    if (!(error instanceof BackendError)) throw error;
    return fallBack(host, request, error.message);
  }
  const usable = USABLE_MEMORY * runtime.info.memory;
  const need = `the job needs ${gibibytes(deviceBytes)} of the ${gibibytes(usable)} usable`;
  if (deviceBytes <= usable) return { runtime, reason: need };
  await runtime.close();
  return fallBack(host, request, `${need} on ${runtime.info.device}`);
}
