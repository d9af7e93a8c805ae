// Comes after an instrument's C, in place of McStas's main program. ts/neutrons/compiled/run/machine.ts calls these.

// The events that a Monitor_nD holds before it sets its limits or writes its list. McStas's 10 million would fill a
// WebAssembly memory with a few monitors.
#define ISOBIT_EVENT_BUFFER 1000000
// The purposes of the random streams.
enum { ISOBIT_FOR_RAY, ISOBIT_FOR_SAVE };

ISOBIT_IMPORT("detector")
void isobit_take_detector(int author, const char* const* texts, const double* numbers, const double* counts,
                          const double* values, const double* errors);

static MCDETECTOR isobit_detector(MCDETECTOR made) {
  const char* const texts[] = {made.component, made.filename, made.title, made.xlabel,
                               made.ylabel,    made.xvar,     made.yvar};
  const double numbers[] = {
      made.rank,  made.m,     made.n * made.p, made.istransposed, !!strcasestr(made.format, "list"),
      made.xmin,  made.xmax,  made.ymin,       made.ymax,         made.intensity,
      made.error, made.events};
  const int author = isobit_own.ray.component ? isobit_own.ray.component : isobit_author;
  isobit_take_detector(author, texts, numbers, made.p0, made.p1, made.p2);
  return made;
}

__attribute__((noinline, flatten)) static void isobit_change_frame(const Coords* position, Rotation rotation,
                                                                   int is_parallel) {
  _class_particle* const ray = &isobit_own.particle;
  if (is_parallel)
    ray->x += position->x, ray->y += position->y, ray->z += position->z;
  else
    mccoordschange(*position, rotation, ray);
}

__attribute__((noinline)) static void isobit_save_ray(void) {
  particle_restore(&isobit_own.saved, &isobit_own.particle);
}
__attribute__((noinline)) static void isobit_restore_ray(void) {
  particle_restore(&isobit_own.particle, &isobit_own.saved);
}

#ifdef INTEROFF_LIB_H
__attribute__((noinline)) static int isobit_off_intersect(double* in, double* out, Coords* normal_in,
                                                          Coords* normal_out, const double* motion, const void* shape) {
  return off_intersect(in, out, normal_in, normal_out, motion[0], motion[1], motion[2], motion[3], motion[4], motion[5],
                       motion[6], motion[7], motion[8], *(const off_struct*)shape);
}
#endif

#ifdef MONITOR_ND_LIB_H
__attribute__((noinline)) static void isobit_save_list(void* definitions, void* variables) {
  Monitor_nD_Save(definitions, variables);
}
#endif

void* ISOBIT_EXPORT(isobit_allocate)(size_t bytes) { return malloc(bytes); }

// Gives the number of rays, which INITIALIZE may have changed.
double ISOBIT_EXPORT(isobit_start)(int count, char** words, double seed, double rays) {
  setvbuf(stdout, NULL, _IONBF, 0);
  isobit_seed = seed;
  mcseed = 1;
  mcformat = "McCode";
  instrument_exe = words[0];
  MONND_BUFSIZ = ISOBIT_EVENT_BUFFER;
  mcset_ncount(rays);
  mcparseoptions(count, words);
  siminfo_init(NULL);
  init();
  isobit_author = 0;
  return mcget_ncount();
}

void ISOBIT_EXPORT(isobit_ray)(uint64_t number) {
  isobit_own.ray = (IsobitRay){number};
  isobit_own.particle = mcgenstate();
  isobit_own.particle._uid = number;
  isobit_start_stream(isobit_own.particle.randstate, number, ISOBIT_FOR_RAY);
  raytrace(&isobit_own.particle);
}

// One after another, each with the state that the one before it left, as McStas does.
void ISOBIT_EXPORT(isobit_trace)(double first, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) isobit_ray((uint64_t)first + i);
}

// Gives the first component that treats a ray otherwise than it did in isolation, or 0. Visits are in the rays' order.
int ISOBIT_EXPORT(isobit_replay)(const IsobitVisit* visits, uint32_t count) {
  for (const IsobitVisit* visit = visits; visit < visits + count; ++visit) {
    if (visit->number != isobit_own.ray.number) isobit_own.ray = (IsobitRay){visit->number};
    isobit_own.ray.component = visit->component;
    isobit_own.ray.squares[0] = isobit_own.ray.squares[1] = 0;
    isobit_own.particle = visit->particle;
    isobit_run_component(visit->component);
    if (isobit_particle_digest() != visit->digest_after) return visit->component;
  }
  return 0;
}

void ISOBIT_EXPORT(isobit_finish)(void) {
  isobit_own.ray = (IsobitRay){0};
  isobit_own.particle = mcgenstate();
  isobit_start_stream(isobit_own.particle.randstate, 0, ISOBIT_FOR_SAVE);
  finally();
}

// Sizes and addresses, in the order that machine.ts reads them.
uintptr_t ISOBIT_EXPORT(isobit_layout)(int which) {
  const uintptr_t values[] = {sizeof(IsobitOwn),
                              offsetof(IsobitOwn, saved),
                              sizeof(IsobitVisit),
                              (uintptr_t)&isobit_own.ray.component,
                              (uintptr_t)&isobit_author,
                              (uintptr_t)&isobit_is_isolated,
                              (uintptr_t)isobit_treatments,
                              (uintptr_t)isobit_copy_sums,
                              (uintptr_t)isobit_passed,
                              (uintptr_t)(instrument->_position_absolute + 1)};
  return values[which];
}

// Numbers that tell one fate of the last ray from another.
double ISOBIT_EXPORT(isobit_fate)(int which) {
  const _class_particle* const last = &isobit_own.particle;
  const double values[] = {last->randstate[0], last->_index, last->p, last->t, last->x, last->y, last->vz, last->sy};
  return values[which];
}
