/* Eigenvalues of a tridiagonal matrix by bisection, one in each lane. The number below x is the
 * number of changes of sign among the leading minors of T - x. */

enum { BISECTED_VECTORS = STRIP_VECTORS, BISECTED = BISECTED_VECTORS * F64_LANES };

/* Brings the larger of two minors near 1. */
TS_INLINE void rescale_minors(vector_f64 *minor, vector_f64 *before)
{
    const uint64_t exponent = 0x7ffULL << 52;
    vector_f64 size = (vector_f64)((vector_u64)*minor & exponent);
    size += (vector_f64)((vector_u64)*before & exponent);
    const vector_f64 factor = (vector_f64)((0x7feULL << 52) - ((vector_u64)size & exponent));
    *minor *= factor;
    *before *= factor;
}

/* `before` is the previous minor times its square. Eight rows cannot make both underflow. */
TS_INLINE void count_below(ts_tridiagonal t, const vector_f64 *x, vector_u64 *counts)
{
    enum { ROWS_TOGETHER = 8 };
    vector_f64 minor[BISECTED_VECTORS], before[BISECTED_VECTORS];
    TS_UNROLL for (int v = 0; v < BISECTED_VECTORS; v++)
    {
        before[v] = (vector_f64){0};
        minor[v] = before[v] + 1;
        counts[v] = (vector_u64){0};
    }
    for (int64_t i = 0; i < t.order; i++) {
        const double diagonal = t.diagonal[i], square = t.squares[i];
        TS_UNROLL for (int v = 0; v < BISECTED_VECTORS; v++)
        {
            const vector_f64 next = (diagonal - x[v]) * minor[v] - before[v];
            counts[v] += ((vector_u64)next ^ (vector_u64)minor[v]) >> 63;
            before[v] = square * minor[v];
            minor[v] = next;
        }
        if (i % ROWS_TOGETHER != ROWS_TOGETHER - 1) continue;
        TS_UNROLL for (int v = 0; v < BISECTED_VECTORS; v++) rescale_minors(&minor[v], &before[v]);
    }
}

static void bisect(const ts_tridiagonal *t, int bits, int64_t first, int64_t end, double *values)
{
    for (; first < end; first += BISECTED) {
        vector_f64 x[BISECTED_VECTORS] = {0};
        vector_u64 counts[BISECTED_VECTORS];
        vector_i64 lanes;
        for (int lane = 0; lane < F64_LANES; lane++) lanes[lane] = first + lane;
        double step = 1;
        for (int bit = 0; bit < bits; bit++) {
            step /= 2;
            count_below(*t, x, counts);
            TS_UNROLL for (int v = 0; v < BISECTED_VECTORS; v++)
            {
                const vector_u64 past = (vector_u64)(lanes + v * F64_LANES - (vector_i64)counts[v]);
                x[v] += (vector_f64)((vector_u64)((vector_f64){0} + step) | past >> 63 << 63);
            }
        }
        vector_f64 found[BISECTED_VECTORS];
        TS_UNROLL for (int v = 0; v < BISECTED_VECTORS; v++) found[v] = x[v];
        memcpy(values + first, found, (size_t)ts_min(BISECTED, end - first) * sizeof *values);
    }
}
