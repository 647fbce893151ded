/* Makes `count` ts_row_moves of one tile, in every column. An entry is `words` words of 32 bits. */
TS_KERNEL move_rows(TS_GLOBAL char *top, i64 top_at, i64 top_pitch, TS_GLOBAL char *saved,
                    i64 saved_at, i64 saved_pitch, TS_GLOBAL char *other, i64 other_at,
                    i64 other_pitch, TS_GLOBAL char *table, i64 table_at, i64 count, i64 columns,
                    i64 words)
{
    TS_FOR(index, count * columns)
    {
        TS_GLOBAL const i32 *move = TS_AT(i32, table, table_at) + index % count * 4;
        const i64 column = index / count;
        TS_GLOBAL u32 *to = TS_AT(u32, top, top_at + column * top_pitch) + move[1] * words;
        TS_GLOBAL u32 *from = TS_AT(u32, other, other_at + column * other_pitch) + move[2] * words;
        TS_GLOBAL const u32 *old = TS_AT(u32, saved, saved_at + column * saved_pitch);
        for (i64 word = 0; word < words; word++) {
            to[word] = move[0] ? from[word] : old[move[2] * words + word];
            if (move[0]) from[word] = old[move[3] * words + word];
        }
    }
}
