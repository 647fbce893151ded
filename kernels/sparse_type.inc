/* The sparse kernels for entries that are PARTS numbers of type REAL. A step's entries fill VECTORS
 * vectors. */
#define STEP_BYTES (TS_SLICE * PARTS * REAL_BYTES)
#define BYTES (STEP_BYTES < TS_VECTOR_BYTES ? STEP_BYTES : TS_VECTOR_BYTES)
#define LANES (BYTES / REAL_BYTES)
#define VECTORS (STEP_BYTES / BYTES)
#define ALIKE (VECTORS * PARTS > 2 ? 1 : 4)
#define VECTOR NAME(lanes)

typedef REAL VECTOR __attribute__((vector_size(BYTES), aligned(4), may_alias));
typedef BITS NAME(mask) __attribute__((vector_size(BYTES)));

/* For complex entries, `straight` sums re re and im im, and `crossed` re im and im re. */
typedef struct NAME(sums) {
    VECTOR straight[VECTORS], crossed[VECTORS];
} NAME(sums);

TS_INLINE VECTOR NAME(swap_parts)(VECTOR x)
{
    VECTOR swapped = x;
    TS_UNROLL for (int l = 0; l < LANES; l++) swapped[l] = x[l ^ 1];
    return swapped;
}

TS_INLINE void NAME(add)(NAME(sums) * sums, int v, VECTOR a, VECTOR x)
{
    const NAME(mask) present = (NAME(mask))(a != 0);
    sums->straight[v] += a * (VECTOR)((NAME(mask))x & present);
    if (PARTS == 2) sums->crossed[v] += a * (VECTOR)((NAME(mask))NAME(swap_parts)(x) & present);
}

TS_INLINE void NAME(gather)(NAME(sums) * sums, const VECTOR *a, const REAL *x,
                            const uint16_t *offsets, bool wide)
{
    TS_UNROLL for (int v = 0; v < VECTORS; v++)
    {
        VECTOR gathered = {0};
        TS_UNROLL for (int l = 0; l < LANES; l++)
        {
            const int row = (v * LANES + l) / PARTS;
            const int64_t offset = wide ? ((const uint32_t *)offsets)[row] : offsets[row];
            gathered[l] = x[PARTS * offset + l % PARTS];
        }
        NAME(add)(sums, v, a[v], gathered);
    }
}

TS_INLINE void NAME(store)(const NAME(sums) * sums, VECTOR *y)
{
    TS_UNROLL for (int v = 0; v < VECTORS; v++)
    {
        VECTOR sum = sums->straight[v];
        if (PARTS == 2) {
            const VECTOR re = sum - NAME(swap_parts)(sum);
            const VECTOR im = sums->crossed[v] + NAME(swap_parts)(sums->crossed[v]);
            TS_UNROLL for (int l = 0; l < LANES; l++) sum[l] = l % 2 ? im[l] : re[l];
        }
        y[v] = sum;
    }
}

/* x is at the slice's first row. */
TS_INLINE void NAME(multiply_slice)(ts_sliced_view a, ts_slice slice, const REAL *x, VECTOR *y)
{
    const VECTOR *sets = a.values;
    const ts_slice_step *step = a.steps + slice.step;
    NAME(sums) sums = {0};
    for (const ts_slice_step *end = step + slice.runs; step < end; step++) {
        const VECTOR *run = (const VECTOR *)(x + (int64_t)PARTS * step->column);
        TS_UNROLL for (int v = 0; v < VECTORS; v++)
            NAME(add)(&sums, v, sets[(int64_t)step->values * VECTORS + v], run[v]);
    }
    const uint16_t *offsets = a.offsets + (int64_t)slice.offsets * TS_SLICE;
    for (const ts_slice_step *end = step + slice.gathers; step < end; step++) {
        const VECTOR *set = sets + (int64_t)step->values * VECTORS;
        const REAL *from = x + (int64_t)PARTS * step->column;
        if (slice.wide)
            NAME(gather)(&sums, set, from, offsets, true);
        else
            NAME(gather)(&sums, set, from, offsets, false);
        offsets += TS_SLICE << slice.wide;
    }
    NAME(store)(&sums, y);
}

/* Neighbours that share their runs also share the loading of the values. */
TS_INLINE void NAME(multiply_alike)(ts_sliced_view a, ts_slice slice, const REAL *x, VECTOR *y)
{
    const VECTOR *sets = a.values;
    NAME(sums) sums[ALIKE] = {0};
    for (const ts_slice_step *step = a.steps + slice.step, *end = step + slice.runs; step < end;
         step++) {
        const VECTOR *run = (const VECTOR *)(x + (int64_t)PARTS * step->column);
        TS_UNROLL for (int v = 0; v < ALIKE * VECTORS; v++)
            NAME(add)(&sums[v / VECTORS], v % VECTORS,
                      sets[(int64_t)step->values * VECTORS + v % VECTORS], run[v]);
    }
    TS_UNROLL for (int s = 0; s < ALIKE; s++) NAME(store)(&sums[s], y + s * VECTORS);
}

static void NAME(multiply)(const ts_sliced_view *view, int64_t begin, int64_t end, const void *x,
                           void *y)
{
    const ts_sliced_view a = *view;
    const ts_slice *slice = a.slices + begin / TS_SLICE;
    VECTOR last[VECTORS];
    for (int64_t row = begin; row < end; row += TS_SLICE, slice++) {
        VECTOR *to = row + TS_SLICE <= end ? (VECTOR *)((REAL *)y + PARTS * row) : last;
        const REAL *from = (const REAL *)x + PARTS * row;
        if (ALIKE > 1 && row + ALIKE * TS_SLICE <= end && are_alike(slice, ALIKE)) {
            NAME(multiply_alike)(a, *slice, from, to);
            row += (ALIKE - 1) * TS_SLICE, slice += ALIKE - 1;
        } else {
            NAME(multiply_slice)(a, *slice, from, to);
        }
    }
    const int64_t left = end % TS_SLICE;
    if (left) memcpy((REAL *)y + PARTS * (end - left), last, (size_t)left * PARTS * REAL_BYTES);
}

TS_INLINE void NAME(add_product)(REAL sum[2], const ts_loose_view *a, int64_t k, const REAL *x)
{
    const REAL *value = (const REAL *)a->values + PARTS * k;
    x += (int64_t)PARTS * a->columns[k];
    sum[0] += value[0] * x[0];
    if (PARTS == 1) return;
    sum[0] -= value[1] * x[1];
    sum[1] += value[0] * x[1] + value[1] * x[0];
}

TS_INLINE void NAME(add_to_dot)(double dot[2], const REAL *x, const REAL *y)
{
    dot[0] += (double)x[0] * y[0];
    if (PARTS == 1) return;
    dot[0] += (double)x[1] * y[1];
    dot[1] += (double)x[0] * y[1] - (double)x[1] * y[0];
}

static void NAME(add_loose)(const ts_loose_view *view, int64_t begin, int64_t end, const void *x,
                            void *y, const void *with, double dot[2])
{
    const ts_loose_view a = *view;
    for (const ts_loose_row *row = a.rows + begin; row < a.rows + end; row++) {
        REAL sum[2] = {0}, other[2] = {0};
        int64_t k = row->start;
        for (; k + 1 < row[1].start; k += 2)
            NAME(add_product)(sum, &a, k, x), NAME(add_product)(other, &a, k + 1, x);
        if (k < row[1].start) NAME(add_product)(sum, &a, k, x);
        const int64_t at = (int64_t)PARTS * row->row;
        for (int part = 0; part < PARTS; part++) ((REAL *)y)[at + part] += sum[part] += other[part];
        if (with) NAME(add_to_dot)(dot, (const REAL *)with + at, sum);
    }
}

static void NAME(dot)(int64_t begin, int64_t end, const void *left, const void *right,
                      double dot[2])
{
    enum { SUMS = 32 };
    const REAL *x = left, *y = right;
    double straight[SUMS] = {0}, crossed[SUMS] = {0};
    int64_t i = PARTS * begin;
    for (; i + SUMS <= PARTS * end; i += SUMS) {
        for (int l = 0; l < SUMS; l++) straight[l] += (double)x[i + l] * y[i + l];
        for (int l = 0; PARTS == 2 && l < SUMS; l++)
            crossed[l] += (double)x[i + l] * y[i + (l ^ 1)];
    }
    TS_UNROLL for (int half = SUMS / 2; half > 1; half /= 2)
    {
        for (int l = 0; l < half; l++)
            straight[l] += straight[l + half], crossed[l] += crossed[l + half];
    }
    dot[0] = straight[0] + straight[1], dot[1] = crossed[0] - crossed[1];
    for (; i < PARTS * end; i += PARTS) NAME(add_to_dot)(dot, x + i, y + i);
}

static const ts_sparse_kernels NAME(kernels) = {NAME(multiply), NAME(add_loose), NAME(dot)};

#undef STEP_BYTES
#undef BYTES
#undef LANES
#undef VECTORS
#undef ALIKE
#undef VECTOR
#undef PARTS
#undef NAME
