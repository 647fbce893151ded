#include "geo/plan.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "comm/comm.h"
#include "linalg/precision.h"
#include "tile/kernels.h"
#include "tile/routines.h"

enum { BLOCK = 48, SMALL_BLOCK = 12, BLOCK_ENTRIES = BLOCK * BLOCK };

/* The mean of the diagonal of (L L^T)^-1, for the leading block of the given size. */
static double mean_inverse_diagonal(const ts_block *factor, int64_t size)
{
    alignas(TS_ALIGNMENT) double packed[BLOCK_ENTRIES], scratch[BLOCK_ENTRIES];
    alignas(TS_ALIGNMENT) double identity[BLOCK_ENTRIES] = {0};
    for (int64_t i = 0; i < size; i++) identity[i + i * BLOCK] = 1;
    const ts_packed_kernels *kernels = &ts_kernels()->packed[TS_IN_F64];
    const ts_block l = ts_block_part(factor, 0, 0, size, size);
    kernels->pack(&l, packed);
    double squares[TS_COLUMN_GROUPS], sum = 0;
    kernels->solve(&(ts_block){identity, size, size, BLOCK, TS_F64}, packed, scratch, squares);
    for (int group = 0; group < TS_COLUMN_GROUPS; group++) sum += squares[group];
    return sum / (double)size;
}

/* A block's inverse understates A's, the more so the smoother the field. The growth from a small
 * block to a larger one says by how much. */
static double estimate_inverse_diagonal(const ts_source *source, int64_t first, int64_t count)
{
    double sum = 0, log_growth = 0;
    for (int64_t done = 0; done < count; done += BLOCK) {
        alignas(TS_ALIGNMENT) double entries[BLOCK_ENTRIES];
        const int64_t size = ts_min(BLOCK, count - done);
        const ts_block block = {entries, size, size, BLOCK, TS_F64};
        source->fill(source, first + done, first + done, &block);
        if (ts_factor_block(&block) >= 0) return INFINITY;
        const double mean = mean_inverse_diagonal(&block, size);
        const double share = (double)size / (double)count;
        sum += share * mean;
        log_growth += share * log(mean / mean_inverse_diagonal(&block, ts_min(SMALL_BLOCK, size)));
    }
    return sum * exp(2 * fmax(log_growth, 0));
}

void ts_plan_weights(const ts_matrix *a, const ts_correlation_source *source, double *weights)
{
    const ts_field *field = source->field;
    const double ratio = field->sites.priors ? 0 : field->shape.ratio;
    const double most = ratio > 1e-30 ? field->total / ratio : 1e30;
    const int64_t coarse = field->model->coarse;
    const int64_t first = ts_min((coarse + a->order - 1) / a->order, a->tile_rows - 1);
    const int ranks = ts_is_spread(a) ? ts_rank_count() : 1;
    memset(weights, 0, (size_t)a->tile_rows * sizeof *weights);
#pragma omp parallel for schedule(dynamic)
    for (int64_t i = first + ts_rank() % ranks; i < a->tile_rows; i += ranks) {
        const int64_t rows = ts_min(a->order, a->rows - i * a->order);
        weights[i] =
            sqrt(fmin(estimate_inverse_diagonal(&source->source, i * a->order, rows), most));
    }
    if (ranks > 1) ts_allreduce(weights, a->tile_rows, TS_F64, TS_BY_SUM);
    /* The coarse sites' neighbours are not beside them, so they are taken to be like the rest. */
    double sum = 0;
    for (int64_t i = first; i < a->tile_rows; i++) sum += pow(weights[i], 2);
    for (int64_t i = 0; i < first; i++) weights[i] = sqrt(sum / (double)(a->tile_rows - first));
    for (ts_walk w = ts_tiles(a); ts_next(&w);) w.tile->weight = weights[w.i];
}

/* `tolerable` is the root-mean-square rounding error that an entry may have. */
static ts_dtype narrowest_type(double size, double tolerable)
{
    if (size * 1.7e-3 <= tolerable) return TS_BF16;
    if (fmax(size, 1e-4) * 2.1e-4 <= tolerable) return TS_F16;
    return size * 3e-8 <= tolerable ? TS_F32 : TS_F64;
}

static ts_box *boxes_of(const ts_sites *sites, int64_t order, ts_error *err)
{
    ts_box *boxes = ts_allocate(sites->count / order + 1, sizeof *boxes, "the plan", err);
    for (int64_t first = 0; boxes && first < sites->count; first += order)
        boxes[first / order] = ts_sites_box(sites, first, ts_min(order, sites->count - first));
    return boxes;
}

static void plan_tiles(const ts_matrix *a, const ts_plan *plan, const ts_box *row_boxes,
                       const ts_box *column_boxes)
{
    /* A tile is compressed once, and may lose as much as in an average tile's updates together. */
    const double compression = sqrt((double)ts_band_end(a, 0) / 3);
    for (ts_walk w = ts_tiles(a); ts_next(&w);) {
        ts_tile *tile = w.tile;
        const double weight = tile->weight * (plan->column_weights ? plan->column_weights[w.j] : 1);
        const double entries = (double)(tile->block.rows * tile->block.columns);
        const double size = ts_field_bound(plan->field, &row_boxes[w.i], &column_boxes[w.j]);
        tile->adaptive = true;
        tile->allowance = plan->allowance;
        tile->tolerance = compression * plan->allowance / weight;
        tile->block.dtype = tile->on_diagonal
                                ? TS_F64
                                : narrowest_type(size, plan->allowance / weight / sqrt(entries));
    }
}

ts_status ts_plan_storage(const ts_matrix *a, const ts_plan *plan, ts_error *err)
{
    ts_box *row_boxes = boxes_of(plan->rows, a->order, err);
    ts_box *column_boxes = row_boxes ? boxes_of(plan->columns, a->order, err) : NULL;
    const ts_status status = column_boxes ? TS_OK : TS_NO_MEMORY;
    ts_forget_bands(a);
    if (column_boxes) plan_tiles(a, plan, row_boxes, column_boxes);
    free(row_boxes);
    free(column_boxes);
    return ts_is_spread(a) ? ts_agree(status, err) : status;
}
