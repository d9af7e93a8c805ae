// The static page and the browser entry in real Chromium, against Node's digests.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { unzipSync, zipSync } from 'fflate';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { fitCurve, memoryFileSystem, processImages, simulateSweep } from '#dist/index.js';
import { ANALYSES } from '#dist/pipelines/analyses.js';
import { temporaryFolder } from './support/folders.js';
import { ROOT, run } from './support/processes.js';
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

  /** In a context of its own, which has no service worker yet. */
  async function open(path, settings) {
    const context = await browser.newContext(settings);
    onTestFinished(() => context.close());
    const page = await context.newPage();
    page.setDefaultTimeout(120_000);
    await page.goto(`${site.url}/${path}/`);
    await page.waitForSelector('#main');
    return page;
  }
  const verdict = (page) => page.locator('#status:is([data-state=done], [data-state=failed])').textContent();
  async function runForm(page) {
    await page.locator('#status').evaluate((status) => delete status.dataset.state);
    await page.click('#run');
    return verdict(page);
  }
  async function downloadedZip(page) {
    const [download] = await Promise.all([page.waitForEvent('download'), page.click('#zip')]);
    return readFileSync(await download.path());
  }
  const expectListed = (page, pattern) =>
    expect.poll(() => page.locator('#file-list').innerText(), { timeout: 30_000 }).toMatch(pattern);

  /** Runs the page's command lines in a shell, and compares what the last one writes with the page's zip. */
  async function expectCommandLineToGiveZip(page, cwd) {
    const script = `isobit() { node "$ROOT/dist/cli/isobit.cjs" "$@"; }\nset -e\n${await page.textContent('#command-line')}`;
    const { status, stderr } = await run('sh', ['-c', script], { cwd, env: { ROOT } });
    expect(status, stderr).toBe(0);
    const zipped = Object.entries(unzipSync(await downloadedZip(page))).filter(([name]) => !name.endsWith('/run.json'));
    expect(zipped.map(([name]) => basename(name))).toContain('report.html');
    for (const [name, bytes] of zipped) expect(readFileSync(join(cwd, name)).equals(bytes), name).toBe(true);
  }

  test("on a plain host each example runs on threads, at a phone's width, and sends nothing", async () => {
    const page = await open('plain', { viewport: { width: 360, height: 740 } });
    const cores = await page.evaluate('navigator.hardwareConcurrency');
    const cwd = temporaryFolder();
    cpSync(join(ROOT, 'examples'), join(cwd, 'examples'), { recursive: true });
    const examples = await page.locator('#examples button').all();
    expect(examples).toHaveLength(5);
    for (const example of examples) {
      await example.press('Enter');
      expect(await verdict(page)).toMatch(new RegExp(`^Finished in .* on ${cores} threads?\\.( |$)`));
      await page.frameLocator('#report').locator('svg').first().waitFor();
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
      // These two stand for inputs from a simulator and from the repository.
      if (/^(Radio cube|Neutrons)/.test(await example.textContent())) await expectCommandLineToGiveZip(page, cwd);
    }
    // The host is asked only for the page's own files, and another origin on this machine for nothing.
    const shipped = ['', ...readdirSync(join(ROOT, 'dist/browser'))];
    expect(site.requests.filter((line) => !shipped.includes(line.replace(/^GET \/\w+\//, '')))).toEqual([]);
    const other = await serveSite();
    onTestFinished(other.close);
    const attempt = `fetch('${other.url}/plain/', { mode: 'no-cors' }).catch(() => {})`;
    for (const scope of [page, page.workers().find((worker) => worker.url().endsWith('/job.js'))])
      await scope.evaluate(attempt);
    expect(other.requests).toEqual([]);
    // Chromium's processes have a low priority, so these five jobs are slow beside the other tests.
  }, 480_000);

  test('every command has a form with each of its options', async () => {
    const page = await open('isolated');
    for (const [name, load] of Object.entries(ANALYSES)) {
      await page.selectOption('#command', name);
      const ids = [...Object.keys((await load()).options.shape), 'seed'].map((option) => `option-${option}`);
      const shown = () =>
        page.locator('.field [aria-describedby]').evaluateAll((all) => all.map(({ id }) => id).sort());
      await expect.poll(shown).toEqual(ids.sort());
      expect(await page.locator('.field:visible').count()).toBeLessThan(9);
    }
  });

  test("without a service worker, frames dropped in two steps give Node's digests, and can be looked at", async () => {
    const page = await open('plain', { serviceWorkers: 'block' });
    for (const part of [frames.slice(0, 5), frames.slice(5)])
      await page.evaluate(
        (files) => {
          const dataTransfer = new DataTransfer();
          for (const [name, bytes] of files) dataTransfer.items.add(new File([bytes], name));
          document.getElementById('drop').dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
        },
        part.map(({ name, buffer }) => [name, new Uint8Array(buffer)]),
      );
    await expectListed(page, /frame_00001.cbf … frame_00012.cbf 12 files.*\sused as images/);
    expect(await runForm(page)).toMatch(/on 1 thread\. More need/);
    for (const { sha256 } of expected.record.outputs) expect(await page.textContent('#outputs')).toContain(sha256);

    await page.waitForSelector('#viewer');
    expect(await page.locator('#layers').innerText()).toMatch(/\d{2,} found\s+\d{2,} predicted\s+resolution rings/);
    const picture = () => page.locator('#canvas').evaluate((canvas) => canvas.toDataURL());
    const readout = () => page.textContent('#readout');
    await page.mouse.move(0, 0);
    await expect.poll(readout).toMatch(/^x 128.0, y 128.0: \d+ counts?, [\d.]+ Å/);
    const whole = await picture();
    for (const key of ['+', '+', 'ArrowRight']) await page.press('#canvas', key);
    await expect.poll(readout).toMatch(/^x 1[34]\d\.\d, y 128.0/);
    await page.press('#canvas', '0');
    await expect.poll(picture).toBe(whole);
    await page.press('#canvas', 'PageDown');
    await expect.poll(picture, { timeout: 30_000 }).not.toBe(whole);
    expect(await page.textContent('#frame-number')).toBe('2 of 12');
  });

  test("the page verifies Node's run from its zip, whichever of results and frames come first", async () => {
    const results = { name: 'theirs.zip', mimeType: 'application/zip', buffer: Buffer.from(zipSync(expected.files)) };
    const page = await open('isolated');
    await page.setInputFiles('#files', results);
    await expectListed(page, /theirs\/run.json.*\sused as dir/);
    expect(await runForm(page)).toMatch(/^cannot find the input frame_00001.cbf and 11 more/);
    await page.setInputFiles('#files', frames);
    await expectListed(page, /used as --inputs/);
    expect(await runForm(page)).toMatch(/^Reproduced to the byte/);

    await page.click('#clear');
    await page.setInputFiles('#files', frames);
    await expectListed(page, /used as images/);
    await page.setInputFiles('#files', results);
    await expectListed(page, /used as dir/);
    expect(await page.textContent('#option-inputs-error')).toBe('');

    // A command that the user has chosen stays.
    await page.selectOption('#command', 'spots');
    await page.setInputFiles('#files', asUploads([['note.txt', 'a note']]));
    await expectListed(page, /note.txt/);
    expect(await runForm(page)).toMatch(/^Finished/);
    expect(await page.textContent('#outputs')).toContain('spots.csv');
  });

  test('a folder gives its own frames, a .poni file counts only if chosen, and namesakes stay apart', async () => {
    const within = (folder, count) =>
      Object.fromEntries(frames.slice(0, count).map(({ name, buffer }) => [`${folder}/${name}`, buffer]));
    const root = temporaryFolder({
      ...within('a', 2),
      ...within('a/other', 3),
      'a/old.poni': PONI,
      ...within('b/a/x', 1),
      ...within('b/a/y', 1),
    });
    const page = await open('isolated');
    await page.selectOption('#command', 'spots');
    await page.setInputFiles('#folder', join(root, 'a'));
    await expectListed(page, /old.poni.*\snot chosen[^]*other\/frame_00001.cbf.*\snot chosen/);
    await page.setInputFiles('#folder', join(root, 'b/a'));
    await expectListed(page, /a-2\/x\/frame_00001.cbf.*\snot chosen/);
    expect(await runForm(page)).toMatch(/^Finished/);
    expect(await page.textContent('#command-line')).toBe('isobit spots a');

    for (const heading of ['More options', 'Geometry and masks']) await page.getByText(heading).click();
    await page.getByLabel('--poni').selectOption('a/old.poni');
    await page.getByLabel('--mask-circle').fill('20,20,9\n90 90 9');
    await page.getByLabel('A file or folder to add to images').selectOption('a/other');
    await page.getByLabel('Add to images', { exact: true }).press('Enter');
    await expectListed(page, /old.poni.*\sused as --poni[^]*other\/frame_00001.cbf.*\sused as images/);
    expect(await runForm(page)).toMatch(/^Finished/);
    await page.frameLocator('#report').getByRole('heading', { name: 'Spots', level: 1 }).waitFor();
    await expectCommandLineToGiveZip(page, root);
  });

  test("errors show at their fields, and users' text stays text on the page and in the command line", async () => {
    const name = "-<img src=x> $(touch pwned) it's.csv";
    const table = 'x,y,band\n0,1.1,g\n1,2.9,g\n2,9,r\n2,5.2,g\n3,6.9,g\n';
    const page = await open('isolated');
    await page.selectOption('#command', 'curve');
    await page.click('#run');
    await page.waitForSelector('#option-data:focus[aria-invalid=true]');
    expect(await page.textContent('#option-data-error')).toMatch(/^data must be given/);

    await page.setInputFiles('#files', asUploads([[name, table]]));
    await expectListed(page, /<img src=x>.*\sused as data/);
    await page.fill('#option-formula', 'y ~ a + b*`x`');
    await page.fill('#option-param', 'a=1\nb=1:2');
    for (const heading of ['More options', 'The data', 'Random numbers'])
      await page.getByText(heading, { exact: true }).click();
    await page.fill('#option-cut', "band == 'g'");
    await page.fill('#option-seed', '1,5');
    await page.keyboard.press('Tab');
    await expect
      .poll(() => page.textContent('#option-seed-error'), { timeout: 30_000 })
      .toMatch(/^--seed must be whole.*not 1,5/);
    await page.fill('#option-seed', '');
    expect(await runForm(page)).toMatch(/^--param b=1:2: it must be given as/);
    await page.waitForSelector('#option-param:focus[aria-invalid=true]');

    await page.fill('#option-param', 'a=1\nb=1');
    expect(await runForm(page)).toMatch(/^Finished/);
    expect(await page.locator('img, [aria-invalid=true]').count()).toBe(0);
    const cwd = temporaryFolder({ [name]: table });
    await expectCommandLineToGiveZip(page, cwd);
    expect(readdirSync(cwd).sort()).toEqual([name, 'isobit-curve']);

    // An answer that cannot be trusted is shown as failed, with its files.
    await page.fill('#option-formula', 'y ~ a + b');
    expect(await runForm(page)).toMatch(/^Failed: /);
    expect(await page.getAttribute('#status', 'data-state')).toBe('failed');
    expect(await page.textContent('#outputs')).toContain('report.html');
  });

  test('a job shows its progress and can be cancelled, and the next one runs', async () => {
    const page = await open('isolated');
    await page.setInputFiles('#files', join(ROOT, 'examples/neutrons/guide.instr'));
    await page.fill('#option-rays', '1e13');
    await page.press('#option-rays', 'Enter');
    await page.getByText(/^Tracing: \d+ of/).waitFor();
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await page.waitForSelector('#status[data-state=cancelled]');
    await page.fill('#option-rays', '1000');
    expect(await runForm(page)).toMatch(/^Finished/);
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
