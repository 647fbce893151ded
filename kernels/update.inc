/* C <- C - A B^T on packed operands, for one arithmetic.
 *
 * A packed block is a run of panels of PANEL_ROWS rows, padded with zeros. A panel is a run of
 * steps, each PANEL_ROWS lanes of TS_LANE; a lane holds TS_LANE_DEPTH columns. The including file
 * also defines TS_NAME, TS_LANES (a vector of lanes), TS_REAL (the type of a finished product),
 * TS_MULTIPLY_ADD, and TS_SCALED where a last step holds each row's scale. */
#define PANEL_ROWS ((int64_t)(TS_PANEL_VECTORS * sizeof(TS_LANES) / sizeof(TS_LANE)))

TS_INLINE int64_t TS_NAME(steps)(int64_t columns)
{
    return (columns + TS_LANE_DEPTH - 1) / TS_LANE_DEPTH;
}

TS_INLINE int64_t TS_NAME(panel_lanes)(int64_t columns)
{
    return (TS_NAME(steps)(columns) + TS_SCALED) * PANEL_ROWS;
}

static size_t TS_NAME(bytes)(int64_t rows, int64_t columns)
{
    const int64_t panels = ts_round_up(rows, PANEL_ROWS) / PANEL_ROWS;
    return (size_t)(panels * TS_NAME(panel_lanes)(columns)) * sizeof(TS_LANE);
}

TS_INLINE const TS_LANE *TS_NAME(packed_row)(const void *packed, int64_t row, int64_t columns)
{
    return (const TS_LANE *)packed + row / PANEL_ROWS * TS_NAME(panel_lanes)(columns) +
           row % PANEL_ROWS;
}

/* A whole panel times TS_PANEL_COLUMNS rows of another. */
TS_INLINE void TS_NAME(multiply)(int64_t steps, const TS_LANE *a, const TS_LANE *b,
                                 TS_LANES sums[TS_PANEL_COLUMNS][TS_PANEL_VECTORS])
{
    TS_LANES held[TS_PANEL_COLUMNS][TS_PANEL_VECTORS];
    TS_UNROLL for (int j = 0; j < TS_PANEL_COLUMNS; j++)
    {
        TS_UNROLL for (int v = 0; v < TS_PANEL_VECTORS; v++) held[j][v] = (TS_LANES){0};
    }
    for (int64_t step = 0; step < steps; step++, a += PANEL_ROWS, b += PANEL_ROWS) {
        TS_UNROLL for (int j = 0; j < TS_PANEL_COLUMNS; j++)
        {
            TS_UNROLL for (int v = 0; v < TS_PANEL_VECTORS; v++) held[j][v] =
                TS_MULTIPLY_ADD(held[j][v], ((const TS_LANES *)a)[v], b[j]);
        }
    }
    TS_UNROLL for (int j = 0; j < TS_PANEL_COLUMNS; j++)
    {
        TS_UNROLL for (int v = 0; v < TS_PANEL_VECTORS; v++) sums[j][v] = held[j][v];
    }
}

/* The difference is taken in the wider of the product's type and the storage's. */
TS_INLINE void TS_NAME(subtract)(ts_dtype dtype, const TS_REAL *restrict product, int64_t count,
                                 void *restrict column)
{
    if (dtype == TS_F64) {
        for (int64_t i = 0; i < count; i++) ((double *)column)[i] -= product[i];
        return;
    }
    TS_ALIGNED TS_REAL values[PANEL_ROWS];
    TS_REAL_NAME(load)(dtype, column, count, values);
    for (int64_t i = 0; i < count; i++) values[i] -= product[i];
    TS_REAL_NAME(store)(dtype, values, count, column);
}

TS_INLINE void TS_NAME(subtract_sums)(const ts_block *c, ts_dtype dtype, int64_t rows,
                                      const TS_LANE *sums, const float *a_scales,
                                      const float *b_scales)
{
    char *column = c->data;
    const int64_t stride = c->leading * (int64_t)ts_dtype_size(dtype), columns = c->columns;
    for (int64_t j = 0; j < columns; j++, sums += PANEL_ROWS, column += stride) {
        TS_ALIGNED TS_REAL product[PANEL_ROWS];
        for (int64_t i = 0; i < PANEL_ROWS; i++)
            product[i] = (TS_REAL)sums[i] * (TS_SCALED ? a_scales[i] * b_scales[j] : 1);
        TS_NAME(subtract)(dtype, product, rows, column);
    }
}

static __attribute__((noinline)) void TS_NAME(update_part)(const ts_block *c, int64_t steps,
                                                           const TS_LANE *a, const TS_LANE *b)
{
    const int64_t bytes = c->rows * (int64_t)ts_dtype_size(c->dtype);
    for (int64_t j = 0; j < c->columns; j++)
        for (int64_t at = 0; at < bytes; at += CACHE_LINE)
            __builtin_prefetch((char *)ts_block_at(c, 0, j) + at, 1, 2);
    TS_ALIGNED TS_LANES sums[TS_PANEL_COLUMNS][TS_PANEL_VECTORS];
    TS_NAME(multiply)(steps, a, b, sums);
    const TS_LANE *lanes = (const TS_LANE *)sums;
    const float *a_scales = (const float *)(a + steps * PANEL_ROWS);
    const float *b_scales = (const float *)(b + steps * PANEL_ROWS);
    /* Constant types and counts make the usual cases straight vector code. */
    if (c->rows < PANEL_ROWS)
        TS_NAME(subtract_sums)(c, c->dtype, c->rows, lanes, a_scales, b_scales);
    else if (c->dtype == TS_F32)
        TS_NAME(subtract_sums)(c, TS_F32, PANEL_ROWS, lanes, a_scales, b_scales);
    else
        TS_NAME(subtract_sums)(c, c->dtype, PANEL_ROWS, lanes, a_scales, b_scales);
}

static void TS_NAME(update)(const ts_block *c, const void *a, const void *b, int64_t depth,
                            bool lower)
{
    enum { CACHED_BYTES = 400 << 10 }; /* of A, which stays in the second-level cache */
    const unsigned mode = flush_subnormals();
    const int64_t steps = TS_NAME(steps)(depth);
    const int64_t passes = (int64_t)(TS_NAME(bytes)(c->rows, depth) / CACHED_BYTES) + 1;
    const int64_t pass_rows = ts_round_up((c->rows + passes - 1) / passes, PANEL_ROWS);
    for (int64_t top = 0; top < c->rows; top += pass_rows) {
        const int64_t bottom = ts_min(top + pass_rows, c->rows);
        for (int64_t j = 0; j < c->columns; j += TS_PANEL_COLUMNS) {
            for (int64_t i = top; i < bottom; i += PANEL_ROWS) {
                if (lower && i + PANEL_ROWS <= j) continue;
                const ts_block part = ts_block_part(c, i, j, ts_min(PANEL_ROWS, bottom - i),
                                                    ts_min(TS_PANEL_COLUMNS, c->columns - j));
                TS_NAME(update_part)
                (&part, steps, TS_NAME(packed_row)(a, i, depth), TS_NAME(packed_row)(b, j, depth));
            }
        }
    }
    restore_subnormals(mode);
}
