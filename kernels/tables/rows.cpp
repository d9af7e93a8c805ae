// The plain rows of a text table. Lines with anything unusual are listed for ts/io/table/delimited.ts, whose general
// reader would give a plain row the same values.
#include "calls/io/table.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "tables/decimal.hpp"

namespace isobit {
namespace {

// One thread reads the lines that start in this many bytes.
constexpr i32 SEGMENT = 512;
// A text's value is its offset times this, plus its length.
constexpr i32 LONGEST_TEXT = calls::LONGEST_TEXT;

struct RowFormat {
  // A space stands for any run of blanks.
  u8 separator, mark;
  // For each cell of a row, its column or −1; and for each column, whether it holds text.
  Span<const i32> targets, isText;
};

ISOBIT_HD bool endsLine(u8 byte) { return byte == '\n' || byte == '\r'; }
ISOBIT_HD bool isDigit(u8 byte) { return u32(byte - '0') <= 9; }

// These move `at` past what they read, and never past the line's end.

ISOBIT_HD void skipBlanks(const u8*& at, bool spaced) {
  while (*at == ' ' || (spaced && *at == '\t')) ++at;
}

// Digits from `at` to before `end`, with a decimal mark among them or not.
ISOBIT_HD decimal::Digits leadingDigits(const u8* at, const u8* end) {
  decimal::Digits number{};
  for (i32 step = 0; at < end; ++at) {
    const bool fits = number.digits < 1'000'000'000'000'000'000;
    if (!isDigit(*at)) {
      step = -1;
      continue;
    }
    if (fits) number.digits = 10 * number.digits + (*at - '0');
    number.dropped |= !fits;
    number.exponent += step + !fits;
  }
  return number;
}

ISOBIT_HD bool readNumber(const u8*& at, u8 mark, f64& value) {
  const bool negative = *at == '-';
  at += negative || *at == '+';
  const u8* const from = at;
  decimal::Digits number{};
  for (; isDigit(*at); ++at) number.digits = 10 * number.digits + (*at - '0');
  const bool hasMark = *at == mark;
  const u8* const fraction = at += hasMark;
  for (; isDigit(*at); ++at) number.digits = 10 * number.digits + (*at - '0');
  number.exponent = i32(fraction - at);
  if (at - from == hasMark) return false;
  // More may have wrapped around.
  if (at - from - hasMark > 19) number = leadingDigits(from, at);
  if ((*at | 32) == 'e') {
    const bool falls = *++at == '-';
    at += falls || *at == '+';
    i32 size = 0;
    if (!isDigit(*at)) return false;
    for (; isDigit(*at); ++at)
      if ((size = 10 * size + (*at - '0')) > 9999) return false;
    number.exponent += falls ? -size : size;
  }
  if (!decimal::round(number, value)) return false;
  if (negative) value = -value;
  return true;
}

// A cell in quotes or without. One that is wanted must be short, and ASCII.
ISOBIT_HD bool readText(const u8*& at, u8 separator, bool wanted, const u8* origin, f64& value) {
  const bool quoted = *at == '"', spaced = separator == ' ';
  const u8 stop = quoted ? '"' : separator;
  const u8* const from = at += quoted;
  for (; *at != stop; ++at) {
    if (*at > '#' && *at < 128) continue;
    if (!quoted && (endsLine(*at) || (spaced && *at == '\t'))) break;
    if (spaced || *at < ' ' || *at == '"' || (wanted && *at >= 128)) return false;
  }
  const i64 length = at - from;
  value = f64(i64(from - origin) * LONGEST_TEXT + length);
  at += quoted;
  return !wanted || length < LONGEST_TEXT;
}

// Column j's value goes to values[j * stride].
ISOBIT_HD bool readRow(const u8*& at, const RowFormat& format, const u8* origin, f64* values, Index stride) {
  const bool spaced = format.separator == ' ';
  for (Index place = 0;; ++place) {
    const u8* const start = at;
    skipBlanks(at, spaced);
    const u8 lead = at[*at == '"'];
    if (place == 0 && (lead == '#' || lead == '%' || lead == '!' || lead == '/')) return false;
    if (at > start && *at == '"') return false;
    const i32 target = format.targets[place];
    f64 value;
    if (target >= 0 && !format.isText[target] ? !readNumber(at, format.mark, value)
                                              : !readText(at, format.separator, target >= 0, origin, value))
      return false;
    if (target >= 0) values[target * stride] = value;
    const u8* const end = at;
    skipBlanks(at, spaced);
    if (place == format.targets.size - 1) return endsLine(*at);
    if (endsLine(*at) || (spaced ? at == end : *at++ != format.separator)) return false;
  }
}

// Lines end in LF, CR LF or CR. It has no branches, so that counting becomes SIMD.
ISOBIT_HD i32 followsLineEnd(u8 before, u8 byte) {
  return i32(before == '\n') | (i32(before == '\r') & i32(byte != '\n'));
}

// For each segment, the number of the first line that starts in it; and last, the number of lines.
Index numberLines(Span<const u8> text, Span<i32> firstLines) {
  parallelFor(
      firstLines.size,
      ISOBIT_KERNEL(Index segment) {
        i32 count = segment == 0;
        const Index end = lesser<Index>((segment + 1) * SEGMENT, text.size);
        for (Index at = greater<Index>(segment * SEGMENT, 1); at < end; ++at)
          count += followsLineEnd(text[at - 1], text[at]);
        firstLines[segment] = count;
      },
      255);
  return exclusiveScan(firstLines);
}

// `values` are [column][line], and zero in the lines that `unusual` lists as pairs of their number and offset.
void readRows(const calls::TablesRows& call) {
  const auto text = call.text();
  const RowFormat format{u8(call.separator), u8(call.mark), call.targets(), call.isText()};
  const Index columns = format.isText.size;
  require(text.size > 0 && text.size < 1 << 30 && endsLine(toHost(text.slice(text.size - 1, 1))[0]),
          "the text must be whole lines");
  require(!endsLine(format.separator) && format.targets.size > 0, "a row needs a separator and a cell");
  requireWithin(format.targets, -1, columns, "a cell goes to no column");

  const Index segments = divideUp(text.size, SEGMENT);
  const Buffer<i32> lineBuffer(segments + 1), unusualBuffer(segments + 1);
  const Span<i32> firstLines = lineBuffer.span(), firstUnusual = zeroed(unusualBuffer.span());
  const Index lines = numberLines(text, firstLines);
  const Span<f64> values = zeroed(call.makeValues(i64(lines) * columns));
  const Buffer<i32> offsetBuffer(lines);
  const Span<i32> offsets = offsetBuffer.span();
  parallelFor(
      segments,
      ISOBIT_KERNEL(Index segment) {
        Index next = segment * SEGMENT;
        for (i32 line = firstLines[segment]; line < firstLines[segment + 1]; ++line) {
          while (next > 0 && !followsLineEnd(text[next - 1], text[next])) ++next;
          const u8* at = text.data + next;
          const bool isPlain = readRow(at, format, text.data, values.data + line, lines);
          offsets[line] = isPlain ? -1 : i32(next);
          next = at - text.data + 1;
          if (isPlain) continue;
          ++firstUnusual[segment];
          for (Index j = 0; j < columns; ++j) values[j * lines + line] = 0;
        }
      },
      64);

  const Span<i32> unusual = call.makeUnusual(2 * i64(exclusiveScan(firstUnusual)));
  parallelFor(
      segments, ISOBIT_KERNEL(Index segment) {
        for (i32 line = firstLines[segment], k = firstUnusual[segment]; k < firstUnusual[segment + 1]; ++line) {
          if (offsets[line] < 0) continue;
          unusual[2 * k] = line;
          unusual[2 * k++ + 1] = offsets[line];
        }
      });
  call.setLines(f64(lines));
}
ISOBIT_ENGINE(readRows);

}  // namespace
}  // namespace isobit
