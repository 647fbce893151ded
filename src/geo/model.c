#include "geo/model.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/memory.h"
#include "geo/neighbourhood.h"
#include "tile/matrix.h"

static int compare_doubles(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static const ts_sites *in_space(const ts_model *model)
{
    return model->in_space.count ? &model->in_space : &model->sites;
}

/* Tables must cover the lags in space and in time, each without the other. */
static ts_status project_sites(ts_model *model, const ts_coordinates *from, ts_error *err)
{
    const ts_sites *sites = &model->sites;
    if (sites->points.dimension == sites->axes.space) return TS_OK;
    ts_coordinates places = *from;
    places.time = places.replicate = places.variable = NULL;
    const ts_status status =
        ts_sites_init(&model->in_space, &places, (ts_arrangement){.unit = sites->unit}, err);
    if (status || !from->time) return status;
    const ts_coordinates times = {{from->time}, 1, .count = from->count};
    return ts_sites_init(&model->in_time, &times, (ts_arrangement){.unit = sites->time_unit}, err);
}

/* The lags between the sites and those of the targets' axes that begin at `first`. */
static ts_lags lags_to(const ts_sites *sites, const ts_sites *targets, int first, double *gaps)
{
    ts_sites part = {.points.dimension = sites->points.dimension};
    for (int k = 0; k < part.points.dimension; k++)
        part.points.axis[k] = targets->points.axis[first + k];
    ts_sites_gaps(sites, &part.points, targets->count, gaps);
    double least = INFINITY;
    for (int64_t i = 0; i < targets->count; i++) least = fmin(least, gaps[i]);
    const ts_box own = ts_sites_box(sites, 0, sites->count),
                 other = ts_sites_box(&part, 0, targets->count);
    return (ts_lags){least, ts_box_span(&own, &other)};
}

static ts_status measure_distances(ts_model *model, ts_error *err)
{
    double *gaps = ts_allocate(model->n, sizeof *gaps, "the index of sites", err);
    if (!gaps) return TS_NO_MEMORY;
    const ts_sites *sites = in_space(model);
    ts_sites_gaps(sites, &sites->points, model->n, gaps);
    qsort(gaps, (size_t)model->n, sizeof *gaps, compare_doubles);
    const ts_box box = ts_sites_box(sites, 0, model->n);
    model->extent = sqrt(ts_box_span(&box, &box));
    model->closest = fmin(sqrt(gaps[0]), model->extent);
    model->spacing = fmin(sqrt(gaps[model->n / 2]), model->extent);
    model->reach.space = (ts_lags){model->closest * model->closest, model->extent * model->extent};
    if (model->sites.axes.time)
        model->reach.time = lags_to(&model->in_time, &model->in_time, 0, gaps);
    model->box = ts_sites_box(&model->sites, 0, model->n);
    free(gaps);
    return TS_OK;
}

/* Every site at one place finds the same two, so each is compared with the same first. Only
 * rows whose noise is the first nugget alone count. */
static void find_repeated_sites(ts_model *model, const double *values)
{
    const ts_sites *sites = &model->sites;
    model->repeated[0] = model->repeated[1] = -1;
    for (int64_t i = 0; i < model->n; i++) {
        ts_search search = {.wanted = 2};
        ts_sites_nearest(sites, &sites->points, i, &search);
        if (search.found < 2 || search.squared[1] > 0) continue;
        if (sites->axes.variable && sites->points.axis[sites->axes.variable][i] != 0) continue;
        if (model->noise && model->noise[search.sites[0]] + model->noise[search.sites[1]] > 0)
            continue;
        const int64_t a = sites->rows[search.sites[0]], b = sites->rows[search.sites[1]];
        if (model->repeated[0] < 0) {
            model->repeated[a > b] = a;
            model->repeated[a < b] = b;
        }
        model->repeats_agree = values[sites->rows[i]] == values[a];
        model->copies += sites->rows[i] != a;
        if (!model->repeats_agree) return;
    }
}

/* Whole tiles: one in forty, once there are enough for the saving to repay their dense updates. */
static int64_t coarse_count(int64_t n)
{
    const int64_t order = ts_default_tile_order(n), tiles = n / order;
    return tiles < 12 ? 0 : (tiles + 28) / 40 * order;
}

static ts_fingerprint fingerprint_of(const ts_observations *from)
{
    const ts_coordinates *c = &from->coordinates;
    const size_t bytes = (size_t)c->count * sizeof(double);
    ts_fingerprint f = {.sphere = c->sphere};
    if (from->values.values) f.values = XXH3_64bits(from->values.values, bytes);
    for (int i = 0; i < c->dimension; i++)
        f.places = XXH3_64bits_withSeed(c->axis[i], bytes, f.places);
    for (int i = 0; i < from->terms - 1; i++)
        f.covariates = XXH3_64bits_withSeed(from->covariates[i].values, bytes, f.covariates);
    const double *const rest[] = {c->time, c->replicate, c->variable, from->noise};
    for (uint64_t i = 0; i < sizeof rest / sizeof *rest; i++)
        if (rest[i]) f.rest = XXH3_64bits_withSeed(rest[i], bytes, f.rest + i);
    return f;
}

static ts_status build(ts_model *model, const ts_observations *from, ts_error *err)
{
    const int64_t n = model->n = from->coordinates.count;
    if (from->terms > TS_MOST_TERMS)
        return TS_FAIL(err, TS_INVALID, "a trend may have at most %d terms, not %d", TS_MOST_TERMS,
                       from->terms);
    const int fewest = !from->values.values ? 1 : from->terms < 2 ? 2 : from->terms + 1;
    if (n < fewest)
        return TS_FAIL(err, TS_INVALID, "at least %d complete %s needed, but there %s %lld", fewest,
                       fewest == 1 ? "row is" : "rows are", n == 1 ? "is" : "are", (long long)n);
    model->coarse = from->coarse_first && !from->coordinates.replicate ? coarse_count(n) : 0;
    const ts_arrangement how = {.ties = from->values.values,
                                .coarse = model->coarse,
                                .tile = model->coarse ? ts_default_tile_order(n) : 0};
    ts_status status;
    if ((status = ts_sites_init(&model->sites, &from->coordinates, how, err)) ||
        (status = project_sites(model, &from->coordinates, err)) ||
        (status = measure_distances(model, err)))
        return status;
    model->covariance = from->covariance ? *from->covariance : ts_matern_covariance();
    if (from->noise && !(model->noise = ts_allocate(n, sizeof(double), "the noise", err)))
        return TS_NO_MEMORY;
    for (int64_t i = 0; from->noise && i < n; i++)
        model->noise[i] = from->noise[model->sites.rows[i]];
    model->fingerprint = fingerprint_of(from);
    if (!from->values.values) return TS_OK;
    if (!(model->neighbourhood = ts_allocate_zeroed(1, sizeof(ts_neighbourhood), "a model", err)))
        return TS_NO_MEMORY;
    find_repeated_sites(model, from->values.values);
    return ts_trend_init(&model->trend, from->terms, from->coordinates.variable, from->covariates,
                         from->values, n, model->sites.rows, err);
}

ts_status ts_model_new(const ts_observations *observations, ts_model **out, ts_error *err)
{
    if (!(*out = ts_allocate_zeroed(1, sizeof **out, "a model", err))) return TS_NO_MEMORY;
    const ts_status status = build(*out, observations, err);
    if (status) {
        ts_model_free(*out);
        *out = NULL;
    }
    return status;
}

void ts_model_free(ts_model *model)
{
    if (!model) return;
    ts_sites_release(&model->sites);
    ts_sites_release(&model->in_space);
    ts_sites_release(&model->in_time);
    free(model->noise);
    if (model->neighbourhood) ts_neighbourhood_release(model->neighbourhood);
    free(model->neighbourhood);
    ts_trend_release(&model->trend);
    free(model);
}

ts_status ts_model_arrange(const ts_model *model, const ts_coordinates *targets, ts_sites *out,
                           ts_error *err)
{
    const ts_arrangement how = {.unit = model->sites.unit, .time_unit = model->sites.time_unit};
    return ts_sites_init(out, targets, how, err);
}

ts_status ts_model_reach(const ts_model *model, const ts_sites *targets, ts_reach *out,
                         ts_error *err)
{
    double *gaps = ts_allocate(targets->count, sizeof *gaps, "the index of sites", err);
    if (!gaps) return TS_NO_MEMORY;
    const int time = model->sites.axes.time;
    *out = (ts_reach){lags_to(in_space(model), targets, 0, gaps),
                      time ? lags_to(&model->in_time, targets, time, gaps) : (ts_lags){0}};
    free(gaps);
    return TS_OK;
}
