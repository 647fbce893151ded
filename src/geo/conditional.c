/* A draw is the kriging mean, plus a draw of simple kriging's errors, plus what a draw of the
 * trend's coefficients changes. A method supplies the first two. */
#include "geo/conditional.h"

#include <math.h>
#include <stdlib.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/random.h"
#include "comm/comm.h"
#include "geo/exact.h"
#include "geo/joint_model.h"
#include "geo/tukey.h"
#include "geo/user_functions.h"
#include "geo/vecchia.h"
#include "geo/vecchia_chain.h"
#include "linalg/cholesky.h"

static const char WHAT[] = "the simulation";

enum { DRAWS_AT_ONCE = 8 * TS_THIN };

typedef struct simulation {
    const ts_draws *draws;
    ts_sites targets;
    ts_field field;
    ts_gls gls;
    double *products; /* a row of k^T A^-1 columns for each target, without its weight */
    ts_progress progress;
} simulation;

/* A draw's numbers: for the targets' errors, for their noise, and for the trend. */
typedef enum purpose { FOR_ERRORS, FOR_NOISE, FOR_TREND } purpose;

static void find_normals(const simulation *s, int64_t draw, purpose use, int64_t first,
                         int64_t count, double *out)
{
    const int64_t m = s->targets.count;
    ts_random_normal((ts_random){s->draws->seed, TS_STREAM_CONDITIONAL},
                     draw * (2 * m + TS_MOST_TERMS) + use * m + first, count, out);
}

static double *draw_at(const simulation *s, int64_t target, int64_t draw)
{
    return s->draws->values + s->targets.rows[target] + draw * s->targets.count;
}

static ts_status draw_chain_errors(const simulation *s, const ts_chain *chain, int64_t first,
                                   ts_error *err)
{
    const int64_t m = s->targets.count, count = ts_min(TS_THIN, s->draws->count - first);
    double *errors = ts_allocate_zeroed(m * (TS_THIN + 1), sizeof *errors, WHAT, err);
    if (!errors) return TS_NO_MEMORY;
    double *normals = errors + m * TS_THIN;
    for (int64_t j = 0; j < count; j++) {
        find_normals(s, first + j, FOR_ERRORS, 0, m, normals);
        for (int64_t t = 0; t < m; t++) errors[t * TS_THIN + j] = normals[t];
    }
    for (int64_t place = 0; place < m; place++) {
        const ts_link link = ts_chain_at(chain, place);
        const int64_t target = chain->run.tree.members[chain->run.members[place]].site;
        double *own = errors + target * TS_THIN, sum[TS_THIN];
        for (int j = 0; j < TS_THIN; j++) sum[j] = own[j] * link.deviation;
        for (int64_t i = 0; i < link.count; i++) {
            if (link.neighbours[i] < chain->observed) continue;
            const double *earlier = errors + (link.neighbours[i] - chain->observed) * TS_THIN;
#pragma omp simd
            for (int j = 0; j < TS_THIN; j++) sum[j] += link.weights[i] * earlier[j];
        }
        for (int j = 0; j < TS_THIN; j++) own[j] = sum[j];
    }
    for (int64_t j = 0; j < count; j++)
        for (int64_t t = 0; t < m; t++)
            *draw_at(s, t, first + j) =
                errors[t * TS_THIN + j] / ts_weight_at(&chain->placed.points, t);
    free(errors);
    return TS_OK;
}

static ts_status draw_from_chain(simulation *s, const ts_chain *chain, ts_error *err)
{
    const int64_t m = s->targets.count, width = s->field.model->trend.terms + 1;
    double *rows = ts_allocate_zeroed(m * width, sizeof *rows, WHAT, err);
    if (!rows) return TS_NO_MEMORY;
    ts_chain_propagate(chain, width, rows);
    for (int64_t t = 0; t < m; t++)
        for (int64_t j = 0; j < width; j++)
            s->products[t * width + j] =
                rows[chain->run.places[t] * width + j] / ts_weight_at(&chain->placed.points, t);
    free(rows);
    ts_status status = TS_OK;
#pragma omp parallel for schedule(dynamic)
    for (int64_t first = 0; first < s->draws->count; first += TS_THIN) {
        ts_error own;
        if (ts_interrupted() || !draw_chain_errors(s, chain, first, &own)) continue;
#pragma omp critical(ts_draw_failure)
        status = TS_NO_MEMORY, *err = own;
    }
    return status ? status : ts_poll_interrupt(err);
}

/* All the targets are one chain, since draws of separate ones would not join. */
static ts_status draw_by_vecchia(simulation *s, const ts_accuracy *accuracy, ts_report *report,
                                 ts_error *err)
{
    const ts_model *model = s->field.model;
    const int64_t m = s->targets.count;
    const int64_t neighbours = TS_MORE_NEIGHBOURS * (int64_t)accuracy->neighbours;
    ts_engine *engine = NULL;
    ts_likelihood likelihood;
    ts_chain chain = {0};
    ts_status status;
    s->progress.nested = 0.2;
    if ((status = ts_engine_new(model, accuracy, &engine, err)) ||
        (status = ts_engine_evaluate(engine, &s->field.shape, &likelihood, err)) ||
        (status = ts_chain_init(&chain, &s->field, &model->neighbourhood->order, &s->targets,
                                ts_min(neighbours, model->n + m), err)))
        goto done;
    s->gls = engine->gls;
    *report = engine->report;
    s->progress.nested = 0.7;
    if (!(status = ts_chain_link(&chain, 0, m, err)))
        status = ts_agree(draw_from_chain(s, &chain, err), err);
done:
    ts_chain_release(&chain);
    ts_engine_free(engine);
    return status;
}

typedef struct joint_factor {
    ts_joint_model joint;
    ts_exact *exact;
    ts_thin white, coloured;
} joint_factor;

static ts_status factor_jointly(simulation *s, joint_factor *f, const ts_accuracy *accuracy,
                                ts_error *err)
{
    ts_engine *engine;
    ts_likelihood likelihood;
    ts_status status;
    if ((status = ts_agree(ts_joint_init(&f->joint, &s->field, &s->targets, err), err)) ||
        (status = ts_engine_new(&f->joint.model, accuracy, &engine, err)))
        return status;
    f->exact = (ts_exact *)engine;
    for (int tries = 0; tries < TS_JITTER_TRIES; tries++) {
        ts_joint_set_jitter(&f->joint, &s->field, ts_jitter(tries));
        s->progress.nested = tries ? 0 : 0.9;
        status = ts_engine_evaluate(engine, &s->field.shape, &likelihood, err);
        if (status != TS_NOT_POSITIVE_DEFINITE || err->index >= 0) break;
    }
    return status;
}

static ts_status make_room(joint_factor *f, int64_t columns, ts_error *err)
{
    const ts_matrix *l = &f->exact->factor;
    ts_thin_release(&f->white);
    ts_thin_release(&f->coloured);
    ts_status status = ts_thin_init(&f->white, l->rows, columns, l->order, err);
    if (!status) status = ts_thin_init(&f->coloured, l->rows, columns, l->order, err);
    return ts_agree(status, err);
}

/* Entry (target, column) of L white, without the target's weight. */
static double coloured_at(const simulation *s, const joint_factor *f, int64_t target,
                          int64_t column)
{
    const int64_t site = f->joint.sites[s->field.model->n + target];
    return *ts_thin_at(&f->coloured, site, column) /
           ts_weight_at(&f->exact->engine.field.sites.points, site);
}

/* With L = [L11 0; L21 L22] and Y = L11^-1 columns, the products are L21 Y. */
static ts_status krige_jointly(simulation *s, joint_factor *f, ts_error *err)
{
    const ts_model *model = s->field.model;
    const int64_t n = model->n, m = s->targets.count, width = model->trend.terms + 1;
    const int64_t *sites = f->joint.sites;
    const ts_thin *y = &f->white;
    ts_status status = make_room(f, width, err);
    if (status) return status;
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < n; i++) *ts_thin_at(y, sites[i], j) = s->field.columns[i + j * n];
    if ((status = ts_solve_thin(f->exact->graph, &f->exact->factor, false, y, err))) return status;
    for (int64_t j = 0; j < width; j++) {
        for (int64_t t = 0; t < m; t++) *ts_thin_at(y, sites[n + t], j) = 0;
        for (int64_t k = 0; k <= j; k++)
            for (int64_t i = 0; i < y->rows; i++)
                s->gls.factor[j + k * width] += *ts_thin_at(y, i, j) * *ts_thin_at(y, i, k);
    }
    err->index = -1;
    if (!ts_gls_solve(&model->trend, &s->gls))
        return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE, "use a nugget, or a shorter range");
    status = ts_multiply_thin(f->exact->graph, &f->exact->factor, y, &f->coloured, err);
    for (int64_t t = 0; !status && t < m; t++)
        for (int64_t j = 0; j < width; j++) s->products[t * width + j] = coloured_at(s, f, t, j);
    return status;
}

/* They are L22 times independent normal numbers. */
static ts_status draw_joint_errors(simulation *s, joint_factor *f, int64_t first, ts_error *err)
{
    const int64_t m = s->targets.count, count = ts_min(DRAWS_AT_ONCE, s->draws->count - first);
    const int64_t *sites = f->joint.sites + s->field.model->n;
    ts_status status = make_room(f, count, err);
    if (status) return status;
#pragma omp parallel for
    for (int64_t j = 0; j < count; j++) {
        double *normals = s->draws->values + (first + j) * m;
        find_normals(s, first + j, FOR_ERRORS, 0, m, normals);
        for (int64_t t = 0; t < m; t++) *ts_thin_at(&f->white, sites[t], j) = normals[t];
    }
    status = ts_multiply_thin(f->exact->graph, &f->exact->factor, &f->white, &f->coloured, err);
    for (int64_t j = 0; !status && j < count; j++)
        for (int64_t t = 0; t < m; t++) *draw_at(s, t, first + j) = coloured_at(s, f, t, j);
    return status;
}

static ts_status draw_by_tiles(simulation *s, const ts_accuracy *accuracy, ts_report *report,
                               ts_error *err)
{
    joint_factor f = {0};
    ts_status status = factor_jointly(s, &f, accuracy, err);
    if (!status) status = krige_jointly(s, &f, err);
    for (int64_t first = 0; !status && first < s->draws->count; first += DRAWS_AT_ONCE)
        status = draw_joint_errors(s, &f, first, err);
    if (!status) *report = f.exact->engine.report;
    ts_thin_release(&f.white);
    ts_thin_release(&f.coloured);
    ts_engine_free((ts_engine *)f.exact);
    ts_joint_release(&f.joint);
    return status;
}

/* A target's products become how each of the trend's normal numbers moves it, and then its mean. */
static void finish_products(const simulation *s)
{
    const ts_trend *trend = &s->field.model->trend;
#pragma omp parallel for if (s->targets.count > 2000)
    for (int64_t t = 0; t < s->targets.count; t++) {
        double terms[TS_MOST_TERMS], residual = 0, *row = s->products + t * (trend->terms + 1);
        ts_trend_terms(trend, s->draws->covariates, s->targets.rows[t], terms);
        for (int j = 0; j <= trend->terms; j++) residual += s->gls.weights[j] * row[j];
        row[trend->terms] = ts_trend_mean(trend, &s->gls, terms) + ts_trend_scale(trend) * residual;
        for (int j = 0; j < trend->terms; j++) row[j] = terms[j] - row[j];
        ts_gls_variance(trend, &s->gls, row);
    }
}

static double noise_deviation(const simulation *s, int64_t target)
{
    const double *known = s->draws->known_noise;
    return sqrt(ts_nugget_at(&s->field, &s->targets.points, target) * s->field.shape.most_variance +
                (known ? known[s->targets.rows[target]] : 0));
}

/* The draw holds simple kriging's errors. */
static void finish_draw(const simulation *s, int64_t draw)
{
    enum { STRIP = 256 };
    const ts_field *field = &s->field;
    const ts_covariance *c = &field->model->covariance;
    const int64_t m = s->targets.count, terms = field->model->trend.terms;
    const double deviation = sqrt(field->shape.most_variance) * sqrt(field->total);
    const ts_tukey tukey =
        c->location < 0 ? (ts_tukey){0} : ts_tukey_of(c, &field->shape, field->total);
    double shifts[TS_MOST_TERMS], noises[STRIP];
    find_normals(s, draw, FOR_TREND, 0, terms, shifts);
    for (int64_t t = 0; t < m; t++) {
        const double *row = s->products + t * (terms + 1);
        double *out = draw_at(s, t, draw), error = *out;
        for (int64_t j = 0; j < terms; j++) error += row[j] * shifts[j];
        double value = row[terms] + deviation * error;
        if (s->draws->noisy) {
            if (t % STRIP == 0) find_normals(s, draw, FOR_NOISE, t, ts_min(STRIP, m - t), noises);
            value += noise_deviation(s, t) * noises[t % STRIP];
        }
        *out = c->location < 0 ? value : ts_tukey_value(&tukey, value / deviation);
    }
}

static ts_status prepare(simulation *s, const ts_model *model, const ts_shape *shape, ts_error *err)
{
    const ts_coordinates *targets = &s->draws->coordinates;
    s->products =
        ts_allocate(targets->count * (model->trend.terms + 1), sizeof *s->products, WHAT, err);
    if (!s->products) return TS_NO_MEMORY;
    return ts_field_set_with(&s->field, model, shape, targets, &s->targets, err);
}

ts_status ts_model_draw(const ts_model *model, const ts_parameters *parameters,
                        const ts_accuracy *accuracy, const ts_draws *draws, ts_report *report,
                        ts_error *err)
{
    const ts_shape shape = ts_shape_of(&model->covariance, parameters);
    const ts_accuracy chosen =
        ts_is_one_large_set(model, accuracy) ? ts_exact_instead(accuracy) : *accuracy;
    simulation s = {.draws = draws};
    ts_progress_begin(&s.progress, "simulation", 1);
    ts_status status = ts_agree(prepare(&s, model, &shape, err), err);
    if (!status)
        status = (chosen.method == TS_VECCHIA ? draw_by_vecchia : draw_by_tiles)(&s, &chosen,
                                                                                 report, err);
    if (!(status = ts_user_fault(model->covariance.functions, status, err))) {
        finish_products(&s);
#pragma omp parallel for
        for (int64_t draw = 0; draw < draws->count; draw++) finish_draw(&s, draw);
    }
    ts_progress_end(&s.progress);
    ts_field_release(&s.field);
    ts_sites_release(&s.targets);
    free(s.products);
    return status;
}
