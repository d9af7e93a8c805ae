// The options of every command that reads images, with their flags and limits. It loads nothing heavy, as --help reads it.
import type { Flags } from '../../job/flags.js';

/** Pixel coordinates are fast first, from the outer corner of the first stored pixel. */
export interface ImageOverrides {
  /** A pyFAI calibration, which replaces the header's detector position, pixel size and wavelength. */
  poni?: string;
  /** The header's or the calibration's geometry is that of the flipped image. */
  flip?: 'vertical' | 'horizontal' | 'both';
  /** Å */
  wavelength?: number;
  /** Millimetres from the sample to the detector's plane. */
  distance?: number;
  /** Where the direct beam meets the detector's plane, in pixels. */
  beamCentre?: readonly number[];
  /** Millimetres: one value, or fast and slow. */
  pixelSize?: readonly number[];
  /** Degrees, right-handed about +x. */
  twoTheta?: number;
  /** In the imgCIF frame. */
  rotationAxis?: readonly number[];
  startAngle?: number;
  /** Degrees per frame: 0 for stills, negative for a reversed scan. */
  oscillation?: number;
  /** The share of the intensity that is polarised horizontally: ½ is unpolarised. */
  polarisation?: number;
  sensorThickness?: number;
  sensorMaterial?: string;
  gain?: number;
  bias?: number;
  /** The highest stored value that is not an overload. */
  saturation?: number;
  /** An image in any supported format, or a .npy array, that is nonzero where pixels are not to be used. */
  mask?: string;
  /** Rectangles x0, y0, x1, y1 and circles x, y, radius, one after another. */
  maskRectangle?: readonly number[];
  maskCircle?: readonly number[];
  /** The first and last frame of each sweep to use, counted from 1. */
  frameRange?: readonly number[];
}

export interface SpotOptions {
  /** `adaptive` also requires a pixel to stand above the background of its resolution ring. `local` by default. */
  finder?: 'local' | 'adaptive';
  /** By how many standard deviations a window must vary more than counting explains. 6 by default. */
  sigmaBackground?: number;
  /** By how many a pixel must stand above its window's mean. 3 by default. */
  sigmaStrong?: number;
  /** And, for the adaptive finder, above its ring's. 5 by default. */
  sigmaRing?: number;
  /** 3 by default, and 6 on a CCD. */
  minPixels?: number;
  /** 1000 by default. */
  maxPixels?: number;
  /** Between the brightest pixel and the centroid, in pixels. 2 by default. */
  maxPeakOffset?: number;
}

export const IMAGE_FLAGS: Flags<ImageOverrides> = {
  poni: { value: 'file', text: true, help: "a pyFAI calibration, in place of the header's geometry" },
  flip: {
    value: 'way',
    text: ['vertical', 'horizontal', 'both'],
    help: 'the header or calibration describes the flipped image',
  },
  wavelength: { value: 'Å', range: [0.001, 100], help: "the beam's wavelength" },
  distance: { value: 'mm', range: [1, 1e5], help: "from the sample to the detector's plane" },
  beamCentre: {
    value: 'x,y',
    lengths: [2],
    range: [-1e6, 1e6],
    help: 'where the beam meets the detector, in pixels, fast first',
  },
  pixelSize: { value: 'mm[,mm]', lengths: [1, 2], range: [0.001, 10], help: 'the size of a pixel, fast first' },
  twoTheta: { value: 'degrees', range: [-180, 180], help: "the detector arm's angle about +x" },
  rotationAxis: {
    value: 'x,y,z',
    lengths: [3],
    range: [-1e6, 1e6],
    help: 'right-handed; usually fast is +x, slow is −y and the beam runs along −z',
  },
  startAngle: { value: 'degrees', range: [-1e6, 1e6], help: 'where the first frame starts' },
  oscillation: { value: 'degrees', range: [-360, 360], help: 'per frame: 0 for stills, negative for a reversed scan' },
  polarisation: { value: 'fraction', range: [0, 1], help: 'the share polarised along x: 0.5 is unpolarised' },
  sensorThickness: { value: 'mm', range: [0, 10], help: "the sensor's depth; 0 turns its corrections off" },
  sensorMaterial: { value: 'name', text: ['Si', 'CdTe', 'GaAs'], help: "the sensor's material" },
  gain: { value: 'counts', range: [1e-3, 1e5], help: 'stored counts per photon' },
  bias: { value: 'counts', range: [0, 1e9], whole: true, help: 'the offset in every pixel' },
  saturation: {
    value: 'counts',
    range: [1, 0xffffffff],
    whole: true,
    help: 'the highest value that is not an overload',
  },
  mask: { value: 'file', text: true, help: 'an image or .npy array that is nonzero at the pixels to leave out' },
  maskRectangle: {
    value: 'x0,y0,x1,y1',
    repeats: 4,
    range: [-1e6, 1e6],
    help: 'leave out a rectangle (may be repeated)',
  },
  maskCircle: { value: 'x,y,radius', repeats: 3, range: [-1e6, 1e6], help: 'leave out a circle (may be repeated)' },
  frameRange: {
    value: 'first,last',
    lengths: [2],
    range: [1, 1e9],
    whole: true,
    help: 'use only these frames of each sweep, counted from 1',
  },
};

export const SPOT_FLAGS: Flags<SpotOptions> = {
  finder: {
    value: 'kind',
    text: ['local', 'adaptive'],
    help: "adaptive also tests pixels against their resolution ring's background",
  },
  sigmaBackground: {
    value: 'n',
    range: [0, 1000],
    help: 'the threshold on the dispersion of a 7 × 7 window (default: 6)',
  },
  sigmaStrong: { value: 'n', range: [0, 1000], help: "the threshold on a pixel over its window's mean (default: 3)" },
  sigmaRing: {
    value: 'n',
    range: [0, 1000],
    help: "the adaptive threshold on a pixel over its ring's background (default: 5)",
  },
  minPixels: {
    value: 'n',
    range: [1, 10_000],
    whole: true,
    help: 'the fewest strong pixels in a spot (default: 3, or 6 on a CCD)',
  },
  maxPixels: { value: 'n', range: [1, 10_000], whole: true, help: 'the most strong pixels in a spot (default: 1000)' },
  maxPeakOffset: {
    value: 'pixels',
    range: [0, 1000],
    help: "between a spot's brightest pixel and its centroid (default: 2)",
  },
};

export interface AzimuthalOptions {
  /** What the rings are equal steps of: 2θ in degrees by default, or q = 4π·sin θ/λ in 1/Å. */
  unit?: 'two-theta' | 'q';
  /** The number of rings: by default, they are about a pixel wide. */
  bins?: number;
  /** In the rings' unit: by default, all of the detector. */
  range?: readonly number[];
  /** The number of sectors: 1 by default. */
  sectors?: number;
  /** In degrees, from +x towards −y: usually, from the fast direction towards the slow one. */
  azimuthRange?: readonly number[];
  /** A JSON file of regions of interest. */
  roi?: string;
}

export const AZIMUTHAL_FLAGS: Flags<AzimuthalOptions> = {
  unit: {
    value: 'name',
    text: ['two-theta', 'q'],
    help: 'what the rings are equal steps of: degrees, or 1/Å (default: two-theta)',
  },
  bins: { value: 'n', range: [1, 0xffff], whole: true, help: 'the number of rings (default: about one a pixel)' },
  range: { value: 'low,high', lengths: [2], range: [0, 1e4], help: 'in that unit (default: all of the detector)' },
  sectors: { value: 'n', range: [1, 3600], whole: true, help: 'the number of azimuthal sectors (default: 1)' },
  azimuthRange: {
    value: 'from,to',
    lengths: [2],
    range: [-360, 720],
    help: 'in degrees, from fast towards slow (default: -180,180)',
  },
  roi: { value: 'file', text: true, help: 'a JSON list of regions to sum in every frame' },
};
