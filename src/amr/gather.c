#include "amr/gather.h"

#include "amr/between_levels.h"

/* A box that is cut along the borders of patches. Indices count from the domain's corner. */
typedef struct piece {
    ts_cell_box whole, box, in_patch;
    int64_t at[3];
    int direction;
} piece;

static piece pieces_of(const ts_mesh *mesh, ts_cell_box whole)
{
    piece p = {.whole = whole};
    for (int axis = 0; axis < 3; axis++)
        p.at[axis] = ts_floor_divide(whole.low[axis], mesh->setup.patch[axis]) - (axis == 0);
    return p;
}

/* A box passes a neighbour only along an axis with one patch, which is its own neighbour. */
static bool next_piece(const ts_mesh *mesh, const ts_patch *around, piece *p)
{
    const int64_t *n = mesh->setup.patch;
    for (int axis = 0; ++p->at[axis] * n[axis] >= p->whole.high[axis]; axis++) {
        if (axis == 2) return false;
        p->at[axis] = ts_floor_divide(p->whole.low[axis], n[axis]);
    }
    int offset[3];
    for (int axis = 0; axis < 3; axis++) {
        const int64_t start = p->at[axis] * n[axis], end = start + n[axis];
        p->box.low[axis] = p->whole.low[axis] > start ? p->whole.low[axis] : start;
        p->box.high[axis] = p->whole.high[axis] < end ? p->whole.high[axis] : end;
        p->in_patch.low[axis] = p->box.low[axis] - start;
        p->in_patch.high[axis] = p->box.high[axis] - start;
        offset[axis] = (p->at[axis] > around->at[axis]) - (p->at[axis] < around->at[axis]);
    }
    p->direction = ts_direction(offset[0], offset[1], offset[2]);
    return true;
}

static ts_cell_box box_of(const ts_mesh *mesh, const ts_patch *patch, int64_t ghosts)
{
    ts_cell_box box;
    for (int axis = 0; axis < 3; axis++)
        box.high[axis] =
            (box.low[axis] = patch->at[axis] * mesh->setup.patch[axis]) + mesh->setup.patch[axis];
    return ts_box_grown(box, mesh->setup.dimension, ghosts);
}

static inline __attribute__((always_inline)) ts_cells part_at(const ts_cells *c, ts_cell_box box)
{
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; axis++)
        box.low[axis] -= c->first[axis], box.high[axis] -= c->first[axis];
    return ts_cells_part(*c, box);
}

static void mirror_layer(const ts_mesh *mesh, const ts_cells *c, ts_cell_box ghosts, int side,
                         int64_t inside)
{
    const int axis = side / 2;
    ts_cell_box source = ghosts;
    source.high[axis] = (source.low[axis] = inside) + 1;
    ts_cells to = part_at(c, ghosts), from = part_at(c, source);
    ts_cells_copy(&to, &from);
    if (mesh->setup.boundary[side] != TS_REFLECT || !mesh->setup.odd_axes) return;
    to.fields = 1;
    for (int64_t field = 0; field < c->fields; field++, to.data += to.field_stride)
        if (mesh->setup.odd_axes[field] >> axis & 1)
            ts_cells_blend(&to, &to, &(ts_blend){1, {0}, {-1}});
}

static ts_status fill_side(const ts_mesh *mesh, ts_placed_cells c, ts_cell_box ghosts, int side,
                           int64_t cells, ts_error *err)
{
    const int axis = side / 2;
    const ts_boundary boundary = mesh->setup.boundary[side];
    for (int64_t index = ghosts.low[axis]; index < ghosts.high[axis]; index++) {
        const int64_t beyond = side % 2 ? index - cells : -1 - index;
        const int64_t depth = boundary == TS_OUTFLOW ? 0 : beyond < cells ? beyond : cells - 1;
        ts_cell_box one = ghosts;
        one.high[axis] = (one.low[axis] = index) + 1;
        mirror_layer(mesh, &c.cells, one, side, side % 2 ? cells - 1 - depth : depth);
    }
    if (boundary != TS_BY_PHYSICS) return TS_OK;
    c.cells = part_at(&c.cells, ghosts);
    return mesh->physics->boundary(mesh->physics, &c, side, err);
}

/* Axis by axis, so that edges and corners come from the sides that are filled already. */
static ts_status fill_outside(const ts_mesh *mesh, const ts_placed_cells *c, ts_cell_box whole,
                              ts_error *err)
{
    const ts_mesh_setup *s = &mesh->setup;
    ts_cell_box filled = whole;
    for (int axis = 0; axis < s->dimension; axis++) {
        if (s->boundary[2 * (ptrdiff_t)axis] == TS_PERIODIC) continue;
        if (filled.low[axis] < 0) filled.low[axis] = 0;
        if (filled.high[axis] > s->cells[axis] << c->level)
            filled.high[axis] = s->cells[axis] << c->level;
    }
    ts_status status = TS_OK;
    for (int side = 0; !status && side < 2 * s->dimension; side++) {
        const int axis = side / 2;
        int64_t *end = side % 2 ? &filled.high[axis] : &filled.low[axis];
        const int64_t limit = side % 2 ? whole.high[axis] : whole.low[axis];
        if (*end == limit) continue;
        ts_cell_box ghosts = filled;
        ghosts.low[axis] = side % 2 ? *end : limit;
        ghosts.high[axis] = side % 2 ? limit : *end;
        *end = limit;
        status = fill_side(mesh, *c, ghosts, side, s->cells[axis] << c->level, err);
    }
    return status;
}

static void blend(const ts_mesh *mesh, const ts_cells *to, const ts_patch *patch, ts_cell_box box,
                  const double *weights)
{
    const ts_cells from = ts_cells_part(ts_patch_values(mesh, patch, 0), box);
    ts_blend slots = {0};
    for (int slot = 0; slot < TS_MOST_SLOTS; slot++) {
        if (weights[slot] == 0) continue;
        slots.offsets[slots.count] = slot * mesh->slot_size;
        slots.weights[slots.count++] = weights[slot];
    }
    ts_cells_blend(to, &from, &slots);
}

static ts_status interpolate(const ts_mesh *mesh, int level, const ts_patch *patch,
                             const ts_moment *moment, const ts_cells *target, ts_cell_box box,
                             double *room, ts_error *err)
{
    const ts_patch *coarser = mesh->levels[level - 1].patches, *parent = &coarser[patch->parent];
    const ts_cell_box support = ts_coarse_support(mesh, patch->scheme, box);
    const int64_t size = ts_mesh_padded_size(mesh);
    const ts_placed_cells coarse = ts_place_cells(
        mesh, level - 1, ts_cells_in(room + size, target->fields, support), moment->time);
    for (piece p = pieces_of(mesh, support); next_piece(mesh, parent, &p);) {
        const int32_t source = parent->neighbours[p.direction];
        const ts_cells to = part_at(&coarse.cells, p.box);
        if (source != TS_NO_PATCH) blend(mesh, &to, &coarser[source], p.in_patch, moment->coarse);
    }
    const ts_status status = fill_outside(mesh, &coarse, support, err);
    const ts_cells fine = part_at(target, box);
    if (!status) ts_prolong(mesh, patch->scheme, &fine, &coarse.cells, room + 2 * size);
    return status;
}

/* Takes from a set of directions the first, and as many as make one box with it. The coarse cells
 * that they read overlap widely. */
static ts_cell_box take_joined(uint32_t *directions, const ts_cell_box boxes[TS_NEIGHBOURS])
{
    const int first = __builtin_ctz(*directions);
    uint32_t taken = 1U << first;
    ts_cell_box box = boxes[first];
    for (int axis = 0, apart = 1; axis < 3; axis++, apart *= 3) {
        uint32_t next = taken << apart;
        for (int n = 1; ts_direction_offset(first, axis) + n <= 1 && (*directions & next) == next;
             n++, next <<= apart) {
            taken |= next;
            box.high[axis] = boxes[first + n * apart].high[axis];
        }
    }
    *directions &= ~taken;
    return box;
}

ts_moment ts_present_moment(const ts_mesh *mesh, int level)
{
    ts_moment now = {mesh->levels[level].slot, mesh->time, {0}};
    if (level > 0) now.coarse[mesh->levels[level - 1].slot] = 1;
    return now;
}

ts_status ts_gather(const ts_mesh *mesh, int level, const ts_patch *patch, const ts_moment *moment,
                    double *room, ts_placed_cells *out, ts_error *err)
{
    *out = ts_place_cells(mesh, level, ts_mesh_padded(mesh, room), moment->time);
    for (int axis = 0; axis < 3; axis++)
        out->cells.first[axis] = patch->at[axis] * mesh->setup.patch[axis];
    const ts_cell_box whole = box_of(mesh, patch, ts_ghost_layers(patch->scheme));
    ts_cell_box boxes[TS_NEIGHBOURS];
    uint32_t coarse = 0;
    for (piece p = pieces_of(mesh, whole); next_piece(mesh, patch, &p);) {
        const int32_t source = patch->neighbours[p.direction];
        if (source != TS_NO_PATCH) {
            const ts_cells to = part_at(&out->cells, p.box);
            const ts_cells from = ts_cells_part(
                ts_patch_values(mesh, &mesh->levels[level].patches[source], moment->slot),
                p.in_patch);
            ts_cells_copy(&to, &from);
        } else if (level > 0 && ts_borders_coarser(mesh, level, patch, p.direction)) {
            coarse |= 1U << p.direction;
            boxes[p.direction] = p.box;
        }
    }
    ts_status status = TS_OK;
    while (!status && coarse)
        status = interpolate(mesh, level, patch, moment, &out->cells, take_joined(&coarse, boxes),
                             room, err);
    return status ? status : fill_outside(mesh, out, whole, err);
}

ts_status ts_fill_from_parent(const ts_mesh *mesh, int level, const ts_patch *patch, double *room,
                              ts_error *err)
{
    const ts_moment now = ts_present_moment(mesh, level);
    const ts_cells values = ts_patch_values(mesh, patch, now.slot);
    return interpolate(mesh, level, patch, &now, &values, box_of(mesh, patch, 0), room, err);
}

static void visit_support(const ts_mesh *mesh, int level, const ts_patch *patch, ts_cell_box box,
                          ts_source_visitor *visit, void *context)
{
    const ts_patch *parent = &mesh->levels[level - 1].patches[patch->parent];
    for (piece p = pieces_of(mesh, ts_coarse_support(mesh, patch->scheme, box));
         next_piece(mesh, parent, &p);)
        if (parent->neighbours[p.direction] != TS_NO_PATCH)
            visit(context, level - 1, parent->neighbours[p.direction], p.in_patch);
}

void ts_visit_ghost_sources(const ts_mesh *mesh, int level, const ts_patch *patch,
                            ts_source_visitor *visit, void *context)
{
    for (piece p = pieces_of(mesh, box_of(mesh, patch, ts_ghost_layers(patch->scheme)));
         next_piece(mesh, patch, &p);) {
        if (patch->neighbours[p.direction] != TS_NO_PATCH)
            visit(context, level, patch->neighbours[p.direction], p.in_patch);
        else if (ts_borders_coarser(mesh, level, patch, p.direction))
            visit_support(mesh, level, patch, p.box, visit, context);
    }
}

void ts_visit_fill_sources(const ts_mesh *mesh, int level, const ts_patch *patch,
                           ts_source_visitor *visit, void *context)
{
    visit_support(mesh, level, patch, box_of(mesh, patch, 0), visit, context);
}
