#include "amr/measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "amr/level.h"
#include "amr/quantity.h"
#include "amr/survey.h"
#include "base/memory.h"
#include "comm/comm.h"

static const ts_totals NO_TOTALS = {0, 0, INFINITY, -INFINITY};

/* Each patch has its own totals, so that the order of the sums is the tree's and not the ranks'. */
typedef struct summing {
    int quantity;
    ts_totals *of_patches;
} summing;

static void add_cells(const ts_cells *values, ts_totals *t)
{
    long double sum = 0, squares = 0;
    double least = t->least, most = t->most;
    TS_EACH_ROW(values, field, j, k)
    for (const double *v = ts_cell(values, 0, 0, j, k), *end = v + values->count[0]; v < end; v++) {
        sum += *v, squares += *v * *v;
        least = *v < least ? *v : least, most = *v > most ? *v : most;
    }
    /* Adding zero unsigns a zero, as the sum over ranks does. */
    *t = (ts_totals){t->integral + (double)sum, t->squares + (double)squares, least + 0.0,
                     most + 0.0};
}

static ts_status sum_stretch(const ts_survey *survey, const ts_stretch *stretch, double *room,
                             void *buffer, ts_error *err)
{
    (void)buffer;
    const ts_mesh *mesh = survey->mesh;
    const summing *s = survey->context;
    ts_totals *t = s->of_patches + stretch->before.patches;
    ts_status status = TS_OK;
    for (const ts_patch *patch = stretch->first; !status && patch < stretch->end; patch++, t++) {
        *t = NO_TOTALS;
        ts_cell_box boxes[TS_MOST_LEAF_BOXES];
        const int count = ts_leaf_boxes(mesh, survey->finest, stretch->level, patch, boxes);
        ts_cells whole;
        if (count)
            status = ts_survey_quantity(mesh, stretch->level, patch, s->quantity,
                                        ts_box_of_size(mesh->setup.patch), room, &whole, err);
        for (int i = 0; !status && i < count; i++) {
            const ts_cells part = ts_cells_part(whole, boxes[i]);
            add_cells(&part, t);
        }
    }
    return status;
}

static ts_totals combined(const ts_mesh *mesh, const ts_totals *t)
{
    long double integral = 0, squares = 0;
    ts_totals all = NO_TOTALS;
    for (const ts_level *level = mesh->levels; level < mesh->levels + mesh->depth; level++) {
        const double volume = level->spacing[0] * level->spacing[1] * level->spacing[2];
        for (const ts_totals *end = t + level->count; t < end; t++) {
            integral += (long double)t->integral * volume;
            squares += (long double)t->squares * volume;
            all.least = fmin(all.least, t->least), all.most = fmax(all.most, t->most);
        }
    }
    if (isnan(squares)) all.least = all.most = NAN;
    return (ts_totals){(double)integral, (double)squares, all.least, all.most};
}

ts_status ts_mesh_totals(const ts_mesh *mesh, int quantity, ts_totals *out, ts_error *err)
{
    int64_t count = 0;
    for (int l = 0; l < mesh->depth; l++) count += mesh->levels[l].count;
    const summing s = {quantity, ts_allocate_zeroed(count, sizeof *out, "the mesh's output", err)};
    ts_status status = ts_agree(s.of_patches ? TS_OK : TS_NO_MEMORY, err);
    if (s.of_patches && !status &&
        !(status = ts_run_survey(&(ts_survey){mesh, TS_MOST_LEVELS, sum_stretch, &s, 0}, err))) {
        ts_allreduce(s.of_patches, count * (int64_t)(sizeof *out / sizeof(double)), TS_F64,
                     TS_BY_SUM);
        *out = combined(mesh, s.of_patches);
    }
    free(s.of_patches);
    return status;
}

typedef struct flattening {
    int quantity;
    ts_cell_box box;
    double *out;
} flattening;

static int halvings(const ts_survey *survey, int level, int axis)
{
    return axis < survey->mesh->setup.dimension ? survey->finest - level : 0;
}

/* The wanted cells that lie in a part of a patch, and the patch's cells that hold them. */
static bool overlap(const ts_survey *survey, int level, const ts_patch *patch, ts_cell_box part,
                    ts_cell_box *wanted, ts_cell_box *holding)
{
    *wanted = ((const flattening *)survey->context)->box;
    for (int axis = 0; axis < 3; axis++) {
        const int shift = halvings(survey, level, axis);
        const int64_t first = patch->at[axis] * survey->mesh->setup.patch[axis];
        const int64_t low = (first + part.low[axis]) << shift;
        const int64_t high = (first + part.high[axis]) << shift;
        if (low > wanted->low[axis]) wanted->low[axis] = low;
        if (high < wanted->high[axis]) wanted->high[axis] = high;
        if (wanted->low[axis] >= wanted->high[axis]) return false;
        holding->low[axis] = (wanted->low[axis] >> shift) - first;
        holding->high[axis] = ((wanted->high[axis] - 1) >> shift) - first + 1;
    }
    return true;
}

static inline void spread_row(double *to, const double *from, int64_t count, int64_t skipped,
                              int shift)
{
#pragma omp simd
    for (int64_t x = 0; x < count; x++) to[x] = from[(x + skipped) >> shift] + 0.0;
}

static void spread(const ts_survey *survey, int level, const ts_cells *values, ts_cell_box wanted)
{
    const flattening *f = survey->context;
    const ts_cells all = ts_cells_in(f->out, 1, f->box);
    const int shift = halvings(survey, level, 0);
    const int64_t count = wanted.high[0] - wanted.low[0];
    for (int64_t z = wanted.low[2]; z < wanted.high[2]; z++) {
        for (int64_t y = wanted.low[1]; y < wanted.high[1]; y++) {
            double *to =
                ts_cell(&all, 0, wanted.low[0] - all.first[0], y - all.first[1], z - all.first[2]);
            const double *from = ts_cell(values, 0, (wanted.low[0] >> shift) - values->first[0],
                                         (y >> halvings(survey, level, 1)) - values->first[1],
                                         (z >> halvings(survey, level, 2)) - values->first[2]);
            if (f->quantity == TS_LEVEL_OF_CELL)
                for (int64_t x = 0; x < count; x++) to[x] = level + 1;
            else if (shift == 0)
                spread_row(to, from, count, 0, 0);
            else
                spread_row(to, from, count, wanted.low[0] & ((1 << shift) - 1), shift);
        }
    }
}

static ts_status spread_stretch(const ts_survey *survey, const ts_stretch *stretch, double *room,
                                void *buffer, ts_error *err)
{
    (void)buffer;
    const ts_mesh *mesh = survey->mesh;
    const int level = stretch->level, quantity = ((const flattening *)survey->context)->quantity;
    for (const ts_patch *patch = stretch->first; patch < stretch->end; patch++) {
        ts_cell_box boxes[TS_MOST_LEAF_BOXES], wanted, holding;
        if (!overlap(survey, level, patch, ts_box_of_size(mesh->setup.patch), &wanted, &holding))
            continue;
        const int count = ts_leaf_boxes(mesh, survey->finest, level, patch, boxes);
        if (!count) continue;
        ts_cells values;
        const ts_status status =
            ts_survey_quantity(mesh, level, patch, quantity == TS_LEVEL_OF_CELL ? 0 : quantity,
                               holding, room, &values, err);
        if (status) return status;
        for (int i = 0; i < count; i++)
            if (overlap(survey, level, patch, boxes[i], &wanted, &holding))
                spread(survey, level, &values, wanted);
    }
    return TS_OK;
}

ts_status ts_mesh_flatten(const ts_mesh *mesh, int quantity, int level, ts_cell_box box,
                          double *out, ts_error *err)
{
    const flattening f = {quantity, box, out};
    if (ts_rank_count() > 1) memset(out, 0, (size_t)ts_box_cells(box) * sizeof *out);
    const ts_status status = ts_run_survey(&(ts_survey){mesh, level, spread_stretch, &f, 0}, err);
    if (!status) ts_allreduce(out, ts_box_cells(box), TS_F64, TS_BY_SUM);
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

typedef struct sampling {
    int quantity;
    const location *sorted, *end;
    double *out;
} sampling;

static const location *first_from(const sampling *s, location key)
{
    const location *low = s->sorted, *high = s->end;
    while (low < high) {
        const location *middle = low + (high - low) / 2;
        if (compare_locations(middle, &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static ts_status sample_stretch(const ts_survey *survey, const ts_stretch *stretch, double *room,
                                void *buffer, ts_error *err)
{
    (void)buffer;
    const ts_mesh *mesh = survey->mesh;
    const sampling *s = survey->context;
    const ts_patch *patches = mesh->levels[stretch->level].patches;
    const location *first =
        first_from(s, (location){stretch->level, .patch = (int32_t)(stretch->first - patches)});
    const location *end =
        first_from(s, (location){stretch->level, .patch = (int32_t)(stretch->end - patches)});
    const int64_t ghosts = ts_is_diagnostic(mesh, s->quantity) ? 0 : 2;
    ts_cells values = {0};
    ts_status status = TS_OK;
    for (const location *l = first; !status && l < end; l++) {
        if (l == first || l[-1].patch != l->patch)
            status = ts_patch_quantity(mesh, l->level, &patches[l->patch], s->quantity, ghosts,
                                       room, &values, err);
        if (!status) s->out[l->point] = interpolate(mesh, &values, ghosts, l);
    }
    return status;
}

ts_status ts_mesh_sample(const ts_mesh *mesh, int quantity, int64_t count,
                         const double *const points[3], double *out, ts_error *err)
{
    location *all = ts_allocate_zeroed(count, sizeof *all, "the samples", err);
    ts_status status = all ? TS_OK : TS_NO_MEMORY;
    for (int64_t i = 0; !status && i < count; i++) {
        all[i].point = i, out[i] = 0;
        status = locate(mesh, points, &all[i], err);
    }
    if (!(status = ts_agree(status, err)) && all) {
        qsort(all, (size_t)count, sizeof *all, compare_locations);
        const sampling s = {quantity, all, all + count, out};
        status = ts_run_survey(&(ts_survey){mesh, TS_MOST_LEVELS, sample_stretch, &s, 0}, err);
    }
    free(all);
    if (!status) ts_allreduce(out, count, TS_F64, TS_BY_SUM);
    return status;
}
