/* Builds the tables TS_DENSE_SET, indexed by type, for the compiler's instruction set. */
#include <complex.h>
#include <float.h>

#include "kernels/dense_set.h"
#include "kernels/lanes.h"

/* clang-format off */
#define TS_REAL double
#define TS_BITS int64_t
#define TS_LEAST_NORMAL DBL_MIN
#define TS_LANES vector_f64
#define TS_LANE_BITS vector_i64
#define TS_FOR_REAL(name) name##_f64

#define TS_PARTS 1
#define TS_NAME(name) name##_f64
#include "kernels/dense_type.inc"
#define TS_PARTS 2
#define TS_NAME(name) name##_c128
#include "kernels/dense_type.inc"

#undef TS_REAL
#undef TS_BITS
#undef TS_LEAST_NORMAL
#undef TS_LANES
#undef TS_LANE_BITS
#undef TS_FOR_REAL
#define TS_REAL float
#define TS_BITS int32_t
#define TS_LEAST_NORMAL FLT_MIN
#define TS_LANES vector_f32
#define TS_LANE_BITS vector_i32
#define TS_FOR_REAL(name) name##_f32

#define TS_PARTS 1
#define TS_NAME(name) name##_f32
#include "kernels/dense_type.inc"
#define TS_PARTS 2
#define TS_NAME(name) name##_c64
#include "kernels/dense_type.inc"
/* clang-format on */

const ts_dense_kernels *const TS_DENSE_SET[TS_DTYPES] = {
    [TS_F64] = &table_f64, [TS_F32] = &table_f32, [TS_C128] = &table_c128, [TS_C64] = &table_c64};
