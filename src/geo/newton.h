/* Maximises a costly, slightly noisy log-likelihood of a few variables within bounds, by Newton's
 * method in a trust region, and leaves the observed information.
 *
 * Differences are taken along the principal axes of the last Hessian, over a fraction of a standard
 * error, which keeps both noise and truncation small on a narrow ridge. */
#ifndef TS_NEWTON_H
#define TS_NEWTON_H
#include <stdbool.h>

#include "base/error.h"

enum { TS_MOST_VARIABLES = 24, TS_OUTPUTS = 24 };

typedef struct ts_sample {
    double x[TS_MOST_VARIABLES];
    double value;               /* -infinity where it cannot be had */
    double noise;               /* a bound on its error */
    double outputs[TS_OUTPUTS]; /* smooth functions of x whose variances are wanted */
} ts_sample;

/* Fills in all but x, which may lie a little outside the bounds. */
typedef ts_status ts_objective(void *context, ts_sample *sample, ts_error *err);

typedef struct ts_problem {
    ts_objective *objective;
    void *context;
    int count;
    double lower[TS_MOST_VARIABLES], upper[TS_MOST_VARIABLES];
} ts_problem;

typedef enum ts_outcome {
    TS_CONVERGED,
    TS_BLOCKED, /* by points that cannot be evaluated */
    TS_STALLED
} ts_outcome;

typedef struct ts_newton {
    ts_sample best;
    double information[TS_MOST_VARIABLES][TS_MOST_VARIABLES]; /* minus the Hessian */
    bool informed; /* whether that is a fair guess on entry; if not, it is ignored */
    ts_outcome outcome;
    bool held[TS_MOST_VARIABLES]; /* at a bound */
    double variances[TS_OUTPUTS]; /* NaN at a saddle, or for one that a flat axis moves */
} ts_newton;

/* Starts from newton->best, which has a finite value. */
ts_status ts_newton_maximise(const ts_problem *problem, ts_newton *newton, ts_error *err);

/* The step from newton->best, of at most `radius` in each variable that is not held, and the gain
 * that the information predicts for it. */
double ts_newton_propose(const ts_problem *problem, ts_newton *newton, const double *gradient,
                         double radius, ts_sample *next);

/* Of a function of the variables that has this gradient. */
double ts_newton_variance(const ts_problem *problem, ts_newton *newton, const double *gradient);
#endif
