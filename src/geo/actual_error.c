/* With w a target's kriging weights, and C, c and c0 the true covariances of the sites, of the
 * sites with the target, and of the target: the error is c0 - 2 w^T c + w^T C w. */
#include "geo/actual_error.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"
#include "geo/predict.h"
#include "geo/user_functions.h"
#include "geo/vecchia.h"
#include "geo/vecchia_inverse.h"
#include "linalg/cholesky.h"
#include "tile/blas.h"

static const char WHAT[] = "the kriging weights";

enum { TARGETS_AT_ONCE = 16 * TS_THIN };

/* A field, and the targets as it takes them. */
typedef struct side {
    ts_field field;
    ts_sites targets;
    ts_placed placed;
} side;

typedef struct judging {
    const ts_targets *targets;
    ts_engine *engine;
    side assumed, actual;
    ts_chain chain;    /* of the targets, under Vecchia's method */
    double *solved;    /* A^-1 columns */
    double *column;    /* room for one, of the sites or the targets */
    int64_t *by_row;   /* the actual model's sites */
    ts_thin weights;   /* a column for each target of a batch, in the assumed model's order */
    ts_thin reordered; /* the same for the actual one, and then its A times that */
    ts_thin product;
    ts_graph *graph;
    ts_matrix shares; /* says which rank multiplies by which tile; it has no storage */
    ts_correlation_source source;
} judging;

static ts_status set_side(side *s, const ts_model *model, const ts_shape *shape,
                          const ts_targets *targets, ts_error *err)
{
    const ts_status status =
        ts_field_set_with(&s->field, model, shape, &targets->coordinates, &s->targets, err);
    return status ? status : ts_field_place(&s->field, &s->targets, &s->placed, err);
}

static void release_side(side *s)
{
    ts_placed_release(&s->placed);
    ts_sites_release(&s->targets);
    ts_field_release(&s->field);
}

/* A target's correlations with the sites, without its own weight. */
static void correlate(const side *s, int64_t target, double *out)
{
    const int64_t n = s->field.model->n;
    const ts_points point = ts_points_from(&s->placed.points, target);
    ts_field_block(&s->field, &s->field.sites.points, &point,
                   &(ts_block){out, n, 1, ts_round_up(n, TS_THIN), TS_F64});
    for (int64_t i = 0; point.weights && i < n; i++) out[i] /= point.weights[0];
}

/* Follows the chain backwards, from the target to the observations that it leans on. */
static void unwind(const judging *j, int64_t target, int64_t column)
{
    const ts_chain *chain = &j->chain;
    const int64_t own = chain->run.places[target];
    double *shares = memset(j->column, 0, (size_t)own * sizeof *shares);
    shares[own] = 1 / ts_weight_at(&chain->placed.points, target);
    for (int64_t place = own; place >= 0; place--) {
        const ts_link link = ts_chain_at(chain, place);
        for (int64_t i = 0; shares[place] != 0 && i < link.count; i++) {
            const int32_t site = link.neighbours[i], parent = ts_chain_place(chain, site);
            if (site < 0) continue;
            *(parent < 0 ? ts_thin_at(&j->weights, site, column) : shares + parent) +=
                shares[place] * link.weights[i];
        }
    }
}

/* A^-1 k, the weights of simple kriging. */
static ts_status find_simple_weights(const judging *j, int64_t first, int64_t count, ts_error *err)
{
    const ts_thin *w = &j->weights;
    ts_thin_load(w, NULL, 0);
    if (j->engine->kind == &ts_vecchia_engine) {
        for (int64_t t = 0; t < count; t++) unwind(j, first + t, t);
        return TS_OK;
    }
    for (int64_t t = 0; t < count; t++) {
        correlate(&j->assumed, first + t, j->column);
        for (int64_t i = 0; i < w->rows; i++) *ts_thin_at(w, i, t) = j->column[i];
    }
    const ts_exact *exact = (const ts_exact *)j->engine;
    const ts_status status = ts_solve_thin(exact->graph, &exact->factor, false, w, err);
    return status ? status : ts_solve_thin(exact->graph, &exact->factor, true, w, err);
}

/* Adds A^-1 X (X^T A^-1 X)^-1 u, where u = x - X^T A^-1 k, and passes the sum to the actual side.
 */
static void make_unbiased(const judging *j, int64_t target, int64_t column)
{
    const ts_field *field = &j->assumed.field;
    const ts_model *model = field->model;
    const int64_t n = model->n, terms = model->trend.terms;
    double u[TS_MOST_TERMS];
    ts_trend_terms(&model->trend, j->targets->covariates, j->assumed.targets.rows[target], u);
    for (int64_t k = 0; k < terms; k++)
        for (int64_t i = 0; i < n; i++)
            u[k] -= field->columns[i + k * n] * *ts_thin_at(&j->weights, i, column);
    const ts_block factor = {j->engine->gls.factor, terms, terms, terms + 1, TS_F64};
    const ts_block vector = {u, terms, 1, terms, TS_F64};
    if (terms) ts_trsm((ts_triangle){.op = TS_PLAIN}, 1, &factor, &vector);
    if (terms) ts_trsm((ts_triangle){.op = TS_TRANSPOSE}, 1, &factor, &vector);
    for (int64_t i = 0; i < n; i++) {
        const int64_t site = j->by_row[model->sites.rows[i]];
        double weight = *ts_thin_at(&j->weights, i, column);
        for (int64_t k = 0; k < terms; k++) weight += j->solved[i + k * n] * u[k];
        *ts_thin_at(&j->reordered, site, column) =
            weight * ts_weight_at(&field->sites.points, i) /
            ts_weight_at(&j->actual.field.sites.points, site);
    }
}

static void product_loop(ts_graph *graph, void *context)
{
    const judging *j = context;
    ts_submit_source_product(graph, &j->source.source, &j->shares, &j->reordered, &j->product);
}

static double actual_error(const judging *j, int64_t target, int64_t column)
{
    const ts_field *field = &j->actual.field;
    const ts_points point = ts_points_from(&j->actual.placed.points, target);
    double priors[TS_THIN];
    ts_field_pairs(field, &(ts_pairs){point, point, TS_THIN}, priors);
    correlate(&j->actual, target, j->column);
    long double sum = priors[0] / pow(ts_weight_at(&point, 0), 2);
    for (int64_t i = 0; i < field->model->n; i++)
        sum += *ts_thin_at(&j->reordered, i, column) *
               (*ts_thin_at(&j->product, i, column) - 2 * j->column[i]);
    return field->shape.most_variance * field->total * fmax((double)sum, 0);
}

static ts_status judge_batch(judging *j, int64_t first, int64_t count, ts_error *err)
{
    ts_status status = find_simple_weights(j, first, count, err);
    if (status) return status;
#pragma omp parallel for schedule(static, TS_THIN)
    for (int64_t t = 0; t < count; t++) make_unbiased(j, first + t, t);
    ts_thin_load(&j->product, NULL, 0);
    status = ts_thin_accumulate(j->graph, product_loop, j, &j->shares, &j->product, err);
    for (int64_t t = 0; !status && t < count; t++)
        j->targets->variances[j->actual.targets.rows[first + t]] = actual_error(j, first + t, t);
    return status;
}

static ts_status solve_columns(judging *j, const ts_shape *shape, ts_error *err)
{
    const ts_model *model = j->engine->model;
    if (j->engine->kind != &ts_vecchia_engine) {
        ts_exact *exact = (ts_exact *)j->engine;
        const ts_status status = ts_exact_solve(exact, shape, true, err);
        for (int64_t k = 0; !status && k < model->trend.terms; k++)
            for (int64_t i = 0; i < model->n; i++)
                j->solved[i + k * model->n] = *ts_thin_at(&exact->audit.solution, i, k);
        return status;
    }
    ts_chain own = {0};
    ts_likelihood likelihood;
    ts_status status = ts_engine_evaluate(j->engine, shape, &likelihood, err);
    if (!status) status = ts_vecchia_invert(j->engine, &own, j->solved, err);
    ts_chain_release(&own);
    if (!status)
        status = ts_chain_init(&j->chain, &j->assumed.field, &model->neighbourhood->order,
                               &j->assumed.targets,
                               TS_MORE_NEIGHBOURS * (int64_t)j->engine->accuracy.neighbours, err);
    return status ? status : ts_chain_link(&j->chain, 0, j->assumed.targets.count, err);
}

static ts_status make_room(judging *j, int64_t order, ts_error *err)
{
    const ts_model *model = j->actual.field.model;
    const int64_t n = model->n, m = j->targets->coordinates.count;
    const int64_t batch = ts_min(TARGETS_AT_ONCE, m), width = j->engine->model->trend.terms + 1;
    if (!(j->solved = ts_allocate(n * width, sizeof *j->solved, WHAT, err)) ||
        !(j->column = ts_allocate(n + m + TS_THIN, sizeof *j->column, WHAT, err)) ||
        !(j->by_row = ts_allocate(n, sizeof *j->by_row, WHAT, err)))
        return TS_NO_MEMORY;
    for (int64_t i = 0; i < n; i++) j->by_row[model->sites.rows[i]] = i;
    const ts_points *sites = &j->actual.field.sites.points;
    j->source = ts_correlations(&j->actual.field, sites, sites);
    ts_status status;
    if ((status = ts_thin_init(&j->weights, n, batch, order, err)) ||
        (status = ts_thin_init(&j->reordered, n, batch, order, err)) ||
        (status = ts_thin_init(&j->product, n, batch, order, err)))
        return status;
    return ts_graph_new(&j->graph, err);
}

static ts_status judge(judging *j, const ts_shape *shape, const ts_truth *truth, ts_error *err)
{
    const ts_model *model = j->engine->model;
    const ts_shape actual = ts_shape_of(&truth->model->covariance, &truth->parameters);
    const int64_t m = j->targets->coordinates.count, tile = j->engine->report.tile;
    const int64_t order = tile ? tile : ts_default_tile_order(model->n);
    ts_status status;
    if (!(status = set_side(&j->assumed, model, shape, j->targets, err)) &&
        !(status = set_side(&j->actual, truth->model, &actual, j->targets, err)))
        status = make_room(j, order, err);
    if ((status = ts_agree(status, err)) ||
        (status = ts_matrix_init_on_ranks(&j->shares, model->n, model->n, order, true, NULL, err)))
        return status;
    ts_progress progress;
    ts_progress_begin(&progress, "efficiency", (double)(m + TARGETS_AT_ONCE));
    progress.nested = TARGETS_AT_ONCE;
    status = solve_columns(j, shape, err);
    for (int64_t first = 0; !status && first < m; first += TARGETS_AT_ONCE) {
        const int64_t count = ts_min(TARGETS_AT_ONCE, m - first);
        progress.nested = (double)count;
        status = judge_batch(j, first, count, err);
    }
    ts_progress_end(&progress);
    return status;
}

/* Then both arrange the targets alike. */
static bool has_same_sites(const ts_model *a, const ts_model *b)
{
    return a->n == b->n && a->fingerprint.places == b->fingerprint.places &&
           !memcmp(&a->sites.axes, &b->sites.axes, sizeof a->sites.axes) &&
           a->sites.unit == b->sites.unit && a->sites.time_unit == b->sites.time_unit;
}

ts_status ts_model_actual_errors(const ts_model *model, const ts_parameters *parameters,
                                 const ts_accuracy *accuracy, const ts_truth *truth,
                                 const ts_targets *targets, ts_report *report, ts_error *err)
{
    if (!has_same_sites(model, truth->model))
        return TS_FAIL(err, TS_INVALID, "the two models must have the same sites, row for row");
    const bool whole = accuracy->method == TS_VECCHIA &&
                       TS_MORE_NEIGHBOURS * (int64_t)accuracy->neighbours >= model->n;
    const ts_accuracy chosen = whole ? ts_exact_instead(accuracy) : *accuracy;
    const ts_shape shape = ts_shape_of(&model->covariance, parameters);
    judging j = {.targets = targets};
    ts_status status = ts_engine_new(model, &chosen, &j.engine, err);
    if (status) return status;
    status = ts_user_fault(model->covariance.functions, judge(&j, &shape, truth, err), err);
    *report = j.engine->report;
    ts_graph_free(j.graph);
    ts_matrix_release(&j.shares);
    ts_thin_release(&j.weights);
    ts_thin_release(&j.reordered);
    ts_thin_release(&j.product);
    free(j.solved);
    free(j.column);
    free(j.by_row);
    ts_chain_release(&j.chain);
    release_side(&j.assumed);
    release_side(&j.actual);
    ts_engine_free(j.engine);
    return ts_user_fault(truth->model->covariance.functions, status, err);
}
