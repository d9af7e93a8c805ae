// What an instrument's C shares with the C++ beside it. docs/compiled-instruments.md describes the whole.
//
// The build defines ISOBIT_STACK_TOP and ISOBIT_OWN. All memory below the first belongs to the ray being traced: the
// stack, and at the second, the ray's own record. All memory above it is shared among rays.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ISOBIT_IMPORT(name) __attribute__((import_module("isobit"), import_name(name)))
#define ISOBIT_EXPORT(name) __attribute__((export_name(#name), noinline)) name

// The start of the ray's own record.
typedef struct {
  uint64_t number;
  // Counted from 1, as McStas does.
  uint32_t component;
  // Set in a component that the host will run again, and whose sums are left to it.
  uint8_t is_replayed;
  // For the errors of copies (ray.h): the squares that this visit has added, and which remembered weights are in use.
  uint8_t squares[2];
  uint64_t remembered[2];
} IsobitRay;

// Set where rays are traced in isolation, each from the same state of the shared memory.
extern int isobit_is_isolated;
// The component whose INITIALIZE, SAVE or FINALLY is running.
extern int isobit_author;
extern uint64_t isobit_seed;

// driver.h
void isobit_ray(uint64_t number);

// isolation.cpp. A card has its own versions of these.
enum { ISOBIT_F64, ISOBIT_F32, ISOBIT_I32, ISOBIT_I64, ISOBIT_OTHER };
void isolation_add(void* place, int kind, double amount);
void isolation_record(const void* visit, uint32_t bytes);
void isolation_defer(void);

// maths.cpp. Fills state[3] and state[4] with a block of the stream that state[1] and state[2] name.
void isobit_draw_block(uint64_t* state, uint64_t block);

// files.cpp
FILE* isobit_fopen(const char* name, const char* mode);
int isobit_stat(const char* name, struct stat* status);
int isobit_remove(const char* name);
int isobit_printf(const char* format, ...);
int isobit_fprintf(FILE* file, const char* format, ...);
int isobit_system(const char* command);
void isobit_hand_over_files(void);

#ifdef __cplusplus
}
#endif
