/* Takes PAGES page faults in `touching`, and writes to each of six `cells` a known number of times.
 * Usage: toucher PAGES */
#include <stdlib.h>

#include "touch.h"

volatile long cells[6];

__attribute__((noinline)) void touching(long pages) { touch(pages); __asm__ volatile(""); }

int main(int argc, char **argv) {
    touching(atol(argv[argc - 1]));
    for (int cell = 0; cell < 6; cell++)
        for (int write = 0; write <= cell; write++) cells[cell] = write;
    return 0;
}
