// Decoding, spot finding and azimuthal integration: beside DIALS and pyFAI on one CPU thread, and on the card.
// Usage: node bench/images.js [spots] [azint] [large] [card]
// DIALS's dials.find_spots, and a `python` with pyFAI, are taken from PATH.
import assert from 'node:assert';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { integrateAzimuthally } from '../dist/diffraction/images/azimuthal.js';
import { findSpots } from '../dist/diffraction/images/find-spots.js';
import { readFrame } from '../dist/diffraction/images/frames.js';
import { openImages } from '../dist/diffraction/images/open.js';
import { prescan } from '../dist/diffraction/images/prescan/prescan.js';
import { nodeFileSystem } from '../dist/io/node-files.js';
import { openSidecar } from '../dist/runtime/sidecar/node.js';
import { openWasm } from '../dist/runtime/wasm/node.js';
import { hasCard, installed, isobit, scratch, timed } from './support/measure.js';

const wanted = (job) => process.argv.length === 2 || process.argv.includes(job);
const contextOf = (runtime) => ({ runtime, progress() {}, note() {}, warn: console.warn });

function simulate(name, size, frames, format, ...flags) {
  const detector = format === 'cbf' ? ['--pixel-size', 0.172] : ['--pixel-size', 0.075, '--distance', 150];
  const crystal = [
    '--cell',
    '79.1,79.1,38,90,90,90',
    '--space-group',
    'P43212',
    '--mosaicity',
    0.06,
    '--beam-stop',
    25,
  ];
  const sweep = ['--size', size, '--frames', frames, '--oscillation', 0.1, '--photons', 10000, '--format', format];
  return join(isobit(name, 'simulate', 'sweep', ...crystal, ...detector, ...sweep, ...flags).out, 'images');
}

/** The best of three runs, with its engines' seconds. */
async function measure(runtime, run, key) {
  const runs = [];
  for (let i = 0; i < 3; i++) {
    runtime.times.clear();
    const [cpu, start] = [process.cpuUsage(), performance.now()];
    const value = await run();
    const { user, system } = process.cpuUsage(cpu);
    runs.push({
      value,
      cpu: (user + system) / 1e6,
      wall: (performance.now() - start) / 1000,
      times: new Map(runtime.times),
    });
  }
  return runs.sort((a, b) => a[key] - b[key])[0];
}

const perFrame = ({ times }, frames) =>
  [...times].map(([name, { seconds }]) => `${name.slice(7)} ${((1000 * seconds) / frames).toPrecision(3)}`).join(', ');
const open = async (folder) => (await openImages(nodeFileSystem, [folder]))[0];

const PYFAI = `
import os, sys, time
os.environ["OMP_NUM_THREADS"] = "1"
import numpy, pyFAI
from pyFAI.integrator.azimuthal import AzimuthalIntegrator
data = numpy.fromfile(sys.argv[1], "i4").reshape(2527, 2463)
integrator = AzimuthalIntegrator(dist=0.3, poni1=0.2173, poni2=0.2118, pixel1=172e-6, pixel2=172e-6, wavelength=1e-10)
mask, times = data < 0, {}
for method in ("histogram", "csr", "csc", "lut"):
    for run in range(4):
        start = time.process_time()
        integrator.integrate1d(data, 1500, unit="2th_deg", mask=mask, polarization_factor=0.98, method=("no", method, "cython"))
        times[method] = min(times.get(method, 1e9), time.process_time() - start)
print("pyFAI %s: %s ms" % (pyFAI.version, ", ".join("%s %.1f" % (name, 1000 * t) for name, t in times.items())))
`;

if (wanted('spots') || wanted('azint')) {
  const FRAMES = 10;
  const runtime = await openWasm({ threads: 1 });
  const context = contextOf(runtime);
  const folder = simulate('6m', '2463,2527', FRAMES, 'cbf', '--distance', 300);
  if (wanted('spots')) {
    const hdf5 = simulate('4m', '2070,2167', FRAMES, 'hdf5');
    const speeds = [];
    for (const [label, images, finder] of [
      ['6 Mpixel CBF', folder],
      ['6 Mpixel CBF, adaptive', folder, 'adaptive'],
      ['4.5 Mpixel HDF5', hdf5],
    ]) {
      const run = await measure(runtime, async () => findSpots(context, await open(images), { finder }), 'cpu');
      speeds.push(FRAMES / run.cpu);
      console.log(
        `spots, ${label}, WebAssembly: ${speeds.at(-1).toFixed(1)} frames per CPU s, ${run.value.count} spots (ms a frame: ${perFrame(run, FRAMES)})`,
      );
    }
    if (installed('dials.find_spots')) {
      // The difference of two runs leaves the start-up out.
      const [few, all] = [2, FRAMES].map((count) => {
        timed([
          'dials.import',
          ...readdirSync(folder)
            .sort()
            .slice(0, count)
            .map((name) => join(folder, name)),
        ]);
        return timed(['dials.find_spots', 'imported.expt', 'nproc=1']);
      });
      const speed = (FRAMES - 2) / (all.cpu - few.cpu);
      const spots = /Saved (\d+) reflections/.exec(all.stderr)[1];
      console.log(
        `spots, 6 Mpixel CBF, DIALS: ${speed.toFixed(2)} frames per CPU s, ${spots} spots; ours is ${(speeds[0] / speed).toFixed(0)} times that (target: 3)`,
      );
    } else console.log('DIALS is not on PATH');
  }
  if (wanted('azint')) {
    const sweep = await open(folder);
    const run = await measure(runtime, () => integrateAzimuthally(context, sweep, { bins: 1500 }), 'cpu');
    const [sums, bins] = ['azimuthalSums', 'pixelBins'].map((name) => 1000 * run.times.get(`images.${name}`).seconds);
    const whole = (1000 * run.cpu - bins) / FRAMES;
    console.log(
      `azint, 6 Mpixel, 1500 bins, WebAssembly: ${(sums / FRAMES).toFixed(1)} ms a frame in memory, ${whole.toFixed(1)} ms from CBF, after ${bins.toFixed(0)} ms to set up`,
    );
    writeFileSync(join(scratch, 'frame'), await readFrame(runtime, sweep, 0));
    try {
      console.log(`azint, a frame in memory, ${timed(['python', '-c', PYFAI, 'frame']).stderr.match(/^pyFAI.*/m)}`);
    } catch {
      console.log('no `python` with pyFAI is on PATH');
    }
  }
  await runtime.close();
}

if (wanted('large')) {
  const folder = simulate('16m', '4148,4362', 6, 'hdf5', '--distance', 300);
  for (const command of [['spots', '--prescan', '--finder', 'adaptive'], ['azint']]) {
    const runs = ['wasm', ...(hasCard() ? ['cuda'] : [])].map((backend) =>
      isobit(backend, ...command, folder, '--backend', backend),
    );
    for (const { result } of runs) assert.deepStrictEqual(result, runs[0].result);
    console.log(
      `${command.join(' ')}, 16 Mpixel: ${runs[0].mebibytes.toFixed(0)} MiB at the peak on WebAssembly (target: 2048)${runs[1] ? ', and the same result on CUDA' : ''}`,
    );
  }
}

if (wanted('card') && hasCard()) {
  const [runtime, wasm] = [await openSidecar('cuda'), await openWasm()];
  const context = contextOf(runtime);
  console.log(runtime.info.device);
  for (const [label, size, frames, format, ...flags] of [
    ['4.5 Mpixel HDF5 (target: 4000)', '2070,2167', 1800, 'hdf5'],
    ['4.5 Mpixel HDF5 with ten times the background', '2070,2167', 900, 'hdf5', '--background', 20],
    ['2.5 Mpixel CBF', '1475,1679', 900, 'cbf', '--distance', 190],
  ]) {
    const folder = simulate('long', size, frames, format, ...flags);
    const opening = await measure(runtime, () => open(folder), 'wall');
    const sweep = opening.value;
    const megabytes = sweep.frames.reduce((sum, { length }) => sum + length, 0) / 1e6;
    console.log(
      `${frames} frames, ${label}: ${(megabytes / frames).toFixed(2)} MB each, opened in ${opening.wall.toFixed(3)} s`,
    );
    const jobs = {
      spots: (on, part) => findSpots(on, part),
      'adaptive spots': (on, part) => findSpots(on, part, { finder: 'adaptive' }),
      azint: (on, part) => integrateAzimuthally(on, part, { bins: 1500 }),
    };
    for (const [name, job] of Object.entries(jobs)) {
      const run = await measure(runtime, () => job(context, sweep), 'wall');
      const part = { ...sweep, frames: sweep.frames.slice(0, 40) };
      assert.deepStrictEqual(await job(context, part), await job(contextOf(wasm), part));
      const spots = run.value.count ? `, ${run.value.count} spots` : '';
      console.log(
        `  ${name}: ${(frames / run.wall).toFixed(0)} frames/s, ${(megabytes / 1000 / run.wall).toFixed(1)} GB/s${spots} (ms a frame: ${perFrame(run, frames)})`,
      );
    }
    const scan = await measure(runtime, () => prescan(context, sweep), 'wall');
    assert.deepStrictEqual(scan.value.beamCentres, (await prescan(contextOf(wasm), sweep)).beamCentres);
    console.log(`  pre-scan: ${scan.wall.toFixed(3)} s (ms: ${perFrame(scan, 1)})`);
    console.log(
      `  \`isobit spots\`, start-up and files included: ${isobit('spots', 'spots', folder, '--backend', 'cuda').wall.toFixed(2)} s`,
    );
    rmSync(folder, { recursive: true });
  }
  await Promise.all([runtime.close(), wasm.close()]);
}
