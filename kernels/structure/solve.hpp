// The small linear systems of the fits that engines steer on the host.
#pragma once

#include <cmath>

#include "core/portable.hpp"

namespace isobit::structure {

// Replaces b with the x of A·x = b, by Cholesky's method on the leading n × n of A. False unless A is positive
// definite.
template <int N>
bool solvePositive(int n, f64 (&a)[N][N], f64 (&b)[N]) {
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j <= i; ++j) {
      for (int k = 0; k < j; ++k) a[i][j] -= a[i][k] * a[j][k];
      if (i == j && !(a[i][i] > 0)) return false;
      a[i][j] = i == j ? std::sqrt(a[i][i]) : a[i][j] / a[j][j];
    }
    for (int k = 0; k < i; ++k) b[i] -= a[i][k] * b[k];
    b[i] /= a[i][i];
  }
  for (int i = n - 1; i >= 0; --i) {
    for (int k = i + 1; k < n; ++k) b[i] -= a[k][i] * b[k];
    b[i] /= a[i][i];
  }
  return true;
}

// Where element (i, j) of a symmetric matrix lies in its packed lower triangle.
ISOBIT_HD constexpr int packed(int i, int j) { return i < j ? j * (j + 1) / 2 + i : i * (i + 1) / 2 + j; }

}  // namespace isobit::structure
