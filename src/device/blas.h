/* Dense linear algebra on a device, queued on a stream. Matrices are column-major, letters mean
 * what they do in BLAS, and the types are f64, f32, c128 and c64 unless a routine says more. A real
 * type ignores the imaginary part of a scalar. Where beta is 0, C is not read. */
#ifndef TS_DEVICE_BLAS_H
#define TS_DEVICE_BLAS_H
#include "base/dtype.h"
#include "device/device.h"

typedef struct ts_device_matrix {
    ts_place place;  /* of the first element */
    int64_t leading; /* in elements */
} ts_device_matrix;

/* C <- alpha op(A) op(B) + beta C, where C is m by n. A and B may also be f16 or bf16: then C and
 * the sums are f32. Tensor cores want leading dimensions that 8 divides. */
typedef struct ts_device_product {
    ts_dtype dtype;  /* of A and B */
    char op_a, op_b; /* 'N', 'T' or 'C' */
    int64_t m, n, k;
    double _Complex alpha, beta;
    ts_device_matrix a, b, c;
} ts_device_product;

ts_status ts_device_gemm(ts_stream *stream, const ts_device_product *product, ts_error *err);

typedef struct ts_device_operands {
    ts_place a, b, c;
} ts_device_operands;

/* The product at each of `count` sets of places, in any buffers, which replace its own. No C may
 * overlap another operand. The list may be freed on return. */
ts_status ts_device_gemm_batch(ts_stream *stream, const ts_device_product *product, int64_t count,
                               const ts_device_operands *places, ts_error *err);

/* One triangle of C <- alpha op(A) op(A)^H + beta C, where op(A) is n by k: syrk, or herk. */
typedef struct ts_device_rank_update {
    ts_dtype dtype;
    char uplo, op; /* 'L' or 'U'; 'N' or 'C' ('T' too for a real type) */
    int64_t n, k;
    double alpha, beta;
    ts_device_matrix a, c;
} ts_device_rank_update;

ts_status ts_device_syrk(ts_stream *stream, const ts_device_rank_update *update, ts_error *err);

/* A is triangular, and B, which is m by n, is overwritten. */
typedef struct ts_device_triangular {
    ts_dtype dtype;
    char side, uplo, op, diagonal; /* 'L' or 'R'; 'L' or 'U'; 'N', 'T' or 'C'; 'N' or 'U' */
    int64_t m, n;
    double _Complex alpha;
    ts_device_matrix a, b;
} ts_device_triangular;

/* B <- alpha op(A)^-1 B, or alpha B op(A)^-1. */
ts_status ts_device_trsm(ts_stream *stream, const ts_device_triangular *solve, ts_error *err);

/* B <- alpha op(A) B, or alpha B op(A). */
ts_status ts_device_trmm(ts_stream *stream, const ts_device_triangular *product, ts_error *err);

/* A = L L^H in the lower triangle; the upper is left alone. The int32_t at `info` becomes 0, or the
 * order of the first minor that is not positive definite. */
ts_status ts_device_potrf(ts_stream *stream, ts_dtype dtype, int64_t n, ts_device_matrix a,
                          ts_place info, ts_error *err);
#endif
