/* Correlations from a table of polynomial pieces. Loading each lane's piece whole and transposing
 * is several times faster than gathering. */
enum { PAIRS = F64_LANES / 2 };

TS_INLINE void transpose_pairs(vector_f64 rows[PAIRS])
{
    TS_UNROLL for (int round = 1; round < PAIRS; round *= 2)
    {
        vector_f64 mixed[PAIRS];
        TS_UNROLL for (int64_t i = 0; i < PAIRS / 2; i++)
        {
            mixed[i] = __builtin_shufflevector(rows[2 * i], rows[2 * i + 1], TS_EVEN);
            mixed[i + PAIRS / 2] = __builtin_shufflevector(rows[2 * i], rows[2 * i + 1], TS_ODD);
        }
        TS_UNROLL for (int i = 0; i < PAIRS; i++) rows[i] = mixed[i];
    }
}

/* Sets the offset of each lane's piece, and returns the piece's variable. */
TS_INLINE vector_f64 locate_pieces(const ts_correlation_table *table, vector_f64 squared,
                                   int64_t *offsets)
{
    vector_i64 piece = (vector_i64)((vector_u64)squared >> (52 - table->piece_bits)) - table->first;
    const vector_i64 excess = piece - (table->count - 1);
    piece -= excess & (excess > 0);
    *(vector_i64 *)offsets = (piece & (piece > 0)) * TS_PIECE_TERMS;
    const vector_u64 rest = (vector_u64)squared << (12 + table->piece_bits) >> 12;
    return (vector_f64)(rest | 0x3ff0000000000000) - 1.5;
}

/* Neighbouring terms are joined first, which halves what is left to transpose. */
TS_INLINE vector_f64 evaluate_pieces(const double *pieces, const int64_t *offsets, const double *t)
{
    const vector_f64 t_squared = *(const vector_f64 *)t * *(const vector_f64 *)t;
    vector_f64 value = {0};
    TS_UNROLL for (int term = TS_PIECE_TERMS - F64_LANES; term >= 0; term -= F64_LANES)
    {
        vector_f64 joined[PAIRS];
        TS_UNROLL for (int64_t i = 0; i < PAIRS; i++)
        {
            const vector_f64 a = *(const vector_f64 *)(pieces + offsets[2 * i] + term);
            const vector_f64 b = *(const vector_f64 *)(pieces + offsets[2 * i + 1] + term);
            joined[i] = __builtin_shufflevector(a, b, TS_FIRSTS) +
                        __builtin_shufflevector(a, b, TS_SECONDS) * TS_REPEAT_PAIR(t + 2 * i);
        }
        transpose_pairs(joined);
        TS_UNROLL for (int i = PAIRS - 1; i >= 0; i--) value = value * t_squared + joined[i];
    }
    return value;
}

/* Turns squared distances into correlations, in place. The offsets go through memory, in a pass of
 * their own, because scalar loads are cheaper than extracting lanes. */
static void look_up(const ts_correlation_table *shared, int64_t count, vector_f64 *values)
{
    enum { RUN = 48 };
    const ts_correlation_table table = *shared;
    TS_ALIGNED int64_t offsets[RUN][F64_LANES];
    for (; count > 0; count -= RUN, values += RUN) {
        const int64_t run = ts_min(RUN, count);
        for (int64_t i = 0; i < run; i++) values[i] = locate_pieces(&table, values[i], offsets[i]);
        for (int64_t i = 0; i < run; i++)
            values[i] = evaluate_pieces(table.pieces, offsets[i], (const double *)(values + i));
    }
}

TS_INLINE void square_distances(int dimension, const ts_points *a, const ts_points *b, int64_t j,
                                int64_t vectors, vector_f64 *out)
{
    const vector_f64 *from[3];
    double to[3];
    for (int axis = 0; axis < dimension; axis++) {
        from[axis] = (const vector_f64 *)a->axis[axis];
        to[axis] = b->axis[axis][j];
    }
    for (int64_t i = 0; i < vectors; i++) {
        vector_f64 sum = {0};
        for (int axis = 0; axis < dimension; axis++)
            sum += (from[axis][i] - to[axis]) * (from[axis][i] - to[axis]);
        out[i] = sum;
    }
}

static void correlate(const ts_correlation_table *table, const ts_points *a, const ts_points *b,
                      const ts_block *out)
{
    const int64_t vectors = ts_round_up(out->rows, F64_LANES) / F64_LANES;
    for (int64_t j = 0; j < out->columns; j++) {
        vector_f64 *column = ts_block_at(out, 0, j);
        if (a->dimension == 1)
            square_distances(1, a, b, j, vectors, column);
        else if (a->dimension == 2)
            square_distances(2, a, b, j, vectors, column);
        else
            square_distances(3, a, b, j, vectors, column);
        look_up(table, vectors, column);
    }
}
