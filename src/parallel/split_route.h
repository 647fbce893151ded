/* Which piece runs which part of a launch over split arrays, and which halos that needs. */
#ifndef TS_SPLIT_ROUTE_H
#define TS_SPLIT_ROUTE_H
#include "array/split_store.h"
#include "parallel/launch.h"

/* The places of the route's dimension that one piece runs. */
typedef struct ts_share {
    ts_planes counted; /* these go to one piece each */
    ts_planes all;     /* with those that also write to another piece, and so run on both */
    ts_planes inner;   /* the counted ones that read no other piece's planes */
} ts_share;

typedef struct ts_need {
    int64_t depth;   /* the planes that are read beside each piece */
    bool exchanging; /* it reads those, or a periodic halo */
} ts_need;

typedef struct ts_route {
    int dimension;
    bool descending; /* the first piece has the last places */

    /* Some iterations run on several pieces, each of which keeps its own writes. Every value that
     * those depend on is known to be there. */
    bool repeats;
    ts_share shares[TS_MOST_DEVICES];
    ts_need needs[]; /* for each of the plan's arrays */
} ts_route;

/* `splits` has each of the plan's arrays that is split over the home, or else NULL. The plan's
 * numbers are the whole range's. */
void ts_find_route(const ts_kernel_plan *plan, const ts_range *range, const ts_split_home *home,
                   const ts_split *const *splits, ts_route *out);
#endif
