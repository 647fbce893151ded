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

/* The correlations of `rows` with `columns`. If they are the same sites, the diagonal is 1. */
typedef struct ts_correlation_source {
    ts_source source;
    const ts_correlation_table *table;
    const ts_points *rows, *columns;
} ts_correlation_source;

extern const struct ts_device_source ts_device_correlations;

ts_correlation_source ts_correlations(const ts_correlation_table *table, const ts_points *rows,
                                      const ts_points *columns);
#endif
