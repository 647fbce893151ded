#include "geo/vecchia_chain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "comm/comm.h"

static const char WHAT[] = "the targets' neighbours";

/* Targets may coincide, or be too smooth a field for f64. Each gets a noise of its own, at first
 * this part of its variance. */
static const double LEAST_JITTER = 1e-10, MOST_JITTER = 2e-6;

/* The squared spacing of the observations that surround a target, over its own. */
static const double SURROUNDING = 1.0 / 4;

static const double *joined(double *out, const double *observations, int64_t observed,
                            const double *targets, int64_t count)
{
    for (int64_t i = 0; i < observed; i++) out[i] = observations ? observations[i] : 1;
    for (int64_t i = 0; i < count; i++) out[observed + i] = targets ? targets[i] : 1;
    return out;
}

static ts_status join_sites(ts_chain *c, ts_error *err)
{
    const ts_points *sites = &c->field->sites.points, *targets = &c->placed.points;
    const int64_t count = c->targets->count, all = c->observed + count, padded = all + TS_THIN;
    if (all > INT32_MAX) return TS_FAIL(err, TS_INVALID, "more than %d sites", INT32_MAX);
    if (!(c->storage =
              ts_allocate_zeroed((sites->dimension + 2) * padded, sizeof(double), WHAT, err)))
        return TS_NO_MEMORY;
    c->joint = *c->field;
    ts_points *joint = &c->joint.sites.points;
    double *next = c->storage;
    for (int axis = 0; axis < sites->dimension; axis++, next += padded)
        joint->axis[axis] =
            joined(next, sites->axis[axis], c->observed, targets->axis[axis], count);
    if (sites->weights || targets->weights)
        joint->weights = joined(next, sites->weights, c->observed, targets->weights, count);
    c->diagonal = next + padded;
    joined(c->diagonal, NULL, c->observed, NULL, count);
    return TS_OK;
}

ts_status ts_chain_init(ts_chain *chain, const ts_field *field, const ts_order *observations,
                        const ts_sites *targets, int64_t neighbours, ts_error *err)
{
    *chain = (ts_chain){field, observations ? observations->tree.count : 0, neighbours + 1,
                        observations, .targets = targets};
    ts_status status = ts_field_place(field, targets, &chain->placed, err);
    if (!status) status = join_sites(chain, err);
    return ts_agree(status, err);
}

static void release_run(ts_chain *c)
{
    ts_order_release(&c->run);
    free(c->members);
    free(c->weights);
    c->members = NULL;
    c->weights = NULL;
}

void ts_chain_release(ts_chain *chain)
{
    release_run(chain);
    ts_placed_release(&chain->placed);
    free(chain->storage);
}

static int64_t observations_spaced(const ts_chain *c, double spacing)
{
    int64_t low = 0;
    for (int64_t high = c->observed; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (c->observations->spacings[middle] >= spacing)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void search_both(const ts_chain *c, const ts_member *target, int64_t observations,
                        ts_nearest *nearest)
{
    ts_tree_search(&c->run.tree, target->at, target->place, c->observed + c->first, nearest);
    if (observations) ts_tree_search(&c->observations->tree, target->at, observations, 0, nearest);
}

static void merge(ts_nearest *into, const ts_nearest *from)
{
    const int known = into->found;
    for (int k = 0; k < from->found && into->found < into->wanted; k++) {
        bool has = false;
        for (int i = 0; i < known; i++) has |= into->list[i].site == from->list[k].site;
        if (!has) into->list[into->found++] = from->list[k];
    }
}

/* In a gap, the nearest observations are one clump on one side. So half of the neighbours come
 * from the observations thinned to about the target's own spacing, which surround it. */
static int32_t find_set(const void *context, int64_t set, ts_nearest *nearest)
{
    const ts_chain *c = context;
    const ts_member *target = c->run.tree.members + set;
    const int64_t thinned = observations_spaced(c, SURROUNDING * c->run.spacings[target->place]);
    const int wanted = nearest->wanted;
    search_both(c, target, c->observed, nearest);
    if (thinned < c->observed && nearest->found == wanted) {
        ts_nearest around = {nearest->list + wanted, wanted, 0};
        ts_nearest rest = {around.list + wanted, wanted / 2, wanted / 2};
        search_both(c, target, thinned, &around);
        nearest->found -= rest.found;
        memcpy(rest.list, nearest->list + nearest->found, (size_t)rest.found * sizeof *rest.list);
        merge(nearest, &around);
        merge(nearest, &rest);
    }
    return (int32_t)(c->observed + c->first + target->site);
}

static ts_status find_sets(ts_chain *c, int64_t count, ts_error *err)
{
    const ts_points points = ts_points_from(&c->targets->points, c->first);
    if (!(c->members = ts_allocate_zeroed(count * c->size, sizeof *c->members, WHAT, err)) ||
        !(c->weights = ts_allocate_zeroed(count * c->size, sizeof *c->weights, WHAT, err)))
        return TS_NO_MEMORY;
    const ts_metric metric = ts_metric_for(c->field->model, &c->field->shape);
    const ts_status status =
        ts_order_in_metric(c->field->model, &metric, &points, count,
                           c->observed ? &c->observations->tree : NULL, &c->run, err);
    if (status) return status;
    c->sets = ts_share_sets(count, c->size);
    c->sets.members = c->members + c->sets.first * c->size;
    return ts_find_sets(&c->sets, 3 * c->size, find_set, c, err);
}

/* Weights make it 1, and so does the noise of the model's own sites. */
static double variance_of_targets(const ts_chain *c)
{
    return c->placed.priors || !c->observed ? 1 : c->field->signal / c->field->total;
}

static ts_status find_weights(ts_chain *c, ts_error *err)
{
    const ts_pass pass = {&c->sets,
                          (const ts_field *[]){&c->joint},
                          c->observed + c->targets->count,
                          ts_conditioning_for(c->size, 0, 0),
                          .diagonal = c->diagonal,
                          .weights = c->weights + c->sets.first * c->size};
    double sums[3];
    for (int tries = 0; LEAST_JITTER * pow(100, tries) < MOST_JITTER; tries++) {
        const double variance = variance_of_targets(c) * (1 + LEAST_JITTER * pow(100, tries));
        for (int64_t i = c->first; i < c->first + c->sets.count; i++)
            c->diagonal[c->observed + i] = variance;
        const ts_status status = ts_run_pass(&pass, sums, err);
        if (status || isfinite(sums[0])) return status;
    }
    return ts_not_conditionable(err);
}

ts_status ts_chain_link(ts_chain *chain, int64_t first, int64_t count, ts_error *err)
{
    const int64_t size = chain->size;
    release_run(chain);
    chain->first = first;
    ts_status status = ts_agree(find_sets(chain, count, err), err);
    if (status || (status = find_weights(chain, err))) return status;
#pragma omp parallel for
    for (int64_t set = chain->sets.first; set < chain->sets.end; set++) {
        double *weights = chain->weights + set * size;
        weights[size - 1] = 1 / weights[size - 1];
        for (int64_t i = 0; i < size - 1; i++) weights[i] *= -weights[size - 1];
    }
    ts_allreduce(chain->members, count * size, TS_I32, TS_BY_SUM);
    ts_allreduce(chain->weights, count * size, TS_F64, TS_BY_SUM);
    return TS_OK;
}

void ts_chain_propagate(const ts_chain *chain, int64_t width, double *rows)
{
    for (int64_t place = 0; place < chain->sets.count; place++) {
        const int64_t set = chain->run.members[place] * chain->size;
        double *row = rows + place * width;
        for (int64_t i = set; i < set + chain->size - 1; i++) {
            const int32_t site = chain->members[i], parent = ts_chain_place(chain, site);
            for (int64_t j = 0; site >= 0 && j < width; j++)
                row[j] += chain->weights[i] *
                          (parent < 0 ? chain->field->columns[site + j * chain->observed]
                                      : rows[parent * width + j]);
        }
    }
}
