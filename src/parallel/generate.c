#include "parallel/generate.h"

#include <math.h>

#include "array/common.h"
#include "array/pass.h"
#include "array/strips.h"
#include "base/each_cpu.h"
#include "base/embed.h"
#include "base/random.h"

TS_EMBED(uniform_text, "kernels/array_uniform.h");
TS_EMBED(ramp_text, "kernels/array_ramp.h");

static const double below_one[TS_DTYPES] = {
    [TS_F64] = 1,           [TS_F32] = 1 - 0x1p-24, [TS_F16] = 1 - 0x1p-11,
    [TS_BF16] = 1 - 0x1p-8, [TS_C128] = 1,          [TS_C64] = 1 - 0x1p-24};

typedef struct random_job {
    ts_elements out;
    ts_random random;
    int64_t first;
} random_job;

FOR_EACH_CPU static void keep_below(double top, int64_t count, double *values)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) values[i] = values[i] < top ? values[i] : top;
}

static ts_status random_strip(const void *context, ts_span span, ts_error *err)
{
    const random_job *job = context;
    const ts_dtype wide = ts_wide_dtype(job->out.dtype);
    const int64_t parts = wide == TS_C128 ? 2 : 1, count = parts * span.count;
    ts_strip spare;
    double *values = ts_span_room(&job->out, span, wide, &spare);
    if (job->random.stream == TS_STREAM_RAND) {
        const double top = below_one[job->out.dtype];
        ts_random_uniform(job->random, parts * (job->first + span.first), count, values);
        if (top < 1) keep_below(top, count, values);
    } else {
        ts_random_normal(job->random, parts * (job->first + span.first), count, values);
        for (int64_t i = 0; parts == 2 && i < count; i++) values[i] *= M_SQRT1_2;
    }
    return ts_span_write(&job->out, span, wide, values, err);
}

/* The pass writes f64 values, `each` of them from a thread, into all of its target. */
static ts_status generate(ts_pass pass, int64_t each, ts_error *err)
{
    pass.device = ts_array_device(pass.target);
    pass.dtype = TS_F64;
    pass.count = ts_array_count(pass.target);
    pass.groups = shares(pass.count + each - 1, each * TS_THREADS);
    const ts_status status = ts_array_prepare(pass.target, TS_WRITE, err);
    return status ? status : ts_pass_run(&pass, NULL, err);
}

static ts_status draw_on_device(const ts_array *a, ts_random random, int64_t first, ts_error *err)
{
    const ts_array parts = ts_array_parts(a);
    const ts_draw draw = {random.seed, random.stream, parts.dtype == a->dtype ? first : 2 * first,
                          below_one[a->dtype]};
    return generate(
        (ts_pass){
            .texts = {uniform_text}, .own = &draw, .own_bytes = sizeof draw, .target = &parts},
        4, err);
}

/* Normal values are drawn on the host: a device's logarithm and sine would change their last bits.
 */
static ts_status fill_random(const ts_array *a, ts_random random, int64_t first, ts_error *err)
{
    if (ts_wide_dtype(a->dtype) == TS_I64)
        return TS_FAIL(err, TS_INVALID, "random values need a floating-point dtype, not %s",
                       ts_dtype_names[a->dtype]);
    if (random.stream == TS_STREAM_RAND && ts_array_worker(a) && ts_array_is_contiguous(a))
        return draw_on_device(a, random, first, err);
    const random_job job = {ts_elements_of(a, TS_WRITE), random, first};
    return ts_for_strips(ts_array_count(a), random_strip, &job, err);
}

ts_status ts_fill_uniform(const ts_array *a, uint64_t seed, int64_t first, ts_error *err)
{
    return fill_random(a, (ts_random){seed, TS_STREAM_RAND}, first, err);
}

ts_status ts_fill_normal(const ts_array *a, uint64_t seed, int64_t first, ts_error *err)
{
    return fill_random(a, (ts_random){seed, TS_STREAM_RANDN}, first, err);
}

typedef struct linear_job {
    ts_elements out;
    ts_ramp ramp;
    int64_t skipped;
} linear_job;

/* ramp_value's usual case, which vectorises. */
FOR_EACH_CPU static void fill_inside(ts_ramp ramp, int64_t first, int count, double *values)
{
    const double width = ramp.last - ramp.first, steps = (double)ramp.steps, start = (double)first;
#pragma omp simd
    for (int i = 0; i < count; i++) values[i] = ramp.first + (start + i) * width / steps;
}

static ts_status linear_strip(const void *context, ts_span span, ts_error *err)
{
    const linear_job *job = context;
    const ts_ramp ramp = job->ramp;
    ts_strip spare;
    double *values = ts_span_room(&job->out, span, TS_F64, &spare);
    const int64_t inside =
        is_finite((ramp.last - ramp.first) * (double)ramp.steps) ? span.count - 1 : 0;
    fill_inside(ramp, job->skipped + span.first, (int)inside, values);
    for (int64_t i = inside; i < span.count; i++)
        values[i] = ramp_value(ramp, job->skipped + span.first + i);
    return ts_span_write(&job->out, span, TS_F64, values, err);
}

ts_status ts_fill_linear(const ts_array *a, double first, double last, ts_error *err)
{
    const ts_ramp ramp = {first, last, ts_array_count(a) - 1};
    if (ts_array_worker(a) && !ts_conversion_can_fail(a->dtype, TS_F64))
        return generate(
            (ts_pass){.texts = {ramp_text}, .own = &ramp, .own_bytes = sizeof ramp, .target = a}, 1,
            err);
    return ts_fill_linear_part(a, first, last, ts_array_count(a), 0, err);
}

ts_status ts_fill_linear_part(const ts_array *a, double first, double last, int64_t count,
                              int64_t skipped, ts_error *err)
{
    const linear_job job = {ts_elements_of(a, TS_WRITE), {first, last, count - 1}, skipped};
    return ts_for_strips(ts_array_count(a), linear_strip, &job, err);
}
