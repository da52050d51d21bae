/* prof as `make` and the releases build it for static musl. */
#include "../prof.c"

#include "stand_ins.c"
