// A model's two σA-weighted maps over the whole cell, on the host, for building into.
import { indicesWhere } from '../../numeric/linalg.js';
import { type Mat3, inverse, matrixOf, type Vec3, apply } from '../../numeric/vec3.js';
import { Runtime } from '../../runtime/runtime.js';
import { Crystal } from '../crystal.js';
import { type Grid, mapEngine } from '../engines.js';
import { triple, gridFor } from '../grid.js';
import { asymmetricBox } from '../images.js';
import { hostCoefficients, NO_PEAKS } from '../maps.js';
import type { ReflectionData } from '../reflections.js';
import type { Scaled } from '../scale.js';

/** The grid has this many points across the resolution, and a spacing of at most so many ångströms. */
const GRID = { points: 3, spacing: 0.8 };
/** In multiples of the difference map's rms. */
const LEAST_PEAK = 3;

/** Its values are in multiples of its rms. */
export class CellMap {
  private readonly toSteps: Mat3;

  constructor(
    readonly grid: Grid,
    private readonly values: Float32Array,
    /** In electrons per Å³. */
    readonly rms: number,
  ) {
    const toFractional = inverse(grid.toCartesian);
    this.toSteps = matrixOf((at) => toFractional[at] * grid.size[Math.floor(at / 3)]);
  }

  stepsTo(position: Vec3): Vec3 {
    return apply(this.toSteps, position);
  }

  positionAt(steps: Vec3): Vec3 {
    return apply(
      this.grid.toCartesian,
      triple((axis) => steps[axis] / this.grid.size[axis]),
    );
  }

  /** The place in the cell of any grid point. */
  indexOf(i: number, j: number, k: number): number {
    const [nx, ny, nz] = this.grid.size;
    return ((k - nz * Math.floor(k / nz)) * ny + j - ny * Math.floor(j / ny)) * nx + i - nx * Math.floor(i / nx);
  }

  atIndex(index: number): number {
    return this.values[index] / this.rms;
  }

  /** By trilinear interpolation. */
  at(position: Vec3): number {
    const [x, y, z] = this.stepsTo(position);
    const i = Math.floor(x);
    const j = Math.floor(y);
    const k = Math.floor(z);
    let total = 0;
    for (let corner = 0; corner < 8; corner++) {
      const a = i + (corner & 1);
      const b = j + ((corner >> 1) & 1);
      const c = k + (corner >> 2);
      total +=
        (1 - Math.abs(x - a)) * (1 - Math.abs(y - b)) * (1 - Math.abs(z - c)) * this.values[this.indexOf(a, b, c)];
    }
    return total / this.rms;
  }
}

export interface CellMaps {
  /** 2mFo − DFc and mFo − DFc */
  best: CellMap;
  difference: CellMap;
  /** The difference map's maxima in one asymmetric box, the highest first. */
  peaks: { position: Vec3; height: number }[];
}

export const cellGrid = ({ cell, spaceGroup, dMin }: ReflectionData): Grid =>
  gridFor(cell, spaceGroup, Math.min(dMin / GRID.points, GRID.spacing));

/** The free reflections have only the model's terms, so that nothing built into these maps has seen them. */
export async function cellMaps(runtime: Runtime, data: ReflectionData, scaled: Scaled): Promise<CellMaps> {
  using crystal = await Crystal.open(runtime, data);
  const { best, difference, modelled } = await hostCoefficients(crystal, scaled);
  for (let at = 0; at < best.length; at++) {
    if (!data.free[at >> 1]) continue;
    best[at] = modelled[at];
    difference[at] = 0;
  }
  const grid = cellGrid(data);
  const params = {
    grid,
    symmetry: crystal.symmetry,
    dMin: data.dMin,
    box: { origin: triple(() => 0), size: grid.size },
  };
  const [ofBest, ofDifference] = await Promise.all([
    runtime.evaluate(mapEngine, { ...params, peakLevel: NO_PEAKS }, { hkl: crystal.hkl, coefficients: best }),
    runtime.evaluate(mapEngine, { ...params, peakLevel: LEAST_PEAK }, { hkl: crystal.hkl, coefficients: difference }),
  ]);
  const maps = {
    best: new CellMap(grid, ofBest.values, ofBest.rms),
    difference: new CellMap(grid, ofDifference.values, ofDifference.rms),
  };

  const corner = asymmetricBox(data.spaceGroup);
  const found = ofDifference.peaks;
  const isInBox = (peak: number): boolean =>
    corner.every((edge, axis) => found[4 * peak + axis] <= edge * grid.size[axis] + 1);
  const peaks = indicesWhere(found.length / 4, (peak) => found[4 * peak + 3] > 0 && isInBox(peak)).map((peak) => ({
    position: maps.difference.positionAt(triple((axis) => found[4 * peak + axis])),
    height: found[4 * peak + 3] / ofDifference.rms,
  }));
  return { ...maps, peaks: peaks.sort((a, b) => b.height - a.height) };
}
