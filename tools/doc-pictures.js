// Makes docs/pictures/: runs each page's worked example, and photographs figures of its report in Chromium.
// Usage: node tools/doc-pictures.js [NAME]...
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { findChromium, QUIET_CHROMIUM, serveSite } from '../test/support/site.js';

/** `commands` run in a folder that has examples/. `figures` are titles in the report that the last one writes. */
const PICTURES = {
  fitting: {
    commands: [
      'simulate events --out sim',
      'fit sim/events.csv --pdf add(f,gaussian(x,mean,sigma),exponential(x,c)) --range x=0:10 --param f=0.5:0:1 --param mean=4 --param sigma=1:0: --param c=-0.1 --out fitted',
    ].map((line) => line.split(' ')),
    figures: ['Data and model', 'Pulls'],
  },
  curves: {
    commands: [
      'scan examples/fitting/decay.csv --model examples/fitting/decay.model --grid tau=2.5:5:200 --grid B=-2:16:200 --marginalize A --out scan',
    ].map((line) => line.split(' ')),
    figures: ['Marginal posteriors', 'Data and model'],
  },
  limits: {
    commands: ['fit examples/fitting/search.json --limit mu --significance mu --out search'.split(' ')],
    figures: ['CLs of mu', 'Impacts on mu'],
  },
  processing: {
    commands: [
      ['simulate', 'sweep', '--oscillation', '1.5', '--out', 'sweep'],
      ['process', 'sweep/images', '--out', 'processed'],
    ],
    figures: ['Frame 30', 'Correlation between half sets'],
  },
  models: {
    commands: [
      ['simulate', 'crystal', '--out', 'crystal'],
      ['mr', 'crystal/data.mtz', '--search', 'crystal/search.pdb:1', '--out', 'placed'],
    ],
    figures: ['Each copy and its null', 'σA and figure of merit'],
  },
  refinement: {
    commands: [
      ['simulate', 'crystal', '--out', 'crystal'],
      ['refine', 'crystal/start.pdb', 'crystal/data.mtz', '--monlib', 'crystal/monomers', '--out', 'refined'],
    ],
    figures: ['R factors', 'Mean amplitudes'],
  },
  cubes: {
    commands: [
      ['simulate', 'cube', '--out', 'sky'],
      ['find-sources', 'sky/cube.fits', '--out', 'found'],
    ],
    figures: ['Moment 0', 'Position-velocity'],
  },
  neutrons: {
    commands: [['trace', 'examples/neutrons/spectrometer.instr', 'Ei=25', '--rays', '1e7', '--out', 'run']],
    figures: ['The sample from above', 'sqe: Powder'],
  },
};

const root = fileURLToPath(new URL('..', import.meta.url));
const names = process.argv.length > 2 ? process.argv.slice(2) : [...Object.keys(PICTURES), 'page'];
const browser = await chromium.launch({ executablePath: findChromium(), args: QUIET_CHROMIUM });

if (names.includes('page')) {
  const site = await serveSite();
  const page = await browser.newPage({ viewport: { width: 1000, height: 740 } });
  await page.goto(`${site.url}/isolated/`);
  await page.getByRole('button', { name: /^Diffraction/ }).click();
  await page.addStyleTag({ content: 'canvas { height: 500px } #gestures { display: none }' });
  await page.dblclick('#canvas', { timeout: 120_000 });
  await page.locator('#canvas').blur();
  await page.locator('#viewer').screenshot({ path: join(root, 'docs/pictures/page.png') });
  site.close();
}

for (const name of names.filter((each) => each !== 'page')) {
  const { commands, figures } = PICTURES[name];
  const cwd = mkdtempSync(join(tmpdir(), 'isobit-pictures-'));
  symlinkSync(join(root, 'examples'), join(cwd, 'examples'));
  for (const command of commands)
    execFileSync(process.execPath, [join(root, 'dist/cli/isobit.cjs'), ...command, '--quiet'], { cwd });
  const last = commands.at(-1);
  const page = await browser.newPage({ viewport: { width: 1000, height: 480 } });
  await page.goto(pathToFileURL(join(cwd, last[last.indexOf('--out') + 1], 'report.html')).href);
  await page.evaluate((titles) => {
    const { document } = globalThis;
    const all = [...document.querySelectorAll('figure')];
    const titleOf = (figure) => figure.querySelector('h3')?.textContent;
    const chosen = titles.map((title) => all.find((figure) => titleOf(figure)?.startsWith(title)));
    if (!chosen.length || !chosen.every(Boolean)) throw new Error(`the figures are: ${all.map(titleOf).join('; ')}`);
    const blocks = document.querySelector('.blocks');
    for (const figure of chosen) figure.style.gridColumn = 'auto';
    blocks.replaceChildren(...chosen);
    blocks.style.cssText = `padding:12px;grid-template-columns:repeat(${Math.min(2, chosen.length)},1fr)`;
    document.body.replaceChildren(blocks);
  }, figures);
  await page.locator('.blocks').screenshot({ path: join(root, 'docs/pictures', `${name}.png`) });
  rmSync(cwd, { recursive: true });
}
await browser.close();
