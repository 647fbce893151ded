/* Universal kriging with a tile factor. */
#ifndef TS_PREDICT_H
#define TS_PREDICT_H
#include "geo/exact.h"

/* Takes the targets a few tiles at a time, so its memory does not grow with their number. */
ts_status ts_exact_predict(ts_engine *engine, const ts_shape *shape, const ts_targets *targets,
                           ts_error *err);

/* Factors A closely enough for kriging. Leaves A^-1 columns in the audit's solution, and the
 * trend's estimates to match. */
ts_status ts_exact_solve(ts_exact *exact, const ts_shape *shape, bool for_variances, ts_error *err);
#endif
