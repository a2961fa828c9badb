/* Takes exactly one page fault for each page, in the calling function. */
#include <sys/mman.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void touch(long pages) {
    long size = sysconf(_SC_PAGESIZE);
    volatile char *p = mmap(0, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)p, pages * size, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++) p[i * size] = 1;
    munmap((void *)p, pages * size);
}
