/* The loops that choose cells of a grid by their coordinates and turn them into rows. Arrays here
 * are contiguous, and f64 unless they are masks. */
#ifndef TS_CELLS_H
#define TS_CELLS_H
#include "array/array.h"

/* 1 if the values rise throughout, -1 if they fall, else 0. */
int ts_cells_direction(const ts_array *values);

void ts_cells_shift(const ts_array *values, double amount);

/* Sets the mask where a value is not NaN. */
void ts_cells_mark_present(const ts_array *mask, const ts_array *values);

/* Clears the mask where a value lies outside the range. With a period, such a value is first moved
 * by whole periods to just above range[0]. */
void ts_cells_keep_within(const ts_array *mask, const ts_array *values, const double range[2],
                          double period);

/* Turns any view into one of the given shape, in which its axis k is axes[k] and the other axes
 * repeat it. False if the extents disagree. */
bool ts_cells_spread(ts_array *view, const int64_t *axes, int rank, const int64_t *shape);
#endif
