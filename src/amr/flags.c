/* From flagged cells to the patches of every level. */
#include <math.h>
#include <stdlib.h>

#include "amr/phase.h"
#include "amr/regrid.h"
#include "base/memory.h"
#include "comm/comm.h"

/* A patch's marks are the 4 x 4 x 4 positions of its children and of the ring around them. A margin
 * too wide for those adds whole rings. */
typedef struct margin {
    int64_t cells[3], rings[3];
} margin;

static margin margin_of(const ts_mesh *mesh, int level)
{
    const ts_mesh_setup *s = &mesh->setup;
    const double travel = ldexp(s->margin * s->courant * (double)s->regrid_interval, level);
    margin m = {{0}, {0}};
    for (int axis = 0; s->regrid_interval && axis < s->dimension; axis++) {
        const int64_t cells = (int64_t)fmin(ceil(travel), (double)(s->cells[axis] << level)) + 1;
        m.rings[axis] = (cells - 1) / (s->patch[axis] / 2);
        m.cells[axis] = cells - m.rings[axis] * (s->patch[axis] / 2);
    }
    return m;
}

static uint64_t marks_of(const ts_mesh *mesh, ts_cell_box child, ts_cell_box flagged,
                         const margin *m)
{
    int64_t low[3] = {1, 1, 1}, high[3] = {1, 1, 1};
    for (int axis = 0; axis < 3 && axis < mesh->setup.dimension; axis++) {
        const int64_t half = mesh->setup.patch[axis] / 2;
        low[axis] += ts_floor_divide(child.low[axis] + flagged.low[axis] - m->cells[axis], half);
        high[axis] += (child.low[axis] + flagged.high[axis] - 1 + m->cells[axis]) / half;
    }
    uint64_t marks = 0;
    for (int64_t z = low[2]; z <= high[2]; z++)
        for (int64_t y = low[1]; y <= high[1]; y++)
            for (int64_t x = low[0]; x <= high[0]; x++)
                marks |= UINT64_C(1) << (x + 4 * y + 16 * z);
    return marks;
}

static ts_status flag_patch(const ts_phase *phase, ts_patch *patch, double *room, ts_error *err)
{
    const ts_mesh *mesh = phase->mesh;
    const margin m = margin_of(mesh, phase->level);
    ts_placed_cells whole;
    ts_status status = ts_gather(mesh, phase->level, patch, &phase->moment, room, &whole, err);
    patch->marks = 0;
    for (int child = 0; !status && child < 1 << mesh->setup.dimension; child++) {
        ts_placed_cells part = whole;
        part.cells = ts_cells_part(whole.cells, ts_child_box(mesh, child));
        ts_cell_box flagged = {{0}, {0}};
        status =
            mesh->physics->flag(mesh->physics, &part, patch->covered >> child & 1, &flagged, err);
        if (!status && flagged.low[0] < flagged.high[0])
            patch->marks |= marks_of(mesh, ts_child_box(mesh, child), flagged, &m);
    }
    return status;
}

static int flagged_levels(const ts_mesh *mesh)
{
    return mesh->depth < mesh->setup.levels ? mesh->depth : mesh->setup.levels - 1;
}

static void flag_loop(ts_graph *graph, void *context)
{
    ts_mesh *mesh = context;
    for (int l = 0; l < flagged_levels(mesh); l++)
        ts_submit_phase(graph, (ts_phase){mesh, l, "flag", flag_patch, mesh->levels[l].own,
                                          .moment = ts_present_moment(mesh, l)});
}

static int compare_keys(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

typedef struct key_set {
    const ts_mesh *mesh;
    int level;
    ts_key_list *list;
    int64_t room;
    ts_status status;
    ts_error *err;
} key_set;

static void drop_repeats(ts_key_list *list)
{
    if (list->count == 0) return;
    qsort(list->keys, (size_t)list->count, sizeof *list->keys, compare_keys);
    int64_t kept = 1;
    for (int64_t i = 1; i < list->count; i++)
        if (list->keys[i] != list->keys[kept - 1]) list->keys[kept++] = list->keys[i];
    list->count = kept;
}

static void make_room(key_set *set)
{
    ts_key_list *list = set->list;
    drop_repeats(list);
    if (2 * list->count < set->room) return;
    set->room = 2 * set->room + 4096;
    uint64_t *keys = ts_allocate(set->room, sizeof *keys, "the refined mesh", set->err);
    for (int64_t i = 0; keys && i < list->count; i++) keys[i] = list->keys[i];
    free(list->keys);
    *list = (ts_key_list){keys, keys ? list->count : 0};
    if (!keys) set->status = TS_NO_MEMORY;
}

static void add_box(key_set *set, ts_cell_box positions)
{
    for (int64_t z = positions.low[2]; z < positions.high[2]; z++) {
        for (int64_t y = positions.low[1]; y < positions.high[1]; y++) {
            for (int64_t x = positions.low[0]; x < positions.high[0]; x++) {
                int32_t at[3] = {(int32_t)x, (int32_t)y, (int32_t)z};
                if (!set->status && set->list->count == set->room) make_room(set);
                if (!set->status && ts_wrap_position(set->mesh, set->level, at))
                    set->list->keys[set->list->count++] = ts_patch_key(at);
            }
        }
    }
}

static void add_marked(key_set *set, const uint64_t *marks)
{
    const ts_level *coarser = &set->mesh->levels[set->level - 1];
    const margin m = margin_of(set->mesh, set->level - 1);
    for (int64_t p = 0; p < coarser->count; p++) {
        for (uint64_t left = marks[p]; left; left &= left - 1) {
            ts_cell_box box;
            for (int axis = 0; axis < 3; axis++) {
                const int64_t at =
                    2 * coarser->patches[p].at[axis] + (__builtin_ctzll(left) >> 2 * axis & 3) - 1;
                box.low[axis] = at - m.rings[axis];
                box.high[axis] = at + m.rings[axis] + 1;
            }
            add_box(set, box);
        }
    }
}

/* A patch needs its parent, and the parent's neighbours on its own sides. */
static void add_support(key_set *set, const ts_key_list *finer)
{
    for (int64_t i = 0; i < finer->count; i++) {
        int32_t at[3];
        ts_patch_position(finer->keys[i], at);
        ts_cell_box box = {{0}, {1, 1, 1}};
        for (int axis = 0; axis < set->mesh->setup.dimension; axis++)
            box.high[axis] = (box.low[axis] = ts_floor_divide(at[axis] - 1, 2)) + 2;
        add_box(set, box);
    }
}

static ts_status add_flagged(key_set *set)
{
    const ts_level *coarser = &set->mesh->levels[set->level - 1];
    uint64_t *marks = ts_allocate_zeroed(coarser->count, sizeof *marks, "the mesh", set->err);
    const ts_status status = ts_agree(marks ? TS_OK : TS_NO_MEMORY, set->err);
    if (marks && !status) {
        for (int64_t i = 0; i < coarser->own.count; i++)
            marks[coarser->own.patches[i]] = coarser->patches[coarser->own.patches[i]].marks;
        ts_allreduce(marks, coarser->count, TS_I64, TS_BY_SUM);
        add_marked(set, marks);
    }
    free(marks);
    return status;
}

ts_status ts_choose_patches(ts_mesh *mesh, ts_key_list wanted[TS_MOST_LEVELS], ts_error *err)
{
    const int finest = flagged_levels(mesh);
    ts_status status = finest ? ts_graph_run(mesh->graph, flag_loop, mesh, err) : TS_OK;
    for (int l = finest; !status && l >= 0; l--) {
        key_set set = {mesh, l, &wanted[l], .err = err};
        if (l == 0)
            add_box(&set, ts_box_of_size(mesh->levels[0].extent));
        else
            status = add_flagged(&set);
        if (l > 0 && l < finest) add_support(&set, &wanted[l + 1]);
        drop_repeats(&wanted[l]);
        if (!status) status = ts_agree(set.status, err);
    }
    return status;
}
