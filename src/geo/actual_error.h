/* The mean square error that a model's kriging has if the field follows another covariance. */
#ifndef TS_ACTUAL_ERROR_H
#define TS_ACTUAL_ERROR_H
#include "geo/method.h"

typedef struct ts_truth {
    const ts_model *model; /* of the same rows, with a mean that the other's trend can express */
    ts_parameters parameters;
} ts_truth;

/* Stores the errors, for the noise-free field, in the targets' variances. They are exact for the
 * weights that the method finds, and cost about n^2 for each target. Collective. */
ts_status ts_model_actual_errors(const ts_model *model, const ts_parameters *parameters,
                                 const ts_accuracy *accuracy, const ts_truth *truth,
                                 const ts_targets *targets, ts_report *report, ts_error *err);
#endif
