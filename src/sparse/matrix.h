/* Sparse matrices, which never change. One is whole on every rank, or each rank holds an even share
 * of its rows; then the functions that take it are collective, and fail alike on all ranks. */
#ifndef TS_SPARSE_MATRIX_H
#define TS_SPARSE_MATRIX_H
#include "sparse/csr.h"

enum { TS_KEPT_PRODUCTS = 4 };

typedef struct ts_sparse {
    int64_t references;
    int64_t rows, columns, count; /* of the whole matrix */
    ts_dtype dtype;               /* f64, f32, c128 or c64, to which the values are rounded */
    int ranks;                    /* that share it */
    ts_csr held;
    struct ts_sparse_product *products[2][TS_KEPT_PRODUCTS]; /* see product.c */
} ts_sparse;

typedef enum ts_sparse_source {
    TS_WHOLE_MATRIX, /* this rank has all the entries, and keeps them */
    TS_KEEP_OWN_ROWS,
    TS_SUM_OF_RANKS /* each rank has some entries, of any rows */
} ts_sparse_source;

/* Releases the entries. A sum that is not finite is an error. */
ts_status ts_sparse_new(ts_entries *entries, ts_dtype dtype, ts_sparse_source source,
                        ts_sparse **out, ts_error *err);

/* A matrix of like's shape and ranks, which takes over `rows`: those that `like` holds. `status` is
 * how this rank has fared so far. */
ts_status ts_sparse_adopt(ts_status status, const ts_sparse *like, ts_csr *rows, ts_sparse **out,
                          ts_error *err);

ts_sparse *ts_sparse_share(ts_sparse *a);
void ts_sparse_release(ts_sparse *a); /* accepts NULL, and never communicates */

/* Any rows, from whichever ranks hold them. Each rank may ask for others, or for none. */
ts_status ts_sparse_rows(const ts_sparse *a, int64_t begin, int64_t end, ts_csr *out,
                         ts_error *err);

ts_status ts_sparse_transpose(const ts_sparse *a, bool conjugate, ts_sparse **out, ts_error *err);

/* Makes *out the diagonal's entries in those rows, on the host, as f64 or c128. */
ts_status ts_sparse_diagonal(const ts_sparse *a, int64_t begin, int64_t end, ts_array *out,
                             ts_error *err);
#endif
