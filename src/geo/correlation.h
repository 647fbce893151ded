/* Isotropic correlation functions, tabulated to within about one unit of f64's rounding. */
#ifndef TS_CORRELATION_H
#define TS_CORRELATION_H
#include "base/error.h"
#include "tile/matrix.h"

typedef struct ts_correlation {
    double range;
    double smoothness; /* Matérn's; infinity stands for exp(-(d/range)^2) */
    double amplitude;  /* the value at distance zero */
} ts_correlation;

/* Covers zero and the squared distances from least to most, and frees what the table held. */
ts_status ts_tabulate(const ts_correlation *correlation, double least, double most,
                      ts_correlation_table *table, ts_error *err);
void ts_table_release(ts_correlation_table *table); /* accepts a zeroed one */

double ts_table_value(const ts_correlation_table *table, double squared);

/* The same for any smooth function of the squared distance and a few numbers. */
typedef double ts_profile(double squared, const double *numbers);
ts_status ts_tabulate_profile(ts_profile *profile, const double *numbers, double least, double most,
                              ts_correlation_table *table, ts_error *err);

/* What a table was made for, so that it can be kept. */
typedef struct ts_coverage {
    double numbers[2], least, most;
} ts_coverage;
#endif
