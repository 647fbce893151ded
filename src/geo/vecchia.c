#include "geo/vecchia.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"

typedef struct vecchia {
    ts_engine engine;
    ts_field guide, changed[TS_MOST_PARAMETERS];
} vecchia;

static ts_status prepare(ts_engine *engine, ts_error *err)
{
    if (engine->accuracy.neighbours > 0) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "Vecchia's method needs at least one neighbour");
}

static void release(ts_engine *engine)
{
    vecchia *v = (vecchia *)engine;
    ts_field_release(&v->guide);
    for (int k = 0; k < TS_MOST_PARAMETERS; k++) ts_field_release(v->changed + k);
}

/* Entry (i, j) of a symmetric matrix whose lower triangle is packed by rows. */
static double packed(const double *triangle, int64_t i, int64_t j)
{
    return i < j ? triangle[j * (j + 1) / 2 + i] : triangle[i * (i + 1) / 2 + j];
}

/* The change in log det X^T A^-1 X, which REML adds: tr G^-1 dG, by the polar identity. */
static double restricted_change(const ts_trend *trend, const ts_gls *gls, const double *change)
{
    double trace = 0;
    for (int j = 0; j < trend->terms; j++) {
        double u[2][TS_MOST_TERMS], size = DBL_MIN;
        for (int i = 0; i < trend->terms; i++) size = fmax(size, fabs(packed(change, i, j)));
        for (int side = 0; side < 2; side++)
            for (int i = 0; i < trend->terms; i++)
                u[side][i] = packed(change, i, j) / size + (i != j ? 0 : side ? -1 : 1);
        trace += size * (ts_gls_variance(trend, gls, u[0]) - ts_gls_variance(trend, gls, u[1])) / 4;
    }
    return trace;
}

/* The covariance is s A. With t = d log det A, r = d log s and Q the quadratic form:
 *   d loglik    = -(t + dQ/s + (n - Q/s) r) / 2
 *   information = A's + (n r r' + t r' + t' r) / 2,
 * and a profiled s has r = -t/n. */
static void find_effects(const ts_pass *pass, const double *sums, const ts_gls *gls,
                         bool restricted, double scale, ts_changes *changes)
{
    const ts_conditioning *c = &pass->layout;
    const ts_field *field = pass->fields[0];
    const ts_trend *trend = &field->model->trend;
    const bool profiled = field->shape.least_variance < field->shape.most_variance;
    const double n = (double)field->model->n, freedom = n - (restricted ? trend->terms : 0);
    double t[TS_MOST_PARAMETERS], r[TS_MOST_PARAMETERS];
    for (int k = 0; k < changes->count; k++) {
        const double *terms = sums + (k + 1) * c->terms;
        const ts_field *changed = pass->fields[k + 1];
        const double log_total = log(changed->total / field->total);
        t[k] = terms[0];
        r[k] = profiled
                   ? -t[k] / n
                   : log(changed->shape.most_variance / field->shape.most_variance) + log_total;
        double quadratic = 0;
        for (int64_t a = 0; a < c->columns; a++)
            for (int64_t b = 0; b < c->columns; b++)
                quadratic += gls->weights[a] * gls->weights[b] * packed(terms + 1, a, b);
        const double logdet = t[k] + (restricted ? restricted_change(trend, gls, terms + 1) : 0);
        changes->of[k].loglik =
            -(logdet + quadratic / scale + (freedom - gls->quadratic / scale) * r[k]) / 2;
        changes->of[k].log_variance = r[k] - log_total;
    }
    for (int k = 0; k < changes->count; k++)
        for (int l = 0; l < changes->count; l++)
            changes->of[k].information[l] = packed(sums + c->information, k, l) +
                                            (n * r[k] * r[l] + t[k] * r[l] + t[l] * r[k]) / 2;
}

ts_report ts_vecchia_report(double rounding)
{
    return (ts_report){.error = INFINITY,
                       .least_error = rounding,
                       .shares = {.storage[TS_F64] = 1, .updates[TS_IN_F64] = 1}};
}

static ts_status conclude(ts_engine *engine, ts_vecchia_request *request, const ts_pass *pass,
                          const double *sums, ts_likelihood *out, ts_error *err)
{
    const ts_conditioning *c = &pass->layout;
    const bool restricted = engine->accuracy.restricted;
    ts_gls own, *gls = request->guides ? &own : &engine->gls;
    for (int64_t a = 0; a < c->columns; a++)
        for (int64_t b = 0; b < c->columns; b++)
            gls->factor[a + b * c->columns] = packed(sums + 1, a, b);
    if (!isfinite(sums[0]) || !ts_gls_solve(&engine->model->trend, gls))
        return ts_not_conditionable(err);
    *out = ts_field_likelihood(pass->fields[0], restricted, sums[0], gls);
    /* A^-1's diagonal conditions on all the other sites, so it is larger than these precisions. */
    out->error = ts_rounding_floor(20 * sums[c->precisions]);
    request->typical_variance = sums[c->precisions] / sums[c->precisions + 1];
    if (request->changes) find_effects(pass, sums, gls, restricted, out->scale, request->changes);
    if (!request->guides) engine->report = ts_vecchia_report(out->error);
    return TS_OK;
}

ts_status ts_vecchia_evaluate(ts_engine *engine, ts_vecchia_request *request, ts_likelihood *out,
                              ts_error *err)
{
    vecchia *v = (vecchia *)engine;
    const ts_model *model = engine->model;
    const int changes = request->changes ? request->changes->count : 0;
    const ts_field *fields[TS_MOST_PARAMETERS + 1];
    ts_pass pass = {.fields = fields, .site_count = model->n, .on_cpu = request->guides};
    double *sums = NULL;
    ts_status status = ts_poll_interrupt(err);
    for (int k = 0; !status && k <= changes; k++) {
        ts_field *field = k ? v->changed + k - 1 : request->guides ? &v->guide : &engine->field;
        status = ts_field_set(field, model, k ? request->changes->shapes + k - 1 : request->shape,
                              NULL, err);
        fields[k] = field;
    }
    if (!status)
        status = ts_neighbourhood_suit(model, &request->metric, engine->accuracy.neighbours,
                                       request->sampled, &pass.sets, err);
    if (!status) {
        pass.head = model->neighbourhood->head;
        pass.layout = ts_conditioning_for(pass.sets->size, model->trend.terms + 1, changes);
        sums =
            ts_allocate(pass.layout.cells - pass.layout.sums, sizeof *sums, "the likelihood", err);
        if (!sums) status = TS_NO_MEMORY;
    }
    if (!(status = ts_agree(status, err)) && sums && !(status = ts_run_pass(&pass, sums, err)))
        status = conclude(engine, request, &pass, sums, out, err);
    free(sums);
    return status;
}

static ts_status evaluate(ts_engine *engine, const ts_shape *shape, ts_likelihood *out,
                          ts_error *err)
{
    ts_progress progress;
    ts_progress_begin(&progress, "likelihood", 1);
    progress.nested = 1;
    ts_vecchia_request request = {shape, .metric = ts_metric_for(engine->model, shape)};
    const ts_status status = ts_vecchia_evaluate(engine, &request, out, err);
    ts_progress_end(&progress);
    return status;
}

const ts_engine_kind ts_vecchia_engine = {.size = sizeof(vecchia),
                                          .prepare = prepare,
                                          .release = release,
                                          .evaluate = evaluate,
                                          .predict = ts_vecchia_predict};
