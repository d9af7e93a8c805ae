// MCViNE's ideal direct-geometry spectrometer: Q and E are taken against a beam of energy Ei along z.
import type { Expr } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { clamp, range } from '../../numeric/linalg.js';
import { acos, cos, sin } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import { defineComponent, type MonitorAxis } from '../component.js';
import type { Ray } from '../ray.js';
import { any, count, demand, flag, notNegative, positive } from '../settings.js';
import { K2V, KS2E, TURN } from '../units.js';
import { type Axis, between, degrees, energyOf, MONITOR, monitorOf } from './monitors.js';

/** MCViNE finds the acceptance by sending this many rays for each bin, and divides by what arrives. */
const RAYS_PER_BIN = 10_000;
const CONE_STEPS = 1024;
const LATITUDE_STEPS = 256;
/** Each bin's acceptance is a mean over its energies, in as many steps as this work allows, within these limits. */
const ENERGY_STEPS = { work: 1 << 22, least: 4, most: 256 };

type Limits = Record<'min' | 'max', number>;

/** The longitudes and latitudes that the detectors cover, in degrees. */
interface Coverage {
  inPlane: Limits;
  outOfPlane: Limits;
}

const isLimited = ({ inPlane, outOfPlane }: Coverage): boolean =>
  inPlane.min > -180 || inPlane.max < 180 || outOfPlane.min > -90 || outOfPlane.max < 90;

/** The share of all directions that is covered, and lies within an angle of this cosine to the beam. */
function coveredWithin(coverage: Coverage): (cosine: number) => number {
  if (!isLimited(coverage)) return (cosine) => (1 - cosine) / 2;
  const { inPlane, outOfPlane } = coverage;
  const [low, high] = [outOfPlane.min, outOfPlane.max].map((latitude) => sin(clamp(latitude, -90, 90) * DEGREE));
  const sines = range(LATITUDE_STEPS).map((i) => low + ((high - low) * (i + 0.5)) / LATITUDE_STEPS);
  const shares = range(CONE_STEPS + 1).map((step) => {
    const cosine = cos((Math.PI * step) / CONE_STEPS);
    let longitudes = 0;
    for (const sine of sines) {
      const reach = acos(clamp(cosine / Math.sqrt(1 - sine * sine), -1, 1));
      longitudes += Math.max(Math.min(reach, inPlane.max * DEGREE) - Math.max(-reach, inPlane.min * DEGREE), 0);
    }
    return (longitudes * (high - low)) / (LATITUDE_STEPS * 2 * TURN);
  });
  return (cosine) => {
    const place = (acos(cosine) * CONE_STEPS) / Math.PI;
    const step = Math.min(Math.floor(place), CONE_STEPS - 1);
    return shares[step] + (place - step) * (shares[step + 1] - shares[step]);
  };
}

/** What each bin would get from a sample whose S(Q,E) is the same everywhere: kf/ki times the share of all directions. */
function acceptanceOf(Ei: number, Q: MonitorAxis, E: MonitorAxis, coverage: Coverage): Float64Array {
  const covered = coveredWithin(coverage);
  const steps = clamp(Math.floor(ENERGY_STEPS.work / (Q.bins * E.bins)), ENERGY_STEPS.least, ENERGY_STEPS.most);
  const edges = range(Q.bins + 1).map((i) => Q.min + ((Q.max - Q.min) * i) / Q.bins);
  const ki = Math.sqrt(Ei / KS2E);
  const acceptance = new Float64Array(Q.bins * E.bins);
  for (let step = 0; step < steps * E.bins; step++) {
    const loss = E.min + ((E.max - E.min) * (step + 0.5)) / (steps * E.bins);
    if (loss >= Ei) break;
    const kf = Math.sqrt((Ei - loss) / KS2E);
    const shares = edges.map((q) => covered(clamp((ki * ki + kf * kf - q * q) / (2 * ki * kf), -1, 1)));
    const row = Math.floor(step / steps) * Q.bins;
    const weight = (RAYS_PER_BIN * Q.bins * kf) / (ki * steps);
    for (let i = 0; i < Q.bins; i++) acceptance[row + i] += weight * (shares[i + 1] - shares[i]);
  }
  return acceptance;
}

function isSeen(ray: Ray, coverage: Coverage): Expr {
  const [vx, vy, vz] = ray.velocity;
  const within = (angle: Expr, { min, max }: Limits): Expr => angle.ge(ray.number(min)).and(angle.le(ray.number(max)));
  const isCovered = (): Expr =>
    within(degrees(vx, vz), coverage.inPlane).and(within(degrees(vy, f`hypot(${vx}, ${vz})`), coverage.outOfPlane));
  return ray.either(ray.number(Number(isLimited(coverage))), isCovered, () => 1);
}

export const iqeMonitor = defineComponent({
  type: 'IQE_monitor',
  parameters: {
    ...MONITOR,
    Ei: positive(),
    Qmin: notNegative(0),
    Qmax: positive(),
    nQ: count(100),
    Emin: any(),
    Emax: any(),
    nE: count(100),
    min_angle_in_plane: any(-180),
    max_angle_in_plane: any(180),
    min_angle_out_of_plane: any(-90),
    max_angle_out_of_plane: any(90),
    normalise: flag(1),
  },
  make(settings) {
    const { Ei } = settings;
    const coverage = {
      inPlane: between(settings, 'min_angle_in_plane', 'max_angle_in_plane'),
      outOfPlane: between(settings, 'min_angle_out_of_plane', 'max_angle_out_of_plane'),
    };
    demand(settings.Emin < Ei, 'Emin must be below Ei');
    const transfer = (ray: Ray): Expr => {
      const [vx, vy, vz] = ray.velocity;
      return f`sqrt(${vx}^2 + ${vy}^2 + (${vz} - ${K2V} * sqrt(${ray.number(Ei)} / ${KS2E}))^2) * ${1 / K2V}`;
    };
    const Q: Axis = {
      label: 'Q [1/AA]',
      symbol: 'Q',
      bins: settings.nQ,
      of: transfer,
      ...between(settings, 'Qmin', 'Qmax'),
    };
    const E: Axis = {
      label: 'Energy transfer [meV]',
      symbol: 'E',
      bins: settings.nE,
      of: (ray) => ray.number(Ei).sub(energyOf(ray)),
      ...between(settings, 'Emin', 'Emax'),
    };
    const component = monitorOf('Powder S(Q,E) monitor', settings, { reach: (ray) => isSeen(ray, coverage) }, [Q, E]);
    if (settings.normalise) component.monitor!.acceptance = () => acceptanceOf(Ei, Q, E, coverage);
    return component;
  },
});
