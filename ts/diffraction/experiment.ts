// A diffraction experiment, in the imgCIF frame: the sample at the origin and the beam along −z.
// Distances are in millimetres, wavelengths in ångströms and angles in degrees.
import type { Mat3, Vec3 } from '../numeric/vec3.js';

/** A flat rectangle of pixels. Position (x, y) in pixels from its corner is at origin + x·pixelSize[0]·fast + y·pixelSize[1]·slow. */
export interface Panel {
  /** Where its first pixel is stored in the frame. */
  corner: readonly [number, number];
  /** Pixels along the fast direction. */
  width: number;
  height: number;
  pixelSize: readonly [number, number];
  /** The outer corner of its first stored pixel. */
  origin: Vec3;
  fast: Vec3;
  slow: Vec3;
  /** Zero where the sensor's depth is not modelled. */
  sensorThickness: number;
  /** The sensor's attenuation coefficient at the beam's wavelength, in 1/mm. */
  sensorAttenuation: number;
  /** The names of the rigid groups that it is part of, such as a module and a quadrant. */
  groups?: readonly string[];
}

/** A position on a detector is one in its stored frame, where pixel (i, j) is centred on (i + ½, j + ½). */
export interface Detector {
  /** Of the stored frame, in pixels. */
  width: number;
  height: number;
  /** The first one's axes are those of the whole. */
  panels: readonly Panel[];
  /** Stored counts per photon. */
  gain: number;
}

/** A detector that is one panel. */
export function flatDetector({ gain, ...panel }: Omit<Panel, 'corner'> & Pick<Detector, 'gain'>): Detector {
  return { width: panel.width, height: panel.height, panels: [{ corner: [0, 0], ...panel }], gain };
}

export const referencePanel = ({ panels }: Detector): Panel => panels[0];

/** For the writers of simulated frames, which know only one panel. */
export function solePanel({ panels }: Detector): Panel {
  if (panels.length !== 1) throw new RangeError(`a detector of ${panels.length} panels is taken for a flat one`);
  return panels[0];
}

export interface Beam {
  wavelength: number;
  /** The unit vector along which the beam travels. */
  direction: Vec3;
  /** The share of the intensity polarised along `polarisationAxis`: ½ is unpolarised. */
  polarisationFraction: number;
  polarisationAxis: Vec3;
}

/** In ångströms. Shorter waves are electrons. */
export const SHORTEST_X_RAYS = 0.1;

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

export interface Crystal {
  /** Matrices whose columns are a*, b* and c* in the crystal frame, evenly spaced from the scan's start to its end. */
  knots: readonly Mat3[];
}

/** A data set is a list of these. Several sweeps share a crystal, and several lattices all else. */
export interface Experiment {
  geometry: SweepGeometry;
  crystal: Crystal;
}
