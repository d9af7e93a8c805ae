// The package as users get it: installed outside the checkout.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROOT, run, TINY_SWEEP } from './support/processes.js';

const folder = mkdtempSync(join(tmpdir(), 'isobit package '));
const project = join(folder, 'from tarball');
// These compile everything again, which takes minutes without ccache.
const inCi = test.runIf(process.env.CI && process.platform === 'linux');
const MINUTES = 60_000;

async function succeed(program, args, options) {
  const { status, stdout, stderr } = await run(program, args, options);
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

async function install(cwd, ...args) {
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  await succeed('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', ...args], { cwd });
}

const isobit = (cwd, args, env) => succeed(join(cwd, 'node_modules/.bin/isobit'), args, { cwd, env });

async function simulateAndProcess(cwd, env) {
  await isobit(cwd, [...TINY_SWEEP, '--out', 'simulated'], env);
  const result = JSON.parse(await isobit(cwd, ['process', 'simulated/images', '--out', 'processed', '--json'], env));
  expect(result.lattice).toBe('tP');
}

beforeAll(async () => {
  await succeed('npm', ['pack', '--ignore-scripts', '--pack-destination', folder], { cwd: ROOT });
  await install(project, '--ignore-scripts', join(folder, readdirSync(folder)[0]));
});
afterAll(() => rmSync(folder, { recursive: true }));

test('the tarball simulates and processes with nothing but Node', async () => {
  const bin = join(folder, 'bin');
  mkdirSync(bin);
  symlinkSync(process.execPath, join(bin, 'node'));
  await simulateAndProcess(project, { PATH: bin });
  expect(await isobit(project, ['doctor'], { PATH: bin, ISOBIT_CACHE: bin })).toMatch(
    /wasm +works[^]*cuda +not available/,
  );
  expect(existsSync(join(project, 'node_modules/isobit/dist/browser/index.html'))).toBe(true);
});

test('it carries the notices of the libraries in its WebAssembly', () => {
  const notices = readFileSync(join(project, 'node_modules/isobit/dist/NOTICES.txt'), 'utf8');
  expect(notices).toMatch(/gemmi .*MPL-2.0.*\nIts source is at https:[^]*Mozilla Public License Version 2.0/);
  expect(notices).toMatch(/FFTW .*\nIts source is at https:[^]*Matteo Frigo/);
});

test('what needs Node is exported apart', async () => {
  const code = "console.log(typeof (await import('isobit/node')).downloadMonomers)";
  expect(await succeed(process.execPath, ['--input-type=module', '-e', code], { cwd: project })).toBe('function\n');
});

test('its types check a program, and catch a wrong option', async () => {
  const program = `import { processImages } from 'isobit';
    const lattice: string = (await processImages({ images: ['a'], backend: 'wasm' })).result.lattice;
    // @ts-expect-error
    await processImages({ images: ['a'], backend: 'gpu' });`;
  writeFileSync(join(project, 'program.ts'), program);
  const flags = '--noEmit --strict --skipLibCheck --module nodenext --target es2022'.split(' ');
  await succeed(join(ROOT, 'node_modules/.bin/tsc'), [...flags, 'program.ts'], { cwd: project });
});

test("the docs' examples run, and print what their comments say", async () => {
  const pages = ['README.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)];
  let examples = 0;
  for (const page of pages.filter((name) => name.endsWith('.md') && existsSync(join(ROOT, name))))
    for (const [, code] of readFileSync(join(ROOT, page), 'utf8').matchAll(/^```js\n([^]*?)^```/gm)) {
      const printed = await succeed(process.execPath, ['--input-type=module', '-e', code], { cwd: project });
      const promised = [...code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)].map(([, line]) => `${line}\n`);
      if (promised.length > 0) expect(printed.replace(/\p{Cc}\[\d+m/gu, ''), page).toBe(promised.join(''));
      examples++;
    }
  expect(examples).toBeGreaterThan(3);
});

inCi('an installed copy builds its own sidecar', { timeout: 10 * MINUTES }, async () => {
  const env = { ISOBIT_SIDECAR_DIR: join(folder, 'sidecars') };
  await isobit(project, ['build-sidecar', '--native'], env);
  expect(readdirSync(env.ISOBIT_SIDECAR_DIR)).toEqual(['isobit-native', 'shared-memory.node']);
  expect(await isobit(project, ['selftest', '--backend', 'native', '--only', 'core.'], env)).toMatch(
    /native.*[^]*passed/,
  );
});

inCi('it installs from a git URL', { timeout: 15 * MINUTES }, async () => {
  const cwd = join(folder, 'from-git');
  const commit = (await succeed('git', ['rev-parse', 'HEAD'], { cwd: ROOT })).trim();
  await install(cwd, `git+${pathToFileURL(ROOT).href.replace(/\/$/, '')}#${commit}`);
  await simulateAndProcess(cwd);
});
