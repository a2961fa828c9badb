/* Takes known page faults in known places. Usage: placed cpus|threads|stray
 * cpus: 1000 on the first CPU that it may use, and 3000 on the last, whose numbers it prints.
 * threads: 1000, 2000 and 3000 in the threads t1 to t3, and then 5000 in a child.
 * stray: leaves a child running until the file `placed` is gone. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "touch.h"

static void touch_on(int cpu, long pages) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
    touch(pages);
    printf("%d\n", cpu);
}

static void *named(void *number) {
    prctl(PR_SET_NAME, (char[]){'t', '0' + (long)number, 0});
    touch(1000 * (long)number);
    return NULL;
}

int main(int argc, char **argv) {
    if (!strcmp(argv[argc - 1], "cpus")) {
        cpu_set_t allowed;
        sched_getaffinity(0, sizeof allowed, &allowed);
        int first = 0, last = CPU_SETSIZE - 1;
        while (!CPU_ISSET(first, &allowed)) first++;
        while (!CPU_ISSET(last, &allowed)) last--;
        touch_on(first, 1000);
        touch_on(last, 3000);
    } else if (!strcmp(argv[argc - 1], "threads")) {
        pthread_t threads[3];
        for (long i = 0; i < 3; i++) pthread_create(&threads[i], NULL, named, (void *)(i + 1));
        for (long i = 0; i < 3; i++) pthread_join(threads[i], NULL);
        if (fork() == 0) named((void *)5);
        wait(NULL);
    } else if (fork() == 0) {
        close(1), close(2);
        for (int wait = 0; wait < 600 && !access("placed", F_OK); wait++) usleep(100000);
    }
    return 0;
}
