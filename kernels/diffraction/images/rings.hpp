// Pixels sorted into rings about the beam, and sectors of those rings.
//
// Sums over them go tile by tile. A tile meets few bins, which a team adds up in its scratch memory before it adds them
// to the totals. All sums are integers, so their order does not matter.
#pragma once

#include <cmath>

#include "calls/diffraction/images/ring.hpp"
#include "core/math.hpp"
#include "diffraction/images/preprocess.hpp"

namespace isobit::images {

using Vector = Tuple<f64, 3>;
ISOBIT_HD inline f64 dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

// A panel in a frame whose z is the beam and whose x is the direction of polarisation.
struct RingPanel {
  Vector origin, fastStep, slowStep;  // millimetres
  // Its pixels in the stored frame.
  i32 left, top, columns, rows;

  RingPanel(const calls::RingPlane& from, FrameShape shape)
      : origin(from.origin),
        fastStep(from.fast),
        slowStep(from.slow),
        left(i32(from.left)),
        top(i32(from.top)),
        columns(i32(inRange(from.right, from.left, shape.width)) - left),
        rows(i32(inRange(from.bottom, from.top, shape.height)) - top) {}

  Index area() const { return Index(columns) * rows; }

  // Of the panel's own pixel i.
  ISOBIT_HD i32 columnOf(Index i) const { return left + i32(i) % columns; }
  ISOBIT_HD i32 rowOf(Index i) const { return top + i32(i) / columns; }

  ISOBIT_HD Vector centreOf(i32 x, i32 y) const {
    Vector at;
    for (int k = 0; k < 3; ++k) at[k] = origin[k] + (x + 0.5) * fastStep[k] + (y + 0.5) * slowStep[k];
    return at;
  }
};

constexpr f64 DEGREES = 57.29577951308232;
ISOBIT_HD inline f64 offAxis(const Vector& at) { return std::sqrt(at[0] * at[0] + at[1] * at[1]); }
ISOBIT_HD inline f64 twoThetaOf(const Vector& at) { return DEGREES * math::atan2(offAxis(at), at[2]); }
// In degrees past `start`, from 0 to 360.
ISOBIT_HD inline f64 azimuthPast(const Vector& at, f64 start) {
  const f64 angle = DEGREES * math::atan2(at[1], at[0]) - start;
  return angle - 360 * std::floor(angle / 360);
}

// A pixel's code is sector << 16 | ring, or negative if it is in no bin.
constexpr i32 NO_BIN = -1;
constexpr i32 TILE = 64;
constexpr u32 ELSEWHERE = ~0u;
// A correction of 1, in fixed point. A tile's worth of them fits 32 bits.
constexpr i32 UNIT_WEIGHT = calls::UNIT_WEIGHT;

// The rectangle of bins that a tile meets.
struct BinWindow {
  i32 ring, rings, sector, sectors;

  ISOBIT_HD i64 slots() const { return i64(rings) * sectors; }
  // Unsigned, so that a code from outside gives a number that is safe to compare with slots().
  ISOBIT_HD u32 slotOf(i32 code) const { return u32((code >> 16) - sector) * u32(rings) + u32((code & 0xffff) - ring); }
  ISOBIT_HD i32 codeOf(i32 slot) const {
    return i32(u32(sector + i64(slot / rings)) << 16 | u32(ring + i64(slot % rings)));
  }
};

struct Tile {
  i32 left, top, columns, rows;
  BinWindow window;
};

struct Bins {
  i32 width, height, rings, sectors;
  Span<const i32> codes, windows;

  Bins(const calls::BinCounts& call, FrameShape shape)
      : width(shape.width), height(shape.height), rings(i32(call.rings)), sectors(i32(call.sectors)) {
    require(i64(rings) * sectors <= 1 << 24, "there are too many bins");
  }
  static Bins given(const calls::GivenBins& call, FrameShape shape) {
    Bins bins(call, shape);
    bins.codes = call.codes(shape.area());
    bins.windows = call.windows(4 * bins.tiles());
    return bins;
  }

  ISOBIT_HD Index count() const { return Index(rings) * sectors; }
  // Sector by sector; negative for a code that names no bin.
  ISOBIT_HD Index indexOf(i32 code) const {
    return code >= 0 && code >> 16 < sectors && (code & 0xffff) < rings ? Index(code >> 16) * rings + (code & 0xffff)
                                                                        : -1;
  }
  ISOBIT_HD Index tiles() const { return divideUp(width, TILE) * divideUp(height, TILE); }
  ISOBIT_HD Tile areaOf(Index tile) const {
    const i32 left = i32(tile % divideUp(width, TILE)) * TILE, top = i32(tile / divideUp(width, TILE)) * TILE;
    return {left, top, lesser(TILE, width - left), lesser(TILE, height - top), {}};
  }
  ISOBIT_HD Tile tile(Index i) const {
    Tile tile = areaOf(i);
    const auto field = [&](int k) { return clamp(windows[4 * i + k], 0, 0xffff); };
    tile.window = {field(0), field(1), field(2), field(3)};
    return tile;
  }

  // visit(place in the frame) for each pixel of a tile.
  template <class Visit>
  ISOBIT_DEVICE void forEachPixel(const Team& team, const Tile& tile, Visit visit) const {
#ifdef __CUDACC__
    team.forEach(tile.rows * TILE, [&](i32 i) {
      if (i % TILE < tile.columns) visit(Index(tile.top + i / TILE) * width + tile.left + i % TILE);
    });
#else
    for (Index y = tile.top; y < tile.top + tile.rows; ++y)
      team.forEach(tile.columns, [&, start = y * width + tile.left](i32 x) { visit(start + x); });
#endif
  }

  // Adds amountOf(value) to local[indexOf(code, value)] for each pixel of a tile. Where that index is ELSEWHERE, it
  // calls otherwise(place) instead. A CPU works out a row's indices in SIMD first.
  template <class IndexOf, class AmountOf, class Otherwise>
  ISOBIT_DEVICE void scatter([[maybe_unused]] const Team& team, const Tile& tile, const i32* values, u32* local,
                             IndexOf indexOf, AmountOf amountOf, Otherwise otherwise) const {
#ifdef __CUDACC__
    forEachPixel(team, tile, [&](Index place) {
      const u32 index = indexOf(codes[place], values[place]);
      if (index == ELSEWHERE)
        otherwise(place);
      else
        atomic::add(local[index], amountOf(values[place]));
    });
#else
    const i32 columns = tile.columns;
    for (Index y = tile.top; y < tile.top + tile.rows; ++y) {
      const Index start = y * width + tile.left;
      const i32 *const rowCodes = &codes[start], *const row = values + start;
      u32 indices[TILE], exceptions = 0;
      for (i32 x = 0; x < columns; ++x) exceptions += (indices[x] = indexOf(rowCodes[x], row[x])) == ELSEWHERE;
      // Neighbours often share an index, and would wait for each other's stores.
      if (columns == TILE && exceptions == 0) {
        for (i32 x = 0; x < TILE / 4; ++x)
          for (i32 k = 0; k < TILE; k += TILE / 4) local[indices[x + k]] += amountOf(row[x + k]);
        continue;
      }
      for (i32 x = 0; x < columns; ++x) {
        if (indices[x] == ELSEWHERE)
          otherwise(start + x);
        else
          local[indices[x]] += amountOf(row[x]);
      }
    }
#endif
  }
};

}  // namespace isobit::images
