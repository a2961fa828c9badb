/* Debug information as the Elbrus compiler is said to write it: DWARF 2 in the 64-bit format, a
 * minimum instruction length of 8, line rows out of address order, and a unit without ranges.
 * The code is filler, and there are no unwind tables and no symbols for the functions. */
        .text
.Lcallee: .skip 64
.Lcaller: .skip 64
.Lend:

        .section .debug_abbrev
.Labbrev:
        .byte 1, 0x11, 1, 0x03, 0x08, 0x10, 0x07, 0, 0              /* unit: name, stmt_list */
        .byte 2, 0x2e, 0, 0x03, 0x08, 0x11, 0x01, 0x12, 0x01, 0, 0  /* function: name, low, high */
        .byte 0

        .section .debug_info
        .long 0xffffffff
        .quad 2f - 1f
1:      .short 2
        .quad .Labbrev
        .byte 8
        .byte 1; .asciz "wide.c"; .quad .Lline
        .byte 2; .asciz "callee"; .quad .Lcallee, .Lcaller
        .byte 2; .asciz "caller"; .quad .Lcaller, .Lend
        .byte 0
2:

        .macro at address
        .byte 0, 9, 2
        .quad \address
        .endm
        .macro row lines
        .byte 3
        .sleb128 \lines
        .byte 1
        .endm

        .section .debug_line
.Lline: .long 0xffffffff
        .quad 3f - 1f
1:      .short 2
        .quad 2f - 4f
4:      .byte 8, 1, -5, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1
        .byte 0
        .asciz "wide.c"; .byte 0, 0, 0
        .byte 0
2:      at .Lcaller;      row 19   /* line 20 */
        .byte 2, 4;       row 1    /* 32 bytes on: line 21 */
        at .Lcallee + 32; row -10  /* line 11 */
        at .Lcallee;      row -1   /* line 10 */
        at .Lend
        .byte 0, 1, 1
3:
        .section .note.GNU-stack, "", %progbits
