/* Boxes of cells, and views of the fields in them. Unused axes have one cell. */
#ifndef TS_CELLS_H
#define TS_CELLS_H
#include <stdbool.h>
#include <stdint.h>

typedef struct ts_cell_box {
    int64_t low[3], high[3]; /* high is excluded */
} ts_cell_box;

/* Neighbours along x are adjacent in memory. Indices count from the view's first cell. */
typedef struct ts_cells {
    double *data;
    int64_t fields, count[3], stride[3], field_stride;
    int64_t first[3]; /* the first cell's index in its level; outside it for ghost cells */
} ts_cells;

static inline double *ts_cell(const ts_cells *c, int64_t field, int64_t i, int64_t j, int64_t k)
{
    return c->data + field * c->field_stride + i + j * c->stride[1] + k * c->stride[2];
}

/* Runs its statement for each row of each field. */
#define TS_EACH_ROW(c, field, j, k)                                                                \
    for (int64_t field = 0; (field) < (c)->fields; (field)++)                                      \
        for (int64_t k = 0; (k) < (c)->count[2]; (k)++)                                            \
            for (int64_t j = 0; (j) < (c)->count[1]; (j)++)

static inline ts_cell_box ts_box_of_size(const int64_t count[3])
{
    return (ts_cell_box){{0}, {count[0], count[1], count[2]}};
}

static inline int64_t ts_box_cells(ts_cell_box b)
{
    return (b.high[0] - b.low[0]) * (b.high[1] - b.low[1]) * (b.high[2] - b.low[2]);
}

static inline ts_cell_box ts_box_grown(ts_cell_box b, int dimension, int64_t by)
{
    for (int axis = 0; axis < dimension; axis++) b.low[axis] -= by, b.high[axis] += by;
    return b;
}

static inline int64_t ts_floor_divide(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

/* The box may reach into cells around the view, if there are any. */
static inline __attribute__((always_inline)) ts_cells ts_cells_part(ts_cells c, ts_cell_box box)
{
    c.data = ts_cell(&c, 0, box.low[0], box.low[1], box.low[2]);
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; axis++) {
        c.count[axis] = box.high[axis] - box.low[axis];
        c.first[axis] += box.low[axis];
    }
    return c;
}

static inline ts_cells ts_cells_layer(const ts_cells *c, int axis, int64_t index)
{
    ts_cell_box box = ts_box_of_size(c->count);
    box.high[axis] = (box.low[axis] = index) + 1;
    return ts_cells_part(*c, box);
}

/* A view of `room`, without gaps, whose first cell has the index box.low. */
static inline ts_cells ts_cells_in(double *room, int64_t fields, ts_cell_box box)
{
    const int64_t x = box.high[0] - box.low[0], y = box.high[1] - box.low[1];
    return (ts_cells){room,
                      fields,
                      {x, y, box.high[2] - box.low[2]},
                      {1, x, x * y},
                      ts_box_cells(box),
                      {box.low[0], box.low[1], box.low[2]}};
}

/* These take views of one size. */
void ts_cells_copy(const ts_cells *to, const ts_cells *from);

/* Sets `to` to a weighted sum of views that are `from` moved by the offsets. */
enum { TS_MOST_BLENDED = 6 };
typedef struct ts_blend {
    int count;
    int64_t offsets[TS_MOST_BLENDED];
    double weights[TS_MOST_BLENDED];
} ts_blend;
void ts_cells_blend(const ts_cells *to, const ts_cells *from, const ts_blend *blend);
#endif
