/* A pass over sets of sites on a device. Follows device_correlation.inc and conditioning.inc. */
enum { FADING = 3, SPREADING };

TS_FUNCTION f64 look_up(TS_GLOBAL char *room, TS_GLOBAL const ts_sent_summand *s, i64 table,
                        f64 squared)
{
    return correlation(room, *(TS_GLOBAL const correlations *)s->tables[table], squared);
}

TS_FUNCTION f64 lag_along(TS_GLOBAL char *room, TS_GLOBAL const ts_sent_field *field, i64 axis,
                          i32 a, i32 b)
{
    return TS_AT(f64, room, field->axes[axis])[a] - TS_AT(f64, room, field->axes[axis])[b];
}

/* As kernels/summand.inc does in vectors. */
TS_FUNCTION f64 summand_of(TS_GLOBAL char *room, TS_GLOBAL const ts_sent_field *field,
                           TS_GLOBAL const ts_sent_summand *s, i32 a, i32 b)
{
    const f64 x = lag_along(room, field, 0, a, b),
              y = s->axes > 1 ? lag_along(room, field, 1, a, b) : 0;
    const f64 along = x * s->scales[0] + y * s->turns[0],
              across = y * s->scales[1] + x * s->turns[1];
    f64 squared = along * along + (s->axes > 1 ? across * across : 0), factor = 1;
    for (i64 axis = 2; axis < s->axes; axis++) {
        const f64 lag = lag_along(room, field, axis, a, b) * s->scales[axis];
        squared += lag * lag;
    }
    if (s->time) {
        const f64 lag = lag_along(room, field, s->time, a, b) * s->scales[s->time];
        factor = look_up(room, s, FADING, lag * lag);
        squared *= look_up(room, s, SPREADING, lag * lag);
    }
    TS_GLOBAL const f64 *variables = TS_AT(f64, room, field->axes[s->variable]);
    const i64 seconds = s->variable ? (variables[a] != 0) + (variables[b] != 0) : 0;
    return factor * s->amplitudes[seconds] *
           look_up(room, s, s->shares_table ? 0 : seconds, squared);
}

/* Every field has the first one's weights, and so a changed one's diagonal is not 1. */
TS_FUNCTION f64 entry_of(TS_GLOBAL char *room, const ts_sent_pass *pass, i64 which, i32 a, i32 b,
                         int diagonal)
{
    TS_GLOBAL const ts_sent_field *first = TS_AT(ts_sent_field, room, pass->fields),
                                  *field = first + which;
    if (a < 0 || b < 0) return diagonal;
    if (diagonal && pass->diagonal >= 0) return TS_AT(f64, room, pass->diagonal)[a];
    if (field->replicate && lag_along(room, field, field->replicate, a, b) != 0) return 0;
    f64 sum = diagonal;
    for (i64 k = 0; !diagonal && k < field->summand_count; k++)
        sum += summand_of(room, field, field->summands + k, a, b);
    if (first->weights < 0) return sum;
    TS_GLOBAL const f64 *weights = TS_AT(f64, room, first->weights);
    if (!diagonal) return sum * weights[a] * weights[b];
    const f64 ratio = weights[a] / TS_AT(f64, room, field->weights)[a];
    return ratio * ratio;
}

/* Leaves each thread's sums in its cells. */
TS_KERNEL ts_condition(TS_GLOBAL char *room, ts_sent_pass pass, ts_conditioning c)
{
    const i64 thread = TS_GLOBAL_ID(0), lane = thread % TS_CELL_THREADS;
    TS_GLOBAL cell *work =
        (TS_GLOBAL cell *)(TS_AT(f64, room, pass.work) + (thread - lane) * c.cells + lane);
    for (i64 i = c.sums; i < c.cells; i++) work[i].v = 0;
    work[c.share].v = 1;
    for (i64 index = thread; index < pass.count; index += pass.threads) {
        TS_GLOBAL const i32 *set = TS_AT(i32, room, pass.members) + index * c.size;
        TS_GLOBAL cell *entry = work;
        for (i64 k = 0; k <= c.changes; k++)
            for (i64 i = 0; i < c.size; i++)
                for (i64 j = 0; j <= i; j++)
                    (entry++)->v = entry_of(room, &pass, k, set[i], set[j], i == j);
        for (i64 j = 0; j < c.columns; j++)
            for (i64 i = 0; i < c.size; i++)
                work[c.values + j * c.size + i].v =
                    TS_AT(f64, room, pass.columns)[j * pass.site_count + set[i]];
        factor_set(work, c.size);
        condition_site(&c, work, c.size);
        for (i64 i = 0; pass.weights >= 0 && i < c.size; i++)
            TS_AT(f64, room, pass.weights)[index * c.size + i] = work[c.weights + i].v;
    }
}
