// A team takes a few lines into its scratch memory, in the order in which the leaves want them, and does all their
// butterflies there. So a pass reads and writes the card's memory once.
#include "core/fft_passes.hpp"

#include "core/fft_plan.hpp"
#include "core/launch.hpp"

namespace isobit::fft {
namespace {

// Eight neighbouring columns fill two sectors of the card's memory.
constexpr i32 MOST_LINES = 8;
// Smaller areas let more teams share a multiprocessor.
constexpr i32 USUAL_AREA_POINTS = 2048;

struct Tables {
  Plan plan;
  Span<const Complex> roots;
  // Where each input goes, so that a leaf's inputs are neighbours.
  Span<const i32> places;
  // A team's lines, a power of two, and the odd distance between them, which spreads them over the memory's banks.
  i32 lines, pitch;

  Index scratchBytes() const { return Team::room<Complex>(lines * pitch); }
};

class OwnedTables {
 public:
  explicit OwnedTables(i32 length)
      : view_{Plan(length), {}, {}, MOST_LINES, length | 1}, roots_(length), places_(length) {
    while (view_.lines > 1 && view_.lines * length > USUAL_AREA_POINTS) view_.lines /= 2;
    view_.roots = roots_.span();
    view_.places = places_.span();
  }

  // Apart from the constructor, in which CUDA allows no launch.
  const Tables& fill() const {
    const Plan plan = view_.plan;
    const Span<Complex> roots = roots_.span();
    const Span<i32> places = places_.span();
    parallelFor(
        plan.length, ISOBIT_KERNEL(Index i) {
          roots[i] = plan.root(i32(i));
          i32 rest = i32(i), place = 0;
          for (i32 step = plan.stepCount - 1; step >= 0; --step) {
            place += rest % plan.steps[step].radix * plan.steps[step].part;
            rest /= plan.steps[step].radix;
          }
          places[i] = place + rest;
        });
    return view_;
  }

 private:
  Tables view_;
  Buffer<Complex> roots_;
  Buffer<i32> places_;
};

// What belongs at the place of input i: that input, or, where the leaves are sums, their output there.
template <class Source>
ISOBIT_DEVICE Complex startingValue(const Tables& tables, i32 i, Source source) {
  const Plan& plan = tables.plan;
  if (!plan.leafIsSum) return source(i);
  const i32 leaves = plan.length / plan.leaf;
  Complex sum{};
  for (i32 term = 0; term < plan.leaf; ++term) {
    const Complex root = tables.roots[plan.leafRootOf(term, i / leaves)], value = source(i % leaves + term * leaves);
    addTerm(sum.re, sum.im, root.re, root.im, value.re, value.im);
  }
  return sum;
}

template <i32 RADIX>
ISOBIT_INLINE void gatherTwiddles(const Tables& tables, Plan::Step step, i32 m, f32* twiddles) {
  const i32 first = tables.plan.twiddleOf(step, m, 1);
  for (i32 k = 1; k < RADIX; ++k) {
    const Complex root = tables.roots[k * first];
    twiddles[2 * k - 2] = root.re;
    twiddles[2 * k - 1] = root.im;
  }
}

// The forward transforms of the lines in `area`, in place. It is not inlined, as it holds every codelet.
ISOBIT_DEVICE __attribute__((noinline)) void doButterflies(Team& team, const Tables& tables, Complex* area) {
  const Plan& plan = tables.plan;
  const i32 lines = tables.lines, pitch = tables.pitch;
  if (!plan.leafIsSum)
    team.forEach(lines * (plan.length / plan.leaf), [&](i32 item) {
      f32* const re = &area[item % lines * pitch + item / lines * plan.leaf].re;
      switch (plan.leaf) {
#define ISOBIT_LEAF(RADIX) \
  case RADIX:              \
    return n1_##RADIX(re, re + 1, re, re + 1, 2, 2, 1, 0, 0);
        ISOBIT_EACH_RADIX(ISOBIT_LEAF)
      }
    });
  for (i32 number = 0; number < plan.stepCount; ++number) {
    const Plan::Step step = plan.steps[number];
    team.forEach(lines * (plan.length / step.radix), [&](i32 item) {
      const i32 butterfly = item / lines, m = butterfly % step.part;
      f32* const re = &area[item % lines * pitch + (butterfly - m) * step.radix + m].re;
      switch (step.radix) {
#define ISOBIT_STEP(RADIX)                                           \
  case RADIX: {                                                      \
    f32 twiddles[2 * RADIX - 2];                                     \
    gatherTwiddles<RADIX>(tables, step, m, twiddles);                \
    return t1_##RADIX(re, re + 1, twiddles, 2 * step.part, 0, 1, 0); \
  }
        ISOBIT_EACH_RADIX(ISOBIT_STEP)
      }
    });
  }
}

// Swapping the real and imaginary parts on both sides of a forward transform makes the inverse.
ISOBIT_HD inline Complex swappedIf(bool inverse, Complex value) {
  return inverse ? Complex{value.im, value.re} : value;
}
ISOBIT_HD inline Complex finished(Complex value) { return {withoutMinusZero(value.re), withoutMinusZero(value.im)}; }

// The numbers of a line's two rows among all rows, or −1 for one that is not there.
struct RowPair {
  Index even, odd;

  ISOBIT_HD RowPair(const Rows& rows, Index line) {
    const Index perArray = divideUp(rows.count, 2), array = line / perArray, row = 2 * (line % perArray);
    even = array < rows.arrays ? array * rows.count + row : -1;
    odd = even >= 0 && row + 1 < rows.count ? even + 1 : -1;
  }
};

Index teamsFor(const Rows& rows, const Tables& tables) {
  return divideUp(rows.arrays * divideUp(rows.count, 2), tables.lines);
}

}  // namespace

void forwardRows(const Rows& given, Span<const f32> real, Span<const u8> flags, Span<Complex> spectra) {
  const Rows rows = given;
  const OwnedTables owned(rows.length);
  const Tables tables = owned.fill();
  forEachTeam(
      teamsFor(rows, tables), tables.scratchBytes(), ISOBIT_KERNEL(Team & team, Index item) {
        Complex* const area = team.scratch<Complex>(tables.lines * tables.pitch);
        for (i32 line = 0; line < tables.lines; ++line) {
          const RowPair pair(rows, item * tables.lines + line);
          const auto startOf = [&](Index row) {
            return row >= 0 && (!flags.size || flags[row]) ? &real[row * rows.length] : nullptr;
          };
          const f32 *const even = startOf(pair.even), *const odd = startOf(pair.odd);
          const auto source = [&](i32 x) { return Complex{even ? even[x] : 0.0f, odd ? odd[x] : 0.0f}; };
          team.forEach(rows.length,
                       [&](i32 x) { area[line * tables.pitch + tables.places[x]] = startingValue(tables, x, source); });
        }
        doButterflies(team, tables, area);
        for (i32 line = 0; line < tables.lines; ++line) {
          const RowPair pair(rows, item * tables.lines + line);
          const Complex* const both = area + line * tables.pitch;
          team.forEach(rows.kept, [&](i32 h) {
            const Complex p = both[h], q = both[h ? rows.length - h : 0];
            if (pair.even >= 0)
              spectra[pair.even * rows.width + h] = finished({0.5f * (p.re + q.re), 0.5f * (p.im - q.im)});
            if (pair.odd >= 0)
              spectra[pair.odd * rows.width + h] = finished({0.5f * (p.im + q.im), 0.5f * (q.re - p.re)});
          });
        }
      });
}

void inverseRows(const Rows& given, Span<const Complex> spectra, Span<f32> real) {
  const Rows rows = given;
  const OwnedTables owned(rows.length);
  const Tables tables = owned.fill();
  forEachTeam(
      teamsFor(rows, tables), tables.scratchBytes(), ISOBIT_KERNEL(Team & team, Index item) {
        Complex* const area = team.scratch<Complex>(tables.lines * tables.pitch);
        for (i32 line = 0; line < tables.lines; ++line) {
          const RowPair pair(rows, item * tables.lines + line);
          // The even row's spectrum plus i times the odd row's.
          const auto joined = [&](i32 point) -> Complex {
            const i32 h = lesser(point, rows.length - point);
            const auto of = [&](Index row) {
              return row >= 0 && h < rows.kept ? spectra[row * rows.width + h] : Complex{};
            };
            const Complex even = of(pair.even), odd = of(pair.odd);
            if (h == 0 || 2 * h == rows.length) return {even.re, odd.re};
            if (h == point) return {even.re - odd.im, even.im + odd.re};
            return {even.re + odd.im, odd.re - even.im};
          };
          const auto source = [&](i32 point) { return swappedIf(true, joined(point)); };
          team.forEach(rows.length,
                       [&](i32 h) { area[line * tables.pitch + tables.places[h]] = startingValue(tables, h, source); });
        }
        doButterflies(team, tables, area);
        for (i32 line = 0; line < tables.lines; ++line) {
          const RowPair pair(rows, item * tables.lines + line);
          team.forEach(rows.length, [&](i32 x) {
            const Complex both = finished(swappedIf(true, area[line * tables.pitch + x]));
            if (pair.even >= 0) real[pair.even * rows.length + x] = both.re;
            if (pair.odd >= 0) real[pair.odd * rows.length + x] = both.im;
          });
        }
      });
}

void transformColumns(i32 length, Index count, Index blocks, const Columns& givenFrom, const Columns& givenTo,
                      bool inverse) {
  const Columns from = givenFrom, to = givenTo;
  const OwnedTables owned(length);
  const Tables tables = owned.fill();
  const Index groups = divideUp(count, tables.lines);
  forEachTeam(
      blocks * groups, tables.scratchBytes(), ISOBIT_KERNEL(Team & team, Index item) {
        Complex* const area = team.scratch<Complex>(tables.lines * tables.pitch);
        const Index block = item / groups, first = item % groups * tables.lines;
        team.forEachCell(tables.lines, length, [&](i32 line, i32 i) {
          const auto source = [&](i32 point) {
            const Complex* const value = first + line < count ? from.at(block, first + line, point, length) : nullptr;
            return value ? swappedIf(inverse, *value) : Complex{};
          };
          area[line * tables.pitch + tables.places[i]] = startingValue(tables, i, source);
        });
        doButterflies(team, tables, area);
        team.forEachCell(tables.lines, length, [&](i32 line, i32 i) {
          Complex* const target = first + line < count ? to.at(block, first + line, i, length) : nullptr;
          if (target) *target = finished(swappedIf(inverse, area[line * tables.pitch + i]));
        });
      });
}

}  // namespace isobit::fft
