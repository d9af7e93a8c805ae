// The real native sidecar: its socket, its transfers and its limits.
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { scanEngine, sumEngine } from '#dist/runtime/engines.js';
import { mathEngine } from '#dist/runtime/engines.js';
import { decode, encode, MAX_BULK_BYTES } from '#dist/runtime/protocol.js';
import { replyReader, requestFrame } from '#dist/runtime/sidecar/frames.js';
import { sidecarPath } from '#dist/runtime/sidecar/node-location.js';
import { openSidecar } from '#dist/runtime/sidecar/node.js';
import { temporaryFolder } from '../support/folders.js';
import { run, sidecarsOf, start } from '../support/processes.js';

const HELLO = requestFrame(encode([{ op: 'hello', version: 1 }]), 0, 0);
const pattern = (length, step) => Buffer.alloc(length, Buffer.from(Array.from({ length: 251 }, (_, i) => i * step)));

async function open(options) {
  const runtime = await openSidecar('native', { threads: 2, ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

async function listening() {
  const sidecar = start(sidecarPath('native'), ['--threads', '1']);
  onTestFinished(() => void sidecar.child.stdin.end());
  await once(sidecar.child.stdout, 'data');
  return { ...sidecar, path: /^\S+ \S+ (.*)/.exec(sidecar.output.stdout)[1] };
}

/** The replies to some bytes, after which the client hangs up. */
async function repliesTo(path, ...frames) {
  const replies = [];
  const socket = connect(path).end(Buffer.concat(frames));
  // A refusal may leave bytes unread, which resets the connection after the reply.
  const chunks = [];
  await new Promise((resolve) =>
    socket
      .on('data', (chunk) => chunks.push(chunk))
      .on('error', resolve)
      .on('close', resolve),
  );
  replyReader(({ message }) => replies.push(decode(message)))(await buffer(chunks));
  return replies;
}

describe.runIf(process.platform === 'linux')('the native sidecar', () => {
  test.each([true, false])('carries arrays larger than an exchange (shared memory: %s)', async (sharedMemory) => {
    const runtime = await open({ sharedMemory });
    expect(readFileSync(`/proc/${sidecarsOf()[0]}/maps`, 'utf8').includes('memfd:isobit')).toBe(sharedMemory);
    const arrays = [pattern(MAX_BULK_BYTES + 3, 1), pattern(5, 3), pattern(0, 1)];
    const resident = await Promise.all(arrays.map((array) => runtime.upload('u8', array)));
    const back = await Promise.all(resident.map((array) => runtime.read(array)));
    expect(back.map((array, i) => arrays[i].equals(array))).toEqual([true, true, true]);
  });

  test('reads ranges of files itself, and names a file that fails', async () => {
    const runtime = await open();
    const bytes = pattern(7_000_001, 7);
    const source = await nodeFileSystem.open(join(temporaryFolder({ frame: bytes }), 'frame'));
    const ranges = [
      { source, offset: 1, length: 7_000_000, destination: 4 },
      { source, offset: 100, length: 4, destination: 0 },
    ];
    const loaded = await runtime.read(await runtime.load(7_000_004, ranges));
    expect(Buffer.concat([bytes.subarray(100, 104), bytes.subarray(1)]).equals(loaded)).toBe(true);

    for (const [path, cause] of [
      [source.path, /frame: truncated/],
      [`${source.path}2`, /frame2: No such file/],
    ]) {
      const array = await runtime.load(9, [{ source: { path }, offset: 7_000_000, length: 9, destination: 0 }]);
      await expect(runtime.read(array)).rejects.toMatchObject({
        name: 'InputError',
        message: expect.stringMatching(cause),
      });
      runtime.free(array);
    }
    // Freeing does not wait for a load to be used.
    runtime.free(await runtime.load(7_000_004, ranges));
    expect(await runtime.arraysHeld()).toBe(1);
  });

  test('a stale handle gets an error, and the sidecar goes on', async () => {
    const runtime = await open();
    const values = await runtime.upload('f64', Float64Array.of(1, 2));
    runtime.free(values);
    await expect(runtime.call(sumEngine, {}, { values })).rejects.toThrow(/stale or unknown handle/);
    await expect(runtime.allocate('f64', 2 ** 50)).rejects.toThrow(/out of memory/);
    expect(await runtime.call(sumEngine, {}, { values: Float64Array.of(1, 2) })).toEqual({ sum: 3 });
  });

  test('a long call is not taken for a hang', async () => {
    const runtime = await open({ threads: 1 });
    vi.stubEnv('ISOBIT_SIDECAR_TIMEOUT', '1');
    onTestFinished(() => void vi.unstubAllEnvs());
    const angles = await runtime.upload('f64', new Float64Array(100_000).fill(1e300));
    const call = () =>
      runtime.call(mathEngine, { function: 5 }, { first: angles, second: angles }).then((made) => runtime.free(made));
    const started = performance.now();
    await Promise.all([call(), call()]);
    // One exchange of two seconds or so.
    const calls = Math.ceil(4000 / (performance.now() - started));
    await expect(Promise.all(Array.from({ length: calls }, call))).resolves.toHaveLength(calls);
  });

  test('1,000 calls leave it no larger', async () => {
    const runtime = await open();
    const [pid] = sidecarsOf();
    const size = () => ({
      kilobytes: Number(/VmData:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]),
      descriptors: readdirSync(`/proc/${pid}/fd`).length,
    });
    const counts = new Int32Array(20_000).fill(1);
    for (let i = 0; i < 20; i++) await runtime.evaluate(scanEngine, {}, { counts });
    const before = size();
    for (let i = 0; i < 1000; i++) await runtime.evaluate(scanEngine, {}, { counts });
    expect(await runtime.arraysHeld()).toBe(0);
    expect(size().descriptors).toBe(before.descriptors);
    // The sanitizers hold on to freed memory, and look for leaks themselves.
    if (!sidecarPath('native').includes('sanitized')) expect(size().kilobytes - before.kilobytes).toBeLessThan(1000);
  });

  test('a malformed message gets an error, and the next an answer', async () => {
    const { path, finished } = await listening();
    const otherVersion = requestFrame(encode([{ op: 'hello', version: 999 }]), 0, 0);
    const replies = await repliesTo(path, requestFrame(Uint8Array.of(0xc1), 0, 0), otherVersion, HELLO);
    expect(replies).toMatchObject([
      { error: 'request' },
      [{ message: expect.stringMatching(/protocol version/) }],
      [{ backend: 'native' }],
    ]);
    expect(await finished).toMatchObject({ status: 0, stderr: '' });
  });

  test.each([
    ['not an isobit frame', Buffer.from('GET / HTTP/1.1\r\n\r\n')],
    ['truncated', HELLO.subarray(0, 9)],
    ['truncated', HELLO.subarray(0, -1)],
    ['truncated', requestFrame(encode([]), 100, 0)],
    ['too large', requestFrame(encode([]), 0, MAX_BULK_BYTES + 1)],
    ['too large', Buffer.concat([HELLO.subarray(0, 4), Buffer.alloc(12, 0xff)])],
  ])('a broken frame is refused: %s', async (reason, frame) => {
    const { path, finished } = await listening();
    await expect(repliesTo(path, frame)).rejects.toThrow(reason);
    expect(await finished).toMatchObject({ status: 0, stderr: '' });
    expect(existsSync(dirname(path))).toBe(false);
  });

  test('its folder is private, and goes if the parent leaves before connecting', async () => {
    const { path, child, finished } = await listening();
    expect(statSync(dirname(path)).mode & 0o777).toBe(0o700);
    child.stdin.end();
    await finished;
    expect(existsSync(dirname(path))).toBe(false);
  });

  // Only root can start a process as someone else.
  test.runIf(process.getuid?.() === 0)('another user cannot connect, even through an opened folder', async () => {
    const { path } = await listening();
    const script = `process.setuid(65534);
      net.connect(process.argv[1]).end(Buffer.from(process.argv[2], 'hex'))
        .on('data', () => console.log('answered')).on('error', ({ code }) => console.log(code));`;
    const asNobody = async () =>
      (await run(process.execPath, ['-e', script, path, Buffer.from(HELLO).toString('hex')])).stdout;
    expect(await asNobody()).toBe('EACCES\n');
    for (const opened of [dirname(path), path]) chmodSync(opened, 0o777);
    expect(await asNobody()).toMatch(/^(ECONNRESET\n|EPIPE\n|)$/);
    expect(await repliesTo(path, HELLO)).toMatchObject([[{ backend: 'native' }]]);
  });
});
