// The options of `simulate sweep`, with their flags and limits. It loads nothing heavy, as --help reads it.
import type { Flags } from '../../job/flags.js';

export interface SimulationOptions {
  cell?: readonly number[];
  spaceGroup?: string;
  /** Pixels, fast first. */
  size?: readonly number[];
  pixelSize?: number;
  distance?: number;
  wavelength?: number;
  frames?: number;
  /** Degrees per frame. 0 gives stills, each of a crystal in a random orientation. */
  oscillation?: number;
  startAngle?: number;
  /** The standard deviation of the rocking curve, in degrees. */
  mosaicity?: number;
  spotSize?: number;
  background?: number;
  photons?: number;
  bFactor?: number;
  decay?: number;
  flicker?: number;
  slip?: number;
  anomalous?: number;
  beamError?: readonly number[];
  beamStop?: number;
  hotPixels?: number;
  format?: 'cbf' | 'hdf5';
}

export const SIMULATION_DEFAULTS = {
  cell: [58.1, 58.1, 41.3, 90, 90, 90],
  spaceGroup: 'P 43 21 2',
  size: [487, 619],
  pixelSize: 0.172,
  wavelength: 1,
  frames: 60,
  oscillation: 0.5,
  startAngle: 0,
  mosaicity: 0.1,
  spotSize: 0.7,
  background: 2,
  photons: 1000,
  bFactor: 20,
  decay: 1,
  flicker: 0.02,
  slip: 0,
  anomalous: 0.02,
  beamError: [0, 0],
  beamStop: 0,
  hotPixels: 0,
  format: 'cbf',
} as const satisfies SimulationOptions;

const described = (flags: Flags<SimulationOptions>): Flags<SimulationOptions> => {
  for (const [name, value] of Object.entries(SIMULATION_DEFAULTS))
    flags[name as keyof SimulationOptions].help += ` (default: ${value})`;
  return flags;
};

export const SIMULATION_FLAGS = described({
  cell: { value: 'a,b,c,al,be,ga', lengths: [6], range: [2, 2000], help: 'the conventional cell' },
  spaceGroup: { value: 'symbol', text: true, help: 'P 1 if only the cell is given' },
  size: {
    value: 'fast,slow',
    lengths: [2],
    range: [32, 10_000],
    whole: true,
    help: 'the detector in pixels; PILATUS and EIGER sizes get their gaps',
  },
  pixelSize: { value: 'mm', range: [0.01, 1], help: 'the side of a pixel' },
  distance: {
    value: 'mm',
    range: [5, 5000],
    help: 'to the detector (default: where the closest spots are 8 pixels apart)',
  },
  wavelength: { value: 'Å', range: [0.1, 5], help: "the beam's wavelength" },
  frames: { value: 'n', range: [1, 100_000], whole: true, help: 'the number of frames' },
  oscillation: { value: 'degrees', range: [-10, 10], help: 'per frame; 0 gives stills of many crystals' },
  startAngle: { value: 'degrees', range: [-720, 720], help: 'where the first frame starts' },
  mosaicity: { value: 'degrees', range: [0.001, 3], help: "the rocking curve's standard deviation" },
  spotSize: { value: 'pixels', range: [0.4, 4], help: "a spot's standard deviation" },
  background: { value: 'photons', range: [0, 1e5], help: 'per pixel and frame, near the beam' },
  photons: { value: 'n', range: [0, 1e7], help: 'in a mean reflection halfway to the edge, before the B factor' },
  bFactor: { value: 'Å²', range: [0, 500], help: "Wilson's B" },
  decay: { value: 'Å²', range: [0, 100], help: 'how much B grows over the sweep' },
  flicker: { value: 'share', range: [0, 1], help: "the scatter of the frames' scales" },
  slip: { value: 'degrees', range: [0, 5], help: 'how far the crystal turns on its mount during the sweep' },
  anomalous: { value: 'share', range: [0, 1], help: 'the anomalous part of a structure factor' },
  beamError: {
    value: 'x,y',
    lengths: [2],
    range: [-1000, 1000],
    help: "how wrong the headers' beam centre is, in pixels",
  },
  beamStop: { value: 'pixels', range: [0, 1000], help: 'the radius of the shadow of a beam stop on an arm' },
  hotPixels: { value: 'n', range: [0, 100_000], whole: true, help: 'pixels that always count high' },
  format: { value: 'kind', text: ['cbf', 'hdf5'], help: "the frames' file format" },
});
