// Comes after McStas has defined its particle: the ray's own record, and what is put around components and their sums.
// The build defines ISOBIT_COMPONENTS, and ISOBIT_FIRST_SPLIT, the first component that sees copies of a ray.

// A ray as it reached a component that the host will run again.
typedef struct {
  uint64_t number;
  uint64_t digest_after;
  uint64_t component;
  _class_particle particle;
} IsobitVisit;

// The weight that the ray's earlier copies have added at a place.
typedef struct {
  const double* place;
  double weight;
} IsobitRemembered;

enum { ISOBIT_BINS, ISOBIT_TOTALS, ISOBIT_SLOTS = 64, ISOBIT_MOST_REMEMBERED = 48 };
// A monitor that adds more in one visit is emptying a buffer of other rays.
enum { ISOBIT_MOST_SQUARES = 32 };

typedef struct {
  IsobitRay ray;
  _class_particle particle;
  // The ray as it reached the component, in a long instrument.
  _class_particle saved;
  IsobitVisit visit;
  IsobitRemembered remembered[2][ISOBIT_SLOTS];
} IsobitOwn;

// At a fixed address, the compiler needs no pointer to the particle, and its stores are seen to be the ray's own.
#define isobit_own (*(IsobitOwn*)ISOBIT_OWN)

// How each component is treated in isolation, if not plainly. Only a card defers rays.
enum { ISOBIT_REPLAYED = 1, ISOBIT_DEFERRED };
uint8_t isobit_treatments[ISOBIT_COMPONENTS + 1];
// For each component, over the launched rays, each with all its copies: the sums of the weight and of its square. The
// first pair is from its single sums, and the second from its bins.
double isobit_copy_sums[ISOBIT_COMPONENTS + 1][2][2];
// The rays that leave each component: their count, weight and squared weight.
double isobit_passed[ISOBIT_COMPONENTS + 1][3];

#define ISOBIT_KIND(place)                  \
  _Generic((place), double                  \
           : ISOBIT_F64, float              \
           : ISOBIT_F32, int                \
           : ISOBIT_I32, unsigned           \
           : ISOBIT_I32, long               \
           : ISOBIT_I32, unsigned long      \
           : ISOBIT_I32, long long          \
           : ISOBIT_I64, unsigned long long \
           : ISOBIT_I64, default            \
           : ISOBIT_OTHER)

// `place += amount`. In isolation the amount goes to an exact sum instead, which is added to the place at the end.
#define ISOBIT_ADD(place, amount)                                                                                \
  do {                                                                                                           \
    __typeof__(place)* isobit_place = &(place);                                                                  \
    const __auto_type isobit_amount = +(amount);                                                                 \
    if (ISOBIT_KIND(place) == ISOBIT_OTHER || (uintptr_t)isobit_place < ISOBIT_STACK_TOP || !isobit_is_isolated) \
      *isobit_place += isobit_amount;                                                                            \
    else if (!isobit_own.ray.is_replayed)                                                                        \
      isolation_add(isobit_place, ISOBIT_KIND(place), (double)(__typeof__(place))isobit_amount);                 \
  } while (0)

// How much the square of a ray's summed weight at a place grows with one more copy. Only its first places are
// remembered, so the result does not depend on their addresses, which differ between compilers.
static double isobit_growth_of_square(int table, const double* place, double weight) {
  const uint64_t used = isobit_own.ray.remembered[table];
  uint32_t slot = (uintptr_t)place * 0x9E3779B1u >> 26;
  while ((used >> slot & 1) && isobit_own.remembered[table][slot].place != place) slot = (slot + 1) % ISOBIT_SLOTS;
  const int is_new = !(used >> slot & 1);
  if (is_new && __builtin_popcountll(used) == ISOBIT_MOST_REMEMBERED) return weight * weight;
  const double before = is_new ? 0 : isobit_own.remembered[table][slot].weight;
  isobit_own.ray.remembered[table] |= (uint64_t)1 << slot;
  isobit_own.remembered[table][slot] = (IsobitRemembered){place, before + weight};
  return weight * (weight + 2 * before);
}

// The copies of a ray are not independent, so a sum of squared weights takes them together.
__attribute__((noinline)) static double isobit_square_of_copies(const double* place, int is_bin, double square) {
  const double weight = sqrt(square);
  const uint32_t component = isobit_own.ray.component;
  if (isobit_own.ray.squares[is_bin] == ISOBIT_MOST_SQUARES) return square;
  if (isobit_own.ray.squares[is_bin]++ == 0) {
    double* const sums = isobit_copy_sums[component][is_bin];
    ISOBIT_ADD(sums[0], weight);
    ISOBIT_ADD(sums[1], isobit_growth_of_square(ISOBIT_TOTALS, sums, weight));
  }
  return isobit_growth_of_square(ISOBIT_BINS, place, weight);
}

#define ISOBIT_ADD_SQUARE(place, is_bin, amount)                                                     \
  do {                                                                                               \
    __typeof__(place)* isobit_square_place = &(place);                                               \
    double isobit_square = (amount);                                                                 \
    if (ISOBIT_FIRST_SPLIT <= ISOBIT_COMPONENTS && isobit_own.ray.component >= ISOBIT_FIRST_SPLIT && \
        isobit_square > 0)                                                                           \
      isobit_square = isobit_square_of_copies((double*)isobit_square_place, is_bin, isobit_square);  \
    ISOBIT_ADD(*isobit_square_place, isobit_square);                                                 \
  } while (0)

// Backends differ in the bits of a NaN, so all of those count alike.
static uint64_t isobit_particle_digest(void) {
  uint64_t digest = 0;
  for (size_t i = 0; i < sizeof(_class_particle) / 8; ++i) {
    const uint64_t word = ((const uint64_t*)&isobit_own.particle)[i];
    digest = (digest ^ digest >> 29 ^ (word << 1 > (uint64_t)0x7ff << 53 ? 0 : word)) * 0x9E3779B97F4A7C15u;
  }
  return digest;
}

__attribute__((noinline)) static void isobit_begin_visit(void) {
  if (isobit_treatments[isobit_own.ray.component] == ISOBIT_DEFERRED) isolation_defer();
  isobit_own.ray.is_replayed = 1;
  isobit_own.visit.particle = isobit_own.particle;
}

__attribute__((noinline)) static void isobit_end_visit(void) {
  isobit_own.ray.is_replayed = 0;
  isobit_own.visit.number = isobit_own.ray.number;
  isobit_own.visit.component = isobit_own.ray.component;
  isobit_own.visit.digest_after = isobit_particle_digest();
  isolation_record(&isobit_own.visit, sizeof(IsobitVisit));
}

#define ISOBIT_VISIT(index, trace)                                                              \
  do {                                                                                          \
    isobit_own.ray.component = index;                                                           \
    if (index >= ISOBIT_FIRST_SPLIT) isobit_own.ray.squares[0] = isobit_own.ray.squares[1] = 0; \
    if (isobit_treatments[index]) isobit_begin_visit();                                         \
    trace;                                                                                      \
    if (isobit_own.ray.is_replayed) isobit_end_visit();                                         \
  } while (0)

__attribute__((noinline)) static void isobit_count_passing(int index) {
  const double weight = isobit_own.particle.p;
  ISOBIT_ADD(isobit_passed[index][0], 1);
  ISOBIT_ADD(isobit_passed[index][1], weight);
  ISOBIT_ADD(isobit_passed[index][2], weight * weight);
}

// The steps between components, for a long instrument. Written out for each, they would make one function that takes
// minutes to compile.
static void isobit_change_frame(const Coords* position, Rotation rotation, int is_parallel);
static void isobit_save_ray(void);
static void isobit_restore_ray(void);

// These two calls need tens of kilobytes of stack, which a card lacks. Made from functions of their own (driver.h),
// they cost only the rays that make them.
static int isobit_off_intersect(double* in, double* out, Coords* normal_in, Coords* normal_out, const double* motion,
                                const void* shape);
static void isobit_save_list(void* definitions, void* variables);
#define ISOBIT_OFF_INTERSECT(in, out, normal_in, normal_out, x, y, z, vx, vy, vz, ax, ay, az, shape) \
  isobit_off_intersect(in, out, normal_in, normal_out, (double[]){x, y, z, vx, vy, vz, ax, ay, az}, &(shape))
