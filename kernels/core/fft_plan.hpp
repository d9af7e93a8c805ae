// The one plan of butterflies and the one table of twiddles that every backend follows, so that transforms have the
// same bits everywhere. FFTW's codelets make the butterflies, and are joined by decimation in time.
#pragma once

#include "core/fft.hpp"
#include "core/math.hpp"
#include "core/vec3.hpp"

namespace isobit::fft {

// What the codelets take from FFTW's headers.
using INT = i32;
using stride = i32;
#define WS(step, i) ((step) * (i))
#define DK(name, value) constexpr f32 name = value
#define MAKE_VOLATILE_STRIDE(count, step) void()
#define FMA(a, b, c) ((a) * (b) + (c))
#define FMS(a, b, c) ((a) * (b) - (c))
#define FNMA(a, b, c) (-((a) * (b) + (c)))
#define FNMS(a, b, c) ((c) - (a) * (b))
// From tools/fftw-codelets.js.
#include "fftw-codelets.hpp"
#undef WS
#undef DK
#undef MAKE_VOLATILE_STRIDE
#undef FMA
#undef FMS
#undef FNMA
#undef FNMS

// X(radix) for each one that has codelets, in the order in which they are taken out of a length.
#define ISOBIT_EACH_RADIX(X) X(16) X(12) X(10) X(8) X(9) X(15) X(6) X(5) X(4) X(3) X(2)

// A line of this length just fits in a team's scratch memory.
constexpr i32 MOST_POINTS = 6000;

struct Plan {
  // A step joins `radix` transforms of length `part`.
  struct Step {
    i32 radix, part;
  };

  i32 length;
  // The length of the first transforms. With a prime factor above 5 it has no codelet, and they are plain sums.
  i32 leaf;
  bool leafIsSum;
  i32 stepCount = 0;
  Step steps[8];

  explicit Plan(i32 length) : length(length) {
    require(length >= 1 && length <= MOST_POINTS, "a transform has an axis of more than 6000 points");
    std::vector<i32> radices;
    i32 rest = length;
#define ISOBIT_TAKE_OUT(radix) \
  for (; rest % radix == 0; rest /= radix) radices.push_back(radix);
    ISOBIT_EACH_RADIX(ISOBIT_TAKE_OUT)
#undef ISOBIT_TAKE_OUT
    leafIsSum = rest > 1 || radices.empty();
    if (leafIsSum) radices.insert(radices.begin(), rest);
    leaf = radices[0];
    for (i32 part = leaf; part < length; ++stepCount) {
      steps[stepCount] = {radices[stepCount + 1], part};
      part *= radices[stepCount + 1];
    }
  }

  // exp(2πi·i/length)
  ISOBIT_HD Complex root(i32 i) const {
    return {f32(math::cos(2 * PI * i / length)), f32(math::sin(2 * PI * i / length))};
  }

  // Which root is the twiddle of input k in butterfly m of a step.
  ISOBIT_HD i32 twiddleOf(Step step, i32 m, i32 k) const { return m * k * (length / (step.part * step.radix)); }

  // Which root multiplies input i in output q of a leaf that is a sum.
  ISOBIT_HD i32 leafRootOf(i32 i, i32 q) const { return i * q % leaf * (length / leaf); }
};

// Adds a term to a leaf's sum, for f32 or vectors.
template <class T>
ISOBIT_INLINE void addTerm(T& sumRe, T& sumIm, T rootRe, T rootIm, T re, T im) {
  sumRe += rootRe * re + rootIm * im;
  sumIm += rootRe * im - rootIm * re;
}

// The sign of a zero depends on whether zeros were transformed or skipped. Every output is passed through this.
template <class T>
ISOBIT_INLINE T withoutMinusZero(T value) {
  return value + 0.0f;
}

}  // namespace isobit::fft
