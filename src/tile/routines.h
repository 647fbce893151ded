/* Task bodies on tiles. Each comment lists the task's uses in order. */
#ifndef TS_ROUTINES_H
#define TS_ROUTINES_H
#include "tile/walk.h"

/* A: A <- L, where A = L L^T, with zeros above. The task's row is A's first in the whole matrix. */
ts_task_body ts_tile_factor;

/* L, B: B <- B L^-T, and sets B's reach. */
ts_task_body ts_tile_solve;

/* A, B, C: C <- C - A B^T. With two uses, B is A. */
ts_task_body ts_tile_update;

/* What those three share with their bodies for devices. The fastest arithmetic at hand is
 * TS_IN_I16, TS_IN_F16 or TS_IN_F32. Entries are multiplied by TS_F16_SCALE before they are rounded
 * to f16. */
enum { TS_F16_SCALE = 1 << 12 };
ts_arithmetic ts_choose_arithmetic(const ts_tile *a, const ts_tile *b, const ts_tile *c,
                                   ts_arithmetic fastest);
bool ts_is_negligible(double size, const ts_tile *c); /* an update of this weighted norm */
void ts_set_reach(ts_tile *b, const double *squares); /* of its groups of columns */
ts_status ts_bad_pivot(int64_t row, ts_error *err);

/* Fills every tile of a from the source. */
void ts_submit_fill(ts_graph *graph, const ts_matrix *a, const ts_source *source);

/* The lower Cholesky factor of a block, in place. Returns the first row whose pivot is not
 * positive, or -1. */
int64_t ts_factor_block(const ts_block *a);

/* A worker's f64 block with room for a whole multiple of TS_THIN rows; no data without memory. */
ts_block ts_scratch_block(ts_worker *worker, int64_t rows, int64_t columns, ts_error *err);

/* `a` itself if it is f64, else a copy in the worker's scratch; no data without memory. */
ts_block ts_widen(ts_worker *worker, const ts_block *a, ts_error *err);
#endif
