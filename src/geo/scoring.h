/* Fisher's scoring within bounds: Newton's method on an exact gradient and the expected
 * information, which the latest steps correct toward the observed one. */
#ifndef TS_SCORING_H
#define TS_SCORING_H
#include "geo/newton.h"

typedef struct ts_slopes {
    double gradient[TS_MOST_VARIABLES];
    double information[TS_MOST_VARIABLES][TS_MOST_VARIABLES];
    double outputs[TS_OUTPUTS][TS_MOST_VARIABLES]; /* the gradient of each */
} ts_slopes;

/* The problem's objective, with its slopes where it has a value. */
typedef ts_status ts_scorer(void *context, ts_sample *sample, ts_slopes *slopes, ts_error *err);

/* Starts from newton->best.x, and leaves the expected information. */
ts_status ts_scoring_maximise(const ts_problem *problem, ts_scorer *score, ts_newton *newton,
                              ts_error *err);
#endif
