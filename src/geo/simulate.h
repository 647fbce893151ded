#ifndef TS_SIMULATE_H
#define TS_SIMULATE_H
#include "geo/method.h"

/* n distinct cells of the smallest square grid on the unit square that has enough, each with a
 * site moved from its centre by up to 0.4 of its side. */
void ts_jittered_grid(int64_t n, uint64_t seed, double *x, double *y);

/* One draw of the field, with zero mean and with its noise, for each row of the model's sites. It
 * is in f64, whatever precision is wanted. */
ts_status ts_model_simulate(const ts_model *model, const ts_parameters *parameters,
                            const ts_accuracy *wanted, uint64_t seed, double *values,
                            ts_error *err);
#endif
