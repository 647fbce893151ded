#include "amr/between_levels.h"

#include <math.h>

#include "base/each_cpu.h"

typedef struct stencil {
    int64_t first; /* counted in the level that it reads */
    int points;
    double weights[TS_MOST_BLENDED];
} stencil;

/* For the cell of this index along an axis, from `count` cells that start at `first`. */
typedef stencil stencil_rule(int64_t index, int64_t first, int64_t count);

static stencil refining(int64_t index, int64_t first, int64_t count)
{
    (void)first, (void)count;
    static const double upper_half[] = {35, -252, 1890, 420, -45};
    stencil s = {ts_floor_divide(index, 2) - 2, 5, {0}};
    for (int p = 0; p < s.points; p++) s.weights[p] = upper_half[index & 1 ? p : 4 - p] / 2048;
    return s;
}

/* Centred where the patch allows. At its ends, the stencil gives up an order to be blind to a
 * sawtooth, which would otherwise grow by way of the ghost cells where a wave enters the level. */
static stencil coarsening(int64_t index, int64_t first, int64_t count)
{
    static const double centred[] = {3, -25, 150, 150, -25, 3},
                        at_end[] = {83, 215, -10, -74, 55, -13};
    const bool low = 2 * index == first, high = 2 * index + 2 == first + count;
    stencil s = {2 * index - (low ? 0 : high ? 4 : 2), 6, {0}};
    for (int p = 0; p < s.points; p++)
        s.weights[p] = (low ? at_end[p] : high ? at_end[5 - p] : centred[p]) / 256;
    return s;
}

/* The rows of a layer across x are one cell long. A fifth point may be the last. */
static void apply_to_columns(ts_cells out, ts_cells in, const stencil *s)
{
    const double *w = s->weights;
    for (int64_t field = 0; field < out.fields; field++) {
        for (int64_t k = 0; k < out.count[2]; k++) {
            const double *u = ts_cell(&in, field, 0, 0, k);
            double *to = ts_cell(&out, field, 0, 0, k);
            for (int64_t j = 0; j < out.count[1]; j++, u += in.stride[1], to += out.stride[1])
                *to = (w[0] * u[0] + w[1] * u[1]) + (w[2] * u[2] + w[3] * u[3]) +
                      (w[4] * u[4] + w[5] * u[s->points - 1]);
        }
    }
}

static void apply_along(const ts_cells *to, const ts_cells *from, int axis, stencil_rule *rule)
{
    for (int64_t index = 0; index < to->count[axis]; index++) {
        const stencil s = rule(to->first[axis] + index, from->first[axis], from->count[axis]);
        const ts_cells out = ts_cells_layer(to, axis, index),
                       in = ts_cells_layer(from, axis, s.first - from->first[axis]);
        ts_blend layers = {.count = s.points};
        for (int p = 0; p < s.points; p++)
            layers.offsets[p] = p * from->stride[axis], layers.weights[p] = s.weights[p];
        if (axis == 0)
            apply_to_columns(out, in, &s);
        else
            ts_cells_blend(&out, &in, &layers);
    }
}

static void resample(const ts_mesh *mesh, const ts_cells *to, ts_cells from, stencil_rule *rule,
                     double *room)
{
    for (int axis = 0; axis < mesh->setup.dimension; axis++) {
        ts_cell_box box;
        for (int other = 0; other < 3; other++) {
            const ts_cells *like = other <= axis ? to : &from;
            box.high[other] = (box.low[other] = like->first[other]) + like->count[other];
        }
        const ts_cells next =
            axis + 1 == mesh->setup.dimension
                ? *to
                : ts_cells_in(room + axis * ts_mesh_padded_size(mesh), to->fields, box);
        apply_along(&next, &from, axis, rule);
        from = next;
    }
}

ts_cell_box ts_coarse_support(const ts_mesh *mesh, ts_scheme scheme, ts_cell_box fine)
{
    for (int axis = 0; axis < mesh->setup.dimension; axis++) {
        fine.low[axis] = ts_floor_divide(fine.low[axis], 2);
        fine.high[axis] = ts_floor_divide(fine.high[axis] + 1, 2);
    }
    return ts_box_grown(fine, mesh->setup.dimension, scheme == TS_FINITE_VOLUMES ? 1 : 2);
}

static inline double minmod(double a, double b)
{
    const double least = a < b ? a : b, most = a > b ? a : b;
    return (least > 0 ? least : 0) + (most < 0 ? most : 0);
}

/* A fine centre lies a quarter of a coarse cell from its parent's. */
static inline void split_cell(int dimension, const double *c, const int64_t *across, double *out,
                              const int64_t *apart)
{
    double rise[3] = {0};
    for (int axis = 0; axis < dimension; axis++)
        rise[axis] = 0.25 * minmod(c[across[axis]] - *c, *c - c[-across[axis]]);
#pragma GCC unroll 8
    for (int child = 0; child < 1 << dimension; child++) {
        const int x = child & 1, y = child >> 1 & 1, z = child >> 2;
        out[x + y * apart[1] + z * apart[2]] =
            *c + ((x ? rise[0] : -rise[0]) + (y ? rise[1] : -rise[1]) + (z ? rise[2] : -rise[2]));
    }
}

static inline __attribute__((always_inline)) void split_cells(int dimension, ts_cells fine,
                                                              ts_cells coarse)
{
    TS_EACH_ROW(&coarse, field, j, k)
    for (int64_t i = 0; i < coarse.count[0]; i++)
        split_cell(dimension, ts_cell(&coarse, field, i, j, k), coarse.stride,
                   ts_cell(&fine, field, 2 * i, 2 * j, 2 * k), fine.stride);
}

/* The children of a coarse cell repeat it, if one of them is unfit or the step is cautious. */
static void flatten_if_unfit(const ts_mesh *mesh, const ts_cells *fine, const ts_cells *coarse,
                             const int64_t at[3])
{
    ts_cell_box box = {{0}, {1, 1, 1}};
    for (int axis = 0; axis < 3 && axis < mesh->setup.dimension; axis++)
        box.high[axis] = (box.low[axis] = 2 * at[axis]) + 2;
    const ts_cells children = ts_cells_part(*fine, box);
    if (!mesh->caution && mesh->physics->admits(mesh->physics, &children)) return;
    TS_EACH_ROW(&children, field, j, k)
    for (int64_t i = 0; i < children.count[0]; i++)
        *ts_cell(&children, field, i, j, k) = *ts_cell(coarse, field, at[0], at[1], at[2]);
}

static void split_support(const ts_mesh *mesh, const ts_cells *fine, const ts_cells *support)
{
    const int dimension = mesh->setup.dimension;
    const ts_cells coarse =
        ts_cells_part(*support, ts_box_grown(ts_box_of_size(support->count), dimension, -1));
    if (dimension == 1) split_cells(1, *fine, coarse);
    if (dimension == 2) split_cells(2, *fine, coarse);
    if (dimension == 3) split_cells(3, *fine, coarse);
    if (!mesh->caution && mesh->physics->admits(mesh->physics, fine)) return;
    for (int64_t k = 0; k < coarse.count[2]; k++)
        for (int64_t j = 0; j < coarse.count[1]; j++)
            for (int64_t i = 0; i < coarse.count[0]; i++)
                flatten_if_unfit(mesh, fine, &coarse, (const int64_t[]){i, j, k});
}

void ts_prolong(const ts_mesh *mesh, ts_scheme scheme, const ts_cells *fine, const ts_cells *coarse,
                double *room)
{
    if (scheme == TS_DIFFERENCES)
        resample(mesh, fine, *coarse, refining, room);
    else
        split_support(mesh, fine, coarse);
}

/* Of the fine cells or faces that make up a coarse one. Along an axis that is not halved, the
 * stride is 0. */
static inline double mean_of_children(const double *fine, const int64_t apart[3])
{
    const double *above = fine + apart[2];
    return (((fine[0] + fine[apart[0]]) + (fine[apart[1]] + fine[apart[0] + apart[1]])) +
            ((above[0] + above[apart[0]]) + (above[apart[1]] + above[apart[0] + apart[1]]))) /
           8;
}

static inline __attribute__((always_inline)) void average_of(int dimension, ts_cells coarse,
                                                             ts_cells fine)
{
    const int64_t apart[3] = {1, dimension > 1 ? fine.stride[1] : 0,
                              dimension > 2 ? fine.stride[2] : 0};
    TS_EACH_ROW(&coarse, field, j, k)
    {
        double *out = ts_cell(&coarse, field, 0, j, k);
        const double *in = ts_cell(&fine, field, 0, 2 * j, 2 * k);
#pragma omp simd
        for (int64_t i = 0; i < coarse.count[0]; i++) out[i] = mean_of_children(in + 2 * i, apart);
    }
}

FOR_EACH_CPU static void average(int dimension, const ts_cells *coarse, const ts_cells *fine)
{
    if (dimension == 1) average_of(1, *coarse, *fine);
    if (dimension == 2) average_of(2, *coarse, *fine);
    if (dimension == 3) average_of(3, *coarse, *fine);
}

void ts_restrict_children(const ts_mesh *mesh, int level, const ts_patch *patch, int slot,
                          int finer_slot, double *room)
{
    for (int child = 0; patch->covered >> child; child++) {
        if (!(patch->covered >> child & 1)) continue;
        int32_t at[3];
        ts_child_position(patch, child, at);
        const ts_level *finer = &mesh->levels[level + 1];
        const ts_patch *fine = &finer->patches[ts_find_patch(mesh, level + 1, at)];
        const ts_cells from = ts_patch_values(mesh, fine, finer_slot);
        const ts_cells to =
            ts_cells_part(ts_patch_values(mesh, patch, slot), ts_child_box(mesh, child));
        if (fine->scheme == TS_FINITE_VOLUMES)
            average(mesh->setup.dimension, &to, &from);
        else
            resample(mesh, &to, from, coarsening, room);
    }
}

static ts_cell_box cells_at_contact(const ts_mesh *mesh, ts_contact c)
{
    ts_cell_box box = ts_child_box(mesh, c.child);
    box.low[c.axis] = c.side ? box.high[c.axis] - 1 : box.low[c.axis];
    box.high[c.axis] = box.low[c.axis] + 1;
    return box;
}

/* dt / dx is the same on every level, so the fine fluxes' mean stands for the coarse one. */
static void reflux(const ts_mesh *mesh, const ts_cells *values, double *fluxes,
                   const ts_patch *fine, ts_contact c)
{
    ts_cell_box box = cells_at_contact(mesh, c);
    const ts_cells cells = ts_cells_part(*values, box);
    box.high[c.axis] = (box.low[c.axis] = (c.child >> c.axis & 1) + c.side) + 1;
    const ts_cells own = ts_cells_part(ts_mesh_fluxes(mesh, fluxes, c.axis), box);
    const ts_cells planes = ts_mesh_fluxes(mesh, ts_patch_fluxes(mesh, fine, 0), c.axis);
    const ts_cells theirs = ts_cells_layer(&planes, c.axis, c.side ? 0 : TS_FLUX_PLANES - 1);
    const int64_t second_step = ts_mesh_flux_size(mesh);
    int64_t apart[3];
    for (int axis = 0; axis < 3; axis++)
        apart[axis] = theirs.count[axis] > 1 ? theirs.stride[axis] : 0;
    TS_EACH_ROW(&cells, field, j, k)
    for (int64_t i = 0; i < cells.count[0]; i++) {
        const double *first = ts_cell(&theirs, field, 2 * i, 2 * j, 2 * k);
        const double mean =
            (mean_of_children(first, apart) + mean_of_children(first + second_step, apart)) / 2;
        const double excess = *ts_cell(&own, field, i, j, k) - mean;
        *ts_cell(&cells, field, i, j, k) += c.side ? excess : -excess;
    }
}

ts_status ts_correct_fluxes(const ts_mesh *mesh, int level, const ts_patch *patch, int slot,
                            int64_t step, ts_error *err)
{
    const ts_physics *physics = mesh->physics;
    const ts_cells values = ts_patch_values(mesh, patch, slot);
    ts_contact contacts[TS_MOST_CONTACTS];
    const int count = ts_find_contacts(mesh, level, patch, contacts);
    for (int i = 0; i < count; i++)
        reflux(mesh, &values, ts_patch_fluxes(mesh, patch, step),
               &mesh->levels[level + 1].patches[contacts[i].fine], contacts[i]);
    const double time = mesh->time + (double)(step + 1) * ldexp(mesh->dt, -level);
    ts_status status = TS_OK;
    for (int i = 0; !status && i < count; i++) {
        const ts_placed_cells corrected = ts_place_cells(
            mesh, level, ts_cells_part(values, cells_at_contact(mesh, contacts[i])), time);
        if (physics->project && (status = physics->project(physics, &corrected, err))) break;
        if (!mesh->caution && !physics->admits(physics, &corrected.cells))
            return TS_FAIL(err, TS_INVALID, "a finer level took more from a cell than it had");
        double rate;
        if (mesh->caution) status = physics->rate(physics, &corrected, patch->scheme, &rate, err);
    }
    return status;
}
