// A space group's operators, on positions and on structure factors.
#pragma once

#include "calls/structure.hpp"
#include "core/fft.hpp"
#include "core/vec3.hpp"

namespace isobit {

ISOBIT_HD inline Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
ISOBIT_HD inline Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
ISOBIT_HD inline Complex operator*(f32 s, Complex a) { return {s * a.re, s * a.im}; }
ISOBIT_HD inline Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
ISOBIT_HD inline Complex conjugate(Complex a) { return {a.re, -a.im}; }
// Re(a·conj(b))
ISOBIT_HD inline f32 dot(Complex a, Complex b) { return a.re * b.re + a.im * b.im; }

}  // namespace isobit

namespace isobit::structure {

// An array of f32 pairs.
template <class Word>
auto complexes(Span<Word> words) {
  require(words.size % 2 == 0, "complex numbers come in pairs");
  using Element = std::conditional_t<std::is_const_v<Word>, const Complex, Complex>;
  return Span<Element>{reinterpret_cast<Element*>(words.data), words.size / 2};
}

struct Miller {
  i32 h, k, l;

  // Reflection r of an array of triples, held to a range in which nothing overflows.
  ISOBIT_HD static Miller at(Span<const i32> hkl, Index r) {
    return {clamp(hkl[3 * r], -16384, 16384), clamp(hkl[3 * r + 1], -16384, 16384),
            clamp(hkl[3 * r + 2], -16384, 16384)};
  }
  ISOBIT_HD Miller operator-() const { return {-h, -k, -l}; }
  ISOBIT_HD Vec3f vector() const { return {f32(h), f32(k), f32(l)}; }
};

// Translations are in 24ths of the cell's edges.
struct Symmetry {
  static constexpr i32 PARTS = 24;
  // The primitive operators, and the lattice's centring vectors, of which the first is zero.
  i32 count, centrings;
  i8 rotations[48][9], translations[48][3], centring[4][3];
  Complex turns[PARTS];

  static Symmetry from(const calls::CellSymmetry& param) {
    const auto &operators = param.operators, &vectors = param.centring;
    Symmetry symmetry{};
    symmetry.count = operators.size() / 12, symmetry.centrings = vectors.size() / 3;
    require(symmetry.count >= 1 && symmetry.count <= 48 && symmetry.centrings >= 1 && symmetry.centrings <= 4,
            "a group has 1 to 48 operators and 1 to 4 centring vectors");
    for (i32 op = 0; op < symmetry.count; ++op) {
      for (int i = 0; i < 9; ++i) symmetry.rotations[op][i] = inRange(operators[12 * op + i], -2, 2);
      for (int i = 0; i < 3; ++i) symmetry.translations[op][i] = operators[12 * op + 9 + i];
    }
    for (i32 i = 0; i < 3 * symmetry.centrings; ++i) symmetry.centring[i / 3][i % 3] = vectors[i];
    // Exact at the quarter turns.
    const auto cosine = [](i32 part) { return part % 12 == 6 ? 0.0f : f32(math::cos(2 * PI * part / PARTS)); };
    for (i32 part = 0; part < PARTS; ++part) symmetry.turns[part] = {cosine(part), cosine((part + 18) % PARTS)};
    return symmetry;
  }

  // h·R
  ISOBIT_HD Miller image(Miller m, i32 op) const {
    const i8* r = rotations[op];
    return {m.h * r[0] + m.k * r[3] + m.l * r[6], m.h * r[1] + m.k * r[4] + m.l * r[7],
            m.h * r[2] + m.k * r[5] + m.l * r[8]};
  }

  // exp(2πi h·t). The crystal's F(h) is the sum over operators of phase(h) × one copy's F(h·R).
  ISOBIT_HD Complex phase(Miller m, i32 op) const {
    const i8* t = translations[op];
    return turns[u32(m.h * t[0] + m.k * t[1] + m.l * t[2] + (PARTS << 20)) % PARTS];
  }

  // How many operators take a reflection to itself or to its Friedel mate.
  ISOBIT_HD i32 repeats(Miller m) const {
    i32 found = 0;
    for (i32 op = 0; op < count; ++op) {
      const i8* r = rotations[op];
      if (const i32 h = m.h * r[0] + m.k * r[3] + m.l * r[6]; h != m.h && h != -m.h) continue;
      const Miller to = image(m, op);
      found += !((to.h - m.h) | (to.k - m.k) | (to.l - m.l)) + !((to.h + m.h) | (to.k + m.k) | (to.l + m.l));
    }
    return found;
  }

  // The sum of the centring vectors' phases: their number, or 0 for a reflection that they extinguish.
  ISOBIT_HD i32 centringFactor(Miller m) const {
    for (i32 i = 1; i < centrings; ++i)
      if ((m.h * centring[i][0] + m.k * centring[i][1] + m.l * centring[i][2]) % PARTS != 0) return 0;
    return centrings;
  }

  // One of the count × centrings images of a fractional position.
  ISOBIT_HD Vec3 moved(Vec3 x, i32 image) const {
    const i32 op = image % count;
    return Mat3::at(rotations[op]) * x +
           (1.0 / PARTS) * (Vec3::at(translations[op]) + Vec3::at(centring[image / count]));
  }
};

}  // namespace isobit::structure
