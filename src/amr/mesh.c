#include "amr/mesh.h"

#include <math.h>
#include <stdlib.h>

#include "amr/level.h"
#include "amr/phase.h"
#include "base/integers.h"
#include "base/memory.h"
#include "comm/comm.h"
#include "task/device.h"

enum { LINE = TS_ALIGNMENT / sizeof(double), MOST_PATCH_CELLS = 1 << 24 };

/* Interpolation and restriction must stay within a patch and its neighbours. */
static int64_t least_patch_size(const ts_mesh_setup *setup, bool differences)
{
    if (setup->levels == 1) return ts_ghost_layers(TS_DIFFERENCES);
    return differences ? 8 : 4;
}

static bool size_fits(const ts_mesh_setup *setup, int axis, int64_t size, bool differences)
{
    if (size < 1 || setup->cells[axis] % size) return false;
    if (setup->levels == 1 && size == setup->cells[axis]) return true;
    return size >= least_patch_size(setup, differences) && (setup->levels == 1 || size % 2 == 0);
}

int64_t ts_default_patch_size(const ts_mesh_setup *setup, int axis, bool differences)
{
    static const struct {
        double refined, uniform;
    } sizes[] = {{32, 256}, {32, 64}, {16, 16}};
    const int row = setup->dimension - 1;
    const double ideal = setup->levels > 1 ? sizes[row].refined : sizes[row].uniform;
    int64_t best = setup->cells[axis];
    for (int64_t size = 1; size < setup->cells[axis] && (double)size < 64 * ideal; size++)
        if (size_fits(setup, axis, size, differences) &&
            fabs(log((double)size / ideal)) < fabs(log((double)best / ideal)))
            best = size;
    return best;
}

static ts_status check_axis(const ts_mesh_setup *s, int axis, bool differences, ts_error *err)
{
    const char name = "xyz"[axis];
    const ts_boundary *sides = s->boundary + 2 * (ptrdiff_t)axis;
    if (!(s->low[axis] < s->high[axis]) || !isfinite(s->high[axis] - s->low[axis]))
        return TS_FAIL(err, TS_INVALID, "the domain must rise along %c, not go from %g to %g", name,
                       s->low[axis], s->high[axis]);
    if (s->cells[axis] < 1)
        return TS_FAIL(err, TS_INVALID, "there must be cells along %c, not %lld", name,
                       (long long)s->cells[axis]);
    if ((sides[0] == TS_PERIODIC) != (sides[1] == TS_PERIODIC))
        return TS_FAIL(err, TS_INVALID, "both sides along %c must be periodic, or neither", name);
    if (!size_fits(s, axis, s->patch[axis], differences))
        return TS_FAIL(err, TS_INVALID,
                       "patches of %lld cells do not fit the %lld cells along %c: their size must "
                       "divide that, and be %sat least %lld",
                       (long long)s->patch[axis], (long long)s->cells[axis], name,
                       s->levels > 1 ? "even and " : "",
                       (long long)least_patch_size(s, differences));
    if (s->cells[axis] / s->patch[axis] > TS_MOST_PATCHES_ALONG >> (s->levels - 1))
        return TS_FAIL(err, TS_INVALID, "the finest level would span more than %d patches along %c",
                       TS_MOST_PATCHES_ALONG, name);
    return TS_OK;
}

static ts_status check_setup(const ts_mesh_setup *s, bool differences, ts_error *err)
{
    if (s->dimension < 1 || s->dimension > 3)
        return TS_FAIL(err, TS_INVALID, "a mesh has 1 to 3 dimensions, not %d", s->dimension);
    if (s->levels < 1 || s->levels > TS_MOST_LEVELS)
        return TS_FAIL(err, TS_INVALID, "a mesh has 1 to %d levels, not %d", TS_MOST_LEVELS,
                       s->levels);
    double cells = 1, patch_cells = 1;
    for (int axis = 0; axis < s->dimension; axis++) {
        const ts_status status = check_axis(s, axis, differences, err);
        if (status) return status;
        cells *= (double)s->cells[axis];
        patch_cells *= (double)s->patch[axis];
    }
    if (patch_cells > MOST_PATCH_CELLS || cells / patch_cells > INT32_MAX)
        return TS_FAIL(err, TS_INVALID, "%.3g cells in patches of %.3g are too many", cells,
                       patch_cells);
    const double bytes = cells * (double)s->fields * sizeof(double) *
                         ts_slot_count(s, differences ? TS_RK_STAGES : 1);
    return ts_memory_require(bytes / ts_rank_count(), "the coarsest level", err);
}

static ts_status set_up(ts_mesh *mesh, ts_error *err)
{
    ts_mesh_setup *s = &mesh->setup;
    for (int axis = s->dimension; axis < 3; axis++) {
        s->cells[axis] = s->patch[axis] = 1;
        s->low[axis] = -0.5, s->high[axis] = 0.5;
    }
    for (int l = 0; l < s->levels; l++) {
        for (int axis = 0; axis < 3; axis++) {
            const int halvings = axis < s->dimension ? l : 0;
            mesh->levels[l].extent[axis] = s->cells[axis] / s->patch[axis] << halvings;
            mesh->levels[l].spacing[axis] =
                ldexp((s->high[axis] - s->low[axis]) / (double)s->cells[axis], -halvings);
        }
    }
    mesh->slot_size = ts_round_up(s->fields * ts_patch_cells(mesh), LINE);
    const ts_status status = ts_graph_new(&mesh->graph, err);
    if (!status) ts_graph_prefer(mesh->graph, s->device);
    if (!status && !s->device) ts_graph_avoid_devices(mesh->graph);
    return status ? status : ts_mesh_post_new(&mesh->post, err);
}

ts_status ts_mesh_new(const ts_mesh_setup *setup, const ts_physics *physics, ts_mesh **out,
                      ts_error *err)
{
    const bool differences = physics->cost[TS_DIFFERENCES] > 0;
    *out = NULL;
    ts_status status = check_setup(setup, differences, err);
    if (!status && !(*out = ts_allocate(1, sizeof **out, "the mesh", err))) status = TS_NO_MEMORY;
    if (!status) {
        **out = (ts_mesh){*setup, physics, .stages = differences ? TS_RK_STAGES : 1};
        ts_pool_init(&(*out)->blocks);
        status = set_up(*out, err);
    }
    if ((status = ts_agree(status, err))) {
        ts_mesh_free(*out);
        *out = NULL;
    }
    return status;
}

void ts_mesh_free(ts_mesh *mesh)
{
    if (!mesh) return;
    for (int l = 0; l < TS_MOST_LEVELS; l++) ts_level_release(mesh, &mesh->levels[l]);
    ts_pool_destroy(&mesh->blocks);
    ts_mesh_post_free(mesh->post);
    ts_graph_free(mesh->graph);
    free(mesh);
}

static int64_t ghost_layers(const ts_mesh *mesh, int axis)
{
    if (axis >= mesh->setup.dimension) return 0;
    return ts_ghost_layers(mesh->stages > 1 ? TS_DIFFERENCES : TS_FINITE_VOLUMES);
}

static ts_cells padded_layout(const ts_mesh *mesh)
{
    const int64_t *n = mesh->setup.patch;
    const int64_t row = ts_round_up(n[0] + 2 * ghost_layers(mesh, 0), LINE);
    const int64_t plane = row * (n[1] + 2 * ghost_layers(mesh, 1));
    /* An odd number of lines apart, the fields do not compete for the same sets of the cache. */
    const int64_t field = plane * (n[2] + 2 * ghost_layers(mesh, 2)) | LINE;
    return (ts_cells){NULL, mesh->setup.fields, {n[0], n[1], n[2]}, {1, row, plane}, field, {0}};
}

int64_t ts_mesh_padded_start(const ts_mesh *mesh)
{
    const ts_cells c = padded_layout(mesh);
    return LINE + ghost_layers(mesh, 1) * c.stride[1] + ghost_layers(mesh, 2) * c.stride[2];
}

ts_cells ts_mesh_padded(const ts_mesh *mesh, double *room)
{
    ts_cells c = padded_layout(mesh);
    if (room) c.data = room + ts_mesh_padded_start(mesh);
    return c;
}

int64_t ts_mesh_padded_size(const ts_mesh *mesh)
{
    return mesh->setup.fields * padded_layout(mesh).field_stride + 2 * (int64_t)LINE;
}

static ts_cell_box flux_box(const ts_mesh *mesh, int axis)
{
    ts_cell_box box = ts_box_of_size(mesh->setup.patch);
    box.high[axis] = TS_FLUX_PLANES;
    return box;
}

static int64_t fluxes_before(const ts_mesh *mesh, int axis)
{
    int64_t cells = 0;
    while (axis-- > 0) cells += ts_box_cells(flux_box(mesh, axis));
    return cells * mesh->setup.fields;
}

ts_cells ts_mesh_fluxes(const ts_mesh *mesh, double *fluxes, int axis)
{
    return ts_cells_in(fluxes + fluxes_before(mesh, axis), mesh->setup.fields,
                       flux_box(mesh, axis));
}

int64_t ts_mesh_flux_size(const ts_mesh *mesh)
{
    const bool corrects = mesh->setup.levels > 1 && mesh->physics->cost[TS_FINITE_VOLUMES] > 0;
    return corrects ? fluxes_before(mesh, mesh->setup.dimension) : 0;
}

double *ts_patch_fluxes(const ts_mesh *mesh, const ts_patch *patch, int64_t step)
{
    return patch->data + ts_slot_count(&mesh->setup, mesh->stages) * mesh->slot_size +
           step % 2 * ts_mesh_flux_size(mesh);
}

ts_cell_box ts_child_box(const ts_mesh *mesh, int child)
{
    ts_cell_box box = ts_box_of_size(mesh->setup.patch);
    for (int axis = 0; axis < mesh->setup.dimension; axis++)
        (child >> axis & 1 ? box.low : box.high)[axis] = mesh->setup.patch[axis] / 2;
    return box;
}

ts_status ts_patch_allocate(ts_mesh *mesh, ts_patch *patch, ts_error *err)
{
    const int64_t size =
        ts_slot_count(&mesh->setup, mesh->stages) * mesh->slot_size + 2 * ts_mesh_flux_size(mesh);
    if (!patch->data) patch->data = ts_pool_take(&mesh->blocks, (size_t)size * sizeof(double), err);
    return patch->data ? TS_OK : TS_NO_MEMORY;
}
