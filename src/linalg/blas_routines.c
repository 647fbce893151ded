/* What each routine of ts.blas asks of its shapes, and does on the CPU. */
#include <complex.h>

#include "base/lapack.h"
#include "linalg/blas_task.h"

#define ROUTINE(name)                                                                              \
    static ts_status name(const ts_blas_call *call, ts_tile *const *t, ts_worker *worker,          \
                          ts_error *err)

static int64_t rows_of(ts_op op, const ts_block *a)
{
    return op ? a->columns : a->rows;
}

static int64_t columns_of(ts_op op, const ts_block *a)
{
    return op ? a->rows : a->columns;
}

static bool is_empty(const ts_block *a)
{
    return a->rows == 0 || a->columns == 0;
}

static ts_status multiply(const ts_gemm_plan *plan, ts_tile *a, ts_tile *b, ts_tile *c,
                          ts_worker *worker, ts_error *err)
{
    if (is_empty(&c->block)) return TS_OK;
    return ts_multiply_tiles(plan, a, b, c, is_empty(&a->block) ? NULL : worker, err);
}

static const char *check_gemm(const ts_blas_call *call, const ts_block *m)
{
    const bool fit = rows_of(call->how.op, &m[0]) == m[2].rows &&
                     columns_of(call->how.op, &m[0]) == rows_of(call->op_b, &m[1]) &&
                     columns_of(call->op_b, &m[1]) == m[2].columns;
    return fit ? NULL : "op(A) must be m by k, op(B) k by n, and C m by n";
}

ROUTINE(gemm)
{
    const ts_gemm_plan plan = {call->how.op, call->op_b, call->alpha, .beta = call->beta};
    return multiply(&plan, t[0], t[1], t[2], worker, err);
}

static const char *check_update(const ts_blas_call *call, const ts_block *m, ts_op other)
{
    if (ts_is_complex(m->dtype) && call->how.op == other)
        return other == TS_ADJOINT ? "complex matrices take 'transpose' here and 'adjoint' in herk"
                                   : "complex matrices take 'adjoint' here and 'transpose' in syrk";
    const bool fit = m[1].rows == m[1].columns && rows_of(call->how.op, m) == m[1].rows;
    return fit ? NULL : "op(A) must be n by k, and C n by n";
}

static const char *check_syrk(const ts_blas_call *call, const ts_block *m)
{
    return check_update(call, m, TS_ADJOINT);
}

static const char *check_herk(const ts_blas_call *call, const ts_block *m)
{
    if (cimag(call->alpha) != 0 || cimag(call->beta) != 0) return "the factors must be real";
    return check_update(call, m, TS_TRANSPOSE);
}

static ts_status update(const ts_blas_call *call, ts_op op, ts_tile *const *t, ts_worker *worker,
                        ts_error *err)
{
    const ts_gemm_plan plan = {call->how.op ? op : TS_PLAIN, call->how.op ? TS_PLAIN : op,
                               call->alpha, call->beta,
                               .part = call->how.upper ? TS_UPPER : TS_LOWER};
    return multiply(&plan, t[0], t[0], t[1], worker, err);
}

ROUTINE(syrk)
{
    return update(call, TS_TRANSPOSE, t, worker, err);
}

ROUTINE(herk)
{
    const ts_status status = update(call, TS_ADJOINT, t, worker, err);
    const ts_block *c = &t[1]->block;
    for (int64_t i = 0; ts_is_complex(c->dtype) && i < c->rows; i++)
        ts_block_put(c, i, i, creal(ts_block_get(c, i, i)));
    return status;
}

static const char *check_triangular(const ts_blas_call *call, const ts_block *m)
{
    if (m->rows != m->columns) return "A must be square";
    if (call->how.right) return m[1].columns == m->rows ? NULL : "B must have as many columns as A";
    return m[1].rows == m->rows ? NULL : "B must have as many rows as A";
}

ROUTINE(trsm)
{
    (void)worker, (void)err;
    if (!is_empty(&t[1]->block)) ts_trsm(call->how, call->alpha, &t[0]->block, &t[1]->block);
    return TS_OK;
}

ROUTINE(trmm)
{
    (void)worker, (void)err;
    if (!is_empty(&t[1]->block)) ts_trmm(call->how, call->alpha, &t[0]->block, &t[1]->block);
    return TS_OK;
}

static const char *check_square(const ts_blas_call *call, const ts_block *m)
{
    (void)call;
    return m->rows == m->columns ? NULL : "A must be square";
}

ts_status ts_blas_bad_pivot(int64_t row, ts_error *err)
{
    err->index = row;
    return TS_FAIL(
        err, TS_NOT_POSITIVE_DEFINITE,
        "the matrix is not positive definite: the pivot in row %lld of A is not positive "
        "and finite",
        (long long)row + 1);
}

static void *scratch_for(ts_worker *worker, int64_t count, ts_dtype dtype, ts_error *err)
{
    return ts_scratch(worker, (size_t)count * ts_dtype_size(dtype), err);
}

/* An upper triangle is factored as the lower one of the adjoint, in a copy. */
ROUTINE(potrf)
{
    const ts_block *a = &t[0]->block;
    if (is_empty(a)) return TS_OK;
    ts_block lower = *a;
    if (call->how.upper) {
        lower.leading = a->rows;
        if (!(lower.data = scratch_for(worker, 2 * a->rows * a->rows, a->dtype, err)))
            return TS_NO_MEMORY;
        ts_block_copy(TS_ADJOINT, a, &lower);
    }
    const int64_t failed = ts_potrf(&lower);
    if (failed >= 0) return ts_blas_bad_pivot(failed, err);
    if (!call->how.upper) return TS_OK;
    const ts_block upper = ts_block_part(&lower, 0, a->rows, a->rows, a->rows);
    ts_block_copy(TS_ADJOINT, &lower, &upper);
    ts_block_copy_part(TS_UPPER, &upper, a);
    return TS_OK;
}

static int64_t steps_of(const ts_block *a)
{
    return ts_min(a->rows, a->columns);
}

static const char *check_getrf(const ts_blas_call *call, const ts_block *m)
{
    (void)call;
    const bool fit = m[1].rows == steps_of(m) && m[1].columns == 1;
    return fit ? NULL
               : "there must be a pivot for each of A's rows or columns, whichever are fewer";
}

ROUTINE(getrf)
{
    (void)call, (void)worker;
    const ts_block *a = &t[0]->block;
    int64_t *pivots = t[1]->block.data;
    if (!is_empty(a)) ts_getrf(a, pivots);
    for (int64_t i = 0; i < steps_of(a); i++) pivots[i]++;
    for (int64_t i = 0; i < steps_of(a); i++) {
        const double size = cabs(ts_block_get(a, i, i));
        if (size > 0 && __builtin_isfinite(size)) continue;
        return TS_FAIL(err, TS_INVALID, "the pivot in column %lld of A is %s", (long long)i + 1,
                       size == 0 ? "zero, so the matrix is singular" : "not finite");
    }
    return TS_OK;
}

static const char *check_laswp(const ts_blas_call *call, const ts_block *m)
{
    (void)call;
    const bool fit = m[1].rows <= m->rows && m[1].columns == 1;
    return fit ? NULL : "the pivots must be a vector no longer than A's columns";
}

ROUTINE(laswp)
{
    (void)call;
    const ts_block *a = &t[0]->block;
    const int64_t *given = t[1]->block.data, count = t[1]->block.rows;
    int64_t *pivots = scratch_for(worker, count, TS_I64, err);
    if (!pivots) return TS_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        if (given[i] < 1 || given[i] > a->rows)
            return TS_FAIL(err, TS_INVALID, "pivot %lld is %lld, but A has rows 1 to %lld",
                           (long long)i + 1, (long long)given[i], (long long)a->rows);
        pivots[i] = given[i] - 1;
    }
    if (!is_empty(a)) ts_swap_rows(a, pivots, 0, count);
    return TS_OK;
}

/* The QR routines are LAPACK's. T has a column for each reflector, and its rows are their block. */

#define INT(value) (&(int){(int)(value)})
#define MATRIX(block) (block)->data, INT((block)->leading)

static const char *check_t(const ts_block *t, int64_t reflectors)
{
    const bool fit = t->columns >= reflectors && (t->rows > 0 || reflectors == 0);
    return fit ? NULL : "T must have a row, and a column for each reflector";
}

static const char *check_geqrt(const ts_blas_call *call, const ts_block *m)
{
    (void)call;
    return check_t(&m[1], steps_of(m));
}

ROUTINE(geqrt)
{
    (void)call;
    static ts_lapack_routine routine = {.real_name = "geqrt"};
    const ts_block *a = &t[0]->block, *factor = &t[1]->block;
    if (is_empty(a)) return TS_OK;
    const int64_t block = ts_min(factor->rows, steps_of(a));
    void *work = scratch_for(worker, block * a->columns, a->dtype, err);
    if (!work) return TS_NO_MEMORY;
    return TS_LAPACK(&routine, a->dtype, err, INT(a->rows), INT(a->columns), INT(block), MATRIX(a),
                     MATRIX(factor), work, INT(0));
}

static const char *check_op_of_q(const ts_blas_call *call, const ts_block *m)
{
    const bool plain_transpose = ts_is_complex(m->dtype) && call->how.op == TS_TRANSPOSE;
    return plain_transpose ? "a complex Q takes 'adjoint' and not 'transpose'" : NULL;
}

static const char *letter_of_op(const ts_blas_call *call, ts_dtype dtype)
{
    return !call->how.op ? "N" : ts_is_complex(dtype) ? "C" : "T";
}

static const char *check_unmqr(const ts_blas_call *call, const ts_block *m)
{
    if ((call->how.right ? m[2].columns : m[2].rows) != m->rows)
        return "C must have V's number of rows, or on the right, that number of columns";
    return check_op_of_q(call, m) ? check_op_of_q(call, m) : check_t(&m[1], steps_of(m));
}

ROUTINE(unmqr)
{
    static ts_lapack_routine routine = {.real_name = "gemqrt"};
    const ts_block *v = &t[0]->block, *factor = &t[1]->block, *c = &t[2]->block;
    if (is_empty(v) || is_empty(c)) return TS_OK;
    const int64_t block = ts_min(factor->rows, steps_of(v));
    void *work =
        scratch_for(worker, block * (call->how.right ? c->rows : c->columns), c->dtype, err);
    if (!work) return TS_NO_MEMORY;
    return TS_LAPACK(&routine, c->dtype, err, call->how.right ? "R" : "L",
                     letter_of_op(call, c->dtype), INT(c->rows), INT(c->columns), INT(steps_of(v)),
                     INT(block), MATRIX(v), MATRIX(factor), MATRIX(c), work, INT(0));
}

static const char *check_tsqrt(const ts_blas_call *call, const ts_block *m)
{
    (void)call;
    if (m->rows < m->columns || m[1].columns != m->columns)
        return "R and B must have n columns each, and R at least n rows";
    return check_t(&m[2], m->columns);
}

ROUTINE(tsqrt)
{
    (void)call;
    static ts_lapack_routine routine = {.real_name = "tpqrt"};
    const ts_block *r = &t[0]->block, *b = &t[1]->block, *factor = &t[2]->block;
    if (is_empty(b)) return TS_OK;
    const int64_t block = ts_min(factor->rows, b->columns);
    void *work = scratch_for(worker, block * b->columns, b->dtype, err);
    if (!work) return TS_NO_MEMORY;
    return TS_LAPACK(&routine, b->dtype, err, INT(b->rows), INT(b->columns), INT(0), INT(block),
                     MATRIX(r), MATRIX(b), MATRIX(factor), work, INT(0));
}

static const char *check_tsmqr(const ts_blas_call *call, const ts_block *m)
{
    const ts_op side = call->how.right ? TS_TRANSPOSE : TS_PLAIN;
    if (rows_of(side, &m[3]) != m->rows || rows_of(side, &m[2]) < m->columns ||
        columns_of(side, &m[2]) != columns_of(side, &m[3]))
        return "V must be m by k, A at least k by n, and B m by n, or on the right their "
               "transposes";
    return check_op_of_q(call, m) ? check_op_of_q(call, m) : check_t(&m[1], m->columns);
}

ROUTINE(tsmqr)
{
    static ts_lapack_routine routine = {.real_name = "tpmqrt"};
    const ts_block *v = &t[0]->block, *factor = &t[1]->block, *a = &t[2]->block, *b = &t[3]->block;
    if (is_empty(v) || is_empty(b)) return TS_OK;
    const int64_t block = ts_min(factor->rows, v->columns);
    void *work =
        scratch_for(worker, block * (call->how.right ? b->rows : b->columns), b->dtype, err);
    if (!work) return TS_NO_MEMORY;
    return TS_LAPACK(&routine, b->dtype, err, call->how.right ? "R" : "L",
                     letter_of_op(call, b->dtype), INT(b->rows), INT(b->columns), INT(v->columns),
                     INT(0), INT(block), MATRIX(v), MATRIX(factor), MATRIX(a), MATRIX(b), work,
                     INT(0));
}

const ts_blas_routine ts_blas_routines[TS_BLAS_ROUTINES] = {
    {"gemm", "abC", TS_GENERAL_PRODUCT, false, check_gemm, gemm, &ts_device_blas_gemm},
    {"syrk", "aC", TS_RANK_UPDATE, false, check_syrk, syrk, &ts_device_blas_syrk},
    {"herk", "aC", TS_RANK_UPDATE, false, check_herk, herk, &ts_device_blas_herk},
    {"trsm", "aB", TS_TRIANGULAR_PRODUCT, true, check_triangular, trsm, &ts_device_blas_trsm},
    {"trmm", "aB", TS_TRIANGULAR_PRODUCT, false, check_triangular, trmm, &ts_device_blas_trmm},
    {"potrf", "A", TS_TAKES_TRIANGLE, true, check_square, potrf, &ts_device_blas_potrf},
    {"getrf", "AP", TS_TAKES_NOTHING, true, check_getrf, getrf, NULL},
    {"laswp", "Ap", TS_TAKES_NOTHING, false, check_laswp, laswp, NULL},
    {"geqrt", "AT", TS_TAKES_NOTHING, true, check_geqrt, geqrt, NULL},
    {"unmqr", "vtC", TS_REFLECTION, false, check_unmqr, unmqr, NULL},
    {"tsqrt", "RBT", TS_TAKES_NOTHING, true, check_tsqrt, tsqrt, NULL},
    {"tsmqr", "vtAB", TS_REFLECTION, false, check_tsmqr, tsmqr, NULL}};
