// The pixels around one predicted spot on one frame, and the background under it. Float32, and integers.
// Three ellipses divide them: the signal lies within the first, and the background between the second and the third.
// A signal pixel belongs to the spot that is expected to outshine the others on it, if any does, and no pixel
// within a neighbour's second ellipse is background.
#pragma once

#include "calls/diffraction/integration.hpp"
#include "core/lanes.hpp"
#include "diffraction/images/preprocess.hpp"
#include "diffraction/integration/patch.hpp"

namespace isobit::diffraction {

using images::MASKED;
using images::SATURATED;
// A signal pixel on which too much of another spot is expected.
constexpr i32 CONTESTED = -1;

// A spot keeps a pixel if its own density there is exp(DOMINANCE / 2) times any neighbour's. If two spots were parted
// halfway, each would count the other's tail, and then be scaled up for the loss of its own.
constexpr f32 DOMINANCE = 4;

struct Regions : Patches {
  // For each spot of the layout, −2·ln of its partiality: it is as faint as a whole spot is at that squared radius.
  Span<const f32> faintness;
  images::WantedCells wanted;
  Span<const i32> pixels;
  f32 gain;
  // The share cut from each end for a trimmed mean, or 0 to clip; and what trimming takes from a Poisson mean.
  f32 trim, trimBias;
  // The most that one pixel of a real spot holds, as a multiple of all its other pixels.
  f32 sharpest;
  // The background against 1/d from 0 to sizes.maxLength, from 1 to 2^16; empty if it is taken to be flat.
  Span<const i32> radial;
  i32 patchRoom, signalRoom;

  Regions(const calls::SpotRegions& call, const HeldDetector& held, const images::HeldCells& cells)
      : Patches(call, held),
        faintness(call.faintness(layout.order.size)),
        wanted(cells.view()),
        pixels(call.pixels(cells.storedPixels())),
        gain(f32(call.gain)),
        trim(f32(call.trim)),
        trimBias(f32(call.trimBias)),
        sharpest(f32(call.sharpest)),
        radial(call.radial()) {
    require(radial.size <= 1 << 20, "the radial background is too long");
    requireWithin(radial, 1, (1 << 16) + 1, "the radial background is out of range");
    const f32 sigma = sizes.largest();
    patchRoom = (2 * maxReach + 4) * (2 * maxReach + 1);
    signalRoom = i32(f32(PI) * square(SIGNAL_RADIUS * sigma + 0.75f)) + 1;
  }

  Index scratchBytes() const { return 4 * Team::room<f32>(patchRoom) + 3 * Team::room<f32>(signalRoom); }
};

class Region {
 public:
  SpotShape shape;
  i32 row;  // in the table of partials
  // The patch. After construction `ring` holds the background's pixels and is negative elsewhere.
  i32 area;
  f32 *u, *v;
  i32* ring;
  // The signal's pixels: their place in the patch, their counts or code, and the background under them.
  i32 signals;
  i32 *place, *counts;
  f32* under;
  // Room for one number per signal pixel.
  f32* spare;
  // Per pixel, from `ringPixels` of at most `ringLimit` counts. There is none if they are too few.
  f32 background = 0;
  i32 ringPixels = 0, ringLimit = 0;

  ISOBIT_DEVICE Region(Team& team, const Regions& regions, i32 spot)
      : row(regions.layout.order[spot]), team_(team), regions_(regions) {
    u = team.scratch<f32>(regions.patchRoom);
    v = team.scratch<f32>(regions.patchRoom);
    spare = team.scratch<f32>(regions.patchRoom);
    ring = team.scratch<i32>(regions.patchRoom);
    place = team.scratch<i32>(regions.signalRoom);
    counts = team.scratch<i32>(regions.signalRoom);
    under = team.scratch<f32>(regions.signalRoom);
    divide(spot);
    estimateBackground();
    if (hasBackground()) maskZinger();
  }

  ISOBIT_DEVICE bool hasBackground() const { return ringPixels >= MIN_RING; }
  ISOBIT_DEVICE bool inRing(i32 i) const { return u32(ring[i]) <= u32(ringLimit); }
  ISOBIT_DEVICE bool usable(i32 n) const { return counts[n] >= 0 && counts[n] != SATURATED; }
  ISOBIT_DEVICE f32 lengthAt(i32 i) const { return shape.length + u[i] * (shape.sigmaU * shape.lengthPerPixel); }
  // Never zero, as a weight is its inverse: a ring with no counts still allows half of one.
  ISOBIT_DEVICE f32 floor() const { return 0.5f * regions_.gain / f32(ringPixels); }
  ISOBIT_DEVICE f32 backgroundVariance() const {
    return regions_.gain * greater(background, floor()) / f32(ringPixels);
  }

  // The counts of the brightest usable signal pixel.
  ISOBIT_DEVICE i32 peak() const {
    return team_.reduce(
        signals, 0, [&](i32 n) { return usable(n) ? counts[n] : 0; }, [](i32 a, i32 b) { return greater(a, b); });
  }

  struct Sum {
    f32 intensity, variance;
    i32 missing, contested, overloaded;  // pixels
  };

  // Over the pixels that are this spot's own.
  ISOBIT_DEVICE Sum sum() const {
    const auto kinds = team_.total(signals, [&](i32 n) {
      return Tuple<i32, 3>{counts[n] == MASKED, counts[n] == CONTESTED, counts[n] == SATURATED};
    });
    const i64 total = team_.total(signals, [&](i32 n) { return i64(usable(n) ? counts[n] : 0); });
    const f32 below = team_.sum(signals, [&](i32 n) { return usable(n) ? under[n] : 0; });
    const f32 used = f32(signals - kinds[0] - kinds[1] - kinds[2]);
    return {f32(total) - below,
            regions_.gain * greater(f32(total), used * floor()) + square(used) * backgroundVariance(), kinds[0],
            kinds[1], kinds[2]};
  }

 private:
  static constexpr i32 MIN_RING = 10;
  static constexpr f32 ZINGER_SIGMAS = 6;
  // So that a ring's sum fits in 32 bits.
  static constexpr i32 MAX_BACKGROUND = 900'000;

  // Copies the patch's pixels to `ring`.
  ISOBIT_DEVICE void gather(const Patch& patch) const {
    const images::WantedCells wanted = regions_.wanted;
    const Span<const i32> pixels = regions_.pixels;
    const i32 columns = regions_.layout.width, width = patch.width, onPanel = patch.endColumn - patch.firstColumn;
    i32* __restrict const values = ring;
    // Where each row's pixels on the panel are stored, or −1.
    i32* __restrict const starts = reinterpret_cast<i32*>(spare);
    const i32 incomplete = team_.total(patch.height, [=](i32 j) {
      const bool isOnPanel = onPanel > 0 && j >= patch.firstRow && j < patch.endRow;
      const Index start =
          isOnPanel ? wanted.placeOf(patch.frame, (patch.top + j) * columns + patch.left + patch.firstColumn) : -1;
      starts[j] = start <= pixels.size - onPanel ? i32(start) : -1;
      return i32(starts[j] < 0);
    });
    if (incomplete == 0 && onPanel == width) {
      return team_.forEach(patch.height, [=](i32 j) {
        const i32* const row = &pixels[starts[j]];
        ISOBIT_PLAIN_LOOP
        for (i32 i = 0; i < width; i += 4) {
          const Tuple<i32, 4> four{{row[i], row[i + 1], row[i + 2], row[i + 3]}};
          memcpy(values + j * width + i, &four, sizeof four);
        }
      });
    }
    team_.forEachCell(width, patch.height, [=](i32 i, i32 j) {
      const i32 along = i - patch.firstColumn;
      values[j * width + i] = starts[j] >= 0 && u32(along) < u32(onPanel) ? pixels[starts[j] + along] : MASKED;
    });
  }

  ISOBIT_DEVICE void divide(i32 spot) {
    const Layout& layout = regions_.layout;
    const Patch patch = regions_.around(spot);
    const i32 width = patch.width, height = patch.height;
    const f32 outer = patch.outer;
    shape = patch.shape;
    area = width * height;
    gather(patch);

    // Locals, which the compiler knows that the stores below cannot change.
    f32* __restrict const us = u, * __restrict const vs = v, * __restrict const nearest = spare;
    i32* __restrict const values = ring;
    const SpotShape own = shape;
    const f32 dx = f32(patch.left) + 0.5f - patch.x, dy = f32(patch.top) + 0.5f - patch.y;
    team_.forEachCell(width, height, [=](i32 i, i32 j) {
      us[j * width + i] = own.u(dx + f32(i), dy + f32(j));
      vs[j * width + i] = own.v(dx + f32(i), dy + f32(j));
      nearest[j * width + i] = 1e9f;
    });

    const auto radius2 = [=](i32 i) { return us[i] * us[i] + vs[i] * vs[i]; };
    const i32 skipped = clamp(floorToInt(-dy - SIGNAL_RADIUS * own.reachY()), 0, height) * width;
    const i32 searched = clamp(floorToInt(-dy + SIGNAL_RADIUS * own.reachY()) + 1, 0, height) * width - skipped;
    const i32 room = regions_.signalRoom;
    signals = lesser(room, team_.compact(
                               searched, [=](i32 i) { return radius2(skipped + i) <= square(SIGNAL_RADIUS); },
                               [&](i32 i, i32 n) {
                                 if (n >= room) return;
                                 place[n] = i += skipped;
                                 counts[n] = values[i] < 0 ? MASKED : values[i];
                               }));

    layout.forEachNeighbour(spot, patch.frame, patch.reachX + GAP_RADIUS * own.reachX(),
                            patch.reachY + GAP_RADIUS * own.reachY(), [&](f32 nx, f32 ny, i32 other) {
                              const f32 nu = own.u(nx, ny), nv = own.v(nx, ny);
                              if (nu * nu + nv * nv > square(outer + GAP_RADIUS)) return;
                              const auto distance2 = [=](i32 i) { return square(us[i] - nu) + square(vs[i] - nv); };
                              team_.forEach(area, [=](i32 i) { nearest[i] = lesser(nearest[i], distance2(i)); });
                              if (nu * nu + nv * nv > square(2 * SIGNAL_RADIUS)) return;
                              const f32 margin = DOMINANCE + regions_.faintness[spot] - regions_.faintness[other];
                              team_.forEach(signals, [&](i32 n) {
                                if (distance2(place[n]) < lesser(radius2(place[n]) + margin, square(SIGNAL_RADIUS)))
                                  counts[n] = CONTESTED;
                              });
                            });

    const auto isFree = [=](i32 i, f32 gap2) {
      const f32 r2 = radius2(i);
      return bool(i32(lesser(r2, nearest[i]) > gap2) & i32(r2 <= outer * outer) &
                  i32(u32(values[i]) <= u32(MAX_BACKGROUND)));
    };
    // Where spots crowd, the gap shrinks rather than leave too little background.
    f32 gap2 = square(GAP_RADIUS);
    for (int i = 0; i < 2 && team_.total(area, [=](i32 k) { return i32(isFree(k, gap2)); }) < 3 * MIN_RING; ++i)
      gap2 *= 0.7f;
    team_.forEach(area, [=](i32 i) { values[i] = isFree(i, gap2) ? values[i] : -1; });
  }

  // The number and the sum of the ring's pixels that have at most `limit` counts.
  ISOBIT_DEVICE Tuple<i32, 2> upTo(i32 limit) const {
    const i32* const values = ring;
    return team_.total(area, [=](i32 i) {
      const bool in = u32(values[i]) <= u32(limit);
      return Tuple<i32, 2>{in, in ? values[i] : 0};
    });
  }

  // The sum of the `count` lowest of them.
  ISOBIT_DEVICE i32 lowest(i32 count) const {
    const i32 value = bisect(0, MAX_BACKGROUND, [&](i32 limit) { return limit < ringLimit && upTo(limit)[0] < count; });
    const auto below = upTo(value);
    return below[1] - (below[0] - count) * value;
  }

  ISOBIT_DEVICE void estimateBackground() {
    // A symmetric cut would bias a background of a few counts low. This one follows the Poisson tail: it takes
    // about one true pixel in 10^5.
    const f32 gain = regions_.gain;
    ringLimit = MAX_BACKGROUND;
    for (int round = 0; round < 6; ++round) {
      const auto kept = upTo(ringLimit);
      if (kept[0] == ringPixels || kept[0] == 0) break;
      ringPixels = kept[0];
      background = f32(kept[1]) / f32(kept[0]);
      if (round < 5)
        ringLimit = i32(lesser(background + 4.2f * std::sqrt(gain * background) + 3.5f * gain, f32(ringLimit)));
    }
    if (!hasBackground()) return;

    // Under one photon a pixel nearly all values are equal, and trimming them says nothing.
    if (regions_.trim > 0 && background >= gain) {
      const i32 clipped = ringLimit;
      ringLimit = MAX_BACKGROUND;
      const i32 all = upTo(ringLimit)[0], cut = i32(regions_.trim * f32(all));
      background = f32(lowest(all - cut) - lowest(cut)) / f32(all - 2 * cut) + gain * regions_.trimBias;
      ringLimit = clipped;
    }

    // Where the background curves, as on the solvent ring, the ring's mean is not that under the spot.
    if (regions_.radial.size == 0) return team_.forEach(signals, [&](i32 n) { under[n] = background; });
    const i32 *const table = regions_.radial.data, *const values = ring;
    const f32* const us = u;
    i32* const entry = reinterpret_cast<i32*>(spare);
    const f32 perLength = f32(regions_.radial.size) / regions_.sizes.maxLength, last = f32(regions_.radial.size - 1);
    const f32 middle = shape.length * perLength, slope = shape.sigmaU * shape.lengthPerPixel * perLength;
    team_.forEach(area, [=](i32 i) { entry[i] = i32(clamp(middle + slope * us[i], 0.0f, last)); });
    const u32 limit = ringLimit;
    const i32 expected = team_.total(area, [=](i32 i) { return table[entry[i]] & -i32(u32(values[i]) <= limit); });
    const f32 scale = background * f32(ringPixels) / f32(greater(expected, 1));
    team_.forEach(signals, [&](i32 n) { under[n] = scale * f32(table[entry[place[n]]]); });
  }

  // A cosmic ray or a flickering pixel puts more into one pixel than any spot does.
  ISOBIT_DEVICE void maskZinger() {
    const i32 brightest = peak();
    const f32 excess = f32(brightest) - background;
    const f32 noise = ZINGER_SIGMAS * std::sqrt(regions_.gain * (background + regions_.gain));
    if (excess < 2 * noise) return;
    const Sum all = sum();
    const f32 others = greater(all.intensity - excess, 0.0f);
    const f32 othersVariance = greater(all.variance - regions_.gain * f32(brightest), regions_.gain);
    if (all.overloaded > 0 || excess < noise + regions_.sharpest * (others + 3 * std::sqrt(othersVariance))) return;
    team_.forEach(signals, [&](i32 n) { counts[n] = counts[n] == brightest ? MASKED : counts[n]; });
  }

  Team& team_;
  const Regions& regions_;
};

}  // namespace isobit::diffraction
