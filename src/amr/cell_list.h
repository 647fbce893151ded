/* The cells that nothing up to level `finest` covers, as the arrays of one of VTK's unstructured
 * grids. ts_mesh_tally counts them and their corners, which only cells of one patch share. */
#ifndef TS_CELL_LIST_H
#define TS_CELL_LIST_H
#include "amr/mesh.h"
#include "io/joint_output.h"

typedef enum ts_cell_array {
    TS_CORNERS,      /* three f64 for each */
    TS_CONNECTIVITY, /* the numbers of each cell's corners, from 0 */
    TS_CELL_ENDS,    /* in that list */
    TS_CELL_TYPES,   /* VTK's line, quadrilateral or hexahedron */
    TS_CELL_LEVELS,  /* from 1 */
    TS_CELL_VALUES
} ts_cell_array;

typedef struct ts_cell_list {
    ts_cell_array array;
    int finest, quantity;
    int64_t width; /* of a number: 1, 4 or 8 bytes, and 4 or 8 for a value */
    const ts_joint_output *file;
    int64_t offset;
} ts_cell_list;

ts_status ts_write_cell_list(const ts_mesh *mesh, const ts_cell_list *list,
                             ts_error *err); /* collective */
#endif
