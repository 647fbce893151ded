#include "amr/quantity.h"

#include "amr/gather.h"
#include "base/memory.h"

double *ts_new_quantity_room(const ts_mesh *mesh, ts_error *err)
{
    const int64_t scratch = (int64_t)(mesh->physics->scratch_bytes / sizeof(double));
    return ts_allocate(TS_ROOM_PATCHES * ts_mesh_padded_size(mesh) + scratch, sizeof(double),
                       "the mesh's output", err);
}

/* Outflow repeats the last cell, a kink that derivatives would show. */
static void continue_smoothly(const ts_mesh *mesh, const ts_placed_cells *in)
{
    enum { LAYERS = 2, POINTS = 4 };
    const ts_mesh_setup *s = &mesh->setup;
    for (int side = 0; side < 2 * s->dimension; side++) {
        const int axis = side / 2, upper = side % 2;
        const int64_t cells = s->cells[axis] << in->level, count = s->patch[axis];
        if (s->boundary[side] != TS_OUTFLOW || cells < POINTS ||
            in->cells.first[axis] != upper * (cells - count))
            continue;
        const int64_t inward = (upper ? -1 : 1) * in->cells.stride[axis];
        const ts_blend cubic = {
            POINTS, {inward, 2 * inward, 3 * inward, 4 * inward}, {4, -6, 4, -1}};
        for (int n = 0; n < LAYERS; n++) {
            ts_cell_box box = ts_box_grown(ts_box_of_size(s->patch), s->dimension, LAYERS);
            box.high[axis] = (box.low[axis] = upper ? count + n : -1 - n) + 1;
            const ts_cells layer = ts_cells_part(in->cells, box);
            ts_cells_blend(&layer, &layer, &cubic);
        }
    }
}

ts_status ts_patch_quantity(const ts_mesh *mesh, int level, const ts_patch *patch, int quantity,
                            int64_t ghosts, double *room, ts_cells *out, ts_error *err)
{
    const ts_physics *physics = mesh->physics;
    const ts_moment now = ts_present_moment(mesh, level);
    const bool diagnostic = ts_is_diagnostic(mesh, quantity);
    ts_placed_cells in =
        ts_place_cells(mesh, level, ts_patch_values(mesh, patch, now.slot), mesh->time);
    if (ghosts || diagnostic) {
        const ts_status status = ts_gather(mesh, level, patch, &now, room, &in, err);
        if (status) return status;
    }
    const ts_cell_box own = ts_box_of_size(mesh->setup.patch);
    const ts_cell_box all = ts_box_grown(own, mesh->setup.dimension, ghosts);
    double *values = room + ts_mesh_padded_size(mesh);
    *out = ts_cells_in(values, 1, all);
    out->data = ts_cell(out, 0, -all.low[0], -all.low[1], -all.low[2]);
    for (int axis = 0; axis < 3; axis++)
        out->count[axis] = own.high[axis], out->first[axis] = in.cells.first[axis];
    if (diagnostic) continue_smoothly(mesh, &in);
    if (diagnostic)
        return physics->diagnose(physics, &in, values,
                                 room + TS_ROOM_PATCHES * ts_mesh_padded_size(mesh), err);
    in.cells = ts_cells_part(in.cells, all);
    return physics->evaluate(physics, &in, quantity, values, err);
}
