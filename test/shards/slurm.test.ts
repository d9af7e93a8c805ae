import { chmodSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { temporaryFolder } from '../support/folders';
import { isobit, ROOT, run, start } from '../support/processes';
import { listenersOf, missingPrograms, startSlurm, until } from '../support/slurm';
import { INSTRUMENT, resultsIn } from './support';

const AWKWARD = `it's a "100%j" $(touch x) \`y\`; a\\b`;

test('--print-script submits nothing, and the flags of Slurm need --slurm', async () => {
  const cwd = temporaryFolder({ 'a.instr': INSTRUMENT });
  const { stdout } = await isobit('trace a.instr --slurm 4 --print-script --gpus 1 --account x --out o'.split(' '), {
    cwd,
  });
  expect(stdout).toMatch(/sbatch .*--account=x --gpus=1 --array=0-3 /);
  expect(stdout).toMatch(/--shard "\$SLURM_ARRAY_TASK_ID\/4" --out "\$parts" a.instr\n/);
  expect(existsSync(join(cwd, 'o'))).toBe(false);
  for (const [words, message] of [
    ['a.instr --partition p', /--partition is for use with --slurm/],
    ['a.instr --shard 3/3', /I from 0 to N − 1/],
    ['a.instr --shard 0/3 --slurm 3', /cannot be used with/],
    ['a.instr --slurm 2', /needs sbatch/],
    ['b.instr --slurm 2', /b.instr: no such file/],
  ]) {
    const env = { PATH: '/nonexistent' };
    expect(await isobit(['trace', ...words.split(' ')], { cwd, env })).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  }
});

test('jobs that go to another cluster are followed and cancelled there', async () => {
  const logging = (name, answer) => [name, `#!/bin/sh\necho "${name} $*" >>calls\n${answer}\n`];
  const programs = [
    logging('sbatch', 'case "$*" in *--array*) echo "11;far" ;; *) echo "12;far" ;; esac'),
    logging('squeue', 'echo "CLUSTER: far"; echo "11_0 PENDING"'),
    logging('scancel', ''),
  ];
  const cwd = temporaryFolder({ 'a.instr': INSTRUMENT, ...Object.fromEntries(programs) });
  for (const [name] of programs) chmodSync(join(cwd, name), 0o755);
  const words = 'trace a.instr --slurm 2 --sbatch=--clusters=near,far'.split(' ');
  const job = start(process.execPath, [`${ROOT}dist/cli/isobit.cjs`, ...words], {
    cwd,
    env: { PATH: `${cwd}:/usr/bin:/bin` },
  });
  await until(() => /shards waiting/.test(job.output.stderr), 'the queue');
  job.child.kill('SIGINT');
  expect((await job.finished).status).toBe(1);
  expect(readFileSync(join(cwd, 'calls'), 'utf8')).toMatch(
    /--clusters=far --dependency=afterok:11 .*\nsqueue --clusters=far [^]*scancel --clusters=far 11 12\n$/,
  );
});

test.each([
  ['a revoked job has ended', 'echo "11_0 REVOKED"; echo "12 REVOKED"', /Shard 0 ended as REVOKED/],
  [
    'the end of the gather is seen without asking again',
    'echo "12 RUNNING"; (sleep 2; cd isobit-trace/parts-1; echo no >gather.log; echo 1 >gather.status) >/dev/null 2>&1 &',
    /isobit: no\n$/,
  ],
])('%s', async (_, answer, message) => {
  const cwd = temporaryFolder({
    'a.instr': INSTRUMENT,
    sbatch: '#!/bin/sh\ncase "$*" in *--array*) echo 11 ;; *) echo 12 ;; esac\n',
    squeue: `#!/bin/sh\necho asked >>calls\n${answer}\n`,
  });
  for (const name of ['sbatch', 'squeue']) chmodSync(join(cwd, name), 0o755);
  const { stderr } = await isobit('trace a.instr --slurm 1'.split(' '), { cwd, env: { PATH: `${cwd}:/usr/bin:/bin` } });
  expect(stderr).toMatch(message);
  expect(readFileSync(join(cwd, 'calls'), 'utf8')).toBe('asked\n');
});

if (missingPrograms.length > 0)
  console.warn(`Skipping the tests on Slurm: ${missingPrograms.join(', ')} not installed.`);

describe.skipIf(missingPrograms.length > 0)('on a one-node Slurm', () => {
  let cluster;
  beforeAll(async () => void (cluster = await startSlurm()));
  afterAll(async () => {
    cluster?.slurm('scancel', '--partition=open,closed');
    await cluster?.stop();
  });

  const queue = () => cluster.slurm('squeue', '--noheader', '--array', '--format=%i %T');
  async function submitted(words, cwd) {
    const job = start(process.execPath, [`${ROOT}dist/cli/isobit.cjs`, ...words], { cwd, env: cluster.env });
    await until(() => /submitted/.test(job.output.stderr) || job.child.exitCode !== null, 'the submission');
    return { ...job, array: /as job (\d+)/.exec(job.output.stderr)?.[1] };
  }

  test('its daemons listen on loopback alone', () =>
    expect(cluster.ports.flatMap(listenersOf)).toEqual(['0100007F', '0100007F']));

  test.each(['trace', 'find-sources'])(
    '%s gathers to the bytes of one run, after a task is killed',
    async (command) => {
      const cwd = temporaryFolder({ [`${AWKWARD}.instr`]: INSTRUMENT });
      if (command !== 'trace')
        await isobit(['simulate', 'cube', '--size', '48,48,200', '--galaxies', '8', '--out', AWKWARD], { cwd });
      const job =
        command === 'trace'
          ? [command, `${AWKWARD}.instr`, '--rays', '30000', 'm=3']
          : [command, `${AWKWARD}/cube.fits`];
      const [out, parts] = [`out ${AWKWARD}`, join(cwd, `out ${AWKWARD}`, 'parts-3')];
      const single = await isobit([...job, '--out', 'single'], { cwd });

      // Task 1 stalls before its first line of isobit, so that it is sure to be running when it is killed.
      const stall = join(cwd, 'stall.cjs');
      writeFileSync(
        stall,
        `if (process.env.SLURM_ARRAY_TASK_ID === '1') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);`,
      );
      const words = [...job, '--slurm', '3', '--partition', 'open', '--time', '5', '--out', out];
      const first = await submitted([...words, `--sbatch=--export=ALL,NODE_OPTIONS=--require ${stall}`], cwd);
      await until(() => existsSync(join(parts, 'shard-1.log')), 'task 1');
      cluster.slurm('scancel', '--full', '--signal=KILL', `${first.array}_1`);
      expect(await first.finished).toMatchObject({
        status: 1,
        stderr: expect.stringMatching(/shards (waiting|running)[^]*1 of the 3 shards did not finish: 1\./),
      });
      expect(existsSync(join(cwd, out, 'result.json'))).toBe(false);

      const written = () => [0, 2].map((index) => statSync(join(parts, `part-${index}-of-3.json`)).mtimeMs);
      const before = written();
      expect(await isobit(words, { cwd, env: cluster.env })).toMatchObject({
        status: 0,
        stdout: single.stdout,
        stderr: expect.stringMatching(/submitted shards 1 of 3/),
      });
      expect(written()).toEqual(before);
      expect(resultsIn(join(cwd, out))).toEqual(resultsIn(join(cwd, 'single')));
      expect(JSON.parse(readFileSync(join(cwd, out, 'run.json'), 'utf8')).parts).toHaveLength(3);
      expect(existsSync(join(cwd, 'x'))).toBe(false);
    },
  );

  test('a program submits a job by its options', async () => {
    const cwd = temporaryFolder({ [`${AWKWARD}.instr`]: INSTRUMENT });
    const options = { instrument: `${AWKWARD}.instr`, rays: 1000, param: { m: 3 } };
    const script = `
      import { trace } from '${ROOT}dist/index.js';
      import { runOnSlurm } from '${ROOT}dist/node.js';
      const options = ${JSON.stringify(options)};
      const { result } = await runOnSlurm({ command: 'trace', options, shards: 2, seed: 5, out: 'o' });
      console.log(JSON.stringify([result, (await trace({ ...options, seed: 5 })).result]));`;
    writeFileSync(join(cwd, 'submit.mjs'), script);
    const [gathered, single] = JSON.parse(
      (await run(process.execPath, ['submit.mjs'], { cwd, env: cluster.env })).stdout,
    );
    expect(gathered).toEqual(single);
  });

  test('Ctrl-C cancels the jobs, also those that an earlier call left behind', async () => {
    const cwd = temporaryFolder({ 'a.instr': INSTRUMENT });
    const words = 'trace a.instr --slurm 2 --partition closed --time 7'.split(' ');
    const first = await submitted(words, cwd);
    expect(cluster.slurm('squeue', '--noheader', '--format=%P %l')).toBe('closed 7:00\nclosed 7:00');
    first.child.kill('SIGKILL');
    expect((await isobit([...words, '--seed', '1'], { cwd, env: cluster.env })).stderr).toMatch(
      /another job is writing/,
    );
    const second = await submitted(words, cwd);
    expect(second.output.stderr).toMatch(`following jobs ${first.array} and`);
    second.child.kill('SIGINT');
    expect((await second.finished).stderr).toMatch(/are cancelled/);
    await until(() => queue() === '', 'an empty queue', 10);
  });

  test("the printed script runs by itself, and Slurm's refusals are passed on", async () => {
    const cwd = temporaryFolder({ 'a.instr': INSTRUMENT });
    const words = 'trace a.instr --rays 1000 --slurm 1 --out o'.split(' ');
    writeFileSync(join(cwd, 'job.sh'), (await isobit([...words, '--print-script'], { cwd })).stdout);
    expect((await run('sh', ['job.sh'], { cwd, env: cluster.env })).status).toBe(0);
    await until(() => existsSync(join(cwd, 'o/parts-1/gather.status')), 'the gather');
    expect(JSON.parse(readFileSync(join(cwd, 'o/result.json'), 'utf8')).rays).toBe(1000);
    expect(await isobit([...words, '--partition', 'absent'], { cwd, env: cluster.env })).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/Slurm refused the job: .*invalid partition/),
    });
  });
});
