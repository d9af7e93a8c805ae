// The rectangles and discs that slits, stops and monitors have, and outlines for the drawing.
import type { Expr } from '../../formula/expression.js';
import { range } from '../../numeric/linalg.js';
import { cos, sin } from '../../numeric/math.js';
import type { Vec3 } from '../../numeric/vec3.js';
import type { Ray } from '../ray.js';
import { any, demandOrder, notNegative } from '../settings.js';
import { TURN } from '../units.js';

export const RECTANGLE = {
  ...{ xmin: any(-0.05), xmax: any(0.05), ymin: any(-0.05), ymax: any(0.05) },
  ...{ xwidth: notNegative(0), yheight: notNegative(0) },
};

export type Rectangle = Record<'xmin' | 'xmax' | 'ymin' | 'ymax', number>;
export type Aperture = Rectangle | { radius: number };

export const centred = (width: number, height: number): Rectangle => ({
  xmin: -width / 2,
  xmax: width / 2,
  ymin: -height / 2,
  ymax: height / 2,
});

/** A width or height above zero takes the place of the limits. */
export function rectangleOf(settings: Rectangle & { xwidth: number; yheight: number }): Rectangle {
  const sized = centred(settings.xwidth, settings.yheight);
  const [{ xmin, xmax }, { ymin, ymax }] = [settings.xwidth ? sized : settings, settings.yheight ? sized : settings];
  const rectangle = { xmin, xmax, ymin, ymax };
  demandOrder(rectangle, 'xmin', 'xmax');
  demandOrder(rectangle, 'ymin', 'ymax');
  return rectangle;
}

export function isWithin(ray: Ray, aperture: Aperture, [x, y]: readonly Expr[] = ray.position): Expr {
  if ('radius' in aperture) return x.square().add(y.square()).lt(ray.number(aperture.radius).square());
  const { xmin, xmax, ymin, ymax } = ray.numbers(aperture);
  return x.gt(xmin).and(x.lt(xmax)).and(y.gt(ymin)).and(y.lt(ymax));
}

/** `point` places each (cosine, sine) of an arc, by default a whole circle. */
export const arc = (point: (cosine: number, sine: number) => Vec3, from = 0, to = TURN): Vec3[] =>
  range(49)
    .map((i) => from + ((to - from) * i) / 48)
    .map((angle) => point(cos(angle), sin(angle)));

export function outlineOf(aperture: Aperture, z = 0): Vec3[] {
  if ('radius' in aperture) return arc((c, s) => [aperture.radius * c, aperture.radius * s, z]);
  const { xmin, xmax, ymin, ymax } = aperture;
  return [
    [xmin, ymin, z],
    [xmax, ymin, z],
    [xmax, ymax, z],
    [xmin, ymax, z],
    [xmin, ymin, z],
  ];
}

/** A tube through these cross sections, which have equally many points. */
export function tube(sections: readonly Vec3[][]): Vec3[][] {
  const corners = range(4).map((i) => (i * (sections[0].length - 1)) / 4);
  return [sections[0], sections.at(-1)!, ...corners.map((corner) => sections.map((section) => section[corner]))];
}

export const globe = (r: number): Vec3[][] => [
  arc((c, s) => [r * c, 0, r * s]),
  arc((c, s) => [0, r * c, r * s]),
  outlineOf({ radius: r }),
];
