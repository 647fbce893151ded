/* Returns the sum of `own` over the group's threads up to this one. */
TS_FUNCTION i32 running_count(TS_LOCAL i32 *counts, i32 own)
{
    const i32 thread = TS_LOCAL_ID(0);
    for (i32 gap = 1; gap < TS_THREADS; gap *= 2) {
        counts[thread] = own;
        TS_BARRIER();
        if (thread >= gap) own += counts[thread - gap];
        TS_BARRIER();
    }
    return own;
}

/* A group takes one tile of a mask. Without a list, it puts the number of marks in ARRAY 0, one
 * place on. With one, it finds there the marks before its own, and lists their positions from 1. */
TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(i64 has_list))
{
    TS_SHARED i32 counts[TS_THREADS];
    const i64 first = TS_GLOBAL_ID(0) * TS_DEPTH;
    i32 marks[TS_DEPTH], own = 0;
    TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
    {
        marks[k] = first + k < COUNT && GET(first + k);
        own += marks[k];
    }
    const i32 so_far = running_count(counts, own);
    if (has_list) {
        i64 place = ARRAY(i64, 0)[TS_GROUP_ID(0)] + so_far - own;
        TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
        {
            if (marks[k]) ARRAY(i64, 1)[place++] = first + k + 1;
        }
    } else if (TS_LOCAL_ID(0) == TS_THREADS - 1) {
        ARRAY(i64, 0)[TS_GROUP_ID(0) + 1] = so_far;
    }
}
