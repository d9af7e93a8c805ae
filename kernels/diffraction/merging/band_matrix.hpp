// Symmetric positive definite band matrices, on the host: the restraints and preconditioners of the scale model.
#pragma once

#include <cmath>
#include <vector>

#include "core/portable.hpp"

namespace isobit::merging {

class BandMatrix {
 public:
  // Elements further than `band` from the diagonal are zero.
  BandMatrix(Index size, Index band) : size_(size), band_(band), lower_(size * (band + 1)) {}

  // For j ≤ i. Its mirror image changes with it.
  f64& at(Index i, Index j) { return lower_[(i + 1) * band_ + j]; }
  f64 at(Index i, Index j) const { return lower_[(i + 1) * band_ + j]; }

  // Adds weight·(Σ stencil[k]·x[i + k])² for every i.
  void restrain(const std::vector<f64>& stencil, f64 weight) {
    const Index length = Index(stencil.size());
    for (Index i = 0; i + length <= size_; ++i)
      for (Index j = 0; j < length; ++j)
        for (Index k = 0; k <= j; ++k) at(i + j, i + k) += weight * stencil[j] * stencil[k];
  }

  // Adds the product with x to `product`.
  void multiply(const f64* x, f64* product) const {
    for (Index i = 0; i < size_; ++i) {
      product[i] += at(i, i) * x[i];
      for (Index j = firstIn(i); j < i; ++j) {
        product[i] += at(i, j) * x[j];
        product[j] += at(i, j) * x[i];
      }
    }
  }

  // Replaces the matrix with its Cholesky factor.
  void factorise() {
    for (Index i = 0; i < size_; ++i) {
      const f64 diagonal = at(i, i);
      for (Index j = firstIn(i); j <= i; ++j) {
        f64 sum = at(i, j);
        for (Index k = firstIn(i); k < j; ++k) sum -= at(i, k) * at(j, k);
        // Rounding can take the last pivot of a stiff matrix below zero.
        at(i, j) = j < i ? sum / at(j, j) : std::sqrt(greater(sum, 1e-15 * diagonal));
      }
    }
  }

  // In place, with a matrix that has been factorised.
  void solve(f64* x) const {
    for (Index i = 0; i < size_; ++i) {
      for (Index j = firstIn(i); j < i; ++j) x[i] -= at(i, j) * x[j];
      x[i] /= at(i, i);
    }
    for (Index i = size_ - 1; i >= 0; --i) {
      x[i] /= at(i, i);
      for (Index j = firstIn(i); j < i; ++j) x[j] -= at(i, j) * x[i];
    }
  }

 private:
  Index firstIn(Index row) const { return greater<Index>(0, row - band_); }

  Index size_, band_;
  std::vector<f64> lower_;
};

}  // namespace isobit::merging
