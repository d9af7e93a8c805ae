// The built-in scattering laws. Q is in 1/Å, and E, the energy that the neutron loses, in meV.
import { Expr, real, select } from '../../formula/expression.js';
import { f, formula } from '../../formula/formula.js';
import { dependenceOn } from '../../formula/graph.js';

import { countUpTo, type Ray } from '../ray.js';
import { any, data, demand, demandOrder, flag, notNegative, positive, text } from '../settings.js';
import { K2V, KS2E, PER_METRE } from '../units.js';
import { defineLaw, type Law, type Material, type Scattering } from './law.js';
import { composite } from './mixtures.js';
import type { PowderLine } from './powder-lines.js';

const COEFFICIENTS = { scattering: notNegative(), absorption: notNegative(0) };
const Q_RANGE = { Qmin: notNegative(0), Qmax: positive() };

export const anyAngle = (ray: Ray): Expr => f`2 * ${ray.uniform()} - 1`;

export const anyDirection = (ray: Ray): Scattering => ({ cosine: anyAngle(ray), isotropic: true });

/** The wave numbers before and after a loss of E. The second is 0 where the neutron has too little. */
function waveNumbers(speed: Expr, E: Expr): [Expr, Expr] {
  const ki = speed.mul(1 / K2V);
  return [ki, f`sqrt(max(${ki}^2 - ${E} * ${1 / KS2E}, 0))`];
}

/** A draw that cannot be reached has no weight. Drawing again in its place would overstate the others. */
function transfer([ki, kf]: [Expr, Expr], Q: Expr, weight: Expr): Scattering {
  const cosine = f`(${ki}^2 + ${kf}^2 - ${Q}^2) / (2 * ${ki} * ${kf})`;
  return { cosine, speed: kf.mul(K2V), weight: select(kf.gt(0).and(cosine.abs().le(1)), weight, 0) };
}

/** A uniform Q from low to high, and the share of all directions that it stands for. */
function drawQ(ray: Ray, ki: Expr, low: Expr, high: Expr): [Expr, Expr] {
  const width = high.sub(low).max(0);
  const Q = low.add(width.mul(ray.uniform()));
  return [Q, f`${Q} * ${width} / (2 * ${ki}^2)`];
}

const drawReachableQ = (ray: Ray, [ki, kf]: [Expr, Expr], Qmin: Expr, Qmax: Expr): [Expr, Expr] =>
  drawQ(ray, ki, Qmin.max(ki.sub(kf).abs()), Qmax.min(ki.add(kf)));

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

const dispersion = defineLaw({
  type: 'E_Q',
  parameters: { ...COEFFICIENTS, ...Q_RANGE, E: text(), S: text('1') },
  make(settings) {
    demandOrder(settings, 'Qmin', 'Qmax');
    const symbol = Expr.symbol('Q');
    const [energy] = [settings.E, settings.S].map((given) => formula(given, { Q: symbol }));
    return {
      ...settings,
      scatter(ray, speed) {
        const { Qmin, Qmax } = ray.numbers(settings);
        const [Q, share] = dependenceOn([symbol])(energy)
          ? drawQ(ray, speed.mul(1 / K2V), Qmin, Qmax)
          : drawReachableQ(ray, waveNumbers(speed, energy), Qmin, Qmax);
        return transfer(waveNumbers(speed, formula(settings.E, { Q })), Q, formula(settings.S, { Q }).mul(share));
      },
    };
  },
});

const isNumbers = (values: unknown): values is number[] => Array.isArray(values) && values.every(Number.isFinite);
const isRising = (edges: unknown): edges is number[] =>
  isNumbers(edges) && edges.length > 1 && edges.every((edge, i) => i === 0 || edge > edges[i - 1]);

/** Zero outside the table. */
function tabulated(Q_edges: unknown, E_edges: unknown, table: unknown): (ray: Ray, Q: Expr, E: Expr) => Expr {
  demand(isRising(Q_edges) && isRising(E_edges), 'give S, or a table with rising Q_edges and E_edges');
  const [rows, columns] = [Q_edges.length - 1, E_edges.length - 1];
  demand(
    isNumbers(table) && table.length === rows * columns,
    `the table must hold ${rows} × ${columns} finite numbers`,
  );
  demand(
    table.every((value) => value >= 0),
    'the table holds a negative S(Q,E)',
  );
  return (ray, Q, E) => {
    const [i, j] = [countUpTo(ray.table(Q_edges), rows + 1, Q), countUpTo(ray.table(E_edges), columns + 1, E)];
    const isWithin = i.gt(0).and(i.le(rows)).and(j.gt(0)).and(j.le(columns));
    return select(isWithin, ray.table(table)(i.sub(1).mul(columns).add(j.sub(1))), 0);
  };
}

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
      : tabulated(settings.Q_edges, settings.E_edges, settings.table);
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

const container = defineLaw({
  type: 'Composite',
  parameters: { laws: data(), weights: data(null), average: flag() },
  async make({ laws, weights: given, average }, materialOf) {
    demand(Array.isArray(laws) && laws.length > 0, 'it needs one or more laws');
    const weights = given ?? laws.map(() => 1);
    demand(
      isNumbers(weights) && weights.length === laws.length && weights.every((weight) => weight > 0),
      'each law needs a weight above 0',
    );
    const parts: Material[] = [];
    for (const law of laws as Law[]) parts.push(await materialOf(law));
    return composite(parts, weights, average === 1);
  },
});

export const LAWS = [isotropic, constantQE, dispersion, sqe, powder, container];
