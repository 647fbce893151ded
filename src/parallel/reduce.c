#include "parallel/reduce.h"

#include <complex.h>
#include <math.h>

#include "array/strips.h"

typedef double f64;
typedef int64_t i64;
typedef uint64_t u64; /* wraps, as Lua's integers do */
typedef double complex c128;

typedef struct pass pass;

/* Reduces a strip to one value, of the type that it reads. */
typedef void fold(const pass *p, int64_t count, const void *xs, const void *ys, void *out);

struct pass {
    fold *first, *rest; /* `rest` reduces the strips' results */
    ts_dtype dtype;
    c128 centre;
    f64 scale;
    bool paired;
    ts_elements x, y;
    char *results;
};

enum { LANES = 8 }; /* separate running results, which fill vector registers */

#define FOLD(name, T, start, join, term)                                                           \
    static inline T name##_term(__attribute__((unused)) const pass *p, T x,                        \
                                __attribute__((unused)) T y)                                       \
    {                                                                                              \
        return term;                                                                               \
    }                                                                                              \
    static void name(const pass *p, int64_t count, const void *xs, const void *ys, void *out)      \
    {                                                                                              \
        const T *x = xs, *y = ys;                                                                  \
        T lane[LANES];                                                                             \
        int64_t i = 0;                                                                             \
        for (int k = 0; k < LANES; k++) lane[k] = (start);                                         \
        for (; i + LANES <= count; i += LANES)                                                     \
            _Pragma("GCC unroll 8") for (int k = 0; k < LANES; k++) lane[k] =                      \
                join(lane[k], name##_term(p, x[i + k], y[i + k]));                                 \
        T total = lane[0];                                                                         \
        for (int k = 1; k < LANES; k++) total = join(total, lane[k]);                              \
        for (; i < count; i++) total = join(total, name##_term(p, x[i], y[i]));                    \
        *(T *)out = total;                                                                         \
    }

#define ADD(a, b) ((a) + (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define LESSER_OR_NAN(a, b) (isnan(a) ? (a) : LESSER(a, b))
#define GREATER_OR_NAN(a, b) (isnan(a) ? (a) : GREATER(a, b))

static inline f64 square(f64 x)
{
    return x * x;
}

/* clang-format off */
FOLD(sum_i64, u64, 0, ADD, x)
FOLD(sum_f64, f64, 0, ADD, x - creal(p->centre))
FOLD(sum_c128, c128, 0, ADD, x - p->centre)
FOLD(dot_i64, u64, 0, ADD, (x * y))
FOLD(dot_f64, f64, 0, ADD, (x * y))
FOLD(dot_c128, c128, 0, ADD, conj(x) * y)
FOLD(squares_f64, f64, 0, ADD, square((x - creal(p->centre)) * p->scale))
FOLD(squares_c128, c128, 0, ADD,
     square(creal(x - p->centre) * p->scale) + square(cimag(x - p->centre) * p->scale))
FOLD(min_i64, i64, INT64_MAX, LESSER, x)
FOLD(max_i64, i64, INT64_MIN, GREATER, x)
FOLD(min_f64, f64, INFINITY, LESSER_OR_NAN, x)
FOLD(max_f64, f64, -INFINITY, GREATER_OR_NAN, x)

static fold *const sums[TS_DTYPES] = {[TS_I64] = sum_i64, [TS_F64] = sum_f64, [TS_C128] = sum_c128};
static fold *const dots[TS_DTYPES] = {[TS_I64] = dot_i64, [TS_F64] = dot_f64, [TS_C128] = dot_c128};
/* clang-format on */

static ts_status fold_strip(const void *context, ts_span span, ts_error *err)
{
    const pass *p = context;
    ts_strip spare[2];
    const void *xs = ts_span_read(&p->x, span, p->dtype, &spare[0], err);
    const void *ys = p->paired ? ts_span_read(&p->y, span, p->dtype, &spare[1], err) : xs;
    const size_t strip = (size_t)(span.first / TS_STRIP);
    p->first(p, span.count, xs, ys, p->results + strip * ts_dtype_size(p->dtype));
    return TS_OK;
}

/* Reduces each strip, and then the strips' results in the same way. b may be NULL. */
static ts_status reduce(pass p, const ts_array *a, const ts_array *b, ts_scalar *out, ts_error *err)
{
    const int64_t count = ts_array_count(a), strips = ts_strip_count(count);
    ts_array results = {0};
    ts_status status = strips > 1 ? ts_array_new(p.dtype, 1, &strips, &results, err) : TS_OK;
    if (status) return status;
    *out = (ts_scalar){p.dtype, {.c128 = 0}};
    p.results = strips > 1 ? ts_array_acquire(&results, TS_WRITE) : (void *)&out->as;
    p.x = ts_elements_of(a, TS_READ);
    p.paired = b != NULL;
    if (b) p.y = ts_elements_of(b, TS_READ);
    status = ts_for_strips(count, fold_strip, &p, err);
    if (!status && strips > 1)
        status = reduce((pass){.first = p.rest, .rest = p.rest, .dtype = p.dtype}, &results, NULL,
                        out, err);
    ts_array_release(&results);
    return status;
}

static pass summing(ts_dtype dtype)
{
    return (pass){.first = sums[dtype], .rest = sums[dtype], .dtype = dtype};
}

static ts_dtype floating_dtype(const ts_array *a)
{
    return ts_wide_dtype(a->dtype) == TS_C128 ? TS_C128 : TS_F64;
}

static ts_status check_not_empty(const ts_array *a, ts_error *err)
{
    return ts_array_count(a) ? TS_OK : TS_FAIL(err, TS_INVALID, "the array is empty");
}

ts_status ts_sum(const ts_array *a, ts_scalar *out, ts_error *err)
{
    return reduce(summing(ts_wide_dtype(a->dtype)), a, NULL, out, err);
}

static ts_status extreme(const ts_array *a, fold *of_integers, fold *of_reals, ts_scalar *out,
                         ts_error *err)
{
    const ts_dtype dtype = ts_wide_dtype(a->dtype);
    if (dtype == TS_C128) return TS_FAIL(err, TS_INVALID, "complex numbers have no order");
    if (check_not_empty(a, err)) return TS_INVALID;
    fold *chosen = dtype == TS_I64 ? of_integers : of_reals;
    return reduce((pass){.first = chosen, .rest = chosen, .dtype = dtype}, a, NULL, out, err);
}

ts_status ts_min(const ts_array *a, ts_scalar *out, ts_error *err)
{
    return extreme(a, min_i64, min_f64, out, err);
}

ts_status ts_max(const ts_array *a, ts_scalar *out, ts_error *err)
{
    return extreme(a, max_i64, max_f64, out, err);
}

/* The mean of a - centre. A real one has a zero imaginary part. */
static ts_status mean_about(const ts_array *a, c128 centre, ts_scalar *out, ts_error *err)
{
    if (check_not_empty(a, err)) return TS_INVALID;
    pass p = summing(floating_dtype(a));
    p.centre = centre;
    const ts_status status = reduce(p, a, NULL, out, err);
    if (!status) out->as.c128 /= (f64)ts_array_count(a);
    return status;
}

ts_status ts_mean(const ts_array *a, ts_scalar *out, ts_error *err)
{
    return mean_about(a, 0, out, err);
}

/* sqrt(sum |a_i - centre|^2 / divisor), done again at another scale if the sum leaves f64's range.
 */
static ts_status root_of_squares(const ts_array *a, c128 centre, f64 divisor, ts_scalar *out,
                                 ts_error *err)
{
    pass p = summing(floating_dtype(a));
    p.first = p.dtype == TS_C128 ? squares_c128 : squares_f64;
    p.centre = centre;
    p.scale = 1;
    ts_status status = reduce(p, a, NULL, out, err);
    if (!status && (out->as.f64 < 0x1p-900 || isinf(out->as.f64))) {
        p.scale = isinf(out->as.f64) ? 0x1p-600 : 0x1p600;
        status = reduce(p, a, NULL, out, err);
    }
    if (!status) *out = (ts_scalar){TS_F64, {.f64 = sqrt(out->as.f64 / divisor) / p.scale}};
    return status;
}

ts_status ts_norm(const ts_array *a, ts_scalar *out, ts_error *err)
{
    return root_of_squares(a, 0, 1, out, err);
}

/* The mean is corrected for its own rounding, so that equal values give exactly zero. */
ts_status ts_std(const ts_array *a, ts_scalar *out, ts_error *err)
{
    ts_scalar mean, correction;
    ts_status status = mean_about(a, 0, &mean, err);
    if (!status) status = mean_about(a, mean.as.c128, &correction, err);
    if (status) return status;
    const f64 freedom = (f64)(ts_array_count(a) - 1);
    return root_of_squares(a, mean.as.c128 + correction.as.c128, freedom, out, err);
}

ts_status ts_dot(const ts_array *a, const ts_array *b, ts_scalar *out, ts_error *err)
{
    if (!ts_array_same_shape(a, b))
        return TS_FAIL(err, TS_INVALID, "the shapes %s and %s differ",
                       ts_describe_shape(a->rank, a->shape).text,
                       ts_describe_shape(b->rank, b->shape).text);
    const ts_dtype x = ts_wide_dtype(a->dtype), y = ts_wide_dtype(b->dtype);
    pass p = summing(x == TS_I64 || y == TS_C128 ? y : x);
    p.first = dots[p.dtype];
    return reduce(p, a, b, out, err);
}
