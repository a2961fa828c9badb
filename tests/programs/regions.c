/* An OpenMP region on two threads. */
#include "spin.h"

FRAME void leaf(void) { spin(150); }

int main(void) {
#pragma omp parallel num_threads(2)
    {
        leaf();
        AFTER_CALL();
    }
    return 0;
}
