// Written by tools/math-coefficients.py; change that instead.
import { single } from './math-bits.js';

export const kLog2E: number = 1.4426950408889634;
export const kLn2High: number = 0.6931471805601177;
export const kLn2Low: number = -1.7239444525614835e-13;
export const kTwoOverPi: number = 0.6366197723675814;
export const kHalfPi: number = 1.5707963267948966;
export const kHalfPiLow: number = 6.123233995736766e-17;
export const kHalfPi1: number = 1.5707963267341256;
export const kHalfPi2: number = 6.077100506303966e-11;
export const kHalfPi3: number = 2.0222662487111665e-21;
export const kHalfPi4: number = 8.4784276603689e-32;
export const kTwoThirds: number = 0.6666666666666666;
export const kTwoThirdsLow: number = 3.700743415417188e-17;
export const kLn2HighF: number = 0.693145751953125;
export const kLn2LowF: number = 1.428606765330187e-6;

/** (exp(t) - 1 - t) / t², for t in [-0.3467, 0.3467]. */
export function expTail(t: number): number {
  let p: number = 2.0914707069612355e-9;
  p = p * t + 2.510524515390137e-8;
  p = p * t + 2.7557273594799413e-7;
  p = p * t + 2.755725533255441e-6;
  p = p * t + 2.480158732558584e-5;
  p = p * t + 0.00019841269874873975;
  p = p * t + 0.0013888888888883737;
  p = p * t + 0.00833333333332612;
  p = p * t + 0.04166666666666667;
  p = p * t + 0.1666666666666667;
  p = p * t + 0.5;
  return p;
}

/** (2 atanh(s) - 2s - 2s³/3) / s⁵ with t = s², for t in [0, 0.0295]. */
export function logTail(t: number): number {
  let p: number = 0.11725771221811145;
  p = p * t + 0.11705988156500907;
  p = p * t + 0.13334813971292003;
  p = p * t + 0.15384594791762352;
  p = p * t + 0.1818181833699257;
  p = p * t + 0.2222222222164882;
  p = p * t + 0.2857142857142938;
  p = p * t + 0.4;
  return p;
}

/** (sin(r) - r) / r³ with t = r², for t in [0, 0.62]. */
export function sinTail(t: number): number {
  let p: number = -7.586389554705215e-13;
  p = p * t + 1.6058526388142101e-10;
  p = p * t - 2.505210619936182e-8;
  p = p * t + 2.7557319219243677e-6;
  p = p * t - 0.0001984126984126494;
  p = p * t + 0.008333333333333331;
  p = p * t - 0.16666666666666666;
  return p;
}

/** (cos(r) - 1 + r²/2) / r⁴ with t = r², for t in [0, 0.62]. */
export function cosTail(t: number): number {
  let p: number = -1.138218421447753e-11;
  p = p * t + 2.0876140031390975e-9;
  p = p * t - 2.755731724172776e-7;
  p = p * t + 2.48015872987077e-5;
  p = p * t - 0.0013888888888887359;
  p = p * t + 0.041666666666666664;
  return p;
}

/** (atan(r) - r) / r³ with t = r², for t in [0, 0.25]. */
export function atanTail(t: number): number {
  let p: number = -0.009215792047089858;
  p = p * t + 0.025006503566489507;
  p = p * t - 0.03806653672057366;
  p = p * t + 0.04628024868570153;
  p = p * t - 0.05240099507994713;
  p = p * t + 0.05879578429582425;
  p = p * t - 0.06666435677235948;
  p = p * t + 0.07692294712540285;
  p = p * t - 0.09090908620322523;
  p = p * t + 0.11111111100917376;
  p = p * t - 0.14285714285599188;
  p = p * t + 0.19999999999999488;
  p = p * t - 0.3333333333333333;
  return p;
}

/** (asin(r) - r) / r³ with t = r², for t in [0, 0.25]. */
export function asinTail(t: number): number {
  let p: number = 0.02961201126495512;
  p = p * t - 0.01924167174674304;
  p = p * t + 0.019554513336123378;
  p = p * t + 0.0030448799094556773;
  p = p * t + 0.009319560794767446;
  p = p * t + 0.009621842970100282;
  p = p * t + 0.011566459612121669;
  p = p * t + 0.01396378001220357;
  p = p * t + 0.017352816540325496;
  p = p * t + 0.02237215744350722;
  p = p * t + 0.03038194447553234;
  p = p * t + 0.044642857142551895;
  p = p * t + 0.07500000000000118;
  p = p * t + 0.16666666666666666;
  return p;
}

/** erf(x) / x - 1 with t = x², for t in [0, 1]. */
export function erfTail(t: number): number {
  let p: number = 5.957176147748911e-11;
  p = p * t - 1.1372848856791674e-9;
  p = p * t + 1.4659775274047436e-8;
  p = p * t - 1.6350312701054695e-7;
  p = p * t + 1.6461000484121368e-6;
  p = p * t - 1.4925595266831182e-5;
  p = p * t + 0.0001205533111164271;
  p = p * t - 0.000854832698083379;
  p = p * t + 0.0052239776248180145;
  p = p * t - 0.026866170645076792;
  p = p * t + 0.11283791670954879;
  p = p * t - 0.3761263890318375;
  p = p * t + 0.1283791670955126;
  return p;
}

/** exp(x²) erfc(x) with t = x - 1.25, for t in [-0.75, 0.75]. */
export function erfcNear(t: number): number {
  let p: number = -8.849955003240408e-10;
  p = p * t + 3.4032914151941086e-9;
  p = p * t - 1.033550401575574e-8;
  p = p * t + 3.774027852586979e-8;
  p = p * t - 1.3761288922564854e-7;
  p = p * t + 4.801033754096196e-7;
  p = p * t - 1.630643366451485e-6;
  p = p * t + 5.395462390055807e-6;
  p = p * t - 1.7344091353066755e-5;
  p = p * t + 5.4054108971728716e-5;
  p = p * t - 0.0001629600074316919;
  p = p * t + 0.00047397030283264957;
  p = p * t - 0.001325782929846726;
  p = p * t + 0.003553109903875953;
  p = p * t - 0.009081627632927324;
  p = p * t + 0.022011364250828717;
  p = p * t - 0.05021827439590769;
  p = p * t + 0.10679557149659928;
  p = p * t - 0.20882187596460985;
  p = p * t + 0.3678229164523611;
  return p;
}

/** x exp(x²) erfc(x) with t = 1/x - 0.25, for t in [-0.215, 0.25]. */
export function erfcFar(t: number): number {
  let p: number = -2030.8269773485913;
  p = p * t + 994.3900047108524;
  p = p * t + 772.7245985174985;
  p = p * t - 698.1109259498005;
  p = p * t + 111.321120209115;
  p = p * t + 97.25484113165064;
  p = p * t - 80.89203187073451;
  p = p * t + 30.898002887312124;
  p = p * t + 0.1964479320706199;
  p = p * t - 9.546199531962028;
  p = p * t + 6.9487042301973325;
  p = p * t - 1.9222062546741645;
  p = p * t - 1.0203103239090863;
  p = p * t + 1.478808866337185;
  p = p * t - 0.7081414013019555;
  p = p * t - 0.09789784035385223;
  p = p * t + 0.4111009279770965;
  p = p * t - 0.27276363627723704;
  p = p * t - 0.028086232865392205;
  p = p * t + 0.21951300303878027;
  p = p * t - 0.16778618979205562;
  p = p * t - 0.11944693191960919;
  p = p * t + 0.5479978305002455;
  return p;
}

/** the cube root of t, for t in [1, 8]. */
export function cbrtGuess(t: number): number {
  let p: number = -0.011158746763572319;
  p = p * t + 0.23625188849178275;
  p = p * t + 0.8137947481966304;
  return p;
}

/** (exp(t) - 1 - t) / t², for t in [-0.3467, 0.3467]. */
export function expTailF(t: number): number {
  let p: number = 0.0013926203828305006;
  p = single(single(p * t) + 0.008363194763660431);
  p = single(single(p * t) + 0.041666556149721146);
  p = single(single(p * t) + 0.16666576266288757);
  p = single(single(p * t) + 0.5);
  return p;
}

/** (log(1 + t) - t + t²/2) / t³, for t in [-0.293, 0.4143]. */
export function logTailF(t: number): number {
  let p: number = 0.06973070651292801;
  p = single(single(p * t) - 0.11481477320194244);
  p = single(single(p * t) + 0.11685719341039658);
  p = single(single(p * t) - 0.12425486743450165);
  p = single(single(p * t) + 0.14249008893966675);
  p = single(single(p * t) - 0.16667808592319489);
  p = single(single(p * t) + 0.20000717043876648);
  p = single(single(p * t) - 0.2499999701976776);
  p = single(single(p * t) + 0.3333333134651184);
  return p;
}

/** The digits of 2/π in base 2^24. */
export const kTwoOverPiDigits: number[] = [
  0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041, 0xfe5163, 0xabdebb, 0xc561b7,
  0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5, 0x2ebb44, 0x84e99c,
  0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8, 0x97ffde, 0x05980f, 0xef2f11,
  0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d, 0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7,
  0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08, 0x560330, 0x46fc7b, 0x6babf0,
];
