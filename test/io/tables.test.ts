import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { memoryFileSystem } from '#dist/index.js';
import { csvText } from '#dist/io/csv.js';
import { npyHeaderBytes } from '#dist/io/table/npy-header.js';
import { npyBytes, npyRows } from '#dist/io/table/npy.js';
import { findColumn, openTable } from '#dist/io/table/open.js';
import { range } from '#dist/numeric/linalg.js';
import { Random } from '#dist/numeric/random.js';
import { openWasm } from '#dist/runtime/wasm/node.js';
import { dataPath, describeWithData, readReference } from '../support/data.js';

const runtime = await openWasm({ threads: 2 });
afterAll(() => runtime.close());
const open = (content, names, options = {}, context = { runtime }) =>
  openTable(memoryFileSystem([['t', Buffer.from(content)]]), 't', options, names, context);

async function read(content, names = ['x', 'y'], options = {}) {
  const table = await open(content, names, options);
  const columns = await table.read(
    names.map((name) => findColumn(table, name)),
    new Set(),
  );
  return columns.map(({ values }) => [...values]);
}
const CLEAN = [
  [1.5, -2, 3000],
  [0.25, 5, 6],
];

test.each([
  ['commas', 'x,y\n1.5,0.25\n-2,5\n3e3,6'],
  ['semicolons and decimal commas', '\uFEFFsep=;\r\nx;y;\r\n1,5;0,25;\r\n−2;5;\r\n3.000,0;6;\r\n;;\r\n'],
  ['tabs, a title and units', 'Run 7\tby day\n\nx\ty\ns\tmV\n1.5\t0.25\n-2\t5\n3000\t6\n'],
  ['spaces under a commented header', '# made today\n# x y\n 1.5   0.25\n# pause\n-2 5 # odd\n3.0D3 6\n'],
  ['spaces and decimal commas', 'x y\n1,5 0,25\n-2 5\n3000 6\n'],
  ['quotes', '"note","X (s)","Y"\n"a, ""b""\nc","1.5",0.25\n,"-2",5\nd,"3,000.0",6\n'],
  ['joined files', 'x,y\n1.5,0.25\nx,y\n-2,5\n3000,6\n'],
  ['a Markdown table', '| x | y |\n|---|---|\n| 1.5 | 0.25 |\n| -2 | 5 |\n| 3000 | 6 |\n'],
  ['a preamble with numbers', 'Gain,20\nBias,5\nx,y\n1.5,0.25\n-2,5\n3000,6\n'],
  ['gzip and UTF-16', gzipSync(Buffer.from('\uFEFFx\ty\n1.5\t0.25\n-2\t5\n3000\t6\n', 'utf16le'))],
  [
    'NumPy records',
    Buffer.concat([
      npyHeaderBytes([CLEAN[0].length], ['x', 'y']),
      npyRows([0, 1].map((j) => Float64Array.from(CLEAN[j]))),
    ]),
  ],
])('%s', async (_, content) => expect(await read(content)).toEqual(CLEAN));

test('without a header, columns go by number or by --columns', async () => {
  expect(await read('1.5 0.25\n-2 5\n3000 6\n', ['col1', 'col2'])).toEqual(CLEAN);
  expect(
    await read(npyBytes(Float64Array.of(1.5, 0.25, -2, 5, 3000, 6), [3, 2]), ['x', 'y'], { columns: 'x,y' }),
  ).toEqual(CLEAN);
});

test('one column with decimal commas, and empty cells', async () => {
  expect(await read('x\n1,5\n2,25\n', ['x'])).toEqual([[1.5, 2.25]]);
  expect(await read('x,y\n1,\n2,NA\n#DIV/0!,3\n4,5\n')).toEqual([
    [1, 2, NaN, 4],
    [NaN, NaN, 3, 5],
  ]);
});

test.each([
  ['x,y\n1,oops\n2,3\n4,5\n', /t, line 2: "oops" in column y/],
  ['x y\n1 2\n3\n4 5\n', /line 3: it has 1 values where other rows have 2/],
  ['x\ty\n1,234\t2\n5,678\t3\n', /"1,234" could have a decimal mark or a mark of thousands/],
  ['1,5\n2,25\n', /could be two numbers or one/],
  ['x,y,x\n1,2,3\n', /could be column 1 or 3/],
  ['a title\n', /no rows of numbers/],
])('%j is refused', (content, message) => expect(read(content)).rejects.toThrow(message));

test('text that a spreadsheet would run stays text', () => {
  expect(csvText(['=1+1', 'a,b'], [[-1, '@x']])).toBe(`'=1+1,"a,b"\n-1,'@x\n`);
});

describeWithData('ROOT', () => {
  const path = dataPath('fits', 'cms-z-mumu-root', 'uproot-Zmumu.root');

  test("every branch has uproot's sum", async () => {
    const { branch_sums: sums, branches } = readReference('fits', 'cms-z-mumu-root');
    const table = await openTable(nodeFileSystem, path);
    expect(table.names).toEqual(Object.keys(branches));
    const columns = await table.read(
      Object.keys(sums).map((name) => findColumn(table, name)),
      new Set(),
    );
    Object.values(sums).forEach((sum, j) => expect(columns[j].values.reduce((a, b) => a + b) / sum).toBeCloseTo(1, 10));
  });

  test('a truncated file is refused', () =>
    expect(read(readFileSync(path).subarray(0, 100_000), ['M'])).rejects.toMatchObject({ name: 'InputError' }));
});

test('plain numbers are rounded as Number rounds them', async () => {
  const random = new Random(5);
  const digits = (count) => Array.from({ length: count }, () => random.integer(10)).join('');
  const cells = Array.from({ length: 8000 }, (_, i) => {
    const x = random.normal() * 10 ** (random.integer(16) - 8);
    const long = `${digits(1 + random.integer(9))}.${digits(random.integer(15))}e${random.integer(i % 8 ? 60 : 600) - (i % 8 ? 30 : 300)}`;
    return [String(x), x.toExponential(18), x.toFixed(i % 3 ? 5 : 25), long][(i + 3) % 4];
  });
  // Ties, and their neighbours.
  cells.push(
    '9007199254740993',
    '9007199254740995',
    '4503599627370496.5',
    '4503599627370497.5',
    '4503599627370496.501',
  );
  cells.push('-0', '+.5', '5.', '1e400', '4.9e-324', '0.000000000000000000000000001', '1E+22', '1e23');
  expect(await read(`x\n${cells.join('\n')}`, ['x'])).toEqual([cells.map(Number)]);
});

test.each(['\n', '\r\n', '\r'])('a table of many pieces, with %j and a long preamble, keeps its lines', async (end) => {
  const row = (i) => (i % 3 ? `${'n'.repeat(240)},${i},k${i % 2}` : `"${'a'.repeat(250)}${end}b", ${i} ,"k${i % 2}"`);
  const lines = [
    ...Array(3000).fill(`# ${'-'.repeat(30)}`),
    'note,x,kind',
    ...range(24_000).map(row),
    '#,1,k0',
    'z,-1,',
  ];
  const table = await open(lines.join(end), ['x']);
  const [x, kind] = await table.read([1, 2], new Set([2]));
  expect(x.values.filter((value, i) => value !== i)).toEqual(Float64Array.of(-1));
  expect(kind.values.filter((code, i) => kind.labels[code] !== `k${i % 2}`)).toEqual(Float64Array.of(NaN));
  expect([0, 23_999, 24_000].map(table.place)).toEqual(['line 3002', 'line 35001', 'line 35003']);
});

test.each([',', ';', '\t', ' '])('with %j, the engine and the general reader agree on odd rows', async (separator) => {
  const random = new Random(7);
  const pick = (list) => list[random.integer(list.length)];
  const odd = [
    '',
    'NA',
    ' 3 ',
    '"4"',
    '+.5e1',
    '1e',
    '1d2',
    '# x',
    '%',
    '-',
    '"a""b"',
    '"a',
    'é',
    '1,5',
    '2 3',
    '"q" ',
  ];
  const outcome = async (text, context) => {
    const table = await open(text, ['x'], {}, context);
    const columns = await table.read([1, 2], new Set([2]));
    return [columns, table.place(columns[0].values.length - 1)];
  };
  for (let round = 0; round < 60; round++) {
    const row = (isOdd) =>
      ['a', random.integer(9), 'k', 7].map((cell) => (isOdd && random.integer(3) === 0 ? pick(odd) : cell));
    const text = [['n', 'x', 'k', 'z'], ...range(9).map((i) => row(i === 6))]
      .map((cells) => cells.join(separator))
      .join('\n');
    expect(await outcome(text, { runtime }).catch(String), text).toEqual(await outcome(text, {}).catch(String));
  }
});
