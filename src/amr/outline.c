#include "amr/outline.h"

#include <math.h>

#include "amr/level.h"

static bool is_shown(const ts_mesh *mesh, const ts_outline *o, const ts_patch *patch)
{
    for (int axis = 0; axis < 3 && axis < mesh->setup.dimension; axis++) {
        const int64_t size = mesh->setup.patch[axis];
        if (patch->at[axis] * size >= o->box.high[axis] ||
            (patch->at[axis] + 1) * size <= o->box.low[axis])
            return false;
    }
    return true;
}

static double face(const ts_mesh *mesh, int level, const ts_patch *patch, int axis, int side)
{
    return mesh->setup.low[axis] + (double)((patch->at[axis] + side) * mesh->setup.patch[axis]) *
                                       mesh->levels[level].spacing[axis];
}

/* An edge between two patches is the upper one's. The domain's own are left to the frame. */
static bool is_drawn(const ts_mesh *mesh, const ts_outline *o, const ts_patch *patch, int axis,
                     int side)
{
    if (patch->at[axis] == side * (mesh->levels[o->level].extent[axis] - 1)) return false;
    int step[3] = {0};
    step[axis] = 2 * side - 1;
    return patch->neighbours[ts_direction(step[0], step[1], step[2])] == TS_NO_PATCH ||
           (!o->border_only && !side);
}

int64_t ts_mesh_outline(const ts_mesh *mesh, const ts_outline *outline, double *x, double *y)
{
    const int l = outline->level, axes[2] = {outline->across, outline->up};
    double *const out[2] = {x, y};
    const ts_level *level = &mesh->levels[l];
    int64_t count = 0;
    for (const ts_patch *patch = level->patches; patch < level->patches + level->count; patch++) {
        for (int edge = is_shown(mesh, outline, patch) ? 0 : 4; edge < 4; edge++) {
            const int normal = edge / 2, side = edge % 2;
            if (!is_drawn(mesh, outline, patch, axes[normal], side)) continue;
            for (int a = 0; x && y && a < 2; a++) {
                for (int end = 0; end < 2; end++)
                    out[a][count + end] = face(mesh, l, patch, axes[a], a == normal ? side : end);
                out[a][count + 2] = NAN;
            }
            count += 3;
        }
    }
    return count;
}
