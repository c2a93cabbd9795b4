/* The mock drivers' objects, counters and ordered failures. */
#include "mock.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Object {
  struct Object* next;
  MockKind kind;
  int device;
  char* start;
  size_t bytes;
} Object;

typedef struct {
  char name[48];
  long long value;
  int error;
  int failures_left;
} Counter;

enum { most_counters = 128, alignment = 256 };
static const size_t capacity = (size_t)16 << 30;

_Atomic bool mock_is_busy;
void (*mock_on_source)(const char* source);
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Object* objects;
static Counter counters[most_counters];
static char breach[256];

static Counter* counter_of(const char* name) {
  Counter* counter = counters;
  while (counter->name[0] != '\0' && strcmp(counter->name, name) != 0) ++counter;
  snprintf(counter->name, sizeof counter->name, "%s", name);
  return counter;
}

int mock_enter(const char* function) {
  pthread_mutex_lock(&mutex);
  Counter* counter = counter_of(function);
  ++counter->value;
  const int error = counter->failures_left-- > 0 ? counter->error : 0;
  pthread_mutex_unlock(&mutex);
  return error;
}

bool mock_require(bool holds, const char* function, const char* rule) {
  pthread_mutex_lock(&mutex);
  if (!holds && breach[0] == '\0') snprintf(breach, sizeof breach, "%s needs %s", function, rule);
  pthread_mutex_unlock(&mutex);
  return holds;
}

void mock_note(const char* name, long long value) {
  pthread_mutex_lock(&mutex);
  counter_of(name)->value = value;
  pthread_mutex_unlock(&mutex);
}

void* mock_make(MockKind kind, int device, size_t bytes) {
  Object* object = bytes <= capacity ? calloc(1, sizeof(Object) + alignment + bytes) : NULL;
  if (object == NULL) return NULL;
  char* start = (char*)(object + 1);
  start += -(uintptr_t)start % alignment;
  pthread_mutex_lock(&mutex);
  *object = (Object){objects, kind, device, start, bytes};
  objects = object;
  pthread_mutex_unlock(&mutex);
  return start;
}

bool mock_destroy(MockKind kind, void* object) {
  pthread_mutex_lock(&mutex);
  Object** link = &objects;
  while (*link != NULL && ((*link)->kind != kind || (*link)->start != object))
    link = &(*link)->next;
  Object* found = *link;
  const bool is_alive = found != NULL;
  if (is_alive) *link = found->next;
  pthread_mutex_unlock(&mutex);
  free(found);
  return is_alive;
}

int mock_owner(MockKind kind, const void* address, size_t bytes) {
  int device = -1;
  pthread_mutex_lock(&mutex);
  for (const Object* object = objects; object != NULL && device < 0; object = object->next) {
    const size_t offset = (uintptr_t)address - (uintptr_t)object->start;
    if (object->kind == kind && offset < object->bytes && bytes <= object->bytes - offset) {
      device = object->device;
    }
  }
  pthread_mutex_unlock(&mutex);
  return device;
}

bool mock_is_stream_of(int device, const void* stream) {
  return stream == NULL || mock_owner(mock_stream, stream, 1) == device;
}

void mock_fail(const char* function, int error, int times) {
  pthread_mutex_lock(&mutex);
  Counter* counter = counter_of(function);
  counter->error = error;
  counter->failures_left = times;
  pthread_mutex_unlock(&mutex);
}

long long mock_read(const char* name) {
  pthread_mutex_lock(&mutex);
  const long long value = counter_of(name)->value;
  pthread_mutex_unlock(&mutex);
  return value;
}

int mock_live_objects(void) {
  int count = 0;
  pthread_mutex_lock(&mutex);
  for (const Object* object = objects; object != NULL; object = object->next) ++count;
  pthread_mutex_unlock(&mutex);
  return count;
}

const char* mock_breach(void) { return breach; }

void mock_reset(void) {
  memset(counters, 0, sizeof counters);
  breach[0] = '\0';
  mock_is_busy = false;
}
