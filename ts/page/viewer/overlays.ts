// What is drawn over a frame: spots, rings, the beam and, close up, each pixel's count.
import type { FrameView } from '../../diffraction/frame-views.js';
import { MASKED, SATURATED } from '../../diffraction/images/sweep.js';
import type { Point } from './pan-zoom.js';

export type Layer = 'found' | 'predicted' | 'rings';

/** A canvas that is drawn on in CSS pixels. `corner` is the frame's point at its top left. */
export interface Sheet {
  pen: CanvasRenderingContext2D;
  width: number;
  height: number;
  corner: Point;
  scale: number;
}

/** Half the size of a mark, in the frame's pixels, and at least on the screen. */
const MARK = { found: { frame: 3, screen: 3 }, predicted: { frame: 4, screen: 4.5 } };
/** Where marks are so many that they would hide the frame, they shrink to this share of their mean distance. */
const CROWDED_SHARE = 0.15;
const BEAM_ARM = 8;
/** From this scale on, a count fits in its pixel. */
const COUNTS_SCALE = 28;
/** A ring's label keeps so far from the canvas's edges. */
const LABEL_MARGIN = 24;

const onSheet = ({ corner, scale }: Sheet, x: number, y: number): Point => [
  (x - corner[0]) * scale,
  (y - corner[1]) * scale,
];

function label({ pen }: Sheet, text: string, [x, y]: Point, colour: string): void {
  Object.assign(pen, { textAlign: 'center', textBaseline: 'middle', lineJoin: 'round' });
  Object.assign(pen, { fillStyle: colour, strokeStyle: '#fff', lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function drawMarks(sheet: Sheet, view: FrameView, layer: keyof typeof MARK, colour: string): void {
  const { pen, scale } = sheet;
  const { x, y } = view[layer]!;
  const apart = scale * Math.sqrt((view.width * view.height) / x.length);
  const radius = Math.max(Math.min(MARK[layer].screen, CROWDED_SHARE * apart), MARK[layer].frame * scale);
  pen.beginPath();
  for (let i = 0; i < x.length; i++) {
    const [u, v] = onSheet(sheet, x[i], y[i]);
    if (layer === 'predicted') {
      pen.rect(u - radius, v - radius, 2 * radius, 2 * radius);
    } else {
      pen.moveTo(u + radius, v);
      pen.arc(u, v, radius, 0, 2 * Math.PI);
    }
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth: Math.min(2, radius / 4) }).stroke();
}

function drawRings(sheet: Sheet, { rings, beam, width, height }: FrameView, colour: string): void {
  const { pen } = sheet;
  const [left, top] = onSheet(sheet, 0, 0);
  const [right, bottom] = onSheet(sheet, width, height);
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left, bottom - top);
  pen.clip();
  pen.beginPath();
  const curves = rings.map(({ points }) => points.map((point) => point && onSheet(sheet, ...point)));
  for (const curve of curves) curve.forEach((point, i) => point && pen[curve[i - 1] ? 'lineTo' : 'moveTo'](...point));
  if (beam) {
    const [u, v] = onSheet(sheet, ...beam);
    pen.rect(u - BEAM_ARM, v, 2 * BEAM_ARM, 0);
    pen.rect(u, v - BEAM_ARM, 0, 2 * BEAM_ARM);
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1 }).stroke();
  pen.restore();
  const isInSight = ([u, v]: Point): boolean =>
    Math.min(
      u - Math.max(0, left),
      Math.min(sheet.width, right) - u,
      v - Math.max(0, top),
      Math.min(sheet.height, bottom) - v,
    ) > LABEL_MARGIN;
  pen.font = '600 13px system-ui';
  curves.forEach((curve, i) => {
    const place = curve.find((point) => point && isInSight(point));
    if (place) label(sheet, `${rings[i].spacing} Å`, place, colour);
  });
}

function drawCounts(sheet: Sheet, { width, height, pixels }: FrameView): void {
  const { corner, scale } = sheet;
  sheet.pen.font = '11px system-ui';
  for (let y = Math.max(0, Math.floor(corner[1])); y < Math.min(height, corner[1] + sheet.height / scale); y++)
    for (let x = Math.max(0, Math.floor(corner[0])); x < Math.min(width, corner[0] + sheet.width / scale); x++) {
      const value = pixels[y * width + x];
      if (value !== MASKED && value !== SATURATED)
        label(sheet, `${value}`, onSheet(sheet, x + 0.5, y + 0.5), '#1c2127');
    }
}

export function drawOverlays(sheet: Sheet, view: FrameView, isShown: (layer: Layer) => boolean): void {
  const colourOf = (layer: Layer): string => getComputedStyle(sheet.pen.canvas).getPropertyValue(`--${layer}`);
  if (sheet.scale >= COUNTS_SCALE) drawCounts(sheet, view);
  for (const layer of ['predicted', 'found'] as const)
    if (view[layer] && isShown(layer)) drawMarks(sheet, view, layer, colourOf(layer));
  if (isShown('rings')) drawRings(sheet, view, colourOf('rings'));
}
