/* The inner loops of dense linear algebra: a table for each of f64, f32, c128 and c64. All blocks
 * in a call have the table's type. */
#ifndef TS_DENSE_SET_H
#define TS_DENSE_SET_H
#include "kernels/kernel_set.h"

typedef double _Complex ts_number; /* real types take its real part */

typedef enum ts_op { TS_PLAIN, TS_TRANSPOSE, TS_ADJOINT } ts_op;
typedef enum ts_part { TS_WHOLE, TS_LOWER, TS_UPPER } ts_part; /* with the diagonal */

/* How a triangular matrix is used. Its other triangle has no effect, nor has a unit diagonal. */
typedef struct ts_triangle {
    bool right; /* it stands to the right of the other matrix */
    bool upper;
    ts_op op;
    bool unit;
} ts_triangle;

/* An operand of a product, packed or where it lies, as panels: runs of a left operand's rows, or of
 * a right operand's columns. The strides count entries: to the next panel, to the next term of the
 * sum, and to a right operand's next column. A left operand's rows are adjacent. */
typedef struct ts_panels {
    const void *data;
    int64_t panel, step, column;
} ts_panels;

/* A part of C <- alpha A B + beta C. C's diagonal is where row - column = `diagonal`. */
typedef struct ts_product {
    ts_panels a, b;
    int64_t depth;
    ts_number alpha, beta;
    bool conjugate_b;
    ts_part part;
    int64_t diagonal;
} ts_product;

enum { TS_MOST_KERNEL_TRIANGLE = 96, TS_MOST_KERNEL_COLUMNS = 32 };

typedef struct ts_dense_kernels {
    int64_t panel_rows, panel_columns;
    int64_t short_rows; /* the most for `cholesky`, and for `lu` at its fastest */
    void (*multiply)(const ts_product *product, const ts_block *c);

    /* Copies runs of `width` rows, each with all its columns, one after another. */
    void (*pack)(const ts_block *a, int64_t width, void *packed);
    void (*copy)(ts_op op, const ts_block *a, const ts_block *b); /* B <- op(A) */

    /* y <- y + alpha op(A) x, and x <- op(A)^-1 x. */
    void (*add_vector_product)(ts_op op, ts_number alpha, const ts_block *a, const void *x,
                               void *y);
    void (*solve_vector)(ts_triangle how, const ts_block *a, void *x);

    /* B <- B times op(A) or its inverse, up to order TS_MOST_KERNEL_TRIANGLE. */
    void (*triangular)(ts_triangle how, bool inverse, const ts_block *a, const ts_block *b);

    /* B <- alpha A + beta B, where A may be B. With beta 0, B is not read. */
    void (*combine)(ts_number alpha, const ts_block *a, ts_number beta, const ts_block *b);
    void (*absolute)(const ts_block *a, const ts_block *b); /* B <- A's parts, without signs */
    double (*largest)(const ts_block *a);

    /* Swaps row i with row pivots[i], for each i in turn from `first` to before `end`. */
    void (*swap_rows)(const ts_block *a, const int64_t *pivots, int64_t first, int64_t end);

    /* Factor up to TS_MOST_KERNEL_COLUMNS columns, as ts_getrf and ts_potrf do. */
    void (*lu)(const ts_block *a, int64_t *pivots);
    int64_t (*cholesky)(const ts_block *a);
} ts_dense_kernels;
#endif
