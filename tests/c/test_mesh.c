/* The mesh, with plain reference schemes for u_t + u_x + u_y + u_z = 0. #ranks */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "amr/level.h"
#include "base/threads.h"
#include "check.h"
#include "ranks.h"

static ts_error error;
static const ts_mesh *the_mesh;
static int dimension;
static bool sharp; /* a moving ball and refinement that follows it, or a wave and a fixed box */

static double coordinate(const ts_placed_cells *p, int axis, int64_t index)
{
    return p->low[axis] + ((double)(p->cells.first[axis] + index) + 0.5) * p->spacing[axis];
}

static double exact(const ts_placed_cells *p, const int64_t *at)
{
    double phase = 0, squares = 0;
    for (int axis = 0; axis < dimension; axis++) {
        const double x = coordinate(p, axis, at[axis]) - p->time;
        phase += x;
        squares += pow(remainder(x - 0.8, 1), 2);
    }
    return sharp ? 1 + (squares < 0.02) : 2 + sin(2 * M_PI * phase);
}

#define EACH_CELL(c, at)                                                                           \
    for (int64_t at[3] = {0}; (at)[2] < (c).count[2]; (at)[2]++)                                   \
        for ((at)[1] = 0; (at)[1] < (c).count[1]; (at)[1]++)                                       \
            for ((at)[0] = 0; (at)[0] < (c).count[0]; (at)[0]++)

static double *cell(const ts_cells *c, const int64_t *at)
{
    return ts_cell(c, 0, at[0], at[1], at[2]);
}

static ts_status set_exact(const ts_physics *physics, const ts_placed_cells *p, ts_error *err)
{
    (void)physics, (void)err;
    EACH_CELL(p->cells, at) * cell(&p->cells, at) = exact(p, at);
    return TS_OK;
}

static ts_status inflow(const ts_physics *physics, const ts_placed_cells *p, int side,
                        ts_error *err)
{
    (void)side;
    return set_exact(physics, p, err);
}

static bool admits_all(const ts_physics *physics, const ts_cells *cells)
{
    (void)physics, (void)cells;
    return true;
}

static ts_status find_rate(const ts_physics *physics, const ts_placed_cells *p, ts_scheme scheme,
                           double *rate, ts_error *err)
{
    (void)physics, (void)scheme, (void)err;
    *rate = dimension / p->spacing[0];
    return TS_OK;
}

/* Fromm's value on the upper face of the cell, half a step on. */
static double face_value(const double *u, const ts_cells *c, int axis, double ratio)
{
    double value = *u + (u[c->stride[axis]] - u[-c->stride[axis]]) / 4;
    for (int other = 0; other < dimension; other++)
        value -= ratio * (u[c->stride[other]] - u[-c->stride[other]]) / 4;
    return value;
}

static ts_status update_volumes(const ts_physics *physics, const ts_patch_step *s, double *rate,
                                ts_error *err)
{
    const ts_cells *c = &s->in.cells;
    const double ratio = s->dt / s->in.spacing[0];
    double *out = s->values[TS_RK_STAGES];
    EACH_CELL(*c, at)
    {
        const double *u = cell(c, at);
        *out = *u;
        for (int axis = 0; axis < dimension; axis++)
            *out -= ratio * (face_value(u, c, axis, ratio) -
                             face_value(u - c->stride[axis], c, axis, ratio));
        out++;
    }
    for (int axis = 0; s->fluxes && axis < dimension; axis++) {
        const ts_cells planes = ts_mesh_fluxes(the_mesh, s->fluxes, axis);
        EACH_CELL(planes, at)
        *cell(&planes, at) =
            ratio *
            face_value(cell(c, at) + (at[axis] * (c->count[axis] / 2 - 1) - 1) * c->stride[axis], c,
                       axis, ratio);
    }
    return find_rate(physics, &s->in, TS_FINITE_VOLUMES, rate, err);
}

static ts_status update_differences(const ts_physics *physics, const ts_patch_step *s, double *rate,
                                    ts_error *err)
{
    const ts_cells *c = &s->in.cells;
    double *const *v = s->values;
    int64_t i = 0;
    EACH_CELL(*c, at)
    {
        const double *u = cell(c, at);
        double k = 0;
        for (int axis = 0; axis < dimension; axis++) {
            const int64_t n = c->stride[axis];
            k -= s->dt * (3 * u[n] + 10 * *u - 18 * u[-n] + 6 * u[-2 * n] - u[-3 * n]) /
                 (12 * s->in.spacing[0]);
        }
        v[s->stage + 1][i] = s->stage < 3 ? v[0][i] + (s->stage < 2 ? k / 2 : k)
                                          : (v[1][i] + 2 * v[2][i] + v[3][i] - v[0][i]) / 3 + k / 6;
        i++;
    }
    return find_rate(physics, &s->in, TS_DIFFERENCES, rate, err);
}

static ts_status flag(const ts_physics *physics, const ts_placed_cells *p, bool refined,
                      ts_cell_box *box, ts_error *err)
{
    (void)physics, (void)refined, (void)err;
    *box = (ts_cell_box){{INT32_MAX, INT32_MAX, INT32_MAX}, {0}};
    EACH_CELL(p->cells, at)
    {
        const double *u = cell(&p->cells, at);
        bool flagged = !sharp;
        for (int axis = 0; axis < dimension; axis++) {
            if (sharp)
                flagged |= fabs(u[p->cells.stride[axis]] - u[-p->cells.stride[axis]]) > 0.3;
            else
                flagged &= coordinate(p, axis, at[axis]) < 0.5 / (1 + p->level);
        }
        for (int axis = 0; flagged && axis < 3; axis++) {
            if (at[axis] < box->low[axis]) box->low[axis] = at[axis];
            if (at[axis] >= box->high[axis]) box->high[axis] = at[axis] + 1;
        }
    }
    return TS_OK;
}

static ts_status volumes_on_the_left(const ts_physics *physics, const double point[3],
                                     ts_scheme *scheme, ts_error *err)
{
    (void)physics, (void)err;
    *scheme = point[0] < 0.25 ? TS_FINITE_VOLUMES : TS_DIFFERENCES;
    return TS_OK;
}

typedef struct measures {
    double mass, error;
    int64_t bits, finest_patches;
} measures;

static measures measure(const ts_mesh *mesh)
{
    measures m = {.finest_patches = mesh->levels[mesh->setup.levels - 1].count};
    uint64_t hash = 0;
    for (int l = 0; l < mesh->depth; l++) {
        const ts_level *level = &mesh->levels[l];
        for (int64_t i = 0; i < level->own.count << dimension; i++) {
            const ts_patch *patch = &level->patches[level->own.patches[i >> dimension]];
            const int child = (int)(i % (1 << dimension));
            if (patch->covered >> child & 1) continue;
            const ts_placed_cells p = ts_place_cells(
                mesh, l,
                ts_cells_part(ts_patch_values(mesh, patch, level->slot), ts_child_box(mesh, child)),
                mesh->time);
            EACH_CELL(p.cells, at)
            {
                uint64_t bits;
                memcpy(&bits, cell(&p.cells, at), sizeof bits);
                hash += bits % 1000003;
                m.mass += *cell(&p.cells, at) * pow(p.spacing[0], dimension);
                m.error += fabs(*cell(&p.cells, at) - exact(&p, at)) * pow(p.spacing[0], dimension);
            }
        }
    }
    m.bits = (int64_t)hash;
    ts_allreduce(&m.mass, 2, TS_F64, TS_BY_SUM);
    ts_allreduce(&m.bits, 1, TS_I64, TS_BY_SUM);
    return m;
}

typedef struct problem {
    int dimension, levels;
    int64_t cells;
    bool sharp, volumes, differences, plain, walled;
    double until;
} problem;

/* Returns the last measures, with the change of mass. */
static measures solve(problem p)
{
    dimension = p.dimension, sharp = p.sharp;
    const ts_physics physics = {.cost = {p.volumes, 4 * p.differences},
                                .update = {update_volumes, update_differences},
                                .rate = find_rate,
                                .admits = admits_all,
                                .initial = set_exact,
                                .boundary = inflow,
                                .flag = flag,
                                .scheme = p.volumes && p.differences ? volumes_on_the_left : NULL};
    ts_mesh_setup setup = {p.dimension,
                           p.levels,
                           1,
                           {p.cells, p.cells, p.cells},
                           {8, 8, 8},
                           {0},
                           {1, 1, 1},
                           .courant = 0.8,
                           .margin = 1,
                           .regrid_interval = p.sharp,
                           .unordered = p.plain,
                           .unfused = p.plain};
    for (int side = 0; side < 6; side++)
        setup.boundary[side] = p.walled ? TS_BY_PHYSICS : TS_PERIODIC;
    ts_mesh *mesh;
    ts_status status = ts_mesh_new(&setup, &physics, &mesh, &error);
    the_mesh = mesh;
    if (!status) status = ts_mesh_start(mesh, &error);
    const double mass = status ? 0 : measure(mesh).mass;
    while (!status && mesh->time < p.until) status = ts_mesh_step(mesh, p.until, &error);
    measures last = {0};
    if (CHECK(status == TS_OK))
        last = measure(mesh);
    else
        printf("%s\n", error.message);
    last.mass -= mass;
    ts_mesh_free(mesh);
    return last;
}

static void conserves_and_follows_a_front(void)
{
    for (int d = 1; d <= 3; d++) {
        problem p = {d, 5 - d, d == 3 ? 24 : 32, true, true, .until = d == 3 ? 0.06 : 0.3};
        const measures m = solve(p);
        p.cells <<= p.levels - 1;
        p.levels = 1;
        CHECK_NEAR(0, m.mass, 2e-12);
        CHECK(m.finest_patches > 0 && m.error < 1.25 * solve(p).error);
    }
}

static double order_of(problem p)
{
    const double coarse = solve(p).error;
    p.cells *= 2;
    return log2(coarse / solve(p).error);
}

static void keeps_each_schemes_order_across_levels(void)
{
    for (int d = 1; d <= 2; d++) {
        const problem p = {d, 4 - d, 64 / d, .until = 0.25};
        problem volumes = p, differences = p, both = p;
        volumes.volumes = differences.differences = both.volumes = both.differences = true;
        CHECK(order_of(volumes) > 1.8);
        CHECK(order_of(differences) > 3.8);
        CHECK(order_of(both) > 1.8);
        volumes.walled = true;
        CHECK(order_of(volumes) > 1.8);
    }
}

static void gives_the_same_bits_on_any_schedule(void)
{
    problem p = {2, 3, 32, true, true, true, .until = 0.05};
    ts_set_thread_count(1);
    const measures first = solve(p);
    ts_set_thread_count(3);
    p.plain = true;
    CHECK(solve(p).bits == first.bits);
    ts_set_thread_count(1);
}

int main(void)
{
    join_job();
    RUN(gives_the_same_bits_on_any_schedule);
    RUN(conserves_and_follows_a_front);
    RUN(keeps_each_schemes_order_across_levels);
    ts_finish_job();
    return check_summary();
}
