/* Things that a tracer could disturb. Each mode checks itself, and aborts if it was disturbed.
 * Usage: traced share|signals|sleeps|suspend|churn|spin, or traced load PROGRAM [ARGUMENT...] */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Shared with forked children. */
static volatile struct { long stop, progress; } *shared;
static volatile sig_atomic_t handled;

static void work(long steps) {
    for (volatile long step = 0; step < steps; step++) {}
}

#define SPINNER(name) \
    __attribute__((noipa)) void *name(void *unused) { \
        while (!shared->stop) shared->progress++; \
        return unused; \
    }
SPINNER(first_spinner)
SPINNER(second_spinner)
SPINNER(child_spinner)

__attribute__((noipa)) void sleeper(void) {
    sleep(3);
    shared->stop = 1;
}

static pid_t fork_spinner(void) {
    pid_t child = fork();
    if (child == 0) {
        alarm(300);
        child_spinner(NULL);
        _exit(5);
    }
    return child;
}

static int status_of(pid_t child, int options) {
    int status;
    assert(waitpid(child, &status, options) == child);
    return status;
}

/* Two threads and a child are runnable for the same time, while the main thread sleeps. */
static void share(void) {
    pthread_t first, second;
    pid_t child = fork_spinner();
    pthread_create(&first, NULL, first_spinner, NULL);
    pthread_create(&second, NULL, second_spinner, NULL);
    pthread_setname_np(second, "renamed");
    sleeper();
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    assert(WEXITSTATUS(status_of(child, 0)) == 5);
}

static void handle(int signal, siginfo_t *info, void *context) {
    assert(signal != SIGRTMIN || info->si_value.sival_int == handled);
    handled++;
}

static void catch(int signal) {
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO};
    sigaction(signal, &action, NULL);
}

static void signals(void) {
    catch(SIGRTMIN);
    catch(SIGTRAP);
    catch(SIGCONT);
    for (int sent = 0; sent < 300; sent += 2) {
        sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = sent});
        work(100000);
        raise(SIGTRAP);
    }
    assert(handled == 300);
}

/* epoll_wait is among the calls that the kernel does not restart after a stop. */
static void sleeps(void) {
    struct epoll_event event;
    int poller = epoll_create1(0);
    for (int round = 0; round < 1000; round++) {
        work(20000);
        assert(epoll_wait(poller, &event, 1, 1) == 0);
    }
    /* SIGCHLD is ignored, but a traced process is woken for it all the same. */
    if (fork() == 0) {
        usleep(20000);
        _exit(0);
    }
    assert(epoll_wait(poller, &event, 1, 200) == 0);

    catch(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
    assert(epoll_wait(poller, &event, 1, 60000) == -1 && errno == EINTR && handled);
    alarm(0);
}

static void suspend(void) {
    pid_t child = fork_spinner();
    for (int round = 0; round < 5; round++) {
        kill(child, SIGSTOP);
        assert(WIFSTOPPED(status_of(child, WUNTRACED)));
        long progress = shared->progress;
        usleep(50000);
        assert(shared->progress == progress);
        kill(child, SIGCONT);
        assert(WIFCONTINUED(status_of(child, WCONTINUED)));
        while (shared->progress == progress) usleep(1000);
    }
    shared->stop = 1;
    assert(WEXITSTATUS(status_of(child, 0)) == 5);
}

static void *brief(void *unused) {
    work(50000);
    return unused;
}

static void *become_shell(void *unused) {
    work(5000000);
    execlp("sh", "sh", "-c", "exit 42", NULL);
    abort();
}

/* Ends with status 42, by an exec from a thread whose leader has gone. */
static void churn(void) {
    pthread_t thread;
    for (int round = 0; round < 100; round++) {
        pthread_create(&thread, NULL, brief, NULL);
        pid_t child = fork_spinner();
        assert(round % 10 || system("exit 1") == 1 << 8);
        kill(child, SIGKILL);
        assert(WTERMSIG(status_of(child, 0)) == SIGKILL);
        pthread_join(thread, NULL);
    }
    pthread_create(&thread, NULL, first_spinner, NULL);
    pthread_create(&thread, NULL, become_shell, NULL);
    pthread_exit(NULL);
}

static void call_in(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW);
    void (*function)(void) = dlsym(library, name);
    for (int round = 0; round < 300; round++) function();
    dlclose(library);
}

static void load(char **command) {
    call_in("./one.so", "in_one");
    call_in("./two.so", "in_two");
    execv(command[0], command);
    abort();
}

int main(int argc, char **argv) {
    shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    alarm(300);
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "share")) share();
    else if (!strcmp(mode, "signals")) signals();
    else if (!strcmp(mode, "sleeps")) sleeps();
    else if (!strcmp(mode, "suspend")) suspend();
    else if (!strcmp(mode, "churn")) churn();
    else if (!strcmp(mode, "spin")) first_spinner(NULL);
    else if (!strcmp(mode, "load")) load(argv + 2);
    else return 2;
    return 0;
}
