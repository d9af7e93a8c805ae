// Finds real-space lattice vectors as the periods of the spots' projections onto many directions.
// Steller, Bolotovsky and Rossmann (1997), doi:10.1107/S0021889897008777. Float32.
#include "calls/diffraction/indexing.hpp"
#include "core/fft.hpp"
#include "core/launch.hpp"
#include "diffraction/indexing/directions.hpp"

namespace isobit::diffraction {
namespace {

constexpr Index DIRECTIONS_AT_ONCE = 4096;
// Twice a generous bound on a float32 transform's error, as a share of the number of spots.
constexpr f32 TRANSFORM_ERROR = 1e-4f;

struct Search {
  Span<const f32> x, y, z;
  Span<const f32> cosines;  // of 2π·i/bins
  i32 directions, bins, firstWave, lastWave;
  f32 binsPerUnit;  // per 1/Å

  ISOBIT_HD f32 lengthOf(i32 wave) const { return f32(wave) * binsPerUnit / f32(bins); }
};

// The histograms wrap around, which leaves their transforms at whole waves unchanged.
void project(Search search, Index first, Span<f32> histograms, Span<f32> spreads) {
  const i32 spots = i32(search.x.size), bins = search.bins;
  constexpr i32 STRIP = 256;
  forEachTeam(
      spreads.size, Team::room<i32>(bins) + Team::room<i32>(STRIP), ISOBIT_KERNEL(Team & team, Index d) {
        const Vec3f t = search.binsPerUnit * hemisphereDirection(i32(first + d), search.directions);
        i32* const counts = team.scratch<i32>(bins);
        i32* const places = team.scratch<i32>(STRIP);
        team.forEach(bins, [&](i32 i) { counts[i] = 0; });
        i64 sum = 0, squares = 0;
        for (i32 start = 0; start < spots; start += STRIP) {
          const i32 count = lesser(STRIP, spots - start);
          team.forEach(count, [&](i32 i) {
            places[i] =
                i32(clamp(t.x * search.x[start + i] + t.y * search.y[start + i] + t.z * search.z[start + i] + 2048.5f,
                          0.0f, 4096.0f)) -
                2048;
          });
          sum += team.total(count, [&](i32 i) { return places[i]; });
          squares += team.total(count, [&](i32 i) { return places[i] * places[i]; });
          team.forEach(count, [&](i32 i) { Team::count(counts[places[i] & (bins - 1)]); });
        }
        team.forEach(bins, [&](i32 i) { histograms[d * bins + i] = f32(counts[i]); });
        team.once([&] { spreads[d] = f32(std::sqrt(f64(squares * spots - sum * sum)) / spots); });
      });
}

// The transform only proposes: every wave within its error of the best is summed again in shared arithmetic.
void pickPeaks(Search search, Index first, Span<const f32> histograms, Span<const Complex> spectra,
               Span<const f32> spreads, Span<f32> peaks) {
  const i32 bins = search.bins, waves = search.lastWave - search.firstWave + 1;
  const f32 perSpot = 1.0f / f32(search.x.size);
  forEachTeam(
      spreads.size, 2 * Team::room<f32>(waves), ISOBIT_KERNEL(Team & team, Index d) {
        // The origin's peak falls off no faster than this, as the projections of a wedge have a sharp edge.
        const f32 tail = f32(bins) / (2 * f32(PI) * greater(spreads[d], 0.25f));
        const auto prominence = [&](i32 wave, f32 re, f32 im) {
          return std::sqrt(re * re + im * im) * perSpot - tail / f32(wave);
        };
        f32* const proposed = team.scratch<f32>(waves);
        i32* const shortlist = team.scratch<i32>(waves);
        const Complex* const spectrum = &spectra[d * (bins / 2 + 1) + search.firstWave];
        team.forEach(waves,
                     [&](i32 i) { proposed[i] = prominence(search.firstWave + i, spectrum[i].re, spectrum[i].im); });
        const f32 top = team.reduce(
            waves, -1e30f, [&](i32 i) { return proposed[i]; }, [](f32 a, f32 b) { return greater(a, b); });
        const f32 cut = top - TRANSFORM_ERROR * (1 + std::fabs(top));
        const i32 listed = team.compact(
            waves, [&](i32 i) { return proposed[i] >= cut; },
            [&](i32 i, i32 rank) { shortlist[rank] = search.firstWave + i; });

        i32 best = search.firstWave;
        f32 bestScore = -1e30f;
        for (i32 n = 0; n < listed; ++n) {
          const i32 wave = shortlist[n];
          const auto sum = team.sum(bins, [&](i32 i) {
            const f32 count = histograms[d * bins + i];
            return Tuple<f32, 2>{count * search.cosines[(i * wave) & (bins - 1)],
                                 count * search.cosines[(i * wave + bins / 4) & (bins - 1)]};
          });
          const f32 score = prominence(wave, sum[0], sum[1]);
          if (score > bestScore) best = wave, bestScore = score;
        }
        team.once([&] {
          (search.lengthOf(best) * hemisphereDirection(i32(first + d), search.directions))
              .store(&peaks[4 * (first + d)]);
          peaks[4 * (first + d) + 3] = bestScore;
        });
      });
}

void fftSearch(const calls::IndexingSearch& call) {
  const auto vectors = call.vectors();
  const Index spots = vectors.size / 3;
  const i32 bins = i32(call.bins);
  const f64 binsPerUnit = call.binsPerUnit;
  require(spots > 0 && spots <= 1 << 16 && vectors.size == 3 * spots, "the search takes 1 to 65536 vectors");
  require((bins & (bins - 1)) == 0, "the number of bins is a power of two");
  const auto waveOf = [&](f64 length) { return clamp(floorToInt(length * bins / binsPerUnit + 0.5), 1, bins / 2); };

  const Buffer<f32> columns(3 * spots), table(bins);
  const Span<f32> xyz = columns.span(), cosines = table.span();
  parallelFor(
      vectors.size, ISOBIT_KERNEL(Index i) { xyz[i % 3 * spots + i / 3] = vectors[i]; });
  parallelFor(
      bins, ISOBIT_KERNEL(Index i) { cosines[i] = f32(math::cos(2 * PI * f64(i) / bins)); });
  const Search search{xyz.slice(0, spots),
                      xyz.slice(spots, spots),
                      xyz.slice(2 * spots, spots),
                      cosines,
                      i32(call.directions),
                      bins,
                      waveOf(call.minLength),
                      waveOf(call.maxLength),
                      f32(binsPerUnit)};
  require(search.firstWave <= search.lastWave, "the range of lengths is empty");

  const auto peaks = call.makePeaks(4 * search.directions);
  // Every batch has one shape, so that the card makes one plan.
  const FftShape shape{{bins}, lesser<Index>(DIRECTIONS_AT_ONCE, search.directions)};
  const Buffer<f32> histograms(shape.realSize()), spreads(shape.batch);
  const Buffer<Complex> spectra(shape.spectrumSize());
  for (Index first = 0; first < search.directions; first += shape.batch) {
    const Span<f32> batch = spreads.span().slice(0, lesser(shape.batch, search.directions - first));
    project(search, first, histograms.span(), batch);
    proposingFft(shape, histograms.span(), spectra.span());
    pickPeaks(search, first, histograms.span(), spectra.span(), batch, peaks);
  }
}
ISOBIT_ENGINE(fftSearch);

// Σ exp(2πi·p·v) over the spots, to about 1e-3.
ISOBIT_DEVICE Tuple<f32, 2> phasor(const Team& team, Span<const f32> vectors, Vec3f v) {
  return team.sum(i32(vectors.size / 3), [&](i32 i) {
    const f32 turns = dot(Vec3f::at(&vectors[3 * i]), v);
    return Tuple<f32, 2>{roughCosine(turns), roughCosine(turns - 0.25f)};
  });
}

// Moves each vector v to where the spots' p·v are closest to integers plus a common phase. The phase takes up an
// error in the beam centre. Gives v, the phase in turns, and the coherence |Σ exp(2πi·p·v)|/n.
void sharpen(const calls::IndexingSharpen& call) {
  const auto vectors = call.vectors();
  const auto starts = call.starts();
  const i32 spots = i32(vectors.size / 3), rounds = i32(call.rounds);
  require(spots > 0 && vectors.size % 3 == 0 && starts.size % 3 == 0, "the vectors are not triples");
  const auto sharpened = call.makeSharpened(starts.size / 3 * 5);
  forEachTeam(
      starts.size / 3, 0, ISOBIT_KERNEL(Team & team, Index n) {
        Vec3f v = Vec3f::at(&starts[3 * n]);
        auto sum = phasor(team, vectors, v);
        f32 phase = f32(math::atan2(sum[1], sum[0]) / (2 * PI));
        for (i32 round = 0; round < rounds; ++round) {
          const f32 reach = round < rounds / 2 ? 0.4f : 0.28f;
          const auto s = team.sum(spots, [&](i32 i) {
            const Vec3f p = Vec3f::at(&vectors[3 * i]);
            const f32 turns = dot(p, v) - phase, r = turns - std::rint(turns);
            const f32 w = square(greater(1 - r * r / (reach * reach), 0.0f));
            const Vec3f q = w * p;
            return Tuple<f32, 14>{w,         q.x,       q.y,       q.z,   q.x * p.x, q.x * p.y, q.x * p.z,
                                  q.y * p.y, q.y * p.z, q.z * p.z, w * r, q.x * r,   q.y * r,   q.z * r};
          });
          if (!(s[0] > 4)) break;
          // Weighted least squares, with the phase eliminated by centring.
          const Vec3 total{s[1], s[2], s[3]}, mean = (1 / f64(s[0])) * total;
          const f64 ridge = 1e-6 * (f64(s[4]) + s[7] + s[9]) + 1e-20;
          const Mat3 normal{Vec3{s[4] + ridge, s[5], s[6]} - mean.x * total,
                            Vec3{s[5], s[7] + ridge, s[8]} - mean.y * total,
                            Vec3{s[6], s[8], s[9] + ridge} - mean.z * total};
          const Vec3 step = inverse(normal) * (f64(s[10]) * mean - Vec3{s[11], s[12], s[13]});
          v = v + Vec3f{f32(step.x), f32(step.y), f32(step.z)};
          phase += f32(s[10] / s[0] + dot(mean, step));
        }
        sum = phasor(team, vectors, v);
        team.once([&] {
          v.store(&sharpened[5 * n]);
          sharpened[5 * n + 3] = phase - std::rint(phase);
          sharpened[5 * n + 4] = std::sqrt(sum[0] * sum[0] + sum[1] * sum[1]) / f32(spots);
        });
      });
}
ISOBIT_ENGINE(sharpen);

}  // namespace
}  // namespace isobit::diffraction
