// Supermirror guides: straight, tapered, profiled and curved.
import { type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { readText } from '../../io/compression.js';
import { range, square, thinned } from '../../numeric/linalg.js';
import { cos, sin } from '../../numeric/math.js';
import type { Vec3 } from '../../numeric/vec3.js';
import { type Component, type ComponentContext, defineComponent } from '../component.js';
import { accelerationIn, timeToClose } from '../parabola.js';
import type { Ray } from '../ray.js';
import { any, count, demand, fixed, fraction, notNegative, positive, text } from '../settings.js';
import { parseTable } from '../text/table.js';
import { vectorOf } from '../vector.js';
import { centred, outlineOf, tube } from './aperture.js';
import {
  absorbOutside,
  flyForwardTo,
  MOST_REFLECTIONS,
  passParallel,
  passTapered,
  reflect,
  type Segment,
  type Walls,
} from './guide-walls.js';
import { coating, measuredMirror, type Mirror, supermirror } from './supermirror.js';

/** McStas's own default is 800. */
const MOST_SEGMENTS = 100_000;

const OPENINGS = { w1: positive(), h1: positive(), w2: notNegative(0), h2: notNegative(0), l: positive() };
/** What a kind of guide does at its ends. `between` takes the ray through the reflections. */
type Ends = (ray: Ray, segment: Segment, between: (segment: Segment) => void) => void;

/** Guide and Guide_simple take every ray that reaches their plane, and let one that flies backward go on. */
const plainEnds: Ends = (ray, segment, between) => {
  ray.flyToPlane();
  ray.take();
  absorbOutside(ray, segment.entrance);
  ray.if(ray.velocity[2].gt(0), () => between(segment));
};

/** Guide_gravity starts a ray that is past its entrance where it stands, takes only what enters, and ends at its exit. */
const gravityEnds: Ends = (ray, segment, between) => {
  ray.fly(ray.gravity ? select(ray.isBeforePlane, ray.timeToPlane, 0) : ray.timeToPlane.max(0));
  absorbOutside(ray, segment.entrance);
  ray.take();
  ray.absorb(ray.velocity[2].le(0).or(ray.position[2].ge(segment.length)));
  between({ ...segment, isTwoSided: true });
  ray.absorb(ray.velocity[2].le(0));
  flyForwardTo(ray, segment.length);
};

function flatGuide(settings: Record<keyof typeof OPENINGS, number>, walls: Walls, ends: Ends): Component {
  const { w1, h1, l } = settings;
  const w2 = settings.w2 || w1;
  const h2 = settings.h2 || h1;
  return {
    outline: tube([outlineOf(centred(w1, h1)), outlineOf(centred(w2, h2), l)]),
    trace(ray) {
      const halves = (...sizes: number[]): Expr[] => sizes.map((size) => ray.number(size / 2));
      const whole = { start: real(0), length: ray.number(l), entrance: halves(w1, h1), exit: halves(w2, h2) };
      // Where an exit is given, the kernel holds both ways, so that a scan of its size compiles once.
      const isParallel = settings.w2 || settings.h2 ? ray.number(Number(w1 === w2 && h1 === h2)) : 1;
      const canUnfold = !ray.gravity && walls[0] === walls[1] && walls[2] === walls[3];
      ends(ray, whole, (segment) =>
        ray.if(
          canUnfold ? isParallel : 0,
          () => passParallel(ray, segment, walls),
          () => passTapered(ray, segment, walls),
        ),
      );
    },
  };
}

const allOf = (mirror: Mirror): Walls => [mirror, mirror, mirror, mirror];

const guides = ['Guide', 'Guide_simple'].map((type) =>
  defineComponent({
    type,
    parameters: { ...OPENINGS, ...coating(0.99, 0.0219, 6.07, 2), reflect: text('') },
    async make(settings, context) {
      // Walls of m = 0 absorb, whatever the table says.
      const isMeasured = settings.reflect && settings.m > 0;
      const mirror = isMeasured ? await measuredMirror(settings.reflect, context) : supermirror(settings);
      return flatGuide(settings, allOf(mirror), plainEnds);
    },
  }),
);

/** McStas's most used guide, for the coating of each wall. In a run without gravity, `G` gives it its own. */
const guideGravity = defineComponent({
  type: 'Guide_gravity',
  parameters: {
    ...{ ...OPENINGS, ...coating(0.995, 0.0218, 4.38, 1), d: any(0.0005), G: any(0), nelements: count(1) },
    ...{
      mleft: any(-1),
      mright: any(-1),
      mtop: any(-1),
      mbottom: any(-1),
      aleft: any(-1),
      aright: any(-1),
      atop: any(-1),
      abottom: any(-1),
    },
    ...fixed({ nslit: 1, nhslit: 1, wavy: 0, wavy_z: 0, wavy_tb: 0, wavy_lr: 0, nu: 0, phase: 0, reflect: '' }),
    ...fixed({ chamfers: 0, chamfers_z: 0, chamfers_lr: 0, chamfers_tb: 0 }),
  },
  make(settings, { neighbours, index }) {
    const common = supermirror(settings);
    const wall = (side: 'left' | 'right' | 'top' | 'bottom'): Mirror => {
      const [m, alpha] = [settings[`m${side}`], settings[`a${side}`]];
      return m < 0 && alpha < 0
        ? common
        : supermirror({ ...settings, m: m < 0 ? settings.m : m, alpha: alpha < 0 ? settings.alpha : alpha });
    };
    const { outline, trace } = flatGuide(
      settings,
      [wall('left'), wall('right'), wall('top'), wall('bottom')],
      gravityEnds,
    );
    const own = accelerationIn(neighbours[index].placement, settings.G);
    return {
      outline,
      trace(ray, services) {
        if (settings.G) ray.gravity ??= vectorOf((i) => ray.number(own[i]));
        trace!(ray, services);
      },
    };
  },
});

/** The width at z of a guide whose foci lie `before` its entrance and `after` its exit. 0 is no focus. */
function profile(kind: string, width: number, length: number, before: number, after: number): (z: number) => number {
  if (kind === 'straight' || (before === 0 && after === 0)) return () => width;
  const slant = (distance: number): number => Math.sqrt(square(distance) + square(width / 2));
  if (kind === 'elliptical') {
    const [major, focal] = [(slant(before) + slant(length + after)) / 2, (before + length + after) / 2];
    return (z) => 2 * Math.sqrt((square(major) - square(focal)) * (1 - square((before + z - focal) / major)));
  }
  demand(before === 0 || after === 0, 'a parabola has its focus before the entrance or after the exit, not both');
  const distance = (z: number): number => (before ? before + z : length + after - z);
  const latus = 2 * (slant(distance(0)) - distance(0));
  return (z) => 2 * Math.sqrt(latus * (distance(z) + latus / 4));
}

/** Each row of the file, after three lines of heading, is a segment's heights and widths at its two ends. */
async function listedSegments(name: string, { files, locate }: ComponentContext): Promise<number[][]> {
  const path = await locate(name);
  const rows = parseTable((await readText(files, path)).replace(/^(.*(\r\n?|\n)){3}/, '\n\n\n'), path).rows;
  demand(
    rows.every(({ values }) => values.length === 4 && values.every((size) => size > 0)),
    `${path}: each row must be four sizes above 0`,
  );
  return rows.map(({ values: [h1, h2, w1, w2] }) => [w1, h1, w2, h2]);
}

const guideTapering = defineComponent({
  type: 'Guide_tapering',
  parameters: {
    ...{
      option: text(),
      w1: notNegative(0),
      h1: notNegative(0),
      l: positive(),
      segno: { ...count(800), most: MOST_SEGMENTS },
      R0: fraction(0.99),
      W: positive(0.003),
    },
    ...{
      linw: notNegative(0),
      loutw: notNegative(0),
      linh: notNegative(0),
      louth: notNegative(0),
      ...fixed({ curvature: 0, curvature_v: 0 }),
    },
    ...{
      Qcx: notNegative(0.021),
      Qcy: notNegative(0.021),
      alphax: notNegative(6.07),
      alphay: notNegative(6.07),
      mx: notNegative(1),
      my: notNegative(1),
    },
  },
  async make(settings, context) {
    const { option, w1, h1, l, segno, R0, W } = settings;
    let segments: number[][];
    if (option.startsWith('file=')) segments = await listedSegments(option.slice(5), context);
    else {
      demand(
        /^(straight|elliptical|parabolical)$/.test(option),
        'option must be straight, elliptical, parabolical or file=NAME',
      );
      demand(w1 > 0 && h1 > 0, 'w1 and h1 must be above 0');
      const sizes = [
        profile(option, w1, l, settings.linw, settings.loutw),
        profile(option, h1, l, settings.linh, settings.louth),
      ];
      segments = range(segno).map((i) => [i, i + 1].flatMap((end) => sizes.map((size) => size((l * end) / segno))));
    }
    const sides = supermirror({ R0, W, Qc: settings.Qcx, alpha: settings.alphax, m: settings.mx });
    const others = supermirror({ R0, W, Qc: settings.Qcy, alpha: settings.alphay, m: settings.my });
    const sections = segments.map(([w, h], i) => outlineOf(centred(w, h), (l * i) / segments.length));
    const [, , w2, h2] = segments.at(-1)!;
    return {
      outline: tube([...thinned(sections, 24), outlineOf(centred(w2, h2), l)]),
      trace(ray) {
        const [halves, length] = [ray.table(segments.flat().map((size) => size / 2)), ray.number(l / segments.length)];
        const arrived = ray.all;
        ray.flyToPlane();
        absorbOutside(ray, [halves(0), halves(1)]);
        ray.loop(ray.number(segments.length), (i) => {
          // McStas hands a ray that flies backward on as it arrived.
          ray.if(i.gt(0).and(ray.velocity[2].le(0)), () => {
            ray.all = arrived;
            ray.break();
          });
          const [entrance, exit] = [
            [0, 1],
            [2, 3],
          ].map((columns) => columns.map((column) => halves(i.mul(4).add(column))));
          const start = length.mul(i);
          flyForwardTo(ray, start);
          ray.absorb(
            f`max(abs(${ray.position[0]}) - ${entrance[0]}, abs(${ray.position[1]}) - ${entrance[1]}) > 1e-12`,
          );
          passTapered(ray, { start, length, entrance, exit }, [sides, sides, others, others]);
        });
      },
    };
  },
});

/** The centre of the arc along x, its radius, and the guide's half width and half height. */
type Bend = Record<'centre' | 'radius' | 'w' | 'h', Expr>;
type Meetings = Record<'toSide' | 'toLid', Expr>;

/** The squared distance from the centre, less the axis's, is a·t² + 2b·t + c. This form keeps the digits of c. */
function radialTerms(ray: Ray, centre: Expr): Expr[] {
  const [[x, , z], [vx, , vz]] = [ray.position, ray.velocity];
  return [
    f`${vx}^2 + ${vz}^2`,
    f`(${x} - ${centre}) * ${vx} + ${z} * ${vz}`,
    f`${x} * (${x} - 2 * ${centre}) + ${z}^2`,
  ];
}

function straightInBend(ray: Ray, { centre, radius, w, h }: Bend): Meetings {
  const [y, vy] = [ray.position[1], ray.velocity[1]];
  const [a, b, c] = radialTerms(ray, centre);
  const [outer, inner] = [1, -1].map((sign) => f`${b}^2 - ${a} * (${c} - ${w} * (${w} + 2 * ${sign} * ${radius}))`);
  return {
    toSide: select(b.lt(0).and(inner.gt(0)), b.neg().sub(inner.sqrt()), outer.max(0).sqrt().sub(b)).div(a),
    toLid: select(vy.eq(0), Infinity, f`(sign(${vy}) * ${h} - ${y}) / ${vy}`),
  };
}

/** Exact for a level bend. For one that is not, the terms in t³ that it leaves out come to nanometres. */
function fallingInBend(ray: Ray, { centre, radius, w, h }: Bend): Meetings {
  const [[x, y, z], vy, [gx, gy, gz]] = [ray.position, ray.velocity[1], ray.gravity!];
  const [a, b, c] = radialTerms(ray, centre);
  const pull = f`2 * (${a} + (${x} - ${centre}) * ${gx} + ${z} * ${gz})`;
  const [outer, inner] = [1, -1].map((sign) =>
    timeToClose(f`max(${sign} * (${w} * (${w} + 2 * ${sign} * ${radius}) - ${c}), 0)`, b.mul(2 * sign), pull.mul(sign)),
  );
  const [top, bottom] = [1, -1].map((sign) => timeToClose(h.sub(y.mul(sign)).max(0), vy.mul(sign), gy.mul(sign)));
  return { toSide: outer.min(inner), toLid: top.min(bottom) };
}

/** Its axis is an arc of radius `curvature`, which bends toward +x if that is positive. It ends in a plane of constant z. */
const guideCurved = defineComponent({
  type: 'Guide_curved',
  parameters: {
    w1: positive(),
    h1: positive(),
    l: positive(),
    curvature: any(2700),
    ...coating(0.995, 0.0218, 4.38, 2),
  },
  make(settings) {
    const { w1, h1, l, curvature } = settings;
    demand(
      Math.abs(curvature) > Math.max(w1, l / 1.5),
      'curvature is a radius, and must exceed both w1 and two thirds of l',
    );
    const mirror = supermirror(settings);
    const sectionAt = (angle: number): Vec3[] =>
      outlineOf(centred(w1, h1)).map(([x, y]) => [
        curvature - (curvature - x) * cos(angle),
        y,
        (curvature - x) * sin(angle),
      ]);
    return {
      outline: tube(range(25).map((i) => sectionAt((i * l) / 24 / curvature))),
      trace(ray) {
        const [centre, w, h, length] = [curvature, w1 / 2, h1 / 2, l].map((value) => ray.number(value));
        const radius = centre.abs();
        const end = centre.mul(length.div(centre).sin());
        ray.flyToPlane();
        absorbOutside(ray, [w, h]);
        ray.take();
        ray.loop(MOST_REFLECTIONS + 1, (round) => {
          ray.giveUp(round.eq(MOST_REFLECTIONS));
          const [[, , z], [vx, vy, vz]] = [ray.position, ray.velocity];
          const { toSide, toLid } = (ray.gravity ? fallingInBend : straightInBend)(ray, { centre, radius, w, h });
          const time = toSide.min(toLid);
          ray.break(f`${vz} <= 0 || ${z} + ${vz} * ${time} >= ${end}`);
          ray.fly(time);
          const [dx, dz] = [ray.position[0].sub(centre), ray.position[2]];
          const radial = select(toLid.lt(toSide), 0, f`1 / hypot(${dx}, ${dz})`);
          const normal = vectorOf((i) => [dx.mul(radial), toLid.lt(toSide), dz.mul(radial)][i]);
          // McStas measures the glancing angle in a projection: from above at a side, and along x at the top or bottom.
          const a = f`${vx}^2 + ${vz}^2`;
          const projected = select(toLid.lt(toSide), f`${vy}^2 + ${vz}^2`, a);
          reflect(ray, normal, (speed) => mirror(ray, f`${speed} * sqrt((${a} + ${vy}^2) / ${projected})`));
        });
      },
    };
  },
});

export const GUIDES = [...guides, guideGravity, guideTapering, guideCurved];
