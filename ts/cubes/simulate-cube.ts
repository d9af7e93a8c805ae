// `isobit simulate cube`: galaxies in noise that is correlated over the beam and varies over the field and the band.
import { csvText } from '../io/csv.js';
import { checkOptions } from '../runtime/flags.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../runtime/analysis.js';
import { InputError } from '../runtime/errors.js';
import { range, square, sum } from '../runtime/linalg.js';
import { cos, erf, exp, log, sin } from '../runtime/math.js';
import { Random } from '../runtime/random.js';
import type { RunOptions } from '../runtime/run/options.js';
import { type Run, runAnalysis } from '../runtime/run/run-analysis.js';
import { type Triple, volume } from './box.js';
import { rounded } from './catalogue.js';
import { filterEngine, scaleNoiseEngine, whiteNoiseEngine } from './engines.js';
import { bankCall, circular, FWHM_PER_SIGMA, gaussian, haloOf, paddedSize, SLACK, UNCHANGED } from './filters.js';
import { emptyImage, reversedBytes } from './fits/header.js';
import { HI_FREQUENCY } from './fits/spectral.js';
import { CUBE_SIMULATION_FLAGS, type CubeSimulationOptions } from './options.js';

export interface Galaxy {
  /** Pixels and channels from 0. */
  x: number;
  y: number;
  z: number;
  /** Jy Hz */
  flux: number;
  /** The flux over the noise in the line's width and the ellipse at a fifth of the peak. */
  snr: number;
  /** Channels. */
  width: number;
  /** The full width of its image at half maximum, in pixels. */
  extent: number;
  profile: 'gaussian' | 'double horn';
}

export interface SimulatedCube {
  size: Triple;
  galaxies: Galaxy[];
}

const [NOISE, PIXEL, CHANNEL] = [1e-3, 6 / 3600, 18_500];
const USUAL_SIZE: Triple = [256, 256, 512];
/** Each file is made in memory. */
const MAX_VOXELS = 400e6;

/** The share of the flux in each channel about the centre. A disc's flat rotation gives two horns. */
function lineProfile({ width, profile, z }: Omit<Galaxy, 'flux'>, channel: number): number {
  const inChannel = (centre: number, sigma: number): number =>
    (erf((channel + 0.5 - centre) / sigma / Math.SQRT2) - erf((channel - 0.5 - centre) / sigma / Math.SQRT2)) / 2;
  if (profile === 'gaussian') return inChannel(z, width / FWHM_PER_SIGMA);
  const sigma = Math.max(1, width / 20);
  return (
    sum(
      range(48).map((i) =>
        inChannel(
          z + (width / 2 - sigma) * (0.6 * cos((Math.PI * (i + 0.5)) / 48) + 0.4 * (1 - (i + 0.5) / 24)),
          sigma,
        ),
      ),
    ) / 48
  );
}

const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

/** Adds `factor` times the values to a file's floats, from `first` on. */
function addToRow(words: Int32Array, first: number, values: readonly number[], factor: number): void {
  for (let i = 0; i < values.length; i++) {
    floatBits[0] = reversedBytes(words[first + i]);
    float[0] += factor * values[i];
    words[first + i] = reversedBytes(floatBits[0]);
  }
}

/** An interferometer's noise has the beam as its autocorrelation, so white noise is smoothed by a narrower Gaussian. */
async function addNoise(
  { runtime, seed, progress }: AnalysisContext,
  [width, height, depth]: Triple,
  beam: number,
  levels: { field: Float32Array; band: Float32Array },
  data: { cube: DataView; weights: DataView },
): Promise<void> {
  const line = gaussian(beam / Math.SQRT2, 0, 4);
  const bank = [circular(line, [{ name: 'beam', line: UNCHANGED, step: 1 }])];
  const [corner, gain] = [haloOf(bank), sum(line.weights.map(square))];
  const field = await runtime.upload('f32', levels.field);
  const slab = Math.ceil((1 << 22) / (width * height));
  for (let first = 0; first < depth; first += slab) {
    const size: Triple = [width, height, Math.min(slab, depth - first)];
    const padded = paddedSize(size, corner);
    const pairs = Math.ceil((volume(padded) + SLACK) / 2);
    const { noise } = await runtime.call(whiteNoiseEngine, { seed, stream: 1 + first, pairs }, {});
    const [params, tables] = bankCall(bank, { padded, corner, size });
    const { filtered } = await runtime.call(filterEngine, params, {
      signal: noise,
      precision: new Float32Array(),
      ...tables,
    });
    const band = levels.band.subarray(first, first + size[2]);
    const words = await runtime.call(scaleNoiseEngine, { gain, unit: NOISE }, { noise: filtered, field, band });
    for (const name of ['cube', 'weights'] as const) {
      const start = data[name].byteOffset + 4 * first * width * height;
      await runtime.readInto(new Uint32Array(data[name].buffer, start, volume(size)), words[name]);
    }
    runtime.free(noise, filtered, words);
    progress('simulating', first + size[2], depth);
  }
  runtime.free(field);
}

async function run(options: CubeSimulationOptions, context: AnalysisContext): Promise<AnalysisOutput<SimulatedCube>> {
  checkOptions(CUBE_SIMULATION_FLAGS, options);
  const { seed } = context;
  const { beam = 4, galaxies: count = 100, snr = [2, 30], widths = [3, 55], variation = 0.3 } = options;
  const size = (options.size ?? USUAL_SIZE) as Triple;
  if (volume(size) > MAX_VOXELS)
    throw new InputError(`--size ${size} is over the limit of ${MAX_VOXELS / 1e6} million voxels`);
  const [width, height, depth] = size;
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
  const cube = emptyImage(-32, size, { ...header, BUNIT: 'Jy/beam', BMAJ: beam * PIXEL, BMIN: beam * PIXEL, BPA: 0 });
  const weights = emptyImage(-32, size, header);

  await addNoise(context, size, beam, { field, band }, { cube: cube.view, weights: weights.view });

  const beamArea = (Math.PI / (4 * Math.LN2)) * square(beam);
  const logUniform = ([low, high]: readonly number[]): number => exp(random.uniform(log(low), log(high)));
  const words = new Int32Array(cube.bytes.buffer, cube.view.byteOffset);
  const galaxies = range(count).map((): Galaxy => {
    const [line, extent] = [logUniform(widths), beam * Math.sqrt(1 + square(logUniform([0.3, 2])))];
    const [x, y, z] = [extent, extent, line].map((margin, i) =>
      random.uniform(Math.min(margin, size[i] / 3), Math.max(size[i] - 1 - margin, (2 * size[i]) / 3)),
    );
    const shape = {
      x,
      y,
      z,
      snr: logUniform(snr),
      width: line,
      extent,
      profile: line > 12 && random.uniform() < 0.75 ? ('double horn' as const) : ('gaussian' as const),
    };
    const sigma = extent / FWHM_PER_SIGMA;
    const total =
      shape.snr *
      band[Math.round(z)] *
      field[Math.round(y) * width + Math.round(x)] *
      Math.sqrt(line * 2 * Math.PI * square(sigma) * log(5) * beamArea);
    const near = (centre: number, reach: number, limit: number): number[] =>
      range(2 * Math.ceil(reach) + 1)
        .map((i) => Math.round(centre) - Math.ceil(reach) + i)
        .filter((i) => i >= 0 && i < limit);
    const [columns, rows] = [near(x, 4 * sigma, width), near(y, 4 * sigma, height)];
    const [alongX, alongY] = [columns.map((i) => i - x), rows.map((j) => j - y)].map((offsets) =>
      offsets.map((offset) => exp(-square(offset / sigma) / 2) / (sigma * Math.sqrt(2 * Math.PI))),
    );
    for (const channel of near(z, 1.7 * line + 3, depth)) {
      const share = total * lineProfile(shape, channel);
      for (const [j, row] of rows.entries())
        addToRow(words, (channel * height + row) * width + columns[0], alongX, share * alongY[j]);
    }
    return { ...shape, flux: (total * CHANNEL) / beamArea };
  });

  await Promise.all([context.write('cube.fits', cube.bytes), context.write('weights.fits', weights.bytes)]);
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
  optionNames: Object.keys(CUBE_SIMULATION_FLAGS),
  estimate: async ({ size = USUAL_SIZE }) => ({
    cpuSeconds: 1.5e-8 * size.reduce((a, b) => a * b),
    deviceBytes: 1 << 28,
  }),
  run,
};

/** Writes a simulated HI cube, its weights and the galaxies in it. */
export const simulateCube = (options: CubeSimulationOptions & RunOptions): Promise<Run<SimulatedCube>> =>
  runAnalysis(simulateCubeAnalysis, options);
