/* Quantiles by selection: k of them among n values take time n log k. A device sorts instead. */
#include <math.h>
#include <stdlib.h>

#include "array/pass.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "parallel/reduce.h"
#include "parallel/sort.h"

/* Moves the values of first .. last that are below the pivot (or equal to it, with `or_equal`) to
 * the front, without a branch that depends on them, and returns where the others start. */
static inline int64_t partition(double *values, int64_t first, int64_t last, double pivot,
                                bool or_equal)
{
    for (int64_t i = first; i <= last; i++) {
        const double x = values[i];
        values[i] = values[first];
        values[first] = x;
        first += or_equal ? x <= pivot : x < pivot;
    }
    return first;
}

/* Puts the values of the given ranks, which ascend, where a sort of first .. last would. Pivots
 * come from scattered places, so that sorted or periodic data is no slower than any other. */
static void select_ranks(double *values, int64_t first, int64_t last, const int64_t *ranks,
                         int64_t count, uint64_t *state)
{
    while (count > 0 && first < last && !ts_interrupted()) {
        *state = *state * 6364136223846793005U + 1442695040888963407U; /* Knuth's generator */
        const double pivot = values[first + (int64_t)(*state >> 16) % (last - first + 1)];
        int64_t split = partition(values, first, last, pivot, false), below = 0;
        const bool pivot_is_least = split == first;
        if (pivot_is_least) split = partition(values, first, last, pivot, true);
        while (below < count && ranks[below] < split) below++;
        if (!pivot_is_least) select_ranks(values, first, split - 1, ranks, below, state);
        first = split;
        ranks += below;
        count -= below;
    }
}

static int compare_ranks(const void *a, const void *b)
{
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Only the value's block comes from a device. */
static double value_at(const ts_array *values, double position)
{
    ts_array one = *values;
    ts_array_slice(&one, 0, (int64_t)position, 1, 1);
    return *(const double *)ts_array_acquire(&one, TS_READ);
}

static double interpolate(const ts_array *values, double position)
{
    const double low = value_at(values, floor(position)), high = value_at(values, ceil(position));
    const double weight = position - floor(position);
    if (low == high) return low;
    return isfinite(high - low) ? low + weight * (high - low) : (1 - weight) * low + weight * high;
}

/* Puts in their sorted places at least the values that the quantiles lie between. */
static ts_status arrange(ts_array *values, int64_t count, const double *probabilities,
                         ts_error *err)
{
    if (ts_array_worker(values)) {
        ts_array sorted = {0};
        const ts_status status = ts_sort(values, (ts_sort_options){0}, &sorted, err);
        ts_array_release(values);
        *values = sorted;
        return status;
    }
    const int64_t n = values->shape[0];
    int64_t *ranks = ts_allocate(2 * count, sizeof *ranks, "the list of ranks", err);
    if (!ranks) return TS_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        ranks[2 * i] = (int64_t)floor(probabilities[i] * (double)(n - 1));
        ranks[2 * i + 1] = (int64_t)ceil(probabilities[i] * (double)(n - 1));
    }
    qsort(ranks, 2 * (size_t)count, sizeof *ranks, compare_ranks);
    select_ranks(ts_array_acquire(values, TS_READ_WRITE), 0, n - 1, ranks, 2 * count,
                 &(uint64_t){0});
    free(ranks);
    return ts_poll_interrupt(err);
}

ts_status ts_quantiles(const ts_array *a, int64_t count, const double *probabilities, double *out,
                       ts_error *err)
{
    for (int64_t i = 0; i < count; i++)
        if (!(probabilities[i] >= 0 && probabilities[i] <= 1))
            return TS_FAIL(err, TS_INVALID, "a probability must be from 0 to 1, not %g",
                           probabilities[i]);
    ts_array work = {0}, least = {0};
    ts_status status;

    if ((status = ts_least(a, TS_ALL_AXES, &least, err))) goto done;
    if (least.dtype == TS_F64 && isnan(*(const double *)ts_array_acquire(&least, TS_READ))) {
        for (int64_t i = 0; i < count; i++) out[i] = NAN;
        goto done;
    }
    if ((status = ts_array_new_on(ts_array_device(a), TS_F64, a->rank, a->shape, &work, err)))
        goto done;
    if ((status = ts_array_initialize(&work, a, err))) goto done;
    work = ts_array_parts(&work);
    if ((status = arrange(&work, count, probabilities, err))) goto done;
    for (int64_t i = 0; i < count; i++)
        out[i] = interpolate(&work, probabilities[i] * (double)(work.shape[0] - 1));
done:
    ts_array_release(&least);
    ts_array_release(&work);
    return status;
}
