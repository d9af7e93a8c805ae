import { afterEach, expect, test, vi } from 'vitest';
import { cardCount, environmentFor } from '#dist/runtime/sidecar/node-devices.js';
import { spread } from '#dist/runtime/spread.js';

afterEach(() => vi.unstubAllEnvs());

test('units come back in order, and a slow device takes fewer', async () => {
  const [taken, busy, results] = [[0, 0], [false, false], []];
  const work = async (unit, delay, device) => {
    expect(busy[device]).toBe(false);
    [busy[device], taken[device]] = [true, taken[device] + 1];
    for (let turn = 0; turn < delay; turn++) await new Promise(setImmediate);
    busy[device] = false;
    return unit;
  };
  for await (const unit of spread([1, 5], { first: 3, end: 43 }, work)) results.push(unit);
  expect(results).toEqual(Array.from({ length: 40 }, (_, i) => i + 3));
  expect(taken[0]).toBeGreaterThan(2 * taken[1]);
});

test('a failure is thrown in its turn, and nothing starts after it', async () => {
  const [started, results] = [[], []];
  const work = async (unit) => (started.push(unit), unit === 2 ? Promise.reject(new Error('lost')) : unit);
  await expect(async () => {
    for await (const unit of spread([0, 1], { end: 100 }, work)) results.push(unit);
  }).rejects.toThrow('lost');
  expect([results, started.length < 8]).toEqual([[0, 1], true]);
});

test('devices count among the visible cards', () => {
  vi.stubEnv('CUDA_VISIBLE_DEVICES', '3, GPU-abc,-1,0');
  expect([cardCount(), environmentFor(1).CUDA_VISIBLE_DEVICES]).toEqual([2, 'GPU-abc']);
  expect(() => environmentFor(2)).toThrow(/no device 2/);
});
