/* Works for 200 ms and naps for 500, while a second thread waits for ever. Prints the nap's length. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static long wall_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

FRAME static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

FRAME static void work(void) { spin(200); }

FRAME static void nap(void) {
    usleep(500000);
    AFTER_CALL();
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    work();
    long start = wall_ns();
    nap();
    printf("%ld\n", wall_ns() - start);
    return 0;
}
