/* Works for so many milliseconds on one thread, then as long on each of two. Prints how long it all took. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "clocks.h"

static double milliseconds;

KEEP static void *serial(void) { return burn(milliseconds) < 0 ? &milliseconds : NULL; }
KEEP static void *parallel(void *unused) { return burn(milliseconds) < 0 ? NULL : unused; }

int main(int argc, char **argv) {
    milliseconds = argc > 1 ? atof(argv[1]) : 1000;
    long start = wall_ns();
    pthread_t other;
    if (serial() || pthread_create(&other, NULL, parallel, NULL) || parallel(&other) == NULL) return 1;
    pthread_join(other, NULL);
    printf("%ld\n", wall_ns() - start);
    return 0;
}
