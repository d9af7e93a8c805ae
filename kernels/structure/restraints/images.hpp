// Symmetry images of atoms, in Cartesian ångströms.
#pragma once

#include "calls/structure/restraints.hpp"
#include "core/vec3.hpp"
#include "structure/restraints/checked.hpp"

namespace isobit::restraints {

// An image is a lattice shift followed by an operator. Its code has the operator in the low byte and the shift along
// a, b and c in three signed bytes, so 0 is the atom itself.
struct Images {
  // The orthogonalisation matrix; then a rotation and a translation for each operator, the identity first.
  Span<const f64> table;
  i32 operators;

  static Images of(const calls::SymmetryImages& call) {
    const auto table = call.symmetry();
    require(table.size >= 21 && table.size <= 9 + 12 * 192 && table.size % 12 == 9, "symmetry has a bad length");
    return {table, i32(table.size / 12)};
  }
  ISOBIT_HD static i32 code(i32 op, i32 a, i32 b, i32 c) {
    return i32(u32(op) | u32(a & 255) << 8 | u32(b & 255) << 16 | u32(c & 255) << 24);
  }

  ISOBIT_HD Mat3 orthogonalisation() const { return Mat3::at(table.data); }
  ISOBIT_HD Mat3 rotation(i32 op) const { return Mat3::at(&table[9 + 12 * op]); }
  ISOBIT_HD Vec3 translation(i32 op) const { return Vec3::at(&table[18 + 12 * op]); }

  ISOBIT_DEVICE Vec3 apply(i32 image, Vec3 x, Checked check) const {
    if (image == 0) return x;
    const i32 op = check.index(image & 255, operators);
    const Vec3 shift{f64(i8(image >> 8)), f64(i8(image >> 16)), f64(i8(image >> 24))};
    return rotation(op) * (x + orthogonalisation() * shift) + translation(op);
  }
  // Takes a derivative with respect to the image back to the atom.
  ISOBIT_DEVICE Vec3 turnBack(i32 image, Vec3 derivative, Checked check) const {
    return image == 0 ? derivative : transpose(rotation(check.index(image & 255, operators))) * derivative;
  }
};

}  // namespace isobit::restraints
