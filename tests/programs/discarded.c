/* Linked before split.c with --gc-sections, this leaves 64 KiB of debug information at address 0. */
static inline __attribute__((always_inline)) void ghost_inlined(void) { __asm__ volatile(".skip 65536"); }
void ghost(void) { ghost_inlined(); }
