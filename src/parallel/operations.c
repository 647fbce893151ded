#include "parallel/operations.h"

#include <complex.h>
#include <math.h>
#include <string.h>

typedef double f64;
typedef float f32;
typedef int64_t i64;
typedef uint64_t u64;
typedef uint8_t u8;
typedef double complex c128;

/* Each defines the loop <name>_<In>, whose value is an expression in the operands x and y. */
#define LOOP(name, In, Out, operands, value)                                                       \
    static void name##_##In(int64_t count, void *out, const void *const in[])                      \
    {                                                                                              \
        const In *xs = in[0], *ys = in[(operands)-1];                                              \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++)                                    \
        {                                                                                          \
            __attribute__((unused)) const In x = xs[i], y = ys[i];                                 \
            ((Out *)out)[i] = (value);                                                             \
        }                                                                                          \
    }
#define UNARY(name, In, value) LOOP(name, In, In, 1, value)
#define BINARY(name, In, value) LOOP(name, In, In, 2, value)
#define ORDERED(name, Out, value) LOOP(name, i64, Out, 2, value) LOOP(name, f64, Out, 2, value)
#define FLOATING(name, value)                                                                      \
    BINARY(name, f64, value) BINARY(name, f32, value) BINARY(name, c128, value)
#define BITWISE(name, value) BINARY(name, i64, value) BINARY(name, u8, value)
#define SELECT(In)                                                                                 \
    static void where_##In(int64_t count, void *out, const void *const in[])                       \
    {                                                                                              \
        const u8 *mask = in[0];                                                                    \
        for (int64_t i = 0; i < count; i++) ((In *)out)[i] = ((const In *)in[1 + !mask[i]])[i];    \
    }

/* Division rounds down and a remainder has the divisor's sign, as in Lua. */
static inline i64 floor_quotient(i64 x, i64 y)
{
    return y == -1 ? (i64)(0 - (u64)x) : x / y - (x % y != 0 && (x < 0) != (y < 0));
}

static inline f64 floor_remainder(f64 x, f64 y)
{
    const f64 rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* cpow goes through logarithms, which would make i^2 inexact. */
static inline c128 complex_power(c128 x, c128 y)
{
    if (cimag(y) != 0 || !(fabs(creal(y)) <= 64) || creal(y) != floor(creal(y))) return cpow(x, y);
    c128 product = 1;
    for (int bits = (int)fabs(creal(y)); bits; bits >>= 1, x *= x)
        if (bits & 1) product *= x;
    return creal(y) < 0 ? 1 / product : product;
}

static inline c128 make_complex(f64 re, f64 im)
{
    return (union {
               f64 parts[2];
               c128 z;
           }){{re, im}}
        .z;
}

/* clang-format off */
#define ANALYTIC_FUNCTIONS(X) \
    X(sqrt) X(exp) X(log) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh)
#define REAL_FUNCTIONS(X) X(log2) X(log10) X(log1p) X(expm1) X(erf) X(erfc)
#define ROUNDING_FUNCTIONS(X) X(floor) X(ceil) X(round) X(trunc)

#define ANALYTIC_LOOPS(f) UNARY(f, f64, f(x)) UNARY(f, c128, c##f(x))
#define REAL_LOOP(f) UNARY(f, f64, f(x))
ANALYTIC_FUNCTIONS(ANALYTIC_LOOPS)
REAL_FUNCTIONS(REAL_LOOP)
ROUNDING_FUNCTIONS(REAL_LOOP)

FLOATING(add, x + y)        BINARY(add, i64, (i64)((u64)x + (u64)y))
FLOATING(subtract, x - y)   BINARY(subtract, i64, (i64)((u64)x - (u64)y))
FLOATING(multiply, (x * y)) BINARY(multiply, i64, (i64)((u64)x * (u64)y))
FLOATING(divide, x / y)
BINARY(power, f64, y == 2 ? x * x : pow(x, y))
BINARY(power, c128, complex_power(x, y))
BINARY(quotient, f64, floor(x / y))
BINARY(quotient, i64, floor_quotient(x, y))
BINARY(remainder, f64, floor_remainder(x, y))
BINARY(remainder, i64, (i64)((u64)x - (u64)floor_quotient(x, y) * (u64)y))
BINARY(minimum, f64, x < y || isnan(x) ? x : y) BINARY(minimum, i64, x < y ? x : y)
BINARY(maximum, f64, x > y || isnan(x) ? x : y) BINARY(maximum, i64, x > y ? x : y)
BINARY(atan2, f64, atan2(x, y))
BINARY(hypot, f64, hypot(x, y))
LOOP(pair, f64, c128, 2, make_complex(x, y))

UNARY(same, i64, x) UNARY(same, f64, x) UNARY(conj, c128, conj(x))
UNARY(negate, i64, (i64)(0 - (u64)x)) UNARY(negate, f64, -x) UNARY(negate, c128, -x)
UNARY(abs, i64, x < 0 ? (i64)(0 - (u64)x) : x) UNARY(abs, f64, fabs(x))
LOOP(abs, c128, f64, 1, cabs(x))
LOOP(real, c128, f64, 1, creal(x))
LOOP(imag, c128, f64, 1, cimag(x))
LOOP(angle, c128, f64, 1, carg(x))
UNARY(imag, f64, 0) UNARY(angle, f64, atan2(0, x))

ORDERED(eq, u8, x == y) LOOP(eq, c128, u8, 2, x == y)
ORDERED(ne, u8, x != y) LOOP(ne, c128, u8, 2, x != y)
ORDERED(lt, u8, x < y)  ORDERED(le, u8, x <= y)
ORDERED(gt, u8, x > y)  ORDERED(ge, u8, x >= y)
LOOP(isnan, f64, u8, 1, isnan(x) != 0)
LOOP(isnan, c128, u8, 1, isnan(creal(x)) || isnan(cimag(x)))
LOOP(isfinite, f64, u8, 1, isfinite(x) != 0)
LOOP(isfinite, c128, u8, 1, isfinite(creal(x)) && isfinite(cimag(x)))
BITWISE(and, (x & y)) BITWISE(or, x | y) BITWISE(xor, x ^ y)
SELECT(i64) SELECT(f64) SELECT(c128)

#define INT(name) [TS_I64] = name##_i64
#define REAL(name) [TS_F64] = name##_f64
#define SINGLE(name) [TS_F32] = name##_f32
#define COMPLEX(name) [TS_C128] = name##_c128
#define BYTES(name) [TS_U8] = name##_u8, [TS_BOOL] = name##_u8
#define ANALYTIC_ENTRY(f) {#f, 1, TS_ARITHMETIC, {[TS_F64] = f##_f64, [TS_C128] = f##_c128}},
#define REAL_ENTRY(f) {#f, 1, TS_ARITHMETIC, {[TS_F64] = f##_f64}},
#define ROUNDING_ENTRY(f) {#f, 1, TS_ARITHMETIC, {[TS_F64] = f##_f64, INT(same)}},

const ts_operation ts_operations[] = {
    {"+", 2, TS_ARITHMETIC, {INT(add), REAL(add), SINGLE(add), COMPLEX(add)}},
    {"-", 2, TS_ARITHMETIC, {INT(subtract), REAL(subtract), SINGLE(subtract), COMPLEX(subtract)}},
    {"*", 2, TS_ARITHMETIC, {INT(multiply), REAL(multiply), SINGLE(multiply), COMPLEX(multiply)}},
    {"/", 2, TS_ARITHMETIC, {REAL(divide), SINGLE(divide), COMPLEX(divide)}},
    {"^", 2, TS_ARITHMETIC, {REAL(power), COMPLEX(power)}},
    {"//", 2, TS_DIVIDING, {INT(quotient), REAL(quotient)}},
    {"%", 2, TS_DIVIDING, {INT(remainder), REAL(remainder)}},
    {"unary -", 1, TS_ARITHMETIC, {INT(negate), REAL(negate), COMPLEX(negate)}},
    {"&", 2, TS_BITWISE, {INT(and), BYTES(and)}},
    {"|", 2, TS_BITWISE, {INT(or), BYTES(or)}},
    {"~", 2, TS_BITWISE, {INT(xor), BYTES(xor)}},
    {"minimum", 2, TS_ARITHMETIC, {INT(minimum), REAL(minimum)}},
    {"maximum", 2, TS_ARITHMETIC, {INT(maximum), REAL(maximum)}},
    {"atan2", 2, TS_ARITHMETIC, {REAL(atan2)}},
    {"hypot", 2, TS_ARITHMETIC, {REAL(hypot)}},
    {"complex", 2, TS_PAIRING, {REAL(pair)}},
    {"conj", 1, TS_ARITHMETIC, {INT(same), REAL(same), COMPLEX(conj)}},
    {"abs", 1, TS_MEASURING, {INT(abs), REAL(abs), COMPLEX(abs)}},
    {"real", 1, TS_MEASURING, {INT(same), REAL(same), COMPLEX(real)}},
    {"imag", 1, TS_MEASURING, {REAL(imag), COMPLEX(imag)}},
    {"angle", 1, TS_MEASURING, {REAL(angle), COMPLEX(angle)}},
    {"eq", 2, TS_TESTING, {INT(eq), REAL(eq), COMPLEX(eq)}},
    {"ne", 2, TS_TESTING, {INT(ne), REAL(ne), COMPLEX(ne)}},
    {"lt", 2, TS_TESTING, {INT(lt), REAL(lt)}},
    {"le", 2, TS_TESTING, {INT(le), REAL(le)}},
    {"gt", 2, TS_TESTING, {INT(gt), REAL(gt)}},
    {"ge", 2, TS_TESTING, {INT(ge), REAL(ge)}},
    {"isnan", 1, TS_TESTING, {REAL(isnan), COMPLEX(isnan)}},
    {"isfinite", 1, TS_TESTING, {REAL(isfinite), COMPLEX(isfinite)}},
    {"where", 3, TS_SELECTING, {INT(where), REAL(where), COMPLEX(where)}},
    ANALYTIC_FUNCTIONS(ANALYTIC_ENTRY)
    REAL_FUNCTIONS(REAL_ENTRY)
    ROUNDING_FUNCTIONS(ROUNDING_ENTRY)
    {0}};
/* clang-format on */

const ts_operation *ts_find_operation(const char *name)
{
    for (const ts_operation *op = ts_operations; op->name; op++)
        if (strcmp(op->name, name) == 0) return op;
    return NULL;
}
