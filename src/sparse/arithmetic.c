#include "sparse/arithmetic.h"

#include <string.h>

ts_array ts_sparse_values(const ts_sparse *a)
{
    ts_array values = a->held.numbers;
    values.shape[0] = ts_csr_count(&a->held);
    return values;
}

static ts_status finish(ts_status status, const ts_sparse *a, ts_dtype dtype, ts_csr *rows,
                        ts_sparse **out, ts_error *err)
{
    const ts_sparse like = {0, a->rows, a->columns, .dtype = dtype, .ranks = a->ranks};
    return ts_sparse_adopt(status, &like, rows, out, err);
}

/* Which matrix has the next column follows no pattern, so nothing branches on that: the other gives
 * its first value, times zero. */
static inline __attribute__((always_inline)) void add_rows(ts_csr a, double sign, ts_csr b,
                                                           ts_csr sum, bool real)
{
    static double none[2];
    const double weights[2][2] = {{0, 1}, {0, sign}};
    if (real) a.is_complex = b.is_complex = sum.is_complex = false;
    if (!ts_csr_count(&a)) a.values = none;
    if (!ts_csr_count(&b)) b.values = none;
    for (int64_t i = 1, p = 0, q = 0, kept = 0; i <= a.end - a.begin; i++) {
        for (const int64_t a_end = a.starts[i], b_end = b.starts[i]; p + q < a_end + b_end;) {
            const int64_t left = (uint32_t)(a.columns[p] | (a_end - p - 1) >> 63);
            const int64_t right = (uint32_t)(b.columns[q] | (b_end - q - 1) >> 63);
            const int64_t from_a = (left - right - 1) >> 63, from_b = (right - left - 1) >> 63;
            const double complex value = weights[0][-from_a] * ts_csr_value(&a, p & from_a) +
                                         weights[1][-from_b] * ts_csr_value(&b, q & from_b);
            if (real ? creal(value) != 0 : value != 0) /* adding 0 keeps a part from being -0 */
                ts_csr_set(&sum, kept++, left < right ? left : right,
                           real ? value : value + __builtin_complex(0.0, 0.0));
            p -= from_a, q -= from_b;
        }
        sum.starts[i] = kept;
    }
}

/* Matrices of one mesh often have their entries in the same places. False if these do not, or if
 * some cancel. */
static bool add_alike(const ts_csr *a, double sign, const ts_csr *b, const ts_csr *sum)
{
    const int64_t count = ts_csr_count(a);
    const size_t start_bytes = (size_t)(a->end - a->begin + 1) * sizeof *a->starts;
    const size_t column_bytes = (size_t)count * sizeof *a->columns;
    if (a->is_complex != b->is_complex || memcmp(a->starts, b->starts, start_bytes) != 0 ||
        memcmp(a->columns, b->columns, column_bytes) != 0)
        return false;
    memcpy(sum->starts, a->starts, start_bytes);
    memcpy(sum->columns, a->columns, column_bytes);
    const int64_t parts = count << a->is_complex;
#pragma omp simd
    for (int64_t k = 0; k < parts; k++) sum->values[k] = a->values[k] + sign * b->values[k] + 0.0;
    return ts_csr_is_clean(sum);
}

static ts_status without_zeros(const ts_csr *a, ts_csr *out, ts_error *err)
{
    const ts_status status = ts_csr_new(a->begin, a->end, ts_csr_count(a), a->is_complex, out, err);
    for (int64_t i = 1, k = 0, kept = 0; !status && i <= a->end - a->begin; i++) {
        for (; k < a->starts[i]; k++)
            if (ts_csr_value(a, k) != 0) ts_csr_set(out, kept++, a->columns[k], ts_csr_value(a, k));
        out->starts[i] = kept;
    }
    return status;
}

ts_status ts_sparse_with_values(const ts_sparse *a, const ts_array *values, ts_dtype dtype,
                                ts_sparse **out, ts_error *err)
{
    ts_csr given = a->held, rows;
    given.numbers = *values;
    given.values = ts_array_acquire(values, TS_READ);
    given.is_complex = ts_is_complex(dtype);
    ts_status status = TS_OK;
    if (ts_csr_is_clean(&given))
        rows = ts_csr_part(&given, given.begin, given.end);
    else if (!(status = without_zeros(&given, &rows, err)))
        status = ts_csr_round(&rows, dtype, err);
    return finish(status, a, dtype, &rows, out, err);
}

ts_status ts_sparse_add(const ts_sparse *a, double sign, const ts_sparse *b, ts_dtype dtype,
                        ts_sparse **out, ts_error *err)
{
    const ts_csr *left = &a->held, *right = &b->held;
    ts_csr rows;
    ts_status status = ts_csr_new(left->begin, left->end, ts_csr_count(left) + ts_csr_count(right),
                                  ts_is_complex(dtype), &rows, err);
    const bool merges = !status && !add_alike(left, sign, right, &rows);
    if (merges && rows.is_complex) add_rows(*left, sign, *right, rows, false);
    if (merges && !rows.is_complex) add_rows(*left, sign, *right, rows, true);
    if (!status) status = ts_csr_round(&rows, dtype, err);
    return finish(status, a, dtype, &rows, out, err);
}
