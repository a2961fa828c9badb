// Calls a function as often as it is told to, and prints the seconds that each call took and its
// parent's peak memory.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) static void helper(void) { __asm__ volatile(""); }

// Like most functions, it begins with a push and calls another.
__attribute__((noipa)) long work(long value) {
    helper();
    return value + 1;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    long calls = atol(argv[1]);
    double start = now();
    for (long done = 0; done < calls;) done = work(done);
    printf("each = %g\n", (now() - start) / calls);

    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", getppid());
    FILE *status = fopen(line, "r");
    for (long kib; status && fgets(line, sizeof line, status);) {
        if (sscanf(line, "VmHWM: %ld", &kib) == 1) printf("peak = %ld\n", 1024 * kib);
    }
}
