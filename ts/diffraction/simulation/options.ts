// The options of `simulate sweep`.
import * as z from 'zod/mini';
import {
  type OptionShape,
  between,
  commandOptions,
  numbers,
  oneOf,
  option,
  type OptionsOf,
  text,
  wholeBetween,
} from '../../job/option-schemas.js';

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
} as const;

function withDefaultsInHelp<Shape extends OptionShape>(shape: Shape): Shape {
  for (const [name, value] of Object.entries(SIMULATION_DEFAULTS))
    z.globalRegistry.get(shape[name])!.description += ` (default: ${value})`;
  return shape;
}

export const SIMULATION_FLAGS = withDefaultsInHelp({
  cell: option('a,b,c,al,be,ga', numbers(between(2, 2000), 6), 'the conventional cell'),
  spaceGroup: option('symbol', text, 'P 1 if only the cell is given'),
  size: option(
    'fast,slow',
    numbers(wholeBetween(32, 10_000), 2),
    'the detector in pixels; PILATUS and EIGER sizes get their gaps',
  ),
  pixelSize: option('mm', between(0.01, 1), 'the side of a pixel'),
  distance: option('mm', between(5, 5000), 'to the detector (default: where the closest spots are 8 pixels apart)'),
  wavelength: option('Å', between(0.1, 5), "the beam's wavelength"),
  frames: option('n', wholeBetween(1, 100_000), 'the number of frames'),
  oscillation: option('degrees', between(-10, 10), 'per frame; 0 gives stills of many crystals'),
  startAngle: option('degrees', between(-720, 720), 'where the first frame starts'),
  mosaicity: option('degrees', between(0.001, 3), "the rocking curve's standard deviation"),
  spotSize: option('pixels', between(0.4, 4), "a spot's standard deviation"),
  background: option('photons', between(0, 1e5), 'per pixel and frame, near the beam'),
  photons: option('n', between(0, 1e7), 'in a mean reflection halfway to the edge, before the B factor'),
  bFactor: option('Å²', between(0, 500), "Wilson's B"),
  decay: option('Å²', between(0, 100), 'how much B grows over the sweep'),
  flicker: option('share', between(0, 1), "the scatter of the frames' scales"),
  slip: option('degrees', between(0, 5), 'how far the crystal turns on its mount during the sweep'),
  anomalous: option('share', between(0, 1), 'the anomalous part of a structure factor'),
  beamError: option('x,y', numbers(between(-1000, 1000), 2), "how wrong the headers' beam centre is, in pixels"),
  beamStop: option('pixels', between(0, 1000), 'the radius of the shadow of a beam stop on an arm'),
  hotPixels: option('n', wholeBetween(0, 100_000), 'pixels that always count high'),
  format: option('kind', oneOf(['cbf', 'hdf5']), "the frames' file format"),
});
export type SimulationOptions = OptionsOf<typeof SIMULATION_FLAGS>;

export const SIMULATE_SWEEP_COMMAND = commandOptions(
  'diffraction frames of a rotating crystal, or stills',
  {},
  { 'The experiment:': SIMULATION_FLAGS },
);
