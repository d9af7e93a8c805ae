// The continuum of one pixel: a polynomial through the means of blocks of channels, which a line does not move.
// The place t runs from −1 to 1 over the blocks. Float64.
#pragma once

#include <cmath>

#include "cubes/box.hpp"

namespace isobit::cubes {

constexpr i32 MOST_BLOCKS = 16;
// A straight line through fewer blocks cannot be told from a spectral line.
constexpr i32 FEWEST_BLOCKS = 7;
// A block further than 3σ from a model is taken to hold a line, and counts no more than one at 3σ.
constexpr f64 OUTLYING_CHI2 = 9;

// Of `channels` channels in `blocks` blocks, the first of block k.
ISOBIT_HD inline i32 blockStart(i32 k, i32 blocks, i32 channels) { return k * channels / blocks; }

// The blocks that have data.
struct BlockSpectrum {
  i32 count = 0;
  f32 place[MOST_BLOCKS], mean[MOST_BLOCKS], precision[MOST_BLOCKS];
};

struct Polynomial {
  f64 level = 0, slope = 0, curvature = 0;
  ISOBIT_HD f64 at(f64 t) const { return level + t * (slope + t * curvature); }
};

// Least squares through the blocks whose bits are set in `kept`.
ISOBIT_HD inline Polynomial fitBlocks(const BlockSpectrum& blocks, u32 kept, bool curved) {
  f64 s[5] = {}, b[3] = {};
  for (i32 k = 0; k < blocks.count; ++k) {
    if (!(kept >> k & 1)) continue;
    f64 term = blocks.precision[k];
    for (int power = 0; power < 5; ++power, term *= blocks.place[k]) {
      s[power] += term;
      if (power < 3) b[power] += term * blocks.mean[k];
    }
  }
  // Elimination of the level, and then of the slope, from the normal equations.
  const f64 s11 = s[2] - s[1] * s[1] / s[0], s12 = s[3] - s[1] * s[2] / s[0], s22 = s[4] - s[2] * s[2] / s[0];
  const f64 b1 = b[1] - s[1] * b[0] / s[0], b2 = b[2] - s[2] * b[0] / s[0];
  if (!(s11 > 1e-9 * s[0])) return {b[0] / s[0], 0, 0};
  const f64 pivot = s22 - s12 * s12 / s11;
  const f64 curvature = curved && pivot > 1e-9 * s[0] ? (b2 - s12 * b1 / s11) / pivot : 0;
  const f64 slope = (b1 - s12 * curvature) / s11;
  return {(b[0] - s[1] * slope - s[2] * curvature) / s[0], slope, curvature};
}

// Blocks that are out in so many separate stretches are a ripple, through whose middle the fit belongs.
constexpr i32 RIPPLE_STRETCHES = 4;

ISOBIT_HD inline i32 stretchesOf(u32 bits) {
  i32 count = 0;
  for (u32 starts = bits & ~(bits << 1); starts; starts &= starts - 1) ++count;
  return count;
}

// Drops the most outlying block in turn, as long as half are left.
ISOBIT_HD inline Polynomial fitWithoutLines(const BlockSpectrum& blocks, bool curved) {
  const u32 all = (1u << blocks.count) - 1;
  u32 kept = all;
  for (i32 left = blocks.count;; --left) {
    const Polynomial fit = fitBlocks(blocks, kept, curved);
    i32 worst = -1;
    f64 highest = OUTLYING_CHI2;
    for (i32 k = 0; k < blocks.count; ++k) {
      const f64 chi2 = square(blocks.mean[k] - fit.at(blocks.place[k])) * blocks.precision[k];
      if ((kept >> k & 1) && chi2 > highest) {
        worst = k;
        highest = chi2;
      }
    }
    if (worst < 0 || 2 * left <= blocks.count)
      return stretchesOf(all ^ kept) >= RIPPLE_STRETCHES ? fitBlocks(blocks, all, curved) : fit;
    kept ^= 1u << worst;
  }
}

ISOBIT_HD inline f64 chi2Of(const BlockSpectrum& blocks, i32 k, const Polynomial& fit) {
  return square(blocks.mean[k] - fit.at(blocks.place[k])) * blocks.precision[k];
}

ISOBIT_HD inline i32 outlyingBlocks(const BlockSpectrum& blocks, const Polynomial& fit) {
  i32 count = 0;
  for (i32 k = 0; k < blocks.count; ++k) count += chi2Of(blocks, k, fit) > OUTLYING_CHI2;
  return count;
}

// Whether a third of the band holds a line.
ISOBIT_HD inline bool hasWideLine(const BlockSpectrum& blocks) {
  return blocks.count >= FEWEST_BLOCKS && 3 * outlyingBlocks(blocks, Polynomial{}) >= blocks.count &&
         3 * outlyingBlocks(blocks, fitWithoutLines(blocks, false)) >= blocks.count;
}

// The blocks that a wide line leaves off a fit, at least, and the χ² by which the ends of the band then refute the fit.
constexpr i32 LINE_BLOCKS = 3;
constexpr f64 REFUTING_CHI2 = 4;

// Both ends fall away from a fit if each lacks this share of it, and together they lack so many σ.
constexpr f64 END_SHORTFALL = 0.3, END_SIGNIFICANCE = 2.8;

ISOBIT_HD inline bool fallsAtBothEnds(const BlockSpectrum& blocks, const Polynomial& fit) {
  f64 significance = 0;
  for (i32 k = 0; k < blocks.count; k += blocks.count - 1) {
    const f64 model = fit.at(blocks.place[k]), shortfall = model - blocks.mean[k];
    if (!(model > 0 && shortfall > END_SHORTFALL * model)) return false;
    significance += shortfall * std::sqrt(f64(blocks.precision[k]) / 2);
  }
  return significance > END_SIGNIFICANCE;
}

// In a cube that was cut to one galaxy, the line fills most of the band, and a fit may run through it. The ends are
// then at zero and off the fit.
ISOBIT_HD inline bool runsThroughLine(const BlockSpectrum& blocks, const Polynomial& fit) {
  f64 againstFit = 0;
  for (i32 k = 0; k < blocks.count; k += blocks.count - 1)
    againstFit +=
        lesser(chi2Of(blocks, k, fit), OUTLYING_CHI2) - lesser(chi2Of(blocks, k, Polynomial{}), OUTLYING_CHI2);
  return fallsAtBothEnds(blocks, fit) || (againstFit > REFUTING_CHI2 && outlyingBlocks(blocks, fit) >= LINE_BLOCKS);
}

// Only a bright continuum shows a curve, and a slight one. Any other would be a wide line's.
constexpr f64 CURVED_FROM_SNR = 100, MOST_CURVATURE = 0.1;

ISOBIT_HD inline Polynomial continuumOf(const BlockSpectrum& blocks) {
  const Polynomial straight = fitWithoutLines(blocks, false);
  if (runsThroughLine(blocks, straight)) return {};
  f64 precision = 0;
  for (i32 k = 0; k < blocks.count; ++k) precision += blocks.precision[k];
  if (square(straight.level) * precision < square(CURVED_FROM_SNR)) return straight;
  const Polynomial curved = fitWithoutLines(blocks, true);
  return std::fabs(curved.curvature) < MOST_CURVATURE * std::fabs(curved.level) ? curved : straight;
}

// The χ² by which a continuum must fit better than zero, outside any one stretch that a line could fill.
constexpr f64 CONTINUUM_CHI2 = 12, WIDEST_LINE = 0.6;
// The bandpass of a bright source is wrong by about this share.
constexpr f64 BANDPASS_ERROR = 0.03;

// A continuum is present in all parts of the band, and a line in only one.
ISOBIT_HD inline bool hasContinuum(const BlockSpectrum& blocks) {
  f64 gains[MOST_BLOCKS], total = 0;
  for (i32 k = 0; k < blocks.count; ++k) {
    gains[k] = lesser(square(f64(blocks.mean[k])) * blocks.precision[k], OUTLYING_CHI2);
    total += gains[k];
  }
  if (blocks.count < FEWEST_BLOCKS || total < blocks.count + CONTINUUM_CHI2) return false;
  const Polynomial fit = continuumOf(blocks);
  total = 0;
  for (i32 k = 0; k < blocks.count; ++k) {
    const f64 model = fit.at(blocks.place[k]), variance = 1 / f64(blocks.precision[k]) + square(BANDPASS_ERROR * model);
    gains[k] -= lesser(square(blocks.mean[k] - model) / variance, OUTLYING_CHI2);
    total += gains[k];
  }
  const i32 widest = i32(WIDEST_LINE * blocks.count + 0.5);
  for (i32 first = 0; first < blocks.count; ++first) {
    f64 outside = total;
    for (i32 k = first; k < lesser(first + widest, blocks.count); ++k) {
      outside -= gains[k];
      if (outside < CONTINUUM_CHI2) return false;
    }
  }
  return true;
}

}  // namespace isobit::cubes
