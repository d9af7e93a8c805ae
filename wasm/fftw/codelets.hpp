// FFTW's two codelets of one RADIX. Included once for each, by lines.cpp.
namespace JOIN(radix, RADIX) {
  namespace plain {
#include QUOTED(JOIN(n1_, RADIX).c)
  }
  namespace twiddled {
#include QUOTED(JOIN(t1_, RADIX).c)
  }
  constexpr Radix codelets{RADIX, plain::JOIN(n1_, RADIX), twiddled::JOIN(t1_, RADIX)};
}  // namespace )
#undef RADIX
