// Makes diffraction frames: intensities with a space group's symmetry, a background, spots and Poisson noise.
#include "calls/diffraction/simulation.hpp"
#include "core/atomic.hpp"
#include "core/philox.hpp"
#include "diffraction/images/preprocess.hpp"
#include "diffraction/integration/layout.hpp"
#include "diffraction/integration/spot_shape.hpp"

namespace isobit::diffraction {
namespace {

enum Purpose : u32 { STRUCTURE = 1, NOISE, BRIGHT_NOISE };
// Expected photons are summed in fixed point, so that overlapping spots add in any order.
constexpr f32 UNITS_PER_PHOTON = 256;

ISOBIT_HD Tuple<f64, 2> normalPair(Random& random) {
  const f64 radius = std::sqrt(-2 * math::log(random.uniform())), angle = 2 * PI * random.uniform();
  return {radius * math::cos(angle), radius * math::sin(angle)};
}

// Normalised intensities with Wilson's statistics. `operators` has twelve numbers each: a matrix on Miller indices,
// and a translation in 24ths. Equivalent reflections draw the same numbers; Friedel mates differ by `anomalous`.
void wilsonIntensities(const calls::SimulationIntensities& call) {
  const auto hkl = call.hkl(), operators = call.operators();
  require(hkl.size % 3 == 0 && operators.size % 12 == 0 && operators.size > 0,
          "the indices or operators are not whole");
  requireWithin(hkl, -4000, 4000, "a Miller index is too large");
  requireWithin(operators, -24, 25, "an operator is out of range");
  const u64 seed = call.seed;
  const f64 anomalous = call.anomalous;
  const auto toConventional = Matrix3<i32>::at(call.toConventional.values);
  const auto intensity = call.makeIntensity(hkl.size / 3);
  parallelFor(
      intensity.size,
      ISOBIT_KERNEL(Index i) {
        const auto h = toConventional * Vector3<i32>::at(&hkl[3 * i]);
        const auto code = [](Vector3<i32> g) { return (i64(g.x) * (1 << 16) + g.y) * (1 << 16) + g.z; };
        i64 plus = INT64_MIN, minus = INT64_MIN;
        i32 fixing = 0, identities = 0;
        bool absent = false;
        for (Index k = 0; k < operators.size; k += 12) {
          const auto rotation = Matrix3<i32>::at(&operators[k]);
          const i64 image = code(rotation * h);
          plus = greater(plus, image), minus = greater(minus, -image);
          fixing += image == code(h);
          identities += rotation.a.x + rotation.b.y + rotation.c.z == 3;
          absent |= image == code(h) && dot(h, Vector3<i32>::at(&operators[k + 9])) % 24 != 0;
        }
        Random random(seed, u64(greater(plus, minus)), STRUCTURE);
        const auto f = normalPair(random), a = normalPair(random);
        const f64 sign = plus > minus ? anomalous : -anomalous;
        const f64 value = plus == minus ? square(f[0]) : (square(f[0] + sign * a[0]) + square(f[1] + sign * a[1])) / 2;
        intensity[i] = absent ? 0 : f32(value * fixing / greater(identities, 1));
      },
      512);
}
ISOBIT_ENGINE(wilsonIntensities);

// Photons per pixel from air and solvent, about 1 near the beam.
void scatter(const calls::SimulationScatter& call) {
  const HeldDetector held(call.model);
  const Instrument instrument(held);
  const f32 solvent = f32(call.solvent);
  const auto background = call.makeBackground(i64(instrument.detector.width) * instrument.detector.height);
  parallelFor(
      background.size, ISOBIT_KERNEL(Index i) {
        const Pixel at{f64(i % instrument.detector.width) + 0.5, f64(i / instrument.detector.width) + 0.5};
        const Panel panel = instrument.detector.panelAt(at);
        const Vec3 direction = unit(panel.positionOf(at));
        const f32 length = f32(norm(norm(instrument.s0) * direction - instrument.s0));
        const f64 tilt = std::fabs(dot(direction, panel.normal));
        const f32 level =
            0.4f + 0.6f * math::expf(-6 * length) + solvent * math::expf(-square((length - 0.3f) / 0.06f));
        background[i] = f32(level * tilt * tilt * tilt * instrument.polarisation(direction));
      });
}
ISOBIT_ENGINE(scatter);

// The photons that each partial is expected to bring, with each frame's scale and B factor.
void expectedPhotons(const calls::SimulationPhotons& call) {
  const auto intensity = call.intensity();
  const auto d = call.d(intensity.size), correction = call.correction(intensity.size);
  const auto firstPartial = call.firstPartial(i64(intensity.size) + 1), frame = call.frame();
  const auto partiality = call.partiality(frame.size);
  const auto scales = call.scales(), bFactors = call.bFactors(scales.size);
  requireOffsets(firstPartial, frame.size, "the offsets do not cover the partials");
  requireWithin(frame, 0, scales.size, "a partial has no frame");
  const auto photons = call.makePhotons(frame.size);
  parallelFor(
      intensity.size, ISOBIT_KERNEL(Index n) {
        for (Index i = firstPartial[n]; i < firstPartial[n + 1]; ++i)
          photons[i] = intensity[n] * scales[frame[i]] * math::expf(-bFactors[frame[i]] / (2 * square(d[n]))) *
                       partiality[i] / correction[n];
      });
}
ISOBIT_ENGINE(expectedPhotons);

ISOBIT_HD i32 poisson(f32 mean, u32 bits, u64 seed, u64 item) {
  if (mean >= 40) {
    // The Cornish–Fisher expansion, which has the right mean, variance and skew.
    Random random(seed, item, BRIGHT_NOISE);
    const f64 z = normalPair(random)[0];
    return greater(floorToInt(mean + std::sqrt(f64(mean)) * z + (z * z - 1) / 6 + 0.5), 0);
  }
  f32 term = math::expf(-mean), left = f32(bits >> 8) * 0x1p-24f - term;
  i32 count = 0;
  // Rounding could leave the last 1e-7 of the distribution unreachable, so the walk also ends with its terms.
  while (left >= 0 && (term > 1e-8f || f32(count) < mean)) left -= term *= mean / f32(++count);
  return count;
}

// `sensitivity` multiplies all photons, as a shadow does, and is negative in the detector's gaps. `dark` is added.
void render(const calls::SimulationRender& call) {
  const HeldDetector held(call.model);
  const Instrument instrument(held);
  const SpotSizes sizes(instrument, call.sizes);
  const auto photons = call.photons();
  const Layout layout(call, instrument.detector.width, instrument.detector.height, photons.size);
  const Index area = Index(layout.width) * layout.height;
  const auto background = call.background(area), sensitivity = call.sensitivity(area), dark = call.dark(area);
  const auto levels = call.levels(layout.frames);
  const u64 seed = call.seed, firstFrame = call.frame;
  const auto pixels = zeroed(call.makePixels(layout.pixels()));

  forEachTeam(
      layout.spots, 0, ISOBIT_KERNEL(Team & team, Index i) {
        const i32 spot = layout.firstSpot + i32(i);
        const f32 total = photons[layout.order[spot]], x = layout.places[2 * Index(spot)],
                  y = layout.places[2 * Index(spot) + 1];
        if (!(total > 0.02f)) return;
        const SpotShape shape = sizes.at(instrument.detector.panelAt({x, y}), x, y);
        const f32 reachX = 4.5f * shape.reachX() + 0.5f, reachY = 4.5f * shape.reachY() + 0.5f;
        const i32 left = clamp(floorToInt(x - reachX), 0, layout.width),
                  top = clamp(floorToInt(y - reachY), 0, layout.height);
        const i32 right = clamp(floorToInt(x + reachX) + 1, left, layout.width),
                  bottom = clamp(floorToInt(y + reachY) + 1, top, layout.height);
        const f32 peak = UNITS_PER_PHOTON * total / (8 * f32(PI) * shape.sigmaU * shape.sigmaV);
        i32* const image = &pixels[layout.frameOf(spot) * area];
        team.forEachCell(right - left, bottom - top, [&](i32 column, i32 row) {
          // The two-point Gauss rule each way integrates over the pixel.
          f32 density = 0;
          for (int k = 0; k < 4; ++k) {
            const f32 dx = f32(left + column) + (k & 1 ? 0.7886751f : 0.2113249f) - x,
                      dy = f32(top + row) + (k & 2 ? 0.7886751f : 0.2113249f) - y;
            density += math::expf(-0.5f * (square(shape.u(dx, dy)) + square(shape.v(dx, dy))));
          }
          const i32 units = i32(clamp(peak * density + 0.5f, 0.0f, 0x1p29f));
          if (units > 0) atomic::add(image[Index(top + row) * layout.width + left + column], units);
        });
      });

  const Index quads = divideUp(area, 4);
  parallelFor(
      layout.frames * quads, ISOBIT_KERNEL(Index task) {
        const Index frame = task / quads, start = task % quads * 4;
        const u64 item = (firstFrame + frame) << 32 | u64(start);
        Random random(seed, item, NOISE);
        for (Index i = start; i < lesser(start + 4, area); ++i) {
          i32& pixel = pixels[frame * area + i];
          const f32 mean =
              sensitivity[i] * (f32(u32(pixel)) / UNITS_PER_PHOTON + levels[frame] * background[i]) + dark[i];
          const u32 bits = random.bits();
          pixel =
              sensitivity[i] < 0 ? images::MASKED : poisson(clamp(mean, 0.0f, 1e9f), bits, seed, item + (i - start));
        }
      });
}
ISOBIT_ENGINE(render);

}  // namespace
}  // namespace isobit::diffraction
