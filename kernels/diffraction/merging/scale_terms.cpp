#include "diffraction/merging/scale_terms.hpp"

namespace isobit::merging {
namespace {

constexpr i32 HARMONIC_ORDER = calls::HARMONIC_ORDER, HARMONICS = square(HARMONIC_ORDER + 1) - 1;

// The real spherical harmonics of orders 1 and up, each with a mean square of 1, order by order.
void appendHarmonics(f64 x, f64 y, f64 z, std::vector<f64>& all) {
  constexpr f64 ROOT_TWO = 1.4142135623730951;
  f64 values[HARMONICS + 1], cosine = 1, sine = 0, diagonal = 1;
  for (i32 m = 0; m <= HARMONIC_ORDER; ++m) {
    f64 before = 0, legendre = diagonal;
    for (i32 l = m; l <= HARMONIC_ORDER; ++l) {
      values[l * l + l - m] = ROOT_TWO * legendre * sine;
      values[l * l + l + m] = (m ? ROOT_TWO : 1) * legendre * cosine;
      const f64 lag = l > m ? std::sqrt(f64(l * l - m * m) / (4 * l * l - 1)) * before : 0;
      before = legendre;
      legendre = std::sqrt(f64(4 * square(l + 1) - 1) / (square(l + 1) - m * m)) * (z * legendre - lag);
    }
    const f64 turned = cosine * x - sine * y;
    sine = cosine * y + sine * x;
    cosine = turned;
    diagonal *= std::sqrt(f64(2 * m + 3) / (2 * m + 2));
  }
  all.insert(all.end(), values + 1, values + HARMONICS + 1);
}

// Over the diffracted beam's direction in the crystal, in the middle of each cell of grouping.cpp's octahedral map.
// The incident beam's absorption is part of the frame's scale.
SurfaceBasis harmonicBasis() {
  SurfaceBasis basis{HARMONICS, {}, {}};
  for (i32 cell = 0; cell < DIRECTION_CELLS; ++cell) {
    const f64 u = f64(2 * (cell % DIRECTION_SIDE) + 1) / DIRECTION_SIDE - 1;
    const f64 v = f64(2 * (cell / DIRECTION_SIDE) + 1) / DIRECTION_SIDE - 1, z = 1 - std::fabs(u) - std::fabs(v);
    const f64 x = z < 0 ? std::copysign(1 - std::fabs(v), u) : u, y = z < 0 ? std::copysign(1 - std::fabs(u), v) : v;
    const f64 length = std::sqrt(x * x + y * y + z * z);
    appendHarmonics(x / length, y / length, z / length, basis.values);
    for (u16 i = 0; i < HARMONICS; ++i) basis.parameters.push_back(i);
  }
  return basis;
}

// Over the detector's face, bilinear between knots.
SurfaceBasis bilinearBasis(i32 knots) {
  SurfaceBasis basis{4, {}, {}};
  for (i32 cell = 0; cell < PIXEL_CELLS; ++cell) {
    const f64 x = (cell % PIXEL_SIDE + 0.5) * (knots - 1) / PIXEL_SIDE, s = x - std::floor(x);
    const f64 y = (cell / PIXEL_SIDE + 0.5) * (knots - 1) / PIXEL_SIDE, t = y - std::floor(y);
    for (const i32 step : {0, 1, knots, knots + 1}) basis.parameters.push_back(u16(i32(y) * knots + i32(x) + step));
    basis.values.insert(basis.values.end(), {(1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t});
  }
  return basis;
}

}  // namespace

ScaleTerm::ScaleTerm(const calls::ScalePart& part, Index tableCells, Index first) : first(first), part_(part) {
  if (part.shape == "curve") {
    cells = size = Index(part.points);
  } else if (part.shape == "harmonics") {
    static const auto harmonics = std::make_shared<const SurfaceBasis>(harmonicBasis());
    basis_ = harmonics;
    cells = DIRECTION_CELLS;
    size = HARMONICS;
  } else {
    const i32 knots = i32(inRange(part.points, 2, PIXEL_SIDE));
    basis_ = std::make_shared<const SurfaceBasis>(bilinearBasis(knots));
    cells = PIXEL_CELLS;
    size = knots * knots;
  }
  offset = Index(inRange(part.offset, 0, tableCells - cells));
}

void ScaleTerm::expand(const f64* parameters, f64* table) const {
  if (!basis_) return void(std::copy_n(parameters + first, size, table + offset));
  const auto& [width, which, values] = *basis_;
  for (Index cell = 0; cell < cells; ++cell) {
    f64 sum = 0;
    for (Index at = cell * width; at < (cell + 1) * width; ++at) sum += values[at] * parameters[first + which[at]];
    table[offset + cell] = sum;
  }
}

void ScaleTerm::collect(const f64* table, f64* parameters) const {
  if (!basis_) return void(std::copy_n(table + offset, size, parameters + first));
  const auto& [width, which, values] = *basis_;
  std::fill_n(parameters + first, size, 0.0);
  for (Index cell = 0; cell < cells; ++cell) {
    const f64 amount = table[offset + cell];
    if (amount == 0) continue;
    for (Index at = cell * width; at < (cell + 1) * width; ++at) parameters[first + which[at]] += values[at] * amount;
  }
}

std::pair<BandMatrix, BandMatrix> ScaleTerm::matrices(const f64* weights) const {
  auto both = basis_ ? surfaceMatrices(weights + offset) : curveMatrices(weights + offset);
  both.second.factorise();
  return both;
}

// Whittaker's smoother: a restraint on second differences, as strong as the data over `width` frames.
std::pair<BandMatrix, BandMatrix> ScaleTerm::curveMatrices(const f64* weights) const {
  f64 total = 0;
  for (Index i = 0; i < size; ++i) total += weights[i];
  const f64 squared = lesser(square(part_.width), 1e6);
  BandMatrix restraint(size, 2);
  restraint.restrain({1, -2, 1}, total / f64(size) * squared * squared);
  restraint.restrain({1, -1}, 1 / square(part_.drift));
  restraint.restrain({1}, 1 / (square(part_.level) * f64(size)));
  BandMatrix normal = restraint;
  for (Index i = 0; i < size; ++i) normal.at(i, i) += weights[i];
  return {restraint, normal};
}

// The normal matrix only guides the steps, so among the harmonics one cell stands in for a square of four.
std::pair<BandMatrix, BandMatrix> ScaleTerm::surfaceMatrices(const f64* weights) const {
  const auto& [width, which, values] = *basis_;
  const bool isHarmonic = part_.shape == "harmonics";
  BandMatrix restraint(size, which[width - 1] - which[0]);
  for (Index i = 0; i < size; ++i) {
    const f64 order = isHarmonic ? std::floor(std::sqrt(f64(i + 1))) : 1;
    restraint.at(i, i) = 1 / square(part_.level / order);
  }
  std::vector<f64> pooled(cells);
  for (Index cell = 0; cell < cells; ++cell)
    pooled[isHarmonic ? cell & ~Index(DIRECTION_SIDE + 1) : cell] += weights[cell];
  BandMatrix normal = restraint;
  for (Index cell = 0; cell < cells; ++cell) {
    if (!(pooled[cell] > 0)) continue;
    for (Index i = cell * width; i < (cell + 1) * width; ++i)
      for (Index j = cell * width; j <= i; ++j) normal.at(which[i], which[j]) += pooled[cell] * values[i] * values[j];
  }
  return {restraint, normal};
}

}  // namespace isobit::merging
