/* Universal kriging of each fold of the observations from the others, with one factorization. */
#ifndef TS_CROSS_VALIDATION_H
#define TS_CROSS_VALIDATION_H
#include "geo/method.h"

typedef struct ts_validation {
    const double *folds; /* by row: a label from 0 to below n, or -1 for a row that gets NaN */
    double *means, *variances, *noises; /* by row; the noises are without the known ones */
} ts_validation;

/* Collective. If the trend cannot be estimated without some fold, the status is TS_INVALID and
 * *indispensable is a row of that fold. */
ts_status ts_model_cross_validate(const ts_model *model, const ts_parameters *parameters,
                                  const ts_accuracy *accuracy, const ts_validation *validation,
                                  ts_report *report, int64_t *indispensable, ts_error *err);
#endif
