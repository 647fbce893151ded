/* A tree of patches of one size. Each level halves the spacing and the time step; a patch covers
 * half of its parent along each axis, and each such child is there or not by itself. Covered cells
 * hold the restriction of their children's.
 *
 * Every rank knows the whole tree, and holds the values of its own patches. The functions that can
 * fail are collective, and their results do not depend on the ranks or the threads. */
#ifndef TS_MESH_H
#define TS_MESH_H
#include "amr/physics.h"
#include "device/device.h"
#include "task/graph.h"
#include "task/pool.h"

enum { TS_MOST_LEVELS = 16, TS_NEIGHBOURS = 27, TS_NO_PATCH = -1 };

typedef enum ts_boundary {
    TS_OUTFLOW, /* repeats the last cell; a scheme may do more there, such as Sommerfeld's */
    TS_PERIODIC,
    TS_REFLECT,
    TS_BY_PHYSICS
} ts_boundary;

typedef struct ts_mesh_setup {
    int dimension, levels;
    int64_t fields;
    int64_t cells[3], patch[3]; /* on the coarsest level; 1 on unused axes */
    double low[3], high[3];
    ts_boundary boundary[6];
    const uint8_t *odd_axes; /* for each field, the axes whose mirror changes its sign, as bits */
    double courant;          /* the step's part of the longest stable one */
    double fixed_dt;         /* on the coarsest level, or 0 */
    int64_t regrid_interval; /* in its steps; 0 keeps the first mesh */
    double margin;           /* the part of the fastest wave's way that refinement allows for */
    bool unordered, unfused; /* to measure what enclave ordering and fusion gain */
    ts_device *device;       /* for the enclaves' updates, or NULL */
    bool device_alone;       /* or else with the others that the script has chosen */
} ts_mesh_setup;

typedef struct ts_patch {
    uint64_t key; /* along the Morton curve */
    int32_t at[3];
    int32_t neighbours[TS_NEIGHBOURS], parent; /* by ts_direction */
    int owner;
    ts_scheme scheme;
    uint8_t covered; /* a bit for each child, by ts_child_box */
    bool resting;    /* so far inside finer levels that nothing needs its own step */
    bool skeleton, keeps_fluxes, wanted_here;
    int old_owner; /* during a regrid; -1 if it is new */
    double *data;  /* if it is this rank's, or this rank reads parts of it */
    double rate;
    uint64_t marks;
} ts_patch;

/* A part of a patch that travels between this rank and another. */
typedef struct ts_consignment {
    int peer;
    int32_t patch;
    bool fluxes;
    ts_cell_box box;
} ts_consignment;

/* Each list is in the order of its peers. */
typedef struct ts_routes {
    struct ts_mesh *mesh;
    int level;
    bool incomplete; /* for lack of memory */
    struct ts_route_list {
        ts_consignment *items;
        int64_t count, room;
    } out, in;
} ts_routes;

/* This rank's patches that have one kind of work: the skeleton, then the enclaves. */
typedef struct ts_work {
    int32_t *patches;
    int64_t count, skeleton;
} ts_work;

typedef struct ts_level {
    ts_patch *patches; /* by key */
    int64_t count;
    int64_t extent[3]; /* of the domain, in patches */
    double spacing[3];
    int slot; /* of the present values */
    int64_t leaf_cells;
    ts_work own, stepped, corrected;
    ts_routes halo, upward; /* what ghost cells read; what the next coarser level reads */
} ts_level;

/* What finite volumes give up in a step that is taken again. A finer level whose ghost cells repeat
 * the coarse cells' old values cannot take more from those than they have (Osher and Sanders,
 * 1983).
 */
typedef enum ts_caution { TS_NO_CAUTION, TS_PLAIN_GHOSTS, TS_FIRST_ORDER } ts_caution;

typedef struct ts_mesh {
    ts_mesh_setup setup;
    const ts_physics *physics;
    int stages, depth; /* depth counts the levels that have patches */
    int64_t slot_size; /* from one slot of a patch to the next */
    ts_level levels[TS_MOST_LEVELS];
    double time, dt, rate; /* the rate is of the coarsest level */
    ts_caution caution;    /* of the step that is being taken */
    int64_t steps, cell_updates;
    _Atomic int64_t device_updates; /* stages of patches that this rank's devices did */
    bool broken;                    /* a regrid failed half way */

    ts_graph *graph;
    ts_pool blocks;
    struct ts_mesh_post *post;
} ts_mesh;

/* The size of patch that suits the cells along one axis; it divides them. */
int64_t ts_default_patch_size(const ts_mesh_setup *setup, int axis, bool differences);

/* Has no patches yet. Borrows the physics and `odd_axes`. The caller owns *out, NULL on failure. */
ts_status ts_mesh_new(const ts_mesh_setup *setup, const ts_physics *physics, ts_mesh **out,
                      ts_error *err);
void ts_mesh_free(ts_mesh *mesh); /* accepts NULL */

/* Makes the levels that the initial values need. */
ts_status ts_mesh_start(ts_mesh *mesh, ts_error *err);

/* Or else makes the given patches, with the values that `read` gives this rank's. The keys of each
 * level are in order. The caller restores the time, the counts and the rate. */
typedef struct ts_key_list {
    uint64_t *keys;
    int64_t count;
} ts_key_list;
typedef ts_status ts_patch_reader(void *context, int level, int64_t patch, const ts_cells *values,
                                  ts_error *err);
ts_status ts_mesh_restore(ts_mesh *mesh, const ts_key_list levels[TS_MOST_LEVELS],
                          ts_patch_reader *read, void *context, ts_error *err);

/* One step of the coarsest level, ending at `until` if that is nearer. One that fails changes no
 * values. */
ts_status ts_mesh_step(ts_mesh *mesh, double until, ts_error *err);

static inline int64_t ts_patch_cells(const ts_mesh *mesh)
{
    return ts_box_cells(ts_box_of_size(mesh->setup.patch));
}

/* A patch has slots that take turns to hold its present values, and then RK4's three inputs. */
enum { TS_MOST_SLOTS = 3 + TS_RK_STAGES - 1 };

static inline int ts_turning_slots(const ts_mesh_setup *setup)
{
    return setup->levels > 1 ? 3 : 2;
}

static inline int ts_slot_count(const ts_mesh_setup *setup, int stages)
{
    return ts_turning_slots(setup) + stages - 1;
}

/* A slot of a patch that has data here. The level's `slot` has the present values. */
static inline __attribute__((always_inline)) ts_cells
ts_patch_values(const ts_mesh *mesh, const ts_patch *patch, int slot)
{
    const int64_t *n = mesh->setup.patch;
    return (ts_cells){patch->data + slot * mesh->slot_size,
                      mesh->setup.fields,
                      {n[0], n[1], n[2]},
                      {1, n[0], n[0] * n[1]},
                      n[0] * n[1] * n[2],
                      {patch->at[0] * n[0], patch->at[1] * n[1], patch->at[2] * n[2]}};
}

/* The layout of a patch with its ghost cells, in `room`; and the numbers that it takes. */
ts_cells ts_mesh_padded(const ts_mesh *mesh, double *room);
int64_t ts_mesh_padded_size(const ts_mesh *mesh);
int64_t ts_mesh_padded_start(const ts_mesh *mesh); /* of the first cell, in that room */

/* The TS_FLUX_PLANES planes across an axis, as that axis's cells. */
ts_cells ts_mesh_fluxes(const ts_mesh *mesh, double *fluxes, int axis);
int64_t ts_mesh_flux_size(const ts_mesh *mesh);

/* Each of a patch's two steps within its parent's has its own. */
double *ts_patch_fluxes(const ts_mesh *mesh, const ts_patch *patch, int64_t step);

/* The parent's cells under child number `child`, whose bits say which half along each axis. */
ts_cell_box ts_child_box(const ts_mesh *mesh, int child);

/* Gives a patch room for its slots and fluxes, unless it has some. */
ts_status ts_patch_allocate(ts_mesh *mesh, ts_patch *patch, ts_error *err);

static inline ts_placed_cells ts_place_cells(const ts_mesh *mesh, int level, ts_cells cells,
                                             double time)
{
    return (ts_placed_cells){cells, mesh->setup.low, mesh->levels[level].spacing, time, level};
}
#endif
