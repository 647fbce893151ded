#include "geo/variogram.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"
#include "geo/user_functions.h"

static const char WHAT[] = "the variogram";

/* Blocks of sites are cells of their tree, so most pairs of them can be passed over. Sums are kept
 * for each of at most MOST_PARTS parts of the work, whoever does them. */
enum { BLOCK = 192, MOST_PARTS = 256 };

/* Neighbouring pairs fall in one bin, and would wait for each other's sums without copies of it. */
enum { COPIES = 4 };

typedef double bin_sums __attribute__((vector_size(sizeof(ts_bin))));

typedef struct pairing {
    const ts_model *model;
    const ts_variogram_request *request;
    const ts_field *field;       /* may be NULL */
    double *values, *deviations; /* by site; a deviation is the reciprocal of its weight */
    ts_box *boxes;
    int64_t blocks, stride;             /* one site in `stride` is paired with a block */
    double cutoff, least_lag, most_lag; /* in the sites' units */
} pairing;

static double gap_along(const ts_box *a, const ts_box *b, int axis)
{
    return fmax(a->low[axis] - b->high[axis], b->low[axis] - a->high[axis]);
}

static bool may_have_pairs(const pairing *p, const ts_box *a, const ts_box *b)
{
    const ts_axes *axes = &p->model->sites.axes;
    if (axes->replicate && gap_along(a, b, axes->replicate) > 0) return false;
    if (axes->time && gap_along(a, b, axes->time) > p->most_lag) return false;
    return ts_box_gap(a, b) <= p->cutoff * p->cutoff * (1 + 1e-12);
}

/* Sends the pairs that are not wanted to an infinite distance. */
static void drop_unwanted(const pairing *p, int64_t site, int64_t first, int64_t count,
                          double *squares)
{
    const ts_axes *axes = &p->model->sites.axes;
    const double *const *at = p->model->sites.points.axis;
    const int alike[] = {axes->replicate, axes->variable};
    for (int k = 0; k < 2; k++)
        for (int64_t j = 0; alike[k] && j < count; j++)
            if (at[alike[k]][first + j] != at[alike[k]][site]) squares[j] = INFINITY;
    for (int64_t j = 0; axes->time && j < count; j++) {
        const double lag = fabs(at[axes->time][first + j] - at[axes->time][site]);
        if (lag < p->least_lag || lag > p->most_lag) squares[j] = INFINITY;
    }
    if (p->request->spread >= 90) return;
    const double angle = p->request->angle * M_PI / 180, x = cos(angle), y = sin(angle);
    const double least = pow(cos(p->request->spread * M_PI / 180), 2) * (1 - 1e-12);
    for (int64_t j = 0; j < count; j++) {
        const double along =
            x * (at[0][first + j] - at[0][site]) + y * (at[1][first + j] - at[1][site]);
        if (along * along < least * squares[j]) squares[j] = INFINITY;
    }
}

static void expect(const pairing *p, int64_t site, int64_t first, int64_t count, double *out)
{
    const ts_points *points = &p->field->sites.points;
    const ts_points others = ts_points_from(points, first), own = ts_points_from(points, site);
    ts_field_block(p->field, &others, &own, &(ts_block){out, count, 1, BLOCK, TS_F64});
    const double a = p->deviations[site], *b = p->deviations + first;
#pragma omp simd
    for (int64_t j = 0; j < count; j++) out[j] = (a * a + b[j] * b[j]) / 2 - a * b[j] * out[j];
}

/* Pairs beyond the cutoff go to one bin more. */
static void add_pairs(const pairing *p, int64_t site, int64_t first, int64_t count, bin_sums *sums)
{
    const ts_sites *sites = &p->model->sites;
    _Alignas(TS_ALIGNMENT) double lags[BLOCK] = {0}, fitted[BLOCK] = {0};
    int32_t bins[BLOCK];
    for (int axis = 0; axis < sites->axes.space; axis++) {
        const double *others = sites->points.axis[axis] + first;
        const double own = sites->points.axis[axis][site];
#pragma omp simd
        for (int64_t j = 0; j < count; j++) lags[j] += (others[j] - own) * (others[j] - own);
    }
    drop_unwanted(p, site, first, count, lags);
    if (p->field) expect(p, site, first, count, fitted);
    /* The scale is a little short, so that a distance on an edge goes to the bin below. */
    const double last = (double)p->request->bins, scale = last / p->cutoff * (1 - 0x1p-44);
#pragma omp simd
    for (int64_t j = 0; j < count; j++) {
        lags[j] = sqrt(lags[j]);
        const double place = lags[j] * scale;
        bins[j] = (int32_t)(place < last ? place : last);
    }
    const double own = p->values[site], *others = p->values + first;
    for (int64_t j = 0; j < count; j++) {
        const double difference = others[j] - own;
        sums[bins[j] * COPIES + j % COPIES] +=
            (bin_sums){1, lags[j], difference * difference, fitted[j]};
    }
}

static void add_block(const pairing *p, int64_t block, bin_sums *sums)
{
    const ts_sites *sites = &p->model->sites;
    const int variable = sites->axes.variable;
    const int64_t end = ts_min((block + 1) * BLOCK, sites->count);
    for (int64_t other = 0; other <= block && !ts_interrupted(); other++) {
        if (!may_have_pairs(p, p->boxes + block, p->boxes + other)) continue;
        const uint64_t scrambled = (uint64_t)(block * p->blocks + other) * 0x9E3779B97F4A7C15U;
        const int64_t first = other * BLOCK, offset = (int64_t)(scrambled >> 33) % p->stride;
        for (int64_t site = block * BLOCK + offset; site < end; site += p->stride) {
            if (variable && (sites->points.axis[variable][site] != 0) != p->request->variable)
                continue;
            if (site > first) add_pairs(p, site, first, ts_min(BLOCK, site - first), sums);
        }
    }
}

static void add_part(const pairing *p, int64_t part, int64_t parts, ts_bin *out)
{
    bin_sums sums[(TS_MOST_BINS + 1) * COPIES];
    const int64_t bins = p->request->bins;
    for (int64_t i = 0; i < (bins + 1) * COPIES; i++) sums[i] = (bin_sums){0};
    for (int64_t block = p->blocks - 1 - part; block >= 0; block -= parts)
        add_block(p, block, sums);
    for (int64_t bin = 0; bin < bins; bin++) {
        bin_sums sum = {0};
        for (int k = 0; k < COPIES; k++) sum += sums[bin * COPIES + k];
        out[bin] = (ts_bin){sum[0], sum[1], sum[2], sum[3]};
    }
}

static int64_t stride_for(const pairing *p)
{
    const double n = (double)p->model->n, most = p->request->most_pairs;
    if (n * (n - 1) / 2 <= most) return 1;
    int64_t near = 0;
#pragma omp parallel for schedule(dynamic, 16) reduction(+ : near)
    for (int64_t block = 0; block < p->blocks; block++)
        for (int64_t other = 0; other <= block; other++)
            near += may_have_pairs(p, p->boxes + block, p->boxes + other);
    return (int64_t)fmin(fmax(ceil((double)near * BLOCK * BLOCK / most), 1), INT32_MAX);
}

static ts_status prepare(pairing *p, ts_error *err)
{
    const ts_model *model = p->model;
    const int64_t n = model->n;
    p->blocks = (n + BLOCK - 1) / BLOCK;
    if (!(p->values = ts_allocate(2 * n, sizeof *p->values, WHAT, err)) ||
        !(p->boxes = ts_allocate(p->blocks, sizeof *p->boxes, WHAT, err)))
        return TS_NO_MEMORY;
    p->deviations = p->values + n;
    const double *columns = p->field ? p->field->columns : model->trend.basis;
    for (int64_t i = 0; i < n; i++) {
        p->deviations[i] = p->field ? 1 / ts_weight_at(&p->field->sites.points, i) : 1;
        p->values[i] = columns[i + model->trend.terms * n] * p->deviations[i];
    }
    for (int64_t block = 0; block < p->blocks; block++) {
        p->boxes[block] =
            ts_sites_box(&model->sites, block * BLOCK, ts_min(BLOCK, n - block * BLOCK));
        p->boxes[block].dimension = model->sites.axes.space;
    }
    p->stride = stride_for(p);
    return TS_OK;
}

static ts_status add_parts(const pairing *p, int64_t parts, ts_bin *sums, ts_error *err)
{
    const int rank = ts_rank(), ranks = ts_rank_count();
    ts_progress progress;
    ts_progress_begin(&progress, "variogram", (double)parts);
#pragma omp parallel for schedule(dynamic)
    for (int64_t part = rank; part < parts; part += ranks) {
        add_part(p, part, parts, sums + part * p->request->bins);
        if (omp_get_thread_num() == 0) ts_progress_reach(&progress, (double)part);
    }
    ts_progress_end(&progress);
    return ts_poll_interrupt(err);
}

static ts_bin mean_of(const pairing *p, const ts_bin *sums, int64_t parts)
{
    ts_bin sum = {0};
    for (int64_t part = 0; part < parts; part++, sums += p->request->bins)
        sum = (ts_bin){sum.pairs + sums->pairs, sum.distance + sums->distance,
                       sum.semivariance + sums->semivariance, sum.fitted + sums->fitted};
    const double unit = ts_trend_scale(&p->model->trend);
    const double variance = p->field ? p->field->shape.most_variance * p->field->total : NAN;
    return (ts_bin){sum.pairs, sum.distance / sum.pairs * p->model->sites.unit,
                    sum.semivariance / sum.pairs / 2 * unit * unit,
                    sum.fitted / sum.pairs * variance};
}

ts_status ts_model_variogram(const ts_model *model, const ts_parameters *parameters,
                             const ts_variogram_request *request, ts_bin *bins, ts_error *err)
{
    const ts_sites *sites = &model->sites;
    if (model->extent == 0)
        return TS_FAIL(err, TS_INVALID, "all the rows are at one site, so they show no distances");
    ts_field field = {0};
    pairing p = {model,
                 request,
                 parameters ? &field : NULL,
                 .cutoff = request->cutoff > 0 ? request->cutoff / sites->unit : model->extent / 3,
                 .least_lag = request->least_lag / sites->time_unit,
                 .most_lag = request->most_lag / sites->time_unit};
    ts_status status = TS_OK;
    if (parameters) {
        const ts_shape shape = ts_shape_of(&model->covariance, parameters);
        status = ts_field_set(&field, model, &shape, NULL, err);
    }
    if (!status) status = prepare(&p, err);
    const int64_t parts = ts_min(p.blocks, MOST_PARTS), count = parts * request->bins;
    ts_bin *sums = status ? NULL : ts_allocate_zeroed(count, sizeof *sums, WHAT, err);
    if (!status) status = sums ? add_parts(&p, parts, sums, err) : TS_NO_MEMORY;
    status =
        ts_user_fault(parameters ? model->covariance.functions : NULL, ts_agree(status, err), err);
    if (!status && sums) {
        ts_allreduce(sums, count * (int64_t)(sizeof *sums / sizeof(double)), TS_F64, TS_BY_SUM);
        for (int64_t bin = 0; bin < request->bins; bin++)
            bins[bin] = mean_of(&p, sums + bin, parts);
    }
    ts_field_release(&field);
    free(p.values);
    free(p.boxes);
    free(sums);
    return status;
}
