/* Numbers from a mesh, for one of its physics' quantities. Collective; every rank gets the same. */
#ifndef TS_MEASURE_H
#define TS_MEASURE_H
#include "amr/mesh.h"

typedef struct ts_totals {
    double integral, squares, least, most; /* over the cells that are not covered */
} ts_totals;

ts_status ts_mesh_totals(const ts_mesh *mesh, int quantity, ts_totals *out, ts_error *err);

/* On the finest level at each point: linear for finite volumes, and cubic for differences. */
ts_status ts_mesh_sample(const ts_mesh *mesh, int quantity, int64_t count,
                         const double *const points[3], double *out, ts_error *err);

/* Fills a box of a level's cells, repeating the values of coarser ones where it has none. In place
 * of a quantity it can give the level, from 1, that each value comes from. */
enum { TS_LEVEL_OF_CELL = -1 };
ts_status ts_mesh_flatten(const ts_mesh *mesh, int quantity, int level, ts_cell_box box,
                          double *out, ts_error *err);
#endif
