// Solids in the report's drawing, as the wire frames of their bodies.
import type { Vec3 } from '../../numeric/vec3.js';
import { arc, centred, globe, outlineOf, tube } from '../components/aperture.js';
import { outOf } from '../instrument.js';
import { bodiesOf, type Body, type Solid } from './shape.js';

function wires(body: Body): Vec3[][] {
  if (body.kind === 'sphere') return globe(body.radius);
  const section = (y: number, size: number): Vec3[] =>
    'radius' in body
      ? arc((c, s) => [size * body.radius * c, y, size * body.radius * s])
      : outlineOf(centred(size * body.width, size * body.thickness)).map(([x, z]) => [x, y, z]);
  const isPointed = body.kind === 'cone' || body.kind === 'pyramid';
  return tube(
    isPointed ? [section(0, 0), section(-body.height, 1)] : [section(body.height / 2, 1), section(-body.height / 2, 1)],
  );
}

export const wiresOf = (solid: Solid): Vec3[][] =>
  bodiesOf(solid).flatMap(({ body, frame }) => wires(body).map((line) => line.map((point) => outOf(frame, point))));
