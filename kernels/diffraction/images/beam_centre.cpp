// The beam centre as the image's centre of symmetry. Each candidate's score is the correlation of the image with itself
// turned about that point, over the pixels that both have (Padfield 2012, IEEE Trans. Image Process. 21, 2706), and
// four convolutions give it for all at once. The transforms only propose: every candidate within their error of the
// best is scored again in integers, so the result is exact.
#include <bit>
#include <cmath>

#include "calls/diffraction/images/ring.hpp"
#include "core/fft.hpp"
#include "core/primitives.hpp"
#include "diffraction/images/preprocess.hpp"

namespace isobit::images {
namespace {

// Up to this size and with values up to MAX_VALUE, the overlaps come out of the transforms exact when rounded.
constexpr i32 MAX_GRID_SIDE = calls::MAX_SYMMETRY_SIDE, MAX_VALUE = calls::MAX_SYMMETRY_VALUE;
// A convolution's error, relative to the product of its factors' norms: 3·log₂ N float32 roundings, and some to spare.
constexpr f64 TRANSFORM_ERROR = 4e-6;
constexpr f64 LOWEST_SCORE = 0.1;
// In half pixels, about a peak that has been found.
constexpr i32 PEAK_RADIUS = 12;

// Over the pairs of usable pixels a and b that face each other: their number, Σa, Σa² and Σab.
using Overlap = Tuple<f64, 4>;

struct Scorer {
  f64 fewestPairs, varianceFloor;
  Overlap errors;

  // The floor keeps a featureless overlap from scoring by chance.
  ISOBIT_HD f64 spread(const Overlap& sums) const {
    return sums[2] - sums[1] * sums[1] / sums[0] + varianceFloor * sums[0];
  }
  ISOBIT_HD f64 score(const Overlap& sums) const {
    return sums[0] < fewestPairs ? -2 : (sums[3] - sums[1] * sums[1] / sums[0]) / spread(sums);
  }
  ISOBIT_HD f64 error(const Overlap& sums) const {
    return sums[0] < fewestPairs ? 0 : 2 * (errors[2] + errors[3] + 4 * MAX_VALUE * errors[1]) / spread(sums);
  }
};

struct Grid {
  Span<const i32> values;
  i32 width, height, side;

  ISOBIT_HD bool usable(Index place) const { return values[place] >= -MAX_VALUE && values[place] <= MAX_VALUE; }
};

// The four sums for every candidate, a plane of side² each. Candidate (x, y) pairs pixels whose indices add up to that.
Buffer<f32> convolve(Grid grid) {
  const Index plane = Index(grid.side) * grid.side;
  const FftShape forward{{grid.side, grid.side}, 3}, backward{{grid.side, grid.side}, 4};
  Buffer<f32> realBuffer(4 * plane);
  const Buffer<Complex> factorBuffer(forward.spectrumSize()), productBuffer(backward.spectrumSize());
  const auto real = zeroed(realBuffer.span());
  const auto factors = factorBuffer.span(), products = productBuffer.span();
  parallelFor(
      grid.values.size, ISOBIT_KERNEL(Index place) {
        if (!grid.usable(place)) return;
        const Index at = place / grid.width * grid.side + place % grid.width;
        real[at] = 1;
        real[plane + at] = f32(grid.values[place]);
        real[2 * plane + at] = f32(square(grid.values[place]));
      });
  proposingFft(forward, real.slice(0, 3 * plane), factors);
  const Index spectrum = factors.size / 3;
  parallelFor(
      products.size, ISOBIT_KERNEL(Index i) {
        const bool crossed = i >= 3 * spectrum;
        const Complex a = factors[crossed ? i - 2 * spectrum : i], b = factors[i % spectrum + (crossed ? spectrum : 0)];
        products[i] = {(a.re * b.re - a.im * b.im) / f32(plane), (a.re * b.im + a.im * b.re) / f32(plane)};
      });
  inverseProposingFft(backward, products, real);
  return realBuffer;
}

struct Peak {
  i64 place = -1;
  f64 score = LOWEST_SCORE;
};

// The best candidate that is not near one that was taken; the first of equals.
Peak bestPeak(Grid grid, Scorer scorer, Span<const f32> sums, Span<const i32> taken) {
  const Index plane = sums.size / 4;
  const auto bounds = [=] ISOBIT_HD(Index i) {
    for (Index k = 0; k < taken.size; ++k)
      if (square(i % grid.side - taken[k] % grid.side) + square(i / grid.side - taken[k] / grid.side) <=
          square(PEAK_RADIUS))
        return Tuple<f64, 2>{{-2, -2}};
    const Overlap near{{std::floor(sums[i] + 0.5), sums[plane + i], sums[2 * plane + i], sums[3 * plane + i]}};
    return Tuple<f64, 2>{{scorer.score(near) - scorer.error(near), scorer.score(near) + scorer.error(near)}};
  };
  const Buffer<u64> cutBuffer(std::vector<u64>{sortKey(LOWEST_SCORE)});
  const Buffer<i32> rankBuffer(plane + 1);
  const auto cut = cutBuffer.span();
  const auto ranks = zeroed(rankBuffer.span());
  parallelFor(
      plane, ISOBIT_KERNEL(Index i) {
        if (const u64 key = sortKey(bounds(i)[0]); key > atomic::load(cut[0])) atomic::max(cut[0], key);
      });
  parallelFor(
      plane, ISOBIT_KERNEL(Index i) { ranks[i] = sortKey(bounds(i)[1]) >= cut[0]; });
  const Buffer<Peak> listBuffer(exclusiveScan(ranks));
  const auto list = listBuffer.span();
  parallelFor(
      plane, ISOBIT_KERNEL(Index i) {
        if (ranks[i + 1] > ranks[i]) list[ranks[i]].place = i32(i);
      });
  forEachTeam(
      list.size, 0, ISOBIT_KERNEL(Team & team, Index n) {
        const i32 x = i32(list[n].place) % grid.side, y = i32(list[n].place) / grid.side;
        // A pixel's square is at most 2¹⁴ and there are at most 2¹⁶.
        using Sums = Tuple<i32, 4>;
        const i32 left = greater(x - grid.width + 1, 0), right = lesser(x + 1, grid.width);
        Sums exact{};
        for (i32 j = greater(y - grid.height + 1, 0); j < lesser(y + 1, grid.height); ++j)
          exact = exact + team.total(right - left, [&](i32 i) {
            const Index a = j * grid.width + left + i, b = (y - j) * grid.width + x - left - i;
            return grid.usable(a) && grid.usable(b)
                       ? Sums{{1, grid.values[a], square(grid.values[a]), grid.values[a] * grid.values[b]}}
                       : Sums{};
          });
        team.once([&] {
          list[n].score = scorer.score({{f64(exact[0]), f64(exact[1]), f64(exact[2]), f64(exact[3])}});
        });
      });
  Peak best;
  for (const Peak& peak : toHost(list))
    if (peak.score > best.score) best = peak;
  return best;
}

// Values beyond ±127 are masked. Gives x, y and the score of up to `peaks` centres, the best first.
void symmetryCentres(const calls::ImagesSymmetryCentres& call) {
  const i32 width = i32(call.width), height = i32(call.height);
  const Grid grid{call.values(width * height), width, height, i32(std::bit_ceil(u32(2 * greater(width, height))))};
  // The squared norms of the mask, the values and their squares.
  const auto norms = orderedSum<Tuple<i64, 3>>(grid.values.size, [=] ISOBIT_DEVICE(Index i) -> Tuple<i64, 3> {
    const i64 value = grid.values[i];
    return grid.usable(i) ? Tuple<i64, 3>{{1, value * value, square(value * value)}} : Tuple<i64, 3>{};
  });
  const auto error = [&](int a, int b) { return TRANSFORM_ERROR * std::sqrt(f64(norms[a]) * f64(norms[b])); };
  std::vector<f64> centres;
  if (norms[1] > 0) {
    const Scorer scorer{greater(16.0, 0.1 * f64(norms[0])),
                        0.05 * f64(norms[1]) / f64(norms[0]),
                        {{0, error(1, 0), error(2, 0), error(1, 1)}}};
    const Buffer<f32> sums = convolve(grid);
    std::vector<i32> taken;
    for (i64 left = call.peaks; left > 0; --left) {
      const Peak peak = bestPeak(grid, scorer, sums.span(), Buffer<i32>(taken).span());
      if (peak.place < 0) break;
      taken.push_back(i32(peak.place));
      centres.insert(centres.end(),
                     {0.5 * (peak.place % grid.side + 1), 0.5 * (peak.place / grid.side + 1), peak.score});
    }
  }
  call.setCentres(centres);
}
ISOBIT_ENGINE(symmetryCentres);

}  // namespace
}  // namespace isobit::images
