import { expect, test } from 'vitest';
import { mergedHeader, writeMtz } from '#dist/crystal/mtz-writer.js';
import { readMtz } from '#dist/crystal/mtz.js';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { memoryFileSystem, readCcp4, readReflections, validate, writeCcp4, writePdb } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { emptyData, encode, globule, mtzOf } from './support.js';

const random = new Random(1);
const empty = await emptyData([30, 30, 40, 90, 90, 120], 'P 31', 3);
const data = { ...empty, fObs: empty.fObs.map(() => Math.round(random.uniform(100, 900))) };
const { fObs, sigma, free, count } = data;
const measured = { 'F:F': fObs, 'SIGF:Q': sigma };
const read = (columns, options, source = data) => readReflections(mtzOf(source, columns), 'x.mtz', options);
const rowsOf = ({ hkl, fObs, free }) => ({ hkl, fObs, free });

test('calculated columns are never used, even when named or when there are no others', async () => {
  const calculated = {
    'FC:F': sigma,
    'PHIC:P': sigma,
    'FWT:F': sigma,
    'F-model:F': sigma,
    'FX:F': sigma,
    'PHX:P': sigma,
  };
  expect(await read({ ...calculated, ...measured })).toMatchObject({ columns: ['F', 'SIGF'], fObs, notes: [] });
  await expect(read(calculated)).rejects.toThrow(/no measured amplitudes/);
  await expect(read({ ...calculated, ...measured }, { columns: 'FC' })).rejects.toThrow(/FC is a calculated column/);
});

test('the indices may be any columns, in any order', async () => {
  const labels = ['F:F', 'SIGF:Q', 'L:H', 'H:H', 'K:H'].map((key) => key.split(':'));
  const rows = [...fObs].flatMap((f, r) => [f, sigma[r], data.hkl[3 * r + 2], data.hkl[3 * r], data.hkl[3 * r + 1]]);
  const bytes = writeMtz(mergedHeader('', data, labels), Float32Array.from(rows));
  expect(await readReflections(bytes, 'x.mtz')).toMatchObject({ hkl: data.hkl, fObs });
});

test.each([
  ['no flags', NaN],
  ['working flags', 1],
  ['the free flag as padding', 0],
])('a free set that ends early, with %s beyond, is extended', async (_, beyond) => {
  const large = await emptyData([60, 60, 70, 90, 90, 120], 'P 31', 3);
  const isInner = (r) => large.s2[r] < 1 / 16;
  const flags = (r) => (isInner(r) ? r % 5 : beyond);
  const found = await read({ 'F:F': () => 9, 'SIGF:Q': () => 1, 'FREE:I': flags }, {}, large);
  const outer = found.free.filter((_, r) => !isInner(r));
  expect(found.free.every((flag, r) => !isInner(r) || flag === Number(r % 5 === 0))).toBe(true);
  expect(Math.abs(outer.filter(Boolean).length / outer.length - 0.2)).toBeLessThan(0.04);
  expect(found.notes).toEqual([expect.stringMatching(/ends at 4\.\d\d Å, so it was extended/)]);
});

test('a free set in thin shells is left as it is', async () => {
  const isFree = (r) => Math.floor(20 * data.s2[r] * 9) % 5 === 2;
  const found = await read({ ...measured, 'FREE:I': (r) => Number(!isFree(r)) });
  expect([found.notes, found.free]).toEqual([[], found.free.map((_, r) => Number(isFree(r)))]);
});

test("maps.mtz keeps the data's intensities, mates and wavelength, with the mates changed where the indices are", async () => {
  const inverted = { ...data, hkl: data.hkl.map((index, at) => (Math.floor(at / 3) % 2 ? -index : index)) };
  const columns = {
    ...{ 'IMEAN:J': (r) => fObs[r] ** 2, 'SIGIMEAN:Q': () => 9, 'DANO:D': (r) => r, 'FC:F': fObs, 'PHIC:P': fObs },
    ...{ 'I(+):K': (r) => r, 'SIGI(+):M': () => 1, 'I(-):K': (r) => -r, 'SIGI(-):M': () => 2 },
  };
  const fileSystem = memoryFileSystem([
    ['model', encode(writePdb(globule(1, 9)))],
    ['data', mtzOf(inverted, columns)],
  ]);
  const { files } = await validate({
    model: 'model',
    data: 'data',
    fileSystem,
    backend: 'wasm',
    threads: 1,
    mapExtent: 'none',
  });
  const mtz = await readMtz(files['maps.mtz'], 'maps.mtz');
  const labels = mtz.columns.map(({ label }) => label);
  expect(labels.slice(14)).toEqual(['IMEAN', 'SIGIMEAN', 'DANO', 'I(+)', 'SIGI(+)', 'I(-)', 'SIGI(-)']);
  expect(mtz.datasets.at(-1).wavelength).toBe(1);
  const row = (r) => [...mtz.data.subarray(r * labels.length + 14, (r + 1) * labels.length)];
  expect([row(100), row(101)]).toEqual([
    [fObs[100] ** 2, 9, 100, 100, 1, -100, 2],
    [fObs[101] ** 2, 9, -101, -101, 2, 101, 1],
  ]);
});

test('of several data sets the first is used, with a note, unless another is named', async () => {
  const columns = { ...measured, 'F2:F': (r) => 2 * fObs[r], 'SIGF2:Q': sigma, 'T:I': free };
  expect((await read(columns)).notes).toEqual([expect.stringContaining('also has F2')]);
  expect(await read(columns, { columns: 'f2,SIGF2,T' })).toMatchObject({ fObs: fObs.map((f) => 2 * f), free });
  await expect(read(columns, { columns: 'FP' })).rejects.toThrow(/no column 'FP'. It has F, SIGF, F2/);
});

test("data sets may share labels, and each has its own crystal's cell", async () => {
  const soaked = [30.6, 30.6, 41, 90, 90, 120];
  const types = ['H:H', 'K:H', 'L:H', 'F:F', 'SIGF:Q', 'F:F', 'SIGF:Q'].map((key) => key.split(':'));
  const header = mergedHeader('', data, types);
  header.datasets.push({ id: 2, name: 'soak', cell: soaked, wavelength: 1 });
  header.columns.slice(5).forEach((column) => (column.dataset = 2));
  const rows = [...fObs].flatMap((f, r) => [...data.hkl.subarray(3 * r, 3 * r + 3), f, 1, 2 * f, 3]);
  const bytes = writeMtz(header, Float32Array.from(rows));
  const [native, soak] = await Promise.all(
    [{}, { columns: 'soak/F' }].map((options) => readReflections(bytes, 'x', options)),
  );
  expect(native).toMatchObject({
    cell: data.cell,
    fObs,
    notes: [expect.stringContaining('also has soak/F; isobit/F is used')],
  });
  expect(soak).toMatchObject({ cell: soaked, fObs: fObs.map((f) => 2 * f), sigma: fObs.map(() => 3) });
});

test("an MTZ file with a VAX's numbers is refused", async () => {
  const bytes = mtzOf(data, measured);
  bytes.set([0x22, 0x41], 8);
  await expect(readReflections(bytes, 'x')).rejects.toThrow(/format of a VAX/);
});

test('Friedel mates give the mean of those present', async () => {
  const mates = {
    'F(+):G': (r) => (r % 3 ? fObs[r] + 5 : NaN),
    'SIGF(+):L': sigma,
    'F(-):G': (r) => fObs[r] - (r % 3 ? 5 : 0),
    'SIGF(-):L': sigma,
  };
  expect((await read(mates)).fObs).toEqual(fObs);
});

test('strong intensities give their square roots', async () => {
  const found = await read({ 'IMEAN:J': (r) => fObs[r] ** 2, 'SIGIMEAN:Q': () => 100 });
  expect(Math.max(...found.fObs.map((f, r) => Math.abs(f / fObs[r] - 1)))).toBeLessThan(1e-3);
});

test("weak intensities give French and Wilson's posterior, and very negative ones are dropped", async () => {
  // Friedel's law makes the reflections of one zone centric in P 2. Every shell has a mean intensity of about 3.
  const large = await emptyData([60, 50, 70, 90, 100, 90], 'P 2', 3);
  const intensities = [-3, -1, 0, 1, 4, 17];
  const intensityOf = (r) => (r === 500 ? -4.5 : intensities[r % 6]);
  const found = await read({ 'IMEAN:J': intensityOf, 'SIGIMEAN:Q': () => 1 }, {}, large);
  expect(found.count).toBe(large.count - 1);
  for (const centric of [0, 1])
    for (const [n, intensity] of intensities.entries()) {
      const row = large.s2.findIndex(
        (s2, r) => r > 500 && s2 > 0.05 && r % 6 === n && large.centric[r] === centric && large.epsilon[r] === 1,
      );
      const sums = [0, 0, 0];
      for (let f = 5e-4; f < 8; f += 1e-3) {
        const weight = Math.exp(-((f * f - intensity) ** 2) / 2 - (f * f) / (3 * (1 + centric))) * (centric ? 1 : f);
        sums.forEach((_, power) => (sums[power] += weight * f ** power));
      }
      const mean = sums[1] / sums[0];
      // A shell's mean is off by up to 15%, which moves h by 0.05 and the amplitude by up to 0.015.
      expect(Math.abs(found.fObs[row - 1] - mean)).toBeLessThan(0.015);
      expect(Math.abs(found.sigma[row - 1] - Math.sqrt(sums[2] / sums[0] - mean * mean))).toBeLessThan(0.015);
    }
});

test.each([
  ['CCP4', (r) => (free[r] ? 0 : 1 + (r % 19)), 0],
  ['CCP4 with unflagged rows', (r) => (free[r] ? 0 : (r % 19) - 1 || 5), 0],
  ['Phenix', free, 1],
  ['reversed', (r) => 1 - free[r], 0],
  ['a flag on the free rows alone', (r) => (free[r] ? 1 : NaN), 1],
  ['a 0 on the free rows alone', (r) => (free[r] ? 0 : NaN), 0],
  ['SHELX', (r) => 1 - 2 * free[r], -1],
])('the free set is found in the convention: %s', async (_, flags, flag) => {
  expect(await read({ ...measured, 'R-free-flags:I': flags })).toMatchObject({ free, freeSet: { flag } });
});

test('the free set can be chosen or dropped, and a column that marks none is said to', async () => {
  const columns = { ...measured, 'FreeR_flag:I': (r) => r % 10 };
  expect((await read(columns, { freeFlag: 3 })).free).toEqual(free.map((_, r) => r % 10 === 3));
  expect((await read(columns, { freeColumn: 'none' })).freeSet).toBeUndefined();
  await expect(read(columns, { freeFlag: 11 })).rejects.toThrow(/which is no free set/);
  expect((await read({ ...measured, 'FREE:I': () => 0 })).notes).toEqual([
    expect.stringContaining('marks no free set'),
  ]);
});

test('symmetry mates in a merged file are averaged, whatever their order', async () => {
  // Each reflection again as the Friedel mate of its image under the three-fold, in reverse order.
  const mates = [...fObs.keys()]
    .reverse()
    .flatMap((r) => [-data.hkl[3 * r + 1], data.hkl[3 * r] + data.hkl[3 * r + 1], -data.hkl[3 * r + 2]]);
  const row = (r) => (r < count ? count - 1 - r : r - count);
  const columns = {
    'F:F': (r) => fObs[row(r)] + (r < count ? 8 : -8),
    'SIGF:Q': () => 2,
    'FREE:I': (r) => free[row(r)],
  };
  const found = await read(columns, {}, { ...data, hkl: [...mates, ...data.hkl] });
  expect(rowsOf(found)).toEqual(rowsOf(data));
  expect(found.notes).toEqual([expect.stringContaining(`${count} rows repeat`)]);
});

test('a structure-factor mmCIF gives the same rows, and may leave its cell to the model', async () => {
  const loop = `loop_ ${'index_h index_k index_l status F_calc F_meas_au F_meas_sigma_au'.replace(/\w+/g, '_refln.$&')}
    ${Array.from(fObs, (f, r) => `${data.hkl.slice(3 * r, 3 * r + 3).join(' ')} ${free[r] ? 'f' : 'o'} 7 ${f} 1`).join('\n')}
    40 0 0 x 7 ? ?`;
  const model = { name: 'm.pdb', cell: data.cell, spaceGroup: 'P 31' };
  expect(rowsOf(await readReflections(encode(`data_x\n${loop}`), 'x.cif', {}, model))).toEqual(rowsOf(data));
  await expect(readReflections(encode(`data_x\n${loop}`), 'x.cif')).rejects.toThrow(/x.cif gives no unit cell/);
});

test('unmerged data, a wrong group and empty limits are refused', async () => {
  await expect(read({ ...measured, 'BATCH:B': () => 1 })).rejects.toThrow(/unmerged. Run `isobit merge`/);
  await expect(read(measured, { spaceGroup: 'P 4' })).rejects.toThrow(/does not have the symmetry of P 4/);
  await expect(read(measured, { dMax: 2 })).rejects.toThrow(/no measured reflections within/);
});

test('a CCP4 map is read back, also with its axes in another order', async () => {
  const values = Float32Array.from({ length: 24 }, (_, i) => i);
  const map = {
    cell: [30, 30, 40, 90, 90, 120],
    spaceGroup: await findSpaceGroup('P31'),
    sampling: [6, 6, 9],
    origin: [-1, 0, 2],
    size: [2, 3, 4],
    values,
    rms: 2,
  };
  const bytes = writeCcp4(map, 'label');
  expect(await readCcp4(bytes, 'x')).toEqual(map);
  new Int32Array(bytes.buffer).set([3, 1, 2], 16);
  const turned = await readCcp4(bytes, 'x');
  expect([turned.size, turned.origin, [...turned.values.slice(0, 4)]]).toEqual([
    [3, 4, 2],
    [0, 2, -1],
    [0, 2, 4, 6],
  ]);
  await expect(readCcp4(bytes.subarray(0, -4), 'x')).rejects.toThrow(/x: not a usable CCP4 map: it ends after/);
});

test("a map is read with MRC2014's half precision, origin in ångströms and unset rms, also big-endian without a stamp", async () => {
  const bytes = new Uint8Array(1024 + 80 + 8);
  const view = new DataView(bytes.buffer);
  const ints = { 0: 4, 1: 1, 2: 1, 3: 12, 7: 10, 8: 10, 9: 10, 16: 1, 17: 2, 18: 3, 23: 80 };
  const reals = { 10: 20, 11: 20, 12: 20, 13: 90, 14: 90, 15: 90, 49: -4, 51: 6, 54: -1 };
  for (const [word, value] of Object.entries(ints)) view.setInt32(4 * word, value);
  for (const [word, value] of Object.entries(reals)) view.setFloat32(4 * word, value);
  bytes.set(encode('MAP '), 208);
  bytes.set(encode('X,Y,Z * -X,Y+1/2,-Z'.padEnd(80)), 1024);
  [0x3c00, 0xc100, 0x0001, 0x7bff].forEach((bits, i) => view.setUint16(1104 + 2 * i, bits));
  const map = await readCcp4(bytes, 'x');
  expect([[...map.values], map.origin, map.spaceGroup.name]).toEqual([
    [1, -2.5, 2 ** -24, 65504],
    [-2, 0, 3],
    'P 1 21 1',
  ]);
  expect(map.rms).toBeCloseTo((65504.5 * Math.sqrt(3)) / 4, 0);
  view.setFloat32(4 * 49, 0.7);
  await expect(readCcp4(bytes, 'x')).rejects.toThrow(/origin is between grid points/);
});
