// FFTW's two codelets of one RADIX. Included once for each, by lines.cpp.
// The formatter cannot close a namespace that a macro names.
// clang-format off
namespace JOIN(radix, RADIX) {
namespace plain {
#include QUOTED(JOIN(n1_, RADIX).c)
}
namespace twiddled {
#include QUOTED(JOIN(t1_, RADIX).c)
}
constexpr Radix codelets{RADIX, plain::JOIN(n1_, RADIX), twiddled::JOIN(t1_, RADIX)};
}
#undef RADIX
