// cuFFT transforms the whole grid. FFTW goes axis by axis, over only the lines that matter. Each line meets the same
// plan in an aligned work area, so the bits do not depend on the number of threads.
#include "structure/spectrum.hpp"

#include "core/launch.hpp"

#ifndef __CUDACC__
#include <fftw3.h>
#endif

namespace isobit::structure {

#ifndef __CUDACC__
namespace {

// Lines are transformed this many at a time, side by side: a cache line of each row.
constexpr i32 LINES = 8;

class Lines {
 public:
  Lines(int length, int sign) : length_(length), areas_(i64(2) * length * LINES * device::workerCount()) {
    plan_ = fftwf_plan_many_dft(1, &length, LINES, fftw(input(0)), nullptr, LINES, 1, fftw(input(0) + length * LINES),
                                nullptr, LINES, 1, sign, FFTW_ESTIMATE);
    if (!plan_) throw DeviceError("FFTW could not make a plan");
  }
  ~Lines() { fftwf_destroy_plan(plan_); }

  // Point i of line n is at i·LINES + n, here and in the result.
  Complex* input(u32 worker) const { return &areas_.span()[2 * Index(worker) * length_ * LINES]; }
  const Complex* run(u32 worker) const {
    Complex* const output = input(worker) + length_ * LINES;
    fftwf_execute_dft(plan_, fftw(input(worker)), fftw(output));
    return output;
  }

 private:
  static fftwf_complex* fftw(Complex* values) { return reinterpret_cast<fftwf_complex*>(values); }
  int length_;
  Buffer<Complex> areas_;
  fftwf_plan plan_;
};

struct alignas(16) Group {
  Complex values[LINES];
};

// Transforms a group of columns in place. Only the points that `has` are read, and those that `wants` written.
template <class Has, class Wants>
void transformColumns(const Lines& lines, u32 worker, Complex* start, i32 length, Index stride, Has has, Wants wants) {
  Group* const in = reinterpret_cast<Group*>(lines.input(worker));
  for (i32 i = 0; i < length; ++i) in[i] = has(i) ? *reinterpret_cast<Group*>(start + i * stride) : Group{};
  const Group* const out = reinterpret_cast<const Group*>(lines.run(worker));
  for (i32 i = 0; i < length; ++i)
    if (wants(i)) *reinterpret_cast<Group*>(start + i * stride) = out[i];
}

bool within(i32 i, i32 length, i32 most) { return i <= most || i >= length - most; }

// Whether any of the columns (h…h + LINES − 1, k) has a point within the limit. Only l changes the z of s.
bool crossesLimit(const SpectrumView& view, i32 h, i32 row) {
  if (!within(row, view.ny, view.most[1])) return false;
  for (i32 n = 0; n < LINES; ++n) {
    const Vec3f s = view.reciprocal * Vec3f{f32(h + n), f32(row <= view.most[1] ? row : row - view.ny), 0};
    if (s.x * s.x + s.y * s.y <= 1.001f * view.limitSquared) return true;
  }
  return false;
}

template <class Has, class Wants>
void transformAlongZ(const SpectrumView& view, int sign, Has has, Wants wants) {
  const Lines lines(view.nz, sign);
  const i32 groups = view.width / LINES;
  forEachRange(Index(view.ny) * groups, 8, [&](Index first, Index end, u32 worker) {
    for (Index task = first; task < end; ++task)
      if (crossesLimit(view, task % groups * LINES, task / groups))
        transformColumns(lines, worker, &view.values[task * LINES], view.nz, Index(view.ny) * view.width, has, wants);
  });
}

// Calls batch(rows, count) with the flagged rows of a plane, 2·LINES at a time: two real rows make one complex line.
template <class Batch>
void inBatches(const u8* flags, i32 ny, Batch batch) {
  i32 rows[2 * LINES], count = 0;
  for (i32 y = 0; y < ny; ++y) {
    if (flags[y]) rows[count++] = y;
    if (count == 2 * LINES || (count && y == ny - 1)) batch(rows, count), count = 0;
  }
}

bool anyOf(const f32* values, i32 count) {
  u32 bits = 0;
  for (i32 i = 0; i < count; ++i) bits |= bitCast<u32>(values[i]);
  return bits != 0;
}

}  // namespace

void Spectrum::transform(Span<const f32> values) {
  require(values.size == grid_.points(), "a transform's array does not fit its grid");
  const SpectrumView view = view_;
  const i32 nx = grid_.nx, ny = view.ny;
  const Buffer<u8> rowFlags(grid_.rows()), planeFlags(view.nz);
  const Lines alongX(nx, FFTW_FORWARD), alongY(ny, FFTW_FORWARD);
  forEachRange(view.nz, 1, [&](Index first, Index end, u32 worker) {
    for (Index z = first; z < end; ++z) {
      const f32* const from = &values[z * ny * nx];
      Complex* const plane = &view.values[z * ny * view.width];
      u8 *const used = &rowFlags.span()[z * ny], any = 0;
      for (i32 y = 0; y < ny; ++y) any |= used[y] = anyOf(from + y * nx, nx);
      if (!(planeFlags.span()[z] = any)) continue;
      inBatches(used, ny, [&](const i32* rows, i32 count) {
        f32* const in = &alongX.input(worker)->re;
        // Spare places repeat the last row.
        const f32* row[2 * LINES];
        for (i32 n = 0; n < 2 * LINES; ++n) row[n] = from + rows[lesser(n, count - 1)] * nx;
        for (i32 x = 0; x < nx; ++x)
          for (i32 n = 0; n < 2 * LINES; ++n) in[x * 2 * LINES + n] = row[n][x];
        const Complex* const out = alongX.run(worker);
        for (i32 n = 0; n < count; n += 2) {
          Complex *const a = plane + rows[n] * view.width, *const b =
                                                               plane + rows[lesser(n + 1, count - 1)] * view.width;
          for (i32 h = 0; h <= view.most[0]; ++h) {
            const Complex p = out[h * LINES + n / 2], q = out[(h ? nx - h : 0) * LINES + n / 2];
            b[h] = 0.5f * Complex{p.im + q.im, q.re - p.re};
            a[h] = 0.5f * Complex{p.re + q.re, p.im - q.im};
          }
          for (i32 h = view.most[0] + 1; h < view.width; ++h) a[h] = b[h] = {};
        }
      });
      for (i32 h = 0; h < view.width; h += LINES)
        transformColumns(
            alongY, worker, plane + h, ny, view.width, [&](i32 y) { return used[y]; },
            [&](i32 y) { return within(y, ny, view.most[1]); });
    }
  });
  const auto planes = planeFlags.span();
  transformAlongZ(
      view, FFTW_FORWARD, [&](i32 z) { return planes[z]; }, [&](i32 z) { return within(z, view.nz, view.most[2]); });
}

void Spectrum::inverseTransform(Span<f32> values, Span<const u8> rowsWanted) {
  require(values.size == grid_.points() && (!rowsWanted.size || rowsWanted.size == grid_.rows()),
          "a transform's array does not fit its grid");
  const SpectrumView view = view_;
  const i32 nx = grid_.nx, ny = view.ny;
  std::vector<u8> planes(view.nz, !rowsWanted.size);
  const std::vector<u8> everyRow(ny, 1);
  for (Index row = 0; row < rowsWanted.size; ++row) planes[row / ny] |= rowsWanted[row];
  transformAlongZ(
      view, FFTW_BACKWARD, [&](i32 z) { return within(z, view.nz, view.most[2]); }, [&](i32 z) { return planes[z]; });
  const Lines alongX(nx, FFTW_BACKWARD), alongY(ny, FFTW_BACKWARD);
  forEachRange(view.nz, 1, [&](Index first, Index end, u32 worker) {
    for (Index z = first; z < end; ++z) {
      if (!planes[z]) continue;
      Complex* const plane = &view.values[z * ny * view.width];
      const u8* const wanted = rowsWanted.size ? &rowsWanted[z * ny] : everyRow.data();
      for (i32 h = 0; h < view.width; h += LINES)
        transformColumns(
            alongY, worker, plane + h, ny, view.width, [&](i32 y) { return within(y, ny, view.most[1]); },
            [&](i32 y) { return wanted[y]; });
      inBatches(wanted, ny, [&](const i32* rows, i32 count) {
        Complex* const in = alongX.input(worker);
        memset(in, 0, nx * sizeof(Group));
        for (i32 n = 0; n < count; n += 2) {
          const Complex *const a = plane + rows[n] * view.width, *const b = plane +
                                                                            rows[lesser(n + 1, count - 1)] * view.width;
          in[n / 2] = {a[0].re, b[0].re};
          for (i32 h = 1; h <= view.most[0]; ++h) {
            in[h * LINES + n / 2] = {a[h].re - b[h].im, a[h].im + b[h].re};
            in[(nx - h) * LINES + n / 2] = {a[h].re + b[h].im, b[h].re - a[h].im};
          }
        }
        const f32* const out = &alongX.run(worker)->re;
        for (i32 n = 0; n < count; ++n) {
          f32* const row = &values[(z * ny + rows[n]) * nx];
          for (i32 x = 0; x < nx; ++x) row[x] = out[x * 2 * LINES + n];
        }
      });
    }
  });
}

#else

void Spectrum::transform(Span<const f32> values) { realFft({{grid_.nz, grid_.ny, grid_.nx}}, values, view_.values); }

void Spectrum::inverseTransform(Span<f32> values, Span<const u8>) {
  inverseRealFft({{grid_.nz, grid_.ny, grid_.nx}}, view_.values, values);
}

#endif

Spectrum::Spectrum(const Grid& grid, f64 dMin) : grid_(grid) {
  require(dMin > 0.01, "a resolution limit must be positive");
  const f64 limit = 1.01 / dMin;
  const Mat3 edges = transpose(grid.toCartesian);
  const f64 lengths[3] = {norm(edges.a), norm(edges.b), norm(edges.c)};
  for (int axis = 0; axis < 3; ++axis)
    view_.most[axis] = lesser(floorToInt(limit * lengths[axis]), (grid.size(axis) - 1) / 2);
#ifdef __CUDACC__
  view_.width = grid.nx / 2 + 1;
#else
  view_.width = divideUp(view_.most[0] + 1, LINES) * LINES;
#endif
  view_.ny = grid.ny, view_.nz = grid.nz;
  f32 reciprocal[9];
  transpose(grid.toFractional).store(reciprocal);
  view_.reciprocal = Mat3f::at(reciprocal);
  view_.limitSquared = f32(limit * limit);
  buffer_ = Buffer<Complex>(i64(view_.width) * grid.rows());
  view_.values = buffer_.span();
}

}  // namespace isobit::structure
