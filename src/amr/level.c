#include "amr/level.h"

#include <stdlib.h>

#include "amr/routes.h"

/* Each step moves half of the bits, until they lie three apart. */
enum { STEPS = 5 };
static const uint64_t SPREAD[STEPS + 1] = {0x1fffff,           0x1f00000000ffff,
                                           0x1f0000ff0000ff,   0x100f00f00f00f00f,
                                           0x10c30c30c30c30c3, 0x1249249249249249};

uint64_t ts_patch_key(const int32_t at[3])
{
    uint64_t key = 0;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t bits = (uint64_t)at[axis];
        for (int step = 0; step < STEPS; step++)
            bits = (bits | bits << (32 >> step)) & SPREAD[step + 1];
        key |= bits << axis;
    }
    return key;
}

void ts_patch_position(uint64_t key, int32_t at[3])
{
    for (int axis = 0; axis < 3; axis++) {
        uint64_t bits = key >> axis & SPREAD[STEPS];
        for (int step = STEPS - 1; step >= 0; step--)
            bits = (bits | bits >> (32 >> step)) & SPREAD[step];
        at[axis] = (int32_t)bits;
    }
}

bool ts_wrap_position(const ts_mesh *mesh, int level, int32_t at[3])
{
    for (int axis = 0; axis < 3; axis++) {
        const int64_t extent = mesh->levels[level].extent[axis];
        if (at[axis] >= 0 && at[axis] < extent) continue;
        if (axis >= mesh->setup.dimension ||
            mesh->setup.boundary[2 * (ptrdiff_t)axis] != TS_PERIODIC)
            return false;
        at[axis] = (int32_t)(at[axis] - ts_floor_divide(at[axis], extent) * extent);
    }
    return true;
}

int32_t ts_find_patch(const ts_mesh *mesh, int level, const int32_t at[3])
{
    int32_t inside[3] = {at[0], at[1], at[2]};
    if (level >= mesh->depth || !ts_wrap_position(mesh, level, inside)) return TS_NO_PATCH;
    const ts_patch *patches = mesh->levels[level].patches;
    const uint64_t key = ts_patch_key(inside);
    int64_t first = 0;
    for (int64_t count = mesh->levels[level].count; count > 1; count -= count / 2)
        first += patches[first + count / 2].key <= key ? count / 2 : 0;
    return patches[first].key == key ? (int32_t)first : TS_NO_PATCH;
}

static void position_beside(const ts_patch *patch, int direction, int32_t at[3])
{
    for (int axis = 0; axis < 3; axis++)
        at[axis] = patch->at[axis] + ts_direction_offset(direction, axis);
}

bool ts_borders_coarser(const ts_mesh *mesh, int level, const ts_patch *patch, int direction)
{
    if (patch->neighbours[direction] != TS_NO_PATCH) return false;
    int32_t at[3];
    position_beside(patch, direction, at);
    return ts_wrap_position(mesh, level, at);
}

void ts_child_position(const ts_patch *parent, int child, int32_t at[3])
{
    for (int axis = 0; axis < 3; axis++) at[axis] = 2 * parent->at[axis] + (child >> axis & 1);
}

/* Looking at the parent's bits first spares most searches. */
static int32_t child_beside(const ts_mesh *mesh, int level, const ts_patch *patch, ts_contact c)
{
    const int step = c.side ? 1 : -1;
    const bool outward = (c.child >> c.axis & 1) == c.side;
    const int32_t beside = patch->neighbours[TS_CENTRE + (outward ? step * (c.axis == 0   ? 1
                                                                            : c.axis == 1 ? 3
                                                                                          : 9)
                                                                  : 0)];
    const int child = c.child ^ 1 << c.axis;
    if (beside == TS_NO_PATCH) return TS_NO_PATCH;
    const ts_patch *parent = &mesh->levels[level].patches[beside];
    if (!(parent->covered >> child & 1)) return TS_NO_PATCH;
    int32_t at[3];
    ts_child_position(parent, child, at);
    return ts_find_patch(mesh, level + 1, at);
}

int ts_find_contacts(const ts_mesh *mesh, int level, const ts_patch *patch, ts_contact *out)
{
    const int dimension = mesh->setup.dimension;
    int count = 0;
    for (int child = 0; patch->scheme == TS_FINITE_VOLUMES && child < 1 << dimension; child++) {
        for (int face = 0; !(patch->covered >> child & 1) && face < 2 * dimension; face++) {
            ts_contact c = {child, face / 2, face % 2, 0};
            c.fine = child_beside(mesh, level, patch, c);
            if (c.fine != TS_NO_PATCH &&
                mesh->levels[level + 1].patches[c.fine].scheme == TS_FINITE_VOLUMES)
                out[count++] = c;
        }
    }
    return count;
}

/* The cells that a patch's ghosts are interpolated from must all be there. */
static bool is_nested(const ts_mesh *mesh, int level, const ts_patch *patch)
{
    if (patch->parent == TS_NO_PATCH) return false;
    const ts_patch *parent = &mesh->levels[level - 1].patches[patch->parent];
    for (int corner = 1; corner < 1 << mesh->setup.dimension; corner++) {
        int out[3];
        for (int axis = 0; axis < 3; axis++)
            out[axis] = (corner >> axis & 1) * (patch->at[axis] % 2 ? 1 : -1);
        if (ts_borders_coarser(mesh, level - 1, parent, ts_direction(out[0], out[1], out[2])))
            return false;
    }
    return true;
}

static bool link_patch(const ts_mesh *mesh, int level, ts_patch *patch)
{
    for (int direction = 0; direction < TS_NEIGHBOURS; direction++) {
        int32_t at[3];
        position_beside(patch, direction, at);
        patch->neighbours[direction] = ts_find_patch(mesh, level, at);
    }
    patch->covered = 0;
    if (patch->neighbours[TS_CENTRE] != patch - mesh->levels[level].patches) return false;
    if (level == 0) return true;
    const int32_t *at = patch->at;
    patch->parent =
        ts_find_patch(mesh, level - 1, (const int32_t[]){at[0] / 2, at[1] / 2, at[2] / 2});
    if (!is_nested(mesh, level, patch)) return false;
    mesh->levels[level - 1].patches[patch->parent].covered |= 1 << (patch->key & 7);
    return true;
}

ts_status ts_link_levels(ts_mesh *mesh, ts_error *err)
{
    bool whole = mesh->levels[0].count == ts_box_cells(ts_box_of_size(mesh->levels[0].extent));
    for (int l = 0; l < mesh->depth; l++)
        for (int64_t p = 0; whole && p < mesh->levels[l].count; p++)
            whole = link_patch(mesh, l, &mesh->levels[l].patches[p]);
    return whole ? TS_OK : TS_FAIL(err, TS_INVALID, "the patches do not form a nested tree");
}

void ts_level_release(ts_mesh *mesh, ts_level *level)
{
    for (int64_t p = 0; p < level->count; p++) ts_pool_give(&mesh->blocks, level->patches[p].data);
    free(level->patches);
    free(level->own.patches);
    ts_routes_release(&level->halo);
    ts_routes_release(&level->upward);
    level->patches = NULL;
    level->count = 0;
    level->own = level->stepped = level->corrected = (ts_work){0};
}
