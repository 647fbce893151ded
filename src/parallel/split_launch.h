/* Launches over split arrays. The kernel keeps its global indices, and runs once or a few times for
 * each local piece, on a part of the range. */
#ifndef TS_SPLIT_LAUNCH_H
#define TS_SPLIT_LAUNCH_H
#include "array/split.h"
#include "parallel/launch.h"

/* Where the plan marks an array as split, kernel->arrays has the `whole` of a ts_split. */
bool ts_kernel_has_splits(const ts_kernel *kernel);

/* The first of the devices that such a kernel works on. */
ts_device *ts_split_kernel_device(const ts_kernel *kernel);

typedef struct ts_split_outcome {
    ts_verdict verdict; /* nothing has run unless it is TS_RUNNABLE */
    ts_race race;
    bool begun; /* else a launch that failed may be tried again */
    ts_fault fault;
    ts_slot *totals; /* the caller's room */
} ts_split_outcome;

/* ts_kernel_prepare and ts_kernel_launch in one, after the exchanges that the kernel needs. It is
 * collective if the arrays are distributed, and the outcome is then the same on every rank.
 * `numbers` is a hash of the kernel's scalar inputs, on which the ranks must agree. */
ts_status ts_split_launch(ts_kernel *kernel, const ts_range *range, uint64_t numbers, bool tune,
                          ts_split_outcome *outcome, ts_error *err);
#endif
