import { chmodSync, mkdtempSync, readdirSync, rmSync, statSync, truncateSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { everyOperation, operationsEngine, walkEngine } from '#dist/conformance/cases/formula.js';
import { casesOf } from '#dist/conformance/run-cases.js';
import { evaluator } from '#dist/formula/evaluate.js';
import { compileProgram } from '#dist/formula/kernel.js';
import { programCache } from '#dist/formula/node-program-cache.js';
import { defineProgram } from '#dist/formula/program.js';
import { scheduleOf } from '#dist/formula/schedule.js';
import { Expr } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { openWasm } from '#dist/runtime/wasm/node.js';

const runtime = await openWasm({ threads: 2 });
afterAll(() => runtime.close());

test('every operation gives the bits of the TypeScript maths, in vectors and alone', async () => {
  const [{ inputs }] = await casesOf(operationsEngine);
  const symbols = [Expr.symbol('a'), Expr.symbol('b')];
  const onHost = evaluator(everyOperation(...symbols), symbols);
  const at = (i) => [...onHost([inputs.first.at(i), inputs.second.at(i)])];
  const expected = Array.from(inputs.first).flatMap((_, i) => [...at(i), ...at(-1)]);
  const { values } = await runtime.take(await operationsEngine.run(runtime, {}, inputs));
  expect(expected.filter((value, i) => !Object.is(value, values[i]))).toEqual([]);
  expect(values).toHaveLength(expected.length);
});

test('branches, loops, tallies and sums do what plain JavaScript does', async () => {
  const { params, inputs } = (await casesOf(walkEngine))[2];
  const [visits, steps, sums] = [new BigInt64Array(12), new Int32Array(params.items), [0, 0, 0, 0]];
  const walk = (row, item) => {
    const random = new Random(params.seed, params.first + item, row);
    let [place, taken, turned] = [0, 0, false];
    for (let round = 0; round < inputs.limits[item % 7]; round++) {
      const [u, v, w, z] = [0, 1, 2, 3].map(() => random.uniform());
      if (u < 0.5) {
        place += v * Math.exp(params.drifts[row]);
        if (w < 0.02) return;
      } else {
        for (let inner = 0; inner < 3 && 3 * v >= inner; inner++) place -= w;
        turned = !turned;
        if (z < 0.1) break;
      }
      taken++;
      const bin = Math.trunc(place + 8) + 0;
      if (bin >= 0 && bin < 12) visits[bin] += BigInt(Math.trunc((z - 0.25) * 1e12));
    }
    sums[2 * row] += turned ? place : inputs.weights.reduce((sum, weight) => sum + weight * place, 0);
    for (let i = 0; i < 5; i++) for (let j = 0; j < i; j++) sums[2 * row + 1] += inputs.weights[j] + Math.sin(place);
    if (row === 0) steps[item] = taken;
  };
  for (const row of [0, 1]) for (let item = 0; item < params.items; item++) walk(row, item);
  expect(await runtime.take(await walkEngine.run(runtime, params, inputs))).toEqual({
    visits,
    steps,
    sums: sums.map((sum) => expect.closeTo(sum, 9)),
  });
});

test('what depends on parameters alone is left to the host, and indices stay within their arrays', async () => {
  const program = defineProgram('test', (k) => {
    const write = k.output('out');
    const value = k.input('in')(k.item.mul(1e9)).mul(k.parameter('p').exp().log());
    write(k.item.sub(1).mul(1 << 28), value);
  });
  const { numbers, body } = scheduleOf(program);
  expect([numbers.length, body.some(({ op }) => op === 'exp')]).toEqual([1, false]);
  const out = await runtime.allocate('f64', 1);
  const kernel = await compileProgram(runtime, program);
  await kernel.run({ items: 9, arrays: { in: Float64Array.of(3), out }, parameters: { p: 2 } });
  expect([...(await runtime.read(out))]).toEqual([6]);
});

test('a value read in a block cannot be used after it', () => {
  const program = defineProgram('test', (k) => {
    const variable = k.variable(1);
    let inner;
    k.if(k.item.gt(0), () => (inner = variable.value));
    k.sum()(inner.add(1));
  });
  expect(() => scheduleOf(program)).toThrow('has no value where it is used');
});

test('the cache gives back what it was given, and nothing that is damaged', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'isobit-'));
  vi.stubEnv('ISOBIT_CACHE', folder);
  await programCache.set('key', new Uint8Array(100).fill(7));
  expect([...(await programCache.get('key'))]).toEqual(Array(100).fill(7));
  expect(readdirSync(join(folder, 'programs'))).toEqual(['key']);
  expect(statSync(join(folder, 'programs')).mode & 0o777).toBe(0o700);
  for (const [path, mode] of [
    ['programs', 0o700],
    ['programs/key', 0o600],
  ]) {
    chmodSync(join(folder, path), 0o777);
    expect(await programCache.get('key'), `${path} may be written by others`).toBeUndefined();
    chmodSync(join(folder, path), mode);
  }
  truncateSync(join(folder, 'programs', 'key'), 90);
  expect(await programCache.get('key')).toBeUndefined();
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});
