#include "geo/vecchia_chain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "comm/comm.h"

static const char WHAT[] = "the targets' neighbours";

/* The squared spacing of the observations that surround a target, over its own. */
static const double SURROUNDING = 1.0 / 4;

/* A tier ends at an eighth of the next one's end, and has twice its neighbours, within limits. */
enum { SHORTEST_TIER = 16, MOST_WIDENED = 256 };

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
    *chain = (ts_chain){field, observations ? observations->tree.count : 0, neighbours,
                        observations, .targets = targets};
    ts_status status = ts_field_place(field, targets, &chain->placed, err);
    if (!status) status = join_sites(chain, err);
    return ts_agree(status, err);
}

static void release_run(ts_chain *c)
{
    ts_order_release(&c->run);
    for (ts_tier *tier = c->tiers; tier < c->tiers + TS_TIERS; tier++) {
        free(tier->members);
        free(tier->weights);
        *tier = (ts_tier){0};
    }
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

typedef struct finder {
    const ts_chain *chain;
    int64_t first_place;
} finder;

/* In a gap, the nearest observations are one clump on one side. So half of the neighbours come
 * from the observations thinned to about the target's own spacing, which surround it. */
static int32_t find_set(const void *context, int64_t set, ts_nearest *nearest)
{
    const finder *f = context;
    const ts_chain *c = f->chain;
    const ts_member *target = c->run.tree.members + c->run.members[f->first_place + set];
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

static ts_status find_sets(const ts_chain *c, ts_tier *tier, ts_error *err)
{
    const int64_t size = tier->sets.size, entries = tier->sets.count * size;
    if (!(tier->members = ts_allocate_zeroed(entries, sizeof *tier->members, WHAT, err)) ||
        !(tier->weights = ts_allocate_zeroed(entries, sizeof *tier->weights, WHAT, err)))
        return TS_NO_MEMORY;
    tier->sets.members = tier->members + tier->sets.first * size;
    return ts_find_sets(&tier->sets, 3 * size, find_set, &(finder){c, tier->first}, err);
}

/* Weights make it 1, and so does the noise of the model's own sites. */
static double variance_of_targets(const ts_chain *c)
{
    return c->placed.priors || !c->observed ? 1 : c->field->signal / c->field->total;
}

static ts_status link_tier(const ts_chain *c, ts_tier *tier, ts_error *err)
{
    const ts_sets *sets = &tier->sets;
    const int64_t size = sets->size;
    const ts_pass pass = {sets,
                          (const ts_field *[]){&c->joint},
                          c->observed + c->targets->count,
                          ts_conditioning_for(size, 0, 0),
                          .diagonal = c->diagonal,
                          .weights = tier->weights + sets->first * size};
    double sums[3];
    memset(tier->weights, 0, (size_t)(sets->count * size) * sizeof *tier->weights);
    const ts_status status = ts_run_pass(&pass, sums, err);
    if (status || !isfinite(sums[0])) return status ? status : ts_not_conditionable(err);
#pragma omp parallel for if (sets->count > 2000)
    for (int64_t set = sets->first; set < sets->end; set++) {
        double *weights = tier->weights + set * size;
        weights[size - 1] = 1 / weights[size - 1];
        for (int64_t i = 0; i < size - 1; i++) weights[i] *= -weights[size - 1];
    }
    ts_allreduce(tier->weights, sets->count * size, TS_F64, TS_BY_SUM);
    return TS_OK;
}

static ts_status find_weights(ts_chain *c, ts_error *err)
{
    ts_status status = TS_NOT_POSITIVE_DEFINITE;
    for (int tries = 0; status == TS_NOT_POSITIVE_DEFINITE && tries < TS_JITTER_TRIES; tries++) {
        const double variance = variance_of_targets(c) * (1 + ts_jitter(tries));
        for (int64_t i = c->first; i < c->first + c->count; i++)
            c->diagonal[c->observed + i] = variance;
        status = TS_OK;
        for (ts_tier *tier = c->tiers; !status && tier < c->tiers + TS_TIERS; tier++)
            if (tier->weights) status = link_tier(c, tier, err);
    }
    return status;
}

static ts_status order_run(ts_chain *c, ts_error *err)
{
    const ts_points points = ts_points_from(&c->targets->points, c->first);
    const ts_metric metric = ts_metric_for(c->field->model, &c->field->shape);
    ts_status status =
        ts_order_in_metric(c->field->model, &metric, &points, c->count,
                           c->observed ? &c->observations->tree : NULL, &c->run, err);
    int64_t first = 0;
    for (int k = c->one_tier ? TS_TIERS - 1 : 0; !status && k < TS_TIERS; k++) {
        const int later = TS_TIERS - 1 - k;
        const int64_t end = ts_min((c->count >> 3 * later) + SHORTEST_TIER, c->count);
        const int64_t widened = c->neighbours > MOST_WIDENED
                                    ? c->neighbours
                                    : ts_min(c->neighbours << later, MOST_WIDENED);
        c->tiers[k] = (ts_tier){
            first, .sets = ts_share_sets(end - first, ts_min(widened, c->observed + end) + 1)};
        if (end > first) status = find_sets(c, c->tiers + k, err);
        first = end;
    }
    return status;
}

ts_status ts_chain_link(ts_chain *chain, int64_t first, int64_t count, ts_error *err)
{
    release_run(chain);
    chain->first = first;
    chain->count = count;
    ts_status status = ts_agree(order_run(chain, err), err);
    if (status || (status = find_weights(chain, err))) return status;
    for (const ts_tier *tier = chain->tiers; tier < chain->tiers + TS_TIERS; tier++)
        if (tier->members)
            ts_allreduce(tier->members, tier->sets.count * tier->sets.size, TS_I32, TS_BY_SUM);
    return TS_OK;
}

void ts_chain_propagate(const ts_chain *chain, int64_t width, double *rows)
{
    for (int64_t place = 0; place < chain->count; place++) {
        const ts_link link = ts_chain_at(chain, place);
        double *row = rows + place * width;
        for (int64_t i = 0; i < link.count; i++) {
            const int32_t site = link.neighbours[i], parent = ts_chain_place(chain, site);
            for (int64_t j = 0; site >= 0 && j < width; j++)
                row[j] += link.weights[i] * (parent < 0
                                                 ? chain->field->columns[site + j * chain->observed]
                                                 : rows[parent * width + j]);
        }
    }
}
