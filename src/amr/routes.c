#include "amr/routes.h"

#include <stdlib.h>

#include "comm/comm.h"

bool ts_routes_add(ts_routes *routes, int from, int to, ts_consignment what)
{
    if (from == to || (from != ts_rank() && to != ts_rank())) return false;
    struct ts_route_list *list = from == ts_rank() ? &routes->out : &routes->in;
    what.peer = from == ts_rank() ? to : from;
    if (list->count == list->room) {
        ts_consignment *items = realloc(list->items, (size_t)(2 * list->room + 16) * sizeof *items);
        if (!items) return routes->incomplete = true;
        list->items = items;
        list->room = 2 * list->room + 16;
    }
    list->items[list->count++] = what;
    return true;
}

static int compare_consignments(const void *first, const void *second)
{
    const ts_consignment *a = first, *b = second;
    if (a->peer != b->peer) return a->peer - b->peer;
    return a->patch != b->patch ? a->patch - b->patch : a->fluxes - b->fluxes;
}

static void merge(struct ts_route_list *list)
{
    if (list->count == 0) return;
    qsort(list->items, (size_t)list->count, sizeof *list->items, compare_consignments);
    ts_consignment *kept = list->items;
    for (const ts_consignment *next = kept + 1; next < list->items + list->count; next++) {
        if (compare_consignments(kept, next)) *++kept = *next;
        for (int axis = 0; axis < 3; axis++) {
            if (next->box.low[axis] < kept->box.low[axis])
                kept->box.low[axis] = next->box.low[axis];
            if (next->box.high[axis] > kept->box.high[axis])
                kept->box.high[axis] = next->box.high[axis];
        }
    }
    list->count = kept + 1 - list->items;
}

ts_status ts_routes_settle(ts_routes *routes, ts_error *err)
{
    if (routes->incomplete)
        return TS_FAIL(err, TS_NO_MEMORY, "there is no memory left for the mesh");
    merge(&routes->out);
    merge(&routes->in);
    ts_status status = TS_OK;
    for (int64_t i = 0; !status && i < routes->in.count; i++)
        status = ts_patch_allocate(
            routes->mesh, &routes->mesh->levels[routes->level].patches[routes->in.items[i].patch],
            err);
    return status;
}

void ts_routes_release(ts_routes *routes)
{
    free(routes->out.items);
    free(routes->in.items);
    *routes = (ts_routes){0};
}

int64_t ts_end_of_peer(const struct ts_route_list *list, int64_t first)
{
    int64_t end = first;
    while (end < list->count && list->items[end].peer == list->items[first].peer) end++;
    return end;
}

static ts_cells cells_of(const ts_routes *routes, const ts_consignment *c, int slot)
{
    const ts_mesh *mesh = routes->mesh;
    const ts_patch *patch = &mesh->levels[routes->level].patches[c->patch];
    if (!c->fluxes) return ts_cells_part(ts_patch_values(mesh, patch, slot), c->box);
    return ts_cells_in(ts_patch_fluxes(mesh, patch, 0), 2,
                       (ts_cell_box){{0}, {ts_mesh_flux_size(mesh), 1, 1}});
}

/* Copies nothing if `numbers` is NULL; returns their count. */
static int64_t carry(const ts_routes *routes, const struct ts_route_list *list, int64_t first,
                     int slot, double *numbers)
{
    int64_t done = 0;
    for (int64_t i = first, end = ts_end_of_peer(list, first); i < end; i++) {
        const ts_cells cells = cells_of(routes, &list->items[i], slot);
        const ts_cell_box box = ts_box_of_size(cells.count);
        if (numbers) {
            const ts_cells packed = ts_cells_in(numbers + done, cells.fields, box);
            const bool outward = list == &routes->out;
            ts_cells_copy(outward ? &packed : &cells, outward ? &cells : &packed);
        }
        done += cells.fields * ts_box_cells(box);
    }
    return done;
}

int64_t ts_routes_size(const ts_routes *routes, int64_t first)
{
    return carry(routes, &routes->out, first, 0, NULL);
}

void ts_routes_pack(const ts_routes *routes, int64_t first, int slot, double *numbers)
{
    carry(routes, &routes->out, first, slot, numbers);
}

void ts_routes_unpack(const ts_routes *routes, int64_t first, int slot, double *numbers)
{
    carry(routes, &routes->in, first, slot, numbers);
}
