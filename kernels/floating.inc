/* Packing and the triangular solve in the floating-point type TS_REAL. Follows update.inc. */

/* A panel's part of one column, padded with zeros. */
TS_INLINE void TS_NAME(load_step)(const ts_block *a, int64_t row, int64_t column, TS_REAL *step)
{
    const int64_t rows = a->rows - row;
    if (rows >= PANEL_ROWS) {
        TS_NAME(load)(a->dtype, ts_block_at(a, row, column), PANEL_ROWS, step);
        return;
    }
    memset(step, 0, PANEL_ROWS * sizeof *step);
    TS_NAME(load)(a->dtype, ts_block_at(a, row, column), rows, step);
}

static void TS_NAME(pack)(const ts_block *a, void *packed)
{
    const ts_block from = *a;
    for (int64_t j = 0; j < from.columns; j++)
        for (int64_t i = 0; i < from.rows; i += PANEL_ROWS)
            TS_NAME(load_step)(&from, i, j, (TS_REAL *)packed + i * from.columns + j * PANEL_ROWS);
}

/* Finishes up to TS_PANEL_COLUMNS columns of one panel of X L^T = B, from column `first` on. The
 * panel x holds the columns before them; l is L's rows from `first`. */
TS_INLINE void TS_NAME(solve_columns)(const ts_block *b, int64_t row, int64_t first,
                                      const TS_REAL *l, TS_REAL *x, TS_LANES *squares)
{
    TS_ALIGNED TS_LANES sums[TS_PANEL_COLUMNS][TS_PANEL_VECTORS];
    const int64_t columns = ts_min(TS_PANEL_COLUMNS, b->columns - first);
    for (int64_t j = 0; j < columns; j++)
        TS_NAME(load_step)(b, row, first + j, x + (first + j) * PANEL_ROWS);
    TS_NAME(multiply)(first, x, l, sums);
    l += first * PANEL_ROWS;
    TS_LANES *solved = (TS_LANES *)(x + first * PANEL_ROWS), sum = *squares;
    TS_UNROLL for (int64_t j = 0; j < TS_PANEL_COLUMNS; j++)
    {
        if (j == columns) break;
        const TS_REAL reciprocal = 1 / l[j * PANEL_ROWS + j];
        TS_UNROLL for (int v = 0; v < TS_PANEL_VECTORS; v++)
        {
            const TS_LANES value = (solved[j * TS_PANEL_VECTORS + v] - sums[j][v]) * reciprocal;
            solved[j * TS_PANEL_VECTORS + v] = value;
            sum += value * value;
            TS_UNROLL for (int64_t later = j + 1; later < TS_PANEL_COLUMNS; later++)
                sums[later][v] += value * l[j * PANEL_ROWS + later];
        }
    }
    *squares = sum;
}

static void TS_NAME(solve)(const ts_block *b, const void *l, void *scratch, double *group_squares)
{
    const unsigned mode = flush_subnormals();
    const ts_block to = *b;
    TS_REAL *x = scratch;
    TS_ALIGNED TS_LANES squares[TS_COLUMN_GROUPS] = {0};
    for (int64_t i = 0; i < to.rows; i += PANEL_ROWS) {
        for (int64_t j = 0; j < to.columns; j += TS_PANEL_COLUMNS) {
            const TS_REAL *rows = TS_NAME(packed_row)(l, j, to.columns);
            TS_NAME(solve_columns)(&to, i, j, rows, x, &squares[ts_column_group(j, to.columns)]);
        }
        for (int64_t j = 0; j < to.columns; j++) {
            if (to.rows - i >= PANEL_ROWS)
                TS_NAME(store)(to.dtype, x + j * PANEL_ROWS, PANEL_ROWS, ts_block_at(&to, i, j));
            else
                TS_NAME(store)(to.dtype, x + j * PANEL_ROWS, to.rows - i, ts_block_at(&to, i, j));
        }
    }
    restore_subnormals(mode);
    for (int group = 0; group < TS_COLUMN_GROUPS; group++) {
        group_squares[group] = 0;
        for (size_t lane = 0; lane < sizeof(TS_LANES) / sizeof(TS_REAL); lane++)
            group_squares[group] += squares[group][lane];
    }
}
