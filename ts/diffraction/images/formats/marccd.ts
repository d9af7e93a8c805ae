// The frame header of marCCD and Rayonix detectors: 32-bit integers at fixed places in a TIFF's first 4096 bytes.
import { pair, positive, type ImageHeader } from '../header.js';
import type { PixelFormat } from '../sweep.js';

/** The TIFF tag that points to the frame header. */
export const MARCCD_TAG = 34710;
export const MARCCD_HEADER_BYTES = 4096;

const AT = {
  byteOrder: 1052,
  saturation: 1128,
  distance: 1664,
  beam: 1668,
  exposure: 1680,
  /** Two-theta, omega, chi, kappa, phi, delta, gamma and then the distance; their ends follow. */
  starts: 1692,
  ends: 1724,
  scannedAxis: 1756,
  range: 1760,
  pixelSize: 1796,
  bias: 1804,
  wavelength: 1932,
};
const PHI = 4;

export function parseMarCcdHeader(head: Uint8Array, stored: PixelFormat): Partial<ImageHeader> {
  const view = new DataView(head.buffer, head.byteOffset, head.length);
  const littleEndian = view.getInt32(AT.byteOrder, true) === 1234;
  const field = (offset: number, index = 0): number => view.getInt32(offset + 4 * index, littleEndian);
  const pixelSize = pair(positive(field(AT.pixelSize) / 1e6), positive(field(AT.pixelSize, 1) / 1e6));
  const axis = field(AT.scannedAxis) >= 0 && field(AT.scannedAxis) < 7 ? field(AT.scannedAxis) : PHI;
  const moved = field(AT.ends, axis) - field(AT.starts, axis);
  const bias = Math.max(0, Math.round(field(AT.bias) / 1000));
  const saturation = Math.min(stored.saturation, (positive(field(AT.saturation)) ?? Infinity) - 1);
  return {
    // Pixels outside the round active area are 0.
    format: { ...stored, lowest: 1, bias, saturation },
    pixelSize,
    distance: positive(field(AT.distance) / 1000) ?? positive(field(AT.starts, 7) / 1000),
    beamCentre: pair(positive(field(AT.beam) / 1000), positive(field(AT.beam, 1) / 1000)),
    twoTheta: field(AT.starts) / 1000,
    wavelength: positive(field(AT.wavelength) / 1e5),
    gain: undefined,
    start: field(AT.starts, axis) / 1000,
    step: (field(AT.range) || moved) / 1000,
    dose: positive(field(AT.exposure)),
  };
}
