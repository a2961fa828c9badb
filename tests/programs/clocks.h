/* For programs that measure themselves. */
#include <time.h>

/* A function that keeps its name, and of which no copy is made. */
#define KEEP __attribute__((noipa))

static inline long wall_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline double cpu(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

/* Busy work for `ms` of CPU time, which may be a fraction. Returns how long it really took. */
KEEP __attribute__((unused)) static double burn(double ms) {
    double start = cpu(CLOCK_THREAD_CPUTIME_ID), spent;
    while ((spent = cpu(CLOCK_THREAD_CPUTIME_ID) - start) < ms)
        for (volatile int i = 0; i < 20000; i++) {}
    return spent;
}
