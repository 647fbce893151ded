#include "amr/cells.h"

#include <string.h>

static inline void copy_rows(ts_cells to, ts_cells from, int64_t width)
{
    TS_EACH_ROW(&to, field, j, k)
    memcpy(ts_cell(&to, field, 0, j, k), ts_cell(&from, field, 0, j, k),
           (size_t)width * sizeof(double));
}

/* The rows of a ghost layer, or of a usual patch, are too short for a call each. */
void ts_cells_copy(const ts_cells *to, const ts_cells *from)
{
    if (to->count[0] == 2)
        copy_rows(*to, *from, 2);
    else if (to->count[0] == 3)
        copy_rows(*to, *from, 3);
    else if (to->count[0] == 16)
        copy_rows(*to, *from, 16);
    else if (to->count[0] == 32)
        copy_rows(*to, *from, 32);
    else
        copy_rows(*to, *from, to->count[0]);
}

static inline __attribute__((always_inline)) void blend_rows(ts_cells to, ts_cells from,
                                                             ts_blend blend, int count)
{
    TS_EACH_ROW(&to, field, j, k)
    {
        double *out = ts_cell(&to, field, 0, j, k);
        const double *in = ts_cell(&from, field, 0, j, k);
#pragma omp simd
        for (int64_t i = 0; i < to.count[0]; i++) {
            double sum = blend.weights[0] * in[i + blend.offsets[0]];
#pragma GCC unroll 6
            for (int n = 1; n < count; n++) sum += blend.weights[n] * in[i + blend.offsets[n]];
            out[i] = sum;
        }
    }
}

void ts_cells_blend(const ts_cells *to, const ts_cells *from, const ts_blend *blend)
{
    ts_cells out = *to;
    if (out.stride[1] == out.count[0] && from->stride[1] == out.count[0])
        out.count[0] *= out.count[1], out.count[1] = 1;
    switch (blend->count) {
    case 1: blend_rows(out, *from, *blend, 1); break;
    case 2: blend_rows(out, *from, *blend, 2); break;
    case 3: blend_rows(out, *from, *blend, 3); break;
    case 4: blend_rows(out, *from, *blend, 4); break;
    case 5: blend_rows(out, *from, *blend, 5); break;
    default: blend_rows(out, *from, *blend, TS_MOST_BLENDED);
    }
}
