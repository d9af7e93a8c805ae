// Applies an approximate inverse Hessian to a gradient, in float32. Bonds are hundreds of times stiffer than the data,
// so without it a minimiser needs as many more evaluations as the square root of that, each with two transforms.
//
// The Hessian is the restraints' Gauss–Newton matrix at the last evaluation, plus a diagonal for the data. Chebyshev's
// iteration inverts it without any sum over atoms, and is linear and positive definite, as L-BFGS requires.
#include "calls/structure/restraints.hpp"
#include "core/launch.hpp"
#include "structure/restraints/parameters.hpp"
#include "structure/restraints/tables.hpp"

namespace isobit::restraints {
namespace {

struct alignas(16) Shift {
  Vec3f x;
  f32 b;
};

// For position and for B.
struct Pair {
  f32 x, b;
};

void precondition(const calls::RestraintsPrecondition& call) {
  const Sites sites(call);
  const Index refined = recordsIn(sites.sites, 1);
  const Tables tables(call, refined);
  const Contacts contacts(call);
  require(contacts.atoms >= refined, "the contacts are of other atoms");
  const i64 degree = call.degree;
  const f32 bWeight = f32(call.bWeight), dataWeight = f32(call.dataWeight);
  const Tuple<f32, 2> damping = tupleOf<f32>(call.damping);
  const auto curvatures = call.curvatures(2 * refined);
  const auto overlaps = call.overlaps(2 * contacts.atoms);
  const auto vector = call.vector(4 * refined);

  const Buffer<Shift> shiftBuffer(4 * refined);
  const Buffer<Pair> pairBuffer(2 * refined);
  const Buffer<f32> strainBuffer(tables.slotCount);
  const Span<Shift> shifts = shiftBuffer.span();
  const Span<Shift> residual = shifts.slice(0, refined), solution = shifts.slice(refined, refined);
  Span<Shift> step = shifts.slice(2 * refined, refined), next = shifts.slice(3 * refined, refined);
  const Span<Pair> diagonal = pairBuffer.span().slice(0, refined), scale = pairBuffer.span().slice(refined, refined);
  const Span<f32> strains = zeroed(strainBuffer.span());
  const IndexCheck indices;
  const Checked check = indices.checked();

  // Scaling by bounds on the rows' sums puts every eigenvalue below 1. These two launches check every index.
  const f64 lowest = lesser(0.5, square(1.6 / f64(degree))), middle = (1 + lowest) / 2, halfWidth = (1 - lowest) / 2;
  parallelFor(
      tables.count, ISOBIT_KERNEL(Index r) {
        const Range slots = check.range(tables.starts, r, tables.slotCount);
        f32 sum = 0;
        for (i32 s = slots.first; s < slots.end; ++s) {
          check.index(tables.slotAtoms[s], refined);
          sum += norm(tables.slots[s].slope);
        }
        for (i32 s = slots.first; s < slots.end; ++s)
          strains[s] = (tables.kinds[r] & 255) == PLANE ? norm(tables.slots[s].slope) : sum;
      });
  parallelFor(
      refined,
      ISOBIT_KERNEL(Index i) {
        const f32 touching = overlaps[2 * i] > 0 ? f32(1 / square(REPULSION_SIGMA)) : 0;
        Pair bound = diagonal[i] = {dataWeight * curvatures[2 * i] + touching + damping[0],
                                    dataWeight * curvatures[2 * i + 1] + damping[1]};
        const Range own = check.range(tables.atomStarts, i, tables.slotCount);
        for (i32 k = own.first; k < own.end; ++k) {
          const i32 s = check.index(tables.atomSlots[k], tables.slotCount);
          bound.x += norm(tables.slots[s].slope) * strains[s];
        }
        const Range neighbours = check.range(contacts.starts, contacts.atoms + i, contacts.count);
        for (i32 k = neighbours.first; k < neighbours.end; ++k) {
          check.index(contacts.partners[k], refined);
          bound.b += 2 * bWeight * contacts.values[k];
        }
        scale[i] = {1 / bound.x, 1 / bound.b};
        residual[i] = {Vec3f::at(&vector[4 * i]), vector[4 * i + 3]};
        solution[i] = step[i] = {(scale[i].x / f32(middle)) * residual[i].x, scale[i].b / f32(middle) * residual[i].b};
      },
      1024);
  indices.finish();

  f64 rho = halfWidth / middle;
  for (i64 round = 1; round < degree; ++round, std::swap(step, next)) {
    const f64 before = rho;
    rho = 1 / (2 * middle / halfWidth - before);
    const f32 momentum = f32(rho * before), gain = f32(2 * rho / halfWidth);
    parallelFor(
        tables.count, ISOBIT_KERNEL(Index r) {
          const i32 first = tables.starts[r], end = tables.starts[r + 1];
          f32 sum = 0, tiltU = 0, tiltV = 0;
          if ((tables.kinds[r] & 255) != PLANE) {
            for (i32 s = first; s < end; ++s) sum += dot(tables.slots[s].slope, step[tables.slotAtoms[s]].x);
            for (i32 s = first; s < end; ++s) strains[s] = sum;
            return;
          }
          // A plane is not strained by what lifts or tilts it as a whole.
          for (i32 s = first; s < end; ++s) {
            const Slot& slot = tables.slots[s];
            const f32 height = strains[s] = dot(slot.slope, step[tables.slotAtoms[s]].x);
            sum += height, tiltU += height * slot.along[0], tiltV += height * slot.along[1];
          }
          for (i32 s = first; s < end; ++s)
            strains[s] -= sum / f32(end - first) + tiltU * tables.slots[s].along[0] + tiltV * tables.slots[s].along[1];
        });
    parallelFor(
        refined,
        ISOBIT_KERNEL(Index i) {
          const Shift own = step[i];
          Shift force{diagonal[i].x * own.x, diagonal[i].b * own.b};
          for (i32 k = tables.atomStarts[i]; k < tables.atomStarts[i + 1]; ++k)
            force.x = force.x + strains[tables.atomSlots[k]] * tables.slots[tables.atomSlots[k]].slope;
          for (i32 k = contacts.starts[contacts.atoms + i]; k < contacts.starts[contacts.atoms + i + 1]; ++k)
            force.b += bWeight * contacts.values[k] * (own.b - step[contacts.partners[k]].b);
          const Shift left = residual[i] = {residual[i].x - force.x, residual[i].b - force.b};
          const Shift more = next[i] = {momentum * own.x + (gain * scale[i].x) * left.x,
                                        momentum * own.b + gain * scale[i].b * left.b};
          solution[i] = {solution[i].x + more.x, solution[i].b + more.b};
        },
        255);
  }
  parallelFor(
      refined, ISOBIT_KERNEL(Index i) {
        sites.allowed(i, Vec3::at(&solution[i].x.x), check).store(&vector[4 * i]);
        vector[4 * i + 3] = solution[i].b;
      });
  indices.finish();
}
ISOBIT_ENGINE(precondition);

}  // namespace
}  // namespace isobit::restraints
