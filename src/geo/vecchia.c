#include "geo/vecchia.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/random.h"
#include "comm/comm.h"
#include "geo/method.h"
#include "tile/kernels.h"

static void find_sets(const ts_vecchia *v, const int64_t *ranks)
{
    const ts_sites *sites = &v->model->sites;
    const int size = v->job.size;
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t i = 0; i < sites->count; i++) {
        ts_search search = {.wanted = size - 1, .ranks = ranks, .rank_limit = ranks[i]};
        ts_sites_nearest(sites, &sites->points, i, &search);
        int32_t *last = v->sets + (i + 1) * size - 1;
        *last = (int32_t)i;
        for (int k = 0; k < size - 1; k++) last[-1 - k] = k < search.found ? search.sites[k] : -1;
    }
}

ts_status ts_vecchia_init(ts_vecchia *v, const ts_model *model, bool restricted, ts_error *err)
{
    const char *what = "the search for a start";
    const int64_t n = model->n, padded = ts_round_up(n, TS_THIN), columns = model->trend.terms + 1;
    const int size = (int)ts_min(TS_MOST_NEIGHBOURS, n);
    *v = (ts_vecchia){.model = model, .restricted = restricted};
    int64_t *ranks;
    if (!(v->sets = ts_allocate(n * size, sizeof *v->sets, what, err)) ||
        !(v->variances = ts_allocate(padded, sizeof(double), what, err)) ||
        !(v->innovations = ts_allocate(padded * columns, sizeof(double), what, err)) ||
        !(ranks = ts_allocate(n, sizeof *ranks, what, err)))
        return TS_NO_MEMORY;
    v->job = (ts_conditioning){model->sites.points, model->trend.basis, n, columns, v->sets, size, NULL};
    ts_random_permutation((ts_random){0, TS_STREAM_ORDERING}, n, ranks);
    find_sets(v, ranks);
    free(ranks);
    return TS_OK;
}

void ts_vecchia_release(ts_vecchia *v)
{
    free(v->sets);
    free(v->variances);
    free(v->innovations);
    ts_field_release(&v->field);
    *v = (ts_vecchia){0};
}

static void innovation_gram(const ts_vecchia *v, double *gram)
{
    const int64_t n = v->model->n, columns = v->job.column_count;
    for (int64_t a = 0; a < columns; a++) {
        for (int64_t b = 0; b <= a; b++) {
            double sum = 0;
            for (int64_t first = 0; first < n; first += TS_THIN) {
                const double *batch = v->innovations + first * columns;
                for (int64_t i = 0; i < ts_min(TS_THIN, n - first); i++)
                    sum += batch[a * TS_THIN + i] * batch[b * TS_THIN + i];
            }
            gram[a + b * columns] = sum;
        }
    }
}

static void condition_batch(const ts_vecchia *v, int64_t first)
{
    double entries[TS_MOST_NEIGHBOURS * (TS_MOST_NEIGHBOURS + 1) / 2 * TS_THIN];
    ts_conditioning job = v->job;
    if (!v->field.plain) {
        const int32_t *sets[TS_THIN];
        for (int lane = 0; lane < TS_THIN; lane++) sets[lane] = v->sets + ts_min(first + lane, job.site_count - 1) * job.size;
        ts_error none; /* sets this small need no memory */
        ts_field_sets(&v->field, sets, job.size, entries, &none);
        job.entries = entries;
    }
    ts_kernels()->condition(&v->field.table, &job, first, v->variances + first, v->innovations + first * job.column_count);
}

/* Each rank conditions its share of the sites, and leaves zeros for the others to fill. */
static void condition_sites(ts_vecchia *v)
{
    const int64_t padded = ts_round_up(v->model->n, TS_THIN), columns = v->job.column_count;
    const int64_t ranks = ts_rank_count();
    if (ranks > 1) {
        memset(v->variances, 0, (size_t)padded * sizeof(double));
        memset(v->innovations, 0, (size_t)(padded * columns) * sizeof(double));
    }
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t first = (int64_t)ts_rank() * TS_THIN; first < padded; first += ranks * TS_THIN)
        condition_batch(v, first);
    ts_allreduce(v->variances, padded, TS_F64, TS_BY_SUM);
    ts_allreduce(v->innovations, padded * columns, TS_F64, TS_BY_SUM);
}

ts_status ts_vecchia_evaluate(ts_vecchia *v, const ts_shape *shape, ts_likelihood *out,
                              ts_error *err)
{
    const int64_t n = v->model->n;
    ts_status status = ts_poll_interrupt(err);
    if (!status) status = ts_field_set(&v->field, v->model, shape, NULL, err);
    if ((status = ts_agree(status, err))) return status;
    v->job.points = v->field.sites.points;
    v->job.columns = v->field.columns;
    condition_sites(v);
    double logdet = 0, precisions = 0, squared_precisions = 0;
    for (int64_t i = 0; i < n; i++) {
        const double precision = 1 / v->variances[i];
        logdet -= log(precision);
        precisions += precision;
        squared_precisions += precision * precision;
    }
    ts_gls gls;
    innovation_gram(v, gls.factor);
    if (!isfinite(logdet) || !ts_gls_solve(&v->model->trend, &gls))
        return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE, "a conditional variance is not positive");
    v->typical_variance = precisions / squared_precisions;
    *out = ts_field_likelihood(&v->field, v->restricted, logdet, &gls);
    /* A^-1's diagonal conditions on all the other sites, so it is larger than these precisions. */
    out->error = ts_rounding_floor(20 * precisions);
    return TS_OK;
}
