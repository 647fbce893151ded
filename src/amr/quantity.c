#include "amr/quantity.h"

#include "amr/gather.h"
#include "base/memory.h"

double *ts_new_quantity_room(const ts_mesh *mesh, ts_error *err)
{
    const int64_t scratch = (int64_t)(mesh->physics->scratch_bytes / sizeof(double));
    return ts_allocate(TS_ROOM_PATCHES * ts_mesh_padded_size(mesh) + scratch, sizeof(double),
                       "the mesh's output", err);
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
    if (diagnostic)
        return physics->diagnose(physics, &in, values,
                                 room + TS_ROOM_PATCHES * ts_mesh_padded_size(mesh), err);
    in.cells = ts_cells_part(in.cells, all);
    return physics->evaluate(physics, &in, quantity, values, err);
}
