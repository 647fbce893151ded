#ifndef TS_CLOCK_H
#define TS_CLOCK_H
#include <time.h>

/* Monotonic wall-clock seconds. */
static inline double ts_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
#endif
