// The displacements of rigid groups: U = T + A·L·Aᵀ + A·S + Sᵀ·Aᵀ (Schomaker and Trueblood, Acta Cryst. B24, 63, 1968).
// A·λ is an atom's shift under a small rotation λ. Lengths in A are in units of the group's radius, so that T, L and S
// are all in Å². Float64.
#include "calls/structure/refinement.hpp"
#include "core/launch.hpp"
#include "structure/refinement/tensors.hpp"
#include "structure/restraints/checked.hpp"

namespace isobit::structure {
namespace {

// The six elements of T, the six of L, and S row by row.
enum TlsParameter { TRANSLATION, LIBRATION = 6, SCREW = 12, TLS_PARAMETERS = 21 };

struct TlsSlopes {
  f64 of[TLS_PARAMETERS];

  ISOBIT_HD friend TlsSlopes operator+(const TlsSlopes& a, const TlsSlopes& b) {
    TlsSlopes sum;
    for (int p = 0; p < TLS_PARAMETERS; ++p) sum.of[p] = a.of[p] + b.of[p];
    return sum;
  }

  // An element off the diagonal stands twice in its tensor.
  ISOBIT_HD void setSymmetric(int at, const Mat3& m) {
    of[at] = m.a.x, of[at + 1] = m.b.y, of[at + 2] = m.c.z;
    of[at + 3] = 2 * m.a.y, of[at + 4] = 2 * m.a.z, of[at + 5] = 2 * m.b.z;
  }
};

struct RigidGroups {
  Index count, atoms, refined;
  Span<const f64> tensors, frames, positions;
  Span<const i32> groupOf;

  explicit RigidGroups(const calls::TlsGroups& call)
      : tensors(call.tensors()), positions(call.positions()), groupOf(call.groupOf()) {
    count = restraints::recordsIn(tensors, TLS_PARAMETERS), atoms = restraints::recordsIn(positions, 3);
    refined = groupOf.size, frames = call.frames(4 * count);
    require(count > 0 && refined > 0 && refined <= atoms, "TLS needs groups and atoms");
  }

  ISOBIT_HD Mat3 lever(Index group, Index atom) const {
    const Vec3 r = (1 / frames[4 * group + 3]) * (Vec3::at(&positions[3 * atom]) - Vec3::at(&frames[4 * group]));
    return {{0, r.z, -r.y}, {-r.z, 0, r.x}, {r.y, -r.x, 0}};
  }

  // Zero for an atom in no group.
  ISOBIT_DEVICE Mat3 displacement(Index atom, restraints::Checked check) const {
    if (groupOf[atom] < 0) return {};
    const Index group = check.index(groupOf[atom], count);
    const f64* const p = &tensors[TLS_PARAMETERS * group];
    const Mat3 a = lever(group, atom), screw = a * Mat3::at(p + SCREW);
    return tensorAt(p + TRANSLATION) + a * tensorAt(p + LIBRATION) * transpose(a) + screw + transpose(screw);
  }
};

// A riding hydrogen takes its parent's B, and stays isotropic.
void placeTls(const calls::RefinementPlaceTls& call) {
  const RigidGroups groups(call);
  const auto carriers = call.carriers(4 * (groups.atoms - groups.refined));
  const auto bFactors = call.bFactors(groups.atoms);
  const auto totalB = call.totalB(groups.atoms);
  const auto u = call.u(6 * groups.atoms);
  const restraints::IndexCheck indices;
  const restraints::Checked check = indices.checked();
  parallelFor(
      groups.atoms,
      ISOBIT_KERNEL(Index i) {
        const Index h = i - groups.refined, parent = h < 0 ? i : check.index(carriers[4 * h], groups.refined);
        const Mat3 displacement = groups.displacement(parent, check);
        totalB[i] = bFactors[i] + B_PER_U / 3 * trace(displacement);
        if (h < 0 && groups.groupOf[i] >= 0) storeTensor(withoutTrace(displacement), &u[6 * i]);
      },
      1024);
  indices.finish();
}
ISOBIT_ENGINE(placeTls);

void collectTls(const calls::RefinementCollectTls& call) {
  const RigidGroups groups(call);
  const Index riding = groups.atoms - groups.refined;
  const auto memberStarts = call.memberStarts(groups.count + 1), members = call.members();
  const auto carriedStarts = call.carriedStarts(groups.refined + 1), carried = call.carried(4 * riding);
  const auto shapeGradient = call.shapeGradient(SHAPE_SLOPES * groups.atoms);
  const auto atomGradient = call.atomGradient(4 * groups.atoms);

  const Buffer<Mat3> slopeBuffer(groups.refined);
  const Buffer<f64> totalBuffer(TLS_PARAMETERS * groups.count);
  const auto byDisplacement = slopeBuffer.span();
  const auto totals = totalBuffer.span();
  const restraints::IndexCheck indices;
  const restraints::Checked check = indices.checked();
  parallelFor(
      groups.refined,
      ISOBIT_KERNEL(Index i) {
        f64 byB = shapeGradient[SHAPE_SLOPES * i + 6];
        const restraints::Range own = check.range(carriedStarts, i, carried.size);
        for (i32 k = own.first; k < own.end; ++k)
          if (const i32 share = check.index(carried[k], carried.size); share % 4 == 0)
            byB += shapeGradient[SHAPE_SLOPES * (groups.refined + share / 4) + 6];
        const Mat3 slope = byDisplacement[i] = tensorAt(&shapeGradient[SHAPE_SLOPES * i]) + sphere(B_PER_U / 3 * byB);
        if (groups.groupOf[i] < 0) return;

        // An atom's U also follows its place in the group.
        const Index group = check.index(groups.groupOf[i], groups.count);
        const f64* const p = &groups.tensors[TLS_PARAMETERS * group];
        const Mat3 byLever =
            slope * (groups.lever(group, i) * tensorAt(p + LIBRATION) + transpose(Mat3::at(p + SCREW)));
        const Vec3 turned{byLever.b.z - byLever.c.y, byLever.c.x - byLever.a.z, byLever.a.y - byLever.b.x};
        (Vec3::at(&atomGradient[4 * i]) + (2 / groups.frames[4 * group + 3]) * turned).store(&atomGradient[4 * i]);
      },
      1024);
  forEachTeam(
      groups.count, 0, ISOBIT_KERNEL(Team & team, Index group) {
        const restraints::Range own = check.range(memberStarts, group, members.size);
        const TlsSlopes total = team.sum(own.end - own.first, [&](i32 n) {
          const Index atom = check.index(members[own.first + n], groups.refined);
          const Mat3 a = groups.lever(group, atom), turned = transpose(a) * byDisplacement[atom];
          TlsSlopes slopes;
          slopes.setSymmetric(TRANSLATION, byDisplacement[atom]);
          slopes.setSymmetric(LIBRATION, turned * a);
          (2.0 * turned).store(&slopes.of[SCREW]);
          return slopes;
        });
        team.once([&] {
          for (int p = 0; p < TLS_PARAMETERS; ++p) totals[TLS_PARAMETERS * group + p] = total.of[p];
        });
      });
  call.setSlopes(toHost(totals));
  indices.finish();
}
ISOBIT_ENGINE(collectTls);

}  // namespace
}  // namespace isobit::structure
