/* Moves a cache's worth of elements from one layout to another. The two sides share no memory. */
#ifndef TS_BOX_H
#define TS_BOX_H
#include "array/array.h"

typedef struct ts_box_axis {
    int64_t count;    /* at least 1 */
    int64_t to, from; /* strides, in bytes */
} ts_box_axis;

typedef struct ts_box {
    char *to;
    const char *from;
    int64_t size; /* of an element */
    int rank;     /* at least 1 */
    ts_box_axis axes[TS_MAX_RANK];
} ts_box;

/* The axis with its direction changed, if need be, so that it writes upwards in memory. */
static inline ts_box_axis ts_upwards(ts_box_axis axis, char **to, const char **from)
{
    if (axis.to >= 0) return axis;
    *to += (axis.count - 1) * axis.to;
    *from += (axis.count - 1) * axis.from;
    return (ts_box_axis){axis.count, -axis.to, -axis.from};
}

void ts_move_box(const ts_box *box);

/* The same for a single axis. */
void ts_move_line(char *to, const char *from, ts_box_axis axis, int64_t size);
#endif
