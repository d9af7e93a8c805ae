// The rows of an unmerged MTZ file as a table of observations, so that a card can take the file as it is.
#include "calls/diffraction/merging.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

// In the order of MTZ_FIELDS in ts/diffraction/merging/engines.ts.
enum Field {
  H,
  K,
  L,
  ISYM,
  BATCH,
  INTENSITY,
  SIGMA,
  PROFILE,
  PROFILE_SIGMA,
  SCALE,
  FRACTION,
  FLAG,
  X,
  Y,
  ANGLE,
  FIELDS
};

struct Rows {
  const u32* words;
  Index width;
  // −1 for a column that the file lacks.
  i32 columns[FIELDS];
  bool bigEndian, hasMissing;
  f32 missingValue;

  ISOBIT_HD f32 at(Index row, Field field) const {
    if (columns[field] < 0) return missing();
    const u32 w = words[row * width + columns[field]];
    const f32 value = bitCast<f32>(bigEndian ? w << 24 | (w & 0xff00) << 8 | (w >> 8 & 0xff00) | w >> 24 : w);
    return hasMissing && value == missingValue ? missing() : value;
  }

  // Gives `end` for a value that is not a whole number from `low` to below `end`.
  ISOBIT_HD i32 wholeAt(Index row, Field field, i32 low, i32 end) const {
    const f32 value = at(row, field);
    const i32 whole = i32(clamp(value, f32(low), f32(end)));
    return f32(whole) == value ? whole : end;
  }
};

struct BatchSweep {
  f64 firstBatch, start, step;
};

// `batches` marks those that have rows. `fractions` is a partial's share, and −1 for a whole reflection. `firstFault`
// is the first row whose indices, ISYM or batch make no sense, or the number of rows.
void mtzRows(const calls::MergingMtzRows& call) {
  const auto bytes = call.rows();
  Rows rows{reinterpret_cast<const u32*>(bytes.data), Index(call.width), {}, call.bigEndian, !call.missing.empty(), 0};
  static_assert(sizeof call.columns == FIELDS * sizeof(i64));
  for (int i = 0; i < FIELDS; ++i) rows.columns[i] = i32(inRange(call.columns[i], -1, rows.width - 1));
  if (rows.hasMissing) rows.missingValue = f32(call.missing[0]);
  // `inverses` lead from the asymmetric unit back to the index as measured.
  const auto operators = recordsOf<const Tuple<i32, 9>>(call.inverses());
  const auto sweepOfBatch = call.sweepOfBatch();
  const auto sweeps = recordsOf<const BatchSweep>(call.sweeps());
  require(sweeps.size > 0 && sweepOfBatch.size > 0, "there are no sweeps or no batches");
  const i32 batchEnd = i32(call.batchEnd);

  const Index count = bytes.size / 4 / rows.width;
  const auto indices = recordsOf<Miller>(call.makeHkl(wordsFor<Miller>(count)));
  const auto intensity = call.makeIntensity(count), sigma = call.makeSigma(count);
  const auto position = call.makePosition(3 * i64(count)), fractions = call.makeFractions(count);
  const auto sweep = call.makeSweep(count);
  const auto batches = zeroed(call.makeBatches(divideUp(batchEnd, 32)));
  const Buffer<i32> findingBuffer(std::vector<i32>{i32(count), 0});
  const auto findings = findingBuffer.span();

  parallelFor(
      count, ISOBIT_KERNEL(Index row) {
        const Miller index{rows.wholeAt(row, H, -MAX_INDEX, MAX_INDEX), rows.wholeAt(row, K, -MAX_INDEX, MAX_INDEX),
                           rows.wholeAt(row, L, -MAX_INDEX, MAX_INDEX)};
        const i32 flagged = rows.wholeAt(row, ISYM, 0, 512), isym = flagged & 255,
                  batch = rows.wholeAt(row, BATCH, 0, batchEnd);
        const bool sound = isPlausible(index) && isym > 0 && isym <= 2 * operators.size && batch < batchEnd;
        const bool partial = flagged > 255;
        indices[row] = {};
        if (sound) {
          const Tuple<i32, 9>& m = operators[(isym - 1) / 2];
          const auto element = [&](int i) {
            return i32(u32(m[i]) * index.h + u32(m[i + 1]) * index.k + u32(m[i + 2]) * index.l);
          };
          const Miller original{element(0), element(3), element(6)};
          if (isPlausible(original)) indices[row] = isym % 2 ? original : -original;
          if (!(atomic::load(batches[batch / 32]) >> batch % 32 & 1))
            atomic::setBits(batches[batch / 32], 1u << batch % 32);
          if (partial) atomic::max(findings[1], 1);
        } else {
          atomic::min(findings[0], i32(row));
        }

        const bool profile = rows.at(row, PROFILE_SIGMA) > 0;
        const f32 scale = rows.columns[SCALE] < 0 ? 1 : rows.at(row, SCALE);
        intensity[row] = storable(rows.at(row, profile ? PROFILE : INTENSITY) / scale);
        sigma[row] = rows.at(row, FLAG) > 0 ? 0 : storable(rows.at(row, profile ? PROFILE_SIGMA : SIGMA) / scale);
        fractions[row] = partial ? storable(rows.at(row, FRACTION)) : -1;

        // The angle places a whole reflection within its sweep, if it is near its batch. Angles may wrap at 360°.
        sweep[row] = i32(within(sweepOfBatch[within(batch, sweepOfBatch.size)], sweeps.size));
        const BatchSweep own = sweeps[sweep[row]];
        const f32 middle = f32(batch - own.firstBatch) + 0.5f;
        const f32 turned = f32(rows.at(row, ANGLE) - (own.start + middle * own.step));
        const f32 ahead = turned - 360 * ::floorf(turned / 360 + 0.5f);
        position[3 * row] = storable(rows.at(row, X));
        position[3 * row + 1] = storable(rows.at(row, Y));
        position[3 * row + 2] =
            storable(middle + (!partial && own.step != 0 && absolute(ahead) < 10 ? ahead / f32(own.step) : 0));
      });
  const std::vector<i32> found = toHost(findings);
  call.setFirstFault(found[0]);
  call.setHasPartials(found[1]);
}
ISOBIT_ENGINE(mtzRows);

}  // namespace
}  // namespace isobit::merging
