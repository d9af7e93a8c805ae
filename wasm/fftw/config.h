/* FFTW's configuration for WebAssembly: single precision, 128-bit vectors, no timer. */
#define FFTW_SINGLE 1
#define HAVE_GENERIC_SIMD128 1
#define DISABLE_FORTRAN 1
#define PACKAGE "fftw"
#define PACKAGE_VERSION "3.3.10"
#define VERSION PACKAGE_VERSION
#define FFTW_CC "emcc"
#define CODELET_OPTIM ""
#define HAVE_ABORT 1
#define HAVE_ALLOCA 1
#define HAVE_ALLOCA_H 1
#define HAVE_INTTYPES_H 1
#define HAVE_ISNAN 1
#define HAVE_SNPRINTF 1
#define HAVE_STDINT_H 1
#define HAVE_STRING_H 1
#define HAVE_SYS_TYPES_H 1
#define HAVE_UINTPTR_T 1
#define SIZEOF_INT 4
#define SIZEOF_UNSIGNED_INT 4
#define SIZEOF_LONG 4
#define SIZEOF_UNSIGNED_LONG 4
#define SIZEOF_PTRDIFF_T 4
#define SIZEOF_SIZE_T 4
#define SIZEOF_VOID_P 4
#define WITH_OUR_MALLOC 1

/* Twiddle factors come from our own functions, so the bits do not depend on Emscripten's libm.
   Plans allocate while they run on workers, so allocation takes a lock. Both are in hooks.cpp. */
#define sin isobit_fftw_sin
#define cos isobit_fftw_cos
#define malloc isobit_fftw_malloc
#define free isobit_fftw_free
