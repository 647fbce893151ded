/* The sparse product on a device, after sparse_layout.h. A matrix is one buffer, and the other
 * numbers are offsets in bytes. TS_CONTRACTED */
TS_FUNCTION int is_zero(element a)
{
#if TS_COMPLEX
    return a.re == 0 && a.im == 0;
#else
    return a == 0;
#endif
}

/* The rows of a slice read neighbouring values. */
TS_KERNEL multiply(TS_GLOBAL char *a, i64 slices, i64 steps, i64 offsets, i64 values, i64 rows,
                   TS_GLOBAL char *x, i64 x_at, TS_GLOBAL char *y, i64 y_at)
{
    TS_FOR(row, rows)
    {
        const i64 lane = row % TS_SLICE;
        const ts_slice slice = TS_AT(ts_slice, a, slices)[row / TS_SLICE];
        TS_GLOBAL u16 *added = TS_AT(u16, a, offsets) + (i64)slice.offsets * TS_SLICE;
        element sum = make(0, 0);
        for (i64 k = 0; k < slice.runs + slice.gathers; k++) {
            const ts_slice_step step = TS_AT(ts_slice_step, a, steps)[slice.step + k];
            const i64 own = (k - slice.runs) * TS_SLICE + lane;
            const i64 offset = k < slice.runs ? lane
                               : slice.wide   ? (i64)((TS_GLOBAL u32 *)added)[own]
                                              : (i64)added[own];
            const element value = TS_AT(element, a, values)[(i64)step.values * TS_SLICE + lane];
            if (!is_zero(value))
                sum = plus_product(sum, value,
                                   TS_AT(element, x, x_at)[row - lane + step.column + offset]);
        }
        TS_AT(element, y, y_at)[row] = sum;
    }
}

/* A group of 128 takes 8 rows, with 16 members for each. */
TS_KERNEL add_loose(TS_GLOBAL char *a, i64 rows, i64 columns, i64 values, i64 count,
                    TS_GLOBAL char *x, i64 x_at, TS_GLOBAL char *y, i64 y_at)
{
    TS_SHARED element sums[128];
    const i64 i = TS_GLOBAL_ID(0) / 16;
    const int member = TS_LOCAL_ID(0);
    TS_GLOBAL ts_loose_row *row = TS_AT(ts_loose_row, a, rows) + (i < count ? i : 0);
    element sum = make(0, 0);
    for (i64 k = (i64)row->start + member % 16; i < count && k < row[1].start; k += 16)
        sum = plus_product(sum, TS_AT(element, a, values)[k],
                           TS_AT(element, x, x_at)[TS_AT(i32, a, columns)[k]]);
    sums[member] = sum;
    TS_BARRIER();
    if (i < count && member % 16 == 0) {
        sum = TS_AT(element, y, y_at)[row->row];
        for (int k = 0; k < 16; k++) sum = plus_product(sum, sums[member + k], make(1, 0));
        TS_AT(element, y, y_at)[row->row] = sum;
    }
}

TS_KERNEL pick(TS_GLOBAL char *which, i64 which_at, i64 count, TS_GLOBAL char *x, i64 x_at,
               TS_GLOBAL char *y, i64 y_at)
{
    TS_FOR(i, count)
    TS_AT(element, y, y_at)[i] = TS_AT(element, x, x_at)[TS_AT(i32, which, which_at)[i]];
}
