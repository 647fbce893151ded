/* Maximum likelihood within bounds: the estimates, and their standard errors. */
#ifndef TS_FIT_H
#define TS_FIT_H
#include "geo/method.h"
#include "geo/space.h"

typedef enum ts_standing {
    TS_ESTIMATED,
    TS_FIXED,
    TS_AT_LOWER_BOUND,
    TS_AT_UPPER_BOUND,
    TS_AT_PRECISION_LIMIT /* a nugget as small as f64 can resolve */
} ts_standing;

typedef struct ts_fit {
    ts_parameters parameters, errors; /* NaN where there is no standard error */
    ts_standing standing[TS_MOST_PARAMETERS];
    double beta[TS_MOST_TERMS], beta_errors[TS_MOST_TERMS];
    double loglik;
    ts_outcome outcome;
    int evaluations, approximate_evaluations;
    int replayed;     /* the exact evaluations that a checkpoint spared */
    ts_report report; /* of the evaluation at the estimates */
} ts_fit;

/* With the path of a checkpoint, goes on from what an earlier run of the same fit left there. */
ts_status ts_model_fit(const ts_model *model, const ts_constraints *constraints,
                       const ts_accuracy *accuracy, const char *checkpoint_path, ts_fit *out,
                       ts_error *err);
#endif
