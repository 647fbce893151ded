#include "amr/measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "amr/gather.h"
#include "base/memory.h"
#include "comm/comm.h"

static double *new_room(const ts_mesh *mesh, ts_error *err)
{
    return ts_allocate(TS_ROOM_PATCHES * ts_mesh_padded_size(mesh), sizeof(double),
                       "the mesh's output", err);
}

/* Evaluates each part of this rank's patches that nothing up to level `finest` covers. */
typedef void part_visitor(void *context, int level, int32_t patch, const ts_cells *values);

static ts_status visit_patch(const ts_mesh *mesh, int quantity, int l, int32_t index, bool whole,
                             double *room, part_visitor *visit, void *context, ts_error *err)
{
    const ts_patch *patch = &mesh->levels[l].patches[index];
    const ts_cells all = ts_patch_values(mesh, patch, mesh->levels[l].slot);
    for (int child = 0; child < (whole ? 1 : 1 << mesh->setup.dimension); child++) {
        if (!whole && patch->covered >> child & 1) continue;
        const ts_placed_cells part = ts_place_cells(
            mesh, l, whole ? all : ts_cells_part(all, ts_child_box(mesh, child)), mesh->time);
        const ts_status status = mesh->physics->evaluate(mesh->physics, &part, quantity, room, err);
        if (status) return status;
        ts_cells values = ts_cells_in(room, 1, ts_box_of_size(part.cells.count));
        memcpy(values.first, part.cells.first, sizeof values.first);
        visit(context, l, index, &values);
    }
    return TS_OK;
}

static ts_status visit_leaves(const ts_mesh *mesh, int quantity, int finest, part_visitor *visit,
                              void *context, ts_error *err)
{
    double *room = new_room(mesh, err);
    ts_status status = room ? TS_OK : TS_NO_MEMORY;
    for (int l = 0; l <= finest && l < mesh->depth; l++) {
        const ts_level *level = &mesh->levels[l];
        for (int64_t i = 0; !status && i < level->own.count; i++) {
            const int32_t p = level->own.patches[i];
            status = visit_patch(mesh, quantity, l, p, l == finest || !level->patches[p].covered,
                                 room, visit, context, err);
        }
    }
    free(room);
    return ts_agree(status, err);
}

/* Each patch has its own sums, so that their order is the tree's and not the ranks'. */
typedef struct summing {
    double (*sums[TS_MOST_LEVELS])[2];
    double extremes[2]; /* the largest of minus the value, and of the value */
} summing;

static void add_part(void *context, int level, int32_t patch, const ts_cells *values)
{
    summing *s = context;
    long double sum = 0, squares = 0;
    for (const double *v = values->data; v < values->data + values->field_stride; v++) {
        sum += *v, squares += *v * *v;
        s->extremes[0] = fmax(s->extremes[0], -*v), s->extremes[1] = fmax(s->extremes[1], *v);
    }
    s->sums[level][patch][0] += (double)sum, s->sums[level][patch][1] += (double)squares;
}

ts_status ts_mesh_totals(const ts_mesh *mesh, int quantity, ts_totals *out, ts_error *err)
{
    int64_t count = 0;
    for (int l = 0; l < mesh->depth; l++) count += mesh->levels[l].count;
    double(*sums)[2] = ts_allocate_zeroed(count, sizeof *sums, "the mesh's output", err);
    summing s = {{sums}, {-INFINITY, -INFINITY}};
    for (int l = 1; sums && l < mesh->depth; l++)
        s.sums[l] = s.sums[l - 1] + mesh->levels[l - 1].count;
    ts_status status = ts_agree(sums ? TS_OK : TS_NO_MEMORY, err);
    if (sums && !status &&
        !(status = visit_leaves(mesh, quantity, TS_MOST_LEVELS, add_part, &s, err))) {
        ts_allreduce(sums, 2 * count, TS_F64, TS_BY_SUM);
        ts_allreduce(s.extremes, 2, TS_F64, TS_BY_MAX);
        long double totals[2] = {0};
        for (int l = 0; l < mesh->depth; l++) {
            const double *h = mesh->levels[l].spacing;
            for (int64_t i = 0; i < 2 * mesh->levels[l].count; i++)
                totals[i % 2] += (long double)s.sums[l][i / 2][i % 2] * (h[0] * h[1] * h[2]);
        }
        *out = (ts_totals){(double)totals[0], (double)totals[1], -s.extremes[0], s.extremes[1]};
    }
    free(sums);
    return status;
}

typedef struct flattening {
    ts_cells whole;
    int level, dimension;
} flattening;

static void spread_part(void *context, int level, int32_t patch, const ts_cells *values)
{
    (void)patch;
    const flattening *f = context;
    int shift[3];
    ts_cell_box box;
    for (int axis = 0; axis < 3; axis++) {
        shift[axis] = axis < f->dimension ? f->level - level : 0;
        box.low[axis] = values->first[axis] << shift[axis];
        box.high[axis] = (values->first[axis] + values->count[axis]) << shift[axis];
    }
    const ts_cells to = ts_cells_part(f->whole, box);
    TS_EACH_ROW(&to, field, j, k)
    for (int64_t i = 0; i < to.count[0];
         i++) /* adding zero unsigns a zero, as the sum over ranks does */
        *ts_cell(&to, 0, i, j, k) =
            *ts_cell(values, 0, i >> shift[0], j >> shift[1], k >> shift[2]) + 0.0;
}

ts_status ts_mesh_flatten(const ts_mesh *mesh, int quantity, int level, double *out, ts_error *err)
{
    int64_t shape[3];
    for (int axis = 0; axis < 3; axis++)
        shape[axis] = mesh->levels[level].extent[axis] * mesh->setup.patch[axis];
    flattening f = {ts_cells_in(out, 1, ts_box_of_size(shape)), level, mesh->setup.dimension};
    if (ts_rank_count() > 1) memset(out, 0, (size_t)f.whole.field_stride * sizeof *out);
    const ts_status status = visit_leaves(mesh, quantity, level, spread_part, &f, err);
    if (!status) ts_allreduce(out, f.whole.field_stride, TS_F64, TS_BY_SUM);
    return status;
}

/* A point, in cells of the finest level that has it. */
typedef struct location {
    int level;
    int32_t patch;
    int64_t point;
    double cells[3];
} location;

static ts_status locate(const ts_mesh *mesh, const double *const points[3], location *out,
                        ts_error *err)
{
    const ts_mesh_setup *s = &mesh->setup;
    for (int axis = 0; axis < s->dimension; axis++) {
        const double x = points[axis][out->point];
        if (!(x >= s->low[axis] && x <= s->high[axis]))
            return TS_FAIL(err, TS_INVALID,
                           "%c = %.9g is outside the domain, which goes from %.9g to %.9g",
                           "xyz"[axis], x, s -> low[axis], s -> high[axis]);
    }
    out->patch = TS_NO_PATCH;
    for (out->level = mesh->depth; out->patch == TS_NO_PATCH;) {
        const ts_level *level = &mesh->levels[--out->level];
        int32_t at[3] = {0};
        for (int axis = 0; axis < 3 && axis < s->dimension; axis++) {
            const double cells = (points[axis][out->point] - s->low[axis]) / level->spacing[axis];
            at[axis] =
                (int32_t)fmin(cells / (double)s->patch[axis], (double)level->extent[axis] - 1);
            out->cells[axis] = cells - (double)(at[axis] * s->patch[axis]) - 0.5;
        }
        out->patch = ts_find_patch(mesh, out->level, at);
    }
    return TS_OK;
}

static int compare_locations(const void *first, const void *second)
{
    const location *a = first, *b = second;
    return a->level != b->level ? a->level - b->level : a->patch - b->patch;
}

static double lagrange_weight(int points, int node, double x)
{
    double weight = 1;
    for (int other = 0; other < points; other++)
        if (other != node) weight *= (x - other) / (node - other);
    return weight;
}

static ts_status interpolate(const ts_mesh *mesh, int quantity, ts_placed_cells around,
                             const location *l, double *out, ts_error *err)
{
    const int points = mesh->levels[l->level].patches[l->patch].scheme == TS_DIFFERENCES ? 4 : 2;
    ts_cell_box box = {{0}, {1, 1, 1}};
    for (int axis = 0; axis < 3 && axis < mesh->setup.dimension; axis++)
        box.high[axis] = (box.low[axis] = (int64_t)floor(l->cells[axis]) + 1 - points / 2) + points;
    around.cells = ts_cells_part(around.cells, box);
    double values[4 * 4 * 4];
    const ts_status status = mesh->physics->evaluate(mesh->physics, &around, quantity, values, err);
    for (int n = 0; !status && n < ts_box_cells(box); n++) {
        double term = values[n];
        for (int axis = 0, rest = n; axis < 3 && axis < mesh->setup.dimension;
             axis++, rest /= points)
            term *= lagrange_weight(points, rest % points, l->cells[axis] - (double)box.low[axis]);
        *out += term;
    }
    return status;
}

ts_status ts_mesh_sample(const ts_mesh *mesh, int quantity, int64_t count,
                         const double *const points[3], double *out, ts_error *err)
{
    location *all = ts_allocate_zeroed(count, sizeof *all, "the samples", err);
    double *room = all ? new_room(mesh, err) : NULL;
    ts_status status = room ? TS_OK : TS_NO_MEMORY;
    for (int64_t i = 0; !status && i < count; i++) {
        all[i].point = i, out[i] = 0;
        status = locate(mesh, points, &all[i], err);
    }
    if (!status) qsort(all, (size_t)count, sizeof *all, compare_locations);
    ts_placed_cells around = {0};
    for (const location *l = all; !status && l < all + count; l++) {
        const ts_patch *patch = &mesh->levels[l->level].patches[l->patch];
        const ts_moment now = ts_present_moment(mesh, l->level);
        if (patch->owner != ts_rank()) continue;
        if (l == all || compare_locations(l - 1, l))
            status = ts_gather(mesh, l->level, patch, &now, room, &around, err);
        if (!status) status = interpolate(mesh, quantity, around, l, &out[l->point], err);
    }
    free(all);
    free(room);
    if (!(status = ts_agree(status, err))) ts_allreduce(out, count, TS_F64, TS_BY_SUM);
    return status;
}
