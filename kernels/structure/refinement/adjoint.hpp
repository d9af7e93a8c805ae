// From a grid to the structure factors of some reflections, and derivatives back the same way.
#pragma once

#include "structure/spectrum.hpp"

namespace isobit::structure {

// Takes derivatives with respect to F back onto the spectrum, whose inverse transform is then the derivative with
// respect to the density at each grid point.
//
// A point of the spectrum belongs to one unique reflection. So the terms that land on it are those of that reflection's
// operators, and they are gathered here, with no list and no atomics. No two reflections may be equivalent.
// `derivative` is ∂T/∂Re F + i·∂T/∂Im F, for F = SpectrumView::compose(m).
ISOBIT_HD inline void takeBack(const SpectrumView& spectrum, const Symmetry& symmetry, Miller m, Complex derivative) {
  const Complex half = 0.5f * f32(symmetry.centringFactor(m)) * conjugate(derivative);
  Complex sum{};
  for (i32 op = 0; op < symmetry.count; ++op) {
    const Miller image = symmetry.image(m, op);
    if (image.h == m.h && image.k == m.k && image.l == m.l) sum = sum + half * symmetry.phase(m, op);
    if (image.h == -m.h && image.k == -m.k && image.l == -m.l) sum = sum + conjugate(half * symmetry.phase(m, op));
  }
  // Every image's sum is the first one's, turned by its phase.
  for (i32 op = 0; op < symmetry.count; ++op) {
    const Miller image = symmetry.image(m, op);
    const Complex value = sum * symmetry.phase(m, op);
    if (const Index at = image.h >= 0 ? spectrum.locate(image) : -1; at >= 0) spectrum.values[at] = value;
    if (const Index at = image.h <= 0 ? spectrum.locate(-image) : -1; at >= 0) spectrum.values[at] = conjugate(value);
  }
}

}  // namespace isobit::structure
