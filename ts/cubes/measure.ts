// Grows each detection's mask, and measures the source within it on the cube as it was given.
import { median, range, square, sum } from '../runtime/linalg.js';
import { atan2 } from '../runtime/math.js';
import { DEGREE } from '../runtime/vec3.js';
import { type Triple, volume } from './engines.js';
import type { Box, Cube } from './fits/cube.js';
import type { Detection } from './link.js';

/** Null where the header does not allow a value. */
export interface Source {
  /** Its value in the mask, from 1. */
  id: number;
  /** The centroid, in pixels and channels from 0. */
  x: number;
  y: number;
  z: number;
  /** Degrees: right ascension and declination, or the cube's own longitude and latitude. */
  ra: number | null;
  dec: number | null;
  /** Hz and m/s. */
  frequency: number | null;
  velocity: number | null;
  /** In the result's `fluxUnit`. */
  flux: number;
  fluxError: number;
  snr: number;
  /** The plain sum over the mask, the brightest voxel and the noise nearby, in the cube's unit. */
  sum: number;
  peak: number;
  rms: number;
  /** Line widths in channels, and in m/s. */
  w20: number;
  w50: number;
  w20Velocity: number | null;
  w50Velocity: number | null;
  /** Twice the standard deviations of the moment 0 map in pixels, and the major axis's angle from +y towards −x in degrees. */
  major: number;
  minor: number;
  angle: number;
  voxels: number;
  xMin: number;
  xMax: number;
  yMin: number;
  yMax: number;
  zMin: number;
  zMax: number;
  /** The highest score of any filter. */
  score: number;
  reliability: number | null;
  /** 1: touches the edge of the field; 2: of the band; 4: touches blank or flagged voxels; 8: touches another source. */
  flags: number;
}

/** A source's box of the cube. In `mask`, 1 is its own and 2 another source's. */
export interface Cutout extends Box {
  values: Float32Array;
  mask: Uint8Array;
}

export const overlap = (a: Box, b: Box): boolean =>
  a.origin.every((low, i) => low < b.origin[i] + b.size[i] && b.origin[i] < low + a.size[i]);

/** Sets the voxels of the box that lie within an ellipse in x and y, and `growth[2]` channels, of a detection's runs. */
function paint(
  { origin, size, mask }: Cutout,
  runs: Int32Array,
  detection: Detection,
  growth: Triple,
  value: number,
): void {
  const reaches = range(2 * growth[1] + 1).map((j) =>
    Math.floor(Math.sqrt(square(growth[0] + 0.4) - square(j - growth[1]))),
  );
  for (const i of detection.runs)
    for (
      let z = Math.max(runs[4 * i] - origin[2] - growth[2], 0);
      z <= Math.min(runs[4 * i] - origin[2] + growth[2], size[2] - 1);
      z++
    )
      for (let j = 0; j < reaches.length; j++) {
        const y = runs[4 * i + 1] - origin[1] + j - growth[1];
        if (y < 0 || y >= size[1]) continue;
        const row = (z * size[1] + y) * size[0];
        const end = Math.min(runs[4 * i + 3] - origin[0] + reaches[j], size[0]);
        for (let x = Math.max(runs[4 * i + 2] - origin[0] - reaches[j], 0); x < end; x++) mask[row + x] = value;
      }
}

/** A detected voxel stays with its source; a grown one goes to the first source that reaches it. Gives whether another is near. */
export function drawMask(
  cutout: Cutout,
  runs: Int32Array,
  near: readonly Detection[],
  own: Detection,
  growth: Triple,
): boolean {
  const count = (): number => {
    let total = 0;
    for (let i = 0; i < cutout.mask.length; i++) total += cutout.mask[i] & 1;
    return total;
  };
  paint(cutout, runs, own, growth, 1);
  if (near.length === 1) return false;
  const alone = count();
  for (const reach of [growth, [0, 0, 0] as const])
    for (const detection of [...near].reverse()) paint(cutout, runs, detection, reach, detection === own ? 1 : 2);
  return count() < alone;
}

/** Between the outermost crossings of a share of the peak. */
function lineWidth(spectrum: Float64Array, share: number): [number, number] {
  const level = share * spectrum.reduce((most, value) => Math.max(most, value), 0);
  const [first, last] = [
    spectrum.findIndex((value) => value >= level),
    spectrum.findLastIndex((value) => value >= level),
  ];
  const beyond = (inside: number, outside: number): number =>
    outside in spectrum ? (spectrum[inside] - level) / (spectrum[inside] - spectrum[outside]) : 0;
  return level > 0 ? [first - beyond(first, first - 1), last + beyond(last, last + 1)] : [0, 0];
}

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
export function project({ size, values, mask }: Cutout): Projections {
  const area = size[0] * size[1];
  const [spectrum, voxels] = [new Float64Array(size[2]), new Int32Array(size[2])];
  const [map, positive, first, second] = range(4).map(() => new Float64Array(area));
  const outside: number[] = [];
  const every = 2 * Math.floor(volume(size) / 10_000) + 1;
  let peak = -Infinity;
  let hasBlanks = false;
  for (let i = 0; i < values.length; i += every) if (mask[i] === 0 && values[i]) outside.push(Math.abs(values[i]));
  for (let z = 0, i = 0; z < size[2]; z++)
    for (let pixel = 0; pixel < area; pixel++, i++) {
      if (mask[i] !== 1) continue;
      const value = values[i];
      if (value !== value) {
        mask[i] = 0;
        hasBlanks = true;
      } else {
        spectrum[z] += value;
        voxels[z]++;
        map[pixel] += value;
        peak = Math.max(peak, value);
        if (value <= 0) continue;
        positive[pixel] += value;
        first[pixel] += value * z;
        second[pixel] += value * z * z;
      }
    }

  return {
    spectrum,
    voxels,
    map,
    ...momentsOf(positive, first, second),
    noise: 1.4826 * median(outside),
    peak,
    hasBlanks,
  };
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

function extentOf({ origin, size, mask }: Cutout): number[] {
  const extent = [Infinity, -1, Infinity, -1, Infinity, -1];
  const include = (axis: number, low: number, high = low): void => {
    extent[2 * axis] = Math.min(extent[2 * axis], origin[axis] + low);
    extent[2 * axis + 1] = Math.max(extent[2 * axis + 1], origin[axis] + high);
  };
  for (let row = 0; row < size[1] * size[2]; row++) {
    const next = mask.indexOf(1, row * size[0]);
    if (next < 0) break;
    row = Math.floor(next / size[0]);
    const line = mask.subarray(row * size[0], (row + 1) * size[0]);
    include(0, line.indexOf(1), line.lastIndexOf(1));
    include(1, row % size[1]);
    include(2, Math.floor(row / size[1]));
  }
  return extent;
}

export function measure(
  cube: Cube,
  cutout: Cutout,
  { spectrum, voxels, map, noise, peak, hasBlanks }: Projections,
): Omit<Source, 'id' | 'score' | 'reliability'> {
  const { origin, size } = cutout;
  // Negative values have no weight.
  const moment = (weights: Float64Array, term: (i: number) => number): number => {
    const weight = (value: number): number => Math.max(value, 0);
    return (
      weights.reduce((total, value, i) => total + weight(value) * term(i), 0) /
      weights.reduce((total, value) => total + weight(value), 1e-300)
    );
  };
  const [column, row] = [(i: number): number => i % size[0], (i: number): number => Math.floor(i / size[0])];
  const [cx, cy, cz] = [moment(map, column), moment(map, row), moment(spectrum, (i) => i)];
  const [xx, yy, xy] = [
    moment(map, (i) => square(column(i) - cx)),
    moment(map, (i) => square(row(i) - cy)),
    moment(map, (i) => (column(i) - cx) * (row(i) - cy)),
  ];
  const split = Math.sqrt(square(xx - yy) + 4 * xy * xy);
  const [x, y, z] = [origin[0] + cx, origin[1] + cy, origin[2] + cz];
  const [total, count] = [sum(spectrum), sum(voxels)];
  const error = noise * Math.sqrt(count * Math.max(1, cube.beam?.area ?? 1));
  const { factor } = fluxScale(cube, z);
  const [wide, narrow] = [0.2, 0.5].map((share) => lineWidth(spectrum, share));
  const speeds = (edges: number[]): number | null => {
    const [from, to] = edges.map((edge) => cube.spectral.velocity(origin[2] + edge));
    return from === undefined || to === undefined ? null : Math.abs(to - from);
  };
  const [ra, dec] = cube.sky.toWorld?.(x, y) ?? [null, null];
  const [xMin, xMax, yMin, yMax, zMin, zMax] = extentOf(cutout);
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
