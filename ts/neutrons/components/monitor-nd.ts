// McStas's Monitor_nD, for histograms of one or two variables, or lists of events, on a rectangle, disc, banana or sphere.
import { type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { DEGREE } from '../../numeric/vec3.js';
import { RAY_LENGTH } from '../mcpl.js';
import { eventList } from '../output/event-list.js';
import { type Component, defineComponent, type Services } from '../component.js';
import type { Ray } from '../ray.js';
import { level, withinRadius } from '../samples/crossing.js';
import { any, count, demand, demandBuiltIn, fixed, notNegative, type Settings, text } from '../settings.js';
import { K2V } from '../units.js';
import { type Aperture, arc, globe, isWithin, outlineOf, type Rectangle, tube } from './aperture.js';
import {
  type Axis,
  degrees,
  divergenceOf,
  energyOf,
  longitudeOf,
  MONITOR,
  monitorOf,
  type Surface,
  wavelengthOf,
} from './monitors.js';

/** Its names, label, value, and usual limits. */
type Variable = [string, string, (ray: Ray) => Expr, number?, number?];

const VARIABLES: Variable[] = [
  ['x', 'x [m]', (ray) => ray.position[0]],
  ['y', 'y [m]', (ray) => ray.position[1]],
  ['z', 'z [m]', (ray) => ray.position[2], 0, 0],
  ...[0, 1, 2].flatMap((i): Variable[] => [
    [`v${'xyz'[i]}`, `v${'xyz'[i]} [m/s]`, (ray) => ray.velocity[i], i < 2 ? -1000 : -10_000, i < 2 ? 1000 : 10_000],
    [`s${'xyz'[i]}`, `s${'xyz'[i]} [1]`, (ray) => ray.spin[i], -1, 1],
  ]),
  ['t time tof', 'TOF [s]', (ray) => ray.time, 0, 1],
  ['L lambda wavelength', 'Wavelength [Angs]', wavelengthOf, 0, 100],
  ['E energy omega e', 'Energy [meV]', energyOf, 0, 100],
  ['v', 'Velocity [m/s]', (ray) => ray.speed, 0, 10_000],
  ['k wavevector', '|k| [Angs-1]', (ray) => ray.speed.mul(1 / K2V), 0, 10],
  ['hd hdiv dx xdiv divergence', 'Hor. Divergence [deg]', divergenceOf(0), -5, 5],
  ['vd vdiv dy ydiv', 'Vert. Divergence [deg]', divergenceOf(1), -5, 5],
  ['th theta longitude', 'Longitude [deg]', (ray) => select(ray.position[2].eq(0), 0, longitudeOf(ray)), -180, 180],
  [
    'ph phi latitude lattitude',
    'Latitude [deg]',
    ({ position: [x, y, z] }) => degrees(y, f`hypot(${x}, ${z})`),
    -90,
    90,
  ],
];
const SHAPES = ['square', 'disk', 'banana', 'sphere'];
const USUAL_BINS = 20;

/** Words that change nothing in a list: each row has its weight, and no limits are needed. */
const IDLE_IN_LISTS = ['auto', 'neutron', 'neutrons'];

/** `limits` are those that the options give. */
type Draft = Omit<Axis, 'min' | 'max'> & Partial<Axis> & { limits: Partial<Axis> };

function parseOptions(options: string): { shape?: string; axes: Draft[]; listed?: number } {
  const words = options
    .toLowerCase()
    .split(/[\s,=;[\](){}:]+/)
    .filter(Boolean);
  const axes: Draft[] = [];
  let shape: string | undefined;
  let toAll = false;
  let listed: number | undefined;
  const isList = words.includes('list');
  while (words.length > 0) {
    const word = words.shift()!;
    const variable = VARIABLES.find(([names]) => names.split(' ').includes(word));
    const number = (): number => {
      const value = Number(words.shift());
      demand(
        Number.isFinite(value) && axes.length > 0,
        `in options, "${word}" must follow a variable, and be followed by numbers`,
      );
      return value;
    };
    const set = (values: Partial<Axis>): void => {
      for (const axis of axes.slice(toAll ? 0 : -1))
        Object.assign(axis, values, { limits: { ...axis.limits, ...values } });
      toAll = false;
    };
    if (variable) {
      const [names, label, of, min, max] = variable;
      axes.push({ symbol: names.split(' ')[0], label, of, min, max, bins: USUAL_BINS, limits: {} });
      toAll = false;
    } else if (SHAPES.includes(word)) shape = word;
    else if (word === 'list') listed = Number(words[0]) >= 1 ? Math.floor(Number(words.shift())) : Infinity;
    else if (word === 'all') toAll = true;
    else if (word === 'bins') set({ bins: number() });
    else if (word === 'limits') set({ min: number(), max: number() });
    else if (word === 'min' || word === 'max') set({ [word]: number() });
    else demandBuiltIn(isList && IDLE_IN_LISTS.includes(word), `"${word}" in options is not supported`);
  }
  demand(
    axes.length <= (isList ? RAY_LENGTH - 1 : 2),
    `options may name at most two variables, or ${RAY_LENGTH - 1} in a list`,
  );
  return { shape, axes, listed };
}

const USERS = Object.fromEntries(
  [...'0123456789'].flatMap((n) => [
    [`user${n}`, ''],
    [`username${n}`, ''],
  ]),
);

const PARAMETERS = {
  ...MONITOR,
  options: text(''),
  radius: notNegative(0),
  xwidth: notNegative(0),
  yheight: notNegative(0),
  bins: count(0, 0),
  xmin: any(0),
  xmax: any(0),
  ymin: any(0),
  ymax: any(0),
  min: any(NaN),
  max: any(NaN),
  ...fixed({ zdepth: 0, zmin: 0, zmax: 0, geometry: '', nexus_bins: 0, ...(USERS as object) }),
};

/** Limits that differ hold over a size. */
const extentOf = (size: number, a: number, b: number): number[] =>
  a === b ? [-size / 2, size / 2] : [Math.min(a, b), Math.max(a, b)];

/** The shape, and the rectangle that bounds it as seen along z. Half of that one's width is the radius of a round shape. */
function geometryOf(settings: Settings<typeof PARAMETERS>, named = 'square'): { shape: string; face: Rectangle } {
  const { radius, yheight } = settings;
  const isCurved = /banana|sphere/.test(settings.options);
  // In McStas a radius makes the monitor curved, even where the options name a disk.
  const curvedShape = yheight ? 'banana' : 'sphere';
  const shape = radius && !isCurved ? curvedShape : named;
  const [xmin, xmax] = extentOf(2 * radius || settings.xwidth, settings.xmin, settings.xmax);
  const [ymin, ymax] = extentOf(yheight || (shape === 'square' ? 0 : xmax - xmin), settings.ymin, settings.ymax);
  demand(
    xmin < xmax && ymin < ymax,
    shape === 'square' ? 'give xwidth and yheight, or their limits' : `a ${shape} needs a radius or an xwidth`,
  );
  return { shape, face: { xmin, xmax, ymin, ymax } };
}

const plane = (aperture: Aperture): Surface => ({
  outline: [outlineOf(aperture)],
  restoresMisses: true,
  reach(ray) {
    const { isBeforePlane } = ray;
    ray.fly(ray.timeToPlane);
    ray.position = [ray.position[0], ray.position[1], 0];
    return isBeforePlane.and(isWithin(ray, aperture));
  },
});

/** A ray is counted where it leaves a sphere or an upright cylinder, if that is within the height. */
const wall = (isSphere: boolean, radius: number, height: number, outline: Surface['outline']): Surface => ({
  outline,
  restoresMisses: true,
  reach(ray) {
    const [r, v] = [ray.position, ray.velocity].map((vector) => (isSphere ? vector : level(vector)));
    const [enters, leaves] = withinRadius(r, v, ray.number(radius));
    ray.fly(leaves);
    return f`${enters} < ${leaves} && ${leaves} > 0 && abs(${ray.position[1]}) < ${ray.number(height / 2)}`;
  },
});

function surfaceOf(shape: string, face: Rectangle, axes: readonly Axis[]): Surface {
  const radius = (face.xmax - face.xmin) / 2;
  const height = face.ymax - face.ymin;
  if (shape === 'square') return plane(face);
  if (shape === 'disk') return plane({ radius });
  if (shape === 'sphere') return wall(true, radius, height, globe(radius));
  const { min = -180, max = 180 } = axes.find(({ symbol }) => symbol === 'th') ?? {};
  const rims = [-height / 2, height / 2].map((y) =>
    arc((c, s) => [radius * s, y, radius * c], min * DEGREE, max * DEGREE),
  );
  return wall(false, radius, height, tube(rims));
}

/** The parameters bins, min and max hold for every variable, over what the options say. */
function axisOf(draft: Draft, face: Rectangle, settings: Settings<typeof PARAMETERS>): Axis {
  const [low, high] = draft.symbol === 'x' ? [face.xmin, face.xmax] : [face.ymin, face.ymax];
  const min = Number.isNaN(settings.min) ? (draft.min ?? low) : settings.min;
  const max = Number.isNaN(settings.max) ? (draft.max ?? high) : settings.max;
  demand(min < max, `${draft.label} needs limits=[low high], the lower first`);
  const bins = settings.bins || draft.bins;
  // McStas does not apply the limits of a variable that has a single bin.
  const of = bins === 1 ? (ray: Ray): Expr => ray.number((min + max) / 2) : draft.of;
  return { ...draft, min, max, bins, of };
}

/** It counts the events too, so that the run has their total. */
function listOf(
  stem: string,
  most: number,
  drafts: readonly Draft[],
  surface: Surface,
  settings: Settings<typeof MONITOR>,
): Component {
  const isKept = (ray: Ray, { of, limits: { min = -Infinity, max = Infinity } }: Draft): Expr =>
    of(ray)
      .ge(ray.number(min))
      .and(of(ray).le(ray.number(max)));
  const counter = (save: Services['save']): Component =>
    monitorOf(
      'List of events',
      { ...settings, nowritefile: 1 },
      {
        ...surface,
        reach(ray) {
          const isReached = surface.reach(ray);
          const isListed = drafts.reduce((all, draft) => all.and(isKept(ray, draft)), isReached);
          ray.if(isListed, () => save([ray.weight, ...drafts.map(({ of }) => of(ray))]));
          return isListed;
        },
      },
      [],
    );
  return {
    ...counter(() => {}),
    output: eventList(stem, ['p', ...drafts.map(({ symbol }) => symbol)], most),
    trace: (ray, services) => counter(services.save).trace!(ray, services),
  };
}

export const monitorND = defineComponent({
  type: 'Monitor_nD',
  parameters: PARAMETERS,
  make(settings, { name }) {
    const options = parseOptions(settings.options);
    const { shape, face } = geometryOf(settings, options.shape);
    if (options.listed)
      return listOf(settings.filename || name, options.listed, options.axes, surfaceOf(shape, face, []), settings);
    const axes = options.axes.map((draft) => axisOf(draft, face, settings));
    return monitorOf(`Intensity monitor (${shape})`, settings, surfaceOf(shape, face, axes), axes);
  },
});
