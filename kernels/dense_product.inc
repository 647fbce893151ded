/* The matrix product. A complex one runs the real loop: a column of B is two columns, its real and
 * imaginary parts, whose sums are joined at the end. */
#define SUMS(name) TS_LANES name[TS_PANEL_COLUMNS][TS_PANEL_VECTORS]

/* The operands of one patch of C. */
typedef struct TS_NAME(terms) {
    const TS_REAL *a, *b;
    int64_t depth, a_step, b_step, b_column;
    int64_t columns; /* of B; the loop repeats the last to fill its width */
} TS_NAME(terms);

/* What the next patches will need: for each of a panel's columns, a run of C and a run of B. */
typedef struct TS_NAME(ahead) {
    const TS_REAL *c, *b;
    int64_t c_step, b_step, b_count;
} TS_NAME(ahead);

TS_INLINE void TS_NAME(prefetch)(const TS_REAL *at, int64_t count)
{
    for (int64_t i = 0; i < count; i += CACHE_LINE / (int)sizeof *at)
        __builtin_prefetch(at + i, 0, 2);
}

/* sums[j] <- A times B's column j, for `width` entries across. `last` is the last vector's lanes.
 */
TS_INLINE void TS_NAME(sum_terms)(int vectors, int width, uint64_t last, TS_NAME(terms) t,
                                  bool conjugate_b, const TS_NAME(ahead) * ahead, SUMS(sums))
{
    SUMS(held);
    const TS_REAL *b[PANEL_ENTRIES], *a = t.a;
    TS_UNROLL for (int j = 0; j < width; j++) b[j] = t.b + ts_min(j, t.columns - 1) * t.b_column;
    TS_UNROLL for (int j = 0; j < width * TS_PARTS; j++)
    {
        TS_UNROLL for (int v = 0; v < vectors; v++) held[j][v] = (TS_LANES){0};
    }
    /* Prefetches that came all at once would fill the queue of misses, and stall the sums. */
    const int64_t rounds = ahead ? PANEL_ENTRIES : 1;
    for (int64_t round = 0, at = 0; round < rounds; round++) {
        if (ahead) {
            TS_NAME(prefetch)(ahead->c + round * ahead->c_step, PANEL);
            TS_NAME(prefetch)(ahead->b + round * ahead->b_step, ahead->b_count);
        }
        for (int64_t k = (t.depth + round) / rounds; k > 0; k--, a += t.a_step, at += t.b_step) {
            TS_LANES x[TS_PANEL_VECTORS];
            TS_UNROLL for (int v = 0; v < vectors; v++) x[v] =
                LOAD(a + v * LANES, v == vectors - 1 ? last : UINT64_MAX);
            TS_UNROLL for (int j = 0; j < width * TS_PARTS; j++)
            {
                TS_UNROLL for (int v = 0; v < vectors; v++) held[j][v] +=
                    x[v] * b[j / TS_PARTS][at + j % TS_PARTS];
            }
        }
    }
    TS_UNROLL for (int j = 0; j < width; j++)
    {
        TS_UNROLL for (int v = 0; v < vectors; v++) sums[j][v] = EITHER(
            TS_PARTS == 1, held[j][v],
            held[j * TS_PARTS][v] + TS_NAME(exchange)(held[(j + 1) * TS_PARTS - 1][v], 1) *
                                        (TS_NAME(signs)() * (TS_REAL)(conjugate_b ? 1 : -1)));
    }
}

/* A patch of C, at most a panel each way. */
typedef struct TS_NAME(patch) {
    TS_NAME(terms) terms;
    TS_NAME(ahead) ahead;
    TS_REAL *c;
    int64_t count, c_step; /* numbers down a column, and between columns */
    int64_t diagonal;      /* the row at which the first column meets it */
    ENTRY alpha, beta;
    bool conjugate_b, reads_c;
    ts_part part;
} TS_NAME(patch);

/* The numbers of column j that are to be written. */
TS_INLINE uint64_t TS_NAME(written_lanes)(const TS_NAME(patch) * p, int j)
{
    const uint64_t all = TS_NAME(first)(p->count);
    if (p->part == TS_WHOLE) return all;
    const int64_t border = (p->diagonal + j + (p->part == TS_UPPER)) * TS_PARTS;
    const uint64_t above = TS_NAME(first)(border < 0 ? 0 : ts_min(border, p->count));
    return p->part == TS_UPPER ? above : all & ~above;
}

TS_INLINE void TS_NAME(update_patch)(int vectors, int width, bool whole, bool far,
                                     const TS_NAME(patch) * p)
{
    TS_NAME(terms) terms = p->terms;
    if (whole) terms.columns = width;
    SUMS(sums);
    const uint64_t last = whole ? UINT64_MAX : TS_NAME(first)(p->count - (vectors - 1) * LANES);
    TS_NAME(sum_terms)(vectors, width, last, terms, p->conjugate_b, far ? &p->ahead : NULL, sums);
    const ENTRY alpha = p->alpha, beta = p->beta;
    const bool reads_c = p->reads_c;
    const int64_t c_step = p->c_step;
    TS_REAL *c = p->c;
    TS_UNROLL for (int j = 0; j < width; j++, c += c_step)
    {
        if (j >= terms.columns) break;
        const uint64_t written = whole ? 0 : TS_NAME(written_lanes)(p, j);
        TS_UNROLL for (int v = 0; v < vectors; v++)
        {
            const uint64_t lanes = whole ? UINT64_MAX : written >> v * LANES;
            TS_LANES value = TS_NAME(scaled)(sums[j][v], alpha);
            if (reads_c) value += TS_NAME(scaled)(LOAD(c + v * LANES, lanes), beta);
            STORE(c + v * LANES, lanes, value);
        }
    }
}

static __attribute__((noinline)) void TS_NAME(update_whole)(const TS_NAME(patch) * p)
{
    TS_NAME(update_patch)(TS_PANEL_VECTORS, PANEL_ENTRIES, true, false, p);
}

static __attribute__((noinline)) void TS_NAME(update_far)(const TS_NAME(patch) * p)
{
    TS_NAME(update_patch)(TS_PANEL_VECTORS, PANEL_ENTRIES, true, true, p);
}

static __attribute__((noinline)) void TS_NAME(update_edge)(const TS_NAME(patch) * p)
{
    const int64_t vectors = (p->count + LANES - 1) / LANES;
    TS_UNROLL for (int v = 1; v <= TS_PANEL_VECTORS; v++)
    {
        if (v != vectors) continue;
        if (p->terms.columns > PANEL_ENTRIES / 2)
            TS_NAME(update_patch)(v, PANEL_ENTRIES, false, false, p);
        else
            TS_NAME(update_patch)(v, PANEL_ENTRIES / 2, false, false, p);
    }
}

/* Narrows a patch to the vectors that its part reaches, and updates them. */
TS_INLINE void TS_NAME(update_part)(TS_NAME(patch) p)
{
    if (p.part == TS_UPPER) p.count = ts_min(p.count, (p.diagonal + p.terms.columns) * TS_PARTS);
    if (p.part == TS_LOWER && p.diagonal > 0) {
        const int64_t skipped = p.diagonal * TS_PARTS / LANES * LANES;
        p.terms.a += skipped;
        p.c += skipped;
        p.count -= skipped;
        p.diagonal -= skipped / TS_PARTS;
    }
    if (p.count > 0) TS_NAME(update_edge)(&p);
}

/* Rows [top, bottom) of the panel of columns from j, in which p has its B. */
TS_INLINE void TS_NAME(multiply_columns)(const ts_product *product, const ts_block *c, int64_t top,
                                         int64_t bottom, int64_t j, bool far, TS_NAME(patch) * p)
{
    enum { ROWS = PANEL / TS_PARTS };
    /* Each patch fetches its share of B's next panel, which is PANEL_ENTRIES runs. */
    const int64_t run = product->depth * TS_PARTS;
    const int64_t run_step = product->b.step == 1 ? p->terms.b_column : run;
    const int64_t share = far ? ts_round_up(run * ROWS / (bottom - top) + 1, LANES) : 0;
    const TS_REAL *next = p->terms.b + product->b.panel * TS_PARTS;
    for (int64_t i = top, fetched = 0; i < bottom; i += ROWS, fetched += share) {
        p->terms.a = (const TS_REAL *)product->a.data + i / ROWS * product->a.panel * TS_PARTS;
        p->c = (TS_REAL *)c->data + i * TS_PARTS + j * p->c_step;
        p->count = ts_min(ROWS, bottom - i) * TS_PARTS;
        p->diagonal = product->diagonal + j - i;
        const bool inside = p->part == TS_WHOLE   ? true
                            : p->part == TS_LOWER ? p->diagonal + PANEL_ENTRIES <= 1
                                                  : p->diagonal >= ROWS - 1;
        const TS_REAL *next_c = i + ROWS < bottom
                                    ? p->c + PANEL
                                    : p->c + PANEL_ENTRIES * p->c_step - (i - top) * TS_PARTS;
        if (far)
            p->ahead = (TS_NAME(ahead)){next_c, next + fetched, p->c_step, run_step,
                                        ts_min(share, run - fetched)};
        if (inside && p->count == PANEL && p->terms.columns == PANEL_ENTRIES)
            (far ? TS_NAME(update_far) : TS_NAME(update_whole))(p);
        else if (p->part == TS_WHOLE)
            TS_NAME(update_edge)(p);
        else
            TS_NAME(update_part)(*p);
    }
}

static void TS_NAME(multiply)(const ts_product *product, const ts_block *c)
{
    /* Of A, which stays in the second-level cache. */
    enum { CACHED_BYTES = 400 << 10, NEAR_BYTES = 48 << 10 };
    TS_NAME(patch)
    p = {.terms = {.depth = product->depth,
                   .a_step = product->a.step * TS_PARTS,
                   .b_step = product->b.step * TS_PARTS,
                   .b_column = product->b.column * TS_PARTS},
         .c_step = c->leading * TS_PARTS,
         .alpha = TS_NAME(narrow)(product->alpha),
         .beta = TS_NAME(narrow)(product->beta),
         .conjugate_b = product->conjugate_b,
         .reads_c = product->beta != 0,
         .part = product->part};
    const int64_t bytes = c->rows * product->depth * TS_PARTS * (int64_t)sizeof(TS_REAL);
    const int64_t passes = bytes / CACHED_BYTES + 1;
    const int64_t pass_rows =
        passes == 1 ? c->rows : ts_round_up((c->rows + passes - 1) / passes, PANEL / TS_PARTS);
    for (int64_t top = 0; top < c->rows; top += pass_rows) {
        p.terms.b = product->b.data;
        for (int64_t j = 0; j < c->columns; j += PANEL_ENTRIES) {
            p.terms.columns = ts_min(PANEL_ENTRIES, c->columns - j);
            TS_NAME(multiply_columns)
            (product, c, top, ts_min(top + pass_rows, c->rows), j, bytes > NEAR_BYTES, &p);
            p.terms.b += product->b.panel * TS_PARTS;
        }
    }
}
