// French and Wilson's amplitudes for the readers of merged files, which run before any backend is open.
#include "crystal/french_wilson.hpp"
#include "exchange.hpp"

using namespace isobit;

// The request has four floats for each reflection: its intensity, its σ, its expected intensity, and 1 if it is
// centric. The attachment has two: the amplitude and its σ.
extern "C" EMSCRIPTEN_KEEPALIVE const char* amplitudes() {
  struct Row {
    french_wilson::Moments intensity;
    f32 expected, centric;
  };
  const size_t count = request.size() / sizeof(Row);
  attachment.resize(count * sizeof(french_wilson::Moments));
  for (size_t r = 0; r < count; ++r) {
    Row row;
    std::memcpy(&row, request.data() + r * sizeof row, sizeof row);
    const auto amplitude = french_wilson::amplitudeOf(row.intensity, row.expected, row.centric != 0);
    std::memcpy(attachment.data() + r * sizeof amplitude, &amplitude, sizeof amplitude);
  }
  return reply("null");
}
