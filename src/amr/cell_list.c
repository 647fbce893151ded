#include "amr/cell_list.h"

#include <string.h>

#include "amr/survey.h"

/* A box of cells in a patch, with what comes before it in the list. */
typedef struct block {
    const ts_mesh *mesh;
    int level;
    ts_cells cells;
    ts_tally before;
} block;

static ts_cell_box corners_of(const block *b)
{
    return ts_corner_box(b->mesh, ts_box_of_size(b->cells.count));
}

/* A corner has the same bits on every level, so a viewer can merge the patches. */
static void put_corners(const block *b, double *out)
{
    const ts_mesh_setup *s = &b->mesh->setup;
    const double *h = b->mesh->levels[b->level].spacing;
    const int64_t *first = b->cells.first;
    const ts_cells corners = ts_cells_in(NULL, 1, corners_of(b));
    TS_EACH_ROW(&corners, field, j, k)
    {
        const double y = s->dimension > 1 ? s->low[1] + (double)(first[1] + j) * h[1] : 0;
        const double z = s->dimension > 2 ? s->low[2] + (double)(first[2] + k) * h[2] : 0;
        for (int64_t i = 0; i < corners.count[0]; i++, out += 3)
            out[0] = s->low[0] + (double)(first[0] + i) * h[0], out[1] = y, out[2] = z;
    }
}

static inline void put_integer(void *out, int64_t at, int64_t width, int64_t value)
{
    if (width == sizeof(int32_t))
        ((int32_t *)out)[at] = (int32_t)value;
    else
        ((int64_t *)out)[at] = value;
}

/* VTK goes round the lower face, then round the upper. */
static void put_connectivity(const block *b, int64_t width, void *out)
{
    const ts_cells corners = ts_cells_in(NULL, 1, corners_of(b));
    const int64_t y = corners.stride[1], z = corners.stride[2];
    const int64_t steps[8] = {0, 1, y + 1, y, z, z + 1, z + y + 1, z + y};
    const int count = 1 << b->mesh->setup.dimension;
    int64_t at = 0;
    TS_EACH_ROW(&b->cells, field, j, k)
    {
        for (int c = 0; c < count && c < 8; c++) {
            const int64_t first = b->before.corners + j * y + k * z + steps[c];
            for (int64_t i = 0; i < b->cells.count[0]; i++)
                put_integer(out, at + i * count + c, width, first + i);
        }
        at += count * b->cells.count[0];
    }
}

static void put_values(const ts_cells *values, int64_t width, void *out)
{
    if (width == sizeof(double)) {
        const ts_cells packed = ts_cells_in(out, 1, ts_box_of_size(values->count));
        ts_cells_copy(&packed, values);
        return;
    }
    float *next = out;
    TS_EACH_ROW(values, field, j, k)
    {
        const double *row = ts_cell(values, 0, 0, j, k);
#pragma omp simd
        for (int64_t i = 0; i < values->count[0]; i++) next[i] = (float)row[i];
        next += values->count[0];
    }
}

static void put_block(const ts_cell_list *list, const block *b, void *out)
{
    static const uint8_t TYPES[] = {3, 9, 12};
    const int dimension = b->mesh->setup.dimension;
    const int64_t cells = ts_box_cells(ts_box_of_size(b->cells.count));
    switch (list->array) {
    case TS_CORNERS: put_corners(b, out); break;
    case TS_CONNECTIVITY: put_connectivity(b, list->width, out); break;
    case TS_CELL_ENDS:
        for (int64_t i = 0; i < cells; i++)
            put_integer(out, i, list->width, (b->before.cells + i + 1) << dimension);
        break;
    case TS_CELL_TYPES: memset(out, TYPES[dimension - 1], (size_t)cells); break;
    case TS_CELL_LEVELS: memset(out, b->level + 1, (size_t)cells); break;
    case TS_CELL_VALUES: put_values(&b->cells, list->width, out); break;
    }
}

static int64_t bytes_of(const ts_mesh *mesh, const ts_cell_list *list, ts_tally amount)
{
    if (list->array == TS_CORNERS) return 3 * list->width * amount.corners;
    return list->width * amount.cells << (list->array == TS_CONNECTIVITY) * mesh->setup.dimension;
}

static ts_status write_stretch(const ts_survey *survey, const ts_stretch *stretch, double *room,
                               void *buffer, ts_error *err)
{
    const ts_mesh *mesh = survey->mesh;
    const ts_cell_list *list = survey->context;
    const int64_t start = bytes_of(mesh, list, stretch->before);
    block b = {mesh, stretch->level, .before = stretch->before};
    for (const ts_patch *patch = stretch->first; patch < stretch->end; patch++) {
        ts_cell_box boxes[TS_MOST_LEAF_BOXES];
        const int count = ts_leaf_boxes(mesh, list->finest, b.level, patch, boxes);
        if (!count) continue;
        ts_cells whole;
        const ts_status status =
            ts_survey_quantity(mesh, b.level, patch, list->quantity,
                               ts_box_of_size(mesh->setup.patch), room, &whole, err);
        if (status) return status;
        for (int i = 0; i < count; i++) {
            b.cells = ts_cells_part(whole, boxes[i]);
            put_block(list, &b, (char *)buffer + (bytes_of(mesh, list, b.before) - start));
            b.before.cells += ts_box_cells(boxes[i]);
            b.before.corners += ts_box_cells(corners_of(&b));
        }
    }
    return ts_joint_put(list->file, list->offset + start, buffer,
                        bytes_of(mesh, list, b.before) - start, err);
}

ts_status ts_write_cell_list(const ts_mesh *mesh, const ts_cell_list *list, ts_error *err)
{
    /* A patch in parts has its middle corners twice. */
    const ts_cell_box patch = ts_box_of_size(mesh->setup.patch);
    const ts_tally most = {1, ts_box_cells(patch),
                           ts_box_cells(ts_box_grown(patch, mesh->setup.dimension, 1))};
    return ts_run_survey(
        &(ts_survey){mesh, list->finest, write_stretch, list, bytes_of(mesh, list, most)}, err);
}
