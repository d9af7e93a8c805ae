// The rotation function, the translation function and the packing test of molecular replacement. Both functions are
// the first term of the likelihood's expansion in the new body's share (Storoni, McCoy and Read, Acta Cryst. D60, 432,
// 2004; McCoy and others, Acta Cryst. D61, 458, 2005).
#include "calls/structure/placement.hpp"
#include "core/atomic.hpp"
#include "core/launch.hpp"
#include "structure/grid.hpp"
#include "structure/placement/likelihood.hpp"

namespace isobit::structure {
namespace {

struct Probe {
  Vec3f s;
  // The likelihood's slope by the variance that the body would add, and that variance.
  f32 slope, share;
};

// Each orientation's correlation between the body's intensities, summed over its symmetric copies, and what the data
// have left to explain. `rotations` holds the nine elements one after another, each for a multiple of 4 orientations.
// Reflections whose weight is below `least` times the rms of the weights are left out.
void rotationFunction(const calls::StructureRotationFunction& call) {
  constexpr i32 CHUNK = 512;
  const Scene scene = Scene::from(call);
  const TransformShape shape = TransformShape::from(call.shape);
  const auto intensities = call.intensities(shape.wholeSize());
  const auto rotations = call.rotations();
  const auto prior = records<Pose>(call.prior(sizeof(Pose) / sizeof(f32)));
  require(rotations.size % 36 == 0, "orientations come in fours");
  const Index count = rotations.size / 9, groups = count / FLOATS, rows = scene.rows.size,
              chunks = divideUp(rows, CHUNK);
  const i32 copies = scene.symmetry.count;
  const Buffer<Probe> probeBuffer(i64(rows) * copies);
  const auto probes = probeBuffer.span();
  parallelFor(
      rows, ISOBIT_KERNEL(Index r) {
        const Row& row = scene.rows[r];
        const f32 slope = riceOf(row).byVariance, share = square(prior[0].sigmaA(row));
        for (i32 op = 0; op < copies; ++op)
          probes[r * copies + op] = {scene.reciprocal * scene.symmetry.image(row.index(), op).vector(), slope, share};
      });
  const f64 squares = orderedSum<f64>(
      rows, ISOBIT_KERNEL(Index r) { return f64(square(probes[r * copies].slope * probes[r * copies].share)); });
  const f32 least = f32(lesser(square(call.least) * squares / f64(greater<Index>(rows, 1)), 1e30));
  const Buffer<f32> partBuffer(2 * i64(count) * chunks);
  const auto parts = partBuffer.span();
  // Neighbouring lanes take different orientations through the same reflections.
  parallelFor(
      groups * chunks,
      ISOBIT_KERNEL(Index item) {
        const Index first = item % groups * FLOATS, chunk = item / groups;
        // Row `axis` of the transposed rotation, in samples.
        Floats back[3][3];
        for (int axis = 0; axis < 3; ++axis)
          for (int i = 0; i < 3; ++i)
            back[axis][i] = shape.edges[axis] * loadFloats(&rotations[(3 * i + axis) * count + first]);
        const f32 perLevel = 1 / (INTENSITY_STEPS * f32(copies));
        const f32 most[3] = {f32(shape.most[0]), f32(shape.most[1]), f32(shape.most[2])};
        Floats product{}, power{};
        for (Index r = chunk * CHUNK; r < lesser(rows, (chunk + 1) * CHUNK); ++r) {
          if (square(probes[r * copies].slope * probes[r * copies].share) < least) continue;
          Floats levels{};
          for (i32 op = 0; op < copies; ++op) {
            const Vec3f s = probes[r * copies + op].s;
            const auto nearest = [&](int axis) {
              return nearestInts(back[axis][0] * s.x + back[axis][1] * s.y + back[axis][2] * s.z, most[axis]);
            };
            levels += gathered(&intensities[intensities.size / 2],
                               (nearest(2) * shape.span(1) + nearest(1)) * shape.span(0) + nearest(0));
          }
          const Floats excess = probes[r * copies].share * (levels * perLevel - 1.0f);
          product += probes[r * copies].slope * excess;
          power += excess * excess;
        }
        storeFloats(&parts[2 * chunk * count + first], product);
        storeFloats(&parts[(2 * chunk + 1) * count + first], power);
      },
      4);
  const auto scores = call.makeScores(count);
  parallelFor(
      count, ISOBIT_KERNEL(Index i) {
        f32 product = 0, power = 1e-30f;
        for (Index chunk = 0; chunk < chunks; ++chunk)
          product += parts[2 * chunk * count + i], power += parts[(2 * chunk + 1) * count + i];
        scores[i] = product / ::sqrtf(power);
      });
}
ISOBIT_ENGINE(rotationFunction);

// The function repeats `repeats` times along each edge of the cell, or is constant along it if that is 0. The grid
// covers one repeat.
struct Period {
  i32 size[3], repeats[3];

  ISOBIT_HD i32 width() const { return size[0] / 2 + 1; }
  ISOBIT_HD Index spectrumSize() const { return Index(width()) * size[1] * size[2]; }
  ISOBIT_HD Index points() const { return Index(size[0]) * size[1] * size[2]; }
};

constexpr f32 FIXED_POINT = 65536;

// Sums are integers, so their order does not matter. On a CPU one thread has the whole spectrum.
ISOBIT_DEVICE inline void addTo(u32& sum, f32 value) {
  const u32 amount = u32(nearestInts(FIXED_POINT * value, 0x1p21f));
#ifdef __CUDACC__
  atomic::add(sum, amount);
#else
  sum += amount;
#endif
}

// The terms of one reflection. Indices beyond the grid fold back, which leaves the values on it exact.
ISOBIT_DEVICE inline void addTerms(const Scene& scene, const MolecularTransform& transform, const Pose& pose,
                                   const Row& row, const Period& period, u32* spectrum) {
  const Rice<f32> rice = riceOf(row);
  // Half of the reflections are so near their expected intensity that they hold a twelfth of the signal.
  const bool phased = row.explained > 0, telling = square(rice.byVariance) > 0.5f;
  if (!phased && !telling) return;
  const Mat3f back = transpose(pose.rotation);
  const Miller m = row.index();
  const f32 factor = pose.sigmaA(row) * row.norm;
  // Adds 2·Re(c·exp(2πi u·t)).
  const auto add = [&](const i32* from, const i32* less, Complex c) {
    i32 u[3], mate[3];
    for (int axis = 0; axis < 3; ++axis) {
      u[axis] = from[axis] - less[axis];
      u[axis] += u[axis] >> 31 & period.size[axis];
      mate[axis] = (period.size[axis] - u[axis]) & -u[axis] >> 31;
    }
    const auto put = [&](i32 x, i32 y, i32 z, f32 im) {
      u32* const to = spectrum + 2 * ((Index(z) * period.size[1] + y) * period.width() + x);
      addTo(to[0], c.re), addTo(to[1], im);
    };
    // One of u and −u is in the stored half, or on its faces both are.
    const i32 flip = -i32(u[0] >= period.width());
    const auto pick = [&](int axis) { return u[axis] ^ ((u[axis] ^ mate[axis]) & flip); };
    put(pick(0), pick(1), pick(2), c.im * f32(1 + 2 * flip));
    if (u[0] == mate[0]) put(mate[0], mate[1], mate[2], -c.im);
  };
  Complex copies[48];
  i32 places[48][3];
  const i32 zero[3] = {}, origin[3] = {m.h, m.k, m.l};

  for (i32 op = 0; op < scene.symmetry.count; ++op) {
    const Miller image = scene.symmetry.image(m, op);
    const i32 index[3] = {image.h, image.k, image.l};
    // Alone, only differences of indices matter, and those are multiples of the repeats.
    for (int axis = 0; axis < 3; ++axis)
      places[op][axis] =
          period.repeats[axis]
              ? wrapped((index[axis] - (phased ? 0 : origin[axis])) / period.repeats[axis], period.size[axis])
              : 0;
    copies[op] = factor * (scene.symmetry.phase(m, op) * transform.valueAt(back * (scene.reciprocal * image.vector())));
    if (phased) add(places[op], zero, 0.5f * (copies[op] * Complex{rice.byModel.re, -rice.byModel.im}));
    for (i32 other = 0; telling && other < op; ++other)
      add(places[op], places[other], rice.byVariance * (copies[op] * conjugate(copies[other])));
  }
}

// A map is cut into this many runs of points, each of which gives its highest.
constexpr i32 PEAKS = calls::PEAKS;

struct Highest {
  f32 value;
  i32 at;
};

// Writes each run's highest point: its place as a fraction of the period, its height above the mean, or zeros if it is
// only the shoulder of a peak, and the run's share of the map's variance.
void findPeaks(const Period& period, Span<const f32> maps, Span<f32> peaks) {
  const Index points = period.points(), length = divideUp(points, PEAKS);
  forEachTeam(
      peaks.size / 5, 0, ISOBIT_KERNEL(Team & team, Index item) {
        const f32* const map = &maps[item / PEAKS * points];
        const Index first = item % PEAKS * length;
        const i32 count = i32(clamp<Index>(points - first, 0, length));
        const f32 squares = team.sum(count, [&](i32 i) { return square(map[first + i]); });
        // Positive floats order as their bits do, and integer loops run in SIMD lanes.
        const auto bitsAt = [&](i32 i) { return bitCast<i32>(map[first + i]); };
        const i32 top = team.reduce(count, 0, bitsAt, [](i32 a, i32 b) { return greater(a, b); });
        const i32 where = team.reduce(
            count, count, [&](i32 i) { return bitsAt(i) == top ? i : count; },
            [](i32 a, i32 b) { return lesser(a, b); });
        const Highest best{bitCast<f32>(top), where < count ? i32(first) + where : 0};
        team.once([&] {
          f32* const peak = &peaks[5 * item];
          peak[3] = best.value, peak[4] = squares / f32(points);
          bool isPeak = top > 0;
          for (i32 axis = 0, stride = 1; axis < 3; stride *= period.size[axis++]) {
            const i32 size = period.size[axis], i = best.at / stride % size;
            peak[axis] = 0;
            if (!period.repeats[axis]) continue;
            const f32 before = map[best.at + (wrapped(i - 1, size) - i) * stride],
                      after = map[best.at + (wrapped(i + 1, size) - i) * stride];
            const f32 bend = 2 * best.value - before - after,
                      shift = bend > 0 ? clamp(0.5f * (after - before) / bend, -1.0f, 1.0f) : 0;
            peak[axis] = (f32(i) + shift) / f32(size);
            isPeak = isPeak && before <= best.value && after <= best.value;
            peak[3] += 0.25f * shift * (after - before);
          }
          if (!isPeak) peak[0] = peak[1] = peak[2] = peak[3] = 0;
        });
      });
}

// For each pose's orientation, the function of the body's centre over the cell, and its peaks.
void translationFunction(const calls::StructureTranslationFunction& call) {
  const Scene scene = Scene::from(call);
  const MolecularTransform transform = MolecularTransform::from(call);
  const auto poses = records<Pose>(call.poses());
  Period period;
  for (int axis = 0; axis < 3; ++axis) {
    period.size[axis] = call.size[axis];
    period.repeats[axis] = call.repeats[axis];
  }
  require(period.points() <= 1 << 28, "a translation function's grid is too large");
  const auto peaks = call.makePeaks(i64(poses.size) * PEAKS * 5);
  // A card is filled by several maps at once. A CPU keeps a map for each thread in its cache.
#ifdef __CUDACC__
  const Index batch = clamp<Index>((1 << 24) / period.points(), 1, 16), shares = scene.rows.size;
#else
  const Index batch = clamp<Index>((1 << 24) / period.points(), 1, device::workerCount()), shares = 1;
#endif
  const Buffer<u32> sumBuffer(2 * i64(batch) * period.spectrumSize());
  const Buffer<f32> mapBuffer(batch * period.points());
  const auto sums = sumBuffer.span();
  const Span<f32> words{reinterpret_cast<f32*>(sums.data), sums.size};
  for (Index first = 0; first < poses.size; first += batch) {
    const Index count = lesser(batch, poses.size - first);
    zeroed(sums);
    parallelFor(
        count * shares,
        ISOBIT_KERNEL(Index item) {
          u32* const spectrum = &sums[2 * (item / shares) * period.spectrumSize()];
          for (Index r = item % shares; r < scene.rows.size; r += shares)
            addTerms(scene, transform, poses[first + item / shares], scene.rows[r], period, spectrum);
        },
        1);
    // Without its constant term a map has a mean of zero.
    parallelFor(
        sums.size, ISOBIT_KERNEL(Index i) { words[i] = f32(i32(sums[i])) * (1 / FIXED_POINT); });
    parallelFor(
        count, ISOBIT_KERNEL(Index i) { words[2 * i * period.spectrumSize()] = 0; });
    inverseRealFft({{period.size[2], period.size[1], period.size[0]}, batch}, complexes(words), mapBuffer.span());
    findPeaks(period, mapBuffer.span(), peaks.slice(first * PEAKS * 5, count * PEAKS * 5));
  }
}
ISOBIT_ENGINE(translationFunction);

// For each pose, how many `probes` come within `distance` of another copy of `trace` or of any copy of `placed`.
// The first two are points of the body, and the last is in the crystal's Cartesian frame.
void countClashes(const calls::StructureClashes& call) {
  const Symmetry symmetry = Symmetry::from(call.symmetry);
  const Mat3f toCartesian = Mat3f::at(call.toCartesian.values), toFractional = inverse(toCartesian);
  const f32 reach = f32(square(call.distance));
  const auto poses = records<Pose>(call.poses());
  const auto probes = records<Vec3f>(call.probes()), trace = records<Vec3f>(call.trace());
  const auto placed = records<Vec3f>(call.placed());
  require(trace.size > 0 && i64(poses.size) * probes.size < 1 << 28, "a packing test has no trace, or is too large");
  // Fractional x, then y, then z, of the posed trace and the placed points, each padded to whole vectors.
  const Index own = divideUp(trace.size, 4) * 4, length = own + divideUp(placed.size, 4) * 4;
  const Buffer<f32> pointBuffer(3 * i64(poses.size) * length);
  const auto points = pointBuffer.span();
  parallelFor(
      poses.size * length, ISOBIT_KERNEL(Index item) {
        const Pose& pose = poses[item / length];
        const Index i = item % length;
        const Vec3f x = toFractional * (i < own ? pose.rotation * trace[lesser(i, trace.size - 1)] + pose.centre
                                                : placed[lesser(i - own, placed.size - 1)]);
        for (int axis = 0; axis < 3; ++axis) points[(item / length * 3 + axis) * length + i] = x[axis];
      });
  const auto clashes = zeroed(call.makeClashes(poses.size));
  forEachTeam(
      poses.size * probes.size, 0, ISOBIT_KERNEL(Team & team, Index item) {
        const Index p = item / probes.size;
        const Vec3f probe = toFractional * (poses[p].rotation * probes[item % probes.size] + poses[p].centre);
        const f32* const others = &points[3 * p * length];
        i32 hits = 0;
        for (i32 image = 0; !hits && image < symmetry.count * symmetry.centrings; ++image) {
          const Vec3 at = symmetry.moved({probe.x, probe.y, probe.z}, image);
          const f32 from[3] = {f32(at.x), f32(at.y), f32(at.z)};
          hits = team.total(i32(length / FLOATS), [&](i32 group) {
            Floats d[3], cells{};
            for (int axis = 0; axis < 3; ++axis) {
              const Floats apart = loadFloats(others + axis * length + group * FLOATS) - from[axis],
                           whole = nearestWhole(apart);
              d[axis] = apart - whole, cells += whole * whole;
            }
            const Mat3f& m = toCartesian;
            const Floats x = m.a.x * d[0] + m.a.y * d[1] + m.a.z * d[2], y = m.b.y * d[1] + m.b.z * d[2],
                         z = m.c.z * d[2];
            // The body does not clash with itself, but may with its neighbour along the lattice.
            const f32 leastCells = image == 0 && group * FLOATS < own ? 0.5f : -1.0f;
            return i32(anyOf((x * x + y * y + z * z < reach) & (cells > leastCells)));
          });
        }
        if (hits) team.once([&] { atomic::add(clashes[p], 1); });
      });
}
ISOBIT_ENGINE(countClashes);

}  // namespace
}  // namespace isobit::structure
