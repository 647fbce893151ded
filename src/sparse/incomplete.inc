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

/* y <- U^-1 L^-1 x, on elements `stride` apart. Each row takes its nearest neighbour last, since
 * that has only just been found. */
static void NAME(solve)(const ts_triangles *f, const SCALAR *x, SCALAR *y, int64_t stride)
{
    const ts_csr l = f->lower, u = f->upper;
    const SCALAR *below = (const SCALAR *)l.values, *above = (const SCALAR *)u.values;
    for (int64_t i = 0; i < l.end; i++) {
        SCALAR sum = x[i * stride];
        for (int64_t k = l.starts[i]; k < l.starts[i + 1]; k++)
            sum -= below[k] * y[l.columns[k] * stride];
        y[i * stride] = sum;
    }
    for (int64_t i = u.end - 1; i >= 0; i--) {
        SCALAR sum = y[i * stride] * above[u.starts[i]];
        for (int64_t k = u.starts[i + 1] - 1; k > u.starts[i]; k--)
            sum -= above[k] * y[u.columns[k] * stride];
        y[i * stride] = sum;
    }
}

#undef SCALAR
#undef MAGNITUDE
#undef NAME
