/* Tile LU with partial pivoting. */
#ifndef TS_LU_H
#define TS_LU_H
#include "linalg/dense.h"

/* The tile order that suits a matrix whose smaller extent is n. */
int64_t ts_lu_order(int64_t n);

/* P A = L U in place, with pivots as ts_getrf gives them, on every rank. */
ts_status ts_lu(const ts_matrix *a, int64_t *pivots, const ts_tiling *tiling, ts_error *err);

/* The rows of the tile columns of x <- P times them. */
typedef struct ts_row_swaps {
    const int64_t *pivots;
    int64_t count;
} ts_row_swaps;

void ts_submit_swaps(ts_graph *graph, const ts_row_swaps *swaps, const ts_matrix *x);
#endif
