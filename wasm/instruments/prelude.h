// Comes before an instrument's C. It gives it isobit's maths, files that live in memory, and a clock that stands still.
#define _GNU_SOURCE
#define NOSIGNALS 1
#include <math.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

// Under other names, the compiler cannot work these out ahead with the maths library of the machine that it runs on.
#define ISOBIT_PURE __attribute__((const)) double
ISOBIT_PURE isobit_exp(double), isobit_expm1(double), isobit_log(double), isobit_log1p(double), isobit_sin(double),
    isobit_cos(double), isobit_tan(double), isobit_asin(double), isobit_acos(double), isobit_atan(double),
    isobit_erf(double), isobit_erfc(double), isobit_cbrt(double), isobit_atan2(double, double),
    isobit_any_power(double, double);

// Components write small whole powers and roots with pow, which is slow.
static inline double isobit_pow(double base, double power) {
  if (power == 2) return base * base;
  if (power == 3) return base * base * base;
  if (power == 4) return (base * base) * (base * base);
  return power == 0.5 && base > 0 ? sqrt(base) : isobit_any_power(base, power);
}

#define exp isobit_exp
#define expm1 isobit_expm1
#define log isobit_log
#define log1p isobit_log1p
#define sin isobit_sin
#define cos isobit_cos
#define tan isobit_tan
#define asin isobit_asin
#define acos isobit_acos
#define atan isobit_atan
#define atan2 isobit_atan2
#define erf isobit_erf
#define erfc isobit_erfc
#define cbrt isobit_cbrt
#define pow isobit_pow

// A stream of random numbers in McStas's seven words of state. A SPLIT's copies share all but the first, which counts
// the draws, so each copy goes on where the one before it stopped.
static inline void isobit_start_stream(uint64_t* state, uint64_t item, uint32_t purpose) {
  state[0] = state[3] = state[4] = state[5] = state[6] = 0;
  state[1] = item;
  state[2] = purpose;
}

// 32 random bits, and then a 1, so that a uniform number is never 0 or 1.
static inline uint64_t isobit_random(uint64_t* state) {
  const uint64_t draw = state[0]++, block = draw / 4 + 1;
  if (state[5] != block) isobit_draw_block(state, state[5] = block);
  return state[3 + (draw & 2) / 2] >> (draw & 1) * 32 << 32 | 1u << 31;
}

#define fopen isobit_fopen
#define stat(name, status) isobit_stat(name, status)
#define remove(name) isobit_remove(name)
#define unlink(name) isobit_remove(name)
#define printf isobit_printf
#define fprintf isobit_fprintf
#define fflush(file) (isobit_is_isolated && (file) == stdout ? 0 : fflush(file))
#define system(command) isobit_system(command)
#define popen(command, mode) (isobit_system(command), (FILE*)NULL)
#define pclose(file) (-1)

static inline time_t isobit_time(time_t* now) { return now ? *now = 0 : 0; }
#define time(now) isobit_time(now)
#define clock() ((clock_t)0)
#define gettimeofday(now, zone) (*(now) = (struct timeval){0}, 0)
#define ctime(now) ((char*)"never\n")
#define localtime(now) (&(struct tm){0})
#define getpid() 1
#define getenv(name) ((char*)NULL)
