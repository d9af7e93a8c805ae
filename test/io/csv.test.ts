import fc from 'fast-check';
import { expect, test } from 'vitest';
import { csvOfColumns, csvText } from '#dist/io/csv.js';

const textOf = (...tables) => new TextDecoder().decode(csvOfColumns(...tables));

test('numbers are written as JavaScript writes them, rounded if asked', () => {
  const number = fc.oneof(
    fc.double(),
    fc.double({ min: -3e6, max: 3e6 }),
    fc.integer(),
    fc.integer({ min: -2e4, max: 2e4 }).map((n) => n / 1000),
  );
  fc.assert(
    fc.property(fc.array(number), (values) => {
      const rows = values.map((value) => [value, Math.round(value * 1000) / 1000]);
      expect(
        textOf([
          ['whole', values],
          ['rounded', values, 3],
        ]),
      ).toBe(csvText(['whole', 'rounded'], rows));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('further tables go on below the first, and names stay text', () => {
  const long = Float64Array.from({ length: 5000 }, (_, i) => i);
  expect(textOf([['=a,b', long]], [['=a,b', [7]]])).toBe(`"'=a,b"\n${long.join('\n')}\n7\n`);
});
