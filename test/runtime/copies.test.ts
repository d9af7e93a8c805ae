import { expect, test } from 'vitest';
import { Mirror, gatherInto } from '#dist/runtime/copies.js';
import { useRuntime } from '../support/runtime';

const backends = [useRuntime(1), useRuntime(1)];

test('an array longer than one piece is gathered whole, in records of three', async () => {
  const length = 3 * 2_200_000;
  const held = await Promise.all(
    backends.map(async ({ runtime }, k) => [runtime, await runtime.upload('u8', new Uint8Array(length).fill(k + 1))]),
  );
  await gatherInto(held[0], held.slice(1), (into, from) => {
    for (let at = 0; at < into.length; at += 3) into[at] += from[at];
  });
  const gathered = await held[0][0].read(held[0][1]);
  expect(gathered.findIndex((value, i) => value !== (i % 3 ? 1 : 3))).toBe(-1);
  for (const [runtime, array] of held) runtime.free(array);
});

test('a mirror copies once, keeps the order, and gives no further device an empty run', async () => {
  const runtimes = backends.map(({ runtime }) => runtime);
  const [mirror, table] = [new Mirror(runtimes), await runtimes[0].upload('i32', Int32Array.of(10, 11, 12))];
  const lookUp = (items) =>
    mirror.split(items, { table }, 0, async (runtime, some, own) => {
      const values = await runtime.read(own.table);
      return some.map((i) => values[i]);
    });
  expect([await lookUp([]), await lookUp([1]), await runtimes[1].arraysHeld()]).toEqual([[[]], [[11]], 0]);
  expect(await lookUp([2, 0, 1])).toEqual([[12, 10], [11]]);
  expect([await lookUp([0, 2]), await runtimes[1].arraysHeld()]).toEqual([[[10], [12]], 1]);
  mirror.free(table);
  for (const runtime of runtimes) expect(await runtime.arraysHeld()).toBe(0);
});
