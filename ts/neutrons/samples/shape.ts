// Shapes by constructive solid geometry, and their reduction to a Boolean tree of placed convex bodies.
import { InputError } from '../../base/errors.js';
import { DEGREE, IDENTITY, multiply, norm, rotation, unit, type Vec3 } from '../../numeric/vec3.js';
import { type Frame, isVector, outOf } from '../instrument.js';

/** Centred, with y as the axis. A cone or pyramid has its apex at the origin and its base at y = −height. */
export type Body =
  | { kind: 'sphere'; radius: number }
  | { kind: 'cylinder' | 'cone'; radius: number; height: number }
  | { kind: 'block' | 'pyramid'; width: number; height: number; thickness: number };

type Operation = 'union' | 'intersection' | 'difference';

/** In metres and degrees: width along x, height along y, thickness along z. */
export type Shape =
  | Body
  | { kind: 'hollowCylinder'; inRadius: number; outRadius: number; height: number }
  | { kind: 'sphereShell'; inRadius: number; outRadius: number }
  /** A difference is the first part less all others. */
  | { kind: Operation; parts: readonly Shape[] }
  | { kind: 'translation'; body: Shape; vector: Vec3 }
  | { kind: 'rotation'; body: Shape; axis: Vec3; angle: number };

export interface PlacedBody {
  body: Body;
  frame: Frame;
  /** Whether any translation or rotation applies, even one by zero. */
  moved: boolean;
  turned: boolean;
}

export type Solid = PlacedBody | { operation: Operation; parts: Solid[] };

export const SIZES = {
  sphere: ['radius'],
  cylinder: ['radius', 'height'],
  cone: ['radius', 'height'],
  block: ['width', 'height', 'thickness'],
  pyramid: ['width', 'height', 'thickness'],
  hollowCylinder: ['inRadius', 'outRadius', 'height'],
  sphereShell: ['inRadius', 'outRadius'],
};

type Pose = Omit<PlacedBody, 'body'>;
const AT_REST: Pose = { frame: { origin: [0, 0, 0], axes: IDENTITY }, moved: false, turned: false };

const MAX_DEPTH = 100;
/** In metres. The square of a size must keep the digits of a thin wall. */
const MAX_SIZE = 1e6;

/** Checks the shape too. */
export function solidOf(shape: Shape, pose = AT_REST, depth = 0): Solid {
  if (depth > MAX_DEPTH) throw new InputError(`shapes may be nested at most ${MAX_DEPTH} deep`);
  const kind = shape?.kind;
  const { frame } = pose;
  if (Object.hasOwn(SIZES, kind))
    for (const size of SIZES[kind as keyof typeof SIZES]) {
      const value = (shape as unknown as Record<string, number>)[size];
      if (!Number.isFinite(value) || value < 0 || (value === 0 && size !== 'inRadius'))
        throw new InputError(`the ${size} of a ${kind} must be above 0, not ${value}`);
      if (value > MAX_SIZE)
        throw new InputError(`the ${size} of a ${kind} must be at most ${MAX_SIZE} m, not ${value}`);
    }
  switch (kind) {
    case 'sphere':
    case 'cylinder':
    case 'cone':
    case 'block':
    case 'pyramid':
      return { body: shape, ...pose };
    case 'hollowCylinder':
    case 'sphereShell': {
      if (shape.inRadius >= shape.outRadius)
        throw new InputError(`the inner radius of a ${kind} must be below the outer`);
      const parts = [shape.outRadius, shape.inRadius].map((radius, i): Body =>
        kind === 'sphereShell'
          ? { kind: 'sphere', radius }
          : { kind: 'cylinder', radius, height: shape.height * (1 + i / 8) },
      );
      return { operation: 'difference', parts: parts.map((body) => ({ body, ...pose })) };
    }
    case 'union':
    case 'intersection':
    case 'difference':
      if (!Array.isArray(shape.parts) || shape.parts.length < (kind === 'union' ? 1 : 2))
        throw new InputError(`a ${kind} needs two or more parts`);
      return { operation: kind, parts: shape.parts.map((part) => solidOf(part, pose, depth + 1)) };
    case 'translation':
      if (!isVector(shape.vector)) throw new InputError('the vector of a translation must be three finite numbers');
      return solidOf(
        shape.body,
        { ...pose, frame: { ...frame, origin: outOf(frame, shape.vector) }, moved: true },
        depth + 1,
      );
    case 'rotation': {
      if (!isVector(shape.axis) || norm(shape.axis) === 0 || !Number.isFinite(shape.angle))
        throw new InputError('a rotation needs an axis that is not zero, and an angle');
      const axes = multiply(frame.axes, rotation(unit(shape.axis), shape.angle * DEGREE));
      return solidOf(shape.body, { ...pose, frame: { ...frame, axes }, turned: true }, depth + 1);
    }
    default:
      throw new InputError(`there is no shape "${kind}"`);
  }
}

export const bodiesOf = (solid: Solid): PlacedBody[] => ('body' in solid ? [solid] : solid.parts.flatMap(bodiesOf));

/** The shape turned about each axis in order, and then moved. */
export function posed(shape: Shape, turns: readonly [Vec3, number][], vector: Vec3): Shape {
  const body = turns.reduce<Shape>(
    (body, [axis, angle]) => (angle ? { kind: 'rotation', body, axis, angle } : body),
    shape,
  );
  return vector.some(Boolean) ? { kind: 'translation', body, vector } : body;
}
