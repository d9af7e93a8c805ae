import fc from 'fast-check';
import { expect, test } from 'vitest';
import { csvOfColumns, csvText } from '#dist/io/csv.js';
import { Random } from '#dist/numeric/random.js';
import { useRuntime } from '../support/runtime.js';

const backend = useRuntime();
const textOf = async (...tables) => new TextDecoder().decode(await csvOfColumns(backend.runtime, ...tables));
const cellsOf = async (values) => (await textOf([['x', values]])).split('\n').slice(1, -1);

test('numbers are written as JavaScript writes them, rounded if asked', async () => {
  const number = fc.oneof(
    fc.double({ min: -4e12, max: 4e12 }),
    fc.double({ min: -3e6, max: 3e6 }),
    fc.integer(),
    fc.integer({ min: -2e5, max: 2e5 }).map((n) => n / 10_000),
    fc.constantFrom(NaN, Infinity, -Infinity),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(number), async (values) => {
      const rows = values.map((value) => [value, Math.round(value * 1000) / 1000]);
      expect(
        await textOf([
          ['whole', values],
          ['rounded', values, 3],
        ]),
      ).toBe(csvText(['whole', 'rounded'], rows));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('a number of any size reads back, and has the fewest digits unless those lie on a tie', async () => {
  const random = new Random(1);
  const anyBits = new Float64Array(Uint8Array.from({ length: 8e5 }, () => random.integer(256)).buffer);
  const powers = [
    ...Array.from({ length: 2098 }, (_, i) => 2 ** (i - 1074)),
    ...Array.from({ length: 632 }, (_, i) => Number(`1e${i - 323}`)),
  ].flatMap((power) => [power, power * (1 + 2 ** -52), power * (1 - 2 ** -53)]);
  const values = [...anyBits.filter(Number.isFinite), ...powers, Number.MAX_VALUE];
  const cells = await cellsOf(values);
  expect(values.filter((value, i) => Number(cells[i]) !== value)).toEqual([]);
  // Only whole numbers have a short decimal halfway to their neighbour.
  const mayTie = (value) => Math.abs(value) >= 2 ** 53 && Math.abs(value) < 1e25;
  expect(values.filter((value, i) => !mayTie(value) && cells[i] !== String(value))).toEqual([]);
  expect(await cellsOf([1e21, 1e22, 1e23])).toEqual(['1e+21', '1e+22', '9.999999999999999e+22']);
});

test('further tables go on below the first, and names stay text', async () => {
  const long = Float64Array.from({ length: 300_001 }, (_, i) => i);
  expect(await textOf([['=a,b', long]], [['=a,b', [7]]])).toBe(`"'=a,b"\n${long.join('\n')}\n7\n`);
});
