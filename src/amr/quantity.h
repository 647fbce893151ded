/* The present values of one of the physics' quantities on a patch. */
#ifndef TS_AMR_QUANTITY_H
#define TS_AMR_QUANTITY_H
#include "amr/mesh.h"

/* Room for one thread's calls of the function below. Free it. */
double *ts_new_quantity_room(const ts_mesh *mesh, ts_error *err);

/* Whether it takes derivatives, and so has no values in ghost cells. */
static inline bool ts_is_diagnostic(const ts_mesh *mesh, int quantity)
{
    return quantity >= mesh->physics->pointwise_quantities;
}

/* For a patch of this rank. `out` is the patch, in the room, and has `ghosts` more layers. */
ts_status ts_patch_quantity(const ts_mesh *mesh, int level, const ts_patch *patch, int quantity,
                            int64_t ghosts, double *room, ts_cells *out, ts_error *err);
#endif
