#!/usr/bin/env python3
"""Derives the constants and polynomials of the portable maths, and writes them as C++ and as TypeScript.

Needs mpmath. Run it from the project's root, then `make format`. A changed coefficient changes users' results.
"""
import struct

from mpmath import mp, mpf

mp.prec = 300
LN2, HALF_PI = mp.log(2), mp.pi / 2


def single(x):
    return struct.unpack("f", struct.pack("f", float(x)))[0]


def pieces(x, widths):
    """x as a sum of doubles of the given widths in bits, so that small multiples of the narrow ones are exact."""
    for width in widths:
        with mp.workprec(width):
            piece = +x
        yield float(piece)
        x -= piece


def fit(f, low, high, bits):
    """The shortest Chebyshev interpolant with an absolute error below 2^-bits, highest power first."""
    nudge = mpf(2) ** -70  # steps over the removable singularities at 0
    for terms in range(2, 40):
        coefficients, error = mp.chebyfit(lambda x: f(x + nudge), [low, high], terms, error=True)
        if error < mpf(2) ** -bits:
            return coefficients
    raise ValueError("no fit")


def of_square(f):
    return lambda z: f(mp.sqrt(z))


def erfcx(x):
    return mp.exp(x * x) * mp.erfc(x)


def exp_tail(r):
    return (mp.expm1(r) - r) / r**2


CONSTANTS = [
    ("Log2E", [1 / LN2]),
    ("Ln2High Ln2Low", pieces(LN2, [40, 53])),
    ("TwoOverPi", [2 / mp.pi]),
    ("HalfPi HalfPiLow", pieces(HALF_PI, [53, 53])),
    ("HalfPi1 HalfPi2 HalfPi3 HalfPi4", pieces(HALF_PI, [33, 33, 33, 53])),
    ("TwoThirds TwoThirdsLow", pieces(mpf(2) / 3, [53, 53])),
    ("Ln2HighF Ln2LowF", pieces(LN2, [15, 24])),
]

# name, what it approximates, that function, its interval, bits
DOUBLE = [
    ("expTail", "(exp(t) - 1 - t) / t²", exp_tail, -0.3467, 0.3467, 55),
    ("logTail", "(2 atanh(s) - 2s - 2s³/3) / s⁵ with t = s²",
     of_square(lambda s: (2 * mp.atanh(s) - 2 * s - 2 * s**3 / 3) / s**5), 0, 0.0295, 55),
    ("sinTail", "(sin(r) - r) / r³ with t = r²", of_square(lambda r: (mp.sin(r) - r) / r**3), 0, 0.62, 57),
    ("cosTail", "(cos(r) - 1 + r²/2) / r⁴ with t = r²",
     of_square(lambda r: (mp.cos(r) - 1 + r * r / 2) / r**4), 0, 0.62, 57),
    ("atanTail", "(atan(r) - r) / r³ with t = r²", of_square(lambda r: (mp.atan(r) - r) / r**3), 0, 0.25, 55),
    ("asinTail", "(asin(r) - r) / r³ with t = r²", of_square(lambda r: (mp.asin(r) - r) / r**3), 0, 0.25, 56),
    ("erfTail", "erf(x) / x - 1 with t = x²", of_square(lambda x: mp.erf(x) / x - 1), 0, 1, 57),
    ("erfcNear", "exp(x²) erfc(x) with t = x - 1.25", lambda t: erfcx(t + 1.25), -0.75, 0.75, 58),
    ("erfcFar", "x exp(x²) erfc(x) with t = 1/x - 0.25",
     lambda t: erfcx(1 / (t + 0.25)) / (t + 0.25), -0.215, 0.25, 57),
    ("cbrtGuess", "the cube root of t", mp.cbrt, 1, 8, 5),
]
SINGLE = [
    ("expTailF", "(exp(t) - 1 - t) / t²", exp_tail, -0.3467, 0.3467, 23),
    ("logTailF", "(log(1 + t) - t + t²/2) / t³", lambda t: (mp.log1p(t) - t + t * t / 2) / t**3, -0.293, 0.4143, 23),
]

banner = "// Written by tools/math-coefficients.py; change that instead.\n"
cpp = [banner + '#pragma once\n\n#include "core/portable.hpp"\n\nnamespace isobit::math::detail {\n']
ts = [banner + "import { single } from './math-bits.js';\n"]
simd = [banner]

for names, values in CONSTANTS:
    for name, value in zip(names.split(), values):
        kind, suffix = ("f32", "f") if name.endswith("F") else ("f64", "")
        cpp.append(f"constexpr {kind} k{name} = {float(value)!r}{suffix};")
        ts.append(f"export const k{name}: number = {float(value)!r};")
        simd += [f"const k{name}: f64 = {float(value)!r};"] if kind == "f64" else []

for table, kind, suffix, rounded, step in [
    (DOUBLE, "f64", "", float, "p * t + {}"),
    (SINGLE, "f32", "f", single, "single(single(p * t) + {})"),
]:
    for name, meaning, f, low, high, bits in table:
        first, *rest = [rounded(c) for c in fit(f, low, high, bits)]
        comment = f"{meaning}, for t in [{low}, {high}]."
        cpp.append(f"\n// {comment}\nISOBIT_HD inline {kind} {name}({kind} t) {{\n  {kind} p = {first!r}{suffix};")
        cpp += [f"  p = p * t + {c!r}{suffix};".replace("+ -", "- ") for c in rest] + ["  return p;\n}"]
        ts.append(f"\n/** {comment} */\nexport function {name}(t: number): number {{\n  let p: number = {first!r};")
        ts += [f"  p = {step.format(repr(c))};".replace("+ -", "- ") for c in rest] + ["  return p;\n}"]
        if name in ("expTail", "logTail", "sinTail", "cosTail", "atanTail", "asinTail"):
            simd.append(f"\n// {comment}\n@inline function {name}(t: v128): v128 {{\n  let p = f64x2.splat({first!r});")
            simd += [f"  p = f64x2.add(f64x2.mul(p, t), f64x2.splat({c!r}));" for c in rest] + ["  return p;\n}"]

with mp.workprec(1400):
    digits = [int(mp.floor(2 / mp.pi * 2 ** (24 * (j + 1)))) % 2**24 for j in range(51)]
listed = ", ".join(f"0x{d:06x}" for d in digits)
comment = "The digits of 2/π in base 2^24."
cpp.append(f"\n// {comment}\nISOBIT_HD inline f64 twoOverPiDigit(i32 j) {{\n  static constexpr i32 digits[] = {{{listed}}};")
cpp.append("  return j < 0 ? 0 : digits[j];\n}\n\n}  // namespace isobit::math::detail")
ts.append(f"\n/** {comment} */\nexport const kTwoOverPiDigits: number[] = [{listed}];")

for path, lines in [
    ("kernels/core/math_coefficients.hpp", cpp),
    ("ts/numeric/math-coefficients.ts", ts),
    ("wasm/formula/coefficients.as", simd),
]:
    with open(path, "w", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")
