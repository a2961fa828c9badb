/* 200 ms in each of: a thread that outlives the main one, a forked child, and a child that execs.
 * Each also takes 2000 page faults. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static inline __attribute__((always_inline)) void work(void) {
    long size = sysconf(_SC_PAGESIZE);
    volatile char *p = mmap(0, 2000 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)p, 2000 * size, MADV_NOHUGEPAGE);
    for (long i = 0; i < 2000; i++) p[i * size] = 1;
    spin(200);
}

FRAME void in_fork(void) { work(); sink = 1; }
FRAME void in_exec(void) { work(); sink = 2; }

FRAME void *in_thread(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    work();
    while (wait(0) > 0) {}
    return unused;
}

int main(int argc, char **argv) {
    if (argc > 1) return in_exec(), 0;
    if (fork() == 0) in_fork(), _exit(0);
    if (fork() == 0) execl(argv[0], argv[0], "again", (char *)0), _exit(1);
    pthread_t thread;
    pthread_create(&thread, 0, in_thread, 0);
    pthread_exit(0);
}
