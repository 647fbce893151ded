/* One summand of a covariance, on pairs of points. Follows correlation.inc. */
enum { SUMMAND_RUN = 48 }; /* in vectors */

TS_INLINE vector_f64 other_point(const ts_pairs *pairs, int axis, int64_t vector)
{
    return *(const vector_f64 *)(pairs->b.axis[axis] + (vector * F64_LANES & (TS_THIN - 1)));
}

TS_INLINE vector_f64 lag_along(const ts_pairs *pairs, int axis, int64_t vector)
{
    return ((const vector_f64 *)pairs->a.axis[axis])[vector] - other_point(pairs, axis, vector);
}

TS_INLINE void square_scaled(int axes, const ts_summand_tables *s, const ts_pairs *pairs,
                             int64_t first, int64_t count, vector_f64 *restrict out)
{
    for (int64_t i = 0; i < count; i++) {
        vector_f64 lags[4] = {0}, sum = {0};
        TS_UNROLL for (int k = 0; k < axes; k++) lags[k] = lag_along(pairs, k, first + i);
        TS_UNROLL for (int k = 0; k < axes; k++)
        {
            vector_f64 scaled = lags[k] * s->scales[k];
            if (k < 2) scaled += lags[1 - k] * s->turns[k];
            sum += scaled * scaled;
        }
        out[i] = sum;
    }
}

/* Gneiting's time lag shrinks the distances, and fades the result. */
static void apply_time(const ts_summand_tables *s, const ts_pairs *pairs, int64_t first,
                       int64_t count, vector_f64 *restrict squares, vector_f64 *restrict fading)
{
    TS_ALIGNED vector_f64 spreading[SUMMAND_RUN];
    for (int64_t i = 0; i < count; i++) {
        const vector_f64 lag = lag_along(pairs, s->time, first + i) * s->scales[s->time];
        fading[i] = spreading[i] = lag * lag;
    }
    look_up(&s->tables[TS_FADING], count, fading);
    look_up(&s->tables[TS_SPREADING], count, spreading);
    for (int64_t i = 0; i < count; i++) squares[i] *= spreading[i];
}

/* Every pair gets each table's value, and keeps the one for its variables. */
static void look_up_variables(const ts_summand_tables *s, const ts_pairs *pairs, int64_t first,
                              int64_t count, vector_f64 *restrict squares)
{
    TS_ALIGNED vector_f64 values[3][SUMMAND_RUN];
    const int step = !s->shares_table;
    for (int k = 0; k <= 2 * step; k++) {
        for (int64_t i = 0; i < count; i++) values[k][i] = squares[i];
        look_up(&s->tables[k], count, values[k]);
    }
    for (int64_t i = 0; i < count; i++) {
        const vector_i64 seconds =
            -(((const vector_f64 *)pairs->a.axis[s->variable])[first + i] != 0) -
            (other_point(pairs, s->variable, first + i) != 0);
        vector_i64 chosen = {0};
        TS_UNROLL for (int k = 0; k < 3; k++) chosen |=
            (vector_i64)(values[k & -step][i] * s->amplitudes[k]) & (seconds == k);
        squares[i] = (vector_f64)chosen;
    }
}

static void add_summand(const ts_summand_tables *s, const ts_pairs *pairs, double *out)
{
    const int64_t vectors = pairs->count / F64_LANES;
    const double amplitude = s->variable ? 1 : s->amplitudes[0];
    for (int64_t first = 0; first < vectors; first += SUMMAND_RUN) {
        TS_ALIGNED vector_f64 values[SUMMAND_RUN], fading[SUMMAND_RUN];
        const int64_t count = ts_min(SUMMAND_RUN, vectors - first);
        if (s->axes == 1) square_scaled(1, s, pairs, first, count, values);
        if (s->axes == 2) square_scaled(2, s, pairs, first, count, values);
        if (s->axes == 3) square_scaled(3, s, pairs, first, count, values);
        if (s->axes == 4) square_scaled(4, s, pairs, first, count, values);
        if (s->time) apply_time(s, pairs, first, count, values, fading);
        if (s->variable)
            look_up_variables(s, pairs, first, count, values);
        else
            look_up(&s->tables[0], count, values);
        vector_f64 *sums = (vector_f64 *)out + first;
        for (int64_t i = 0; s->time && i < count; i++) values[i] *= fading[i];
        for (int64_t i = 0; i < count; i++) sums[i] += values[i] * amplitude;
    }
}
