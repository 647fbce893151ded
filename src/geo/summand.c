#include "geo/summand.h"

#include <math.h>
#include <string.h>

static const double LARGEST_SCALE = 1e60, LONGEST_SQUARED = 1e250;

static double scale_for(const ts_shape *shape, int range, double unit)
{
    return range < 0 ? 0 : fmax(1 / LARGEST_SCALE, fmin(unit / shape->of[range], LARGEST_SCALE));
}

static double smoothness_of(const ts_field *field, int which, int seconds)
{
    const int *at = field->model->covariance.summands[which].smoothness;
    const double first = field->shape.of[at[0]], second = field->shape.of[at[at[1] >= 0]];
    return seconds == 0 ? first : seconds == 2 ? second : (first + second) / 2;
}

/* The greatest correlation at one place of two Matérn fields that share a range (Gneiting, Kleiber
 * and Schlather, 2010). */
static double most_correlation(const ts_field *field, int which, int dimension)
{
    double log_bound = 0;
    for (int seconds = 0; seconds < 3; seconds++) {
        const double nu = smoothness_of(field, which, seconds);
        int sign;
        log_bound += (seconds == 1 ? -1 : 0.5) *
                     (lgamma_r(nu + dimension / 2.0, &sign) - lgamma_r(nu, &sign));
    }
    return fmin(exp(log_bound), 1);
}

void ts_summand_scale(ts_field *field, int which)
{
    const ts_sites *sites = &field->model->sites;
    const ts_summand *s = &field->model->covariance.summands[which];
    const double *p = field->shape.of;
    ts_summand_tables *t = &field->summands[which];
    t->axes = sites->axes.space;
    for (int k = 0; k < t->axes; k++)
        t->scales[k] = scale_for(&field->shape, s->range[k], sites->unit);
    t->scales[t->axes] = scale_for(&field->shape, s->time_range, sites->time_unit);
    t->time = s->family == TS_GNEITING ? sites->axes.time : 0;
    t->axes += s->time_range >= 0 && !t->time;
    const double angle = s->angle < 0 ? 0 : p[s->angle] * (M_PI / 180);
    for (int k = 0; k < 2; k++) {
        t->turns[k] = t->scales[k] * sin(k ? -angle : angle);
        t->scales[k] *= cos(angle);
    }
    t->variable = sites->axes.variable;
    t->shares_table = s->smoothness[1] < 0;
    t->amplitudes[0] = p[s->variance[0]] / field->total;
    if (!t->variable) return;
    t->amplitudes[2] = p[s->variance[1]] / field->total;
    t->amplitudes[1] = p[s->correlation] * sqrt(t->amplitudes[0]) * sqrt(t->amplitudes[2]) *
                       (t->shares_table ? 1 : most_correlation(field, which, t->axes));
}

/* (1 + lag^(2 numbers[0]))^-numbers[1] */
static double gneiting_factor(double squared, const double *numbers)
{
    return squared == 0 ? 1 : exp(-numbers[1] * log1p(pow(squared, numbers[0])));
}

static ts_lags scaled(ts_lags lags, double least_scale, double most_scale)
{
    return (ts_lags){lags.least * least_scale * least_scale,
                     fmin(lags.most * most_scale * most_scale, LONGEST_SQUARED)};
}

ts_lags ts_summand_lags(const ts_field *field, int which, const ts_reach *reach)
{
    const ts_summand *s = &field->model->covariance.summands[which];
    const ts_summand_tables *t = &field->summands[which];
    const int space = field->model->sites.axes.space;
    double least = INFINITY, most = 0;
    for (int k = 0; k < space; k++) {
        const double scale = hypot(t->scales[k], k < 2 ? t->turns[k] : 0);
        least = fmin(least, scale);
        most = fmax(most, scale);
    }
    ts_lags lags = scaled(reach->space, least, most);
    if (s->time_range < 0) return lags;
    const ts_lags in_time = scaled(reach->time, t->scales[space], t->scales[space]);
    if (!t->time) return (ts_lags){fmin(lags.least, in_time.least), lags.most + in_time.most};
    const double *p = field->shape.of;
    const double spreading =
        gneiting_factor(in_time.most, (const double[]){p[s->time_smoothness], p[s->interaction]});
    return (ts_lags){lags.least * fmin(spreading, 1), lags.most * fmax(spreading, 1)};
}

/* numbers: the power, the range and the amplitude */
static double powered_exponential(double squared, const double *numbers)
{
    return numbers[2] * exp(-pow(squared / numbers[1] / numbers[1], numbers[0] / 2));
}

ts_status ts_tabulate_family(ts_family family, const ts_correlation *correlation, ts_lags lags,
                             ts_correlation_table *table, ts_error *err)
{
    if (family != TS_POWERED) return ts_tabulate(correlation, lags.least, lags.most, table, err);
    const double numbers[] = {correlation->smoothness, correlation->range, correlation->amplitude};
    const double vanishing = pow(46, 2 / numbers[0]) * numbers[1] * numbers[1];
    return ts_tabulate_profile(powered_exponential, numbers, lags.least, fmin(lags.most, vanishing),
                               table, err);
}

/* Rounds outward to powers of 16. A table then serves many ranges, and yet does not depend on the
 * shapes that came before. */
static ts_coverage coverage_for(double first, double second, ts_lags lags)
{
    const double most = fmax(lags.most, 1e-200), least = fmax(fmin(lags.least, most), 1e-200);
    return (ts_coverage){
        {first, second}, exp2(4 * floor(log2(least) / 4)), exp2(4 * ceil(log2(most) / 4))};
}

static ts_status make_table(ts_field *field, int which, int k, ts_coverage wanted, ts_error *err)
{
    ts_correlation_table *table = &field->summands[which].tables[k];
    ts_coverage *held = &field->covered[which][k];
    if (table->pieces && held->numbers[0] == wanted.numbers[0] &&
        held->numbers[1] == wanted.numbers[1] && held->least == wanted.least &&
        held->most == wanted.most)
        return TS_OK;
    *held = wanted;
    if (k >= TS_FADING)
        return ts_tabulate_profile(gneiting_factor, wanted.numbers, wanted.least, wanted.most,
                                   table, err);
    return ts_tabulate_family(field->model->covariance.summands[which].family,
                              &(ts_correlation){1, wanted.numbers[0], 1},
                              (ts_lags){wanted.least, wanted.most}, table, err);
}

ts_status ts_summand_tabulate(ts_field *field, int which, const ts_reach *reach, ts_error *err)
{
    const ts_summand *s = &field->model->covariance.summands[which];
    const ts_summand_tables *t = &field->summands[which];
    const ts_lags lags = ts_summand_lags(field, which, reach);
    ts_status status = TS_OK;
    for (int k = 0; !status && k < (t->shares_table ? 1 : 3); k++)
        status =
            make_table(field, which, k, coverage_for(smoothness_of(field, which, k), 0, lags), err);
    if (!t->time) return status;
    const double *p = field->shape.of;
    const ts_lags in_time = scaled(reach->time, t->scales[t->time], t->scales[t->time]);
    /* The fading must keep up with the spreading, over half the dimension, for a covariance. */
    const double powers[] = {fmax(1, t->axes / 2.0), p[s->interaction]};
    for (int k = 0; !status && k < 2; k++)
        status = make_table(field, which, TS_FADING + k,
                            coverage_for(p[s->time_smoothness], powers[k], in_time), err);
    return status;
}
