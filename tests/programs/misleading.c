/* Waits that are easily put down to the wrong cause. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clocks.h"

enum { ROUNDS = 40 };

static volatile long sink;

static void ignore(int signal) { sink += signal; }

/* A child ends meanwhile, which is not what ends the wait. */
KEEP static void wait_signal(void) {
    if (fork() == 0) _exit(usleep(50000));
    signal(SIGALRM, ignore);
    alarm(1);
    sink += pause();
}

KEEP static void wait_stopped(int ready) {
    for (sink = write(ready, "", 1);; sink++) {}
}

static void stop_a_child(void) {
    int ends[2];
    char byte;
    pid_t child = pipe(ends) ? -1 : fork();
    if (child == 0) wait_stopped(ends[1]);
    if (child < 0 || read(ends[0], &byte, 1) != 1) return;
    usleep(50000);
    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    usleep(500000);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void *feed(void *ends) {
    for (int i = 0; i < 2 * ROUNDS; i++) {
        usleep(i % 2 ? (i % 8 == 1 ? 20000 : 1000) : 8000);
        sink += write(((int *)ends)[i % 2], "", 1);
    }
    return NULL;
}

static void read_from(const char *name) {
    char byte;
    int fifo = open(name, O_RDWR);
    sink += read(fifo, &byte, 1) + close(fifo);
}

KEEP static void wait_reused(void) {
    read_from("second");
    sink++;
}

/* Two files take turns on one descriptor. */
static void reuse_a_descriptor(void) {
    pthread_t feeder;
    mkfifo("first", 0600);
    mkfifo("second", 0600);
    int ends[] = {open("first", O_RDWR), open("second", O_RDWR)};
    pthread_create(&feeder, NULL, feed, ends);
    for (int i = 0; i < ROUNDS; i++) {
        read_from("first");
        wait_reused();
    }
    pthread_join(feeder, NULL);
}

KEEP static void *event_loop(void *unused) {
    struct pollfd none[] = {{.fd = -1}, {.fd = -1}};
    sink += burn(20) + poll(none, 2, 1000);
    return unused;
}

static void beat_beside_a_loop(void) {
    pthread_t loop;
    pthread_create(&loop, NULL, event_loop, NULL);
    for (int i = 0; i < 10; i++) usleep(100000);
    pthread_join(loop, NULL);
}

int main(int argc, char **argv) {
    const char *mode = argv[argc - 1];
    if (!strcmp(mode, "signal")) wait_signal();
    if (!strcmp(mode, "stopped")) stop_a_child();
    if (!strcmp(mode, "reused")) reuse_a_descriptor();
    if (!strcmp(mode, "heartbeat")) beat_beside_a_loop();
    return 0;
}
