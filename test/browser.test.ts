// The static page and the browser entry in real Chromium, against Node's digests.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { fitCurve, memoryFileSystem, processImages, simulateSweep, spots } from '#dist/index.js';
import { temporaryFolder } from './support/folders.js';
import { findChromium, QUIET_CHROMIUM, serveSite } from './support/site.js';

const executablePath = findChromium();
if (!executablePath) console.warn('skipping the browser tests: there is no chromium on PATH (or set CHROMIUM)');
const SWEEP = { frames: 12, oscillation: 1, size: [256, 256] };
const PONI = 'Distance: 0.5\nPoni1: 0.02\nPoni2: 0.02\nRot1: 0\nRot2: 0\nRot3: 0\nWavelength: 1e-10\n';

describe.runIf(executablePath || process.env.CI)('in Chromium', () => {
  let site, browser, simulated, frames, expected;
  const asUploads = (files) =>
    files.map(([name, bytes]) => ({
      name: name.split('/').at(-1),
      mimeType: 'application/octet-stream',
      buffer: Buffer.from(bytes),
    }));

  beforeAll(async () => {
    site = await serveSite();
    browser = await chromium.launch({ executablePath, args: QUIET_CHROMIUM });
    simulated = await simulateSweep(SWEEP);
    frames = asUploads(Object.entries(simulated.files).filter(([name]) => name.startsWith('images/')));
    const fileSystem = memoryFileSystem(frames.map(({ name, buffer }) => [name, new Uint8Array(buffer)]));
    expected = await processImages({ images: ['.'], fileSystem });
  });
  afterAll(async () => {
    await browser?.close();
    site?.close();
  });

  async function open(path) {
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    await page.goto(`${site.url}/${path}/`);
    await page.waitForSelector('#status[data-state=ready]', { state: 'attached' });
    return page;
  }
  const verdict = (page) => page.locator('#status:is([data-state=done], [data-state=failed])').textContent();

  test("on a plain host, dropped frames give progress, the report and Node's digests", async () => {
    const page = await open('plain');
    await page.evaluate(
      (files) => {
        window.shown = [];
        const status = document.getElementById('status');
        new MutationObserver(() => shown.push(status.textContent)).observe(status, { childList: true });
        const dataTransfer = new DataTransfer();
        for (const [name, bytes] of files) dataTransfer.items.add(new File([bytes], name));
        document.getElementById('drop').dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
      },
      frames.map(({ name, buffer }) => [name, new Uint8Array(buffer)]),
    );
    expect(await verdict(page)).toMatch(/on 1 thread, as this page is not cross-origin isolated/);
    expect((await page.evaluate('shown')).join()).toMatch(/integrating/i);
    for (const { name, size, sha256 } of expected.record.outputs)
      expect(await page.locator('#outputs td').allTextContents()).toEqual(
        expect.arrayContaining([name, `${size}`, sha256]),
      );
    expect(await page.frameLocator('#report').locator('svg').count()).toBeGreaterThan(2);
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByText('result.json', { exact: true }).click(),
    ]);
    expect(JSON.parse(readFileSync(await download.path(), 'utf8'))).toEqual(
      JSON.parse(JSON.stringify(expected.result)),
    );
  });

  test("on an isolated host, the page verifies Node's run, whichever of results and frames come first", async () => {
    const page = await open('isolated');
    const results = asUploads(Object.entries(expected.files));
    await page.setInputFiles('#files', results);
    expect(await verdict(page)).toMatch(/^Not verified yet. Now drop the run's inputs: frame_00001.cbf and 11 more/);
    await page.setInputFiles('#files', frames);
    expect(await verdict(page)).toMatch(/^Reproduced to the byte/);

    await page.selectOption('#command', 'spots');
    await page.setInputFiles('#files', [...frames, ...results]);
    expect(await verdict(page)).toMatch(/^Finished/);
    expect(await page.locator('#outputs').textContent()).toContain('spots.csv');
    await page.selectOption('#command', 'verify');
    await page.setInputFiles('#files', results);
    expect(await verdict(page)).toMatch(/^Reproduced to the byte/);
  });

  test('a folder gives its own frames, a .poni file counts only if chosen, and each job shows its report', async () => {
    const within = (folder, count) =>
      Object.fromEntries(frames.slice(0, count).map(({ name, buffer }) => [`${folder}/${name}`, buffer]));
    const root = temporaryFolder({
      ...within('a', 2),
      ...within('a/other', 3),
      'a/old.poni': PONI,
      ...within('b/x', 1),
      ...within('b/y', 1),
    });
    const page = await open('plain');
    const digestOfSpots = async (options) =>
      (await spots({ images: [join(root, 'a')], ...options })).record.outputs.find(({ name }) => name === 'spots.csv')
        .sha256;
    async function expectSpots(options) {
      expect(await verdict(page)).toMatch(/^Finished/);
      expect(await page.locator('#outputs').textContent()).toContain(await digestOfSpots(options));
      await page.frameLocator('#report').getByRole('heading', { name: 'Spots', level: 1 }).waitFor({ timeout: 20_000 });
    }
    await page.selectOption('#command', 'spots');
    await page.setInputFiles('#folder', join(root, 'a'));
    await expectSpots({});
    expect(await page.locator('#warnings').textContent()).toMatch(/a\/other are left out.*old.poni is not used/);

    await page.getByText('Options', { exact: true }).click();
    await page.getByLabel('--poni').fill('old.poni');
    await page.click('#again');
    await expectSpots({ poni: join(root, 'a/old.poni') });
    expect(await digestOfSpots({})).not.toBe(await digestOfSpots({ poni: join(root, 'a/old.poni') }));

    await page.setInputFiles('#folder', join(root, 'b'));
    expect(await verdict(page)).toMatch(/b has frames in several folders .b\/x, b\/y/);
  });

  test('an answer that cannot be trusted is shown as failed, with its files', async () => {
    const page = await open('isolated');
    await page.getByText('Options', { exact: true }).click();
    await page.getByLabel('--space-group').fill('P422');
    const { files } = await simulateSweep({ ...SWEEP, spaceGroup: 'P4', frames: 30, oscillation: 2 });
    await page.setInputFiles('#files', asUploads(Object.entries(files).filter(([name]) => name.startsWith('images/'))));
    expect(await verdict(page)).toMatch(/^Failed: /);
    expect(await page.getAttribute('#status', 'data-state')).toBe('failed');
    expect(await page.locator('#outputs').textContent()).toContain('report.html');
  });

  test("a bad file's name stays text in the message", async () => {
    const page = await open('plain');
    await page.setInputFiles('#files', asUploads([['<img src=x>.cbf', Buffer.from('nothing')]]));
    expect(await verdict(page)).toMatch(/^<img src=x>.cbf: not an image/);
  });

  test("the library gives Node's bytes on threads, and without Web Crypto", async () => {
    const page = await open('isolated');
    // As text, because the test runner rewrites import().
    const record = await page.evaluate(`(async () => {
      Object.defineProperty(crypto, 'subtle', { value: undefined });
      const { simulateSweep } = await import('./isobit.js');
      return (await simulateSweep({ ...${JSON.stringify(SWEEP)}, threads: 2 })).record;
    })()`);
    expect(record).toMatchObject({ backend: { threads: 2 }, outputs: simulated.record.outputs });
    await expect.poll(() => page.workers().length, { timeout: 30_000 }).toBe(1);
  });

  test("a formula is compiled in the page, and gives Node's bytes", async () => {
    const options = { data: { x: [1, 2, 3], y: [2.6, 7.5, 20] }, formula: 'y ~ a*exp(x)', param: { a: 2 }, threads: 2 };
    const page = await open('isolated');
    const outputs = await page.evaluate(
      `import('./isobit.js').then(async ({ fitCurve }) => (await fitCurve(${JSON.stringify(options)})).record.outputs)`,
    );
    expect(outputs).toEqual((await fitCurve(options)).record.outputs);
  });
});
