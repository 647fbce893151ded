#include "array/convert.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "array/common.h"
#include "base/each_cpu.h"
#include "base/half.h"

/* to[i] = value, an expression in x = from[i]. Copying and filling get loops that vectorise. */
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
        } else if (to.stride == 1 && from.stride == 0) {                                           \
            const From x = *in;                                                                    \
            _Pragma("omp simd") for (int64_t i = 0; i < count; i++) out[i] = (value);              \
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

FOR_EACH_CPU static void move(ts_run to, ts_run from, int64_t count)
{
    if (to.stride == 1 && from.stride == 1) {
        memmove(to.data, from.data, (size_t)count * ts_dtype_size(to.dtype));
        return;
    }
    if (to.stride == 1 && from.stride == 0 && count > TS_STRIP &&
        ts_is_all_zero(from.data, from.dtype)) {
        memset(to.data, 0, (size_t)count * ts_dtype_size(to.dtype));
        return;
    }
    switch (to.dtype) {
    case TS_F64: MAP(double, double, x); break;
    case TS_F32: MAP(float, float, x); break;
    case TS_F16:
    case TS_BF16: MAP(uint16_t, uint16_t, x); break;
    case TS_I64: MAP(int64_t, int64_t, x); break;
    case TS_I32: MAP(int32_t, int32_t, x); break;
    case TS_U8:
    case TS_BOOL: MAP(uint8_t, uint8_t, x); break;
    case TS_C128: MAP(double complex, double complex, x); break;
    case TS_C64: MAP(float complex, float complex, x); break;
    }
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
    if (from.dtype == TS_I32 && to.dtype == TS_F64)
        MAP(double, int32_t, x);
    else if (from.dtype == TS_F64 && to.dtype == TS_I32)
        MAP(int32_t, double, (int32_t)x);
    else if (from.dtype == TS_U8 && to.dtype == TS_I32)
        MAP(int32_t, uint8_t, x);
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
    for (int64_t done = 0; done < count; done += TS_STRIP)
        if (convert_strip(advanced(to, done), advanced(from, done), least(count - done, TS_STRIP),
                          err))
            return TS_INVALID;
    return TS_OK;
}

static ts_run column_of(ts_lattice lattice, int64_t column)
{
    lattice.first.data =
        advanced((ts_run){lattice.first.data, lattice.first.dtype, lattice.gap}, column).data;
    return lattice.first;
}

static ts_lattice transposed(ts_lattice lattice)
{
    return (ts_lattice){{lattice.first.data, lattice.first.dtype, lattice.gap},
                        lattice.first.stride};
}

enum { SQUARE = 4 };
typedef uint64_t square_side __attribute__((vector_size(8 * SQUARE), aligned(4), may_alias));

/* SQUARE columns of words, which lie side by side in `from`, and `gap` apart in `to`. */
FOR_EACH_CPU static void move_crosswise(char *to, int64_t gap, const char *from, int64_t stride,
                                        int64_t rows)
{
    for (int64_t i = 0; i < rows; i += SQUARE) {
        const int64_t first = least(i, rows - SQUARE); /* the last square may overlap */
        square_side in[SQUARE];
#pragma GCC unroll 4
        for (int k = 0; k < SQUARE; k++)
            in[k] = *(const square_side *)(from + 8 * (first + k) * stride);
#pragma GCC unroll 4
        for (int k = 0; k < SQUARE; k++)
            *(square_side *)(to + 8 * (first + k * gap)) =
                (square_side){in[0][k], in[1][k], in[2][k], in[3][k]};
    }
}

static inline __attribute__((always_inline)) void
move_rows(ts_lattice to, ts_lattice from, int64_t rows, int64_t columns, int64_t size)
{
    enum { BAND = 8 }; /* columns, which the first-level cache holds at any stride */
    for (int64_t left = 0; left < columns; left += BAND) {
        for (int64_t i = 0; i < rows; i++) {
            char *out = (char *)to.first.data + i * to.first.stride * size;
            const char *in = (char *)from.first.data + i * from.first.stride * size;
#pragma GCC unroll 4
            for (int64_t j = left; j < least(left + BAND, columns); j++)
                memcpy(out + j * to.gap * size, in + j * from.gap * size, (size_t)size);
        }
    }
}

/* Where one side's rows lie together, a column at a time would visit each cache line again and
 * again, and with a stride of a power of two would find it gone. */
static bool moves_by_rows(ts_lattice to, ts_lattice from, int64_t rows, int64_t columns)
{
    enum { SHORTEST_ROW = 32 }; /* bytes */
    const int64_t size = (int64_t)ts_dtype_size(to.first.dtype);
    if (to.first.dtype != from.first.dtype || columns * size < SHORTEST_ROW ||
        (to.gap != 1 && from.gap != 1))
        return false;
    switch (size) {
    case 1: move_rows(to, from, rows, columns, 1); return true;
    case 2: move_rows(to, from, rows, columns, 2); return true;
    case 4: move_rows(to, from, rows, columns, 4); return true;
    case 8: move_rows(to, from, rows, columns, 8); return true;
    default: move_rows(to, from, rows, columns, 16); return true;
    }
}

ts_status ts_convert_columns(ts_lattice to, ts_lattice from, int64_t rows, int64_t columns,
                             ts_error *err)
{
    enum { SHORT_COLUMN = 16 };
    const ts_dtype dtype = to.first.dtype;
    int64_t j = 0;
    if (dtype == from.first.dtype && ts_dtype_size(dtype) == 8 && to.first.stride == 1 &&
        from.gap == 1 && rows >= SQUARE)
        for (; j + SQUARE <= columns; j += SQUARE)
            move_crosswise(column_of(to, j).data, to.gap, column_of(from, j).data,
                           from.first.stride, rows);
    /* Short columns go a row at a time, unless a refusal must name the first misfit. */
    if (j == 0 && rows <= SHORT_COLUMN && columns > rows &&
        !ts_conversion_can_fail(dtype, from.first.dtype))
        return ts_convert_columns(transposed(to), transposed(from), columns, rows, err);
    if (j == 0 && rows > SHORT_COLUMN && moves_by_rows(to, from, rows, columns)) return TS_OK;
    for (; j < columns; j++)
        if (ts_convert(column_of(to, j), column_of(from, j), rows, err)) return TS_INVALID;
    return TS_OK;
}

ts_scalar ts_load_scalar(const void *element, ts_dtype dtype)
{
    ts_scalar value = {.dtype = ts_wide_dtype(dtype)};
    widen((ts_run){&value.as, value.dtype, 0}, (ts_run){(void *)element, dtype, 0}, 1);
    return value;
}

ts_status ts_store_scalar(void *element, ts_dtype dtype, ts_scalar value, ts_error *err)
{
    if (dtype != TS_F64 || value.dtype != TS_F64)
        return ts_convert((ts_run){element, dtype, 0}, (ts_run){&value.as, value.dtype, 0}, 1, err);
    *(double *)element = value.as.f64;
    return TS_OK;
}
