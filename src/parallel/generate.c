#include "parallel/generate.h"

#include <math.h>

#include "array/strips.h"
#include "base/random.h"

typedef struct random_job {
    ts_elements out;
    ts_random random;
} random_job;

static ts_status random_strip(const void *context, ts_span span, ts_error *err)
{
    static const double below_one[TS_DTYPES] = {
        [TS_F64] = 1,           [TS_F32] = 1 - 0x1p-24, [TS_F16] = 1 - 0x1p-11,
        [TS_BF16] = 1 - 0x1p-8, [TS_C128] = 1,          [TS_C64] = 1 - 0x1p-24};
    const random_job *job = context;
    const ts_dtype wide = ts_wide_dtype(job->out.dtype);
    const int64_t parts = wide == TS_C128 ? 2 : 1, count = parts * span.count;
    ts_strip spare;
    double *values = ts_span_room(&job->out, span, wide, &spare);
    if (job->random.stream == TS_STREAM_RAND) {
        const double top = below_one[job->out.dtype];
        ts_random_uniform(job->random, parts * span.first, count, values);
        for (int64_t i = 0; top < 1 && i < count; i++)
            values[i] = values[i] < top ? values[i] : top;
    } else {
        ts_random_normal(job->random, parts * span.first, count, values);
        for (int64_t i = 0; parts == 2 && i < count; i++) values[i] *= M_SQRT1_2;
    }
    return ts_span_write(&job->out, span, wide, values, err);
}

static ts_status fill_random(const ts_array *a, ts_random random, ts_error *err)
{
    if (ts_wide_dtype(a->dtype) == TS_I64)
        return TS_FAIL(err, TS_INVALID, "random values need a floating-point dtype, not %s",
                       ts_dtype_names[a->dtype]);
    const random_job job = {ts_elements_of(a, TS_WRITE), random};
    return ts_for_strips(ts_array_count(a), random_strip, &job, err);
}

ts_status ts_fill_uniform(const ts_array *a, uint64_t seed, ts_error *err)
{
    return fill_random(a, (ts_random){seed, TS_STREAM_RAND}, err);
}

ts_status ts_fill_normal(const ts_array *a, uint64_t seed, ts_error *err)
{
    return fill_random(a, (ts_random){seed, TS_STREAM_RANDN}, err);
}

typedef struct linear_job {
    ts_elements out;
    double first, last;
    int64_t steps;
} linear_job;

static ts_status linear_strip(const void *context, ts_span span, ts_error *err)
{
    const linear_job *job = context;
    const double steps = (double)(job->steps > 0 ? job->steps : 1), width = job->last - job->first;
    /* Dividing last keeps whole numbers whole and gives 3/10, not 3 * 0.1; but it can overflow. */
    const bool divide_last = isfinite(width * steps);
    ts_strip spare;
    double *values = ts_span_room(&job->out, span, TS_F64, &spare);
    for (int64_t i = 0; i < span.count; i++) {
        const double k = (double)(span.first + i);
        values[i] = divide_last ? job->first + k * width / steps
                                : job->first * (1 - k / steps) + job->last * (k / steps);
    }
    if (job->steps > 0 && span.first + span.count > job->steps) values[span.count - 1] = job->last;
    return ts_span_write(&job->out, span, TS_F64, values, err);
}

ts_status ts_fill_linear(const ts_array *a, double first, double last, ts_error *err)
{
    const linear_job job = {ts_elements_of(a, TS_WRITE), first, last, ts_array_count(a) - 1};
    return ts_for_strips(ts_array_count(a), linear_strip, &job, err);
}
