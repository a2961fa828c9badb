/* A process to attach to. It starts THREADS threads, and prints the id of the first, "busy".
 * For each byte of input, "busy" takes 1000 page faults in `in_busy` and every other thread 20 in
 * `in_others`; then a line is printed. It ends with its input.
 * Usage: crowd THREADS */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "touch.h"

static pthread_barrier_t barrier;
static pid_t busy;

__attribute__((noinline)) void in_busy(void) { touch(1000); __asm__ volatile(""); }
__attribute__((noinline)) void in_others(void) { touch(20); __asm__ volatile(""); }

static void *serve(void *is_busy) {
    if (is_busy) busy = gettid(), pthread_setname_np(pthread_self(), "busy");
    for (;;) {
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        is_busy ? in_busy() : in_others();
    }
    return 0;
}

int main(int argc, char **argv) {
    long threads = atol(argv[argc - 1]);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&barrier, 0, threads + 1);
    for (long i = 0; i < threads; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &small, serve, (void *)(long)(i == 0))) return 1;
    }
    for (;;) {
        pthread_barrier_wait(&barrier);
        printf("%d\n", busy);
        fflush(stdout);
        if (getchar() == EOF) return 0;
        pthread_barrier_wait(&barrier);
    }
}
