/* Many small Cholesky factorizations at once, one in each lane of a vector or each thread of a
 * device, and what Vecchia's likelihood takes from them. The includer defines `lanes`, a `cell`
 * whose member v is one, lanes_sqrt and lanes_log.
 *
 * With A = L L^T for a set that ends with a site, w = L^-T e is that site's weights. A change dA
 * gives v = L^-1 dA w. Then v's last entry is the change in the log of the conditional variance,
 * dw = v_last w / 2 - L^-T v, and the information in two changes is v.v' - v_last v'_last / 2
 * (Guinness, 2021). */
TS_FUNCTION int64_t row_start(int64_t row)
{
    return row * (row + 1) / 2;
}

/* In two sums, so that one need not wait for the other. */
TS_FUNCTION lanes dot_cells(const TS_GLOBAL cell *a, const TS_GLOBAL cell *b, int64_t count)
{
    lanes even = {0}, odd = {0};
    for (int64_t i = 0; i + 1 < count; i += 2) {
        even += a[i].v * b[i].v;
        odd += a[i + 1].v * b[i + 1].v;
    }
    if (count & 1) even += a[count - 1].v * b[count - 1].v;
    return even + odd;
}

/* Columns j and j + 1 of `count` rows from row i on, which share their loads. */
TS_FUNCTION void eliminate(TS_GLOBAL cell *a, int64_t i, int count, int64_t j)
{
    const TS_GLOBAL cell *upper = a + row_start(j), *lower = a + row_start(j + 1);
    lanes left[4], right[4];
    TS_UNROLL for (int r = 0; r < count; r++)
    {
        left[r] = a[row_start(i + r) + j].v;
        right[r] = a[row_start(i + r) + j + 1].v;
    }
    for (int64_t k = 0; k < j; k++) {
        TS_UNROLL for (int r = 0; r < count; r++)
        {
            left[r] -= a[row_start(i + r) + k].v * upper[k].v;
            right[r] -= a[row_start(i + r) + k].v * lower[k].v;
        }
    }
    TS_UNROLL for (int r = 0; r < count; r++)
    {
        a[row_start(i + r) + j].v = left[r] *= upper[j].v;
        a[row_start(i + r) + j + 1].v = (right[r] - left[r] * lower[j].v) * lower[j + 1].v;
    }
}

/* Leaves reciprocals on the diagonal. A failure spreads as NaN. */
TS_FUNCTION void factor_set(TS_GLOBAL cell *a, int64_t size)
{
    for (int64_t j = 0; j < size; j += 2) {
        TS_GLOBAL cell *upper = a + row_start(j), *lower = a + row_start(j + 1);
        upper[j].v = 1 / lanes_sqrt(upper[j].v - dot_cells(upper, upper, j));
        if (j + 1 == size) break;
        const lanes rest = lower[j + 1].v - dot_cells(lower, lower, j);
        lower[j].v = (lower[j].v - dot_cells(lower, upper, j)) * upper[j].v;
        lower[j + 1].v = 1 / lanes_sqrt(rest - lower[j].v * lower[j].v);
        int64_t i = j + 2;
        for (; i + 4 <= size; i += 4) eliminate(a, i, 4, j);
        for (; i < size; i++) eliminate(a, i, 1, j);
    }
}

/* x <- L^-T x */
TS_FUNCTION void solve_backward(const TS_GLOBAL cell *l, int64_t size, TS_GLOBAL cell *x)
{
    int64_t i = size - 1;
    for (; i > 0; i -= 2) {
        const TS_GLOBAL cell *lower = l + row_start(i), *upper = l + row_start(i - 1);
        const lanes last = x[i].v * lower[i].v;
        const lanes before = (x[i - 1].v - last * lower[i - 1].v) * upper[i - 1].v;
        x[i].v = last;
        x[i - 1].v = before;
        for (int64_t k = 0; k < i - 1; k++)
            x[k].v = x[k].v - lower[k].v * last - upper[k].v * before;
    }
    if (i == 0) x[0].v *= l[0].v;
}

/* v <- L^-1 (changed - A) w, where A w is zero but for its last entry. */
TS_FUNCTION void whiten_change(const TS_GLOBAL cell *l, const TS_GLOBAL cell *changed, int64_t size,
                               const TS_GLOBAL cell *w, TS_GLOBAL cell *v)
{
    for (int64_t i = 0; i < size; i++) {
        const TS_GLOBAL cell *row = changed + row_start(i);
        const lanes weight = w[i].v;
        lanes sum = row[i].v * weight;
        for (int64_t k = 0; k < i; k++) {
            const lanes entry = row[k].v;
            sum += entry * w[k].v;
            v[k].v += entry * weight;
        }
        v[i].v = sum;
    }
    v[size - 1].v -= 1 / w[size - 1].v;
    for (int64_t i = 0; i < size; i++)
        v[i].v = (v[i].v - dot_cells(l + row_start(i), v, i)) * l[row_start(i) + i].v;
}

TS_FUNCTION void add_change(const ts_conditioning *c, TS_GLOBAL cell *work, int64_t size,
                            int64_t change)
{
    TS_GLOBAL cell *innovations = work + c->scratch, *moves = innovations + c->columns;
    TS_GLOBAL cell *back = moves + c->columns, *v = back + (change + 1) * c->size;
    TS_GLOBAL cell *sums = work + c->sums + (change + 1) * c->terms;
    const lanes share = work[c->share].v;
    whiten_change(work, work + (change + 1) * c->entries, size, work + c->weights, v);
    const lanes half_last = v[size - 1].v / 2;
    for (int64_t other = 0; other <= change; other++) {
        const TS_GLOBAL cell *u = back + (other + 1) * c->size;
        work[c->sums + c->information + row_start(change) + other].v +=
            share * (dot_cells(u, v, size) - half_last * u[size - 1].v);
    }
    for (int64_t i = 0; i < size; i++) back[i].v = v[i].v;
    solve_backward(work, size, back);
    sums[0].v += share * v[size - 1].v;
    for (int64_t a = 0; a < c->columns; a++) {
        moves[a].v = share * (half_last * innovations[a].v -
                              dot_cells(back, work + c->values + a * c->size, size));
        for (int64_t b = 0; b <= a; b++)
            sums[1 + row_start(a) + b].v +=
                moves[a].v * innovations[b].v + moves[b].v * innovations[a].v;
    }
}

/* Conditions site size - 1 of a factored set on those before it, and adds to the sums. */
TS_FUNCTION void condition_site(const ts_conditioning *c, TS_GLOBAL cell *work, int64_t size)
{
    TS_GLOBAL cell *w = work + c->weights, *innovations = work + c->scratch, *sums = work + c->sums;
    const lanes share = work[c->share].v, zero = {0};
    for (int64_t i = 0; i < size; i++) w[i].v = zero + (i == size - 1 ? 1.0 : 0.0);
    solve_backward(work, size, w);
    const lanes precision = w[size - 1].v * w[size - 1].v;
    sums[0].v -= share * lanes_log(precision);
    sums[c->precisions].v += share * precision;
    sums[c->precisions + 1].v += share * precision * precision;
    for (int64_t a = 0; a < c->columns; a++) {
        innovations[a].v = dot_cells(w, work + c->values + a * c->size, size);
        for (int64_t b = 0; b <= a; b++)
            sums[1 + row_start(a) + b].v += share * innovations[a].v * innovations[b].v;
    }
    for (int64_t change = 0; change < c->changes; change++) add_change(c, work, size, change);
}
