/* Building the tree: at the start, from a checkpoint, and as the solution moves. */
#include "amr/regrid.h"

#include <math.h>
#include <stdlib.h>

#include "amr/between_levels.h"
#include "amr/phase.h"
#include "amr/plan.h"
#include "amr/routes.h"
#include "base/memory.h"
#include "comm/comm.h"

/* How the patches that are new get their values; NULL leaves that to the caller. */
typedef struct change {
    ts_mesh *mesh;
    ts_patch_action *fill;
    ts_routes moves[TS_MOST_LEVELS], sources[TS_MOST_LEVELS];
    int reader; /* the owner of the patch whose sources are being listed */
} change;

static ts_status choose_scheme(const ts_mesh *mesh, int level, ts_patch *patch, ts_error *err)
{
    const ts_physics *physics = mesh->physics;
    patch->scheme = mesh->stages > 1 ? TS_DIFFERENCES : TS_FINITE_VOLUMES;
    if (!physics->scheme) return TS_OK;
    double centre[3];
    for (int axis = 0; axis < 3; axis++)
        centre[axis] = mesh->setup.low[axis] + (patch->at[axis] + 0.5) *
                                                   (double)mesh->setup.patch[axis] *
                                                   mesh->levels[level].spacing[axis];
    return physics->scheme(physics, centre, &patch->scheme, err);
}

static ts_status replace_level(ts_mesh *mesh, int l, const ts_key_list *wanted, ts_error *err)
{
    ts_level *level = &mesh->levels[l];
    ts_patch *patches = ts_allocate_zeroed(wanted->count, sizeof *patches, "the mesh", err);
    if (!patches) return TS_NO_MEMORY;
    ts_status status = TS_OK;
    for (int64_t p = 0, old = 0; p < wanted->count; p++) {
        ts_patch *patch = &patches[p];
        *patch = (ts_patch){.key = wanted->keys[p], .old_owner = -1};
        ts_patch_position(patch->key, patch->at);
        while (old < level->count && level->patches[old].key < patch->key) old++;
        if (old < level->count && level->patches[old].key == patch->key) {
            patch->old_owner = level->patches[old].owner;
            patch->scheme = level->patches[old].scheme;
            patch->data = level->patches[old].data;
            level->patches[old].data = NULL;
        } else if (!status) {
            status = choose_scheme(mesh, l, patch, err);
        }
    }
    ts_level_release(mesh, level);
    level->patches = patches;
    level->count = wanted->count;
    return status;
}

static ts_status fill_from_parent(const ts_phase *phase, ts_patch *patch, double *room,
                                  ts_error *err)
{
    return patch->old_owner < 0 ? ts_fill_from_parent(phase->mesh, phase->level, patch, room, err)
                                : TS_OK;
}

static ts_placed_cells present_values(const ts_phase *phase, const ts_patch *patch)
{
    const ts_mesh *mesh = phase->mesh;
    return ts_place_cells(mesh, phase->level,
                          ts_patch_values(mesh, patch, mesh->levels[phase->level].slot),
                          mesh->time);
}

static ts_status fill_initially(const ts_phase *phase, ts_patch *patch, double *room, ts_error *err)
{
    (void)room;
    const ts_physics *physics = phase->mesh->physics;
    const ts_placed_cells values = present_values(phase, patch);
    return patch->old_owner < 0 ? physics->initial(physics, &values, err) : TS_OK;
}

static void add_source(void *context, int level, int32_t patch, ts_cell_box box)
{
    change *c = context;
    ts_routes_add(&c->sources[level], c->mesh->levels[level].patches[patch].owner, c->reader,
                  (ts_consignment){.patch = patch, .box = box});
}

static ts_status plan_change(change *c, ts_error *err)
{
    ts_mesh *mesh = c->mesh;
    for (int l = 0; l < mesh->depth; l++) {
        c->moves[l] = c->sources[l] = (ts_routes){.mesh = mesh, .level = l};
        for (int32_t p = 0; ts_rank_count() > 1 && p < mesh->levels[l].count; p++) {
            const ts_patch *patch = &mesh->levels[l].patches[p];
            c->reader = patch->owner;
            if (patch->old_owner >= 0)
                ts_routes_add(
                    &c->moves[l], patch->old_owner, patch->owner,
                    (ts_consignment){.patch = p, .box = ts_box_of_size(mesh->setup.patch)});
            else if (c->fill == fill_from_parent)
                ts_visit_fill_sources(mesh, l, patch, add_source, c);
        }
    }
    ts_status status = TS_OK;
    for (int l = 0; !status && l < mesh->depth; l++)
        if (!(status = ts_routes_settle(&c->moves[l], err)))
            status = ts_routes_settle(&c->sources[l], err);
    return status;
}

/* Any patch may be a source here, or wait for one. */
static ts_phase whole_level(ts_mesh *mesh, int l, const char *kind, ts_patch_action *action)
{
    const ts_level *level = &mesh->levels[l];
    const ts_work work = {level->own.patches, level->own.count, level->own.count};
    return (ts_phase){mesh,
                      l,
                      kind,
                      action,
                      action ? work : (ts_work){0},
                      .written = level->slot,
                      .routes = {&level->halo}};
}

static void change_loop(ts_graph *graph, void *context)
{
    const change *c = context;
    for (int l = 0; l < c->mesh->depth; l++) {
        ts_phase phase = whole_level(c->mesh, l, "move", NULL);
        phase.routes[0] = &c->moves[l];
        ts_submit_phase(graph, phase);
        phase = whole_level(c->mesh, l, "fill", c->fill);
        phase.routes[1] = &c->sources[l];
        ts_submit_phase(graph, phase);
    }
}

static ts_status require_room(const ts_mesh *mesh, const ts_key_list *wanted, ts_error *err)
{
    enum { UNCHECKED_BYTES = 16 << 20 };
    double added = 0;
    for (int l = 0; l < TS_MOST_LEVELS; l++)
        added += (double)(wanted[l].count - mesh->levels[l].count);
    const double bytes = added *
                         (double)(mesh->setup.fields * ts_slot_count(&mesh->setup, mesh->stages) *
                                  ts_patch_cells(mesh)) *
                         sizeof(double) / ts_rank_count();
    return bytes > UNCHECKED_BYTES ? ts_memory_require(bytes, "the refined mesh", err) : TS_OK;
}

static ts_status lay_out(change *c, const ts_key_list *wanted, ts_error *err)
{
    ts_mesh *mesh = c->mesh;
    ts_status status = ts_agree(require_room(mesh, wanted, err), err);
    if (status) return status;
    mesh->broken = true;
    mesh->depth = 0;
    while (mesh->depth < mesh->setup.levels && wanted[mesh->depth].count) mesh->depth++;
    for (int l = mesh->depth; l < TS_MOST_LEVELS; l++) ts_level_release(mesh, &mesh->levels[l]);
    for (int l = 0; !status && l < mesh->depth; l++)
        status = replace_level(mesh, l, &wanted[l], err);
    if (!status) status = ts_link_levels(mesh, err);
    if (!status) ts_partition(mesh);
    if (!status) status = ts_plan_levels(mesh, err);
    if (!status) status = plan_change(c, err);
    return ts_agree(status, err);
}

static ts_status carry_out(change *c, ts_status status, ts_error *err)
{
    if (!status) status = ts_graph_run(c->mesh->graph, change_loop, c, err);
    for (int l = 0; l < TS_MOST_LEVELS; l++) {
        ts_routes_release(&c->moves[l]);
        ts_routes_release(&c->sources[l]);
    }
    if (status) return status;
    ts_drop_unwanted(c->mesh);
    c->mesh->broken = false;
    return TS_OK;
}

static bool has_patches(const ts_mesh *mesh, const ts_key_list *wanted)
{
    for (int l = 0; l < TS_MOST_LEVELS; l++) {
        if (wanted[l].count != mesh->levels[l].count) return false;
        for (int64_t p = 0; p < wanted[l].count; p++)
            if (wanted[l].keys[p] != mesh->levels[l].patches[p].key) return false;
    }
    return true;
}

static ts_status adapt(ts_mesh *mesh, ts_patch_action *fill, ts_error *err)
{
    ts_key_list wanted[TS_MOST_LEVELS] = {{0}};
    ts_status status = ts_choose_patches(mesh, wanted, err);
    if (!status && !has_patches(mesh, wanted)) {
        change c = {mesh, .fill = fill};
        status = carry_out(&c, lay_out(&c, wanted, err), err);
    }
    for (int l = 0; l < TS_MOST_LEVELS; l++) free(wanted[l].keys);
    return status;
}

ts_status ts_regrid(ts_mesh *mesh, ts_error *err)
{
    return adapt(mesh, fill_from_parent, err);
}

static ts_status settle_patch(const ts_phase *phase, ts_patch *patch, double *room, ts_error *err)
{
    const ts_mesh *mesh = phase->mesh;
    if (patch->covered)
        ts_restrict_children(mesh, phase->level, patch, phase->written,
                             mesh->levels[phase->level + 1].slot, room);
    const ts_placed_cells values = present_values(phase, patch);
    return mesh->physics->rate(mesh->physics, &values, patch->scheme, &patch->rate, err);
}

static void settle_loop(ts_graph *graph, void *context)
{
    ts_mesh *mesh = context;
    for (int l = mesh->depth - 1; l >= 0; l--) {
        ts_phase phase = whole_level(mesh, l, "restrict", settle_patch);
        phase.routes[1] = &mesh->levels[l].upward;
        ts_submit_phase(graph, phase);
    }
}

double ts_largest_rate(const ts_mesh *mesh)
{
    double rate = 0;
    for (int l = 0; l < mesh->depth; l++) {
        const ts_level *level = &mesh->levels[l];
        for (int64_t i = 0; i < level->stepped.count; i++)
            rate = fmax(rate, ldexp(level->patches[level->stepped.patches[i]].rate, -l));
    }
    ts_allreduce(&rate, 1, TS_F64, TS_BY_MAX);
    return rate;
}

/* A round adds a level, or the patches that a new level's own values ask for. */
ts_status ts_mesh_start(ts_mesh *mesh, ts_error *err)
{
    ts_status status = TS_OK;
    for (int round = 0; !status && round <= mesh->setup.levels; round++)
        status = adapt(mesh, fill_initially, err);
    if (!status) status = ts_graph_run(mesh->graph, settle_loop, mesh, err);
    if (!status) mesh->rate = ts_largest_rate(mesh);
    return status;
}

ts_status ts_mesh_restore(ts_mesh *mesh, const ts_key_list levels[TS_MOST_LEVELS],
                          ts_patch_reader *read, void *context, ts_error *err)
{
    change c = {.mesh = mesh};
    ts_status status = lay_out(&c, levels, err);
    if (status) return carry_out(&c, status, err);
    for (int l = 0; l < mesh->depth; l++) {
        const ts_level *level = &mesh->levels[l];
        for (int64_t i = 0; !status && i < level->own.count; i++) {
            const ts_cells values =
                ts_patch_values(mesh, &level->patches[level->own.patches[i]], level->slot);
            status = read(context, l, level->own.patches[i], &values, err);
        }
    }
    return carry_out(&c, ts_agree(status, err), err);
}
