/* Universal kriging. */
#ifndef TS_PREDICT_H
#define TS_PREDICT_H
#include "geo/exact.h"

typedef struct ts_targets {
    ts_coordinates coordinates;
    const ts_column *covariates; /* as the model's */
    double *means;
    double *variances; /* of the noise-free field, with the trend's; NULL if not wanted */
} ts_targets;

/* Takes the targets a few tiles at a time, so its memory does not grow with their number. */
ts_status ts_model_predict(const ts_model *model, const ts_parameters *parameters,
                           const ts_accuracy *accuracy, const ts_targets *targets,
                           ts_report *report, ts_error *err);
#endif
