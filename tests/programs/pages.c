/* Touches as many pages as its argument says: that many faults, and that much memory. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    long pages = argc > 1 ? atol(argv[1]) : 0, size = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(0, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * size, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++) memory[i * size] = 1;
    return 0;
}
