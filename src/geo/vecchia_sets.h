/* Sets of sites, in each of which the last is conditioned on the others, and one pass over them on
 * this rank's threads or devices. */
#ifndef TS_VECCHIA_SETS_H
#define TS_VECCHIA_SETS_H
#include "geo/field.h"
#include "geo/neighbours.h"

/* Sums are formed by chunks, whose bounds depend on the count alone. A rank has whole chunks. */
typedef struct ts_sets {
    int64_t count, size;
    int64_t chunk, first, end; /* the sets in a chunk; this rank's sets */
    int32_t *members;          /* of this rank's; -1 pads a set's front */
    double *shares;            /* of a sample: how many sets each stands for. Else NULL */
} ts_sets;

ts_sets ts_share_sets(int64_t count, int64_t size); /* without members */

/* Fills this rank's sets. `find` gets room for `room` neighbours, and returns the last site of a
 * set after leaving the others in `nearest`. */
typedef int32_t ts_set_finder(const void *context, int64_t set, ts_nearest *nearest);
ts_status ts_find_sets(const ts_sets *sets, int64_t room, ts_set_finder *find, const void *context,
                       ts_error *err);

typedef struct ts_pass {
    const ts_sets *sets;
    const ts_field *const *fields; /* the sets' own, and then the changed ones */
    int64_t site_count;
    ts_conditioning layout;
    const int32_t *head;    /* one more set, each of whose sites is conditioned; may be NULL */
    const double *diagonal; /* by site; NULL for ones */
    bool on_cpu;
    double *weights; /* of this rank's sets; may be NULL */
} ts_pass;

ts_conditioning ts_conditioning_for(int64_t size, int64_t columns, int64_t changes);

/* Collective. Sets layout.cells - layout.sums sums, the first of which is not finite if a matrix
 * is not positive definite. */
ts_status ts_run_pass(const ts_pass *pass, double *sums, ts_error *err);

/* The error for a first sum that is not finite. */
ts_status ts_not_conditionable(ts_error *err);

/* Adds this rank's sets to the sums, unless no device can take them: then *done is false. */
ts_status ts_run_pass_on_devices(const ts_pass *pass, double *sums, bool *done, ts_error *err);
#endif
