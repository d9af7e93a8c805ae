// What integration hands to scaling: two tables that stay on the backend.
import type { Mat3 } from '../numeric/vec3.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { SweepGeometry } from './experiment.js';

/** One row for each passage of a lattice point through the Ewald sphere, in order of sweep. */
export interface ReflectionTable {
  /** Three per row, in the basis of `IntegratedSweep.orientation`. */
  hkl: DeviceArray<'i32'>;
  sweep: DeviceArray<'i32'>;
  /** Three per row: the predicted x and y in pixels, and z in frames from the start of the sweep. */
  position: DeviceArray<'f32'>;
  zeta: DeviceArray<'f32'>;
  /** Å */
  d: DeviceArray<'f32'>;
  /** 1/(Lorentz · polarisation · sensor efficiency): counts times this give an intensity. */
  correction: DeviceArray<'f32'>;
  /** One more than the rows: reflection i owns partials firstPartial[i] to firstPartial[i + 1] − 1, in frame order. */
  firstPartial: DeviceArray<'i32'>;
}

export const PartialFlag = {
  /** `sum` and `sumVariance` hold: the whole signal disc was on valid pixels. */
  summed: 1,
  /** `fit` and `fitVariance` hold. */
  fitted: 2,
  /** A signal pixel was saturated. */
  overloaded: 4,
} as const;

/** One row for each reflection on each frame. Counts are background-subtracted and otherwise uncorrected. */
export interface PartialTable {
  /** From the start of the reflection's sweep. */
  frame: DeviceArray<'i32'>;
  /** The share of the reflection expected on this frame. */
  partiality: DeviceArray<'f32'>;
  sum: DeviceArray<'f32'>;
  sumVariance: DeviceArray<'f32'>;
  fit: DeviceArray<'f32'>;
  fitVariance: DeviceArray<'f32'>;
  /** Counts per pixel. */
  background: DeviceArray<'f32'>;
  /** A sum of `PartialFlag`s. */
  flags: DeviceArray<'u8'>;
}

/** The rocking curve is Gaussian in ζ·Δφ, with σ² = spread² + (radius·d)² in radians². */
export interface RockingWidth {
  /** The mosaic spread and the beam's divergence, in radians. */
  spread: number;
  /** The size of a reciprocal lattice point, in 1/Å. */
  radius: number;
}

export interface IntegratedSweep {
  /** Which of the lattices on the frames it is, from 0. Each has a sweep of its own for every sweep of frames. */
  crystal?: number;
  /** As refined. */
  geometry: SweepGeometry;
  /** The columns are a*, b* and c* of the primitive reduced cell in the crystal frame, at mid-sweep. */
  orientation: Mat3;
  /** The same at even steps from the sweep's start to its end. */
  knots?: readonly Mat3[];
  rocking: RockingWidth;
  /** The standard deviation of a spot at low resolution, in pixels. */
  spotWidth?: number;
  /** Relative exposure × transmission of each frame, where the headers give them. */
  flux?: Float64Array;
  /** 1 for each frame that is to be left out, as the crystal does not diffract on it. */
  blank?: Uint8Array;
}

export interface IntegratedData {
  sweeps: IntegratedSweep[];
  reflections: ReflectionTable;
  partials: PartialTable;
}
