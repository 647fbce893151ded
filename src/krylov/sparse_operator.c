#include "krylov/sparse_operator.h"

#include "linalg/dense.h"
#include "sparse/product.h"

static ts_status multiply(ts_sparse *a, const ts_vector *x, const ts_vector *y, double complex *dot,
                          ts_error *err)
{
    const bool split = ts_vector_is_split(x);
    const ts_sparse_operands operands = {split ? &x->split : NULL, split ? &y->split : NULL,
                                         split ? NULL : ts_array_device(&y->array),
                                         ts_working_dtype(ts_vector_whole(y)->dtype)};
    ts_sparse_product *product;
    ts_status status = ts_sparse_product_for(a, &operands, &product, err);
    if (status) return status;
    if (!split) return ts_sparse_apply(TS_OK, product, &x->array, &y->array, dot, err);
    const int count = ts_vector_pieces(x);
    ts_array from[TS_MOST_DEVICES], to[TS_MOST_DEVICES];
    for (int i = 0; i < count; i++) {
        from[i] = to[i] = (ts_array){0};
        if (!status) status = ts_split_piece(&x->split, i, &from[i], err);
        if (!status) status = ts_split_piece(&y->split, i, &to[i], err);
    }
    status = ts_sparse_apply(status, product, from, to, dot, err);
    for (int i = 0; i < count; i++) ts_array_release(&from[i]), ts_array_release(&to[i]);
    ts_vector_touch(y);
    return ts_vector_agree(y, status, err);
}

ts_status ts_sparse_times(ts_sparse *a, const ts_vector *x, const ts_vector *y, ts_error *err)
{
    return multiply(a, x, y, NULL, err);
}

static ts_status apply(void *self, const ts_vector *x, const ts_vector *y, ts_error *err)
{
    return multiply(self, x, y, NULL, err);
}

static ts_status apply_dot(void *self, const ts_vector *x, const ts_vector *y,
                           double complex *share, ts_error *err)
{
    return multiply(self, x, y, share, err);
}

static ts_status diagonal(void *self, const ts_vector *out, ts_error *err)
{
    return ts_sparse_write_diagonal(self, out, err);
}

ts_linear_map ts_sparse_operator(ts_sparse *a)
{
    return (ts_linear_map){.self = a,
                           .apply = apply,
                           .apply_dot = apply_dot,
                           .diagonal = diagonal,
                           .order = a->rows,
                           .is_complex = ts_is_complex(a->dtype)};
}

ts_status ts_sparse_write_diagonal(const ts_sparse *a, const ts_vector *out, ts_error *err)
{
    const int count = ts_vector_pieces(out);
    const int64_t first = ts_vector_piece_start(out, 0);
    ts_array mine = {0};
    ts_status status = ts_sparse_diagonal(a, first, ts_vector_piece_start(out, count), &mine, err);
    for (int i = 0; !status && i < count; i++) {
        ts_array piece, part = mine;
        if ((status = ts_vector_piece(out, i, &piece, err))) break;
        ts_array_slice(&part, 0, ts_vector_piece_start(out, i) - first, ts_array_count(&piece), 1);
        if (part.shape[0] && !(status = ts_array_reshape(&part, piece.rank, piece.shape, err)))
            status = ts_array_assign(&piece, &part, err);
        ts_array_release(&piece);
    }
    ts_array_release(&mine);
    ts_vector_touch(out);
    return ts_vector_agree(out, status, err);
}
