// The shapes of a sample assembly.
import type { Vec3 } from '../../numeric/vec3.js';
import { type Shape, SIZES, solidOf } from '../samples/shape.js';
import type { Kind, XmlNode } from './xml.js';

function vectorOf(node: XmlNode, kind: Kind): Vec3 {
  node.only('transversal', 'vertical', 'beam');
  return [node.value('transversal', kind, 0), node.value('vertical', kind, 0), node.value('beam', kind, 0)];
}

/** The one shape among the children, beside those named. */
export function bodyIn(node: XmlNode, ...others: string[]): Shape {
  const bodies = node.children.filter(({ name }) => !others.includes(name));
  if (bodies.length !== 1) throw node.fault(`it must hold one shape, not ${bodies.length}`);
  return shapeOf(bodies[0]);
}

function uncheckedShapeOf(node: XmlNode): Shape {
  const kind = node.name;
  if (kind === 'union' || kind === 'intersection' || kind === 'difference')
    return { kind, parts: node.children.map(shapeOf) };
  if (kind === 'translation')
    return { kind, body: bodyIn(node, 'vector'), vector: vectorOf(node.child('vector'), 'a length, as in 2*cm') };
  if (kind === 'rotation') {
    const [angle] = node.child('angle').values(undefined, 'an angle', 1);
    return { kind, body: bodyIn(node, 'axis', 'angle'), axis: vectorOf(node.child('axis'), 'a position'), angle };
  }
  if (!Object.hasOwn(SIZES, kind)) throw node.fault('this shape is not supported');
  const sizes = SIZES[kind as keyof typeof SIZES];
  const attributes = sizes.map((size) => size.replace('Radius', '_radius'));
  node.only(...attributes);
  const values = attributes.map((attribute, i) => [sizes[i], node.value(attribute, 'a length, as in 2*cm')]);
  return { kind, ...Object.fromEntries(values) };
}

function shapeOf(node: XmlNode): Shape {
  const shape = uncheckedShapeOf(node);
  try {
    solidOf(shape);
  } catch (error) {
    throw node.fault((error as Error).message);
  }
  return shape;
}
