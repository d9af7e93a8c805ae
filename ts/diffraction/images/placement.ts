// Where a detector stands, and the changes that flags, the pre-scan and refinement make to that.
import {
  add,
  apply,
  cross,
  DEGREE,
  dot,
  type Mat3,
  rotation,
  scale,
  subtract,
  unit,
  type Vec3,
} from '../../numeric/vec3.js';
import { type Detector, type Panel, referencePanel } from '../experiment.js';

export const ALONG_BEAM: Vec3 = [0, 0, -1];

/** A ray meets a plane only if the cosine of its angle to the normal is at least this. */
const LEAST_FACING = 1e-6;

const holds = ({ corner: [left, top], width, height }: Panel, x: number, y: number): boolean =>
  x >= left && x < left + width && y >= top && y < top + height;

/** The plane of the reference panel serves for positions outside every panel. */
export function panelNumberAt({ panels }: Detector, x: number, y: number): number {
  const holder = panels.findIndex((panel) => holds(panel, x, y));
  return Math.max(holder, 0);
}

const panelAt = (detector: Detector, x: number, y: number): Panel => detector.panels[panelNumberAt(detector, x, y)];

/** In millimetres, for a step in pixels. */
const stepOn = ({ fast, slow, pixelSize }: Panel, x: number, y: number): Vec3 =>
  add(scale(fast, x * pixelSize[0]), scale(slow, y * pixelSize[1]));

/** In millimetres, for a position in pixels from the panel's own corner. */
export const pointOn = (panel: Panel, x: number, y: number): Vec3 => add(panel.origin, stepOn(panel, x, y));

/** In millimetres, for a position in pixels. */
export function pixelPosition(detector: Detector, x: number, y: number): Vec3 {
  const panel = panelAt(detector, x, y);
  return pointOn(panel, x - panel.corner[0], y - panel.corner[1]);
}

function normalOf({ origin, fast, slow }: Panel): Vec3 {
  const normal = unit(cross(fast, slow));
  return dot(normal, origin) < 0 ? scale(normal, -1) : normal;
}

/** From the sample to the panel's plane, in millimetres. */
export const distanceOf = (panel: Panel): number => dot(panel.origin, normalOf(panel));

/** The unit normal that points away from the sample. */
export const detectorNormal = (detector: Detector): Vec3 => normalOf(referencePanel(detector));

export const detectorDistance = (detector: Detector): number => distanceOf(referencePanel(detector));

/** Where a ray from the sample meets a panel's plane, in pixels of the stored frame. */
function meetingWith(panel: Panel, direction: Vec3): [number, number] | undefined {
  const { corner, origin, fast, slow, pixelSize } = panel;
  const facing = dot(normalOf(panel), direction);
  if (facing < LEAST_FACING) return undefined;
  const inPlane = subtract(scale(direction, distanceOf(panel) / facing), origin);
  const alongFast = dot(inPlane, fast);
  const alongSlow = dot(inPlane, slow);
  const skew = dot(fast, slow);
  return [
    corner[0] + (alongFast - skew * alongSlow) / (1 - skew * skew) / pixelSize[0],
    corner[1] + (alongSlow - skew * alongFast) / (1 - skew * skew) / pixelSize[1],
  ];
}

/** Where a ray from the sample meets a panel, in pixels; undefined if it passes between or beside them. */
export function hitOn({ panels }: Detector, direction: Vec3): [number, number] | undefined {
  return panels.map((panel) => meetingWith(panel, direction)).find((place, i) => place && holds(panels[i], ...place));
}

/** Where the beam meets a panel or else the reference panel's plane, in pixels; undefined if it never does. */
export function beamCentreOf(detector: Detector, direction: Vec3 = ALONG_BEAM): [number, number] | undefined {
  return hitOn(detector, direction) ?? meetingWith(referencePanel(detector), direction);
}

/** The detector with each panel's origin taken to `place(origin)`, and its axes turned by `turn`. */
export function moved(detector: Detector, place: (origin: Vec3) => Vec3, turn?: Mat3): Detector {
  const panels = detector.panels.map((panel) => ({
    ...panel,
    origin: place(panel.origin),
    ...(turn && { fast: apply(turn, panel.fast), slow: apply(turn, panel.slow) }),
  }));
  return { ...detector, panels };
}

export const shifted = (detector: Detector, shift: Vec3): Detector => moved(detector, (origin) => add(origin, shift));

export const turnedAboutSample = (detector: Detector, turn: Mat3): Detector =>
  moved(detector, (origin) => apply(turn, origin), turn);

/** Slides the detector in its own plane until the beam meets it at `centre`. */
export function withBeamCentre(detector: Detector, centre: readonly number[], direction: Vec3 = ALONG_BEAM): Detector {
  const panel = panelAt(detector, centre[0], centre[1]);
  const [x, y] = meetingWith(panel, direction) ?? centre;
  return shifted(detector, stepOn(panel, x - centre[0], y - centre[1]));
}

/** Slides the detector in its own plane until the beam meets it where a ray did. Both may pass through a hole between panels. */
export function withBeamAtRay(detector: Detector, ray: Vec3, direction: Vec3): Detector {
  const panel = referencePanel(detector);
  const [from, to] = [ray, direction].map((each) => meetingWith(panel, each));
  return from && to ? shifted(detector, stepOn(panel, to[0] - from[0], to[1] - from[1])) : detector;
}

export const withDistance = (detector: Detector, distance: number): Detector =>
  shifted(detector, scale(detectorNormal(detector), distance - detectorDistance(detector)));

/** Turns the two-theta arm by an angle in degrees about +x. */
export const swung = (detector: Detector, angle: number): Detector =>
  angle === 0 ? detector : turnedAboutSample(detector, rotation([1, 0, 0], angle * DEGREE));

/** The same rectangles in space, with the frame's pixels counted from another corner. */
export function flipped(detector: Detector, flip: 'vertical' | 'horizontal' | 'both'): Detector {
  const across = flip !== 'vertical';
  const down = flip !== 'horizontal';
  const panels = detector.panels.map((panel): Panel => {
    const {
      corner: [left, top],
      width,
      height,
    } = panel;
    return {
      ...panel,
      corner: [across ? detector.width - left - width : left, down ? detector.height - top - height : top],
      origin: add(panel.origin, stepOn(panel, across ? width : 0, down ? height : 0)),
      fast: scale(panel.fast, across ? -1 : 1),
      slow: scale(panel.slow, down ? -1 : 1),
    };
  });
  return { ...detector, panels };
}
