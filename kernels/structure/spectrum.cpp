// The portable schedule of a grid's transform. Each pass keeps only the frequencies within the limit, so the next has
// fewer lines to do. wasm/structure/spectrum.cpp has the schedule for SIMD.
#include "structure/spectrum.hpp"

#include "core/fft_passes.hpp"
#include "core/launch.hpp"

namespace isobit::structure {
namespace {

// A row of the spectrum is padded to whole SIMD vectors.
constexpr i32 COLUMNS_AT_ONCE = 4;

// Where each pass finds and leaves its lines.
struct Layout {
  // The spectra of the grid's rows.
  Buffer<Complex> between;
  fft::Rows rows;
  // Along y: every row of `between`, and the spectrum's rows. Along z: every plane, and those within the limit.
  fft::Columns everyRow, nearRows, everyPlane, nearPlanes;
  Index plane;

  Layout(const Grid& grid, const SpectrumView& view)
      : between(i64(grid.rows()) * view.width), plane(Index(view.ny) * view.width) {
    rows = {grid.nx, grid.ny, grid.nz, view.most[0] + 1, view.width};
    everyRow = {between.span().data, view.width, Index(grid.ny) * view.width, grid.ny, grid.ny};
    nearRows = {view.values.data, view.width, plane, view.most[1], view.ny};
    everyPlane = {view.values.data, plane, 0, grid.nz, grid.nz};
    nearPlanes = {view.values.data, plane, 0, view.most[2], grid.nz};
  }
};

void forwardByPasses(ForwardSpectrumJob& job) {
  const Layout layout(job.grid, job.view);
  fft::forwardRows(layout.rows, job.values, job.rows, layout.between.span());
  fft::transformColumns(job.grid.ny, layout.rows.kept, job.grid.nz, layout.everyRow, layout.nearRows, false);
  fft::transformColumns(job.grid.nz, layout.plane, 1, layout.everyPlane, layout.nearPlanes, false);
}

void inverseByPasses(InverseSpectrumJob& job) {
  const Layout layout(job.grid, job.view);
  fft::transformColumns(job.grid.nz, layout.plane, 1, layout.nearPlanes, layout.everyPlane, true);
  fft::transformColumns(job.grid.ny, layout.rows.kept, job.grid.nz, layout.nearRows, layout.everyRow, true);
  fft::inverseRows(layout.rows, layout.between.span(), job.values);
}

void checkSizes(const Grid& grid, Index values, Index flags) {
  require(values == grid.points() && (!flags || flags == grid.rows()), "a transform's arrays do not fit its grid");
}

}  // namespace

void Spectrum::transform(Span<const f32> values, Span<const u8> rowsUsed) {
  checkSizes(grid_, values.size, rowsUsed.size);
  ForwardSpectrumJob job{grid_, view_, values, rowsUsed};
  schedule(job, forwardByPasses);
}

void Spectrum::inverseTransform(Span<f32> values, Span<const u8> rowsWanted) {
  checkSizes(grid_, values.size, rowsWanted.size);
  InverseSpectrumJob job{grid_, view_, values, rowsWanted};
  schedule(job, inverseByPasses);
}

void Spectrum::clear() {
  const Index plane = Index(view_.ny) * view_.width, most = view_.most[2];
  zeroed(view_.values.slice(0, (most + 1) * plane));
  zeroed(view_.values.slice((view_.nz - most) * plane, most * plane));
}

Spectrum::Spectrum(const Grid& grid, f64 dMin) : grid_(grid) {
  require(dMin > 0.01, "a resolution limit must be positive");
  const f64 limit = 1.01 / dMin;
  const Mat3 edges = transpose(grid.toCartesian);
  const f64 lengths[3] = {norm(edges.a), norm(edges.b), norm(edges.c)};
  for (int axis = 0; axis < 3; ++axis)
    view_.most[axis] = lesser(floorToInt(limit * lengths[axis]), (grid.size(axis) - 1) / 2);
  view_.width = divideUp(view_.most[0] + 1, COLUMNS_AT_ONCE) * COLUMNS_AT_ONCE;
  view_.ny = 2 * view_.most[1] + 1;
  view_.nz = grid.nz;
  f32 reciprocal[9];
  transpose(grid.toFractional).store(reciprocal);
  view_.reciprocal = Mat3f::at(reciprocal);
  view_.limitSquared = f32(limit * limit);
  buffer_ = Buffer<Complex>(i64(view_.width) * view_.ny * view_.nz);
  view_.values = buffer_.span();
}

}  // namespace isobit::structure
