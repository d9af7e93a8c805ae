// Azimuthal integration with each pixel whole in the bin of its centre, and sums over regions of interest.
#include "calls/diffraction/images/ring.hpp"
#include "diffraction/images/rings.hpp"

namespace isobit::images {
namespace {

// A bin's sums. A frame's usable pixels are nearly all pixels, so it is the others that are counted, and taken from
// the totals that pixelBins gives.
enum Sum { BIN_COUNTS, LOST_PIXELS, LOST_SOLID_ANGLE, LOST_POLARISED, SUMS };
constexpr i32 WINDOW_SLOTS = 512;
// A tile's worth of smaller counts fits 32 bits.
constexpr u32 LARGE_COUNT = 1 << 20;

// With no pixels, all count as lost. `stride` is 0 to add all frames together.
void addUp(Bins bins, Span<const i32> weights, Span<const i32> pixels, Index frames, Span<i64> sums, Index stride) {
  forEachTeam(
      bins.tiles() * frames, Team::room<u32>(SUMS * WINDOW_SLOTS), ISOBIT_KERNEL(Team & team, Index task) {
        const Index frame = task / bins.tiles();
        const Tile tile = bins.tile(task % bins.tiles());
        const BinWindow window = tile.window;
        const u32 slots = window.slots() <= WINDOW_SLOTS ? u32(window.slots()) : 0;
        const i32* const values = pixels.size ? &pixels[frame * bins.width * bins.height] : nullptr;
        const i32* const codes = bins.codes.data;
        u32* const local = team.scratch<u32>(SUMS * WINDOW_SLOTS);
        const auto addToTotal = [&](i32 code, int sum, i64 value) {
          if (bins.indexOf(code) >= 0) atomic::add(sums[frame * stride + bins.indexOf(code) * SUMS + sum], value);
        };
        team.forEach(SUMS * slots, [&](i32 i) { local[i] = 0; });
        const auto addRare = [&](Index place) {
          const i32 code = codes[place];
          if (code < 0) return;
          if (values && isCount(values[place])) return addToTotal(code, BIN_COUNTS, values[place]);
          const u32 slot = window.slotOf(code);
          for (int sum = LOST_PIXELS; sum < SUMS; ++sum) {
            const i32 lost = sum == LOST_PIXELS ? 1 : weights[2 * place + sum - LOST_SOLID_ANGLE];
            if (slot < slots)
              addInTeam(local[sum * slots + slot], lost);
            else
              addToTotal(code, sum, lost);
          }
        };
        const auto slotOf = [=](i32 code, i32 value) {
          return ((code >= 0) & (u32(value) < LARGE_COUNT) & (window.slotOf(code) < slots)) ? window.slotOf(code)
                                                                                            : ELSEWHERE;
        };
        if (values)
          bins.scatter(
              team, tile, values, local, slotOf, [](i32 value) { return u32(value); }, addRare);
        else
          bins.forEachPixel(team, tile, addRare);
        for (int sum = 0; sum < SUMS; ++sum)
          team.forEach(slots, [&](i32 slot) {
            if (local[sum * slots + slot]) addToTotal(window.codeOf(slot), sum, local[sum * slots + slot]);
          });
      });
}

void findWindows(Bins bins, Span<i32> windows) {
  forEachTeam(
      bins.tiles(), 0, ISOBIT_KERNEL(Team & team, Index i) {
        // The lowest ring and sector are kept negated, so that all four are maxima.
        using Limits = Tuple<i32, 4>;
        const Limits none{{-0xffff, -1, -0xffff, -1}};
        const auto wider = [](Limits a, const Limits& b) {
          for (int k = 0; k < 4; ++k) a[k] = greater(a[k], b[k]);
          return a;
        };
        Limits own = none;
        bins.forEachPixel(team, bins.areaOf(i), [&](Index place) {
          const i32 code = bins.codes[place];
          if (code >= 0) own = wider(own, {{-(code & 0xffff), code & 0xffff, -(code >> 16), code >> 16}});
        });
        const Limits all = team.reduce(
            TEAM_LANES, none, [&](i32) { return own; }, wider);
        team.forEach(4, [&](i32 k) { windows[4 * i + k] = k % 2 ? greater(all[k] + all[k - 1] + 1, 0) : -all[k]; });
      });
}

// The azimuth past `start` times `scale`, near enough to have the right whole part. Most pixels are far from a sector's
// edge, and for them an arctangent that is good to 0.09° decides.
ISOBIT_HD inline f64 sectorOf(const Vector& at, f64 start, f64 scale) {
  const f32 x = std::abs(f32(at[0])), y = std::abs(f32(at[1])), ratio = lesser(x, y) / greater(x, y);
  const f32 octant = ratio * (45 + (1 - ratio) * (14.02f + 3.8f * ratio)), quadrant = y > x ? 90 - octant : octant;
  const f64 half = at[0] < 0 ? 180 - quadrant : quadrant, past = (at[1] < 0 ? -half : half) - start;
  const f64 angle = past - 360 * std::floor(past * (1.0 / 360)), rough = angle * scale,
            within = rough - std::floor(rough);
  const bool clear = angle < 359.9 && within > 0.1 * scale && within < 1 - 0.1 * scale;
  return clear ? rough : azimuthPast(at, start) * scale;
}

// A straight run of pixels whose ends are in one sector of less than half a turn is all in that sector.
constexpr i32 SECTOR_RUN = 16;

enum class Radial { twoTheta, chord, tangent };

// Rings are equal steps of 2θ in degrees, of 2·sin θ, or of tan 2θ. With `corrections`, each pixel gets two weights:
// its solid angle relative to the largest that a pixel can have, and that times its polarisation factor.
void pixelBins(const calls::ImagesPixelBins& call) {
  const FrameShape shape = FrameShape::of(call, 1);
  Bins bins(call, shape);
  const std::string& name = call.radial;
  const Radial radial = name == "twoTheta" ? Radial::twoTheta : name == "chord" ? Radial::chord : Radial::tangent;
  const auto range = call.radialRange, turn = call.azimuthRange;
  const f64 polarisation = call.polarisation;
  const bool byAzimuth = bins.sectors > 1 || turn[1] - turn[0] < 360, corrections = call.corrections;
  const auto codes = call.makeCodes(shape.area()), weights = call.makeWeights(corrections ? 2 * i64(shape.area()) : 0);
  const i32 rings = bins.rings, sectors = bins.sectors;
  const f64 ringScale = rings / (range[1] - range[0]), sectorScale = sectors / (turn[1] - turn[0]);
  const bool areSectorsConvex = 180 * sectorScale > 1;

  // A pixel of no panel is in no bin.
  device::fill(codes.data, 0xff, codes.size * sizeof(i32));
  zeroed(weights);
  for (const calls::RingPlane& plane : call.panels) {
    const RingPanel panel(plane, shape);
    const f64 distance = plane.distance, largestWeight = UNIT_WEIGHT * plane.solidAngle;
    forEachTeam(
        panel.rows, 0, ISOBIT_KERNEL(Team & team, Index row) {
          const i32 y = panel.top + i32(row);
          const Index start = Index(y) * shape.width + panel.left;
          i32* const rowCodes = &codes[start];
          // Each step has a loop of its own over the row, without branches if it can, so that a CPU does it in SIMD.
          const auto setRings = [=](auto valueAt) {
            team.forEach(panel.columns, [=](i32 i) {
              const f64 ring = (valueAt(panel.centreOf(panel.left + i, y)) - range[0]) * ringScale;
              rowCodes[i] = i32(((ring >= 0) & (ring < rings)) ? ring : NO_BIN);
            });
          };
          if (radial == Radial::twoTheta)
            setRings([](const Vector& at) { return twoThetaOf(at); });
          else if (radial == Radial::chord)
            setRings([](const Vector& at) { return std::sqrt(greater(0.0, 2 - 2 * at[2] / std::sqrt(dot(at, at)))); });
          else
            setRings([](const Vector& at) { return offAxis(at) / at[2]; });
          if (byAzimuth)
            team.forEach(i32(divideUp(panel.columns, SECTOR_RUN)), [=](i32 run) {
              const i32 first = run * SECTOR_RUN, last = lesser(first + SECTOR_RUN, panel.columns) - 1;
              const auto sectorAt = [=](i32 i) {
                const f64 sector = sectorOf(panel.centreOf(panel.left + i, y), turn[0], sectorScale);
                return sector >= 0 && sector < sectors ? i32(sector) : NO_BIN;
              };
              const i32 shared = sectorAt(first);
              const bool isEven = areSectorsConvex && shared != NO_BIN && shared == sectorAt(last);
              for (i32 i = first; i <= last; ++i) {
                const i32 sector = isEven ? shared : sectorAt(i);
                rowCodes[i] = (rowCodes[i] | sector) < 0 ? NO_BIN : sector << 16 | rowCodes[i];
              }
            });
          if (corrections)
            team.forEach(panel.columns, [=](i32 i) {
              const Vector at = panel.centreOf(panel.left + i, y);
              const f64 squared = dot(at, at), facing = distance / std::sqrt(squared);
              const f64 solidAngle = largestWeight * facing * facing * facing;
              const f64 factor = 1 - (polarisation * at[0] * at[0] + (1 - polarisation) * at[1] * at[1]) / squared;
              weights[2 * (start + i)] = i32(clamp<f64>(solidAngle + 0.5, 0, UNIT_WEIGHT));
              weights[2 * (start + i) + 1] = i32(clamp<f64>(solidAngle * factor + 0.5, 0, UNIT_WEIGHT));
            });
        });
  }
  const auto windows = call.makeWindows(4 * bins.tiles());
  bins.codes = codes;
  bins.windows = windows;
  findWindows(bins, windows);
  const auto totals = zeroed(call.makeTotals(corrections ? SUMS * bins.count() : 0));
  if (corrections) addUp(bins, weights, {}, 1, totals, 0);
}
ISOBIT_ENGINE(pixelBins);

// Adds to `sums`, which holds the bins once, or once for each frame.
void azimuthalSums(const calls::ImagesAzimuthalSums& call) {
  const FrameShape shape = FrameShape::of(call);
  const Bins bins = Bins::given(call, shape);
  const bool perFrame = call.perFrame;
  const auto sums = call.sums(i64(SUMS) * bins.count() * (perFrame ? shape.frames : 1));
  addUp(bins, call.weights(2 * i64(shape.area())), call.pixels(shape.size()), shape.frames, sums,
        perFrame ? SUMS * bins.count() : 0);
}
ISOBIT_ENGINE(azimuthalSums);

constexpr int MAX_REGIONS = calls::REGIONS_PER_MAP;

struct Region {
  enum Kind { box, circle, azimuthal } kind;
  // x0, y0, x1, y1; or x, y, radius; or the limits of 2θ and of the azimuth. Lower limits are included.
  Tuple<f64, 4> limits;

  ISOBIT_HD bool holds(const RingPanel& panel, i32 x, i32 y) const {
    if (kind == box) return x + 0.5 >= limits[0] && y + 0.5 >= limits[1] && x + 0.5 < limits[2] && y + 0.5 < limits[3];
    if (kind == circle) return square(x + 0.5 - limits[0]) + square(y + 0.5 - limits[1]) <= square(limits[2]);
    const Vector at = panel.centreOf(x, y);
    const f64 twoTheta = twoThetaOf(at);
    return twoTheta >= limits[0] && twoTheta < limits[1] && azimuthPast(at, limits[2]) < limits[3] - limits[2];
  }
};

// Bit n of a pixel's word says whether region n holds its centre.
void regionMap(const calls::ImagesRegionMap& call) {
  const FrameShape shape = FrameShape::of(call, 1);
  std::vector<Region> listed;
  for (const calls::RegionShape& region : call.regions) {
    const std::string& kind = region.kind;
    listed.push_back({kind == "box"      ? Region::box
                      : kind == "circle" ? Region::circle
                                         : Region::azimuthal,
                      region.limits});
  }
  require(listed.size() <= MAX_REGIONS, "there are too many regions");
  const Buffer<Region> onDevice(listed);
  const auto regions = onDevice.span();
  const auto members = zeroed(call.makeMembers(shape.area()));
  for (const calls::RingPlane& plane : call.panels) {
    const RingPanel panel(plane, shape);
    parallelFor(
        panel.area(), ISOBIT_KERNEL(Index i) {
          const i32 x = panel.columnOf(i), y = panel.rowOf(i);
          u32 bits = 0;
          for (int n = 0; n < regions.size; ++n) bits |= u32(regions[n].holds(panel, x, y)) << n;
          members[Index(y) * shape.width + x] = bits;
        });
  }
}
ISOBIT_ENGINE(regionMap);

// For each frame and region: the counts, the usable pixels, the saturated pixels and the highest count.
void regionSums(const calls::ImagesRegionSums& call) {
  constexpr Index RUN = 1024;
  const FrameShape shape = FrameShape::of(call);
  const auto pixels = call.pixels(shape.size());
  const auto members = call.members(shape.area());
  const i32 regions = i32(call.regions);
  const auto sums = zeroed(call.makeSums(i64(4) * regions * shape.frames));
  const Index runs = divideUp(shape.area(), RUN);
  forEachTeam(
      runs * shape.frames, 0, ISOBIT_KERNEL(Team & team, Index task) {
        const Index frame = task / runs, first = task % runs * RUN;
        const i32 size = i32(lesser(RUN, shape.area() - first));
        const i32* const values = &pixels[frame * shape.area() + first];
        const u32* const bits = &members[first];
        for (u32 met = team.reduce(
                 size, 0u, [&](i32 i) { return bits[i]; }, [](u32 a, u32 b) { return a | b; });
             met; met &= met - 1) {
          const int n = lowestBit(met);
          if (n >= regions) break;
          // Counts go in halves of 16 bits, so that a run's sums are of 32 bits and a CPU does four at once.
          using Sums = Tuple<i32, 5>;
          const auto term = [&](i32 i) {
            const i32 value = bits[i] >> n & 1 ? values[i] : MASKED, count = isCount(value) ? value : 0;
            return Sums{{count & 0xffff, count >> 16, isCount(value), value == SATURATED, count}};
          };
          const Sums run = team.reduce(size, Sums{}, term, [](const Sums& a, const Sums& b) {
            return Sums{{a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], greater(a[4], b[4])}};
          });
          team.once([&] {
            i64* const total = &sums[4 * (frame * regions + n)];
            atomic::add(total[0], run[0] + (i64(run[1]) << 16));
            atomic::add(total[1], run[2]);
            atomic::add(total[2], run[3]);
            atomic::max(total[3], run[4]);
          });
        }
      });
}
ISOBIT_ENGINE(regionSums);

}  // namespace
}  // namespace isobit::images
