// Functions whose calls have known counts and costs. The first argument picks which are called.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define CALLED __attribute__((noipa))
// Keeps the call before it from being a tail call.
#define RETURN_HERE() __asm__ volatile("")

static long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b);
}

static volatile int sink;

CALLED void tiny(void) { sink++; }

// Returns how long it really took.
CALLED long spin(long nanoseconds) {
    long start = now(CLOCK_MONOTONIC), time;
    while ((time = now(CLOCK_MONOTONIC) - start) < nanoseconds) {}
    return time;
}

static void spins(void) {
    long times[501];
    for (int i = 0; i < 501; i++) times[i] = spin(200000);
    qsort(times, 501, sizeof *times, by_value);
    printf("%ld\n", times[250]);
}

CALLED void touch(char *pages, long size) {
    for (int page = 0; page < 25; page++) pages[page * size] = 1;
}

static void touches(void) {
    long size = sysconf(_SC_PAGESIZE);
    for (int i = 0; i < 40; i++) {
        char *pages = mmap(0, 25 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, 25 * size, MADV_NOHUGEPAGE);
        touch(pages, size);
        munmap(pages, 25 * size);
    }
}

CALLED void serve(long microseconds) {
    struct timespec time = {0, 1000 * microseconds};
    while (microseconds && nanosleep(&time, &time)) {}
    sink++;
}

// Its frames are far more than a probe copies.
CALLED void descend(int depth) {
    volatile char room[1024];
    room[0] = 0;
    if (depth) descend(depth - 1); else serve(900000);
    room[1] = room[0];
}

static void requests(void) {
    for (int i = 0; i < 300; i++) {
        if (i == 200) descend(99); else serve(0);
    }
}

static void cold(void) {
    for (int i = 0; i < 100; i++) serve(i ? 0 : 200000);
}

static void *thread(void *unused) {
    for (int i = 0; i < 100; i++) tiny();
    return unused;
}

static void family(char *program) {
    pthread_t threads[8];
    for (int i = 0; i < 8; i++) {
        if (pthread_create(&threads[i], 0, thread, 0)) exit(1);
    }
    for (int i = 0; i < 8; i++) pthread_join(threads[i], 0);
    for (int i = 0, status; i < 4; i++) {
        if (!fork()) {
            thread(0);
            if (i % 2) execl(program, program, "tiny", "100", (char *)0);
            _exit(i % 2);
        }
        if (wait(&status) < 0 || status) exit(1);
    }
}

CALLED void recurse(int depth) {
    if (depth) recurse(depth - 1);
    RETURN_HERE();
}

CALLED void by_name(void) { serve(2000); }
CALLED void into_library(void) { usleep(2000); }
CALLED void by_pointer(void (*function)(long)) { function(2000); }

// Its first instruction is the start of its loop.
CALLED void count_down(volatile int *left) {
    while (--*left) {}
}

CALLED void either(void (*function)(long)) {
    if (function) function(0); else serve(0);
}

CALLED void nothing(long unused) { sink++; }

// One call site, from which `serve` returns just as it would for `either`.
static void dispatch(void) {
    void (*volatile functions[])(long) = {(void (*)(long))(void (*)(void))either, serve};
    for (volatile int i = 0; i < 10; i++) functions[i % 2](i % 2 ? 1000 : (long)nothing);
}

static jmp_buf landing;

CALLED void may_jump(int jumps) {
    if (jumps) longjmp(landing, 1);
    sink++;
}

CALLED void count_then_jump(volatile int *left, int jumps) {
    while (--*left) {}
    may_jump(jumps);
}

static void loops(void) {
    for (volatile int i = 0; i < 10; i++) {
        count_down(&(int){20});
        if (!setjmp(landing)) count_then_jump(&(int){20}, i < 9);
    }
}

static void jumps(void) {
    for (volatile int i = 0; i < 100; i++) {
        if (!setjmp(landing)) may_jump(i % 4 == 0);
    }
}

CALLED void may_exit(int exits) {
    if (exits) exit(0);
    sink++;
}

CALLED void may_hang(int hangs) {
    if (hangs) sleep(600);
    sink++;
}

static ucontext_t contexts[3];

CALLED void yield(int from) {
    swapcontext(&contexts[from], &contexts[3 - from]);
    RETURN_HERE();
}

static void coroutine(int own) {
    for (int i = 0; i < 50; i++) yield(own);
}

// The second is left in its last call.
static void coroutines(void) {
    static char stacks[3][1 << 16];
    for (int i = 1; i < 3; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        contexts[i].uc_link = &contexts[0];
        makecontext(&contexts[i], (void (*)(void))coroutine, 1, i);
    }
    swapcontext(&contexts[0], &contexts[1]);
}

static inline __attribute__((always_inline)) void dissolved(void) { sink += 3; }
static inline __attribute__((always_inline)) void partly(void) { sink += 5; }

CALLED void host(void) {
    void (*volatile pointer)(void) = partly;
    dissolved();
    partly();
    pointer();
    RETURN_HERE();
}

#ifdef LOADS
static void load(int blocks) {
    sigset_t all;
    sigfillset(&all);
    if (blocks) sigprocmask(SIG_BLOCK, &all, 0);
    for (int round = 0; round < 2; round++) {
        void *library = dlopen("./libcalled.so", RTLD_NOW);
        void (*function)(void) = dlsym(library, "loaded_later");
        for (int i = 0; i < 20; i++) function();
        if (blocks) return;
        dlclose(library);
    }
}
#endif

#ifdef LIBRARY
CALLED void loaded_later(void) { sink++; }
__attribute__((constructor)) static void at_load(void) { loaded_later(); }
#endif

// Makes the calls that each line asks for, and answers it. A positive number starts a thread too.
static void obey(void) {
    for (int count; scanf("%d", &count) == 1; fflush(stdout)) {
        pthread_t other;
        for (int i = 0; i < abs(count); i++) tiny();
        if (count > 0 && (pthread_create(&other, 0, thread, 0) || pthread_join(other, 0))) exit(1);
        printf("%d\n", sink);
    }
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    long count = argc > 2 ? atol(argv[2]) : 0;
    if (!strcmp(mode, "tiny")) while (count--) tiny();
    if (!strcmp(mode, "spin")) spins();
    if (!strcmp(mode, "touch")) touches();
    if (!strcmp(mode, "requests")) requests();
    if (!strcmp(mode, "cold")) cold();
    if (!strcmp(mode, "family")) family(argv[0]);
    if (!strcmp(mode, "recurse")) for (int i = 0; i < 5; i++) recurse(99);
    if (!strcmp(mode, "tails")) for (int i = 0; i < 10; i++) by_name(), into_library(), by_pointer(serve);
    if (!strcmp(mode, "dispatch")) dispatch();
    if (!strcmp(mode, "hang")) for (int i = 0;; i++) may_hang(i == 100);
    if (!strcmp(mode, "loop")) loops();
    if (!strcmp(mode, "jumps")) jumps();
    if (!strcmp(mode, "exit")) for (int i = 0;; i++) may_exit(i == 9);
    if (!strcmp(mode, "coroutines")) coroutines();
    if (!strcmp(mode, "inlined")) host();
    if (!strcmp(mode, "obey")) obey();
#ifdef LOADS
    if (!strcmp(mode, "load")) load(count);
    if (!strcmp(mode, "namesake")) for (int i = 0; i < 2; i++) sink += rand(), dlopen("./libnamesake.so", RTLD_NOW);
#endif
    return 0;
}
