// Measures a source within its mask, on the cube as it was given.
import { median, range, square, sum } from '../numeric/linalg.js';
import { atan2 } from '../numeric/math.js';
import { DEGREE } from '../numeric/vec3.js';
import { volume } from './box.js';
import type { Cutout } from './cutout.js';
import type { Cube } from './fits/cube.js';
import { crossings, lineChannels } from './line-profile.js';
import type { Source } from './result-schemas.js';

export interface Projections {
  /** Sums within the mask: over the sky for each channel, and over the channels for each pixel. */
  spectrum: Float64Array;
  voxels: Int32Array;
  map: Float64Array;
  /** The first and second moments in channels of each pixel's positive values; NaN where it has none. */
  mean: Float64Array;
  dispersion: Float64Array;
  noise: number;
  peak: number;
  hasBlanks: boolean;
  /** The mask along x. Three numbers a run: its row of the box, counted through the channels, its first x and its end. */
  runs: number[];
}

/** From the sums of w, w·z and w·z², whose arrays it reuses. */
export function momentsOf(
  weights: Float64Array,
  first: Float64Array,
  second: Float64Array,
): Pick<Projections, 'mean' | 'dispersion'> {
  for (let i = 0; i < weights.length; i++) {
    first[i] /= weights[i];
    second[i] = Math.sqrt(Math.max(0, second[i] / weights[i] - square(first[i])));
  }
  return { mean: first, dispersion: second };
}

/** Blank voxels leave the mask. */
function runsOfMask({ size: [width], values, mask }: Cutout): Pick<Projections, 'runs' | 'hasBlanks'> {
  const runs: number[] = [];
  let hasBlanks = false;
  for (let first = mask.indexOf(1), end = 0; first >= 0; first = mask.indexOf(1, end)) {
    const row = Math.floor(first / width);
    for (end = first; end < (row + 1) * width && mask[end] === 1 && values[end] === values[end];) end++;
    if (end > first) runs.push(row, first - row * width, end - row * width);
    else {
      mask[first] = 0;
      hasBlanks = true;
    }
  }
  return { runs, hasBlanks };
}

function noiseAround({ size, values, mask }: Cutout): number {
  const every = 2 * Math.floor(volume(size) / 10_000) + 1;
  const outside = new Float64Array(Math.ceil(values.length / every));
  let count = 0;
  for (let i = 0; i < values.length; i += every) if (mask[i] === 0 && values[i]) outside[count++] = Math.abs(values[i]);
  return 1.4826 * median(outside.subarray(0, count));
}

export function project(cutout: Cutout): Projections {
  const {
    size: [width, height, depth],
    values,
  } = cutout;
  const noise = noiseAround(cutout);
  const { runs, hasBlanks } = runsOfMask(cutout);
  const [spectrum, voxels] = [new Float64Array(depth), new Int32Array(depth)];
  const [map, positive, first, second] = range(4).map(() => new Float64Array(width * height));
  let peak = -Infinity;
  for (let i = 0; i < runs.length; i += 3) {
    const z = Math.floor(runs[i] / height);
    voxels[z] += runs[i + 2] - runs[i + 1];
    for (let x = runs[i + 1], pixel = (runs[i] - z * height) * width + x; x < runs[i + 2]; x++, pixel++) {
      const value = values[runs[i] * width + x];
      spectrum[z] += value;
      map[pixel] += value;
      if (value > peak) peak = value;
      if (value <= 0) continue;
      positive[pixel] += value;
      first[pixel] += value * z;
      second[pixel] += value * z * z;
    }
  }
  return { spectrum, voxels, map, ...momentsOf(positive, first, second), noise, peak, hasBlanks, runs };
}

/** What turns a sum of voxels at a channel into a flux, and that flux's unit. */
export function fluxScale({ beam, isJyPerBeam, unit, spectral }: Cube, z: number): { factor: number; unit: string } {
  if (!beam || !isJyPerBeam) return { factor: 1, unit };
  const width = (value: (z: number) => number | undefined): number =>
    Math.abs((value(z + 0.5) ?? NaN) - (value(z - 0.5) ?? NaN));
  const [hertz, speed] = [width(spectral.frequency), width(spectral.velocity)];
  return hertz > 0
    ? { factor: hertz / beam.area, unit: 'Jy Hz' }
    : speed > 0
      ? { factor: speed / beam.area, unit: 'Jy m/s' }
      : { factor: 1 / beam.area, unit: 'Jy' };
}

function extentOf({ origin, size }: Cutout, runs: readonly number[]): number[] {
  let [left, right, top, bottom] = [Infinity, 0, Infinity, 0];
  for (let i = 0; i < runs.length; i += 3) {
    left = Math.min(left, runs[i + 1]);
    right = Math.max(right, runs[i + 2] - 1);
    top = Math.min(top, runs[i] % size[1]);
    bottom = Math.max(bottom, runs[i] % size[1]);
  }
  const [front, back] = [runs[0], runs[runs.length - 3]].map((row) => Math.floor(row / size[1]));
  return [left, right, top, bottom, front, back].map((place, i) => origin[i >> 1] + place);
}

/** The centroid and central moments of an image, in which negative values have no weight. */
function shapeOf(image: Float64Array, width: number): Record<'x' | 'y' | 'xx' | 'yy' | 'xy', number> {
  let [total, x, y, xx, yy, xy] = [1e-300, 0, 0, 0, 0, 0];
  for (let i = 0; i < image.length; i++) {
    const weight = image[i];
    if (!(weight > 0)) continue;
    const column = i % width;
    const row = (i - column) / width;
    total += weight;
    x += weight * column;
    y += weight * row;
    xx += weight * column * column;
    yy += weight * row * row;
    xy += weight * column * row;
  }
  [x, y] = [x / total, y / total];
  return { x, y, xx: Math.max(0, xx / total - x * x), yy: Math.max(0, yy / total - y * y), xy: xy / total - x * y };
}

export function measure(
  cube: Cube,
  cutout: Cutout,
  { spectrum, voxels, map, noise, peak, hasBlanks, runs }: Projections,
): Omit<Source, 'id' | 'score' | 'reliability'> {
  const { origin, size } = cutout;
  const variance = square(noise) * Math.max(1, cube.beam?.area ?? 1);
  const { first, end } = lineChannels(spectrum, voxels, variance);
  const line = spectrum.map((value, k) => (k >= first && k < end ? value : 0));
  const { x: cx, y: cy, xx, yy, xy } = shapeOf(map, size[0]);
  const cz = shapeOf(line, size[2]).x;
  const split = Math.sqrt(square(xx - yy) + 4 * xy * xy);
  const [x, y, z] = [origin[0] + cx, origin[1] + cy, origin[2] + cz];
  const [total, count] = [sum(spectrum), sum(voxels)];
  const error = Math.sqrt(count * variance);
  const { factor } = fluxScale(cube, z);
  const [wide, narrow] = [0.2, 0.5].map((share) => crossings(line, share));
  const speeds = (edges: number[]): number | null => {
    const [from, to] = edges.map((edge) => cube.spectral.velocity(origin[2] + edge));
    return from === undefined || to === undefined ? null : Math.abs(to - from);
  };
  const [ra, dec] = cube.sky.toWorld?.(x, y) ?? [null, null];
  const [xMin, xMax, yMin, yMax, zMin, zMax] = extentOf(cutout, runs);
  const atEdge = [
    xMin === 0 || yMin === 0 || xMax === cube.size[0] - 1 || yMax === cube.size[1] - 1,
    zMin === 0 || zMax === cube.size[2] - 1,
  ];
  return {
    x,
    y,
    z,
    ra,
    dec,
    frequency: cube.spectral.frequency(z) ?? null,
    velocity: cube.spectral.velocity(z) ?? null,
    flux: factor * total,
    fluxError: factor * error,
    snr: total / error,
    sum: total,
    peak,
    rms: noise,
    w20: wide[1] - wide[0],
    w50: narrow[1] - narrow[0],
    w20Velocity: speeds(wide),
    w50Velocity: speeds(narrow),
    major: Math.sqrt(2 * (xx + yy + split)),
    minor: Math.sqrt(Math.max(0, 2 * (xx + yy - split))),
    angle: atan2(-2 * xy, yy - xx) / 2 / DEGREE,
    voxels: count,
    xMin,
    xMax,
    yMin,
    yMax,
    zMin,
    zMax,
    flags: Number(atEdge[0]) + 2 * Number(atEdge[1]) + 4 * Number(hasBlanks),
  };
}
