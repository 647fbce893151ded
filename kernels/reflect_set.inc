/* Builds the table TS_REFLECT_SET for the compiler's instruction set. */
#include <complex.h>

#include "kernels/prelude.h"
#include "kernels/reflect_set.h"

#if TS_VECTOR_BYTES == 64 || defined(__aarch64__)
enum { STRIP_VECTORS = 4 }; /* with 32 registers */
#else
enum { STRIP_VECTORS = 2 };
#endif

/* What C's vectors lack: the first lanes alone, the sum of the lanes, and swapping their pairs. */
#if TS_VECTOR_BYTES == 64
#define FIRST_LANES(count) ((1U << (count)) - 1)
#define LOAD_FIRST_f64(p, count) (vector_f64) _mm512_maskz_loadu_pd(FIRST_LANES(count), p)
#define LOAD_FIRST_f32(p, count) (vector_f32) _mm512_maskz_loadu_ps(FIRST_LANES(count), p)
#define STORE_FIRST_f64(p, count, x) _mm512_mask_storeu_pd(p, FIRST_LANES(count), (__m512d)(x))
#define STORE_FIRST_f32(p, count, x) _mm512_mask_storeu_ps(p, FIRST_LANES(count), (__m512)(x))
#define SUM_f64(x) _mm512_reduce_add_pd((__m512d)(x))
#define SUM_f32(x) _mm512_reduce_add_ps((__m512)(x))
#define SWAPS_f64 1, 0, 3, 2, 5, 4, 7, 6
#define SWAPS_f32 SWAPS_f64, 9, 8, 11, 10, 13, 12, 15, 14
#elif TS_VECTOR_BYTES == 32
#define FIRST_LANES(count) (__m256i)((vector_i32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)(count))
#define LOAD_FIRST_f64(p, count) (vector_f64) _mm256_maskload_pd(p, FIRST_LANES(2 * (count)))
#define LOAD_FIRST_f32(p, count) (vector_f32) _mm256_maskload_ps(p, FIRST_LANES(count))
#define STORE_FIRST_f64(p, count, x) _mm256_maskstore_pd(p, FIRST_LANES(2 * (count)), (__m256d)(x))
#define STORE_FIRST_f32(p, count, x) _mm256_maskstore_ps(p, FIRST_LANES(count), (__m256)(x))
#define SUM_f64(x) (((x)[0] + (x)[2]) + ((x)[1] + (x)[3]))
#define SUM_f32(x) (SUM_f64(x) + (((x)[4] + (x)[6]) + ((x)[5] + (x)[7])))
#define SWAPS_f64 1, 0, 3, 2
#define SWAPS_f32 SWAPS_f64, 5, 4, 7, 6
#else
#define LOAD_FIRST_f64(p, count) ((vector_f64){(p)[0]})
#define LOAD_FIRST_f32(p, count)                                                                   \
    ((vector_f32){(p)[0], (count) > 1 ? (p)[1] : 0, (count) > 2 ? (p)[2] : 0})
#define STORE_FIRST_f64(p, count, x) memcpy(p, &(x), (size_t)(count) * sizeof *(p))
#define STORE_FIRST_f32 STORE_FIRST_f64
#define SUM_f64(x) ((x)[0] + (x)[1])
#define SUM_f32(x) (((x)[0] + (x)[2]) + ((x)[1] + (x)[3]))
#define SWAPS_f64 1, 0
#define SWAPS_f32 SWAPS_f64, 3, 2
#endif

/* A sum of squares between 1 / SAFE_SQUARES and SAFE_SQUARES has lost nothing to underflow or
 * overflow. Any other has entries that RESCALE, or its inverse, brings near enough to 1. */
#define SAFE_SQUARES_f64 0x1p900
#define SAFE_SQUARES_f32 0x1p78F
#define RESCALE_f64 0x1p600
#define RESCALE_f32 0x1p90F

/* One product, counted in reals: B's entry (l, j) is at b[l * b_down + j * b_across]. */
typedef struct product_plan {
    int64_t depth, a_leading, b_down, b_across, c_leading;
    ts_effect effect;
    bool conjugate;
    const char *ahead[2]; /* these advance through the upcoming blocks, a little at each step */
    int64_t advance[2];
} product_plan;

/* clang-format off */
#include "kernels/bisection.inc"

#define TS_REAL double
#define TS_OF_REAL(name) name##_f64
#define TS_PARTS 1
#define TS_NAME(name) name##_f64
#include "kernels/reflect_type.inc"
#define TS_PARTS 2
#define TS_NAME(name) name##_c128
#include "kernels/reflect_type.inc"
#undef TS_REAL
#undef TS_OF_REAL

#define TS_REAL float
#define TS_OF_REAL(name) name##_f32
#define TS_PARTS 1
#define TS_NAME(name) name##_f32
#include "kernels/reflect_type.inc"
#define TS_PARTS 2
#define TS_NAME(name) name##_c64
#include "kernels/reflect_type.inc"
/* clang-format on */

ts_reflect_set TS_REFLECT_SET = {[TS_F64] = &kernels_f64,
                                 [TS_F32] = &kernels_f32,
                                 [TS_C128] = &kernels_c128,
                                 [TS_C64] = &kernels_c64};
