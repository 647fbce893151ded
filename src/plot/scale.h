/* Between data and places in a picture. */
#ifndef TS_PLOT_SCALE_H
#define TS_PLOT_SCALE_H
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* The ends are logarithms on a log scale. `from` exceeds `to` on a reversed one. */
typedef struct ts_scale {
    double from, to;
    bool log;
} ts_scale;

/* A rectangle of pixels, counted from its top left corner; y's `from` lies at the bottom. */
typedef struct ts_view {
    ts_scale x, y;
    int64_t width, height;
} ts_view;

static inline bool ts_has_place(double value, bool log)
{
    return isfinite(value) && (!log || value > 0);
}

/* 0 at `from` and 1 at `to`. Halving keeps the differences finite. */
static inline double ts_scale_fraction(const ts_scale *s, double value)
{
    return ((s->log ? log10(value) : value) / 2 - s->from / 2) / (s->to / 2 - s->from / 2);
}

static inline double ts_scale_value(const ts_scale *s, double fraction)
{
    const double value = s->from * (1 - fraction) + s->to * fraction;
    return s->log ? pow(10, value) : value;
}

/* NaN gives `low`. */
static inline double ts_clamp(double value, double low, double high)
{
    return value > low ? (value < high ? value : high) : low;
}
#endif
