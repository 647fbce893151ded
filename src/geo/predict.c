#include "geo/predict.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/threads.h"
#include "comm/comm.h"
#include "geo/plan.h"
#include "linalg/cholesky.h"
#include "linalg/inverse.h"
#include "tile/device.h"
#include "tile/routines.h"

/* Targets are sorted in runs of this many, so that a tile's lie close together. */
enum { RUN = 256 * TS_LARGEST_DEFAULT_ORDER };

/* What "auto" aims at: over the field's standard deviation, and over its variance. */
static const double MEAN_TOLERANCE = 1e-7, VARIANCE_TOLERANCE = 2e-7;

typedef struct kriging {
    ts_exact *exact;
    const ts_shape *shape;
    const ts_targets *targets;
    ts_sites run;
    ts_placed placed;
    int64_t first; /* the run's first target */

    ts_sites batch;   /* borrows from the run */
    ts_points points; /* the batch, placed */
    ts_window window; /* of the sites that may be correlated with the batch */
    ts_points sites;  /* those, placed */
    ts_thin solution; /* borrows their rows of A^-1 basis */
    ts_correlation_source source;
    ts_matrix whitened;   /* k^T L^-T, a row for each target */
    ts_thin products;     /* k^T A^-1 basis */
    ts_thin squares;      /* |L^-1 k|^2, in the first column */
    ts_progress progress; /* in passes over A */
} kriging;

static void batch_loop(ts_graph *graph, void *context)
{
    const kriging *k = context;
    if (k->targets->variances) {
        ts_submit_fill(graph, &k->whitened, &k->source.source);
        ts_submit_solve_right(graph, &k->window.l, &k->whitened, NULL);
        ts_submit_row_squares(graph, &k->whitened, &k->squares);
    }
    ts_submit_source_product(graph, &k->source.source, &k->whitened, &k->solution, &k->products);
}

/* Rows keep the precision that the factor has. Under "auto", errors in the row of one target
 * matter in proportion to A^-1's diagonal, like those in A. */
static ts_status plan_batch(kriging *k, ts_error *err)
{
    const ts_exact *exact = k->exact;
    const ts_matrix *l = &exact->factor;
    if (exact->mixed) {
        const double conditional = (double)l->rows / exact->audit.inverse_trace;
        const double tolerance =
            fmin(VARIANCE_TOLERANCE / exact->engine.field.total, 1e-4 * conditional);
        for (ts_walk w = ts_tiles(&k->whitened); ts_next(&w);)
            w.tile->weight = 1 / sqrt((double)w.tile->block.rows);
        const ts_sites sites =
            ts_sites_part(&exact->engine.model->sites, k->window.first, k->window.l.rows);
        const ts_plan plan = {&k->batch, &sites, &exact->engine.field, tolerance, NULL};
        const ts_status status = ts_plan_storage(&k->whitened, &plan, err);
        if (status) return status;
    } else if (exact->engine.report.shares.storage[TS_F64] < 0.5) {
        const ts_precision single = ts_uniform_precision(TS_F32);
        ts_apply_bands(&single, &k->whitened);
    }
    ts_matrix_keep_on_devices(&k->whitened, NULL, NULL);
    return ts_matrix_place(&k->whitened, "the prediction", err);
}

static void finish_target(const kriging *k, int64_t first, int64_t i)
{
    ts_kriged kriged = {k->first + k->batch.rows[i], &k->placed, first + i,
                        .explained = *ts_thin_at(&k->squares, i, 0)};
    for (int j = 0; j < k->exact->audit.columns; j++)
        kriged.products[j] = *ts_thin_at(&k->products, i, j);
    ts_finish_target(&k->exact->engine, &kriged, k->targets);
}

/* A target's variance takes 3/n of a factorization's arithmetic, and its mean 2/n of a pass. */
static double passes_for(const ts_model *model, const ts_targets *targets, int64_t count)
{
    const double each = targets->variances ? 3 * ts_exact_passes(model) : 2;
    return each * (double)count / (double)model->n;
}

/* How many sites belong to replicates before this one, or else up to and including it. */
static int64_t sites_before(const ts_sites *sites, double replicate, bool including)
{
    int64_t low = 0;
    for (int64_t high = sites->count; low < high;) {
        const int64_t middle = (low + high) / 2;
        const double own = ts_replicate_at(sites, middle);
        if (own < replicate || (including && own == replicate))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Takes up to `most` targets, as long as their replicates need a small part of the factor. */
static void choose_batch(kriging *k, int64_t first, int64_t most)
{
    enum { SPARE_TILES = 4 };
    const ts_sites *sites = &k->exact->engine.model->sites;
    const ts_matrix *l = &k->exact->factor;
    int64_t count = 0, low = sites->count - 1, end = 0;
    for (; count < most; count++) {
        const double replicate = ts_replicate_at(&k->run, first + count);
        if (count && replicate == ts_replicate_at(&k->run, first + count - 1)) continue;
        const int64_t from = ts_min(low, sites_before(sites, replicate, false));
        const int64_t own_end = sites_before(sites, replicate, true);
        const int64_t to = own_end > end ? own_end : end;
        if (to - from > (ts_band_end(l, 0) + SPARE_TILES) * l->order) break;
        low = from, end = to;
    }
    k->batch = ts_sites_part(&k->run, first, count);
    k->points = ts_points_from(&k->placed.points, first);
    k->window = ts_factor_window(l, low, end > low ? end - 1 : low);
    k->sites = ts_points_from(&k->exact->engine.field.sites.points, k->window.first);
    k->solution = k->exact->audit.solution;
    k->solution.parts += k->window.first / l->order;
    k->solution.part_count = k->window.l.tile_rows;
    k->source = ts_correlations(&k->exact->engine.field, &k->points, &k->sites);
}

static ts_status predict_batch(kriging *k, int64_t first, ts_error *err)
{
    const ts_exact *exact = k->exact;
    const int64_t order = exact->factor.order, count = k->batch.count, sites = k->window.l.rows;
    const ts_distribution how = {.grid = exact->factor.grid};
    k->progress.nested = passes_for(exact->engine.model, k->targets, count);
    ts_status status = TS_OK;
    if (k->whitened.rows != count || k->whitened.columns != sites) {
        ts_matrix_release(&k->whitened);
        status = ts_matrix_init_on_ranks(&k->whitened, count, sites, order, false, &how, err);
    }
    if (!status && k->targets->variances) status = plan_batch(k, err);
    if (!status)
        status = ts_thin_init(&k->products, count, exact->audit.solution.columns, order, err);
    if (!status) status = ts_thin_init(&k->squares, count, 1, order, err);
    if (!(status = ts_agree(status, err)))
        status = ts_thin_accumulate(exact->graph, batch_loop, k, &k->whitened, &k->products, err);
    if (!status && k->targets->variances) ts_thin_sum_over_ranks(&k->whitened, &k->squares);
    for (int64_t i = 0; !status && i < count; i++) finish_target(k, first, i);
    ts_thin_release(&k->products);
    ts_thin_release(&k->squares);
    return status;
}

static ts_status place_run(kriging *k, ts_error *err)
{
    ts_engine *engine = &k->exact->engine;
    const ts_coordinates *all = &k->targets->coordinates;
    const ts_coordinates run =
        ts_coordinates_part(all, k->first, ts_min(RUN, all->count - k->first));
    ts_reach reach;
    ts_status status;
    if ((status = ts_model_arrange(engine->model, &run, &k->run, err)) ||
        (status = ts_model_reach(engine->model, &k->run, &reach, err)) ||
        (status = ts_field_set(&engine->field, engine->model, k->shape, &reach, err)))
        return status;
    return ts_field_place(&engine->field, &k->run, &k->placed, err);
}

static ts_status predict_run(kriging *k, ts_error *err)
{
    const ts_matrix *l = &k->exact->factor;
    /* Enough rows to repay packing the factor, and to keep the team busy. */
    int64_t threads = ts_thread_count();
    ts_allreduce(&threads, 1, TS_I64, TS_BY_MAX);
    const int64_t batch = l->order * l->grid.rows * (8 + ts_min(2 * threads, 256) / l->tile_rows);
    ts_status status = ts_agree(place_run(k, err), err);
    for (int64_t first = 0; !status && first < k->run.count; first += k->batch.count) {
        choose_batch(k, first, ts_min(batch, k->run.count - first));
        status = predict_batch(k, first, err);
    }
    ts_sites_release(&k->run);
    return status;
}

ts_status ts_exact_solve(ts_exact *exact, const ts_shape *shape, bool for_variances, ts_error *err)
{
    ts_likelihood likelihood;
    /* Nothing corrects the variances afterwards, so they get a closer factor. Each takes about
     * 1/n of its error, so a small one must be closer still. */
    if (for_variances) exact->engine.caution = 0.01 * fmin((double)exact->factor.rows / 4000, 1);
    const ts_status status = ts_engine_evaluate(&exact->engine, shape, &likelihood, err);
    if (status) return status;
    /* A residual r moves a mean by at most |L^-1 r| times the field's standard deviation. */
    double weights = 0;
    for (int j = 0; j < exact->audit.columns; j++) weights += fabs(exact->engine.gls.weights[j]);
    const double tolerance = MEAN_TOLERANCE * fmin(sqrt(likelihood.scale), 1) / weights;
    return ts_audit_refine(&exact->audit, exact->graph, &exact->factor, &exact->source.source,
                           tolerance, err);
}

ts_status ts_exact_predict(ts_engine *engine, const ts_shape *shape, const ts_targets *targets,
                           ts_error *err)
{
    const ts_model *model = engine->model;
    kriging k = {(ts_exact *)engine, shape, .targets = targets};
    const double passes = ts_exact_passes(model);
    ts_progress_begin(&k.progress, "prediction",
                      passes + passes_for(model, targets, targets->coordinates.count));
    k.progress.nested = passes;
    ts_status status = ts_exact_solve(k.exact, shape, targets->variances, err);
    for (; !status && k.first < targets->coordinates.count; k.first += RUN)
        status = predict_run(&k, err);
    ts_progress_end(&k.progress);
    ts_matrix_release(&k.whitened);
    ts_placed_release(&k.placed);
    return status;
}
