/* Quantiles by selection: k of them among n values take time n log k. */
#include <math.h>
#include <stdlib.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "parallel/reduce.h"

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

static double interpolate(const double *values, double position)
{
    const double low = values[(int64_t)floor(position)], high = values[(int64_t)ceil(position)];
    const double weight = position - floor(position);
    if (low == high) return low;
    return isfinite(high - low) ? low + weight * (high - low) : (1 - weight) * low + weight * high;
}

static void find_quantiles(double *values, int64_t n, int64_t count, const double *probabilities,
                           int64_t *ranks, double *out)
{
    for (int64_t i = 0; i < count; i++) {
        ranks[2 * i] = (int64_t)floor(probabilities[i] * (double)(n - 1));
        ranks[2 * i + 1] = (int64_t)ceil(probabilities[i] * (double)(n - 1));
    }
    qsort(ranks, 2 * (size_t)count, sizeof *ranks, compare_ranks);
    select_ranks(values, 0, n - 1, ranks, 2 * count, &(uint64_t){0});
    for (int64_t i = 0; i < count; i++)
        out[i] = interpolate(values, probabilities[i] * (double)(n - 1));
}

ts_status ts_quantiles(const ts_array *a, int64_t count, const double *probabilities, double *out,
                       ts_error *err)
{
    for (int64_t i = 0; i < count; i++)
        if (!(probabilities[i] >= 0 && probabilities[i] <= 1))
            return TS_FAIL(err, TS_INVALID, "a probability must be from 0 to 1, not %g",
                           probabilities[i]);
    ts_array work = {0}, least = {0};
    int64_t *ranks = NULL;
    ts_status status;

    if ((status = ts_least(a, TS_ALL_AXES, &least, err))) goto done;
    if (least.dtype == TS_F64 && isnan(*(const double *)ts_array_acquire(&least, TS_READ))) {
        for (int64_t i = 0; i < count; i++) out[i] = NAN;
        goto done;
    }
    if ((status = ts_array_new(TS_F64, a->rank, a->shape, &work, err))) goto done;
    if ((status = ts_array_initialize(&work, a, err))) goto done;
    ranks = ts_allocate(2 * count, sizeof *ranks, "the list of ranks", err);
    if ((status = ranks ? TS_OK : TS_NO_MEMORY)) goto done;
    find_quantiles(ts_array_acquire(&work, TS_READ_WRITE), ts_array_count(a), count, probabilities,
                   ranks, out);
    status = ts_poll_interrupt(err);
done:
    free(ranks);
    ts_array_release(&least);
    ts_array_release(&work);
    return status;
}
