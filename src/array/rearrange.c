#include "array/rearrange.h"

#include <stdlib.h>

#include "array/box.h"
#include "array/common.h"
#include "array/strips.h"

enum { BLOCK_BYTES = 32 << 10 };

typedef struct job {
    ts_box whole; /* its axes are in the order of the target's memory */
    int by_source[TS_MAX_RANK];
    int64_t block[TS_MAX_RANK]; /* extents */
    bool staged;
} job;

static void insert_axis(ts_box *box, ts_box_axis axis)
{
    axis = ts_upwards(axis, &box->to, &box->from);
    int k = box->rank++;
    for (; k > 0 && box->axes[k - 1].to > axis.to; k--) box->axes[k] = box->axes[k - 1];
    box->axes[k] = axis;
}

static void merge_axes(ts_box *box)
{
    int last = 0;
    for (int k = 1; k < box->rank; k++) {
        ts_box_axis *inner = &box->axes[last];
        const ts_box_axis outer = box->axes[k];
        if (outer.to == inner->count * inner->to && outer.from == inner->count * inner->from)
            inner->count *= outer.count;
        else
            box->axes[++last] = outer;
    }
    box->rank = last + 1;
}

static void describe(ts_box *box, const ts_array *target, const ts_array *source)
{
    const int64_t size = (int64_t)ts_dtype_size(target->dtype);
    box->from = ts_array_acquire(source, TS_READ);
    box->to = ts_array_acquire(target, TS_WRITE);
    box->size = size;
    box->rank = 0;
    box->axes[0] = (ts_box_axis){1, size, size};
    for (int k = 0; k < target->rank; k++)
        if (target->shape[k] > 1)
            insert_axis(box, (ts_box_axis){target->shape[k], target->strides[k] * size,
                                           source->strides[k] * size});
    merge_axes(box);
}

/* Axes that the source only repeats come last. */
static uint64_t spread_in_source(ts_box_axis axis)
{
    return (uint64_t)llabs(axis.from) - 1;
}

static void order_by_source(job *j)
{
    const ts_box_axis *axes = j->whole.axes;
    for (int axis = 0; axis < j->whole.rank; axis++) {
        int k = axis;
        for (; k > 0 && spread_in_source(axes[j->by_source[k - 1]]) > spread_in_source(axes[axis]);
             k--)
            j->by_source[k] = j->by_source[k - 1];
        j->by_source[k] = axis;
    }
}

/* Lets a block take up to `run` neighbouring elements of one side. */
static void take_run(job *j, bool of_source, int64_t run)
{
    for (int k = 0; k < j->whole.rank && run > 1; k++) {
        const int axis = of_source ? j->by_source[k] : k;
        const int64_t extent = least(j->whole.axes[axis].count, run);
        if (extent > j->block[axis]) j->block[axis] = extent;
        run /= extent;
    }
}

/* Returns the number of blocks. Where the two sides differ in order, a block has whole cache lines
 * of both. Its source is staged if it comes from memory, or if a stride of a power of two would put
 * all its lines in one set of the cache. */
static int64_t plan_blocks(job *j, int64_t bytes)
{
    enum { MOST_IN_NEAR_CACHE = 256 << 10, MOST_IN_LAST_CACHE = 8 << 20, RUN_BYTES = 512 };
    const ts_box *whole = &j->whole;
    order_by_source(j);
    for (int k = 0; k < whole->rank; k++) j->block[k] = 1;
    const bool crosses = j->by_source[0] != 0 && whole->axes[0].from != 0;
    if (crosses) {
        const int64_t run = whole->size <= 2 ? 128 : 64;
        take_run(j, false, run);
        take_run(j, true, least(run, RUN_BYTES / whole->size));
    }
    const int64_t stride = llabs(whole->axes[0].from);
    j->staged = crosses && stride > RUN_BYTES &&
                bytes > (stride % RUN_BYTES ? MOST_IN_LAST_CACHE : MOST_IN_NEAR_CACHE);
    int64_t room = BLOCK_BYTES / whole->size, blocks = 1;
    for (int k = 0; k < whole->rank; k++) room /= j->block[k];
    for (int k = 0; k < whole->rank; k++) {
        const int64_t extent = least(whole->axes[k].count, j->block[k] * room);
        room = room * j->block[k] / extent;
        j->block[k] = extent;
        blocks *= shares(whole->axes[k].count, extent);
    }
    return blocks;
}

static void move_by_stages(const job *j, const ts_box *box)
{
    _Alignas(ts_strip) char stage[BLOCK_BYTES];
    ts_box fetch = *box, deliver = *box;
    int64_t stride = box->size;
    for (int k = 0; k < box->rank; k++) {
        const int axis = j->by_source[k];
        fetch.axes[axis].to = deliver.axes[axis].from = stride;
        stride *= box->axes[axis].count;
    }
    deliver.from = fetch.to = stage;
    ts_move_box(&fetch);
    ts_move_box(&deliver);
}

static ts_status move_block(const void *context, int64_t index, ts_error *err)
{
    (void)err;
    const job *j = context;
    ts_box box = j->whole;
    for (int k = 0; k < box.rank; k++) {
        ts_box_axis *axis = &box.axes[k];
        const int64_t blocks = shares(axis->count, j->block[k]);
        const int64_t first = index % blocks * j->block[k];
        index /= blocks;
        box.to += first * axis->to;
        box.from += first * axis->from;
        axis->count = least(j->block[k], axis->count - first);
    }
    if (j->staged)
        move_by_stages(j, &box);
    else
        ts_move_box(&box);
    return TS_OK;
}

ts_status ts_rearrange(const ts_array *target, const ts_array *source, ts_error *err)
{
    const int64_t bytes = ts_array_count(target) * (int64_t)ts_dtype_size(target->dtype);
    if (bytes == 0) return TS_OK;
    job j;
    describe(&j.whole, target, source);
    const int64_t blocks = plan_blocks(&j, bytes);
    return ts_for_pieces(blocks, bytes / (int64_t)sizeof(double), move_block, &j, err);
}
