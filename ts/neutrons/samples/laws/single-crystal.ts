// Laws in which the direction of Q counts. Their vectors are in the sample's frame, or in the one that `Turned` gives.
import { Expr, real, select } from '../../../formula/expression.js';
import { f, formula } from '../../../formula/formula.js';
import type { Vec3 } from '../../../numeric/vec3.js';
import { isVector } from '../../instrument.js';
import { any, data, demand, demandOrder, positive, text } from '../../settings.js';
import { K2V, VS2E } from '../../units.js';
import { length, minus, times, unit, type Vector, vectorOf } from '../../vector.js';
import { toward } from '../focusing.js';
import { defineLaw } from '../law.js';
import { anyUnitVector, COEFFICIENTS, drawOnMode } from './draws.js';
import { histogram, isNumbers, onGrid } from './tables.js';

function vectorIn(name: string, value: unknown): Vec3 {
  demand(isVector(value), `${name} must be three finite numbers`);
  return value;
}

/** Checked at once, and worked out when it is given Q. */
function formulaInQ(given: string): (Q: Vector) => Expr {
  const at = ([Qx, Qy, Qz]: Vector): Expr => formula(given, { Qx, Qy, Qz });
  at(vectorOf((i) => Expr.symbol(`Q${'xyz'[i]}`)));
  return at;
}

const constantVectorQE = defineLaw({
  type: 'ConstantvQE',
  parameters: { ...COEFFICIENTS, Q: data(), E: any(), dE: positive() },
  make(settings) {
    const Q = vectorIn('Q', settings.Q);
    return {
      ...settings,
      scatter(ray, speed) {
        const { E, dE } = ray.numbers(settings);
        const velocity = minus(
          ray.velocity,
          vectorOf((i) => ray.number(Q[i] * K2V)),
        );
        const offset = f`(${VS2E} * (${speed}^2 - ${length(velocity)}^2) - ${E}) / ${dE}`;
        return { direction: unit(velocity), speed: length(velocity), weight: f`exp(-${offset}^2 / 2)` };
      },
    };
  },
});

const vectorDispersion = defineLaw({
  type: 'E_vQ',
  parameters: { ...COEFFICIENTS, E: text(), S: text('1'), Emax: positive() },
  make(settings) {
    const [energy, strength] = [settings.E, settings.S].map(formulaInQ);
    return {
      ...settings,
      scatter: (ray, speed) =>
        drawOnMode(ray, speed, {
          Emin: real(0),
          Emax: ray.number(settings.Emax),
          mismatch: (Q, E) => E.sub(energy(Q)),
          strength,
        }),
    };
  },
});

const elastic = defineLaw({
  type: 'SvQ',
  parameters: {
    ...COEFFICIENTS,
    S: text(''),
    Qx_edges: data(null),
    Qy_edges: data(null),
    Qz_edges: data(null),
    table: data(null),
  },
  make(settings) {
    const { Qx_edges, Qy_edges, Qz_edges, table } = settings;
    const written = settings.S ? formulaInQ(settings.S) : undefined;
    const binned = written ? undefined : histogram({ Qx_edges, Qy_edges, Qz_edges }, table);
    return {
      ...settings,
      scatter(ray, speed) {
        const direction = anyUnitVector(ray);
        const Q = times(minus(ray.velocity, times(direction, speed)), 1 / K2V);
        return { direction, weight: written?.(Q) ?? binned!(ray, ...Q) };
      },
    };
  },
});

/** For a beam near z. The table's rows run along Qx; as in mcvine.acc, its last row and column lie a step short of the limits. */
const smallAngleMap = defineLaw({
  type: 'SANS2D',
  parameters: { ...COEFFICIENTS, Qx_min: any(), Qx_max: any(), Qy_min: any(), Qy_max: any(), rows: data() },
  make(settings) {
    demandOrder(settings, 'Qx_min', 'Qx_max');
    demandOrder(settings, 'Qy_min', 'Qy_max');
    const { rows } = settings;
    const isRow = (row: unknown, _: number, all: number[][]): boolean =>
      isNumbers(row) && row.length > 1 && row.length === all[0].length && row.every((value) => value >= 0);
    demand(Array.isArray(rows) && rows.length > 1 && rows.every(isRow), 'rows must be a table of numbers from 0');
    const table = rows.flat();
    return {
      ...settings,
      scatter(ray, speed) {
        const { Qx_min, Qx_max, Qy_min, Qy_max } = ray.numbers(settings);
        const [across, up] = [ray.uniform(), ray.uniform()];
        const vx = f`${ray.velocity[0]} - ${K2V} * (${Qx_min} + ${across} * (${Qx_max} - ${Qx_min}))`;
        const vy = f`${ray.velocity[1]} - ${K2V} * (${Qy_min} + ${up} * (${Qy_max} - ${Qy_min}))`;
        const vz = f`sqrt(max(${speed}^2 - ${vx}^2 - ${vy}^2, 0))`;
        const sizes = [rows.length, rows[0].length].map((size) => ray.number(size));
        const value = onGrid(ray.table(table), sizes, [up.mul(sizes[0]), across.mul(sizes[1])]);
        return { direction: unit([vx, vy, vz]), weight: select(vz.gt(0), value.max(0), 0) };
      },
    };
  },
});

/** For the resolution of a chopper spectrometer: every ray is sent to one pixel, to arrive within one channel of time. */
const resolution = defineLaw({
  type: 'Resolution',
  parameters: { ...COEFFICIENTS, target: data(), radius: positive(), time: positive(), duration: positive() },
  make(settings) {
    const target = vectorIn('target', settings.target);
    return {
      ...settings,
      scatter(ray, speed) {
        const { time, duration } = ray.numbers(settings);
        const { direction, weight: share } = toward(ray, target, { radius: settings.radius }, [0, 1, 0]);
        const path = minus(
          vectorOf((i) => ray.number(target[i])),
          ray.position,
        );
        const arrival = f`${time} + ${duration} * (${ray.uniform()} - 0.5)`;
        const final = length(path).div(arrival.sub(ray.time));
        // The channel's width in energy, which MCViNE works out from the whole time of flight.
        const band = f`${duration} * 2 * ${VS2E} * ${final}^2 / ${arrival}`;
        const weight = f`${share!} * ${band} * ${final} / ${speed}`;
        return { direction, speed: final, weight: select(arrival.gt(ray.time), weight, 0) };
      },
    };
  },
});

export const SINGLE_CRYSTAL_LAWS = [constantVectorQE, vectorDispersion, elastic, smallAngleMap, resolution];
