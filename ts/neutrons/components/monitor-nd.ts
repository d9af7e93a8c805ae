// McStas's Monitor_nD, for histograms of one or two variables on a rectangle, disc, banana or sphere.
import type { Expr } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { defineComponent } from '../component.js';
import type { Ray } from '../ray.js';
import { any, count, demand, fixed, notNegative, text } from '../settings.js';
import { K2V } from '../units.js';
import { rectangleOf } from './aperture.js';
import {
  type Axis,
  degrees,
  divergenceOf,
  energyOf,
  flat,
  longitudeOf,
  MONITOR,
  monitorOf,
  round,
  wavelengthOf,
} from './monitors.js';

/** Its names, label, value, and usual limits. */
const VARIABLES: [string, string, (ray: Ray) => Expr, number?, number?][] = [
  ['x', 'x [m]', (ray) => ray.position[0]],
  ['y', 'y [m]', (ray) => ray.position[1]],
  ['t time tof', 'TOF [s]', (ray) => ray.time, 0, 1],
  ['L lambda wavelength', 'Wavelength [Angs]', wavelengthOf, 0, 100],
  ['E energy omega e', 'Energy [meV]', energyOf, 0, 100],
  ['v', 'Velocity [m/s]', (ray) => ray.speed],
  ['k wavevector', '|k| [Angs-1]', (ray) => ray.speed.mul(1 / K2V)],
  ['hd hdiv dx xdiv divergence', 'Hor. Divergence [deg]', divergenceOf(0), -5, 5],
  ['vd vdiv dy ydiv', 'Vert. Divergence [deg]', divergenceOf(1), -5, 5],
  ['th theta longitude', 'Longitude [deg]', longitudeOf, -180, 180],
  [
    'ph phi latitude lattitude',
    'Latitude [deg]',
    ({ position: [x, y, z] }) => degrees(y, f`hypot(${x}, ${z})`),
    -90,
    90,
  ],
];
const SHAPES = ['square', 'disk', 'banana', 'sphere'];

type Draft = Omit<Axis, 'min' | 'max'> & Partial<Axis>;

function parseOptions(options: string, usualBins: number): { shape?: string; axes: Draft[] } {
  const words = options
    .toLowerCase()
    .split(/[\s,=;[\](){}:]+/)
    .filter(Boolean);
  const axes: Draft[] = [];
  let [shape, toAll]: [string | undefined, boolean] = [undefined, false];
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
      for (const axis of axes.slice(toAll ? 0 : -1)) Object.assign(axis, values);
      toAll = false;
    };
    if (variable) {
      const [names, label, of, min, max] = variable;
      axes.push({ symbol: names.split(' ')[0], label, of, min, max, bins: usualBins });
    } else if (SHAPES.includes(word)) shape = word;
    else if (word === 'all') toAll = true;
    else if (word === 'bins') set({ bins: number() });
    else if (word === 'limits') set({ min: number(), max: number() });
    else if (word === 'min' || word === 'max') set({ [word]: number() });
    else demand(false, `"${word}" in options is not supported`);
  }
  demand(axes.length <= 2, 'options may name at most two variables');
  return { shape, axes };
}

const USERS = Object.fromEntries(
  [...'0123456789'].flatMap((n) => [
    [`user${n}`, ''],
    [`username${n}`, ''],
  ]),
);

export const monitorND = defineComponent({
  type: 'Monitor_nD',
  parameters: {
    ...{
      ...MONITOR,
      options: text(''),
      radius: notNegative(0),
      xwidth: notNegative(0),
      yheight: notNegative(0),
      bins: count(0, 0),
    },
    ...{ xmin: any(0), xmax: any(0), ymin: any(0), ymax: any(0), min: any(NaN), max: any(NaN) },
    ...fixed({ zdepth: 0, zmin: 0, zmax: 0, geometry: '', nexus_bins: 0, ...(USERS as object) }),
  },
  make(settings) {
    const options = parseOptions(settings.options, 20);
    const shape = options.shape ?? 'square';
    demand(
      options.shape || !settings.radius,
      `with a radius, options must name the shape: ${SHAPES.slice(1).join(', ')}`,
    );
    const radius = settings.radius || settings.xwidth / 2;
    demand(shape === 'square' || radius > 0, `a ${shape} needs a radius`);
    demand(shape !== 'banana' || settings.yheight > 0, 'a banana needs a yheight');
    const yheight = shape === 'banana' ? settings.yheight : 2 * radius;
    const face = rectangleOf(shape === 'square' ? settings : { ...settings, xwidth: 2 * radius, yheight });
    const axes = options.axes.map((axis): Axis => {
      const edges =
        axis.symbol === 'x' ? [face.xmin, face.xmax] : axis.symbol === 'y' ? [face.ymin, face.ymax] : [NaN, NaN];
      // The parameters bins, min and max hold for every variable, over what the options say.
      const min = Number.isNaN(settings.min) ? (axis.min ?? edges[0]) : settings.min;
      const max = Number.isNaN(settings.max) ? (axis.max ?? edges[1]) : settings.max;
      demand(min < max, `${axis.label} needs limits=[low high], the lower first`);
      return { ...axis, min, max, bins: settings.bins || axis.bins };
    });
    const longitude = axes.find(({ symbol }) => symbol === 'th');
    const curved = shape === 'banana' ? round(radius, yheight, longitude?.min, longitude?.max) : round(radius);
    const surface = shape === 'square' ? flat(face) : shape === 'disk' ? flat({ radius }) : curved;
    return monitorOf(`Intensity monitor (${shape})`, settings, surface, axes);
  },
});
