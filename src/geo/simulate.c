#include "geo/simulate.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "comm/comm.h"
#include "geo/exact.h"
#include "geo/tukey.h"
#include "geo/user_functions.h"
#include "geo/vecchia.h"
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

/* As ts_vecchia_draw. */
static ts_status draw_exactly(ts_engine *engine, const ts_shape *given, double *draws,
                              ts_error *err)
{
    ts_exact *exact = (ts_exact *)engine;
    const int64_t n = engine->model->n;
    ts_shape shape = *given;
    ts_thin white = {0}, field = {0};
    ts_status status;
    if ((status = factor_regularised(exact, &shape, err)) ||
        (status = ts_thin_init(&white, n, 1, exact->factor.order, err)) ||
        (status = ts_thin_init(&field, n, 1, exact->factor.order, err)))
        goto done;
    ts_thin_load(&white, draws, 1);
    if ((status = ts_multiply_thin(exact->graph, &exact->factor, &white, &field, err))) goto done;
    for (int64_t i = 0; i < n; i++) draws[i] = *ts_thin_at(&field, i, 0);
done:
    ts_thin_release(&white);
    ts_thin_release(&field);
    return status;
}

ts_status ts_model_simulate(const ts_model *model, const ts_parameters *parameters,
                            const ts_accuracy *wanted, uint64_t seed, double *values, ts_error *err)
{
    const ts_accuracy accuracy = {.precision = ts_uniform_precision(TS_F64),
                                  .distribution = wanted->distribution,
                                  .method = wanted->method,
                                  .neighbours = wanted->neighbours};
    const ts_shape shape = ts_shape_of(&model->covariance, parameters);
    ts_engine *engine = NULL;
    ts_progress progress;
    ts_progress_begin(&progress, "simulation", 1);
    progress.nested = 0.98; /* the factorization */
    double *draws = ts_allocate(model->n, sizeof *draws, "the simulation", err);
    ts_status status = ts_agree(draws ? TS_OK : TS_NO_MEMORY, err);
    if (status || !draws || (status = ts_engine_new(model, &accuracy, &engine, err))) goto done;
    ts_random_normal((ts_random){seed, TS_STREAM_SIMULATE}, 0, model->n, draws);
    status = (engine->kind == &ts_vecchia_engine ? ts_vecchia_draw : draw_exactly)(engine, &shape,
                                                                                   draws, err);
    if ((status = ts_user_fault(model->covariance.functions, status, err))) goto done;
    for (int64_t i = 0; i < model->n; i++)
        values[model->sites.rows[i]] = value_of(&engine->field, i, draws[i]);
done:
    ts_progress_end(&progress);
    ts_engine_free(engine);
    free(draws);
    return status;
}
