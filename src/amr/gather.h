/* Patches store no ghost cells. A task gathers its patch with them, from the neighbours, the next
 * coarser level and the boundary conditions, so the tasks of one stage are independent. */
#ifndef TS_GATHER_H
#define TS_GATHER_H
#include "amr/level.h"

/* A slot of a level, and the blend of the next coarser level's slots that matches it. */
typedef struct ts_moment {
    int slot;
    double time, coarse[TS_MOST_SLOTS];
} ts_moment;

ts_moment ts_present_moment(const ts_mesh *mesh, int level); /* between steps */

/* A task's `room` holds this many padded patches. Gathering leaves the patch in the first. */
enum { TS_ROOM_PATCHES = 4 };
ts_status ts_gather(const ts_mesh *mesh, int level, const ts_patch *patch, const ts_moment *moment,
                    double *room, ts_placed_cells *out, ts_error *err);

/* Gives a new patch its values from the next coarser level. */
ts_status ts_fill_from_parent(const ts_mesh *mesh, int level, const ts_patch *patch, double *room,
                              ts_error *err);

/* Names each box of a patch that those two read. */
typedef void ts_source_visitor(void *context, int level, int32_t patch, ts_cell_box box);
void ts_visit_ghost_sources(const ts_mesh *mesh, int level, const ts_patch *patch,
                            ts_source_visitor *visit, void *context);
void ts_visit_fill_sources(const ts_mesh *mesh, int level, const ts_patch *patch,
                           ts_source_visitor *visit, void *context);
#endif
