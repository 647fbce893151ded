/* The start of a compiled kernel's text on the CPU; semantics.h follows. It is built with -fwrapv,
 * and includes next to nothing, to compile quickly. */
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
#define TS_IS_KNOWN(x) __builtin_constant_p(x)
#define TS_SELDOM(x) __builtin_expect(x, 0)
#define TS_UNROLL _Pragma("GCC unroll 10")
#define TS_LIST(type, count) (const type[count])
#define TS_CLEAR(array, count, zero) __builtin_memset(array, 0, (count) * sizeof *array)

#define ts_add(a, b) ((a) + (b))
#define ts_subtract(a, b) ((a) - (b))
#define ts_multiply(a, b) ((a) * (b))
#define ts_trailing_zeros __builtin_ctzll
#define ceil(x) __builtin_ceil(x)
#define fabs(x) __builtin_fabs(x)
#define floor(x) __builtin_floor(x)
#define round(x) __builtin_round(x)
#define sqrt(x) __builtin_sqrt(x)
#define trunc(x) __builtin_trunc(x)

#define TS_DESCRIBE void describe(const ts_slot *slots, i64 *numbers)
#define TS_PACK void pack(const ts_slot *slots, ts_slot *values)
#define TS_START void start(const ts_slot *slots, ts_slot *totals, int from_init)
#define TS_RUN(name)                                                                               \
    int name(const ts_slot *slots, const i64 *box, ts_slot *totals, i64 *fault, void *scratch,     \
             const volatile _Bool *interrupted)
#define TS_COMBINE                                                                                 \
    int combine(const ts_slot *slots, ts_slot *totals, const ts_slot *other, i64 *fault,           \
                const volatile _Bool *interrupted)
#define TS_STOP(site, first, second) return fault[0] = site, fault[1] = first, fault[2] = second, 1
#define TS_INTERRUPTED (*interrupted)
#define TS_POLL                                                                                    \
    if (TS_INTERRUPTED) return 1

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

#define ts_f64_bits(x) ((ts_slot){.f = (x)}.i)
#define ts_f64_from_bits(x) ((ts_slot){.i = (x)}.f)

/* Complex functions are those of <complex.h>, which is included where they are used. */
#define TS_TO_C(z) __builtin_complex((z).re, (z).im)
#define TS_FROM_C(z) ts_c128_of(__real__(z), __imag__(z))
#define TS_COMPLEX(name, z) TS_FROM_C(c##name(TS_TO_C(z)))
#define TS_COMPLEX_POWER(a, b) TS_FROM_C(cpow(TS_TO_C(a), TS_TO_C(b)))
#define TS_COMPLEX_QUOTIENT(a, b) TS_FROM_C(TS_TO_C(a) / TS_TO_C(b))

/* A product that no later sum is fused with, so that the launcher's copy of an index computed from
 * it is the kernel's own. */
TS_HELPER double ts_unfused(double x)
{
    __asm__("" : "+g"(x));
    return x;
}

/* ts_min and ts_max for a running extreme in vectors. With AVX-512, each step would wait for a
 * comparison, an `or` of masks and a choice, so a NaN is added instead; -0 changes nothing. */
#ifdef __AVX512F__
#define ts_running_min(a, b) (((b) < (a) ? (b) : (a)) + ((b) != (b) ? (b) : -0.0))
#define ts_running_max(a, b) (((b) > (a) ? (b) : (a)) + ((b) != (b) ? (b) : -0.0))
#else
#define ts_running_min ts_min
#define ts_running_max ts_max
#endif

TS_HELPER double ts_min(double a, double b);
TS_HELPER double ts_max(double a, double b);
/* clang-format off */
#pragma omp declare reduction(ts_min : double : omp_out = ts_min(omp_out, omp_in)) initializer(omp_priv = TS_INFINITY)
#pragma omp declare reduction(ts_max : double : omp_out = ts_max(omp_out, omp_in)) initializer(omp_priv = -TS_INFINITY)
/* clang-format on */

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
