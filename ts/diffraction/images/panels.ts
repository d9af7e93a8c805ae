// What the readers of segmented detectors share: the panels' checks, their order, and the pixels that are no panel's.
import { InputError } from '../../base/errors.js';
import { add, cross, dot, norm, scale, unit } from '../../numeric/vec3.js';
import type { Detector, Panel } from '../experiment.js';
import type { ImageHeader, PanelPlacement } from './header.js';

/** Four times the tiles of the most finely divided detector in use. */
export const MAX_PANELS = 1024;

type Rectangle = Pick<Panel, 'corner' | 'width' | 'height'>;

const overlap = (a: Rectangle, b: Rectangle): boolean =>
  a.corner[0] < b.corner[0] + b.width &&
  b.corner[0] < a.corner[0] + a.width &&
  a.corner[1] < b.corner[1] + b.height &&
  b.corner[1] < a.corner[1] + a.height;

function faultOf(panel: PanelPlacement, frame: Pick<Detector, 'width' | 'height'>): string | undefined {
  const { corner, width, height, origin, fast, slow, pixelSize } = panel;
  const isCount = (value: number): boolean => Number.isInteger(value) && value >= 0;
  if (
    ![...corner, width - 1, height - 1].every(isCount) ||
    corner[0] + width > frame.width ||
    corner[1] + height > frame.height
  )
    return `has ${width} × ${height} pixels from ${corner.join(', ')}, which do not fit frames of ${frame.width} × ${frame.height}`;
  if (!(norm(cross(fast, slow)) > 0.5) || !pixelSize.every((size) => size > 0 && size < Infinity))
    return 'has pixel axes that do not span a plane';
  if (!(Math.abs(dot(origin, cross(fast, slow))) > 1e-3) || !Number.isFinite(norm(origin)))
    return 'lies in a plane through the sample';
  return undefined;
}

/** The cosine of the angle between the beam and the panel's centre. */
function nearnessToBeam({ origin, fast, slow, width, height, pixelSize }: PanelPlacement): number {
  const diagonal = add(scale(fast, width * pixelSize[0]), scale(slow, height * pixelSize[1]));
  return -unit(add(origin, scale(diagonal, 0.5)))[2];
}

/** The header's account of these panels, which messages count from 1. The one nearest the beam becomes the reference. */
export function withPanels(
  name: string,
  frame: Pick<Detector, 'width' | 'height'>,
  stated: readonly PanelPlacement[],
): Pick<ImageHeader, 'panels' | 'placement' | 'pixelSize'> {
  if (stated.length === 0 || stated.length > MAX_PANELS)
    throw new InputError(`${name}: the detector has ${stated.length} panels; from 1 to ${MAX_PANELS} are supported`);
  stated.forEach((panel, i) => {
    const other = stated.findIndex((earlier, k) => k < i && overlap(earlier, panel));
    const fault = faultOf(panel, frame) ?? (other >= 0 && `shares pixels with panel ${other + 1}`);
    if (fault) throw new InputError(`${name}: panel ${i + 1} ${fault}`);
  });
  const reference = stated.reduce((best, panel) => (nearnessToBeam(panel) > nearnessToBeam(best) ? panel : best));
  const { origin, fast, slow, pixelSize } = reference;
  const panels = [reference, ...stated.filter((panel) => panel !== reference)];
  return { panels, placement: { origin, fast, slow }, pixelSize };
}

/**
 * Masks the pixels of no panel. Where two panels touch in the stored frame, it masks the first line of the second too, so
 * that no spot is joined across what is a gap in space.
 */
export function seamMask({ width, height, panels }: Detector): Uint8Array | undefined {
  if (panels[0].width === width && panels[0].height === height) return undefined;
  const outside = new Uint8Array(width * height).fill(1);
  for (const {
    corner: [left, top],
    width: columns,
    height: rows,
  } of panels)
    for (let y = top; y < top + rows; y++) outside.fill(0, y * width + left, y * width + left + columns);
  const mask = outside.slice();
  for (const {
    corner: [left, top],
    width: columns,
    height: rows,
  } of panels) {
    for (let y = top; y < top + rows && left > 0; y++) if (!outside[y * width + left - 1]) mask[y * width + left] = 1;
    for (let x = left; x < left + columns && top > 0; x++)
      if (!outside[(top - 1) * width + x]) mask[top * width + x] = 1;
  }
  return mask;
}
