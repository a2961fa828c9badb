/* Naps once in `start`, and then in `rest` after each burst of switches. Prints the nanoseconds that
 * it spent in each of the two, and those that both its threads lived. Usage: bursts ROUNDS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clocks.h"
#include "spin.h"

static int there[2], back[2];

static void *echo(void *unused) {
    for (char byte; read(there[0], &byte, 1) > 0 && write(back[1], &byte, 1) > 0;) {}
    return unused;
}

static inline __attribute__((always_inline)) long nap(long microseconds) {
    long began = wall_ns();
    usleep(microseconds);
    return wall_ns() - began;
}

FRAME static long start(void) { return nap(20000); }
FRAME static long rest(void) { return nap(20001); }

int main(int argc, char **argv) {
    pthread_t thread;
    long began = wall_ns(), rested = 0;
    if (argc != 2 || pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, NULL)) return 1;
    long started = start();
    for (long round = atol(argv[1]); round > 0; round--) {
        char byte = 0;
        for (int i = 0; i < 2000; i++)
            if (write(there[1], &byte, 1) < 0 || read(back[0], &byte, 1) < 0) return 1;
        rested += rest();
    }
    printf("%ld %ld %ld\n", started, rested, 2 * (wall_ns() - began));
}
