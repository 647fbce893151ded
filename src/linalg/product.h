/* Matrix products, and products and solves with a triangular matrix. */
#ifndef TS_PRODUCT_H
#define TS_PRODUCT_H
#include "linalg/dense.h"

/* What work costs, in f64 operations, for ts_choose_tiling. */
double ts_dense_cost(ts_dtype working, double multiply_adds, double entries);

/* The tile order that suits the product of m x k by k x n. */
int64_t ts_product_order(int64_t m, int64_t n, int64_t k);

/* The same for a triangle of order n, and this many rows or columns on its other side. */
int64_t ts_sweep_order(int64_t n, int64_t others);

/* Either order, fitted to the type of a result whose shorter side is `extent`. */
int64_t ts_order_in_type(int64_t order, int64_t extent, ts_dtype working);

/* C <- alpha op(A) op(B) + beta C, in the working type of C. The shapes must agree. */
ts_status ts_multiply(const ts_gemm_plan *plan, const ts_dense *a, const ts_dense *b,
                      const ts_dense *c, const ts_tiling *tiling, ts_error *err);

/* B <- op(A)^-1 B and its like, on matrices of one order. A may be `lower`. */
typedef struct ts_sweep {
    ts_triangular_plan diagonal;
    ts_gemm_plan update;
    const ts_matrix *a, *b;
    int64_t first_priority;
} ts_sweep;

ts_sweep ts_plan_sweep(ts_triangle how, bool inverse, const ts_matrix *a, const ts_matrix *b);
void ts_submit_sweep(ts_graph *graph, const ts_sweep *sweep);

/* X <- alpha times that, of B. X may be B. NaN or infinity, in them or in the result, is an error,
 * and so is a zero on the diagonal of a solve. */
ts_status ts_apply_triangle(ts_triangular_plan plan, double alpha, const ts_dense *a,
                            const ts_dense *b, const ts_dense *x, const ts_tiling *tiling,
                            ts_error *err);
#endif
