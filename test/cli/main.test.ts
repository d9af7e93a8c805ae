import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ANALYSES } from '#dist/pipelines/analyses.js';
import { temporaryFolder } from '../support/folders.js';
import { isobit, ROOT, run } from '../support/processes.js';
import { findProgram } from '../support/site.js';

const SIMULATE = ['simulate', 'sweep', '--frames', '2', '--size', '64,64'];

test('--version is the version of the package', async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect(await isobit(['--version'])).toMatchObject({ status: 0, stdout: `${version}\n` });
});

test('--help lists the commands, and verify knows every one that is an analysis', async () => {
  const { stdout } = await isobit(['--help']);
  const listed = [...stdout.split('Commands:')[1].matchAll(/^ {2}([a-z-]+)/gm)].map(([, name]) => name);
  const others = ['build-sidecar', 'doctor', 'gather', 'help', 'monomers', 'serve', 'selftest', 'verify'];
  expect(new Set(listed)).toEqual(new Set([...others, ...Object.keys(ANALYSES).map((name) => name.split(' ')[0])]));
  for (const [name, load] of Object.entries(ANALYSES)) expect((await load()).name).toBe(name);
});

test.each([
  [['proces'], /unknown command 'proces'[^]*process/],
  [[...SIMULATE, '--threads', 'many'], /--threads.*must be a number/],
  [[...SIMULATE, '--backend', 'gpu'], /--backend.*auto, wasm/],
  [['process', 'no-such-folder'], /isobit: no-such-folder: no such file/],
  [['verify', '.'], /run.json: no such file/],
])('bad usage exits 2 without a stack trace: %j', async (args, message) => {
  const { status, stdout, stderr } = await isobit(args, { cwd: temporaryFolder() });
  expect([status, stdout, stderr]).toEqual([2, '', expect.stringMatching(message)]);
  expect(stderr).not.toMatch(/\n +at /);
});

test('--json prints result.json, progress is plain lines, and verify exits by its verdict', async () => {
  const cwd = temporaryFolder();
  const { stdout, stderr } = await isobit([...SIMULATE, '--out', 'o', '--json'], { cwd });
  expect(stdout).toBe(readFileSync(join(cwd, 'o/result.json'), 'utf8'));
  expect(stderr).toMatch(/^backend: wasm \(.*\)\n([ -~]+\n)+$/);
  expect(await isobit(['verify', 'o'], { cwd })).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^Reproduced/),
  });
  await run(process.execPath, ['-e', 'fs.appendFileSync("o/result.json", " ")'], { cwd });
  expect(await isobit(['verify', 'o'], { cwd })).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^output changed/),
  });
});

test.runIf(process.platform === 'linux' && findProgram('script'))('a terminal gets a progress bar', async () => {
  const command = `"${process.execPath}" "${ROOT}dist/cli/isobit.cjs" ${SIMULATE.join(' ')}`;
  const { stdout } = await run('script', ['-qec', command, '/dev/null'], {
    cwd: temporaryFolder(),
    env: { TERM: 'xterm' },
  });
  expect(stdout).toMatch(/[█░]{30} \d+% {2}simulating/i);
});

test('--backend cuda never falls back', async () => {
  const cwd = temporaryFolder();
  const { status, stderr } = await isobit([...SIMULATE, '--backend', 'cuda', '--out', 'o'], {
    cwd,
    env: { ISOBIT_SIDECAR_DIR: cwd },
  });
  expect([status, stderr, existsSync(join(cwd, 'o'))]).toEqual([
    1,
    expect.stringMatching(/^isobit: the cuda sidecar is missing/),
    false,
  ]);
});
