/* A k-d tree of points that have places in an order, and the search for a point's nearest
 * predecessors. The tree depends on where the points lie, not on how they are numbered. */
#ifndef TS_NEIGHBOURS_H
#define TS_NEIGHBOURS_H
#include "base/error.h"
#include "kernels/kernel_set.h"

typedef struct ts_member {
    int32_t site, place; /* its number among the points given, and its place in the order */
    double at[TS_MOST_AXES];
} ts_member;

/* Branch b has the halves 2b + 1 and 2b + 2, unless it is a leaf. */
typedef struct ts_branch {
    int32_t first, count, earliest; /* its members, and the least of their places */
    struct {
        double low, high;
    } sides[TS_MOST_AXES];
} ts_branch;

typedef struct ts_tree {
    int64_t count, first_leaf;
    int dimension;
    ts_member *members;
    ts_branch *branches;
} ts_tree;

ts_status ts_tree_init(ts_tree *tree, const ts_points *points, int64_t count, ts_error *err);
void ts_tree_release(ts_tree *tree); /* accepts a zeroed one, and leaves one */

/* Gives each member places[site], which a search needs. Moves members within their leaves. */
void ts_tree_set_places(ts_tree *tree, const int32_t *places);

static inline double ts_squared_distance(const double *a, const double *b, int dimension)
{
    double sum = 0;
    for (int axis = 0; axis < dimension; axis++) sum += (a[axis] - b[axis]) * (a[axis] - b[axis]);
    return sum;
}

static inline double ts_squared_gap(const ts_branch *branch, const double *at, int dimension)
{
    double sum = 0;
    for (int axis = 0; axis < dimension; axis++) {
        const double low = branch->sides[axis].low, high = branch->sides[axis].high;
        const double above = at[axis] > low ? at[axis] : low, within = above < high ? above : high;
        sum += (at[axis] - within) * (at[axis] - within);
    }
    return sum;
}

typedef struct ts_neighbour {
    double squared;
    int32_t site;
} ts_neighbour;

/* The nearest sites so far, nearest first, in room for `wanted`, which is at least 1. */
typedef struct ts_nearest {
    ts_neighbour *list;
    int wanted, found;
} ts_nearest;

/* Adds the members whose places are below `before`, with `offset` added to their sites. */
void ts_tree_search(const ts_tree *tree, const double *at, int64_t before, int64_t offset,
                    ts_nearest *nearest);
#endif
