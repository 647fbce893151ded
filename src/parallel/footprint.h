/* The values that a kernel's indices can take over part of its range. */
#ifndef TS_FOOTPRINT_H
#define TS_FOOTPRINT_H
#include "parallel/plan.h"

/* Whole numbers, held exactly. Either both ends are finite or neither is: beyond 2^52, where the
 * kernel's integers might wrap unseen, nothing is claimed. It is empty if low > high. */
typedef struct ts_interval {
    double low, high;
} ts_interval;

typedef struct ts_footprint {
    const ts_kernel_plan *plan;
    ts_interval symbols[TS_MOST_SYMBOLS];
} ts_footprint;

void ts_footprint_init(ts_footprint *f, const ts_kernel_plan *plan, const ts_range *range,
                       const ts_range_box *box);
ts_interval ts_form_interval(const ts_footprint *f, int64_t form);

/* The greatest that a loop's limit can lie beyond its start, in steps; infinite if unknown. */
double ts_loop_steps(const ts_footprint *f, const ts_symbol *loop);

/* An estimate of one iteration's time, in vector operations. */
double ts_iteration_cost(const ts_footprint *f);

/* A large box around the range's centre, perhaps empty, in which the fast version may run. With
 * `guesses_only`, the assumptions that are not guesses are left out. */
ts_range_box ts_find_interior(const ts_kernel_plan *plan, const ts_range *range, bool guesses_only);
#endif
