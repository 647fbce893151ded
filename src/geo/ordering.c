/* Each branch knows the greatest distance from one of its members to a point already taken, so a
 * new point updates only the branches that it can change: O(log n) each, on average. Taking the
 * very farthest each time would jump about in memory. Instead a sweep takes, in the tree's order,
 * every point that is within a tenth of the farthest. */
#include "geo/ordering.h"

#include <math.h>
#include <stdlib.h>

#include "base/interrupt.h"
#include "base/memory.h"

static const double SWEEP = 0.81, TAKEN = -1;

typedef struct orderer {
    const ts_tree *tree;
    double *distances, *farthest; /* squared; by member, and by branch */
    int32_t *places, taken;
    double *spacings;
} orderer;

static double greater(double a, double b)
{
    return a > b ? a : b;
}

static bool holds(const ts_branch *branch, int32_t member)
{
    return member >= branch->first && member < branch->first + branch->count;
}

static void approach(const orderer *o, int64_t index, int32_t new)
{
    const ts_tree *tree = o->tree;
    const ts_branch *branch = tree->branches + index;
    const double *at = tree->members[new].at;
    double farthest = TAKEN;
    if (index >= tree->first_leaf) {
        for (int32_t i = branch->first; i < branch->first + branch->count; i++) {
            const double squared = ts_squared_distance(tree->members[i].at, at, tree->dimension);
            o->distances[i] = squared < o->distances[i] ? squared : o->distances[i];
            farthest = greater(farthest, o->distances[i]);
        }
    } else {
        for (int64_t half = 2 * index + 1; half <= 2 * index + 2; half++) {
            if (holds(tree->branches + half, new) ||
                ts_squared_gap(tree->branches + half, at, tree->dimension) < o->farthest[half])
                approach(o, half, new);
            farthest = greater(farthest, o->farthest[half]);
        }
    }
    o->farthest[index] = farthest;
}

static void sweep(orderer *o, int64_t index, double least)
{
    if (o->farthest[index] < least) return;
    if (index < o->tree->first_leaf) {
        sweep(o, 2 * index + 1, least);
        sweep(o, 2 * index + 2, least);
        return;
    }
    while (o->farthest[index] >= least) {
        int32_t member = o->tree->branches[index].first;
        while (o->distances[member] != o->farthest[index]) member++;
        o->spacings[o->taken] = least;
        o->places[o->tree->members[member].site] = o->taken++;
        o->distances[member] = TAKEN;
        approach(o, 0, member);
    }
}

static void measure(const orderer *o, const ts_tree *earlier)
{
    const ts_tree *tree = o->tree;
#pragma omp parallel for if (earlier && tree->count > 2000)
    for (int64_t i = 0; i < tree->count; i++) {
        ts_neighbour nearest = {.squared = INFINITY};
        if (earlier)
            ts_tree_search(earlier, tree->members[i].at, INT32_MAX, 0,
                           &(ts_nearest){&nearest, 1, 0});
        o->distances[i] = nearest.squared;
    }
    for (int64_t b = 2 * tree->first_leaf; b >= 0; b--) {
        const bool leaf = b >= tree->first_leaf;
        const double *parts =
            leaf ? o->distances + tree->branches[b].first : o->farthest + 2 * b + 1;
        o->farthest[b] = TAKEN;
        for (int i = 0; i < (leaf ? tree->branches[b].count : 2); i++)
            o->farthest[b] = greater(o->farthest[b], parts[i]);
    }
}

ts_status ts_order_max_min(const ts_points *points, int64_t count, const ts_tree *earlier,
                           ts_order *out, ts_error *err)
{
    const char *what = "the order of the sites";
    *out = (ts_order){0};
    ts_tree *tree = &out->tree;
    ts_status status = ts_tree_init(tree, points, count, err);
    if (status) return status;
    double *room;
    if (!(out->places = ts_allocate(2 * count, sizeof *out->places, what, err)) ||
        !(out->spacings = ts_allocate(count, sizeof *out->spacings, what, err)) ||
        !(room = ts_allocate(count + 2 * tree->first_leaf + 1, sizeof *room, what, err)))
        return TS_NO_MEMORY;
    orderer o = {tree, room, room + count, out->places, 0, out->spacings};
    measure(&o, earlier);
    while (o.taken < count && !(status = ts_poll_interrupt(err)))
        sweep(&o, 0, SWEEP * o.farthest[0]);
    free(room);
    if (status) return status;
    ts_tree_set_places(tree, out->places);
    out->members = out->places + count;
    for (int32_t i = 0; i < count; i++) out->members[tree->members[i].place] = i;
    return TS_OK;
}

void ts_order_release(ts_order *order)
{
    ts_tree_release(&order->tree);
    free(order->places);
    free(order->spacings);
    *order = (ts_order){0};
}
