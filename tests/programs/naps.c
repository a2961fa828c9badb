/* Gives up the CPU 200 times. */
#include <unistd.h>

int main(void) {
    for (int i = 0; i < 200; i++) usleep(500);
    return 0;
}
