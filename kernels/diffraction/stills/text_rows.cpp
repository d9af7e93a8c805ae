// Tables of numbers as lines of equal length, for the millions of rows of a stream file.
#include "calls/diffraction/stills.hpp"
#include "core/launch.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {
namespace {

constexpr i32 MOST_COLUMNS = 16;

struct NumberField {
  i32 end, width, decimals;

  // From the last digit backwards. A number that does not fit becomes the nearest that does.
  ISOBIT_HD void write(u8* line, f32 value) const {
    f64 factor = 1, beyond = 1;
    for (i32 i = 0; i < decimals; ++i) factor *= 10;
    for (i32 i = (decimals > 0) + (value < 0); i < width; ++i) beyond *= 10;
    i64 digits = i64(clamp(std::rint(std::fabs(f64(value)) * factor), 0.0, beyond - 1));
    const bool isNegative = value < 0 && digits > 0;
    u8* at = line + end;
    for (i32 place = 0; digits > 0 || place <= decimals; ++place, digits /= 10) {
      if (place == decimals && place > 0) *--at = '.';
      *--at = u8('0' + digits % 10);
    }
    if (isNegative) *--at = '-';
  }
};

void textRows(const calls::StillsTextRows& call) {
  const auto values = call.values();
  const auto line = call.line();
  const i32 columns = i32(call.columns.size());
  require(columns > 0 && columns <= MOST_COLUMNS && values.size % columns == 0, "the values are not whole rows");
  Tuple<NumberField, MOST_COLUMNS> fields{};
  for (i32 i = 0; i < columns; ++i) {
    const calls::TextColumn& column = call.columns[i];
    require(column.width <= column.end && column.end <= line.size && column.decimals + 3 <= column.width,
            "a column does not fit");
    fields[i] = {i32(column.end), i32(column.width), i32(column.decimals)};
  }
  const auto text = call.makeText(i64(values.size / columns) * line.size);
  parallelFor(
      values.size / columns,
      ISOBIT_KERNEL(Index row) {
        u8* const own = &text[row * line.size];
        for (Index i = 0; i < line.size; ++i) own[i] = line[i];
        for (i32 i = 0; i < columns; ++i) fields[i].write(own, values[row * columns + i]);
      },
      512);
}
ISOBIT_ENGINE(textRows);

}  // namespace
}  // namespace isobit::diffraction
