/* offspring HOW: a descendant touches 64 MiB and works for 200 ms of CPU time. HOW says why nobody
   waits for it: "unwaited", "orphaned" by a parent that ends first, SIGCHLD "ignored", "nocldwait",
   or "left" running until the file `running` is removed. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv) {
    int ends[2];
    if (argc != 2 || pipe(ends)) return 1;
    struct sigaction action = {.sa_handler = strcmp(argv[1], "ignored") ? SIG_DFL : SIG_IGN,
                               .sa_flags = strcmp(argv[1], "nocldwait") ? 0 : SA_NOCLDWAIT};
    sigaction(SIGCHLD, &action, NULL);
    pid_t worker = fork();
    if (worker == 0) {
        if (!strcmp(argv[1], "orphaned") && fork()) _exit(0);
        worker = getpid();
        char *memory = memset(malloc(64 << 20), 1, 64 << 20);
        __asm__ volatile("" : : "r"(memory) : "memory");
        spin(200 - cpu_ms());
        int is_left = !strcmp(argv[1], "left");
        if (is_left) close(creat("running", 0600));
        if (write(ends[1], &worker, sizeof worker) < 0) _exit(1);
        close(1), close(2);
        while (is_left && access("running", F_OK) == 0) usleep(10000);
        _exit(0);
    }
    if (read(ends[0], &worker, sizeof worker) < 0) return 1;
    siginfo_t info;
    if (!strcmp(argv[1], "unwaited")) return waitid(P_PID, worker, &info, WEXITED | WNOWAIT);
    while (strcmp(argv[1], "left") && kill(worker, 0) == 0) usleep(1000);
}
