/* All that the kernels know of the instruction set that they are compiled for. */
#ifndef TS_PRELUDE_H
#define TS_PRELUDE_H
#include <math.h>
#include <string.h>

#include "base/half.h"
#include "kernels/kernel_set.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A product's sums stay in registers: TS_PANEL_VECTORS vectors down, TS_PANEL_COLUMNS across.
 * The lists shuffle two vectors of f64: TS_FIRSTS and TS_SECONDS interleave the first or second
 * lanes of their pairs, and TS_EVEN and TS_ODD take alternate pairs. */
#if defined(__AVX512BW__)
#define TS_VECTOR_BYTES 64
#define TS_PANEL_VECTORS 3
#define TS_PANEL_COLUMNS 8
#define TS_FIRSTS 0, 8, 2, 10, 4, 12, 6, 14
#define TS_SECONDS 1, 9, 3, 11, 5, 13, 7, 15
#define TS_EVEN 0, 1, 4, 5, 8, 9, 12, 13
#define TS_ODD 2, 3, 6, 7, 10, 11, 14, 15
#define TS_REPEAT_PAIR(pair) (vector_f64) _mm512_broadcast_f64x2(_mm_loadu_pd(pair))
#elif defined(__AVX2__)
#define TS_VECTOR_BYTES 32
#define TS_PANEL_VECTORS 3
#define TS_PANEL_COLUMNS 4
#define TS_FIRSTS 0, 4, 2, 6
#define TS_SECONDS 1, 5, 3, 7
#define TS_EVEN 0, 1, 4, 5
#define TS_ODD 2, 3, 6, 7
#define TS_REPEAT_PAIR(pair) (vector_f64) _mm256_broadcast_pd((const __m128d *)(pair))
#else
#define TS_VECTOR_BYTES 16
#ifdef __aarch64__
#define TS_PANEL_VECTORS 4
#else
#define TS_PANEL_VECTORS 2
#endif
#define TS_PANEL_COLUMNS 4
#define TS_FIRSTS 0, 2
#define TS_SECONDS 1, 3
#define TS_EVEN 0, 1
#define TS_ODD 2, 3
#define TS_REPEAT_PAIR(pair) (*(const vector_f64 *)(pair))
#endif

#define TS_VECTOR(type) type __attribute__((vector_size(TS_VECTOR_BYTES), aligned(4), may_alias))
typedef TS_VECTOR(double) vector_f64;
typedef TS_VECTOR(float) vector_f32;
typedef TS_VECTOR(int32_t) vector_i32;
typedef TS_VECTOR(int64_t) vector_i64;
typedef TS_VECTOR(uint64_t) vector_u64;
enum { F64_LANES = TS_VECTOR_BYTES / 8, CACHE_LINE = 64 };

#define TS_INLINE static inline __attribute__((always_inline))
#define TS_UNROLL _Pragma("GCC unroll 16")
#define TS_ALIGNED _Alignas(CACHE_LINE)

/* Each lane of a and b holds two 16-bit integers; adds their two products to sum. */
TS_INLINE vector_i32 add_pair_products(vector_i32 sum, vector_i32 a, int32_t b)
{
#if defined(__AVX512VNNI__)
    return (vector_i32)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, _mm512_set1_epi32(b));
#elif defined(__AVX512BW__)
    return sum + (vector_i32)_mm512_madd_epi16((__m512i)a, _mm512_set1_epi32(b));
#elif defined(__AVX2__)
    return sum + (vector_i32)_mm256_madd_epi16((__m256i)a, _mm256_set1_epi32(b));
#else
    return sum + (a << 16 >> 16) * (int16_t)b + (a >> 16) * (b >> 16);
#endif
}
#define TS_I16_IS_FASTER (TS_VECTOR_BYTES > 16)

/* A factor's far entries decay into subnormals, which slow x86 by up to a hundred times. The
 * matrices are scaled to a diagonal near 1, so zero serves as well. */
TS_INLINE unsigned flush_subnormals(void)
{
#ifdef __x86_64__
    const unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    return mode;
#else
    return 0;
#endif
}

TS_INLINE void restore_subnormals(unsigned mode)
{
#ifdef __x86_64__
    _mm_setcsr(mode);
#else
    (void)mode;
#endif
}
#endif
