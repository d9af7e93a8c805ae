import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dataPath, describeWithData, readReference } from '../support/data';
import { search } from './support';

const read = (path) => readFileSync(dataPath('cubes', path));
const BAND_EDGE = 2;

describeWithData('real cubes', () => {
  test("a faint, large galaxy is one source, with the flux of the survey's mask", async () => {
    const cube = read('eri9/eri9.fits');
    const given = await search(cube, { mask: 'mask.fits' }, { 'mask.fits': read('eri9/eri9_survey_mask.fits') });
    expect(given.catalogue.map(({ sum }) => sum.toFixed(1))).toEqual(['60.3']);
    const { catalogue } = await search(cube);
    expect(catalogue).toHaveLength(1);
    expect(Math.abs(catalogue[0].sum / 60.3 - 1)).toBeLessThan(0.1);
  });

  test('an absorption line beside a galaxy does not hide it', async () => {
    const cube = read('eso121/eso121.fits');
    const start = 2880 * Math.ceil((cube.indexOf('END'.padEnd(80)) + 80) / 2880);
    for (let i = 0; i < 64 * 64 * 130; i++) {
      const widths = Math.hypot(((i % 64) - 50) / 2.2, (((i >> 6) % 64) - 50) / 2.9, ((i >> 12) - 60) / 30);
      cube.writeFloatBE(cube.readFloatBE(start + 4 * i) - 0.06 * 16 ** -(widths ** 2), start + 4 * i);
    }
    const [galaxy, absorber, ...others] = (await search(cube)).catalogue.sort((a, b) => b.flux - a.flux);
    expect(Math.abs(galaxy.flux / 37_734 - 1)).toBeLessThan(0.1);
    expect([galaxy.flags & BAND_EDGE, absorber.flux < 0, others]).toEqual([0, true, []]);
  });

  test.each(['ngc4047/ngc4047.fits.gz', 'ngc4324/ngc4324.fits'])('%s is one galaxy within the band', async (path) => {
    expect((await search(read(path))).catalogue.map(({ flags }) => flags & BAND_EDGE)).toEqual([0]);
  });

  test.each([
    ['wein069', 2],
    ['ngc6946', 1],
  ])("%s has SoFiA-2's bright sources", async (name, count) => {
    const { file, source_finding } = readReference('cubes', name);
    const { catalogue } = await search(read(`${name}/${file}`));
    expect(catalogue.length).toBeLessThanOrEqual(source_finding.default.catalogue.length);
    for (const { x, y, z, f_sum } of source_finding.default.catalogue.slice(0, count)) {
      const ours = catalogue.find((source) => Math.hypot(source.x - x, source.y - y, source.z - z) < 4);
      // Its masks are not grown, and it leaves the baseline in.
      expect(ours.sum / f_sum).toBeGreaterThan(0.9);
      expect(ours.sum / f_sum).toBeLessThan(1.5);
    }
  });

  test.each(['axis_order', 'iras2a_4d'])('%s is searched, though too small to judge', async (name) => {
    expect((await search(read(`${name}/${readReference('cubes', name).file}`))).reliabilityJudged).toBe(false);
  });
});
