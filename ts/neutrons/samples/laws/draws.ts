// The draws that scattering laws are made of. Q is in 1/Å, and E, the energy that the neutron loses, in meV.
import { type Expr, real, select } from '../../../formula/expression.js';
import { f } from '../../../formula/formula.js';
import type { Ray } from '../../ray.js';
import { notNegative } from '../../settings.js';
import { K2V, KS2E, TURN } from '../../units.js';
import { minus, times, type Vector } from '../../vector.js';
import type { Scattering } from '../law.js';

export const COEFFICIENTS = { scattering: notNegative(), absorption: notNegative(0) };

export const anyAngle = (ray: Ray): Expr => f`2 * ${ray.uniform()} - 1`;

export const anyDirection = (ray: Ray): Scattering => ({ cosine: anyAngle(ray), isotropic: true });

export function anyUnitVector(ray: Ray): Vector {
  const [cosine, azimuth] = [anyAngle(ray), ray.uniform().mul(TURN)];
  const sine = f`sqrt(1 - ${cosine}^2)`;
  return [sine.mul(azimuth.cos()), sine.mul(azimuth.sin()), cosine];
}

/** The wave numbers before and after a loss of E. The second is 0 where the neutron has too little. */
export function waveNumbers(speed: Expr, E: Expr): [Expr, Expr] {
  const ki = speed.mul(1 / K2V);
  return [ki, f`sqrt(max(${ki}^2 - ${E} * ${1 / KS2E}, 0))`];
}

/** A draw that cannot be reached has no weight. Drawing again in its place would overstate the others. */
export function transfer([ki, kf]: [Expr, Expr], Q: Expr, weight: Expr): Scattering {
  const cosine = f`(${ki}^2 + ${kf}^2 - ${Q}^2) / (2 * ${ki} * ${kf})`;
  return { cosine, speed: kf.mul(K2V), weight: select(kf.gt(0).and(cosine.abs().le(1)), weight, 0) };
}

/** A uniform Q from low to high, and the share of all directions that it stands for, times kf/ki. */
export function drawQ(ray: Ray, ki: Expr, low: Expr, high: Expr): [Expr, Expr] {
  const width = high.sub(low).max(0);
  const Q = low.add(width.mul(ray.uniform()));
  return [Q, f`${Q} * ${width} / (2 * ${ki}^2)`];
}

export const drawReachableQ = (ray: Ray, [ki, kf]: [Expr, Expr], Qmin: Expr, Qmax: Expr): [Expr, Expr] =>
  drawQ(ray, ki, Qmin.max(ki.sub(kf).abs()), Qmax.min(ki.add(kf)));

/** Two solutions that share one of these steps of kf are both missed. */
const SEARCH_STEPS = 100;
const HALVINGS = 36;
/** In meV. A change of sign that leaves more is a jump of the dispersion, and no solution. */
const MOST_MISMATCH = 1e-4;

/** One of the zeros of `mismatch` from low to high, each as likely, and how many there are. */
function drawZero(ray: Ray, low: Expr, step: Expr, mismatch: (k: Expr) => Expr): { k: Expr; count: Expr } {
  const [count, start, wasBelow, startsBelow] = [0, low, 0, 0].map((value) => ray.variable(real(value)));
  ray.loop(SEARCH_STEPS + 1, (i) => {
    const k = low.add(step.mul(i));
    const isBelow = real(mismatch(k).lt(0));
    ray.if(i.gt(0).and(isBelow.ne(wasBelow.value)), () => {
      count.value = count.value.add(1);
      const isKept = ray.uniform().mul(count.value).lt(1);
      start.value = select(isKept, k.sub(step), start.value);
      startsBelow.value = select(isKept, wasBelow.value, startsBelow.value);
    });
    wasBelow.value = isBelow;
  });
  const width = ray.variable(step);
  ray.loop(HALVINGS, () => {
    width.value = width.value.div(2);
    const middle = start.value.add(width.value);
    start.value = select(real(mismatch(middle).lt(0)).eq(startsBelow.value), middle, start.value);
  });
  return { k: start.value, count: count.value };
}

/** A crystal's mode, for S(Q,E) = strength(Q,E) · δ(mismatch(Q,E)). It is sought among the losses from Emin to Emax. */
export interface Mode {
  Emin: Expr;
  Emax: Expr;
  mismatch(Q: Vector, E: Expr): Expr;
  strength(Q: Vector, E: Expr): Expr;
}

/** Any direction, and along it a final wave number that meets the mode. */
export function drawOnMode(ray: Ray, speed: Expr, mode: Mode): Scattering {
  const [direction, incoming] = [anyUnitVector(ray), times(ray.velocity, 1 / K2V)];
  const [[ki, low], [, high]] = [mode.Emax, mode.Emin].map((E) => waveNumbers(speed, E));
  const transferAt = (k: Expr): [Vector, Expr] => [
    minus(incoming, times(direction, k)),
    f`${KS2E} * (${ki}^2 - ${k}^2)`,
  ];
  const mismatch = (k: Expr): Expr => mode.mismatch(...transferAt(k));
  const step = high.sub(low).div(SEARCH_STEPS);
  const { k, count } = drawZero(ray, low, step, mismatch);
  const reach = step.mul(1e-5);
  const [below, above] = [k.sub(reach), k.add(reach)].map(mismatch);
  // The δ is in energy, so its weight is dE/dkf over the slope of the mismatch.
  const jacobian = f`${2 * KS2E} * ${k} * 2 * ${reach} / abs(${above} - ${below})`;
  const isMet = count.gt(0).and(k.gt(0)).and(below.add(above).abs().max(below.abs()).lt(MOST_MISMATCH));
  const weight = f`${count} * ${jacobian} * ${k} / ${ki} * ${mode.strength(...transferAt(k))}`;
  return { direction, speed: k.mul(K2V), weight: select(isMet, weight, 0) };
}
