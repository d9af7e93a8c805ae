// Checks this machine: every engine's cases on every backend, against the digests shipped with the package.
import { host } from '#host';
import { BackendError, InputError } from '../base/errors.js';
import { DIGESTS } from '../conformance/digests/index.js';
import { ENGINES } from '../conformance/engines.js';
import {
  casesOf,
  type Outcome,
  outcomeDifferences,
  outcomesDigest,
  runCase,
  type TestedEngine,
} from '../conformance/run-cases.js';
import { checkRunOptions, type RunOptions } from '../job/options.js';
import type { BackendName } from '../runtime/protocol.js';
import type { Runtime } from '../runtime/runtime.js';

export interface SelftestOptions extends Pick<RunOptions, 'backend' | 'threads' | 'signal' | 'onProgress'> {
  /** Checks only the engines whose names start with this. */
  only?: string;
}

export interface EngineCheck {
  engine: string;
  status: 'identical' | 'failed';
  problems: string[];
}

export interface BackendCheck {
  backend: BackendName;
  device: string;
  checks: EngineCheck[];
}

export interface Selftest {
  passed: boolean;
  backends: BackendCheck[];
  /** Backends that are installed but do not start here. */
  skipped: { backend: BackendName; cause: string }[];
}

interface Trial {
  outcomes: Outcome[];
  problem?: string;
}

async function tryEngine(
  runtime: Runtime,
  engine: TestedEngine,
  cases: Awaited<ReturnType<typeof casesOf>>,
): Promise<Trial> {
  const outcomes: Outcome[] = [];
  try {
    for (const example of cases) outcomes.push(await runCase(runtime, engine, example));
  } catch (error) {
    runtime.hooks.signal?.throwIfAborted();
    return { outcomes: [], problem: `case ${outcomes.length}: ${(error as Error).message}` };
  }
  if ((await outcomesDigest(outcomes)) === DIGESTS[engine.name]) return { outcomes };
  return { outcomes, problem: 'its results do not have the shipped digest' };
}

function judge(engine: TestedEngine, trial: Trial, reference: Trial): EngineCheck {
  if (!trial.problem) return { engine: engine.name, status: 'identical', problems: [] };
  const comparable = trial !== reference && trial.outcomes.length > 0 && reference.outcomes.length > 0;
  if (!comparable) return { engine: engine.name, status: 'failed', problems: [trial.problem] };
  const problems = trial.outcomes.flatMap((outcome, i) =>
    outcomeDifferences(reference.outcomes[i], outcome).map((text) => `case ${i}, ${text}`),
  );
  if (problems.length > 0) return { engine: engine.name, status: 'failed', problems };
  if (!reference.problem) return { engine: engine.name, status: 'failed', problems: [trial.problem] };
  return { engine: engine.name, status: 'failed', problems: ['it agrees with WebAssembly, which failed'] };
}

export async function selftest(options: SelftestOptions = {}): Promise<Selftest> {
  checkRunOptions(options);
  const { backend = 'auto', threads = host.cores(), signal, only = '' } = options;
  const engines = ENGINES.filter(({ name }) => name.startsWith(only));
  if (engines.length === 0) throw new InputError(`no engine's name starts with "${only}"`);
  const runtimes: Runtime[] = [];
  const skipped: Selftest['skipped'] = [];
  try {
    // WebAssembly comes first, as the others are explained by comparison with it.
    for (const name of backend === 'auto' ? host.installedBackends() : new Set(['wasm', backend] as const)) {
      try {
        runtimes.push(await host.open(name, { threads, signal }));
      } catch (error) {
        if (!(error instanceof BackendError) || backend !== 'auto' || name === 'wasm') throw error;
        skipped.push({ backend: name, cause: error.message });
      }
    }
    for (const runtime of runtimes) runtime.hooks = { signal };
    const backends = runtimes.map(({ info }): BackendCheck => ({
      backend: info.backend,
      device: info.device,
      checks: [],
    }));
    for (const [done, engine] of engines.entries()) {
      options.onProgress?.({ stage: 'checking engines', done, total: engines.length });
      const cases = await casesOf(engine);
      const trials: Trial[] = [];
      for (const runtime of runtimes) trials.push(await tryEngine(runtime, engine, cases));
      trials.forEach((trial, i) => backends[i].checks.push(judge(engine, trial, trials[0])));
    }
    const passed = backends.every(({ checks }) => checks.every(({ status }) => status !== 'failed'));
    return { passed, backends, skipped };
  } finally {
    await Promise.all(runtimes.map((runtime) => runtime.close()));
  }
}

export function describeSelftest({ passed, backends, skipped }: Selftest): string {
  const lines: string[] = [];
  for (const { backend, device, checks } of backends) {
    const named = (status: EngineCheck['status']): EngineCheck[] => checks.filter((check) => check.status === status);
    lines.push(
      `${backend} (${device}): ${named('identical').length} of ${checks.length} engines give the shipped bits`,
    );
    for (const { engine, problems } of named('failed')) {
      lines.push(...problems.slice(0, 3).map((problem) => `  ${engine}: FAILED: ${problem}`));
      if (problems.length > 3) lines.push(`  ${engine}: and ${problems.length - 3} more differences`);
    }
  }
  for (const { backend, cause } of skipped) lines.push(`${backend}: not checked: ${cause}`);
  return [...lines, passed ? 'The self-test passed.' : 'The self-test FAILED.'].join('\n');
}
