#include "amr/cells.h"

#include <string.h>

#include "base/each_cpu.h"

#define INLINED static inline __attribute__((always_inline)) void

/* Most rows are too short for a call each, or for a loop's own tests. So they go in pieces of
 * constant widths. */
#define IN_PIECES(length, piece, ...)                                                              \
    do {                                                                                           \
        int64_t i = 0;                                                                             \
        _Pragma("GCC unroll 4") for (; i + 8 <= (length); i += 8) piece(i, 8, __VA_ARGS__);        \
        if ((length)&4) piece(i, 4, __VA_ARGS__), i += 4;                                          \
        if ((length)&2) piece(i, 2, __VA_ARGS__), i += 2;                                          \
        if ((length)&1) piece(i, 1, __VA_ARGS__);                                                  \
    } while (0)

INLINED copy_piece(int64_t first, int width, double *out, const double *in)
{
    memcpy(out + first, in + first, (size_t)width * sizeof *out);
}

INLINED copy_rows(ts_cells to, ts_cells from, int64_t width)
{
    TS_EACH_ROW(&to, field, j, k)
    IN_PIECES(width, copy_piece, ts_cell(&to, field, 0, j, k), ts_cell(&from, field, 0, j, k));
}

FOR_EACH_CPU void ts_cells_copy(const ts_cells *to, const ts_cells *from)
{
    switch (to->count[0]) {
    case 2: copy_rows(*to, *from, 2); break;
    case 3: copy_rows(*to, *from, 3); break;
    case 16: copy_rows(*to, *from, 16); break;
    case 32: copy_rows(*to, *from, 32); break;
    default: copy_rows(*to, *from, to->count[0]);
    }
}

INLINED blend_piece(int64_t first, int width, double *out, const double *in, const ts_blend *blend,
                    int count)
{
#pragma omp simd
    for (int i = 0; i < width; i++) {
        double sum = blend->weights[0] * in[first + i + blend->offsets[0]];
#pragma GCC unroll 6
        for (int n = 1; n < count; n++)
            sum += blend->weights[n] * in[first + i + blend->offsets[n]];
        out[first + i] = sum;
    }
}

INLINED blend_rows(ts_cells to, ts_cells from, ts_blend blend, int count)
{
    TS_EACH_ROW(&to, field, j, k)
    IN_PIECES(to.count[0], blend_piece, ts_cell(&to, field, 0, j, k),
              ts_cell(&from, field, 0, j, k), &blend, count);
}

FOR_EACH_CPU void ts_cells_blend(const ts_cells *to, const ts_cells *from, const ts_blend *blend)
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
