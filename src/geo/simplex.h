#ifndef TS_SIMPLEX_H
#define TS_SIMPLEX_H
#include "geo/newton.h"

/* Improves *best by Nelder and Mead's method, which needs no smoothness and steps around points
 * that have no value. `step` is the first simplex's edge; it stops when values agree to `spread`.
 */
ts_status ts_simplex_maximise(const ts_problem *problem, ts_sample *best, double step,
                              double spread, ts_error *err);
#endif
