/* What is left of the columns in each fold of sites, after simple kriging from all the others.
 *
 * With Q = A^-1 and F a fold, that is Q_FF^-1 (Q columns)_F, and its covariance is Q_FF^-1. */
#ifndef TS_FOLDS_H
#define TS_FOLDS_H
#include "geo/method.h"

typedef struct ts_folds {
    int64_t count, largest;
    int64_t *of;     /* by site; -1 for one that is never left out */
    int64_t *starts; /* fold f has sites[starts[f]] to before the next's, in rising order */
    int64_t *sites;

    double *solved;    /* Q columns */
    double *left;      /* as many columns */
    double *variances; /* by site */
} ts_folds;

/* For labels by row, from 0 to below n, or negative for none. Release *out after a failure too. */
ts_status ts_folds_init(ts_folds *folds, const ts_model *model, const double *labels,
                        ts_error *err);
void ts_folds_release(ts_folds *folds);

/* Sets the last three, by the engine's method. Collective. */
ts_status ts_folds_leave_out(ts_folds *folds, ts_engine *engine, const ts_shape *shape,
                             ts_error *err);
#endif
