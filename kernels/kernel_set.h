/* The inner loops, as a table that is built once for each instruction set. */
#ifndef TS_KERNEL_SET_H
#define TS_KERNEL_SET_H
#include <stdbool.h>
#include <stdint.h>

#include "base/dtype.h"
#include "base/integers.h"
#include "kernels/conditioning_layout.h"

/* Column-major numbers of one of the floating-point types. */
typedef struct ts_block {
    void *data;
    int64_t rows, columns, leading;
    ts_dtype dtype;
} ts_block;

static inline void *ts_block_at(const ts_block *block, int64_t row, int64_t column)
{
    return (char *)block->data +
           (row + column * block->leading) * (int64_t)ts_dtype_size(block->dtype);
}

static inline ts_block ts_block_part(const ts_block *block, int64_t row, int64_t column,
                                     int64_t rows, int64_t columns)
{
    return (ts_block){ts_block_at(block, row, column), rows, columns, block->leading, block->dtype};
}

/* How products are formed, whatever their operands' storage. I16 scales each row to 16-bit
 * integers and sums exactly: the speed of bf16, with about a thirtieth of its error. */
typedef enum ts_arithmetic {
    TS_IN_F64,
    TS_IN_F32,
    TS_IN_I16,
    TS_SKIPPED,
    TS_IN_F16,  /* on devices only: f16 operands, and f32 sums */
    TS_IN_F16X2 /* the same, with each operand split into two f16 terms */
} ts_arithmetic;
enum { TS_ARITHMETICS = TS_SKIPPED, TS_UPDATE_KINDS = TS_IN_F16X2 + 1, TS_COLUMN_GROUPS = 16 };

/* Level-3 operations on packed blocks. One packed form serves on either side of a product. */
typedef struct ts_packed_kernels {
    size_t (*bytes)(int64_t rows, int64_t columns);
    void (*pack)(const ts_block *a, void *packed);
    /* C <- C - A B^T, where A and B have `depth` columns; `lower` may leave out the upper part. */
    void (*update)(const ts_block *c, const void *a, const void *b, int64_t depth, bool lower);
    /* B <- B L^-T, with bytes(1, B's columns) of scratch, and sums the squares in each of
     * TS_COLUMN_GROUPS runs of its columns. NULL for I16. */
    void (*solve)(const ts_block *b, const void *l, void *scratch, double *squares);
} ts_packed_kernels;

/* Thin right-hand sides are rows of TS_THIN f64 numbers. */
enum { TS_THIN = 8 };

/* The group of a block's column. Groups are compared between tiles, whatever routine measured them,
 * so all cut them alike: at multiples of TS_THIN, which no panel straddles. */
static inline int64_t ts_column_group(int64_t column, int64_t columns)
{
    return column / TS_THIN * TS_THIN * TS_COLUMN_GROUPS / columns;
}

/* Correlation as polynomials in the squared distance s. A piece is chosen by s's exponent and top
 * mantissa bits, and the other bits give its variable, in [-1/2, 1/2). */
enum { TS_PIECE_TERMS = 8 };
typedef struct ts_correlation_table {
    double *pieces; /* the first is 1, for all smaller s, and the last is 0, for all larger */
    int64_t first, count;
    int piece_bits; /* 2^piece_bits pieces an octave */
} ts_correlation_table;

/* Coordinates by axis. Each axis may be read up to a multiple of TS_THIN past any site. */
enum { TS_MOST_AXES = 6 };
typedef struct ts_points {
    const double *axis[TS_MOST_AXES];
    int dimension;
    const double *weights; /* factors of each point's correlations; may be NULL */
} ts_points;

/* Point i of `a` with point i % TS_THIN of `b`. The count is a multiple of TS_THIN. */
typedef struct ts_pairs {
    ts_points a, b;
    int64_t count;
} ts_pairs;

/* One summand of a covariance. Its tables of space take the squared length of the scaled
 * difference, and go by how many of a pair's points are of the second variable. */
enum { TS_FADING = 3, TS_SPREADING, TS_SUMMAND_TABLES };
typedef struct ts_summand_tables {
    int axes, time, variable; /* the axes that are scaled, and the numbers of two others, or 0 */
    double scales[4];
    double
        turns[2]; /* what the second axis adds to the scaled first, and the first to the second */
    double amplitudes[3];
    bool shares_table; /* the first serves both variables */
    /* With a time, two more take its squared lag: factors of the result, and of the length. */
    ts_correlation_table tables[TS_SUMMAND_TABLES];
} ts_summand_tables;

typedef struct ts_kernel_set {
    const char *name;
    ts_packed_kernels packed[TS_ARITHMETICS];
    bool i16_is_faster;                          /* than f32 */
    const struct ts_dense_kernels *const *dense; /* by type */

    void (*convert)(const ts_block *from, const ts_block *to); /* one of the two is f64 */

    /* Y <- Y + sign op(A) X, and X <- op(L)^-1 X for a lower triangle. A and L are f64. */
    void (*thin_product)(const ts_block *a, bool transpose, double sign, const double *x,
                         double *y);
    void (*thin_solve)(const ts_block *l, bool transpose, double *x);

    /* out_ij <- the correlation of a_i and b_j. Writes whole multiples of TS_THIN rows. */
    void (*correlate)(const ts_correlation_table *table, const ts_points *a, const ts_points *b,
                      const ts_block *out);

    /* Adds the summand's value for each pair. */
    void (*add_summand)(const ts_summand_tables *summand, const ts_pairs *pairs, double *out);

    /* On TS_THIN sets of `size` sites at once, whose numbers lie side by side: the lower triangles
     * of their correlations, packed by rows; their Cholesky factors, in place; and what site
     * size - 1 of each adds to the layout's sums. */
    void (*correlate_sets)(const ts_correlation_table *table, const ts_points *members,
                           int64_t size, double *out);
    void (*factor_sets)(int64_t size, double *work);
    void (*condition)(const ts_conditioning *layout, double *work, int64_t size);
} ts_kernel_set;
#endif
