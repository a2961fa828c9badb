/* Waits for one thing after another, and prints how many milliseconds it was off the CPU for each.
 * Usage: causes ROUNDS MICROSECONDS. A pool of threads waits for work that never comes. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clocks.h"

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

enum { POOL_THREADS = 4 };

static long rounds, microseconds;
static int fifo, client, server;
static _Atomic(pthread_mutex_t *) held;
static _Atomic long turn;

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t work_queued = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t *heap_lock;

static double off_cpu(void) { return cpu(CLOCK_MONOTONIC) - cpu(CLOCK_THREAD_CPUTIME_ID); }

KEEP static void *pool_worker(void *unused) {
    pthread_mutex_lock(&pool_lock);
    while (!unused) {
        pthread_cond_wait(&work_queued, &pool_lock);
    }
    return NULL;
}

KEEP static void *place_orders(void *unused) {
    for (long i = 0; i < rounds; i++) {
        usleep(microseconds);
        MUST(write(fifo, "confidential", 12) == 12);
    }
    return unused;
}

KEEP static void read_order(void) {
    char order[12];
    MUST(read(fifo, order, sizeof order) == sizeof order);
}

KEEP static void *answer_queries(void *unused) {
    for (long i = 0; i < rounds; i++) {
        usleep(microseconds);
        MUST(write(server, "confidential", 12) == 12);
    }
    return unused;
}

KEEP static void query(void) {
    char answer[12];
    MUST(read(client, answer, sizeof answer) == sizeof answer);
}

KEEP static void audit(pthread_mutex_t *lock) {
    pthread_mutex_lock(lock);
    held = lock;
    usleep(microseconds);
    MUST(pthread_mutex_unlock(lock) == 0);
}

KEEP static void *auditor(void *lock) {
    for (long i = 0; i < rounds; i++) {
        long before = turn;
        audit(lock);
        while (turn == before) {
            sched_yield();
        }
    }
    return NULL;
}

KEEP static void post_entry(void) {
    MUST(pthread_mutex_lock(&ledger_lock) == 0 && pthread_mutex_unlock(&ledger_lock) == 0);
}

KEEP static void update_cache(void) {
    MUST(pthread_mutex_lock(heap_lock) == 0 && pthread_mutex_unlock(heap_lock) == 0);
}

KEEP static void back_off(void) { MUST(usleep(microseconds) == 0); }

KEEP static void run_child(void) {
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%f", (double)microseconds / 1e6);
    pid_t child = fork();
    if (child == 0) {
        execlp("sleep", "sleep", seconds, NULL);
    }
    MUST(child > 0 && waitpid(child, NULL, 0) == child);
}

static void measure(const char *name, void (*wait_once)(void), void *(*other)(void *), void *lock) {
    pthread_t thread;
    double waited = 0;
    MUST(!other || pthread_create(&thread, NULL, other, lock) == 0);
    for (long i = 0; i < rounds; i++) {
        while (lock && !held) {
            sched_yield();
        }
        double before = off_cpu();
        wait_once();
        waited += off_cpu() - before;
        held = NULL;
        turn++;
    }
    MUST(!other || pthread_join(thread, NULL) == 0);
    printf("%s %f\n", name, waited);
}

static int connect_to_self(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    client = socket(AF_INET, SOCK_STREAM, 0);
    MUST(bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, 1) == 0);
    MUST(getsockname(listener, (struct sockaddr *)&address, &length) == 0);
    MUST(connect(client, (struct sockaddr *)&address, length) == 0);
    server = accept(listener, NULL, NULL);
    MUST(setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
    return ntohs(address.sin_port);
}

int main(int argc, char **argv) {
    MUST(argc == 3);
    rounds = atol(argv[1]);
    microseconds = atol(argv[2]);
    for (int i = 0; i < POOL_THREADS; i++) {
        pthread_t thread;
        MUST(pthread_create(&thread, NULL, pool_worker, NULL) == 0);
    }
    unlink("orders.fifo");
    MUST(mkfifo("orders.fifo", 0600) == 0 && (fifo = open("orders.fifo", O_RDWR)) >= 0);
    heap_lock = malloc(sizeof *heap_lock);
    MUST(heap_lock && pthread_mutex_init(heap_lock, NULL) == 0);
    printf("port %d\n", connect_to_self());

    measure("read_order", read_order, place_orders, NULL);
    measure("query", query, answer_queries, NULL);
    measure("post_entry", post_entry, auditor, &ledger_lock);
    measure("update_cache", update_cache, auditor, heap_lock);
    measure("back_off", back_off, NULL, NULL);
    measure("run_child", run_child, NULL, NULL);
    return 0;
}
