/* The tables of one summand of a field. */
#ifndef TS_SUMMAND_H
#define TS_SUMMAND_H
#include "geo/field.h"

/* Sets a summand's scales and amplitudes, for a field whose shape and total are set. */
void ts_summand_scale(ts_field *field, int which);

/* Of a scaled summand: the lags that its tables of space must cover. */
ts_lags ts_summand_lags(const ts_field *field, int which, const ts_reach *reach);

/* Makes those of its tables that are not as wanted. */
ts_status ts_summand_tabulate(ts_field *field, int which, const ts_reach *reach, ts_error *err);

/* A table of a family's correlation in space. A powered exponential's smoothness is its power. */
ts_status ts_tabulate_family(ts_family family, const ts_correlation *correlation, ts_lags lags,
                             ts_correlation_table *table, ts_error *err);
#endif
