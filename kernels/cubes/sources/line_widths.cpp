// The widths of lines at 20% and 50% of their peaks, and their errors. Noise raises a spectrum's peak and crosses its
// levels early, so unless a line is strong they are the mean and the scatter over the profiles that it may have.
#include "cubes/sources/line_posterior.hpp"
#include "cubes/sources/mask_noise.hpp"

namespace isobit::cubes {
namespace {

// With this S/N in its peak channel, a spectrum's own crossings are as good as a profile's, and assume no shape.
constexpr f64 STRONG_PEAK = 60;
constexpr i32 FEWEST_CHANNELS = 5;
// They give a width to about a sixth of its error.
constexpr int DRAWS = 250;

// With its line upwards. A channel whose σ is 0 lies outside the mask.
struct NoisySpectrum {
  Numbers values, sigmas, correlations;
};

// In channels.
struct Width {
  f64 centre, centreError, width, error;
};
using Widths = Tuple<Width, 2>;

ISOBIT_HD f64 shareOfPeak(int level) { return level == 0 ? 0.2 : 0.5; }

// The outermost crossings of a level, which some value reaches if it is above zero.
template <class T>
ISOBIT_HD Tuple<f64, 2> crossings(const T* values, i32 length, f64 level) {
  if (!(level > 0)) return {};
  i32 first = 0, last = length - 1;
  while (!(values[first] >= level)) ++first;
  while (!(values[last] >= level)) --last;
  const auto beyond = [&](i32 inside, i32 outside) {
    return outside >= 0 && outside < length ? (values[inside] - level) / (values[inside] - values[outside]) : 0;
  };
  return {first - beyond(first, first - 1), last + beyond(last, last + 1)};
}

// From the spectrum itself, with the errors that its slopes at the crossings give.
Width directWidth(const NoisySpectrum& line, f64 share) {
  const Numbers& values = line.values;
  const i32 length = i32(values.size()), peak = i32(std::max_element(values.begin(), values.end()) - values.begin());
  const auto edges = crossings(values.data(), length, share * values[peak]);
  Numbers gradient(length);
  for (int side = 0; side < 2 && length > 1; ++side) {
    const i32 below = clamp(floorToInt(edges[side]), 0, length - 2);
    const f64 perValue = 1 / std::fabs(values[below + 1] - values[below]);
    gradient[below] += (below + 1 - edges[side]) * perValue;
    gradient[below + 1] += (edges[side] - below) * perValue;
    gradient[peak] -= share * perValue;
  }
  for (i32 k = 0; k < length; ++k) gradient[k] *= line.sigmas[k];
  const f64 error = std::sqrt(varianceOfSum(gradient, line.correlations));
  return {(edges[0] + edges[1]) / 2, error / 2, edges[1] - edges[0], error};
}

ISOBIT_DEVICE Widths sampledWidths(const Team& team, const NoisyLine& line) {
  LinePosterior posterior(team, line);
  // The errors first hold the means of the squares.
  Widths means{};
  for (int draw = 0; draw < DRAWS; ++draw) {
    posterior.draw();
    const f32 peak = team.reduce(
        line.length, 0.0f, [&](i32 k) { return line.profile[k]; }, [](f32 a, f32 b) { return greater(a, b); });
    for (int level = 0; level < 2; ++level) {
      const auto edges = crossings(line.profile, line.length, shareOfPeak(level) * peak);
      const f64 centre = (edges[0] + edges[1]) / 2, width = edges[1] - edges[0];
      means[level].centre += centre / DRAWS;
      means[level].centreError += square(centre) / DRAWS;
      means[level].width += width / DRAWS;
      means[level].error += square(width) / DRAWS;
    }
  }
  for (Width& each : means.values) {
    each.centreError = std::sqrt(greater(0.0, each.centreError - square(each.centre)));
    each.error = std::sqrt(greater(0.0, each.error - square(each.width)));
  }
  return means;
}

// The lines that are to be sampled, end to end.
class Chains {
 public:
  // Takes a line if it is faint enough, and gives whether it did. `number` is its place among all the call's lines.
  bool add(const NoisySpectrum& line, i32 number) {
    f64 total = 0, power = 0, peak = 0;
    i32 channels = 0;
    for (std::size_t k = 0; k < line.values.size(); ++k) {
      total += line.values[k];
      power += square(line.sigmas[k]);
      peak = greater(peak, line.values[k]);
      channels += line.sigmas[k] > 0;
    }
    const f64 noise = std::sqrt(power / channels);
    if (!(channels >= FEWEST_CHANNELS && total > 0 && peak <= STRONG_PEAK * noise)) return false;
    const Chain chain = startOf(line.values, number);
    chains_.push_back(chain);
    // Correlated channels count as independent ones with more noise.
    const f64 shared = lesser(sharedOver(line.correlations), f64(chain.width));
    for (std::size_t k = 0; k < line.values.size(); ++k) {
      values_.push_back(f32(line.values[k] / total));
      // The mask ends where it finds no more flux, so the channels beyond it count as zeros with the usual noise.
      precisions_.push_back(f32(square(total / (line.sigmas[k] > 0 ? line.sigmas[k] : noise)) / shared));
    }
    values_.resize(chain.first + chain.length);
    precisions_.resize(values_.size());
    return true;
  }

  void run(Span<Widths> widths) const {
    const Buffer<Chain> chainBuffer(chains_);
    const Buffer<f32> valueBuffer(values_), precisionBuffer(precisions_), roomBuffer(2 * i64(values_.size()));
    const Span<Chain> chains = chainBuffer.span();
    const Span<f32> values = valueBuffer.span(), precisions = precisionBuffer.span(), room = roomBuffer.span();
    forEachTeam(
        chains.size, 0, ISOBIT_KERNEL(Team & team, Index n) {
          const Chain chain = chains[n];
          const Widths found =
              sampledWidths(team, {&values[chain.first], &precisions[chain.first], &room[chain.first],
                                   &room[values.size + chain.first], chain.length, chain.centre, chain.width});
          team.once([&] { widths[chain.number] = found; });
        });
  }

  struct Chain {
    i32 number, first, length;
    f32 centre, width;
  };

 private:
  // The guess is from the channels between which the middle half of the flux lies. The length is of whole vectors.
  Chain startOf(const Numbers& values, i32 number) const {
    f64 positive = 0, running = 0;
    for (const f64 value : values) positive += greater(0.0, value);
    f32 low = 0, high = 0;
    for (const f64 value : values) {
      running += greater(0.0, value);
      low += running < 0.25 * positive;
      high += running < 0.75 * positive;
    }
    return {number, i32(values_.size()), 4 * i32(divideUp(values.size(), 4)), greater(0.5f, (low + high) / 2),
            greater(1.5f, 1.5f * (high - low))};
  }

  std::vector<Chain> chains_;
  std::vector<f32> values_, precisions_;
};

void lineWidths(const calls::CubesLineWidths& call) {
  const Numbers values = toHost(call.values()), sigmas = toHost(call.sigmas(i64(values.size())));
  require(values.size() < (1 << 28), "the spectra are too long");
  std::vector<Widths> direct(call.lines.size());
  Chains chains;
  i64 first = 0;
  for (i32 n = 0; n < i32(direct.size()); ++n) {
    const i64 end = first + inRange(call.lines[n].channels, 1, i64(values.size()) - first);
    const NoisySpectrum line{{values.begin() + first, values.begin() + end},
                             {sigmas.begin() + first, sigmas.begin() + end},
                             call.lines[n].band};
    if (!chains.add(line, n)) direct[n] = {directWidth(line, shareOfPeak(0)), directWidth(line, shareOfPeak(1))};
    first = end;
  }
  const auto widths = call.makeWidths(i64(direct.size() * sizeof(Widths) / sizeof(f64)));
  send(widths, direct);
  chains.run({reinterpret_cast<Widths*>(widths.data), Index(direct.size())});
}
ISOBIT_ENGINE(lineWidths);

}  // namespace
}  // namespace isobit::cubes
