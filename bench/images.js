// Decoding, spot finding and azimuthal integration, without start-up: beside DIALS and pyFAI on the CPU, and on the card.
// Jobs: spots, azint; and on request large. dials.find_spots, and a `python` with pyFAI, are taken from PATH.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { integrateAzimuthally } from '../dist/diffraction/images/azimuthal.js';
import { findSpots } from '../dist/diffraction/images/find-spots.js';
import { readFrame } from '../dist/diffraction/images/frames.js';
import { openImages } from '../dist/diffraction/images/open.js';
import { nodeFileSystem } from '../dist/base/node-files.js';
import { host } from '../dist/job/node-host.js';
import { installed, isobit, scratch, timed } from './support/measure.js';
import { fastest } from './support/peers.js';
import { backend, check, clock, named, onCard, row, wanted } from './support/rows.js';
import { OPERATIONS, simulateFrames, sweepOf } from './support/sweeps.js';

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
print("seconds", min(times.values()))
`;

const BRIGHT = ['--oscillation', 0.1, '--photons', 10000];
const EIGER = [...BRIGHT, '--pixel-size', 0.075];
const frames = onCard
  ? sweepOf(1800, [2070, 2167], 'hdf5', ...EIGER, '--distance', 150)
  : sweepOf(10, [2463, 2527], 'cbf', ...BRIGHT, '--distance', 300);

/** The difference of two runs leaves the start-up out. */
function dials(folder) {
  const paths = readdirSync(folder).map((name) => join(folder, name));
  const [few, all] = [2, paths.length].map((count) => {
    timed(['dials.import', ...paths.slice(0, count)]);
    return timed(['dials.find_spots', 'imported.expt', 'nproc=1']).cpu;
  });
  return { name: 'DIALS', seconds: ((all - few) * paths.length) / (paths.length - 2) };
}

/** Its fastest method without pixel splitting, on frames already decoded. */
function pyFai(pixels) {
  writeFileSync(join(scratch, 'frame'), pixels);
  try {
    const [, seconds] = /^seconds (.*)/m.exec(timed(['python', '-c', PYFAI, 'frame']).stderr);
    return { name: 'pyFAI, from memory', seconds: frames.frames * seconds };
  } catch {
    return undefined;
  }
}

if (wanted('spots') || wanted('azint')) {
  const contextOf = (runtime) => ({ runtime, progress() {}, note() {}, warn: console.warn });
  const threads = onCard ? host.cores() : 1;
  const [runtime, other] = [await host.open(backend, { threads }), await host.open('wasm', { threads: host.cores() })];
  const folder = simulateFrames(frames);
  const [sweep] = await openImages(nodeFileSystem, [folder]);
  const files = sweep.frames.reduce((sum, { length }) => sum + length, 0);

  /** The first frames must give what WebAssembly's threads do. */
  async function measure(job, operations) {
    const part = { ...sweep, frames: sweep.frames.slice(0, 10) };
    const same = isDeepStrictEqual(await job(contextOf(runtime), part), await job(contextOf(other), part));
    const times = await fastest(3, () => job(contextOf(runtime), sweep));
    const work = { files, bytes: 8 * frames.pixels, f32: frames.pixels * (OPERATIONS.decode + operations) };
    return { same, value: times.value, seconds: times[clock], work };
  }

  if (wanted('spots')) {
    const { same, value, ...measured } = await measure(findSpots, OPERATIONS.spots);
    const published = { name: 'Jungfraujoch', seconds: frames.frames / 2000, published: 'with FPGAs' };
    row({
      job: `Spots on ${frames.title}`,
      holds: same && value.count > 20 * frames.frames,
      ...measured,
      peer: onCard ? published : installed('dials.find_spots') ? dials(folder) : undefined,
      target: onCard ? { seconds: frames.frames / 4000 } : { timesPeer: 3 },
    });
  }
  if (wanted('azint')) {
    const azint = (context, part) => integrateAzimuthally(context, part, { bins: 1500 });
    const { same, seconds, work } = await measure(azint, OPERATIONS.azint);
    const published = { name: 'pyFAI', seconds: frames.frames / 500, published: 'another card' };
    row({
      job: `Azimuthal profiles of ${frames.title}`,
      holds: same,
      seconds,
      work,
      peer: onCard ? published : pyFai(await readFrame(runtime, sweep, 0)),
      target: onCard ? undefined : { timesPeer: 1 },
    });
  }
  await Promise.all([runtime.close(), other.close()]);
}

if (named('large')) {
  const folder = simulateFrames(sweepOf(6, [4148, 4362], 'hdf5', ...EIGER, '--distance', 300));
  for (const command of [['spots', '--prescan', '--finder', 'adaptive'], ['azint']]) {
    const runs = [...new Set(['wasm', backend])].map((name) => isobit(name, ...command, folder, '--backend', name));
    check(isDeepStrictEqual(runs[0].result, runs.at(-1).result), 'the backends differ');
    console.log(`${command.join(' ')}, 16 Mpixel: ${runs[0].mebibytes.toFixed(0)} MiB on WebAssembly (target: 2,048)`);
  }
}
