// Bragg integration, one team to a spot on a frame: a survey of sizes, the learning of profiles, and the fit.
// Profile fitting follows Leslie (1999), doi:10.1107/S090744499900846X.
#include "calls/diffraction/integration.hpp"
#include "core/atomic.hpp"
#include "diffraction/integration/region.hpp"

namespace isobit::diffraction {
namespace {

// A profile is a square grid in u and v, with its centre on a point.
constexpr i32 PROFILE_SIDE = calls::PROFILE_SIDE, PROFILE_POINTS = PROFILE_SIDE * PROFILE_SIDE;
constexpr f32 POINTS_PER_SIGMA = calls::POINTS_PER_SIGMA;

ISOBIT_HD f32 gridPlace(f32 u) { return clamp(u * POINTS_PER_SIGMA + PROFILE_SIDE / 2, 0.0f, PROFILE_SIDE - 1.001f); }

ISOBIT_HD f32 interpolate(const f32* profile, f32 u, f32 v) {
  const f32 x = gridPlace(u), y = gridPlace(v), fx = x - std::floor(x), fy = y - std::floor(y);
  const f32* const at = profile + i32(y) * PROFILE_SIDE + i32(x);
  const f32 upper = at[0] + fx * (at[1] - at[0]),
            lower = at[PROFILE_SIDE] + fx * (at[PROFILE_SIDE + 1] - at[PROFILE_SIDE]);
  return upper + fy * (lower - upper);
}

// A spot beyond the `measured` ones is another lattice's, and only a neighbour.
ISOBIT_DEVICE inline bool isNeighbour(const Patches& patches, Index i, Index measured) {
  return patches.layout.order[patches.layout.firstSpot + i] >= measured;
}

images::FrameShape frameShapeOf(const calls::SpotPatches& call) {
  const i64 area = call.model.width * call.model.height;
  require(area <= images::MAX_PIXELS && area * call.count <= INT32_MAX, "the batch has too many pixels");
  return {i32(call.model.width), i32(call.model.height), i32(call.count)};
}

images::HeldCells cellsOf(const calls::SpotRegions& call) {
  const images::FrameShape shape = frameShapeOf(call);
  return {call.wanted(), shape.area(), shape.frames};
}

// Marks the cells that the patches of the first `spots` rows of the table touch.
void markWanted(const calls::IntegrationWanted& call) {
  const HeldDetector held(call.model);
  const Patches patches(call, held);
  const images::FrameShape shape = frameShapeOf(call);
  const Index frameWords = images::WantedCells::wordsFor(shape.area()), measured = Index(call.spots);
  const auto wanted = zeroed(call.makeWanted(i64(frameWords) * shape.frames));
  parallelFor(
      patches.layout.spots,
      ISOBIT_KERNEL(Index i) {
        if (isNeighbour(patches, i, measured)) return;
        const Patch patch = patches.around(patches.layout.firstSpot + i32(i));
        if (patch.firstColumn == patch.endColumn) return;
        u32* const words = &wanted[patch.frame * frameWords];
        for (i32 j = patch.firstRow; j < patch.endRow; ++j) {
          const i32 start = (patch.top + j) * shape.width + patch.left;
          const u32 first = u32(start + patch.firstColumn) / images::CELL_PIXELS;
          const u32 last = u32(start + patch.endColumn - 1) / images::CELL_PIXELS;
          const u64 bits = ((u64(2) << (last - first)) - 1) << first % 32;
          atomic::setBits(words[first / 32], u32(bits));
          if (bits >> 32) atomic::setBits(words[first / 32 + 1], u32(bits >> 32));
        }
      },
      256);
}
ISOBIT_ENGINE(markWanted);

// Fills a row for each spot whose signal is whole: its counts and their variance, 1/d, the centroid's offset in x and
// y, the variances about the prediction across and along the ring in pixels², and the brightest pixel's net counts.
// Sums the background against 1/d.
constexpr i32 SURVEY_FIELDS = calls::SURVEY_FIELDS;

void survey(const calls::IntegrationSurvey& call) {
  const auto rows = call.rows();
  const HeldDetector held(call.model);
  const images::HeldCells cells = cellsOf(call);
  const Regions regions(call, held, cells);
  const Index measured = rows.size / SURVEY_FIELDS;
  const auto rings = call.rings();
  const Index bins = rings.size / 2;
  const i32 every = i32(call.ringsEvery);
  forEachTeam(
      regions.layout.spots, regions.scratchBytes(), ISOBIT_KERNEL(Team & team, Index i) {
        if (isNeighbour(regions, i, measured)) return;
        const Region region(team, regions, regions.layout.firstSpot + i32(i));
        if (!region.hasBackground()) return;
        if (bins > 0 && region.row % every == 0) {
          team.forEach(region.area, [&](i32 k) {
            const i32 bin = floorToInt(region.lengthAt(k) * (f32(bins) / regions.sizes.maxLength));
            if (!region.inRing(k) || bin < 0 || bin >= bins) return;
            atomic::add(rings[2 * bin], 1);
            if (region.ring[k] > 0) atomic::add(rings[2 * bin + 1], region.ring[k]);
          });
        }
        const Region::Sum sum = region.sum();
        if (sum.missing + sum.overloaded > 0) return;
        const auto moments = team.sum(region.signals, [&](i32 n) {
          const f32 net = region.usable(n) ? f32(region.counts[n]) - region.under[n] : 0;
          const f32 across = region.u[region.place[n]] * region.shape.sigmaU,
                    along = region.v[region.place[n]] * region.shape.sigmaV;
          return Tuple<f32, 4>{net * across, net * along, net * across * across, net * along * along};
        });
        const i32 peak = region.peak();
        team.once([&] {
          const SpotShape& shape = region.shape;
          const f32 perCount = 1 / greater(sum.intensity, 1e-3f);
          f32* const row = &rows[Index(region.row) * SURVEY_FIELDS];
          Vec3f{sum.intensity, sum.variance, shape.length}.store(row);
          row[3] = perCount * (moments[0] * shape.radialX - moments[1] * shape.radialY);
          row[4] = perCount * (moments[0] * shape.radialY + moments[1] * shape.radialX);
          row[5] = perCount * moments[2];
          row[6] = perCount * moments[3];
          row[7] = f32(peak) - region.background;
        });
      });
}
ISOBIT_ENGINE(survey);

// Adds strong spots to their region's profile, in fixed point: at each grid point, the sum of weight × density and
// the sum of weights. A spot's weight is its photons, up to a limit so that a few cannot decide.
void learnProfiles(const calls::IntegrationProfiles& call) {
  const HeldDetector held(call.model);
  const images::HeldCells cells = cellsOf(call);
  const Regions regions(call, held, cells);
  const auto sums = call.sums(2 * SHELLS * SECTORS * PROFILE_POINTS);
  const f32 minSignal = f32(call.minSignal), maxWeight = f32(call.maxWeight);
  const Index measured = Index(call.spots);
  forEachTeam(
      regions.layout.spots, regions.scratchBytes(), ISOBIT_KERNEL(Team & team, Index i) {
        if (isNeighbour(regions, i, measured)) return;
        const Region region(team, regions, regions.layout.firstSpot + i32(i));
        if (!region.hasBackground()) return;
        const Region::Sum sum = region.sum();
        if (sum.missing + sum.overloaded > 0 || 4 * sum.contested > region.signals ||
            !(sum.intensity > minSignal * std::sqrt(sum.variance)))
          return;
        const f32 weight = 256 * lesser(sum.intensity / regions.gain, maxWeight);
        const f32 perCount = weight * region.shape.sigmaU * region.shape.sigmaV / sum.intensity;
        team.forEach(region.signals, [&](i32 n) {
          if (!region.usable(n)) return;
          const i32 point = i32(gridPlace(region.v[region.place[n]]) + 0.5f) * PROFILE_SIDE +
                            i32(gridPlace(region.u[region.place[n]]) + 0.5f);
          i64* const pair = &sums[2 * (region.shape.region * PROFILE_POINTS + point)];
          atomic::add(pair[0],
                      i64(std::rint(clamp(perCount * (f32(region.counts[n]) - region.under[n]), -1e15f, 1e15f))));
          atomic::add(pair[1], i64(weight));
        });
      });
}
ISOBIT_ENGINE(learnProfiles);

// See PartialFlag in ts/diffraction/integrated.ts.
constexpr u8 SUMMED = 1, FITTED = 2, OVERLOADED = 4;
// The share of a profile that must be on usable pixels.
constexpr f32 MIN_SHARE = 0.7f;

void integrate(const calls::IntegrationIntegrate& call) {
  const auto flags = call.flags();
  const HeldDetector held(call.model);
  const images::HeldCells cells = cellsOf(call);
  const Regions regions(call, held, cells);
  const auto profiles = call.profiles(SHELLS * SECTORS * PROFILE_POINTS);
  const auto sums = call.sum(flags.size), sumVariances = call.sumVariance(flags.size);
  const auto fits = call.fit(flags.size), fitVariances = call.fitVariance(flags.size);
  const auto backgrounds = call.background(flags.size);
  forEachTeam(
      regions.layout.spots, regions.scratchBytes(), ISOBIT_KERNEL(Team & team, Index i) {
        if (isNeighbour(regions, i, flags.size)) return;
        const Region region(team, regions, regions.layout.firstSpot + i32(i));
        if (!region.hasBackground()) return;
        const Region::Sum sum = region.sum();

        // From here on a pixel that cannot be used has no profile and no counts, and `under` is its background's
        // variance.
        f32 *const q = region.spare, *const net = region.u, *const under = region.under;
        const f32* const profile = &profiles[region.shape.region * PROFILE_POINTS];
        team.forEach(region.signals,
                     [&](i32 n) { q[n] = interpolate(profile, region.u[region.place[n]], region.v[region.place[n]]); });
        const f32 whole = team.sum(region.signals, [=](i32 n) { return q[n]; }), floor = region.floor();
        team.forEach(region.signals, [&](i32 n) {
          q[n] = region.usable(n) ? q[n] / whole : 0;
          net[n] = region.usable(n) ? f32(region.counts[n]) - under[n] : 0;
          under[n] = greater(under[n], floor);
        });
        const f32 share = sum.missing + sum.contested + sum.overloaded > 0
                              ? team.sum(region.signals, [=](i32 n) { return q[n]; })
                              : 1;
        const bool fitted = whole > 0 && share >= MIN_SHARE, summed = fitted && sum.missing + sum.overloaded == 0;

        // Weights come from the model, never from the observed counts, which would bias weak spots low.
        f32 fit = fitted ? sum.intensity / share : 0, variance = 0;
        for (int round = 0; round < 3 && fitted; ++round) {
          const f32 signal = greater(fit, 0.0f);
          const auto s = team.sum(region.signals, [=](i32 n) {
            const f32 wq = q[n] / (under[n] + signal * q[n]);
            return Tuple<f32, 4>{wq * net[n], wq * q[n], wq, 0};
          });
          fit = s[0] / s[1];
          variance = regions.gain / s[1] + square(s[2] / s[1]) * region.backgroundVariance();
          if (square(greater(fit, 0.0f) - signal) < 0.01f * variance) break;
        }
        team.once([&] {
          const Index row = region.row;
          flags[row] = u8(summed * SUMMED + fitted * FITTED + (sum.overloaded > 0) * OVERLOADED);
          sums[row] = summed ? sum.intensity / share : 0;
          sumVariances[row] = summed ? sum.variance / square(share) : 0;
          fits[row] = fit;
          fitVariances[row] = variance;
          backgrounds[row] = region.background;
        });
      });
}
ISOBIT_ENGINE(integrate);

}  // namespace
}  // namespace isobit::diffraction
