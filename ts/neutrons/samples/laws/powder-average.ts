// Laws in which only the size of Q counts. Q is in 1/Å, and E, the energy that the neutron loses, in meV.
import { Expr, real, select } from '../../../formula/expression.js';
import { f, formula } from '../../../formula/formula.js';
import { dependenceOn } from '../../../formula/graph.js';
import { DEGREE } from '../../../numeric/vec3.js';
import { countUpTo, type Ray } from '../../ray.js';
import { any, data, demand, demandOrder, fraction, notNegative, positive, text } from '../../settings.js';
import { K2V, KS2E, PER_METRE, TURN } from '../../units.js';
import { defineLaw, type Material } from '../law.js';
import type { PowderLine } from '../powder-lines.js';
import { anyAngle, anyDirection, COEFFICIENTS, drawQ, drawReachableQ, transfer, waveNumbers } from './draws.js';
import { histogram, isNumbers } from './tables.js';

const Q_RANGE = { Qmin: notNegative(0), Qmax: positive() };

const isotropic = defineLaw({
  type: 'Isotropic',
  parameters: COEFFICIENTS,
  make: (settings) => ({ ...settings, scatter: anyDirection }),
});

const constantQE = defineLaw({
  type: 'ConstantQE',
  parameters: { ...COEFFICIENTS, Q: notNegative(), E: any() },
  make: (settings) => ({
    ...settings,
    scatter: (ray, speed) => transfer(waveNumbers(speed, ray.number(settings.E)), ray.number(settings.Q), real(1)),
  }),
});

const constantE = defineLaw({
  type: 'ConstantE',
  parameters: { ...COEFFICIENTS, E: any() },
  make: (settings) => ({
    ...settings,
    scatter(ray, speed) {
      const [, kf] = waveNumbers(speed, ray.number(settings.E));
      return { ...anyDirection(ray), speed: kf.mul(K2V), weight: real(kf.gt(0)) };
    },
  }),
});

/** The mode may be spread: by a Gaussian's standard deviation `sigma`, and by a Lorentzian's half width `gamma`. */
const dispersion = defineLaw({
  type: 'E_Q',
  parameters: { ...COEFFICIENTS, ...Q_RANGE, E: text(), S: text('1'), sigma: text(''), gamma: text('') },
  make(settings) {
    demandOrder(settings, 'Qmin', 'Qmax');
    const { sigma, gamma } = settings;
    const symbol = Expr.symbol('Q');
    const [energy] = [settings.E, settings.S, sigma || '0', gamma || '0'].map((given) => formula(given, { Q: symbol }));
    const isOneEnergy = !dependenceOn([symbol])(energy) && !sigma && !gamma;
    return {
      ...settings,
      scatter(ray, speed) {
        const { Qmin, Qmax } = ray.numbers(settings);
        const [Q, share] = isOneEnergy
          ? drawReachableQ(ray, waveNumbers(speed, energy), Qmin, Qmax)
          : drawQ(ray, speed.mul(1 / K2V), Qmin, Qmax);
        let E = formula(settings.E, { Q });
        if (sigma) E = E.add(formula(sigma, { Q }).mul(ray.normal()));
        if (gamma) E = E.add(f`${formula(gamma, { Q })} * tan(${Math.PI} * (${ray.uniform()} - 0.5))`);
        return transfer(waveNumbers(speed, E), Q, formula(settings.S, { Q }).mul(share));
      },
    };
  },
});

const elastic = defineLaw({
  type: 'SQ',
  parameters: { ...COEFFICIENTS, ...Q_RANGE, S: text(''), Q_edges: data(null), table: data(null) },
  make(settings) {
    demandOrder(settings, 'Qmin', 'Qmax');
    if (settings.S) formula(settings.S, { Q: Expr.symbol('Q') });
    const S = settings.S
      ? (_: Ray, Q: Expr): Expr => formula(settings.S, { Q })
      : histogram({ Q_edges: settings.Q_edges }, settings.table);
    return {
      ...settings,
      scatter(ray, speed) {
        const { Qmin, Qmax } = ray.numbers(settings);
        const k = speed.mul(1 / K2V);
        const [Q, share] = drawReachableQ(ray, [k, k], Qmin, Qmax);
        return transfer([k, k], Q, S(ray, Q).mul(share));
      },
    };
  },
});

/** Dilute hard spheres. The radius is in Å, the contrast in fm/Å³, and the widest angle that is drawn in degrees. */
const spheres = defineLaw({
  type: 'Spheres',
  parameters: {
    radius: positive(),
    fraction: fraction(),
    contrast: any(),
    widest: { usual: 180, above: 0, most: 180 },
    absorption: notNegative(0),
  },
  make: (settings) => ({
    absorption: settings.absorption,
    scattering(ray, speed) {
      const numbers = ray.numbers(settings);
      return f`1.5 * ${numbers.fraction} * ${numbers.radius} * (${numbers.contrast} * ${TURN * K2V} / ${speed})^2`;
    },
    scatter(ray, speed) {
      const { radius, widest } = ray.numbers(settings);
      const k = speed.mul(1 / K2V);
      // The form factor falls so fast that QR is drawn evenly in log(1 + QR).
      const span = f`log(1 + 2 * ${k} * ${radius} * sin(${widest} * ${DEGREE / 2}))`;
      const x = f`exp(${span} * ${ray.uniform()}) - 1`;
      const amplitude = select(x.lt(0.01), f`1 - ${x}^2 / 10`, f`3 * (sin(${x}) - ${x} * cos(${x})) / ${x}^3`);
      // The integral of x times the squared amplitude is 9/4.
      return transfer([k, k], x.div(radius), f`${amplitude}^2 * ${x} * (1 + ${x}) * ${span} / 2.25`);
    },
  }),
});

const sqe = defineLaw({
  type: 'SQE',
  parameters: {
    ...COEFFICIENTS,
    ...Q_RANGE,
    Emin: any(),
    Emax: any(),
    S: text(''),
    Q_edges: data(null),
    E_edges: data(null),
    table: data(null),
  },
  make(settings) {
    demandOrder(settings, 'Qmin', 'Qmax');
    demandOrder(settings, 'Emin', 'Emax');
    if (settings.S) formula(settings.S, { Q: Expr.symbol('Q'), E: Expr.symbol('E') });
    const S = settings.S
      ? (_: Ray, Q: Expr, E: Expr): Expr => formula(settings.S, { Q, E })
      : histogram({ Q_edges: settings.Q_edges, E_edges: settings.E_edges }, settings.table);
    return {
      ...settings,
      scatter(ray, speed) {
        const { Qmin, Qmax, Emin, Emax } = ray.numbers(settings);
        const width = f`max(min(${Emax}, ${KS2E} * (${speed} * ${1 / K2V})^2) - ${Emin}, 0)`;
        const E = Emin.add(width.mul(ray.uniform()));
        const [Q, share] = drawReachableQ(ray, waveNumbers(speed, E), Qmin, Qmax);
        return transfer(waveNumbers(speed, E), Q, S(ray, Q, E).mul(share).mul(width));
      },
    };
  },
});

/** Debye–Scherrer cones. A line is drawn in proportion to its cross section. `volume` is the cell's, in Å³. */
export function powderMaterial(given: readonly PowderLine[], volume: number, absorption: number): Material {
  const lines = given.filter(({ strength }) => strength > 0).sort((a, b) => a.q - b.q);
  // The running sum of attenuations, times k².
  const sums = [0];
  for (const { q, strength } of lines)
    sums.push(sums.at(-1)! + (PER_METRE * 4 * Math.PI * Math.PI * Math.PI * strength) / (volume * volume * q));
  const qs = [...lines.map(({ q }) => q), Infinity];
  const widths = lines.map(({ width = 0 }) => width);
  const spreads = lines.map(({ spread = 0 }) => spread);
  const ends = [...sums.slice(1), Infinity];
  const open = (ray: Ray, k: Expr): Expr => ray.table(sums)(countUpTo(ray.table(qs), qs.length, k.mul(2)));
  return {
    absorption,
    scattering: (ray, speed) => open(ray, speed.mul(1 / K2V)).div(speed.mul(1 / K2V).square()),
    scatter(ray, speed) {
      const k = speed.mul(1 / K2V);
      const line = countUpTo(ray.table(ends), ends.length, open(ray, k).mul(ray.uniform()));
      const gaussian = widths.some(Boolean) ? ray.normal().mul(ray.table([...widths, 0])(line)) : real(0);
      const even = spreads.some(Boolean) ? anyAngle(ray).mul(ray.table([...spreads, 0])(line)) : real(0);
      const cosine = f`1 - (${ray.table(qs)(line)} * (1 + ${gaussian} + ${even}) / ${k})^2 / 2`;
      return { cosine, weight: real(cosine.ge(-1)) };
    },
  };
}

const powder = defineLaw({
  type: 'Powder',
  parameters: { lines: data(), volume: positive(), absorption: notNegative(0) },
  make({ lines, volume, absorption }) {
    const isLine = (line: PowderLine): boolean =>
      isNumbers([line?.q, line?.strength, line?.width ?? 0, line?.spread ?? 0]) && line.q > 0 && line.strength >= 0;
    demand(Array.isArray(lines) && lines.every(isLine), 'each line needs a q above 0 and a strength of at least 0');
    return powderMaterial(lines, volume, absorption);
  },
});

export const POWDER_AVERAGE_LAWS = [isotropic, constantQE, constantE, dispersion, elastic, sqe, spheres, powder];
