#!/usr/bin/env python3
"""Prints reference values of the portable functions, from mpmath, as rows of name,x,y,value,remainder.

Usage: tools/math-reference.py POINTS_PER_RANGE. The exact result is value + remainder × (the spacing of doubles there).
test/numeric/math-reference.csv is its output for 12; bench/maths.js reads a larger table.
"""
import math
import random
import sys

from mpmath import mp, mpf

mp.prec = 160
random.seed(1)


def between(low, high):
    return lambda: random.uniform(low, high)


def magnitudes(low, high, signed=True):
    return lambda: (random.choice([-1, 1]) if signed else 1) * math.ldexp(random.uniform(1, 2), random.randint(low, high))


def near(centre, side=None):
    return lambda: centre + (side or random.choice([-1, 1])) * magnitudes(-50, -2, False)()


def near_quarter_turns():
    return float(int(magnitudes(0, 40, False)()) * mp.pi / 2)


def power_in_range(base):
    def pair():
        x = base()
        return x, random.uniform(-700, 700) / math.log(x)

    return pair


def pair_of(first, second):
    return lambda: (first(), second())


ANGLES = [between(-7, 7), magnitudes(-30, 19), magnitudes(20, 1023), near_quarter_turns]
ARCS = [between(-1, 1), magnitudes(-60, -1), near(1, -1), near(-1, 1)]
FUNCTIONS = {
    "exp": (mp.exp, [between(-1, 1), between(-708, 709), between(-745, -708), magnitudes(-60, 0)]),
    "expm1": (mp.expm1, [between(-2, 2), between(-50, 50), magnitudes(-60, 8)]),
    "log": (mp.log, [between(0, 4), near(1), magnitudes(-1070, 1023, False)]),
    "log1p": (mp.log1p, [between(-1, 3), magnitudes(-60, -1), magnitudes(0, 1023, False), near(-1, 1)]),
    "pow": (mp.power, [pair_of(between(0, 10), between(-10, 10)), power_in_range(between(0.5, 2)),
                       power_in_range(near(1)), power_in_range(magnitudes(-1000, 1000, False))]),
    "sin": (mp.sin, ANGLES),
    "cos": (mp.cos, ANGLES),
    "tan": (mp.tan, ANGLES),
    "asin": (mp.asin, ARCS),
    "acos": (mp.acos, ARCS),
    "atan": (mp.atan, [between(-3, 3), magnitudes(-60, 60)]),
    "atan2": (mp.atan2, [pair_of(between(-1, 1), between(-1, 1)), pair_of(magnitudes(-600, 600), magnitudes(-600, 600))]),
    "erf": (mp.erf, [between(-1, 1), between(-6, 6), magnitudes(-300, 0)]),
    "erfc": (mp.erfc, [between(-6, 0.5), between(0, 3), between(2, 27)]),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), [between(-8, 8), magnitudes(-1070, 1023)]),
}

for name, (function, ranges) in FUNCTIONS.items():
    for draw in ranges:
        for _ in range(int(sys.argv[1])):
            drawn = draw()
            arguments = drawn if isinstance(drawn, tuple) else (drawn,)
            exact = function(*map(mpf, arguments))
            value = float(exact)
            x, y = (*arguments, 0)[:2]
            print(f"{name},{x!r},{y!r},{value!r},{float((exact - value) / math.ulp(value)):.3f}")
