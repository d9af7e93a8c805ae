// Orients a known cell on each of many stills, after the fast-feedback indexer (Gasparotto et al., 2024,
// doi:10.1107/S1600576724003182): sample one axis over the sphere, spin the cell about the best, then refit.
// Scores are integers; the fits are float32 sums solved in float64.
#include "calls/diffraction/indexing.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "diffraction/indexing/directions.hpp"

namespace isobit::diffraction {
namespace {

// The search looks at a still's first spots, which should be those of lowest resolution.
constexpr i32 SEARCH_SPOTS = 192;
// Directions are scored in this many bands of latitude, whose winners compete.
constexpr i32 BANDS = calls::DIRECTION_BANDS;
// A fit is held to the given cell as if by three spots at this 1/d, which comes to a few parts in a thousand.
constexpr f64 RESTRAINT = 0.2;

// 256 at an integer, falling to 0 a quarter away.
ISOBIT_HD i32 closeness(f32 turns) { return i32(greater(0.0f, 256 - 1024 * std::fabs(turns - std::rint(turns)))); }

// A score above an index, so that the highest score wins, and the lowest index among equals.
ISOBIT_HD i64 ranked(i32 score, i32 index) { return i64(score) << 32 | u32(~index); }
ISOBIT_HD i32 indexOf(i64 rank) { return ~i32(rank); }

// The best of `count` trials, each scored as the sum of term(trial)(spot). A card's lanes take a trial each, and the
// CPU's vectors take the spots.
template <class Term>
ISOBIT_DEVICE i64 bestTrial(const Team& team, i32 first, i32 count, i32 spots, Term term) {
  return team.reduce(
      count, i64(-1),
      [&](i32 n) {
        const auto scoreOf = term(first + n);
        i32 score = 0;
        for (i32 i = 0; i < spots; ++i) score += scoreOf(i);
        return ranked(score, first + n);
      },
      [](i64 a, i64 b) { return greater(a, b); });
}

ISOBIT_HD Vec3 widen(Vec3f v) { return {v.x, v.y, v.z}; }
ISOBIT_HD Vec3f narrow(Vec3 v) { return {f32(v.x), f32(v.y), f32(v.z)}; }
ISOBIT_HD f32 farthest(Vec3f v) { return greater(std::fabs(v.x), greater(std::fabs(v.y), std::fabs(v.z))); }

struct Stills {
  Span<const f32> vectors;
  Span<const i32> offsets;
  Mat3 cell;                          // rows a, b and c
  Span<const f32> directions, spins;  // unit vectors in three and two dimensions
  i32 axes, candidates;               // how many of a, b and c are sampled, and how many directions of each are spun
  f32 tolerance;

  ISOBIT_HD Vec3 axis(i32 i) const { return i % 3 == 0 ? cell.a : i % 3 == 1 ? cell.b : cell.c; }
  ISOBIT_HD i32 spots(Index still) const { return offsets[still + 1] - offsets[still]; }
  ISOBIT_HD Vec3f spot(Index still, i32 i) const { return Vec3f::at(&vectors[3 * Index(offsets[still] + i)]); }
};

struct Columns {
  f32 *x, *y, *z;

  ISOBIT_DEVICE explicit Columns(Team& team)
      : x(team.scratch<f32>(SEARCH_SPOTS)), y(team.scratch<f32>(SEARCH_SPOTS)), z(team.scratch<f32>(SEARCH_SPOTS)) {}
  ISOBIT_HD void set(i32 i, Vec3f v) const { x[i] = v.x, y[i] = v.y, z[i] = v.z; }
  ISOBIT_HD Vec3f operator[](i32 i) const { return {x[i], y[i], z[i]}; }
};
constexpr Index COLUMNS_ROOM = 3 * Team::room<f32>(SEARCH_SPOTS);

ISOBIT_HD Mat3 symmetric(const f32* s, f64 diagonal) {
  return {{s[0] + diagonal, s[1], s[2]}, {s[1], s[3] + diagonal, s[4]}, {s[2], s[4], s[5] + diagonal}};
}

// Least squares for one axis with its integers frozen, under a tightening cut.
ISOBIT_DEVICE Vec3 fitAxis(const Team& team, const Stills& stills, Index still, i32 spots, Vec3 axis) {
  const f64 length = norm(axis);
  for (f32 cut = 0.3f; cut > 0.1f; cut *= 0.75f) {
    const Vec3f v = narrow(axis);
    const auto s = team.sum(spots, [&](i32 i) {
      const Vec3f p = stills.spot(still, i);
      const f32 r = std::rint(dot(p, v)) - dot(p, v);
      const Vec3f q = f32(std::fabs(r) < cut) * p;
      return Tuple<f32, 9>{q.x * p.x, q.x * p.y, q.x * p.z, q.y * p.y, q.y * p.z, q.z * p.z, q.x * r, q.y * r, q.z * r};
    });
    axis = length * unit(axis + inverse(symmetric(s.values, 1e-3)) * Vec3::at(s.values + 6));
  }
  return axis;
}

// The rows of a right-handed frame whose first axis is along `first`, and whose second is towards `second`.
ISOBIT_HD Mat3 frameOf(Vec3 first, Vec3 second) {
  const Vec3 third = unit(cross(first, second));
  return {unit(first), cross(third, unit(first)), third};
}

// The cell with one axis along ±`along`, turned about it to where the most spots fit the other two.
ISOBIT_DEVICE Mat3 spin(Team& team, const Stills& stills, Index still, i32 spots, i32 axis, Vec3 along) {
  const Mat3 own = frameOf(stills.axis(axis), stills.axis(axis + 1));
  const Mat3 lab = frameOf(along, std::fabs(along.x) < std::fabs(along.y) ? Vec3{1, 0, 0} : Vec3{0, 1, 0});
  const Columns local(team);
  const i32 fitting = team.compact(
      spots, [&](i32 i) { return closeness(dot(stills.spot(still, i), narrow(along))) > 50; },
      [&](i32 i, i32 n) { local.set(n, narrow(lab * widen(stills.spot(still, i)))); });
  const i32 angles = i32(stills.spins.size / 2);
  // The second half of the trials have the axis reversed.
  const auto turned = [&](i32 trial, auto v) {
    const auto sign = decltype(v.x)(trial < angles ? 1 : -1);
    const f32 c = stills.spins[2 * (trial % angles)], s = stills.spins[2 * (trial % angles) + 1];
    return decltype(v){sign * v.x, c * v.y - s * sign * v.z, s * v.y + c * sign * v.z};
  };
  const Vec3f second = narrow(own * stills.axis(axis + 1)), third = narrow(own * stills.axis(axis + 2));
  const i32 best = indexOf(bestTrial(team, 0, 2 * angles, fitting, [&](i32 trial) {
    return [local, b = turned(trial, second), c = turned(trial, third)](i32 i) {
      return lesser(closeness(dot(local[i], b)), closeness(dot(local[i], c)));
    };
  }));
  const auto place = [&](Vec3 v) { return transpose(lab) * turned(best, own * v); };
  return {place(stills.cell.a), place(stills.cell.b), place(stills.cell.c)};
}

// The given cell in the orientation nearest to a basis.
ISOBIT_HD Mat3 idealised(const Mat3& cell, const Mat3& basis) {
  Mat3 rotation = inverse(cell) * basis;
  for (int i = 0; i < 3; ++i) rotation = 0.5 * (rotation + transpose(inverse(rotation)));
  return cell * rotation;
}

// Least squares for all three axes, on spots whose indices are all within `cut` of integers. `shift` is taken from
// every spot first, and is fitted too: it is what an error in the beam centre leaves.
ISOBIT_DEVICE void fitCell(const Team& team, const Stills& stills, Index still, i32 spots, f32 cut, f64 freedom,
                           Mat3& basis, Vec3& shift) {
  const Mat3f rows{narrow(basis.a), narrow(basis.b), narrow(basis.c)};
  const Vec3f offset = narrow(shift);
  const auto s = team.sum(spots, [&](i32 i) {
    const Vec3f p = stills.spot(still, i) - offset, r = rounded(rows * p) - rows * p;
    const f32 w = farthest(r) < cut;
    const Vec3f q = w * p;
    return Tuple<f32, 22>{q.x * p.x, q.x * p.y, q.x * p.z, q.y * p.y, q.y * p.z, q.z * p.z, r.x * q.x, r.x * q.y,
                          r.x * q.z, r.y * q.x, r.y * q.y, r.y * q.z, r.z * q.x, r.z * q.y, r.z * q.z, q.x,
                          q.y,       q.z,       w * r.x,   w * r.y,   w * r.z,   w};
  });
  // The constant term is eliminated by centring, in the share `freedom`.
  const Vec3 sumP = Vec3::at(s.values + 15), sumR = Vec3::at(s.values + 18), meanP = (freedom / (s[21] + 2)) * sumP;
  const auto outer = [&](Vec3 v) { return Mat3{-v.x * meanP, -v.y * meanP, -v.z * meanP}; };
  const Mat3 pull =
      Mat3::at(s.values + 6) + outer(sumR) + square(RESTRAINT) * (idealised(stills.cell, basis) + -1.0 * basis);
  const Mat3 change = pull * inverse(symmetric(s.values, square(RESTRAINT)) + outer(sumP));
  basis = basis + change;
  shift = shift - inverse(basis) * ((freedom / (s[21] + 2)) * sumR - change * meanP);
}

// For each still: its rows a, b and c, the shift, and how many spots are within the tolerance of integer indices.
constexpr i32 FIELDS = 13;

void indexKnownCell(const calls::IndexingKnownCell& call) {
  const auto vectors = call.vectors();
  const auto offsets = call.offsets();
  require(vectors.size % 3 == 0, "the vectors are not triples");
  requireOffsets(offsets, vectors.size / 3, "the offsets do not cover the vectors");
  const Index count = offsets.size - 1;
  const i32 perBand = i32(divideUp(Index(call.directions), BANDS)), angles = i32(call.spins);
  const Buffer<f32> directionBuffer(i64(3) * BANDS * perBand), spinBuffer(2 * angles);
  const Span<f32> directions = directionBuffer.span(), spins = spinBuffer.span();
  parallelFor(
      BANDS * perBand,
      ISOBIT_KERNEL(Index i) { hemisphereDirection(i32(i), BANDS * perBand).store(&directions[3 * i]); });
  parallelFor(
      angles, ISOBIT_KERNEL(Index i) {
        spins[2 * i] = f32(math::cos(2 * PI * f64(i) / angles)),
                  spins[2 * i + 1] = f32(math::sin(2 * PI * f64(i) / angles));
      });
  const Stills stills{vectors, offsets,        Mat3::at(call.cell.values), directions,
                      spins,   i32(call.axes), i32(call.candidates),       f32(call.tolerance)};
  require(determinant(stills.cell) > 0, "the cell is not right-handed");
  const f64 freedom = call.fitShift;

  const Buffer<i64> winnerBuffer(i64(count) * stills.axes * BANDS);
  const Span<i64> winners = winnerBuffer.span();
  forEachTeam(
      winners.size, COLUMNS_ROOM, ISOBIT_KERNEL(Team & team, Index task) {
        const Index still = task / BANDS / stills.axes;
        const i32 spots = lesser(stills.spots(still), SEARCH_SPOTS);
        const f32 length = f32(norm(stills.axis(i32(task / BANDS % stills.axes))));
        const Columns scaled(team);
        team.forEach(spots, [&](i32 i) { scaled.set(i, length * stills.spot(still, i)); });
        const i64 best = bestTrial(team, i32(task % BANDS) * perBand, perBand, spots, [&](i32 n) {
          return [scaled, t = Vec3f::at(&directions[3 * Index(n)])](i32 i) { return closeness(dot(scaled[i], t)); };
        });
        team.once([&] { winners[task] = best; });
      });

  const i32 perStill = stills.axes * stills.candidates;
  const Buffer<f64> trialBuffer(i64(count) * perStill * (FIELDS + 1));
  const Span<f64> trials = trialBuffer.span();
  forEachTeam(
      count * perStill, COLUMNS_ROOM, ISOBIT_KERNEL(Team & team, Index task) {
        const Index still = task / perStill;
        const i32 axis = i32(task % perStill / stills.candidates), all = stills.spots(still),
                  few = lesser(all, SEARCH_SPOTS);
        const i64* const bands = &winners[task / stills.candidates * BANDS];
        i64 rank = INT64_MAX;
        for (i32 n = 0; n <= task % stills.candidates; ++n)
          rank = team.reduce(
              BANDS, i64(0), [&](i32 i) { return bands[i] < rank ? bands[i] : 0; },
              [](i64 a, i64 b) { return greater(a, b); });
        const Vec3 start = norm(stills.axis(axis)) * Vec3::at(&directions[3 * Index(indexOf(rank))]);
        Mat3 basis = spin(team, stills, still, few, axis, fitAxis(team, stills, still, few, start));
        Vec3 shift{0, 0, 0};
        for (i32 round = 0; round < 9; ++round) {
          const i32 spots = round < 3 ? few : round < 5 ? lesser(all, 2 * few) : all;
          fitCell(team, stills, still, spots, round < 6 ? 0.28f - 0.02f * f32(round) : stills.tolerance, freedom, basis,
                  shift);
        }
        const Mat3f rows{narrow(basis.a), narrow(basis.b), narrow(basis.c)};
        const auto score = team.total(all, [&](i32 i) {
          const Vec3f h = rows * (stills.spot(still, i) - narrow(shift));
          const f32 miss = farthest(h - rounded(h));
          return Tuple<i32, 2>{miss < stills.tolerance, closeness(miss)};
        });
        team.once([&] {
          f64* const trial = &trials[task * (FIELDS + 1)];
          basis.store(trial);
          shift.store(trial + 9);
          trial[12] = score[0], trial[13] = score[1];
        });
      });

  const auto lattices = call.makeLattices(i64(count) * FIELDS);
  parallelFor(
      count,
      ISOBIT_KERNEL(Index still) {
        const f64* best = &trials[still * perStill * (FIELDS + 1)];
        for (const f64 *trial = best, *end = best + perStill * (FIELDS + 1); trial < end; trial += FIELDS + 1)
          if (trial[13] > best[13]) best = trial;
        for (i32 k = 0; k < FIELDS; ++k) lattices[still * FIELDS + k] = best[k];
      },
      64);
}
ISOBIT_ENGINE(indexKnownCell);

}  // namespace
}  // namespace isobit::diffraction
