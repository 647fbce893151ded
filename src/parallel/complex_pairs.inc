/* Complex products and quotients in vector registers, for loops.inc. Left to itself, the compiler
 * separates the parts, and fuses some products whatever it is told, so that z conj(z) would not be
 * real. */
#include <immintrin.h>

#ifdef __AVX512F__
#define PAIR_VECTOR __m512d_u
#define WITHIN_PAIRS(v, choice) _mm512_permute_pd(v, choice)
#define NANS_IN(v) _mm512_cmp_pd_mask(v, v, _CMP_UNORD_Q)
#define SIGNS _mm512_setr4_pd(-1, 1, -1, 1)
#else
#define PAIR_VECTOR __m256d_u
#define WITHIN_PAIRS(v, choice) _mm256_permute_pd(v, (choice) % 16)
#define NANS_IN(v) _mm256_movemask_pd(_mm256_cmp_pd(v, v, _CMP_UNORD_Q))
#define SIGNS _mm256_setr_pd(-1, 1, -1, 1)
#endif
enum {
    PAIRS = sizeof(PAIR_VECTOR) / sizeof(c128),
    REAL_TWICE = 0,
    SWAPPED = 0x55,
    IMAG_TWICE = 0xff
};

/* C's rules can turn a product whose parts are both NaN into an infinity. */
__attribute__((noinline)) static PAIR_VECTOR recover_products(PAIR_VECTOR x, PAIR_VECTOR y,
                                                              PAIR_VECTOR r)
{
    for (int i = 0; i < 2 * PAIRS; i += 2) {
        if (!isnan(r[i]) || !isnan(r[i + 1])) continue;
        const c128 z = complex_product(make_complex(x[i], x[i + 1]), make_complex(y[i], y[i + 1]));
        r[i] = creal(z), r[i + 1] = cimag(z);
    }
    return r;
}

static inline void multiply_pairs(void *out, const void *const in[])
{
    const PAIR_VECTOR x = *(const PAIR_VECTOR *)in[0], y = *(const PAIR_VECTOR *)in[1];
    const PAIR_VECTOR crossed = WITHIN_PAIRS(x, IMAG_TWICE) * WITHIN_PAIRS(y, SWAPPED);
    const PAIR_VECTOR r = WITHIN_PAIRS(x, REAL_TWICE) * y + crossed * SIGNS;
    *(PAIR_VECTOR *)out = __builtin_expect(NANS_IN(r), 0) ? recover_products(x, y, r) : r;
}

typedef i64 pair_bits __attribute__((vector_size(sizeof(PAIR_VECTOR))));

static inline PAIR_VECTOR magnitudes(PAIR_VECTOR v)
{
    return (PAIR_VECTOR)((pair_bits)v & INT64_MAX);
}

static inline PAIR_VECTOR either(pair_bits mask, PAIR_VECTOR x, PAIR_VECTOR y)
{
    return (PAIR_VECTOR)((mask & (pair_bits)x) | (~mask & (pair_bits)y));
}

static inline pair_bits are_moderate(PAIR_VECTOR v)
{
    return (magnitudes(v) < 0x1p200) & ((magnitudes(v) > 0x1p-200) | (v == 0));
}

__attribute__((noinline)) static PAIR_VECTOR divide_one_by_one(PAIR_VECTOR x, PAIR_VECTOR y)
{
    for (int i = 0; i < 2 * PAIRS; i += 2) {
        const c128 z = complex_quotient(make_complex(x[i], x[i + 1]), make_complex(y[i], y[i + 1]));
        x[i] = creal(z), x[i + 1] = cimag(z);
    }
    return x;
}

/* Smith's method, as C's own division has it where nothing can overflow or underflow. That one
 * decides the rest. */
static inline void divide_pairs(void *out, const void *const in[])
{
    const PAIR_VECTOR x = *(const PAIR_VECTOR *)in[0], y = *(const PAIR_VECTOR *)in[1];
    const PAIR_VECTOR re = WITHIN_PAIRS(y, REAL_TWICE), im = WITHIN_PAIRS(y, IMAG_TWICE);
    const pair_bits tall = magnitudes(re) < magnitudes(im);
    const PAIR_VECTOR major = either(tall, im, re), minor = either(tall, re, im);
    const PAIR_VECTOR ratio = minor / major, turned = WITHIN_PAIRS(x, SWAPPED) * -SIGNS;
    const PAIR_VECTOR r =
        (either(tall, x, turned) * ratio + either(tall, turned, x)) / (minor * ratio + major);
    const pair_bits trusted = are_moderate(x) & are_moderate(y) & (major != 0);
    const bool doubts = NANS_IN((PAIR_VECTOR)~trusted); /* a word of ones is a NaN */
    *(PAIR_VECTOR *)out = __builtin_expect(doubts, 0) ? divide_one_by_one(x, y) : r;
}

#define COMPLEX_PAIRS(name, operands, value, in_vectors)                                           \
    TEXT(name, c128, value)                                                                        \
    static inline c128 name##_c128_of(c128 x, __attribute__((unused)) c128 y)                      \
    {                                                                                              \
        return value;                                                                              \
    }                                                                                              \
    static inline void name##_block_c128(__attribute__((unused)) int count, void *out,             \
                                         const void *const in[])                                   \
    {                                                                                              \
        in_vectors(out, in);                                                                       \
    }                                                                                              \
    IN_BLOCKS(name, c128, c128, operands, PAIRS)
