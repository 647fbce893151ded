#include "parallel/axis_walk.h"

#include "parallel/axis_device.h"

enum { STRIPS_IN_A_PART = 128 };

/* Values are folded as they are, where their type has a loop for it. */
static ts_dtype dtype_to_read(const walk *w, const ts_array *a)
{
    if (ts_wide_dtype(a->dtype) != w->dtype) return w->dtype;
    const bool has_loop = w->inner == 1
                              ? ts_loops()->folds[w->op][a->dtype] != NULL
                              : w->task == FOLDS && ts_loops()->row_folds[w->op][a->dtype];
    return has_loop ? a->dtype : w->dtype;
}

/* Narrow values take longer strips where they need no room, and their order does not matter. */
static void read_from(walk *w, const ts_array *a, ts_program *values)
{
    ts_program_of_array(values, a, w->read);
    w->values = values;
    w->stored = stored_as(a, w->read);
    const bool chooses = w->op == TS_MINIMUM || w->op == TS_MAXIMUM;
    const size_t size = w->stored && chooses ? ts_dtype_size(w->read) : sizeof(f64);
    w->strip = TS_STRIP * (int64_t)(size == 1 ? 8 : size == 4 ? 2 : 1);
}

void ts_plan_walk(walk *w, const ts_array *a, int axis, int64_t widest, ts_program *values)
{
    const ts_lines lines = ts_lines_along(a, axis);
    w->inner = lines.inner;
    w->length = lines.length;
    w->outer = lines.outer;
    if (w->task == SCANS)
        w->read = w->dtype;
    else if (!w->factors)
        w->read = dtype_to_read(w, a);
    read_from(w, a, values);
    w->chunks = shares(w->inner, widest);
    w->width = w->chunks == 1 ? w->inner : least(widest, 8 * shares(w->inner, 8 * w->chunks));
    w->part = w->inner == 1 ? STRIPS_OF_A_LINE * w->strip
                            : STRIPS_IN_A_PART * (TS_STRIP / least(TS_STRIP, w->width));
    if (w->task == SCANS) w->part = w->length;
    w->parts = shares(w->length, w->part);
    w->slabs = w->inner * w->length < TS_STRIP ? TS_STRIP / (w->inner * w->length) : 1;
}

ts_status ts_run_walk(const walk *w, ts_piece_body *body, ts_error *err)
{
    const int64_t words =
        w->inner * w->length * w->outer / (int64_t)sizeof(f64) * w->values->widest;
    return ts_for_pieces(w->chunks * w->parts * shares(w->outer, w->slabs), words, body, w, err);
}
