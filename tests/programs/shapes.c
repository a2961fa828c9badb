/* Stacks that are hard to unwind. Usage: shapes SHAPE */
#define _GNU_SOURCE
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

FRAME void leaf(void) { spin(150); }

static volatile sig_atomic_t handled;
FRAME void handler(int signal) { leaf(); handled = signal; }
FRAME void interrupted(void) { while (!handled) {} }
FRAME void with_signal(int flags) {
    static char other_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, 0);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, 0);
    interrupted();
    AFTER_CALL();
}

FRAME int compare(const void *a, const void *b) { leaf(); return *(int *)a - *(int *)b; }
FRAME void with_callback(void) { qsort((int[]){2, 1}, 2, sizeof(int), compare); AFTER_CALL(); }

FRAME void with_alloca(int size) {
    volatile char *room = alloca(size);
    room[0] = 1;
    leaf();
    sink += room[0];
}
FRAME void realigned(int size) {
    volatile char aligned[256] __attribute__((aligned(256)));
    volatile char varying[size];
    aligned[0] = varying[0] = 1;
    with_alloca(size);
    sink += aligned[0] + varying[0];
}

/* The return address into `last_call` is the first byte after it. */
FRAME __attribute__((noreturn)) void never_returns(void) { leaf(); exit(0); }
FRAME void last_call(void) { never_returns(); }
FRAME void next_function(void) { sink = 3; }

FRAME void coroutine(void) { leaf(); AFTER_CALL(); }
FRAME void with_coroutine(void) {
    static char stack[1 << 15];
    static ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    swapcontext(&here, &there);
}

FRAME void with_stubs(void) {
    unsigned seed = 1;
    for (int i = 0; i < 20000; i++) sink += rand_r(&seed);
}
FRAME void with_vdso(void) {
    struct timespec now;
    for (long end = cpu_ms() + 200; cpu_ms() < end;)
        for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void crashed(int signal) { leaf(); _exit(signal != SIGSEGV); }
FRAME void null_call(void) {
    void (*volatile nothing)(void) = 0;
    signal(SIGSEGV, crashed);
    nothing();
    AFTER_CALL();
}

int main(int argc, char **argv) {
    const char *shape = argv[argc - 1];
    if (!strcmp(shape, "signal")) with_signal(0);
    else if (!strcmp(shape, "siginfo")) with_signal(SA_SIGINFO);
    else if (!strcmp(shape, "other-stack")) with_signal(SA_ONSTACK);
    else if (!strcmp(shape, "callback")) with_callback();
    else if (!strcmp(shape, "realigned")) realigned(argc * 100);
    else if (!strcmp(shape, "noreturn")) last_call();
    else if (!strcmp(shape, "coroutine")) with_coroutine();
    else if (!strcmp(shape, "stubs")) with_stubs();
    else if (!strcmp(shape, "vdso")) with_vdso();
    else if (!strcmp(shape, "null")) null_call();
    else return 2;
    return 0;
}
