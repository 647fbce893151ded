#include "sparse/arithmetic.h"

#include <string.h>

ts_array ts_sparse_values(const ts_sparse *a)
{
    ts_array values = a->held.memory;
    values.dtype = a->held.is_complex ? TS_C128 : TS_F64;
    values.shape[0] = ts_csr_count(&a->held);
    return values;
}

static ts_status finish(ts_status status, const ts_sparse *a, ts_dtype dtype, ts_csr *rows,
                        ts_sparse **out, ts_error *err)
{
    const ts_sparse like = {0, a->rows, a->columns, .dtype = dtype, .ranks = a->ranks};
    if (!status) status = ts_csr_round(rows, dtype, err);
    return ts_sparse_adopt(status, &like, rows, out, err);
}

static void drop_zeros(const ts_csr *a)
{
    int64_t k = 0, kept = 0;
    while (k < ts_csr_count(a) && ts_csr_value(a, k) != 0) k++;
    if (k == ts_csr_count(a)) return;
    k = 0;
    for (int64_t i = 1; i <= a->end - a->begin; i++) {
        for (; k < a->starts[i]; k++)
            if (ts_csr_value(a, k) != 0) ts_csr_set(a, kept++, a->columns[k], ts_csr_value(a, k));
        a->starts[i] = kept;
    }
}

ts_status ts_sparse_with_values(const ts_sparse *a, const double *values, ts_dtype dtype,
                                ts_sparse **out, ts_error *err)
{
    const ts_csr *from = &a->held;
    const int64_t count = ts_csr_count(from);
    ts_csr rows;
    const ts_status status =
        ts_csr_new(from->begin, from->end, count, ts_is_complex(dtype), &rows, err);
    if (!status) {
        memcpy(rows.starts, from->starts, (size_t)(from->end - from->begin + 1) * sizeof(int64_t));
        memcpy(rows.columns, from->columns, (size_t)count * sizeof *rows.columns);
        memcpy(rows.values, values, (size_t)(count << rows.is_complex) * sizeof *values);
        drop_zeros(&rows);
    }
    return finish(status, a, dtype, &rows, out, err);
}

/* Writes the sum of row i from `kept` on, and returns where it ends. */
static int64_t add_row(const ts_csr *a, double sign, const ts_csr *b, int64_t i, const ts_csr *sum,
                       int64_t kept)
{
    const int64_t a_end = a->starts[i + 1], b_end = b->starts[i + 1];
    for (int64_t p = a->starts[i], q = b->starts[i]; p < a_end || q < b_end;) {
        const int32_t left = p < a_end ? a->columns[p] : INT32_MAX;
        const int32_t right = q < b_end ? b->columns[q] : INT32_MAX;
        double complex value = left <= right ? ts_csr_value(a, p++) : 0;
        if (right <= left) value += sign * ts_csr_value(b, q++);
        if (value != 0) ts_csr_set(sum, kept++, left < right ? left : right, value);
    }
    return kept;
}

ts_status ts_sparse_add(const ts_sparse *a, double sign, const ts_sparse *b, ts_dtype dtype,
                        ts_sparse **out, ts_error *err)
{
    const ts_csr *left = &a->held, *right = &b->held;
    ts_csr rows;
    const ts_status status =
        ts_csr_new(left->begin, left->end, ts_csr_count(left) + ts_csr_count(right),
                   ts_is_complex(dtype), &rows, err);
    for (int64_t i = 0; !status && i < left->end - left->begin; i++)
        rows.starts[i + 1] = add_row(left, sign, right, i, &rows, rows.starts[i]);
    return finish(status, a, dtype, &rows, out, err);
}
