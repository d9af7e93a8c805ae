// An instrument's files. Inputs are copied in whole, if the host allows them. Outputs stay in memory until the end, so
// the memory is the whole state of a run, and nothing here touches a disk.
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

extern "C" {
// -1 if there is no such file, or it may not be read.
ISOBIT_IMPORT("inputSize") int inputSize(const char* name);
ISOBIT_IMPORT("readInput") void readInput(const char* name, char* bytes);
ISOBIT_IMPORT("output") void takeOutput(int author, const char* name, const char* bytes, size_t size);
ISOBIT_IMPORT("refuseProgram") void refuseProgram(const char* command);
int isobit_author;
}

namespace {

struct File {
  // Only outputs have one.
  char* name;
  char* bytes;
  size_t size, capacity;
  int author;
  File* next;
};

struct Cursor {
  File* file;
  size_t position;
  bool appends;
};

File* outputs;

const char* withoutLeadingDots(const char* name) {
  while (strncmp(name, "./", 2) == 0) name += 1 + strspn(name + 1, "/");
  return name;
}

// The link that points to the output of this name, or else the list's last.
File** linkTo(const char* name) {
  File** link = &outputs;
  while (*link && strcmp((*link)->name, withoutLeadingDots(name)) != 0) link = &(*link)->next;
  return link;
}

File* newFile(size_t size) {
  File* const file = static_cast<File*>(calloc(1, sizeof(File)));
  if (file && (file->bytes = static_cast<char*>(malloc(size + 1)))) file->size = file->capacity = size;
  return file && file->bytes ? file : nullptr;
}

File* input(const char* name) {
  const int size = inputSize(name);
  File* const file = size < 0 ? nullptr : newFile(size);
  if (file) readInput(name, file->bytes);
  return file;
}

File* newOutput(const char* name) {
  File* const file = newFile(0);
  if (!file) return nullptr;
  const uint32_t tracing = reinterpret_cast<IsobitRay*>(ISOBIT_OWN)->component;
  file->name = strdup(withoutLeadingDots(name));
  file->author = tracing ? tracing : isobit_author;
  return *linkTo(name) = file;
}

ssize_t readFrom(void* cookie, char* into, size_t wanted) {
  Cursor& cursor = *static_cast<Cursor*>(cookie);
  const size_t left = cursor.position < cursor.file->size ? cursor.file->size - cursor.position : 0;
  const size_t count = wanted < left ? wanted : left;
  memcpy(into, cursor.file->bytes + cursor.position, count);
  cursor.position += count;
  return count;
}

ssize_t writeTo(void* cookie, const char* from, size_t count) {
  Cursor& cursor = *static_cast<Cursor*>(cookie);
  File& file = *cursor.file;
  if (cursor.appends) cursor.position = file.size;
  const size_t end = cursor.position + count;
  if (end > file.capacity) {
    file.capacity = end + end / 2;
    // A short file would pass for a result.
    if (end > INT32_MAX || !(file.bytes = static_cast<char*>(realloc(file.bytes, file.capacity)))) abort();
  }
  if (cursor.position > file.size) memset(file.bytes + file.size, 0, cursor.position - file.size);
  memcpy(file.bytes + cursor.position, from, count);
  cursor.position = end;
  if (end > file.size) file.size = end;
  return count;
}

int seekIn(void* cookie, off_t* offset, int whence) {
  Cursor& cursor = *static_cast<Cursor*>(cookie);
  const off_t to = *offset + (whence == SEEK_CUR ? cursor.position : whence == SEEK_END ? cursor.file->size : 0);
  if (to < 0 || to > INT32_MAX) return -1;
  *offset = cursor.position = to;
  return 0;
}

int closeFile(void* cookie) {
  File* const file = static_cast<Cursor*>(cookie)->file;
  if (!file->name) free(file->bytes), free(file);
  free(cookie);
  return 0;
}

// In isolation nothing is printed, as rays have no order there.
int print(FILE* file, const char* format, va_list values) {
  return isobit_is_isolated && (file == stdout || file == stderr) ? 1 : vfprintf(file, format, values);
}

}  // namespace

FILE* isobit_fopen(const char* name, const char* mode) {
  File* file = name ? *linkTo(name) : nullptr;
  if (name && !file) file = mode[0] == 'r' ? input(name) : newOutput(name);
  Cursor* const cursor = file ? static_cast<Cursor*>(malloc(sizeof(Cursor))) : nullptr;
  if (!cursor) return errno = ENOENT, nullptr;
  if (mode[0] == 'w') file->size = 0;
  *cursor = {file, 0, mode[0] == 'a'};
  return fopencookie(cursor, mode, {readFrom, writeTo, seekIn, closeFile});
}

int isobit_stat(const char* name, struct stat* status) {
  const File* const output = *linkTo(name);
  *status = {};
  status->st_mode = S_IFREG | 0644;
  status->st_size = output ? int(output->size) : inputSize(name);
  return status->st_size < 0 ? (errno = ENOENT, -1) : 0;
}

int isobit_remove(const char* name) {
  File** const link = linkTo(name);
  if (!*link) return errno = ENOENT, -1;
  *link = (*link)->next;
  return 0;
}

int isobit_printf(const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int count = print(stdout, format, values);
  va_end(values);
  return count;
}

int isobit_fprintf(FILE* file, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int count = print(file, format, values);
  va_end(values);
  return count;
}

int isobit_system(const char* command) {
  if (!command) return 0;
  refuseProgram(command);
  return -1;
}

void ISOBIT_EXPORT(isobit_hand_over_files)() {
  fflush(nullptr);
  for (const File* file = outputs; file; file = file->next)
    takeOutput(file->author, file->name, file->bytes, file->size);
}
