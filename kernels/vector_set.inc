/* Makes the table TS_PASS_SET of vector_passes.inc, for one instruction set. */
#include "kernels/prelude.h"
#include "kernels/vector_set.h"

typedef vector_f64 real;
typedef struct number {
    real re, im;
} number;

/* All but `index` and `count` are constants once a pass is inlined. */
typedef struct cursor {
    char *const *vectors;
    int64_t index, count;
    bool whole; /* count is F64_LANES */
    ts_dtype dtype;
} cursor;

#define TS_BODY TS_INLINE
#define TS_UNUSED __attribute__((unused))
#define IS_COMPLEX(at) ts_is_complex((at)->dtype)
#define ONE_IF_ZERO(x) (real)(((x) == 0) & (vector_i64)((real){0} + 1))

typedef float singles __attribute__((vector_size(TS_VECTOR_BYTES / 2), aligned(4), may_alias));
typedef uint32_t words __attribute__((vector_size(TS_VECTOR_BYTES / 2)));
typedef uint16_t halves __attribute__((vector_size(TS_VECTOR_BYTES / 4), aligned(2), may_alias));

#if defined(__AVX512BW__)
#define WIDEN(x) (real) _mm512_cvtps_pd((__m256)(x))
#define WIDEN_WORDS(x) (words) _mm256_cvtepu16_epi32((__m128i)(x))
#define WIDEN_F16(x) (singles) _mm256_maskz_cvtph_ps(0xff, (__m128i)(x))
#define NARROW_F16(x) (halves) _mm256_maskz_cvtps_ph(0xff, (__m256)(x), _MM_FROUND_TO_NEAREST_INT)
#else
#ifdef __AVX2__
#define WIDEN(x) (real) _mm256_cvtps_pd((__m128)(x))
#else
#define WIDEN(x) __builtin_convertvector(x, real)
#endif
#define WIDEN_WORDS(x) __builtin_convertvector(x, words)
#ifdef __F16C__
#define WIDEN_F16(x) (singles) _mm_cvtph_ps(_mm_cvtsi64_si128((int64_t)(x)))
#define NARROW_F16(x)                                                                              \
    (halves) _mm_cvtsi128_si64(_mm_cvtps_ph((__m128)(x), _MM_FROUND_TO_NEAREST_INT))
#else
static __attribute__((noinline)) singles WIDEN_F16(halves x)
{
    singles wide = {0};
    for (int i = 0; i < F64_LANES; i++) wide[i] = ts_f16_to_float(x[i]);
    return wide;
}

static __attribute__((noinline)) halves NARROW_F16(singles x)
{
    halves narrow = {0};
    for (int i = 0; i < F64_LANES; i++) narrow[i] = ts_float_to_f16(x[i]);
    return narrow;
}
#endif
#endif

TS_INLINE real load_whole(const void *from, ts_dtype dtype)
{
    if (dtype == TS_F64) return *(const real *)from;
    if (dtype == TS_F32) return WIDEN(*(const singles *)from);
    if (dtype == TS_F16) return WIDEN(WIDEN_F16(*(const halves *)from));
    return WIDEN((singles)(WIDEN_WORDS(*(const halves *)from) << 16));
}

TS_INLINE void store_whole(void *to, ts_dtype dtype, real x)
{
    const singles narrow = __builtin_convertvector(x, singles);
    const words is_number = (words)(narrow == narrow); /* NOLINT(misc-redundant-expression) */
    const words bits = (words)narrow, rounding = (0x7fff + (bits >> 16 & 1)) & is_number;
    if (dtype == TS_F64) *(real *)to = x;
    if (dtype == TS_F32) *(singles *)to = narrow;
    if (dtype == TS_F16) *(halves *)to = NARROW_F16(narrow);
    if (dtype == TS_BF16) *(halves *)to = __builtin_convertvector((bits + rounding) >> 16, halves);
}

/* The first `count` lanes, where that may be fewer than none or more than all. */
TS_INLINE size_t bytes_of(ts_dtype dtype, int64_t count)
{
    return (size_t)(count < 0 ? 0 : count > F64_LANES ? F64_LANES : count) * ts_dtype_size(dtype);
}

#ifdef __AVX512BW__
TS_INLINE __mmask32 mask_of(ts_dtype dtype, int64_t count)
{
    return (__mmask32)((UINT64_C(1) << bytes_of(dtype, count) / 2) - 1);
}
#endif

TS_INLINE real load(const cursor *at, const char *from, ts_dtype dtype, int64_t count)
{
    if (at->whole) return load_whole(from, dtype);
#ifdef __AVX512BW__
    const real some = (real)_mm512_maskz_loadu_epi16(mask_of(dtype, count), from);
#else
    real some = {0};
    memcpy(&some, from, bytes_of(dtype, count));
#endif
    return load_whole(&some, dtype);
}

TS_INLINE void store(const cursor *at, char *to, ts_dtype dtype, int64_t count, real x)
{
    real some = {0};
    store_whole(at->whole ? to : (char *)&some, dtype, x);
    if (at->whole) return;
#ifdef __AVX512BW__
    _mm512_mask_storeu_epi16(to, mask_of(dtype, count), (__m512i)some);
#else
    memcpy(to, &some, bytes_of(dtype, count));
#endif
}

TS_INLINE ts_dtype part_of(ts_dtype dtype)
{
    return dtype == TS_C128 ? TS_F64 : dtype == TS_C64 ? TS_F32 : dtype;
}

/* Its own inverse. It leaves complex numbers out of order among the lanes, which no pass minds. */
TS_INLINE number unzip(real a, real b)
{
    return (number){__builtin_shufflevector(a, b, TS_FIRSTS),
                    __builtin_shufflevector(a, b, TS_SECONDS)};
}

TS_INLINE number get_as(const cursor *at, int k, ts_dtype part)
{
    const int64_t size = (int64_t)ts_dtype_size(part);
    if (!IS_COMPLEX(at))
        return (number){.re = load(at, at->vectors[k] + at->index * size, part, at->count)};
    const char *from = at->vectors[k] + 2 * at->index * size;
    return unzip(load(at, from, part, 2 * at->count),
                 load(at, from + F64_LANES * size, part, 2 * at->count - F64_LANES));
}

TS_INLINE void put_as(const cursor *at, int k, ts_dtype part, number x)
{
    const int64_t size = (int64_t)ts_dtype_size(part);
    if (!IS_COMPLEX(at)) {
        store(at, at->vectors[k] + at->index * size, part, at->count, x.re);
        return;
    }
    char *to = at->vectors[k] + 2 * at->index * size;
    const number zipped = unzip(x.re, x.im);
    store(at, to, part, 2 * at->count, zipped.re);
    store(at, to + F64_LANES * size, part, 2 * at->count - F64_LANES, zipped.im);
}

#define get(at, k) get_as(at, k, part_of((at)->dtype))
#define put(at, k, x) put_as(at, k, part_of((at)->dtype), x)
#define get_wide(at, k) get_as(at, k, TS_F64)
#define put_wide(at, k, x) put_as(at, k, TS_F64, x)

#include "kernels/vector_passes.inc"

typedef void pass_body(const cursor *at, const number *c, number *sums);

TS_INLINE double sum_of_lanes(real x)
{
    double sum = 0;
    TS_UNROLL for (int i = 0; i < F64_LANES; i++) sum += x[i];
    return sum;
}

TS_INLINE void cover(pass_body *body, ts_dtype dtype, int sum_count,
                     const ts_pass_operands *operands, const ts_rectangle *part, ts_pair *totals)
{
    const ts_rectangle r = *part;
    char *vectors[TS_STEP_VECTORS];
    number c[TS_STEP_VECTORS], sums[TS_STEP_SUMS] = {0};
    TS_UNROLL for (int k = 0; k < TS_STEP_VECTORS; k++)
    {
        vectors[k] = operands->vectors[k];
        c[k] = (number){(real){0} + operands->factors[k].re, (real){0} + operands->factors[k].im};
    }
    for (int64_t row = 0; row < r.rows; row++) {
        int64_t i = r.first + row * r.pitch;
        const int64_t end = i + r.length;
        for (; i + F64_LANES <= end; i += F64_LANES)
            body(&(cursor){vectors, i, F64_LANES, true, dtype}, c, sums);
        if (i < end) body(&(cursor){vectors, i, end - i, false, dtype}, c, sums);
    }
    if (!totals) return;
    TS_UNROLL for (int k = 0; k < sum_count; k++)
    {
        totals[k].re += sum_of_lanes(sums[k].re);
        if (ts_is_complex(dtype)) totals[k].im += sum_of_lanes(sums[k].im);
    }
}

#define EACH_TYPE(X, body, sums)                                                                   \
    X(body, sums, TS_F64)                                                                          \
    X(body, sums, TS_F32)                                                                          \
    X(body, sums, TS_F16) X(body, sums, TS_BF16) X(body, sums, TS_C128) X(body, sums, TS_C64)
#define KERNEL(body, sums, dtype)                                                                  \
    static void body##_##dtype(const ts_pass_operands *operands, const ts_rectangle *part,         \
                               ts_pair *totals)                                                    \
    {                                                                                              \
        cover(pass_##body, dtype, sums, operands, part, totals);                                   \
    }
#define KERNELS(NAME, body, vectors, written, sums) EACH_TYPE(KERNEL, body, sums)
TS_VECTOR_PASSES(KERNELS)

#define ENTRY(body, sums, dtype) [dtype] = body##_##dtype,
#define ENTRIES(NAME, body, vectors, written, sums) {EACH_TYPE(ENTRY, body, sums)},
ts_pass_kernels TS_PASS_SET = {TS_VECTOR_PASSES(ENTRIES)};
