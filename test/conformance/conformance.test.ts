import { existsSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { ENGINES } from '#dist/conformance/engines.js';
import { checkEngine } from '#dist/conformance/run-cases.js';
import { compileEngine, runEngine } from '#dist/formula/engines.js';
import { isBuilt } from '#dist/runtime/sidecar/node-location.js';
import { openSidecar } from '#dist/runtime/sidecar/node.js';
import { openWasm } from '#dist/runtime/wasm/node.js';

const runtimes = [await openWasm({ threads: 1 }), await openWasm({ threads: 3 })];
if (process.platform === 'linux') runtimes.push(await openSidecar('native', { threads: 2 }));
if (existsSync('/dev/nvidiactl') && isBuilt('cuda')) runtimes.push(await openSidecar('cuda'));
afterAll(() => Promise.all(runtimes.map((runtime) => runtime.close())));

test('the table lists exactly the engines that each backend has', () => {
  const names = ENGINES.filter(({ declaration }) => declaration).map(({ name }) => name);
  for (const { info } of runtimes) expect(info.engines).toEqual([...names, compileEngine.name, runEngine.name].sort());
});

test.each(ENGINES)('$name agrees on every backend', async (engine) => {
  expect(await checkEngine(engine, runtimes)).toEqual([]);
});

// A card's transfers change their route at 256 KiB, and again whenever a longer one comes.
test('arrays of any length, written without waiting, are read back whole from every backend', async () => {
  const lengths = [10, 60_000, 70_000, 10, 300_000, 5_000_000, 100_000];
  const arrays = lengths.map((length, n) => new Uint32Array(length).map((_, i) => 7 * i + n));
  for (const runtime of runtimes) {
    const uploads = [];
    for (const array of arrays) {
      uploads.push(runtime.upload('u32', array));
      // Each in an exchange of its own.
      await Promise.resolve();
    }
    for (const [n, held] of (await Promise.all(uploads)).entries()) {
      const { values } = await runtime.take({ values: held });
      expect(Buffer.from(values.buffer).equals(Buffer.from(arrays[n].buffer)), runtime.backend).toBe(true);
    }
  }
});

test('a part of an array is read with one pattern of NaN from every backend', async () => {
  const [odd, quiet, infinite] = [0xfff0000000000001n, 0x7ff8000000000000n, 0xfff0000000000000n];
  const given = new Float64Array(BigUint64Array.from({ length: 200_000 }, (_, i) => (i % 2 ? odd : infinite)).buffer);
  for (const runtime of runtimes) {
    const held = await runtime.upload('f64', given);
    const bits = new BigUint64Array((await runtime.read(held, 3, 199_995)).buffer);
    runtime.free(held);
    expect(bits.findIndex((word, i) => word !== (i % 2 ? infinite : quiet))).toBe(-1);
  }
});
