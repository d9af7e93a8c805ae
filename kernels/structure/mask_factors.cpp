// The structure factors of the bulk solvent. The mask has the crystal's symmetry, so only one of each set of equivalent
// planes is made and transformed, and the rest are composed in reciprocal space.
#include "calls/structure.hpp"
#include "core/launch.hpp"
#include "structure/mask.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {
namespace {

struct Slab {
  // The operators that take each plane of the grid to a plane.
  Symmetry subgroup;
  // For each plane: 0 if another stands for it, and otherwise 1 over the number of operators that keep it in place.
  std::vector<f32> weights;

  Slab(const Grid& grid, const Symmetry& group) : subgroup(group), weights(grid.nz) {
    // Each operator as z → sign·z + shift, in planes.
    std::vector<Tuple<i32, 2>> moves;
    bool onGrid = true;
    subgroup.count = 0;
    for (i32 op = 0; op < group.count; ++op) {
      const i8* const row = &group.rotations[op][6];
      if (row[0] || row[1] || square<i32>(row[2]) != 1) continue;
      memcpy(subgroup.rotations[subgroup.count], group.rotations[op], 9);
      memcpy(subgroup.translations[subgroup.count++], group.translations[op], 3);
      for (i32 c = 0; c < group.centrings; ++c) {
        const i32 parts = (group.translations[op][2] + group.centring[c][2]) * grid.nz;
        onGrid = onGrid && parts % Symmetry::PARTS == 0;
        moves.push_back({{row[2], parts / Symmetry::PARTS}});
      }
    }
    require(onGrid && subgroup.count > 0, "a mask's grid does not have the group's symmetry");
    // Starting from a mirror of the planes keeps the chosen ones together.
    i32 start = 0;
    for (const auto& move : moves)
      if (move[0] < 0) start = divideDown(move[1] + 1, 2);
    std::vector<u8> covered(grid.nz);
    for (i32 step = 0; step < grid.nz; ++step) {
      const i32 z = wrapped(start + step, grid.nz);
      if (covered[z]) continue;
      i32 fixed = 0;
      for (const auto& move : moves) {
        const i32 image = wrapped(move[0] * z + move[1], grid.nz);
        covered[image] = 1, fixed += image == z;
      }
      weights[z] = 1.0f / f32(greater(fixed, 1));
    }
  }
};

// Each bit times its plane's weight. Gives the flags of the rows for `Spectrum::transform`.
Buffer<u8> expand(const Grid& grid, Span<const u32> bits, Span<const f32> weights, Span<f32> values) {
  const i32 words = wordsInRow(grid), nx = grid.nx, ny = grid.ny;
#ifdef __CUDACC__
  parallelFor(
      values.size, ISOBIT_KERNEL(Index i) {
        const u32 row = u32(i) / nx, x = u32(i) % nx;
        values[i] = weights[row / ny] * f32(bits[row * words + x / 32] >> x % 32 & 1);
      });
  return Buffer<u8>(0);
#else
  Buffer<u8> flags(grid.rows());
  parallelFor(
      grid.rows(),
      [=, used = flags.span()](Index row) {
        using Words = u32 __attribute__((vector_size(16)));
        const f32 weight = weights[row / ny];
        if (!(used[row] = weight > 0)) return;
        const u32* const from = &bits[row * words];
        f32* const to = &values[row * nx];
        i32 x = 0;
        for (; x + 4 <= nx; x += 4)
          storeFloats(to + x,
                      Floats(Words(((from[x >> 5] >> (x & 31)) & Words{1, 2, 4, 8}) != 0) & bitCast<u32>(weight)));
        for (; x < nx; ++x) to[x] = weight * f32(from[x >> 5] >> (x & 31) & 1);
      },
      256);
  return flags;
#endif
}

// For a solvent of one electron per Å³.
void maskFactors(const calls::StructureMaskFactors& call) {
  const Grid grid = Grid::from(call.grid);
  const Symmetry symmetry = Symmetry::from(call.symmetry);
  const auto hkl = call.hkl();
  const auto factors = complexes(call.makeFMask(hkl.size / 3 * 2));
  const Slab slab(grid, symmetry);
  std::vector<u8> wanted;
  for (const f32 weight : slab.weights) wanted.push_back(weight > 0);
  const i32 wordsInPlane = grid.ny * wordsInRow(grid);
  const Buffer<u32> bitBuffer(i64(grid.nz) * wordsInPlane);
  const Buffer<f32> values(grid.points()), weightBuffer(slab.weights);
  const Span<const f32> weights = weightBuffer.span();
  const auto bits = bitBuffer.span();
  drawMask(call, grid, symmetry, wanted, bits);

  Spectrum spectrum(grid, call.dMin);
  spectrum.transform(values.span(), expand(grid, bits, weights, values.span()).span());
  spectrum.compose(slab.subgroup, hkl, factors);
  const f32 volume = f32(grid.pointVolume());
  parallelFor(
      factors.size, ISOBIT_KERNEL(Index r) { factors[r] = volume * factors[r]; });
  const i32 ny = grid.ny, words = wordsInRow(grid);
  const f64 solventPoints = orderedSum<f64>(
      grid.rows(), ISOBIT_KERNEL(Index row) {
        const f32 weight = weights[i32(row) / ny];
        i32 ones = 0;
        for (i32 word = 0; weight > 0 && word < words; ++word) ones += onesIn(bits[row * words + word]);
        return f64(weight) * ones;
      });
  call.setSolventFraction(solventPoints * (slab.subgroup.count * symmetry.centrings) / f64(grid.points()));
}
ISOBIT_ENGINE(maskFactors);

}  // namespace
}  // namespace isobit::structure
