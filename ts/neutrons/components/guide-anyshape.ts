// Guide_anyshape: mirrors of any shape, as the flat faces of an OFF file. Both sides of a face reflect.
import { type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { readText } from '../../io/compression.js';
import { thinned } from '../../numeric/linalg.js';
import * as vec3 from '../../numeric/vec3.js';
import { defineComponent } from '../component.js';
import { timeToClose } from '../parabola.js';
import type { Ray } from '../ray.js';
import { demand, flag, notNegative, text } from '../settings.js';
import { parseOff } from '../text/off.js';
import { dot, type Vector, vectorOf } from '../vector.js';
import { MOST_REFLECTIONS, reflect } from './guide-walls.js';
import { coating, measuredMirror, supermirror } from './supermirror.js';

/** In seconds. As in McStas, a ray flies on for this long after a face, so that it does not meet that one again. */
const CLEARANCE = 1e-9;
const DRAWN_FACES = 200;

/** A row of `faces` is a unit normal, the plane's distance along it, two unit vectors in it, and a range of `corners`. */
const ROW = { normal: 0, distance: 3, along: 4, across: 7, first: 10, count: 11, length: 12 };

interface Mesh {
  faces: number[];
  /** Pairs of coordinates within a face's plane. The first corner of each face stands again after its last. */
  corners: number[];
}

/** A size that is not given follows one that is, by McStas's order. */
function scaled(faces: vec3.Vec3[][], sizes: number[], isCentred: boolean): vec3.Vec3[][] {
  const bounds = sizes.map((_, i) =>
    [Math.min, Math.max].map((pick) =>
      faces
        .flat()
        .map((corner) => corner[i])
        .reduce((a, b) => pick(a, b)),
    ),
  );
  const [x, y, z] = bounds.map(([low, high], i) => (high > low ? sizes[i] / (high - low) : 0));
  const ratios = [x || z || y || 1, y || z || x || 1, z || y || x || 1];
  const moved = (corner: vec3.Vec3, i: number): number =>
    (corner[i] - (isCentred ? (bounds[i][0] + bounds[i][1]) / 2 : 0)) * ratios[i];
  return faces.map((face) => face.map((corner) => [moved(corner, 0), moved(corner, 1), moved(corner, 2)]));
}

function meshOf(faces: readonly vec3.Vec3[][]): Mesh {
  const mesh: Mesh = { faces: [], corners: [] };
  for (const face of faces) {
    const spokes = face.map((corner) => vec3.subtract(corner, face[0]));
    const area = spokes.map((spoke, i) => vec3.cross(spoke, spokes[(i + 1) % face.length])).reduce(vec3.add);
    if (vec3.norm(area) === 0) continue;
    const normal = vec3.unit(area);
    const along = vec3.unit(spokes.find((spoke) => vec3.norm(spoke) > 0)!);
    const across = vec3.cross(normal, along);
    mesh.faces.push(...normal, vec3.dot(normal, face[0]), ...along, ...across, mesh.corners.length, face.length);
    for (const corner of [...face, face[0]]) mesh.corners.push(vec3.dot(corner, along), vec3.dot(corner, across));
  }
  demand(mesh.faces.length > 0, 'no face has an area');
  return mesh;
}

/** A point is inside if a line from it crosses the outline an odd number of times. */
function isInPolygon(ray: Ray, corner: (index: Expr) => Expr, count: Expr, [u, v]: Expr[]): Expr {
  const crossings = ray.variable(0);
  ray.loop(count, (i) => {
    const [u0, v0, u1, v1] = [0, 1, 2, 3].map((k) => corner(i.mul(2).add(k)));
    const crosses = f`(${v0} > ${v}) != (${v1} > ${v}) && ${u} < ${u0} + (${v} - ${v0}) * (${u1} - ${u0}) / (${v1} - ${v0})`;
    crossings.value = crossings.value.add(crosses);
  });
  return f`${crossings.value} % 2 == 1`;
}

/** The time is infinite if the ray meets none. */
function nextFace(ray: Ray, mesh: Mesh): { time: Expr; normal: Vector } {
  const [faces, corners] = [mesh.faces, mesh.corners].map((values) => ray.table(values));
  const vectorAt = (start: Expr, column: number): Vector => vectorOf((i) => faces(start.add(column + i)));
  const [soonest, nearest] = [Infinity, 0].map((value) => ray.variable(value));
  ray.loop(ray.number(mesh.faces.length / ROW.length), (face) => {
    const start = face.mul(ROW.length);
    const normal = vectorAt(start, ROW.normal);
    const [gap, rate] = [faces(start.add(ROW.distance)).sub(dot(normal, ray.position)), dot(normal, ray.velocity)];
    const sign = select(gap.lt(0), -1, 1);
    const time = ray.gravity
      ? timeToClose(gap.abs(), rate.mul(sign), dot(normal, ray.gravity).mul(sign))
      : gap.div(rate);
    ray.if(time.gt(0).and(time.lt(soonest.value)), () => {
      const point = [ROW.along, ROW.across].map((column) => dot(vectorAt(start, column), ray.positionAfter(time)));
      const corner = (index: Expr): Expr => corners(faces(start.add(ROW.first)).add(index));
      const isHit = isInPolygon(ray, corner, faces(start.add(ROW.count)), point);
      soonest.value = select(isHit, time, soonest.value);
      nearest.value = select(isHit, real(start), nearest.value);
    });
  });
  return { time: soonest.value, normal: vectorAt(nearest.value, ROW.normal) };
}

export const guideAnyshape = defineComponent({
  type: 'Guide_anyshape',
  parameters: {
    ...{ geometry: text(), xwidth: notNegative(0), yheight: notNegative(0), zdepth: notNegative(0), center: flag() },
    ...{ ...coating(0.99, 0.0219, 3, 2), reflect: text(''), transmit: flag() },
  },
  async make(settings, context) {
    const path = await context.locate(settings.geometry);
    const listed = parseOff(await readText(context.files, path), path);
    const faces = scaled(listed, [settings.xwidth, settings.yheight, settings.zdepth], settings.center === 1);
    const mesh = meshOf(faces);
    const mirror = settings.reflect ? await measuredMirror(settings.reflect, context) : supermirror(settings);

    function reflectOrPass(ray: Ray, normal: Vector): void {
      const chance = mirror(ray, dot(ray.velocity, normal));
      ray.if(
        ray.uniform().lt(chance),
        () => reflect(ray, normal, () => real(1)),
        // McStas weights a ray that passes by that chance a second time.
        () => (ray.weight = f`${ray.weight} * (1 - ${chance})`),
      );
    }

    return {
      outline: thinned(faces, DRAWN_FACES).map((face) => [...face, face[0]]),
      trace: (ray) =>
        ray.loop(MOST_REFLECTIONS + 1, (round) => {
          ray.giveUp(round.eq(MOST_REFLECTIONS));
          const { time, normal } = nextFace(ray, mesh);
          ray.break(time.eq(Infinity));
          ray.fly(time);
          if (settings.transmit) reflectOrPass(ray, normal);
          else reflect(ray, normal, (speed) => mirror(ray, speed));
          ray.fly(CLEARANCE);
        }),
    };
  },
});
