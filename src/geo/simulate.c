#include "geo/simulate.h"

#include <math.h>

#include "base/random.h"
#include "geo/exact.h"
#include "geo/tukey.h"
#include "geo/user_functions.h"
#include "linalg/cholesky.h"

void ts_jittered_grid(int64_t n, uint64_t seed, double *x, double *y)
{
    const int64_t side = (int64_t)ceil(sqrt((double)n)), cells = side * side;
    /* Selection sampling: each cell is taken with the chance that is still needed. */
    for (int64_t cell = 0, taken = 0; taken < n; cell++) {
        double u[3];
        ts_random_uniform((ts_random){seed, TS_STREAM_LOCATIONS}, 4 * cell, 3, u);
        if (u[2] * (double)(cells - cell) >= (double)(n - taken)) continue;
        const int64_t column = cell % side, row = cell / side;
        x[taken] = ((double)column + 0.1 + 0.8 * u[0]) / (double)side;
        y[taken++] = ((double)row + 0.1 + 0.8 * u[1]) / (double)side;
    }
}

/* A very smooth field, or one with repeated sites and no nugget, is singular in f64, yet is a
 * proper field to draw. Noise of up to 1e-4 of its standard deviation makes it regular. */
static ts_status factor_regularised(ts_exact *exact, ts_shape *shape, ts_error *err)
{
    const ts_covariance *c = &exact->engine.model->covariance;
    ts_status status = ts_exact_factor(exact, shape, &exact->engine.accuracy.precision, err);
    for (int digits = 14; status == TS_NOT_POSITIVE_DEFINITE && digits >= 8; digits -= 2) {
        const ts_field *field = &exact->engine.field;
        const double *priors = c->functions ? field->sites.priors : NULL;
        shape->ratio += pow(10, -digits) * (priors ? priors[0] * field->total : 1);
        if (c->second_nugget >= 0)
            shape->of[c->second_nugget] += pow(10, -digits) * shape->of[c->summands[0].variance[1]];
        status = ts_exact_factor(exact, shape, &exact->engine.accuracy.precision, err);
    }
    return status;
}

/* The value at a site, from a draw whose covariance is A. */
static double value_of(const ts_field *field, int64_t site, double draw)
{
    const ts_covariance *c = &field->model->covariance;
    if (field->sites.points.weights) draw /= field->sites.points.weights[site];
    if (c->location < 0) return sqrt(field->shape.most_variance) * sqrt(field->total) * draw;
    const ts_tukey tukey = ts_tukey_of(c, &field->shape, field->total);
    return ts_tukey_value(&tukey, draw);
}

ts_status ts_model_simulate(const ts_model *model, const ts_parameters *parameters,
                            const ts_accuracy *wanted, uint64_t seed, double *values, ts_error *err)
{
    const ts_accuracy accuracy = {.precision = ts_uniform_precision(TS_F64),
                                  .distribution = wanted->distribution};
    ts_shape shape = ts_shape_of(&model->covariance, parameters);
    ts_engine *engine = NULL;
    ts_thin white = {0}, field = {0};
    ts_progress progress;
    ts_progress_begin(&progress, "simulation", 1);
    progress.nested = 0.98; /* the factorization */
    ts_status status = ts_engine_new(model, &accuracy, &engine, err);
    ts_exact *exact = (ts_exact *)engine;
    if (status ||
        (status = ts_user_fault(model->covariance.functions, factor_regularised(exact, &shape, err),
                                err)) ||
        (status = ts_thin_init(&white, model->n, 1, exact->factor.order, err)) ||
        (status = ts_thin_init(&field, model->n, 1, exact->factor.order, err)))
        goto done;
    ts_random_normal((ts_random){seed, TS_STREAM_SIMULATE}, 0, model->n, values);
    ts_thin_load(&white, values, 1);
    if ((status = ts_multiply_thin(exact->graph, &exact->factor, &white, &field, err))) goto done;
    for (int64_t i = 0; i < model->n; i++)
        values[model->sites.rows[i]] = value_of(&engine->field, i, *ts_thin_at(&field, i, 0));
done:
    ts_progress_end(&progress);
    ts_thin_release(&white);
    ts_thin_release(&field);
    ts_engine_free(engine);
    return status;
}
