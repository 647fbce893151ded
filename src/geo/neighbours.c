#include "geo/neighbours.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { LEAF = 32, LEAST_FOR_A_TASK = 4096 };

/* Sites at one place are numbered in the order of their values. A tie that followed the numbers
 * would choose neighbours by what was observed, and bias the likelihood. */
static uint32_t scramble(uint32_t number)
{
    number = (number ^ number >> 16) * 0x7feb352dU;
    number = (number ^ number >> 15) * 0x846ca68bU;
    return number ^ number >> 16;
}

static inline bool lies_before(const ts_member *a, const ts_member *b, int axis)
{
    if (a->at[axis] != b->at[axis]) return a->at[axis] < b->at[axis];
    for (int k = 0; k < TS_MOST_AXES; k++)
        if (a->at[k] != b->at[k]) return a->at[k] < b->at[k];
    return scramble((uint32_t)a->site) < scramble((uint32_t)b->site);
}

static void split_in_halves(ts_member *members, int32_t count, int axis)
{
    for (int32_t low = 0, high = count - 1, round = 0; low < high; round++) {
        const uint32_t choice = scramble((uint32_t)(count + round)) % (uint32_t)(high - low + 1);
        const ts_member pivot = members[low + (int32_t)choice];
        int32_t up = low, down = high;
        while (up <= down) {
            while (lies_before(members + up, &pivot, axis)) up++;
            while (lies_before(&pivot, members + down, axis)) down--;
            if (up > down) break;
            const ts_member lower = members[down];
            members[down--] = members[up];
            members[up++] = lower;
        }
        if (down < count / 2) low = up;
        if (count / 2 < up) high = down;
    }
}

/* By place for a negative axis. */
static void sort_leaf(ts_member *members, int32_t count, int axis)
{
    for (int32_t i = 1, j; i < count; i++) {
        const ts_member held = members[i];
        for (j = i; j > 0 && (axis < 0 ? held.place < members[j - 1].place
                                       : lies_before(&held, members + j - 1, axis));
             j--)
            members[j] = members[j - 1];
        members[j] = held;
    }
}

/* Returns the widest axis. */
static int enclose(ts_branch *branch, const ts_member *members, int dimension)
{
    int widest = 0;
    double width = 0;
    for (int axis = 0; axis < dimension; axis++) {
        double low = INFINITY, high = -INFINITY;
        for (int32_t i = 0; i < branch->count; i++) {
            low = members[i].at[axis] < low ? members[i].at[axis] : low;
            high = members[i].at[axis] > high ? members[i].at[axis] : high;
        }
        branch->sides[axis].low = low;
        branch->sides[axis].high = high;
        if (high - low > width) widest = axis, width = high - low;
    }
    return widest;
}

static void grow(const ts_tree *tree, int64_t index, int32_t first, int32_t count)
{
    ts_member *members = tree->members + first;
    tree->branches[index] = (ts_branch){.first = first, .count = count};
    const int axis = enclose(tree->branches + index, members, tree->dimension);
    if (index >= tree->first_leaf) {
        sort_leaf(members, count, axis);
        return;
    }
    split_in_halves(members, count, axis);
#pragma omp task if (count > LEAST_FOR_A_TASK)
    grow(tree, 2 * index + 1, first, count / 2);
    grow(tree, 2 * index + 2, first + count / 2, count - count / 2);
}

ts_status ts_tree_init(ts_tree *tree, const ts_points *points, int64_t count, ts_error *err)
{
    const char *what = "the search for neighbours";
    int64_t leaves = 1;
    while (leaves * LEAF < count) leaves *= 2;
    *tree = (ts_tree){.count = count, .first_leaf = leaves - 1, .dimension = points->dimension};
    if (!(tree->members = ts_allocate(count, sizeof *tree->members, what, err)) ||
        !(tree->branches = ts_allocate(2 * leaves, sizeof *tree->branches, what, err)))
        return TS_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        tree->members[i] = (ts_member){.site = (int32_t)i};
        for (int axis = 0; axis < tree->dimension; axis++)
            tree->members[i].at[axis] = points->axis[axis][i];
    }
#pragma omp parallel if (count > LEAST_FOR_A_TASK)
#pragma omp single
    grow(tree, 0, 0, (int32_t)count);
    return TS_OK;
}

void ts_tree_release(ts_tree *tree)
{
    free(tree->members);
    free(tree->branches);
    *tree = (ts_tree){0};
}

void ts_tree_set_places(ts_tree *tree, const int32_t *places)
{
    ts_branch *branches = tree->branches;
#pragma omp parallel for if (tree->count > LEAST_FOR_A_TASK)
    for (int64_t leaf = tree->first_leaf; leaf <= 2 * tree->first_leaf; leaf++) {
        ts_member *members = tree->members + branches[leaf].first;
        for (int i = 0; i < branches[leaf].count; i++) members[i].place = places[members[i].site];
        sort_leaf(members, branches[leaf].count, -1);
        branches[leaf].earliest = branches[leaf].count ? members->place : INT32_MAX;
    }
    for (int64_t b = tree->first_leaf - 1; b >= 0; b--)
        branches[b].earliest =
            (int32_t)ts_min(branches[2 * b + 1].earliest, branches[2 * b + 2].earliest);
}

/* Takes any member, however far, until the list is full. */
static inline bool would_take(const ts_nearest *nearest, double squared)
{
    return nearest->found < nearest->wanted || squared < nearest->list[nearest->found - 1].squared;
}

static inline void take(ts_nearest *nearest, ts_neighbour new)
{
    ts_neighbour *at = nearest->list + nearest->found - 1;
    if (nearest->found < nearest->wanted) nearest->found++, at++;
    for (; at > nearest->list && at[-1].squared > new.squared; at--) *at = at[-1];
    *at = new;
}

/* Inlined for each usual dimension, so that the loops over the axes unroll. */
static inline __attribute__((always_inline)) void search(const ts_tree *tree, const double *at,
                                                         int64_t before, int64_t offset,
                                                         ts_nearest *shared, int dimension)
{
    ts_nearest nearest = *shared;
    struct visit {
        int64_t branch;
        double gap;
    } waiting[64];
    waiting[0] = (struct visit){0, 0};
    for (int count = 1; count > 0;) {
        const struct visit visit = waiting[--count];
        const ts_branch *branch = tree->branches + visit.branch;
        if (branch->earliest >= before || !would_take(&nearest, visit.gap)) continue;
        if (visit.branch < tree->first_leaf) {
            const int64_t half = 2 * visit.branch + 1;
            const double first = ts_squared_gap(tree->branches + half, at, dimension);
            const double second = ts_squared_gap(tree->branches + half + 1, at, dimension);
            const bool second_is_nearer = second < first;
            waiting[count] =
                (struct visit){half + !second_is_nearer, second_is_nearer ? first : second};
            waiting[count + 1] =
                (struct visit){half + second_is_nearer, second_is_nearer ? second : first};
            count += 2;
            continue;
        }
        const ts_member *member = tree->members + branch->first, *end = member + branch->count;
        for (; member < end && member->place < before; member++) {
            const double squared = ts_squared_distance(member->at, at, dimension);
            if (would_take(&nearest, squared))
                take(&nearest, (ts_neighbour){squared, (int32_t)(member->site + offset)});
        }
    }
    *shared = nearest;
}

void ts_tree_search(const ts_tree *tree, const double *at, int64_t before, int64_t offset,
                    ts_nearest *nearest)
{
    if (tree->dimension <= 2)
        search(tree, at, before, offset, nearest, 2);
    else if (tree->dimension == 3)
        search(tree, at, before, offset, nearest, 3);
    else
        search(tree, at, before, offset, nearest, tree->dimension);
}
