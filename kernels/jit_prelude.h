/* The start of every compiled kernel's text: Lua's arithmetic, atomics and random numbers. It is
 * built with -fwrapv, and includes next to nothing, to compile quickly. */
#include <features.h>

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned u32;
typedef unsigned short u16;
typedef unsigned char u8;
typedef struct {
    double re, im;
} ts_c128;
typedef struct {
    float re, im;
} ts_c64;
typedef union {
    i64 i;
    double f;
    void *p;
} ts_slot;

#define TS_HELPER static inline __attribute__((always_inline))
#define TS_INFINITY __builtin_inf()
#define TS_NAN __builtin_nan("")

#define TS_DESCRIBE void describe(const ts_slot *slots, i64 *numbers)
#define TS_START void start(const ts_slot *slots, ts_slot *totals, int from_init)
#define TS_RUN(name)                                                                               \
    int name(const ts_slot *slots, const i64 *box, ts_slot *totals, i64 *fault, void *scratch,     \
             const volatile _Bool *interrupted)
#define TS_COMBINE                                                                                 \
    int combine(const ts_slot *slots, ts_slot *totals, const ts_slot *other, i64 *fault,           \
                const volatile _Bool *interrupted)
#define TS_STOP(site, first, second) return fault[0] = site, fault[1] = first, fault[2] = second, 1
#define TS_POLL                                                                                    \
    if (*interrupted) return 1

/* glibc has vector forms of these. */
#define TS_PURE __attribute__((const, nothrow))
#if defined(__x86_64__) && defined(__GLIBC__)
#define TS_VECTOR_SINCE_2_22 _Pragma("omp declare simd notinbranch") TS_PURE
#else
#define TS_VECTOR_SINCE_2_22 TS_PURE
#endif
#if defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235
#define TS_VECTOR_SINCE_2_35 TS_VECTOR_SINCE_2_22
#else
#define TS_VECTOR_SINCE_2_35 TS_PURE
#endif
TS_VECTOR_SINCE_2_22 double exp(double);
TS_VECTOR_SINCE_2_22 double log(double);
TS_VECTOR_SINCE_2_22 double sin(double);
TS_VECTOR_SINCE_2_22 double cos(double);
TS_VECTOR_SINCE_2_22 double pow(double, double);
TS_VECTOR_SINCE_2_35 double tan(double);
TS_VECTOR_SINCE_2_35 double asin(double);
TS_VECTOR_SINCE_2_35 double acos(double);
TS_VECTOR_SINCE_2_35 double atan(double);
TS_VECTOR_SINCE_2_35 double sinh(double);
TS_VECTOR_SINCE_2_35 double cosh(double);
TS_VECTOR_SINCE_2_35 double tanh(double);
TS_VECTOR_SINCE_2_35 double log2(double);
TS_VECTOR_SINCE_2_35 double log10(double);
TS_VECTOR_SINCE_2_35 double log1p(double);
TS_VECTOR_SINCE_2_35 double expm1(double);
TS_VECTOR_SINCE_2_35 double erf(double);
TS_VECTOR_SINCE_2_35 double erfc(double);
TS_VECTOR_SINCE_2_35 double atan2(double, double);
TS_VECTOR_SINCE_2_35 double hypot(double, double);
TS_PURE double fmod(double, double);

TS_HELPER i64 ts_bits(double x)
{
    return (ts_slot){.f = x}.i;
}

/* A product that no later sum is fused with, so that the launcher's copy of an index computed from
 * it is the kernel's own. */
TS_HELPER double ts_unfused(double x)
{
    __asm__("" : "+g"(x));
    return x;
}

TS_HELPER i64 ts_least(i64 a, i64 b)
{
    return a < b ? a : b;
}

/* These two pass on a NaN. */
TS_HELPER double ts_min(double a, double b)
{
    return (b < a) | (b != b) ? b : a;
}

TS_HELPER double ts_max(double a, double b)
{
    return (b > a) | (b != b) ? b : a;
}

/* clang-format off */
#pragma omp declare reduction(ts_min : double : omp_out = ts_min(omp_out, omp_in)) initializer(omp_priv = TS_INFINITY)
#pragma omp declare reduction(ts_max : double : omp_out = ts_max(omp_out, omp_in)) initializer(omp_priv = -TS_INFINITY)
/* clang-format on */

/* A zero divisor is reported elsewhere; here it must only not trap. */
TS_HELPER i64 ts_floor_divide(i64 a, i64 b)
{
    if (__builtin_constant_p(b) && b > 0 && (b & (b - 1)) == 0) return a >> __builtin_ctzll(b);
    if (__builtin_expect((u64)b + 1 <= 1, 0)) return a * b;
    return a / b - ((a % b != 0) & ((a ^ b) < 0));
}

TS_HELPER i64 ts_floor_modulo(i64 a, i64 b)
{
    if (__builtin_constant_p(b) && b > 0 && (b & (b - 1)) == 0) return a & (b - 1);
    if (__builtin_expect((u64)b + 1 <= 1, 0)) return 0;
    const i64 rest = a % b;
    return (rest != 0) & ((rest ^ b) < 0) ? rest + b : rest;
}

TS_HELPER double ts_float_modulo(double a, double b)
{
    if (__builtin_constant_p(b) && b == 1) return a - __builtin_floor(a);
    const double rest = fmod(a, b);
    return (rest > 0 ? b < 0 : rest < 0 && b > 0) ? rest + b : rest;
}

/* pow(x, 0.5), which differs from a square root at -0 and -infinity. */
TS_HELPER double ts_root(double x)
{
    return x == -TS_INFINITY ? TS_INFINITY : __builtin_sqrt(x + 0.0);
}

TS_HELPER i64 ts_shift(i64 a, i64 left)
{
    return (u64)left + 63 > 126 ? 0 : left < 0 ? (u64)a >> -left : (u64)a << left;
}

TS_HELPER int ts_fits(double x)
{
    return (x >= -0x1p63) & (x < 0x1p63);
}

TS_HELPER int ts_is_integer(double x)
{
    return ts_fits(x) & (x == __builtin_floor(x));
}

TS_HELPER i64 ts_to_integer(double x)
{
    return (i64)(ts_fits(x) ? x : 0);
}

/* Has the sign of a - b, exactly. */
TS_HELPER double ts_difference(i64 a, double b)
{
    const double difference = (double)a - b;
    return difference != 0 ? difference : b < 0x1p63 ? (double)(a - ts_to_integer(b)) : -1;
}

TS_HELPER i64 ts_loop_limit(double limit, i64 step)
{
    const double whole = step > 0 ? __builtin_floor(limit) : __builtin_ceil(limit);
    return ts_fits(whole) ? (i64)whole : whole > 0 ? __LONG_LONG_MAX__ : -__LONG_LONG_MAX__ - 1;
}

/* One less than the passes of a loop that makes any. */
TS_HELPER i64 ts_last_pass(i64 start, i64 limit, i64 step)
{
    return step > 0 ? (u64)(limit - start) / step : (u64)(start - limit) / (-(u64)step | !step);
}

/* The barrier at which a group's iterations wait, 0 if all have returned, or minus one of several.
 */
TS_HELPER int ts_next_barrier(const int *stop, int count, int *all)
{
    int some = 0, every = -1, others = 0;
    for (int i = 0; i < count; i++) some |= stop[i], every &= stop[i];
    if ((*all = some == every)) return some;
    for (int i = some = 0; i < count; i++) some = stop[i] > some ? stop[i] : some;
    for (int i = 0; i < count; i++) others |= (stop[i] != 0) & (stop[i] != some);
    return others ? -some : some;
}

/* `exclusive` says that no other thread has the array. */
#define TS_ATOMIC(name, type, updated, ...)                                                        \
    TS_HELPER type name(type *element, __VA_ARGS__, i64 exclusive)                                 \
    {                                                                                              \
        type old, next;                                                                            \
        if (exclusive) return old = *element, *element = updated, old;                             \
        __atomic_load(element, &old, __ATOMIC_RELAXED);                                            \
        do next = updated;                                                                         \
        while (__builtin_memcmp(&old, &next, sizeof old) &&                                        \
               !__atomic_compare_exchange(element, &old, &next, 1, __ATOMIC_ACQ_REL,               \
                                          __ATOMIC_ACQUIRE));                                      \
        return old;                                                                                \
    }
#define TS_ATOMICS(dtype, type, wide)                                                              \
    TS_ATOMIC(ts_atomic_add_##dtype, type, old + value, wide value)                                \
    TS_ATOMIC(ts_atomic_min_##dtype, type, value < old || value != value ? value : old,            \
              wide value)                                                                          \
    TS_ATOMIC(ts_atomic_max_##dtype, type, value > old || value != value ? value : old,            \
              wide value)                                                                          \
    TS_ATOMIC(ts_atomic_cas_##dtype, type, old == expected ? value : old, wide expected, wide value)

/* Philox 4x32 with ten rounds (Salmon, Moraes, Dror and Shaw, 2011). */
TS_HELPER double ts_uniform(u64 seed, u64 counter)
{
    const u64 low = 0xffffffff;
    u64 a = counter & low, b = counter >> 32, c = 0, d = 0;
    _Pragma("GCC unroll 10") for (u32 round = 0; round < 10; round++)
    {
        const u64 first = (u64)(u32)a * 0xD2511F53, second = (u64)(u32)c * 0xCD9E8D57;
        a = second >> 32 ^ b ^ (u32)((u32)seed + round * 0x9E3779B9);
        c = first >> 32 ^ d ^ (u32)((u32)(seed >> 32) + round * 0xBB67AE85);
        b = second & low, d = first & low;
    }
    return (ts_slot){.i = (a << 32 | b) >> 12 | 0x3ff0000000000000}.f - (1 - 0x1p-53);
}
