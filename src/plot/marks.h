/* Lines and points of any number, reduced to what a view can show. */
#ifndef TS_PLOT_MARKS_H
#define TS_PLOT_MARKS_H
#include "base/error.h"
#include "plot/scale.h"

typedef struct ts_point {
    double x, y;
} ts_point;

typedef struct ts_series {
    const double *x, *y;
    int64_t count;
    bool joined; /* a line, broken at each point that has no place */
} ts_series;

/* Writes the visible points, or the corners of the visible line with a NaN point before each piece.
 * Of a run of corners in one column of pixels, only the ends and the extremes stay. Returns their
 * number, or -1 if they exceed the capacity. */
int64_t ts_series_trace(const ts_series *series, const ts_view *view, ts_point *out,
                        int64_t capacity);

/* Writes each pixel's cover, 0 to 255 and row by row, by a round pen of the given radius that hides
 * the share `opacity` of what lies under it. A radius of 0 marks single pixels. */
ts_status ts_series_stencil(const ts_series *series, const ts_view *view, double radius,
                            double opacity, uint8_t *cover, ts_error *err);
#endif
