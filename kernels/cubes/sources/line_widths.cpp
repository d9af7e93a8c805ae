// The widths of a line at 20% and 50% of its peak, and their errors. Noise raises a spectrum's peak and crosses its
// levels early, so unless the line is strong they are the mean and the scatter over the profiles that it may have.
#include "cubes/sources/line_posterior.hpp"
#include "cubes/sources/mask_noise.hpp"

namespace isobit::cubes {
namespace {

constexpr f64 WIDTH_LEVELS[] = {0.2, 0.5};
// With this S/N in its peak channel, a spectrum's own crossings are as good as a profile's, and assume no shape.
constexpr f64 STRONG_PEAK = 60;
constexpr i32 FEWEST_CHANNELS = 5;
// They give a width to about a seventh of its error.
constexpr int DRAWS = 300;

// With its line upwards. A channel whose σ is 0 lies outside the mask.
struct NoisySpectrum {
  Numbers values, sigmas, correlations;
};

// In channels.
struct Width {
  f64 centre, centreError, width, error;
};

// The outermost crossings of a share of the peak.
template <class T>
std::array<f64, 2> crossings(const std::vector<T>& values, f64 share) {
  const f64 level = share * *std::max_element(values.begin(), values.end());
  if (!(level > 0)) return {};
  const i32 length = i32(values.size());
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
  const auto edges = crossings(values, share);
  const std::size_t peak = std::max_element(values.begin(), values.end()) - values.begin();
  Numbers gradient(values.size());
  for (const f64 edge : edges) {
    if (values.size() < 2) break;
    const i32 below = clamp(floorToInt(edge), 0, i32(values.size()) - 2);
    const f64 perValue = 1 / std::fabs(values[below + 1] - values[below]);
    gradient[below] += (below + 1 - edge) * perValue;
    gradient[below + 1] += (edge - below) * perValue;
    gradient[peak] -= share * perValue;
  }
  for (std::size_t k = 0; k < values.size(); ++k) gradient[k] *= line.sigmas[k];
  const f64 error = std::sqrt(varianceOfSum(gradient, line.correlations));
  return {(edges[0] + edges[1]) / 2, error / 2, edges[1] - edges[0], error};
}

// The centre and the width that the chain starts from, by the channels between which the middle half of the flux lies.
std::array<f32, 2> guessedLine(const Numbers& values) {
  f64 positive = 0, running = 0;
  for (const f64 value : values) positive += greater(0.0, value);
  f32 low = 0, high = 0;
  for (const f64 value : values) {
    running += greater(0.0, value);
    low += running < 0.25 * positive;
    high += running < 0.75 * positive;
  }
  return {greater(0.5f, (low + high) / 2), greater(1.5f, 1.5f * (high - low))};
}

std::array<Width, 2> sampledWidths(const NoisySpectrum& line, f64 total, f64 noise) {
  const auto [centre, width] = guessedLine(line.values);
  // Correlated channels count as independent ones with more noise.
  const f64 inflation = std::sqrt(lesser(sharedOver(line.correlations), f64(width)));
  std::vector<f32> values, sigmas;
  for (const f64 value : line.values) values.push_back(f32(value / total));
  // The mask ends where it finds no more flux, so the channels beyond it count as zeros with the usual noise.
  for (const f64 sigma : line.sigmas) sigmas.push_back(f32(inflation * (sigma > 0 ? sigma : noise) / total));
  LinePosterior posterior(values, sigmas, centre, width);
  std::array<Width, 2> means{};
  for (int draw = 0; draw < DRAWS; ++draw) {
    const std::vector<f32>& profile = posterior.draw();
    for (int n = 0; n < 2; ++n) {
      const auto [low, high] = crossings(profile, WIDTH_LEVELS[n]);
      means[n].centre += (low + high) / 2 / DRAWS;
      means[n].centreError += square((low + high) / 2) / DRAWS;
      means[n].width += (high - low) / DRAWS;
      means[n].error += square(high - low) / DRAWS;
    }
  }
  for (Width& each : means) {
    each.centreError = std::sqrt(greater(0.0, each.centreError - square(each.centre)));
    each.error = std::sqrt(greater(0.0, each.error - square(each.width)));
  }
  return means;
}

std::array<Width, 2> widthsOf(const NoisySpectrum& line) {
  f64 total = 0, power = 0;
  i32 channels = 0;
  for (std::size_t k = 0; k < line.values.size(); ++k) {
    total += line.values[k];
    power += square(line.sigmas[k]);
    channels += line.sigmas[k] > 0;
  }
  const f64 peak = *std::max_element(line.values.begin(), line.values.end());
  const f64 noise = std::sqrt(power / channels);
  if (channels >= FEWEST_CHANNELS && total > 0 && peak <= STRONG_PEAK * noise) return sampledWidths(line, total, noise);
  return {directWidth(line, WIDTH_LEVELS[0]), directWidth(line, WIDTH_LEVELS[1])};
}

void lineWidths(const calls::CubesLineWidths& call) {
  const auto values = call.values();
  require(values.size > 0 && values.size <= MAX_SIDE && !call.band.empty(), "the spectrum is empty or too long");
  const auto [wide, narrow] = widthsOf({toHost(values), toHost(call.sigmas(values.size)), call.band});
  call.setCentres({wide.centre, narrow.centre});
  call.setCentreErrors({wide.centreError, narrow.centreError});
  call.setWidths({wide.width, narrow.width});
  call.setErrors({wide.error, narrow.error});
}
ISOBIT_ENGINE(lineWidths);

}  // namespace
}  // namespace isobit::cubes
