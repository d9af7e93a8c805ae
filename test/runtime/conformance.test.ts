import { existsSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { ENGINES } from '#dist/engines.js';
import { PROGRAM_SERVICES } from '#dist/formula/kernel.js';
import { checkEngine } from '#dist/runtime/conformance.js';
import { isBuilt } from '#dist/runtime/sidecar/node-location.js';
import { openSidecar } from '#dist/runtime/sidecar/node.js';
import { openWasm } from '#dist/runtime/wasm/node.js';

const runtimes = [await openWasm({ threads: 1 }), await openWasm({ threads: 3 })];
if (process.platform === 'linux') runtimes.push(await openSidecar('native', { threads: 2 }));
if (existsSync('/dev/nvidiactl') && isBuilt('cuda')) runtimes.push(await openSidecar('cuda'));
afterAll(() => Promise.all(runtimes.map((runtime) => runtime.close())));

test('the table lists exactly the engines that each backend has', () => {
  const names = ENGINES.filter(({ perform }) => !perform).map(({ name }) => name);
  for (const { info } of runtimes) expect(info.engines).toEqual([...names, ...PROGRAM_SERVICES].sort());
});

test.each(ENGINES)('$name agrees on every backend', async (engine) => {
  expect(await checkEngine(engine, runtimes)).toEqual([]);
});
