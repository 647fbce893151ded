/* Every loop over a strip. The including file names the set, and is compiled for its CPU. The text
 * of each value also goes into the devices' kernels, so it keeps to what they can compile. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "array/common.h"
#include "kernels/array_complex.h"
#include "parallel/operations.h"

#define TEXT(name, In, value) static const char name##_##In##_text[] = #value;

/* Each defines the loop <name>_<In>, whose value is an expression in the operands x and y. */
#define LOOP(name, In, Out, operands, value)                                                       \
    TEXT(name, In, value) CPU_LOOP(name, In, Out, operands, value)
#define CPU_LOOP(name, In, Out, operands, value)                                                   \
    static inline Out name##_##In##_of(__attribute__((unused)) In x, __attribute__((unused)) In y) \
    {                                                                                              \
        return value;                                                                              \
    }                                                                                              \
    static inline void name##_##In(int64_t count, void *out, const void *const in[])               \
    {                                                                                              \
        const In *xs = in[0], *ys = in[(operands)-1];                                              \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++)((Out *)out)[i] =                   \
            name##_##In##_of(xs[i], ys[i]);                                                        \
    }
#define UNARY(name, In, value) LOOP(name, In, In, 1, value)
#define BINARY(name, In, value) LOOP(name, In, In, 2, value)
#define REALS(name, value) BINARY(name, f64, value) BINARY(name, f32, value)
#define ORDERED(name, value)                                                                       \
    LOOP(name, i64, u8, 2, value) LOOP(name, f64, u8, 2, value) LOOP(name, f32, u8, 2, value)
#define FLOATING(name, value, of_complex) REALS(name, value) BINARY(name, c128, of_complex(x, y))
#define BITWISE(name, value) BINARY(name, i64, value) BINARY(name, u8, value)
#define SELECT(In)                                                                                 \
    TEXT(where, In, x ? y : z)                                                                     \
    static void where_##In(int64_t count, void *out, const void *const in[])                       \
    {                                                                                              \
        const u8 *mask = in[0];                                                                    \
        const In *xs = in[1], *ys = in[2];                                                         \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++)                                    \
        {                                                                                          \
            const In x = xs[i], y = ys[i];                                                         \
            ((In *)out)[i] = mask[i] ? x : y;                                                      \
        }                                                                                          \
    }

#if defined(__AVX2__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTORISED __attribute__((simd("notinbranch"), const, nothrow))
#define DECLARE_UNARY(name)                                                                        \
    VECTORISED double name(double);                                                                \
    VECTORISED float name##f(float);
#define DECLARE_BINARY(name)                                                                       \
    VECTORISED double name(double, double);                                                        \
    VECTORISED float name##f(float, float);
/* clang-format off */
DECLARE_UNARY(exp) DECLARE_UNARY(log) DECLARE_UNARY(sin) DECLARE_UNARY(cos) DECLARE_BINARY(pow)
#if __GLIBC_PREREQ(2, 35)
DECLARE_UNARY(tan) DECLARE_UNARY(asin) DECLARE_UNARY(acos) DECLARE_UNARY(atan) DECLARE_UNARY(sinh)
DECLARE_UNARY(cosh) DECLARE_UNARY(tanh) DECLARE_UNARY(log1p) DECLARE_UNARY(expm1) DECLARE_UNARY(erf)
DECLARE_UNARY(erfc) DECLARE_UNARY(log2) DECLARE_BINARY(atan2) DECLARE_BINARY(hypot)
/* Not log10, which would be inexact at powers of ten. */
#endif
    /* clang-format on */
    enum {
        BLOCK = 16
    };
#else
enum { BLOCK = 1 };
#endif

/* libmvec rounds differently from libm, so a loop that calls it pads its last block: a value then
 * depends on the operands alone, and not on where they lie in a strip. */
#define LIBRARY_LOOP(name, In, operands, value)                                                    \
    CPU_LOOP(name##_block, In, In, operands, value)                                                \
    __attribute__((flatten)) static void name##_##In(int64_t count, void *out,                     \
                                                     const void *const in[])                       \
    {                                                                                              \
        const In *xs = in[0], *ys = in[(operands)-1];                                              \
        In x[BLOCK], y[BLOCK], *results = out;                                                     \
        for (; count >= BLOCK; count -= BLOCK, results += BLOCK, xs += BLOCK, ys += BLOCK)         \
            name##_block_##In(BLOCK, results, (const void *const[]){xs, ys});                      \
        if (count == 0) return;                                                                    \
        for (int i = 0; i < BLOCK; i++)                                                            \
            x[i] = xs[i < count ? i : 0], y[i] = ys[i < count ? i : 0];                            \
        name##_block_##In(BLOCK, x, (const void *const[]){x, y});                                  \
        memcpy(results, x, (size_t)count * sizeof(In));                                            \
    }
#define LIBRARY_TEXTS(name, value) TEXT(name, f64, value) TEXT(name, f32, value)
#define LIBRARY(name, operands, ...)                                                               \
    LIBRARY_TEXTS(name, name(__VA_ARGS__))                                                         \
    LIBRARY_LOOP(name, f64, operands, name(__VA_ARGS__))                                           \
    LIBRARY_LOOP(name, f32, operands, name##f(__VA_ARGS__))

enum { LANES = 32 }; /* separate running results, which fill vector registers */

/* The fold and the scan of a binary loop's operation. */
#define COMBINING(name, T)                                                                         \
    static void fold_##name##_##T(int64_t count, const void *values, void *out)                    \
    {                                                                                              \
        const T *x = values;                                                                       \
        T total = x[0], lane[LANES];                                                               \
        int64_t i = 1;                                                                             \
        if (count >= LANES) {                                                                      \
            memcpy(lane, x, sizeof lane);                                                          \
            for (i = LANES; i + LANES <= count; i += LANES)                                        \
                _Pragma("omp simd") for (int k = 0; k < LANES; k++) lane[k] =                      \
                    name##_##T##_of(lane[k], x[i + k]);                                            \
            _Pragma("GCC unroll 5") for (int half = LANES / 2; half > 0; half /= 2)                \
                _Pragma("omp simd") for (int k = 0; k < half; k++) lane[k] =                       \
                    name##_##T##_of(lane[k], lane[k + half]);                                      \
            total = lane[0];                                                                       \
        }                                                                                          \
        for (; i < count; i++) total = name##_##T##_of(total, x[i]);                               \
        *(T *)out = total;                                                                         \
    }                                                                                              \
    static void scan_##name##_##T(int64_t count, const void *values, const void *before,           \
                                  void *out)                                                       \
    {                                                                                              \
        const T *x = values;                                                                       \
        T total = before ? name##_##T##_of(*(const T *)before, x[0]) : x[0];                       \
        ((T *)out)[0] = total;                                                                     \
        for (int64_t i = 1; i < count; i++) ((T *)out)[i] = total = name##_##T##_of(total, x[i]);  \
    }

/* libmvec's rounding can carry a sine past 1, where it has no arcsine. */
static inline f64 within_one_f64(f64 x)
{
    return fabs(x) > 1 ? trunc(x) : x;
}

static inline f32 within_one_f32(f32 x)
{
    return fabsf(x) > 1 ? truncf(x) : x;
}

/* clang-format off */
#define ANALYTIC_FUNCTIONS(X) X(sqrt) X(exp) X(log) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh)
#define BOUNDED_FUNCTIONS(X) X(sin) X(cos) X(tanh)
#define REAL_FUNCTIONS(X) X(log2) X(log10) X(log1p) X(expm1) X(erf) X(erfc)
#define ROUNDING_FUNCTIONS(X) X(floor) X(ceil) X(round) X(trunc)

#define REAL_LOOP(f) LIBRARY(f, 1, x)
#define ANALYTIC_LOOPS(f) REAL_LOOP(f) UNARY(f, c128, c##f(x))
#define BOUNDED_LOOPS(fn) LIBRARY_TEXTS(fn, fn(x)) \
    LIBRARY_LOOP(fn, f64, 1, within_one_f64(fn(x))) \
    LIBRARY_LOOP(fn, f32, 1, within_one_f32(fn##f(x))) UNARY(fn, c128, c##fn(x))
ANALYTIC_FUNCTIONS(ANALYTIC_LOOPS)
BOUNDED_FUNCTIONS(BOUNDED_LOOPS)
REAL_FUNCTIONS(REAL_LOOP)
ROUNDING_FUNCTIONS(REAL_LOOP)

FLOATING(add, x + y, complex_sum)
BINARY(add, i64, (i64)((u64)x + (u64)y))
FLOATING(subtract, x - y, complex_difference)
BINARY(subtract, i64, (i64)((u64)x - (u64)y))
FLOATING(multiply, (x * y), complex_product)
BINARY(multiply, i64, (i64)((u64)x * (u64)y))
FLOATING(divide, x / y, complex_quotient)
LIBRARY(pow, 2, x, y)
BINARY(pow, c128, complex_power(x, y))
BINARY(quotient, f64, floor(x / y))
BINARY(quotient, i64, floor_quotient(x, y))
BINARY(remainder, f64, floor_remainder(x, y))
BINARY(remainder, i64, (i64)((u64)x - (u64)floor_quotient(x, y) * (u64)y))
REALS(minimum, ((x < y) | (x != x)) ? x : y) BINARY(minimum, i64, x < y ? x : y)
REALS(maximum, ((x > y) | (x != x)) ? x : y) BINARY(maximum, i64, x > y ? x : y)
LIBRARY(atan2, 2, x, y)
LIBRARY(hypot, 2, x, y)
LOOP(pair, f64, c128, 2, make_complex(x, y))

UNARY(same, i64, x) UNARY(same, f64, x) UNARY(conj, c128, conj(x))
UNARY(negate, i64, (i64)(0 - (u64)x)) UNARY(negate, f64, -x) UNARY(negate, f32, -x)
UNARY(negate, c128, complex_negative(x)) UNARY(abs, f32, (f32)fabs(x))
UNARY(square, f64, (x * x)) UNARY(square, f32, (x * x))
UNARY(square, c128, complex_product(x, x))
LOOP(abs2, c128, f64, 1, creal(x) * creal(x) + cimag(x) * cimag(x))
UNARY(abs, i64, x < 0 ? (i64)(0 - (u64)x) : x) UNARY(abs, f64, fabs(x))
LOOP(abs, c128, f64, 1, cabs(x))
LOOP(real, c128, f64, 1, creal(x))
LOOP(imag, c128, f64, 1, cimag(x))
LOOP(angle, c128, f64, 1, carg(x))
UNARY(imag, f64, 0) UNARY(angle, f64, atan2(0.0, x))

ORDERED(eq, x == y) LOOP(eq, c128, u8, 2, creal(x) == creal(y) && cimag(x) == cimag(y))
ORDERED(ne, x != y) LOOP(ne, c128, u8, 2, creal(x) != creal(y) || cimag(x) != cimag(y))
ORDERED(lt, x < y)  ORDERED(le, x <= y)
ORDERED(gt, x > y)  ORDERED(ge, x >= y)
LOOP(isnan, f64, u8, 1, x != x)
LOOP(isnan, c128, u8, 1, creal(x) != creal(x) || cimag(x) != cimag(x))
LOOP(isfinite, f64, u8, 1, is_finite(x))
LOOP(isfinite, c128, u8, 1, is_finite(creal(x)) && is_finite(cimag(x)))
BITWISE(and, (x & y)) BITWISE(or, x | y) BITWISE(xor, x ^ y)
SELECT(i64) SELECT(f64) SELECT(f32) SELECT(c128)
ORDERED(is, (x == y) | (x != x))

COMBINING(add, i64)      COMBINING(add, f64)      COMBINING(add, c128)
COMBINING(multiply, i64) COMBINING(multiply, f64) COMBINING(multiply, c128)
COMBINING(minimum, i64)  COMBINING(minimum, f64)
COMBINING(maximum, i64)  COMBINING(maximum, f64)

#define ENTRY(dtype, loop) [dtype] = {loop, loop##_text}
#define INT(name) ENTRY(TS_I64, name##_i64)
#define REAL(name) ENTRY(TS_F64, name##_f64)
#define FLOATS(name) REAL(name), ENTRY(TS_F32, name##_f32)
#define COMPLEX(name) ENTRY(TS_C128, name##_c128)
#define BYTES(name) ENTRY(TS_U8, name##_u8), ENTRY(TS_BOOL, name##_u8)
#define ANALYTIC_ENTRY(f) {#f, 1, TS_ARITHMETIC, {FLOATS(f), COMPLEX(f)}},
#define REAL_ENTRY(f) {#f, 1, TS_ARITHMETIC, {FLOATS(f)}},
#define ROUNDING_ENTRY(f) {#f, 1, TS_ARITHMETIC, {FLOATS(f), INT(same)}},
#define ORDERING(name) [TS_I64] = name##_i64, [TS_F64] = name##_f64
#define ALL(name) {ORDERING(name), [TS_C128] = name##_c128}

static const ts_operation operations[] = {
    [TS_ADD] = {"+", 2, TS_ARITHMETIC, {INT(add), FLOATS(add), COMPLEX(add)}},
    [TS_MULTIPLY] = {"*", 2, TS_ARITHMETIC, {INT(multiply), FLOATS(multiply), COMPLEX(multiply)}},
    [TS_MINIMUM] = {"minimum", 2, TS_ARITHMETIC, {INT(minimum), FLOATS(minimum)}},
    [TS_MAXIMUM] = {"maximum", 2, TS_ARITHMETIC, {INT(maximum), FLOATS(maximum)}},
    [TS_SUBTRACT] = {"-", 2, TS_ARITHMETIC, {INT(subtract), FLOATS(subtract), COMPLEX(subtract)}},
    [TS_DIVIDE] = {"/", 2, TS_ARITHMETIC, {FLOATS(divide), COMPLEX(divide)}},
    [TS_POWER] = {"^", 2, TS_ARITHMETIC, {FLOATS(pow), COMPLEX(pow)}},
    [TS_SQUARE] = {"x^2", 1, TS_ARITHMETIC, {FLOATS(square), COMPLEX(square)}},
    [TS_ABS2] = {"|x|^2", 1, TS_MEASURING, {REAL(square), COMPLEX(abs2)}},
    [TS_CONJ] = {"conj", 1, TS_ARITHMETIC, {INT(same), REAL(same), COMPLEX(conj)}},
    [TS_EQ] = {"eq", 2, TS_TESTING, {INT(eq), FLOATS(eq), COMPLEX(eq)}},
    [TS_NE] = {"ne", 2, TS_TESTING, {INT(ne), FLOATS(ne), COMPLEX(ne)}},
    [TS_EQ_OR_NAN] = {"eq or NaN", 2, TS_TESTING, {INT(is), FLOATS(is)}},
    {"//", 2, TS_DIVIDING, {INT(quotient), REAL(quotient)}},
    {"%", 2, TS_DIVIDING, {INT(remainder), REAL(remainder)}},
    {"unary -", 1, TS_ARITHMETIC, {INT(negate), FLOATS(negate), COMPLEX(negate)}},
    {"&", 2, TS_BITWISE, {INT(and), BYTES(and)}},
    {"|", 2, TS_BITWISE, {INT(or), BYTES(or)}},
    {"~", 2, TS_BITWISE, {INT(xor), BYTES(xor)}},
    {"atan2", 2, TS_ARITHMETIC, {FLOATS(atan2)}},
    {"hypot", 2, TS_ARITHMETIC, {FLOATS(hypot)}},
    {"complex", 2, TS_PAIRING, {REAL(pair)}},
    {"abs", 1, TS_MEASURING, {INT(abs), FLOATS(abs), COMPLEX(abs)}},
    {"real", 1, TS_MEASURING, {INT(same), REAL(same), COMPLEX(real)}},
    {"imag", 1, TS_MEASURING, {REAL(imag), COMPLEX(imag)}},
    {"angle", 1, TS_MEASURING, {REAL(angle), COMPLEX(angle)}},
    {"lt", 2, TS_TESTING, {INT(lt), FLOATS(lt)}},
    {"le", 2, TS_TESTING, {INT(le), FLOATS(le)}},
    {"gt", 2, TS_TESTING, {INT(gt), FLOATS(gt)}},
    {"ge", 2, TS_TESTING, {INT(ge), FLOATS(ge)}},
    {"isnan", 1, TS_TESTING, {REAL(isnan), COMPLEX(isnan)}},
    {"isfinite", 1, TS_TESTING, {REAL(isfinite), COMPLEX(isfinite)}},
    {"where", 3, TS_SELECTING, {INT(where), FLOATS(where), COMPLEX(where)}},
    ANALYTIC_FUNCTIONS(ANALYTIC_ENTRY)
    BOUNDED_FUNCTIONS(ANALYTIC_ENTRY)
    REAL_FUNCTIONS(REAL_ENTRY)
    ROUNDING_FUNCTIONS(ROUNDING_ENTRY)
    {0}};

const ts_loop_set TS_LOOP_SET = {
    operations,
    {ALL(fold_add), ALL(fold_multiply), {ORDERING(fold_minimum)}, {ORDERING(fold_maximum)}},
    {ALL(scan_add), ALL(scan_multiply), {ORDERING(scan_minimum)}, {ORDERING(scan_maximum)}}};
/* clang-format on */
