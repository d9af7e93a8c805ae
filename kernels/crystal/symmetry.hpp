// What a space group says about Miller indices. ts/crystal/space-group.ts is the same for the host.
#pragma once

#include "calls/crystal.hpp"

namespace isobit::merging {

struct Miller {
  i32 h, k, l;

  ISOBIT_HD Miller operator-() const { return {-h, -k, -l}; }
  ISOBIT_HD bool operator==(const Miller& o) const { return h == o.h && k == o.k && l == o.l; }
};

// Beyond any real index, and small enough for no product below to overflow.
constexpr i32 MAX_INDEX = calls::MAX_INDEX;

ISOBIT_HD inline bool isPlausible(const Miller& m) {
  return greater(greater(m.h, m.k), m.l) < MAX_INDEX && lesser(lesser(m.h, m.k), m.l) > -MAX_INDEX;
}

struct IntegerMatrix {
  i16 m[9];

  ISOBIT_HD Miller operator*(const Miller& v) const {
    return {m[0] * v.h + m[1] * v.k + m[2] * v.l, m[3] * v.h + m[4] * v.k + m[5] * v.l,
            m[6] * v.h + m[7] * v.k + m[8] * v.l};
  }

  IntegerMatrix operator*(const IntegerMatrix& right) const {
    IntegerMatrix product{};
    for (int i = 0; i < 9; ++i)
      for (int k = 0; k < 3; ++k) product.m[i] += m[i / 3 * 3 + k] * right.m[3 * k + i % 3];
    return product;
  }

  static IntegerMatrix from(const Tuple<i64, 9>& elements) {
    IntegerMatrix matrix;
    for (int i = 0; i < 9; ++i) matrix.m[i] = i16(elements[i]);
    return matrix;
  }
};

// The reciprocal metric tensor, row-major.
struct Metric {
  Tuple<f64, 9> g;

  // 1/d²
  ISOBIT_HD f32 operator()(const Miller& m) const {
    const f64 h = m.h, k = m.k, l = m.l;
    return f32(h * h * g[0] + k * k * g[4] + l * l * g[8] + 2 * (h * k * g[1] + h * l * g[2] + k * l * g[5]));
  }
};

struct Symmetry {
  static constexpr i32 TRANSLATION_PARTS = 24;
  i32 order, centrings, asuKind;
  IntegerMatrix rotations[48], toStandard;
  // Each rotation, and then `toStandard`.
  IntegerMatrix standardImages[48];
  i16 translations[48][3], centring[4][3];

  ISOBIT_HD bool isInAsu(const Miller& index) const {
    const auto [h, k, l] = toStandard * index;
    return isInStandardAsu(h, k, l);
  }

  // Moves `index` into the asymmetric unit and gives MTZ's ISYM, or 0 if the operators are not a group.
  ISOBIT_INLINE i32 toAsu(Miller& index) const {
    for (i32 i = 0; i < order; ++i) {
      const auto [h, k, l] = standardImages[i] * index;
      const bool plus = isInStandardAsu(h, k, l);
      if (!plus && !isInStandardAsu(-h, -k, -l)) continue;
      const Miller image = rotations[i] * index;
      index = plus ? image : -image;
      return 2 * i + (plus ? 1 : 2);
    }
    return 0;
  }

  ISOBIT_HD bool isAbsent(const Miller& index) const {
    for (i32 i = 1; i < centrings; ++i)
      if (shiftsPhase(index, centring[i])) return true;
    for (i32 i = 1; i < order; ++i)
      if (rotations[i] * index == index && shiftsPhase(index, translations[i])) return true;
    return false;
  }

  // How many operators take `index` to `image`: ε for the index itself, and not zero for −index in a centric zone.
  ISOBIT_HD i32 operatorsBetween(const Miller& index, const Miller& image) const {
    i32 count = 0;
    for (i32 i = 0; i < order; ++i) count += rotations[i] * index == image;
    return count;
  }

  static Symmetry from(const calls::ReflectionSymmetry& param) {
    const auto& rotations = param.rotations;
    const auto &translations = param.translations, &centring = param.centring;
    require(
        !rotations.empty() && rotations.size() <= 48 && translations.size() == rotations.size() && centring.size() <= 4,
        "a space group has up to 48 rotations, each with a translation, and up to 4 centrings");
    Symmetry symmetry{};
    symmetry.order = i32(rotations.size());
    symmetry.centrings = i32(centring.size());
    symmetry.asuKind = i32(param.asuKind);
    symmetry.toStandard = IntegerMatrix::from(param.toStandard);
    const auto readShift = [](const Tuple<i64, 3>& shift, i16* to) {
      for (int i = 0; i < 3; ++i) to[i] = i16(shift[i]);
    };
    for (i32 i = 0; i < symmetry.order; ++i) {
      symmetry.rotations[i] = IntegerMatrix::from(rotations[i]);
      symmetry.standardImages[i] = symmetry.toStandard * symmetry.rotations[i];
      readShift(translations[i], symmetry.translations[i]);
    }
    for (i32 i = 0; i < symmetry.centrings; ++i) readShift(centring[i], symmetry.centring[i]);
    return symmetry;
  }

 private:
  ISOBIT_HD static bool shiftsPhase(const Miller& m, const i16* t) {
    return (m.h * t[0] + m.k * t[1] + m.l * t[2]) % TRANSLATION_PARTS != 0;
  }

  // CCP4's choices, for Laue classes −1, 2/m, mmm, 4/m and 6/m, 4/mmm and 6/mmm, −3, −31m, −3m1, m−3 and m−3m.
  ISOBIT_INLINE bool isInStandardAsu(i32 h, i32 k, i32 l) const {
    switch (asuKind) {
      case 0:
        return l > 0 || (l == 0 && (h > 0 || (h == 0 && k >= 0)));
      case 1:
        return k >= 0 && (l > 0 || (l == 0 && h >= 0));
      case 2:
        return (h | k | l) >= 0;
      case 3:
        return l >= 0 && ((h >= 0 && k > 0) || (h == 0 && k == 0));
      case 4:
        return ((h - k) | k | l) >= 0;
      case 5:
        return (h >= 0 && k > 0) || (h == 0 && k == 0 && l >= 0);
      case 6:
        return ((h - k) | k) >= 0 && (k > 0 || l >= 0);
      case 7:
        return ((h - k) | k) >= 0 && (h > k || l >= 0);
      case 8:
        return (h | (l - h) | (k - h)) >= 0 && (k > h || l == h);
      default:
        return ((k - l) | (l - h) | h) >= 0;
    }
  }
};

}  // namespace isobit::merging
