// Between the spectrum of one copy of a model and the crystal's structure factors: F(h) = Σ exp(2πi h·t)·F_copy(h·R).
// A team takes a run of reflections through one operator after another, so that the addresses come from SIMD loops.
#include "core/launch.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {
namespace {

constexpr i32 RUN = 128;

// Where an operator takes each reflection of a run. It lives in a team's scratch memory.
class Mates {
 public:
  static constexpr Index BYTES = Team::room<i32>(9 * RUN);
  const i32 count;

  ISOBIT_DEVICE Mates(Team& team, const SpectrumView& view, Span<const i32> hkl, Index first)
      : count(i32(lesser<Index>(RUN, hkl.size / 3 - first))), words_(team.scratch<i32>(9 * RUN)) {
    team.forEach(count, [&](i32 i) {
      const Miller given = Miller::at(hkl, first + i), m = view.withinLimit(given) ? given : Miller{};
      const i32 index[3] = {m.h, m.k, m.l};
      for (int axis = 0; axis < 3; ++axis)
        words_[axis * RUN + i] = index[axis], words_[(3 + axis) * RUN + i] = wrapped(index[axis], Symmetry::PARTS);
    });
  }

  ISOBIT_DEVICE void apply(Team& team, const SpectrumView& spectrum, const Symmetry& symmetry, i32 op) {
    const SpectrumView view = spectrum;
    i32 r[9], t[3];
    for (int i = 0; i < 9; ++i) r[i] = symmetry.rotations[op][i];
    for (int i = 0; i < 3; ++i) t[i] = symmetry.translations[op][i] + Symmetry::PARTS;
    i32* const words = words_;
    team.forEach(count, [&](i32 i) {
      const i32 h = words[i], k = words[RUN + i], l = words[2 * RUN + i];
      const Miller image{h * r[0] + k * r[3] + l * r[6], h * r[1] + k * r[4] + l * r[7],
                         h * r[2] + k * r[5] + l * r[8]};
      // Below 4,000, multiplying by 2731/2¹⁶ divides by 24.
      const i32 parts = words[3 * RUN + i] * t[0] + words[4 * RUN + i] * t[1] + words[5 * RUN + i] * t[2];
      words[6 * RUN + i] = view.place(image);
      words[7 * RUN + i] = parts - Symmetry::PARTS * (parts * 2731 >> 16);
      words[8 * RUN + i] = image.h;
    });
  }

  // `Miller{}` for a reflection beyond the limit.
  ISOBIT_DEVICE Miller index(i32 i) const { return {words_[i], words_[RUN + i], words_[2 * RUN + i]}; }
  ISOBIT_DEVICE i32 place(i32 i) const { return words_[6 * RUN + i]; }
  // h·t, in 24ths of a turn.
  ISOBIT_DEVICE i32 turn(i32 i) const { return words_[7 * RUN + i]; }
  ISOBIT_DEVICE i32 imageH(i32 i) const { return words_[8 * RUN + i]; }
  // The stored value if the image's h is negative, and otherwise its conjugate: the sign of a structure factor.
  ISOBIT_DEVICE Complex facing(i32 i, Complex value) const {
    return {value.re, bitCast<f32>(bitCast<u32>(value.im) ^ (~u32(imageH(i)) & 0x80000000u))};
  }

 private:
  i32* words_;
};

// The number of centring vectors, or 0 for a reflection that they extinguish or that is beyond the limit.
ISOBIT_HD inline f32 weightOf(const SpectrumView& view, const Symmetry& symmetry, Miller m) {
  return view.withinLimit(m) ? f32(symmetry.centringFactor(m)) : 0;
}

}  // namespace

void Spectrum::compose(const Symmetry& group, Span<const i32> hkl, Span<Complex> factors) const {
  require(hkl.size / 3 == factors.size, "structure factors do not fit their indices");
  const SpectrumView view = view_;
  const Symmetry symmetry = group;
  forEachTeam(
      divideUp(factors.size, RUN), Mates::BYTES, ISOBIT_KERNEL(Team & team, Index run) {
        Mates mates(team, view, hkl, run * RUN);
        Complex* const sums = &factors[run * RUN];
        team.forEach(mates.count, [&](i32 i) { sums[i] = {}; });
        for (i32 op = 0; op < symmetry.count; ++op) {
          mates.apply(team, view, symmetry, op);
          team.forEach(mates.count, [&](i32 i) {
            if (mates.place(i) >= 0)
              sums[i] = sums[i] + symmetry.turns[mates.turn(i)] * mates.facing(i, view.values[mates.place(i)]);
          });
        }
        team.forEach(mates.count,
                     [&](i32 i) { sums[i] = weightOf(view, symmetry, Miller::at(hkl, run * RUN + i)) * sums[i]; });
      });
}

// A point of the spectrum belongs to one unique reflection, so one lane adds all its terms, and needs no atomics.
void Spectrum::decompose(const Symmetry& group, Span<const i32> hkl, Span<const Complex> derivatives) {
  require(hkl.size / 3 == derivatives.size, "structure factors do not fit their indices");
  clear();
  const SpectrumView view = view_;
  const Symmetry symmetry = group;
  forEachTeam(
      divideUp(derivatives.size, RUN), Mates::BYTES + Team::room<Complex>(RUN), ISOBIT_KERNEL(Team & team, Index run) {
        Mates mates(team, view, hkl, run * RUN);
        Complex* const halves = team.scratch<Complex>(RUN);
        team.forEach(mates.count, [&](i32 i) {
          halves[i] = 0.5f * weightOf(view, symmetry, Miller::at(hkl, run * RUN + i)) * derivatives[run * RUN + i];
        });
        for (i32 op = 0; op < symmetry.count; ++op) {
          mates.apply(team, view, symmetry, op);
          team.forEach(mates.count, [&](i32 i) {
            if (mates.place(i) < 0 || (halves[i].re == 0 && halves[i].im == 0)) return;
            const Complex term = halves[i] * conjugate(symmetry.turns[mates.turn(i)]);
            Complex& point = view.values[mates.place(i)];
            point = point + mates.facing(i, term);
            if (mates.imageH(i) != 0) return;
            Complex& opposite = view.values[view.place(-symmetry.image(mates.index(i), op))];
            opposite = opposite + term;
          });
        }
      });
}

}  // namespace isobit::structure
