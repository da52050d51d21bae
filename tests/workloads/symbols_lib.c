/* A library for symbols_app. With -fno-toplevel-reorder its functions lie in this order. */
#include "workload.h"

#ifndef HOT
#define HOT hot
#endif

NAMED void HOT(void)
{
	spin(120);
}

NAMED static void neighbour(void)
{
	spin(120);
}

NAMED void call_neighbour(void)
{
	neighbour();
}

#ifdef ALIASES
/* As a C library has them: the public name is weak, and an old version's name is shorter. */
NAMED static void impl(void)
{
	spin(120);
}

#define ALIAS(name, ...) void name(void) __attribute__((alias("impl"), __VA_ARGS__))

ALIAS(__lib_fetch, used);
ALIAS(__fetch, used);
ALIAS(__fetch_new, weak, symver("fetch@@V2"));
ALIAS(__fetch_old, symver("get@V1"));
ALIAS(fetch64, weak);
#endif
