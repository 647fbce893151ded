/* Tilings, the matrices that work is done in, and the graph that it runs on. */
#include "linalg/dense.h"

#include <math.h>

#include "array/on_device.h"
#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"
#include "tile/device.h"

/* Below the first, in f64 operations, threads cost more than they save; below the second, ranks. */
static const double LEAST_SHARED_FLOPS = 2e6, LEAST_SPREAD_FLOPS = 1e9;
enum { MOST_KEPT_BYTES = 64 << 20 };

ts_tiling ts_choose_tiling(const ts_dense *a, const ts_dense *b, double flops, int64_t order,
                           const ts_tiling *wanted, bool may_spread)
{
    const ts_dense *model =
        b && (!a->order || (!ts_is_distributed(a) && ts_is_distributed(b))) ? b : a;
    ts_tiling tiling = *wanted;
    if (!tiling.order) tiling.order = model->order;
    if (!tiling.how.grid.rows) tiling.how.grid = model->how.grid;
    if (!tiling.how.lookahead) tiling.how.lookahead = model->how.lookahead;
    tiling.spread = ts_rank_count() > 1 && (tiling.spread || tiling.how.grid.rows ||
                                            (may_spread && flops >= LEAST_SPREAD_FLOPS));
    tiling.at_once = !tiling.order && !tiling.spread && flops < LEAST_SHARED_FLOPS;
    if (tiling.at_once)
        order = ts_max(ts_max(a->rows, a->columns), b ? ts_max(b->rows, b->columns) : 0);
    if (!tiling.device && a->entries.storage) tiling.device = ts_array_device(&a->entries);
    tiling.open = !tiling.order && !tiling.spread && !tiling.device;
    if (tiling.device && !tiling.at_once)
        order = ts_min(order, ts_device_tile_order(tiling.device, INT64_MAX));
    if (!tiling.order) tiling.order = ts_max(order, 1);
    return tiling;
}

ts_dtype ts_working_dtype(ts_dtype stored)
{
    return stored == TS_F16 || stored == TS_BF16 ? TS_F32 : stored;
}

ts_dtype ts_joint_dtype(ts_dtype a, ts_dtype b)
{
    if (a == b) return a;
    const bool wide = ts_real_dtype(a) == TS_F64 || ts_real_dtype(b) == TS_F64;
    if (ts_is_complex(a) || ts_is_complex(b)) return wide ? TS_C128 : TS_C64;
    return wide ? TS_F64 : TS_F32;
}

double ts_unit_roundoff(ts_dtype working)
{
    return ts_real_dtype(working) == TS_F64 ? 0x1p-53 : 0x1p-24;
}

/* Scaling down goes no further than it must, since it may lose the smallest entries. */
double ts_safe_scale(double largest, ts_dtype working, bool squared)
{
    const bool wide = ts_real_dtype(working) == TS_F64;
    const double most = squared ? (wide ? 0x1p470 : 0x1p40) : wide ? 0x1p970 : 0x1p100;
    if (largest > most) return ldexp(most, -ilogb(largest) - 1);
    return largest > 0 && largest * most < 1 ? ldexp(1, (int)ts_min(-ilogb(largest), 1022)) : 1;
}

static int64_t own_extent(int64_t extent, int64_t order, int64_t me, int64_t among)
{
    const int64_t round = order * among, rest = extent % round - me * order;
    return extent / round * order + (rest < 0 ? 0 : ts_min(rest, order));
}

void ts_dense_own_shape(const ts_dense *a, int64_t shape[2])
{
    const ts_rank_grid grid = a->how.grid;
    shape[0] = a->rows;
    shape[1] = a->columns;
    if (!ts_is_distributed(a)) return;
    shape[0] = own_extent(a->rows, a->order, ts_rank() / grid.columns, grid.rows);
    shape[1] = own_extent(a->columns, a->order, ts_rank() % grid.columns, grid.columns);
}

/* An array goes to a device whole only if that leaves the tasks ample room. */
static bool leaves_room(ts_device *device, double bytes)
{
    return bytes + (double)ts_device_facts_of(device)->memory / 2 <=
           (double)ts_device_available(device);
}

ts_status ts_dense_new_on(ts_device *device, ts_dense *a, ts_dtype dtype, ts_error *err)
{
    const double bytes = (double)a->rows * (double)a->columns * (double)ts_dtype_size(dtype);
    if (!device || ts_is_distributed(a) || !leaves_room(device, bytes))
        return ts_dense_new(a, dtype, err);
    return ts_array_new_on(device, dtype, 2, (int64_t[]){a->rows, a->columns}, &a->entries, err);
}

ts_status ts_dense_new(ts_dense *a, ts_dtype dtype, ts_error *err)
{
    int64_t shape[2];
    ts_dense_own_shape(a, shape);
    const ts_status status = ts_array_new(dtype, 2, shape, &a->entries, err);
    return ts_is_distributed(a) ? ts_agree(status, err) : status;
}

ts_block ts_dense_block(const ts_dense *a, ts_access access)
{
    const ts_array *x = &a->entries;
    return (ts_block){ts_array_acquire(x, access), x->shape[0], x->shape[1],
                      x->shape[1] > 1 ? x->strides[1] : x->shape[0], x->dtype};
}

void ts_dense_divide(const ts_dense *a, double divisor)
{
    const ts_block own = ts_dense_block(a, TS_READ_WRITE);
    for (int64_t j = 0; j < own.columns; j++)
        for (int64_t i = 0; i < own.rows; i++)
            ts_block_put(&own, i, j, ts_block_get(&own, i, j) / divisor);
}

ts_status ts_dense_agree(const ts_tiling *tiling, ts_status status, ts_error *err)
{
    return tiling->spread ? ts_agree(status, err) : status;
}

/* The graph is out of `kept` while it runs, because a loop may start other work. */
ts_status ts_dense_run(const ts_tiling *tiling, ts_graph_loop *loop, void *context, ts_error *err)
{
    static ts_graph *_Atomic kept;
    if (tiling->at_once) return ts_run_at_once(loop, context, err);
    ts_graph *graph = atomic_exchange(&kept, NULL);
    ts_status status = ts_dense_agree(tiling, graph ? TS_OK : ts_graph_new(&graph, err), err);
    if (graph) ts_graph_prefer(graph, tiling->device);
    if (!status)
        status = (tiling->spread ? ts_graph_run : ts_graph_run_alone)(graph, loop, context, err);
    if (graph && ts_graph_bytes(graph) <= MOST_KEPT_BYTES) graph = atomic_exchange(&kept, graph);
    ts_graph_free(graph);
    return status;
}

ts_status ts_dense_work(const ts_tiling *tiling, const char *name, ts_graph_loop *loop,
                        void *context, ts_error *err)
{
    if (tiling->at_once) return ts_run_at_once(loop, context, err);
    ts_progress progress;
    ts_progress_begin(&progress, name, 1);
    progress.nested = 1;
    const ts_status status = ts_dense_run(tiling, loop, context, err);
    ts_progress_end(&progress);
    return status;
}

ts_status ts_tiling_describe(const ts_tiling *tiling, int64_t rows, int64_t columns, bool lower,
                             ts_matrix *out, ts_error *err)
{
    if (tiling->spread)
        return ts_matrix_init_on_ranks(out, rows, columns, tiling->order, lower, &tiling->how, err);
    const ts_status status = ts_matrix_init(out, rows, columns, tiling->order, lower, err);
    if (tiling->how.lookahead) out->lookahead = tiling->how.lookahead - 1;
    return status;
}

static void lay_tiles_over(const ts_matrix *a, const ts_block *own)
{
    for (ts_walk w = ts_tiles(a); ts_next(&w);)
        w.tile->block =
            ts_block_part(own, w.i / a->grid.rows * a->order, w.j / a->grid.columns * a->order,
                          w.tile->block.rows, w.tile->block.columns);
}

static bool may_adopt(const ts_array *entries)
{
    ts_device *device = ts_array_device(entries);
    const double bytes = (double)ts_array_count(entries) * (double)ts_dtype_size(entries->dtype);
    return device && bytes > 0 && (ts_array_has_device_side(entries) || leaves_room(device, bytes));
}

/* The mirror has the array's layout, and is touched only by tasks that the CPU runs. */
static ts_status adopt(const ts_array *x, ts_access access, ts_matrix *out, ts_error *err)
{
    const int64_t shape[] = {x->shape[1] > 1 ? x->strides[1] : x->shape[0], x->shape[1]};
    const ts_status status = ts_array_new_on(NULL, x->dtype, 2, shape, &out->mirror, err);
    if (status) return status;
    const ts_block mirror = {ts_array_acquire(&out->mirror, TS_WRITE), x->shape[0], x->shape[1],
                             shape[0], x->dtype};
    lay_tiles_over(out, &mirror);
    return ts_matrix_adopt(out, &mirror, x, access, err);
}

ts_status ts_dense_view(const ts_dense *a, const ts_tiling *tiling, ts_access access,
                        ts_matrix *out, ts_error *err)
{
    const bool distributed = ts_is_distributed(a);
    const ts_tiling own = {distributed ? a->order : tiling->order, distributed,
                           .how = {a->how.grid, tiling->how.lookahead}};
    ts_status status = ts_tiling_describe(&own, a->rows, a->columns, false, out, err);
    if ((status = ts_dense_agree(tiling, status, err))) return status;
    const bool adopts = tiling->resident && may_adopt(&a->entries);
    if (adopts) {
        status = adopt(&a->entries, access, out, err);
    } else {
        const ts_block entries = ts_dense_block(a, access);
        lay_tiles_over(out, &entries);
    }
    out->storage = ts_array_share(&a->entries);
    return tiling->resident ? ts_dense_agree(tiling, status, err) : status;
}

/* Columns start on cache lines, an odd number apart, so that they use all of a cache's sets. */
static int64_t padded(int64_t rows, ts_dtype dtype)
{
    const int64_t line = TS_ALIGNMENT / (int64_t)ts_dtype_size(dtype);
    return rows < 4 * line ? rows : ts_round_up(rows, line) | line;
}

ts_status ts_work_new(ts_dtype dtype, int64_t rows, int64_t columns, const ts_tiling *tiling,
                      ts_matrix *out, ts_error *err)
{
    ts_status status = ts_tiling_describe(tiling, rows, columns, false, out, err);
    if (status) return status;
    ts_dense own = {.rows = rows, columns, tiling->order};
    if (tiling->spread) own.how.grid = out->grid;
    int64_t shape[2];
    ts_dense_own_shape(&own, shape);
    shape[0] = padded(shape[0], dtype);
    status = ts_array_new_on(NULL, dtype, 2, shape, &own.entries, err);
    out->storage = own.entries;
    if ((status = ts_dense_agree(tiling, status, err))) return status;
    const ts_block entries = ts_dense_block(&own, TS_WRITE);
    lay_tiles_over(out, &entries);
    if (tiling->resident) ts_matrix_keep_on_devices(out, tiling->device, NULL);
    return TS_OK;
}

bool ts_dense_fits(const ts_dense *a, ts_dtype dtype, const ts_tiling *tiling, ts_access access)
{
    if (a->entries.dtype != dtype) return false;
    if (!ts_is_distributed(a)) return access == TS_READ || !tiling->spread;
    return a->order == tiling->order &&
           (access == TS_READ || a->how.grid.rows == tiling->how.grid.rows);
}

ts_status ts_work_input(const ts_dense *a, ts_dtype dtype, const ts_tiling *tiling, ts_matrix *out,
                        ts_error *err)
{
    if (ts_dense_fits(a, dtype, tiling, TS_READ))
        return ts_dense_view(a, tiling, TS_READ, out, err);
    const ts_status status = ts_work_new(dtype, a->rows, a->columns, tiling, out, err);
    return status ? status : ts_dense_load(a, (ts_copy){0}, tiling, out, NULL, NULL, err);
}

ts_status ts_work_output(const ts_dense *a, ts_dtype dtype, const ts_tiling *tiling, ts_matrix *out,
                         ts_error *err)
{
    if (ts_dense_fits(a, dtype, tiling, TS_WRITE))
        return ts_dense_view(a, tiling, TS_READ_WRITE, out, err);
    return ts_work_new(dtype, a->rows, a->columns, tiling, out, err);
}
