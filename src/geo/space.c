#include "geo/space.h"

#include <math.h>

static const double MOST_NOISE = 1e30, FIRST_OFFSET = 1e-7;
static const double WIDEST_RATIO = 1e9; /* of a further variance to its typical value */

static double clamp(double value, double lower, double upper)
{
    return fmax(lower, fmin(value, upper));
}

/* A default bound gives way to the user's start and other bound. */
static void choose_bounds(ts_space *space, const ts_constraints *given, int p, double lower,
                          double upper)
{
    const double start = given->start.of[p], low = given->lower.of[p], high = given->upper.of[p];
    space->lower.of[p] = isnan(low) ? fmin(lower, fmin(start, high) / 10) : low;
    space->upper.of[p] = isnan(high) ? fmax(upper, fmax(start, low) * 10) : high;
}

static const ts_parameter_kind *kind_of(const ts_space *space, int p)
{
    return &space->model->covariance.kinds[p];
}

static double time_span(const ts_model *model)
{
    return (model->reach.time.most > 0 ? sqrt(model->reach.time.most) : 1) * model->sites.time_unit;
}

/* An axis may have a unit of its own, in which the distances between sites are no guide. So a
 * range along a much narrower axis than the widest starts, and may end, shorter in proportion. */
double ts_space_range_unit(const ts_space *space, int p)
{
    static const double ALIKE = 4;
    const ts_model *model = space->model;
    double widest = 0, own = 0;
    for (int axis = 0; axis < model->sites.axes.space; axis++) {
        const double width = model->box.high[axis] - model->box.low[axis];
        widest = fmax(widest, width);
        for (int k = 0; k < model->covariance.summand_count; k++) {
            const ts_summand *s = model->covariance.summands + k;
            const bool turns = s->angle >= 0 && axis < 2 && (s->range[0] == p || s->range[1] == p);
            if (s->family != TS_FUNCTION && (s->range[axis] == p || turns)) own = fmax(own, width);
        }
    }
    return model->sites.unit * (own > 0 ? fmin(ALIKE * own / widest, 1) : 1);
}

static void choose_default_bounds(ts_space *space, const ts_constraints *given, int p)
{
    const ts_model *model = space->model;
    const ts_parameter_kind *kind = kind_of(space, p);
    const double unit = model->sites.unit, span = time_span(model);
    if (kind->role <= TS_A_NOISE) choose_bounds(space, given, p, 0, INFINITY);
    if (kind->role == TS_A_LENGTH)
        choose_bounds(space, given, p, model->closest * ts_space_range_unit(space, p) / 100,
                      model->extent * unit * 1000);
    if (kind->role == TS_A_DURATION)
        choose_bounds(space, given, p,
                      fmin(sqrt(model->reach.time.least) * model->sites.time_unit, span) / 100,
                      span * 1000);
    if (kind->role == TS_A_POSITIVE) choose_bounds(space, given, p, kind->lower, kind->upper);
    if (kind->role != TS_A_NUMBER) return;
    space->lower.of[p] = isnan(given->lower.of[p]) ? kind->lower : given->lower.of[p];
    space->upper.of[p] = isnan(given->upper.of[p]) ? kind->upper : given->upper.of[p];
}

static void add_further_variables(ts_space *space)
{
    const ts_model *model = space->model;
    const double *lower = space->lower.of, *upper = space->upper.of;
    space->scales = !model->noise && model->covariance.location < 0 && !model->covariance.functions;
    for (int p = TS_USUAL_PARAMETERS; p < model->covariance.count; p++) {
        space->variable_of[p] = lower[p] < upper[p] ? space->count++ : -1;
        if (ts_is_variance(&model->covariance, p) &&
            (lower[p] > 0 || (upper[p] > 0 && isfinite(upper[p]))))
            space->scales = false;
    }
    if (!space->scales && lower[TS_VARIANCE] == 0 && lower[TS_NUGGET] == 0)
        space->variable_of[TS_VARIANCE] = space->count++;
}

void ts_space_init(ts_space *space, const ts_model *model, const ts_constraints *constraints)
{
    *space = (ts_space){.model = model, .offset = FIRST_OFFSET, .further_offset = 0.01};
    space->lag = 2 * model->spacing * ts_space_range_unit(space, TS_RANGE);
    for (int p = 0; p < model->covariance.count; p++) choose_default_bounds(space, constraints, p);
    const double *lower = space->lower.of, *upper = space->upper.of;
    space->least_ratio = lower[TS_NUGGET] / upper[TS_VARIANCE];
    space->most_ratio = upper[TS_NUGGET] == 0 ? 0 : upper[TS_NUGGET] / lower[TS_VARIANCE];
    space->variable_of[TS_VARIANCE] = -1;
    for (int p = TS_RANGE; p < TS_USUAL_PARAMETERS; p++) {
        const bool varies =
            p == TS_NUGGET ? space->least_ratio < space->most_ratio : lower[p] < upper[p];
        space->variable_of[p] = varies ? space->count++ : -1;
    }
    add_further_variables(space);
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

/* A further variance's variable stands for its ratio to the first, unless that is searched for. */
static double typical_variance(const ts_space *space, int p)
{
    const double first = space->scales ? 1
                                       : fmin(kind_of(space, TS_VARIANCE)->typical,
                                              pow(ts_trend_scale(&space->model->trend), 2));
    return first * (p == TS_VARIANCE ? 1 : kind_of(space, p)->typical);
}

static double variable_for(const ts_space *space, int p, double value)
{
    const ts_parameter_kind *kind = kind_of(space, p);
    if (kind->role == TS_A_NUMBER) return value / kind->step;
    if (kind->role > TS_A_NOISE) return log(clamp(value, 1e-300, 1e300));
    value /= typical_variance(space, p);
    if (kind->role == TS_A_NOISE) return log1p(fmin(value, WIDEST_RATIO) / space->further_offset);
    return log(clamp(value, 1 / WIDEST_RATIO, WIDEST_RATIO));
}

static double value_for(const ts_space *space, int p, const double *x)
{
    const ts_parameter_kind *kind = kind_of(space, p);
    if (space->variable_of[p] < 0) return space->lower.of[p];
    const double u = x[space->variable_of[p]];
    if (kind->role == TS_A_NUMBER) return u * kind->step;
    if (kind->role > TS_A_NOISE) return exp(u);
    return typical_variance(space, p) *
           (kind->role == TS_A_NOISE ? space->further_offset * expm1(u) : exp(u));
}

void ts_space_bounds(const ts_space *space, ts_problem *problem)
{
    problem->count = space->count;
    for (int p = 0; p < space->model->covariance.count; p++) {
        const int i = space->variable_of[p];
        if (i < 0) continue;
        const bool is_noise = p == TS_NUGGET;
        problem->lower[i] = is_noise ? log(least_noise(space) + offset(space))
                                     : variable_for(space, p, space->lower.of[p]);
        problem->upper[i] =
            is_noise ? log(MOST_NOISE + offset(space)) : variable_for(space, p, space->upper.of[p]);
    }
}

/* A rough but smooth stand-in for the variogram over the variance, which falls as the lag to the
 * power 2 min(smoothness, 1). */
double ts_space_noise_unit(const ts_space *space, const ts_shape *shape)
{
    const ts_family family = space->model->covariance.summands[0].family;
    if (noise_is_ratio(space) || family == TS_FUNCTION) return 1;
    const double lag = space->lag / shape->range;
    const double nu = shape->smoothness / (family == TS_POWERED ? 2 : 1),
                 squared = clamp(lag * lag, 1e-100, 1e100);
    if (isinf(nu)) return squared / (squared + 1);
    return pow(squared / (squared + 1 + 4 * nu / (1 + 1 / nu)), pow(1 + pow(nu, -4), -0.25));
}

/* The data show the variogram best at the shortest lag where enough sites average the noise away.
 * The likelihood is nearly quadratic in a nugget below the conditional variance, and in the
 * logarithm of one above it. */
void ts_space_adapt(ts_space *space, const ts_shape *shape, double conditional)
{
    const ts_model *model = space->model;
    const double unit = ts_space_range_unit(space, TS_RANGE), shortest = 2 * model->spacing * unit;
    const double dimension = log((double)model->n) / log(fmax(model->extent / model->spacing, 2));
    space->lag = shortest;
    while (space->lag < model->extent * unit &&
           ts_space_noise_unit(space, shape) * pow(space->lag / shortest, dimension) < shape->ratio)
        space->lag *= 1.2;
    space->further_offset = 0.2 * conditional;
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
    const ts_covariance *covariance = &space->model->covariance;
    ts_shape shape = {.one = 1,
                      .range = value_for(space, TS_RANGE, x),
                      .smoothness = value_for(space, TS_SMOOTHNESS, x),
                      .ratio = space->least_ratio};
    if (at[TS_NUGGET] >= 0) {
        const double u = x[at[TS_NUGGET]], shift = offset(space);
        shape.ratio = ts_space_noise_unit(space, &shape) *
                      (shift > 0 ? shift * expm1(u - log(shift)) : exp(u));
    }
    limit_variance(space, &shape);
    if (at[TS_VARIANCE] >= 0)
        shape.least_variance = shape.most_variance = value_for(space, TS_VARIANCE, x);
    for (int p = TS_USUAL_PARAMETERS; p < covariance->count; p++) {
        shape.of[p] = value_for(space, p, x);
        if (!space->scales && ts_is_variance(covariance, p)) shape.of[p] /= shape.most_variance;
    }
    return shape;
}

void ts_space_point(const ts_space *space, const ts_shape *shape, double *x)
{
    const ts_covariance *covariance = &space->model->covariance;
    const ts_parameters values =
        ts_parameters_of(covariance, shape, space->scales ? 1 : shape->most_variance);
    const double noise = shape->ratio / ts_space_noise_unit(space, shape);
    ts_problem bounds;
    ts_space_bounds(space, &bounds);
    for (int p = 0; p < covariance->count; p++) {
        const int i = space->variable_of[p];
        if (i < 0) continue;
        const double u =
            p == TS_NUGGET ? log(noise + offset(space)) : variable_for(space, p, values.of[p]);
        x[i] = clamp(u, bounds.lower[i], bounds.upper[i]);
    }
}

void ts_space_suggest(const ts_space *space, const ts_parameters *given, double variance,
                      ts_shape *shape)
{
    const ts_model *model = space->model;
    const double share = shape->range / (model->extent * ts_space_range_unit(space, TS_RANGE));
    const double length = model->extent * (space->variable_of[TS_RANGE] < 0 ? 0.1 : share);
    shape->one = 1;
    shape->least_variance = shape->most_variance = variance;
    for (int p = TS_USUAL_PARAMETERS; p < model->covariance.count; p++) {
        const ts_role role = kind_of(space, p)->role;
        const double base = role == TS_A_VARIANCE   ? variance
                            : role == TS_A_NOISE    ? variance * shape->ratio
                            : role == TS_A_LENGTH   ? length * ts_space_range_unit(space, p)
                            : role == TS_A_DURATION ? time_span(model) * clamp(share, 0.05, 1)
                                                    : 1;
        const double value = isnan(given->of[p]) ? base * kind_of(space, p)->typical : given->of[p];
        shape->of[p] = clamp(value, space->lower.of[p], space->upper.of[p]) /
                       (role <= TS_A_NOISE ? variance : 1);
    }
}
