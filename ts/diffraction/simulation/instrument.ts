// The simulated beamline: its geometry, and the flaws of its detector.
import { clamp, range, square } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { IDENTITY } from '../../numeric/vec3.js';
import { type SweepGeometry, flatDetector } from '../experiment.js';
import { sensorAttenuation } from '../images/sensor.js';
import type { SimulationOptions } from './options.js';

export type Settings = Required<Omit<SimulationOptions, 'distance'>> & Pick<SimulationOptions, 'distance'>;

/** Near the middle, and not on a pixel's edge. */
export const trueBeamCentre = ({ size }: Settings): [number, number] => [
  Math.round(0.49 * size[0]) + 0.3,
  Math.round(0.51 * size[1]) + 0.6,
];

export function simulatedGeometry(settings: Settings, longestAxis: number): SweepGeometry {
  const { size, pixelSize, wavelength, spotSize } = settings;
  const [x, y] = trueBeamCentre(settings);
  const resolving = (Math.max(8, 11 * spotSize) * pixelSize * longestAxis) / wavelength;
  const distance = settings.distance ?? Math.round(clamp(resolving, 0.7 * pixelSize * Math.max(...size), 5000));
  return {
    detector: flatDetector({
      width: size[0],
      height: size[1],
      pixelSize: [pixelSize, pixelSize],
      origin: [-x * pixelSize, y * pixelSize, -distance],
      fast: [1, 0, 0],
      slow: [0, -1, 0],
      sensorThickness: 0.45,
      sensorAttenuation: sensorAttenuation('Si', wavelength) ?? 0,
      gain: 1,
    }),
    beam: { wavelength, direction: [0, 0, -1], polarisationFraction: 0.99, polarisationAxis: [1, 0, 0] },
    goniometer: { axis: [1, 0, 0], mounting: IDENTITY, axisStated: true },
    scan: { start: settings.startAngle, step: settings.oscillation, frames: settings.frames },
  };
}

/** Module and gap, fast then slow, of PILATUS, EIGER and EIGER2 detectors. */
const MODULES = [
  [487, 7, 195, 17],
  [1030, 10, 514, 37],
  [1028, 12, 512, 38],
];

export interface Flaws {
  /** Negative in gaps, and small in the beam stop's shadow. */
  sensitivity: Float32Array;
  /** What hot pixels count. */
  dark: Float32Array;
  hot: [number, number][];
}

export function detectorFlaws(settings: Settings, random: Random): Flaws {
  const [width, height] = settings.size;
  const [moduleX, gapX, moduleY, gapY] = MODULES.find(
    ([mx, gx, my, gy]) => (width + gx) % (mx + gx) === 0 && (height + gy) % (my + gy) === 0,
  ) ?? [width, 0, height, 0];
  const [beamX, beamY] = trueBeamCentre(settings);
  const radius = settings.beamStop;
  const sensitivity = new Float32Array(width * height);
  for (let y = 0; y < height; y++)
    for (let x = 0; x < width; x++) {
      const [dx, dy] = [x + 0.5 - beamX, y + 0.5 - beamY];
      const shadowed = square(dx) + square(dy) < square(radius) || (dx > 0 && Math.abs(dy - 0.1 * dx) < radius / 3);
      sensitivity[y * width + x] =
        x % (moduleX + gapX) >= moduleX || y % (moduleY + gapY) >= moduleY ? -1 : shadowed ? 0.02 : 1;
    }
  const dark = new Float32Array(width * height);
  const hot = range(settings.hotPixels).map((): [number, number] => [random.integer(width), random.integer(height)]);
  for (const [x, y] of hot) dark[y * width + x] = (50 + 10 * settings.background) / Math.sqrt(random.uniform(1e-4, 1));
  return { sensitivity, dark, hot };
}
