// The filter bank of the source finder, after Westerlund and Harris's Parallel Gaussian Source Finder. Float32.
#include "core/lanes.hpp"
#include "core/philox.hpp"
#include "core/primitives.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {
namespace {

// out[line·length + i] = Σ taps[k]·in[line·lineStride + i + offsets[k]], in order of k. With the zeros around a padded
// box, this one form is a pass along any axis, a pass that skips channels, or a general kernel.
void convolve(Call& call) {
  const auto in = call.input<f32>("values"), taps = call.input<f32>("taps");
  const auto offsets = call.input<i32>("offsets", taps.size);
  const i64 lines = call["lines"].integer(0, MAX_SIDE), length = call["length"].integer(0, INT32_MAX),
            lineStride = call["lineStride"].integer(0, INT32_MAX);
  require(length % LANE_MULTIPLE == 0 && lines * length <= INT32_MAX, "the lines are not whole lanes, or too long");
  const auto out = call.output<f32>("filtered", lines * length);
  if (out.size == 0) return;
  requireWithin(offsets, 0, in.size - (lines - 1) * lineStride - length + 1, "a tap is outside the values");
  // A strip of all the lines is done before the next, so that the lines that it shares stay in the cache.
  constexpr u32 STRIP = 256 / Lanes::COUNT;
  const u32 count = u32(lines), items = u32(length / Lanes::COUNT);
  require(i64(divideUp(items, STRIP)) * STRIP * count <= INT32_MAX, "the lines are too many");
  parallelFor(
      divideUp(items, STRIP) * STRIP * count, ISOBIT_KERNEL(Index task) {
        const u32 strip = u32(task) / STRIP, line = strip % count, item = strip / count * STRIP + u32(task) % STRIP;
        if (item >= items) return;
        const f32* const from = &in[Index(line * lineStride) + Index(item) * Lanes::COUNT];
        Lanes sum;
        for (i32 k = 0; k < i32(taps.size); ++k) sum.addScaled(taps[k], from + offsets[k]);
        sum.store(&out[Index(line * length) + Index(item) * Lanes::COUNT]);
      });
}
ISOBIT_ENGINE("cubes.convolve", convolve);

// Divides a weighted filter's output by its own standard deviation.
void normalise(Call& call) {
  const auto filtered = call.update<f32>("filtered");
  const auto variance = call.input<f32>("variance", filtered.size);
  parallelFor(
      filtered.size,
      ISOBIT_KERNEL(Index i) { filtered[i] = variance[i] > 0 ? filtered[i] / std::sqrt(variance[i]) : 0; });
}
ISOBIT_ENGINE("cubes.normalise", normalise);

// The number and the sum of squares of the values between −limit and 0, which emission does not reach. Rows are
// `pitch` long, of which columns `first` to `end` count.
void negativeNoise(Call& call) {
  const auto filtered = call.input<f32>("filtered");
  const Index pitch = Index(call["pitch"].integer(1, 2 * MAX_SIDE)), end = Index(call["end"].integer(0, pitch)),
              first = Index(call["first"].integer(0, end));
  const f32 limit = f32(call["limit"].number(0, 1e30));
  const auto sums = orderedSum<Tuple<f64, 2>>(
      filtered.size / pitch, ISOBIT_KERNEL(Index row) {
        i32 count = 0;
        f64 squares = 0;
        for (Index x = first; x < end; x += 3) {
          const f32 value = filtered[row * pitch + x];
          const i32 in = i32(value < 0) & i32(value > -limit);
          count += in;
          squares += in ? value * value : 0;
        }
        return Tuple<f64, 2>{f64(count), squares};
      });
  call.result("count", sums[0]);
  call.result("squares", sums[1]);
}
ISOBIT_ENGINE("cubes.negativeNoise", negativeNoise);

// Raises each voxel's signed score to ±√((value/sigma)² + bonus) where that reaches the threshold. A plane of the
// filter's output stands for `step` channels.
void threshold(Call& call) {
  const Triple size = tripleOf(call["size"], 0, MAX_SIDE);
  const i32 pitch = i32(call["pitch"].integer(size.x, 2 * MAX_SIDE)), step = i32(call["step"].integer(1, 1024));
  const Triple planes{size.x, size.y, i32(divideUp(size.z, step))};
  const auto filtered = call.input<f32>("filtered", volume({pitch, planes.y, planes.z}));
  const auto scores = call.update<f32>("scores", volume(size));
  const f64 sigma = call["sigma"].number(1e-30, 1e30), bonus = call["bonus"].number(-1e3, 1e3);
  const f32 cut = f32(sigma * std::sqrt(greater(square(call["threshold"].number(0, 1e6)) - bonus, 0.0)));
  forEachRow(
      planes, ISOBIT_KERNEL(Team & team, i32 y, i32 plane) {
        const f32* const row = &filtered[(Index(plane) * size.y + y) * pitch];
        if (team.total(size.x, [=](i32 x) { return i32(std::fabs(row[x]) > cut); }) == 0) return;
        team.forEach(size.x, [&](i32 x) {
          if (!(std::fabs(row[x]) > cut)) return;
          const f32 score = f32(std::sqrt(greater(square(row[x] / sigma) + bonus, 1e-6)));
          for (i32 z = plane * step; z < lesser((plane + 1) * step, size.z); ++z) {
            f32& best = scores[(Index(z) * size.y + y) * size.x + x];
            if (score > std::fabs(best)) best = row[x] < 0 ? -score : score;
          }
        });
      });
}
ISOBIT_ENGINE("cubes.threshold", threshold);

// The values of a filter's output that are beyond ±cut, in order, with their places in an array of `size`.
void findCandidates(Call& call) {
  const Triple size = tripleOf(call["size"], 0, MAX_SIDE);
  require(volume(size) <= INT32_MAX, "the box is too large");
  const i32 pitch = i32(call["pitch"].integer(size.x, 2 * MAX_SIDE));
  const auto filtered = call.input<f32>("filtered", volume({pitch, size.y, size.z}));
  const f32 cut = f32(call["cut"].number(0, 1e30));
  const Buffer<i32> startBuffer(i64(size.y) * size.z + 1);
  const Span<i32> starts = zeroed(startBuffer.span());
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const Index number = Index(z) * size.y + y;
        const f32* const row = &filtered[number * pitch];
        const i32 count = team.total(size.x, [=](i32 x) { return i32(std::fabs(row[x]) > cut); });
        team.once([&] { starts[number] = count; });
      });
  const i32 count = exclusiveScan(starts);
  const auto places = call.output<i32>("places", count);
  const auto values = call.output<f32>("values", count);
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const Index number = Index(z) * size.y + y;
        if (starts[number] == starts[number + 1]) return;
        const f32* const row = &filtered[number * pitch];
        team.compact(
            size.x, [&](i32 x) { return std::fabs(row[x]) > cut; },
            [&](i32 x, i32 rank) {
              places[starts[number] + rank] = i32(number * size.x + x);
              values[starts[number] + rank] = row[x];
            });
      });
}
ISOBIT_ENGINE("cubes.candidates", findCandidates);

// A score to half a unit, up to 8.
ISOBIT_HD i32 levelOf(f32 score) { return i32(2 * clamp(score, -8.0f, 8.0f)) + (score > 0) - (score < 0); }
ISOBIT_HD bool begins(const f32* row, i32 x) {
  return row[x] != 0 && (x == 0 || levelOf(row[x]) != levelOf(row[x - 1]));
}

// The runs of scores of one level along x, in order: z, y, the first x and the end, and the score furthest from 0.
void findRuns(Call& call) {
  const Triple size = tripleOf(call["size"], 0, MAX_SIDE);
  const auto scores = call.input<f32>("scores", volume(size));
  const Buffer<i32> startBuffer(i64(size.y) * size.z + 1);
  const Span<i32> starts = zeroed(startBuffer.span());
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const f32* const row = &scores[(Index(z) * size.y + y) * size.x];
        if (team.total(size.x, [=](i32 x) { return i32(row[x] != 0); }) == 0) return;
        const i32 count = team.total(size.x, [&](i32 x) { return i32(begins(row, x)); });
        team.once([&] { starts[Index(z) * size.y + y] = count; });
      });
  const i32 count = exclusiveScan(starts);
  const auto runs = call.output<i32>("runs", i64(4) * count);
  const auto peaks = call.output<f32>("peaks", count);
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const Index number = Index(z) * size.y + y;
        if (starts[number] == starts[number + 1]) return;
        const f32* const row = &scores[number * size.x];
        team.compact(
            size.x, [&](i32 x) { return begins(row, x); },
            [&](i32 x, i32 rank) {
              i32 end = x + 1;
              f32 peak = row[x];
              for (; end < size.x && levelOf(row[end]) == levelOf(row[x]); ++end)
                peak = std::fabs(row[end]) > std::fabs(peak) ? row[end] : peak;
              const Index n = starts[number] + rank;
              runs[4 * n] = z, runs[4 * n + 1] = y, runs[4 * n + 2] = x, runs[4 * n + 3] = end;
              peaks[n] = peak;
            });
      });
}
ISOBIT_ENGINE("cubes.runs", findRuns);

// Unit Gaussian noise for the simulator, keyed by the seed, `stream` and the place.
void whiteNoise(Call& call) {
  const u64 seed = call["seed"].integer(0, i64(1) << 53);
  const u32 stream = u32(call["stream"].integer(0, INT32_MAX));
  const auto noise = call.output<f32>("noise", 2 * call["pairs"].integer(0, 1 << 29));
  parallelFor(
      noise.size / 2, ISOBIT_KERNEL(Index i) {
        Random random(seed, i, stream);
        // Marsaglia's polar method.
        f32 a, b;
        do {
          a = f32(2 * random.uniform() - 1), b = f32(2 * random.uniform() - 1);
        } while (a * a + b * b >= 1);
        const f32 factor = std::sqrt(-2 * math::logf(a * a + b * b) / (a * a + b * b));
        noise[2 * i] = a * factor, noise[2 * i + 1] = b * factor;
      });
}
ISOBIT_ENGINE("cubes.whiteNoise", whiteNoise);

}  // namespace
}  // namespace isobit::cubes
