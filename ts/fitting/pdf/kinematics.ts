// The kinematics of a decay M → 1 2 3, in the squared masses s₁₂ and s₁₃ of two pairs.
import { type Expr, real, select, type Value } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { type Complex, reciprocal, scaled } from './complex.js';

export type Pair = 12 | 13 | 23;

export interface Decay {
  s12: Expr;
  s13: Expr;
  parent: number;
  masses: readonly [number, number, number];
  /** Of the barrier factors, in inverse units of mass. */
  radius: Expr;
}

export const squaredMomentum = (s: Expr, a: Value, b: Value): Expr =>
  f`(${s} - (${a} + ${b})^2) * (${s} - (${a} - ${b})^2) / (4 * ${s})`;

/** Of either of two bodies, in the frame of their pair; zero below the threshold. */
export const breakupMomentum = (s: Expr, a: Value, b: Value): Expr => squaredMomentum(s, a, b).max(0).sqrt();

export function pairMass(decay: Decay, pair: Pair): Expr {
  const sum = [decay.parent, ...decay.masses].reduce((all, mass) => all + mass * mass, 0);
  return pair === 23 ? real(sum).sub(decay.s12).sub(decay.s13) : pair === 12 ? decay.s12 : decay.s13;
}

/** The limits of s₁₃ where s₁₂ has a value. */
export function limitsAt(s12: Expr, parent: number, [m1, m2, m3]: readonly number[]): [Expr, Expr] {
  const e1 = f`(${s12} + ${m1 * m1 - m2 * m2}) / (2 * sqrt(${s12}))`;
  const e3 = f`(${parent * parent - m3 * m3} - ${s12}) / (2 * sqrt(${s12}))`;
  const momenta = f`sqrt(max((${e1}^2 - ${m1 * m1}) * (${e3}^2 - ${m3 * m3}), 0))`;
  const middle = f`${m1 * m1 + m3 * m3} + 2 * ${e1} * ${e3}`;
  return [middle.sub(momenta.mul(2)), middle.add(momenta.mul(2))];
}

function spinFactor(decay: Decay, pair: Pair, spin: number): Expr {
  const [a, b, c] = bodiesOf(pair);
  const between = (i: number, j: number): Expr => pairMass(decay, (10 * Math.min(i, j) + Math.max(i, j)) as Pair);
  const [ma, mb, mc] = [a, b, c].map((body) => decay.masses[body - 1] * decay.masses[body - 1]);
  const [s, parent] = [between(a, b), decay.parent * decay.parent];
  const first = f`${between(a, c)} - ${between(b, c)} - ${(parent - mc) * (ma - mb)} / ${s}`;
  if (spin < 2) return spin === 0 ? real(1) : first;
  const side = (x: number, y: number): Expr => f`${s} - ${2 * x + 2 * y} + ${(x - y) * (x - y)} / ${s}`;
  return f`${first}^2 - ${side(parent, mc)} * ${side(ma, mb)} / 3`;
}

/** The pair and then the spectator, in the cyclic order that fixes the sign for spin 1. */
const bodiesOf = (pair: Pair): number[] => ({ 12: [1, 2, 3], 13: [3, 1, 2], 23: [2, 3, 1] })[pair];

/**
 * The squared momentum at which a resonance's width and barrier are normalised. A pole below its pair's threshold has
 * none, so it takes that of the effective mass within the pair's reach, as in Laura++ (Back et al., 2018,
 * doi:10.1016/j.cpc.2018.04.017).
 */
function squaredMomentumAtPole({ parent, masses }: Decay, pair: Pair, mass: Expr): Expr {
  const [ma, mb, spectator] = bodiesOf(pair).map((body) => masses[body - 1]);
  const least = ma + mb;
  const most = parent - spectator;
  const effective = f`${least} + ${(most - least) / 2} * (1 + tanh((${mass} - ${(least + most) / 2}) / ${most - least}))`;
  return squaredMomentum(select(mass.gt(least), mass, effective).square(), ma, mb);
}

export function massesOf({ masses }: Decay, pair: Pair): [number, number] {
  const [a, b] = bodiesOf(pair);
  return [masses[a - 1], masses[b - 1]];
}

/** Of a relativistic Breit-Wigner with a running width: its Blatt-Weisskopf barrier times its Zemach spin factor, and its pole. */
export function resonanceParts(
  decay: Decay,
  pair: Pair,
  mass: Expr,
  width: Expr,
  spin: number,
): { numerator: Expr; denominator: Complex } {
  const [ma, mb] = massesOf(decay, pair);
  const s = pairMass(decay, pair);
  const q2 = squaredMomentum(s, ma, mb).max(0);
  const q02 = squaredMomentumAtPole(decay, pair, mass);
  const barrier = (squared: Expr): Expr => {
    const u = decay.radius.square().mul(squared);
    return [real(1), u.add(1), f`9 + ${u} * (3 + ${u})`][spin];
  };
  const squaredFactor = barrier(q02).div(barrier(q2));
  const running = f`${width} * ${mass} / ${q02.pow(spin + 0.5)} * (${q2.pow(spin + 0.5)} / sqrt(${s})) * ${squaredFactor}`;
  return {
    numerator: spinFactor(decay, pair, spin).mul(squaredFactor.sqrt()),
    denominator: [mass.square().sub(s), mass.mul(running).neg()],
  };
}

export function resonanceAmplitude(decay: Decay, pair: Pair, mass: Expr, width: Expr, spin: number): Complex {
  const { numerator, denominator } = resonanceParts(decay, pair, mass, width, spin);
  return scaled(reciprocal(denominator), numerator);
}
