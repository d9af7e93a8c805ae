// Chooses the backend before a job starts. `auto` looks at the job's size and the card's total memory, never at
// what is free or at a timing, so one input on one card always takes one path.
import { BackendError } from '../base/errors.js';
import { range } from '../numeric/linalg.js';
import { describeBytes, usableBytes } from '../runtime/memory.js';
import type { BackendName } from '../runtime/protocol.js';
import type { Runtime } from '../runtime/runtime.js';
import type { JobSize } from './analysis.js';
import type { Host } from './host.js';
import type { BackendChoice, RunOptions } from './options.js';

/** Below this, WebAssembly is done before a card has started. It is low, as the card starts while the inputs are read (bench/auto.js). */
const SMALL_JOB_SECONDS = 0.6;

export interface Plan {
  runtime: Runtime;
  /** Every device's, with `runtime` first. */
  runtimes: Runtime[];
  reason: string;
}

export interface PlanRequest {
  choice: BackendChoice;
  devices?: RunOptions['devices'];
  estimate(): Promise<JobSize | undefined>;
  /** Set for a job that is never small. It is asked once the card is there, and `estimate` is not. */
  deviceBytes?(): Promise<number>;
  /** Starts other work, once a backend is on its way. */
  meanwhile?(): void;
  threads: number;
  signal: AbortSignal;
  warn(message: string): void;
}

const planOf = (runtimes: Runtime[], reason: string): Plan => ({ runtime: runtimes[0], runtimes, reason });
export const closeAll = (runtimes: readonly Runtime[]): Promise<unknown> =>
  Promise.all(runtimes.map((runtime) => runtime.close()));

/** All of the devices, or none. They share the threads. */
async function open(host: Host, backend: BackendName, request: PlanRequest): Promise<Runtime[]> {
  const { devices, threads, signal } = request;
  const chosen =
    backend === 'wasm' || !devices ? [undefined] : devices === 'all' ? range(Math.max(1, host.cards())) : devices;
  const opening = Promise.allSettled(
    chosen.map((device) => host.open(backend, { threads: Math.ceil(threads / chosen.length), signal, device })),
  );
  request.meanwhile?.();
  const outcomes = await opening;
  const runtimes = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
  const failed = outcomes.find((outcome) => outcome.status === 'rejected');
  if (!failed) return runtimes;
  await closeAll(runtimes);
  throw failed.reason;
}

export async function fallBack(host: Host, request: PlanRequest, cause: string): Promise<Plan> {
  request.warn(`${cause}; using WebAssembly instead`);
  return planOf(await open(host, 'wasm', request), 'as a fallback');
}

export async function plan(host: Host, request: PlanRequest): Promise<Plan> {
  if (request.choice !== 'auto') return planOf(await open(host, request.choice, request), 'as asked');
  const onWasm = async (reason: string): Promise<Plan> => planOf(await open(host, 'wasm', request), reason);

  const accelerator = host.accelerator();
  if ('absent' in accelerator && !accelerator.worthWarning && !request.devices) return onWasm(accelerator.absent);
  const size = request.deviceBytes ? undefined : await request.estimate();
  const forced = request.deviceBytes || request.devices || ('backend' in accelerator && accelerator.forEveryJob);
  if ((size?.cpuSeconds ?? 0) < SMALL_JOB_SECONDS && !forced)
    return onWasm('the job is too small to repay starting a card');
  if ('absent' in accelerator) return fallBack(host, request, accelerator.absent);

  let runtimes: Runtime[];
  try {
    runtimes = await open(host, accelerator.backend, request);
  } catch (error) {
    if (!(error instanceof BackendError)) throw error;
    return fallBack(host, request, error.message);
  }
  let deviceBytes: number;
  try {
    deviceBytes = (await request.deviceBytes?.()) ?? size?.deviceBytes ?? 0;
  } catch (error) {
    await closeAll(runtimes);
    throw error;
  }
  const need = (runtime: Runtime): string =>
    `the job needs ${describeBytes(deviceBytes)} of the ${describeBytes(usableBytes(runtime))} usable`;
  const [fitting, small] = [true, false].map((fits) =>
    runtimes.filter((runtime) => deviceBytes <= usableBytes(runtime) === fits),
  );
  await closeAll(small);
  if (fitting.length === 0) return fallBack(host, request, `${need(small[0])} on ${small[0].info.device}`);
  for (const runtime of small) request.warn(`${need(runtime)} on ${runtime.info.device}, which is left out`);
  return planOf(fitting, need(fitting[0]));
}
