/* Correlations on a device. Each batch brings the table and its own sites: they are small beside
 * the tiles, and nothing then has to be kept up to date. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "geo/field.h"
#include "tile/device.h"

static int64_t table_bytes(const ts_correlation_table *table)
{
    return table->count * TS_PIECE_TERMS * (int64_t)sizeof *table->pieces;
}

/* The numbers that describe one block's sites, as the kernel wants them. */
static int64_t numbers_for(const ts_correlation_source *c, int64_t rows, int64_t columns)
{
    return c->rows->dimension * (rows + columns) + 1;
}

static double *append_sites(double *out, const ts_points *points, int64_t first, int64_t count)
{
    for (int axis = 0; axis < points->dimension; axis++, out += count)
        memcpy(out, points->axis[axis] + first, (size_t)count * sizeof *out);
    return out;
}

static ts_blocks send_sites(const ts_correlation_source *c, ts_batch *batch, const ts_blocks *out)
{
    const int64_t each = numbers_for(c, out->rows, out->columns);
    double *numbers = ts_allocate(out->count * each, sizeof(double), "the sites", batch->err);
    for (int t = 0; numbers && t < out->count; t++) {
        const ts_task *task = batch->tasks[t];
        double *next = append_sites(numbers + t * each, c->rows, task->row, out->rows);
        next = append_sites(next, c->columns, task->column, out->columns);
        *next = c->rows == c->columns ? (double)(task->column - task->row) : INFINITY;
    }
    return ts_blocks_sent(batch, numbers, out->count, each);
}

static void fill(const ts_source *source, ts_batch *batch, const ts_blocks *out)
{
    const ts_correlation_source *c = (const ts_correlation_source *)source;
    const ts_blocks sites = send_sites(c, batch, out);
    const int64_t table[] = {
        ts_batch_send(batch, c->field->table.pieces, table_bytes(&c->field->table)).offset,
        c->field->table.first, c->field->table.count, c->field->table.piece_bits,
        c->rows->dimension};
    ts_blocks_launch(
        batch,
        (ts_tile_launch){
            TS_KERNEL_CORRELATE, ts_patches_of(out), 1, {&sites, out}, {TS_VALUE_ARGUMENT(table)}});
}

static int64_t workspace(const ts_source *source, int64_t rows, int64_t columns, int count)
{
    const ts_correlation_source *c = (const ts_correlation_source *)source;
    return table_bytes(&c->field->table) +
           count * numbers_for(c, rows, columns) * (int64_t)sizeof(double);
}

const ts_device_source ts_device_correlations = {fill, workspace};
