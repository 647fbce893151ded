/* The parts of Vecchia's method that Lua cannot reach, against brute force and differences. */
#include <math.h>

#include "base/random.h"
#include "check.h"
#include "geo/vecchia.h"

enum { N = 700, NEIGHBOURS = 12 };

static ts_error error;
static double axes[3][N], values[N], noise[N];

static double squared_between(int dimension, int64_t a, int64_t b)
{
    double sum = 0;
    for (int k = 0; k < dimension; k++) sum += pow(axes[k][a] - axes[k][b], 2);
    return sum;
}

/* Clustered, and on a grid with repeats if `rounded`. */
static void draw_sites(bool rounded)
{
    for (int k = 0; k < 3; k++) {
        ts_random_normal((ts_random){(uint64_t)k, TS_STREAM_RANDN}, 0, N, axes[k]);
        for (int i = 0; rounded && i < N; i++) axes[k][i] = round(5 * axes[k][i]);
    }
}

static void check_order(const ts_order *order, int dimension)
{
    static double gaps[N];
    for (int i = 0; i < N; i++) gaps[i] = INFINITY;
    for (int place = 0; place < N; place++) {
        const int32_t site = order->tree.members[order->members[place]].site;
        double farthest = 0;
        for (int i = 0; i < N; i++) farthest = fmax(farthest, gaps[i]);
        if (!CHECK(order->places[site] == place && gaps[site] >= 0.8 * farthest)) return;
        for (int i = 0; i < N; i++) gaps[i] = fmin(gaps[i], squared_between(dimension, i, site));
    }
}

static void check_neighbours(const ts_order *order, int dimension)
{
    for (const ts_member *m = order->tree.members; m < order->tree.members + N; m++) {
        ts_neighbour list[NEIGHBOURS];
        ts_nearest nearest = {list, NEIGHBOURS, 0};
        ts_tree_search(&order->tree, m->at, m->place, 0, &nearest);
        if (!CHECK(nearest.found == ts_min(m->place, NEIGHBOURS))) return;
        for (int k = 0; k < nearest.found; k++) {
            const double squared = squared_between(dimension, m->site, list[k].site);
            int nearer = 0, as_near = 0;
            for (int i = 0; i < N; i++) {
                if (order->places[i] >= m->place) continue;
                nearer += squared_between(dimension, m->site, i) < squared;
                as_near += squared_between(dimension, m->site, i) <= squared;
            }
            if (!CHECK(order->places[list[k].site] < m->place && nearer <= k && k < as_near))
                return;
        }
    }
}

static void orders_are_max_min_and_neighbours_are_the_nearest_predecessors(void)
{
    for (int variant = 0; variant < 6; variant++) {
        const int dimension = 1 + variant / 2;
        draw_sites(variant % 2);
        ts_order order;
        if (CHECK(
                !ts_order_max_min(&(ts_points){{axes[0], axes[1], axes[2]}, .dimension = dimension},
                                  N, NULL, &order, &error))) {
            check_order(&order, dimension);
            check_neighbours(&order, dimension);
        }
        ts_order_release(&order);
    }
}

static ts_shape changed_by(ts_shape shape, int k, double step)
{
    if (k < 3) shape.of[TS_RANGE + k] *= exp(step);
    if (k == 3) shape.least_variance = shape.most_variance *= exp(step);
    return shape;
}

static double value_at(ts_engine *engine, ts_shape shape)
{
    ts_likelihood l = {0};
    CHECK(!ts_engine_evaluate(engine, &shape, &l, &error));
    return l.value;
}

static void check_gradient(const ts_model *model, bool restricted, bool profiled)
{
    const double small = 1e-7, step = 1e-4;
    ts_shape shape = ts_shape_of(&model->covariance, &(ts_parameters){{2, 0.6, 0.9, 0.3}});
    if (profiled) shape.least_variance = 0, shape.most_variance = INFINITY;
    ts_engine *engine;
    const ts_accuracy accuracy = {
        .method = TS_VECCHIA, .restricted = restricted, .neighbours = NEIGHBOURS};
    if (!CHECK(!ts_engine_new(model, &accuracy, &engine, &error))) return;
    ts_changes changes = {.count = profiled ? 3 : 4};
    for (int k = 0; k < changes.count; k++) changes.shapes[k] = changed_by(shape, k, small);
    ts_likelihood l;
    ts_vecchia_request request = {&shape, ts_metric_for(model, &shape), .changes = &changes};
    CHECK(!ts_vecchia_evaluate(engine, &request, &l, &error));
    for (int k = 0; k < changes.count; k++) {
        const double rise = value_at(engine, changed_by(shape, k, step)) -
                            value_at(engine, changed_by(shape, k, -step));
        CHECK_NEAR(rise / 2 / step, changes.of[k].loglik / small, 1e-3);
    }
    /* A pure change of scale has the information n/2. */
    if (!profiled && !model->noise)
        CHECK_NEAR(N / 2.0, changes.of[3].information[3] / small / small, 1e-3);
    ts_engine_free(engine);
}

static void gradients_match_differences(void)
{
    draw_sites(false);
    for (int i = 0; i < N; i++) {
        values[i] = sin(3 * axes[0][i]) * axes[1][i] + axes[2][i] / 2;
        noise[i] = 0.1 * (i % 5);
    }
    const ts_column covariates[] = {{"x", axes[0]}, {"y", axes[1]}};
    for (int noisy = 0; noisy < 2; noisy++) {
        const ts_observations from = {{{axes[0], axes[1]}, 2, .count = N},
                                      {"value", values},
                                      3,
                                      covariates,
                                      .noise = noisy ? noise : NULL};
        ts_model *model;
        if (!CHECK(!ts_model_new(&from, &model, &error))) return;
        for (int variant = 0; variant < (noisy ? 2 : 4); variant++)
            check_gradient(model, variant % 2, variant / 2);
        ts_model_free(model);
    }
}

int main(void)
{
    RUN(orders_are_max_min_and_neighbours_are_the_nearest_predecessors);
    RUN(gradients_match_differences);
    return check_summary();
}
