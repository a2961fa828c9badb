/* Busy work in the calling function. It lasts a given CPU time, whatever the machine's speed. */
#include <stdint.h>
#include <time.h>

static volatile uint64_t sink;

static inline __attribute__((always_inline)) long cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void spin(long ms) {
    for (long end = cpu_ms() + ms; cpu_ms() < end;) {
        uint64_t x = sink;
        for (long i = 0; i < 300000; i++) x = x * 6364136223846793005ULL + (x >> 29);
        sink = x;
    }
}

/* A function that keeps its name and its frame. */
#define FRAME __attribute__((noinline, used))
/* Keeps the call before it from becoming a jump. */
#define AFTER_CALL() (sink = sink + 1)
