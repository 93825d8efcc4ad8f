// Preloaded into a llama-bench, this reports each graph on stderr: when it began and ended, and the
// process's private bytes. One pass then times both a long prompt and the tokens after it.
//
// With SKIPPED_GRAPHS="FIRST COUNT", those graphs are not computed. Their tokens still fill the KV
// cache, with zeros, so a benchmark reaches any depth at once.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static long PrivateBytes(void) {
  long resident = 0;
  long shared = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  if (file == NULL || fscanf(file, "%*d %ld %ld", &resident, &shared) != 2) abort();
  fclose(file);
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

// With only CPU backends, this returns when the graph is done.
int ggml_backend_sched_graph_compute_async(void* scheduler, void* graph) {
  static int graphs = 0;
  int (*compute)(void*, void*) = dlsym(RTLD_NEXT, __func__);
  int first = 0;
  int count = 0;
  const char* skipped = getenv("SKIPPED_GRAPHS");
  if (skipped != NULL && sscanf(skipped, "%d %d", &first, &count) != 2) abort();
  const int index = graphs++;
  const double start = Now();
  const int status = index >= first && index < first + count ? 0 : compute(scheduler, graph);
  const double end = Now();
  fprintf(stderr, "graph_timer: %.6f %.6f %ld\n", start, end, PrivateBytes());
  return status;
}
