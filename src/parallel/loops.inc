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
#define TEST(name, In, value) LOOP(name, In, u8, 2, value)
#define REAL_TESTS(name, value) TEST(name, f64, value) TEST(name, f32, value)
#define INTEGER_TESTS(name, value)                                                                 \
    TEST(name, i64, value) TEST(name, i32, value) TEST(name, u8, value)
#define ORDERED(name, value) REAL_TESTS(name, value) INTEGER_TESTS(name, value)
#define FLOATING(name, value, of_complex) REALS(name, value) BINARY(name, c128, of_complex(x, y))
#define INTEGERS(name, value)                                                                      \
    BINARY(name, i64, value) BINARY(name, i32, value) BINARY(name, u8, value)
/* A narrow integer's loop, whose guard words a refusal with the wide loop's help. */
#define NARROW_LOOP(name, In, operands, value, quick, refused)                                     \
    TEXT(name, In, value)                                                                          \
    CPU_LOOP(name, In, In, operands, quick)                                                        \
    CPU_LOOP(name##_refused, In, In, operands, refused)                                            \
    static ts_status check_##name##_##In(int64_t count, const void *const in[], ts_error *err)     \
    {                                                                                              \
        const In *xs = in[0], *ys = in[(operands)-1];                                              \
        In any = 0;                                                                                \
        _Pragma("omp simd reduction(| : any)") for (int64_t i = 0; i < count; i++) any |=          \
            name##_refused_##In##_of(xs[i], ys[i]);                                                \
        for (int64_t i = 0; any; i++)                                                              \
            if (name##_refused_##In##_of(xs[i], ys[i]))                                            \
                return refuse(name##_i64, xs[i], ys[i], sizeof(In) == 1 ? TS_U8 : TS_I32, err);    \
        return TS_OK;                                                                              \
    }                                                                                              \
    static const ts_restriction name##_##In##_guard = {check_##name##_##In, #refused};
#define NARROW(name, In, ...) NARROW_LOOP(name, In, 2, __VA_ARGS__)
#define WRAPPING(name, In, Wide, sign)                                                             \
    NARROW(name, In, (In)((Wide)x sign y), (In)((Wide)x sign y),                                   \
           (Wide)x sign y != (In)((Wide)x sign y))
#define TRUNCATING(Out, dtype, refused)                                                            \
    LOOP(to_##Out, f64, Out, 1, (Out)x)                                                            \
    CPU_LOOP(misfits_##Out, f64, i64, 1, refused)                                                  \
    static ts_status check_to_##Out(int64_t count, const void *const in[], ts_error *err)          \
    {                                                                                              \
        const f64 *xs = in[0];                                                                     \
        i64 any = 0;                                                                               \
        _Pragma("omp simd reduction(| : any)") for (int64_t i = 0; i < count; i++) any |=          \
            misfits_##Out##_f64_of(xs[i], 0);                                                      \
        for (int64_t i = 0; any; i++)                                                              \
            if (ts_store_scalar(&(Out){0}, dtype, (ts_scalar){TS_F64, {.f64 = trunc(xs[i])}},      \
                                err))                                                              \
                return TS_INVALID;                                                                 \
        return TS_OK;                                                                              \
    }                                                                                              \
    static const ts_restriction to_##Out##_f64_guard = {check_to_##Out, #refused};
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
DECLARE_UNARY(log10)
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
#define IN_BLOCKS(name, In, Out, operands, block)                                                  \
    __attribute__((flatten)) static void name##_##In(int64_t count, void *out,                     \
                                                     const void *const in[])                       \
    {                                                                                              \
        const In *xs = in[0], *ys = in[(operands)-1];                                              \
        In x[block], y[block];                                                                     \
        Out last[block], *results = out;                                                           \
        for (; count >= (block);                                                                   \
             count -= (block), results += (block), xs += (block), ys += (block))                   \
            name##_block_##In(block, results, (const void *const[]){xs, ys});                      \
        if (count == 0) return;                                                                    \
        for (int i = 0; i < (block); i++)                                                          \
            x[i] = xs[i < count ? i : 0], y[i] = ys[i < count ? i : 0];                            \
        name##_block_##In(block, last, (const void *const[]){x, y});                               \
        memcpy(results, last, (size_t)count * sizeof(Out));                                        \
    }
#define LIBRARY_LOOP(name, In, operands, value)                                                    \
    CPU_LOOP(name##_block, In, In, operands, value) IN_BLOCKS(name, In, In, operands, BLOCK)
#define LIBRARY_TEXTS(name, value) TEXT(name, f64, value) TEXT(name, f32, value)
#define LIBRARY(name, operands, ...)                                                               \
    LIBRARY_TEXTS(name, name(__VA_ARGS__))                                                         \
    LIBRARY_LOOP(name, f64, operands, name(__VA_ARGS__))                                           \
    LIBRARY_LOOP(name, f32, operands, name##f(__VA_ARGS__))

/* A loop whose value is `quick`, which vectorises, wherever that is `trusted`, a test of x, y and
 * the result r. The others take `value`, which is also the devices' text. */
#ifdef __AVX2__
enum { QUICK_BLOCK = 64 };
#define STAGED_LOOP(name, In, Out, operands, value, first_stage, quick, trusted)                   \
    TEXT(name, In, value)                                                                          \
    __attribute__((noinline)) static Out name##_##In##_of(In x, __attribute__((unused)) In y)      \
    {                                                                                              \
        return value;                                                                              \
    }                                                                                              \
    static inline void name##_block_##In(int count, void *out, const void *const in[])             \
    {                                                                                              \
        const In *xs = in[0], *ys = in[(operands)-1];                                              \
        first_stage;                                                                               \
        Out spare[QUICK_BLOCK], *results = out == xs || out == ys ? spare : out;                   \
        __typeof__(_Generic(*xs, f32 : (i32)0, default : (i64)0)) doubts = 0;                      \
        _Pragma("omp simd reduction(| : doubts)") for (int i = 0; i < count; i++)                  \
        {                                                                                          \
            __attribute__((unused)) const In x = xs[i], y = ys[i];                                 \
            const Out r = results[i] = quick;                                                      \
            (void)r, doubts |= !(trusted);                                                         \
        }                                                                                          \
        for (int i = 0; doubts && i < count; i++) {                                                \
            __attribute__((unused)) const In x = xs[i], y = ys[i];                                 \
            const Out r = results[i];                                                              \
            if ((void)r, !(trusted)) results[i] = name##_##In##_of(x, y);                          \
        }                                                                                          \
        if (results == spare) memcpy(out, spare, (size_t)count * sizeof(Out));                     \
    }                                                                                              \
    IN_BLOCKS(name, In, Out, operands, QUICK_BLOCK)
#else
#define STAGED_LOOP(name, In, Out, operands, value, first_stage, quick, trusted)                   \
    LOOP(name, In, Out, operands, value)
#endif
#define QUICK_LOOP(name, In, Out, operands, value, quick, trusted)                                 \
    STAGED_LOOP(name, In, Out, operands, value, , quick, trusted)

/* Between f64 and integers below 2^51, which AVX2 has no instruction for. */
typedef union word {
    f64 real;
    u64 bits;
} word;
static const word OFFSET = {0x1.8p52};

static inline bool are_small(i64 x, i64 y)
{
    return (((u64)x + (1ULL << 50)) | ((u64)y + (1ULL << 50))) < 1ULL << 51;
}

static inline f64 small_real(i64 x)
{
    return (word){.bits = (u64)x + OFFSET.bits}.real - OFFSET.real;
}

static inline i64 small_integer(f64 x)
{
    return (i64)((word){x + OFFSET.real}.bits - OFFSET.bits);
}

static inline f64 small_quotient(i64 x, i64 y)
{
    return floor(small_real(x) / small_real(y));
}

/* Exact for a quotient below 2^52, whose rounding can only carry it one too far from zero. */
static inline f64 quick_remainder(f64 x, f64 y)
{
    const f64 size = fabs(y), first = fma(-trunc(fabs(x) / size), size, fabs(x));
    const f64 rest = copysign(first < 0 ? first + size : first, x);
    return ((rest != 0) & ((rest < 0) != (y < 0))) ? rest + y : rest;
}

#ifdef __AVX2__
#include "parallel/complex_pairs.inc"
#include "parallel/elementary.inc"
#else
#define COMPLEX_PAIRS(name, operands, value, in_vectors) LOOP(name, c128, c128, operands, value)
#endif

/* Once inlined, it would no longer look 16 bits wide, nor would its products. */
__attribute__((noinline)) static uint16_t inverse_of(u8 y)
{
    return UINT16_MAX / y;
}

/* Of bytes, by one number. (x + 1) floor(65535 / y) / 65536 has the whole part of x / y. */
#define BY_NUMBER(name, value)                                                                     \
    static void name##_by_number(int64_t count, void *out, const void *const in[])                 \
    {                                                                                              \
        const u8 *xs = in[0], y = *(const u8 *)in[1];                                              \
        const uint16_t inverse = inverse_of(y);                                                    \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++)                                    \
        {                                                                                          \
            const uint16_t next = xs[i] + 1, quotient = (uint32_t)next * inverse >> 16;            \
            ((u8 *)out)[i] = (u8)(value);                                                          \
        }                                                                                          \
    }

/* No operation but a division refuses a zero. */
static ts_status refuse(ts_loop *wide, i64 x, i64 y, ts_dtype dtype, ts_error *err)
{
    ts_scalar result = {.dtype = TS_I64};
    if (y == 0) return ts_nonzero_divisor.check(1, (const void *const[]){&x, &y}, err);
    wide(1, &result.as, (const void *const[]){&x, &y});
    return ts_store_scalar(&x, dtype, result, err);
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
#define ANALYTIC_FUNCTIONS(X) X(sqrt) X(log) X(tan) X(asin) X(acos) X(atan) X(cosh)
#define BOUNDED_FUNCTIONS(X) X(sin) X(cos)
#define REAL_FUNCTIONS(X) X(log2) X(log1p) X(expm1) X(erf) X(erfc)
#define ROUNDING_FUNCTIONS(X) X(floor) X(ceil) X(round)

#define REAL_LOOP(f) LIBRARY(f, 1, x)
#define ANALYTIC_LOOPS(f) REAL_LOOP(f) UNARY(f, c128, c##f(x))
#define BOUNDED_LOOPS(fn) LIBRARY_TEXTS(fn, fn(x)) \
    LIBRARY_LOOP(fn, f64, 1, within_one_f64(fn(x))) \
    LIBRARY_LOOP(fn, f32, 1, within_one_f32(fn##f(x))) UNARY(fn, c128, c##fn(x))
/* libmvec would hand each underflow, as in a Gaussian's tails, to libm. The argument is zeroed by a
 * product, since for a plain 0 the compiler would pass x all the same. */
#define FLUSHED(call, least, one) \
    (call((x < (least) - 1 ? (least) - 1 : x) * (x < (least) ? 0 : (one))) * (x < (least) ? 0 : (one)))
LIBRARY_TEXTS(exp, exp(x)) UNARY(exp, c128, cexp(x))
LIBRARY_LOOP(exp, f64, 1, FLUSHED(exp, -746.0, 1.0)) LIBRARY_LOOP(exp, f32, 1, FLUSHED(expf, -104.F, 1.F))
QUICK_LOOP(sinh, f64, f64, 1, sinh(x), quick_sinh(x), r == r) UNARY(sinh, c128, csinh(x))
TEXT(sinh, f32, sinh(x)) LIBRARY_LOOP(sinh, f32, 1, sinhf(x))
QUICK_LOOP(tanh, f64, f64, 1, tanh(x), quick_tanh(x), true) UNARY(tanh, c128, ctanh(x))
QUICK_LOOP(tanh, f32, f32, 1, (f32)tanh(x), quick_tanh_f32(x), true)
ANALYTIC_FUNCTIONS(ANALYTIC_LOOPS)
BOUNDED_FUNCTIONS(BOUNDED_LOOPS)
REAL_FUNCTIONS(REAL_LOOP)
ROUNDING_FUNCTIONS(REAL_LOOP) REAL_LOOP(trunc)
/* libmvec's is inexact at powers of ten. */
QUICK_LOOP(log10, f64, f64, 1, log10(x), log10(x), fabs(r - rint(r)) > 1e-12)
QUICK_LOOP(log10, f32, f32, 1, (f32)log10(x), log10f(x), fabsf(r - rintf(r)) > 1e-4F)

FLOATING(add, x + y, complex_sum)
BINARY(add, i64, (i64)((u64)x + (u64)y))
FLOATING(subtract, x - y, complex_difference)
BINARY(subtract, i64, (i64)((u64)x - (u64)y))
REALS(multiply, (x * y))
COMPLEX_PAIRS(multiply, 2, complex_product(x, y), multiply_pairs)
BINARY(multiply, i64, (i64)((u64)x * (u64)y))
REALS(divide, x / y)
COMPLEX_PAIRS(divide, 2, complex_quotient(x, y), divide_pairs)
STAGED_LOOP(pow, f64, f64, 2, pow(x, y),
    f64 highs[QUICK_BLOCK]; f64 lows[QUICK_BLOCK]; find_exponents(count, xs, ys, highs, lows),
    quick_pow(x, y, (long_real){highs[i], lows[i]}), r == r)
TEXT(pow, f32, pow(x, y)) LIBRARY_LOOP(pow, f32, 2, powf(x, y))
BINARY(pow, c128, complex_power(x, y))
BINARY(quotient, f64, floor(x / y))
QUICK_LOOP(quotient, i64, i64, 2, floor_quotient(x, y), small_integer(small_quotient(x, y)),
    are_small(x, y))
QUICK_LOOP(remainder, f64, f64, 2, floor_remainder(x, y), quick_remainder(x, y),
    (fabs(x) * 0x1p-52 < fabs(y)) & is_finite(y))
QUICK_LOOP(remainder, i64, i64, 2, (i64)((u64)x - (u64)floor_quotient(x, y) * (u64)y),
    small_integer(small_real(x) - small_quotient(x, y) * small_real(y)), are_small(x, y))
NARROW(add, i32, (i32)((i64)x + y), (i32)((i64)x + y), 
    (((i32)((i64)x + y) ^ x) & ((i32)((i64)x + y) ^ y)) >> 31)
NARROW(subtract, i32, (i32)((i64)x - y), (i32)((i64)x - y), (((i32)((i64)x - y) ^ x) & (x ^ y)) >> 31)
WRAPPING(multiply, i32, i64, *)
NARROW(add, u8, (u8)(x + y), (u8)(x + y), (u8)(x + y) < x)
NARROW(subtract, u8, (u8)(x - y), (u8)(x - y), x < y)
WRAPPING(multiply, u8, i32, *)
NARROW(quotient, i32, (i32)floor_quotient(x, y), (i32)floor((f64)x / y),
    (y == 0) | ((x == -2147483647 - 1) & (y == -1)))
NARROW(remainder, i32, (i32)(x - floor_quotient(x, y) * y), (i32)(x - floor((f64)x / y) * y), y == 0)
NARROW(quotient, u8, x / y, (u8)((f32)x / (f32)y), y == 0)
NARROW(remainder, u8, x % y, (u8)(x - (u8)((f32)x / (f32)y) * y), y == 0)
TRUNCATING(i32, TS_I32, !((x > -2147483649.0) & (x < 2147483648.0)))
TRUNCATING(u8, TS_U8, !((x > -1) & (x < 256)))
BY_NUMBER(quotient, quotient) BY_NUMBER(remainder, xs[i] - quotient * y)
REALS(minimum, ((x < y) | (x != x)) ? x : y) INTEGERS(minimum, x < y ? x : y)
REALS(maximum, ((x > y) | (x != x)) ? x : y) INTEGERS(maximum, x > y ? x : y)
LIBRARY(atan2, 2, x, y)
LIBRARY(hypot, 2, x, y)
LOOP(pair, f64, c128, 2, make_complex(x, y))

UNARY(same, i64, x) UNARY(same, i32, x) UNARY(same, u8, x) UNARY(same, f64, x) UNARY(same, f32, x)
UNARY(conj, c128, conj(x))
UNARY(negate, i64, (i64)(0 - (u64)x)) UNARY(negate, f64, -x) UNARY(negate, f32, -x)
UNARY(negate, c128, complex_negative(x)) UNARY(abs, f32, (f32)fabs(x))
UNARY(square, f64, (x * x)) UNARY(square, f32, (x * x))
COMPLEX_PAIRS(square, 1, complex_product(x, x), multiply_pairs)
UNARY(cube, f64, (x * x * x)) UNARY(cube, f32, (x * x * x))
UNARY(root, f64, is_finite(x) ? sqrt(x + 0) : fabs(x))
/* NOLINTNEXTLINE(performance-type-promotion-in-math-fn): OpenCL has no sqrtf */
UNARY(root, f32, is_finite(x) ? (f32)sqrt(x + 0) : (f32)fabs(x))
LOOP(abs2, c128, f64, 1, creal(x) * creal(x) + cimag(x) * cimag(x))
UNARY(abs, i64, x < 0 ? (i64)(0 - (u64)x) : x) UNARY(abs, f64, fabs(x))
NARROW_LOOP(negate, i32, 1, (i32)(0 - (i64)x), (i32)(0 - (i64)x), x == -2147483647 - 1)
NARROW_LOOP(abs, i32, 1, (i32)(x < 0 ? 0 - (i64)x : x), (i32)(x < 0 ? 0 - (i64)x : x), x == -2147483647 - 1)
QUICK_LOOP(abs, c128, f64, 1, cabs(x), sqrt(fma(creal(x), creal(x), cimag(x) * cimag(x))),
    ((r > 0x1p-480) & (r < 0x1p500)) | ((creal(x) == 0) & (cimag(x) == 0)))
LOOP(real, c128, f64, 1, creal(x))
LOOP(imag, c128, f64, 1, cimag(x))
LOOP(angle, c128, f64, 1, carg(x))
UNARY(imag, f64, 0) UNARY(angle, f64, atan2(0.0, x))

ORDERED(eq, x == y) LOOP(eq, c128, u8, 2, creal(x) == creal(y) && cimag(x) == cimag(y))
ORDERED(ne, x != y) LOOP(ne, c128, u8, 2, creal(x) != creal(y) || cimag(x) != cimag(y))
ORDERED(lt, x < y)  ORDERED(le, x <= y)
ORDERED(gt, x > y)  ORDERED(ge, x >= y)
LOOP(isnan, f64, u8, 1, x != x) LOOP(isnan, f32, u8, 1, x != x)
LOOP(isnan, c128, u8, 1, creal(x) != creal(x) || cimag(x) != cimag(x))
LOOP(isfinite, f64, u8, 1, is_finite(x)) LOOP(isfinite, f32, u8, 1, x - x == 0)
LOOP(isfinite, c128, u8, 1, is_finite(creal(x)) && is_finite(cimag(x)))
INTEGERS(and, (x & y)) INTEGERS(or, x | y) INTEGERS(xor, x ^ y)
SELECT(i64) SELECT(i32) SELECT(u8) SELECT(f64) SELECT(f32) SELECT(c128)
ORDERED(is, (x == y) | (x != x))

#include "parallel/folds.inc"
#ifdef __AVX2__
#include "parallel/quicksort.inc"
#else
#define SORTS .sort_32_bits = NULL
#endif

#define ENTRY(dtype, loop) [dtype] = {loop, loop##_text, NULL, NULL}
#define INT(name) ENTRY(TS_I64, name##_i64)
#define REAL(name) ENTRY(TS_F64, name##_f64)
#define FLOATS(name) REAL(name), ENTRY(TS_F32, name##_f32)
#define COMPLEX(name) ENTRY(TS_C128, name##_c128)
#define INTS(name) INT(name), ENTRY(TS_I32, name##_i32), ENTRY(TS_U8, name##_u8), ENTRY(TS_BOOL, name##_u8)
#define GUARDED(dtype, loop, by_number) [dtype] = {loop, loop##_text, &loop##_guard, by_number}
#define CHECKED_AND(name, by_number) INT(name), GUARDED(TS_I32, name##_i32, NULL), \
    GUARDED(TS_U8, name##_u8, by_number)
#define CHECKED(name) CHECKED_AND(name, NULL)
#define SIGNED(name) INT(name), GUARDED(TS_I32, name##_i32, NULL)
#define ANALYTIC_ENTRY(f) {#f, 1, TS_ARITHMETIC, {FLOATS(f), COMPLEX(f)}},
#define REAL_ENTRY(f) {#f, 1, TS_ARITHMETIC, {FLOATS(f)}},
#define ROUNDING_ENTRY(f) {#f, 1, TS_ARITHMETIC, {FLOATS(f), INTS(same)}},

static const ts_operation operations[] = {
    [TS_ADD] = {"+", 2, TS_ARITHMETIC, {CHECKED(add), FLOATS(add), COMPLEX(add)}},
    [TS_MULTIPLY] = {"*", 2, TS_ARITHMETIC, {CHECKED(multiply), FLOATS(multiply), COMPLEX(multiply)}},
    [TS_MINIMUM] = {"minimum", 2, TS_ARITHMETIC, {INTS(minimum), FLOATS(minimum)}},
    [TS_MAXIMUM] = {"maximum", 2, TS_ARITHMETIC, {INTS(maximum), FLOATS(maximum)}},
    [TS_SUBTRACT] = {"-", 2, TS_ARITHMETIC, {CHECKED(subtract), FLOATS(subtract), COMPLEX(subtract)}},
    [TS_DIVIDE] = {"/", 2, TS_ARITHMETIC, {FLOATS(divide), COMPLEX(divide)}},
    [TS_POWER] = {"^", 2, TS_ARITHMETIC, {FLOATS(pow), COMPLEX(pow)}},
    [TS_SQUARE] = {"x^2", 1, TS_ARITHMETIC, {FLOATS(square), COMPLEX(square)}},
    [TS_CUBE] = {"x^3", 1, TS_ARITHMETIC, {FLOATS(cube)}},
    [TS_ROOT] = {"x^0.5", 1, TS_ARITHMETIC, {FLOATS(root)}},
    [TS_ABS2] = {"|x|^2", 1, TS_MEASURING, {REAL(square), COMPLEX(abs2)}},
    [TS_CONJ] = {"conj", 1, TS_ARITHMETIC, {INTS(same), FLOATS(same), COMPLEX(conj)}},
    [TS_EQ] = {"eq", 2, TS_TESTING, {INTS(eq), FLOATS(eq), COMPLEX(eq)}},
    [TS_NE] = {"ne", 2, TS_TESTING, {INTS(ne), FLOATS(ne), COMPLEX(ne)}},
    [TS_XOR] = {"~", 2, TS_BITWISE, {INTS(xor)}},
    [TS_TRUNC] = ROUNDING_ENTRY(trunc)
    [TS_TRUNC_TO] = {"trunc to", 1, TS_ARITHMETIC,
        {GUARDED(TS_I32, to_i32_f64, NULL), GUARDED(TS_U8, to_u8_f64, NULL)}},
    [TS_EQ_OR_NAN] = {"eq or NaN", 2, TS_TESTING, {INTS(is), FLOATS(is)}},
    {"//", 2, TS_DIVIDING, {CHECKED_AND(quotient, quotient_by_number), REAL(quotient)}},
    {"%", 2, TS_DIVIDING, {CHECKED_AND(remainder, remainder_by_number), REAL(remainder)}},
    {"unary -", 1, TS_ARITHMETIC, {SIGNED(negate), FLOATS(negate), COMPLEX(negate)}},
    {"&", 2, TS_BITWISE, {INTS(and)}},
    {"|", 2, TS_BITWISE, {INTS(or)}},
    {"atan2", 2, TS_ARITHMETIC, {FLOATS(atan2)}},
    {"hypot", 2, TS_ARITHMETIC, {FLOATS(hypot)}},
    {"complex", 2, TS_PAIRING, {REAL(pair)}},
    {"abs", 1, TS_MEASURING, {SIGNED(abs), ENTRY(TS_U8, same_u8), FLOATS(abs), COMPLEX(abs)}},
    {"real", 1, TS_MEASURING, {INTS(same), FLOATS(same), COMPLEX(real)}},
    {"imag", 1, TS_MEASURING, {REAL(imag), COMPLEX(imag)}},
    {"angle", 1, TS_MEASURING, {REAL(angle), COMPLEX(angle)}},
    {"lt", 2, TS_TESTING, {INTS(lt), FLOATS(lt)}},
    {"le", 2, TS_TESTING, {INTS(le), FLOATS(le)}},
    {"gt", 2, TS_TESTING, {INTS(gt), FLOATS(gt)}},
    {"ge", 2, TS_TESTING, {INTS(ge), FLOATS(ge)}},
    {"isnan", 1, TS_TESTING, {FLOATS(isnan), COMPLEX(isnan)}},
    {"isfinite", 1, TS_TESTING, {FLOATS(isfinite), COMPLEX(isfinite)}},
    {"where", 3, TS_SELECTING, {INTS(where), FLOATS(where), COMPLEX(where)}},
    ANALYTIC_FUNCTIONS(ANALYTIC_ENTRY)
    BOUNDED_FUNCTIONS(ANALYTIC_ENTRY)
    ANALYTIC_ENTRY(exp) ANALYTIC_ENTRY(sinh) ANALYTIC_ENTRY(tanh)
    REAL_FUNCTIONS(REAL_ENTRY) REAL_ENTRY(log10)
    ROUNDING_FUNCTIONS(ROUNDING_ENTRY)
    {0}};

const ts_loop_set TS_LOOP_SET = {operations, FOLDS, SORTS};
/* clang-format on */
