// cuFFT transforms the whole grid. A CPU goes axis by axis over only the lines that matter, and stores only the rows
// within the limit.
#include "structure/spectrum.hpp"

#include "core/fft_lines.hpp"
#include "core/launch.hpp"

namespace isobit::structure {

#ifndef __CUDACC__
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
    require(!rows.size || rows.size == grid.rows(), "a transform's flags do not fit its grid");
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
  require(values.size == grid.points(), "a transform's array does not fit its grid");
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
      const auto columns = [&] {
        for (i32 h = 0; h < width; h += COLUMNS) {
          const auto inArea = [=](i32 y) { return flags[y] ? area + y * width + h : nullptr; };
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
      Real* rows[ROWS];
      Complex* spectra[ROWS];
      for (i32 y = 0, count = 0; y < ny; ++y) {
        if (flags[y]) rows[count] = &values[(z * ny + y) * nx], spectra[count++] = area + y * width;
        if (count < (y == ny - 1 ? 1 : ROWS)) continue;
        for (; count < ROWS; ++count) rows[count] = rows[count - 1], spectra[count] = spectra[count - 1];
        if constexpr (INVERSE)
          alongX.inverseRows(worker, spectra, kept, rows);
        else
          alongX.forwardRows(worker, rows, spectra, kept);
        count = 0;
      }
      if (!INVERSE) columns();
    }
  });
}

}  // namespace

void Spectrum::transform(Span<const f32> values, Span<const u8> rowsUsed) {
  const Planes planes(grid_, view_, rowsUsed);
  transformPlanes<false>(grid_, view_, values, rowsUsed, planes);
  transformAlongZ(view_, false, planes.flagged.data(), planes.near.data());
}

void Spectrum::inverseTransform(Span<f32> values, Span<const u8> rowsWanted) {
  const Planes planes(grid_, view_, rowsWanted);
  // Columns beyond the limit stay as they are, so the planes that `clear` left out must be zero there.
  const Index plane = Index(view_.ny) * view_.width;
  parallelFor(
      view_.nz,
      [&](Index z) {
        if (planes.flagged[z] && !planes.near[z]) zeroed(view_.values.slice(z * plane, plane));
      },
      8);
  transformAlongZ(view_, true, planes.near.data(), planes.flagged.data());
  transformPlanes<true>(grid_, view_, values, rowsWanted, planes);
}

void Spectrum::clear() {
  const Index plane = Index(view_.ny) * view_.width, most = view_.most[2];
  parallelFor(
      2 * most + 1, [&](Index l) { zeroed(view_.values.slice(wrapped(l - most, view_.nz) * plane, plane)); }, 8);
}

#else

void Spectrum::transform(Span<const f32> values, Span<const u8>) {
  realFft({{grid_.nz, grid_.ny, grid_.nx}}, values, view_.values);
}

void Spectrum::inverseTransform(Span<f32> values, Span<const u8>) {
  inverseRealFft({{grid_.nz, grid_.ny, grid_.nx}}, view_.values, values);
}

void Spectrum::clear() { zeroed(view_.values); }

#endif

Spectrum::Spectrum(const Grid& grid, f64 dMin) : grid_(grid) {
  require(dMin > 0.01, "a resolution limit must be positive");
  const f64 limit = 1.01 / dMin;
  const Mat3 edges = transpose(grid.toCartesian);
  const f64 lengths[3] = {norm(edges.a), norm(edges.b), norm(edges.c)};
  for (int axis = 0; axis < 3; ++axis)
    view_.most[axis] = lesser(floorToInt(limit * lengths[axis]), (grid.size(axis) - 1) / 2);
#ifdef __CUDACC__
  view_.width = grid.nx / 2 + 1, view_.ny = grid.ny;
#else
  view_.width = divideUp(view_.most[0] + 1, COLUMNS) * COLUMNS, view_.ny = 2 * view_.most[1] + 1;
#endif
  view_.nz = grid.nz;
  f32 reciprocal[9];
  transpose(grid.toFractional).store(reciprocal);
  view_.reciprocal = Mat3f::at(reciprocal);
  view_.limitSquared = f32(limit * limit);
  buffer_ = Buffer<Complex>(i64(view_.width) * view_.ny * view_.nz);
  view_.values = buffer_.span();
}

}  // namespace isobit::structure
