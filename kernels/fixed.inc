/* Packing for 16-bit integer arithmetic. Follows update.inc, and f32's floating.inc.
 *
 * Each row is scaled to a norm below sqrt(2^31), so by Cauchy and Schwarz no sum of products can
 * overflow 32 bits. Rounding adds at most sqrt(columns)/2 to a norm. */

static void row_scales(const ts_block *a, int64_t row, float *factors, float *scales)
{
    TS_ALIGNED float values[PANEL_ROWS], squares[PANEL_ROWS] = {0}, largest[PANEL_ROWS] = {0};
    for (int64_t j = 0; j < a->columns; j++) {
        load_step_f32(a, row, j, values);
        for (int64_t i = 0; i < PANEL_ROWS; i++) {
            squares[i] += values[i] * values[i];
            largest[i] = fabsf(values[i]) > largest[i] ? fabsf(values[i]) : largest[i];
        }
    }
    const float norm_limit = 46300 - sqrtf((float)a->columns) / 2;
    for (int64_t i = 0; i < PANEL_ROWS; i++) {
        /* Below 2^-50, the squares that underflowed could matter. */
        const bool usable = largest[i] > 0x1p-50F && squares[i] < INFINITY;
        scales[i] = fmaxf(sqrtf(squares[i]) / norm_limit, largest[i] / 32760);
        factors[i] = usable ? 1 / scales[i] : 0;
        if (!(squares[i] < INFINITY)) scales[i] = NAN;
    }
}

/* Adding 1.5 * 2^23 leaves the nearest integer in the low bits. */
TS_INLINE uint32_t nearest_i16(float value)
{
    return (ts_float_bits){.value = value + 0x1.8p23F}.bits & 0xffff;
}

static void pack_i16(const ts_block *a, void *packed)
{
    const unsigned mode = flush_subnormals();
    const ts_block from = *a;
    uint32_t *lanes = packed;
    for (int64_t row = 0; row < from.rows; row += PANEL_ROWS, lanes += PANEL_ROWS) {
        TS_ALIGNED float factors[PANEL_ROWS], low[PANEL_ROWS], high[PANEL_ROWS];
        row_scales(&from, row, factors, (float *)(lanes + steps_i16(from.columns) * PANEL_ROWS));
        for (int64_t j = 0; j < from.columns; j += 2, lanes += PANEL_ROWS) {
            load_step_f32(&from, row, j, low);
            if (j + 1 < from.columns)
                load_step_f32(&from, row, j + 1, high);
            else
                memset(high, 0, sizeof high);
            for (int64_t i = 0; i < PANEL_ROWS; i++)
                lanes[i] = nearest_i16(low[i] * factors[i]) | nearest_i16(high[i] * factors[i])
                                                                  << 16;
        }
    }
    restore_subnormals(mode);
}
