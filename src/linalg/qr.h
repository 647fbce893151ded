/* A = Q R by Householder reflectors. All of this is collective where the work is spread. */
#ifndef TS_QR_H
#define TS_QR_H
#include "linalg/reflectors.h"

/* Of `scale` times the matrix. It must not be moved. */
typedef struct ts_qr {
    ts_tiling tiling;
    ts_dtype dtype;
    int64_t rows, columns;
    double scale;

    ts_matrix a; /* R, and V below it, unless the work is done at once */
    ts_reflectors q;

    ts_dense room; /* holds V, T and R if it is; else R alone, once a solve has gathered it */
    ts_block v, t, r;
} ts_qr;

/* Factors op(a) in the given working type. On failure *out may be released. */
ts_status ts_qr_factor(const ts_dense *a, ts_op op, ts_dtype dtype, const ts_wishes *wishes,
                       ts_qr *out, ts_error *err);
void ts_qr_release(ts_qr *f); /* accepts a zeroed one, and leaves one */

/* R's leading rows, divided by `scale`. */
ts_status ts_qr_r(const ts_qr *f, double scale, ts_outlet out, ts_error *err);

/* The leading part of Q B, Q^H B, B Q or B Q^H. On the left, B may lack rows, which are zero; with
 * no B it is the identity. B is real if Q is. With `scale`, the result is left multiplied by that.
 */
ts_status ts_qr_apply(const ts_qr *f, ts_application how, const ts_dense *b, const char *what,
                      ts_outlet out, double *scale, ts_error *err);
#endif
