/* Asks a second thread for answers, ROUNDS times four quick ones and a slow one, and so switches as
 * often as it can. Prints the nanoseconds that it spent asking for each kind. Usage: handoffs ROUNDS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clocks.h"
#include "spin.h"

static int questions[2], answers[2];

static void *answer(void *unused) {
    for (long ns; read(questions[0], &ns, sizeof ns) > 0;) {
        for (long end = wall_ns() + ns; wall_ns() < end;) {}
        if (write(answers[1], &ns, sizeof ns) < 0) break;
    }
    return unused;
}

static inline __attribute__((always_inline)) long ask(long ns) {
    long start = wall_ns();
    if (write(questions[1], &ns, sizeof ns) < 0 || read(answers[0], &ns, sizeof ns) < 0) exit(1);
    return wall_ns() - start;
}

FRAME static long ask_quick(void) { return ask(10000); }
FRAME static long ask_slow(void) { return ask(120000); }

int main(int argc, char **argv) {
    pthread_t thread;
    if (argc != 2 || pipe(questions) || pipe(answers)) return 1;
    if (pthread_create(&thread, NULL, answer, NULL)) return 1;
    long quick = 0, slow = 0;
    for (long round = atol(argv[1]); round > 0; round--) {
        for (int i = 0; i < 4; i++) quick += ask_quick();
        slow += ask_slow();
    }
    printf("%ld %ld\n", quick, slow);
}
