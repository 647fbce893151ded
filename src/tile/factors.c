/* Recursive LU and Cholesky of a block: each halves its columns, so that most work is products. */
#include "tile/blas.h"
#include "tile/kernels.h"

enum { TALL_COLUMNS = 8 };

/* The columns that a kernel should take of a block with this many rows. */
static int64_t kernel_columns(const ts_block *a, int64_t rows)
{
    const int64_t most = ts_dense_kernels_for(a->dtype)->short_rows;
    if (rows > most) return TALL_COLUMNS;
    return ts_min(most, rows > most / 2 ? TS_MOST_KERNEL_COLUMNS / 2 : TS_MOST_KERNEL_COLUMNS);
}

/* Where to halve n columns, so that the products have few ragged edges. */
static int64_t first_half(int64_t n)
{
    return ts_round_up(n / 2, n < 32 ? TALL_COLUMNS : n < 96 ? 16 : 48);
}

void ts_swap_rows(const ts_block *a, const int64_t *pivots, int64_t first, int64_t end)
{
    ts_dense_kernels_for(a->dtype)->swap_rows(a, pivots, first, end);
}

void ts_getrf(const ts_block *a, int64_t *pivots)
{
    const int64_t m = a->rows, n = a->columns;
    if (m == 0 || n == 0) return;
    if (n <= kernel_columns(a, m) && n <= m) {
        ts_dense_kernels_for(a->dtype)->lu(a, pivots);
        return;
    }
    const int64_t h = n > m ? m : first_half(n);
    const ts_block left = ts_block_part(a, 0, 0, m, h), right = ts_block_part(a, 0, h, m, n - h);
    const ts_block a11 = ts_block_part(a, 0, 0, h, h), a12 = ts_block_part(a, 0, h, h, n - h);
    const ts_block a21 = ts_block_part(a, h, 0, m - h, h);
    const ts_block a22 = ts_block_part(a, h, h, m - h, n - h);
    ts_getrf(&left, pivots);
    ts_swap_rows(&right, pivots, 0, h);
    ts_trsm((ts_triangle){.unit = true}, 1, &a11, &a12);
    ts_gemm(TS_PLAIN, TS_PLAIN, -1, &a21, &a12, 1, &a22);
    ts_getrf(&a22, pivots + h);
    for (int64_t i = h; i < ts_min(m, n); i++) pivots[i] += h;
    ts_swap_rows(&left, pivots, h, ts_min(m, n));
}

int64_t ts_potrf(const ts_block *a)
{
    const int64_t n = a->rows;
    if (n <= kernel_columns(a, n)) return ts_dense_kernels_for(a->dtype)->cholesky(a);
    const int64_t h = first_half(n);
    const ts_block a11 = ts_block_part(a, 0, 0, h, h), a21 = ts_block_part(a, h, 0, n - h, h);
    const ts_block a22 = ts_block_part(a, h, h, n - h, n - h);
    int64_t failed = ts_potrf(&a11);
    if (failed >= 0) return failed;
    ts_trsm((ts_triangle){.right = true, .op = TS_ADJOINT}, 1, &a11, &a21);
    ts_gemm_part(TS_LOWER, TS_PLAIN, TS_ADJOINT, -1, &a21, &a21, 1, &a22);
    failed = ts_potrf(&a22);
    return failed < 0 ? failed : h + failed;
}
