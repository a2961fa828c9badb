/* Exactly 2 * 50,000,000 + 5 instructions in user mode. */
        .globl _start
        .type _start, %function
_start: .cfi_startproc
        .cfi_undefined x30
        movz x1, #(50000000 & 0xffff)
        movk x1, #(50000000 >> 16), lsl #16
1:      subs x1, x1, #1
        b.ne 1b
        mov x0, #0
        mov x8, #93
        svc #0
        .cfi_endproc
        .size _start, . - _start
