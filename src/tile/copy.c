#include "tile/copy.h"

#include <complex.h>
#include <math.h>

#include "tile/device.h"

enum { STRIP_BYTES = 64 << 10, SIDE = 32 };

void ts_note_fault(ts_findings *findings, const ts_matrix *a, int64_t row, int64_t column)
{
    const int64_t rank = INT64_MAX - (row + column * a->rows);
    for (int64_t seen = findings->fault; seen < rank;)
        if (atomic_compare_exchange_weak(&findings->fault, &seen, rank)) return;
}

void ts_note_largest(ts_findings *findings, double largest)
{
    for (double seen = findings->largest; seen < largest;)
        if (atomic_compare_exchange_weak(&findings->largest, &seen, largest)) return;
}

/* The block starts at (row, column) of the source. */
static void measure(const ts_copy *copy, const ts_block *a, int64_t row, int64_t column)
{
    const double largest = ts_block_largest(a);
    ts_note_largest(copy->findings, largest);
    for (int64_t j = 0; !isfinite(largest) && j < a->columns; j++)
        for (int64_t i = 0; i < a->rows; i++) {
            const ts_number entry = ts_block_get(a, i, j);
            if (isfinite(creal(entry)) && isfinite(cimag(entry))) continue;
            ts_note_fault(copy->findings, copy->from, row + i, column + j);
            return;
        }
}

/* Scaling is in double precision, between reading one type and rounding to the other. */
static __attribute__((noinline)) void copy_scaled(const ts_copy *copy, const ts_block *a,
                                                  const ts_block *b, int64_t row, int64_t column)
{
    _Alignas(64) double room[2 * SIDE * SIDE];
    const bool is_complex = ts_is_complex(b->dtype);
    const int64_t run = copy->op ? SIDE : ts_min(b->rows, SIDE * SIDE), width = SIDE * SIDE / run;
    for (int64_t left = 0; left < b->columns; left += width)
        for (int64_t top = 0; top < b->rows; top += run) {
            const int64_t m = ts_min(run, b->rows - top), n = ts_min(width, b->columns - left);
            const ts_block from = ts_part_of(copy->op, a, top, left, m, n);
            const ts_block to = ts_block_part(b, top, left, m, n);
            const ts_block wide = {room, m, n, m, is_complex ? TS_C128 : TS_F64};
            ts_block_copy(copy->op, &from, &wide);
            const double *by_row = copy->row_scales ? copy->row_scales + row + top : NULL;
            for (int64_t j = 0; by_row && j < n; j++) {
                double *x = ts_block_at(&wide, 0, j);
#pragma omp simd
                for (int64_t i = 0; i < (is_complex ? 0 : m); i++) x[i] *= by_row[i];
                for (int64_t i = 0; is_complex && i < 2 * m; i++) x[i] *= by_row[i / 2];
            }
            for (int64_t j = 0; copy->column_scales && j < n; j++) {
                const ts_block one = ts_block_part(&wide, 0, j, m, 1);
                ts_block_scale(copy->column_scales[column + left + j], &one);
            }
            if (copy->scale != 0) ts_block_scale(copy->scale, &wide);
            ts_block_copy(TS_PLAIN, &wide, &to);
        }
}

/* Rows [top, bottom) of columns [j, j + n) of a piece that starts at the task's row and column. */
static void copy_inside(const ts_task *task, const ts_block *a, const ts_block *b, int64_t top,
                        int64_t bottom, int64_t j, int64_t n)
{
    const ts_copy *copy = task->context;
    if (top >= bottom) return;
    const int64_t row = task->row + top, column = task->column + j;
    const ts_block from = ts_part_of(copy->op, a, top, j, bottom - top, n);
    if (copy->findings) measure(copy, &from, copy->op ? column : row, copy->op ? row : column);
    if (!b) return;
    const ts_block to = ts_block_part(b, top, j, bottom - top, n);
    if (copy->row_scales || copy->column_scales || (copy->scale != 0 && copy->scale != 1))
        copy_scaled(copy, &from, &to, row, column);
    else if (from.data != to.data)
        ts_block_copy(copy->op, &from, &to);
}

static void clear(const ts_block *b, int64_t top, int64_t bottom, int64_t j)
{
    const ts_block part = ts_block_part(b, top, j, bottom - top, 1);
    if (top < bottom) ts_block_set(TS_WHOLE, 0, 0, &part);
}

static int64_t clamp(int64_t x, int64_t most)
{
    return x < 0 ? 0 : ts_min(x, most);
}

/* An m x n piece. B is NULL where A is only measured. */
static void copy_piece(const ts_task *task, const ts_block *a, const ts_block *b, int64_t m,
                       int64_t n)
{
    const ts_copy *copy = task->context;
    const int64_t diagonal = task->column - task->row;
    if (!copy->part || (copy->part == TS_LOWER ? diagonal + n <= 0 : diagonal >= m)) {
        const int64_t width =
            copy->op || !b ? n : STRIP_BYTES / (m * (int64_t)ts_dtype_size(a->dtype)) + 1;
        for (int64_t j = 0; j < n; j += width)
            copy_inside(task, a, b, 0, m, j, ts_min(width, n - j));
        return;
    }
    for (int64_t j = 0; j < n; j++) {
        const int64_t at = diagonal + j;
        const int64_t top = copy->part == TS_LOWER ? clamp(at + copy->unit, m) : 0;
        const int64_t bottom = copy->part == TS_UPPER ? clamp(at + !copy->unit, m) : m;
        copy_inside(task, a, b, top, bottom, j, 1);
        if (!b) continue;
        clear(b, 0, top, j);
        clear(b, bottom, m, j);
        if (copy->unit && at >= 0 && at < m) ts_block_put(b, at, j, 1);
    }
}

/* A piece ends at the next edge of a tile of either matrix, or of the matrices. */
static int64_t piece_end(const ts_copy *copy, int64_t at, bool down)
{
    const ts_matrix *a = copy->from, *b = copy->to;
    const int64_t edge = ts_min((at / a->order + 1) * a->order, (at / b->order + 1) * b->order);
    return ts_min(edge,
                  ts_min(down == !copy->op ? a->rows : a->columns, down ? b->rows : b->columns));
}

/* B, and A unless the piece is all zeros. */
static ts_status copy_tile(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    const ts_copy *copy = task->context;
    const int64_t row = task->row, column = task->column, order = copy->from->order;
    const int64_t m = piece_end(copy, row, true) - row, n = piece_end(copy, column, false) - column;
    const ts_block b = ts_block_part(ts_task_block(task, 0), row % copy->to->order,
                                     column % copy->to->order, m, n);
    if (task->use_count == 1) {
        ts_block_set(TS_WHOLE, 0, 0, &b);
        return TS_OK;
    }
    const ts_block a =
        ts_part_of(copy->op, ts_task_block(task, 1), row % order, column % order, m, n);
    copy_piece(task, &a, &b, m, n);
    return TS_OK;
}

static bool is_outside(ts_part part, int64_t row, int64_t bottom, int64_t column, int64_t right)
{
    return part == TS_LOWER ? column >= bottom : part == TS_UPPER && row >= right;
}

void ts_submit_copy(ts_graph *graph, const ts_copy *copy)
{
    const ts_matrix *a = copy->from, *b = copy->to;
    for (int64_t column = 0, right; (right = piece_end(copy, column, false)) > column;
         column = right)
        for (int64_t row = 0, bottom; (bottom = piece_end(copy, row, true)) > row; row = bottom) {
            const int64_t i = row / b->order, j = column / b->order;
            if (b->lower && i < j) continue;
            const int64_t a_i = (copy->op ? column : row) / a->order;
            const int64_t a_j = (copy->op ? row : column) / a->order;
            const bool zero =
                (a->lower && a_i < a_j) || is_outside(copy->part, row, bottom, column, right);
            const bool covers = bottom - row == ts_min(b->order, b->rows - i * b->order) &&
                                right - column == ts_min(b->order, b->columns - j * b->order);
            const ts_use uses[] = {ts_tile_use(b, i, j, covers ? TS_WRITE : TS_READ_WRITE),
                                   ts_read(a, a_i, a_j)};
            ts_issue(graph, &(ts_task){copy_tile, j, copy, row, column, 2 - zero, uses,
                                       .kind = "copy", .on_device = &ts_device_tile_copy});
        }
}

static ts_status measure_tile(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    const ts_block *a = ts_task_block(task, 0);
    copy_piece(task, a, NULL, a->rows, a->columns);
    return TS_OK;
}

void ts_submit_measure(ts_graph *graph, const ts_copy *copy)
{
    const ts_matrix *a = copy->from;
    for (ts_walk w = ts_tiles(a); ts_next(&w);)
        if (!is_outside(copy->part, w.i, w.i + 1, w.j, w.j + 1))
            ts_issue(graph, &(ts_task){measure_tile, w.j, copy, w.i * a->order, w.j * a->order,
                                       TS_USES(ts_read(a, w.i, w.j)), .kind = "measure",
                                       .on_device = &ts_device_measure,
                                       .home = ts_tile_home(a, w.i, w.j)});
}
