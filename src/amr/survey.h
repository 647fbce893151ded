/* A pass that reads this rank's patches between steps, on the thread team. */
#ifndef TS_SURVEY_H
#define TS_SURVEY_H
#include "amr/mesh.h"

/* Amounts of the tree, in its order: by level, then by key. Cells and their corners are those of
 * ts_leaf_boxes. */
typedef struct ts_tally {
    int64_t patches, cells, corners;
} ts_tally;

/* Patches of one level that follow each other, and all that comes before them on any rank. */
typedef struct ts_stretch {
    int level;
    const ts_patch *first, *end;
    ts_tally before;
} ts_stretch;

typedef struct ts_survey ts_survey;

/* `room` is for ts_patch_quantity. `buffer` has patch_bytes for each patch of the stretch. */
typedef ts_status ts_stretch_action(const ts_survey *survey, const ts_stretch *stretch,
                                    double *room, void *buffer, ts_error *err);

struct ts_survey {
    const ts_mesh *mesh;
    int finest; /* later levels are left out, and cover nothing */
    ts_stretch_action *action;
    const void *context;
    int64_t patch_bytes;
};

/* Collective. A failure is that of the first stretch that has one, on the first such rank. */
ts_status ts_run_survey(const ts_survey *survey, ts_error *err);

ts_tally ts_mesh_tally(const ts_mesh *mesh, int finest);

/* The parts of a patch that nothing up to level `finest` covers; returns how many. */
enum { TS_MOST_LEAF_BOXES = 8 };
int ts_leaf_boxes(const ts_mesh *mesh, int finest, int level, const ts_patch *patch,
                  ts_cell_box out[TS_MOST_LEAF_BOXES]);

/* The corners of a box's cells, as a box. */
static inline ts_cell_box ts_corner_box(const ts_mesh *mesh, ts_cell_box box)
{
    for (int axis = 0; axis < 3; axis++) box.high[axis] += axis < mesh->setup.dimension;
    return box;
}

/* A view of a patch in which at least the `needed` cells hold the quantity. Only a part of it that
 * lies within those may be read. */
ts_status ts_survey_quantity(const ts_mesh *mesh, int level, const ts_patch *patch, int quantity,
                             ts_cell_box needed, double *room, ts_cells *out, ts_error *err);
#endif
