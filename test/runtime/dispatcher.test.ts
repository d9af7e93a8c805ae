// Whatever a backend is sent, it answers or refuses: it neither dies nor keeps memory. `make sanitize` runs these
// under ASan and UBSan, and PROPERTY_RUNS and PROPERTY_SEED make them longer and different.
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { ENGINES } from '#dist/conformance/engines.js';
import { casesOf } from '#dist/conformance/run-cases.js';
import { decode, encode } from '#dist/runtime/protocol.js';
import { openSidecar } from '#dist/runtime/sidecar/node.js';
import { openWasm } from '#dist/runtime/wasm/node.js';
import { propertySettings } from '../support/properties.js';

const open = () => (process.platform === 'linux' ? openSidecar('native', { threads: 1 }) : openWasm({ threads: 1 }));

const small = fc.integer({ min: -1, max: 6 });
const field = fc.oneof({ arbitrary: small, weight: 12 }, fc.constantFrom(2 ** 53, 0.5, NaN, 'u8', null, []));
const operation = fc.record({
  op: fc.constantFrom('allocate', 'write', 'read', 'copy', 'free', 'call', 'other'),
  type: fc.constantFrom('u8', 'f64', 'i32', 'f16'),
  engine: fc.constantFrom('core.sum', 'core.scan', 'none'),
  params: fc.constant({}),
  inputs: fc.record({ values: field, counts: field }, { requiredKeys: [] }),
  outputs: fc.record({ offsets: field }, { requiredKeys: [] }),
  zeroed: fc.constant(true),
  ...Object.fromEntries(['handle', 'source', 'length', 'offset', 'sourceOffset', 'bulk'].map((name) => [name, field])),
});
const operations = fc.array(operation, { maxLength: 12 });

const wasm = await openWasm({ threads: 1 });
const other = await open();
afterAll(() => Promise.all([wasm.close(), other.close()]));

const send = async ({ transport }, message) =>
  decode(await transport.exchange(message, [new Uint8Array(8)], [new Uint8Array(8)]));

test('any list of operations gets the same verdicts on both backends', async () => {
  let accepted = 0;
  const verdicts = async (runtime, list) => (await send(runtime, encode(list))).map(({ error }) => error ?? 'done');
  await fc.assert(
    fc.asyncProperty(operations, async (list) => {
      const expected = await verdicts(wasm, list);
      expect(expected).toHaveLength(list.length);
      expect(await verdicts(other, list)).toEqual(expected);
      accepted += expected.filter((verdict) => verdict === 'done').length;
    }),
    propertySettings(10),
  );
  expect(accepted).toBeGreaterThan(50);
});

test('a truncated message is refused, and a damaged one is survived', async () => {
  await fc.assert(
    fc.asyncProperty(
      operations,
      fc.nat(),
      fc.uint8Array({ minLength: 1, maxLength: 5 }),
      async (list, place, noise) => {
        const message = new Uint8Array(encode(list));
        const at = place % message.length;
        for (const runtime of [wasm, other]) {
          expect(await send(runtime, message.subarray(0, at))).toMatchObject({ error: 'request' });
          expect(
            await send(runtime, Buffer.concat([message.subarray(0, at), noise, message.subarray(at + 1)])),
          ).toBeTypeOf('object');
        }
      },
    ),
    propertySettings(5),
  );
});

describe('an engine survives damaged parameters and arrays', () => {
  const NUMBERS = [
    (x) => x + 1,
    (x) => x - 1,
    (x) => -x,
    (x) => 3 * x,
    ...[0, 1, -1, 0.5, 1e-300, 2 ** 32, -1e300, Infinity, NaN].map((x) => () => x),
  ];

  const leavesOf = (holder) =>
    Object.keys(holder).flatMap((key) =>
      typeof holder[key] === 'object' && holder[key] ? [[holder, key], ...leavesOf(holder[key])] : [[holder, key]],
    );

  function damageParameter(params, [which, how]) {
    const leaves = leavesOf(params);
    if (leaves.length === 0) return;
    const [holder, key] = leaves[which % leaves.length];
    const value = holder[key];
    if (Array.isArray(value)) holder[key] = [[], value.slice(1), [...value, ...value]][how % 3];
    else if (typeof value === 'number') holder[key] = NUMBERS[how % NUMBERS.length](value);
    else holder[key] = typeof value === 'boolean' ? !value : null;
  }

  function damageArray(inputs, [which, how, where]) {
    const names = Object.keys(inputs).filter((name) => inputs[name].length > 0);
    if (names.length === 0) return;
    const name = names[which % names.length];
    const array = (inputs[name] = inputs[name].slice());
    const at = where % array.length;
    if (how % 5 === 0) inputs[name] = array.subarray(0, at);
    else if (how % 5 < 3 || typeof array[at] === 'bigint')
      new Uint8Array(array.buffer)[where % array.byteLength] ^= 1 + (how % 255);
    else array[at] = NUMBERS[how % NUMBERS.length](array[at]);
  }

  const draw = fc.noBias(fc.nat());
  const damages = fc.array(fc.tuple(fc.boolean(), fc.tuple(draw, draw, draw)), { minLength: 1, maxLength: 2 });

  test.each(ENGINES.filter(({ declaration }) => declaration))('$name', async (engine) => {
    const bytesOf = ({ inputs }) => Object.values(inputs).reduce((sum, array) => sum + array.byteLength, 0);
    const cases = await casesOf(engine);
    const quick = cases.filter((example) => bytesOf(example) < 300_000);
    const runtime = await open();
    const survives = async (example, list) => {
      const [params, inputs] = [structuredClone(example.params), { ...example.inputs }];
      for (const [ofParameter, choice] of list)
        (ofParameter ? damageParameter : damageArray)(ofParameter ? params : inputs, choice);
      await runtime.evaluate(engine.declaration, params, inputs).catch((error) => {
        if (error.name === 'BackendError' && !/out of memory/.test(error.message))
          throw new Error(`${error.message}\nwith ${JSON.stringify(params).slice(0, 1000)}`);
      });
      expect(await runtime.arraysHeld()).toBe(0);
    };
    const examples = quick.length > 0 ? quick : cases;
    const example = draw.map((i) => i % examples.length);
    await fc
      .assert(
        fc.asyncProperty(example, damages, (i, list) => survives(examples[i], list)),
        propertySettings(1),
      )
      .finally(() => runtime.close());
  });
});
