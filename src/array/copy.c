#include <string.h>

#include "array/storage.h"

ts_status ts_array_initialize(const ts_array *target, const ts_array *source, ts_error *err)
{
    ts_array spread;
    const bool same = ts_array_same_shape(source, target);
    if (!same) spread = *source;
    ts_status status = same ? TS_OK : ts_array_broadcast(&spread, target->rank, target->shape, err);
    if (!status) status = ts_array_prepare(target, TS_WRITE, err);
    if (!status && !same && ts_array_count(source) != ts_array_count(target))
        status = ts_array_prepare(source, TS_READ, err);
    return status ? status : ts_store_array(target, source, err);
}

ts_status ts_array_fill(const ts_array *target, ts_scalar value, ts_error *err)
{
    ts_array number;
    ts_status status = ts_array_new_on(NULL, value.dtype, 0, NULL, &number, err);
    if (status) return status;
    memcpy(number.storage->bytes, &value.as, ts_dtype_size(value.dtype));
    status = ts_array_initialize(target, &number, err);
    ts_array_release(&number);
    return status;
}

static ts_status copy_as(const ts_array *a, ts_dtype dtype, ts_array *out, ts_error *err)
{
    ts_status status = ts_array_new_on(ts_array_device(a), dtype, a->rank, a->shape, out, err);
    if (!status) status = ts_array_initialize(out, a, err);
    if (status) ts_array_release(out);
    return status;
}

ts_status ts_array_contiguous(const ts_array *a, ts_dtype dtype, ts_array *out, ts_error *err)
{
    if (a->dtype != dtype || !ts_array_is_contiguous(a)) return copy_as(a, dtype, out, err);
    const ts_status status = ts_array_prepare(a, TS_READ, err);
    *out = status ? (ts_array){0} : ts_array_share(a);
    return status;
}

ts_array ts_array_in_order(const ts_array *a)
{
    enum { MOST_CACHED = 1 << 15, SHORT_AXIS = 8 };
    const bool gains = ts_array_is_transposed(a) && ts_array_count(a) > MOST_CACHED &&
                       a->shape[0] > SHORT_AXIS && a->shape[a->rank - 1] > SHORT_AXIS &&
                       !a->storage->device;
    ts_array copy;
    return gains && !copy_as(a, a->dtype, &copy, &(ts_error){0}) ? copy : ts_array_share(a);
}

ts_status ts_array_assign(const ts_array *target, const ts_array *source, ts_error *err)
{
    if (target->storage != source->storage && !ts_conversion_can_fail(target->dtype, source->dtype))
        return ts_array_initialize(target, source, err);
    ts_array staged;
    ts_status status = copy_as(source, target->dtype, &staged, err);
    if (!status) status = ts_array_initialize(target, &staged, err);
    ts_array_release(&staged);
    return status;
}
