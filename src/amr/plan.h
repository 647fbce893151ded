/* Who does what on a tree whose levels are linked. */
#ifndef TS_AMR_PLAN_H
#define TS_AMR_PLAN_H
#include "amr/mesh.h"

/* Levels take turns, so each is cut along its curve into parts of equal cost. */
void ts_partition(ts_mesh *mesh);

/* Lists this rank's work and routes, and gives room to the patches that it owns or reads. */
ts_status ts_plan_levels(ts_mesh *mesh, ts_error *err);

/* Frees the values of all other patches. */
void ts_drop_unwanted(ts_mesh *mesh);
#endif
