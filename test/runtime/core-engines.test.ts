import { describe, expect, test } from 'vitest';
import { engineNamed } from '#dist/conformance/engines.js';
import { casesOf } from '#dist/conformance/run-cases.js';
import { Random } from '#dist/numeric/random.js';
import { fftEngine, randomEngine, scanEngine, sortEngine, sumEngine } from '#dist/runtime/engines.js';
import { useRuntime } from '../support/runtime';

const backend = useRuntime();
const eachCase = async (engine, check) => {
  for (const { params, inputs } of await casesOf(engineNamed(engine.name)))
    await check(await backend.runtime.evaluate(engine, params, inputs), { ...params, ...inputs });
};

test('the sum follows the documented tree', async () => {
  const teamSum = (values) => {
    const lanes = new Float64Array(32);
    values.forEach((value, i) => (lanes[i % 32] += value));
    for (let half = 16; half >= 1; half /= 2) for (let l = 0; l < half; l++) lanes[l] += lanes[l + half];
    return lanes[0];
  };
  const tree = (values) =>
    values.length <= 2048
      ? teamSum(values)
      : tree(
          Array.from({ length: Math.ceil(values.length / 2048) }, (_, i) =>
            teamSum(values.slice(2048 * i, 2048 * (i + 1))),
          ),
        );
  await eachCase(sumEngine, ({ sum }, { values }) => expect(sum).toBe(tree(values)));
});

test('the scan gives running totals', () =>
  eachCase(scanEngine, ({ offsets, total }, { counts }) => {
    let sum = 0;
    expect(offsets).toEqual(counts.map((count) => (sum += count) - count));
    expect(total).toBe(sum);
  }));

test('the sort is stable and looks only at the low bits', () =>
  eachCase(sortEngine, ({ order }, { keys, keyBits }) => {
    const low = keys.map((key) => BigInt.asUintN(keyBits, key));
    expect(order).toEqual(Int32Array.from([...keys.keys()].sort((a, b) => Number(low[a] - low[b]))));
  }));

test('Philox gives its published answer, in C++ and TypeScript alike', async () => {
  const zero = await backend.runtime.evaluate(randomEngine, { seed: 0, items: 1, perItem: 4 }, {});
  expect([...zero.bits]).toEqual([0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
  const seed = 2 ** 52 + 12345;
  const { bits } = await backend.runtime.evaluate(randomEngine, { seed, items: 3, perItem: 11 }, {});
  const random = new Random(seed, 2);
  expect([...bits.slice(22)]).toEqual(Array.from({ length: 11 }, () => random.bits()));
});

test('the transform equals a direct sum, and inverts', () =>
  eachCase(fftEngine, async ({ transform }, { axes, batch, inverse, values }) => {
    if (batch === 0 || inverse) return;
    const digits = (i, sizes) =>
      sizes.map((size, k) => Math.floor(i / sizes.slice(k + 1).reduce((a, b) => a * b, 1)) % size);
    const points = values.length / batch;
    for (let k = 0; k < transform.length / 2 / batch; k += 7 + 2 * Math.floor(points / 30)) {
      const wave = digits(k, [...axes.slice(0, -1), (axes.at(-1) >> 1) + 1]);
      let [re, im] = [0, 0];
      for (let i = 0; i < points; i++) {
        const phase = -2 * Math.PI * digits(i, axes).reduce((sum, x, a) => sum + (x * wave[a]) / axes[a], 0);
        re += values[i] * Math.cos(phase);
        im += values[i] * Math.sin(phase);
      }
      expect(Math.hypot(transform[2 * k] - re, transform[2 * k + 1] - im)).toBeLessThan(1e-6 * Math.sqrt(points));
    }
    const back = await backend.runtime.evaluate(fftEngine, { axes, batch, inverse: true }, { values: transform });
    expect(values.every((value, i) => Math.abs(back.transform[i] / points - value) < 1e-5)).toBe(true);
  }));

test("a row of any length transforms to its one wave, and an array's bits do not depend on its batch", async () => {
  const run = async (axes, batch, values) =>
    (await backend.runtime.evaluate(fftEngine, { axes, batch, inverse: false }, { values })).transform;
  for (const length of [...Array.from({ length: 40 }, (_, i) => i + 3), 77, 98, 216, 270, 450, 1024]) {
    const wave = Math.floor(length / 3);
    const values = new Float32Array(length).map((_, i) => Math.sin((2 * Math.PI * wave * i) / length));
    const errors = (await run([length], 1, values)).map((x, i) => Math.abs((2 * x) / length + (i === 2 * wave + 1)));
    expect(Math.max(...errors)).toBeLessThan(2e-6);
  }
  const values = new Float32Array(3 * 5 * 12).map((_, i) => Math.sin(i * i));
  const [all, last] = [await run([5, 12], 3, values), await run([5, 12], 1, values.slice(120))];
  expect(all.slice(-last.length)).toEqual(last);
});

describe('arrays', () => {
  test('are written, joined and read in parts', async () => {
    const { runtime } = backend;
    const [zeros, ramp] = await Promise.all([
      runtime.allocate('i32', 3),
      runtime.upload('i32', Int32Array.of(1, 2, 3, 4)),
    ]);
    await runtime.write(zeros, Int32Array.of(9), 1);
    const joined = await runtime.concatenate('i32', [zeros, ramp]);
    expect([...(await runtime.read(joined, 1))]).toEqual([9, 0, 1, 2, 3, 4]);
    runtime.free({ zeros, others: [ramp] }, joined);
    expect(await runtime.arraysHeld()).toBe(0);
    await expect(runtime.read(ramp)).rejects.toThrow(/stale/);
  });

  test('larger than one exchange arrive whole', async () => {
    const data = new Uint32Array(20_000_000).map((_, i) => i);
    const { array } = await backend.runtime.take({ array: await backend.runtime.upload('u32', data) });
    expect(Buffer.compare(Buffer.from(array.buffer), Buffer.from(data.buffer))).toBe(0);
  });

  test('hold one NaN', async () => {
    const odd = new Float32Array(Uint32Array.of(0xffc00001, 0xff800000).buffer);
    const { array } = await backend.runtime.take({ array: await backend.runtime.upload('f32', odd) });
    expect([...new Uint32Array(array.buffer)]).toEqual([0x7fc00000, 0xff800000]);
  });

  test('that do not fit are refused, and the runtime goes on', async () => {
    await expect(backend.runtime.allocate('f64', 2 ** 31)).rejects.toThrow(/out of memory/);
    await expect(backend.runtime.call(sortEngine, { keyBits: 65 }, { keys: new BigUint64Array(1) })).rejects.toThrow(
      /keyBits/,
    );
    expect(await backend.runtime.arraysHeld()).toBe(0);
  });
});
