// What each pixel has in all the channels of a segment of the band: its noise, and its continuum. Float32.
#include "calls/cubes.hpp"
#include "core/math.hpp"
#include "core/primitives.hpp"
#include "cubes/baseline.hpp"

namespace isobit::cubes {
namespace {

// The sums of a block: of weight times value, of weights, of the squared steps from channel to channel over their
// variance, and the number of those steps. Steps measure the noise whatever the continuum is.
enum BlockSum { WEIGHTED_VALUES, WEIGHTS, SQUARED_STEPS, STEPS, BLOCK_SUMS };

// The sums of every block of every pixel, ordered by row, block, sum and column, so that rows can be joined.
void blockSums(const calls::CubesBlockSums& call) {
  const Triple size = tripleOf(call.size);
  const i32 blocks = i32(call.blocks);
  const Rows values(call.values(), size, call.valuesAt), weights = weightsOf(call);
  const auto gains = call.gains(size.z);
  const auto sums = call.makeSums(i64(size.y) * blocks * BLOCK_SUMS * size.x);
  if (sums.size == 0) return;
  forEachRow(
      {size.x, size.y, blocks}, ISOBIT_KERNEL(Team & team, i32 y, i32 k) {
        f32* const own = &sums[(Index(y) * blocks + k) * BLOCK_SUMS * size.x];
        team.forEach(BLOCK_SUMS * size.x, [=](i32 i) { own[i] = 0; });
        f32* __restrict const weighted = own + WEIGHTED_VALUES * size.x;
        f32* __restrict const totals = own + WEIGHTS * size.x;
        f32* __restrict const squares = own + SQUARED_STEPS * size.x;
        f32* __restrict const steps = own + STEPS * size.x;
        for (i32 z = blockStart(k, blocks, size.z); z < blockStart(k + 1, blocks, size.z); ++z) {
          const i32 previous = greater(z - 1, 0);
          const f32 gain = gains[z], lastGain = z > 0 ? gains[previous] : 0;
          const f32* __restrict const now = values.at(y, z), * __restrict const last = values.at(y, previous);
          const f32* __restrict const roots = weights.first ? weights.at(y, z) : nullptr;
          const f32* __restrict const lastRoots = weights.first ? weights.at(y, previous) : nullptr;
          const auto add = [=](auto hasRoots) {
            return [=](i32 x) {
              const f32 weight = square(hasRoots ? gain * roots[x] : gain);
              const f32 lastWeight = square(hasRoots ? lastGain * lastRoots[x] : lastGain);
              const bool usable = std::fabs(now[x]) > 0;
              const bool steppable = i32(usable) & i32(std::fabs(last[x]) > 0) & i32(lastWeight > 0);
              const f32 term = weight * now[x];
              const f32 step = square(now[x] - last[x]) * (weight * (lastWeight / (weight + lastWeight)));
              weighted[x] += usable ? term : 0;
              totals[x] += usable ? weight : 0;
              squares[x] += steppable ? step : 0;
              steps[x] += steppable ? 1.0f : 0;
            };
          };
          if (roots)
            team.forEach(size.x, add(std::true_type{}));
          else
            team.forEach(size.x, add(std::false_type{}));
        }
      });
}
ISOBIT_ENGINE(blockSums);

// The output of cubes.blockSums.
struct Patch {
  i32 width, rows, blocks, channels;
  Span<const f32> sums;

  ISOBIT_HD Index area() const { return Index(width) * rows; }
  ISOBIT_HD f32 sum(Index pixel, i32 k, BlockSum which) const {
    return sums[((pixel / width * blocks + k) * BLOCK_SUMS + which) * width + pixel % width];
  }
  ISOBIT_HD f32 placeOf(i32 k) const {
    return f32(blockStart(k, blocks, channels) + blockStart(k + 1, blocks, channels)) / f32(channels) - 1;
  }
};

constexpr f64 SIGMA_PER_FWHM = 0.42466;

// A Gaussian of unit sum, cut where it is under a twentieth of its peak.
Buffer<f32> gaussianTaps(f64 fwhm) {
  const f64 sigma = SIGMA_PER_FWHM * fwhm;
  const i32 reach = i32(2.5 * sigma + 0.5);
  std::vector<f32> taps;
  f64 total = 0;
  for (i32 i = -reach; i <= reach; ++i) total += math::exp(-square(i / sigma) / 2);
  for (i32 i = -reach; i <= reach; ++i) taps.push_back(f32(math::exp(-square(i / sigma) / 2) / total));
  return Buffer<f32>(taps);
}

// Convolves a plane along y and then x, with zeros beyond it.
void convolvePlane(const Patch& patch, Span<f32> taps, Span<f32> from, Span<f32> to) {
  const Buffer<f32> buffer(patch.area());
  const Span<f32> between = buffer.span();
  const i32 width = patch.width, rows = patch.rows, reach = i32(taps.size / 2);
  forEachRow(
      {width, rows, 1}, ISOBIT_KERNEL(Team & team, i32 y, i32) {
        f32* __restrict const line = &between[Index(y) * width], * __restrict const out = &to[Index(y) * width];
        team.forEach(width, [=](i32 x) { line[x] = out[x] = 0; });
        for (i32 j = greater(-reach, -y); j <= lesser(reach, rows - 1 - y); ++j) {
          const f32 tap = taps[reach + j];
          const f32* __restrict const row = &from[Index(y + j) * width];
          team.forEach(width, [=](i32 x) { line[x] += tap * row[x]; });
        }
        for (i32 i = greater(-reach, 1 - width); i <= lesser(reach, width - 1); ++i) {
          const f32 tap = taps[reach + i];
          const i32 first = greater(-i, 0);
          team.forEach(width - greater(i, -i), [=](i32 x) { out[first + x] += tap * line[first + x + i]; });
        }
      });
}

// The variance of a pixel from the blocks where it is under a limit; 0 if there are none.
ISOBIT_HD inline f32 varianceBelow(const f32* squares, const f32* steps, i32 blocks, f32 limit) {
  f32 total = 0, count = 0;
  for (i32 k = 0; k < blocks; ++k) {
    if (squares[k] > limit * steps[k]) continue;
    total += squares[k];
    count += steps[k];
  }
  return count > 0 ? total / count : 0;
}

// Each pixel's own ln σ, and 1 where it has one. With `robust`, blocks that a bright line raises are left out.
void measurePixels(const Patch& patch, bool robust, Span<f32> logSigmas, Span<f32> known) {
  // A block's variance is within four standard errors of the true one.
  const f32 tolerance = f32(1 + 4 * std::sqrt(3.0 * patch.blocks / patch.channels));
  parallelFor(
      patch.area(), ISOBIT_KERNEL(Index pixel) {
        f32 squares[MOST_BLOCKS], steps[MOST_BLOCKS];
        for (i32 k = 0; k < patch.blocks; ++k) {
          squares[k] = patch.sum(pixel, k, SQUARED_STEPS);
          steps[k] = patch.sum(pixel, k, STEPS);
        }
        f32 variance = varianceBelow(squares, steps, patch.blocks, 1e30f);
        for (int round = 0; robust && round < 3; ++round)
          variance = varianceBelow(squares, steps, patch.blocks, (round == 0 ? 1.5f : tolerance) * variance);
        const bool usable = variance > 1e-30f && variance < 1e30f;
        known[pixel] = usable ? 1 : 0;
        logSigmas[pixel] = usable ? math::logf(variance) / 2 : 0;
      });
}

constexpr int SURFACE_TERMS = 6;
using Surface = Tuple<f64, SURFACE_TERMS>;

// 1, x, y, x², xy and y², with x and y from −1 to 1.
ISOBIT_HD inline Surface termsAt(const Patch& patch, Index pixel) {
  const f64 x = f64(2 * (pixel % patch.width) + 1) / patch.width - 1,
            y = f64(2 * (pixel / patch.width) + 1) / patch.rows - 1;
  return {1, x, y, x * x, x * y, y * y};
}

// The χ² that the five terms after the first must explain.
constexpr f64 SURFACE_CHI2 = 30;

// The logarithm of a Gaussian primary beam is a quadratic surface, which follows it to the very edge of the field.
// Where that is not significant, the surface is level. `variance` is that of a pixel, allowing for its neighbours'.
Surface fitSurface(const Patch& patch, Span<f32> logSigmas, Span<f32> known, f64 variance) {
  // The normal equations, a row at a time, each with its right side.
  using Row = Tuple<f64, SURFACE_TERMS + 1>;
  Row rows[SURFACE_TERMS];
  const Index stride = patch.area() / 50000 * 2 + 1;
  for (int i = 0; i < SURFACE_TERMS; ++i)
    rows[i] = orderedSum<Row>(
        divideUp(patch.area(), stride), ISOBIT_KERNEL(Index n) {
          const Surface terms = termsAt(patch, n * stride);
          const f64 weight = known[n * stride] * terms[i];
          Row row;
          for (int j = 0; j < SURFACE_TERMS; ++j) row[j] = weight * terms[j];
          row[SURFACE_TERMS] = weight * logSigmas[n * stride];
          return row;
        });
  const f64 count = rows[0][0], mean = rows[0][SURFACE_TERMS] / greater(count, 1.0);
  f64 explained = 0;
  for (int i = 0; i < SURFACE_TERMS; ++i) {
    if (!(rows[i][i] > 1e-9 * count)) return {mean};
    if (i > 0) explained += square(rows[i][SURFACE_TERMS]) / rows[i][i];
    for (int j = i + 1; j < SURFACE_TERMS; ++j) {
      const f64 factor = rows[j][i] / rows[i][i];
      for (int k = i; k <= SURFACE_TERMS; ++k) rows[j][k] -= factor * rows[i][k];
    }
  }
  if (explained * f64(stride) < SURFACE_CHI2 * variance) return {mean};
  Surface surface{};
  for (int i = SURFACE_TERMS - 1; i >= 0; --i) {
    f64 rest = rows[i][SURFACE_TERMS];
    for (int j = i + 1; j < SURFACE_TERMS; ++j) rest -= rows[i][j] * surface[j];
    surface[i] = rest / rows[i][i];
  }
  return surface;
}

// The noise map follows the pixels' own noise on these scales, in units of the finest.
constexpr f64 MAP_SCALES[] = {8, 4, 2, 1};
// A change of the map must be this many standard errors, so that even noise gives an even map.
constexpr f64 MAP_SIGNIFICANCE = 3;

// 1/σ of each pixel. The map of ln σ starts as a surface, and from wide scales to narrow ones takes up what is
// significant of the smoothed residual. Two rounds on each scale follow a steep rise, where one would lag.
void mapNoise(const Patch& patch, const calls::CubesPixelModel& call, Span<f32> gains) {
  const Index area = patch.area();
  const Buffer<f32> logBuffer(area), knownBuffer(area), coverBuffer(area), residualBuffer(area), smoothBuffer(area);
  const Span<f32> logSigmas = logBuffer.span(), known = knownBuffer.span(), cover = coverBuffer.span(),
                  residual = residualBuffer.span(), smooth = smoothBuffer.span(), map = gains;
  measurePixels(patch, call.robust, logSigmas, known);
  // One pixel's ln σ has a variance of about 1/channels, and is shared over half a beam's area.
  const Surface surface = fitSurface(patch, logSigmas, known, greater(0.57 * square(call.beam), 1.0) / patch.channels);
  parallelFor(
      area, ISOBIT_KERNEL(Index i) {
        const Surface terms = termsAt(patch, i);
        f64 value = 0;
        for (int k = 0; k < SURFACE_TERMS; ++k) value += surface[k] * terms[k];
        map[i] = f32(value);
      });
  for (const f64 scale : MAP_SCALES) {
    const f64 fwhm = scale * call.finest;
    const Buffer<f32> taps = gaussianTaps(fwhm);
    const f64 independent = 1 + 4 * square(fwhm / call.beam);
    const f32 least = f32(square(MAP_SIGNIFICANCE) / patch.channels / independent);
    convolvePlane(patch, taps.span(), known, cover);
    for (int round = 0; round < 2; ++round) {
      parallelFor(
          area, ISOBIT_KERNEL(Index i) { residual[i] = known[i] * (logSigmas[i] - map[i]); });
      convolvePlane(patch, taps.span(), residual, smooth);
      parallelFor(
          area, ISOBIT_KERNEL(Index i) {
            if (!(cover[i] > 1e-6f)) return;
            const f32 change = smooth[i] / cover[i], significance = square(change) * cover[i];
            if (significance > least) map[i] += change * (1 - square(least / significance));
          });
    }
  }
  parallelFor(
      area, ISOBIT_KERNEL(Index i) { gains[i] = math::expf(-clamp(map[i], -40.0f, 40.0f)); });
}

// A plane for each block. The precisions are right but for one factor.
struct BlockPlanes {
  Span<f32> means, precisions;
};

// The factor on the blocks' variances, from the differences of neighbouring blocks, without those beyond 3σ.
f64 varianceFactor(const Patch& patch, BlockPlanes planes) {
  const Index area = patch.area(), pairs = area * (patch.blocks - 1), stride = pairs / 100000 * 2 + 1;
  f64 factor = 1e30;
  for (int round = 0; round < 5; ++round) {
    const f64 limit = OUTLYING_CHI2 * factor;
    const auto sums = orderedSum<Tuple<f64, 2>>(
        pairs / stride, ISOBIT_KERNEL(Index n) {
          const Index i = n * stride;
          const f64 a = planes.precisions[i], b = planes.precisions[i + area];
          const f64 chi2 = a > 0 && b > 0 ? square(f64(planes.means[i] - planes.means[i + area])) * a * b / (a + b) : 0;
          return chi2 > 0 && chi2 < limit ? Tuple<f64, 2>{1, chi2} : Tuple<f64, 2>{};
        });
    // The cut takes 2.7% off a Gaussian's variance.
    factor = sums[0] > 0 ? sums[1] / sums[0] / 0.973 : 1;
  }
  return factor;
}

ISOBIT_HD inline BlockSpectrum blockSpectrumAt(const Patch& patch, BlockPlanes planes, f32 perFactor, Index pixel) {
  BlockSpectrum blocks;
  for (i32 k = 0; k < patch.blocks; ++k) {
    const f32 precision = planes.precisions[k * patch.area() + pixel] * perFactor;
    if (!(precision > 0)) continue;
    blocks.place[blocks.count] = patch.placeOf(k);
    blocks.mean[blocks.count] = planes.means[k * patch.area() + pixel];
    blocks.precision[blocks.count++] = precision;
  }
  return blocks;
}

// Fits the pixels within `reach` of one that has a continuum, which covers a source's faint skirt. Adds the fits to
// `terms`, and takes them off the means. No other pixel is touched, as a fit there would only add noise.
// Smoothing spreads a wide line over its surroundings as if it were a continuum, so `isSmoothed` spares those.
void takeContinuum(const Patch& patch, BlockPlanes planes, f64 reach, bool isSmoothed, Span<f32> terms) {
  const Index area = patch.area();
  const f32 perFactor = f32(1 / varianceFactor(patch, planes));
  const Buffer<f32> seedBuffer(area), nearBuffer(area), sparedBuffer(area),
      taps(std::vector<f32>(2 * i32(reach + 0.5) + 1, 1.0f));
  const Span<f32> seeds = seedBuffer.span(), near = nearBuffer.span(), spared = zeroed(sparedBuffer.span());
  if (isSmoothed) {
    parallelFor(
        area, ISOBIT_KERNEL(Index i) { seeds[i] = hasWideLine(blockSpectrumAt(patch, planes, perFactor, i)) ? 1 : 0; },
        255);
    convolvePlane(patch, taps.span(), seeds, spared);
  }
  parallelFor(
      area,
      ISOBIT_KERNEL(Index i) {
        seeds[i] = spared[i] == 0 && hasContinuum(blockSpectrumAt(patch, planes, perFactor, i)) ? 1 : 0;
      },
      255);
  convolvePlane(patch, taps.span(), seeds, near);
  parallelFor(
      area,
      ISOBIT_KERNEL(Index i) {
        if (near[i] == 0 || spared[i] > 0) return;
        const BlockSpectrum blocks = blockSpectrumAt(patch, planes, perFactor, i);
        if (blocks.count < FEWEST_BLOCKS) return;
        const Polynomial fit = continuumOf(blocks);
        terms[3 * i] += f32(fit.level);
        terms[3 * i + 1] += f32(fit.slope);
        terms[3 * i + 2] += f32(fit.curvature);
        for (i32 k = 0; k < patch.blocks; ++k)
          if (planes.precisions[k * area + i] > 0) planes.means[k * area + i] -= f32(fit.at(patch.placeOf(k)));
      },
      255);
}

// Averages each block's means over the sky. Near an edge, fewer pixels make the average less precise.
void smoothBlocks(const Patch& patch, BlockPlanes planes, f64 fwhm) {
  const Index area = patch.area();
  const Buffer<f32> taps = gaussianTaps(fwhm), knownBuffer(area), coverBuffer(area), smoothBuffer(area);
  const Span<f32> known = knownBuffer.span(), cover = coverBuffer.span(), smooth = smoothBuffer.span();
  const i32 blocks = patch.blocks;
  parallelFor(
      area, ISOBIT_KERNEL(Index i) {
        f32 total = 0;
        for (i32 k = 0; k < blocks; ++k) total += planes.precisions[k * area + i];
        known[i] = total > 0 ? 1 : 0;
      });
  convolvePlane(patch, taps.span(), known, cover);
  for (i32 k = 0; k < blocks; ++k) {
    const Span<f32> means = planes.means.slice(k * area, area), precisions = planes.precisions.slice(k * area, area);
    convolvePlane(patch, taps.span(), means, smooth);
    parallelFor(
        area, ISOBIT_KERNEL(Index i) {
          means[i] = precisions[i] > 0 ? smooth[i] / cover[i] : 0;
          precisions[i] *= cover[i];
        });
  }
}

// In beams: the scale of a continuum that is too faint for one pixel to show.
constexpr f64 DIFFUSE_SCALE = 3;

// Three terms a pixel, first of compact sources and then of what is diffuse.
void mapContinuum(const Patch& patch, f64 beam, Span<f32> gains, Span<f32> terms) {
  const Index area = patch.area();
  const Buffer<f32> meanBuffer(area * patch.blocks), precisionBuffer(area * patch.blocks);
  const BlockPlanes planes{meanBuffer.span(), precisionBuffer.span()};
  parallelFor(
      area, ISOBIT_KERNEL(Index i) {
        for (i32 k = 0; k < patch.blocks; ++k) {
          const f32 weight = patch.sum(i, k, WEIGHTS);
          planes.means[k * area + i] = weight > 0 ? patch.sum(i, k, WEIGHTED_VALUES) / weight : 0;
          planes.precisions[k * area + i] = weight * square(gains[i]);
        }
      });
  takeContinuum(patch, planes, beam, false, terms);
  smoothBlocks(patch, planes, DIFFUSE_SCALE * beam);
  takeContinuum(patch, planes, DIFFUSE_SCALE * beam, true, terms);
}

// From block sums: each pixel's gain, and the rising places of the pixels that have a continuum, with its terms.
void pixelModel(const calls::CubesPixelModel& call) {
  const Triple size = tripleOf(call.size);
  const i32 blocks = i32(call.blocks);
  const Patch patch{size.x, size.y, blocks, size.z, call.sums(i64(size.y) * blocks * BLOCK_SUMS * size.x)};
  const Index area = patch.area();
  require(size.z >= blocks && area < INT32_MAX / 3, "the blocks are too many, or the patch is too large");
  const auto gains = call.makeGains(area);
  const Buffer<f32> termBuffer(3 * area);
  const Buffer<i32> rankBuffer(area + 1);
  const Span<f32> all = zeroed(termBuffer.span());
  const Span<i32> ranks = zeroed(rankBuffer.span());
  if (area > 0) mapNoise(patch, call, gains);
  if (area > 0 && call.continuum && blocks >= FEWEST_BLOCKS) mapContinuum(patch, call.beam, gains, all);
  parallelFor(
      area, ISOBIT_KERNEL(Index i) { ranks[i] = all[3 * i] != 0; });
  const i32 count = exclusiveScan(ranks);
  const auto places = call.makePlaces(count);
  const auto terms = call.makeTerms(i64(3) * count);
  parallelFor(
      area, ISOBIT_KERNEL(Index i) {
        if (ranks[i] == ranks[i + 1]) return;
        places[ranks[i]] = i32(i);
        for (int k = 0; k < 3; ++k) terms[3 * Index(ranks[i]) + k] = all[3 * i + k];
      });
}
ISOBIT_ENGINE(pixelModel);

}  // namespace
}  // namespace isobit::cubes
