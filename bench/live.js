// `process --watch`: the time from a sweep's last frame to its MTZ file. The files come as a detector's file writer delivers them.
// Jobs: hdf5, cbf. On WebAssembly the frames are smaller.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { isobit, root, scratch } from './support/measure.js';
import { backend, onCard, row, wanted } from './support/rows.js';
import { LONG_SWEEPS, simulateFrames, sweepOf } from './support/sweeps.js';

const FRAMES_A_SECOND = Number(process.env.FRAMES_A_SECOND ?? 250);
const RUNS = Number(process.env.RUNS ?? 3);
const small = (format) => sweepOf(300, [487, 619], format, '--oscillation', 0.2, '--distance', 100);
const SWEEPS = {
  hdf5: onCard ? LONG_SWEEPS.hdf5 : small('hdf5'),
  cbf: onCard ? sweepOf(1800, [1475, 1679], 'cbf', '--oscillation', 0.1, '--distance', 190) : small('cbf'),
};

/** Moves the files into the watched folder at the detector's pace, a master file first. Gives the time of the last. */
async function deliver(from, to, frames) {
  const names = readdirSync(from).sort();
  const data = names.filter((name) => !name.includes('master'));
  for (const master of names.filter((name) => !data.includes(name))) renameSync(join(from, master), join(to, master));
  const start = performance.now();
  for (const [n, name] of data.entries()) {
    const wait = start + (1000 * frames * (n + 1)) / data.length / FRAMES_A_SECOND - performance.now();
    if (wait > 0) await sleep(wait);
    renameSync(join(from, name), join(to, name));
  }
  return performance.now();
}

/** The seconds from the last frame to merged.mtz, and the lines of standard error in between. */
async function watched(inputs, from, to, frames, out) {
  const flags = ['--watch', '--backend', backend, '--out', out];
  const child = spawn(process.execPath, [join(root, 'dist/cli/isobit.cjs'), 'process', ...inputs, ...flags], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'exit');
  const said = [];
  const lines = createInterface(child.stderr).on('line', (line) => said.push({ line, at: performance.now() }));
  await once(lines, 'line');
  const last = await deliver(from, to, frames);
  while (!existsSync(join(out, 'merged.mtz')) && child.exitCode === null) await sleep(2);
  const seconds = (performance.now() - last) / 1000;
  await exited;
  const after = said.filter(({ at }) => at > last).map(({ line, at }) => `${Math.round(at - last)} ms ${line}`);
  return { seconds, after, outputs: JSON.parse(readFileSync(join(out, 'run.json'), 'utf8')).outputs };
}

for (const [format, sweep] of Object.entries(SWEEPS)) {
  if (!wanted(format)) continue;
  const folder = simulateFrames(sweep);
  const waiting = join(scratch, `${format}-waiting`);
  const inputs = format === 'hdf5' ? [join(folder, 'frame_master.h5')] : [folder, '--frame-range', `1,${sweep.frames}`];
  const runs = [];
  for (let run = 0; run < RUNS; run++) {
    renameSync(folder, waiting);
    mkdirSync(folder);
    runs.push(await watched(inputs, waiting, folder, sweep.frames, join(scratch, `${format}-live${run}`)));
    rmSync(waiting, { recursive: true });
  }
  const later = isobit(`${format}-later`, 'process', ...inputs, '--backend', backend);
  const middle = runs.toSorted((a, b) => a.seconds - b.seconds)[RUNS >> 1];
  row({
    job: `\`process --watch\`, from the last frame: ${sweep.title}`,
    holds: runs.every(({ outputs }) => JSON.stringify(outputs) === JSON.stringify(later.run.outputs)),
    seconds: middle.seconds,
    target: onCard ? { seconds: 0.5 } : undefined,
    work: { trips: 100 },
    note: `the median of ${runs.map(({ seconds }) => seconds.toFixed(3)).join(', ')}; a run afterwards takes ${later.wall.toFixed(2)} s\n  ${middle.after.join('; ')}`,
  });
  rmSync(folder, { recursive: true });
}
