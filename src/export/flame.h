/* A tree of stacks as one SVG file, which is a picture without its script and a page with it. */
#ifndef PROF_FLAME_H
#define PROF_FLAME_H

#include "folded.h"

void flame_write(FILE *out, const struct fold *fold);

#endif
