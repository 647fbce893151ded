#include "geo/start.h"

#include <math.h>

enum { SMOOTHNESSES = 2, RANGES = TS_MOST_STARTS / SMOOTHNESSES, NOISES = 3 };

typedef struct grid {
    const ts_space *space;
    const ts_parameters *given;
    const ts_problem *problem;
} grid;

static double given_or(const grid *g, ts_parameter p, double otherwise)
{
    const double start = isnan(g->given->of[p]) ? otherwise : g->given->of[p];
    return fmax(g->space->lower.of[p], fmin(start, g->space->upper.of[p]));
}

static ts_status best_noise(const grid *g, ts_shape shape, ts_sample *best, ts_error *err)
{
    const ts_model *model = g->space->model;
    const double total =
        fmin(pow(ts_trend_scale(&model->trend), 2), model->covariance.kinds[TS_VARIANCE].typical);
    const double unit = ts_space_noise_unit(g->space, &shape);
    const double ratios[NOISES] = {0.02 * unit, 0.3 * sqrt(unit), 6};
    double previous = -1;
    for (int i = 0; i < NOISES; i++) {
        const double signal = total / (1 + ratios[i]);
        shape.ratio = given_or(g, TS_NUGGET, ratios[i] * signal) / given_or(g, TS_VARIANCE, signal);
        if (shape.ratio == previous) continue;
        previous = shape.ratio;
        ts_sample sample = {0};
        ts_space_suggest(g->space, g->given, given_or(g, TS_VARIANCE, signal), &shape);
        ts_space_point(g->space, &shape, sample.x);
        const ts_status status = g->problem->objective(g->problem->context, &sample, err);
        if (status) return status;
        if (i == 0 || sample.value > best->value) *best = sample;
    }
    return TS_OK;
}

/* Tries a few values of each further parameter in turn, and of a variance that is searched for. */
static ts_status sweep(const grid *g, ts_sample *best, ts_error *err)
{
    static const double moves[] = {-2, 2, -1, 1};
    const ts_problem *problem = g->problem;
    for (int p = 0; p < g->space->model->covariance.count; p++) {
        const int i = g->space->variable_of[p];
        if (i < 0 || (p > TS_VARIANCE && p < TS_USUAL_PARAMETERS) || !isnan(g->given->of[p]))
            continue;
        for (size_t k = 0; k < sizeof moves / sizeof *moves; k++) {
            ts_sample sample = *best;
            sample.x[i] += moves[k];
            if (sample.x[i] < problem->lower[i] || sample.x[i] > problem->upper[i]) continue;
            const ts_status status = problem->objective(problem->context, &sample, err);
            if (status) return status;
            if (sample.value > best->value) *best = sample;
        }
    }
    return TS_OK;
}

static void insert(ts_sample *starts, int *count, ts_sample sample)
{
    int at = (*count)++;
    for (; at > 0 && starts[at - 1].value < sample.value; at--) starts[at] = starts[at - 1];
    starts[at] = sample;
}

ts_status ts_find_starts(const ts_space *space, const ts_parameters *given,
                         const ts_problem *problem, ts_sample *starts, int *count, ts_error *err)
{
    const bool powered = space->model->covariance.summands[0].family == TS_POWERED;
    const double smoothnesses[SMOOTHNESSES] = {powered ? 1 : 0.5, powered ? 1.8 : 3};
    const grid g = {space, given, problem};
    const ts_model *model = space->model;
    ts_shape shape = {0};
    *count = 0;
    for (int i = 0; i < SMOOTHNESSES; i++) {
        const double smoothness = given_or(&g, TS_SMOOTHNESS, smoothnesses[i]);
        if (smoothness == shape.smoothness) continue;
        shape = (ts_shape){.smoothness = smoothness};
        /* At one range, a smoother Matérn field reaches further. */
        const double unit = ts_space_range_unit(space, TS_RANGE) /
                            (isinf(smoothness) ? 1 : sqrt(1 + 2 * smoothness));
        for (int j = 0; j < RANGES; j++) {
            const double growth = pow(model->extent / model->spacing / 2, j / (RANGES - 1.0));
            const double range = given_or(&g, TS_RANGE, model->spacing * growth * unit);
            if (range == shape.range) continue;
            shape.range = range;
            ts_sample sample = {0};
            const ts_status status = best_noise(&g, shape, &sample, err);
            if (status) return status;
            insert(starts, count, sample);
        }
    }
    return *count ? sweep(&g, starts, err) : TS_OK;
}

static bool are_alike(const ts_space *space, const ts_summand *a, const ts_summand *b)
{
    const int p = a->smoothness[0], q = b->smoothness[0];
    return a->family == b->family && space->lower.of[p] == space->lower.of[q] &&
           space->upper.of[p] == space->upper.of[q] && (a->angle < 0) == (b->angle < 0) &&
           (a->range[0] == a->range[1]) == (b->range[0] == b->range[1]) &&
           (a->time_range < 0) == (b->time_range < 0);
}

static void trade(const ts_parameters *from, int p, int q, ts_parameters *to)
{
    if (p < 0 || q < 0) return;
    to->of[p] = from->of[q];
    to->of[q] = from->of[p];
}

bool ts_trade_scales(const ts_space *space, const ts_parameters *given, const ts_sample *start,
                     int k, ts_sample *out)
{
    const ts_covariance *c = &space->model->covariance;
    const ts_summand *a = c->summands, *b = a + k;
    if (a->family == TS_FUNCTION || b->family == TS_FUNCTION || are_alike(space, a, b) ||
        !isfinite(start->value))
        return false;
    const double variance = exp(start->outputs[TS_VARIANCE]);
    ts_shape shape = ts_space_shape(space, start->x);
    ts_space_suggest(space, given, variance, &shape); /* the sweep suited the other order */
    const ts_parameters from = ts_parameters_of(c, &shape, variance);
    const double factor = from.of[b->range[0]] / from.of[a->range[0]];
    ts_parameters to = from;
    for (int axis = 0; axis < 3; axis++) {
        to.of[a->range[axis]] = from.of[a->range[axis]] * factor;
        to.of[b->range[axis]] = from.of[b->range[axis]] / factor;
    }
    trade(&from, a->time_range, b->time_range, &to);
    for (int i = 0; i < 2; i++) trade(&from, a->variance[i], b->variance[i], &to);
    shape = ts_shape_of(c, &to);
    *out = (ts_sample){0};
    ts_space_point(space, &shape, out->x);
    return true;
}
