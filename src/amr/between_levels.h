/* Values from one level to the next: second order and conservative for finite volumes, and fifth
 * order for differences. */
#ifndef TS_BETWEEN_LEVELS_H
#define TS_BETWEEN_LEVELS_H
#include "amr/level.h"

/* The coarse cells that interpolation to the fine ones reads. Both count from the domain's corner.
 */
ts_cell_box ts_coarse_support(const ts_mesh *mesh, ts_scheme scheme, ts_cell_box fine);

/* `coarse` is that support. Finite volumes take whole coarse cells. `room` holds two padded
 * patches. */
void ts_prolong(const ts_mesh *mesh, ts_scheme scheme, const ts_cells *fine, const ts_cells *coarse,
                double *room);

/* Gives a slot of the patch its children's values, and beside them, in place of the fluxes of its
 * own step number `step`, theirs. Fails if that leaves a cell unfit to step. */
ts_status ts_correct_patch(const ts_mesh *mesh, int level, const ts_patch *patch, int slot,
                           int64_t step, double *room, ts_error *err);
void ts_restrict_children(const ts_mesh *mesh, int level, const ts_patch *patch, int slot,
                          double *room);
#endif
