// Fits a molecule with free torsions into a map, from many starts. Each climbs along the forces on its atoms, as a
// rigid body and about each torsion, with a step that grows while it gains. Float32, one start to each SIMD lane.
#include "calls/structure/building.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "core/vec3.hpp"
#include "structure/floats.hpp"

namespace isobit::structure {
namespace {

constexpr i32 MOST_ATOMS = 160, MOST_TORSIONS = 64;
// Atoms four or more bonds apart repel within this many ångströms.
constexpr f32 TOUCHING = 3.0f, REPULSION = 0.1f;

using Points = Vector3<Floats>;

ISOBIT_HD inline Floats everyLane(f32 value) { return value + Floats{}; }

// A rotation by the angle 2·atan|q| about q, which needs no trigonometry.
struct Turn {
  Points q;
  Floats factor;

  ISOBIT_HD explicit Turn(Points q) : q(q), factor(2.0f / (1.0f + dot(q, q))) {}
  ISOBIT_HD Points operator()(Points v) const {
    const Points across = cross(q, v);
    return v + factor * (across + cross(q, across));
  }
};

// A shift, a rotation and the torsions' turns, each angle as the tangent of its half.
struct Move {
  Points shift, rotation;
  Floats torsions[MOST_TORSIONS];
};

struct Molecule {
  i32 atoms, torsions, pairs;
  Span<const f32> conformer, weights;
  // The two atoms of each torsion's bond; for each torsion, whether each atom turns; the pairs that may clash.
  Span<const i32> axes;
  Span<const u8> turning;
  Span<const i32> clashing;

  ISOBIT_HD Points centre(const Points* x) const {
    Points sum{};
    for (i32 i = 0; i < atoms; ++i) sum = sum + x[i];
    return everyLane(1.0f / f32(atoms)) * sum;
  }

  ISOBIT_HD Points axis(const Points* x, i32 t) const {
    const Points bond = x[axes[2 * t + 1]] - x[axes[2 * t]];
    return (1.0f / squareRoot(dot(bond, bond) + 1e-6f)) * bond;
  }

  ISOBIT_HD void apply(const Move& move, Floats step, Points* x) const {
    const Points middle = centre(x);
    for (i32 t = 0; t < torsions; ++t) {
      const Turn turn((step * move.torsions[t]) * axis(x, t));
      const Points pivot = x[axes[2 * t + 1]];
      for (i32 i = 0; i < atoms; ++i)
        if (turning[t * atoms + i]) x[i] = pivot + turn(x[i] - pivot);
    }
    const Turn turn(step * move.rotation);
    for (i32 i = 0; i < atoms; ++i) x[i] = middle + step * move.shift + turn(x[i] - middle);
  }

  // Each freedom's force over its inertia. The torsions share their atoms with each other, and so go half as far.
  ISOBIT_HD void follow(const Points* x, const Points* forces, Move& move) const {
    const Points middle = centre(x);
    Points force{}, torque{};
    Floats inertia = everyLane(1);
    for (i32 i = 0; i < atoms; ++i) {
      const Points arm = x[i] - middle;
      force = force + forces[i], torque = torque + cross(arm, forces[i]), inertia += dot(arm, arm);
    }
    move.shift = everyLane(1.0f / f32(atoms)) * force, move.rotation = (0.75f / inertia) * torque;
    for (i32 t = 0; t < torsions; ++t) {
      const Points along = axis(x, t), pivot = x[axes[2 * t + 1]];
      Floats twist{}, moment = everyLane(1);
      for (i32 i = 0; i < atoms; ++i) {
        if (!turning[t * atoms + i]) continue;
        const Points path = cross(along, x[i] - pivot);
        twist += dot(path, forces[i]), moment += dot(path, path);
      }
      move.torsions[t] = 0.25f * twist / moment;
    }
  }
};

// A box of points on Cartesian axes, with x fastest and its first point at the origin.
struct Field {
  Span<const f32> values;
  i32 size[3];
  f32 perAngstrom;

  // By trilinear interpolation. Beyond the box it has the value of its face.
  ISOBIT_HD Floats at(Points position, Points& slope) const {
    Floats part[3];
    f32 corner[3][FLOATS];
    for (int axis = 0; axis < 3; ++axis) {
      const Floats place = atMost(atLeast(perAngstrom * position[axis], 0.001f), f32(size[axis]) - 1.001f);
      const Floats below = nearestWhole(place - 0.5f);
      part[axis] = place - below, storeFloats(corner[axis], below);
    }
    Index first[FLOATS];
    for (int lane = 0; lane < FLOATS; ++lane)
      first[lane] = (Index(corner[2][lane]) * size[1] + Index(corner[1][lane])) * size[0] + Index(corner[0][lane]);
    Floats row[4], rise[4];
    for (int n = 0; n < 4; ++n) {
      const Index offset = (n / 2 * size[1] + n % 2) * size[0];
      const Floats left = floatsOf([&](int lane) { return values[first[lane] + offset]; });
      rise[n] = floatsOf([&](int lane) { return values[first[lane] + offset + 1]; }) - left;
      row[n] = left + part[0] * rise[n];
    }
    const auto between = [](Floats a, Floats b, Floats share) { return a + share * (b - a); };
    const Floats near = between(row[0], row[1], part[1]), far = between(row[2], row[3], part[1]);
    slope = everyLane(perAngstrom) *
            Points{between(between(rise[0], rise[1], part[1]), between(rise[2], rise[3], part[1]), part[2]),
                   between(row[1] - row[0], row[3] - row[2], part[2]), far - near};
    return between(near, far, part[2]);
  }
};

ISOBIT_HD inline Floats scoreOf(const Molecule& molecule, const Field& field, const Points* x, Points* forces) {
  Floats score{};
  for (i32 i = 0; i < molecule.atoms; ++i) {
    score += molecule.weights[i] * field.at(x[i], forces[i]);
    forces[i] = everyLane(molecule.weights[i]) * forces[i];
  }
  for (i32 pair = 0; pair < molecule.pairs; ++pair) {
    const i32 i = molecule.clashing[2 * pair], j = molecule.clashing[2 * pair + 1];
    const Points apart = x[i] - x[j];
    const Floats overlap = atLeast(TOUCHING * TOUCHING - dot(apart, apart), 0.0f);
    const Points push = (4 * REPULSION * overlap) * apart;
    score -= REPULSION * overlap * overlap;
    forces[i] = forces[i] + push, forces[j] = forces[j] - push;
  }
  return score;
}

template <class Flags>
ISOBIT_HD Points chosen(Flags flags, Points a, Points b) {
  return {flags ? a.x : b.x, flags ? a.y : b.y, flags ? a.z : b.z};
}

void fitLigand(const calls::BuildingFitLigand& call) {
  const auto weights = call.weights();
  const auto axes = call.axes(), clashing = call.clashing();
  const i32 atoms = i32(weights.size), torsions = i32(axes.size / 2), width = 6 + torsions;
  require(atoms >= 1 && atoms <= MOST_ATOMS && torsions <= MOST_TORSIONS, "a ligand has too many atoms or torsions");
  requireWithin(axes, 0, atoms, "a torsion is about no atom");
  requireWithin(clashing, 0, atoms, "a clash is with no atom");
  const Molecule molecule{atoms,   torsions, i32(clashing.size / 2),         call.conformer(3 * atoms),
                          weights, axes,     call.turning(torsions * atoms), clashing};
  const auto& size = call.size;
  const Field field{
      call.field(size[0] * size[1] * size[2]), {i32(size[0]), i32(size[1]), i32(size[2])}, f32(1 / call.spacing)};
  const auto starts = call.starts();
  const Index count = starts.size / width;
  require(starts.size % (4 * width) == 0, "starts come in fours");
  const auto poses = call.makePoses(3 * i64(atoms) * count), scores = call.makeScores(count);
  const i32 steps = i32(call.steps);

  parallelFor(
      count / FLOATS,
      ISOBIT_KERNEL(Index item) {
        const auto startAt = [&](i32 n) {
          return floatsOf([&](int lane) { return starts[(item * FLOATS + lane) * width + n]; });
        };
        Points best[MOST_ATOMS], tried[MOST_ATOMS], forces[MOST_ATOMS];
        Move uphill, onward;
        uphill.shift = {startAt(0), startAt(1), startAt(2)}, uphill.rotation = {startAt(3), startAt(4), startAt(5)};
        for (i32 t = 0; t < torsions; ++t) uphill.torsions[t] = startAt(6 + t);
        for (i32 i = 0; i < atoms; ++i)
          best[i] = {everyLane(molecule.conformer[3 * i]), everyLane(molecule.conformer[3 * i + 1]),
                     everyLane(molecule.conformer[3 * i + 2])};

        // The first move is the start itself, and is always taken.
        Floats height = everyLane(-3e38f), step = everyLane(1);
        for (i32 turn = 0; turn <= steps; ++turn) {
          for (i32 i = 0; i < atoms; ++i) tried[i] = best[i];
          molecule.apply(uphill, step, tried);
          const Floats score = scoreOf(molecule, field, tried, forces);
          molecule.follow(tried, forces, onward);
          const auto gains = score > height;
          height = gains ? score : height;
          step = gains ? atMost(1.3f * step, 4.0f) : 0.4f * step;
          for (i32 i = 0; i < atoms; ++i) best[i] = chosen(gains, tried[i], best[i]);
          uphill.shift = chosen(gains, onward.shift, uphill.shift);
          uphill.rotation = chosen(gains, onward.rotation, uphill.rotation);
          for (i32 t = 0; t < torsions; ++t) uphill.torsions[t] = gains ? onward.torsions[t] : uphill.torsions[t];
          step = atLeast(step, 1e-3f);
        }

        storeFloats(&scores[item * FLOATS], height);
        for (i32 n = 0; n < 3 * atoms; ++n) {
          f32 lanes[FLOATS];
          storeFloats(lanes, best[n / 3][n % 3]);
          for (int lane = 0; lane < FLOATS; ++lane) poses[(item * FLOATS + lane) * 3 * atoms + n] = lanes[lane];
        }
      },
      1);
}
ISOBIT_ENGINE(fitLigand);

}  // namespace
}  // namespace isobit::structure
