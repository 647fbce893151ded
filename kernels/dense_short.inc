/* LU and Cholesky of short columns, whose speed is that of one chain of dependent steps. They work
 * on a padded copy and store only whole vectors, because a load must wait until any narrower store
 * to its place has reached the cache. */
#define SHORT_VECTORS 8
#define SHORT_COPY(name) TS_ALIGNED TS_LANES name[TS_MOST_KERNEL_COLUMNS][SHORT_VECTORS]

TS_INLINE bool TS_NAME(is_short)(const ts_block *a)
{
    return a->rows * TS_PARTS <= SHORT_VECTORS * LANES;
}

/* Returns the vectors in a column. */
TS_INLINE int64_t TS_NAME(load_short)(const ts_block *a, TS_LANES (*copy)[SHORT_VECTORS])
{
    const int64_t count = a->rows * TS_PARTS;
    for (int64_t j = 0; j < a->columns; j++) {
        const TS_REAL *column = (const TS_REAL *)a->data + j * a->leading * TS_PARTS;
        EACH_VECTOR(i, lanes, count, copy[j][i / LANES] = LOAD(column + i, lanes));
    }
    return (count + LANES - 1) / LANES;
}

TS_INLINE ENTRY TS_NAME(entry_at)(const TS_LANES *column, int64_t row)
{
    return TS_NAME(get)((const TS_REAL *)column + row * TS_PARTS);
}

TS_INLINE TS_LANES TS_NAME(blend)(TS_LANE_BITS first, TS_LANES x, TS_LANES y)
{
    return (TS_LANES)(((TS_LANE_BITS)x & first) | ((TS_LANE_BITS)y & ~first));
}

/* Rows stay where they are until the end: `open` marks those that have not been pivots. Returns
 * false, with the block as it was, if a pivot has no safe reciprocal. */
static bool TS_NAME(short_lu)(const ts_block *block, int64_t *pivots)
{
    SHORT_COPY(a);
    TS_ALIGNED TS_LANES open[SHORT_VECTORS];
    uint8_t row_at[SHORT_VECTORS * LANES], place_of[SHORT_VECTORS * LANES];
    const int64_t m = block->rows, n = block->columns, vectors = TS_NAME(load_short)(block, a);
    const TS_LANE_BITS rows = TS_NAME(lane_numbers)() / TS_PARTS;
    for (int64_t v = 0; v < vectors; v++)
        open[v] = (TS_LANES)(rows < (TS_BITS)(m - v * LANES / TS_PARTS));
    for (int i = 0; i < SHORT_VECTORS * LANES; i++) row_at[i] = place_of[i] = (uint8_t)i;
    for (int64_t j = 0; j < n; j++) {
        const int64_t row =
            TS_NAME(find_pivot)((const TS_REAL *)a[j], vectors * LANES / TS_PARTS, open);
        const ENTRY pivot = TS_NAME(entry_at)(a[j], row);
        /* Where the open rows are all zero, the first may be a closed one. */
        if (place_of[row] < j || !TS_NAME(has_reciprocal)(pivot)) return false;
        const ENTRY reciprocal = TS_NAME(over)((ENTRY){1, 0}, pivot);
        for (int64_t v = 0; v < vectors; v++) {
            const TS_LANE_BITS below =
                (TS_LANE_BITS)open[v] & (rows != (TS_BITS)(row - v * LANES / TS_PARTS));
            const TS_LANES l =
                (TS_LANES)((TS_LANE_BITS)TS_NAME(scaled)(a[j][v], reciprocal) & below);
            open[v] = (TS_LANES)below;
            a[j][v] = TS_NAME(blend)(below, l, a[j][v]);
            for (int64_t k = j + 1; k < n; k++)
                a[k][v] -= TS_NAME(scaled)(l, TS_NAME(entry_at)(a[k], row));
        }
        pivots[j] = place_of[row];
        row_at[pivots[j]] = row_at[j];
        place_of[row_at[j]] = (uint8_t)pivots[j];
        row_at[j] = (uint8_t)row;
        place_of[row] = (uint8_t)j;
    }
    const int64_t step = block->leading * TS_PARTS;
    for (int64_t i = 0; i < m; i++) {
        TS_REAL *to = (TS_REAL *)block->data + i * TS_PARTS;
        const int64_t row = row_at[i];
#pragma GCC unroll 4
        for (int64_t j = 0; j < n; j++) TS_NAME(put)(to + j * step, TS_NAME(entry_at)(a[j], row));
    }
    return true;
}

/* The lanes above the diagonal hold anything, and affect no others. */
static int64_t TS_NAME(short_cholesky)(const ts_block *block)
{
    SHORT_COPY(a);
    const int64_t n = block->columns, vectors = TS_NAME(load_short)(block, a);
    for (int64_t j = 0; j < n; j++) {
        const TS_REAL pivot = TS_NAME(entry_at)(a[j], j).re;
        if (!(pivot > 0 && isfinite(pivot))) return j;
        const TS_REAL root = (TS_REAL)sqrt((double)pivot), reciprocal = 1 / root;
        const int64_t first = j * TS_PARTS / LANES;
        TS_REAL *column = (TS_REAL *)block->data + j * block->leading * TS_PARTS;
        for (int64_t v = first; v < vectors; v++) {
            const TS_LANES l = a[j][v] *= reciprocal;
            const int64_t end = ts_min(n, (v + 1) * LANES / TS_PARTS);
            for (int64_t k = j + 1; k < end; k++)
                a[k][v] -=
                    TS_NAME(scaled)(l, TS_NAME(conjugate_if)(true, TS_NAME(entry_at)(a[j], k)));
            const uint64_t inside =
                TS_NAME(first)(ts_min(LANES, block->rows * TS_PARTS - v * LANES));
            const uint64_t above = v == first ? TS_NAME(first)(j * TS_PARTS - v * LANES) : 0;
            STORE(column + v * LANES, inside & ~above, l);
        }
        TS_NAME(put)(column + j * TS_PARTS, (ENTRY){root, 0});
    }
    return -1;
}
