#include "plot/bins.h"

#include <stdlib.h>

#include "base/memory.h"

ts_extent ts_extent_of(const double *values, int64_t count, bool log)
{
    ts_extent extent = {INFINITY, -INFINITY, 0};
    for (int64_t i = 0; i < count; i++) {
        const double value = values[i];
        if (ts_has_place(value, log)) {
            if (value < extent.low) extent.low = value;
            if (value > extent.high) extent.high = value;
        } else if (!isnan(value)) {
            extent.unplaced++;
        }
    }
    return extent;
}

/* -1 outside the edges. */
static int64_t cell_of(ts_edges edges, double value)
{
    if (!(value >= edges.at[0] && value <= edges.at[edges.cells])) return -1;
    int64_t first = 0;
    for (int64_t left = edges.cells; left > 1; left -= left / 2)
        first += edges.at[first + left / 2] <= value ? left / 2 : 0;
    return first;
}

void ts_count_by_cell(const double *values, int64_t count, ts_edges edges, double *counts)
{
    for (int64_t cell = 0; cell < edges.cells; cell++) counts[cell] = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t cell = cell_of(edges, values[i]);
        if (cell >= 0) counts[cell]++;
    }
}

ts_status ts_field_gather(const ts_field *field, const double *x, const double *y,
                          const double *values, int64_t count, ts_error *err)
{
    const int64_t cells = field->x.cells * field->y.cells;
    double *counts = ts_allocate_zeroed(cells, sizeof *counts, "the grid", err), *means;
    if (!counts) return TS_NO_MEMORY;
    means = field->values;
    for (int64_t cell = 0; cell < cells; cell++) means[cell] = NAN;
    for (int64_t k = 0; k < count; k++) {
        const int64_t i = cell_of(field->x, x[k]), j = cell_of(field->y, y[k]);
        if (i < 0 || j < 0 || !isfinite(values[k])) continue;
        const int64_t cell = i + j * field->x.cells;
        const double n = ++counts[cell];
        means[cell] = n == 1 ? values[k] : means[cell] + (values[k] / n - means[cell] / n);
    }
    free(counts);
    return TS_OK;
}

/* `nearest` holds each cell's squared distance from the cell whose value it has. */
static void spread_cell(const ts_field *field, int64_t cell, int64_t reach, int64_t *nearest)
{
    const int64_t nx = field->x.cells, ny = field->y.cells, ci = cell % nx, cj = cell / nx;
    for (int64_t j = cj > reach ? cj - reach : 0; j <= cj + reach && j < ny; j++) {
        for (int64_t i = ci > reach ? ci - reach : 0; i <= ci + reach && i < nx; i++) {
            const int64_t distance = (i - ci) * (i - ci) + (j - cj) * (j - cj);
            if (distance >= nearest[i + j * nx]) continue;
            nearest[i + j * nx] = distance;
            field->values[i + j * nx] = field->values[cell];
        }
    }
}

ts_status ts_field_spread(const ts_field *field, ts_error *err)
{
    const int64_t cells = field->x.cells * field->y.cells;
    int64_t filled = 0;
    for (int64_t cell = 0; cell < cells; cell++) filled += !isnan(field->values[cell]);
    if (!filled) return TS_OK;
    int64_t *nearest = ts_allocate(cells, sizeof *nearest, "the grid", err);
    if (!nearest) return TS_NO_MEMORY;
    /* Among points placed at random, this leaves exp(-1.5^2 pi), or 0.1%, of the cells blank. */
    const int64_t reach = (int64_t)ceil(1.5 * sqrt((double)cells / (double)filled));
    for (int64_t cell = 0; cell < cells; cell++)
        nearest[cell] = isnan(field->values[cell]) ? reach * reach + 1 : 0;
    for (int64_t cell = 0; cell < cells; cell++)
        if (nearest[cell] == 0) spread_cell(field, cell, reach, nearest);
    free(nearest);
    return TS_OK;
}

typedef struct span {
    int64_t first, end;
} span;

static int64_t centres_below(ts_edges edges, double value)
{
    const int64_t cell = cell_of(edges, value);
    if (cell < 0) return value < edges.at[0] ? 0 : edges.cells;
    return cell + (edges.at[cell] / 2 + edges.at[cell + 1] / 2 < value);
}

/* The cells whose centres lie in a pixel, or else the one under the pixel's centre. */
static span cells_in_pixel(ts_edges edges, const ts_scale *scale, double pixel, double pixels)
{
    const int64_t a = centres_below(edges, ts_scale_value(scale, pixel / pixels));
    const int64_t b = centres_below(edges, ts_scale_value(scale, (pixel + 1) / pixels));
    if (a != b) return a < b ? (span){a, b} : (span){b, a};
    const int64_t cell = cell_of(edges, ts_scale_value(scale, (pixel + 0.5) / pixels));
    return cell < 0 ? (span){0, 0} : (span){cell, cell + 1};
}

static uint8_t level_of(const ts_field *field, span x, span y, const ts_scale *colours)
{
    const double cells = (double)((x.end - x.first) * (y.end - y.first)), weight = 0.5 / cells;
    double sum = 0, count = 0; /* weighted, so that it cannot overflow */
    for (int64_t j = y.first; j < y.end; j++) {
        for (int64_t i = x.first; i < x.end; i++) {
            const double value = field->values[i + j * field->x.cells];
            if (!ts_has_place(value, colours->log)) continue;
            sum += weight * value;
            count++;
        }
    }
    if (count == 0) return 0;
    const double fraction = ts_scale_fraction(colours, sum * (2 * cells / count));
    return (uint8_t)(1.5 + 254 * ts_clamp(fraction, 0, 1));
}

ts_status ts_field_shade(const ts_field *field, const ts_view *view, const ts_scale *colours,
                         uint8_t *levels, ts_error *err)
{
    span *columns = ts_allocate(view->width, sizeof *columns, "the picture", err);
    if (!columns) return TS_NO_MEMORY;
    for (int64_t i = 0; i < view->width; i++)
        columns[i] = cells_in_pixel(field->x, &view->x, i, view->width);
    for (int64_t j = 0; j < view->height; j++) {
        const span row = cells_in_pixel(field->y, &view->y, view->height - 1 - j, view->height);
        for (int64_t i = 0; i < view->width; i++)
            levels[i + j * view->width] = level_of(field, columns[i], row, colours);
    }
    free(columns);
    return TS_OK;
}
