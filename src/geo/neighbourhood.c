#include "geo/neighbourhood.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "geo/summand.h"

static const char WHAT[] = "the sites' neighbours";

/* A thin ellipse leaves its neighbours sooner as it turns, so past this ratio angles are finer. */
static const double DEGREES_APART = 10, THINNEST = 1.0 / 8;

/* A sample takes about this many sets each time that the place grows by a factor of e. */
enum { SAMPLED_PER_SCALE = 400 };

static double nearest_power_of_two(double ratio)
{
    return exp2(fmax(-100, fmin(round(log2(ratio)), 100)));
}

static double first_range(const ts_summand *s, const ts_shape *shape)
{
    return fmax(shape->of[s->range[0]], s->angle >= 0 ? shape->of[s->range[1]] : 0);
}

/* One that ignores the time says nothing of it. */
static int shortest_summand(const ts_covariance *c, const ts_shape *shape)
{
    int best = 0;
    for (int k = 1; k < c->summand_count; k++) {
        const ts_summand *s = c->summands + k, *rival = c->summands + best;
        if (s->family == TS_FUNCTION) continue;
        const int more_time = (s->time_range >= 0) - (rival->time_range >= 0);
        if (more_time ? more_time > 0 : first_range(s, shape) < first_range(rival, shape)) best = k;
    }
    return best;
}

ts_metric ts_metric_for(const ts_model *model, const ts_shape *shape)
{
    const ts_sites *sites = &model->sites;
    ts_metric metric = {.ranges = {1, 1, 1, 1}};
    if (model->covariance.summands[0].family == TS_FUNCTION) return metric;
    if (model->has_own_metric) shape = &model->metric_shape;
    metric.summand = shortest_summand(&model->covariance, shape);
    const ts_summand *s = model->covariance.summands + metric.summand;
    /* One ellipse has one metric, whichever of its ranges is named first. */
    const bool swapped = s->angle >= 0 && shape->of[s->range[0]] < shape->of[s->range[1]];
    const double first = first_range(s, shape);
    for (int k = 1; k < sites->axes.space; k++)
        metric.ranges[k] = nearest_power_of_two(shape->of[s->range[k == swapped ? 0 : k]] / first);
    if (s->time_range >= 0)
        metric.ranges[3] = nearest_power_of_two(shape->of[s->time_range] / sites->time_unit /
                                                (first / sites->unit));
    if (s->angle < 0 || metric.ranges[1] == 1) return metric;
    const double step = DEGREES_APART * fmin(metric.ranges[1] / THINNEST, 1);
    metric.angle = step * round((shape->of[s->angle] + 90 * swapped) / step);
    metric.angle -= 180 * ceil((metric.angle - 90) / 180);
    return metric;
}

bool ts_same_metric(const ts_metric *a, const ts_metric *b)
{
    bool same = a->angle == b->angle;
    for (int k = 0; k < 4; k++) same &= a->ranges[k] == b->ranges[k];
    return same;
}

ts_status ts_order_in_metric(const ts_model *model, const ts_metric *metric,
                             const ts_points *points, int64_t count, const ts_tree *earlier,
                             ts_order *out, ts_error *err)
{
    const ts_summand *s = model->covariance.summands + metric->summand;
    if (ts_same_metric(metric, &(ts_metric){.ranges = {1, 1, 1, 1}}))
        return ts_order_max_min(points, count, earlier, out, err);
    ts_field field = {.model = model, .total = 1};
    for (int p = 0; p < model->covariance.count; p++) field.shape.of[p] = 1;
    for (int k = 0; k < model->sites.axes.space; k++)
        field.shape.of[s->range[k]] = metric->ranges[k] * model->sites.unit;
    if (s->time_range >= 0)
        field.shape.of[s->time_range] = metric->ranges[3] * model->sites.time_unit;
    if (s->angle >= 0) field.shape.of[s->angle] = metric->angle;
    ts_summand_scale(&field, metric->summand);
    field.summands[0] = field.summands[metric->summand];

    ts_points stretched = {.dimension = points->dimension};
    double *room = ts_allocate(count * points->dimension, sizeof *room, WHAT, err);
    if (!room) return TS_NO_MEMORY;
    ts_field_stretch(&field, points, count, room, count);
    for (int axis = 0; axis < points->dimension; axis++) stretched.axis[axis] = room + axis * count;
    const ts_status status = ts_order_max_min(&stretched, count, earlier, out, err);
    free(room);
    return status;
}

static void release_sets(ts_sets *sets)
{
    free(sets->members);
    free(sets->shares);
    *sets = (ts_sets){0};
}

void ts_neighbourhood_release(ts_neighbourhood *neighbourhood)
{
    ts_order_release(&neighbourhood->order);
    free(neighbourhood->head);
    release_sets(&neighbourhood->all);
    release_sets(&neighbourhood->sample);
    *neighbourhood = (ts_neighbourhood){0};
}

static ts_status reorder(const ts_model *model, const ts_metric *metric, int64_t size,
                         ts_error *err)
{
    ts_neighbourhood *near = model->neighbourhood;
    ts_neighbourhood_release(near);
    const ts_status status =
        ts_order_in_metric(model, metric, &model->sites.points, model->n, NULL, &near->order, err);
    if (status) return status;
    if (!(near->head = ts_allocate(size, sizeof *near->head, WHAT, err))) return TS_NO_MEMORY;
    for (int64_t place = 0; place < size; place++)
        near->head[place] = near->order.tree.members[near->order.members[place]].site;
    near->metric = *metric;
    near->size = size;
    return TS_OK;
}

typedef struct owners {
    const ts_tree *tree;
    const int32_t *members; /* by set */
} owners;

static int32_t find_set(const void *context, int64_t set, ts_nearest *nearest)
{
    const owners *o = context;
    const ts_member *owner = o->tree->members + o->members[set];
    ts_tree_search(o->tree, owner->at, owner->place, 0, nearest);
    return owner->site;
}

static int64_t stride_at(int64_t place, int64_t n)
{
    return ts_min(place < SAMPLED_PER_SCALE ? 1 : place / SAMPLED_PER_SCALE, n - place);
}

static ts_status find_sets(const ts_neighbourhood *near, bool sampled, ts_sets *out, ts_error *err)
{
    const ts_tree *tree = &near->order.tree;
    const int64_t n = tree->count, size = near->size;
    int32_t *members = ts_allocate(n, sizeof *members, WHAT, err);
    if (!members) return TS_NO_MEMORY;
    int64_t count = 0;
    for (int64_t place = size; sampled && place < n; place += stride_at(place, n))
        members[count++] = near->order.members[place];
    /* In the tree's order, adjacent sets share most of their sites. */
    for (int32_t i = 0; !sampled && i < n; i++)
        if (tree->members[i].place >= size) members[count++] = i;
    *out = ts_share_sets(count, size);
    ts_status status = TS_NO_MEMORY;
    if ((out->members =
             ts_allocate((out->end - out->first) * size + 1, sizeof *out->members, WHAT, err)) &&
        (!sampled || (out->shares = ts_allocate(count + 1, sizeof *out->shares, WHAT, err)))) {
        for (int64_t set = 0; sampled && set < count; set++)
            out->shares[set] = (double)stride_at(tree->members[members[set]].place, n);
        status = ts_find_sets(out, size, find_set, &(owners){tree, members}, err);
    }
    free(members);
    if (status) release_sets(out);
    return status;
}

ts_status ts_neighbourhood_suit(const ts_model *model, const ts_metric *metric, int64_t neighbours,
                                bool sampled, const ts_sets **out, ts_error *err)
{
    ts_neighbourhood *near = model->neighbourhood;
    const int64_t size = ts_min(neighbours + 1, model->n);
    if (size != near->size || !ts_same_metric(metric, &near->metric)) {
        const ts_status status = reorder(model, metric, size, err);
        if (status) return status;
    }
    sampled &= model->n > TS_MOST_UNSAMPLED;
    ts_sets *sets = sampled ? &near->sample : &near->all;
    *out = sets;
    return sets->members ? TS_OK : find_sets(near, sampled, sets, err);
}
