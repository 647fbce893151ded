#include "amr/plan.h"

#include "amr/gather.h"
#include "amr/routes.h"
#include "base/memory.h"
#include "comm/comm.h"

static const double COST_AT_REST = 0.1; /* of a step, for its restriction */

/* The children of the patch in that direction that touch this one. */
static int facing_children(const ts_mesh *mesh, int direction)
{
    static const int upper_half[] = {0xaa, 0xcc, 0xf0};
    int children = (1 << (1 << mesh->setup.dimension)) - 1;
    for (int axis = 0; axis < 3; axis++) {
        const int offset = ts_direction_offset(direction, axis);
        if (offset) children &= offset < 0 ? upper_half[axis] : ~upper_half[axis];
    }
    return children;
}

/* A stage of RK4 needs its neighbours' stages, so with differences every patch is stepped. */
static bool may_rest(const ts_mesh *mesh, const ts_level *level, const ts_patch *patch)
{
    bool rests = mesh->stages == 1;
    for (int direction = 0; rests && direction < TS_NEIGHBOURS; direction++) {
        const int32_t beside = patch->neighbours[direction];
        rests = beside == TS_NO_PATCH ||
                !(facing_children(mesh, direction) & ~level->patches[beside].covered);
    }
    return rests;
}

static double cost_of(const ts_mesh *mesh, const ts_patch *patch)
{
    return mesh->physics->cost[patch->scheme] * (patch->resting ? COST_AT_REST : 1);
}

void ts_partition(ts_mesh *mesh)
{
    for (ts_level *level = mesh->levels; level < mesh->levels + mesh->depth; level++) {
        double total = 0, before = 0;
        for (ts_patch *patch = level->patches; patch < level->patches + level->count; patch++) {
            patch->resting = may_rest(mesh, level, patch);
            total += cost_of(mesh, patch);
        }
        for (ts_patch *patch = level->patches; patch < level->patches + level->count; patch++) {
            patch->owner = (int)((before + cost_of(mesh, patch) / 2) / total * ts_rank_count());
            before += cost_of(mesh, patch);
        }
    }
}

/* Both ends of a route are skeleton: one must be done early, and the other waits for it. */
static void add_route(ts_routes *routes, ts_patch *reader, ts_consignment what)
{
    ts_patch *source = &routes->mesh->levels[routes->level].patches[what.patch];
    if (!ts_routes_add(routes, source->owner, reader->owner, what)) return;
    source->skeleton = reader->skeleton = true;
    source->wanted_here = true;
}

typedef struct reading {
    ts_mesh *mesh;
    ts_patch *reader;
} reading;

static void add_halo(void *context, int level, int32_t patch, ts_cell_box box)
{
    const reading *r = context;
    add_route(&r->mesh->levels[level].halo, r->reader,
              (ts_consignment){.patch = patch, .box = box});
}

static bool borders_on_another_kind(const ts_mesh *mesh, int l, const ts_patch *patch)
{
    for (int direction = 0; direction < TS_NEIGHBOURS; direction++) {
        const int32_t beside = patch->neighbours[direction];
        if (beside == TS_NO_PATCH ? ts_borders_coarser(mesh, l, patch, direction)
                                  : mesh->levels[l].patches[beside].scheme != patch->scheme)
            return true;
    }
    return false;
}

static void plan_patch(ts_mesh *mesh, int l, int32_t index)
{
    ts_level *level = &mesh->levels[l];
    ts_patch *patch = &level->patches[index];
    ts_contact contacts[TS_MOST_CONTACTS];
    for (int i = ts_find_contacts(mesh, l, patch, contacts) - 1; i >= 0; i--) {
        patch->keeps_fluxes = level[1].patches[contacts[i].fine].keeps_fluxes = true;
        add_route(&level[1].upward, patch,
                  (ts_consignment){.patch = contacts[i].fine, .fluxes = true});
    }
    patch->wanted_here |= patch->owner == ts_rank();
    patch->skeleton |= patch->keeps_fluxes || borders_on_another_kind(mesh, l, patch);
    const int children = 1 << mesh->setup.dimension;
    level->leaf_cells +=
        ts_patch_cells(mesh) * (children - __builtin_popcount(patch->covered)) / children;
    if (ts_rank_count() == 1) return;
    ts_visit_ghost_sources(mesh, l, patch, add_halo, &(reading){mesh, patch});
    if (l > 0)
        add_route(&level->upward, &level[-1].patches[patch->parent],
                  (ts_consignment){.patch = index, .box = ts_box_of_size(mesh->setup.patch)});
}

typedef bool patch_test(const ts_patch *patch);

static bool any_patch(const ts_patch *patch)
{
    return patch != NULL;
}

static bool is_stepped(const ts_patch *patch)
{
    return !patch->resting;
}

static bool may_need_correction(const ts_patch *patch)
{
    return patch->covered || patch->keeps_fluxes;
}

/* Patches of one scheme are kept together, so that they can be fused. */
static ts_work list_work(const ts_level *level, int32_t *room, patch_test *takes_part)
{
    ts_work work = {room, 0, 0};
    for (int group = 0; group < 2 * TS_SCHEMES; group++) {
        if (group == TS_SCHEMES) work.skeleton = work.count;
        for (int32_t p = 0; p < level->count; p++) {
            const ts_patch *patch = &level->patches[p];
            if (patch->owner == ts_rank() && takes_part(patch) &&
                (int)patch->scheme + (patch->skeleton ? 0 : TS_SCHEMES) == group)
                room[work.count++] = p;
        }
    }
    return work;
}

static ts_status settle_level(ts_mesh *mesh, ts_level *level, ts_error *err)
{
    int32_t *room = ts_allocate(3 * level->count, sizeof *room, "the mesh", err);
    if (!room) return TS_NO_MEMORY;
    level->own = list_work(level, room, any_patch);
    level->stepped = list_work(level, room + level->count, is_stepped);
    level->corrected = list_work(level, room + 2 * level->count, may_need_correction);
    ts_status status = ts_routes_settle(&level->halo, err);
    if (!status) status = ts_routes_settle(&level->upward, err);
    for (int64_t i = 0; !status && i < level->own.count; i++)
        status = ts_patch_allocate(mesh, &level->patches[level->own.patches[i]], err);
    return status;
}

ts_status ts_plan_levels(ts_mesh *mesh, ts_error *err)
{
    for (int l = 0; l < mesh->depth; l++) {
        mesh->levels[l].halo = mesh->levels[l].upward = (ts_routes){.mesh = mesh, .level = l};
        mesh->levels[l].leaf_cells = 0;
    }
    for (int l = 0; l < mesh->depth; l++)
        for (int32_t p = 0; p < mesh->levels[l].count; p++) plan_patch(mesh, l, p);
    ts_status status = TS_OK;
    for (int l = 0; !status && l < mesh->depth; l++)
        status = settle_level(mesh, &mesh->levels[l], err);
    return status;
}

void ts_drop_unwanted(ts_mesh *mesh)
{
    for (ts_level *level = mesh->levels; level < mesh->levels + mesh->depth; level++) {
        for (ts_patch *patch = level->patches; patch < level->patches + level->count; patch++) {
            if (patch->wanted_here) continue;
            ts_pool_give(&mesh->blocks, patch->data);
            patch->data = NULL;
        }
    }
}
