#include "linalg/inverse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"
#include "linalg/cholesky.h"
#include "tile/device.h"
#include "tile/routines.h"
#include "tile/tasks.h"

static const char WHAT[] = "the rows of the inverse";

/* Updates this small are far below f64's rounding. */
static const double NEGLIGIBLE_UPDATE = 1e-30;

/* A tile, and a part of `squares`. */
static ts_status add_row_squares(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_block v = ts_widen(worker, ts_task_block(task, 0), err);
    double *sums = ((const ts_thin_part *)ts_task_data(task, 1))->data;
    if (!v.data) return TS_NO_MEMORY;
    for (int64_t top = 0; top < v.rows; top += TS_LARGEST_DEFAULT_ORDER) {
        double held[TS_LARGEST_DEFAULT_ORDER] = {0};
        const int64_t rows = ts_min(TS_LARGEST_DEFAULT_ORDER, v.rows - top);
        for (int64_t j = 0; j < v.columns; j++) {
            const double *column = ts_block_at(&v, top, j);
#pragma omp simd
            for (int64_t i = 0; i < rows; i++) held[i] += column[i] * column[i];
        }
        for (int64_t i = 0; i < rows; i++) sums[(top + i) * TS_THIN] += held[i];
    }
    return TS_OK;
}

void ts_submit_row_squares(ts_graph *graph, const ts_matrix *b, const ts_thin *squares)
{
    for (ts_walk w = ts_tiles(b); ts_next(&w);)
        ts_submit(graph,
                  (ts_task){add_row_squares, 2 * w.j + 1,
                            TS_USES(ts_read(b, w.i, w.j), ts_thin_use(squares, w.i, TS_READ_WRITE)),
                            .kind = "row squares", .on_device = &ts_device_row_squares,
                            .home = ts_tile_home(b, w.i, w.j)});
}

int64_t ts_inverse_batch(const ts_matrix *l)
{
    return l->order * l->grid.rows * 6;
}

/* Rows of the identity, and then of L^-T. */
typedef struct inverse_rows {
    ts_source identity;
    const ts_matrix *l;
    ts_selection selection; /* without a list, the rows run from `first` */
    int64_t first;
    ts_window window; /* outside its columns the rows are zero */
    ts_matrix b;
    int64_t *starts;
    ts_thin squares;
    const ts_matrix *part;
} inverse_rows;

static int64_t row_at(const inverse_rows *r, int64_t i)
{
    return r->selection.rows ? r->selection.rows[i] : r->first + i;
}

static void fill_zeros(const ts_source *source, int64_t row, int64_t column, const ts_block *out)
{
    (void)source, (void)row, (void)column;
    for (int64_t j = 0; j < out->columns; j++)
        memset(ts_block_at(out, 0, j), 0, (size_t)out->rows * sizeof(double));
}

static void fill_identity(const ts_source *source, int64_t row, int64_t column, const ts_block *out)
{
    const inverse_rows *r = (const inverse_rows *)source;
    fill_zeros(source, row, column, out);
    column += r->window.first;
    if (row_at(r, row) >= column + out->columns || row_at(r, row + out->rows - 1) < column) return;
    for (int64_t i = 0; i < out->rows; i++) {
        const int64_t j = row_at(r, row + i) - column;
        if (j >= 0 && j < out->columns) *(double *)ts_block_at(out, i, j) = 1;
    }
}

static ts_status place(const ts_matrix *l, int64_t rows, int64_t columns, bool lower,
                       ts_dtype dtype, ts_matrix *out, ts_error *err)
{
    ts_status status = TS_OK;
    if (out->rows != rows || out->columns != columns) {
        ts_matrix_release(out);
        status = ts_matrix_init_on_ranks(out, rows, columns, l->order, lower,
                                         &(ts_distribution){.grid = l->grid}, err);
    }
    if (status) return status;
    for (ts_walk w = ts_tiles(out); ts_next(&w);) {
        w.tile->block.dtype = dtype;
        w.tile->allowance = NEGLIGIBLE_UPDATE;
    }
    ts_matrix_keep_on_devices(out, NULL, NULL);
    return ts_matrix_place(out, WHAT, err);
}

static ts_status prepare_rows(inverse_rows *r, ts_dtype dtype, ts_error *err)
{
    const ts_matrix *l = r->l;
    const int64_t count = r->selection.count;
    const int64_t end = ts_band_end(l, row_at(r, count - 1) / l->order) * l->order;
    r->window = ts_factor_window(l, row_at(r, 0), end - 1);
    const ts_status status = place(l, count, r->window.l.rows, false, dtype, &r->b, err);
    if (status) return status;
    free(r->starts);
    r->starts = ts_allocate(r->b.tile_rows, sizeof *r->starts, WHAT, err);
    for (int64_t i = 0; r->starts && i < r->b.tile_rows; i++)
        r->starts[i] = (row_at(r, i * l->order) - r->window.first) / l->order;
    return ts_agree(r->starts ? TS_OK : TS_NO_MEMORY, err);
}

static void submit_rows(ts_graph *graph, const inverse_rows *r)
{
    ts_submit_fill(graph, &r->b, &r->identity);
    ts_submit_solve_right(graph, &r->window.l, &r->b, r->starts);
}

static void diagonal_loop(ts_graph *graph, void *context)
{
    const inverse_rows *r = context;
    submit_rows(graph, r);
    ts_submit_row_squares(graph, &r->b, &r->squares);
}

ts_status ts_inverse_diagonal(ts_graph *graph, const ts_matrix *l, ts_dtype dtype, double *out,
                              ts_error *err)
{
    inverse_rows r = {{fill_identity, NULL}, .l = l};
    const double n = (double)l->rows, power = l->band ? 1 : 3;
    ts_progress progress;
    ts_progress_begin(&progress, NULL, pow(n, power));
    ts_status status = TS_OK;
    for (; !status && r.first < l->rows; r.first += r.selection.count) {
        const int64_t count = r.selection.count = ts_min(ts_inverse_batch(l), l->rows - r.first);
        const double before = n - (double)r.first, after = before - (double)count;
        progress.nested = pow(before, power) - pow(after, power);
        if (!(status = prepare_rows(&r, dtype, err)) &&
            !(status = ts_agree(ts_thin_init(&r.squares, count, 1, l->order, err), err)))
            status = ts_thin_accumulate(graph, diagonal_loop, &r, &r.b, &r.squares, err);
        for (int64_t i = 0; !status && i < count; i++)
            out[r.first + i] = *ts_thin_at(&r.squares, i, 0);
        ts_thin_release(&r.squares);
    }
    ts_progress_end(&progress);
    ts_matrix_release(&r.b);
    free(r.starts);
    return status;
}

/* The updates leave the part with its sign changed. */
static ts_status keep_groups(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    const ts_selection *s = task->context;
    const ts_block *tile = ts_task_block(task, 0);
    for (int64_t j = 0; j < tile->columns; j++) {
        const int64_t group = s->groups[s->rows[task->column + j]];
        double *column = ts_block_at(tile, 0, j);
        for (int64_t i = 0; i < tile->rows; i++)
            column[i] = s->groups[s->rows[task->row + i]] == group ? -column[i] : 0;
    }
    return TS_OK;
}

static void part_loop(ts_graph *graph, void *context)
{
    static const ts_source ZEROS = {fill_zeros, NULL};
    const inverse_rows *r = context;
    const ts_matrix *b = &r->b, *part = r->part;
    submit_rows(graph, r);
    ts_submit_fill(graph, part, &ZEROS);
    for (int64_t k = 0; k < b->tile_columns && !ts_graph_failed(graph); k++) {
        for (ts_walk w = ts_every_tile(part); ts_next(&w);) {
            if (r->starts[w.i] > k) continue;
            const ts_use uses[] = {ts_read(b, w.i, k), ts_read(b, w.j, k),
                                   ts_modify(part, w.i, w.j)};
            const int same = w.i == w.j;
            ts_submit(graph,
                      (ts_task){ts_tile_update, 2 * k + 1, .use_count = 3 - same, uses + same,
                                .kind = "update", .on_device = &ts_device_update});
        }
    }
    for (ts_walk w = ts_tiles(part); ts_next(&w);)
        ts_submit(graph, (ts_task){keep_groups, 0, &r->selection, w.i * b->order, w.j * b->order,
                                   TS_USES(ts_modify(part, w.i, w.j)), .kind = "keep groups"});
    ts_submit_cholesky(graph, part);
}

ts_status ts_factor_inverse_part(ts_graph *graph, const ts_matrix *l, ts_dtype dtype,
                                 const ts_selection *selection, ts_matrix *out, ts_error *err)
{
    inverse_rows r = {{fill_identity, NULL}, l, *selection, .part = out};
    ts_status status;
    if (!(status = prepare_rows(&r, dtype, err)) &&
        !(status = place(l, selection->count, selection->count, true, TS_F64, out, err)))
        status = ts_graph_run(graph, part_loop, &r, err);
    ts_matrix_release(&r.b);
    free(r.starts);
    return status;
}
