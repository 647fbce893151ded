/* Gathers the rows that ARRAY 0 lists, counting from 1. */
TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(ts_rows rows))
{
    const i64 i = TS_GLOBAL_ID(0);
    if (i >= COUNT) return;
    const i64 column = rows.taken == COUNT ? 0 : i / rows.taken;
    const i64 row = ARRAY(i64, 0)[i - column * rows.taken];
    if (row < 1 || row > rows.given)
        FAIL();
    else
        PUT(i, GET(column * rows.given + row - 1));
}
