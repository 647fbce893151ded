#include "geo/vecchia_inverse.h"

#include <string.h>

#include "base/memory.h"

ts_status ts_vecchia_invert(const ts_engine *engine, ts_chain *chain, double *solved, ts_error *err)
{
    const ts_model *model = engine->model;
    const int64_t n = model->n, width = model->trend.terms + 1;
    ts_status status = ts_chain_init(chain, &engine->field, NULL, &model->sites,
                                     ts_min(engine->accuracy.neighbours, n), err);
    chain->one_tier = true;
    if (status || (status = ts_chain_link(chain, 0, n, err))) return status;
    const ts_tier *tier = ts_inverse_sets(chain);
    const int64_t size = tier->sets.size;
#pragma omp parallel for
    for (int64_t set = 0; set < n; set++) {
        double *u = tier->weights + set * size;
        u[size - 1] = 1 / u[size - 1];
        for (int64_t i = 0; i < size - 1; i++) u[i] *= -u[size - 1];
    }
    memset(solved, 0, (size_t)(n * width) * sizeof *solved);
#pragma omp parallel for
    for (int64_t j = 0; j < width; j++) {
        const double *column = engine->field.columns + j * n;
        for (int64_t set = 0; set < n; set++) {
            const int32_t *sites = tier->members + set * size;
            const double *u = tier->weights + set * size;
            double innovation = 0;
            for (int64_t i = 0; i < size; i++)
                if (sites[i] >= 0) innovation += u[i] * column[sites[i]];
            for (int64_t i = 0; i < size; i++)
                if (sites[i] >= 0) solved[sites[i] + j * n] += u[i] * innovation;
        }
    }
    return TS_OK;
}

ts_status ts_find_occurrences(const ts_tier *tier, ts_occurrences *out, ts_error *err)
{
    const char *what = "the sites' neighbours";
    const int64_t n = tier->sets.count, count = n * tier->sets.size;
    if (!(out->starts = ts_allocate_zeroed(n + 2, sizeof *out->starts, what, err)) ||
        !(out->entries = ts_allocate(count, sizeof *out->entries, what, err)))
        return TS_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) out->starts[tier->members[i] + 2] += tier->members[i] >= 0;
    for (int64_t site = 0; site < n; site++) out->starts[site + 2] += out->starts[site + 1];
    for (int64_t i = 0; i < count; i++)
        if (tier->members[i] >= 0) out->entries[out->starts[tier->members[i] + 1]++] = i;
    return TS_OK;
}
