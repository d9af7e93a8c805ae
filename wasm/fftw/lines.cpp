// FftLines from FFTW's codelets, its straight-line transforms of small lengths. They are compiled here with a vector of
// four lines where they expect a float, and joined by decimation in time. That is several times faster in WebAssembly
// than FFTW's own plans, whose vectors hold two complex numbers and need shuffles.
#include "core/fft_lines.hpp"
#include "core/vec3.hpp"

namespace isobit {
namespace {

// What the codelets take from FFTW's headers. Their registration with its planner does nothing.
using R = FftLines::Vector;
using E = R;
using INT = Index;
using stride = Index;
#define __DFT_CODELET_H__
#define X(name) name
#define WS(step, i) ((step) * (i))
#define DK(name, value) constexpr f32 name = value
#define MAKE_VOLATILE_STRIDE(count, step) void()
#define FMA(a, b, c) ((a) * (b) + (c))
#define FMS(a, b, c) ((a) * (b) - (c))
#define FNMA(a, b, c) (-((a) * (b) + (c)))
#define FNMS(a, b, c) ((c) - (a) * (b))
#define kdft_register(...)
#define kdft_dit_register(...)
enum { TW_FULL, TW_NEXT };
struct planner;
using kdft_genus = int;
using ct_genus = int;
struct tw_instr {
  int words[3];
};
struct kdft_desc {
  int size;
  const char* name;
  int operations[4];
  const void* genus;
  int strides[4];
};
struct ct_desc {
  int size;
  const char* name;
  const void *twiddles, *genus;
  int operations[4], strides[3];
};

struct Radix {
  i32 size;
  // (input re, im, output re, im, their strides, how many transforms, and the strides between those)
  void (*plain)(const R*, const R*, R*, R*, Index, Index, Index, Index, Index);
  // In place: (re, im, twiddles, stride, first and end transform, and the stride between those)
  void (*twiddled)(R*, R*, const R*, Index, Index, Index, Index);
};

#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)
#define TEXT(name) #name
#define QUOTED(name) TEXT(name)
#define RADIX 2
#include "fftw/codelets.hpp"
#define RADIX 3
#include "fftw/codelets.hpp"
#define RADIX 4
#include "fftw/codelets.hpp"
#define RADIX 5
#include "fftw/codelets.hpp"
#define RADIX 6
#include "fftw/codelets.hpp"
#define RADIX 8
#include "fftw/codelets.hpp"
#define RADIX 9
#include "fftw/codelets.hpp"
#define RADIX 10
#include "fftw/codelets.hpp"
#define RADIX 12
#include "fftw/codelets.hpp"
#define RADIX 15
#include "fftw/codelets.hpp"
#define RADIX 16
#include "fftw/codelets.hpp"

// In the order in which they are taken out of a length.
constexpr Radix RADICES[] = {radix16::codelets, radix12::codelets, radix10::codelets, radix8::codelets,
                             radix9::codelets,  radix15::codelets, radix6::codelets,  radix5::codelets,
                             radix4::codelets,  radix3::codelets,  radix2::codelets};

}  // namespace

struct FftLines::Plan {
  // A step joins `radix.size` transforms of length `part`.
  struct Step {
    Radix radix;
    i32 part;
    std::vector<Points> twiddles;
  };
  // The first transforms, of length `leaf.size`. One with a prime factor above 5 has no codelet, and is a plain sum.
  Radix leaf{};
  std::vector<Points> roots;
  std::vector<Step> steps;

  explicit Plan(i32 length) : roots(length) {
    for (i32 i = 0; i < length; ++i)
      roots[i] = {f32(math::cos(2 * PI * i / length)) + Vector{}, f32(math::sin(2 * PI * i / length)) + Vector{}};
    i32 rest = length;
    for (const Radix& radix : RADICES)
      for (; rest % radix.size == 0; rest /= radix.size) steps.push_back({radix, 0, {}});
    leaf.size = rest;
    if (rest == 1 && !steps.empty()) leaf = steps.front().radix, steps.erase(steps.begin());
    i32 part = leaf.size;
    for (Step& step : steps) {
      step.part = part, part *= step.radix.size;
      for (i32 m = 0; m < step.part; ++m)
        for (i32 k = 1; k < step.radix.size; ++k) step.twiddles.push_back(roots[m * k * (length / part)]);
    }
  }

  // Pointers are to the real and imaginary parts, and strides count vectors.
  void leaves(const R* re, const R* im, Index in, R* outRe, R* outIm, Index count, Index apart) const {
    if (leaf.plain) return leaf.plain(re, im, outRe, outIm, in, 2, count, apart, 2 * leaf.size);
    for (Index at = 0; at < count * leaf.size; ++at) {
      Points sum{};
      for (i64 i = 0; i < leaf.size; ++i) {
        const Points& w = roots[i * at % leaf.size * (roots.size() / leaf.size)];
        const Index from = at / leaf.size * apart + i * in;
        sum.re += w.re * re[from] + w.im * im[from], sum.im += w.re * im[from] - w.im * re[from];
      }
      outRe[2 * at] = sum.re, outIm[2 * at] = sum.im;
    }
  }

  void transform(std::size_t depth, const R* re, const R* im, Index in, R* outRe, R* outIm) const {
    if (depth == 0) return leaves(re, im, in, outRe, outIm, 1, 0);
    const auto& [radix, part, twiddles] = steps[depth - 1];
    if (depth == 1)
      leaves(re, im, in * radix.size, outRe, outIm, radix.size, in);
    else
      for (i32 k = 0; k < radix.size; ++k)
        transform(depth - 1, re + k * in, im + k * in, in * radix.size, outRe + 2 * k * part, outIm + 2 * k * part);
    radix.twiddled(outRe, outIm, &twiddles[0].re, 2 * part, 0, part, 2);
  }
};

FftLines::FftLines(i32 length) : length_(length), plan_(new Plan(length)) {}
FftLines::~FftLines() = default;

// Swapping the real and imaginary parts on both sides makes the inverse.
const FftLines::Points* FftLines::run(u32 worker, bool inverse) const {
  Points *const in = input(worker), *const out = in + length_;
  plan_->transform(plan_->steps.size(), &in->re + inverse, &in->im - inverse, 2, &out->re + inverse,
                   &out->im - inverse);
  return out;
}

}  // namespace isobit
