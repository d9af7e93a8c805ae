// Faults of the real native sidecar, and of its parent.
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { runAnalysis } from '#dist/job/run-analysis.js';
import { buildId, sidecarPath } from '#dist/runtime/sidecar/node-location.js';
import { contentsOf, temporaryFolder } from '../support/folders.js';
import { isRunning, ROOT, run, sidecarsOf, start } from '../support/processes.js';
import { toyAnalysis } from '../support/toy-analysis.js';

const NATIVE = sidecarPath('native');
const PROGRAM = join(ROOT, 'test/support/toy-program.js');
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
const sharedMemoryMaps = () => readFileSync('/proc/self/maps', 'utf8').match(/memfd:isobit/g) ?? [];

function installSidecar(content) {
  const folder = temporaryFolder(content && { 'isobit-native': content });
  if (content) chmodSync(join(folder, 'isobit-native'), 0o755);
  vi.stubEnv('ISOBIT_SIDECAR_DIR', folder);
}

function installOtherVersion() {
  const binary = readFileSync(NATIVE);
  binary.write('9', binary.indexOf(buildId()));
  installSidecar(binary);
}

const signalling = (signal) => () => sidecarsOf().forEach((pid) => process.kill(pid, signal));
const onSidecar = (action) => (context) => (context.runtime.backend === 'native' ? action(context) : undefined);

const FAULTS = [
  { fault: 'is missing', before: () => installSidecar(), cause: /native sidecar is missing.*make native/ },
  { fault: 'is of another version', before: installOtherVersion, cause: /another version \(9/ },
  {
    fault: 'lacks a library',
    before: () => installSidecar('#!/bin/sh\necho no libfftw3f >&2; exit 127'),
    cause: /status 127: no libfftw3f/,
  },
  {
    fault: 'hangs as it starts',
    before: () => installSidecar('#!/bin/sh\nexec sleep 60'),
    patience: 0.3,
    cause: /hung/,
  },
  { fault: 'is killed mid-job', during: signalling('SIGKILL'), cause: /killed by SIGKILL/ },
  {
    fault: 'hangs mid-job',
    during: () => (vi.stubEnv('ISOBIT_SIDECAR_TIMEOUT', '0.3'), signalling('SIGSTOP')()),
    cause: /hung: it gave no sign of life/,
  },
  {
    fault: 'runs out of memory',
    before: () => installSidecar(`#!/bin/sh\nulimit -v 900000; exec "${NATIVE}" "$@"`),
    during: ({ runtime }) => runtime.allocate('u8', 1e9),
    cause: /out of memory/,
  },
];

describe.runIf(process.platform === 'linux')('faults', () => {
  afterEach(() => void vi.unstubAllEnvs());

  function setUp() {
    const folder = temporaryFolder({ 'in.txt': '0.1 0.2 0.3 '.repeat(1000) });
    const sockets = temporaryFolder();
    return { input: join(folder, 'in.txt'), out: join(folder, 'out'), sockets };
  }

  test.each(FAULTS)('a sidecar that $fault: auto falls back, and a named backend fails', async (example) => {
    const { before, during, patience, cause } = example;
    const { input, out, sockets } = setUp();
    const options = { inputs: [input], threads: 2 };
    const expected = await runAnalysis(toyAnalysis(), { ...options, backend: 'wasm' });
    before?.();
    vi.stubEnv('TMPDIR', sockets);
    vi.stubEnv('ISOBIT_AUTO', 'native');
    const attempt = (more) => {
      vi.stubEnv('ISOBIT_SIDECAR_TIMEOUT', patience);
      return runAnalysis(toyAnalysis(during && onSidecar(during)), { ...options, out, ...more });
    };

    const failure = { name: 'BackendError', message: expect.stringMatching(cause) };
    await expect(attempt({ backend: 'native' })).rejects.toMatchObject(failure);
    expect(existsSync(out)).toBe(false);

    const warnings = [];
    const { record } = await attempt({ onWarning: (warning) => warnings.push(warning) });
    expect(warnings).toEqual([expect.stringMatching(cause)]);
    expect(record).toMatchObject({ backend: { used: 'wasm' }, warnings, outputs: expected.record.outputs });
    expect([sidecarsOf(), readdirSync(sockets), sharedMemoryMaps()]).toEqual([[], [], []]);
  });

  test('two jobs run at once, each on its own sidecar', async () => {
    const meet = toyAnalysis(() => eventually(() => expect(Math.max(...seen.add(sidecarsOf().length))).toBe(2)));
    const seen = new Set();
    const folder = temporaryFolder({ a: '1 2', b: '30 40' });
    const runs = ['a', 'b'].map((name) => runAnalysis(meet, { inputs: [join(folder, name)], backend: 'native' }));
    expect((await Promise.all(runs)).map(({ result }) => result.sum)).toEqual([3, 70]);
  });

  test.each(['as it starts', 'mid-job'])('an AbortSignal %s leaves nothing behind', async (when) => {
    const { input, out, sockets } = setUp();
    vi.stubEnv('TMPDIR', sockets);
    const stop = new AbortController();
    const analysis = toyAnalysis(({ runtime }) => {
      expect(sharedMemoryMaps()).toHaveLength(1);
      signalling('SIGSTOP')();
      setTimeout(() => stop.abort());
      return runtime.allocate('u8', 1);
    });
    const running = runAnalysis(analysis, { inputs: [input], out, backend: 'native', signal: stop.signal });
    if (when === 'as it starts') setImmediate(() => stop.abort());
    await expect(running).rejects.toMatchObject({ name: 'AbortError' });
    expect([sidecarsOf(), readdirSync(sockets), sharedMemoryMaps(), existsSync(out)]).toEqual([[], [], [], false]);
  });

  test.each(['SIGINT', 'SIGTERM', 'SIGKILL'])(
    '%s to the parent leaves no sidecar, and earlier results',
    async (signal) => {
      const { input, out, sockets } = setUp();
      await runAnalysis(toyAnalysis(), { inputs: [input], out });
      const before = contentsOf(out);
      const options = { env: { TMPDIR: sockets }, detached: true };
      const { child, output, finished } = start(process.execPath, [PROGRAM, out, input, 'wait'], options);
      await eventually(() => expect(output.stdout).toContain('waiting'));
      const [sidecar] = sidecarsOf(child.pid);
      expect(isRunning(sidecar)).toBe(true);
      // A terminal's Ctrl-C reaches the whole group.
      process.kill(signal === 'SIGINT' ? -child.pid : child.pid, signal);
      expect(await finished).toMatchObject({ signal, stderr: '' });
      await eventually(() => expect(isRunning(sidecar)).toBe(false));
      expect(readdirSync(sockets)).toEqual([]);
      expect(contentsOf(out)).toMatchObject(before);
      // A killed process cannot remove what it was writing: the next run does.
      if (signal === 'SIGKILL') await runAnalysis(toyAnalysis(), { inputs: [input], out });
      expect(Object.keys(contentsOf(out)).sort()).toEqual(Object.keys(before).sort());
    },
  );

  test('a disk that takes no more leaves earlier results untouched', async () => {
    const { input, out } = setUp();
    await runAnalysis(toyAnalysis(), { inputs: [input], out });
    const before = contentsOf(out);
    const limited = ['-c', 'ulimit -f 16; exec "$@"', 'sh', process.execPath, PROGRAM, out, input];
    const { status, stderr } = await run('sh', limited);
    expect([status, stderr]).toEqual([1, expect.stringMatching(/^InputError: .*values.bin: cannot write/)]);
    expect(contentsOf(out)).toEqual(before);
  });
});
