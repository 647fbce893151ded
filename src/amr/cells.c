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

void ts_cells_scale(const ts_cells *to, double weight, const ts_cells *from)
{
    TS_EACH_ROW(to, field, j, k)
    {
        double *out = ts_cell(to, field, 0, j, k);
        const double *in = ts_cell(from, field, 0, j, k);
#pragma omp simd
        for (int64_t i = 0; i < to->count[0]; i++) out[i] = weight * in[i];
    }
}

void ts_cells_add(const ts_cells *to, double weight, const ts_cells *from)
{
    TS_EACH_ROW(to, field, j, k)
    {
        double *out = ts_cell(to, field, 0, j, k);
        const double *in = ts_cell(from, field, 0, j, k);
#pragma omp simd
        for (int64_t i = 0; i < to->count[0]; i++) out[i] += weight * in[i];
    }
}
