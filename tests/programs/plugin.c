/* Built once for each -DNAME=..., so that the libraries have one size and different names. */
#include "spin.h"

FRAME void NAME(void) { spin(150); }
void run(void) { NAME(); AFTER_CALL(); }
