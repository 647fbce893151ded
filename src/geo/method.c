#include "geo/method.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "geo/exact.h"
#include "geo/tukey.h"
#include "geo/user_functions.h"
#include "geo/vecchia.h"

static const ts_engine_kind *const KINDS[] = {[TS_EXACT] = &ts_tile_engine,
                                              [TS_LOW_RANK] = &ts_tile_engine,
                                              [TS_VECCHIA] = &ts_vecchia_engine};

ts_status ts_engine_new(const ts_model *model, const ts_accuracy *accuracy, ts_engine **out,
                        ts_error *err)
{
    const ts_accuracy chosen =
        ts_is_one_large_set(model, accuracy) ? ts_exact_instead(accuracy) : *accuracy;
    const ts_engine_kind *kind = KINDS[chosen.method];
    ts_engine *engine = *out = ts_allocate_zeroed(1, kind->size, "the likelihood", err);
    if (!engine) return TS_NO_MEMORY;
    engine->kind = kind;
    engine->model = model;
    engine->accuracy = chosen;
    engine->caution = 1;
    const ts_status status = kind->prepare(engine, err);
    if (status) {
        ts_engine_free(engine);
        *out = NULL;
    }
    return status;
}

void ts_engine_free(ts_engine *engine)
{
    if (!engine) return;
    engine->kind->release(engine);
    ts_field_release(&engine->field);
    free(engine);
}

ts_status ts_engine_evaluate(ts_engine *engine, const ts_shape *shape, ts_likelihood *out,
                             ts_error *err)
{
    const ts_status status = engine->kind->evaluate(engine, shape, out, err);
    return ts_user_fault(engine->model->covariance.functions, status, err);
}

void ts_finish_targets(const ts_field *field, const ts_targets *targets)
{
    const ts_covariance *c = &field->model->covariance;
    const double *second = targets->coordinates.variable;
    const ts_tukey t =
        c->location < 0 ? (ts_tukey){0} : ts_tukey_of(c, &field->shape, field->total);
    for (int64_t i = 0; i < targets->coordinates.count; i++) {
        const int nugget = second && second[i] != 0 ? c->second_nugget : TS_NUGGET;
        double noise = field->shape.of[nugget] * field->shape.most_variance;
        if (c->location >= 0) {
            const double unit = t.deviation * t.deviation;
            const ts_moments z = {targets->means[i] / t.deviation, targets->variances[i] / unit};
            const ts_moments observed =
                ts_tukey_moments(&t, (ts_moments){z.mean, z.variance + noise / unit});
            targets->means[i] = observed.mean;
            targets->variances[i] = ts_tukey_moments(&t, z).variance;
            noise = fmax(observed.variance - targets->variances[i], 0);
        }
        if (targets->noises) targets->noises[i] = noise;
    }
}

ts_status ts_model_predict(const ts_model *model, const ts_parameters *parameters,
                           const ts_accuracy *accuracy, const ts_targets *targets,
                           ts_report *report, ts_error *err)
{
    if (model->covariance.location >= 0 && !targets->variances)
        return TS_FAIL(err, TS_INVALID, "the means of a Tukey field need its variances");
    const ts_shape shape = ts_shape_of(&model->covariance, parameters);
    ts_engine *engine;
    ts_status status = ts_engine_new(model, accuracy, &engine, err);
    if (status) return status;
    status = ts_user_fault(model->covariance.functions,
                           engine->kind->predict(engine, &shape, targets, err), err);
    if (!status) ts_finish_targets(&engine->field, targets);
    *report = engine->report;
    ts_engine_free(engine);
    return status;
}

/* With k the correlations of a target with the sites, x its terms and X the sites':
 *   mean     = x^T beta + k^T A^-1 (z - X beta)
 *   variance = k(0) - k^T A^-1 k + u^T (X^T A^-1 X)^-1 u,  where u = x - X^T A^-1 k. */
void ts_finish_target(const ts_engine *engine, const ts_kriged *kriged, const ts_targets *targets)
{
    const ts_trend *trend = &engine->model->trend;
    const ts_field *field = &engine->field;
    const ts_gls *gls = &engine->gls;
    const ts_placed *placed = kriged->placed;
    const double weight = placed->priors ? placed->points.weights[kriged->point] : 1;
    double terms[TS_MOST_TERMS], residual = 0;
    ts_trend_terms(trend, targets->covariates, kriged->row, terms);
    for (int j = 0; j <= trend->terms; j++) residual += gls->weights[j] * kriged->products[j];
    targets->means[kriged->row] =
        ts_trend_mean(trend, gls, terms) + ts_trend_scale(trend) * residual / weight;
    if (!targets->variances) return;
    for (int j = 0; j < trend->terms; j++) terms[j] -= kriged->products[j] / weight;
    const double prior =
        placed->priors ? placed->priors[kriged->point] * field->total : field->signal;
    const double unexplained = fmax(prior - field->total * kriged->explained / weight / weight, 0);
    targets->variances[kriged->row] =
        field->shape.most_variance *
        (unexplained + field->total * ts_gls_variance(trend, gls, terms));
}

double ts_rounding_floor(double sensitivity)
{
    return DBL_EPSILON * sensitivity;
}
