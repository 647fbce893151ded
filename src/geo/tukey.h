/* Tukey's g-and-h transformation of a standard normal z: (exp(g z) - 1) / g exp(h z^2 / 2). */
#ifndef TS_TUKEY_H
#define TS_TUKEY_H
#include "geo/covariance.h"

/* A value is location + deviation times the transformation. */
typedef struct ts_tukey {
    double location, deviation, g, h;
} ts_tukey;

/* For a shape whose variance is known. The deviation is the field's with its nugget. */
ts_tukey ts_tukey_of(const ts_covariance *covariance, const ts_shape *shape, double total);

double ts_tukey_value(const ts_tukey *t, double z);

/* The z of a value, or NaN if it has none. Sets the logarithm of the transformation's slope. */
double ts_tukey_invert(const ts_tukey *t, double value, double *log_slope);

typedef struct ts_moments {
    double mean, variance;
} ts_moments;

/* Those of the value, given those of a normal z. Heavy tails make them infinite. */
ts_moments ts_tukey_moments(const ts_tukey *t, ts_moments z);
#endif
