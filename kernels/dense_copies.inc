/* Copies, and other single passes over a block. */

TS_INLINE void TS_NAME(copy_run)(const TS_REAL *from, int64_t count, TS_LANES signs, TS_REAL *to)
{
    EACH_VECTOR(i, lanes, count, {
        const TS_LANES x = LOAD(from + i, lanes);
        STORE(to + i, lanes, EITHER(TS_PARTS == 2, x * signs, x));
    });
}

TS_INLINE TS_LANES TS_NAME(conjugator)(bool conjugate)
{
    return EITHER(conjugate, TS_NAME(signs)(), (TS_LANES){0} + 1);
}

static void TS_NAME(copy_columns)(int64_t rows, int64_t columns, const TS_REAL *from,
                                  int64_t from_step, bool conjugate, TS_REAL *to, int64_t to_step)
{
    const TS_LANES signs = TS_NAME(conjugator)(conjugate);
    if (from_step == rows * TS_PARTS && to_step == from_step) {
        rows *= columns;
        columns = 1;
    }
    for (int64_t j = 0; j < columns; j++)
        TS_NAME(copy_run)(from + j * from_step, rows * TS_PARTS, signs, to + j * to_step);
}

/* Up to a vector's entries each way. Each stage exchanges the off-diagonal quarters of squares. */
TS_INLINE void TS_NAME(transpose_square)(bool whole, int64_t rows, int64_t columns,
                                         const TS_REAL *from, int64_t from_step, TS_LANES signs,
                                         TS_REAL *to, int64_t to_step)
{
    enum { SIDE = LANES / TS_PARTS };
    const uint64_t read = whole ? UINT64_MAX : TS_NAME(first)(rows * TS_PARTS);
    const uint64_t written = whole ? UINT64_MAX : TS_NAME(first)(columns * TS_PARTS);
    const TS_LANE_BITS lane = TS_NAME(lane_numbers)();
    TS_LANES x[SIDE];
    TS_UNROLL for (int j = 0; j < SIDE; j++) x[j] =
        LOAD(from + (whole || j < columns ? j : 0) * from_step, read);
    TS_UNROLL for (int stage = 0; stage < __builtin_ctz(SIDE); stage++)
    {
        const int apart = 1 << stage, span = apart * TS_PARTS;
        const TS_LANE_BITS firsts = lane + (((lane & span) != 0) & (LANES - span));
        TS_UNROLL for (int j = 0; j < SIDE; j++)
        {
            if (j & apart) continue;
            const TS_LANES a = x[j], b = x[j + apart];
            x[j] = TS_NAME(pick)(a, b, firsts);
            x[j + apart] = TS_NAME(pick)(a, b, firsts + span);
        }
    }
    TS_UNROLL for (int i = 0; i < SIDE; i++)
    {
        if (whole || i < rows)
            STORE(to + i * to_step, written, EITHER(TS_PARTS == 2, x[i] * signs, x[i]));
    }
}

/* The source is rows x columns. */
static void TS_NAME(transpose)(int64_t rows, int64_t columns, const TS_REAL *from,
                               int64_t from_step, bool conjugate, TS_REAL *to, int64_t to_step)
{
    enum { SIDE = LANES / TS_PARTS, STRIP = 128 };
    const TS_LANES signs = TS_NAME(conjugator)(conjugate);
    for (int64_t top = 0; top < rows; top += STRIP)
        for (int64_t j = 0; j < columns; j += SIDE)
            for (int64_t i = top; i < ts_min(top + STRIP, rows); i += SIDE) {
                const TS_REAL *a = from + i * TS_PARTS + j * from_step;
                TS_REAL *b = to + j * TS_PARTS + i * to_step;
                const int64_t down = ts_min(SIDE, rows - i), across = ts_min(SIDE, columns - j);
                if (down == SIDE && across == SIDE)
                    TS_NAME(transpose_square)(true, SIDE, SIDE, a, from_step, signs, b, to_step);
                else
                    TS_NAME(transpose_square)(false, down, across, a, from_step, signs, b, to_step);
            }
}

static void TS_NAME(copy)(ts_op op, const ts_block *a, const ts_block *b)
{
    (op ? TS_NAME(transpose) : TS_NAME(copy_columns))(a->rows, a->columns, a->data,
                                                      a->leading * TS_PARTS, op == TS_ADJOINT,
                                                      b->data, b->leading * TS_PARTS);
}

/* Reads a few columns at a time, each from top to bottom, which is what prefetchers follow. */
TS_INLINE void TS_NAME(pack_panels)(const ts_block *a, int width, TS_REAL *packed)
{
    enum { TOGETHER = 4 };
    const int64_t rows = a->rows * TS_PARTS, columns = a->columns, step = a->leading * TS_PARTS;
    for (int64_t left = 0; left < columns; left += TOGETHER)
        for (int64_t i = 0; i < rows; i += width)
            for (int64_t j = left; j < ts_min(left + TOGETHER, columns); j++) {
                const TS_REAL *from = (const TS_REAL *)a->data + i + j * step;
                TS_REAL *to = packed + i * columns + j * width;
                if (i + width > rows) {
                    TS_NAME(copy_run)(from, rows - i, TS_NAME(conjugator)(false), to);
                    continue;
                }
                for (int at = 0; at < width; at += CACHE_LINE / (int)sizeof *from)
                    __builtin_prefetch(from + TOGETHER * step + at, 0, 2);
                memcpy(to, from, (size_t)width * sizeof *to);
            }
}

static void TS_NAME(pack)(const ts_block *a, int64_t width, void *packed)
{
    if (width == PANEL_ENTRIES)
        TS_NAME(pack_panels)(a, TS_PANEL_COLUMNS, packed);
    else
        TS_NAME(pack_panels)(a, PANEL, packed);
}

TS_INLINE void TS_NAME(scale_run)(ENTRY by, const TS_REAL *from, int64_t count, TS_REAL *to)
{
    EACH_VECTOR(i, lanes, count, STORE(to + i, lanes, TS_NAME(scaled)(LOAD(from + i, lanes), by)));
}

static void TS_NAME(combine)(ts_number alpha, const ts_block *a, ts_number beta, const ts_block *b)
{
    const ENTRY by_a = TS_NAME(narrow)(alpha), by_b = TS_NAME(narrow)(beta);
    const int64_t count = b->rows * TS_PARTS;
    for (int64_t j = 0; j < b->columns; j++) {
        const TS_REAL *x = (const TS_REAL *)a->data + j * a->leading * TS_PARTS;
        TS_REAL *y = (TS_REAL *)b->data + j * b->leading * TS_PARTS;
        if (beta == 0)
            TS_NAME(scale_run)(by_a, x, count, y);
        else
            EACH_VECTOR(i, lanes, count,
                        STORE(y + i, lanes,
                              TS_NAME(scaled)(LOAD(x + i, lanes), by_a) +
                                  TS_NAME(scaled)(LOAD(y + i, lanes), by_b)));
    }
}

/* Magnitudes are compared as integers, in which NaN is the largest. */
TS_INLINE TS_LANES TS_NAME(sizes)(TS_LANES x)
{
    return (TS_LANES)((TS_LANE_BITS)x & ~(TS_LANE_BITS)(-(TS_LANES){0}));
}

static void TS_NAME(absolute)(const ts_block *a, const ts_block *b)
{
    const int64_t count = a->rows * TS_PARTS;
    for (int64_t j = 0; j < a->columns; j++) {
        const TS_REAL *x = ts_block_at(a, 0, j);
        TS_REAL *y = ts_block_at(b, 0, j);
        EACH_VECTOR(i, lanes, count, STORE(y + i, lanes, TS_NAME(sizes)(LOAD(x + i, lanes))));
    }
}

TS_INLINE TS_LANES TS_NAME(larger)(TS_LANES x, TS_LANES y)
{
    const TS_LANE_BITS a = (TS_LANE_BITS)x, b = (TS_LANE_BITS)y, first = a > b;
    return (TS_LANES)((a & first) | (b & ~first));
}

TS_INLINE TS_LANES TS_NAME(largest_everywhere)(TS_LANES x)
{
    TS_UNROLL for (int stage = 0; stage < __builtin_ctz(LANES); stage++) x =
        TS_NAME(larger)(x, TS_NAME(exchange)(x, 1 << stage));
    return x;
}

static double TS_NAME(largest)(const ts_block *a)
{
    TS_LANES largest[2] = {0};
    const bool one_run = a->rows == a->leading;
    const int64_t count = a->rows * TS_PARTS * (one_run ? a->columns : 1);
    for (int64_t j = 0; j < (one_run ? 1 : a->columns); j++) {
        const TS_REAL *x = (const TS_REAL *)a->data + j * a->leading * TS_PARTS;
        EACH_VECTOR(i, lanes, count, {
            const TS_LANES other = largest[0];
            largest[0] = TS_NAME(larger)(largest[1], TS_NAME(sizes)(LOAD(x + i, lanes)));
            largest[1] = other;
        });
    }
    return TS_NAME(largest_everywhere)(TS_NAME(larger)(largest[0], largest[1]))[0];
}

TS_INLINE void TS_NAME(swap)(TS_REAL *x, TS_REAL *y)
{
    TS_REAL held[TS_PARTS];
    memcpy(held, x, sizeof held);
    memmove(x, y, sizeof held);
    memcpy(y, held, sizeof held);
}

static void TS_NAME(swap_rows)(const ts_block *a, const int64_t *pivots, int64_t first, int64_t end)
{
    enum { TOGETHER = 4 };
    const int64_t step = a->leading * TS_PARTS, columns = a->columns;
    const bool far = step * columns > 1 << 16;
    TS_REAL *column = a->data;
    int64_t j = 0;
    for (; j + TOGETHER <= columns; j += TOGETHER, column += TOGETHER * step)
        for (int64_t i = first; i < end; i++) {
            TS_REAL *x = column + i * TS_PARTS, *y = column + pivots[i] * TS_PARTS;
            TS_UNROLL for (int k = 0; k < TOGETHER; k++)
            {
                if (far) __builtin_prefetch(y + (k + TOGETHER) * step, 1, 2);
                TS_NAME(swap)(x + k * step, y + k * step);
            }
            if (far && i % 2 == 0)
                __builtin_prefetch(x + (i / 2 % TOGETHER + TOGETHER) * step, 1, 2);
        }
    for (; j < columns; j++, column += step)
        for (int64_t i = first; i < end; i++)
            TS_NAME(swap)(column + i * TS_PARTS, column + pivots[i] * TS_PARTS);
}
