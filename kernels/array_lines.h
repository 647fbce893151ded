/* How the threads of a fold or a scan share out the lines of an array. */
typedef struct seat {
    i32 lane, lanes; /* among the threads of its line, whose ids are `apart` apart */
    i32 apart;
    i64 rows;      /* in the group's part; the same for all its threads */
    i64 first_row; /* of that part */
    i64 start;     /* the position of the part's first value in this line */
    i64 result;    /* the part's position in an inner by parts by outer array */
    i32 has_line;  /* one that has none repeats the last line, and stores nothing */
} seat;

TS_FUNCTION seat take_seat(ts_lines l)
{
    const i32 thread = TS_LOCAL_ID(0), width_bits = (i32)l.width_bits, lane_bits = (i32)l.lane_bits;
    const i64 lines = l.inner * l.outer, groups = shares(lines, TS_THREADS >> lane_bits);
    const i64 part = TS_GROUP_ID(0) / groups, group = TS_GROUP_ID(0) - part * groups;
    seat s;
    s.apart = 1 << width_bits;
    s.lanes = 1 << lane_bits;
    s.lane = thread >> width_bits & (s.lanes - 1);
    const i64 wanted = group * (TS_THREADS >> lane_bits) +
                       (thread >> (width_bits + lane_bits) << width_bits) +
                       (thread & (s.apart - 1));
    const i64 line = least(wanted, lines - 1), slab = l.inner == 1 ? line : line / l.inner;
    const i64 column = line - slab * l.inner;
    s.has_line = wanted < lines;
    s.first_row = part * l.part;
    s.rows = least(l.part, l.length - s.first_row);
    s.start = column + l.inner * (s.first_row + l.length * slab);
    s.result = column + l.inner * (part + l.parts * slab);
    return s;
}
