// Written by tools/math-coefficients.py; change that instead.

const kLog2E: f64 = 1.4426950408889634;
const kLn2High: f64 = 0.6931471805601177;
const kLn2Low: f64 = -1.7239444525614835e-13;
const kTwoOverPi: f64 = 0.6366197723675814;
const kHalfPi: f64 = 1.5707963267948966;
const kHalfPiLow: f64 = 6.123233995736766e-17;
const kHalfPi1: f64 = 1.5707963267341256;
const kHalfPi2: f64 = 6.077100506303966e-11;
const kHalfPi3: f64 = 2.0222662487111665e-21;
const kHalfPi4: f64 = 8.4784276603689e-32;
const kTwoThirds: f64 = 0.6666666666666666;
const kTwoThirdsLow: f64 = 3.700743415417188e-17;

// (exp(t) - 1 - t) / t², for t in [-0.3467, 0.3467].
@inline function expTail(t: v128): v128 {
  let p = f64x2.splat(2.0914707069612355e-09);
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(2.510524515390137e-08));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(2.7557273594799413e-07));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(2.755725533255441e-06));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(2.480158732558584e-05));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.00019841269874873975));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.0013888888888883737));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.00833333333332612));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.04166666666666667));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.1666666666666667));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.5));
  return p;
}

// (2 atanh(s) - 2s - 2s³/3) / s⁵ with t = s², for t in [0, 0.0295].
@inline function logTail(t: v128): v128 {
  let p = f64x2.splat(0.11725771221811145);
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.11705988156500907));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.13334813971292003));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.15384594791762352));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.1818181833699257));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.2222222222164882));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.2857142857142938));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.4));
  return p;
}

// (sin(r) - r) / r³ with t = r², for t in [0, 0.62].
@inline function sinTail(t: v128): v128 {
  let p = f64x2.splat(-7.586389554705215e-13);
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(1.6058526388142101e-10));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-2.505210619936182e-08));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(2.7557319219243677e-06));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.0001984126984126494));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.008333333333333331));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.16666666666666666));
  return p;
}

// (cos(r) - 1 + r²/2) / r⁴ with t = r², for t in [0, 0.62].
@inline function cosTail(t: v128): v128 {
  let p = f64x2.splat(-1.138218421447753e-11);
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(2.0876140031390975e-09));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-2.755731724172776e-07));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(2.48015872987077e-05));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.0013888888888887359));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.041666666666666664));
  return p;
}

// (atan(r) - r) / r³ with t = r², for t in [0, 0.25].
@inline function atanTail(t: v128): v128 {
  let p = f64x2.splat(-0.009215792047089858);
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.025006503566489507));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.03806653672057366));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.04628024868570153));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.05240099507994713));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.05879578429582425));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.06666435677235948));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.07692294712540285));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.09090908620322523));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.11111111100917376));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.14285714285599188));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.19999999999999488));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.3333333333333333));
  return p;
}

// (asin(r) - r) / r³ with t = r², for t in [0, 0.25].
@inline function asinTail(t: v128): v128 {
  let p = f64x2.splat(0.02961201126495512);
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(-0.01924167174674304));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.019554513336123378));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.0030448799094556773));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.009319560794767446));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.009621842970100282));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.011566459612121669));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.01396378001220357));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.017352816540325496));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.02237215744350722));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.03038194447553234));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.044642857142551895));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.07500000000000118));
  p = f64x2.add(f64x2.mul(p, t), f64x2.splat(0.16666666666666666));
  return p;
}
