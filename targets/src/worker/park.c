// Preloaded into a compiler. When the compiler opens the file that DIVERGE_PARK_AT names, it stops there, and a copy of
// it carries on for each byte that arrives on standard input. The answers go the same way: a zero for having stopped,
// and then the wait status of each copy.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char *park_at;

// The output file, which clang creates before it reads anything. Each copy needs one of its own.
static char *output_path;
static int output_descriptor;

__attribute__((constructor)) static void read_environment(void) {
  const char *name = getenv("DIVERGE_PARK_AT");
  park_at = name ? strdup(name) : NULL;
  // The programs that the compiler starts are to run as they are.
  unsetenv("DIVERGE_PARK_AT");
  unsetenv("LD_PRELOAD");
}

static int open_file(const char *path, int flags, mode_t mode) {
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static void reopen(int descriptor, const char *path, int flags) {
  int opened = open_file(path, flags, 0666);
  dup2(opened, descriptor);
  close(opened);
}

// Returns only in a copy.
static void park(void) {
  int status = 0;
  char request;
  while (write(STDIN_FILENO, &status, sizeof status) == sizeof status && read(STDIN_FILENO, &request, 1) == 1) {
    pid_t copy = fork();
    if (copy == 0) {
      reopen(STDIN_FILENO, "/dev/null", O_RDONLY);
      if (output_path) reopen(output_descriptor, output_path, O_RDWR | O_CREAT | O_TRUNC);
      return;
    }
    if (copy < 0 || waitpid(copy, &status, 0) != copy) break;
  }
  _exit(0);
}

static void park_if_due(const char *path) {
  if (park_at && strcmp(basename(path), park_at) == 0) {
    park_at = NULL;
    park();
  }
}

// The C library does not call `open` through its symbol.
FILE *fopen(const char *path, const char *mode) {
  park_if_due(path);
  FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
  return next(path, mode);
}

FILE *fopen64(const char *path, const char *mode) __attribute__((alias("fopen")));

int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  va_end(rest);

  park_if_due(path);
  int descriptor = open_file(path, flags, mode);
  if (park_at && (flags & O_CREAT) && descriptor >= 0) {
    output_path = strdup(path);
    output_descriptor = descriptor;
  }
  return descriptor;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
