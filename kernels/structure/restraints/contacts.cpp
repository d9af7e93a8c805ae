// Lists each atom's neighbours in the crystal: those that it may come to touch, and those whose B should be like its
// own. Only the model's own atoms are binned, wrapped into the cell; an atom is taken back through each operator to
// find them.
#include "calls/structure/restraints.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "structure/restraints/images.hpp"

namespace isobit::restraints {
namespace {

// As in ts/structure/restraints/atom-types.ts. The alternative conformation's number stands above these, from bit 8.
enum Trait : i32 { DONOR = 1, ACCEPTOR = 2, POLAR_HYDROGEN = 4, HYDROGEN = 8, METAL_ION = 16, SPECIAL = 32 };

struct Sizes {
  f32 radius, ionRadius, occupancy;
};

constexpr i32 UNBONDED = 4;

// The atoms up to three bonds from one. An entry is 2 × atom, plus 1 if the path leaves the model for a symmetry mate.
struct Bonded {
  static constexpr i32 MOST = 96;
  i32 entries[MOST], ends[UNBONDED];

  ISOBIT_DEVICE Bonded(i32 atom, Span<const i32> starts, Span<const i32> bonds) {
    i32 count = ends[0] = 1;
    entries[0] = 2 * atom;
    for (i32 step = 1, from = 0; step < UNBONDED; ends[step++] = count)
      for (; from < ends[step - 1]; ++from)
        for (i32 k = starts[entries[from] / 2]; k < starts[entries[from] / 2 + 1] && count < MOST; ++k) {
          const i32 entry = bonds[k] ^ (entries[from] & 1);
          if (find(entry, count) == count) entries[count++] = entry;
        }
  }
  ISOBIT_DEVICE i32 separation(i32 atom, bool mate) const {
    const i32 place = find(2 * atom + mate, ends[3]);
    return place < ends[0] ? 0 : place < ends[1] ? 1 : place < ends[2] ? 2 : place < ends[3] ? 3 : UNBONDED;
  }

 private:
  ISOBIT_DEVICE i32 find(i32 entry, i32 count) const {
    i32 place = 0;
    while (place < count && entries[place] != entry) ++place;
    return place;
  }
};

// How near two atoms may come before they repel, or 0. It must not depend on which is first.
ISOBIT_HD inline f32 limitOf(i32 a, i32 b, Sizes first, Sizes second, i32 separation) {
  const bool hydrogen = (a | b) & HYDROGEN;
  const f32 touching = first.radius + second.radius;
  if (separation < 3 || (separation == 3 && hydrogen)) return 0;
  if ((a | b) & METAL_ION) return hydrogen ? 0 : first.ionRadius + second.ionRadius;
  if (separation == 3) return touching - 0.6f;
  if ((a & DONOR && b & ACCEPTOR) || (b & DONOR && a & ACCEPTOR)) return touching - 0.4f;
  if (a & POLAR_HYDROGEN && b & ACCEPTOR) return second.radius + 0.1f;
  if (b & POLAR_HYDROGEN && a & ACCEPTOR) return first.radius + 0.1f;
  return touching;
}

struct Search {
  Images images;
  Span<const f64> positions;
  Span<const i32> traits, bondStarts, bonds;
  Span<const Sizes> sizes;
  // The atoms in the order of their bins, and where each bin starts.
  Span<const i32> binned, binStarts;
  // In the same order, their positions within the cell: a quick test that most pairs fail.
  Span<const Vec3f> inCell;
  Mat3 fractionalisation;
  i32 bins[3], reach[3];
  f64 margin, cutoff, neighbourRadius;
  // 1/σ² of the relative difference in B, for atoms one, two, three and more bonds apart.
  Tuple<f32, UNBONDED> weights;

  ISOBIT_HD i32 unwrappedBin(Vec3 fractional, int axis) const {
    return floorToInt(clamp(fractional[axis], -1e4, 1e4) * bins[axis]);
  }
  ISOBIT_HD i32 cellOfBin(i32 bin, int axis) const { return (bin >= 0 ? bin : bin - bins[axis] + 1) / bins[axis]; }
  ISOBIT_HD i32 wrapped(i32 bin, int axis) const { return bin - cellOfBin(bin, axis) * bins[axis]; }

  ISOBIT_HD static Vec3f withinCell(Vec3 position, const i32* cell, const Mat3& lattice) {
    const Vec3 within = position - lattice * Vec3::at(cell);
    return {f32(within.x), f32(within.y), f32(within.z)};
  }

  // emit(isNeighbourInB, atom, image, value), in a fixed order.
  template <class Emit>
  ISOBIT_DEVICE void visit(i32 i, Span<const Tuple<i32, 3>> cells, Emit emit) const {
    const Bonded bonded(i, bondStarts, bonds);
    const Mat3 lattice = images.orthogonalisation();
    const f32 roughCutoff = f32(square(cutoff + 0.05));
    for (i32 op = 0; op < images.operators; ++op) {
      const Vec3 back = transpose(images.rotation(op)) * (Vec3::at(&positions[3 * i]) - images.translation(op));
      const Vec3 fractional = fractionalisation * back;
      // Along each axis, the bins within reach and the cells that they are in.
      i32 near[3][5], cellOf[3][5];
      for (int axis = 0; axis < 3; ++axis) {
        const i32 lowest = unwrappedBin(fractional, axis) - reach[axis];
        for (i32 n = 0, cell = cellOfBin(lowest, axis), bin = lowest - cell * bins[axis]; n <= 2 * reach[axis]; ++n) {
          near[axis][n] = bin, cellOf[axis][n] = cell;
          if (++bin == bins[axis]) bin = 0, ++cell;
        }
      }
      for (i32 a = 0; a <= 2 * reach[0]; ++a)
        for (i32 b = 0; b <= 2 * reach[1]; ++b) {
          const i32 row = (near[0][a] * bins[1] + near[1][b]) * bins[2];
          for (i32 c = 0; c <= 2 * reach[2]; ++c) {
            const i32 first = binStarts[row + near[2][c]], end = binStarts[row + near[2][c] + 1];
            if (first == end) continue;
            const i32 cell[3] = {cellOf[0][a], cellOf[1][b], cellOf[2][c]};
            const Vec3f here = withinCell(back, cell, lattice);
            for (i32 k = first; k < end; ++k) {
              if (const Vec3f d = inCell[k] - here; dot(d, d) > roughCutoff) continue;
              const i32 j = binned[k], da = cell[0] - cells[j][0], db = cell[1] - cells[j][1],
                        dc = cell[2] - cells[j][2];
              Vec3 apart = Vec3::at(&positions[3 * j]) - back;
              if (da | db | dc) apart = apart + lattice * Vec3{f64(da), f64(db), f64(dc)};
              if (dot(apart, apart) < cutoff * cutoff && da == i8(da) && db == i8(db) && dc == i8(dc))
                consider(i, j, Images::code(op, da, db, dc), norm(apart), bonded, emit);
            }
          }
        }
    }
  }

 private:
  template <class Emit>
  ISOBIT_DEVICE void consider(i32 i, i32 j, i32 image, f64 length, const Bonded& bonded, Emit emit) const {
    const i32 a = traits[i], b = traits[j];
    if (a >> 8 && b >> 8 && a >> 8 != b >> 8) return;
    if (i == j && (image == 0 || (a & SPECIAL && length < 1))) return;
    // Most pairs within the cutoff are too far apart for either list.
    const f32 widest = greater(sizes[i].radius + sizes[j].radius, sizes[i].ionRadius + sizes[j].ionRadius);
    if (length >= widest + 0.1 + margin && ((a | b) & HYDROGEN || length >= neighbourRadius)) return;
    i32 separation = bonded.separation(j, image != 0);
    // The mates of an atom on a special position are the atom itself.
    if (image != 0 && (a | b) & SPECIAL) separation = lesser(separation, bonded.separation(j, false));
    // Partly occupied sites that add up to one or less need not be filled at once, unless they are of one conformer.
    const bool together = separation < UNBONDED || (image == 0 && a >> 8 && a >> 8 == b >> 8) ||
                          sizes[i].occupancy + sizes[j].occupancy > 1.001f;
    if (!together || separation == 0) return;
    const f32 limit = limitOf(a, b, sizes[i], sizes[j], separation);
    if (limit > 0 && length < limit + margin) emit(false, j, image, limit);
    if (!((a | b) & HYDROGEN) && i != j && length < neighbourRadius) emit(true, j, image, weights[separation - 1]);
  }
};

void findContacts(const calls::RestraintsContacts& call) {
  Search search{};
  search.traits = call.traits();
  const Index atoms = recordsIn(search.traits, 1);
  search.images = Images::of(call);
  search.positions = call.positions(3 * atoms);
  search.sizes = {reinterpret_cast<const Sizes*>(call.sizes(3 * atoms).data), atoms};
  search.bondStarts = call.bondStarts(atoms + 1), search.bonds = call.bonds();
  requireOffsets(search.bondStarts, search.bonds.size, "bondStarts does not index bonds");
  requireWithin(search.bonds, 0, 2 * atoms, "a bond is to no atom");
  search.margin = call.margin, search.neighbourRadius = call.neighbourRadius;
  search.cutoff = greater(search.neighbourRadius, 2 * call.largestRadius + search.margin);
  search.weights = tupleOf<f32>(call.weights);
  const Mat3 fractionalisation = search.fractionalisation = inverse(Mat3::at(toHost(search.images.table).data()));
  const Vec3 rows[3] = {fractionalisation.a, fractionalisation.b, fractionalisation.c};
  for (int axis = 0; axis < 3; ++axis) {
    const f64 spans = 1 / (norm(rows[axis]) * search.cutoff);
    require(spans >= 0.5, "the cell is too thin");
    search.bins[axis] = i32(clamp(spans, 1.0, 128.0)), search.reach[axis] = spans < 1 ? 2 : 1;
  }

  const Buffer<u64> keyBuffer(atoms);
  const Buffer<i32> orderBuffer(atoms), startBuffer(search.bins[0] * search.bins[1] * search.bins[2] + 1);
  const Buffer<Tuple<i32, 3>> cellBuffer(atoms);
  const auto keys = keyBuffer.span();
  const auto order = orderBuffer.span(), binStarts = startBuffer.span();
  const auto cells = cellBuffer.span();
  parallelFor(
      atoms, ISOBIT_KERNEL(Index i) {
        const Vec3 fractional = fractionalisation * Vec3::at(&search.positions[3 * i]);
        i32 key = 0;
        for (int axis = 0; axis < 3; ++axis) {
          const i32 bin = search.unwrappedBin(fractional, axis);
          cells[i][axis] = search.cellOfBin(bin, axis), key = key * search.bins[axis] + search.wrapped(bin, axis);
        }
        keys[i] = u64(key), order[i] = i32(i);
      });
  sortPairs(keys, order, 21);
  parallelFor(
      binStarts.size, ISOBIT_KERNEL(Index bin) {
        Index low = 0, high = atoms;
        while (low < high) {
          const Index middle = (low + high) / 2;
          if (keys[middle] < u64(bin))
            low = middle + 1;
          else
            high = middle;
        }
        binStarts[bin] = i32(low);
      });
  const Buffer<Vec3f> inCellBuffer(atoms);
  const auto inCell = inCellBuffer.span();
  parallelFor(
      atoms, ISOBIT_KERNEL(Index k) {
        inCell[k] = Search::withinCell(Vec3::at(&search.positions[3 * order[k]]), cells[order[k]].values,
                                       search.images.orthogonalisation());
      });
  search.binned = order, search.binStarts = binStarts, search.inCell = inCell;

  const auto starts = zeroed(call.makeContactStarts(2 * atoms + 1));
  parallelFor(
      atoms,
      ISOBIT_KERNEL(Index i) {
        i32 repulsions = 0, neighbours = 0;
        search.visit(i32(i), cells, [&](bool inB, i32, i32, f32) { ++(inB ? neighbours : repulsions); });
        starts[i] = repulsions, starts[atoms + i] = neighbours;
      },
      64);
  const i32 total = exclusiveScan(starts);
  const auto partners = call.makeContactAtoms(total), images = call.makeContactImages(total);
  const auto values = call.makeContactValues(total);
  parallelFor(
      atoms,
      ISOBIT_KERNEL(Index i) {
        i32 repulsion = starts[i], neighbour = starts[atoms + i];
        search.visit(i32(i), cells, [&](bool inB, i32 j, i32 image, f32 value) {
          const i32 k = inB ? neighbour++ : repulsion++;
          partners[k] = j, images[k] = image, values[k] = value;
        });
      },
      64);
}
ISOBIT_ENGINE(findContacts);

}  // namespace
}  // namespace isobit::restraints
