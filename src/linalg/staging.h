/* What QR, the SVD and the eigenproblem work in: small tiles that are each one run of memory, or
 * for a small matrix, one block. All of this is collective where a tiling is spread. */
#ifndef TS_STAGING_H
#define TS_STAGING_H
#include "linalg/dense.h"
#include "tile/products.h"

/* What the user asked for. The order is 0 if it is open, and unless `exact`, an upper limit. */
typedef struct ts_wishes {
    ts_tiling tiling;
    bool exact;
} ts_wishes;

/* At once if the work is `small` and no tiles were asked for, or if there is none. */
ts_tiling ts_grant(const ts_wishes *wishes, int64_t rows, int64_t columns, bool small,
                   int64_t order);

/* Not initialised. A spread tiling with no grid gets that of its first matrix. On failure *out may
 * be released. */
ts_status ts_stage_new(ts_tiling *tiling, ts_dtype dtype, int64_t rows, int64_t columns, bool lower,
                       ts_matrix *out, ts_error *err);

/* The same, with its own order, beside a matrix that the tiling has made. */
ts_status ts_stage_beside(const ts_tiling *tiling, ts_dtype dtype, int64_t rows, int64_t columns,
                          int64_t order, ts_matrix *out, ts_error *err);

/* A <- `diagonal` times the identity. */
ts_status ts_stage_set(const ts_tiling *tiling, const ts_matrix *a, int diagonal, ts_error *err);

/* A block as a matrix of the one tile given. Neither is released. */
ts_matrix ts_stage_block(const ts_block *block, ts_tile *tile);

/* How an operand came in. */
typedef struct ts_intake {
    ts_op op;
    const char *what;      /* for an error; NULL if its entries are known to be in range */
    bool squared;          /* as for ts_safe_scale */
    double largest, scale; /* are set */

    /* Optional: a loop that may run with the copying, so as to find the tiles in the cache. A
     * tile's copy has its row as its priority. This becomes NULL if the loop has had its effect. */
    ts_graph_loop *sequel;
    void *context;
} ts_intake;

/* to <- scale op(a), where both have entries. `to` is of the working type. */
ts_status ts_stage_in(const ts_tiling *tiling, const ts_dense *a, ts_intake *how, ts_dtype dtype,
                      const ts_matrix *to, ts_error *err);

/* Only the check that its entries are finite. */
ts_status ts_stage_check(const ts_dense *a, const char *what, ts_error *err);

/* Where a result goes, and as what. */
typedef struct ts_outlet {
    const ts_dense *to;
    ts_op op;
    const char *what; /* names it if it overflows; NULL if it cannot */
} ts_outlet;

/* The outlet gets a part of `from`, divided by `scale`. */
ts_status ts_stage_out(const ts_tiling *tiling, const ts_matrix *from, ts_part part, double scale,
                       ts_outlet out, ts_error *err);
ts_status ts_stage_block_out(const ts_block *from, double scale, ts_outlet out, ts_error *err);

/* Room for numbers, which lasts until *holder is released; NULL without memory. Arrays' memory is
 * recycled, so this is cheaper than malloc. */
void *ts_stage_room(int64_t count, ts_dtype dtype, ts_array *holder, ts_error *err);

/* Room on the host of every rank; its entries are released by the caller. */
ts_status ts_stage_array(const ts_tiling *tiling, ts_dtype dtype, int64_t rows, int64_t columns,
                         ts_dense *out, ts_error *err);
#endif
