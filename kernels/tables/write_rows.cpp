// Columns of numbers as the lines of a CSV file, in JavaScript's notation.
#include "calls/io/table.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "tables/decimal.hpp"

namespace isobit {
namespace {

// Of a number and its comma: -0.00000 and 17 digits.
constexpr i32 LONGEST_CELL = 26;
constexpr i32 MOST_DECIMALS = 9;
// One thread writes this many rows, end to end.
constexpr i32 ROWS_IN_RUN = 8;
// Whole numbers below this need no search for their digits.
constexpr f64 PLAIN_LIMIT = 0x1p31;

ISOBIT_HD void put(u8*& at, u8 letter, i32 times = 1) {
  for (; times > 0; --times) *at++ = letter;
}

ISOBIT_HD i32 digitCount(u64 digits) {
  i32 count = 1;
  for (u64 limit = 10; digits >= limit; limit *= 10) ++count;
  return count;
}

// The last `count` digits, in pieces whose divisions are 32 bits wide.
ISOBIT_HD void putDigits(u8*& at, u64 digits, i32 count) {
  at += count;
  for (u8* place = at; count > 0; digits /= 1'000'000'000) {
    u32 piece = u32(digits % 1'000'000'000);
    for (const i32 left = greater(count - 9, 0); count > left; --count, piece /= 10) *--place = u8('0' + piece % 10);
  }
}

// With a point after the first `whole` digits, if more follow.
ISOBIT_HD void putPointed(u8*& at, u64 digits, i32 count, i32 whole) {
  if (whole >= count) return putDigits(at, digits, count);
  u8* const start = at++;
  putDigits(at, digits, count);
  for (i32 i = 0; i < whole; ++i) start[i] = start[i + 1];
  start[whole] = '.';
}

ISOBIT_HD void putDecimal(u8*& at, decimal::Digits number) {
  const i32 count = digitCount(number.digits), whole = count + number.exponent;
  if (whole > 0 && whole <= 21) {
    putPointed(at, number.digits, count, whole);
    put(at, '0', whole - count);
  } else if (whole <= 0 && whole > -6) {
    put(at, '0');
    put(at, '.');
    putDigits(at, number.digits, count - whole);
  } else {
    putPointed(at, number.digits, count, 1);
    put(at, 'e');
    put(at, whole > 0 ? '+' : '-');
    const u32 size = u32(whole > 0 ? whole - 1 : 1 - whole);
    putDigits(at, size, digitCount(size));
  }
}

// `decimals` is negative for all that the value has. Halves round upwards, and NaN leaves the cell empty.
ISOBIT_HD void putNumber(u8*& at, f64 value, i32 decimals) {
  if (value != value) return;
  i32 places = greater(decimals, 0);
  f64 scaled = value * decimal::exactPowerOfTen(places);
  if (decimals >= 0 && math::detail::magnitude(scaled) < 0x1p52) {
    scaled = ::floor(scaled) + (scaled - ::floor(scaled) >= 0.5);
    value = scaled / decimal::exactPowerOfTen(places);
  }
  if (value < 0) put(at, '-');
  const f64 size = math::detail::magnitude(scaled);
  if (size < PLAIN_LIMIT && size == ::floor(size)) {
    u32 digits = u32(size);
    for (; places > 0 && digits % 10 == 0; --places) digits /= 10;
    putDecimal(at, {digits, -places, false});
  } else if (math::detail::magnitude(value) == math::detail::infinity()) {
    for (const char* letter = "Infinity"; *letter; ++letter) put(at, u8(*letter));
  } else
    putDecimal(at, decimal::shortest(math::detail::magnitude(value)));
}

// `values` are [column][row].
void writeRows(const calls::TablesWriteRows& call) {
  const auto decimals = call.decimals();
  const auto values = call.values();
  const Index columns = decimals.size;
  require(columns > 0 && values.size % columns == 0, "the values must fill whole rows");
  require(values.size < 1 << 22, "too many values for one call");
  requireWithin(decimals, -1, MOST_DECIMALS + 1, "too many decimals");

  const Index rows = values.size / columns, runs = divideUp(rows, ROWS_IN_RUN);
  const i64 room = i64(lesser<Index>(rows, ROWS_IN_RUN)) * columns * LONGEST_CELL;
  const Buffer<u8> spacedBuffer(runs * room);
  const Buffer<i32> offsetBuffer(runs + 1);
  const Span<u8> spaced = spacedBuffer.span();
  const Span<i32> offsets = zeroed(offsetBuffer.span());
  parallelFor(
      runs,
      ISOBIT_KERNEL(Index run) {
        u8* const start = spaced.data + run * room;
        u8* at = start;
        for (Index row = run * ROWS_IN_RUN; row < lesser<Index>(rows, (run + 1) * ROWS_IN_RUN); ++row)
          for (Index j = 0; j < columns; ++j) {
            putNumber(at, values[j * rows + row], decimals[j]);
            put(at, j + 1 < columns ? ',' : '\n');
          }
        offsets[run] = i32(at - start);
      },
      128);

  const Span<u8> text = call.makeText(exclusiveScan(offsets));
  parallelFor(
      runs,
      ISOBIT_KERNEL(Index run) {
        const u8* const from = spaced.data + run * room;
        u8* const to = text.data + offsets[run];
        for (i32 i = 0, length = offsets[run + 1] - offsets[run]; i < length; ++i) to[i] = from[i];
      },
      128);
}
ISOBIT_ENGINE(writeRows);

}  // namespace
}  // namespace isobit
