// The geometry of a diffraction experiment, in the imgCIF frame: the sample at the origin and the beam along −z.
// Distances are in millimetres, wavelengths in ångströms and angles in degrees.
import type { Mat3, Vec3 } from '../numeric/vec3.js';

/** A flat detector. Position (x, y) in pixels is at origin + x·pixelSize[0]·fast + y·pixelSize[1]·slow. */
export interface Detector {
  /** Pixels along the fast direction. Pixel (i, j) is centred on (i + ½, j + ½). */
  width: number;
  height: number;
  pixelSize: readonly [number, number];
  /** The outer corner of the first stored pixel. */
  origin: Vec3;
  fast: Vec3;
  slow: Vec3;
  /** Zero where the sensor's depth is not modelled. */
  sensorThickness: number;
  /** The sensor's attenuation coefficient at the beam's wavelength, in 1/mm. */
  sensorAttenuation: number;
  /** Stored counts per photon. */
  gain: number;
}

export interface Beam {
  wavelength: number;
  /** The unit vector along which the beam travels. */
  direction: Vec3;
  /** The share of the intensity polarised along `polarisationAxis`: ½ is unpolarised. */
  polarisationFraction: number;
  polarisationAxis: Vec3;
}

/** At scan angle φ, a crystal-frame vector p is at rotation(axis, φ)·mounting·p. */
export interface Goniometer {
  axis: Vec3;
  /** All the axes that stand still during the sweep. */
  mounting: Mat3;
  /** False where the header is silent and `axis` is only the custom. */
  axisStated: boolean;
}

/** Frame n, from 0, spans start + n·step to start + (n + 1)·step. The step is negative in a reversed scan. */
export interface Scan {
  start: number;
  step: number;
  frames: number;
}

export interface SweepGeometry {
  detector: Detector;
  beam: Beam;
  goniometer: Goniometer;
  scan: Scan;
}
