// The energy of the restraints, half the sum of (deviation / sigma)², and its gradient. Float64 throughout, but for the
// slots. Each restraint fills one slot for each of its atoms, and each atom then gathers its slots in a fixed order.
#include "calls/structure/restraints.hpp"
#include "core/launch.hpp"
#include "structure/restraints/images.hpp"
#include "structure/restraints/tables.hpp"

namespace isobit::restraints {
namespace {

constexpr f64 DEGREE = PI / 180;

ISOBIT_HD inline Vec3f narrowed(Vec3 v) { return {f32(v.x), f32(v.y), f32(v.z)}; }
ISOBIT_HD inline Mat3 outer(Vec3 v) { return {v.x * v, v.y * v, v.z * v}; }

struct Evaluation {
  Tables tables;
  Images images;
  Checked check;
  Span<const i32> slotImages;
  Span<const f64> targets, positions;
  Index refined;

  struct Term {
    f64 energy, deviation;
  };

  ISOBIT_DEVICE Vec3 position(i32 slot) const {
    return images.apply(slotImages[slot], Vec3::at(&positions[3 * check.index(tables.slotAtoms[slot], refined)]),
                        check);
  }
  ISOBIT_DEVICE void fill(i32 slot, Vec3 slope, f64 residual, f64 u = 0, f64 v = 0) const {
    tables.slots[slot] = {narrowed(images.turnBack(slotImages[slot], slope, check)), f32(residual), {f32(u), f32(v)}};
  }

  // The best plane's own movement adds nothing to the gradient, since it is a minimum. Its deviation is the largest.
  ISOBIT_DEVICE Term plane(Range slots, f64 sigma) const {
    Vec3 centre{};
    Mat3 moments{};
    for (i32 s = slots.first; s < slots.end; ++s) centre = centre + position(s);
    centre = (1.0 / greater(1, slots.end - slots.first)) * centre;
    for (i32 s = slots.first; s < slots.end; ++s) moments = moments + outer(position(s) - centre);
    const PrincipalAxes fit(moments);
    const f64 perU = 1 / std::sqrt(std::abs(fit.moments[0]) + TINY),
              perV = 1 / std::sqrt(std::abs(fit.moments[1]) + TINY);
    Term term{};
    for (i32 s = slots.first; s < slots.end; ++s) {
      const Vec3 x = position(s) - centre;
      const f64 height = dot(x, fit.axes[2]);
      fill(s, (1 / sigma) * fit.axes[2], height / sigma, perU * dot(x, fit.axes[0]), perV * dot(x, fit.axes[1]));
      term = {term.energy + 0.5 * square(height / sigma), greater(term.deviation, std::abs(height))};
    }
    return term;
  }

  template <int ATOMS, class Deviation>
  ISOBIT_DEVICE Term simple(Range slots, f64 sigma, f64 unit, Deviation deviationOf, f64 givingWay = 0) const {
    if (check.index(slots.end - slots.first - ATOMS, 1) != slots.end - slots.first - ATOMS) return {};
    Vec3 x[ATOMS];
    for (int k = 0; k < ATOMS; ++k) x[k] = position(slots.first + k);
    const f64 deviation = deviationOf(x);
    const f64 z = deviation / sigma, hold = 1 / (1 + givingWay * z * z);
    for (int k = 0; k < ATOMS; ++k) fill(slots.first + k, (hold / (sigma * unit)) * x[k], hold * z);
    return {0.5 * hold * z * z, deviation};
  }

  ISOBIT_DEVICE Term restraint(Index r) const {
    const Range slots = check.range(tables.starts, r, tables.slotCount);
    const f64 ideal = targets[2 * r], sigma = targets[2 * r + 1];
    const i32 period = tables.kinds[r] >> 8;
    switch (check.index(tables.kinds[r] & 255, KINDS)) {
      case ANGLE:
        return simple<3>(slots, sigma, DEGREE, [&](Vec3* x) { return angle(x) / DEGREE - ideal; });
      case TORSION:
        return simple<4>(slots, sigma, DEGREE, [&](Vec3* x) {
          const f64 deviation = torsion(x) / DEGREE - ideal, repeat = 360.0 / greater(1, period);
          return deviation - repeat * std::rint(deviation / repeat);
        });
      case CHIRAL:
        // A period of 2 allows either hand.
        return simple<4>(slots, sigma, 1, [&](Vec3* x) {
          const f64 volume = chiralVolume(x);
          return volume - (period == 2 && volume * ideal < 0 ? -ideal : ideal);
        });
      case PLANE:
        return plane(slots, sigma);
      case TETHER:
        return simple<2>(
            slots, sigma, 1, [&](Vec3* x) { return distance(x) - ideal; }, GIVING_WAY);
      case LIKENESS:
        return simple<4>(
            slots, sigma, 1,
            [&](Vec3* x) {
              const f64 difference = distance(x) - distance(x + 2);
              x[2] = -1.0 * x[2], x[3] = -1.0 * x[3];
              return difference;
            },
            GIVING_WAY);
      default:
        return simple<2>(slots, sigma, 1, [&](Vec3* x) { return distance(x) - ideal; });
    }
  }
};

void evaluateRestraints(const calls::RestraintsEvaluate& call) {
  const auto bFactors = call.bFactors();
  const Index atoms = recordsIn(bFactors, 1), refined = Index(inRange(call.refined, 0, atoms));
  const f64 bWeight = call.bWeight;
  const Tables tables(call, refined);
  const Contacts contacts(call);
  require(contacts.atoms == atoms, "the contacts are of other atoms");
  const auto contactImages = call.contactImages(contacts.count);
  const auto positions = call.positions(3 * atoms);
  const auto gradient = call.atomGradient(4 * atoms);
  const auto deviations = call.deviations(tables.count);
  const auto overlaps = call.overlaps(2 * atoms);
  const IndexCheck indices;
  const Checked check = indices.checked();
  const Images images = Images::of(call);
  const Evaluation evaluation{
      tables, images, check, call.slotImages(tables.slotCount), call.targets(2 * tables.count), positions, refined};
  const Buffer<f64> energyBuffer(tables.count + atoms);
  const Span<f64> energies = energyBuffer.span();

  parallelFor(
      tables.count,
      ISOBIT_KERNEL(Index r) {
        const Evaluation::Term term = evaluation.restraint(r);
        energies[r] = term.energy, deviations[r] = f32(term.deviation);
      },
      255);

  parallelFor(
      atoms,
      ISOBIT_KERNEL(Index i) {
        Vec3 slope{};
        const Range own = i < refined ? check.range(tables.atomStarts, i, tables.slotCount) : Range{};
        for (i32 k = own.first; k < own.end; ++k) {
          const Slot& slot = tables.slots[check.index(tables.atomSlots[k], tables.slotCount)];
          slope = slope + f64(slot.residual) * Vec3::at(&slot.slope.x);
        }

        // A pair's energy is shared between its two listings.
        f64 energy = 0, deepest = 0;
        i32 partner = -1;
        const Vec3 x = Vec3::at(&positions[3 * i]);
        const Range repulsions = check.range(contacts.starts, i, contacts.count);
        for (i32 k = repulsions.first; k < repulsions.end; ++k) {
          const i32 j = check.index(contacts.partners[k], atoms);
          const Vec3 apart = x - images.apply(contactImages[k], Vec3::at(&positions[3 * j]), check);
          const f64 limit = contacts.values[k];
          if (!(dot(apart, apart) < limit * limit)) continue;
          const f64 length = safeNorm(apart), overlap = limit - length;
          energy += 0.25 * square(overlap / REPULSION_SIGMA);
          slope = slope - (overlap / (square(REPULSION_SIGMA) * length)) * apart;
          if (overlap > deepest) deepest = overlap, partner = j;
        }

        // The difference of two B over their mean, which is near the logarithm of their ratio but has a bound.
        f64 slopeOfB = 0;
        const Range neighbours = check.range(contacts.starts, atoms + i, contacts.count);
        for (i32 k = neighbours.first; k < neighbours.end; ++k) {
          const f64 other = bFactors[check.index(contacts.partners[k], atoms)], perMean = 2 / (bFactors[i] + other);
          const f64 difference = (bFactors[i] - other) * perMean, weight = bWeight * contacts.values[k];
          energy += 0.25 * weight * square(difference);
          slopeOfB += weight * difference * other * square(perMean);
        }
        slope.store(&gradient[4 * i]);
        gradient[4 * i + 3] = slopeOfB, energies[tables.count + i] = energy;
        overlaps[2 * i] = f32(deepest), overlaps[2 * i + 1] = f32(partner);
      },
      255);
  call.setEnergy(orderedSum<f64>(energies.size, ElementOf<f64>{energies}));
  indices.finish();
}
ISOBIT_ENGINE(evaluateRestraints);

}  // namespace
}  // namespace isobit::restraints
