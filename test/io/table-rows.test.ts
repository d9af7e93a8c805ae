// Every line of a text table is a row, part of the heading or a comment, or else an error that names it.
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { fitCurve, memoryFileSystem } from '#dist/index.js';
import { findColumn, openTable } from '#dist/io/table/open.js';
import { openWasm } from '#dist/runtime/wasm/node.js';
import { propertySettings } from '../support/properties.js';

const runtime = await openWasm({ threads: 1 });
afterAll(() => runtime.close());

async function read(content, names = ['x', 'y']) {
  const table = await openTable(memoryFileSystem([['t', Buffer.from(content)]]), 't', {}, names, { runtime });
  const places = names.map((name) => findColumn(table, name));
  if (places.includes(undefined)) throw Object.assign(new Error('no such column'), { name: 'InputError' });
  return (await table.read(places, new Set())).map(({ values }) => [...values]);
}
const rowsOf = (count, row) => Array.from({ length: count }, (_, i) => row(i + 1));
const height = (i) => (10.25 + 2 * i + Math.sin(i * i)).toFixed(3);

test.each([
  ['the first 49', (i) => i < 50],
  ['the first 70', (i) => i <= 70],
  ['rows 5 to 10', (i) => i >= 5 && i <= 10],
  ['all but the last', (i) => i < 100],
])('an unused last column may be empty in %s rows', async (_, isShort) => {
  for (const separator of [' ', ',', '\t']) {
    const rows = rowsOf(100, (i) => [i, height(i), 0.5, ...(isShort(i) ? [] : [1])].join(separator));
    const text = ['x y e flag'.replaceAll(' ', separator), ...rows].join('\n');
    expect(await read(text)).toEqual([rowsOf(100, (i) => i), rowsOf(100, (i) => +height(i))]);
  }
});

const body = (row) => rowsOf(30, row).join('\n');
test.each([
  ['a long first row', `x,y\n0,1,oops\n${body((i) => `${i},${height(i)}`)}`, /line 2: it has 3 values/],
  [
    'a gap in the middle',
    `x y e flag\n${body((i) => (i === 4 ? '4 0.5 1' : `${i} ${height(i)} 0.5 1`))}`,
    /line 5: it has 3/,
  ],
  [
    'stray quotes',
    `x,y,n\n${body((i) => `${i},${height(i)},${i % 10 === 5 ? '"a' : 'b'}`)}`,
    /line 6: a quote opens here and closes only in line 16/,
  ],
  [
    'a row above the header',
    `1,2.5\nx,y\n${body((i) => `${i},${height(i)}`)}`,
    /line 1: it is a row, but stands above the header/,
  ],
  ['a damaged first row', `x,y\n1.2.3,4..5\n${body((i) => `${i},${height(i)}`)}`, /line 2: "1.2.3" in column x/],
  ['a line of totals', `n,x,y\n${body((i) => `${i},${i},${height(i)}`)}\nTotal,465,1237`, /line 32: it sums up/],
  ['zeros far into a file', `x,y\n${'1,2.5\n'.repeat(99_999)}3,4\0\0\0\n5,6`, /line 100001: it holds binary data/],
  ['FITS', 'SIMPLE  =                    T / 1 2'.padEnd(5760), /header is cut short/],
  ['Parquet', 'PAR1\x15\x04 1 2\n3 4', /the Parquet file is damaged/],
])('%s is an error', (_, content, message) => expect(read(content)).rejects.toThrow(message));

test('a quoted # starts no comment in a row, and rows may end in a separator', async () => {
  expect(await read('id,x,y\n"a",1,2\n"#2",3,4\n"# a note, resaved"\n"c",5,6')).toEqual([
    [1, 3, 5],
    [2, 4, 6],
  ]);
  expect(await read('x,y\n1,2.5,\n3,4.5,\n')).toEqual([
    [1, 3],
    [2.5, 4.5],
  ]);
});

test.each(['utf8', 'latin1', 'utf16le'])('names and numbers with other letters read in %s', async (encoding) => {
  const text = `${encoding === 'utf16le' ? '\ufeff' : ''}Länge;T (°C)\n1\u00a0234,5;2\n3;4,5\n`;
  expect(await read(Buffer.from(text, encoding), ['Länge', 'T'])).toEqual([
    [1234.5, 3],
    [2, 4.5],
  ]);
});

test('a dash of Windows-1252 is an empty cell', async () =>
  expect((await read(Buffer.from('x,y\n1,\x96\n2,3.5\n4,5\n', 'latin1')))[1]).toEqual([NaN, 3.5, 5]));

// Each leaves the values in the columns x and y as they were, or makes a line that is no row.
const DAMAGES = [
  (line, mark) => `${line}${mark}oops`,
  (line, mark) => `${line}${mark}7${mark}8`,
  (line, mark) => line.split(mark).slice(0, -1).join(mark),
  (line, mark) => line.split(mark).slice(0, 1).join(mark),
  (line, mark) => line.split(mark).slice(1).join(mark),
  (line, mark) => line.split(mark).toSpliced(1, 1).join(mark),
  (line, mark) => line.replace(mark, ''),
  (line, mark) => line.replace(new RegExp(`[^${mark}]*$`), '"$&'),
  (line) => `"${line}`,
  (line) => `${line}"`,
  (line) => `${line} ${line}`,
  (line) => line.replace(/\d/, 'l$&'),
  (line) => line.replace('.', '..'),
  (line) => `${line}\0`,
  (line) => `${line}\n`,
  (line) => `${line}\n# a note`,
  (line) => `${line}\nend of run 7`,
];

test('a damaged table gives the clean one, or an error', async () => {
  const layout = fc.record({
    mark: fc.constantFrom(',', ';', '\t', ' '),
    title: fc.constantFrom([], ['Run 7 of the day'], ['# made today', '']),
    rows: fc.integer({ min: 20, max: 60 }),
    last: fc.constantFrom('1', 'ok', '0.25'),
    // A run of rows is damaged alike, often from the first.
    damages: fc.array(
      fc.record({
        how: fc.nat(DAMAGES.length - 1),
        from: fc.oneof(fc.constant(0), fc.nat(59)),
        count: fc.constantFrom(1, 1, 2, 4),
      }),
      { minLength: 1, maxLength: 2 },
    ),
  });
  const property = fc.asyncProperty(layout, async ({ mark, title, rows, last, damages }) => {
    const clean = rowsOf(rows, (i) => [i, height(i), 0.5, last].join(mark));
    const lines = [...clean];
    for (const { how, from, count } of damages)
      for (let i = from % rows; i < Math.min((from % rows) + count, rows); i++) lines[i] = DAMAGES[how](clean[i], mark);
    const text = [...title, ['x', 'y', 'e', 'flag'].join(mark), ...lines].join('\n');
    const outcome = await read(text).catch((error) => error);
    if (outcome instanceof Error) expect(outcome.name, text).toBe('InputError');
    else expect(outcome, text).toEqual([rowsOf(rows, (i) => i), rowsOf(rows, (i) => +height(i))]);
  });
  await fc.assert(property, propertySettings(10, 2));
});

test('any text is a table or an InputError', async () => {
  const word = fc.constantFrom(
    ...'x y 1 2.5 1,234 -3e2 NA , , ; | " "" # % --- é sep=; Total'.split(' '),
    ' ',
    '\t',
    '\n',
    '\n',
    '\n',
    '\r',
  );
  const property = fc.asyncProperty(
    fc.array(word, { maxLength: 40, size: 'max' }),
    fc.boolean(),
    async (words, named) => {
      const outcome = await read(words.join(''), named ? ['x'] : ['col1']).catch((error) => error);
      if (outcome instanceof Error && outcome.name !== 'InputError') throw outcome;
    },
  );
  await fc.assert(property, propertySettings(10, 2));
});

test.each([1.1e6, 7e6])('a line of %d characters is refused', (length) => {
  const fileSystem = memoryFileSystem([['a.csv', new Uint8Array(length).fill(49)]]);
  return expect(fitCurve({ data: 'a.csv', formula: 'y ~ a', param: ['a=1'], fileSystem })).rejects.toThrow(
    /too many for a row/,
  );
});

test('the summary accounts for every line', async () => {
  const text = 'Run 7\nx,y,flag\ns,mV,\n1,2.1,1\n2,,1\n# pause\n3,6.1,3\n4,40,2\n5,10,5\n6,50,4\n';
  const { result, summary } = await fitCurve({
    data: 'a.csv',
    fileSystem: memoryFileSystem([['a.csv', Buffer.from(text)]]),
    formula: 'y ~ a + b*x',
    param: { a: 1, b: 1 },
    cut: ['flag & 1'],
    backend: 'wasm',
  });
  expect(result).toMatchObject({ points: 3, rows: { read: 6, used: 3, empty: 1, cut: 2, outside: 0 } });
  expect(summary).toContain('Rows: 6 read, 3 used; left out 1 for an empty cell, 2 by a cut');
  expect(summary).toContain('Other lines: a title in line 1; units under the header, "s mV"; 1 comment line');
});

test("the library's columns are read as a file's are", async () => {
  const line = { formula: 'y ~ a + b*x', param: { a: 1, b: 1 }, backend: 'wasm' };
  const x = [1, 2, 3, 4, 5, 6, 7];
  for (const y of [
    [3, null, 7, undefined, 11, 13.1, 15],
    ['3', '', '7', ' ', 11, 13.1, 15],
  ]) {
    const { result } = await fitCurve({ ...line, data: { x, y, unused: x.map(() => 'text') } });
    expect(result).toMatchObject({ points: 5, parameters: { b: { value: expect.closeTo(2, 1) } } });
  }
  await expect(fitCurve({ ...line, data: { x, y: x.with(2, 'oops') } })).rejects.toThrow(
    /column y, row 2 \(from 0\): "oops" is not a number/,
  );
  const { result } = await fitCurve({ ...line, data: { x, y: x, kind: [...'aabaaba'] }, cut: ["kind == 'a'"] });
  expect(result.points).toBe(5);
  await expect(
    fitCurve({ ...line, data: { x, y: x, mask: x.map(() => 2n ** 60n + 1n) }, cut: ['mask & 1'] }),
  ).rejects.toThrow(/53 bits/);
});
