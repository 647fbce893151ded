/* Many small Cholesky factorizations at once, one in each vector lane. Follows correlation.inc.
 * Lower triangles are packed by rows. */
enum { MOST_ENTRIES = TS_MOST_NEIGHBOURS * (TS_MOST_NEIGHBOURS + 1) / 2 };

TS_INLINE int64_t row_start(int64_t row)
{
    return row * (row + 1) / 2;
}

/* Padding takes the value `absent` times its place, which sets padded sites far apart. */
static void gather_sets(const ts_conditioning *job, int64_t first, const double *values,
                        double absent, vector_f64 *out)
{
    for (int lane = 0; lane < F64_LANES; lane++) {
        const int32_t *set = job->sets + ts_min(first + lane, job->site_count - 1) * job->size;
        for (int i = 0; i < job->size; i++)
            out[i][lane] = set[i] < 0 ? absent * (i + 1) : values[set[i]];
    }
}

static void correlate_sets(const ts_correlation_table *table, const ts_conditioning *job,
                           int64_t first, vector_f64 *a)
{
    TS_ALIGNED vector_f64 at[3][TS_MOST_NEIGHBOURS] = {0};
    for (int axis = 0; axis < job->points.dimension; axis++)
        gather_sets(job, first, job->points.axis[axis], 1e200, at[axis]);
    for (int i = 0; i < job->size; i++) {
        for (int j = 0; j <= i; j++) {
            const vector_f64 x = at[0][i] - at[0][j], y = at[1][i] - at[1][j];
            const vector_f64 z = at[2][i] - at[2][j];
            a[row_start(i) + j] = x * x + y * y + z * z;
        }
    }
    look_up(table, row_start(job->size), a);
    for (int i = 0; i < job->size; i++) a[row_start(i) + i] = (vector_f64){0} + 1.0;
}

/* Column j of `count` rows from row i on; several rows share each load of row j. */
TS_INLINE void eliminate(vector_f64 *a, int i, int count, int j, vector_f64 reciprocal)
{
    vector_f64 sums[4];
    TS_UNROLL for (int r = 0; r < count; r++) sums[r] = a[row_start(i + r) + j];
    for (int k = 0; k < j; k++) {
        TS_UNROLL for (int r = 0; r < count; r++) sums[r] -=
            a[row_start(i + r) + k] * a[row_start(j) + k];
    }
    TS_UNROLL for (int r = 0; r < count; r++) a[row_start(i + r) + j] = sums[r] * reciprocal;
}

/* Leaves reciprocals on the diagonal, and returns the last pivot. A failure spreads as NaN. */
static vector_f64 factor_sets(int size, vector_f64 *a)
{
    vector_f64 pivot = {0};
    for (int j = 0; j < size; j++) {
        vector_f64 *row = a + row_start(j), reciprocal;
        pivot = row[j];
        for (int k = 0; k < j; k++) pivot -= row[k] * row[k];
        for (int lane = 0; lane < F64_LANES; lane++) reciprocal[lane] = 1 / sqrt(pivot[lane]);
        row[j] = reciprocal;
        int i = j + 1;
        for (; i + 4 <= size; i += 4) eliminate(a, i, 4, j, reciprocal);
        for (; i < size; i++) eliminate(a, i, 1, j, reciprocal);
    }
    return pivot;
}

/* The last row of L^-1, which turns a set's values into its last site's innovation. */
static void innovation_weights(int size, const vector_f64 *a, vector_f64 *weights)
{
    for (int i = 0; i < size; i++) weights[i] = (vector_f64){0} + (i == size - 1 ? 1.0 : 0.0);
    for (int i = size - 1; i >= 0; i--) {
        const vector_f64 *row = a + row_start(i);
        const vector_f64 weight = weights[i] *= row[i];
        for (int k = 0; k < i; k++) weights[k] -= row[k] * weight;
    }
}

static void condition(const ts_correlation_table *table, const ts_conditioning *job, int64_t first,
                      double *variances, double *innovations)
{
    const unsigned mode = flush_subnormals();
    TS_ALIGNED vector_f64 a[MOST_ENTRIES], weights[TS_MOST_NEIGHBOURS], values[TS_MOST_NEIGHBOURS];
    for (int lane = 0; lane < TS_THIN; lane += F64_LANES) {
        if (!job->entries) correlate_sets(table, job, first + lane, a);
        for (int64_t i = 0; job->entries && i < row_start(job->size); i++)
            a[i] = *(const vector_f64 *)(job->entries + i * TS_THIN + lane);
        *(vector_f64 *)(variances + lane) = factor_sets(job->size, a);
        innovation_weights(job->size, a, weights);
        for (int64_t c = 0; c < job->column_count; c++) {
            gather_sets(job, first + lane, job->columns + c * job->site_count, 0, values);
            vector_f64 sum = {0};
            for (int i = 0; i < job->size; i++) sum += weights[i] * values[i];
            *(vector_f64 *)(innovations + c * TS_THIN + lane) = sum;
        }
    }
    restore_subnormals(mode);
}
