/* How folds, searches and scans go through an array in pieces, and read a piece's values. */
#ifndef TS_AXIS_WALK_H
#define TS_AXIS_WALK_H
#include "array/common.h"
#include "array/program.h"
#include "parallel/operations.h"

enum { STRIPS_OF_A_LINE = 8, SHORT_ROW = 16, LONG_ROW = 256 };

/* The array as `outer` slabs of `length` rows of `inner` neighbouring values. A piece of work takes
 * `width` values of each row in one part of `part` rows, from `slabs` slabs. */
typedef struct walk {
    int64_t inner, length, outer;
    int64_t width, part, slabs;
    int64_t chunks, parts;
    int64_t strip;                      /* the values of a line that are folded at once */
    const char *stored;                 /* the values, if they lie in order and need no work */
    const ts_program *values, *factors; /* a line's values are multiplied by any factors */
    ts_dtype dtype, read;               /* of the running results, and of the values */
    ts_operator op;
    enum { FOLDS, FINDS, LOCATES, SCANS } task;
    bool sought; /* the mark that a search is for */
    ts_elements out;
} walk;

typedef struct piece {
    const walk *walk;
    int64_t column, width, part, first_row, rows, first_slab, end_slab;
    int64_t end; /* after the last position that it reads */
    ts_span loaded;
    const char *values;
    ts_strip *room;
} piece;

/* The array is not empty. The walk has its task, op and type, and with factors the type to read. */
void ts_plan_walk(walk *w, const ts_array *a, int axis, int64_t widest, ts_program *values);

/* Calls the body with the walk and the index of each piece. */
ts_status ts_run_walk(const walk *w, ts_piece_body *body, ts_error *err);

/* The values, if they lie in order and need no work; else NULL. */
static inline const char *stored_as(const ts_array *a, ts_dtype dtype)
{
    const bool ready = a->dtype == dtype && !ts_array_is_pending(a) && ts_array_is_contiguous(a);
    return ready ? ts_array_acquire(a, TS_READ) : NULL;
}

static inline int64_t position_of(const piece *p, int64_t slab, int64_t row)
{
    return p->column + p->walk->inner * (p->first_row + row + p->walk->length * slab);
}

static inline piece piece_at(const walk *w, int64_t index, ts_strip *room)
{
    piece p = {.walk = w, .column = index % w->chunks * w->width, .room = room};
    index /= w->chunks;
    p.width = least(w->width, w->inner - p.column);
    p.part = index % w->parts;
    p.first_row = p.part * w->part;
    p.rows = least(w->part, w->length - p.first_row);
    p.first_slab = index / w->parts * w->slabs;
    p.end_slab = least(p.first_slab + w->slabs, w->outer);
    p.end = position_of(&p, p.end_slab - 1, p.rows - 1) + p.width;
    return p;
}

/* Short rows are worked out a strip at a time, while a long one may be read where it lies. Widening
 * cannot fail, nor can a pending array. */
static inline const void *read_at(piece *p, int64_t position, int64_t count)
{
    if (p->walk->stored) return p->walk->stored + (size_t)position * ts_dtype_size(p->walk->read);
    if (position + count > p->loaded.first + p->loaded.count) {
        const bool reads_on = p->walk->inner < LONG_ROW && count < LONG_ROW;
        ts_error unused;
        p->loaded = (ts_span){position, reads_on ? least(TS_STRIP, p->end - position) : count};
        p->values = ts_program_read(p->walk->values, p->loaded, p->room, &unused);
    }
    return p->values + (size_t)(position - p->loaded.first) * ts_dtype_size(p->walk->read);
}
#endif
