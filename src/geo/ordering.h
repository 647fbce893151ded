/* The max-min order: each point is nearly as far from all before it as any that is left. */
#ifndef TS_ORDERING_H
#define TS_ORDERING_H
#include "geo/neighbours.h"

typedef struct ts_order {
    ts_tree tree;     /* with its places */
    int32_t *places;  /* by site */
    int32_t *members; /* of the tree, by place */
    double *spacings; /* by place: the squared distance that it kept, which never rises */
} ts_order;

/* The members of `earlier`, which may be NULL, count as taken already. Release *out after a failure
 * too. */
ts_status ts_order_max_min(const ts_points *points, int64_t count, const ts_tree *earlier,
                           ts_order *out, ts_error *err);
void ts_order_release(ts_order *order); /* accepts a zeroed one, and leaves one */
#endif
