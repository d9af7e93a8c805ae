// Monitors, with McStas's parameters, labels and units.
import { apply, type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { DEGREE } from '../../runtime/vec3.js';
import { type Component, type ComponentType, defineComponent, type MonitorAxis } from '../component.js';
import type { Ray } from '../ray.js';
import { level, withinRadius } from '../samples/crossing.js';
import {
  any,
  count,
  demand,
  demandOrder,
  fixed,
  flag,
  notNegative,
  type ParameterTable,
  positive,
  type Settings,
  text,
} from '../settings.js';
import { K2V, KS2E, TURN, VS2E } from '../units.js';
import { dot } from '../vector.js';
import {
  type Aperture,
  arc,
  globe,
  isWithin,
  outlineOf,
  RECTANGLE,
  type Rectangle,
  rectangleOf,
  tube,
} from './aperture.js';

export interface Axis extends MonitorAxis {
  of(ray: Ray): Expr;
}

/** Flies the ray to where it would be counted, and says whether it is. */
export interface Surface {
  outline?: Component['outline'];
  reach(ray: Ray): Expr;
}

export const MONITOR = { filename: text(''), restore_neutron: flag(), nowritefile: flag() };

export const degrees = (y: Expr, x: Expr): Expr => apply('atan2', y, x).mul(1 / DEGREE);
export const wavelengthOf = (ray: Ray): Expr => f`${TURN * K2V} / ${ray.speed}`;
export const energyOf = (ray: Ray): Expr => dot(ray.velocity, ray.velocity).mul(VS2E);
export const divergenceOf =
  (axis: number) =>
  (ray: Ray): Expr =>
    degrees(ray.velocity[axis], ray.velocity[2]);
export const longitudeOf = (ray: Ray): Expr => degrees(ray.position[0], ray.position[2]);

export const flat = (aperture: Aperture): Surface => ({
  outline: [outlineOf(aperture)],
  reach(ray) {
    ray.flyToPlane();
    return isWithin(ray, aperture);
  },
});

/** The next crossing of a sphere, or with `height`, of the wall of an upright cylinder. */
export const round = (radius: number, height?: number, from = -180, to = 180): Surface => ({
  outline: height
    ? tube(
        [-1, 1].map((sign) => arc((c, s) => [radius * s, (sign * height) / 2, radius * c], from * DEGREE, to * DEGREE)),
      )
    : globe(radius),
  reach(ray) {
    const [r, v] = [ray.position, ray.velocity].map((vector) => (height ? level(vector) : vector));
    const [enters, leaves] = withinRadius(r, v, ray.number(radius));
    const time = select(enters.lt(0), leaves, enters);
    const isLevel = height ? f`abs(${ray.position[1]} + ${ray.velocity[1]} * ${time}) < ${ray.number(height / 2)}` : 1;
    const hits = enters.lt(leaves).and(leaves.gt(0)).and(isLevel);
    ray.fly(select(hits, time, 0));
    return hits;
  },
});

export function monitorOf(
  title: string,
  settings: Settings<typeof MONITOR>,
  surface: Surface,
  axes: Axis[],
): Component {
  return {
    monitor: { title, axes, filename: settings.filename || undefined, unwritten: settings.nowritefile === 1 },
    outline: surface.outline,
    trace(ray, { record }) {
      const before = ray.all;
      const isReached = surface.reach(ray);
      record(
        axes.map((axis) => axis.of(ray)),
        isReached,
      );
      if (settings.restore_neutron) ray.all = before;
    },
  };
}

const flatMonitor = <Table extends ParameterTable>(
  type: string,
  title: string,
  parameters: Table,
  axesOf: (settings: Settings<Table>, face: Rectangle) => Axis[],
): ComponentType =>
  defineComponent({
    type,
    parameters: { ...MONITOR, ...RECTANGLE, ...parameters } as typeof MONITOR & typeof RECTANGLE,
    make(settings) {
      const face = rectangleOf(settings);
      return monitorOf(title, settings, flat(face), axesOf(settings as Settings<Table>, face));
    },
  });

function between<Name extends string>(
  values: Record<Name, number>,
  low: Name,
  high: Name,
): { min: number; max: number } {
  demandOrder(values, low, high);
  return { min: values[low], max: values[high] };
}

const WAVELENGTHS = { nL: count(20), Lmin: notNegative(), Lmax: positive() };
const wavelength = (settings: Settings<typeof WAVELENGTHS>): Axis => ({
  ...{ label: 'Wavelength [AA]', symbol: 'L', bins: settings.nL, of: wavelengthOf },
  ...between(settings, 'Lmin', 'Lmax'),
});
const timeOfFlight = (settings: Record<'nt' | 'tmin' | 'tmax', number>): Axis => ({
  ...{ label: 'Time-of-flight [\\gms]', symbol: 't', bins: settings.nt, of: (ray: Ray) => ray.time.mul(1e6) },
  ...between(settings, 'tmin', 'tmax'),
});
const position = (face: Rectangle, axis: number, bins: number, label: string, perMetre = 1): Axis => ({
  ...{ label, symbol: 'xy'[axis], bins, of: (ray: Ray) => ray.position[axis].mul(perMetre) },
  ...{ min: perMetre * (axis ? face.ymin : face.xmin), max: perMetre * (axis ? face.ymax : face.xmax) },
});
const divergence = (axis: number, most: number, bins: number, label = `${'XY'[axis]} divergence [deg]`): Axis => ({
  ...{ label, symbol: `${'hv'[axis]}div`, bins, of: divergenceOf(axis) },
  ...{ min: -most, max: most },
});
/** The direction from which divergence is measured. */
const ALONG_Z = fixed({ nx: 0, ny: 0, nz: 1 });

const FLAT_MONITORS = [
  flatMonitor('Monitor', 'Single monitor', {}, () => []),
  flatMonitor('PSD_monitor', 'PSD monitor', { nx: count(90), ny: count(90) }, ({ nx, ny }, face) =>
    [nx, ny].map((bins, i) => position(face, i, bins, `${'XY'[i]} position [cm]`, 100)),
  ),
  flatMonitor('L_monitor', 'Wavelength monitor', WAVELENGTHS, (settings) => [wavelength(settings)]),
  flatMonitor('E_monitor', 'Energy monitor', { nE: count(20), Emin: any(), Emax: positive() }, (settings) => [
    { label: 'Energy [meV]', symbol: 'E', bins: settings.nE, of: energyOf, ...between(settings, 'Emin', 'Emax') },
  ]),
  flatMonitor(
    'TOF_monitor',
    'Time-of-flight monitor',
    { nt: count(20), tmin: any(0), tmax: any(0), dt: positive(1) },
    (settings) => [timeOfFlight({ ...settings, tmax: settings.tmax || settings.tmin + settings.nt * settings.dt })],
  ),
  flatMonitor(
    'TOFLambda_monitor',
    'TOF-wavelength monitor',
    { ...WAVELENGTHS, nt: count(128), tmin: any(), tmax: any() },
    (settings) => [timeOfFlight(settings), wavelength(settings)],
  ),
  flatMonitor(
    'Divergence_monitor',
    'Divergence monitor',
    { nh: count(20), nv: count(20), maxdiv_h: positive(2), maxdiv_v: positive(2), ...ALONG_Z },
    ({ nh, nv, maxdiv_h, maxdiv_v }) => [divergence(0, maxdiv_h, nh), divergence(1, maxdiv_v, nv)],
  ),
  flatMonitor(
    'DivPos_monitor',
    'Position-divergence monitor',
    { nb: count(20), ndiv: count(20), maxdiv: positive(2), vertical: flag(), ...ALONG_Z },
    ({ nb, ndiv, maxdiv, vertical }, face) => [
      position(face, vertical, nb, 'pos [m]'),
      divergence(vertical, maxdiv, ndiv, 'divergence [deg]'),
    ],
  ),
  flatMonitor(
    'DivLambda_monitor',
    'Wavelength-divergence monitor',
    { ...WAVELENGTHS, nh: count(20), maxdiv_h: positive(2), ...ALONG_Z },
    (settings) => [wavelength(settings), divergence(0, settings.maxdiv_h, settings.nh, 'divergence [deg]')],
  ),
];

/** Just inside the limit, so that a ray at 180° or at a pole has a bin. */
const below = (angle: Expr, limit: number): Expr => angle.min(limit - 1e-11).max(-limit);
const latitudeOf = (ray: Ray, radius: number): Expr =>
  apply('asin', f`min(max(${ray.position[1]} * ${ray.number(1 / radius)}, -1), 1)`).mul(1 / DEGREE);

const sphere = defineComponent({
  type: 'PSD_monitor_4PI',
  parameters: { ...MONITOR, radius: positive(1), nx: count(90), ny: count(90) },
  make: (settings) =>
    monitorOf('4PI PSD monitor', settings, round(settings.radius), [
      {
        label: 'Longitude [deg]',
        symbol: 'Lo',
        min: -180,
        max: 180,
        bins: settings.nx,
        of: (ray) => below(longitudeOf(ray), 180),
      },
      {
        label: 'Latitude [deg]',
        symbol: 'La',
        min: -90,
        max: 90,
        bins: settings.ny,
        of: (ray) => below(latitudeOf(ray, settings.radius), 90),
      },
    ]),
});

/** MCViNE's ideal direct-geometry spectrometer: Q and E are taken against a beam of energy Ei along z. */
const powderSqe = defineComponent({
  type: 'IQE_monitor',
  parameters: {
    ...{
      ...MONITOR,
      Ei: positive(),
      Qmin: notNegative(0),
      Qmax: positive(),
      nQ: count(100),
      Emin: any(),
      Emax: any(),
      nE: count(100),
    },
    ...{
      min_angle_in_plane: any(-180),
      max_angle_in_plane: any(180),
      min_angle_out_of_plane: any(-90),
      max_angle_out_of_plane: any(90),
    },
  },
  make(settings) {
    const [inPlane, outOfPlane] = (['in_plane', 'out_of_plane'] as const).map((name) =>
      between(settings, `min_angle_${name}`, `max_angle_${name}`),
    );
    demand(settings.Emin < settings.Ei, 'Emin must be below Ei');
    const reach = (ray: Ray): Expr => {
      const [vx, vy, vz] = ray.velocity;
      const isLimited = inPlane.min > -180 || inPlane.max < 180 || outOfPlane.min > -90 || outOfPlane.max < 90;
      const within = (angle: Expr, { min, max }: typeof inPlane): Expr =>
        angle.ge(ray.number(min)).and(angle.le(ray.number(max)));
      const isSeen = (): Expr =>
        within(degrees(vx, vz), inPlane).and(within(degrees(vy, f`hypot(${vx}, ${vz})`), outOfPlane));
      return ray.either(ray.number(Number(isLimited)), isSeen, () => 1);
    };
    const transfer = (ray: Ray): Expr => {
      const [vx, vy, vz] = ray.velocity;
      return f`sqrt(${vx}^2 + ${vy}^2 + (${vz} - ${K2V} * sqrt(${ray.number(settings.Ei)} / ${KS2E}))^2) * ${1 / K2V}`;
    };
    return monitorOf('Powder S(Q,E) monitor', settings, { reach }, [
      { label: 'Q [1/AA]', symbol: 'Q', bins: settings.nQ, of: transfer, ...between(settings, 'Qmin', 'Qmax') },
      {
        label: 'Energy transfer [meV]',
        symbol: 'E',
        bins: settings.nE,
        of: (ray) => ray.number(settings.Ei).sub(energyOf(ray)),
        ...between(settings, 'Emin', 'Emax'),
      },
    ]);
  },
});

export const MONITORS = [...FLAT_MONITORS, sphere, powderSqe];
