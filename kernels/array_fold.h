/* Combines the values of each part of each line into ARRAY 0. With FINDS, a mask's values count as
 * their rows, from 1, where they are true. */
#ifdef FINDS
typedef i64 total;
#define TERM(position, row) (GET(position) ? (row) + 1 : (i64)(TS_SIGN_BIT - 1))
#else
typedef value total;
#define TERM(position, row) GET(position)
#endif

TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(ts_lines lines))
{
    TS_SHARED total totals[TS_THREADS];
    const seat s = take_seat(lines);
    const i32 thread = TS_LOCAL_ID(0);
    for (i64 first = s.lane; first < s.rows; first += TS_DEPTH * s.lanes) {
        total terms[TS_DEPTH];
        TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
        {
            const i64 row = least(first + k * s.lanes, s.rows - 1);
            terms[k] = TERM(s.start + row * lines.inner, s.first_row + row);
        }
        TS_UNROLL for (i32 k = 1; k < TS_DEPTH; k++)
        {
            if (first + k * s.lanes < s.rows) terms[0] = combine(terms[0], terms[k]);
        }
        totals[thread] = first == s.lane ? terms[0] : combine(totals[thread], terms[0]);
    }
    for (i32 gap = s.lanes / 2; gap > 0; gap /= 2) {
        TS_BARRIER();
        if (s.lane < gap && s.lane + gap < s.rows)
            totals[thread] = combine(totals[thread], totals[thread + gap * s.apart]);
    }
    if (s.lane == 0 && s.has_line) ARRAY(total, 0)[s.result] = totals[thread];
}
