/* Exports what CPython 3.MINOR does, with structures whose pointers all lead back into each other. */
#include <pthread.h>
#include <stdlib.h>

#include "spin.h"

#ifndef MINOR
#define MINOR 11
#endif

const unsigned long Py_Version = 0x030000f0 | MINOR << 16;
void *volatile _PyRuntime[64], *PyCode_Type;

FRAME void _PyEval_EvalFrameDefault(void) {
    for (int round = 0; round < 200; round++) {
        for (int word = 0; word < 64; word++) {
            void *choices[] = {(void *)_PyRuntime, (void *)&_PyRuntime[rand() % 8], (void *)pthread_self(), &PyCode_Type, 0, (void *)-8};
            _PyRuntime[word] = choices[rand() % (2 + round % 5)];
        }
        spin(2);
    }
}

int main(void) {
    _PyEval_EvalFrameDefault();
    return 0;
}
