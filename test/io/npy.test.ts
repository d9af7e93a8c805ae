// Headers as numpy.save writes them, and as numpy.lib.format allows them.
import { expect, test } from 'vitest';
import { memorySource } from '#dist/base/source.js';
import { readNpyMask } from '#dist/diffraction/images/formats/npy.js';
import { npyHeaderBytes } from '#dist/io/table/npy-header.js';
import { npyBytes, npyRows, npyTable } from '#dist/io/table/npy.js';

function npy(header, hex, version = 1) {
  const length = Buffer.alloc(version === 1 ? 2 : 4);
  length.writeUIntLE(Buffer.byteLength(header), 0, length.length);
  const parts = [Buffer.from('\x93NUMPY', 'latin1'), Buffer.of(version, 0), length, Buffer.from(header)];
  return Buffer.concat([...parts, Buffer.from(hex.replaceAll(' ', ''), 'hex')]);
}
const header = (descr, shape, order = 'False') => `{'descr': ${descr}, 'fortran_order': ${order}, 'shape': ${shape}, }`;

async function read(bytes, names?) {
  const table = await npyTable(memorySource('t', bytes));
  const wanted = names ?? table.names;
  const columns = await table.read(
    wanted.map((name) => table.names.indexOf(name)),
    new Set(),
  );
  return Object.fromEntries(wanted.map((name, j) => [name, [...columns[j].values]]));
}

test.each([
  [
    'half precision',
    npy(header("'>f2'", '(4,)'), '3e00 8001 7bff fc00'),
    { col1: [1.5, -(2 ** -24), 65504, -Infinity] },
  ],
  ['Fortran order', npy(header("'|i1'", '(2, 2)', 'True'), '01 02 03 ff'), { col1: [1, 2], col2: [3, -1] }],
  ['keys in any order', npy(`{"shape":(1L,),"descr":"u1","fortran_order":False}`, '07', 2), { col1: [7] }],
  [
    'padding, titles, escapes, lists and nested records',
    npy(
      header(`[(('T', "it's\\\\"), '|u1'), ('', '|V1'), ('p', '<i2', (2,)), ('ψ', [('x', '|b1')])]`, '(1,)'),
      '05 aa 0100 feff 01',
      3,
    ),
    { "it's\\": [5], 'p[0]': [1], 'p[1]': [-2], 'ψ.x': [1] },
  ],
])('%s', async (_, bytes, columns) => expect(await read(bytes)).toEqual(columns));

test('a field that is no number spoils only itself', async () => {
  const bytes = npy(header("[('t', '<M8[ns]'), ('x', '|u1')]", '(1,)'), '0000000000000000 09');
  expect(await read(bytes, ['x'])).toEqual({ x: [9] });
  await expect(read(bytes)).rejects.toThrow("column t holds '<M8[ns]'");
});

test.each([
  [/Python objects/, npy(header("'|O'", '(1,)'), '0000000000000000')],
  [/only 1.0 to 3.0/, npy(header("'|u1'", '(1,)'), '00', 4)],
  [/header is damaged/, npy("{'descr': '|u1', 'shape': (1,)}", '00')],
  [/one or two dimensions/, npy(header("'|u1'", '()'), '00')],
  [/truncated/, npyBytes(new Float64Array(8), [4, 2]).subarray(0, 150)],
])('%s', (message, bytes) => expect(read(bytes)).rejects.toThrow(message));

test('any name is written and read back', async () => {
  const name = "ψ's\\\n";
  const file = Buffer.concat([npyHeaderBytes([2], [name]), npyRows([Float64Array.of(2, NaN)])]);
  expect(await read(file)).toEqual({ [name]: [2, NaN] });
});

test("a mask's −0 is zero, and its header may be long", async () => {
  const bytes = npy(header("'>f2'", '(2, 2)', 'True').padEnd(70_000), '8000 3c00 0000 0000', 2);
  expect([...(await readNpyMask(memorySource('m', bytes))).mask]).toEqual([0, 0, 1, 0]);
});
