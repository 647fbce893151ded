/* Writes the running results of each part of each line, going on from those of the parts before it,
 * which are in ARRAY 0. Past the part's end its last value is repeated, and never stored. */
TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(ts_lines lines))
{
    TS_SHARED value totals[TS_THREADS];
    TS_SHARED value carried[TS_THREADS]; /* at each line's first thread */
    const seat s = take_seat(lines);
    const i32 thread = TS_LOCAL_ID(0), head = thread - s.lane * s.apart;
    if (s.first_row > 0 && s.lane == 0) carried[head] = ARRAY(value, 0)[s.result - lines.inner];
    for (i64 done = 0; done < s.rows; done += TS_DEPTH * s.lanes) {
        const i64 first = done + TS_DEPTH * s.lane;
        value values[TS_DEPTH];
        TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
        {
            values[k] = GET(s.start + least(first + k, s.rows - 1) * lines.inner);
        }
        if (s.lane == 0 && s.first_row + done > 0) values[0] = combine(carried[head], values[0]);
        TS_UNROLL for (i32 k = 1; k < TS_DEPTH; k++)
        {
            values[k] = combine(values[k - 1], values[k]);
        }
        value so_far = values[TS_DEPTH - 1];
        totals[thread] = so_far;
        TS_BARRIER();
        for (i32 gap = 1; gap < s.lanes; gap *= 2) {
            if (s.lane >= gap) so_far = combine(totals[thread - gap * s.apart], so_far);
            TS_BARRIER();
            totals[thread] = so_far;
            TS_BARRIER();
        }
        TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
        {
            if (s.lane > 0) values[k] = combine(totals[thread - s.apart], values[k]);
            if (s.has_line && first + k < s.rows)
                PUT(s.start + (first + k) * lines.inner, values[k]);
        }
        if (s.lane == s.lanes - 1) carried[head] = values[TS_DEPTH - 1];
        TS_BARRIER();
    }
}
