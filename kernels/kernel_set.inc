/* Builds the table TS_KERNEL_SET, called TS_KERNEL_SET_NAME, for the compiler's instruction set. */
#include "kernels/prelude.h"

/* clang-format off */
#define TS_MULTIPLY_ADD(sum, a, b) ((sum) + (a) * (b))
#define TS_LANE TS_REAL
#define TS_LANE_DEPTH 1
#define TS_SCALED 0
#define TS_NAME TS_REAL_NAME

#define TS_REAL double
#define TS_LANES vector_f64
#define TS_REAL_NAME(name) name##_f64
#include "kernels/storage.inc"
#include "kernels/update.inc"
#include "kernels/floating.inc"
#undef TS_REAL
#undef TS_LANES
#undef TS_REAL_NAME

#define TS_REAL float
#define TS_LANES vector_f32
#define TS_REAL_NAME(name) name##_f32
#include "kernels/storage.inc"
#include "kernels/update.inc"
#include "kernels/floating.inc"
#undef TS_LANES
#undef TS_MULTIPLY_ADD
#undef TS_LANE
#undef TS_LANE_DEPTH
#undef TS_SCALED
#undef TS_NAME

#define TS_MULTIPLY_ADD add_pair_products
#define TS_LANE int32_t
#define TS_LANES vector_i32
#define TS_LANE_DEPTH 2
#define TS_SCALED 1
#define TS_NAME(name) name##_i16
#include "kernels/update.inc"
#include "kernels/fixed.inc"

#include "kernels/thin.inc"
#include "kernels/correlation.inc"
#include "kernels/summand.inc"
#include "kernels/conditioning_lanes.inc"
/* clang-format on */

static void convert(const ts_block *from, const ts_block *to)
{
    for (int64_t j = 0; j < from->columns; j++) {
        if (to->dtype == TS_F64)
            load_f64(from->dtype, ts_block_at(from, 0, j), from->rows, ts_block_at(to, 0, j));
        else
            store_f64(to->dtype, ts_block_at(from, 0, j), from->rows, ts_block_at(to, 0, j));
    }
}

const ts_kernel_set TS_KERNEL_SET = {
    .name = TS_KERNEL_SET_NAME,
    .packed = {[TS_IN_F64] = {bytes_f64, pack_f64, update_f64, solve_f64},
               [TS_IN_F32] = {bytes_f32, pack_f32, update_f32, solve_f32},
               [TS_IN_I16] = {bytes_i16, pack_i16, update_i16, NULL}},
    .i16_is_faster = TS_I16_IS_FASTER,
    .dense = TS_DENSE_SET,
    .convert = convert,
    .thin_product = thin_product,
    .thin_solve = thin_solve,
    .correlate = correlate,
    .add_summand = add_summand,
    .correlate_sets = correlate_sets,
    .factor_sets = factor_sets,
    .condition = condition,
};
