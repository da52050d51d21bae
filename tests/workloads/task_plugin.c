/* A library for tasks.c to load. */
#include "workload.h"

NAMED void in_plugin(long milliseconds)
{
	spin(milliseconds);
}
