/* Each statistic is a fold of a pending expression, so it needs no loop of its own. */
#include "parallel/reduce.h"

#include <math.h>

#include "array/pass.h"
#include "base/each_cpu.h"
#include "parallel/elementwise.h"

static ts_dtype floating_dtype(const ts_array *a)
{
    return ts_wide_dtype(a->dtype) == TS_C128 ? TS_C128 : TS_F64;
}

static ts_status extend(ts_array *a, ts_operator op, ts_dtype dtype, const ts_array *other,
                        ts_error *err)
{
    return ts_extend(a, ts_operation_of(op), dtype, other, err);
}

static ts_status check_not_empty(const ts_array *a, int axis, ts_error *err)
{
    if (ts_axis_length(a, axis)) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "the %s is empty", axis == TS_ALL_AXES ? "array" : "axis");
}

ts_status ts_check_ordered(const ts_array *a, ts_error *err)
{
    if (ts_wide_dtype(a->dtype) != TS_C128) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "complex numbers have no order");
}

ts_status ts_reduce_as_stored(ts_reduction *reduce, const ts_array *a, int axis, ts_array *out,
                              ts_error *err)
{
    const bool needs_order = axis == TS_ALL_AXES && (reduce == ts_argmin || reduce == ts_argmax);
    if (!ts_array_is_transposed(a) || needs_order || ts_array_worker(a))
        return reduce(a, axis, out, err);
    ts_array stored = *a, result = {0};
    ts_array_transpose(&stored);
    ts_status status =
        reduce(&stored, axis == TS_ALL_AXES ? axis : a->rank - 1 - axis, &result, err);
    ts_array_transpose(&result);
    if (!status) status = ts_array_contiguous(&result, result.dtype, out, err);
    ts_array_release(&result);
    return status;
}

ts_status ts_sum(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return ts_axis_fold(TS_ADD, ts_wide_dtype(a->dtype), a, axis, out, err);
}

ts_status ts_product(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return ts_axis_fold(TS_MULTIPLY, ts_wide_dtype(a->dtype), a, axis, out, err);
}

static ts_status extreme(ts_operator op, const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    if (ts_check_ordered(a, err) || check_not_empty(a, axis, err)) return TS_INVALID;
    return ts_axis_fold(op, ts_wide_dtype(a->dtype), a, axis, out, err);
}

ts_status ts_least(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return extreme(TS_MINIMUM, a, axis, out, err);
}

ts_status ts_greatest(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return extreme(TS_MAXIMUM, a, axis, out, err);
}

/* A few results on the host are finished sooner in a plain loop. */
static bool is_worth_a_pass(const ts_array *results)
{
    enum { FEW = 256 };
    return ts_array_count(results) > FEW || ts_array_worker(results);
}

ts_status ts_mean(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    if (check_not_empty(a, axis, err)) return TS_INVALID;
    const ts_status status = ts_axis_fold(TS_ADD, floating_dtype(a), a, axis, out, err);
    if (status) return status;
    const ts_array parts = ts_array_parts(out);
    const double length = (double)ts_axis_length(a, axis);
    if (is_worth_a_pass(out)) return ts_update(&parts, ts_operation_of(TS_DIVIDE), length, err);
    double *sums = ts_array_acquire(out, TS_READ_WRITE);
    for (int64_t i = 0; i < parts.shape[0]; i++) sums[i] /= length;
    return TS_OK;
}

/* sum |scale a_i|^2, where a NULL scale is 1. */
static ts_status sum_squares(const ts_array *a, const ts_array *scale, int axis, ts_array *out,
                             ts_error *err)
{
    if (!scale && axis == TS_ALL_AXES && floating_dtype(a) == TS_F64 && !ts_array_device(a))
        return ts_dot_on_host(TS_F64, a, a, out, err);
    ts_array terms = ts_array_share(a);
    ts_status status = scale ? extend(&terms, TS_MULTIPLY, floating_dtype(a), scale, err) : TS_OK;
    if (!status) status = extend(&terms, TS_ABS2, floating_dtype(a), NULL, err);
    if (!status) status = ts_sum(&terms, axis, out, err);
    ts_array_release(&terms);
    return status;
}

static double rescaling(double sum)
{
    return isinf(sum) ? 0x1p-600 : sum < 0x1p-900 ? 0x1p600 : 1;
}

/* Whether a pass can show that none of the sums needs rescaling. */
static ts_status test_range(const ts_array *sums, bool *in_range, ts_error *err)
{
    ts_status status = TS_OK;
    *in_range = is_worth_a_pass(sums);
    for (ts_operator op = TS_MINIMUM; op <= TS_MAXIMUM && *in_range; op++) {
        ts_array end = {0};
        status = extreme(op, sums, TS_ALL_AXES, &end, err);
        const double sum = status ? NAN : *(const double *)ts_array_acquire(&end, TS_READ);
        *in_range = !isnan(sum) && rescaling(sum) == 1;
        ts_array_release(&end);
    }
    return status;
}

/* sqrt(sum |a_i|^2 / divisor), done again at another scale if a sum leaves f64's range. */
static ts_status root_of_squares(const ts_array *a, int axis, double divisor, ts_array *out,
                                 ts_error *err)
{
    ts_status status = sum_squares(a, NULL, axis, out, err);
    bool in_range;
    if (status || (status = test_range(out, &in_range, err))) return status;
    if (in_range) {
        status = ts_update(out, ts_operation_of(TS_DIVIDE), divisor, err);
        return status ? status : ts_update(out, ts_find_operation("sqrt"), 0, err);
    }
    const int64_t count = ts_array_count(out);
    double *sums = ts_array_acquire(out, TS_READ_WRITE), *scales = NULL;
    in_range = true;
    for (int64_t i = 0; i < count; i++) in_range &= rescaling(sums[i]) == 1;
    ts_array scale = {0};
    if (!in_range) {
        scales = sums;
        for (int64_t i = 0; i < count; i++) scales[i] = rescaling(scales[i]);
        scale = *out;
        *out = (ts_array){0};
        status = sum_squares(a, &scale, axis, out, err);
        if (!status) sums = ts_array_acquire(out, TS_READ_WRITE);
    }
    for (int64_t i = 0; i < count && !status; i++)
        sums[i] = sqrt(sums[i] / divisor) / (scales ? scales[i] : 1);
    ts_array_release(&scale);
    return status;
}

ts_status ts_norm(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return root_of_squares(a, axis, 1, out, err);
}

/* Takes the mean out of *values, and makes *mean that. */
static ts_status centre(ts_array *values, int axis, ts_array *mean, ts_error *err)
{
    const ts_status status = ts_mean(values, axis, mean, err);
    return status ? status : extend(values, TS_SUBTRACT, mean->dtype, mean, err);
}

/* Counts the deviations that are so small that the rounding of their mean may show in them, and
 * replaces those by any better ones. */
FOR_EACH_CPU static int64_t settle_doubts(const ts_array *deviation, const ts_array *mean,
                                          const double *better)
{
    double *deviations = ts_array_acquire(deviation, TS_READ_WRITE);
    const double *means = ts_array_acquire(mean, TS_READ), *others = better ? better : deviations;
    const int64_t count = ts_array_count(mean), parts = mean->dtype == TS_C128 ? 2 : 1;
    int64_t doubts = 0;
#pragma omp simd reduction(+ : doubts)
    for (int64_t i = 0; i < count; i++) {
        const double level = fabs(means[parts * i]) + fabs(means[parts * i + parts - 1]);
        const double own = deviations[i], other = others[i];
        const bool doubtful = own <= 0x1p-21 * level;
        deviations[i] = doubtful ? other : own;
        doubts += doubtful;
    }
    return doubts;
}

/* The mean may be taken out a second time, for its own rounding, so that equal values give exactly
 * zero. A device always does that, since it would have to wait for the test. */
ts_status ts_std(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    ts_array values = ts_array_share(a), mean = {0}, rounding = {0}, better = {0};
    const double freedom = (double)(ts_axis_length(a, axis) - 1);
    const bool on_device = ts_array_worker(a) != NULL;
    ts_status status;

    if ((status = centre(&values, axis, &mean, err))) goto done;
    if (!on_device && (status = root_of_squares(&values, axis, freedom, out, err))) goto done;
    if (!on_device && !settle_doubts(out, &mean, NULL)) goto done;
    if ((status = centre(&values, axis, &rounding, err))) goto done;
    if ((status = root_of_squares(&values, axis, freedom, on_device ? out : &better, err)))
        goto done;
    if (!on_device) settle_doubts(out, &mean, ts_array_acquire(&better, TS_READ));
done:
    ts_array_release(&values);
    ts_array_release(&mean);
    ts_array_release(&rounding);
    ts_array_release(&better);
    return status;
}

/* Replaces *a by op(a, other), where a NULL `other` is zero. */
static ts_status compare(ts_array *a, ts_operator op, const ts_array *other, ts_error *err)
{
    const bool has_own_loop = !other && ts_operation_of(op)->loops[a->dtype].loop;
    return extend(a, op, has_own_loop ? a->dtype : ts_wide_dtype(a->dtype), other, err);
}

/* The first positions where that is true. */
static ts_status find(const ts_array *a, ts_operator op, const ts_array *other, int axis,
                      ts_array *out, ts_error *err)
{
    ts_array mask = ts_array_share(a);
    const bool as_it_is = a->dtype == TS_BOOL && !other && (op == TS_NE || !ts_array_worker(a));
    ts_status status = as_it_is ? TS_OK : compare(&mask, op, other, err);
    if (!status) status = ts_axis_find(&mask, !as_it_is || op == TS_NE, axis, out, err);
    ts_array_release(&mask);
    return status;
}

/* Across rows, stopping early would save nothing. */
static ts_status test_every_value(bool all, const ts_array *a, int axis, ts_array *out,
                                  ts_error *err)
{
    ts_array mask = ts_array_share(a), extremes = {0};
    ts_status status = a->dtype == TS_BOOL ? TS_OK : compare(&mask, TS_NE, NULL, err);
    if (!status) status = extreme(all ? TS_MINIMUM : TS_MAXIMUM, &mask, axis, &extremes, err);
    if (!status) status = ts_array_contiguous(&extremes, TS_BOOL, out, err);
    ts_array_release(&mask);
    ts_array_release(&extremes);
    return status;
}

/* Looks for a nonzero value, or with `all` for a zero one. */
static ts_status test(bool all, const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    if (axis > 0 && ts_array_count(a) && !ts_array_worker(a))
        return test_every_value(all, a, axis, out, err);
    ts_array first = {0};
    ts_status status = find(a, all ? TS_EQ : TS_NE, NULL, axis, &first, err);
    if (!status && ts_array_worker(&first)) {
        const ts_operand operands[] = {{.array = &first},
                                       {.number = {TS_I64, {.i64 = TS_NOWHERE}}}};
        status = ts_elementwise(ts_operation_of(all ? TS_EQ : TS_NE), operands, NULL, out, err);
        if (!status) status = ts_array_prepare(out, TS_READ, err);
    } else if (!status && !(status = ts_axis_new_result(a, axis, TS_BOOL, out, err))) {
        const int64_t *positions = ts_array_acquire(&first, TS_READ);
        uint8_t *answers = ts_array_acquire(out, TS_WRITE);
        for (int64_t i = 0, count = ts_array_count(out); i < count; i++)
            answers[i] = (positions[i] == TS_NOWHERE) == all;
    }
    ts_array_release(&first);
    return status;
}

ts_status ts_any(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return test(false, a, axis, out, err);
}

ts_status ts_all(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return test(true, a, axis, out, err);
}

static ts_status find_extreme(ts_operator op, const ts_array *a, int axis, ts_array *out,
                              ts_error *err)
{
    if (ts_check_ordered(a, err) || check_not_empty(a, axis, err)) return TS_INVALID;
    ts_array values = ts_array_in_order(a), best = {0};
    ts_status status;
    if (ts_axis_can_locate(&values, axis))
        status = ts_axis_locate(op, &values, axis, out, err);
    else if (!(status = extreme(op, &values, axis, &best, err)))
        status = find(&values, TS_EQ_OR_NAN, &best, axis, out, err);
    ts_array_release(&best);
    ts_array_release(&values);
    return status;
}

ts_status ts_argmin(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return find_extreme(TS_MINIMUM, a, axis, out, err);
}

ts_status ts_argmax(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return find_extreme(TS_MAXIMUM, a, axis, out, err);
}

ts_status ts_dot(const ts_array *a, const ts_array *b, ts_array *out, ts_error *err)
{
    if (!ts_array_same_shape(a, b))
        return TS_FAIL(err, TS_INVALID, "the shapes %s and %s differ",
                       ts_describe_shape(a->rank, a->shape).text,
                       ts_describe_shape(b->rank, b->shape).text);
    const ts_dtype x = ts_wide_dtype(a->dtype), y = ts_wide_dtype(b->dtype);
    const ts_dtype dtype = x == TS_I64 || y == TS_C128 ? y : x;
    if (dtype != TS_I64 && !ts_array_device(a) && !ts_array_device(b))
        return ts_dot_on_host(dtype, a, b, out, err);
    ts_array terms = ts_array_share(a);
    ts_status status = x == TS_C128 ? extend(&terms, TS_CONJ, x, NULL, err) : TS_OK;
    if (!status) status = extend(&terms, TS_MULTIPLY, dtype, b, err);
    if (!status) status = ts_sum(&terms, TS_ALL_AXES, out, err);
    ts_array_release(&terms);
    return status;
}

ts_status ts_accumulate(ts_operator op, const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    const bool chooses = op == TS_MINIMUM || op == TS_MAXIMUM;
    if (chooses && ts_check_ordered(a, err)) return TS_INVALID;
    const ts_dtype dtype = !chooses && ts_wide_dtype(a->dtype) == TS_I64 ? TS_I64 : a->dtype;
    ts_array values = ts_array_in_order(a);
    ts_status status = ts_array_new_on(ts_array_device(a), dtype, a->rank, a->shape, out, err);
    if (!status) status = ts_axis_scan(op, &values, axis, out, err);
    ts_array_release(&values);
    return status;
}

/* exp(a - max a) / sum exp(a - max a), in which no exponential overflows. */
ts_status ts_softmax(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    if (ts_check_ordered(a, err)) return TS_INVALID;
    const ts_dtype working = a->dtype == TS_F32 ? TS_F32 : TS_F64;
    const ts_dtype dtype = ts_wide_dtype(a->dtype) == TS_F64 ? a->dtype : TS_F64;
    ts_array weights = ts_array_in_order(a), shares = {0}, top = {0}, total = {0};
    ts_status status;

    if ((status = ts_axis_fold(TS_MAXIMUM, TS_F64, &weights, axis, &top, err))) goto done;
    if ((status = extend(&weights, TS_SUBTRACT, working, &top, err))) goto done;
    if ((status = ts_extend(&weights, ts_find_operation("exp"), working, NULL, err))) goto done;
    if ((status = ts_array_prepare(&weights, TS_READ, err))) goto done;
    if ((status = ts_sum(&weights, axis, &total, err))) goto done;
    shares = ts_array_share(&weights);
    if ((status = extend(&shares, TS_DIVIDE, working, &total, err))) goto done;
    if ((status = ts_array_move(&weights, &shares, err))) goto done;
    status = ts_array_contiguous(&weights, dtype, out, err);
done:
    ts_array_release(&shares);
    ts_array_release(&weights);
    ts_array_release(&top);
    ts_array_release(&total);
    return status;
}
