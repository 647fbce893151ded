#include "amr/survey.h"

#include <stdlib.h>

#include "amr/quantity.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/threads.h"
#include "comm/comm.h"

/* A stretch's buffer stays in the cache, and is worth a system call. */
enum { STRETCH_BYTES = 1 << 19 };

int ts_leaf_boxes(const ts_mesh *mesh, int finest, int level, const ts_patch *patch,
                  ts_cell_box out[TS_MOST_LEAF_BOXES])
{
    out[0] = ts_box_of_size(mesh->setup.patch);
    if (level == finest || !patch->covered) return 1;
    int count = 0;
    for (int child = 0; child < 1 << mesh->setup.dimension; child++)
        if (!(patch->covered >> child & 1)) out[count++] = ts_child_box(mesh, child);
    return count;
}

static void add_patch(const ts_mesh *mesh, int finest, int level, const ts_patch *patch,
                      ts_tally *tally)
{
    ts_cell_box boxes[TS_MOST_LEAF_BOXES];
    const int count = ts_leaf_boxes(mesh, finest, level, patch, boxes);
    tally->patches++;
    tally->cells += count * ts_box_cells(boxes[0]);
    tally->corners += count * ts_box_cells(ts_corner_box(mesh, boxes[0]));
}

ts_tally ts_mesh_tally(const ts_mesh *mesh, int finest)
{
    ts_tally tally = {0};
    for (int l = 0; l <= finest && l < mesh->depth; l++)
        for (int64_t p = 0; p < mesh->levels[l].count; p++)
            add_patch(mesh, finest, l, &mesh->levels[l].patches[p], &tally);
    return tally;
}

static int64_t list_stretches(const ts_survey *survey, int64_t longest, ts_stretch *out)
{
    const ts_mesh *mesh = survey->mesh;
    const int rank = ts_rank();
    ts_tally tally = {0};
    int64_t count = 0;
    for (int l = 0; l <= survey->finest && l < mesh->depth; l++) {
        const ts_level *level = &mesh->levels[l];
        ts_stretch *last = NULL;
        for (const ts_patch *patch = level->patches; patch < level->patches + level->count;
             patch++) {
            if (patch->owner == rank) {
                if (!last || last->end != patch || patch - last->first == longest)
                    *(last = &out[count++]) = (ts_stretch){l, patch, patch, tally};
                last->end++;
            }
            add_patch(mesh, survey->finest, l, patch, &tally);
        }
    }
    return count;
}

typedef struct outcome {
    int64_t stretch;
    ts_status status;
    ts_error *err;
} outcome;

static void take_share(const ts_survey *survey, const ts_stretch *stretches, int64_t count,
                       int64_t buffer_bytes, outcome *first)
{
    ts_error err;
    double *room = ts_new_quantity_room(survey->mesh, &err);
    void *buffer = room ? ts_allocate(buffer_bytes + 1, 1, "the mesh's output", &err) : NULL;
    outcome own = {0, buffer ? TS_OK : TS_NO_MEMORY, &err};
#pragma omp for schedule(monotonic : dynamic) nowait
    for (int64_t i = 0; i < count; i++) {
        if (own.status) continue;
        own.stretch = i;
        if (!(own.status = ts_poll_interrupt(&err)))
            own.status = survey->action(survey, &stretches[i], room, buffer, &err);
    }
    free(room);
    free(buffer);
    if (!own.status) return;
#pragma omp critical(ts_survey)
    if (!first->status || own.stretch < first->stretch)
        first->stretch = own.stretch, first->status = own.status, *first->err = err;
}

ts_status ts_run_survey(const ts_survey *survey, ts_error *err)
{
    const ts_mesh *mesh = survey->mesh;
    const int64_t values = ts_patch_cells(mesh) * (int64_t)sizeof(double);
    const int64_t longest =
        1 + STRETCH_BYTES / (survey->patch_bytes > values ? survey->patch_bytes : values);
    int64_t own = 0;
    for (int l = 0; l < mesh->depth; l++) own += mesh->levels[l].own.count;
    ts_stretch *stretches = ts_allocate(own + 1, sizeof *stretches, "the mesh's output", err);
    if (!stretches) return ts_agree(TS_NO_MEMORY, err);
    const int64_t count = list_stretches(survey, longest, stretches);
    outcome first = {.err = err};
#pragma omp parallel num_threads(ts_thread_count()) if (own > longest)
    take_share(survey, stretches, count, longest * survey->patch_bytes, &first);
    free(stretches);
    return ts_agree(first.status, err);
}

ts_status ts_survey_quantity(const ts_mesh *mesh, int level, const ts_patch *patch, int quantity,
                             ts_cell_box needed, double *room, ts_cells *out, ts_error *err)
{
    if (ts_is_diagnostic(mesh, quantity))
        return ts_patch_quantity(mesh, level, patch, quantity, 0, room, out, err);
    const ts_cells unknowns = ts_patch_values(mesh, patch, mesh->levels[level].slot);
    *out = unknowns;
    out->fields = 1;
    if (quantity < unknowns.fields) {
        out->data = ts_cell(&unknowns, quantity, 0, 0, 0);
        return TS_OK;
    }
    /* Written without gaps, as far into the room as puts the patch's first cell at its start. */
    const ts_cells packed = ts_cells_in(room, 1, needed);
    out->data = room, out->stride[1] = packed.stride[1], out->stride[2] = packed.stride[2];
    const ts_placed_cells in =
        ts_place_cells(mesh, level, ts_cells_part(unknowns, needed), mesh->time);
    return mesh->physics->evaluate(mesh->physics, &in, quantity,
                                   ts_cell(out, 0, needed.low[0], needed.low[1], needed.low[2]),
                                   err);
}
