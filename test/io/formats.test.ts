// The fixtures are from `bench/support/table_formats.py write FOLDER 12`, so astropy, pyarrow, h5py and uproot wrote them.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { fit, fitCurve, InputError, memoryFileSystem } from '#dist/index.js';
import { findColumn, openTable } from '#dist/io/table/open.js';
import { dataPath, describeWithData } from '../support/data.js';
import { temporaryFolder } from '../support/folders.js';
import { isobit } from '../support/processes.js';

const backend = 'wasm';
const pathOf = (name) => fileURLToPath(new URL(`fixtures/formats/${name}.gz`, import.meta.url));
const bytesOf = (name) => gunzipSync(readFileSync(pathOf(name)));
const rows = (cell) => Array.from({ length: 12 }, (_, i) => cell(i));
const COLUMNS = {
  x: rows((i) => i / 4 - 1),
  y: rows((i) => 3 + i / 2),
  n: rows((i) => i * i - 7),
  u: rows((i) => 60000 + i),
  kind: rows((i) => (i % 2 ? 'odd' : 'even')),
  gaps: rows((i) => (i % 3 === 1 ? NaN : 10 * i)),
  even: rows((i) => 1 - (i % 2)),
  pair: rows((i) => [i, 0 - i]),
  list: rows((i) => [i, i + 0.5, i + 1].slice(0, i % 4)),
  'point.b': rows((i) => 0 - i),
};

async function cellsIn(bytes, table, name) {
  const opened = await openTable(memoryFileSystem([['file', bytes]]), 'file', { table });
  const place = findColumn(opened, name);
  const [{ values, labels, offsets }] = await opened.read([place], new Set(name === 'kind' ? [place] : []));
  const cells = Array.from(values, (value) => labels?.[value] ?? value);
  return offsets ? Array.from(offsets.subarray(1), (end, row) => cells.slice(offsets[row], end)) : cells;
}

const ASTROPY = 'binary.fits spaces.ecsv commas.ecsv ipac.tbl aas.mrt records.h5 tabledata.vot binary.vot binary2.vot';

test.each([
  ...ASTROPY.split(' ').map((file) => [file, 'x y n u kind gaps']),
  ['two.fits', 'x even pair list', 'lists'],
  ['two.fits', 'x y kind', '2'],
  ['snappy.parquet', 'x y n u kind gaps list point.b'],
  ['zstd.parquet', 'x kind list'],
  ['group.h5', 'x y n u kind pair'],
  ['tree.root', 'x y n u list'],
  ['rntuple.root', 'x y n u list'],
])('%s holds %s', async (file, names, table?) => {
  for (const name of names.split(' ')) expect(await cellsIn(bytesOf(file), table, name), name).toEqual(COLUMNS[name]);
});

test.each([
  ['two.fits', 'lists', 'x', 3 * 2880 + 1],
  ['zstd.parquet', undefined, 'x', 60],
  ['rntuple.root', undefined, 'x', -1],
])('damage to %s is refused or harmless, and a short file is refused', async (file, table, name, place) => {
  const whole = bytesOf(file);
  await expect(cellsIn(whole.subarray(0, whole.length >> 2), table, name)).rejects.toThrow(InputError);
  if (place < 0) return;
  const damaged = Uint8Array.from(whole);
  damaged[place] ^= 16;
  await expect(cellsIn(damaged, table, name)).rejects.toThrow(/checksum|DATASUM/);
});

test('a file of several tables says which it has', () =>
  expect(cellsIn(bytesOf('two.fits'), undefined, 'x')).rejects.toThrow('give --table, as one of LISTS, TEXT'));

test('a value that has slipped out of a fixed-width column is an error', async () => {
  const text = '|  x|  y|\n| int| int|\n  1   2\n  2  -13456\n';
  await expect(cellsIn(Buffer.from(text), undefined, 'y')).rejects.toThrow(/line 4: y is not within/);
});

test("R's names of rows are a column without a name", async () => {
  for (const gap of [' ', '\t']) {
    const text = ['"x" "y" "kind"', '"7" 1 5 "a"', '"8" 2 6 "b"', '"9" 3 7 "a"', ''].join('\n').replaceAll(' ', gap);
    expect(await cellsIn(Buffer.from(text), undefined, 'x')).toEqual([1, 2, 3]);
  }
});

test('the command line reads files of every format as one table', async () => {
  const files = ['binary.fits', 'snappy.parquet', 'records.h5', 'binary2.vot', 'rntuple.root', 'aas.mrt'].map(pathOf);
  const flags = ['--formula', 'y ~ a + b*x', '--param', 'a=0', '--param', 'b=0', '--sigma', '1', '--cut', 'file != 1'];
  const { stdout, stderr } = await isobit(['curve', ...files, ...flags, '--json', '--backend', backend], {
    cwd: temporaryFolder(),
  });
  expect(stdout, stderr).not.toBe('');
  const { rows, parameters } = JSON.parse(stdout);
  expect(rows).toMatchObject({ read: 72, used: 60 });
  expect([parameters.a.value, parameters.b.value]).toEqual([expect.closeTo(5, 6), expect.closeTo(2, 6)]);
});

/** The rows that have a value, and their mean. */
async function meanOf(formula, options = {}, data = pathOf('tree.root')) {
  const { result } = await fitCurve({
    data,
    formula: `${formula} ~ a`,
    param: { a: 0 },
    sigma: '1',
    backend,
    ...options,
  });
  return [result.points, result.parameters.a.value];
}

test.each([
  ['list[1]', (list) => list[1]],
  ['list[-1]', (list) => list.at(-1)],
  ['list[list > 5.2][0]', (list) => list.find((value) => value > 5.2)],
  ['sum(list[list < 7] * x)', (list, x) => list.reduce((all, value) => all + (value < 7 ? value * x : 0), 0)],
  ['count(list > list[0]) + length(list)', (list) => list.filter((value) => value > list[0]).length + list.length],
  ['max(list) - mean(list)', (list) => (list.length > 0 ? (list.length - 1) / 4 : undefined)],
  ['if(any(list > 9), min(list), 0)', (list) => (list.some((value) => value > 9) ? list[0] : 0)],
])('%s of a column of lists', async (formula, expected) => {
  const values = COLUMNS.list.map((list, i) => expected(list, COLUMNS.x[i])).filter((value) => value !== undefined);
  expect(await meanOf(formula)).toEqual([
    values.length,
    expect.closeTo(values.reduce((a, b) => a + b) / values.length, 6),
  ]);
});

test('a whole list is no number, and a cut may ask for an element that some rows lack', async () => {
  await expect(meanOf('list')).rejects.toThrow(/list holds a list in each row/);
  expect((await meanOf('x', { cut: ['length(list) == 0 || list[2] > 5'] }))[0]).toBe(5);
});

test('a TH1 is fitted in its own bins, and a TH2 along either axis', async () => {
  const options = { data: pathOf('histograms.root'), backend };
  const pdf = 'add(a, step(x, 2, side=below), b, step(x, 2))';
  const { result } = await fit({ ...options, table: 'line', pdf, param: { a: 50, b: 50 } });
  expect([result.parameters.a.value, result.parameters.b.value]).toEqual([
    expect.closeTo(82, 1),
    expect.closeTo(201, 1),
  ]);
  const along = await fit({
    ...options,
    table: 'plane',
    pdf: 'add(f, step(y, 20), step(y, 20, side=below))',
    param: { f: 0.5 },
  });
  expect(along.result.parameters.f.value).toBeCloseTo(9 / 21, 3);
});

describeWithData('files that ROOT wrote, beside uproot', () => {
  const cells = (file, table, name) => cellsIn(readFileSync(dataPath('fits', 'root-kinds', file)), table, name);
  test('packed floats', async () => {
    expect((await cells('uproot-double32-float16.root', undefined, 'double32_32'))[1]).toBeCloseTo(-1.5, 8);
    expect((await cells('uproot-double32-float16.root', undefined, 'float16_10'))[0]).toBeCloseTo(-2.0025098, 6);
  });
  test('split branches that share the names of leaves', async () => {
    const read = (name) => cells('uproot-issue-513.root', 'TrkAnaNeg/trkana', name);
    expect((await read('demc._opos.fCoordinates.fX'))[0]).toBeCloseTo(-24.909077, 5);
    await expect(read('mom')).rejects.toThrow(/could be deent.mom or demid.mom/);
  });
  test("NanoAOD's lists are as long as their counter says", async () => {
    const data = dataPath('fits', 'root-kinds', 'nanoAOD_2015_CMS_Open_Data_ttbar.root');
    expect(await meanOf('abs(length(Jet_pt) - nJet)', {}, data)).toEqual([200, 0]);
  });
});
