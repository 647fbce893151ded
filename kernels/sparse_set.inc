/* Defines the table TS_SPARSE_SET. */
#include "kernels/prelude.h"
#include "kernels/sparse_set.h"

TS_INLINE bool are_alike(const ts_slice *first, int count)
{
    if (first[count - 1].step != first->step || first->gathers) return false;
    bool alike = true;
    TS_UNROLL for (int s = 1; s < count; s++) alike &= memcmp(first, first + s, sizeof *first) == 0;
    return alike;
}

#define REAL double
#define BITS int64_t
#define REAL_BYTES 8
#define PARTS 1
#define NAME(name) name##_f64
#include "kernels/sparse_type.inc"
#define PARTS 2
#define NAME(name) name##_c128
#include "kernels/sparse_type.inc"
#undef REAL
#undef BITS
#undef REAL_BYTES

#define REAL float
#define BITS int32_t
#define REAL_BYTES 4
#define PARTS 1
#define NAME(name) name##_f32
#include "kernels/sparse_type.inc"
#define PARTS 2
#define NAME(name) name##_c64
#include "kernels/sparse_type.inc"

const ts_sparse_kernels *const TS_SPARSE_SET[TS_DTYPES] = {[TS_F64] = &kernels_f64,
                                                           [TS_F32] = &kernels_f32,
                                                           [TS_C128] = &kernels_c128,
                                                           [TS_C64] = &kernels_c64};
