/* Writes each value to the target. A thread loads all of its values before it stores any, so that
 * they are in flight together even when the target is also an operand. */
TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(i64 unused))
{
    const i64 first = TS_GROUP_ID(0) * TS_TILE + TS_LOCAL_ID(0);
    value values[TS_DEPTH];
    TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
    {
        values[k] = GET(least(first + k * TS_THREADS, COUNT - 1));
    }
    TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
    {
        if (first + k * TS_THREADS < COUNT) PUT(first + k * TS_THREADS, values[k]);
    }
}
