#include "geo/field.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "geo/summand.h"
#include "geo/tukey.h"

static const char WHAT[] = "the covariance";

static bool is_isotropic(const ts_model *model)
{
    const ts_summand *s = model->covariance.summands;
    for (int k = 1; k < model->sites.axes.space; k++)
        if (s->range[k] != s->range[0]) return false;
    return !model->sites.axes.time;
}

/* Whether the points' variances differ. */
static bool is_weighted(const ts_model *model)
{
    return model->noise || model->sites.axes.variable || model->covariance.functions;
}

static bool is_plain(const ts_model *model)
{
    const ts_covariance *c = &model->covariance;
    return c->summand_count == 1 && c->summands[0].family <= TS_POWERED && !is_weighted(model) &&
           model->sites.points.dimension <= 3;
}

void ts_field_stretch(const ts_field *field, const ts_points *points, int64_t count, double *out,
                      int64_t stride)
{
    const ts_summand_tables *t = field->summands;
    const ts_axes *axes = &field->model->sites.axes;
    const ts_box *box = &field->model->box;
    const bool scales = field->model->covariance.summands[0].family != TS_FUNCTION;
    for (int k = 0; k < points->dimension; k++, out += stride) {
        const double *own = points->axis[k];
        if (!scales || k >= axes->space + !!axes->time) {
            memcpy(out, own, (size_t)count * sizeof *out);
            continue;
        }
        /* From a corner, so that far coordinates lose no digits. */
        const int other = k < 2 && points->dimension > 1 ? 1 - k : k;
        const double turn = other == k ? 0 : t->turns[k];
        for (int64_t i = 0; i < count; i++)
            out[i] = (own[i] - box->low[k]) * t->scales[k] +
                     (points->axis[other][i] - box->low[other]) * turn;
    }
}

void ts_placed_release(ts_placed *placed)
{
    free(placed->storage);
    *placed = (ts_placed){0};
}

/* Each point with itself. */
static void find_priors(const ts_field *field, const ts_points *points, int64_t count, double *out)
{
    for (int64_t first = 0; first < count; first += TS_THIN) {
        const ts_points these = ts_points_from(points, first);
        ts_field_pairs(field, &(ts_pairs){these, these, TS_THIN}, out + first);
    }
}

double ts_jitter(int tries)
{
    return 1e-10 * pow(100, tries);
}

double ts_nugget_at(const ts_field *field, const ts_points *points, int64_t i)
{
    const int variable = field->model->sites.axes.variable;
    const bool second = variable && points->axis[variable][i] != 0;
    return field->shape.of[second ? field->model->covariance.second_nugget : TS_NUGGET];
}

/* The weights give the model's own sites a variance of 1 with their noise, and others without. */
static ts_status place(const ts_field *field, const ts_sites *sites, ts_placed *out, ts_error *err)
{
    const ts_model *model = field->model;
    const int64_t n = sites->count, padded = n + TS_THIN;
    ts_placed_release(out);
    out->points = sites->points;
    if (field->plain ? is_isotropic(model) : !is_weighted(model)) return TS_OK;
    if (!(out->storage = ts_allocate_zeroed(3 * padded, sizeof(double), WHAT, err)))
        return TS_NO_MEMORY;
    if (field->plain) {
        ts_field_stretch(field, &sites->points, n, out->storage, padded);
        for (int k = 0; k < out->points.dimension; k++)
            out->points.axis[k] = out->storage + k * padded;
        return TS_OK;
    }
    double *priors = out->storage, *weights = priors + padded;
    find_priors(field, &sites->points, n, priors);
    out->priors = priors;
    out->points.weights = weights;
    for (int64_t i = 0; i < n; i++) {
        const bool observed = sites == &model->sites;
        const double known =
            observed && model->noise ? model->noise[i] / field->shape.most_variance : 0;
        const double noise =
            observed ? (ts_nugget_at(field, &sites->points, i) + known) / field->total : 0;
        weights[i] = !observed && priors[i] == 0 ? 1 : 1 / sqrt(priors[i] + noise);
        if (weights[i] > 0 && isfinite(weights[i])) continue;
        err->index = observed ? sites->rows[i] : -1;
        return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE, "the variance of %s is %g",
                       observed ? "that row" : "a target", priors[i] + noise);
    }
    return TS_OK;
}

ts_status ts_field_place(const ts_field *field, const ts_sites *targets, ts_placed *out,
                         ts_error *err)
{
    return place(field, targets, out, err);
}

/* The values of a Tukey field have no trend but its location. */
static ts_status make_gaussian(ts_field *field, double *values, ts_error *err)
{
    const ts_model *model = field->model;
    const ts_tukey tukey = ts_tukey_of(&model->covariance, &field->shape, field->total);
    const double unit = ts_trend_scale(&model->trend);
    for (int64_t i = 0; i < model->n; i++) {
        double log_slope;
        values[i] = ts_tukey_invert(&tukey, values[i] * unit, &log_slope) * tukey.deviation / unit;
        field->log_jacobian -= log_slope;
        if (isfinite(values[i] + log_slope)) continue;
        err->index = model->sites.rows[i];
        return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE,
                       "or rather, the transformation never reaches that value; raise h");
    }
    return TS_OK;
}

static ts_status set_columns(ts_field *field, ts_error *err)
{
    const ts_model *model = field->model;
    const double *weights = field->sites.points.weights;
    const int64_t n = model->n, count = model->trend.terms + 1;
    const bool transformed = model->covariance.location >= 0;
    field->columns = model->trend.basis;
    field->log_jacobian = 0;
    if (!field->columns || (!weights && !transformed)) return TS_OK;
    if (!field->own_columns &&
        !(field->own_columns = ts_allocate(n * count, sizeof(double), WHAT, err)))
        return TS_NO_MEMORY;
    double *columns =
        memcpy(field->own_columns, field->columns, (size_t)(n * count) * sizeof *columns);
    field->columns = columns;
    const ts_status status =
        transformed ? make_gaussian(field, columns + n * (count - 1), err) : TS_OK;
    for (int64_t i = 0; weights && i < n; i++) {
        field->log_jacobian += log(weights[i]);
        for (int64_t j = 0; j < count; j++) columns[i + j * n] *= weights[i];
    }
    return status;
}

static ts_lags joined(ts_lags a, ts_lags b)
{
    return (ts_lags){fmin(a.least, b.least), fmax(a.most, b.most)};
}

static ts_status tabulate(ts_field *field, const ts_reach *reach, ts_error *err)
{
    const ts_model *model = field->model;
    const ts_covariance *c = &model->covariance;
    ts_status status = TS_OK;
    for (int k = 0; !status && k < c->summand_count; k++) {
        ts_summand_scale(field, k);
        if (!field->plain && c->summands[k].family != TS_FUNCTION)
            status = ts_summand_tabulate(field, k, reach, err);
    }
    if (!field->plain) return status;
    const bool in_place = is_isotropic(model);
    const double range = fmax(1e-150, fmin(field->shape.range / model->sites.unit, 1e150));
    const ts_correlation correlation = {in_place ? range : 1, field->shape.smoothness,
                                        1 / field->total};
    return ts_tabulate_family(c->summands[0].family, &correlation,
                              in_place ? reach->space : ts_summand_lags(field, 0, reach),
                              &field->table, err);
}

ts_status ts_field_set(ts_field *field, const ts_model *model, const ts_shape *shape,
                       const ts_reach *reach, ts_error *err)
{
    field->model = model;
    field->shape = *shape;
    field->shape.one = 1;
    field->plain = is_plain(model);
    field->signal = 1;
    for (int k = 1; k < model->covariance.summand_count; k++)
        field->signal += field->shape.of[model->covariance.summands[k].variance[0]];
    field->total = field->signal + shape->ratio;
    ts_reach all = model->reach;
    if (reach) all = (ts_reach){joined(all.space, reach->space), joined(all.time, reach->time)};
    field->reach = all;
    ts_status status;
    if ((status = tabulate(field, &all, err)) ||
        (status = place(field, &model->sites, &field->sites, err)))
        return status;
    return set_columns(field, err);
}

ts_status ts_field_set_with(ts_field *field, const ts_model *model, const ts_shape *shape,
                            const ts_coordinates *targets, ts_sites *arranged, ts_error *err)
{
    /* Squared, where the extent is about 1. Any nearer are one place to f64's rounding. */
    static const double NEAREST_TARGETS = 0x1p-100;
    ts_reach *reach = &field->reach;
    ts_status status;
    if ((status = ts_model_arrange(model, targets, arranged, err)) ||
        (status = ts_model_reach(model, arranged, reach, err)))
        return status;
    reach->space = (ts_lags){fmin(reach->space.least, NEAREST_TARGETS), 4 * reach->space.most};
    reach->time = (ts_lags){fmin(reach->time.least, NEAREST_TARGETS), 4 * reach->time.most};
    return ts_field_set(field, model, shape, reach, err);
}

void ts_field_release(ts_field *field)
{
    ts_placed_release(&field->sites);
    ts_table_release(&field->table);
    for (int k = 0; k < TS_MOST_SUMMANDS; k++)
        for (int i = 0; i < TS_SUMMAND_TABLES; i++) ts_table_release(&field->summands[k].tables[i]);
    free(field->own_columns);
    field->own_columns = NULL;
}

/* REML is the likelihood of orthonormal contrasts, and the basis's terms have a mean square of 1.
 */
ts_likelihood ts_field_likelihood(const ts_field *field, bool restricted, double logdet,
                                  const ts_gls *gls)
{
    const ts_shape *shape = &field->shape;
    const ts_trend *trend = &field->model->trend;
    const int spent = restricted ? trend->terms : 0;
    const double n = (double)(field->model->n - spent), unit = ts_trend_scale(trend);
    const double variance_per_scale = unit * unit / field->total;
    for (int j = 0; j < spent; j++)
        logdet += 2 * log(gls->factor[j * (spent + 2)]) - log((double)field->model->n);
    ts_likelihood out = {0};
    out.variance = fmax(shape->least_variance,
                        fmin(gls->quadratic / n * variance_per_scale, shape->most_variance));
    out.scale = out.variance / variance_per_scale;
    const double log_total = log(2 * M_PI) + log(out.variance) +
                             (field->plain ? log1p(shape->ratio) : log(field->total));
    out.value = -(n * log_total + logdet + gls->quadratic / out.scale) / 2 + field->log_jacobian;
    return out;
}
