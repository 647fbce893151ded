/* What a mesh asks of its equations and schemes. Any thread may call these. */
#ifndef TS_PHYSICS_H
#define TS_PHYSICS_H
#include <stddef.h>

#include "amr/cells.h"
#include "base/error.h"

/* Finite volumes take one stage and two ghost layers; differences take RK4's four, and three. */
typedef enum ts_scheme { TS_FINITE_VOLUMES, TS_DIFFERENCES } ts_scheme;
enum { TS_SCHEMES = 2, TS_RK_STAGES = 4, TS_FLUX_PLANES = 3 };

static inline int ts_stages(ts_scheme scheme)
{
    return scheme == TS_FINITE_VOLUMES ? 1 : TS_RK_STAGES;
}

static inline int64_t ts_ghost_layers(ts_scheme scheme)
{
    return scheme == TS_FINITE_VOLUMES ? 2 : 3;
}

/* Cell (i, j, k) of the view is centred at low + (first + (i, j, k) + 1/2) spacing. */
typedef struct ts_placed_cells {
    ts_cells cells;
    const double *low, *spacing;
    double time;
    int level; /* from 0 */
} ts_placed_cells;

typedef struct ts_patch_step {
    /* The stage's input, at its time, with ghost cells all round. The scheme may overwrite it. Its
     * strides are those of ts_mesh_padded, and its rows start on cache lines. */
    ts_placed_cells in;
    int stage;
    bool first_order; /* finite volumes take no slopes */
    double dt;

    /* The patch's values without gaps: at the step's start, RK4's three later inputs, and at its
     * end. Stage s writes values[s + 1]; finite volumes write values[TS_RK_STAGES]. */
    double *values[TS_RK_STAGES + 1];

    /* If not NULL, finite volumes leave dt / dx times the conservative flux through the patch's
     * first, middle and last plane of faces along each axis, laid out by ts_mesh_fluxes. */
    double *fluxes;

    unsigned sides; /* bit 2 axis + (0 or 1) is set where the patch lies on the domain's edge */
    void *scratch;
    const double *ahead; /* the values that this thread reads next, to fetch meanwhile */
} ts_patch_step;

typedef struct ts_physics ts_physics;
struct ts_physics {
    size_t scratch_bytes;
    double cost[TS_SCHEMES]; /* of a patch's step, in any unit; 0 for a scheme that is not used */
    bool has_side_effects;   /* so its updates are never fused */
    struct ts_device_physics *on_device; /* NULL if its updates stay on the CPU */

    /* A `rate` is one over the longest stable step. The last stage of an update sets it. */
    ts_status (*update[TS_SCHEMES])(const ts_physics *, const ts_patch_step *, double *rate,
                                    ts_error *);
    ts_status (*rate)(const ts_physics *, const ts_placed_cells *, ts_scheme, double *rate,
                      ts_error *);
    ts_status (*initial)(const ts_physics *, const ts_placed_cells *, ts_error *);

    /* The ghost cells come holding the mirror images of the cells inside. */
    ts_status (*boundary)(const ts_physics *, const ts_placed_cells *ghosts, int side, ts_error *);

    /* The least box around the cells that need a finer level; an empty one if none does. There is
     * a ghost layer. `refined` says that they have one now. */
    ts_status (*flag)(const ts_physics *, const ts_placed_cells *, bool refined, ts_cell_box *,
                      ts_error *);

    /* Writes one of the unknowns, or something derived from them, for each cell, without gaps. */
    ts_status (*evaluate)(const ts_physics *, const ts_placed_cells *, int quantity, double *out,
                          ts_error *);

    int pointwise_quantities;

    /* Writes a later quantity, which takes derivatives, for a whole patch with its ghost cells. */
    ts_status (*diagnose)(const ts_physics *, const ts_placed_cells *, double *out, void *scratch,
                          ts_error *);

    /* Whether interpolated or corrected values have the signs that they should. */
    bool (*admits)(const ts_physics *, const ts_cells *);

    /* Optional: what ends a cell's step, for cells that were corrected after theirs. */
    ts_status (*project)(const ts_physics *, const ts_placed_cells *, ts_error *);

    /* The scheme at a point; NULL unless both are used. */
    ts_status (*scheme)(const ts_physics *, const double point[3], ts_scheme *, ts_error *);
};
#endif
