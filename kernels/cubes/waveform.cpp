// Fits one shape along the band to each pixel of a box, by weighted least squares. Float32.
#include <algorithm>

#include "calls/cubes.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {
namespace {

// A channel whose most significant voxel has this many times the usual S/N holds another source.
constexpr f32 OTHER_SOURCE = 2.5f;

// The highest squared S/N of each channel.
std::vector<f32> channelPeaks(Span<const f32> signal, Span<const f32> precision, i32 area, i32 depth) {
  const Buffer<f32> buffer(depth);
  const Span<f32> peaks = buffer.span();
  forEachTeam(
      depth, 0, ISOBIT_KERNEL(Team & team, Index z) {
        // The bits of floats that are not negative have their order, and a maximum of integers vectorises.
        const i32 peak = team.reduce(
            area, 0,
            [&](i32 i) {
              const f32 squared = square(signal[z * area + i]) / precision[z * area + i];
              return squared > 0 ? bitCast<i32>(squared) : 0;
            },
            [](i32 a, i32 b) { return greater(a, b); });
        team.once([&] { peaks[z] = bitCast<f32>(peak); });
      });
  return toHost(peaks);
}

// A source beside the sight hardly shows in its spectrum, but would spoil the fits of its own pixels.
std::vector<f32> withoutSources(std::vector<f32> waveform, const std::vector<f32>& peaks) {
  std::vector<f32> used;
  for (std::size_t z = 0; z < peaks.size(); ++z)
    if (waveform[z] != 0) used.push_back(peaks[z]);
  std::sort(used.begin(), used.end());
  for (std::size_t z = 0; z < peaks.size() && !used.empty(); ++z)
    if (peaks[z] > square(OTHER_SOURCE) * used[used.size() / 2]) waveform[z] = 0;
  return waveform;
}

void fitWaveform(const calls::CubesFitWaveform& call) {
  const Triple size = tripleOf(call.size);
  const auto signal = call.signal(), precision = call.precision(signal.size);
  require(signal.size >= volume(size) && i64(size.x) * size.y <= INT32_MAX, "the box is not within the signal");
  const i32 area = size.x * size.y;
  const Buffer<f32> buffer(
      withoutSources(toHost(call.waveform(size.z)), channelPeaks(signal, precision, area, size.z)));
  const Span<f32> waveform = buffer.span(), amplitudes = call.makeAmplitudes(area);
  constexpr i32 PIECE = 64;
  forEachTeam(
      divideUp(area, PIECE), 2 * Team::room<f32>(PIECE), ISOBIT_KERNEL(Team & team, Index piece) {
        const i32 first = i32(piece) * PIECE, length = lesser(i32(PIECE), area - first);
        f32* __restrict const projected = team.scratch<f32>(PIECE);
        f32* __restrict const power = team.scratch<f32>(PIECE);
        team.forEach(length, [=](i32 i) { projected[i] = power[i] = 0; });
        for (Index z = 0; z < size.z; ++z) {
          const f32 weight = waveform[z];
          const f32 *const values = &signal[z * area + first], *const precisions = &precision[z * area + first];
          team.forEach(length, [=](i32 i) {
            projected[i] += weight * values[i];
            power[i] += weight * weight * precisions[i];
          });
        }
        team.forEach(length, [=](i32 i) { amplitudes[first + i] = power[i] > 0 ? projected[i] / power[i] : 0; });
      });
}
ISOBIT_ENGINE(fitWaveform);

}  // namespace
}  // namespace isobit::cubes
