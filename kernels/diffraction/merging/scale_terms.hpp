// The parts of ln G, on the host. Kernels see only a table, with a cell for each frame, direction or patch of the
// detector. A term says how its parameters fill its part of the table, and what restrains them.
#pragma once

#include <algorithm>
#include <memory>

#include "diffraction/merging/band_matrix.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {

// In each cell, the same number of functions are not zero.
struct SurfaceBasis {
  Index width;
  // Cell by cell: their parameters in rising order, and their values.
  std::vector<u16> parameters;
  std::vector<f64> values;
};

class ScaleTerm {
 public:
  // Of its cells in the table, and of its parameters among all.
  Index offset, cells, first, size;

  ScaleTerm(const calls::ScalePart& part, Index tableCells, Index first);

  // Each takes the whole table, and all the parameters.
  void expand(const f64* parameters, f64* table) const;
  // The transpose of `expand`.
  void collect(const f64* table, f64* parameters) const;

  // From the data's weight in each cell of the table: the restraint, and the factor of that plus the data's own normal
  // matrix.
  std::pair<BandMatrix, BandMatrix> matrices(const f64* weights) const;

 private:
  std::pair<BandMatrix, BandMatrix> curveMatrices(const f64* weights) const;
  std::pair<BandMatrix, BandMatrix> surfaceMatrices(const f64* weights) const;

  const calls::ScalePart& part_;
  // None for a curve, which has a parameter for each cell.
  std::shared_ptr<const SurfaceBasis> basis_;
};

}  // namespace isobit::merging
