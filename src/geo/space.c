#include "geo/space.h"

#include <math.h>

static const double LEAST_SMOOTHNESS = 0.02, MOST_SMOOTHNESS = 30;
static const double MOST_NOISE = 1e30, FIRST_OFFSET = 1e-7;

static double clamp(double value, double lower, double upper)
{
    return fmax(lower, fmin(value, upper));
}

/* A default bound gives way to the user's start and other bound. */
static void choose_bounds(ts_space *space, const ts_constraints *given, ts_parameter p,
                          double lower, double upper)
{
    const double start = given->start.of[p], low = given->lower.of[p], high = given->upper.of[p];
    space->lower.of[p] = isnan(low) ? fmin(lower, fmin(start, high) / 10) : low;
    space->upper.of[p] = isnan(high) ? fmax(upper, fmax(start, low) * 10) : high;
}

void ts_space_init(ts_space *space, const ts_model *model, const ts_constraints *constraints)
{
    const double unit = model->sites.unit;
    *space = (ts_space){.model = model, .lag = 2 * model->spacing * unit, .offset = FIRST_OFFSET};
    choose_bounds(space, constraints, TS_VARIANCE, 0, INFINITY);
    choose_bounds(space, constraints, TS_RANGE, model->closest * unit / 100,
                  model->extent * unit * 1000);
    choose_bounds(space, constraints, TS_SMOOTHNESS, LEAST_SMOOTHNESS, MOST_SMOOTHNESS);
    choose_bounds(space, constraints, TS_NUGGET, 0, INFINITY);
    const double *lower = space->lower.of, *upper = space->upper.of;
    space->least_ratio = lower[TS_NUGGET] / upper[TS_VARIANCE];
    space->most_ratio = upper[TS_NUGGET] == 0 ? 0 : upper[TS_NUGGET] / lower[TS_VARIANCE];
    space->variable_of[TS_VARIANCE] = -1;
    for (int p = TS_RANGE; p < TS_PARAMETERS; p++) {
        const bool varies =
            p == TS_NUGGET ? space->least_ratio < space->most_ratio : lower[p] < upper[p];
        space->variable_of[p] = varies ? space->count++ : -1;
    }
}

bool ts_space_raise_ratio(ts_space *space, double ratio)
{
    if (!(space->least_ratio < ratio && ratio < space->most_ratio)) return false;
    space->least_ratio = ratio;
    return true;
}

/* A bound on the ratio is one on the noise only if the two are the same. With the variance fixed,
 * the ratio is what the data pin down. */
static bool noise_is_ratio(const ts_space *space)
{
    return space->least_ratio > 0 || space->lower.of[TS_VARIANCE] > 0;
}

/* A nugget that cannot be zero needs no offset. */
static double offset(const ts_space *space)
{
    return space->lower.of[TS_NUGGET] > 0 || space->least_ratio > 0 ? 0 : space->offset;
}

static double least_noise(const ts_space *space)
{
    const bool unreachable = space->least_ratio == 0 && offset(space) == 0;
    return unreachable ? 1e-40 : space->least_ratio;
}

void ts_space_bounds(const ts_space *space, ts_problem *problem)
{
    problem->count = space->count;
    for (int p = TS_RANGE; p < TS_PARAMETERS; p++) {
        const int i = space->variable_of[p];
        if (i < 0) continue;
        double lower = fmax(space->lower.of[p], 1e-300), upper = fmin(space->upper.of[p], 1e300);
        if (p == TS_NUGGET) {
            lower = least_noise(space) + offset(space);
            upper = MOST_NOISE + offset(space);
        }
        problem->lower[i] = log(lower);
        problem->upper[i] = log(upper);
    }
}

/* A rough but smooth stand-in for the variogram over the variance, which falls as the lag to the
 * power 2 min(smoothness, 1). */
double ts_space_noise_unit(const ts_space *space, const ts_shape *shape)
{
    if (noise_is_ratio(space)) return 1;
    const double lag = space->lag / shape->range;
    const double nu = shape->smoothness, squared = clamp(lag * lag, 1e-100, 1e100);
    if (isinf(nu)) return squared / (squared + 1);
    return pow(squared / (squared + 1 + 4 * nu / (1 + 1 / nu)), pow(1 + pow(nu, -4), -0.25));
}

/* The data show the variogram best at the shortest lag where enough sites average the noise away.
 * The likelihood is nearly quadratic in a nugget below the conditional variance, and in the
 * logarithm of one above it. */
void ts_space_adapt(ts_space *space, const ts_shape *shape, double conditional)
{
    const ts_model *model = space->model;
    const double shortest = 2 * model->spacing * model->sites.unit;
    const double dimension = log((double)model->n) / log(fmax(model->extent / model->spacing, 2));
    space->lag = shortest;
    while (space->lag < model->extent * model->sites.unit &&
           ts_space_noise_unit(space, shape) * pow(space->lag / shortest, dimension) < shape->ratio)
        space->lag *= 1.2;
    space->offset = 0.2 * conditional / ts_space_noise_unit(space, shape);
}

/* A fixed variance leaves no scale to profile, and neither does a fixed nugget above zero. */
static void limit_variance(const ts_space *space, ts_shape *shape)
{
    shape->least_variance = space->lower.of[TS_VARIANCE];
    shape->most_variance = space->upper.of[TS_VARIANCE];
    if (shape->least_variance == 0 && space->lower.of[TS_NUGGET] > 0)
        shape->least_variance = shape->most_variance = space->lower.of[TS_NUGGET] / shape->ratio;
}

ts_shape ts_space_shape(const ts_space *space, const double *x)
{
    const int *at = space->variable_of;
    const double *lower = space->lower.of;
    ts_shape shape = {.range = at[TS_RANGE] < 0 ? lower[TS_RANGE] : exp(x[at[TS_RANGE]]),
                      .smoothness =
                          at[TS_SMOOTHNESS] < 0 ? lower[TS_SMOOTHNESS] : exp(x[at[TS_SMOOTHNESS]]),
                      .ratio = space->least_ratio};
    if (at[TS_NUGGET] >= 0) {
        const double u = x[at[TS_NUGGET]], shift = offset(space);
        shape.ratio = ts_space_noise_unit(space, &shape) *
                      (shift > 0 ? shift * expm1(u - log(shift)) : exp(u));
    }
    limit_variance(space, &shape);
    return shape;
}

void ts_space_point(const ts_space *space, const ts_shape *shape, double *x)
{
    const double noise = shape->ratio / ts_space_noise_unit(space, shape);
    const double values[] = {[TS_RANGE] = shape->range,
                             [TS_SMOOTHNESS] = shape->smoothness,
                             [TS_NUGGET] = noise + offset(space)};
    ts_problem bounds;
    ts_space_bounds(space, &bounds);
    for (int p = TS_RANGE; p < TS_PARAMETERS; p++) {
        const int i = space->variable_of[p];
        if (i >= 0) x[i] = clamp(log(values[p]), bounds.lower[i], bounds.upper[i]);
    }
}
