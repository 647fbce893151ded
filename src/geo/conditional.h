/* Draws of a field at targets, given the observations. Their mean and variance are those of
 * universal kriging, so they include the trend's uncertainty. */
#ifndef TS_CONDITIONAL_H
#define TS_CONDITIONAL_H
#include "geo/method.h"

typedef struct ts_draws {
    ts_coordinates coordinates;
    const ts_column *covariates; /* as the model's */
    bool noisy;                  /* they are of new observations */
    const double *known_noise;   /* beside the nugget; may be NULL */
    uint64_t seed;
    int64_t count;
    double *values; /* a column for each draw; the first do not depend on the count */
} ts_draws;

/* Collective. */
ts_status ts_model_draw(const ts_model *model, const ts_parameters *parameters,
                        const ts_accuracy *accuracy, const ts_draws *draws, ts_report *report,
                        ts_error *err);
#endif
