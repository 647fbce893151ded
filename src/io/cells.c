#include "io/cells.h"

#include <math.h>

int ts_cells_direction(const ts_array *values)
{
    const double *x = ts_array_acquire(values, TS_READ);
    const int64_t count = ts_array_count(values);
    bool rises = !count || isfinite(x[0]), falls = rises;
    for (int64_t i = 1; i < count; i++) {
        rises &= x[i] >= x[i - 1] && isfinite(x[i]);
        falls &= x[i] <= x[i - 1] && isfinite(x[i]);
    }
    return rises ? 1 : -falls;
}

void ts_cells_shift(const ts_array *values, double amount)
{
    double *x = ts_array_acquire(values, TS_READ_WRITE);
    for (int64_t i = ts_array_count(values); i--;) x[i] += amount;
}

void ts_cells_mark_present(const ts_array *mask, const ts_array *values)
{
    uint8_t *kept = ts_array_acquire(mask, TS_READ_WRITE);
    const double *x = ts_array_acquire(values, TS_READ);
    for (int64_t i = ts_array_count(mask); i--;) kept[i] |= !isnan(x[i]);
}

void ts_cells_keep_within(const ts_array *mask, const ts_array *values, const double range[2],
                          double period)
{
    uint8_t *kept = ts_array_acquire(mask, TS_READ_WRITE);
    double *x = ts_array_acquire(values, TS_READ_WRITE);
    for (int64_t i = ts_array_count(mask); i--;) {
        if (period > 0 && (x[i] < range[0] || x[i] > range[1]))
            x[i] += period * ceil((range[0] - x[i]) / period);
        kept[i] &= x[i] >= range[0] && x[i] <= range[1];
    }
}

bool ts_cells_spread(ts_array *view, const int64_t *axes, int rank, const int64_t *shape)
{
    const ts_array given = *view;
    for (int k = 0; k < given.rank; k++)
        if (axes[k] < 0 || axes[k] >= rank || shape[axes[k]] != given.shape[k]) return false;
    view->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        view->shape[axis] = shape[axis];
        view->strides[axis] = 0;
    }
    for (int k = 0; k < given.rank; k++) view->strides[axes[k]] += given.strides[k];
    return true;
}
