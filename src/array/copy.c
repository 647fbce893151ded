#include "array/strips.h"

typedef struct copy_job {
    ts_elements target, source;
} copy_job;

static ts_status copy_strip(const void *context, ts_span span, ts_error *err)
{
    const copy_job *job = context;
    ts_strip spare;
    const void *values = ts_span_read(&job->source, span, job->source.dtype, &spare, err);
    return ts_span_write(&job->target, span, job->source.dtype, values, err);
}

ts_status ts_array_initialize(const ts_array *target, const ts_array *source, ts_error *err)
{
    ts_array spread = *source;
    const ts_status status = ts_array_broadcast(&spread, target->rank, target->shape, err);
    if (status) return status;
    const copy_job job = {ts_elements_of(target, TS_WRITE), ts_elements_of(&spread, TS_READ)};
    return ts_for_strips(ts_array_count(target), copy_strip, &job, err);
}

static ts_status copy_as(const ts_array *a, ts_dtype dtype, ts_array *out, ts_error *err)
{
    ts_status status = ts_array_new(dtype, a->rank, a->shape, out, err);
    if (!status) status = ts_array_initialize(out, a, err);
    if (status) ts_array_release(out);
    return status;
}

ts_status ts_array_contiguous(const ts_array *a, ts_dtype dtype, ts_array *out, ts_error *err)
{
    if (a->dtype != dtype || !ts_array_is_contiguous(a)) return copy_as(a, dtype, out, err);
    *out = ts_array_share(a);
    return TS_OK;
}

static bool conversion_can_fail(ts_dtype to, ts_dtype from)
{
    if (to == from || ts_wide_dtype(to) == TS_C128) return false;
    return ts_wide_dtype(to) == TS_I64 || ts_wide_dtype(from) == TS_C128;
}

ts_status ts_array_assign(const ts_array *target, const ts_array *source, ts_error *err)
{
    if (target->storage != source->storage && !conversion_can_fail(target->dtype, source->dtype))
        return ts_array_initialize(target, source, err);
    ts_array staged;
    ts_status status = copy_as(source, target->dtype, &staged, err);
    if (!status) status = ts_array_initialize(target, &staged, err);
    ts_array_release(&staged);
    return status;
}
