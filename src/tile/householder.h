/* The tasks of tile QR, each fused down a run of tiles. Their reflectors are Q = I - V T V^H. */
#ifndef TS_HOUSEHOLDER_H
#define TS_HOUSEHOLDER_H
#include "tile/products.h"

/* A task's `row` is a sum of these. */
enum {
    TS_ACROSS = 1,     /* LQ: the tiles lie in a row, and they and the head hold adjoints */
    TS_TRIANGULAR = 2, /* the pivot is an earlier task's R, so its part of V is the identity */
    TS_HAS_HEAD = 4,   /* the pivot's part of V has a tile of its own, as it must if it is not */
    TS_FROM_RIGHT = 8,
    TS_BY_ADJOINT = 16
};

/* GEQRT, or TSQRT if triangular. Modifies the pivot, which becomes R with zeros below; the other
 * tiles, which become their parts of V; T; and the head, if any. */
ts_status ts_factor_panel(const ts_task *task, ts_worker *worker, ts_error *err);

/* UNMQR, or TSMQR. Modifies `column` tiles of C, the pivot's first, and reads T, then V's. */
extern const ts_recipe ts_apply_panel, ts_apply_headless_panel;
#endif
