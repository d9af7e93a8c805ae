// A frame's pixels as shades, at any scale. Where several share a screen pixel the greatest shows, so no spot is lost.
import { MASKED, SATURATED } from '../../diffraction/images/sweep.js';

interface Level {
  width: number;
  height: number;
  pixels: Int32Array;
  /** The counts that are white and black at the usual contrast. */
  white: number;
  black: number;
}

/** As the bytes red, green, blue and alpha, read as one little-endian word. */
const COLOURS = { outside: 0xfff9f7f5, masked: 0xffecdfd0, saturated: 0xff1e26e0 };
const SAMPLES = 20_000;

/** The background is pale, and black is several times its spread above it. */
function levelOf(width: number, height: number, pixels: Int32Array): Level {
  const stride = 2 * Math.floor(pixels.length / SAMPLES / 2) + 1;
  const every = Int32Array.from({ length: Math.floor(pixels.length / stride) }, (_, i) => pixels[i * stride]);
  const sample = every.filter((value) => value !== MASKED && value !== SATURATED).sort();
  const quantile = (share: number): number => sample[Math.floor(share * sample.length)] ?? 0;
  const white = quantile(0.02);
  return { width, height, pixels, white, black: white + 3 * Math.max(2, quantile(0.95) - white) };
}

function halved({ width, height, pixels }: Level): Level {
  const [across, down] = [Math.ceil(width / 2), Math.ceil(height / 2)];
  const greatest = new Int32Array(across * down).fill(MASKED);
  for (let y = 0; y < height; y++)
    for (let x = 0, from = y * width, row = (y >> 1) * across; x < width; x++, from++)
      if (pixels[from] > greatest[row + (x >> 1)]) greatest[row + (x >> 1)] = pixels[from];
  return levelOf(across, down, greatest);
}

export class FrameImage {
  /** Each has half the side of the one before. */
  private readonly levels: Level[];

  constructor(width: number, height: number, pixels: Int32Array) {
    this.levels = [levelOf(width, height, pixels)];
  }

  /** `corner` is the frame's point at the target's top left, and `step` the frame's pixels for each of the target's. */
  paint(target: ImageData, corner: readonly number[], step: number, contrast: number): void {
    let depth = 0;
    while (1 << depth < step) this.levels[++depth] ??= halved(this.levels[depth - 1]);
    const { width, height, pixels, white, black } = this.levels[depth];
    const slope = (255 * contrast) / (black - white);
    const placeOf = (axis: number, i: number): number => Math.floor((corner[axis] + (i + 0.5) * step) / (1 << depth));
    const columns = Int32Array.from({ length: target.width }, (_, i) => placeOf(0, i));
    const colours = new Uint32Array(target.data.buffer).fill(COLOURS.outside);
    for (let j = 0; j < target.height; j++) {
      const y = placeOf(1, j);
      if (y < 0 || y >= height) continue;
      for (let i = 0, at = j * target.width; i < columns.length; i++, at++) {
        if (columns[i] < 0 || columns[i] >= width) continue;
        const value = pixels[y * width + columns[i]];
        if (value === MASKED) colours[at] = COLOURS.masked;
        else if (value === SATURATED) colours[at] = COLOURS.saturated;
        else colours[at] = 0xffffffff - 0x010101 * Math.floor(Math.min(255, Math.max(0, (value - white) * slope)));
      }
    }
  }
}
