// Unmerged intensities as scaling takes them, from integration, from files or from memory.
import type { MtzColumn } from '../../crystal/mtz.js';
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { UnitCell } from '../../crystal/unit-cell.js';
import type { Mat3, Vec3 } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Inputs } from '../../runtime/engine.js';
import type { Panel } from '../experiment.js';
import type { TABLE } from './engines.js';

/** At angle φ, reflection h is at rotation(axis, φ)·orientation·h, in any right-handed frame. */
export interface Mounting {
  orientation: Mat3;
  axis: Vec3;
  /** s₀, of length 1/λ. */
  beam: Vec3;
}

export interface Sweep {
  frames: number;
  /** The batch number of the first frame. */
  firstBatch: number;
  /** Degrees. A step of 0 means that the angles are unknown. */
  start: number;
  step: number;
  /** Zero where unknown. */
  wavelength: number;
  /** Sweeps with the same number are known to be of one crystal. One without a number may be of any. */
  crystal?: number;
  /** The cell's volume at even steps from the sweep's start to its end, where it was refined along the sweep. */
  volumes?: readonly number[];
  /** Without it there is no absorption surface. */
  mounting?: Mounting;
  /** In pixels. Sweeps with equal sizes share a modulation surface; without it there is none. */
  detectorSize?: readonly [number, number];
  /** The standard deviations of a spot's width and of its rocking curve, in degrees, for the header of XDS_ASCII.HKL. */
  divergence?: number;
  mosaicity?: number;
  /** In the frame of `mounting`, for the headers of output files. */
  detector?: Pick<Panel, 'origin' | 'fast' | 'slow' | 'pixelSize'>;
}

/** `position` has x and y in pixels and z in frames from the start of the row's sweep. */
export type Table = Inputs<typeof TABLE>;

/** One of several crystals, or a file or sweep that may be one. */
export interface Crystal {
  name: string;
  /** Of the data set's indices. A crystal that has no sweeps is of another form, and has its own. */
  cell: UnitCell;
  /** What has taken its own indices to the data set's. */
  change: Mat3;
}

export interface Dataset {
  /** Of the indices as given. */
  cell: UnitCell;
  /** What the source says, which also gives the centring of `cell`. */
  group: SpaceGroup;
  /** Whether a user chose these axes, so that they are kept where the symmetry allows. */
  keepAxes: boolean;
  sweeps: Sweep[];
  /** By the sweeps' `crystal`, if there are several to compare. */
  crystals?: readonly Crystal[];
  /** The rows, in parts that each fit in the backend's memory. */
  tables: Table[];
  /** What each frame's counts have been divided by already; 0 for a frame that was left out. */
  appliedScales?: Float64Array;
  appliedB?: Float64Array;
  /** More columns for the unmerged file, row by row. */
  extras?: { columns: Omit<MtzColumn, 'dataset'>[]; values: DeviceArray<'f32'> };
}

export const rowsOf = ({ tables }: Pick<Dataset, 'tables'>): number =>
  tables.reduce((rows, { sweep }) => rows + sweep.length, 0);

/** Frames are numbered through all the sweeps. The last element is their total. */
export function firstFrames(sweeps: readonly Pick<Sweep, 'frames'>[]): number[] {
  const first = [0];
  for (const { frames } of sweeps) first.push(first[first.length - 1] + frames);
  return first;
}

export const crystalOfFrames = (sweeps: readonly Sweep[]): Int32Array =>
  Int32Array.from(sweeps.flatMap(({ frames, crystal = 0 }) => new Array<number>(frames).fill(crystal)));

/** For smoothing. Where the angles are unknown, a frame counts as half a degree. */
export const degreesPerFrame = ({ step }: Pick<Sweep, 'step'>): number => Math.abs(step) || 0.5;

/** Moves sweeps whose batch numbers clash with earlier ones up by a round number, as other programs do. */
export function withDistinctBatches<S extends Pick<Sweep, 'frames' | 'firstBatch'>>(sweeps: readonly S[]): S[] {
  const round = sweeps.some(({ frames }) => frames >= 100) ? 1000 : 100;
  let last = 0;
  return sweeps.map((sweep) => {
    const firstBatch =
      sweep.firstBatch > last
        ? sweep.firstBatch
        : sweep.firstBatch + round * (1 + Math.floor((last - sweep.firstBatch) / round));
    last = firstBatch + sweep.frames - 1;
    return { ...sweep, firstBatch };
  });
}
