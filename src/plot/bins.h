/* Data summed up by cells. Cell i holds the values from edge i to below edge i + 1, and the last
 * cell holds its upper edge too. */
#ifndef TS_PLOT_BINS_H
#define TS_PLOT_BINS_H
#include "base/error.h"
#include "plot/scale.h"

typedef struct ts_edges {
    const double *at; /* cells + 1 values, ascending */
    int64_t cells;
} ts_edges;

/* A value for each cell, with x varying fastest. NaN marks a blank. */
typedef struct ts_field {
    ts_edges x, y;
    double *values;
} ts_field;

typedef struct ts_extent {
    double low, high; /* of the values that have a place; low > high if none has */
    int64_t unplaced; /* those that have none, though they are not missing */
} ts_extent;

ts_extent ts_extent_of(const double *values, int64_t count, bool log);

void ts_count_by_cell(const double *values, int64_t count, ts_edges edges, double *counts);

/* Sets each cell to the mean of the points in it. */
ts_status ts_field_gather(const ts_field *field, const double *x, const double *y,
                          const double *values, int64_t count, ts_error *err);

/* Gives each blank cell the value of the nearest filled one, if that is within about the typical
 * distance between filled cells. */
ts_status ts_field_spread(const ts_field *field, ts_error *err);

/* A level for each pixel, row by row: 0 for a blank, else 1 to 255 along the scale of colours. A
 * pixel that covers several cells takes their mean. */
ts_status ts_field_shade(const ts_field *field, const ts_view *view, const ts_scale *colours,
                         uint8_t *levels, ts_error *err);
#endif
