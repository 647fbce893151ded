/* The edges of a level's patches in a plane, for a picture. */
#ifndef TS_OUTLINE_H
#define TS_OUTLINE_H
#include "amr/mesh.h"

typedef struct ts_outline {
    int level, across, up; /* the last two are the picture's axes */
    ts_cell_box box;       /* the level's cells that the picture shows */
    bool border_only;      /* leaves out the edges between two patches of the level */
} ts_outline;

/* Writes x and y for each edge's two ends and a NaN, unless they are NULL. Returns their length. */
int64_t ts_mesh_outline(const ts_mesh *mesh, const ts_outline *outline, double *x, double *y);
#endif
