import { crc32, inflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { placeAxis } from '#dist/report/axis.js';
import { renderReport } from '#dist/report/page.js';

const pageOf = (...blocks) => renderReport({ title: 't', warnings: [], sections: [{ title: 's', blocks }] });
const plotOf = (series, y = {}) => ({ kind: 'plot', title: 'p', x: { label: 'x' }, y: { label: 'y', ...y }, series });

test('text stays text wherever it is given', () => {
  const text = `"'><script>alert(1)</script>&amp;`;
  const page = renderReport({
    title: text,
    subtitle: text,
    warnings: [text],
    sections: [
      {
        title: text,
        blocks: [
          { kind: 'text', text },
          { kind: 'facts', title: text, rows: [[text, text]] },
          { kind: 'table', caption: text, columns: [text], rows: [[text]] },
          {
            ...plotOf([{ name: text, x: [1], y: [2] }], { label: text }),
            title: text,
            guides: [{ y: 1, label: text }],
          },
          {
            kind: 'picture',
            title: text,
            width: 1,
            height: 1,
            values: [1],
            overlays: [{ name: text, shape: 'cross', x: [], y: [] }],
          },
        ],
      },
    ],
  });
  expect(page).not.toMatch(/<script|"'>|&amp;|https?:/);
  expect(page).toContain('&#60;script&#62;');
});

test('empty, constant and non-finite data draw without a NaN', () => {
  for (const y of [[], [3, 3], [NaN, Infinity], [0, -1], [1e-300, 1e300]])
    for (const scale of ['linear', 'log'])
      for (const style of ['line', 'points', 'steps'])
        expect(pageOf(plotOf([{ x: y.map((_, i) => i), y, error: y, style }], { scale }))).not.toMatch(/NaN|Infinity/);
});

test('ticks stand where their values are', () => {
  const log = placeAxis({ label: '', scale: 'log' }, [1, 1000], 0, 300, false);
  expect(log.ticks.map(({ at, label }) => [Math.round(at), label])).toEqual([
    [0, '1'],
    [100, '10'],
    [200, '100'],
    [300, '1000'],
  ]);
  const resolution = placeAxis({ label: '', scale: 'resolution' }, [0, 0.25], 0, 100, false);
  expect(resolution.ticks).toHaveLength(6);
  for (const { at, label } of resolution.ticks) expect(at).toBeCloseTo(400 / Number(label) ** 2, 6);
});

test('a long line stays small and keeps its one spike', () => {
  const x = Array.from({ length: 100_000 }, (_, i) => i);
  const page = pageOf(plotOf([{ x, y: x.map((i) => (i === 54_321 ? 10 : i % 2)) }]));
  expect(page.length).toBeLessThan(40_000);
  expect(page).toMatch(/L301\.\d,8L/);
});

test('a large picture is a valid PNG that keeps a one-pixel spot and its mask', () => {
  const [width, height] = [2000, 2];
  const values = new Int32Array(width * height).with(width + 11, 100);
  const mask = values.map((_, i) => Number(i % width < 2));
  const page = pageOf({ kind: 'picture', title: 'f', width, height, values, mask, range: [0, 100] });
  const png = Buffer.from(page.match(/base64,([^"]*)/)[1], 'base64');
  const at = png.indexOf('IDAT');
  const end = at + 4 + png.readUInt32BE(at - 4);
  expect(png.readUInt32BE(end)).toBe(crc32(png.subarray(at, end)));
  expect([...inflateSync(png.subarray(at + 4, end)).subarray(1, 5)]).toEqual([0xf0, 0, 0x0e, 0]);
});
