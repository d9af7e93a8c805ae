// What a file says about its image, before flags fill the gaps. Millimetres, ångströms and degrees, in the imgCIF frame.
import { InputError } from '../../base/errors.js';
import type { Mat3, Vec3 } from '../../numeric/vec3.js';
import type { Panel } from '../experiment.js';
import type { Frame, PixelFormat, PixelType } from './sweep.js';

/** 268 million pixels: 15 times the largest detector in use. */
export const MAX_PIXELS = 1 << 28;
export const MAX_SIDE = 0xffff;
export const MAX_FRAMES = 10_000_000;

export interface Placement {
  origin: Vec3;
  fast: Vec3;
  slow: Vec3;
}

export type PanelPlacement = Placement & Pick<Panel, 'corner' | 'width' | 'height' | 'pixelSize' | 'groups'>;

export interface ImageHeader {
  width: number;
  height: number;
  format: PixelFormat;
  pixelSize?: readonly [number, number];
  /** The detector's whole position. Without it, `distance`, `beamCentre` and `twoTheta` place it. */
  placement?: Placement;
  /** Of a detector that is not one panel over the whole frame. `placement` and `pixelSize` are then the first one's. */
  panels?: readonly PanelPlacement[];
  distance?: number;
  /** In pixels, fast first, with the two-theta arm at zero. */
  beamCentre?: readonly [number, number];
  twoTheta?: number;
  wavelength?: number;
  sensorThickness?: number;
  sensorMaterial?: string;
  /** Stored counts per photon: undefined for a detector that integrates charge and does not say. */
  gain?: number;
  polarisationFraction?: number;
  polarisationAxis?: Vec3;
  axis?: Vec3;
  mounting?: Mat3;
  start?: number;
  step?: number;
  /** Proportional to the photons that reached the sample during the frame. */
  dose?: number;
  /** Why the file's position of the detector, or its goniometer, cannot be used. Flags may take their place. */
  detectorFault?: string;
  goniometerFault?: string;
}

/** The frames of one file, or those of them that share a geometry. */
export interface ImageFile {
  name: string;
  header: ImageHeader;
  frames: (Frame | undefined)[];
  /** Each frame's start angle and dose, in a file of several frames that lists them. */
  starts?: ArrayLike<number>;
  doses?: ArrayLike<number>;
  /** Whether the file says how many frames were planned, and has them all. */
  isAsPlanned?: boolean;
  listedAngles?: number;
  mask?: Uint8Array;
  warnings?: string[];
}

export function checkImageSize(name: string, width: number, height: number): void {
  const fits = (side: number): boolean => Number.isInteger(side) && side >= 1 && side <= MAX_SIDE;
  if (fits(width) && fits(height) && width * height <= MAX_PIXELS) return;
  throw new InputError(
    `${name}: the header claims an image of ${width} × ${height} pixels ` +
      `(the limits are 1 to ${MAX_SIDE} a side and ${MAX_PIXELS} in all)`,
  );
}

export const panelsRefusal = (name: string, detector: string): InputError =>
  new InputError(
    `${name}: the detector has several panels (${detector}), and the file does not place them in a way that isobit reads; describe them with --geom`,
  );

export const TYPE_MAXIMUM: Record<PixelType, number> = {
  u8: 0xff,
  u16: 0xffff,
  u32: 0xffffffff,
  i8: 0x7f,
  i16: 0x7fff,
  i32: 0x7fffffff,
  f32: 0x7fffffff,
};

/** Where a dark frame has been taken off, negative values down to this are noise and count as 0. Lower ones are codes. */
export const LOWEST_NOISE = -30_000;

/** The usual reading of a type: negative values are errors, and its maximum is an overload. */
export function plainFormat(type: PixelType, bigEndian = false): PixelFormat {
  const highest = TYPE_MAXIMUM[type];
  // Unsigned 32-bit files hold the codes −1 and −2 as their two highest values.
  const usable =
    type === 'u32' ? { highest: highest - 2, saturation: highest - 2 } : { highest, saturation: highest - 1 };
  return { encoding: 'raw', type, bigEndian, lowest: 0, bias: 0, ...usable };
}

/** Headers write 0, and worse, for what they do not know. */
export const positive = (value: number | undefined): number | undefined =>
  value !== undefined && value > 0 && Number.isFinite(value) ? value : undefined;

export const finite = (value: number | undefined): number | undefined => (Number.isFinite(value) ? value : undefined);

export const pair = (x: number | undefined, y: number | undefined): [number, number] | undefined =>
  x === undefined || y === undefined ? undefined : [x, y];

/** `base`, with every value that `over` defines replaced. */
export function overlay<T extends object>(base: T, over: Partial<T>): T {
  const merged = { ...base };
  for (const key in over) if (over[key] !== undefined) merged[key] = over[key];
  return merged;
}

const UTF8 = new TextDecoder();

/** Bytes that are not UTF-8 become U+FFFD. Browsers decode no shared memory, hence the copy. */
export const textIn = (bytes: Uint8Array): string =>
  UTF8.decode(bytes.buffer instanceof ArrayBuffer ? bytes : bytes.slice());
