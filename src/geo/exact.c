#include "geo/exact.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "comm/comm.h"
#include "geo/plan.h"
#include "geo/predict.h"
#include "linalg/cholesky.h"
#include "tile/device.h"

enum { MIXED_ATTEMPTS = 2, LOW_RANK_ATTEMPTS = 5, FEWEST_MIXED_TILE_ROWS = 3 };

/* Updates this small are far below f64's rounding. */
static const double NEGLIGIBLE_UPDATE = 1e-30;

/* The check needs |E|_F well below 1, whatever the tolerance. */
static const double LARGEST_BUDGET = 0.2;

/* For progress: the check is one pass over A, and a factorization one more for so many rows. */
static const double ROWS_PER_PASS = 2500;

typedef struct description {
    char text[96];
} description;

static description describe_matrix(const ts_model *model)
{
    description d;
    snprintf(d.text, sizeof d.text, "%sthe covariance matrix of %lld sites",
             ts_rank_count() > 1 ? "a rank's share of " : "", (long long)model->n);
    return d;
}

/* "auto" is taken to need f32 tiles, as most fields do. */
static double expected_bytes(int64_t n, const ts_precision *precision)
{
    double size = precision->band_count ? 0 : sizeof(float), outside = 1;
    for (int i = 0; i < precision->band_count; i++) {
        const double rest = outside - precision->bands[i].percent / 100;
        size +=
            (outside * outside - rest * rest) * (double)ts_dtype_size(precision->bands[i].dtype);
        outside = rest;
    }
    return size * (double)n * (double)n / 2;
}

static ts_status require_dense_room(const ts_exact *exact, int64_t band_rows, ts_error *err)
{
    const int64_t n = exact->engine.model->n;
    const double outside = band_rows ? fmax(1 - (double)band_rows / (double)n, 0) : 0;
    const double bytes =
        expected_bytes(n, &exact->engine.accuracy.precision) * (1 - outside * outside);
    ts_error why;
    if (!ts_memory_require(bytes / ts_rank_count(), describe_matrix(exact->engine.model).text,
                           &why))
        return TS_OK;
    return TS_FAIL(err, TS_NO_MEMORY,
                   "%.600s; method = \"tlr\" keeps the tolerance in far less, and \"vecchia\" "
                   "approximates any size",
                   why.message);
}

/* The sites are in the order of their replicates, so A is zero beyond a band this wide. */
static int64_t largest_replicate(const ts_sites *sites)
{
    int64_t largest = 1;
    for (int64_t i = 1, run = 1; i < sites->count; i++) {
        run = ts_replicate_at(sites, i) == ts_replicate_at(sites, i - 1) ? run + 1 : 1;
        if (run > largest) largest = run;
    }
    return largest;
}

/* Tiles suit a replicate, as long as their table stays small. A placement is for the default. */
static int64_t tile_order(const ts_engine *engine, int64_t largest)
{
    const ts_accuracy *accuracy = &engine->accuracy;
    const int64_t n = engine->model->n;
    if (accuracy->tile) return accuracy->tile;
    return ts_device_tile_order(accuracy->method == TS_LOW_RANK ? NULL : ts_default_device(),
                                accuracy->placement ? n
                                : largest > n / 100 ? largest
                                                    : n / 100);
}

static ts_status prepare(ts_engine *engine, ts_error *err)
{
    ts_exact *exact = (ts_exact *)engine;
    const ts_model *model = exact->engine.model;
    const bool low_rank = exact->engine.accuracy.method == TS_LOW_RANK;
    const int64_t largest = largest_replicate(&model->sites), tile = tile_order(engine, largest);
    const int64_t band = largest < model->n ? (largest + tile - 2) / tile + 1 : 0;
    exact->engine.report.tile = tile;
    ts_status status = low_rank ? TS_OK : require_dense_room(exact, band * tile, err);
    if (!status) status = ts_graph_new(&exact->graph, err);
    if (!status && low_rank) ts_graph_avoid_devices(exact->graph);
    if (!status &&
        !(exact->weights = ts_allocate(model->n / tile + 1, sizeof(double), "the plan", err)))
        status = TS_NO_MEMORY;
    if (!status && model->trend.basis)
        status = ts_audit_init(&exact->audit, model->trend.basis, model->n, model->trend.terms + 1,
                               tile, err);
    if ((status = ts_agree(status, err))) return status;
    ts_distribution how = exact->engine.accuracy.distribution;
    /* A low-rank tile is made from its whole row, which should not travel. */
    if (low_rank && !how.grid.rows) how.grid = (ts_rank_grid){ts_rank_count(), 1};
    status = ts_band_init_on_ranks(&exact->factor, model->n, tile, band, &how, err);
    exact->factor.low_rank = low_rank;
    return status;
}

static void release(ts_engine *engine)
{
    ts_exact *exact = (ts_exact *)engine;
    ts_audit_release(&exact->audit);
    ts_matrix_release(&exact->factor);
    free(exact->weights);
    ts_graph_free(exact->graph);
}

static ts_status set_field(ts_exact *exact, const ts_shape *shape, ts_error *err)
{
    ts_field *field = &exact->engine.field;
    const ts_status status = ts_field_set(field, exact->engine.model, shape, NULL, err);
    exact->source = ts_correlations(field, &field->sites.points, &field->sites.points);
    exact->audit.b = field->columns;
    return status == TS_NOT_POSITIVE_DEFINITE ? status : ts_agree(status, err);
}

static ts_status not_positive_definite(const ts_exact *exact, int64_t site, ts_error *err)
{
    const bool low = ts_has_low_bands(&exact->engine.accuracy.precision);
    err->index = site < 0 ? -1 : exact->engine.model->sites.rows[site];
    if (!low && exact->engine.model->covariance.functions)
        return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE,
                       "the function is not a covariance at these parameters, or needs a nugget");
    return TS_FAIL(
        err, TS_NOT_POSITIVE_DEFINITE, "%s",
        low ? "it may be in a higher precision: try precision = \"auto\""
            : "to f64's precision, nearby sites determine the field there; use a nugget, "
              "a shorter range or a lower smoothness");
}

double ts_exact_passes(const ts_model *model)
{
    return 2 + (double)model->n / ROWS_PER_PASS;
}

static ts_status factor_planned(ts_exact *exact, ts_error *err)
{
    exact->progress.total = exact->progress.done + ts_exact_passes(exact->engine.model);
    exact->progress.nested = ts_exact_passes(exact->engine.model) - 1;
    exact->engine.report.factorizations++;
    ts_status status =
        ts_matrix_place(&exact->factor, describe_matrix(exact->engine.model).text, err);
    ts_matrix_keep_on_devices(&exact->factor, NULL, exact->engine.accuracy.placement);
    if (!status) status = ts_cholesky(exact->graph, &exact->factor, &exact->source.source, err);
    exact->engine.report.shares = ts_matrix_shares(&exact->factor);
    return status == TS_NOT_POSITIVE_DEFINITE ? not_positive_definite(exact, err->index, err)
                                              : status;
}

static ts_status factor_in_bands(ts_exact *exact, const ts_precision *bands, ts_error *err)
{
    exact->mixed = false;
    ts_apply_bands(bands, &exact->factor);
    for (ts_walk w = ts_tiles(&exact->factor); ts_next(&w);) w.tile->allowance = NEGLIGIBLE_UPDATE;
    return factor_planned(exact, err);
}

ts_status ts_exact_factor(ts_exact *exact, const ts_shape *shape, const ts_precision *bands,
                          ts_error *err)
{
    const ts_status status = set_field(exact, shape, err);
    return status ? status : factor_in_bands(exact, bands, err);
}

static ts_status factor_mixed(ts_exact *exact, ts_error *err)
{
    ts_plan_weights(&exact->factor, &exact->source, exact->weights);
    exact->mixed = true;
    const double steps = ts_cholesky_steps(&exact->factor);
    const double budget =
        fmin(exact->engine.accuracy.tolerance, LARGEST_BUDGET) * exact->engine.caution;
    const ts_sites *sites = &exact->engine.model->sites;
    const ts_plan plan = {sites, sites, &exact->engine.field, budget / sqrt(steps), exact->weights};
    const ts_status status = ts_plan_storage(&exact->factor, &plan, err);
    for (ts_walk w = ts_tiles(&exact->factor);
         exact->engine.accuracy.precision.band_count && ts_next(&w);) {
        w.tile->adaptive = false;
        w.tile->block.dtype = TS_F64;
    }
    return status ? status : factor_planned(exact, err);
}

static ts_status assess(ts_exact *exact, ts_likelihood *out, ts_error *err)
{
    ts_audit *audit = &exact->audit;
    exact->progress.nested = 1;
    const ts_status status =
        ts_audit_run(audit, exact->graph, &exact->factor, &exact->source.source, err);
    if (status) return status;
    ts_audit_gram(audit, exact->engine.gls.factor);
    if (!ts_gls_solve(&exact->engine.model->trend, &exact->engine.gls))
        return not_positive_definite(exact, -1, err);
    *out = ts_field_likelihood(&exact->engine.field, exact->engine.accuracy.restricted,
                               ts_cholesky_logdet(&exact->factor), &exact->engine.gls);
    const ts_form_errors form = ts_audit_combination(audit, exact->engine.gls.weights);
    exact->engine.report.least_error = ts_rounding_floor(
        audit->inverse_trace + form.solution_squares / out->scale + 16 * fabs(out->value));
    exact->floor = exact->engine.report.least_error + form.rounding / out->scale / 2;
    out->error = exact->engine.report.error =
        (audit->logdet_error + form.series / out->scale) / 2 + exact->floor;
    return TS_OK;
}

static bool was_mixed(const ts_shares *shares)
{
    return shares->storage[TS_F64] < 1 || shares->updates[TS_IN_F64] < 1;
}

/* The error over what is aimed at. Where f64 would miss the tolerance too, coming near to what it
 * could do is enough. */
static double excess_of(const ts_exact *exact, const ts_likelihood *found)
{
    const double tolerance = exact->engine.accuracy.tolerance;
    const double aim = exact->floor > tolerance ? 2 * exact->floor : tolerance;
    return fmax(found->error / aim, exact->audit.defect_norm / (2 * LARGEST_BUDGET));
}

/* There is no dense factor to fall back on, so the budget shrinks until nothing is lost. What a
 * singular matrix does to it is not kept. */
static ts_status evaluate_low_rank(ts_exact *exact, ts_likelihood *out, ts_error *err)
{
    const double before = exact->engine.caution;
    ts_status status = TS_OK;
    for (int attempt = 0; attempt < LOW_RANK_ATTEMPTS; attempt++) {
        if (!(status = factor_mixed(exact, err))) status = assess(exact, out, err);
        if (status && status != TS_NOT_POSITIVE_DEFINITE) break;
        const double excess = status ? INFINITY : excess_of(exact, out);
        if (excess <= 1) return TS_OK;
        exact->engine.caution *= 0.25 / fmin(excess, 1000);
    }
    exact->engine.caution = before;
    return status;
}

static ts_status evaluate(ts_exact *exact, ts_likelihood *out, ts_error *err)
{
    const ts_accuracy *accuracy = &exact->engine.accuracy;
    const bool automatic = accuracy->precision.band_count == 0;
    const bool mixes = automatic && exact->factor.tile_rows >= FEWEST_MIXED_TILE_ROWS;
    ts_status status;
    exact->engine.report.factorizations = 0;
    if (exact->factor.low_rank) return evaluate_low_rank(exact, out, err);
    for (int attempt = 0; mixes && attempt < MIXED_ATTEMPTS; attempt++) {
        if (!(status = factor_mixed(exact, err))) status = assess(exact, out, err);
        if (status && status != TS_NOT_POSITIVE_DEFINITE) return status;
        if (!was_mixed(&exact->engine.report.shares)) return status;
        if (status) break;
        const double excess = excess_of(exact, out);
        if (excess <= 1) return TS_OK;
        if (!(excess < 1000)) break;
        exact->engine.caution *= 0.25 / excess;
    }
    const ts_precision bands = automatic ? ts_uniform_precision(TS_F64) : accuracy->precision;
    status = factor_in_bands(exact, &bands, err);
    return status ? status : assess(exact, out, err);
}

static ts_status evaluate_with_progress(ts_engine *engine, const ts_shape *shape,
                                        ts_likelihood *out, ts_error *err)
{
    ts_exact *exact = (ts_exact *)engine;
    ts_progress_begin(&exact->progress, "likelihood", 0);
    ts_status status = set_field(exact, shape, err);
    if (!status) status = evaluate(exact, out, err);
    ts_progress_end(&exact->progress);
    return status;
}

const ts_engine_kind ts_tile_engine = {.size = sizeof(ts_exact),
                                       .prepare = prepare,
                                       .release = release,
                                       .evaluate = evaluate_with_progress,
                                       .predict = ts_exact_predict};
