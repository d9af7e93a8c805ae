// `isobit simulate cube`: galaxies in noise that is correlated over the beam and varies over the field and the band.
import { InputError } from '../base/errors.js';
import { csvText } from '../io/csv.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../job/analysis.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { range, square, sum } from '../numeric/linalg.js';
import { sin } from '../numeric/math.js';
import { Random } from '../numeric/random.js';
import { type Triple, volume } from './box.js';
import { filterEngine, scaleNoiseEngine, whiteNoiseEngine } from './engines.js';
import { bankCall, circular, gaussian, haloOf, paddedSize, SLACK, UNCHANGED } from './filters.js';
import { AREA_PER_SQUARED_WIDTH } from './fits/beam.js';
import { headerBytes, paddingAfter, reversedBytes } from './fits/header.js';
import { HI_FREQUENCY } from './fits/spectral.js';
import { drawGalaxy, type Stamp, stampOf, sumForSnr } from './galaxies.js';
import { type CubeSimulationOptions, SIMULATE_CUBE_COMMAND } from './options.js';
import { rounded } from './products/votable.js';
import type { SimulatedCube, Galaxy } from './result-schemas.js';

const [NOISE, PIXEL, CHANNEL] = [1e-3, 6 / 3600, 18_500];
const USUAL_SIZE: Triple = [256, 256, 512];
/** The noise is made in whole channels. */
const MAX_CHANNEL_PIXELS = 8192 * 8192;

const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

/** Adds to the file's floats for the channels from `first` on. */
function addStamp(words: Uint32Array, [width, height]: Triple, first: number, { origin, shares }: Stamp): void {
  const [alongX, alongY, alongZ] = shares;
  const end = Math.min(origin[2] + alongZ.length, first + words.length / (width * height));
  for (let z = Math.max(origin[2], first); z < end; z++)
    for (let j = 0; j < alongY.length; j++) {
      const [row, factor] = [
        ((z - first) * height + origin[1] + j) * width + origin[0],
        alongZ[z - origin[2]] * alongY[j],
      ];
      for (let i = 0; i < alongX.length; i++) {
        floatBits[0] = reversedBytes(words[row + i]);
        float[0] += factor * alongX[i];
        words[row + i] = reversedBytes(floatBits[0]);
      }
    }
}

/** An interferometer's noise has the beam as its autocorrelation, so white noise is smoothed by a narrower Gaussian. */
async function* noiseSlabs(
  { runtime, seed, progress }: AnalysisContext,
  [width, height, depth]: Triple,
  beam: number,
  levels: { field: Float32Array; band: Float32Array },
): AsyncGenerator<{ first: number; cube: Uint32Array; weights: Uint32Array }> {
  const line = gaussian(beam / Math.SQRT2, 0, 4);
  const bank = [circular(line, [{ name: 'beam', line: UNCHANGED, step: 1 }])];
  const [corner, gain] = [haloOf(bank), sum(line.weights.map(square))];
  using field = await runtime.upload('f32', levels.field);
  const slab = Math.ceil((1 << 22) / (width * height));
  for (let first = 0; first < depth; first += slab) {
    const size: Triple = [width, height, Math.min(slab, depth - first)];
    const padded = paddedSize(size, corner);
    const pairs = Math.ceil((volume(padded) + SLACK) / 2);
    using white = await runtime.call(whiteNoiseEngine, { seed, stream: 1 + first, pairs }, {});
    const [params, tables] = bankCall(bank, { padded, corner, size });
    using smoothed = await runtime.call(filterEngine, params, {
      signal: white.noise,
      precision: new Float32Array(),
      ...tables,
    });
    const band = levels.band.subarray(first, first + size[2]);
    const words = await runtime.call(
      scaleNoiseEngine,
      { gain, unit: NOISE },
      { noise: smoothed.filtered, field, band },
    );
    yield { first, ...(await runtime.take(words)) };
    progress('simulating', first + size[2], depth);
  }
}

async function run(options: CubeSimulationOptions, context: AnalysisContext): Promise<AnalysisOutput<SimulatedCube>> {
  const { seed } = context;
  const { beam = 4, galaxies: count = 100, snr = [2, 30], widths = [3, 55], variation = 0.3 } = options;
  const size = (options.size ?? USUAL_SIZE) as Triple;
  const [width, height, depth] = size;
  if (width * height > MAX_CHANNEL_PIXELS)
    throw new InputError(`--size ${size} is over the limit of 8192² pixels a channel`);
  const random = new Random(seed);
  const band = new Float32Array(depth).map(
    (_, z) => NOISE * (1 + (variation / 3) * sin((9 * z) / depth)) * (random.uniform() < 0.01 ? 1 + 2 * variation : 1),
  );
  const field = new Float32Array(width * height).map(
    (_, i) => 1 + 2 * variation * (square((i % width) / width - 0.5) + square(Math.floor(i / width) / height - 0.5)),
  );
  const header = {
    CTYPE1: 'RA---SIN',
    CRPIX1: width / 2 + 1,
    CRVAL1: 180,
    CDELT1: -PIXEL,
    CUNIT1: 'deg',
    CTYPE2: 'DEC--SIN',
    CRPIX2: height / 2 + 1,
    CRVAL2: -30,
    CDELT2: PIXEL,
    CUNIT2: 'deg',
    CTYPE3: 'FREQ',
    CRPIX3: 1,
    CRVAL3: 1.41e9,
    CDELT3: -CHANNEL,
    CUNIT3: 'Hz',
    RESTFRQ: HI_FREQUENCY,
    SPECSYS: 'BARYCENT',
    RADESYS: 'ICRS',
  };
  const stamps: Stamp[] = [];
  const galaxies = range(count).map((): Galaxy => {
    const shape = drawGalaxy(random, size, { beam, snr, widths });
    const sigma = band[Math.round(shape.z)] * field[Math.round(shape.y) * width + Math.round(shape.x)];
    const total = sigma * sumForSnr(shape, beam);
    stamps.push(stampOf(shape, total, size));
    return { ...shape, flux: (total * CHANNEL) / (AREA_PER_SQUARED_WIDTH * square(beam)) };
  });

  const append = (...pieces: ArrayBufferView[]): Promise<unknown> =>
    Promise.all(['cube.fits', 'weights.fits'].map((name, i) => context.append(name, new Uint8Array(pieces[i].buffer))));
  const units = { BUNIT: 'Jy/beam', BMAJ: beam * PIXEL, BMIN: beam * PIXEL, BPA: 0 };
  await append(headerBytes(-32, size, { ...header, ...units }), headerBytes(-32, size, header));
  for await (const { first, cube, weights } of noiseSlabs(context, size, beam, { field, band })) {
    for (const stamp of stamps) addStamp(cube, size, first, stamp);
    await append(cube, weights);
  }
  const padding = new Uint8Array(paddingAfter(4 * volume(size)));
  await append(padding, padding);

  const columns = ['x', 'y', 'z', 'flux', 'snr', 'width', 'extent'] as const;
  const rows = galaxies.map((galaxy) => [...columns.map((key) => rounded(galaxy[key])), galaxy.profile]);
  return {
    result: { size, galaxies },
    files: { 'truth.csv': csvText([...columns, 'profile'], rows) },
    summary: `${count} galaxies in ${size.join(' × ')} voxels: cube.fits, weights.fits and truth.csv`,
  };
}

export const simulateCubeAnalysis: Analysis<CubeSimulationOptions, SimulatedCube> = {
  name: 'simulate cube',
  outputs: () => ['cube.fits', 'weights.fits', 'truth.csv'],
  options: SIMULATE_CUBE_COMMAND,
  estimate: async ({ size = USUAL_SIZE }) => ({
    cpuSeconds: 1.5e-8 * size.reduce((a, b) => a * b),
    deviceBytes: 1 << 28,
  }),
  run,
};

/** Writes a simulated HI cube, its weights and the galaxies in it. */
export const simulateCube = (options: CubeSimulationOptions & RunOptions): Promise<Run<SimulatedCube>> =>
  runAnalysis(simulateCubeAnalysis, options);
