/* BLAS on blocks of any size, on the calling thread. The arithmetic is that of the block that is
 * written, which is f64, f32, c128 or c64. A block that is only read may have any floating-point
 * type, but is complex only if the written one is. None of these can fail, or needs a library. */
#ifndef TS_BLAS_H
#define TS_BLAS_H
#include "kernels/dense_set.h"

/* Whether a solve finds its unknowns from the first to the last. */
static inline bool ts_triangle_runs_forward(ts_triangle how)
{
    return (how.upper == (how.op == TS_PLAIN)) == how.right;
}

/* |re| + |im|, as LAPACK measures a pivot. */
static inline double ts_size_of(ts_number x)
{
    return __builtin_fabs(__real__ x) + __builtin_fabs(__imag__ x);
}

/* The part of A that is this part of op(A). */
static inline ts_block ts_part_of(ts_op op, const ts_block *a, int64_t row, int64_t column,
                                  int64_t rows, int64_t columns)
{
    return op ? ts_block_part(a, column, row, columns, rows)
              : ts_block_part(a, row, column, rows, columns);
}

/* C <- alpha op(A) op(B) + beta C. With beta 0, C is not read. */
void ts_gemm(ts_op op_a, ts_op op_b, ts_number alpha, const ts_block *a, const ts_block *b,
             ts_number beta, const ts_block *c);

/* The same for one part of C alone. */
void ts_gemm_part(ts_part part, ts_op op_a, ts_op op_b, ts_number alpha, const ts_block *a,
                  const ts_block *b, ts_number beta, const ts_block *c);

/* A part of C <- alpha op(A) op(A)^H + beta C, where op is TS_PLAIN or TS_ADJOINT. */
void ts_herk(ts_part part, ts_op op, double alpha, const ts_block *a, double beta,
             const ts_block *c);

/* B <- alpha op(A)^-1 B, or alpha B op(A)^-1. */
void ts_trsm(ts_triangle how, ts_number alpha, const ts_block *a, const ts_block *b);

/* B <- alpha op(A) B, or alpha B op(A). */
void ts_trmm(ts_triangle how, ts_number alpha, const ts_block *a, const ts_block *b);

/* The same into C, which is not B. */
void ts_trmm_into(ts_triangle how, ts_number alpha, const ts_block *a, const ts_block *b,
                  const ts_block *c);

/* P A = L U in place, with partial pivoting: row i was swapped with row pivots[i], counting from 0,
 * for each i below the smaller extent. A pivot may be zero. */
void ts_getrf(const ts_block *a, int64_t *pivots);

/* Swaps row i with row pivots[i], for each i in turn from `first` to before `end`. */
void ts_swap_rows(const ts_block *a, const int64_t *pivots, int64_t first, int64_t end);

/* The lower triangle <- L, where A = L L^H. Returns the first row whose pivot is not positive and
 * finite, or -1. */
int64_t ts_potrf(const ts_block *a);

/* For operands that several products share. The left one is op(A), of `across` rows. The right one
 * is packed only if it is transposed, and then has `across` rows itself. All have C's type. */
size_t ts_packed_bytes(ts_dtype dtype, bool right, int64_t across, int64_t depth);
void ts_pack_left(ts_op op, const ts_block *a, void *packed);
void ts_pack_right(const ts_block *b, void *packed);

typedef struct ts_gemm_plan {
    ts_op op_a, op_b;
    ts_number alpha, beta;
    ts_part part;
    bool absolute_a; /* A's real and imaginary parts lose their signs; not for packed operands */
} ts_gemm_plan;

void ts_gemm_as(const ts_gemm_plan *plan, const ts_block *a, const ts_block *b, const ts_block *c);

void ts_gemm_packed(const ts_gemm_plan *plan, const void *a, const ts_block *b,
                    const void *packed_b, const ts_block *c);

/* B <- op(A), between any floating-point types. They do not overlap. */
void ts_block_copy(ts_op op, const ts_block *a, const ts_block *b);

/* A part of B <- that part of A, which has B's shape. */
void ts_block_copy_part(ts_part part, const ts_block *a, const ts_block *b);

/* Sets a part's entries off the diagonal, and on it. */
void ts_block_set(ts_part part, ts_number off_diagonal, ts_number diagonal, const ts_block *a);

/* Sets the entries strictly outside a part to zero. */
void ts_block_keep(ts_part part, const ts_block *a);

/* A <- alpha A, and B <- B + alpha A. */
void ts_block_scale(ts_number alpha, const ts_block *a);
void ts_block_add(ts_number alpha, const ts_block *a, const ts_block *b);

/* The largest magnitude of any real or imaginary part; NaN if one is. */
double ts_block_largest(const ts_block *a);

ts_number ts_block_get_any(const ts_block *a, int64_t row, int64_t column); /* for the next */

static inline ts_number ts_block_get(const ts_block *a, int64_t row, int64_t column)
{
    const int64_t at = row + column * a->leading;
    switch (a->dtype) {
    case TS_F64: return ((const double *)a->data)[at];
    case TS_F32: return ((const float *)a->data)[at];
    case TS_C128: return ((const ts_number *)a->data)[at];
    case TS_C64: return ((const float _Complex *)a->data)[at];
    default: return ts_block_get_any(a, row, column);
    }
}

void ts_block_put(const ts_block *a, int64_t row, int64_t column, ts_number value);
#endif
