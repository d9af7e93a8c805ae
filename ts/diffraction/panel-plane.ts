// A panel as engines take it: a plane in the pixels of the stored frame, and the rectangle of them that is its own.
import { add, scale, subtract } from '../numeric/vec3.js';
import { record, type ValueOf, vector, whole } from '../runtime/params.js';
import type { Panel } from './experiment.js';

const EDGE = whole(0, 0xffff);

export const PLANE_FIELDS = {
  /** Where the stored frame's corner would be in this plane, in millimetres. */
  origin: vector(),
  /** One pixel long. */
  fast: vector(),
  slow: vector(),
  left: EDGE,
  top: EDGE,
  right: EDGE,
  bottom: EDGE,
};
export const PANEL_PLANE = record('PanelPlane', PLANE_FIELDS);
export type PanelPlane = ValueOf<typeof PANEL_PLANE>;

/** A panel of an image of cells has edges between them. A cell is then that panel's which holds its centre. */
const firstBeyond = (edge: number): number => Math.ceil(edge - 0.5) + 0;

export function planeOf({ corner: [left, top], width, height, origin, fast, slow, pixelSize }: Panel): PanelPlane {
  const fastStep = scale(fast, pixelSize[0]);
  const slowStep = scale(slow, pixelSize[1]);
  return {
    origin: subtract(origin, add(scale(fastStep, left), scale(slowStep, top))),
    fast: fastStep,
    slow: slowStep,
    left: firstBeyond(left),
    top: firstBeyond(top),
    right: firstBeyond(left + width),
    bottom: firstBeyond(top + height),
  };
}
