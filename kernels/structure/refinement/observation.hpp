// What a macro-cycle holds fixed of one working reflection.
#pragma once

#include "structure/symmetry.hpp"

namespace isobit::structure {

// The observed F is distributed about scale × F_calc + solvent, in which D and the overall scale are included.
struct Observation {
  Complex solvent;
  f32 amplitude, scale;
  // εΣ and the measurement's own share.
  f32 variance;
  f32 centric;
};

template <class Word>
auto observationsOf(Span<Word> words) {
  require(words.size % 6 == 0, "an observation has six numbers");
  using Element = std::conditional_t<std::is_const_v<Word>, const Observation, Observation>;
  return Span<Element>{reinterpret_cast<Element*>(words.data), words.size / 6};
}

}  // namespace isobit::structure
