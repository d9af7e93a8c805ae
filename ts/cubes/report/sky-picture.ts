// Images of the sky for the report, turned so that north is up and east is to the left, with the sky's own axes.
import { range } from '../../numeric/linalg.js';
import type { Picture } from '../../report/report.js';
import type { Box } from '../box.js';
import { isGalactic, localMatrix } from '../fits/frames.js';
import type { Sky } from '../fits/sky.js';

/** Gives the pixel of the cube at a column and a row of the picture. */
type PixelAt = (column: number, row: number) => readonly number[];

/** An image's place in the report, and the map from the cube's pixels to the picture's. */
export interface SkyView extends Pick<Picture, 'width' | 'height' | 'axes'> {
  pixelAt: PixelAt;
  placeOf(x: number, y: number): readonly number[];
}

/** Of the frame that a picture with axes is stretched to. Views have this shape, so that circles stay round. */
const ASPECT = 438 / 250;
/** A view that is turned has at least so many rows, so that its steps hardly show, and any has at most so many. */
const ROWS = { least: 60, most: 560 };

const solved = ([a, b, c, d]: readonly number[], [u, v]: readonly number[]): number[] =>
  [d * u - b * v, a * v - c * u].map((value) => value / (a * d - b * c));

/** A view of a box along two coordinates, which `along` gives for a pixel. They are nearly linear, with the slopes `matrix`. */
function viewOf(
  box: Box,
  along: (x: number, y: number) => readonly number[],
  matrix: readonly number[],
  labels: string[],
  squeeze = 1,
): SkyView {
  const corners = range(4).map((n) =>
    along(box.origin[0] - 0.5 + (n & 1) * box.size[0], box.origin[1] - 0.5 + (n >> 1) * box.size[1]),
  );
  const [low, high] = [Math.min, Math.max].map((pick) =>
    [0, 1].map((i) => pick(...corners.map((corner) => corner[i]))),
  );
  const tall = Math.max(high[1] - low[1], ((high[0] - low[0]) * squeeze) / ASPECT);
  const wide = (tall * ASPECT) / squeeze;
  const [left, top] = [(low[0] + high[0] + wide) / 2, (low[1] + high[1] + tall) / 2];
  const pixels = tall / Math.sqrt(Math.abs(matrix[0] * matrix[3] - matrix[1] * matrix[2]) * squeeze);
  const isTurned = Math.abs(matrix[2]) > 0.02 * Math.abs(matrix[3]);
  const height = Math.min(Math.round(pixels * (isTurned ? Math.ceil(ROWS.least / pixels) : 1)), ROWS.most);
  const width = Math.round(height * ASPECT);
  const middle = [0, 1].map((i) => box.origin[i] + (box.size[i] - 1) / 2);
  function pixelAt(column: number, row: number): number[] {
    const wanted = [left - (wide * column) / width, top - (tall * row) / height];
    let pixel = middle;
    for (let round = 0; round < 5; round++) {
      const step = solved(
        matrix,
        along(pixel[0], pixel[1]).map((value, i) => wanted[i] - value),
      );
      pixel = pixel.map((value, i) => value + step[i]);
    }
    return pixel;
  }
  function placeOf(x: number, y: number): number[] {
    const [u, v] = along(x, y);
    return [((left - u) * width) / wide, ((top - v) * height) / tall];
  }
  const axes = {
    x: { label: labels[0], min: left - wide, max: left, reversed: true },
    y: { label: labels[1], min: top - tall, max: top },
  };
  return { width, height, axes, pixelAt, placeOf };
}

/** In arcseconds east and north of a place; in pixels if the projection is unknown. */
export function offsetView(sky: Sky, box: Box, [x0, y0]: readonly number[]): SkyView {
  const inDegrees = localMatrix(sky, x0, y0);
  const isKnown = sky.toWorld !== undefined && Math.abs(inDegrees[0] * inDegrees[3] - inDegrees[1] * inDegrees[2]) > 0;
  const matrix = isKnown ? inDegrees.map((value) => 3600 * value) : [-1, 0, 0, 1];
  const along = (x: number, y: number): number[] => [0, 2].map((i) => matrix[i] * (x - x0) + matrix[i + 1] * (y - y0));
  const frame = isGalactic(sky) ? ['Offset in l (″)', 'Offset in b (″)'] : ['East (″)', 'North (″)'];
  return viewOf(box, along, matrix, isKnown ? frame : ['−x (pixels)', 'y (pixels)']);
}

/** A field wider than this in longitude, in degrees, holds a pole or too much of the sky for straight axes. */
const WIDEST_FIELD = 40;

/** In the cube's own longitude and latitude where those make straight axes, and else as offsets from its middle. */
export function fieldView(sky: Sky, box: Box): SkyView {
  const [x0, y0] = [0, 1].map((i) => box.origin[i] + (box.size[i] - 1) / 2);
  const centre = sky.toWorld?.(x0, y0) ?? [NaN, NaN];
  function along(x: number, y: number): number[] {
    const [longitude, latitude] = sky.toWorld?.(x, y) ?? [NaN, NaN];
    return [longitude - 360 * Math.round((longitude - centre[0]) / 360), latitude];
  }
  const reach = Math.max(box.size[0], box.size[1]);
  const isStraight = range(4).every(
    (n) => Math.abs(along(x0 + (n & 1 ? reach : -reach), y0 + (n & 2 ? reach : -reach))[0] - centre[0]) < WIDEST_FIELD,
  );
  if (!isStraight) return offsetView(sky, box, [x0, y0]);
  const [alongX, alongY] = [along(x0 + 1, y0), along(x0, y0 + 1)];
  const matrix = [0, 1].flatMap((i) => [alongX[i] - centre[i], alongY[i] - centre[i]]);
  const onSky = localMatrix(sky, x0, y0);
  const squeeze = (Math.abs(onSky[0]) + Math.abs(onSky[1])) / (Math.abs(matrix[0]) + Math.abs(matrix[1]));
  const names = /^RA/i.test(sky.types[0])
    ? ['Right ascension', 'Declination']
    : ['Longitude', 'Latitude'].map((name) => (isGalactic(sky) ? `Galactic ${name.toLowerCase()}` : name));
  return viewOf(
    box,
    along,
    matrix,
    names.map((name) => `${name} (°)`),
    squeeze,
  );
}

/** The same view with at most so many rows, for a smooth image. */
export function coarsened(view: SkyView, rows: number): Omit<SkyView, 'placeOf'> {
  const [width, height] = [view.width, view.height].map((length) =>
    Math.round(length * Math.min(1, rows / view.height)),
  );
  return {
    width,
    height,
    pixelAt: (column, row) => view.pixelAt((column * view.width) / width, (row * view.height) / height),
  };
}

/** Between knots this many pixels of the picture apart, the projection is taken to be linear. */
const KNOT_SPACING = 128;

/** For each column of a row, the place in a box's plane of the nearest pixel, or −1. `xs` and `ys` are its knots. */
function nearestPixels(places: Int32Array, xs: readonly number[], ys: readonly number[], size: Box['size']): void {
  for (let column = 0; column < places.length; column++) {
    const share = ((column + 0.5) * (xs.length - 1)) / places.length;
    const i = Math.floor(share);
    const x = Math.round(xs[i] + (share - i) * (xs[i + 1] - xs[i]));
    const y = Math.round(ys[i] + (share - i) * (ys[i + 1] - ys[i]));
    places[column] = x >= 0 && y >= 0 && x < size[0] && y < size[1] ? y * size[0] + x : -1;
  }
}

function gathered(image: ArrayLike<number>, places: Int32Array): Float32Array {
  const picture = new Float32Array(places.length);
  for (let i = 0; i < places.length; i++) picture[i] = places[i] < 0 ? NaN : image[places[i]];
  return picture;
}

/** Images of a box as a view shows them, each pixel from the nearest one, with NaN outside. */
export function resampled(
  { width, height, pixelAt }: Omit<SkyView, 'placeOf'>,
  { origin, size }: Box,
  images: readonly ArrayLike<number>[],
): Float32Array[] {
  const [across, down] = [width, height].map((length) => Math.ceil(length / KNOT_SPACING));
  const knots = range(down + 1).map((j) =>
    range(across + 1).map((i) => pixelAt((i * width) / across, (j * height) / down)),
  );
  const places = new Int32Array(width * height);
  for (let row = 0; row < height; row++) {
    const place = ((row + 0.5) * down) / height;
    const j = Math.floor(place);
    const along = (axis: number): number[] =>
      knots[j].map((knot, i) => knot[axis] + (place - j) * (knots[j + 1][i][axis] - knot[axis]) - origin[axis]);
    nearestPixels(places.subarray(row * width, (row + 1) * width), along(0), along(1), size);
  }
  return images.map((image) => gathered(image, places));
}
