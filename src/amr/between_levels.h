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

/* Gives a slot of the patch its children's values. */
void ts_restrict_children(const ts_mesh *mesh, int level, const ts_patch *patch, int slot,
                          int finer_slot, double *room);

/* Gives the cells beside a finer level that level's fluxes, in place of those of the patch's own
 * step number `step`. Fails if that leaves a cell unfit. */
ts_status ts_correct_fluxes(const ts_mesh *mesh, int level, const ts_patch *patch, int slot,
                            int64_t step, ts_error *err);
#endif
