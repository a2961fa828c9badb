/* Prints the config that libpfm4 gives each event, or - if it has none. LIBPFM_FORCE_PMU picks the CPU. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdio.h>

int main(int argc, char **argv) {
    enum { USER_AND_KERNEL = 9, OS_PERF_EVENT = 1 };
    void *library = dlopen("libpfm.so.4", RTLD_NOW);
    if (!library) return 1;
    int (*initialize)(void) = dlsym(library, "pfm_initialize");
    int (*encode)(const char *, int, int, void *) = dlsym(library, "pfm_get_os_event_encoding");
    if (initialize()) return 1;
    for (int i = 1; i < argc; i++) {
        struct { struct perf_event_attr attr; char room[512]; } event = {0};
        struct { void *attr, *name; size_t size; int outputs[4]; } argument = {.attr = &event};
        if (encode(argv[i], USER_AND_KERNEL, OS_PERF_EVENT, &argument)) puts("-");
        else printf("%llx\n", event.attr.config);
    }
    return 0;
}
