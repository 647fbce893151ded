#include "tile/symmetry.h"

#include <complex.h>
#include <math.h>
#include <xxhash.h>

#include "tile/device.h"

enum { SIDE = 32, TALL = 4 * SIDE }; /* of the parts that are compared on the stack */

static void find_asymmetry(const ts_mirror_check *check, const ts_block *differences, int64_t row,
                           int64_t column)
{
    for (int64_t j = 0; j < differences->columns; j++)
        for (int64_t i = row == column ? j : 0; i < differences->rows; i++) {
            double size = cabs(ts_block_get(differences, i, j));
            if (check->scales) size = size / check->scales[row + i] / check->scales[column + j];
            if (size <= check->tolerance) continue;
            ts_note_fault(check->findings, check->a, row + i, column + j);
            return;
        }
}

/* Returns whether no entry needed a closer look, which it takes only if there are findings. */
static bool compare_blocks(const ts_mirror_check *check, const ts_block *below,
                           const ts_block *above, int64_t row, int64_t column)
{
    _Alignas(64) ts_number room[TALL * SIDE];
    const ts_dtype dtype = ts_dtype_size(below->dtype) == 2 ? TS_F32 : below->dtype;
    const double anywhere = check->tolerance * check->least_scale * check->least_scale;
    bool plain = true;
    for (int64_t j = 0; j < below->columns; j += SIDE)
        for (int64_t i = below == above ? j : 0; i < below->rows; i += TALL) {
            const int64_t m = ts_min(TALL, below->rows - i), n = ts_min(SIDE, below->columns - j);
            const ts_block lower = ts_block_part(below, i, j, m, n);
            const ts_block upper = ts_block_part(above, j, i, n, m);
            const ts_block differences = {room, m, n, m, dtype};
            ts_block_copy(TS_ADJOINT, &upper, &differences);
            ts_block_add(-1, &lower, &differences);
            if (ts_block_largest(&differences) * M_SQRT2 <= anywhere) continue;
            plain = false;
            if (check->findings) find_asymmetry(check, &differences, row + i, column + j);
        }
    return plain;
}

bool ts_is_plainly_hermitian(const ts_mirror_check *check, const ts_block *a)
{
    ts_mirror_check glance = *check;
    glance.findings = NULL;
    return compare_blocks(&glance, a, a, 0, 0);
}

/* A tile on or below the diagonal, and its mirror image if that is another. */
static ts_status compare_tiles(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    compare_blocks(task->context, ts_task_block(task, 0), ts_task_block(task, task->use_count - 1),
                   task->row, task->column);
    return TS_OK;
}

static void submit_comparison(ts_graph *graph, const ts_mirror_check *check, int64_t i, int64_t j)
{
    const ts_matrix *a = check->a;
    const ts_use uses[] = {ts_read(a, i, j), ts_read(a, j, i)};
    ts_issue(graph,
             &(ts_task){compare_tiles, j, check, i * a->order, j * a->order, 1 + (i != j), uses,
                        "compare", .on_device = &ts_device_compare, .home = ts_tile_home(a, i, j)});
}

void ts_submit_mirror_check(ts_graph *graph, const ts_mirror_check *check)
{
    for (int64_t j = 0; j < check->a->tile_columns; j++)
        for (int64_t i = j; i < check->a->tile_rows; i++) submit_comparison(graph, check, i, j);
}

/* Adds the hashes of a tile below the diagonal, or takes away those of the adjoint of one above. */
static ts_status take_fingerprint(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    _Alignas(64) ts_number room[TALL * SIDE];
    const ts_mirror_check *check = task->context;
    const ts_block *tile = ts_task_block(task, 0);
    const ts_op op = task->row < task->column ? TS_ADJOINT : TS_PLAIN;
    const int64_t rows = op ? tile->columns : tile->rows, columns = op ? tile->rows : tile->columns;
    const int64_t top = op ? task->column : task->row, left = op ? task->row : task->column;
    const int64_t across = (columns + SIDE - 1) / SIDE, down = (rows + TALL - 1) / TALL;
    uint64_t sum = 0;
    for (int64_t piece = 0; piece < across * down; piece++) { /* in the order of memory */
        const int64_t i = TALL * (op ? piece / across : piece % down);
        const int64_t j = SIDE * (op ? piece % across : piece / down);
        const int64_t m = ts_min(TALL, rows - i), n = ts_min(SIDE, columns - j);
        const ts_block part = ts_part_of(op, tile, i, j, m, n),
                       packed = {room, m, n, m, tile->dtype};
        ts_block_copy(op, &part, &packed);
        const uint64_t place = (uint64_t)(top + i + (left + j) * check->a->rows);
        sum += XXH3_64bits_withSeed(room, (size_t)(m * n) * ts_dtype_size(tile->dtype), place);
        sum += !op && !isfinite(ts_block_largest(&packed));
    }
    check->findings->fingerprint += op ? -sum : sum;
    return TS_OK;
}

void ts_submit_local_mirror_check(ts_graph *graph, const ts_mirror_check *check)
{
    const ts_matrix *a = check->a;
    for (ts_walk w = ts_tiles(a); ts_next(&w);)
        if (!ts_tile_at(a, w.j, w.i))
            ts_issue(graph, &(ts_task){take_fingerprint, w.j, check, w.i * a->order, w.j * a->order,
                                       TS_USES(ts_read(a, w.i, w.j)), .kind = "fingerprint",
                                       .home = ts_tile_home(a, w.i, w.j)});
        else if (w.i >= w.j)
            submit_comparison(graph, check, w.i, w.j);
}
