// A grid of values as an image, with overlays that check boxes switch without any script.
import { format } from 'd3-format';
import { colourOf, coordinate, element, figure, swatch, type Markup } from './markup.js';
import { framed } from './plot.js';
import { pngAddress } from './png.js';
import { binOf, type Overlay, type Picture } from './report.js';

/** Few greys keep a frame's file small. The index after the levels is the mask's. */
const LEVELS = { grey: 15, heat: 255, diverging: 15 };
const MASK_COLOUR = [255, 214, 153];
// prettier-ignore
const RAMPS = {
  grey: [[255, 255, 255], [0, 0, 0]],
  heat: [[0, 0, 4], [87, 16, 110], [188, 55, 84], [249, 142, 9], [252, 255, 164]],
  diverging: [[33, 62, 160], [103, 169, 207], [214, 214, 190], [239, 138, 98], [178, 24, 43]],
};

function paletteOf(ramp: number[][], count: number, maskColour: number[]): Uint8Array {
  const palette = new Uint8Array(3 * (count + 1));
  for (let level = 0; level < count; level++) {
    const position = (level * (ramp.length - 1)) / (count - 1);
    const stop = Math.min(Math.floor(position), ramp.length - 2);
    for (let i = 0; i < 3; i++)
      palette[3 * level + i] = Math.round(ramp[stop][i] + (ramp[stop + 1][i] - ramp[stop][i]) * (position - stop));
  }
  palette.set(maskColour, 3 * count);
  return palette;
}

function binLine({ width, values, mask }: Picture, y: number, bin: number, greatest: Float32Array): void {
  for (let to = 0, from = y * width, end = from + width; from < end; to++) {
    let most = greatest[to];
    for (const stop = Math.min(end, from + bin); from < stop; from++)
      if (values[from] > most && (mask === undefined || !mask[from])) most = values[from];
    greatest[to] = most;
  }
}

/** The greatest unmasked value of each bin, so that one-pixel spots survive; −∞ where all is masked. */
function binned(picture: Picture, bin: number, columns: number, rows: number): Float32Array {
  const greatest = new Float32Array(columns * rows).fill(-Infinity);
  for (let y = 0; y < picture.height; y++) binLine(picture, y, bin, greatest.subarray(Math.floor(y / bin) * columns));
  return greatest;
}

function quantised(values: Float32Array, low: number, high: number, levels: number): Uint8Array {
  const pixels = new Uint8Array(values.length);
  const factor = (levels - 1) / (high - low);
  for (let i = 0; i < values.length; i++) {
    const level = (values[i] - low) * factor + 0.5;
    pixels[i] = values[i] === -Infinity ? levels : level < levels ? (level > 0 ? level : 0) : levels - 1;
  }
  return pixels;
}

function usualRange(values: Float32Array, isFrame: boolean): [number, number] {
  const stride = Math.ceil(values.length / 5003);
  const sample = Float32Array.from({ length: values.length / stride }, (_, i) => values[i * stride])
    .filter(Number.isFinite)
    .sort();
  const [low = 0, bulk = 0, top = 0] = [0.01, 0.9, 0.998].map((share) => sample[Math.floor(share * sample.length)]);
  // On a frame, strong spots may saturate so that the background and the weak ones show.
  const high = isFrame && bulk > low ? Math.min(top, low + 6 * (bulk - low)) : top;
  return [low, high > low ? high : low + 1];
}

function outline({ shape, x, y, radius }: Overlay, defaultRadius: number): string {
  const r = Math.round(10 * (radius ?? defaultRadius)) / 10;
  const marks = {
    circle: `m${-r} 0a${r} ${r} 0 0 0 ${2 * r} 0a${r} ${r} 0 0 0 ${-2 * r} 0`,
    square: `m${-r} ${-r}h${2 * r}v${2 * r}h${-2 * r}z`,
    cross: `m${-r} 0h${2 * r}m${-r} ${-r}v${2 * r}`,
    path: '',
  };
  const isPoint = (i: number): boolean => Number.isFinite(x[i] + y[i]);
  return Array.from(x, (_, i) => {
    const command = shape === 'path' && isPoint(i - 1) ? 'L' : 'M';
    return isPoint(i) ? `${command}${coordinate(x[i])} ${coordinate(y[i])}${marks[shape]}` : '';
  }).join('');
}

export function drawPicture(picture: Picture): Markup {
  const { width, height, overlays = [] } = picture;
  const bin = picture.bin ?? binOf(width, height);
  const [columns, rows] = [Math.ceil(width / bin), Math.ceil(height / bin)];
  const values = picture.bin ? new Float32Array(picture.values) : binned(picture, bin, columns, rows);
  const [low, high] = picture.range ?? usualRange(values, picture.colours !== 'heat');
  const levels = LEVELS[picture.colours ?? 'grey'];
  const pixels = quantised(values, low, high, levels);
  const ramp = RAMPS[picture.colours ?? 'grey'];
  const gradient = `linear-gradient(90deg,${ramp.map((colour) => `rgb(${colour.join()})`).join()});width:5em;margin-left:.35em`;
  const box = (name: string, label: Markup | undefined, text: string, checked: boolean): Markup =>
    element(
      'label',
      {},
      element('input', { type: 'checkbox', class: name, checked: checked ? '' : undefined }),
      label,
      text,
    );
  const legend = [
    element('span', {}, format('.3~g')(low), swatch(gradient), format('.3~g')(high)),
    !picture.blank && pixels.includes(levels) && element('span', {}, swatch(`rgb(${MASK_COLOUR.join()})`), 'Masked'),
    overlays.map(({ name }, i) => box(`layer${i}`, swatch(colourOf(i)), name, true)),
    box('zoom', undefined, 'Enlarge', false),
  ];
  const layers = [
    element('image', {
      width: columns * bin,
      height: rows * bin,
      href: pngAddress(columns, rows, pixels, paletteOf(ramp, levels, picture.blank ? [255, 255, 255] : MASK_COLOUR)),
    }),
    overlays.map((overlay, i) =>
      element('path', {
        class: `layer${i}`,
        stroke: colourOf(i),
        d: outline(overlay, (Math.max(width, height) * (4 + i)) / 700),
      }),
    ),
  ];
  const viewBox = `0 0 ${width} ${height}`;
  const drawing = picture.axes
    ? framed(picture.title, picture.axes, viewBox, layers)
    : element('svg', { viewBox, role: 'img', 'aria-label': picture.title }, layers);
  return figure(
    picture.axes || picture.isSmall ? 'plot' : 'picture',
    picture.title,
    picture.caption,
    element('div', { class: 'legend' }, legend),
    element('div', { class: 'view' }, drawing),
  );
}
