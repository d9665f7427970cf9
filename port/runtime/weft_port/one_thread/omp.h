// OpenMP's functions for teams of one thread; see openmp.cmake. C files include this too.
#pragma once

#include <sys/time.h>

static inline int omp_get_num_procs(void) { return 1; }
static inline int omp_get_max_threads(void) { return 1; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_thread_num(void) { return 0; }
static inline int omp_in_parallel(void) { return 0; }
static inline void omp_set_num_threads(int wanted) { (void)wanted; }
static inline void omp_set_dynamic(int is_dynamic) { (void)is_dynamic; }

static inline double omp_get_wtime(void) {
  struct timeval now;
  gettimeofday(&now, 0);
  return (double)now.tv_sec + (double)now.tv_usec * 1e-6;
}
