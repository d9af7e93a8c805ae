// The amplitudes of resonances that a Breit-Wigner does not describe, as Laura++ defines them (Back et al., 2018,
// doi:10.1016/j.cpc.2018.04.017).
import { type Expr, real, select, type Value } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { type Complex, complex, conjugate, plus, reciprocal, scaled, times } from './complex.js';
import {
  breakupMomentum,
  type Decay,
  massesOf,
  type Pair,
  pairMass,
  resonanceParts,
  squaredMomentum,
} from './kinematics.js';

/** 2q/√s, which is imaginary below the threshold. */
function phaseSpace(s: Expr, a: Value, b: Value): Complex {
  const squared = squaredMomentum(s, a, b).mul(4).div(s);
  const size = squared.abs().sqrt();
  return [select(squared.gt(0), size, 0), select(squared.lt(0), size, 0)];
}

export interface Flatte {
  mass: Expr;
  /** The couplings to the pair itself and to a second channel, in units of mass. */
  g1: Expr;
  g2: Expr;
  /** The masses of the second channel's two bodies. */
  second: readonly [Expr, Expr];
}

/** 1 / (m² − s − i·m·(g₁ρ₁ + g₂ρ₂)). */
export function flatteAmplitude(decay: Decay, pair: Pair, { mass, g1, g2, second }: Flatte): Complex {
  const s = pairMass(decay, pair);
  const width = plus(scaled(phaseSpace(s, ...massesOf(decay, pair)), g1), scaled(phaseSpace(s, ...second), g2));
  return reciprocal([mass.square().sub(s).add(mass.mul(width[1])), mass.mul(width[0]).neg()]);
}

/** A P-wave resonance in two pions, with the real part that dispersion gives it. Their mean mass stands for the pion's. */
export function gounarisSakuraiAmplitude(decay: Decay, pair: Pair, mass: Expr, width: Expr): Complex {
  const [a, b] = massesOf(decay, pair);
  const pion = (a + b) / 2;
  const s = pairMass(decay, pair);
  const q = breakupMomentum(s, a, b);
  const q0 = breakupMomentum(mass.square(), a, b);
  const logarithm = (m: Expr, momentum: Expr): Expr => f`log((${m} + 2 * ${momentum}) / ${2 * pion})`;
  const h = (m: Expr, momentum: Expr): Expr => f`2 / pi * ${momentum} / ${m} * ${logarithm(m, momentum)}`;
  const h0 = h(mass, q0);
  const slope = f`${h0} * (1 / (8 * ${q0}^2) - 1 / (2 * ${mass}^2)) + 1 / (2 * pi * ${mass}^2)`;
  const shift = f`${width} * ${mass}^2 / ${q0}^3 * (${q}^2 * (${h(s.sqrt(), q)} - ${h0}) + (${mass}^2 - ${s}) * ${q0}^2 * ${slope})`;
  const d = f`(3 * ${pion}^2 / ${q0}^2 * ${logarithm(mass, q0)} + ${mass} / (2 * ${q0}) - ${pion}^2 * ${mass} / ${q0}^3) / pi`;
  const { denominator, numerator } = resonanceParts(decay, pair, mass, width, 1);
  return scaled(reciprocal(plus(denominator, complex(shift))), numerator.mul(f`1 + ${d} * ${width} / ${mass}`));
}

export interface Lass {
  mass: Expr;
  width: Expr;
  /** The scattering length and the effective range, in inverse units of mass. */
  a: Expr;
  r: Expr;
  /** The mass above which the term of the effective range is left out. */
  cutoff: Expr;
}

/** The Kπ S wave: an effective range, and a resonance whose phase it turns. */
export function lassAmplitude(decay: Decay, pair: Pair, { mass, width, a, r, cutoff }: Lass): Complex {
  const s = pairMass(decay, pair);
  const q = breakupMomentum(s, ...massesOf(decay, pair));
  const q0 = breakupMomentum(mass.square(), ...massesOf(decay, pair));
  // q·cot δ − i·q
  const background: Complex = [f`1 / ${a} + ${r} * ${q}^2 / 2`, q.neg()];
  const turn = times(conjugate(background), reciprocal(background));
  const strength = f`${mass}^2 * ${width} / ${q0}`;
  const resonance = scaled(reciprocal([mass.square().sub(s), strength.mul(q).div(s.sqrt()).neg()]), strength);
  return plus(scaled(reciprocal(background), s.sqrt().mul(real(s.lt(cutoff.square())))), times(turn, resonance));
}
