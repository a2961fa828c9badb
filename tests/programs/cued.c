/* Does what each line of its input says, and then repeats the line. "early N" and "late N" take N page
 * faults in the function of that name, "fork N" does the latter in a child, and "crash 0" aborts. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "touch.h"

__attribute__((noinline)) void early(long pages) { touch(pages); __asm__ volatile("nop"); }
__attribute__((noinline)) void late(long pages) { touch(pages); __asm__ volatile(""); }

int main(void) {
    char word[16];
    for (long pages; scanf("%15s %ld", word, &pages) == 2; fflush(stdout)) {
        if (word[0] == 'e') early(pages);
        if (word[0] == 'l') late(pages);
        if (word[0] == 'c') abort();
        if (word[0] == 'f' && fork() == 0) late(pages), _exit(0);
        wait(0);
        printf("%s %ld\n", word, pages);
    }
    return 0;
}
