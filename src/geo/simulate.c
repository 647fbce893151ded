#include "geo/simulate.h"

#include <math.h>

#include "base/random.h"
#include "geo/exact.h"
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
    ts_status status = ts_exact_factor(exact, shape, &exact->accuracy.precision, err);
    for (int digits = 14; status == TS_NOT_POSITIVE_DEFINITE && digits >= 8; digits -= 2) {
        shape->ratio += pow(10, -digits);
        status = ts_exact_factor(exact, shape, &exact->accuracy.precision, err);
    }
    return status;
}

ts_status ts_model_simulate(const ts_model *model, const ts_parameters *parameters,
                            ts_distribution how, uint64_t seed, double *values, ts_error *err)
{
    const ts_accuracy accuracy = {.precision = ts_uniform_precision(TS_F64), .distribution = how};
    ts_shape shape = ts_shape_of(parameters);
    ts_exact *exact = NULL;
    ts_thin white = {0}, field = {0};
    ts_progress progress;
    ts_progress_begin(&progress, "simulation", 1);
    progress.nested = 0.98; /* the factorization */
    ts_status status;
    if ((status = ts_exact_new(model, &accuracy, &exact, err)) ||
        (status = factor_regularised(exact, &shape, err)) ||
        (status = ts_thin_init(&white, model->n, 1, exact->factor.order, err)) ||
        (status = ts_thin_init(&field, model->n, 1, exact->factor.order, err)))
        goto done;
    ts_random_normal((ts_random){seed, TS_STREAM_SIMULATE}, 0, model->n, values);
    ts_thin_load(&white, values, 1);
    if ((status = ts_multiply_thin(exact->graph, &exact->factor, &white, &field, err))) goto done;
    const double deviation = sqrt(shape.most_variance) * sqrt(1 + shape.ratio);
    for (int64_t i = 0; i < model->n; i++)
        values[model->sites.rows[i]] = deviation * *ts_thin_at(&field, i, 0);
done:
    ts_progress_end(&progress);
    ts_thin_release(&white);
    ts_thin_release(&field);
    ts_exact_free(exact);
    return status;
}
