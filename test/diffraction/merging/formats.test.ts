import { execFileSync } from 'node:child_process';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { writeMtz } from '#dist/crystal/mtz-writer.js';
import { readMtz } from '#dist/crystal/mtz.js';
import { merge } from '#dist/index.js';
import { makeObservations } from '../../support/observations.js';
import { inMemory, mean, mergeOf, mtzRows } from './support.js';

const AS_IS = { scaling: false, rejection: false, shells: 3 };
const text = (bytes) => new TextDecoder().decode(bytes);
const encoded = (content) => (typeof content === 'string' ? new TextEncoder().encode(content) : content);
const mergeFile = (content, options = {}) =>
  merge({ ...inMemory({ file: encoded(content) }), ...AS_IS, unmerged: ['file'], ...options });

const crystal = { spaceGroup: 'C2', cell: [41, 22, 23, 90, 104, 90], frames: 200, start: 300, anomalous: 0.05 };
const observations = await makeObservations(crystal);
const { files, result } = await mergeOf(observations, {
  ...AS_IS,
  formats: ['mtz', 'unmerged', 'mmcif', 'xds', 'shelx'],
});
const xds = text(files['XDS_ASCII.HKL']);

function expectSameMerge({ result: again }, digits = 4) {
  expect([again.spaceGroup, again.cell, again.overall.observations]).toEqual([
    result.spaceGroup,
    result.cell,
    result.overall.observations,
  ]);
  expect(again.overall.rMeas).toBeCloseTo(result.overall.rMeas, digits);
  expect(again.overall.bijvoetExcess / result.overall.bijvoetExcess).toBeCloseTo(1, 2);
  expect([again.frames.length, again.frames[0].angle]).toEqual([200, 300.5]);
}

/** The unmerged file with its rows changed. */
async function editedMtz(edit, header = {}) {
  const rows = await mtzRows(files['unmerged.mtz']);
  const edited = rows.flatMap(edit);
  const columns = Object.keys(edited[0]).map(
    (label) => rows.mtz.columns.find((column) => column.label === label) ?? { label, type: 'R', dataset: 1 },
  );
  return writeMtz({ ...rows.mtz, columns, sortedBy: 0, ...header }, Float32Array.from(edited.flatMap(Object.values)));
}

describe('MTZ', () => {
  test('merges again to the same bytes, also gzipped', async () => {
    const again = await mergeFile(gzipSync(files['unmerged.mtz']));
    expectSameMerge(again);
    expect(Buffer.compare(again.files['merged.mtz'], files['merged.mtz'])).toBe(0);
  });

  test('batch headers put every reflection on the Ewald sphere', async () => {
    const { batches, cell } = await readMtz(files['unmerged.mtz'], 'file');
    const u = batches[0].floats.slice(6, 15);
    const [a, b, c, , beta] = cell;
    const [sin, cos] = [Math.sin, Math.cos].map((f) => f((beta * Math.PI) / 180));
    observations.z.slice(0, 50).forEach((z, row) => {
      const [h, k, l] = observations.hkl.subarray(3 * row);
      const busingLevy = [h / (a * sin) - (l * cos) / (c * sin), k / b, l / c];
      const p = [0, 1, 2].map((i) => mean(busingLevy.map((value, j) => 3 * u[3 * j + i] * value)));
      const angle = ((300 + z) * Math.PI) / 180;
      expect(2 * (p[0] * Math.cos(angle) - p[1] * Math.sin(angle)) + Math.hypot(...p) ** 2).toBeCloseTo(0, 4);
    });
  });

  test('adds up partials, prefers profile fits and skips flagged rows', async () => {
    const bytes = await editedMtz(({ SCALEUSED: _, ...row }, i) => {
      const whole = { ...row, I: 1, IPR: row.I, SIGIPR: row.SIGI, FRACTIONCALC: 1, FLAG: 0 };
      if (i % 50 === 0) return [whole, { ...whole, FLAG: 1 }];
      if (i % 3 || row.BATCH === 200) return [whole];
      const part = (share, step) => ({
        ...whole,
        'M/ISYM': row['M/ISYM'] + 256,
        BATCH: row.BATCH + step,
        IPR: share * row.I,
        SIGIPR: Math.sqrt(share) * row.SIGI,
        FRACTIONCALC: share,
      });
      return [part(0.25, 1), part(0.75, 0)];
    });
    expectSameMerge(await mergeFile(bytes));
  });

  test('is read without batch headers, and with its scales divided out', async () => {
    const bytes = await editedMtz(
      (row) => [{ ...row, I: row.I * row.BATCH, SIGI: row.SIGI * row.BATCH, SCALEUSED: row.BATCH }],
      { batches: [] },
    );
    expect((await mergeFile(bytes, { unscale: true })).result.overall.rMeas).toBeCloseTo(result.overall.rMeas, 5);
  });

  test('that is merged or damaged is refused, with the place', async () => {
    await expect(mergeFile(files['merged.mtz'])).rejects.toThrow(
      'file: has no M/ISYM and BATCH columns, so it is already merged',
    );
    await expect(mergeFile(await editedMtz((row, i) => [i === 6 ? { ...row, 'M/ISYM': 40 } : row]))).rejects.toThrow(
      'file: row 7 is damaged',
    );
    await expect(mergeFile('h,k,l\n1,2,3\n')).rejects.toThrow('neither an MTZ file nor an XDS');
    await expect(mergeFile('')).rejects.toThrow('file: is empty');
  });
});

describe('XDS_ASCII', () => {
  test.each([
    ['as written', xds],
    ['from Windows', `\uFEFF${xds.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\uFEFF${xds}`, 'utf16le')],
    ['with tabs and blank lines', xds.replace(/(?<=\d) +(?=[-\d])/g, '\t').replaceAll('\n', '\n\n')],
    ["with Fortran's D", xds.replace(/(?<=\d)E(?=[+-])/g, 'D')],
    ['with a rejected row', xds.replace('!END_OF_DATA', ' 1 1 1 9.0E+09 -1.0E+00 5 5 5 1 100 100 0 0\n!END_OF_DATA')],
  ])('merges again %s', async (_, content) => expectSameMerge(await mergeFile(content)));

  test('holds several sweeps', async () => {
    const z = observations.z.map((value) => value % 100);
    const halves = {
      ...observations,
      z,
      sweep: observations.z.map((value) => value >= 100),
      sweeps: [300, 400].map((start) => ({ frames: 100, start, step: 1, wavelength: 1 })),
    };
    const again = await mergeFile((await mergeOf(halves, { ...AS_IS, formats: ['xds'] })).files['XDS_ASCII.HKL']);
    expectSameMerge(again);
    expect(again.result.frames[100]).toMatchObject({ sweep: 2, angle: 400.5 });
  });

  test.each([
    [xds.slice(0, xds.lastIndexOf('!END_OF_DATA')), 'without !END_OF_DATA'],
    [xds.slice(0, 200), 'inside its header'],
    [xds.replace('MERGE=FALSE', 'MERGE=TRUE'), 'already merged'],
    [xds.replace(/!UNIT_CELL_CONSTANTS.*\n/, ''), 'no UNIT_CELL_CONSTANTS='],
    [xds.replace('SPACE_GROUP_NUMBER= 5', 'SPACE_GROUP_NUMBER= 75'), 'does not have the symmetry of P 4'],
    [
      xds.replace('!END_OF_HEADER\n', '!END_OF_HEADER\n 1 1 1 2,5 1 5 5 5 1 100 100 0 0\n'),
      /line \d+: '2,5' is not a number/,
    ],
    [
      xds.replace('!END_OF_HEADER\n', '!END_OF_HEADER\n 1 1 1 2.5 1 5 5\n'),
      /line \d+: 7 items, where the header promises 13/,
    ],
    [xds + xds, 'give each file separately'],
  ])('is refused when damaged, %#', (content, message) => expect(mergeFile(content)).rejects.toThrow(message));
});

test('SHELX gets fixed columns, the indices as measured, and the symmetry', () => {
  const lines = text(files['shelx.hkl']).trimEnd().split('\n');
  expect(new Set(lines.map((line) => line.length))).toEqual(new Set([32]));
  expect(lines.pop()).toBe('   0   0   0    0.00    0.00   0');
  const indices = lines.map((line) => [0, 4, 8].map((at) => Number(line.slice(at, at + 4))).join());
  expect(indices.sort()).toEqual(
    Array.from(observations.z, (_, row) => observations.hkl.subarray(3 * row, 3 * row + 3).join()).sort(),
  );
  expect(text(files['shelx.ins'])).toContain('LATT -7\nSYMM -X,Y,-Z\n');
});

test('mmCIF has the rows of both MTZ files', async () => {
  const [merged, unmerged] = text(files['reflections.cif']).split('data_unmerged');
  const rows = await mtzRows(files['merged.mtz']);
  const lines = merged.match(/^1 1 1 [of] .*/gm).map((line) => line.split(' '));
  expect(lines.map((words) => words.slice(3, 7).join())).toEqual(
    rows.map(({ H, K, L, FreeR_flag }) => [FreeR_flag ? 'o' : 'f', H, K, L].join()),
  );
  lines.forEach((words, i) => expect(Number(words[8]) / rows[i].IMEAN).toBeCloseTo(1, 4));
  expect(unmerged.match(/^1 \d+ .*/gm).length).toBe(observations.z.length);
});

test('the command names a bad flag and exits with 2', () => {
  const run = () =>
    execFileSync('node', ['dist/cli/main.js', 'merge', 'package.json', '--formats', 'pdf'], { stdio: 'pipe' });
  expect(run).toThrow(
    expect.objectContaining({ status: 2, message: expect.stringContaining('--formats must be some of mtz, unmerged') }),
  );
});
