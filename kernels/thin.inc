/* Products and solves with TS_THIN right-hand sides, in f64. The matrix is read once, unpacked. */
enum { THIN_VECTORS = TS_THIN / F64_LANES, STRIP = 8 };

TS_INLINE void add_product(const double *a, int64_t leading, int64_t rows, int64_t columns,
                           double sign, const vector_f64 *x, vector_f64 *y)
{
    vector_f64 held[STRIP];
    TS_UNROLL for (int64_t j = 0; j < columns; j++) held[j] = sign * x[j * THIN_VECTORS];
    for (int64_t i = 0; i < rows; i++) {
        vector_f64 sum = y[i * THIN_VECTORS];
        TS_UNROLL for (int64_t j = 0; j < columns; j++) sum += a[i + j * leading] * held[j];
        y[i * THIN_VECTORS] = sum;
    }
}

TS_INLINE void add_transposed_product(const double *a, int64_t leading, int64_t rows,
                                      int64_t columns, double sign, const vector_f64 *x,
                                      vector_f64 *y)
{
    vector_f64 sums[STRIP] = {0};
    for (int64_t i = 0; i < rows; i++) {
        TS_UNROLL for (int64_t j = 0; j < columns; j++) sums[j] +=
            a[i + j * leading] * x[i * THIN_VECTORS];
    }
    TS_UNROLL for (int64_t j = 0; j < columns; j++) y[j * THIN_VECTORS] += sign * sums[j];
}

TS_INLINE void add_strip(const ts_block *a, int64_t first, int64_t columns, bool transpose,
                         double sign, const double *x, double *y)
{
    const double *strip = (const double *)a->data + first * a->leading;
    for (int v = 0; v < THIN_VECTORS; v++) {
        const vector_f64 *from = (const vector_f64 *)x + v;
        vector_f64 *to = (vector_f64 *)y + v;
        if (transpose)
            add_transposed_product(strip, a->leading, a->rows, columns, sign, from,
                                   to + first * THIN_VECTORS);
        else
            add_product(strip, a->leading, a->rows, columns, sign, from + first * THIN_VECTORS, to);
    }
}

static void thin_product(const ts_block *a, bool transpose, double sign, const double *x, double *y)
{
    const unsigned mode = flush_subnormals();
    int64_t j = 0;
    for (; j + STRIP <= a->columns; j += STRIP) add_strip(a, j, STRIP, transpose, sign, x, y);
    for (; j < a->columns; j++) add_strip(a, j, 1, transpose, sign, x, y);
    restore_subnormals(mode);
}

static void substitute(const ts_block *l, bool transpose, double *x)
{
    const double *entries = l->data;
    const int64_t n = l->rows;
    for (int64_t step = 0; step < n; step++) {
        const int64_t i = transpose ? n - 1 - step : step;
        double row[TS_THIN];
        memcpy(row, x + i * TS_THIN, sizeof row);
        for (int64_t k = transpose ? i + 1 : 0; k < (transpose ? n : i); k++) {
            const double entry = entries[transpose ? k + i * l->leading : i + k * l->leading];
            for (int c = 0; c < TS_THIN; c++) row[c] -= entry * x[k * TS_THIN + c];
        }
        for (int c = 0; c < TS_THIN; c++) x[i * TS_THIN + c] = row[c] / entries[i + i * l->leading];
    }
}

static void thin_solve(const ts_block *l, bool transpose, double *x)
{
    const int64_t strips = (l->rows + STRIP - 1) / STRIP;
    for (int64_t step = 0; step < strips; step++) {
        const int64_t first = (transpose ? strips - 1 - step : step) * STRIP;
        const int64_t width = ts_min(STRIP, l->rows - first), next = first + width;
        const ts_block triangle = ts_block_part(l, first, first, width, width);
        const ts_block below = ts_block_part(l, next, first, l->rows - next, width);
        if (transpose) thin_product(&below, true, -1, x + next * TS_THIN, x + first * TS_THIN);
        substitute(&triangle, transpose, x + first * TS_THIN);
        if (!transpose) thin_product(&below, false, -1, x + first * TS_THIN, x + next * TS_THIN);
    }
}
