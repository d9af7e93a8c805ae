// Each atom's own anisotropy, with its restraints. Float64.
//
// U = U_iso·M, with M = (I + A)² / (1 + |A|²/3). A has no trace, so M has a trace of 3, and no A makes U negative.
// An atom's five parameters are A's coordinates in an orthonormal basis.
#include "calls/structure/refinement.hpp"
#include "core/launch.hpp"
#include "structure/refinement/tensors.hpp"
#include "structure/restraints/checked.hpp"

namespace isobit::structure {
namespace {

constexpr Index SHAPE_PARAMETERS = 5;
constexpr f64 ROOT_HALF = 0.7071067811865476, ROOT_SIXTH = 0.408248290463863;

ISOBIT_HD inline Mat3 distortionAt(const f64* p) {
  const f64 elements[6] = {ROOT_SIXTH * p[1] + ROOT_HALF * p[0],
                           ROOT_SIXTH * p[1] - ROOT_HALF * p[0],
                           -2 * ROOT_SIXTH * p[1],
                           ROOT_HALF * p[2],
                           ROOT_HALF * p[3],
                           ROOT_HALF * p[4]};
  return tensorAt(elements);
}

// The adjoint of `distortionAt`.
ISOBIT_HD inline void storeCoordinates(const Mat3& m, f32* p) {
  p[0] = f32(ROOT_HALF * (m.a.x - m.b.y)), p[1] = f32(ROOT_SIXTH * (m.a.x + m.b.y - 2 * m.c.z));
  p[2] = f32(ROOT_HALF * (m.a.y + m.b.x)), p[3] = f32(ROOT_HALF * (m.a.z + m.c.x));
  p[4] = f32(ROOT_HALF * (m.b.z + m.c.y));
}

struct Ellipsoid {
  Mat3 distortion, shape;
  f64 size;

  ISOBIT_HD explicit Ellipsoid(const f64* parameters) : distortion(distortionAt(parameters)) {
    const Mat3 root = distortion + sphere(1);
    size = 1 + contracted(distortion, distortion) / 3;
    shape = (1 / size) * (root * root);
  }

  // From a derivative by M to one by A.
  ISOBIT_HD Mat3 back(const Mat3& slope) const {
    const Mat3 root = distortion + sphere(1);
    return (1 / size) * (slope * root + root * slope + (-2.0 / 3 * contracted(slope, shape)) * distortion);
  }
};

void placeEllipsoids(const calls::RefinementPlaceEllipsoids& call) {
  const auto shapes = call.shapes();
  const Index refined = restraints::recordsIn(shapes, SHAPE_PARAMETERS);
  const auto bFactors = call.bFactors();
  const auto u = call.u(6 * i64(bFactors.size));
  require(refined <= bFactors.size, "there are more shapes than atoms");
  parallelFor(
      refined,
      ISOBIT_KERNEL(Index i) {
        const Mat3 shape = Ellipsoid(&shapes[SHAPE_PARAMETERS * i]).shape;
        storeTensor((bFactors[i] / B_PER_U) * (shape + sphere(-1)), &u[6 * i]);
      },
      1024);
}
ISOBIT_ENGINE(placeEllipsoids);

// Neighbours have similar A, and every A is drawn to zero. Along a bond, or across an angle, two atoms have the same
// displacement (Hirshfeld, Acta Cryst. A32, 239, 1976), which is compared as a share of their mean U.
void collectEllipsoids(const calls::RefinementCollectEllipsoids& call) {
  const auto shapes = call.shapes();
  const Index refined = restraints::recordsIn(shapes, SHAPE_PARAMETERS);
  const auto bFactors = call.bFactors();
  const Index atoms = restraints::recordsIn(bFactors, 1);
  require(refined <= atoms, "there are more shapes than atoms");
  const auto positions = call.positions(3 * atoms);
  const auto shapeGradient = call.shapeGradient(SHAPE_SLOPES * atoms);
  const auto starts = call.contactStarts(2 * atoms + 1), partners = call.contactAtoms();
  const auto values = call.contactValues(partners.size);
  const auto images = call.contactImages(partners.size);
  const auto atomGradient = call.atomGradient(4 * atoms);
  const auto slopes = call.ellipsoidGradient((SHAPE_PARAMETERS + 1) * refined);
  const f64 similarity = call.similarity, rigidity = call.rigidity, sphericity = call.sphericity;
  const f32 leastRigid = f32(call.leastRigid);

  const Buffer<Mat3> shapeBuffer(refined);
  const Buffer<f64> energyBuffer(refined);
  const auto matrices = shapeBuffer.span();
  const auto energies = energyBuffer.span();
  const restraints::IndexCheck indices;
  const restraints::Checked check = indices.checked();
  parallelFor(
      refined, ISOBIT_KERNEL(Index i) { matrices[i] = Ellipsoid(&shapes[SHAPE_PARAMETERS * i]).shape; }, 1024);
  parallelFor(
      refined,
      ISOBIT_KERNEL(Index i) {
        const f64* const mine = &shapes[SHAPE_PARAMETERS * i];
        const Ellipsoid own(mine);
        const f64 b = bFactors[i];
        const Mat3 ofData = tensorAt(&shapeGradient[SHAPE_SLOPES * i]);
        Mat3 byShape = (b / B_PER_U) * ofData;
        f64 byB = contracted(ofData, own.shape) / B_PER_U, pull[SHAPE_PARAMETERS], energy = 0, stiffness = sphericity;
        Vec3 byPosition{};
        for (int p = 0; p < SHAPE_PARAMETERS; ++p)
          pull[p] = sphericity * mine[p], energy += 0.5 * sphericity * square(mine[p]);

        // A pair's energy is shared between its two listings.
        const restraints::Range neighbours = check.range(starts, atoms + i, partners.size);
        for (i32 k = neighbours.first; k < neighbours.end; ++k) {
          if (images[k] != 0) continue;
          const i32 j = check.index(partners[k], refined);
          const f64 weight = similarity * values[k];
          stiffness += weight;
          for (int p = 0; p < SHAPE_PARAMETERS; ++p) {
            const f64 difference = mine[p] - shapes[SHAPE_PARAMETERS * j + p];
            pull[p] += weight * difference, energy += 0.25 * weight * square(difference);
          }
          if (values[k] < leastRigid) continue;

          const Vec3 apart = Vec3::at(&positions[3 * i]) - Vec3::at(&positions[3 * j]);
          const f64 length = std::sqrt(dot(apart, apart) + 0.01), perMean = 2 / (b + bFactors[j]);
          const Vec3 along = (1 / length) * apart, ownStretch = own.shape * along;
          const Vec3 stretch = b * ownStretch - bFactors[j] * (matrices[j] * along);
          const f64 strain = perMean * dot(along, stretch), force = rigidity * values[k] * strain * perMean;
          energy += 0.25 * rigidity * values[k] * square(strain);
          byShape = byShape + (force * b) * Mat3{along.x * along, along.y * along, along.z * along};
          byB += force * (dot(along, ownStretch) - 0.5 * strain);
          byPosition = byPosition + (2 * force / length) * (stretch - dot(along, stretch) * along);
          stiffness += 8.0 / 15 * rigidity * values[k];
        }

        f32* const out = &slopes[(SHAPE_PARAMETERS + 1) * i];
        storeCoordinates(own.back(byShape), out);
        for (int p = 0; p < SHAPE_PARAMETERS; ++p) out[p] += f32(pull[p]);
        out[SHAPE_PARAMETERS] = f32(stiffness);
        (Vec3::at(&atomGradient[4 * i]) + byPosition).store(&atomGradient[4 * i]);
        atomGradient[4 * i + 3] += byB;
        energies[i] = energy;
      },
      255);
  call.setEnergy(orderedSum<f64>(energies.size, ElementOf<f64>{energies}));
  indices.finish();
}
ISOBIT_ENGINE(collectEllipsoids);

}  // namespace
}  // namespace isobit::structure
