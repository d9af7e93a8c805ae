// The native Patterson map, whose large peaks away from the origin show translational NCS.
import { range } from '../numeric/linalg.js';
import { apply, norm, subtract, transpose, type Vec3 } from '../numeric/vec3.js';
import { fftEngine } from '../runtime/engines.js';
import type { Runtime } from '../runtime/runtime.js';
import { smoothSize } from './grid-sizes.js';
import { TRANSLATION_PARTS, laueRotations, type SpaceGroup } from './space-group.js';
import { basisOfCell, type UnitCell } from './unit-cell.js';

/** In ångströms: the data of the map, and the least length of a vector between molecules. */
export const PATTERSON = { dMin: 3.5, dMax: 12, shortest: 15 };
/** A peak counts from this share of the origin's, and from this many times the map's rms. */
const LEAST_PEAK = { share: 0.2, sigmas: 8 };
/** Grid points in a length of `dMin`. */
export const PATTERSON_SAMPLING = 3;

export interface PattersonData {
  cell: UnitCell;
  spaceGroup: SpaceGroup;
  /** No reflection lies beyond it. */
  dMin: number;
  /** Three for each unique reflection. */
  hkl: ArrayLike<number>;
  /** Over the mean at their resolution. */
  intensities: ArrayLike<number>;
}

export interface PattersonPeak {
  /** Fractional. */
  vector: Vec3;
  /** As a share of the origin's. */
  height: number;
}

const wrapped = (index: number, size: number): number => ((index % size) + size) % size;
const triple = (value: (axis: number) => number): Vec3 => [value(0), value(1), value(2)];

/** The half of the spectrum with h ≥ 0, with h fastest. Its imaginary parts are zero. */
function spectrumOf({ spaceGroup, hkl, intensities }: PattersonData, [nx, ny, nz]: Vec3): Float32Array {
  const width = nx / 2 + 1;
  const spectrum = new Float32Array(2 * width * ny * nz);
  for (const r of laueRotations(spaceGroup))
    for (let n = 0; n < intensities.length; n++) {
      const h = r[0] * hkl[3 * n] + r[1] * hkl[3 * n + 1] + r[2] * hkl[3 * n + 2];
      const k = r[3] * hkl[3 * n] + r[4] * hkl[3 * n + 1] + r[5] * hkl[3 * n + 2];
      const l = r[6] * hkl[3 * n] + r[7] * hkl[3 * n + 1] + r[8] * hkl[3 * n + 2];
      if (h >= 0) spectrum[2 * ((wrapped(l, nz) * ny + wrapped(k, ny)) * width + h)] = intensities[n];
      if (h <= 0) spectrum[2 * ((wrapped(-l, nz) * ny + wrapped(-k, ny)) * width - h)] = intensities[n];
    }
  return spectrum;
}

/** The peak at a grid point, from a parabola along each axis, if the point is above all its 26 neighbours. */
function peakAt(map: Float32Array, [nx, ny, nz]: Vec3, place: number): PattersonPeak | undefined {
  const [x, y, z] = [place % nx, Math.floor(place / nx) % ny, Math.floor(place / nx / ny)];
  const at = ([i, j, k]: Vec3): number => map[(wrapped(z + k, nz) * ny + wrapped(y + j, ny)) * nx + wrapped(x + i, nx)];
  for (let n = 0; n < 27; n++)
    if (at([(n % 3) - 1, (Math.floor(n / 3) % 3) - 1, Math.floor(n / 9) - 1]) > map[place]) return undefined;
  let height = map[place];
  const shifts = triple((axis) => {
    const [before, after] = [-1, 1].map((side) => at(triple((i) => (i === axis ? side : 0))));
    const shift = (after - before) / (2 * (2 * map[place] - before - after)) || 0;
    height += (shift * (after - before)) / 4;
    return shift;
  });
  return { vector: [(x + shifts[0]) / nx, (y + shifts[1]) / ny, (z + shifts[2]) / nz], height: height / map[0] };
}

/** Whether a vector is too long to lie within one molecule, from whichever point of the lattice it is measured. */
function isBetweenMolecules({ cell, spaceGroup }: PattersonData, vector: Vec3): boolean {
  const toCartesian = transpose(basisOfCell(cell));
  return spaceGroup.operators
    .filter((_, i) => i % spaceGroup.primitiveOperators === 0)
    .map(({ translation }) => triple((axis) => vector[axis] - translation[axis] / TRANSLATION_PARTS))
    .map((apart) => subtract(apart, apart.map(Math.round) as unknown as Vec3))
    .every((apart) => norm(apply(toCartesian, apart)) > PATTERSON.shortest);
}

/** The highest peak that stands for a translation between molecules, if any is high enough. */
export async function findPattersonPeak(runtime: Runtime, data: PattersonData): Promise<PattersonPeak | undefined> {
  if (data.intensities.length === 0) return undefined;
  const size = triple((axis) => smoothSize((PATTERSON_SAMPLING * data.cell[axis]) / data.dMin));
  const { transform: map } = await runtime.evaluate(
    fftEngine,
    { axes: range(3).map((axis) => size[2 - axis]), batch: 1, inverse: true },
    { values: spectrumOf(data, size) },
  );
  let squares = 0;
  for (let place = 0; place < map.length; place++) squares += map[place] * map[place];
  // A peak between grid points is up to a third higher than the nearest of them.
  const level = Math.max(LEAST_PEAK.sigmas * Math.sqrt(squares / map.length), (LEAST_PEAK.share * map[0]) / 1.5);
  let best: PattersonPeak | undefined;
  for (let place = 0; place < map.length; place++) {
    const peak = map[place] > level && peakAt(map, size, place);
    // Of a peak's symmetric images, which differ by rounding, the first is taken.
    if (peak && peak.height >= (best ? best.height + 1e-3 : LEAST_PEAK.share) && isBetweenMolecules(data, peak.vector))
      best = peak;
  }
  return best;
}
