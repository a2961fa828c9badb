/* Preloaded beside overlay.c, a PMU whose events read as the files $OVERLAY/counts/TYPE-CONFIG. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define SLOTS 0x400

static unsigned long long config_of[4096];

static long open_event(const struct perf_event_attr *attr, int leader) {
    int is_share_of_slots = attr->type == PERF_TYPE_RAW && (attr->config & ~0x700ULL) == 0x8000;
    if (is_share_of_slots && (leader < 0 || config_of[leader] != SLOTS)) return errno = EINVAL, -1;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/counts/%x-%llx", getenv("OVERLAY"), attr->type, attr->config);
    int event = open(path, O_RDONLY | O_CLOEXEC);
    if (event >= 0) config_of[event] = attr->config;
    return event;
}

long syscall(long number, ...) {
    long words[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(rest, long);
    va_end(rest);
    const struct perf_event_attr *attr = (void *)words[0];
    if (number == SYS_perf_event_open && attr->type != PERF_TYPE_SOFTWARE) return open_event(attr, words[3]);
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* A file needs no switching on. */
int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
    int result = next(file, request, argument);
    return result < 0 && errno == ENOTTY && _IOC_TYPE(request) == '$' ? 0 : result;
}
