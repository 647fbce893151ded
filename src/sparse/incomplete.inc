/* Incomplete LU without fill, for entries of type SCALAR. */

/* Row i loses a multiple of row j's entries from `first` on. The shorter row is the one walked, so
 * that a dense row costs no more than its entries. */
static void NAME(eliminate)(const ts_csr *a, int64_t i, int64_t j, int64_t first,
                            const int64_t *place, SCALAR multiplier)
{
    SCALAR *values = (SCALAR *)a->values;
    if (a->starts[j + 1] - first <= 8 * (a->starts[i + 1] - a->starts[i])) {
        for (int64_t k = first; k < a->starts[j + 1]; k++)
            if (place[a->columns[k]] >= 0) values[place[a->columns[k]]] -= multiplier * values[k];
        return;
    }
    for (int64_t k = place[j] + 1; k < a->starts[i + 1]; k++)
        values[k] -= multiplier * (SCALAR)ts_csr_at(a, j, a->columns[k]);
}

/* Factors in place: row i's diagonal entry is at middle[i], and `place` is all -1 before and after.
 * Each diagonal entry first grows by the fraction `shift`. Returns the first row whose pivot will
 * not do, or -1. */
static int64_t NAME(factor)(const ts_csr *a, const int64_t *middle, int64_t *place, double shift,
                            bool positive)
{
    SCALAR *values = (SCALAR *)a->values;
    for (int64_t i = 0; i < a->end; i++) {
        const SCALAR diagonal = values[middle[i]] *= 1 + shift;
        for (int64_t k = a->starts[i]; k < a->starts[i + 1]; k++) place[a->columns[k]] = k;
        for (int64_t k = a->starts[i]; k < middle[i]; k++) {
            const int64_t j = a->columns[k];
            const SCALAR multiplier = values[k] /= values[middle[j]];
            NAME(eliminate)(a, i, j, middle[j] + 1, place, multiplier);
        }
        for (int64_t k = a->starts[i]; k < a->starts[i + 1]; k++) place[a->columns[k]] = -1;
        if (positive) values[middle[i]] = creal(values[middle[i]]);
        const double size = positive ? creal(values[middle[i]]) : MAGNITUDE(values[middle[i]]);
        if (!(size > SMALLEST_PIVOT * MAGNITUDE(diagonal) && isfinite(size))) return i;
    }
    return -1;
}

/* The two sweeps, on elements `stride` apart. A row waits for the one before it, so it takes that
 * last, and from a register. */
static void NAME(forward)(const ts_csr *l, ts_stretch rows, const SCALAR *x, SCALAR *y,
                          int64_t stride)
{
    const SCALAR *values = (const SCALAR *)l->values;
    SCALAR last = 0;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        const int64_t first = l->starts[i], end = l->starts[i + 1];
        const bool follows = i > rows.begin && end > first && l->columns[end - 1] == i - 1;
        SCALAR sum = x[i * stride];
        for (int64_t k = first; k < end - follows; k++)
            sum -= values[k] * y[l->columns[k] * stride];
        if (follows) sum -= values[end - 1] * last;
        y[i * stride] = last = sum;
    }
}

static void NAME(backward)(const ts_csr *u, ts_stretch rows, SCALAR *y, int64_t stride)
{
    const SCALAR *values = (const SCALAR *)u->values;
    const int64_t top = u->end - 1 - rows.begin;
    SCALAR last = 0;
    for (int64_t i = top; i >= u->end - rows.end; i--) {
        const int64_t pivot = u->starts[i], end = u->starts[i + 1];
        const bool follows = i < top && end > pivot + 1 && u->columns[pivot + 1] == i + 1;
        SCALAR sum = y[i * stride] * values[pivot];
        for (int64_t k = end - 1; k > pivot + follows; k--)
            sum -= values[k] * y[u->columns[k] * stride];
        if (follows) sum -= values[pivot + 1] * last;
        y[i * stride] = last = sum;
    }
}

#undef SCALAR
#undef MAGNITUDE
#undef NAME
