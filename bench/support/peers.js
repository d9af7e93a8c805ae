// Times work inside this process, and runs the Python peers of the fitting benchmarks.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/** The least wall and CPU seconds of a few runs, with the last one's value. */
export async function fastest(count, work) {
  const times = { wall: Infinity, cpu: Infinity };
  for (let i = 0; i < count; i++) {
    const [start, used] = [performance.now(), process.cpuUsage()];
    times.value = await work();
    const { user, system } = process.cpuUsage(used);
    times.wall = Math.min(times.wall, (performance.now() - start) / 1000);
    times.cpu = Math.min(times.cpu, (user + system) / 1e6);
  }
  return times;
}

export const peer = (job, ...args) => peerIn('peers.py', job, ...args);

/** The JSON that a job of a script prints last; undefined where $PYTHON lacks its packages. */
export function peerIn(name, job, ...args) {
  const script = fileURLToPath(new URL(name, import.meta.url));
  const env = { ...process.env, OMP_NUM_THREADS: '1', OPENBLAS_NUM_THREADS: '1' };
  const { status, stdout, stderr } = spawnSync(process.env.PYTHON ?? 'python3', [script, job, ...args], {
    encoding: 'utf8',
    env,
    maxBuffer: 1 << 30,
  });
  if (status === 0) return JSON.parse(stdout.trim().split('\n').at(-1));
  console.error(`  no peer for ${job}: ${stderr?.trim().split('\n').at(-1) ?? 'no Python'}`);
  return undefined;
}
