// Fits the lattices of stills to their spots, one team to a crystal. Float64.
// A still has no angle of rotation, so besides a spot's two coordinates, its lattice point's distance from the Ewald
// sphere is a residual (Sauter et al., 2014, doi:10.1107/S1399004714024134). What the crystals share, the detector and
// the common cell, is left to the caller: each crystal gives its normal equations with its own parameters eliminated.
#include "calls/diffraction/stills.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {
namespace {

// A row of the design matrix: the crystal's turn and strain, the detector's shift and turn, and the residual.
constexpr i32 OWN = 9, ROW = OWN + 6 + 1;
// The normal matrix has the common cell's strain before the residual. Only its upper triangle is used.
constexpr i32 SHARED = calls::SHARED_PARAMETERS, SIDE = OWN + SHARED + 1;
constexpr i32 SPOTS_AT_ONCE = 32;
// The χ² of a spot's place at which its weight has fallen to a quarter, and that of its excitation for a half.
constexpr f64 STRAY_CHI2 = 16, TAIL_CHI2 = 5;
// In radians. It only keeps a crystal without spots where it is.
constexpr f64 LARGEST_TURN = 0.05;

struct SpotErrors {
  Vec3 s0;
  f64 outwards, around, radius, spread;

  ISOBIT_HD f64 alongRay(Vec3 q) const { return std::sqrt(square(radius) + square(spread) * dot(q, q)); }

  // The rows are the directions of a spot's three residuals.
  ISOBIT_HD Mat3 directions(Vec3 q) const {
    const Vec3 ray = unit(s0 + q), sideways = cross(s0, ray);
    const Vec3 tangent = (1 / greater(norm(sideways), 1e-12)) * sideways;
    return {cross(tangent, ray), tangent, ray};
  }

  // The square roots of the three residuals' weights, which fall for a spot that is not this crystal's.
  ISOBIT_HD Vec3 rootWeights(Vec3 q, Vec3 point) const {
    const Vec3 r = directions(q) * (point - q);
    const f64 width = alongRay(q), excitation = square(r.z / width) / TAIL_CHI2;
    const f64 root = 1 / (1 + (square(r.x / outwards) + square(r.y / around) + excitation) / STRAY_CHI2);
    return {root / outwards, root / around, root / (width * std::sqrt(1 + excitation))};
  }
};

// A crystal's reciprocal lattice is `deformation` times that of the common cell.
struct StillCrystal {
  Mat3 basis, orientation, deformation;

  ISOBIT_HD StillCrystal(const Mat3& basis, const Mat3& cell)
      : basis(basis), orientation(inverse(basis)), deformation(orientation * cell) {}
  ISOBIT_HD Vec3 pointNear(Vec3 q) const { return orientation * rounded(basis * q); }
};

// Three rows of the design matrix. `earlier` decides the spot's indices and its weight.
ISOBIT_HD void fillRows(f64* rows, const SpotErrors& errors, const StillCrystal& crystal, const Mat3& toCommon, Vec3 q,
                        Vec3 earlier, f64 distance) {
  const Vec3 point = crystal.pointNear(earlier), roots = errors.rootWeights(earlier, point);
  // All derivatives are taken at the spot. Were the crystal's taken at its lattice point, a larger cell seen from
  // further away would seem to fit better, only because all the residuals shrink.
  const Vec3 v = toCommon * q;
  const Mat3 directions = errors.directions(q);
  for (int k = 0; k < 3; ++k) {
    f64* const row = rows + k * ROW;
    const Vec3 direction = roots[k] * (k == 0 ? directions.a : k == 1 ? directions.b : directions.c);
    const Vec3 d = transpose(crystal.deformation) * direction;
    cross(v, d).store(row);
    Vec3{d.x * v.x, d.y * v.y, d.z * v.z}.store(row + 3);
    Vec3{d.x * v.y + d.y * v.x, d.x * v.z + d.z * v.x, d.y * v.z + d.z * v.y}.store(row + 6);
    // Moving the detector turns the ray, and does not lengthen it.
    const f64 perRadian = k < 2 ? -norm(errors.s0) : 0;
    ((perRadian / distance) * direction).store(row + OWN);
    (perRadian * cross(directions.c, direction)).store(row + OWN + 3);
    row[ROW - 1] = dot(direction, point - q);
  }
}

// Holds the crystal's strain to that of the common cell. The restraint has long tails, for the crystal that differs.
ISOBIT_HD void restrain(f64* normal, const StillCrystal& crystal, f64 sigma) {
  const Mat3 g = transpose(crystal.deformation) * crystal.deformation;
  const f64 strains[6] = {(g.a.x - 1) / 2, (g.b.y - 1) / 2, (g.c.z - 1) / 2, g.a.y / 2, g.a.z / 2, g.b.z / 2};
  for (i32 i = 0; i < 3; ++i) normal[i * SIDE + i] += 1 / square(LARGEST_TURN);
  for (i32 i = 0; i < 6; ++i) {
    const f64 weight = 1 / (square(sigma) + square(strains[i] / 2));
    const i32 own = 3 + i, common = OWN + 6 + i;
    normal[own * SIDE + own] += weight;
    normal[own * SIDE + common] -= weight;
    normal[common * SIDE + common] += weight;
    normal[own * SIDE + SIDE - 1] += weight * strains[i];
    normal[common * SIDE + SIDE - 1] -= weight * strains[i];
  }
}

// Eliminates the crystal's own parameters from the matrix, and gives its basis after their step.
ISOBIT_HD Mat3 eliminateAndStep(f64* normal, const StillCrystal& crystal, const Mat3& cell) {
  for (i32 pivot = 0; pivot < OWN; ++pivot)
    for (i32 i = pivot + 1; i < SIDE; ++i) {
      const f64 factor = normal[pivot * SIDE + i] / normal[pivot * SIDE + pivot];
      for (i32 j = i; j < SIDE; ++j) normal[i * SIDE + j] -= factor * normal[pivot * SIDE + j];
    }
  f64 x[OWN];
  for (i32 i = OWN - 1; i >= 0; --i) {
    f64 rest = -normal[i * SIDE + SIDE - 1];
    for (i32 j = i + 1; j < OWN; ++j) rest -= normal[i * SIDE + j] * x[j];
    x[i] = rest / normal[i * SIDE + i];
  }
  const Mat3 change{
      {1 + x[3], x[6] - x[2], x[7] + x[1]}, {x[6] + x[2], 1 + x[4], x[8] - x[0]}, {x[7] - x[1], x[8] + x[0], 1 + x[5]}};
  return cell * inverse(crystal.deformation * change);
}

void fitLattices(const calls::StillsFitLattices& call) {
  const auto distances = call.distances();
  const auto vectors = call.vectors(3 * i64(distances.size)), earlier = call.earlier(vectors.size);
  const auto offsets = call.offsets();
  requireOffsets(offsets, distances.size, "the offsets do not cover the spots");
  const Index count = offsets.size - 1;
  const auto bases = call.bases(9 * i64(count));
  const auto fitted = call.makeFitted(bases.size), normals = call.makeNormals(square<i64>(SHARED + 1) * count);
  const auto residuals = call.makeResiduals(calls::RESIDUAL_FIELDS * i64(distances.size));
  const SpotErrors errors{Vec3::at(call.s0.values), call.outwards, call.around, call.radius, call.spread};
  const Mat3 cell = Mat3::at(call.cell.values);
  const f64 strain = call.strain;
  const i32 rounds = i32(call.rounds);
  const Index room = Team::room<f64>(3 * SPOTS_AT_ONCE * ROW) + Team::room<f64>(SIDE * SIDE) + Team::room<f64>(9);

  forEachTeam(
      count, room, ISOBIT_KERNEL(Team & team, Index n) {
        f64* const rows = team.scratch<f64>(3 * SPOTS_AT_ONCE * ROW);
        f64* const normal = team.scratch<f64>(SIDE * SIDE);
        f64* const basis = team.scratch<f64>(9);
        const Index start = offsets[n];
        const i32 spots = offsets[n + 1] - offsets[n];
        team.forEach(9, [&](i32 i) { basis[i] = bases[9 * n + i]; });
        for (i32 round = 0; round < rounds; ++round) {
          const StillCrystal crystal(Mat3::at(basis), cell);
          const Mat3 toCommon = inverse(crystal.deformation);
          team.forEach(SIDE * SIDE, [&](i32 i) { normal[i] = 0; });
          for (i32 first = 0; first < spots; first += SPOTS_AT_ONCE) {
            const i32 few = lesser(spots - first, i32(SPOTS_AT_ONCE));
            team.forEach(few, [&](i32 i) {
              const Index spot = start + first + i;
              const Vec3 q = Vec3::at(&vectors[3 * spot]);
              fillRows(rows + 3 * ROW * i, errors, crystal, toCommon, q, round == 0 ? Vec3::at(&earlier[3 * spot]) : q,
                       distances[spot]);
            });
            // A lane takes a row of the matrix, whose elements the CPU takes as vectors.
            team.forEach(ROW - 1, [&](i32 i) {
              f64 sums[ROW] = {};
              for (i32 k = 0; k < 3 * few; ++k)
                for (i32 j = 0; j < ROW; ++j) sums[j] += rows[k * ROW + i] * rows[k * ROW + j];
              for (i32 j = 0; j < ROW; ++j) normal[i * SIDE + (j < ROW - 1 ? j : SIDE - 1)] += sums[j];
            });
          }
          team.once([&] {
            restrain(normal, crystal, strain);
            eliminateAndStep(normal, crystal, cell).store(basis);
          });
        }

        const StillCrystal crystal(Mat3::at(basis), cell);
        team.forEach(9, [&](i32 i) { fitted[9 * n + i] = basis[i]; });
        team.forEachCell(SHARED + 1, SHARED + 1, [&](i32 i, i32 j) {
          normals[(n * (SHARED + 1) + j) * (SHARED + 1) + i] =
              normal[(OWN + lesser(i, j)) * SIDE + OWN + greater(i, j)];
        });
        team.forEach(spots, [&](i32 i) {
          const Vec3 q = Vec3::at(&vectors[3 * (start + i)]), h = crystal.basis * q, miss = h - rounded(h);
          f32* const out = &residuals[calls::RESIDUAL_FIELDS * (start + i)];
          (errors.directions(q) * (crystal.pointNear(q) - q)).store(out);
          out[3] = f32(greater(std::fabs(miss.x), greater(std::fabs(miss.y), std::fabs(miss.z))));
        });
      });
}
ISOBIT_ENGINE(fitLattices);

}  // namespace
}  // namespace isobit::diffraction
