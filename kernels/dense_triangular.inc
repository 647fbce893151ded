/* Triangular solves and products. Every case is X <- X U^-1 or X U on a panel X, with U upper
 * triangular: a left side transposes into the panel, and a lower triangle is walked backwards. */
typedef struct TS_NAME(triangle) {
    const TS_REAL *u;
    int64_t n, down, across;
    TS_REAL *x;
    int64_t x_step;
    ENTRY diagonal[TS_MOST_KERNEL_TRIANGLE]; /* for a solve, the reciprocals */
    TS_REAL boost[TS_MOST_KERNEL_TRIANGLE];  /* a factor taken out of one that would overflow */
} TS_NAME(triangle);

/* Finishes a panel of columns from `first`, given those before it. */
TS_INLINE void TS_NAME(finish_columns)(int vectors, bool inverse, const TS_NAME(triangle) * t,
                                       int64_t first)
{
    SUMS(sums);
    const int64_t columns = ts_min(PANEL_ENTRIES, t->n - first), down = t->down, across = t->across;
    const TS_NAME(terms)
        terms = {t->x, t->u + first * across, first, t->x_step, down, across, columns};
    TS_NAME(sum_terms)(vectors, PANEL_ENTRIES, UINT64_MAX, terms, false, NULL, sums);
    const TS_REAL *row = terms.b + first * down;
    TS_REAL *column = t->x + first * terms.a_step;
    TS_UNROLL for (int j = 0; j < PANEL_ENTRIES; j++, row += down, column += terms.a_step)
    {
        if (j >= columns) break;
        TS_LANES *x = (TS_LANES *)column, passed[TS_PANEL_VECTORS];
        const ENTRY diagonal = t->diagonal[first + j];
        const TS_REAL boost = t->boost[first + j];
        TS_UNROLL for (int v = 0; v < vectors; v++)
        {
            passed[v] = inverse ? TS_NAME(scaled)((x[v] - sums[j][v]) * boost, diagonal) : x[v];
            x[v] = EITHER(inverse, passed[v], sums[j][v] + TS_NAME(scaled)(x[v], diagonal));
        }
        TS_UNROLL for (int later = j + 1; later < PANEL_ENTRIES; later++)
        {
            const ENTRY by = TS_NAME(get)(row + ts_min(later, columns - 1) * across);
            TS_UNROLL for (int v = 0; v < vectors; v++) sums[later][v] +=
                TS_NAME(scaled)(passed[v], by);
        }
    }
}

static __attribute__((noinline)) void TS_NAME(finish_panel)(const TS_NAME(triangle) * t,
                                                            int64_t vectors, bool inverse)
{
    const int64_t last = (t->n - 1) / PANEL_ENTRIES * PANEL_ENTRIES;
    TS_UNROLL for (int v = 1; v <= TS_PANEL_VECTORS; v++)
    {
        if (v != vectors) continue;
        for (int64_t j = 0; inverse && j <= last; j += PANEL_ENTRIES)
            TS_NAME(finish_columns)(v, true, t, j);
        for (int64_t j = last; !inverse && j >= 0; j -= PANEL_ENTRIES)
            TS_NAME(finish_columns)(v, false, t, j);
    }
}

static void TS_NAME(orient)(ts_triangle how, bool inverse, const ts_block *a, TS_REAL *panel,
                            TS_NAME(triangle) * t)
{
    const bool transposed = how.right == (how.op != TS_PLAIN), backward = how.upper == transposed;
    const int64_t step = a->leading * TS_PARTS;
    const int64_t sign = backward ? -1 : 1, last = backward ? a->rows - 1 : 0;
    t->n = a->rows;
    t->u = (const TS_REAL *)a->data + last * (step + TS_PARTS);
    t->down = sign * (transposed ? step : TS_PARTS);
    t->across = sign * (transposed ? TS_PARTS : step);
    t->x = panel + last * PANEL;
    t->x_step = sign * PANEL;
    const ENTRY one = {1, 0};
    for (int64_t j = 0; j < t->n; j++) {
        const ENTRY entry = how.unit ? one : TS_NAME(get)(t->u + j * (t->down + t->across));
        const bool tiny = TS_NAME(size)(entry.re) + TS_NAME(size)(entry.im) < TS_LEAST_NORMAL;
        const TS_REAL boost = t->boost[j] = tiny ? 0x1p60F : 1;
        t->diagonal[j] = inverse && !how.unit
                             ? TS_NAME(over)(one, (ENTRY){entry.re * boost, entry.im * boost})
                             : entry;
    }
}

/* X conj(U) = conj(conj(X) U), so an adjoint conjugates on the way in and out. */
static void TS_NAME(triangular)(ts_triangle how, bool inverse, const ts_block *a, const ts_block *b)
{
    TS_ALIGNED TS_REAL panel[TS_MOST_KERNEL_TRIANGLE * PANEL];
    TS_NAME(triangle) t;
    TS_NAME(orient)(how, inverse, a, panel, &t);
    const bool conjugate = how.op == TS_ADJOINT;
    const int64_t n = t.n, step = b->leading * TS_PARTS, all = how.right ? b->rows : b->columns;
    for (int64_t i = 0; i < all; i += PANEL / TS_PARTS) {
        const int64_t count = ts_min(PANEL / TS_PARTS, all - i);
        const int64_t vectors = (count * TS_PARTS + LANES - 1) / LANES;
        for (int64_t j = 0; count * TS_PARTS % LANES && j < n; j++)
            ((TS_LANES *)(panel + j * PANEL))[vectors - 1] = (TS_LANES){0};
        TS_REAL *x = (TS_REAL *)b->data + i * (how.right ? TS_PARTS : step);
        if (how.right)
            TS_NAME(copy_columns)(count, n, x, step, conjugate, panel, PANEL);
        else
            TS_NAME(transpose)(n, count, x, step, conjugate, panel, PANEL);
        TS_NAME(finish_panel)(&t, vectors, inverse);
        if (how.right)
            TS_NAME(copy_columns)(count, n, panel, PANEL, conjugate, x, step);
        else
            TS_NAME(transpose)(count, n, panel, PANEL, conjugate, x, step);
    }
}
