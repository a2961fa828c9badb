/* Calls the assembly routine NAME for half a second, beneath the stale return addresses of `prepare`. */
#include <time.h>

long NAME(long rounds);
volatile long sink;

__attribute__((noipa)) void prepare(int depth) { if (depth) prepare(depth - 1); sink++; }
__attribute__((noipa)) void caller(void) { prepare(8); sink += NAME(2000000); }

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 2) caller();
    return 0;
}
