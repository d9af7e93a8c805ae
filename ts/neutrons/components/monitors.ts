// Monitors, with McStas's parameters, labels and units.
import { apply, type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { DEGREE } from '../../numeric/vec3.js';
import { type Component, type ComponentType, defineComponent, type MonitorAxis } from '../component.js';
import type { Ray } from '../ray.js';
import { withinRadius } from '../samples/crossing.js';
import {
  any,
  count,
  demandOrder,
  fixed,
  flag,
  notNegative,
  type ParameterTable,
  positive,
  type Settings,
  text,
} from '../settings.js';
import { K2V, TURN, VS2E } from '../units.js';
import { dot } from '../vector.js';
import { type Aperture, globe, isWithin, outlineOf, RECTANGLE, type Rectangle, rectangleOf } from './aperture.js';

export interface Axis extends MonitorAxis {
  of(ray: Ray): Expr;
}

/** Flies the ray to where it would be counted, and says whether it is. */
export interface Surface {
  outline?: Component['outline'];
  reach(ray: Ray): Expr;
  /** Whether a ray that misses it is handed on as it arrived. */
  restoresMisses?: boolean;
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

const flat = (aperture: Aperture): Surface => ({
  outline: [outlineOf(aperture)],
  reach(ray) {
    ray.flyToPlane();
    return isWithin(ray, aperture);
  },
});

/** The next crossing of a sphere. */
const globeOf = (radius: number): Surface => ({
  outline: globe(radius),
  reach(ray) {
    const [enters, leaves] = withinRadius(ray.position, ray.velocity, ray.number(radius));
    const hits = enters.lt(leaves).and(leaves.gt(0));
    const next = select(enters.lt(0), leaves, enters);
    ray.fly(select(hits, next, 0));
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
      else if (surface.restoresMisses) ray.all = ray.all.map((value, i) => select(isReached, value, before[i]));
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
      const component = monitorOf(title, settings, flat(face), axesOf(settings as Settings<Table>, face));
      // Alone among McStas's monitors, this one takes no ray in a GROUP.
      component.monitor!.takesNone = type === 'TOFLambda_monitor';
      return component;
    },
  });

export function between<Name extends string>(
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
    // Without tmax, McStas counts from zero, whatever tmin is.
    ({ nt, tmin, tmax, dt }) => [timeOfFlight(tmax ? { nt, tmin, tmax } : { nt, tmin: 0, tmax: nt * dt })],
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
    monitorOf('4PI PSD monitor', settings, globeOf(settings.radius), [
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

export const MONITORS = [...FLAT_MONITORS, sphere];
