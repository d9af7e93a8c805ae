// The options of every command that reads images.
import {
  required,
  between,
  commandOptions,
  groupsOf,
  numbers,
  oneOf,
  onSwitch,
  option,
  type OptionsOf,
  paths,
  text,
  wholeBetween,
} from '../../job/option-schemas.js';

/** Pixel coordinates are fast first, from the outer corner of the first stored pixel. */
export const IMAGE_FLAGS = {
  poni: option('file', text, "a pyFAI calibration, in place of the header's geometry"),
  geom: option('file', text, "a CrystFEL geometry file, in place of the header's geometry"),
  flip: option(
    'way',
    oneOf(['vertical', 'horizontal', 'both']),
    'the header or calibration describes the flipped image',
  ),
  wavelength: option('Å', between(0.001, 100), "the beam's wavelength"),
  distance: option('mm', between(1, 1e5), "from the sample to the detector's plane"),
  beamCentre: option('x,y', numbers(between(-1e6, 1e6), 2), 'where the beam meets the detector, in pixels, fast first'),
  pixelSize: option('mm[,mm]', numbers(between(0.001, 10), 1, 2), 'the size of a pixel, fast first'),
  twoTheta: option('degrees', between(-180, 180), "the detector arm's angle about +x"),
  rotationAxis: option(
    'x,y,z',
    numbers(between(-1e6, 1e6), 3),
    'right-handed; usually fast is +x, slow is −y and the beam runs along −z',
  ),
  startAngle: option('degrees', between(-1e6, 1e6), 'where the first frame starts'),
  oscillation: option('degrees', between(-360, 360), 'per frame: 0 for stills, negative for a reversed scan'),
  polarisation: option('fraction', between(0, 1), 'the share polarised along x: 0.5 is unpolarised'),
  sensorThickness: option('mm', between(0, 10), "the sensor's depth; 0 turns its corrections off"),
  sensorMaterial: option('name', oneOf(['Si', 'CdTe', 'GaAs']), "the sensor's material"),
  gain: option('counts', between(1e-3, 1e5), 'stored counts per photon'),
  bias: option('counts', wholeBetween(0, 1e9), 'the offset in every pixel'),
  saturation: option('counts', wholeBetween(1, 0xffffffff), 'the highest value that is not an overload'),
  mask: option('file', text, 'an image or .npy array that is nonzero at the pixels to leave out'),
  maskRectangle: option('x0,y0,x1,y1', groupsOf(4, between(-1e6, 1e6)), 'leave out a rectangle (may be repeated)'),
  maskCircle: option('x,y,radius', groupsOf(3, between(-1e6, 1e6)), 'leave out a circle (may be repeated)'),
  frameRange: option(
    'first,last',
    numbers(wholeBetween(1, 1e9), 2),
    'use only these frames of each sweep, counted from 1',
  ),
};
export type ImageOverrides = OptionsOf<typeof IMAGE_FLAGS>;

export const SPOT_FLAGS = {
  finder: option(
    'kind',
    oneOf(['local', 'adaptive']),
    "adaptive also tests pixels against their resolution ring's background",
  ),
  sigmaBackground: option('n', between(0, 1000), 'the threshold on the dispersion of a 7 × 7 window (default: 6)'),
  sigmaStrong: option('n', between(0, 1000), "the threshold on a pixel over its window's mean (default: 3)"),
  sigmaRing: option('n', between(0, 1000), "the adaptive threshold on a pixel over its ring's background (default: 5)"),
  minPixels: option('n', wholeBetween(1, 10_000), 'the fewest strong pixels in a spot (default: 3, or 6 on a CCD)'),
  maxPixels: option('n', wholeBetween(1, 10_000), 'the most strong pixels in a spot (default: 1000)'),
  maxPeakOffset: option('pixels', between(0, 1000), "between a spot's brightest pixel and its centroid (default: 2)"),
};
export type SpotOptions = OptionsOf<typeof SPOT_FLAGS>;

export const AZIMUTHAL_FLAGS = {
  unit: option(
    'name',
    oneOf(['two-theta', 'q']),
    'what the rings are equal steps of: degrees, or 1/Å (default: two-theta)',
  ),
  bins: option('n', wholeBetween(1, 0xffff), 'the number of rings (default: about one a pixel)'),
  range: option('low,high', numbers(between(0, 1e4), 2), 'in that unit (default: all of the detector)'),
  sectors: option('n', wholeBetween(1, 3600), 'the number of azimuthal sectors (default: 1)'),
  azimuthRange: option(
    'from,to',
    numbers(between(-360, 720), 2),
    'in degrees, from fast towards slow (default: -180,180)',
  ),
  roi: option('file', text, 'a JSON list of regions to sum in every frame'),
};
export type AzimuthalOptions = OptionsOf<typeof AZIMUTHAL_FLAGS>;

export const IMAGES = { images: required('files', paths, 'image files, a folder of them, or an HDF5 master file') };
export type ImageOptions = OptionsOf<typeof IMAGES> & ImageOverrides & { prescan?: boolean };

export const SPOTS_COMMAND = commandOptions(
  'find the strong spots in detector images',
  { ...IMAGES },
  {
    'Geometry and masks:': IMAGE_FLAGS,
    'Spot finding:': {
      ...SPOT_FLAGS,
      prescan: onSwitch("first mask hot pixels and the beam stop's shadow, and look for the beam centre"),
      pixels: onSwitch("also write every spot's strong pixels, to pixels.csv"),
    },
  },
);
export type SpotsOptions = OptionsOf<typeof SPOTS_COMMAND.shape>;

export const AZINT_COMMAND = commandOptions(
  'integrate detector images azimuthally, and sum regions',
  { ...IMAGES },
  {
    'Geometry and masks:': IMAGE_FLAGS,
    'Integration:': {
      ...AZIMUTHAL_FLAGS,
      prescan: onSwitch("first mask hot pixels and the beam stop's shadow"),
      findBeamCentre: onSwitch('integrate about the centre that the rings or the background show'),
      perFrame: onSwitch("also write each frame's own profile, to frames/"),
    },
  },
);
export type AzintOptions = OptionsOf<typeof AZINT_COMMAND.shape>;
