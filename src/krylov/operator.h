/* What a solver knows of a matrix or a preconditioner. */
#ifndef TS_KRYLOV_OPERATOR_H
#define TS_KRYLOV_OPERATOR_H
#include "krylov/space.h"

/* x and y are two vectors of one space and one type, which changes from call to call: f64 or c128
 * for true residuals, else the working type. A real operator may get complex vectors. It writes all
 * of y, and x's halos may be stale. On a distributed space it fails on every rank or on none. */
typedef struct ts_linear_map {
    void *self;
    ts_status (*apply)(void *self, const ts_vector *x, const ts_vector *y, ts_error *err);

    /* Optional, and used only on the host: also gives this rank's share of sum conj(x) y, with the
     * same bits on any number of threads. */
    ts_status (*apply_dot)(void *self, const ts_vector *x, const ts_vector *y,
                           double complex *share, ts_error *err);

    /* Optional: writes the diagonal into an f64 or c128 vector. */
    ts_status (*diagonal)(void *self, const ts_vector *out, ts_error *err);

    int64_t order;     /* the elements of a vector; -1 for any number */
    bool is_complex;   /* it makes the solve complex */
    bool takes_halves; /* f16 and bf16; without it, a solve starts from f32 */
    bool varies;       /* a user's code, or not quite one linear map; GMRES keeps its results */
} ts_linear_map;
#endif
