/* Products of unpacked blocks. A complex column is a vector of reals in pairs: its products with a
 * real part and with an imaginary part are summed apart, and joined at the end. */

/* `lanes` is 0 for a whole vector. */
TS_INLINE VECTOR TS_NAME(load)(const TS_REAL *from, int64_t lanes)
{
    if (lanes) return TS_OF_REAL(LOAD_FIRST)(from, lanes);
    return *(const VECTOR *)from;
}

TS_INLINE void TS_NAME(store)(TS_REAL *to, int64_t lanes, VECTOR x)
{
    if (lanes)
        TS_OF_REAL(STORE_FIRST)(to, lanes, x);
    else
        *(VECTOR *)to = x;
}

TS_INLINE VECTOR TS_NAME(times_i)(VECTOR x)
{
    VECTOR signs;
    TS_UNROLL for (int lane = 0; lane < LANES; lane++) signs[lane] = lane % 2 ? 1 : -1;
    return __builtin_shufflevector(x, x, TS_OF_REAL(SWAPS)) * signs;
}

/* `vectors` by `columns` of C, held in registers. */
TS_INLINE void TS_NAME(patch)(product_plan *p, const int vectors, const int columns, int64_t lanes,
                              const TS_REAL *a, const TS_REAL *b, TS_REAL *c)
{
    VECTOR sums[6][STRIP_VECTORS], down[STRIP_VECTORS];
    const int64_t a_leading = p->a_leading, b_down = p->b_down, b_across = p->b_across;
    const int64_t c_leading = p->c_leading, first_advance = p->advance[0];
    const char *first = p->ahead[0], *second = p->ahead[1];
    TS_UNROLL for (int j = 0; j < columns * TS_PARTS; j++)
        TS_UNROLL for (int v = 0; v < vectors; v++) sums[j][v] = (VECTOR){0};
    for (int64_t l = p->depth; l > 0; l--, a += a_leading, b += b_down) {
        __builtin_prefetch(first += first_advance, 0, 2);
        __builtin_prefetch(second += p->advance[1], 0, 2);
        TS_UNROLL for (int v = 0; v < vectors; v++) down[v] = TS_NAME(load)(a + v * LANES, lanes);
        TS_UNROLL for (int j = 0; j < columns * TS_PARTS; j++)
            TS_UNROLL for (int v = 0; v < vectors; v++) sums[j][v] +=
            down[v] * b[j / TS_PARTS * b_across + j % TS_PARTS];
    }
    p->ahead[0] = first;
    p->ahead[1] = second;
    const TS_REAL sign = p->effect == TS_LOSES ? -1 : 1;
#if TS_PARTS == 2
    const TS_REAL turn = p->conjugate ? -1 : 1;
#endif
    const bool adds = p->effect != TS_GETS;
    TS_UNROLL for (int j = 0; j < columns; j++) TS_UNROLL for (int v = 0; v < vectors; v++)
    {
        TS_REAL *to = c + j * c_leading + v * LANES;
        VECTOR sum = sums[j * TS_PARTS][v];
#if TS_PARTS == 2
        sum += turn * TS_NAME(times_i)(sums[2 * j + 1][v]);
#endif
        if (adds) sum = TS_NAME(load)(to, lanes) + sign * sum;
        TS_NAME(store)(to, lanes, sum);
    }
}

TS_INLINE void TS_NAME(strip)(product_plan *p, const int vectors, int64_t columns, int64_t lanes,
                              const TS_REAL *a, const TS_REAL *b, TS_REAL *c)
{
    enum { WIDE = 6 / TS_PARTS, MEDIUM = 4 / TS_PARTS, NARROW = 2 / TS_PARTS };
    for (int64_t width; columns > 0; columns -= width) {
        if (columns >= WIDE && columns != 2 * MEDIUM)
            TS_NAME(patch)(p, vectors, width = WIDE, lanes, a, b, c);
        else if (columns >= MEDIUM)
            TS_NAME(patch)(p, vectors, width = MEDIUM, lanes, a, b, c);
        else if (NARROW > 1 && columns >= NARROW)
            TS_NAME(patch)(p, vectors, width = NARROW, lanes, a, b, c);
        else
            TS_NAME(patch)(p, vectors, width = 1, lanes, a, b, c);
        b += width * p->b_across;
        c += width * p->c_leading;
    }
}

static void TS_NAME(short_strip)(product_plan *p, int64_t columns, int64_t lanes, const TS_REAL *a,
                                 const TS_REAL *b, TS_REAL *c)
{
    if (lanes) TS_NAME(strip)(p, 1, columns, lanes, a, b, c);
}

static void TS_NAME(product)(const ts_block *c, ts_effect effect, const ts_block *a,
                             const ts_block *b, bool adjoint, ts_upcoming upcoming)
{
    const int64_t rows = c->rows * TS_PARTS, columns = c->columns, height = STRIP_VECTORS * LANES;
    const int64_t b_leading = b->leading * TS_PARTS;
    product_plan p = {a->columns,
                      a->leading * TS_PARTS,
                      adjoint ? b_leading : TS_PARTS,
                      adjoint ? TS_PARTS : b_leading,
                      c->leading * TS_PARTS,
                      effect,
                      adjoint,
                      .ahead = {b->data, b->data}};
    for (int i = 0; i < 2; i++) {
        const ts_block *next = upcoming.blocks[i];
        if (!next) continue;
        const int64_t steps = rows * columns * TS_PARTS * p.depth / (6 * height) + 1;
        const int64_t bytes = next->leading * next->columns * (int64_t)sizeof(NUMBER);
        p.ahead[i] = next->data;
        p.advance[i] = ts_min(bytes / steps + 1, CACHE_LINE);
    }
    const TS_REAL *from = a->data;
    TS_REAL *to = c->data;
    /* A shallow product is bound by its stores, which are dear if they cross cache lines. */
    int64_t i = p.depth <= 2 && rows >= 6 * LANES ? -(uintptr_t)to / sizeof *to % LANES : 0;
    if (i) TS_NAME(short_strip)(&p, columns, i, from, b->data, to);
    for (; i + height <= rows; i += height)
        TS_NAME(strip)(&p, STRIP_VECTORS, columns, 0, from + i, b->data, to + i);
    for (; STRIP_VECTORS > 2 && i + 2 * LANES <= rows; i += 2 * LANES)
        TS_NAME(strip)(&p, 2, columns, 0, from + i, b->data, to + i);
    for (; i + LANES <= rows; i += LANES)
        TS_NAME(strip)(&p, 1, columns, 0, from + i, b->data, to + i);
    if (i < rows) TS_NAME(short_strip)(&p, columns, rows - i, from + i, b->data, to + i);
}

typedef VECTOR TS_NAME(dot_sums)[4][4][TS_PARTS];

TS_INLINE void TS_NAME(dot_step)(TS_NAME(dot_sums) sums, const int m, const int n, int64_t lanes,
                                 const TS_REAL *a, int64_t a_leading, const TS_REAL *b,
                                 int64_t b_leading)
{
    VECTOR left[4];
    TS_UNROLL for (int i = 0; i < m; i++) left[i] = TS_NAME(load)(a + i * a_leading, lanes);
    TS_UNROLL for (int j = 0; j < n; j++)
    {
        const VECTOR right = TS_NAME(load)(b + j * b_leading, lanes);
        const VECTOR swapped = __builtin_shufflevector(right, right, TS_OF_REAL(SWAPS));
        TS_UNROLL for (int i = 0; i < m; i++) TS_UNROLL for (int k = 0; k < TS_PARTS; k++)
            sums[i][j][k] += left[i] * (k ? swapped : right);
    }
}

/* m by n entries of A^H B from (row, column), with `chains` sums for each to hide their latency. */
TS_INLINE void TS_NAME(dots)(const int m, const int n, const int chains, const ts_block *c,
                             ts_effect effect, const ts_block *a, const ts_block *b, int64_t row,
                             int64_t column)
{
    TS_NAME(dot_sums) sums[4];
    TS_UNROLL for (int u = 0; u < chains; u++) TS_UNROLL for (int i = 0; i < m * n * TS_PARTS; i++)
        sums[u][i % m][i / m % n][i / (m * n)] = (VECTOR){0};
    const TS_REAL *x = (TS_REAL *)&ENTRY(a, 0, row), *y = (TS_REAL *)&ENTRY(b, 0, column);
    const int64_t length = a->rows * TS_PARTS;
    const int64_t dx = a->leading * TS_PARTS, dy = b->leading * TS_PARTS;
    int64_t l = 0;
    while (l + chains * LANES <= length)
        TS_UNROLL for (int u = 0; u < chains; u++, l += LANES)
            TS_NAME(dot_step)(sums[u], m, n, 0, x + l, dx, y + l, dy);
    for (; chains > 1 && l + LANES <= length; l += LANES)
        TS_NAME(dot_step)(sums[0], m, n, 0, x + l, dx, y + l, dy);
    if (l < length) TS_NAME(dot_step)(sums[0], m, n, length - l, x + l, dx, y + l, dy);
    const TS_REAL sign = effect == TS_LOSES ? -1 : 1;
    const ts_block to = PART(c, row, column, m, n);
    TS_UNROLL for (int j = 0; j < n; j++) TS_UNROLL for (int i = 0; i < m * TS_PARTS; i++)
    {
        VECTOR sum = sums[0][i / TS_PARTS][j][i % TS_PARTS];
        TS_UNROLL for (int u = 1; u < chains; u++) sum += sums[u][i / TS_PARTS][j][i % TS_PARTS];
        if (i % TS_PARTS) sum = TS_NAME(times_i)(sum);
        TS_REAL *part = (TS_REAL *)&ENTRY(&to, 0, j) + i;
        *part = (effect == TS_GETS ? 0 : *part) + sign * TS_OF_REAL(SUM)(sum);
    }
}

static void TS_NAME(inner)(const ts_block *c, ts_effect effect, const ts_block *a,
                           const ts_block *b)
{
    enum { WIDE = STRIP_VECTORS / TS_PARTS };
    const int64_t m = a->columns, n = b->columns;
    int64_t i = 0, j;
    for (; i + 4 <= m; i += 4) {
        for (j = 0; j + WIDE <= n; j += WIDE) TS_NAME(dots)(4, WIDE, 1, c, effect, a, b, i, j);
        for (; WIDE > 1 && j < n; j++) TS_NAME(dots)(4, 1, 1, c, effect, a, b, i, j);
    }
    for (; n % 2 == 0 && i + 2 <= m; i += 2)
        for (j = 0; j < n; j += 2) TS_NAME(dots)(2, 2, 2 / TS_PARTS, c, effect, a, b, i, j);
    for (; i < m; i++)
        for (j = 0; j < n; j++) TS_NAME(dots)(1, 1, 4, c, effect, a, b, i, j);
}
