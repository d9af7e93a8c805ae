// From a table of observations to sorted runs of equivalents: the survey, the cuts and the sort.
#include "calls/diffraction/merging.hpp"
#include "core/philox.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

struct Table {
  Span<const Miller> indices;
  Span<const f32> intensity, sigma, position;
  Span<const i32> sweep;

  explicit Table(const calls::ObservationTable& call)
      : indices(recordsOf<const Miller>(call.hkl())),
        intensity(call.intensity(indices.size)),
        sigma(call.sigma(indices.size)),
        position(call.position(3 * i64(indices.size))),
        sweep(call.sweep(indices.size)) {}

  // Programs mark a failed measurement with a NaN or with a σ that is not positive.
  ISOBIT_HD bool isMeasured(Index i) const {
    return absolute(intensity[i]) < 1e15f && sigma[i] > 1e-15f && sigma[i] < 1e15f && isFinite(position[3 * i + 2]) &&
           isPlausible(indices[i]) && !(indices[i] == Miller{0, 0, 0});
  }
};

struct Extent {
  i32 measured;
  // 1/d² and d², so that zero is the identity of both.
  f32 highest, lowest;

  ISOBIT_HD Extent operator+(const Extent& o) const {
    return {measured + o.measured, greater(highest, o.highest), greater(lowest, o.lowest)};
  }
};

void survey(const calls::MergingSurvey& call) {
  const Table table(call);
  const Metric metric{call.metric};
  const Extent extent = orderedSum<Extent>(
      table.indices.size, ISOBIT_KERNEL(Index i) {
        if (!table.isMeasured(i)) return Extent{};
        const f32 s2 = metric(table.indices[i]);
        return Extent{1, s2, 1 / s2};
      });
  call.setMeasured(extent.measured);
  call.setGreatestInverseDSquared(extent.highest);
  call.setGreatestDSquared(extent.lowest);
}
ISOBIT_ENGINE(survey);

// Every `stride`th row from row `first`, as h, k, l, x, y, z and the sweep, which is −1 for a row without a
// measurement.
void sampleRows(const calls::MergingSample& call) {
  const Table table(call);
  const Index first = Index(call.first), stride = Index(call.stride);
  const auto sample = recordsOf<Tuple<f32, 7>>(call.makeSample(
      wordsFor<Tuple<f32, 7>>(first < table.indices.size ? (table.indices.size - first - 1) / stride + 1 : 0)));
  parallelFor(
      sample.size, ISOBIT_KERNEL(Index i) {
        const Index row = first + i * stride;
        const Miller index = table.indices[row];
        const f32* const at = &table.position[3 * row];
        sample[i] = {f32(index.h),
                     f32(index.k),
                     f32(index.l),
                     storable(at[0]),
                     storable(at[1]),
                     storable(at[2]),
                     table.isMeasured(row) ? f32(table.sweep[row]) : -1};
      });
}
ISOBIT_ENGINE(sampleRows);

// Numbers the indices in a box in order of h, k and l. A sort key is that number above 7 bits of ISYM.
struct IndexBox {
  static constexpr int ISYM_BITS = 7;
  Miller limit;

  explicit IndexBox(const Tuple<i64, 3>& limits) {
    const auto at = [&](int i) { return i32(limits[i]); };
    limit = {at(0), at(1), at(2)};
  }

  ISOBIT_HD i64 columns() const { return i64(2 * limit.h + 1) * (2 * limit.k + 1); }
  ISOBIT_HD i32 height() const { return 2 * limit.l + 1; }
  ISOBIT_HD bool holds(const Miller& m) const {
    return u32(m.h + limit.h) <= u32(2 * limit.h) && u32(m.k + limit.k) <= u32(2 * limit.k) &&
           u32(m.l + limit.l) <= u32(2 * limit.l);
  }
  ISOBIT_HD i32 columnOf(const Miller& m) const { return (m.h + limit.h) * (2 * limit.k + 1) + m.k + limit.k; }
  ISOBIT_HD u64 numberOf(const Miller& m) const { return u64(columnOf(m)) * height() + (m.l + limit.l); }
  ISOBIT_HD Miller indexAt(i32 column, i32 level) const {
    return {column / (2 * limit.k + 1) - limit.h, column % (2 * limit.k + 1) - limit.k, level - limit.l};
  }
  ISOBIT_HD Miller indexOf(u64 number) const {
    return indexAt(i32(number / height() % columns()), i32(number % height()));
  }
  int keyBits() const { return 64 - __builtin_clzll(u64(columns()) * height()) + ISYM_BITS; }
};

// Which observations a set takes, and under which index.
struct Selection {
  static constexpr i32 DENOMINATOR = 12;
  static constexpr u64 NONE = ~u64{0};
  Symmetry symmetry;
  // In twelfths.
  IntegerMatrix change;
  Metric metric;
  IndexBox box;
  // Each from the first to below the second, but the resolution's limits are both included.
  Tuple<f32, 2> resolution;
  Tuple<f64, 2> lots, columns;
  // Axial reflections are few and each counts, so a sample may take them all.
  bool everyAxis;
  u64 seed;

  explicit Selection(const calls::ObservationSelection& call)
      : symmetry(Symmetry::from(call.symmetry)),
        change(IntegerMatrix::from(call.changeInTwelfths)),
        metric{call.metric},
        box(call.box),
        resolution(tupleOf<f32>(call.resolution)),
        lots(call.lots),
        columns(call.columns),
        everyAxis(call.everyAxis),
        seed(call.seed) {}

  ISOBIT_INLINE u64 keyOf(const Miller& given) const {
    const Miller scaled = change * given;
    Miller index{scaled.h / DENOMINATOR, scaled.k / DENOMINATOR, scaled.l / DENOMINATOR};
    if (!(Miller{index.h * DENOMINATOR, index.k * DENOMINATOR, index.l * DENOMINATOR} == scaled) || !isPlausible(index))
      return NONE;
    const i32 isym = symmetry.toAsu(index);
    if (isym == 0 || !box.holds(index)) return NONE;
    const f64 column = box.columnOf(index);
    const f32 s2 = metric(index);
    if (column < columns[0] || column >= columns[1] || s2 < resolution[0] || s2 > resolution[1]) return NONE;
    if ((lots[0] > 0 || lots[1] < 1) && !(everyAxis && (index.h == 0) + (index.k == 0) + (index.l == 0) == 2)) {
      const f64 lot = Random(seed, itemOf(index), SAMPLE).uniform();
      if (lot < lots[0] || lot >= lots[1]) return NONE;
    }
    return box.numberOf(index) << IndexBox::ISYM_BITS | isym;
  }
};

// How many observations lie in each column of constant h and k, for cutting a large set into ranges.
void census(const calls::MergingCensus& call) {
  const Table table(call);
  const Selection selection(call);
  tallyOver(
      table.indices.size, call.makeTally(selection.box.columns()), ISOBIT_KERNEL(Index i, Tally tally) {
        const u64 key = table.isMeasured(i) ? selection.keyOf(table.indices[i]) : Selection::NONE;
        if (key != Selection::NONE) tally.count(Index((key >> IndexBox::ISYM_BITS) / selection.box.height()));
      });
}
ISOBIT_ENGINE(census);

struct Sweep {
  f32 firstFrame, frames, detectorWidth, detectorHeight;
  // From the table's indices to the crystal frame of `beams`.
  f32 orientation[9];
};

// The octahedral map: a direction goes to the unit octahedron, whose lower half is folded out to fill a square.
ISOBIT_HD inline u16 directionCell(f32 x, f32 y, f32 z) {
  const f32 size = absolute(x) + absolute(y) + absolute(z), u = x / size, v = y / size;
  const f32 foldedU = z < 0 ? (1 - absolute(v)) * (u < 0 ? -1.0f : 1.0f) : u;
  const f32 foldedV = z < 0 ? (1 - absolute(u)) * (v < 0 ? -1.0f : 1.0f) : v;
  const auto cell = [](f32 t) { return i32(clamp((t + 1) * (DIRECTION_SIDE / 2), 0.0f, DIRECTION_SIDE - 1.0f)); };
  return u16(cell(foldedV) * DIRECTION_SIDE + cell(foldedU));
}

ISOBIT_HD inline u16 pixelCell(f32 x, f32 y, const Sweep& sweep) {
  const auto cell = [](f32 t) { return i32(clamp(t * PIXEL_SIDE, 0.0f, PIXEL_SIDE - 1.0f)); };
  return u16(cell(y / sweep.detectorHeight) * PIXEL_SIDE + cell(x / sweep.detectorWidth));
}

ISOBIT_HD inline Index frameAt(f32 z, const Sweep& sweep, Index frames) {
  return Index(clamp(sweep.firstFrame + ::floorf(clamp(z, 0.0f, sweep.frames - 1)), 0.0f, f32(frames - 1)));
}

// `bands` holds the least and the greatest 1/d² of each.
ISOBIT_HD inline bool isInBands(f32 inverseDSquared, Span<const f32> bands) {
  for (Index at = 0; at + 1 < bands.size; at += 2)
    if (inverseDSquared >= bands[at] && inverseDSquared <= bands[at + 1]) return true;
  return false;
}

// In place of a key, for an observation that passes the cuts but lies on an excluded frame or in an excluded band.
constexpr u64 EXCLUDED = Selection::NONE - 1;

// The observations that pass the cuts, as records with their sort keys, in the table's order. `excludedFrames` has a
// flag for each frame, or is empty.
void select(const calls::MergingSelect& call) {
  const Table table(call);
  const Selection selection(call);
  const auto sweeps = recordsOf<const Sweep>(call.sweeps());
  const auto beams = call.beams();  // s₀ of each frame, in the crystal frame
  const Index frames = beams.size / 3, count = table.indices.size;
  const i32 firstRow = i32(inRange(call.firstRow, 0, INT32_MAX - count));
  require(sweeps.size > 0 && frames > 0 && frames <= 1 << 24, "there are no sweeps, no frames or too many frames");

  const auto excludedFrames = call.excludedFrames();
  const auto excludedBands = call.excludedBands();
  require(excludedFrames.size == 0 || excludedFrames.size == frames, "each frame needs a flag of exclusion");

  const Buffer<u64> keyBuffer(count);
  const Buffer<i32> placeBuffer(i64(count) + 1);
  const auto allKeys = keyBuffer.span();
  const auto places = zeroed(placeBuffer.span());
  parallelFor(
      count, ISOBIT_KERNEL(Index i) {
        allKeys[i] = table.isMeasured(i) ? selection.keyOf(table.indices[i]) : Selection::NONE;
        places[i] = allKeys[i] != Selection::NONE;
      });
  i32 excluded = 0;
  if (excludedFrames.size > 0 || excludedBands.size > 0) {
    parallelFor(
        count, ISOBIT_KERNEL(Index i) {
          if (!places[i]) return;
          const Index frame = frameAt(table.position[3 * i + 2], sweeps[within(table.sweep[i], sweeps.size)], frames);
          const f32 inverseDSquared = selection.metric(selection.box.indexOf(allKeys[i] >> IndexBox::ISYM_BITS));
          if (!(excludedFrames.size > 0 && excludedFrames[frame]) && !isInBands(inverseDSquared, excludedBands)) return;
          allKeys[i] = EXCLUDED;
          places[i] = 0;
        });
    excluded = orderedSum<i32>(
        count, ISOBIT_KERNEL(Index i) { return i32(allKeys[i] == EXCLUDED); });
  }
  call.setExcluded(excluded);
  const i32 kept = exclusiveScan(places);
  const auto keys = call.makeKeys(kept);
  const auto records = recordsOf<Observation>(call.makeRecords(wordsFor<Observation>(kept)));
  parallelFor(
      count, ISOBIT_KERNEL(Index i) {
        if (allKeys[i] >= EXCLUDED) return;
        const Sweep& sweep = sweeps[within(table.sweep[i], sweeps.size)];
        const f32 x = table.position[3 * i], y = table.position[3 * i + 1], z = table.position[3 * i + 2];
        const Index frame = frameAt(z, sweep, frames);
        const f32 h = f32(table.indices[i].h), k = f32(table.indices[i].k), l = f32(table.indices[i].l);
        const auto diffracted = [&](int axis) {
          const f32* const a = sweep.orientation + 3 * axis;
          return beams[3 * frame + axis] + (a[0] * h + a[1] * k + a[2] * l);
        };
        const u32 isym = allKeys[i] & ((1 << IndexBox::ISYM_BITS) - 1);
        keys[places[i]] = allKeys[i];
        records[places[i]] = {table.intensity[i],
                              table.sigma[i],
                              u32(frame) << 8 | isym,
                              directionCell(diffracted(0), diffracted(1), diffracted(2)),
                              pixelCell(x, y, sweep),
                              storable(x),
                              storable(y),
                              z,
                              firstRow + i32(i)};
      });
}
ISOBIT_ENGINE(select);

void sortIntoRuns(const calls::MergingSort& call) {
  const auto given = call.keys();
  const auto records = recordsOf<const Observation>(call.records(8 * i64(given.size)));
  const Symmetry symmetry = Symmetry::from(call.symmetry);
  const Metric metric{call.metric};
  const IndexBox box(call.box);
  const Index count = given.size;

  const Buffer<u64> keyBuffer(count);
  const Buffer<i32> orderBuffer(i64(count) + 1);
  const auto keys = keyBuffer.span();
  const auto order = zeroed(orderBuffer.span());
  parallelFor(
      count, ISOBIT_KERNEL(Index i) {
        keys[i] = given[i];
        order[i] = i32(i);
      });
  sortPairs(keys, order.slice(0, count), box.keyBits());

  const auto observations = recordsOf<Observation>(call.makeObservations(wordsFor<Observation>(count)));
  const auto runs = order;  // Each place is read, and then reused to mark the start of a run.
  parallelFor(
      count, ISOBIT_KERNEL(Index i) {
        observations[i] = records[order[i]];
        runs[i] = i == 0 || keys[i] >> IndexBox::ISYM_BITS != keys[i - 1] >> IndexBox::ISYM_BITS;
      });
  const i32 uniqueCount = exclusiveScan(runs);
  const auto uniques = recordsOf<Unique>(call.makeUniques(wordsFor<Unique>(uniqueCount)));
  const auto first = call.makeFirst(i64(uniqueCount) + 1);
  parallelFor(
      count + 1, ISOBIT_KERNEL(Index i) {
        if (i == count || runs[i + 1] != runs[i]) first[runs[i]] = i32(i);
      });
  parallelFor(
      uniqueCount, ISOBIT_KERNEL(Index u) {
        const Miller index = box.indexOf(keys[first[u]] >> IndexBox::ISYM_BITS);
        uniques[u] = {index,
                      storable(metric(index)),
                      u8(symmetry.operatorsBetween(index, index)),
                      symmetry.operatorsBetween(index, -index) > 0,
                      symmetry.isAbsent(index),
                      0};
      });
  zeroed(call.makeRejections(count));
}
ISOBIT_ENGINE(sortIntoRuns);

// For completeness: the possible reflections between consecutive `edges` of 1/d², and the acentric ones among them.
void countPossible(const calls::MergingPossible& call) {
  const Symmetry symmetry = Symmetry::from(call.symmetry);
  const Metric metric{call.metric};
  const IndexBox box(call.box);
  const auto edges = call.edges();
  require(edges.size >= 2, "a shell needs two edges");
  const Index shells = edges.size - 1;
  tallyOver(
      Index(box.columns()), call.makeTally(2 * shells),
      ISOBIT_KERNEL(Index column, Tally tally) {
        Index shell = 0;
        for (i32 level = 0; level < box.height(); ++level) {
          const Miller index = box.indexAt(i32(column), level);
          if (!symmetry.isInAsu(index)) continue;
          const f32 s2 = metric(index);
          if (!(s2 >= edges[0] && s2 <= edges[shells]) || symmetry.isAbsent(index)) continue;
          while (shell > 0 && s2 < edges[shell]) --shell;
          while (shell + 1 < shells && s2 >= edges[shell + 1]) ++shell;
          tally.count(2 * shell);
          if (symmetry.operatorsBetween(index, -index) == 0) tally.count(2 * shell + 1);
        }
      },
      64);
}
ISOBIT_ENGINE(countPossible);

}  // namespace
}  // namespace isobit::merging
