/* Vecchia's approximate likelihood, in O(n): the sites are taken in a random order, and each is
 * conditioned on its nearest predecessors only. A fit uses it to find where to start. */
#ifndef TS_VECCHIA_H
#define TS_VECCHIA_H
#include "geo/field.h"

typedef struct ts_vecchia {
    const ts_model *model;
    ts_conditioning job;
    int32_t *sets;
    double *variances, *innovations; /* the innovations by batch, column and site */
    ts_field field;
    bool restricted;
    double typical_variance; /* of the smaller conditional ones, in the last evaluation */
} ts_vecchia;

ts_status ts_vecchia_init(ts_vecchia *v, const ts_model *model, bool restricted, ts_error *err);
void ts_vecchia_release(ts_vecchia *v); /* accepts a zeroed one */

/* out->error is that of rounding, and leaves out the approximation's. */
ts_status ts_vecchia_evaluate(ts_vecchia *v, const ts_shape *shape, ts_likelihood *out,
                              ts_error *err);
#endif
