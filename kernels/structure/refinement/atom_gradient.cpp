// The portable schedule of the atoms' gradients. wasm/structure/atom_gradient.cpp has the one for SIMD.
#include "structure/refinement/atom_gradient.hpp"

#include "core/launch.hpp"

namespace isobit::structure {
namespace {

// A chord, with the number of its row in the grid.
struct ListedChord {
  Vec3f start;
  i32 row, first, last;
};

constexpr Index SCRATCH_BYTES = Team::room<ListedChord>(CHORD_BLOCK) + Team::room<u8>(CHORD_BLOCK) +
                                Team::room<AtomSums<f32, DETAILED_SUMS>>(TEAM_LANES);

// Lists the chords of the block that starts at row `first` of the atom's padded box, and gives their number.
ISOBIT_DEVICE i32 listChords(Team& team, const Grid& grid, const Blob& blob, i32 first, i32 count, i32 perPlane,
                             ListedChord* chords) {
  const Steps steps = Steps::around(blob);
  const auto rowStep = [&](i32 n) { return steps.low[1] + (first + n) % perPlane; };
  const auto planeStep = [&](i32 n) { return steps.low[2] + (first + n) / perPlane; };
  const auto chordAt = [&](i32 n) { return Chord<f32>::of(grid, blob, steps, f32(rowStep(n)), planeStep(n)); };
  return team.compact(
      count, [&](i32 n) { return chordAt(n).live != 0; },
      [&](i32 n, i32 rank) {
        const Chord<f32> chord = chordAt(n);
        const i32 row = wrapped(blob.anchor.point[2] + planeStep(n), grid.nz) * grid.ny +
                        wrapped(blob.anchor.point[1] + rowStep(n), grid.ny);
        chords[rank] = {{chord.x, chord.y, chord.z}, row, chord.first, chord.last};
      });
}

template <int COUNT>
ISOBIT_DEVICE void gatherAtom(Team& team, const GradientJob& job, Index atom) {
  using Sums = AtomSums<f32, COUNT>;
  const Grid& grid = job.grid;
  const AtomSlopes slopes(job.blobs[atom], job.shapeOf(atom));
  const Blob& blob = slopes.blob;
  ListedChord* const chords = team.scratch<ListedChord>(CHORD_BLOCK);
  u8* const open = team.scratch<u8>(CHORD_BLOCK);
  Sums* const lanes = team.scratch<Sums>(TEAM_LANES);
  team.forEach(TEAM_LANES, [&](i32 lane) { lanes[lane] = {}; });

  const i32 perPlane = i32(divideUp(2 * blob.reach[1] + 1, CHORD_POINTS)) * CHORD_POINTS;
  const i32 rows = blob.reach[0] < 0 ? 0 : perPlane * (2 * blob.reach[2] + 1);
  for (i32 first = 0; first < rows; first += CHORD_BLOCK) {
    const i32 listed = listChords(team, grid, blob, first, lesser(rows - first, i32(CHORD_BLOCK)), perPlane, chords);
    for (i32 done = 0;; done += CHORD_POINTS) {
      const i32 count = team.compact(
          listed, [&](i32 n) { return chords[n].first + done <= chords[n].last; },
          [&](i32 n, i32 rank) { open[rank] = u8(n); });
      if (count == 0) break;
      team.forEach(TEAM_LANES, [&](i32 lane) {
        const i32 point = lane % CHORD_POINTS;
        Sums sums = lanes[lane];
        for (i32 n = lane / CHORD_POINTS; n < count; n += GRADIENT_SUMS) {
          const ListedChord chord = chords[open[n]];
          const i32 i = chord.first + done;
          const f32 value = job.map[Index(chord.row) * grid.nx + wrapped(blob.anchor.point[0] + i + point, grid.nx)];
          const f32 x = (chord.start.x + grid.xx * f32(i)) + grid.xx * f32(point);
          slopes.add(sums, blob.gaussians, value, x, chord.start.y, chord.start.z);
        }
        lanes[lane] = sums;
      });
    }
  }
  const Sums total = team.sum(TEAM_LANES, [&](i32 lane) { return lanes[lane]; });
  team.once([&] { job.addToGradient(atom, total); });
}

void gatherByTeams(GradientJob& whole) {
  const GradientJob job = whole;
  forEachTeam(
      job.blobs.size, SCRATCH_BYTES, ISOBIT_KERNEL(Team & team, Index atom) {
        if (job.isDetailed(atom))
          gatherAtom<DETAILED_SUMS>(team, job, atom);
        else
          gatherAtom<PLAIN_SUMS>(team, job, atom);
      });
}

}  // namespace

void addAtomGradients(GradientJob job) { schedule(job, gatherByTeams); }

}  // namespace isobit::structure
