/* Compiled twice under different file names, for two static functions of one name. */
#include "spin.h"

#ifdef SECOND
#define MILLISECONDS 100
#else
#define MILLISECONDS 300
#endif

static FRAME void helper(void) { spin(MILLISECONDS); }

#ifdef SECOND
void second(void) { helper(); AFTER_CALL(); }
#else
void second(void);
int main(void) { return helper(), second(), 0; }
#endif
