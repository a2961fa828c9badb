/* Writes 1 byte to /dev/null ten times and 4096 bytes three times, and fails to open a file twice. */
#include <fcntl.h>
#include <unistd.h>

int main(void) {
    static char block[4096];
    int null = open("/dev/null", O_WRONLY), failures = 0;
    for (int i = 0; i < 13; i++) failures += write(null, block, i < 10 ? 1 : sizeof block) < 0;
    for (int i = 0; i < 2; i++) failures += openat(AT_FDCWD, "absent", O_RDONLY) >= 0;
    return failures;
}
