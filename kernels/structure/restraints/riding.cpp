// From the minimiser's parameters to atoms, riding hydrogens included, and the atoms' gradients back again. Float64.
#include "calls/structure/restraints.hpp"
#include "core/launch.hpp"
#include "structure/restraints/parameters.hpp"
#include "structure/restraints/terms.hpp"

namespace isobit::restraints {
namespace {

// A unit vector, unless the vector is shorter than `least`: then it shrinks with it. So a hydrogen passes smoothly
// through its parent when a centre inverts or its frame goes straight, where a jump would stop the minimiser.
struct Direction {
  bool isShort;
  f64 length;
  Vec3 along;

  ISOBIT_HD explicit Direction(Vec3 v, f64 least = 0.3)
      : isShort(!(norm(v) > least)), length(isShort ? least : norm(v)), along((1 / length) * v) {}
  // From a derivative with respect to `along` to one with respect to the vector.
  ISOBIT_HD Vec3 back(Vec3 derivative) const {
    return (1 / length) * (isShort ? derivative : derivative - dot(derivative, along) * along);
  }
};

// A hydrogen rides on its parent and three more atoms, of which the first `bonded` are the parent's neighbours. The
// frame's axis is the sum of the directions to those, and its normal is that of the parent and the first two.
struct Frame {
  Direction u, v, w, axis, normal;
  f64 hasV, hasW;

  ISOBIT_HD Frame(const Vec3* x, f64 bonded)
      : u(x[1] - x[0]),
        v(x[2] - x[0]),
        w(x[3] - x[0]),
        axis(u.along + f64(bonded > 1) * v.along + f64(bonded > 2) * w.along, 0.5),
        normal(cross(u.along, v.along)),
        hasV(bonded > 1),
        hasW(bonded > 2) {}

  ISOBIT_HD Vec3 offset(Vec3 local) const {
    return local.x * axis.along + local.y * cross(normal.along, axis.along) + local.z * normal.along;
  }
  // Shares out the hydrogen's gradient among the four atoms.
  ISOBIT_HD void share(Vec3 local, Vec3 gradient, Vec3* shares) const {
    const Vec3 ofAxis = axis.back(local.x * gradient + local.y * cross(gradient, normal.along));
    const Vec3 ofNormal = normal.back(local.z * gradient + local.y * cross(axis.along, gradient));
    shares[1] = u.back(ofAxis + cross(v.along, ofNormal));
    shares[2] = v.back(hasV * ofAxis + cross(ofNormal, u.along));
    shares[3] = w.back(hasW * ofAxis);
    shares[0] = gradient - shares[1] - shares[2] - shares[3];
  }
};

struct Riders {
  Index refined, count;
  Span<const f64> parameters, offsets;
  Span<const i32> carriers;

  explicit Riders(const calls::RidingAtoms& call) : parameters(call.parameters()), carriers(call.carriers()) {
    refined = recordsIn(parameters, 4), count = recordsIn(carriers, 4);
    offsets = call.offsets(4 * count);
    require(refined > 0 || count == 0, "hydrogens need atoms to ride on");
  }
  ISOBIT_DEVICE Frame frame(Index h, Checked check) const {
    Vec3 x[4];
    for (int k = 0; k < 4; ++k) x[k] = Vec3::at(&parameters[4 * check.index(carriers[4 * h + k], refined)]);
    return Frame(x, offsets[4 * h + 3]);
  }
};

void placeAtoms(const calls::RestraintsPlace& call) {
  const Riders riders(call);
  const Index refined = riders.refined, atoms = refined + riders.count;
  const auto positions = call.positions(3 * atoms), bFactors = call.bFactors(atoms);
  const IndexCheck indices;
  const Checked check = indices.checked();
  parallelFor(
      atoms,
      ISOBIT_KERNEL(Index i) {
        const Index h = i - refined, parent = h < 0 ? i : check.index(riders.carriers[4 * h], refined);
        Vec3 x = Vec3::at(&riders.parameters[4 * parent]);
        if (h >= 0) x = x + riders.frame(h, check).offset(Vec3::at(&riders.offsets[4 * h]));
        x.store(&positions[3 * i]);
        bFactors[i] = bOfParameter(riders.parameters[4 * parent + 3]);
      },
      1024);
  indices.finish();
}
ISOBIT_ENGINE(placeAtoms);

void collectGradient(const calls::RestraintsCollect& call) {
  const Riders riders(call);
  const Sites sites(call);
  const Index refined = riders.refined, shareCount = 4 * riders.count;
  require(sites.sites.size == refined, "sites has one entry for each refined atom");
  const auto ofAtoms = call.atomGradient(4 * (refined + riders.count));
  const auto starts = call.carriedStarts(refined + 1), carried = call.carried(shareCount);
  const auto gradient = call.gradient(4 * refined);
  const Buffer<Vec3> shareBuffer(shareCount);
  const Span<Vec3> shares = shareBuffer.span();
  const IndexCheck indices;
  const Checked check = indices.checked();
  parallelFor(
      riders.count,
      ISOBIT_KERNEL(Index h) {
        riders.frame(h, check).share(Vec3::at(&riders.offsets[4 * h]), Vec3::at(&ofAtoms[4 * (refined + h)]),
                                     &shares[4 * h]);
      },
      1024);
  parallelFor(
      refined,
      ISOBIT_KERNEL(Index i) {
        Vec3 slope = Vec3::at(&ofAtoms[4 * i]);
        f64 slopeOfB = ofAtoms[4 * i + 3];
        const Range own = check.range(starts, i, shareCount);
        for (i32 k = own.first; k < own.end; ++k) {
          const i32 share = check.index(carried[k], shareCount);
          slope = slope + shares[share];
          if (share % 4 == 0) slopeOfB += ofAtoms[4 * (refined + share / 4) + 3];
        }
        sites.allowed(i, slope, check).store(&gradient[4 * i]);
        gradient[4 * i + 3] = f32(slopeOfB * bPerParameter(bOfParameter(riders.parameters[4 * i + 3])));
      },
      1024);
  indices.finish();
}
ISOBIT_ENGINE(collectGradient);

}  // namespace
}  // namespace isobit::restraints
