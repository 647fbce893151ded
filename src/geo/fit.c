#include "geo/fit.h"

#include <math.h>

#include "geo/search.h"

typedef struct bounded_fit {
    const ts_constraints *constraints;
    ts_searcher searcher;
    ts_fit *fit;
    double variance; /* at the latest maximum */
} bounded_fit;

static ts_standing standing_of(const ts_space *space, int p, double *value)
{
    const double lower = space->lower.of[p], upper = space->upper.of[p];
    const ts_standing standing =
        lower == upper                                   ? TS_FIXED
        : *value <= lower * (1 + copysign(1e-12, lower)) ? TS_AT_LOWER_BOUND
        : *value >= upper * (1 - copysign(1e-12, upper)) ? TS_AT_UPPER_BOUND
                                                         : TS_ESTIMATED;
    if (standing != TS_ESTIMATED) *value = standing == TS_AT_UPPER_BOUND ? upper : lower;
    return standing;
}

static void summarise(bounded_fit *f, const ts_maximum *maximum)
{
    ts_fit *fit = f->fit;
    const ts_covariance *covariance = &maximum->space.model->covariance;
    const ts_newton *newton = &maximum->newton;
    const ts_sample *best = &newton->best;
    const ts_shape shape = ts_space_shape(&maximum->space, best->x);
    const double variance = exp(best->outputs[TS_VARIANCE]);
    fit->parameters = ts_parameters_of(covariance, &shape, variance);
    for (int p = 0; p < covariance->count; p++)
        fit->standing[p] = standing_of(&maximum->space, p, &fit->parameters.of[p]);
    if (maximum->at_precision_limit) fit->standing[TS_NUGGET] = TS_AT_PRECISION_LIMIT;
    /* Given the shape, the logarithm of a profiled variance has a variance of 2/n, where n counts
     * the values, or REML's contrasts. */
    const ts_engine *engine = f->searcher.engine;
    const int spent = engine->accuracy.restricted ? engine->model->trend.terms : 0;
    const bool profiled = shape.least_variance < shape.most_variance;
    const double own = profiled ? 2 / (double)(engine->model->n - spent) : 0;
    for (int p = 0; p < covariance->count; p++) {
        const double value = fit->parameters.of[p], spread = newton->variances[p];
        const double more = ts_is_variance(covariance, p) ? own : 0;
        const double error =
            p >= TS_NUGGET ? sqrt(spread + more * value * value) : value * sqrt(spread + more);
        const int variable = maximum->space.variable_of[p];
        /* A further variance that vanishes stops just short of zero. */
        if (p > TS_NUGGET && fit->standing[p] == TS_ESTIMATED && newton->held[variable])
            fit->standing[p] = best->x[variable] <= 0 ? TS_AT_LOWER_BOUND : TS_AT_UPPER_BOUND;
        fit->errors.of[p] = fit->standing[p] == TS_ESTIMATED ? error : NAN;
    }
    f->variance = variance;
    fit->loglik = best->value;
    fit->outcome = newton->outcome;
}

/* A bound on the variance or the nugget would put a kink in the profiled likelihood. So each is
 * left free, or else held at the bound that it then crosses. */
static const ts_parameter SCALED[] = {TS_VARIANCE, TS_NUGGET};

static ts_status maximise_holding(bounded_fit *f, const ts_standing *held, ts_error *err)
{
    ts_constraints smooth = *f->constraints;
    for (int i = 0; i < 2; i++) {
        double *lower = &smooth.lower.of[SCALED[i]], *upper = &smooth.upper.of[SCALED[i]];
        if (*lower == *upper) continue;
        *lower = *upper = held[i] == TS_AT_LOWER_BOUND   ? *lower
                          : held[i] == TS_AT_UPPER_BOUND ? *upper
                                                         : NAN;
    }
    ts_maximum maximum;
    const ts_status status = ts_find_maximum(&f->searcher, &smooth, &maximum, err);
    if (status) return status;
    summarise(f, &maximum);
    for (int i = 0; i < 2; i++)
        if (held[i] != TS_ESTIMATED) f->fit->standing[SCALED[i]] = held[i];
    return TS_OK;
}

/* Marks the bounds that the estimates cross, and returns whether there are any. */
static bool crosses_bounds(const bounded_fit *f, ts_standing *held)
{
    bool crosses = false;
    for (int i = 0; i < 2; i++) {
        const double value = f->fit->parameters.of[SCALED[i]];
        const bool below = value < f->constraints->lower.of[SCALED[i]];
        if (!below && !(value > f->constraints->upper.of[SCALED[i]])) continue;
        held[i] = below ? TS_AT_LOWER_BOUND : TS_AT_UPPER_BOUND;
        crosses = true;
    }
    return crosses;
}

static ts_status maximise_within_bounds(bounded_fit *f, ts_error *err)
{
    ts_standing crossed[2] = {TS_ESTIMATED, TS_ESTIMATED};
    ts_status status = maximise_holding(f, crossed, err);
    if (status || !crosses_bounds(f, crossed)) return status;
    /* Holding one of the two may bring the other within its bounds, or take it out. */
    for (int i = 0; i < 2; i++) {
        ts_standing one[2] = {TS_ESTIMATED, TS_ESTIMATED};
        if ((one[i] = crossed[i]) == TS_ESTIMATED) continue;
        if ((status = maximise_holding(f, one, err)) || !crosses_bounds(f, crossed)) return status;
    }
    return maximise_holding(f, crossed, err);
}

static ts_status estimate(const ts_model *model, const ts_constraints *constraints,
                          const ts_accuracy *accuracy, ts_checkpoint *checkpoint, ts_fit *out,
                          ts_error *err)
{
    bounded_fit f = {constraints, {.checkpoint = checkpoint}, .fit = out};
    ts_searcher *s = &f.searcher;
    ts_progress_begin(&s->progress, "fit", 0);
    ts_status status;
    if (!(status = ts_searcher_prepare(s, model, accuracy, err)) &&
        !(status = maximise_within_bounds(&f, err)) && !(status = ts_searcher_settle(s, err))) {
        ts_trend_coefficients(&model->trend, &s->engine->gls, f.variance * s->engine->field.total,
                              out->beta, out->beta_errors);
        out->report = s->engine->report;
    }
    ts_progress_end(&s->progress);
    out->evaluations = s->evaluations;
    out->approximate_evaluations = s->approximate_evaluations;
    out->replayed = s->replayed;
    ts_searcher_release(s);
    return status;
}

ts_status ts_model_fit(const ts_model *model, const ts_constraints *constraints,
                       const ts_accuracy *accuracy, const char *checkpoint_path, ts_fit *out,
                       ts_error *err)
{
    if (model->extent == 0)
        return TS_FAIL(err, TS_INVALID, "all the rows are at one site, so they show no range");
    *out = (ts_fit){0};
    if (!checkpoint_path) return estimate(model, constraints, accuracy, NULL, out, err);
    ts_checkpoint checkpoint;
    ts_status status =
        ts_checkpoint_open(checkpoint_path, model, constraints, accuracy, &checkpoint, err);
    if (!status && !ts_checkpoint_result(&checkpoint, out) &&
        !(status = estimate(model, constraints, accuracy, &checkpoint, out, err)))
        status = ts_checkpoint_finish(&checkpoint, *out, err);
    ts_checkpoint_close(&checkpoint);
    return status;
}
