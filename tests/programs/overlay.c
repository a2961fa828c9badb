/* Preloaded, it shows what $OVERLAY has of the places below instead of the real ones, with no mount. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const places[] = {"/sys/kernel/tracing", "/sys/bus/event_source", "/sys/devices/system/cpu",
                                     "/proc/sys/kernel/nmi_watchdog", NULL};

static const char *moved(const char *path, char *buffer) {
    /* A process's cgroup, if the overlay has that. */
    if (path && strstr(path, "/cgroup") && snprintf(buffer, PATH_MAX, "%s%s", getenv("OVERLAY"), path) &&
        !access(buffer, F_OK))
        return buffer;
    for (const char *const *place = places; path && *place; place++) {
        snprintf(buffer, PATH_MAX, "%s%s", getenv("OVERLAY"), *place);
        if (strncmp(path, *place, strlen(*place)) || access(buffer, F_OK)) continue;
        snprintf(buffer, PATH_MAX, "%s%s", getenv("OVERLAY"), path);
        return buffer;
    }
    return path;
}

DIR *opendir(const char *path) {
    char buffer[PATH_MAX];
    DIR *(*next)(const char *) = dlsym(RTLD_NEXT, "opendir");
    return next(moved(path, buffer));
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    char buffer[PATH_MAX];
    int (*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    return next(moved(path, buffer), flags, mode);
}

int statx(int folder, const char *path, int flags, unsigned mask, void *result) {
    char buffer[PATH_MAX];
    int (*next)(int, const char *, int, unsigned, void *) = dlsym(RTLD_NEXT, "statx");
    return next(folder, moved(path, buffer), flags, mask, result);
}
