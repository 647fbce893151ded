/* Householder reflectors: making them, factoring a panel, and the steps of bulge chasing. */

TS_INLINE void TS_NAME(multiply)(const ts_block *c, ts_effect effect, const ts_block *a,
                                 const ts_block *b, bool adjoint)
{
    TS_NAME(product)(c, effect, a, b, adjoint, (ts_upcoming){0});
}

TS_INLINE ts_block TS_NAME(columns)(NUMBER *x, int64_t length, int64_t count)
{
    return (ts_block){x, length, count, .leading = length};
}

/* x^H y */
static NUMBER TS_NAME(dot)(int64_t n, NUMBER *x, NUMBER *y)
{
    NUMBER result = 0;
    const ts_block c = {.data = &result}, a = TS_NAME(columns)(x, n, 1), b = {.data = y};
    TS_NAME(dots)(1, 1, 4, &c, TS_GETS, &a, &b, 0, 0);
    return result;
}

static void TS_NAME(scale)(int64_t n, NUMBER factor, NUMBER *x)
{
    TS_REAL *parts = (TS_REAL *)x;
    for (int64_t left = n * TS_PARTS; left > 0; left -= LANES, parts += LANES) {
        const int64_t lanes = left < LANES ? left : 0;
        const VECTOR old = TS_NAME(load)(parts, lanes);
        VECTOR scaled = old * __real__ factor;
        if (TS_PARTS == 2) scaled += TS_NAME(times_i)(old) * __imag__ factor;
        TS_NAME(store)(parts, lanes, scaled);
    }
}

TS_INLINE TS_REAL TS_NAME(square)(NUMBER x)
{
    return __real__(CONJUGATE(x) * x);
}

/* Replaces x, which is zero before `pivot`, by the v with H^H x = beta e, and returns beta. */
static TS_REAL TS_NAME(householder)(int64_t n, NUMBER *x, int64_t pivot, NUMBER *tau)
{
    NUMBER alpha = x[pivot];
    x[pivot] = 0;
    TS_REAL rest = __real__ TS_NAME(dot)(n, x, x), scale = 1;
    const TS_REAL squares = rest + TS_NAME(square)(alpha), safe = TS_OF_REAL(SAFE_SQUARES);
    if (squares < 1 / safe || squares > safe) {
        scale = squares < 1 ? TS_OF_REAL(RESCALE) : 1 / TS_OF_REAL(RESCALE);
        TS_NAME(scale)(n, scale, x);
        alpha *= scale;
        rest = __real__ TS_NAME(dot)(n, x, x);
    }
    TS_REAL beta = __real__ alpha;
    *tau = 0;
    if (rest > 0 || __imag__ alpha != 0) {
        beta = (TS_REAL)-copysign(sqrt((double)(rest + TS_NAME(square)(alpha))), (double)beta);
        *tau = (beta - alpha) / beta;
        const NUMBER gap = alpha - beta;
        TS_NAME(scale)(n, TS_PARTS == 2 ? CONJUGATE(gap) / TS_NAME(square)(gap) : 1 / gap, x);
    }
    x[pivot] = 1;
    return beta / scale;
}

/* Factors `count` columns from `first`, by halves. Above the diagonal they are zero by now, so the
 * loops may start from the aligned row `top`. */
static void TS_NAME(factor_columns)(const ts_block *a, const ts_block *r, const ts_block *t,
                                    int64_t first, int64_t count, NUMBER *work)
{
    const int64_t top = first & -(LANES / TS_PARTS), rows = a->rows - top;
    if (count == 1) {
        ENTRY(r, first, first) =
            TS_NAME(householder)(rows, &ENTRY(a, top, first), first - top, &ENTRY(t, first, first));
        return;
    }
    const int64_t reflectors = ts_min(count, a->rows - first), half = (reflectors + 1) / 2;
    const int64_t left = half > 8 ? ts_round_up(half, 8) : half > 2 ? ts_round_up(half, 4) : half;
    const int64_t middle = first + left, right = count - left, later = reflectors - left;
    TS_NAME(factor_columns)(a, r, t, first, left, work);

    const ts_block v1 = PART(a, top, first, rows, left), t1 = PART(t, first, first, left, left);
    ts_block rest = PART(a, top, middle, rows, right), w = TS_NAME(columns)(work, left, right);
    ts_block tw = TS_NAME(columns)(work + left * right, left, right);
    TS_NAME(inner)(&w, TS_GETS, &v1, &rest);
    TS_NAME(inner)(&tw, TS_GETS, &t1, &w);
    TS_NAME(multiply)(&rest, TS_LOSES, &v1, &tw, false);
    for (int64_t j = middle; j < first + count; j++)
        for (int64_t i = first; i < middle; i++) {
            ENTRY(r, i, j) = ENTRY(a, i, j);
            ENTRY(a, i, j) = 0;
        }
    if (later == 0) return;
    TS_NAME(factor_columns)(a, r, t, middle, right, work);

    /* T12 = -T1 V1^H V2 T2 */
    const ts_block t2 = PART(t, middle, middle, later, later);
    const ts_block t12 = PART(t, first, middle, left, later);
    rest.columns = w.columns = tw.columns = later;
    TS_NAME(inner)(&w, TS_GETS, &v1, &rest);
    TS_NAME(multiply)(&tw, TS_GETS, &t1, &w, false);
    TS_NAME(multiply)(&t12, TS_LOSES, &tw, &t2, false);
}

static void TS_NAME(factor)(const ts_block *a, const ts_block *r, const ts_block *t, void *work)
{
    if (a->rows && a->columns) TS_NAME(factor_columns)(a, r, t, 0, a->columns, work);
}

/* y <- B x, or B^H x. */
static void TS_NAME(apply)(const ts_block *b, bool adjoint, NUMBER *x, NUMBER *y)
{
    const ts_block from = TS_NAME(columns)(x, adjoint ? b->rows : b->columns, 1);
    const ts_block to = TS_NAME(columns)(y, adjoint ? b->columns : b->rows, 1);
    if (adjoint)
        TS_NAME(inner)(&to, TS_GETS, b, &from);
    else
        TS_NAME(multiply)(&to, TS_GETS, b, &from, false);
}

/* G^H M H = M - x v^H - u y^H, so M is written once. */
static void TS_NAME(chase)(const ts_block *b, bool across, const ts_reflector *h, ts_reflector *g,
                           void *work)
{
    const int64_t m = across ? b->columns : b->rows, n = across ? b->rows : b->columns;
    const int64_t step = across ? b->leading : 1;
    NUMBER *restrict x = work, *restrict u = x + m, *restrict v = u + m, *restrict y = v + n;
    NUMBER *first = b->data, tau;
    const bool column_alone = n == 1 && h->tau == 0;
    if (column_alone) {
        memset(x, 0, (size_t)m * sizeof *x);
    } else {
        memcpy(v, h->v, (size_t)n * sizeof *v);
        TS_NAME(apply)(b, across, v, x);
        TS_NAME(scale)(m, (NUMBER)h->tau, x);
    }
    if (across)
        for (int64_t i = 0; i < m; i++) u[i] = CONJUGATE(first[i * step]) - x[i];
    else
        for (int64_t i = 0; i < m; i++) u[i] = first[i] - x[i];
    const TS_REAL beta = TS_NAME(householder)(m, u, 0, &tau);
    if (!column_alone) {
        TS_NAME(apply)(b, !across, u, y);
        const NUMBER overlap = TS_NAME(dot)(m, x, u);
        for (int64_t j = 0; j < n; j++) y[j] = tau * (y[j] - overlap * v[j]);
        const ts_block xu = TS_NAME(columns)(x, m, 2), vy = TS_NAME(columns)(v, n, 2);
        TS_NAME(multiply)(b, TS_LOSES, across ? &vy : &xu, across ? &xu : &vy, true);
    }
    if (across)
        for (int64_t i = 0; i < m; i++) first[i * step] = 0;
    else
        memset(first, 0, (size_t)m * sizeof *first);
    *first = beta;
    memcpy(g->v, u, (size_t)m * sizeof *u);
    g->tau = tau;
}

/* H^H D H = D - v w^H - w v^H, where w = x - conj(tau) (v^H x) v / 2 and x = tau D v. */
static void TS_NAME(both_sides)(const ts_block *d, const ts_reflector *h, void *work)
{
    const int64_t n = d->rows;
    const NUMBER tau = (NUMBER)h->tau;
    NUMBER *restrict v = work, *restrict w = v + n;
    for (int64_t i = 0; i < n - 1; i++) ENTRY(d, i, n - 1) = CONJUGATE(ENTRY(d, n - 1, i));
    memcpy(v, h->v, (size_t)n * sizeof *v);
    memcpy(w + n, h->v, (size_t)n * sizeof *v);
    TS_NAME(apply)(d, false, v, w);
    const TS_REAL shift = TS_NAME(square)(tau) * __real__ TS_NAME(dot)(n, v, w) / 2;
    for (int64_t i = 0; i < n; i++) w[i] = tau * w[i] - shift * v[i];
    const ts_block vw = TS_NAME(columns)(v, n, 2), wv = TS_NAME(columns)(w, n, 2);
    TS_NAME(multiply)(d, TS_LOSES, &vw, &wv, true);
}

static bool TS_NAME(mirror)(const ts_block *d)
{
    bool same = true;
    for (int64_t j = 0; j < d->columns; j++)
        for (int64_t i = 0; i <= j; i++) {
            const NUMBER image = i < j ? CONJUGATE(ENTRY(d, j, i)) : __real__ ENTRY(d, j, j);
            same &= ENTRY(d, i, j) == image;
            ENTRY(d, i, j) = image;
        }
    return same;
}

/* y = tau (v - Y V^H v) */
static void TS_NAME(extend)(const ts_block *v, const ts_block *y, const ts_reflector *h, void *work)
{
    const int64_t m = v->rows, earlier = v->columns - 1;
    const ts_block v_old = PART(v, 0, 0, m, earlier), v_new = PART(v, 0, earlier, m, 1);
    const ts_block y_old = PART(y, 0, 0, m, earlier), y_new = PART(y, 0, earlier, m, 1);
    const ts_block overlaps = TS_NAME(columns)(work, earlier, 1);
    memcpy(y_new.data, v_new.data, (size_t)m * sizeof(NUMBER));
    TS_NAME(inner)(&overlaps, TS_GETS, &v_old, &v_new);
    TS_NAME(multiply)(&y_new, TS_LOSES, &y_old, &overlaps, false);
    TS_NAME(scale)(m, (NUMBER)h->tau, y_new.data);
}
