#include "array/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "array/storage.h"

ts_shape_text ts_describe_shape(int rank, const int64_t *shape)
{
    ts_shape_text out = {"{"};
    size_t used = 1;
    for (int axis = 0; axis < rank; axis++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 axis ? ", " : "", shape[axis]);
    out.text[used] = '}';
    return out;
}

/* Even an empty array has strides, so the product of its other extents must not overflow. */
ts_status ts_check_extents(int rank, const int64_t *shape, ts_error *err)
{
    if (rank < 0 || rank > TS_MAX_RANK)
        return TS_FAIL(err, TS_INVALID, "an array has at most %d axes, not %d", TS_MAX_RANK, rank);
    double span = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return TS_FAIL(err, TS_INVALID, "the shape %s has a negative extent",
                           ts_describe_shape(rank, shape).text);
        if (shape[axis] > 0) span *= (double)shape[axis];
    }
    if (span < 0x1p58) return TS_OK;
    return TS_FAIL(err, TS_NO_MEMORY, "the shape %s, of %.3g elements, is too large for any memory",
                   ts_describe_shape(rank, shape).text, span);
}

static void lay_out(ts_array *a, int rank, const int64_t *shape)
{
    int64_t stride = 1;
    a->rank = rank;
#pragma GCC unroll 8
    for (int axis = 0; axis < TS_MAX_RANK; axis++) {
        a->shape[axis] = axis < rank ? shape[axis] : 0;
        a->strides[axis] = axis < rank ? stride : 0;
        stride *= a->shape[axis];
    }
}

ts_status ts_array_lay_out(ts_dtype dtype, int rank, const int64_t *shape, ts_array *out,
                           ts_error *err)
{
    const ts_status status = ts_check_extents(rank, shape, err);
    out->storage = NULL;
    out->dtype = dtype;
    out->offset = 0;
    lay_out(out, status ? 0 : rank, shape);
    return status;
}

ts_status ts_array_new(ts_dtype dtype, int rank, const int64_t *shape, ts_array *out, ts_error *err)
{
    const ts_status status = ts_array_new_on(NULL, dtype, rank, shape, out, err);
    if (!status && rank) out->storage->device = ts_default_device();
    return status;
}

void ts_array_release(ts_array *a)
{
    if (a->storage) ts_storage_release(a->storage);
    *a = (ts_array){0};
}

ts_array ts_array_share(const ts_array *a)
{
    a->storage->references++;
    return *a;
}

void *ts_array_acquire(const ts_array *a, ts_access access)
{
    if (!a->storage->bytes || (access & TS_WRITE && a->storage->readers) || a->storage->promised)
        ts_array_insist(a, access);
    if (a->storage->sides) ts_sides_acquire_host(a, access);
    return a->storage->bytes + a->offset * (int64_t)ts_dtype_size(a->dtype);
}

int64_t ts_array_count(const ts_array *a)
{
    int64_t count = 1;
    for (int axis = 0; axis < a->rank; axis++) count *= a->shape[axis];
    return count;
}

bool ts_array_is_contiguous(const ts_array *a)
{
    if (ts_array_count(a) == 0) return true;
    int64_t stride = 1;
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] != 1 && a->strides[axis] != stride) return false;
        stride *= a->shape[axis];
    }
    return true;
}

bool ts_array_same_shape(const ts_array *a, const ts_array *b)
{
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++) same = a->shape[axis] == b->shape[axis];
    return same;
}

bool ts_array_same_view(const ts_array *a, const ts_array *b)
{
    return a->storage == b->storage && a->dtype == b->dtype && a->offset == b->offset &&
           ts_array_same_shape(a, b) &&
           memcmp(a->strides, b->strides, (size_t)a->rank * sizeof *a->strides) == 0;
}

void ts_array_slice(ts_array *a, int axis, int64_t first, int64_t count, int64_t step)
{
    a->shape[axis] = count;
    if (ts_array_count(a) > 0) a->offset += first * a->strides[axis];
    if (count > 1) a->strides[axis] *= step;
}

void ts_array_select(ts_array *a, int axis, int64_t index)
{
    ts_array_slice(a, axis, index, 1, 1);
    a->rank--;
    for (; axis < a->rank; axis++) {
        a->shape[axis] = a->shape[axis + 1];
        a->strides[axis] = a->strides[axis + 1];
    }
}

bool ts_array_is_transposed(const ts_array *a)
{
    const int last = a->rank - 1;
    return last > 0 && a->shape[0] > 1 && a->shape[last] > 1 &&
           llabs(a->strides[0]) > llabs(a->strides[last]);
}

void ts_array_transpose(ts_array *a)
{
    for (int axis = 0; axis < a->rank / 2; axis++) ts_array_swap_axes(a, axis, a->rank - 1 - axis);
}

void ts_array_swap_axes(ts_array *a, int first, int second)
{
    const int64_t extent = a->shape[first], stride = a->strides[first];
    a->shape[first] = a->shape[second];
    a->strides[first] = a->strides[second];
    a->shape[second] = extent;
    a->strides[second] = stride;
}

ts_status ts_array_reshape(ts_array *a, int rank, const int64_t *shape, ts_error *err)
{
    const ts_status status = ts_check_extents(rank, shape, err);
    if (status) return status;
    ts_array shaped = *a;
    lay_out(&shaped, rank, shape);
    if (ts_array_count(&shaped) != ts_array_count(a))
        return TS_FAIL(
            err, TS_INVALID, "the shape %s holds %" PRId64 " elements, but the array has %" PRId64,
            ts_describe_shape(rank, shape).text, ts_array_count(&shaped), ts_array_count(a));
    *a = shaped;
    return TS_OK;
}

ts_status ts_array_broadcast(ts_array *a, int rank, const int64_t *shape, ts_error *err)
{
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != 1 && (axis >= rank || a->shape[axis] != shape[axis]))
            return TS_FAIL(err, TS_INVALID, "the shape %s does not broadcast to %s",
                           ts_describe_shape(a->rank, a->shape).text,
                           ts_describe_shape(rank, shape).text);
    for (int axis = 0; axis < rank; axis++) {
        if (axis >= a->rank || a->shape[axis] == 1) a->strides[axis] = 0;
        a->shape[axis] = shape[axis];
    }
    a->rank = rank;
    return TS_OK;
}

ts_status ts_array_join_shapes(ts_array *layout, const ts_array *a, ts_error *err)
{
    for (int axis = 0; axis < a->rank && axis < layout->rank; axis++)
        if (a->shape[axis] != 1 && layout->shape[axis] != 1 &&
            a->shape[axis] != layout->shape[axis])
            return TS_FAIL(err, TS_INVALID, "the shapes %s and %s do not match",
                           ts_describe_shape(layout->rank, layout->shape).text,
                           ts_describe_shape(a->rank, a->shape).text);
    for (int axis = 0; axis < a->rank; axis++)
        if (axis >= layout->rank || layout->shape[axis] == 1) layout->shape[axis] = a->shape[axis];
    if (a->rank > layout->rank) layout->rank = a->rank;
    return TS_OK;
}

void ts_arrays_merge_axes(int count, ts_array *const views[])
{
    for (int axis = views[0]->rank - 1; axis > 0; axis--) {
        const int64_t inner = views[0]->shape[axis - 1], outer = views[0]->shape[axis];
        bool joins = true;
        for (int i = 0; i < count && inner > 1 && outer > 1; i++)
            joins &= views[i]->strides[axis] == inner * views[i]->strides[axis - 1];
        for (int i = 0; i < count && joins; i++) {
            if (inner == 1) views[i]->strides[axis - 1] = views[i]->strides[axis];
            views[i]->shape[axis - 1] *= outer;
            ts_array_select(views[i], axis, 0);
        }
    }
}
