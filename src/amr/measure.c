#include "amr/measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "amr/level.h"
#include "amr/quantity.h"
#include "base/memory.h"
#include "comm/comm.h"

/* Evaluates each part of this rank's patches that nothing up to level `finest` covers. */
typedef void part_visitor(void *context, int level, int32_t patch, const ts_cells *values);

static ts_status visit_patch(const ts_mesh *mesh, int quantity, int l, int32_t index, bool whole,
                             double *room, part_visitor *visit, void *context, ts_error *err)
{
    const ts_patch *patch = &mesh->levels[l].patches[index];
    ts_cells all;
    const ts_status status = ts_patch_quantity(mesh, l, patch, quantity, 0, room, &all, err);
    for (int child = 0; !status && child < (whole ? 1 : 1 << mesh->setup.dimension); child++) {
        if (!whole && patch->covered >> child & 1) continue;
        const ts_cells part = whole ? all : ts_cells_part(all, ts_child_box(mesh, child));
        visit(context, l, index, &part);
    }
    return status;
}

static ts_status visit_leaves(const ts_mesh *mesh, int quantity, int finest, part_visitor *visit,
                              void *context, ts_error *err)
{
    double *room = ts_new_quantity_room(mesh, err);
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
    TS_EACH_ROW(values, field, j, k)
    for (const double *v = ts_cell(values, 0, 0, j, k), *end = v + values->count[0]; v < end; v++) {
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

/* The cells that are read lie within `ghosts` layers of the patch. */
static double interpolate(const ts_mesh *mesh, const ts_cells *values, int64_t ghosts,
                          const location *l)
{
    const int most = mesh->levels[l->level].patches[l->patch].scheme == TS_DIFFERENCES ? 4 : 2;
    ts_cell_box box = {{0}, {1, 1, 1}};
    double weights[3][4] = {{1}, {1}, {1}}, sum = 0;
    for (int axis = 0; axis < 3 && axis < mesh->setup.dimension; axis++) {
        const int64_t end = values->count[axis] + ghosts;
        const int points = (int)fmin(most, (double)(end + ghosts));
        const double centred = floor(l->cells[axis]) + 1 - 0.5 * most;
        box.low[axis] = (int64_t)fmax(fmin(centred, (double)(end - points)), (double)-ghosts);
        box.high[axis] = box.low[axis] + points;
        for (int n = 0; n < points; n++)
            weights[axis][n] = lagrange_weight(points, n, l->cells[axis] - (double)box.low[axis]);
    }
    const ts_cells around = ts_cells_part(*values, box);
    TS_EACH_ROW(&around, field, j, k)
    for (int64_t i = 0; i < around.count[0]; i++)
        sum += *ts_cell(&around, 0, i, j, k) * weights[0][i] * weights[1][j] * weights[2][k];
    return sum;
}

ts_status ts_mesh_sample(const ts_mesh *mesh, int quantity, int64_t count,
                         const double *const points[3], double *out, ts_error *err)
{
    location *all = ts_allocate_zeroed(count, sizeof *all, "the samples", err);
    double *room = all ? ts_new_quantity_room(mesh, err) : NULL;
    ts_status status = room ? TS_OK : TS_NO_MEMORY;
    for (int64_t i = 0; !status && i < count; i++) {
        all[i].point = i, out[i] = 0;
        status = locate(mesh, points, &all[i], err);
    }
    if (!status) qsort(all, (size_t)count, sizeof *all, compare_locations);
    const int64_t ghosts = ts_is_diagnostic(mesh, quantity) ? 0 : 2;
    ts_cells values = {0};
    for (const location *l = all; !status && l < all + count; l++) {
        const ts_patch *patch = &mesh->levels[l->level].patches[l->patch];
        if (patch->owner != ts_rank()) continue;
        if (l == all || compare_locations(l - 1, l))
            status = ts_patch_quantity(mesh, l->level, patch, quantity, ghosts, room, &values, err);
        if (!status) out[l->point] = interpolate(mesh, &values, ghosts, l);
    }
    free(all);
    free(room);
    if (!(status = ts_agree(status, err))) ts_allreduce(out, count, TS_F64, TS_BY_SUM);
    return status;
}
