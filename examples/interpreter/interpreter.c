/* One bytecode interpreter, dispatched in two ways: something to try `perfmon compare` on.
 *
 *     interpreter switch|goto 3|5|20 [PASSES]
 *
 * It shuffles that many opcodes into a program, runs it PASSES times and prints the result, which
 * is the same for both dispatches. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The size of a hot loop, and a multiple of each number of opcodes. */
enum { PROGRAM_LENGTH = 60, DEFAULT_PASSES = 400000 };

/* Each opcode and what it does to the registers a and b. Every set includes the one before. */
#define OPCODES_3(X) \
    X(ADD, a += b) \
    X(ROTATE, a = a << 7 | a >> 25) \
    X(MIX, b ^= a)
#define OPCODES_5(X) OPCODES_3(X) \
    X(TRIPLE, a *= 3) \
    X(INCREMENT, b += 1)
#define OPCODES_20(X) OPCODES_5(X) \
    X(SUBTRACT, a -= b) \
    X(NEGATE, a = -a) \
    X(INVERT, b = ~b) \
    X(DECREMENT, a -= 1) \
    X(XOR, a ^= b) \
    X(ADD_BACK, b += a) \
    X(SUBTRACT_BACK, b -= a) \
    X(ROTATE_B, b = b << 13 | b >> 19) \
    X(FOLD_RIGHT, a ^= a >> 15) \
    X(FOLD_LEFT, b ^= b << 5) \
    X(TIMES_FIVE, b *= 5) \
    X(TIMES_NINE, a *= 9) \
    X(ADD_LOW, a += b & 0xff) \
    X(ADD_HIGH, b += a >> 24) \
    X(FLIP, a ^= 0x5555)

#define AS_NAME(name, action) name,
enum opcode { HALT, OPCODES_20(AS_NAME) };

/* All opcodes go back to one place: a jump table, or for few cases a chain of comparisons. */
#define AS_CASE(name, action) case name: action; break;
#define BY_SWITCH(count) \
    static uint32_t by_switch_##count(const uint8_t *pc, uint32_t a, uint32_t b) { \
        for (;;) { \
            switch (*pc++) { \
                OPCODES_##count(AS_CASE) \
            case HALT: return a ^ b; \
            default: abort(); \
            } \
        } \
    }

/* Each opcode ends in an indirect jump of its own. Labels as values are a GNU extension. */
#define AS_ADDRESS(name, action) &&do_##name,
#define AS_LABEL(name, action) do_##name: action; goto *handlers[*pc++];
#define BY_GOTO(count) \
    static uint32_t by_goto_##count(const uint8_t *pc, uint32_t a, uint32_t b) { \
        static const void *const handlers[] = {&&do_HALT, OPCODES_##count(AS_ADDRESS)}; \
        goto *handlers[*pc++]; \
        OPCODES_##count(AS_LABEL) \
    do_HALT: \
        return a ^ b; \
    }

BY_SWITCH(3) BY_SWITCH(5) BY_SWITCH(20)
BY_GOTO(3) BY_GOTO(5) BY_GOTO(20)

static const struct interpreter {
    const char *dispatch;
    int opcodes;
    uint32_t (*run)(const uint8_t *program, uint32_t a, uint32_t b);
} interpreters[] = {
    {"switch", 3, by_switch_3}, {"switch", 5, by_switch_5}, {"switch", 20, by_switch_20},
    {"goto", 3, by_goto_3},     {"goto", 5, by_goto_5},     {"goto", 20, by_goto_20},
};

static uint32_t interpret(const struct interpreter *interpreter, long passes) {
    uint8_t program[PROGRAM_LENGTH + 1] = {[PROGRAM_LENGTH] = HALT};
    uint32_t seed = 1, result = 0;
    for (int i = 0; i < PROGRAM_LENGTH; i++) {
        seed = seed * 1664525 + 1013904223;
        int place = (seed >> 16) % (i + 1);
        program[i] = program[place];
        program[place] = 1 + i % interpreter->opcodes;
    }
    for (long pass = 0; pass < passes; pass++) result = interpreter->run(program, result, pass);
    return result;
}

int main(int argc, char **argv) {
    long passes = argc == 4 ? atol(argv[3]) : argc == 3 ? DEFAULT_PASSES : 0;
    for (size_t i = 0; passes > 0 && i < sizeof interpreters / sizeof *interpreters; i++) {
        if (strcmp(argv[1], interpreters[i].dispatch) == 0 && atoi(argv[2]) == interpreters[i].opcodes) {
            printf("%08x\n", (unsigned)interpret(&interpreters[i], passes));
            return 0;
        }
    }
    fputs("usage: interpreter switch|goto 3|5|20 [PASSES]\n", stderr);
    return 2;
}
