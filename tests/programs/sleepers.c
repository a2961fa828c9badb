/* THREADS threads each sleep once for MS, beneath a buffer that they hardly touch. Prints the
 * nanoseconds that they lived, in all. Usage: sleepers THREADS MS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clocks.h"
#include "spin.h"

static long ms, lived;

FRAME static void nap(void) {
    volatile char line[16 << 10];
    line[0] = 0;
    usleep(1000 * ms + line[0]);
    AFTER_CALL();
}

FRAME static void *sleeper(void *unused) {
    long start = wall_ns();
    nap();
    __atomic_fetch_add(&lived, wall_ns() - start, __ATOMIC_RELAXED);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3) return 1;
    long count = atol(argv[1]);
    ms = atol(argv[2]);
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, sleeper, NULL)) return 1;
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
    printf("%ld\n", lived);
}
