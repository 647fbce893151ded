#include "geo/model.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/memory.h"

static int compare_doubles(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static ts_status measure_distances(ts_model *model, ts_error *err)
{
    double *gaps = ts_allocate(model->n, sizeof *gaps, "the index of sites", err);
    if (!gaps) return TS_NO_MEMORY;
    ts_sites_gaps(&model->sites, &model->sites.points, model->n, gaps);
    qsort(gaps, (size_t)model->n, sizeof *gaps, compare_doubles);
    const ts_box box = ts_sites_box(&model->sites, 0, model->n);
    model->extent = sqrt(ts_box_span(&box, &box));
    model->closest = fmin(sqrt(gaps[0]), model->extent);
    model->spacing = fmin(sqrt(gaps[model->n / 2]), model->extent);
    free(gaps);
    return TS_OK;
}

/* Every site at one place finds the same two, so each is compared with the same first. */
static void find_repeated_sites(ts_model *model, const double *values)
{
    const ts_sites *sites = &model->sites;
    model->repeated[0] = model->repeated[1] = -1;
    for (int64_t i = 0; i < model->n; i++) {
        ts_search search = {.wanted = 2};
        ts_sites_nearest(sites, &sites->points, i, &search);
        if (search.found < 2 || search.squared[1] > 0) continue;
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
    ts_fingerprint f = {.values = XXH3_64bits(from->values.values, bytes), .sphere = c->sphere};
    for (int i = 0; i < c->dimension; i++)
        f.places = XXH3_64bits_withSeed(c->axis[i], bytes, f.places);
    for (int i = 0; i < from->terms - 1; i++)
        f.covariates = XXH3_64bits_withSeed(from->covariates[i].values, bytes, f.covariates);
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
    model->coarse = from->coarse_first ? coarse_count(n) : 0;
    const ts_arrangement how = {.ties = from->values.values,
                                .coarse = model->coarse,
                                .tile = model->coarse ? ts_default_tile_order(n) : 0};
    ts_status status;
    if ((status = ts_sites_init(&model->sites, &from->coordinates, how, err)) ||
        (status = measure_distances(model, err)))
        return status;
    if (!from->values.values) return TS_OK;
    model->fingerprint = fingerprint_of(from);
    find_repeated_sites(model, from->values.values);
    return ts_trend_init(&model->trend, from->terms, from->covariates, from->values, n,
                         model->sites.rows, err);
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
    ts_trend_release(&model->trend);
    free(model);
}

ts_shape ts_shape_of(const ts_parameters *parameters)
{
    const double *p = parameters->of;
    return (ts_shape){p[TS_RANGE], p[TS_SMOOTHNESS], p[TS_NUGGET] / p[TS_VARIANCE], p[TS_VARIANCE],
                      p[TS_VARIANCE]};
}

ts_status ts_model_tabulate(const ts_model *model, const ts_shape *shape, double least, double most,
                            ts_correlation_table *table, ts_error *err)
{
    const double range = fmax(1e-150, fmin(shape->range / model->sites.unit, 1e150));
    const ts_correlation correlation = {range, shape->smoothness, 1 / (1 + shape->ratio)};
    return ts_tabulate(&correlation, fmin(least, model->closest * model->closest),
                       fmax(most, model->extent * model->extent), table, err);
}

ts_likelihood ts_model_likelihood(const ts_model *model, const ts_shape *shape, double logdet,
                                  double quadratic)
{
    const double n = (double)model->n, unit = ts_trend_scale(&model->trend);
    const double variance_per_scale = unit * unit / (1 + shape->ratio);
    ts_likelihood out = {0};
    out.variance =
        fmax(shape->least_variance, fmin(quadratic / n * variance_per_scale, shape->most_variance));
    out.scale = out.variance / variance_per_scale;
    const double log_total = log(2 * M_PI) + log(out.variance) + log1p(shape->ratio);
    out.value = -(n * log_total + logdet + quadratic / out.scale) / 2;
    return out;
}
