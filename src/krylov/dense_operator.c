#include "krylov/dense_operator.h"

#include "array/expression.h"
#include "linalg/product.h"

static ts_dense column_of(const ts_vector *v)
{
    const int64_t n = ts_array_count(&v->array);
    return (ts_dense){
        {v->array.storage, v->array.dtype, 2, v->array.offset, {n, 1}, {1, n}}, n, .columns = 1};
}

static ts_tiling tiling_for(const ts_dense *a, const ts_dense *x)
{
    const double size = (double)a->rows * (double)a->rows;
    return ts_choose_tiling(a, x, ts_dense_cost(a->entries.dtype, size, size),
                            ts_product_order(a->rows, 1, a->rows), &(ts_tiling){0}, false);
}

static ts_status apply_to_whole(ts_dense_operator *op, const ts_vector *x, const ts_vector *y,
                                ts_error *err)
{
    const ts_dense from = column_of(x), to = column_of(y);
    ts_status status = ts_array_prepare(&y->array, TS_WRITE, err);
    if (status) return status;
    if (op->factors && !op->factors->diagonal)
        return TS_FAIL(err, TS_INVALID, "the factorization has been freed");
    if (op->factors) return ts_factorization_solve(op->factors, &from, &to, err);
    ts_dense a = op->matrix;
    const ts_dtype dtype = from.entries.dtype;
    if (dtype != a.entries.dtype) {
        if (!op->entries[dtype].storage)
            status = ts_array_contiguous(&a.entries, dtype, &op->entries[dtype], err);
        a.entries = op->entries[dtype];
    }
    const ts_tiling tiling = tiling_for(&op->matrix, &from);
    const ts_gemm_plan plan = {op->transposed, .alpha = 1};
    return ts_dense_agree(&tiling, status, err) ?: ts_multiply(&plan, &a, &from, &to, &tiling, err);
}

static ts_status make_room(ts_vector *copy, const ts_array *like, ts_error *err)
{
    if (copy->array.storage && copy->array.dtype == like->dtype) return TS_OK;
    ts_vector_release(copy);
    return ts_array_new(like->dtype, like->rank, like->shape, &copy->array, err);
}

static ts_status apply(void *self, const ts_vector *x, const ts_vector *y, ts_error *err)
{
    ts_dense_operator *op = self;
    if (!ts_vector_is_split(x)) return apply_to_whole(op, x, y, err);
    const ts_status made =
        make_room(&op->x, &x->split.whole, err) ?: make_room(&op->y, &x->split.whole, err);
    return ts_split_agree(&x->split, made, err) ?: ts_vector_assign(&op->x, x, err)
        ?: ts_split_agree(&x->split, apply_to_whole(op, &op->x, &op->y, err), err)
        ?: ts_vector_assign(y, &op->y, err);
}

static ts_status diagonal(void *self, const ts_vector *out, ts_error *err)
{
    const ts_dense *a = &((ts_dense_operator *)self)->matrix;
    const ts_array *like = ts_vector_whole(out);
    const ts_tiling tiling = tiling_for(a, NULL);
    ts_vector all = {0};
    ts_status status =
        ts_dense_agree(
            &tiling, ts_array_new_on(NULL, TS_C128, like->rank, like->shape, &all.array, err), err)
            ?: ts_dense_diagonal(a, &tiling, ts_array_acquire(&all.array, TS_WRITE), err);
    if (!ts_is_complex(like->dtype)) { /* the real parts */
        all.array.dtype = TS_F64;
        for (int axis = 0; axis < like->rank; axis++) all.array.strides[axis] *= 2;
    }
    if (!status) status = ts_vector_assign(out, &all, err);
    ts_vector_release(&all);
    return status;
}

ts_linear_map ts_matrix_operator(ts_dense_operator *self, const ts_dense *matrix, bool transposed)
{
    self->matrix = *matrix;
    self->matrix.entries = ts_array_share(&matrix->entries);
    self->transposed = transposed;
    return (ts_linear_map){self, apply, .diagonal = diagonal, .order = matrix->rows,
                           .is_complex = ts_is_complex(matrix->entries.dtype)};
}

ts_linear_map ts_inverse_operator(ts_dense_operator *self, const ts_factorization *factors)
{
    self->factors = factors;
    return (ts_linear_map){self, apply, .order = factors->factors.rows,
                           .is_complex = ts_is_complex(factors->working), .varies = true};
}

void ts_dense_operator_release(void *self)
{
    ts_dense_operator *op = self;
    ts_array_release(&op->matrix.entries);
    for (int dtype = 0; dtype < TS_DTYPES; dtype++) ts_array_release(&op->entries[dtype]);
    ts_vector_release(&op->x);
    ts_vector_release(&op->y);
}
