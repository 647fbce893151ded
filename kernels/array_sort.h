/* A stable merge sort of contiguous lines, from the keys and positions in ARRAY 0 and 1 to those in
 * 2 and 3. A key's new place is its old one plus the keys of the other run that precede it. */

/* How many of the ascending keys are below `key`, or with `or_equal` not above it. */
TS_FUNCTION i32 count_before(TS_LOCAL const u64 *keys, i32 count, u64 key, i32 or_equal)
{
    i32 low = 0;
    while (low < count) {
        const i32 middle = (low + count) / 2;
        if (keys[middle] < key || (or_equal && keys[middle] == key))
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#define WRITE_ITEM(place, key, position)                                                           \
    if (!m.is_last || !m.keying.has_positions)                                                     \
        ARRAY(u64, 2)[place] = m.is_last ? bits_of_key(m.keying, key) : (key);                     \
    if (m.keying.has_positions) ARRAY(i64, 3)[place] = (position)

#ifdef STARTS
/* Makes the first runs, of m.run keys: a power of two, at most a tile. Short ones are padded. */
TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(ts_merging m))
{
    TS_SHARED u64 keys[TS_TILE];
    TS_SHARED i32 origins[TS_TILE];
    const i32 run = (i32)m.run;
    const i64 padded = shares(m.length, run) * run;
    i64 rows[TS_DEPTH], places[TS_DEPTH]; /* a place of -1 is padding */
    TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
    {
        const i32 i = TS_LOCAL_ID(0) + k * TS_THREADS;
        const i64 slot = TS_GROUP_ID(0) * TS_TILE + i, line = slot / padded;
        rows[k] = slot - line * padded;
        places[k] = rows[k] < m.length && line * m.length < COUNT ? line * m.length + rows[k] : -1;
        keys[i] = places[k] < 0 ? TS_LAST_KEY : key_of_bits(m.keying, ARRAY(u64, 0)[places[k]]);
        origins[i] = i;
    }
    TS_BARRIER();
    for (i32 size = 1; size < run; size *= 2) {
        u64 held[TS_DEPTH];
        i32 origin[TS_DEPTH], next[TS_DEPTH];
        TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
        {
            const i32 i = TS_LOCAL_ID(0) + k * TS_THREADS;
            held[k] = keys[i];
            origin[k] = origins[i];
            next[k] =
                (i & ~size) + count_before(keys + ((i ^ size) & -size), size, held[k], i & size);
        }
        TS_BARRIER();
        TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
        {
            keys[next[k]] = held[k];
            origins[next[k]] = origin[k];
        }
        TS_BARRIER();
    }
    TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
    {
        const i32 i = TS_LOCAL_ID(0) + k * TS_THREADS;
        if (places[k] < 0) continue;
        WRITE_ITEM(places[k], keys[i], rows[k] + origins[i] - i + 1);
    }
}
#else
/* How many of the first `count` merged keys come from the left run. */
TS_FUNCTION i64 from_left(TS_GLOBAL const u64 *left, i64 lefts, i64 rights, i64 count)
{
    i64 low = count > rights ? count - rights : 0, high = least(count, lefts);
    while (low < high) {
        const i64 middle = (low + high) / 2;
        if (left[middle] <= left[lefts + count - 1 - middle])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Merges pairs of runs. A group makes one tile of the result. */
TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(ts_merging m))
{
    TS_SHARED u64 keys[TS_TILE];
    TS_SHARED i64 cuts[2];
    const i64 tiles = shares(m.length, TS_TILE), line = TS_GROUP_ID(0) / tiles;
    const i64 row = (TS_GROUP_ID(0) - line * tiles) * TS_TILE, done = row & (2 * m.run - 1);
    const i64 start = line * m.length + row - done, pair = least(2 * m.run, m.length - row + done);
    const i64 lefts = least(m.run, pair);
    const i32 thread = TS_LOCAL_ID(0), count = (i32)least(TS_TILE, pair - done);
    if (thread < 2)
        cuts[thread] = from_left(ARRAY(u64, 0) + start, lefts, pair - lefts, done + thread * count);
    TS_BARRIER();
    const i32 split = (i32)(cuts[1] - cuts[0]);
    const i64 left = start + cuts[0], right = start + lefts + done - cuts[0] - split;
    TS_UNROLL for (i32 k = 0; k < TS_DEPTH; k++)
    {
        const i32 i = thread + k * TS_THREADS;
        if (i < count) keys[i] = ARRAY(u64, 0)[(i < split ? left : right) + i];
    }
    TS_BARRIER();
    for (i32 i = thread; i < count; i += TS_THREADS) {
        const i32 next = i < split ? i + count_before(keys + split, count - split, keys[i], 0)
                                   : i - split + count_before(keys, split, keys[i], 1);
        WRITE_ITEM(start + done + next, keys[i], ARRAY(i64, 1)[(i < split ? left : right) + i]);
    }
}
#endif
