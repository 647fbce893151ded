#include "array/convert.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "array/box.h"
#include "array/common.h"
#include "base/each_cpu.h"
#include "base/half.h"

/* to[i] = value, an expression in x = from[i]. Contiguous values get a loop that vectorises. */
#define MAP(To, From, value)                                                                       \
    do {                                                                                           \
        typedef To to_type;                                                                        \
        to_type *out = to.data;                                                                    \
        const From *in = from.data;                                                                \
        if (to.stride == 1 && from.stride == 1) {                                                  \
            _Pragma("omp simd") for (int64_t i = 0; i < count; i++)                                \
            {                                                                                      \
                const From x = in[i];                                                              \
                out[i] = (value);                                                                  \
            }                                                                                      \
        } else {                                                                                   \
            _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++)                            \
            {                                                                                      \
                const From x = in[i * from.stride];                                                \
                out[i * to.stride] = (value);                                                      \
            }                                                                                      \
        }                                                                                          \
    } while (0)

bool ts_is_all_zero(const void *element, ts_dtype dtype)
{
    static const char zeros[sizeof(double complex)];
    return memcmp(element, zeros, ts_dtype_size(dtype)) == 0;
}

static void move(ts_run to, ts_run from, int64_t count)
{
    const int64_t size = (int64_t)ts_dtype_size(to.dtype);
    if (count <= 1 || (to.stride == 1 && from.stride == 1))
        memmove(to.data, from.data, (size_t)(count * size));
    else
        ts_move_line(to.data, from.data, (ts_box_axis){count, to.stride * size, from.stride * size},
                     size);
}

FOR_EACH_CPU static void widen(ts_run to, ts_run from, int64_t count)
{
    switch (from.dtype) {
    case TS_F32: MAP(double, float, x); break;
    case TS_F16: MAP(double, uint16_t, ts_f16_to_float(x)); break;
    case TS_BF16: MAP(double, uint16_t, ts_bf16_to_float(x)); break;
    case TS_I32: MAP(int64_t, int32_t, x); break;
    case TS_U8:
    case TS_BOOL: MAP(int64_t, uint8_t, x); break;
    case TS_C64: MAP(double complex, float complex, x); break;
    default: move(to, from, count);
    }
}

FOR_EACH_CPU static void narrow(ts_run to, ts_run from, int64_t count)
{
    switch (to.dtype) {
    case TS_F32: MAP(float, double, (float)x); break;
    case TS_F16: MAP(uint16_t, double, ts_float_to_f16(ts_round_to_odd(x))); break;
    case TS_BF16: MAP(uint16_t, double, ts_float_to_bf16(ts_round_to_odd(x))); break;
    case TS_I32: MAP(int32_t, int64_t, (int32_t)x); break;
    case TS_U8:
    case TS_BOOL: MAP(uint8_t, int64_t, (uint8_t)x); break;
    case TS_C64: MAP(float complex, double complex, (float complex)x); break;
    default: move(to, from, count);
    }
}

/* From one wide type to another. */
FOR_EACH_CPU static void cross(ts_run to, ts_run from, int64_t count)
{
    if (from.dtype == TS_I64 && to.dtype == TS_F64) MAP(double, int64_t, (double)x);
    if (from.dtype == TS_I64 && to.dtype == TS_C128) MAP(double complex, int64_t, (double)x);
    if (from.dtype == TS_F64 && to.dtype == TS_I64) MAP(int64_t, double, (int64_t)x);
    if (from.dtype == TS_F64 && to.dtype == TS_C128) MAP(double complex, double, x);
    if (from.dtype == TS_C128 && to.dtype == TS_I64)
        MAP(int64_t, double complex, (int64_t)creal(x));
    if (from.dtype == TS_C128 && to.dtype == TS_F64) MAP(double, double complex, creal(x));
}

/* The usual conversions that would otherwise take two steps. The values fit. */
FOR_EACH_CPU static bool take_shortcut(ts_run to, ts_run from, int64_t count)
{
    const bool is_byte = from.dtype == TS_U8 || from.dtype == TS_BOOL;
    if (from.dtype == TS_BOOL && to.dtype == TS_U8)
        move(to, from, count);
    else if (from.dtype == TS_F16 && to.dtype == TS_F32)
        MAP(float, uint16_t, ts_f16_to_float(x));
    else if (from.dtype == TS_F32 && to.dtype == TS_F16)
        MAP(uint16_t, float, ts_float_to_f16(x));
    else if (from.dtype == TS_I32 && to.dtype == TS_F64)
        MAP(double, int32_t, x);
    else if (from.dtype == TS_F64 && to.dtype == TS_I32)
        MAP(int32_t, double, (int32_t)x);
    else if (is_byte && to.dtype == TS_I32)
        MAP(int32_t, uint8_t, x);
    else if (is_byte && to.dtype == TS_F32)
        MAP(float, uint8_t, x);
    else if (is_byte && to.dtype == TS_F64)
        MAP(double, uint8_t, x);
    else if (from.dtype == TS_I32 && to.dtype == TS_F32)
        MAP(float, int32_t, (float)x);
    else
        return false;
    return true;
}

static ts_status check_real(ts_dtype dtype, ts_run from, int64_t count, ts_error *err)
{
    const double complex *values = from.data;
    for (int64_t i = 0; i < count; i++) {
        const double complex z = values[i * from.stride];
        if (cimag(z) != 0)
            return TS_FAIL(err, TS_INVALID,
                           "%g%+gi does not fit in %s; ts.real gives its real part", creal(z),
                           cimag(z), ts_dtype_names[dtype]);
    }
    return TS_OK;
}

FOR_EACH_CPU static bool all_within(const int64_t *values, int64_t count, int64_t low, int64_t high)
{
    int64_t outside = 0;
#pragma omp simd reduction(| : outside)
    for (int64_t i = 0; i < count; i++) outside |= (values[i] < low) | (values[i] > high);
    return !outside;
}

bool ts_all_within(const int64_t *values, int64_t count, int64_t low, int64_t high)
{
    return all_within(values, count, low, high);
}

/* Adding 1.5 * 2^52 rounds away a small number's fraction. */
FOR_EACH_CPU static bool all_small_and_whole(const double *values, int64_t count, double low,
                                             double high)
{
    uint64_t misfits = 0; /* the bits of each distance from a number that fits */
    low = fmax(low, -0x1p51);
    high = fmin(high, 0x1p51);
#pragma omp simd reduction(| : misfits)
    for (int64_t i = 0; i < count; i++) {
        const double whole = values[i] + 0x1.8p52 - 0x1.8p52, raised = whole > low ? whole : low;
        const union {
            double real;
            uint64_t bits;
        } distance = {values[i] - (raised < high ? raised : high)};
        misfits |= distance.bits;
    }
    return !(misfits << 1);
}

static ts_status check_integers(ts_dtype dtype, ts_run from, int64_t count, ts_error *err)
{
    static const int64_t ranges[TS_DTYPES][2] = {[TS_I64] = {INT64_MIN, INT64_MAX},
                                                 [TS_I32] = {INT32_MIN, INT32_MAX},
                                                 [TS_U8] = {0, UINT8_MAX},
                                                 [TS_BOOL] = {0, 1}};
    const int64_t low = ranges[dtype][0], high = ranges[dtype][1];
    const char *name = ts_dtype_names[dtype];
    if (from.dtype == TS_I64) {
        if (from.stride == 1 && all_within(from.data, count, low, high)) return TS_OK;
        for (int64_t i = 0; i < count; i++) {
            const int64_t x = ((const int64_t *)from.data)[i * from.stride];
            if (x < low || x > high)
                return TS_FAIL(err, TS_INVALID, "%" PRId64 " does not fit in %s", x, name);
        }
        return TS_OK;
    }
    const int64_t stride = from.dtype == TS_C128 ? 2 * from.stride : from.stride;
    if (stride == 1 && all_small_and_whole(from.data, count, (double)low, (double)high))
        return TS_OK;
    for (int64_t i = 0; i < count; i++) {
        const double x = ((const double *)from.data)[i * stride];
        if (isnan(x)) return TS_FAIL(err, TS_INVALID, "NaN does not fit in %s", name);
        if (x < (double)low || x >= (double)high + 1)
            return TS_FAIL(err, TS_INVALID, "%.15g does not fit in %s", x, name);
        if (x != (double)(int64_t)x)
            return TS_FAIL(err, TS_INVALID, "%.17g is not a whole number, as %s needs", x, name);
    }
    return TS_OK;
}

/* `from` is of a wide type. */
static ts_status check_fit(ts_dtype dtype, ts_run from, int64_t count, ts_error *err)
{
    const ts_dtype wide = ts_wide_dtype(dtype);
    if (from.dtype == TS_C128 && wide != TS_C128 && check_real(dtype, from, count, err))
        return TS_INVALID;
    if (wide != TS_I64 || from.dtype == dtype) return TS_OK;
    return check_integers(dtype, from, count, err);
}

static ts_status convert_strip(ts_run to, ts_run from, int64_t count, ts_error *err)
{
    ts_strip widened, crossed;
    if (from.dtype != ts_wide_dtype(from.dtype)) {
        if (take_shortcut(to, from, count)) return TS_OK;
        const ts_run next = {&widened, ts_wide_dtype(from.dtype), 1};
        widen(next.dtype == to.dtype ? to : next, from, count);
        if (next.dtype == to.dtype) return TS_OK;
        from = next;
    }
    if (check_fit(to.dtype, from, count, err)) return TS_INVALID;
    if (from.dtype != ts_wide_dtype(to.dtype)) {
        if (take_shortcut(to, from, count)) return TS_OK;
        const ts_run next = {&crossed, ts_wide_dtype(to.dtype), 1};
        cross(next.dtype == to.dtype ? to : next, from, count);
        if (next.dtype == to.dtype) return TS_OK;
        from = next;
    }
    narrow(to, from, count);
    return TS_OK;
}

static ts_run advanced(ts_run run, int64_t count)
{
    run.data = (char *)run.data + count * run.stride * (int64_t)ts_dtype_size(run.dtype);
    return run;
}

ts_status ts_convert(ts_run to, ts_run from, int64_t count, ts_error *err)
{
    ts_scalar once;
    if (to.dtype != from.dtype && from.stride == 0 && count > 1) {
        if (convert_strip((ts_run){&once.as, to.dtype, 0}, from, 1, err)) return TS_INVALID;
        from = (ts_run){&once.as, to.dtype, 0};
    }
    if (to.dtype == from.dtype) {
        move(to, from, count);
        return TS_OK;
    }
    if (ts_is_complex(to.dtype) && ts_is_complex(from.dtype) && to.stride == 1 && from.stride == 1)
        return ts_convert((ts_run){to.data, ts_real_dtype(to.dtype), 1},
                          (ts_run){from.data, ts_real_dtype(from.dtype), 1}, 2 * count, err);
    for (int64_t done = 0; done < count; done += TS_STRIP)
        if (convert_strip(advanced(to, done), advanced(from, done), least(count - done, TS_STRIP),
                          err))
            return TS_INVALID;
    return TS_OK;
}

void ts_widen_element(void *wide, const void *element, ts_dtype dtype)
{
    widen((ts_run){wide, ts_wide_dtype(dtype), 0}, (ts_run){(void *)element, dtype, 0}, 1);
}

ts_status ts_store_scalar(void *element, ts_dtype dtype, ts_scalar value, ts_error *err)
{
    if (dtype != TS_F64 || value.dtype != TS_F64)
        return ts_convert((ts_run){element, dtype, 0}, (ts_run){&value.as, value.dtype, 0}, 1, err);
    *(double *)element = value.as.f64;
    return TS_OK;
}
