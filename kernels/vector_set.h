/* The fused vector passes, as the CPU calls them. */
#ifndef TS_VECTOR_SET_H
#define TS_VECTOR_SET_H
#include <math.h>
#include <stdint.h>

#include "base/dtype.h"

#define i64 int64_t
#define TS_FUNCTION static inline
#define TS_GLOBAL
#include "kernels/vector_layout.h"
#undef i64
#undef TS_FUNCTION
#undef TS_GLOBAL

/* `rows` runs of `length` elements, `pitch` apart, from element `first` of each vector. */
typedef struct ts_rectangle {
    int64_t first, length, rows, pitch;
} ts_rectangle;

typedef struct ts_pass_operands {
    char *vectors[TS_STEP_VECTORS];
    ts_pair factors[TS_STEP_VECTORS];
} ts_pass_operands;

/* Adds to the sums, unless they are NULL. */
typedef void ts_pass_kernel(const ts_pass_operands *operands, const ts_rectangle *part,
                            ts_pair *sums);
typedef ts_pass_kernel *const ts_pass_kernels[TS_PASS_COUNT][TS_DTYPES];

extern ts_pass_kernels ts_passes_baseline, ts_passes_avx2, ts_passes_avx512;
#endif
