// How the panels of a detector move against each other.
import { range, sum } from '../../numeric/linalg.js';
import { solvePositive } from '../../numeric/matrix.js';
import { rotationVector, turn } from '../../numeric/rotation-vectors.js';
import {
  DEGREE,
  IDENTITY,
  type Mat3,
  type Vec3,
  add,
  apply,
  column,
  cross,
  dot,
  fromColumns,
  multiply,
  norm,
  scale,
  subtract,
  transpose,
  unit,
} from '../../numeric/vec3.js';
import { type Detector, type Panel, referencePanel } from '../experiment.js';
import { pointOn } from '../images/placement.js';
import type { PanelShift } from './result-schemas.js';

/** A shift in millimetres, and a rotation vector in radians about the panel's centre. Both are on the panel's own axes. */
export interface PanelMotion {
  shift: Vec3;
  turn: Vec3;
}

export const centreOf = (panel: Panel): Vec3 => pointOn(panel, panel.width / 2, panel.height / 2);

export const cornersOf = (panel: Panel): Vec3[] =>
  [0, panel.width].flatMap((x) => [0, panel.height].map((y) => pointOn(panel, x, y)));

export const meanOf = (points: readonly Vec3[]): Vec3 => scale(points.reduce(add), 1 / points.length);

/** The columns are the fast direction, that square to it in the panel, and the normal. */
export function axesOf({ fast, slow }: Panel): Mat3 {
  const normal = unit(cross(fast, slow));
  return fromColumns(fast, cross(normal, fast), normal);
}

/** There is a motion for each panel, or none at all. */
export function withPanelsMoved(detector: Detector, motions: readonly PanelMotion[]): Detector {
  if (motions.length === 0) return detector;
  const panels = detector.panels.map((panel, n): Panel => {
    const axes = axesOf(panel);
    const centre = centreOf(panel);
    const rotation = turn(apply(axes, motions[n].turn));
    const movedCentre = add(centre, apply(axes, motions[n].shift));
    return {
      ...panel,
      origin: add(movedCentre, apply(rotation, subtract(panel.origin, centre))),
      fast: apply(rotation, panel.fast),
      slow: apply(rotation, panel.slow),
    };
  });
  return { ...detector, panels };
}

/** How far any corner of a panel is from where it is in the other detector, in pixels. */
export function largestDistance(one: Detector, other: Detector): number {
  const distances = one.panels.flatMap((panel, n) => {
    const others = cornersOf(other.panels[n]);
    return cornersOf(panel).map((corner, i) => norm(subtract(corner, others[i])) / panel.pixelSize[0]);
  });
  return Math.max(...distances);
}

/** The small shift, and the turn about `centre`, that come nearest to moving the points by the steps. */
function commonMotion(points: readonly Vec3[], steps: readonly Vec3[], centre: Vec3): PanelMotion {
  const byTurn = range(3).map((axis) => points.map((point) => cross(column(IDENTITY, axis), subtract(point, centre))));
  const product = (a: readonly Vec3[], b: readonly Vec3[]): number => sum(a.map((vector, i) => dot(vector, b[i])));
  const [x, y, z] = solvePositive(
    byTurn.flatMap((row) => byTurn.map((other) => product(row, other))),
    byTurn.map((row) => product(row, steps)),
  )!;
  return { shift: meanOf(steps), turn: [x, y, z] };
}

/** In pixels: less than this is rounding. */
const UNMOVED = 1e-4;

/** Where refinement has put each panel, less what all of them have in common. Empty if they have only moved together. */
export function panelShifts(stated: Detector, refined: Detector): PanelShift[] {
  const [from, to] = [refined, stated].map(referencePanel);
  const back = multiply(axesOf(to), transpose(axesOf(from)));
  const placed = (point: Vec3): Vec3 => add(to.origin, apply(back, subtract(point, from.origin)));
  const corners = stated.panels.flatMap(cornersOf);
  const steps = refined.panels.flatMap(cornersOf).map((corner, i) => subtract(placed(corner), corners[i]));
  if (steps.every((step) => norm(step) < UNMOVED * to.pixelSize[0])) return [];

  const middle = meanOf(corners);
  const common = commonMotion(corners, steps, middle);
  const shifts = stated.panels.map((panel, n): PanelShift => {
    const toPanel = transpose(axesOf(panel));
    const carried = add(common.shift, cross(common.turn, subtract(centreOf(panel), middle)));
    const shift = subtract(meanOf(steps.slice(4 * n, 4 * n + 4)), carried);
    const turned = rotationVector(multiply(multiply(back, axesOf(refined.panels[n])), toPanel));
    return {
      corner: [...panel.corner],
      shift: scale(apply(toPanel, shift), 1 / panel.pixelSize[0]),
      turn: scale(apply(toPanel, subtract(turned, common.turn)), 1 / DEGREE),
    };
  });
  return shifts.sort((a, b) => a.corner[1] - b.corner[1] || a.corner[0] - b.corner[0]);
}
