// A grid's transform with SIMD. It goes over only the lines that matter: those that are not zero, and are wanted.
#include "structure/spectrum.hpp"

#include "core/launch.hpp"
#include "fft/lines.hpp"

namespace isobit::structure {
namespace {

constexpr i32 COLUMNS = FftLines::COUNT, ROWS = FftLines::ROWS;

bool within(i32 i, i32 length, i32 most) { return i <= most || i >= length - most; }

// Whether any of the columns (h…h + COLUMNS − 1, k) has a point within the limit. Only l changes the z of s.
bool crossesLimit(const SpectrumView& view, i32 h, i32 row) {
  for (i32 n = 0; n < COLUMNS; ++n) {
    const Vec3f s = view.reciprocal * Vec3f{f32(h + n), f32(row <= view.most[1] ? row : row - view.ny), 0};
    if (s.x * s.x + s.y * s.y <= 1.001f * view.limitSquared) return true;
  }
  return false;
}

// Which planes have a flagged row, or are within the limit.
struct Planes {
  std::vector<u8> flagged, near;

  Planes(const Grid& grid, const SpectrumView& view, Span<const u8> rows) : flagged(grid.nz), near(grid.nz) {
    for (i32 z = 0; z < grid.nz; ++z) {
      u8 any = !rows.size;
      for (i32 y = 0; rows.size && y < grid.ny; ++y) any |= rows[z * grid.ny + y];
      flagged[z] = any, near[z] = within(z, grid.nz, view.most[2]);
    }
  }
};

void transformAlongZ(const SpectrumView& view, bool inverse, const u8* has, const u8* wants) {
  const FftLines lines(view.nz);
  const i32 groups = view.width / COLUMNS, stride = view.ny * view.width;
  forEachRange(Index(view.ny) * groups, 16, [&](Index first, Index end, u32 worker) {
    for (Index task = first; task < end; ++task) {
      if (!crossesLimit(view, task % groups * COLUMNS, task / groups)) continue;
      const auto where = [start = &view.values[task * COLUMNS], stride](const u8* flags) {
        return [=](i32 z) { return flags[z] ? start + Index(z) * stride : nullptr; };
      };
      lines.columns(worker, inverse, COLUMNS, where(has), where(wants));
    }
  });
}

// The transforms along x and y of each flagged plane. Between the two it is in a worker's own area.
template <bool INVERSE, class Real>
void transformPlanes(const Grid& grid, const SpectrumView& view, Span<Real> values, Span<const u8> rowFlags,
                     const Planes& planes) {
  const i32 nx = grid.nx, ny = grid.ny, width = view.width, mostK = view.most[1], kept = view.most[0] + 1;
  const FftLines alongX(nx), alongY(ny);
  const Buffer<Complex> areaBuffer(i64(ny) * width * device::workerCount());
  const auto areas = zeroed(areaBuffer.span());
  const std::vector<u8> everyRow(ny, 1);
  std::vector<i32> chosen;
  for (i32 z = 0; z < grid.nz; ++z)
    if (planes.flagged[z]) chosen.push_back(z);
  forEachRange(chosen.size(), 1, [&](Index first, Index end, u32 worker) {
    Complex* const area = &areas[Index(worker) * ny * width];
    for (Index i = first; i < end; ++i) {
      const Index z = chosen[i];
      const u8* const flags = rowFlags.size ? &rowFlags[z * ny] : everyRow.data();
      // Rows 2n and 2n + 1 share their rounding errors, so either's flag brings both in.
      const auto isPaired = [=](i32 y) { return flags[y] || ((y ^ 1) < ny && flags[y ^ 1]); };
      const auto columns = [&] {
        for (i32 h = 0; h < width; h += COLUMNS) {
          const auto inArea = [=](i32 y) { return isPaired(y) ? area + y * width + h : nullptr; };
          const auto inSpectrum = [=, start = &view.values[z * view.ny * width + h]](i32 y) {
            return within(y, ny, mostK) ? start + (y <= mostK ? y : y - ny + 2 * mostK + 1) * width : nullptr;
          };
          if constexpr (INVERSE)
            alongY.columns(worker, true, COLUMNS, inSpectrum, inArea);
          else
            alongY.columns(worker, false, COLUMNS, inArea, inSpectrum);
        }
      };
      if (INVERSE) columns();
      for (i32 y = 0; y < ny;) {
        Real* rows[ROWS] = {};
        Complex* spectra[ROWS] = {};
        i32 count = 0;
        for (; y < ny && count < ROWS; ++y) {
          if (!isPaired(y)) continue;
          if (flags[y]) rows[count] = &values[(z * ny + y) * nx];
          spectra[count++] = area + y * width;
        }
        if (count == 0) break;
        if constexpr (INVERSE)
          alongX.inverseRows(worker, spectra, kept, rows);
        else
          alongX.forwardRows(worker, rows, spectra, kept);
      }
      if (!INVERSE) columns();
    }
  });
}

void forwardByLines(const ForwardSpectrumJob& job) {
  const Planes planes(job.grid, job.view, job.rows);
  transformPlanes<false>(job.grid, job.view, job.values, job.rows, planes);
  transformAlongZ(job.view, false, planes.flagged.data(), planes.near.data());
}
ISOBIT_TUNED(ForwardSpectrumJob, forwardByLines);

void inverseByLines(const InverseSpectrumJob& job) {
  const SpectrumView& view = job.view;
  const Planes planes(job.grid, view, job.rows);
  // Columns beyond the limit stay as they are, so the planes that `clear` left out must be zero there.
  const Index plane = Index(view.ny) * view.width;
  parallelFor(
      view.nz,
      [&](Index z) {
        if (planes.flagged[z] && !planes.near[z]) zeroed(view.values.slice(z * plane, plane));
      },
      8);
  transformAlongZ(view, true, planes.near.data(), planes.flagged.data());
  transformPlanes<true>(job.grid, view, job.values, job.rows, planes);
}
ISOBIT_TUNED(InverseSpectrumJob, inverseByLines);

}  // namespace
}  // namespace isobit::structure
