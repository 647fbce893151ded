/* The inner loops of a sparse product: a table for each of f64, f32, c128 and c64. */
#ifndef TS_SPARSE_SET_H
#define TS_SPARSE_SET_H
#include <stdint.h>

#include "base/dtype.h"
#include "kernels/sparse_layout.h"

typedef struct ts_sliced_view {
    const ts_slice *slices;
    const ts_slice_step *steps;
    const uint16_t *offsets;
    const void *values;
} ts_sliced_view;

typedef struct ts_loose_view {
    const ts_loose_row *rows;
    const int32_t *columns;
    const void *values;
} ts_loose_view;

typedef struct ts_sparse_kernels {
    /* Sets y's rows from `begin`, which starts a slice, to before `end`. */
    void (*multiply)(const ts_sliced_view *a, int64_t begin, int64_t end, const void *x, void *y);

    /* Adds to y the products of those loose rows, and to `dot` with^H times what it has added. */
    void (*add_loose)(const ts_loose_view *a, int64_t begin, int64_t end, const void *x, void *y,
                      const void *with, double dot[2]);

    /* x^H y over those rows, in f64. */
    void (*dot)(int64_t begin, int64_t end, const void *x, const void *y, double dot[2]);
} ts_sparse_kernels;

extern const ts_sparse_kernels *const ts_sparse_baseline[TS_DTYPES],
    *const ts_sparse_avx2[TS_DTYPES], *const ts_sparse_avx512[TS_DTYPES];
#endif
