// Runs a GPU kernel on the host, with a thread for each invocation of a workgroup.
// Usage: host SIZE_X SIZE_Y SIZE_Z COUNT_X BUFFER...; each buffer is a file, which is changed in place.

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BUFFERS = 6, MOST_THREADS = 64 };

void kernel_main(void *, void *, void *, void *, void *, void *);

static void *buffers[MOST_BUFFERS];
static unsigned size[3], count, group;
static _Thread_local unsigned local;
static pthread_barrier_t everyone;

// The test gives the intrinsics these names.
unsigned local_x(void) { return local % size[0]; }
unsigned local_y(void) { return local / size[0] % size[1]; }
unsigned local_z(void) { return local / size[0] / size[1]; }
unsigned group_x(void) { return group; }
unsigned count_x(void) { return count; }
unsigned zero(void) { return 0; }
unsigned one(void) { return 1; }
void barrier(void) { pthread_barrier_wait(&everyone); }
// A subgroup has one lane.
unsigned first_argument(unsigned value) { return value; }
unsigned second_argument(unsigned mask, unsigned value) { return value; }

static void *invoke(void *index) {
  local = (size_t)index;
  kernel_main(buffers[0], buffers[1], buffers[2], buffers[3], buffers[4], buffers[5]);
  return NULL;
}

int main(int argc, char **argv) {
  for (int axis = 0; axis < 3; axis++) size[axis] = atoi(argv[1 + axis]);
  count = atoi(argv[4]);
  size_t invocations = size[0] * size[1] * size[2];
  if (argc - 5 > MOST_BUFFERS || invocations > MOST_THREADS) return 2;
  for (int index = 5; index < argc; index++) {
    int file = open(argv[index], O_RDWR);
    buffers[index - 5] = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  pthread_barrier_init(&everyone, NULL, invocations);
  for (group = 0; group < count; group++) {
    pthread_t threads[MOST_THREADS];
    for (size_t index = 0; index < invocations; index++) pthread_create(&threads[index], NULL, invoke, (void *)index);
    for (size_t index = 0; index < invocations; index++) pthread_join(threads[index], NULL);
  }
}
