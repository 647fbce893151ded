/* Arithmetic on sizes and indices. */
#ifndef TS_INTEGERS_H
#define TS_INTEGERS_H
#include <stdint.h>

static inline int64_t ts_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t ts_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* These two take a count from 0 up. */
static inline int64_t ts_divide_up(int64_t count, int64_t size)
{
    return (count + size - 1) / size;
}

static inline int64_t ts_round_up(int64_t count, int64_t multiple)
{
    return ts_divide_up(count, multiple) * multiple;
}

#endif
