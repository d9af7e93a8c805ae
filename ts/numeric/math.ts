// Elementary and error functions with the same bits in every JavaScript engine, which Math's do not promise.
// They do the operations of kernels/core/math.hpp in the same order; the methods are explained there.
// The source stays within AssemblyScript: no closures, tuples or bit operations.
import { elementAt, exponentOf, single, twoTo } from './math-bits.js';
import * as c from './math-coefficients.js';

const ROUNDER: number = 6755399441055744.0;
const SMALLEST_NORMAL: number = 2.2250738585072014e-308;
const TWO_54: number = 18014398509481984.0;
const BASE: number = 16777216.0;

// Second results, valid until the next call.
let low: number = 0.0;
let turns: number = 0.0;
let binade: number = 0.0;

function isNegative(x: number): boolean {
  return x < 0 || (x === 0 && 1 / x < 0);
}

function withSignOf(value: number, x: number): number {
  return isNegative(x) ? -value : value;
}

function nearest(x: number): number {
  return x + ROUNDER - ROUNDER;
}

function isOdd(integer: number): boolean {
  return Math.floor(0.5 * integer) !== 0.5 * integer;
}

function sumError(a: number, b: number, sum: number): number {
  const fromB = sum - a;
  return a - (sum - fromB) + (b - fromB);
}

function upperHalf(x: number): number {
  const spread = x * 134217729.0;
  return spread - (spread - x);
}

function productError(a: number, b: number, product: number): number {
  const a1 = upperHalf(a);
  const a2 = a - a1;
  const b1 = upperHalf(b);
  const b2 = b - b1;
  return a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2;
}

function expWide(x: number, xLow: number): number {
  const k = nearest(x * c.kLog2E);
  const r = x - k * c.kLn2High;
  const rLow = xLow - k * c.kLn2Low;
  const t = r + rLow;
  const head = 1 + r;
  const y = head + (1 - head + r + rLow + t * t * c.expTail(t));
  const half = nearest(0.5 * k);
  return y * twoTo(half) * twoTo(k - half);
}

/** The significand of a positive finite x, in [1, 2); sets `binade`. */
function normalise(x: number): number {
  const tiny = x < SMALLEST_NORMAL;
  const normal = tiny ? x * TWO_54 : x;
  const exponent = exponentOf(normal);
  binade = tiny ? exponent - 54 : exponent;
  return normal / twoTo(exponent);
}

/** The f of x = 2^binade (1 + f), with 1 + f in [√½, `limit`]. */
function splitForLog(x: number, limit: number): number {
  const m = normalise(x);
  if (m <= limit) return m - 1;
  binade += 1;
  return 0.5 * m - 1;
}

function logPlus(x: number, extra: number): number {
  const f = splitForLog(x, Math.SQRT2);
  const s = f / (2 + f);
  const z = s * s;
  const halfSquare = 0.5 * f * f;
  const rest = s * (halfSquare + z * (c.kTwoThirds + z * c.logTail(z))) + (binade * c.kLn2Low + extra);
  return binade * c.kLn2High + (f - (halfSquare - rest));
}

/** Sets `low`. */
function logWide(x: number): number {
  const f = splitForLog(x, Math.SQRT2);
  const divisor = 2 + f;
  const s = f / divisor;
  const back = s * divisor;
  const sLow = (f - back - productError(s, divisor, back) - s * (2 - divisor + f)) / divisor;
  const z = s * s;
  const cube = z * s;
  const cubeLow = productError(z, s, cube) + productError(s, s, z) * s;
  const third = c.kTwoThirds * cube;
  const thirdLow = productError(c.kTwoThirds, cube, third) + (c.kTwoThirds * cubeLow + c.kTwoThirdsLow * cube);
  const series = 2 * s + third;
  const whole = binade * c.kLn2High;
  const sum = whole + series;
  const small = sumError(whole, series, sum) + sumError(2 * s, third, series) + thirdLow + (2 * sLow) / (1 - z);
  const rest = small + binade * c.kLn2Low + cube * z * c.logTail(z);
  const high = sum + rest;
  low = sum - high + rest;
  return high;
}

function digitOfTwoOverPi(j: number): number {
  return elementAt(c.kTwoOverPiDigits, j);
}

function reduceLargeAngle(x: number): number {
  const q = Math.floor((exponentOf(x) - 52) / 24);
  const whole = x * twoTo(-24 * q);
  const above0 = Math.floor(whole / BASE);
  const above1 = Math.floor(above0 / BASE);
  const x3 = Math.floor(above1 / BASE);
  const x0 = whole - above0 * BASE;
  const x1 = above0 - above1 * BASE;
  const x2 = above1 - x3 * BASE;
  let carry: number = 0.0;
  let high: number = 0.0;
  low = 0.0;
  for (let column: number = 8.0; column >= 0; column -= 1) {
    const j = q + column - 1;
    let sum = carry + x0 * digitOfTwoOverPi(j) + x1 * digitOfTwoOverPi(j + 1);
    sum += x2 * digitOfTwoOverPi(j + 2) + x3 * digitOfTwoOverPi(j + 3);
    carry = nearest(sum / BASE);
    turns = sum - carry * BASE;
    if (column === 0) break;
    const total = turns + high;
    low = (low + sumError(turns, high, total)) / BASE;
    high = total / BASE;
  }
  const r = high * c.kHalfPi;
  low = productError(high, c.kHalfPi, r) + (high * c.kHalfPiLow + low * c.kHalfPi);
  return r;
}

/** Sets `turns` and `low`. */
function reduceAngle(x: number): number {
  if (x > 1048576) return reduceLargeAngle(x);
  turns = nearest(x * c.kTwoOverPi);
  const first = x - turns * c.kHalfPi1;
  const second = -turns * c.kHalfPi2;
  const third = -turns * c.kHalfPi3;
  const partial = first + second;
  const r = partial + third;
  low = sumError(first, second, partial) + sumError(partial, third, r) - turns * c.kHalfPi4;
  return r;
}

function sinReduced(r: number): number {
  const z = r * r;
  return r + (r * z * c.sinTail(z) + low * (1 - 0.5 * z));
}

function cosReduced(r: number): number {
  const z = r * r;
  const head = 1 - 0.5 * z;
  return head + (1 - head - 0.5 * z + (z * z * c.cosTail(z) - r * low));
}

function sinTurned(x: number, quarterTurns: number): number {
  if (!(x < Infinity)) return NaN;
  const r = reduceAngle(x);
  const total = turns + quarterTurns;
  const value = isOdd(total) ? cosReduced(r) : sinReduced(r);
  return isOdd(Math.floor(0.5 * total)) ? -value : value;
}

function atanFrom(eighths: number, t: number): number {
  const z = t * t;
  return eighths * (0.5 * c.kHalfPi) + (t + (t * z * c.atanTail(z) + eighths * (0.5 * c.kHalfPiLow)));
}

function asinOfRoot(quarters: number, sign: number, z: number): number {
  const s = Math.sqrt(z);
  const square = s * s;
  const sLow = z > 0 ? (z - square - productError(s, s, square)) / (2 * s) : 0.0;
  const base = quarters * c.kHalfPi;
  const lead = 2 * sign * s;
  const head = base + lead;
  return head + (sumError(base, lead, head) + quarters * c.kHalfPiLow + 2 * sign * (s * z * c.asinTail(z) + sLow));
}

function erfcPositive(x: number): number {
  const square = x * x;
  if (square > 746) return 0.0;
  const scaled = x < 2 ? c.erfcNear(x - 1.25) : c.erfcFar(1 / x - 0.25) / x;
  return expWide(-square, -productError(x, x, square)) * scaled;
}

export function exp(x: number): number {
  return x !== x ? NaN : expWide(x < -746 ? -746.0 : x > 710 ? 710.0 : x, 0.0);
}

export function expm1(x: number): number {
  if (x === 0) return x;
  if (!(Math.abs(x) < 36)) return exp(x) - 1;
  const k = nearest(x * c.kLog2E);
  const r = x - k * c.kLn2High;
  const rLow = -k * c.kLn2Low;
  const t = r + rLow;
  const base = 1 - twoTo(-k);
  const head = base + r;
  return (head + (sumError(base, r, head) + rLow + t * t * c.expTail(t))) * twoTo(k);
}

export function log(x: number): number {
  if (x > 0 && x < Infinity) return logPlus(x, 0.0);
  return x === 0 ? -Infinity : x > 0 ? x : NaN;
}

export function log1p(x: number): number {
  const u = 1 + x;
  if (u === 1) return x;
  if (!(u > 0 && u < Infinity)) return log(u);
  return logPlus(u, sumError(1.0, x, u) / u);
}

/** Special cases are C's, not JavaScript's: pow(1, NaN) and pow(-1, ±∞) are 1. */
export function pow(x: number, y: number): number {
  if (y === 0 || x === 1) return 1.0;
  if (x !== x || y !== y) return NaN;
  const a = Math.abs(x);
  const integer = Math.floor(y) === y;
  const sign: number = integer && isOdd(y) && isNegative(x) ? -1.0 : 1.0;
  const extreme: number = a > 1 === y > 0 ? Infinity : 0.0;
  if (a === 0 || a === Infinity) return sign * extreme;
  if (x < 0 && !integer) return NaN;
  if (a === 1) return sign;
  const logarithm = logWide(a);
  const product = y * logarithm;
  if (Math.abs(product) > 746) return sign * extreme;
  return sign * expWide(product, productError(y, logarithm, product) + y * low);
}

export function sin(x: number): number {
  return withSignOf(sinTurned(Math.abs(x), 0.0), x);
}

export function cos(x: number): number {
  return sinTurned(Math.abs(x), 1.0);
}

export function tan(x: number): number {
  if (!(Math.abs(x) < Infinity)) return NaN;
  const r = reduceAngle(Math.abs(x));
  return withSignOf(isOdd(turns) ? -cosReduced(r) / sinReduced(r) : sinReduced(r) / cosReduced(r), x);
}

export function asin(x: number): number {
  const a = Math.abs(x);
  const z = a * a;
  if (!(a <= 1)) return NaN;
  return withSignOf(a <= 0.5 ? a + a * z * c.asinTail(z) : asinOfRoot(1.0, -1.0, 0.5 * (1 - a)), x);
}

export function acos(x: number): number {
  const a = Math.abs(x);
  const z = a * a;
  if (!(a <= 1)) return NaN;
  if (a <= 0.5) return c.kHalfPi - (x + (x * z * c.asinTail(z) - c.kHalfPiLow));
  return asinOfRoot(x > 0 ? 0.0 : 2.0, x > 0 ? 1.0 : -1.0, 0.5 * (1 - a));
}

export function atan2(y: number, x: number): number {
  if (x !== x || y !== y) return NaN;
  const a = Math.abs(y);
  const b = Math.abs(x);
  let eighths: number = 0.0;
  let t: number = 0.0;
  if (a === b) {
    eighths = a === 0 ? 0.0 : 1.0;
  } else if (a + a <= b && a < b) {
    t = a / b;
  } else if (b + b <= a && b < a) {
    eighths = 2.0;
    t = -b / a;
  } else {
    const shrink: number = a > 1 ? 0.25 : 1.0;
    eighths = 1.0;
    t = (shrink * a - shrink * b) / (shrink * a + shrink * b);
  }
  return withSignOf(isNegative(x) ? atanFrom(4 - eighths, -t) : atanFrom(eighths, t), y);
}

export function atan(x: number): number {
  return atan2(x, 1.0);
}

export function erf(x: number): number {
  if (x !== x) return NaN;
  const a = Math.abs(x);
  return withSignOf(a < 1 ? a + a * c.erfTail(a * a) : a > 6 ? 1.0 : 1 - erfcPositive(a), x);
}

export function erfc(x: number): number {
  if (x !== x) return NaN;
  if (x >= 0.5) return erfcPositive(x);
  return x > -1 ? 1 - (x + x * c.erfTail(x * x)) : 2 - erfcPositive(-x);
}

export function cbrt(x: number): number {
  const a = Math.abs(x);
  if (a === 0 || !(a < Infinity)) return x;
  const significand = normalise(a);
  const k = Math.floor(binade / 3);
  const m = significand * twoTo(binade - 3 * k);
  let y = c.cbrtGuess(m);
  y = (2 * y + m / (y * y)) / 3;
  y = (2 * y + m / (y * y)) / 3;
  y = nearest(y * 65536) / 65536;
  const cube = y * y * y;
  const d = (m - cube) / cube / 3;
  return withSignOf((y + y * d * (1 - d * (1 - (d * 5) / 3))) * twoTo(k), x);
}

/** The float32 exponential of the pixel engines. */
export function expf(argument: number): number {
  const x = single(argument);
  if (x !== x) return NaN;
  const clamped = x < -105 ? -105.0 : x > 89 ? 89.0 : x;
  const k = nearest(single(clamped * single(c.kLog2E)));
  const r = single(single(clamped - k * c.kLn2HighF) - single(k * c.kLn2LowF));
  const y = single(1 + single(r + single(single(r * r) * c.expTailF(r))));
  return single(y * twoTo(k));
}

/** The float32 logarithm of the pixel engines. */
export function logf(argument: number): number {
  const x = single(argument);
  if (!(x > 0 && x < Infinity)) return log(x);
  const f = splitForLog(x, single(Math.SQRT2));
  const z = single(f * f);
  const tail = single(single(single(z * f) * c.logTailF(f)) + single(binade * c.kLn2LowF));
  return single(binade * c.kLn2HighF + single(f + single(tail - 0.5 * z)));
}
