// `isobit serve`, through its standard input and output.
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { contentsOf, temporaryFolder } from './support/folders.js';
import { isobit, isRunning, ROOT, sidecarsOf, TINY_SWEEP } from './support/processes.js';
import { ServeClient } from './support/serve-client.js';

const GUIDE = join(ROOT, 'examples/neutrons/guide.instr');
const TABLE = new TextEncoder().encode('x,y\n0,1.1\n1,2.9\n2,5.2\n3,6.9\n');
const LINE = { data: 'sent/line.csv', formula: 'y ~ a + b*x', sigma: 0.2, param: { a: 1, b: 1 } };
const onLinux = process.platform === 'linux';

function newClient(options) {
  const client = new ServeClient(options);
  onTestFinished(() => client.close());
  return client;
}

const fitLine = (client, options, files = { 'sent/line.csv': TABLE }) =>
  client.request({ op: 'run', command: 'curve', options: { ...LINE, ...options }, files });

/** Cancels an endless trace once it is under way. */
function cancelledTrace(client, options) {
  const job = client.run('trace', { instrument: GUIDE, rays: 1e13, ...options }, ({ progress }) => {
    if (progress?.done > 0) client.cancel(job.id);
  });
  return job;
}

describe.each(onLinux ? ['wasm', 'native'] : ['wasm'])('on %s', (backend) => {
  test("a warm job has a cold run's bytes, also after jobs that failed or were cancelled", async () => {
    const cwd = temporaryFolder();
    await isobit([...TINY_SWEEP, '--out', 'sweep'], { cwd });
    await isobit(['process', 'sweep/images', '--out', 'cold', '--backend', 'wasm'], { cwd });
    const cold = { ...contentsOf(join(cwd, 'cold')), 'run.json': expect.any(String) };
    const client = newClient();
    async function expectColdBytes(out) {
      const heard = [];
      const options = { images: 'sweep/images', out, backend };
      const { done } = await client.request({ op: 'run', command: 'process', options, cwd }, (reply) =>
        heard.push(reply),
      );
      expect(contentsOf(join(cwd, out))).toEqual(cold);
      expect(done.result).toEqual(JSON.parse(readFileSync(join(cwd, 'cold/result.json'), 'utf8')));
      expect(heard.map(({ progress }) => progress?.stage)).toContain('indexing');
      expect(heard.map(({ note }) => note)).toContain(`backend: ${backend} (as asked)`);
    }
    await expectColdBytes('first');
    const sidecars = onLinux ? sidecarsOf(client.child.pid) : [];
    expect(sidecars).toHaveLength(backend === 'wasm' ? 0 : 1);

    const { error } = await client.run('process', { images: 'sweep/images', sigmaStrong: 1000, backend });
    expect(error.name).toBe('AnalysisError');
    if (sidecars.length > 0) {
      await expectColdBytes('after failure');
      expect(sidecarsOf(client.child.pid)).toEqual(sidecars);
    }

    expect((await cancelledTrace(client, { backend, out: 'cancelled' })).error.name).toBe('AbortError');
    expect(existsSync(join(cwd, 'cancelled'))).toBe(false);
    await expectColdBytes('after cancel');
  });
});

test.runIf(onLinux)('a warm sidecar that has died is replaced, and none outlives the server', async () => {
  const client = newClient();
  const simulate = async () => (await client.run('simulate crystal', { residues: 10, backend: 'native' })).done.files;
  const expected = (await simulate())['data.mtz'];
  process.kill(sidecarsOf(client.child.pid)[0], 'SIGKILL');
  expect((await simulate())['data.mtz']).toEqual(expected);
  const [second] = sidecarsOf(client.child.pid);
  expect(await client.close()).toBe(0);
  await expect.poll(() => isRunning(second), { timeout: 20_000 }).toBe(false);
});

test('requests wait their turn, may be cancelled while they wait, and are answered after the input ends', async () => {
  const client = newClient();
  expect((await client.hello).hello).toMatchObject({ protocol: 1 });
  const warnings = [];
  const withGap = { 'sent/line.csv': new Uint8Array([...TABLE, ...new TextEncoder().encode('4,\n')]) };
  const first = client.request(
    { op: 'run', command: 'curve', options: LINE, files: withGap },
    ({ warning }) => warning && warnings.push(warning),
  );
  const [second, third] = [fitLine(client), fitLine(client, { param: ['a=1', 'b=1'], contour: [['a', 'b']] })];
  client.cancel(second.id);
  expect(await client.close()).toBe(0);
  expect((await first).done.result.parameters.b.value).toBeCloseTo(1.97, 9);
  expect(warnings).toEqual([expect.stringContaining('1 row is left out')]);
  expect((await second).error.name).toBe('AbortError');
  expect((await third).done.result.contours[0].parameters).toEqual(['a', 'b']);
});

test('a bad request gets an error that names its fault, and the next one an answer', async () => {
  const client = newClient();
  await client.hello;
  const nameless = client.expectReply(undefined);
  client.sendBytes(Uint8Array.of(0x92, 1));
  expect((await nameless).error.message).toBe('a request is not msgpack');
  for (const [request, message] of [
    [{ op: 'dance' }, /"op" is missing or wrong/],
    [{ op: 'run', command: 'fit', options: 3 }, /"options" is missing or wrong/],
    [{ op: 'run', command: 'constructor' }, /no command "constructor"; the commands are .*process/],
    [{ op: 'run', command: 'fit' }, /^data must be given/],
    [{ op: 'run', command: 'doctor', options: { fileSystem: 1 } }, /no option "fileSystem"/],
    [{ op: 'run', command: 'trace', options: { instrument: GUIDE, rays: -1 } }, /^--rays must be whole/],
    [{ op: 'run', command: 'trace', options: { instrument: GUIDE, time: '1:00' } }, /for use with --slurm/],
    [{ op: 'run', command: 'doctor', cwd: '/no/such/folder' }, /cannot be entered/],
    [{ op: 'evaluate', loaded: 99, points: new Uint8Array(8) }, /no model is loaded/],
  ])
    expect((await client.request(request)).error).toEqual({
      name: 'InputError',
      message: expect.stringMatching(message),
    });
  expect((await fitLine(client)).done.result.valid).toBe(true);
});

test('a job stops when its client has gone', async () => {
  const client = newClient();
  await new Promise((underWay) => client.run('trace', { instrument: GUIDE, rays: 1e13 }, underWay));
  client.child.stdout.destroy();
  expect(await client.close()).toBe(0);
});

test.runIf(onLinux)('many jobs leave its memory level, and it listens on no port', async () => {
  // A small heap is collected often. Each job brings a megabyte, which shows if it stays. bench/serve.js runs a thousand.
  const files = { 'sent/line.csv': TABLE, 'sent/ballast': new Uint8Array(1 << 20).fill(1) };
  const client = newClient({ env: { NODE_OPTIONS: '--max-old-space-size=100 --max-semi-space-size=4' } });
  const { pid } = client.child;
  const megabytes = () => Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
  async function leastOver(jobs) {
    let least = Infinity;
    for (let i = 0; i < jobs; i++) {
      const { done, error } = await fitLine(client, i % 10 ? {} : { formula: 'y ~ c' }, files);
      expect(i % 10 ? done : error).toBeDefined();
      least = Math.min(least, megabytes());
    }
    return least;
  }
  await leastOver(40);
  const early = await leastOver(60);
  await leastOver(60);
  expect(await leastOver(60)).toBeLessThan(early + 60);

  const sockets = readdirSync(`/proc/${pid}/fd`).flatMap(
    (fd) => /^socket:\[(\d+)/.exec(readlinkSync(`/proc/${pid}/fd/${fd}`))?.[1] ?? [],
  );
  const tables = ['tcp', 'tcp6', 'udp', 'udp6'].map((name) => `/proc/${pid}/net/${name}`).filter(existsSync);
  const ofNetwork = tables
    .flatMap((path) => readFileSync(path, 'utf8').split('\n'))
    .map((line) => line.trim().split(/\s+/)[9]);
  expect(sockets.filter((inode) => ofNetwork.includes(inode))).toEqual([]);
});
