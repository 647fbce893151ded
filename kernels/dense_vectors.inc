/* Products and solves with one vector. The matrix is read once, several columns at a time. */

/* y <- y + the sum of by[j] times column j. */
TS_INLINE void TS_NAME(add_columns)(int columns, const TS_REAL *a, int64_t step, int64_t count,
                                    const ENTRY *by, TS_REAL *y)
{
    EACH_VECTOR(i, lanes, count, {
        TS_LANES sums[2] = {LOAD(y + i, lanes)};
        TS_UNROLL for (int j = 0; j < columns; j++)
        {
            const TS_LANES x = LOAD(a + i + j * step, lanes);
            sums[TS_PARTS == 1 ? j % 2 : 0] += x * by[j].re;
            if (TS_PARTS == 2) sums[1] += x * by[j].im;
        }
        STORE(y + i, lanes, sums[0] + (TS_PARTS == 1 ? sums[1] : TS_NAME(times_i)(sums[1])));
    });
}

TS_INLINE TS_REAL TS_NAME(total)(TS_LANES x)
{
    TS_UNROLL for (int stage = __builtin_ctz(LANES) - 1; stage >= 0; stage--) x +=
        TS_NAME(exchange)(x, 1 << stage);
    return x[0];
}

/* y[j] <- y[j] + alpha times the product of column j, or its conjugate, with x. */
TS_INLINE void TS_NAME(add_dots)(int columns, const TS_REAL *a, int64_t step, int64_t count,
                                 bool conjugate, ENTRY alpha, const TS_REAL *x, TS_REAL *y)
{
    TS_LANES straight[8] = {0}, crossed[8] = {0};
    EACH_VECTOR(i, lanes, count, {
        const TS_LANES by = LOAD(x + i, lanes);
        TS_UNROLL for (int j = 0; j < columns; j++)
        {
            const TS_LANES column = LOAD(a + i + j * step, lanes);
            straight[j] += column * by;
            if (TS_PARTS == 2) crossed[j] += column * TS_NAME(exchange)(by, 1);
        }
    });
    TS_UNROLL for (int j = 0; j < columns; j++)
    {
        const ENTRY dot = {
            -TS_NAME(total)(straight[j] * TS_NAME(conjugator)(!conjugate)),
            TS_PARTS == 2 ? -TS_NAME(total)(crossed[j] * TS_NAME(conjugator)(conjugate)) : 0};
        TS_REAL *at = y + j * TS_PARTS;
        TS_NAME(put)(at, TS_NAME(minus_product)(TS_NAME(get)(at), alpha, dot));
    }
}

TS_INLINE void TS_NAME(add_strip)(int columns, ts_op op, ENTRY alpha, const TS_REAL *a,
                                  int64_t step, int64_t rows, int64_t j, const TS_REAL *x,
                                  TS_REAL *y)
{
    if (op) {
        TS_NAME(add_dots)
        (columns, a + j * step, step, rows * TS_PARTS, op == TS_ADJOINT, alpha, x,
         y + j * TS_PARTS);
        return;
    }
    ENTRY by[8];
    TS_UNROLL for (int k = 0; k < columns; k++) by[k] =
        TS_NAME(times)(alpha, TS_NAME(get)(x + (j + k) * TS_PARTS));
    TS_NAME(add_columns)(columns, a + j * step, step, rows * TS_PARTS, by, y);
}

static __attribute__((noinline)) void TS_NAME(add_strips)(ts_op op, ENTRY alpha, const TS_REAL *a,
                                                          int64_t step, int64_t rows,
                                                          int64_t columns, const TS_REAL *x,
                                                          TS_REAL *y)
{
    int64_t j = 0;
    TS_UNROLL for (int halvings = 0; halvings < 4; halvings++)
    {
        const int width = 8 >> halvings;
        for (; j + width <= columns; j += width)
            TS_NAME(add_strip)(width, op, alpha, a, step, rows, j, x, y);
    }
}

static void TS_NAME(add_vector_product)(ts_op op, ts_number alpha, const ts_block *a, const void *x,
                                        void *y)
{
    TS_NAME(add_strips)
    (op, TS_NAME(narrow)(alpha), a->data, a->leading * TS_PARTS, a->rows, a->columns, x, y);
}

/* x <- op(A)^-1 x, for a few unknowns. */
TS_INLINE void TS_NAME(substitute)(ts_triangle how, const TS_REAL *a, int64_t step, int64_t n,
                                   TS_REAL *x)
{
    const bool backward = how.upper == !how.op, conjugate = how.op == TS_ADJOINT;
    const int64_t sign = backward ? -1 : 1, last = backward ? n - 1 : 0;
    const int64_t down = sign * (how.op ? step : TS_PARTS),
                  across = sign * (how.op ? TS_PARTS : step);
    a += last * (step + TS_PARTS);
    x += last * TS_PARTS;
    for (int64_t i = 0; i < n; i++, a += down) {
        ENTRY value = TS_NAME(get)(x + i * sign * TS_PARTS);
        for (int64_t k = 0; k < i; k++)
            value = TS_NAME(minus_product)(
                value, TS_NAME(conjugate_if)(conjugate, TS_NAME(get)(a + k * across)),
                TS_NAME(get)(x + k * sign * TS_PARTS));
        if (!how.unit)
            value = TS_NAME(over)(value,
                                  TS_NAME(conjugate_if)(conjugate, TS_NAME(get)(a + i * across)));
        TS_NAME(put)(x + i * sign * TS_PARTS, value);
    }
}

static void TS_NAME(solve_vector)(ts_triangle how, const ts_block *a, void *vector)
{
    enum { STRIP = 8 };
    const int64_t n = a->rows, step = a->leading * TS_PARTS, strips = (n + STRIP - 1) / STRIP;
    const ENTRY minus = {-1, 0};
    for (int64_t done = 0; done < strips; done++) {
        const int64_t first = (how.upper == !how.op ? strips - 1 - done : done) * STRIP;
        const int64_t width = ts_min(STRIP, n - first);
        const int64_t top = how.upper ? 0 : first + width, rows = how.upper ? first : n - top;
        const TS_REAL *strip = (const TS_REAL *)a->data + first * step,
                      *off = strip + top * TS_PARTS;
        TS_REAL *x = (TS_REAL *)vector + first * TS_PARTS,
                *rest = (TS_REAL *)vector + top * TS_PARTS;
        if (how.op && rows) TS_NAME(add_strips)(how.op, minus, off, step, rows, width, rest, x);
        TS_NAME(substitute)(how, strip + first * TS_PARTS, step, width, x);
        if (!how.op && rows) TS_NAME(add_strips)(TS_PLAIN, minus, off, step, rows, width, x, rest);
    }
}
