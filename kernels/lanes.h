#ifndef TS_LANES_H
#define TS_LANES_H
#include "kernels/prelude.h"

/* Loads and stores of the lanes whose bits are set. The others read as zero, and their memory is
 * not touched. With every bit set, they are plain ones. */
#define TS_ALL_LANES(bits) (__builtin_constant_p(bits) && (bits) == UINT64_MAX)
#if defined(__AVX2__) && !defined(__AVX512BW__)
#define TS_SPREAD_F64(bits) (__m256i)(((vector_i64){1, 2, 4, 8} & (int64_t)(bits)) != 0)
#define TS_SPREAD_F32(bits)                                                                        \
    (__m256i)(((vector_i32){1, 2, 4, 8, 16, 32, 64, 128} & (int32_t)(bits)) != 0)
#endif

TS_INLINE vector_f64 load_lanes_f64(const double *at, uint64_t bits)
{
    if (TS_ALL_LANES(bits)) return *(const vector_f64 *)at;
#if defined(__AVX512BW__)
    return _mm512_maskz_loadu_pd((__mmask8)bits, at);
#elif defined(__AVX2__)
    return _mm256_maskload_pd(at, TS_SPREAD_F64(bits));
#else
    vector_f64 x = {0};
    for (int i = 0; i < F64_LANES; i++)
        if (bits >> i & 1) x[i] = at[i];
    return x;
#endif
}

TS_INLINE void store_lanes_f64(double *at, uint64_t bits, vector_f64 x)
{
    if (TS_ALL_LANES(bits)) {
        *(vector_f64 *)at = x;
        return;
    }
#if defined(__AVX512BW__)
    _mm512_mask_storeu_pd(at, (__mmask8)bits, x);
#elif defined(__AVX2__)
    _mm256_maskstore_pd(at, TS_SPREAD_F64(bits), x);
#else
    for (int i = 0; i < F64_LANES; i++)
        if (bits >> i & 1) at[i] = x[i];
#endif
}

TS_INLINE vector_f32 load_lanes_f32(const float *at, uint64_t bits)
{
    if (TS_ALL_LANES(bits)) return *(const vector_f32 *)at;
#if defined(__AVX512BW__)
    return _mm512_maskz_loadu_ps((__mmask16)bits, at);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(at, TS_SPREAD_F32(bits));
#else
    vector_f32 x = {0};
    for (int i = 0; i < 2 * F64_LANES; i++)
        if (bits >> i & 1) x[i] = at[i];
    return x;
#endif
}

TS_INLINE void store_lanes_f32(float *at, uint64_t bits, vector_f32 x)
{
    if (TS_ALL_LANES(bits)) {
        *(vector_f32 *)at = x;
        return;
    }
#if defined(__AVX512BW__)
    _mm512_mask_storeu_ps(at, (__mmask16)bits, x);
#elif defined(__AVX2__)
    _mm256_maskstore_ps(at, TS_SPREAD_F32(bits), x);
#else
    for (int i = 0; i < 2 * F64_LANES; i++)
        if (bits >> i & 1) at[i] = x[i];
#endif
}
#endif
