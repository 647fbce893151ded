#include "geo/cross_validation.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "comm/comm.h"
#include "geo/folds.h"
#include "geo/user_functions.h"

/* The part of a term's squares that must lie outside a fold. */
static const double LEAST_OUTSIDE = 1e-10;

/* gram <- gram + sign A^T B, over the listed sites or else all. */
static void add_products(const ts_model *model, const double *a, const double *b,
                         const int64_t *sites, int64_t count, double sign, double *gram)
{
    const int64_t n = model->n, width = model->trend.terms + 1;
    for (int64_t j = 0; j < width; j++) {
        for (int64_t k = j; k < width; k++) {
            long double sum = 0;
            for (int64_t i = 0; i < count; i++) {
                const int64_t site = sites ? sites[i] : i;
                sum += a[site + j * n] * b[site + k * n];
            }
            gram[k + j * width] += sign * (double)sum;
        }
    }
}

/* Only the terms' own pivots matter here, so the last is kept well above zero. */
static bool solve_for_terms(const ts_trend *trend, ts_gls *gls, double last)
{
    gls->factor[trend->terms * (trend->terms + 2)] = 2 * last;
    return ts_gls_solve(trend, gls);
}

/* The basis is orthonormal, so this does not depend on the covariance or its precision. */
static bool trend_survives(const ts_model *model, const int64_t *sites, int64_t count, ts_gls *room)
{
    const int64_t width = model->trend.terms + 1;
    const double n = (double)model->n;
    for (int64_t i = 0; i < width * width; i++)
        room->factor[i] = i % (width + 1) ? 0 : n * (1 - LEAST_OUTSIDE);
    add_products(model, model->trend.basis, model->trend.basis, sites, count, -1, room->factor);
    return solve_for_terms(&model->trend, room, n);
}

/* In the values' unit; a Tukey field's is that of its Gaussian one. */
static double observed_at(const ts_field *field, int64_t site)
{
    const ts_trend *trend = &field->model->trend;
    double sum = 0;
    for (int64_t j = 0; j <= trend->terms; j++)
        sum += field->columns[site + j * field->model->n] * trend->triangle[trend->terms][j];
    return trend->centres[trend->terms] + sum / ts_weight_at(&field->sites.points, site);
}

/* What is left of the terms is the u of universal kriging, and `gls` is that of the other folds. */
static void finish_site(const ts_field *field, const ts_folds *folds, const ts_gls *gls,
                        int64_t site, const ts_validation *v)
{
    const ts_model *model = field->model;
    const int64_t row = model->sites.rows[site];
    const double weight = ts_weight_at(&field->sites.points, site);
    double u[TS_MOST_TERMS + 1], miss = 0;
    for (int64_t j = 0; j <= model->trend.terms; j++) {
        u[j] = folds->left[site + j * model->n];
        miss += gls->weights[j] * u[j];
    }
    v->means[row] = observed_at(field, site) - ts_trend_scale(&model->trend) * miss / weight;
    const double spread = folds->variances[site] + ts_gls_variance(&model->trend, gls, u);
    const double signal =
        field->total * spread / weight / weight - ts_nugget_at(field, &model->sites.points, site);
    const double known = model->noise ? model->noise[site] : 0;
    v->variances[row] = fmax(field->shape.most_variance * signal - known, 0);
}

/* Without a fold, columns^T A^-1 columns loses solved_F^T left_F. Returns a row of the first fold
 * without which there is no trend, or -1. */
static int64_t finish_folds(const ts_field *field, const ts_folds *folds, const ts_validation *v)
{
    const ts_model *model = field->model;
    const int64_t width = model->trend.terms + 1, entries = width * width;
    ts_gls whole = {0}, gls;
    add_products(model, field->columns, folds->solved, NULL, model->n, 1, whole.factor);
    for (int64_t fold = 0; fold < folds->count; fold++) {
        const int64_t *sites = folds->sites + folds->starts[fold];
        const int64_t count = folds->starts[fold + 1] - folds->starts[fold];
        if (!trend_survives(model, sites, count, &gls)) return model->sites.rows[sites[0]];
        for (int64_t i = 0; i < entries; i++) gls.factor[i] = whole.factor[i];
        add_products(model, folds->solved, folds->left, sites, count, -1, gls.factor);
        if (!solve_for_terms(&model->trend, &gls, whole.factor[entries - 1]))
            return model->sites.rows[sites[0]];
        for (int64_t i = 0; i < count; i++) finish_site(field, folds, &gls, sites[i], v);
    }
    return -1;
}

static void finish_rows(const ts_field *field, const ts_validation *v)
{
    const ts_sites *sites = &field->model->sites;
    const int variable = sites->axes.variable;
    /* Each row's variable waits where its noise will go. */
    for (int64_t i = 0; i < sites->count; i++)
        v->noises[sites->rows[i]] = variable ? sites->points.axis[variable][i] : 0;
    const ts_coordinates rows = {.count = sites->count, .variable = v->noises};
    ts_finish_targets(field, &(ts_targets){rows, NULL, v->means, v->variances, v->noises});
}

ts_status ts_model_cross_validate(const ts_model *model, const ts_parameters *parameters,
                                  const ts_accuracy *accuracy, const ts_validation *validation,
                                  ts_report *report, int64_t *indispensable, ts_error *err)
{
    const ts_shape shape = ts_shape_of(&model->covariance, parameters);
    ts_engine *engine = NULL;
    ts_folds folds;
    ts_status status;
    *indispensable = -1;
    if ((status = ts_agree(ts_folds_init(&folds, model, validation->folds, err), err)) ||
        (status = ts_engine_new(model, accuracy, &engine, err)))
        goto done;
    status = ts_folds_leave_out(&folds, engine, &shape, err);
    if ((status = ts_user_fault(model->covariance.functions, status, err))) goto done;
    for (int64_t i = 0; i < model->n; i++) validation->means[i] = validation->variances[i] = NAN;
    if ((*indispensable = finish_folds(&engine->field, &folds, validation)) >= 0) {
        status = TS_FAIL(err, TS_INVALID, "the trend cannot be estimated without one of the folds");
        goto done;
    }
    finish_rows(&engine->field, validation);
    *report = engine->report;
done:
    ts_engine_free(engine);
    ts_folds_release(&folds);
    return status;
}
