#include "geo/fit.h"

#include <math.h>
#include <string.h>

#include "geo/simplex.h"
#include "geo/vecchia.h"

_Static_assert((int)TS_PARAMETERS == (int)TS_OUTPUTS, "a sample's outputs are the parameters");

enum {
    MOST_SITES_SEARCHED_EXACTLY = 200, /* up to here the approximation saves nothing */
    MOST_SITES_SEARCHED_WIDELY = 1500, /* few sites can leave several maxima */
    MOST_RETREATS = 16
};

/* An error at which an evaluation in a precision of the user's choosing says nothing. */
static const double USELESS_ERROR = 10;

typedef struct fitter {
    const ts_model *model;
    const ts_constraints *constraints;
    ts_space space;
    ts_vecchia vecchia;
    ts_exact *exact;
    ts_problem problem;
    bool approximate;
    double largest_error;
    ts_sample last; /* the last exact evaluation, whose factor `exact` holds */
    ts_fit *fit;
} fitter;

static ts_status objective(void *context, ts_sample *sample, ts_error *err)
{
    fitter *f = context;
    const ts_shape shape = ts_space_shape(&f->space, sample->x);
    ts_likelihood l = {0};
    ts_status status = TS_NOT_POSITIVE_DEFINITE;
    if (shape.ratio > 0 || (shape.ratio > -0.5 && f->model->repeated[0] < 0)) {
        *(f->approximate ? &f->fit->approximate_evaluations : &f->fit->evaluations) += 1;
        status = f->approximate ? ts_vecchia_evaluate(&f->vecchia, &shape, &l, err)
                                : ts_exact_evaluate(f->exact, &shape, &l, err);
    }
    const bool usable = !status && l.error <= f->largest_error && isfinite(l.value);
    sample->value = usable ? l.value : -INFINITY;
    sample->noise = l.error;
    sample->outputs[TS_VARIANCE] = log(l.variance);
    sample->outputs[TS_RANGE] = log(shape.range);
    sample->outputs[TS_SMOOTHNESS] = isinf(shape.smoothness) ? 0 : log(shape.smoothness);
    sample->outputs[TS_NUGGET] = l.variance * shape.ratio;
    if (!f->approximate) f->last = *sample;
    return status == TS_NOT_POSITIVE_DEFINITE ? TS_OK : status;
}

static ts_status sample_shape(fitter *f, const ts_shape *shape, ts_sample *sample, ts_error *err)
{
    *sample = (ts_sample){0};
    ts_space_point(&f->space, shape, sample->x);
    return objective(f, sample, err);
}

static double given_or(const fitter *f, ts_parameter p, double otherwise)
{
    const double start = f->constraints->start.of[p];
    return fmax(f->space.lower.of[p], fmin(isnan(start) ? otherwise : start, f->space.upper.of[p]));
}

/* The best of a few ranges, for one smoothness and noise. The user's start takes their place. */
static ts_status best_range(fitter *f, double smoothness, double noise, ts_sample *best,
                            ts_error *err)
{
    const ts_model *model = f->model;
    const double variance = pow(ts_trend_scale(&model->trend), 2);
    best->value = -INFINITY;
    double previous = 0;
    for (int i = 0; i < 4; i++) {
        const double range = model->spacing * pow(model->extent / model->spacing / 2, i / 3.0);
        ts_shape shape = {.range = given_or(f, TS_RANGE, range * model->sites.unit),
                          .smoothness = given_or(f, TS_SMOOTHNESS, smoothness)};
        if (shape.range == previous) continue;
        previous = shape.range;
        shape.ratio =
            given_or(f, TS_NUGGET, noise * variance * ts_space_noise_unit(&f->space, &shape)) /
            given_or(f, TS_VARIANCE, variance);
        ts_sample sample;
        const ts_status status = sample_shape(f, &shape, &sample, err);
        if (status) return status;
        if (!(sample.value < best->value)) *best = sample;
    }
    return TS_OK;
}

/* Moves toward matrices that are better conditioned until the likelihood has a value. */
static ts_status retreat(fitter *f, ts_sample *sample, ts_error *err)
{
    ts_shape shape = ts_space_shape(&f->space, sample->x);
    for (int step = 1; step <= MOST_RETREATS && !isfinite(sample->value); step++) {
        const bool by_nugget = f->space.variable_of[TS_NUGGET] >= 0;
        if (by_nugget) shape.ratio = fmax(10 * shape.ratio, 1e-10);
        if (!by_nugget || step > MOST_RETREATS / 2) {
            shape.range /= pow(1.1, step);
            shape.smoothness /= pow(1.03, step);
        }
        const ts_status status = sample_shape(f, &shape, sample, err);
        if (status) return status;
    }
    return TS_OK;
}

/* Gives the noise's offset the size of a conditional variance: below that the likelihood is nearly
 * quadratic in the nugget, and above it in the nugget's logarithm. */
static ts_status choose_offset(fitter *f, ts_sample *sample, ts_error *err)
{
    const ts_shape shape = ts_space_shape(&f->space, sample->x);
    ts_likelihood ignored;
    const ts_status status = ts_vecchia_evaluate(&f->vecchia, &shape, &ignored, err);
    if (status) return status == TS_NOT_POSITIVE_DEFINITE ? TS_OK : status;
    f->space.offset = 0.2 * f->vecchia.typical_variance * (1 + shape.ratio) /
                      ts_space_noise_unit(&f->space, &shape);
    ts_space_bounds(&f->space, &f->problem);
    ts_space_point(&f->space, &shape, sample->x);
    return TS_OK;
}

static ts_status climb(fitter *f, ts_newton *newton, ts_error *err)
{
    ts_status status;
    if ((status = retreat(f, &newton->best, err)) || !isfinite(newton->best.value) ||
        (status = ts_simplex_maximise(&f->problem, &newton->best, 0.8, 0.3, err)) ||
        (status = choose_offset(f, &newton->best, err)))
        return status;
    return ts_newton_maximise(&f->problem, newton, err);
}

/* A rough field without noise and a smooth one with it can explain the same data, so both are
 * tried; with many sites, only the likelier is followed. */
static ts_status explore(fitter *f, ts_newton *best, ts_error *err)
{
    static const double starts[][2] = {{0.5, 0.05}, {2.5, 1}, {1, 0.002}}; /* smoothness, noise */
    enum { STARTS = sizeof starts / sizeof *starts };
    const ts_space space = f->space;
    ts_space best_space = space;
    ts_sample samples[STARTS];
    ts_status status;
    int likeliest = 0;
    for (int i = 0; i < STARTS; i++) {
        if ((status = best_range(f, starts[i][0], starts[i][1], &samples[i], err))) return status;
        if (samples[i].value > samples[likeliest].value) likeliest = i;
    }
    *best = (ts_newton){.best = samples[likeliest]};
    for (int i = 0; i < STARTS; i++) {
        if (i != likeliest && (f->model->n > MOST_SITES_SEARCHED_WIDELY || i == STARTS - 1 ||
                               samples[i].value == samples[likeliest].value))
            continue;
        ts_newton newton = {.best = samples[i]};
        f->space = space;
        ts_space_bounds(&f->space, &f->problem);
        if ((status = climb(f, &newton, err))) return status;
        if (newton.best.value < best->best.value) continue;
        *best = newton;
        best_space = f->space;
    }
    f->space = best_space;
    ts_space_bounds(&f->space, &f->problem);
    return TS_OK;
}

static ts_status search(fitter *f, ts_newton *newton, ts_error *err)
{
    ts_space_bounds(&f->space, &f->problem);
    f->approximate = f->model->n > MOST_SITES_SEARCHED_EXACTLY;
    ts_status status = explore(f, newton, err);
    if (status || !f->approximate) return status;
    f->approximate = false;
    if ((status = objective(f, &newton->best, err)) || (status = retreat(f, &newton->best, err)) ||
        !isfinite(newton->best.value))
        return status;
    return ts_newton_maximise(&f->problem, newton, err);
}

/* A smooth field can grow likelier as its matrix nears singularity. A nugget that may vary is then
 * kept large enough for f64; otherwise the simplex finds what it can beside the edge. */
static ts_status search_beside_edge(fitter *f, ts_newton *newton, bool *limited, ts_error *err)
{
    const double resolvable = ts_rounding_floor(8 * (double)f->model->n) / f->largest_error;
    ts_status status = TS_OK;
    const ts_space space = f->space;
    if (ts_space_raise_ratio(&f->space, resolvable)) {
        ts_newton raised;
        if ((status = search(f, &raised, err))) return status;
        *limited = raised.outcome == TS_CONVERGED || raised.best.value > newton->best.value;
        if (*limited) *newton = raised;
        if (!*limited) f->space = space;
        ts_space_bounds(&f->space, &f->problem);
    }
    if (newton->outcome == TS_CONVERGED || !isfinite(newton->best.value)) return TS_OK;
    for (int p = 0; p < TS_PARAMETERS; p++) newton->variances[p] = NAN;
    return ts_simplex_maximise(&f->problem, &newton->best, 0.2, 0.01, err);
}

static ts_standing standing_of(const fitter *f, ts_parameter p, double *value)
{
    const double lower = f->space.lower.of[p], upper = f->space.upper.of[p];
    const ts_standing standing = lower == upper                  ? TS_FIXED
                                 : *value <= lower * (1 + 1e-12) ? TS_AT_LOWER_BOUND
                                 : *value >= upper * (1 - 1e-12) ? TS_AT_UPPER_BOUND
                                                                 : TS_ESTIMATED;
    if (standing != TS_ESTIMATED) *value = standing == TS_AT_UPPER_BOUND ? upper : lower;
    return standing;
}

static void summarise(const fitter *f, const ts_newton *newton, bool limited)
{
    ts_fit *fit = f->fit;
    const ts_sample *best = &newton->best;
    const ts_shape shape = ts_space_shape(&f->space, best->x);
    const double variance = exp(best->outputs[TS_VARIANCE]);
    fit->parameters =
        (ts_parameters){{variance, shape.range, shape.smoothness, variance * shape.ratio}};
    for (int p = 0; p < TS_PARAMETERS; p++)
        fit->standing[p] = standing_of(f, (ts_parameter)p, &fit->parameters.of[p]);
    const int noise = f->space.variable_of[TS_NUGGET];
    if (limited && best->x[noise] <= f->problem.lower[noise])
        fit->standing[TS_NUGGET] = TS_AT_PRECISION_LIMIT;
    /* Given the shape, the logarithm of a profiled variance has a variance of 2/n. */
    const bool profiled = variance > shape.least_variance * (1 + 1e-12) &&
                          variance < shape.most_variance * (1 - 1e-12);
    const double own = profiled ? 2 / (double)f->model->n : 0;
    for (int p = 0; p < TS_PARAMETERS; p++) {
        const double value = fit->parameters.of[p], spread = newton->variances[p];
        const double error = p == TS_NUGGET ? sqrt(spread + own * value * value)
                                            : value * sqrt(spread + (p == TS_VARIANCE ? own : 0));
        fit->errors.of[p] = fit->standing[p] == TS_ESTIMATED ? error : NAN;
    }
    ts_trend_coefficients(&f->model->trend, &f->exact->gls, variance * (1 + shape.ratio), fit->beta,
                          fit->beta_errors);
    fit->loglik = best->value;
    fit->outcome = newton->outcome;
    fit->report = f->exact->report;
}

static ts_status maximise(fitter *f, ts_error *err)
{
    ts_newton newton;
    bool limited = false;
    ts_status status = search(f, &newton, err);
    if (!status && (!isfinite(newton.best.value) || newton.outcome != TS_CONVERGED))
        status = search_beside_edge(f, &newton, &limited, err);
    if (status) return status;
    /* The trend's estimates come from the factor at the best point. */
    if (isfinite(newton.best.value) && f->last.value != newton.best.value) {
        f->largest_error = INFINITY;
        if ((status = objective(f, &newton.best, err))) return status;
    }
    if (!isfinite(newton.best.value))
        return TS_FAIL(err, TS_INVALID,
                       "at every point tried, the covariance matrix is not positive definite or "
                       "too ill-conditioned for this precision and tolerance; allow a nugget, or "
                       "loosen the fixed values and bounds");
    summarise(f, &newton, limited);
    return TS_OK;
}

ts_status ts_model_fit(const ts_model *model, const ts_constraints *constraints,
                       const ts_accuracy *accuracy, ts_fit *out, ts_error *err)
{
    if (model->extent == 0)
        return TS_FAIL(err, TS_INVALID, "all the rows are at one site, so they show no range");
    memset(out, 0, sizeof *out);
    fitter f = {.model = model, .constraints = constraints, .fit = out};
    f.problem = (ts_problem){.objective = objective, .context = &f};
    f.largest_error = accuracy->tolerance;
    if (ts_has_low_bands(&accuracy->precision))
        f.largest_error = fmax(f.largest_error, USELESS_ERROR);
    ts_space_init(&f.space, model, constraints);
    ts_status status;
    if (!(status = ts_exact_new(model, accuracy, &f.exact, err)) &&
        !(status = ts_vecchia_init(&f.vecchia, model, err)))
        status = maximise(&f, err);
    ts_vecchia_release(&f.vecchia);
    ts_exact_free(f.exact);
    return status;
}
