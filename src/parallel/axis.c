#include "parallel/axis.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "array/pass.h"
#include "array/program.h"
#include "base/interrupt.h"
#include "parallel/axis_device.h"

enum { STRIPS_IN_A_PART = 128 };

/* The array as `outer` slabs of `length` rows of `inner` neighbouring values. A piece of work takes
 * `width` values of each row in one part of `part` rows, from `slabs` slabs. */
typedef struct walk {
    int64_t inner, length, outer;
    int64_t width, part, slabs;
    int64_t chunks, parts;
    const ts_program *values;
    ts_dtype dtype;
    ts_operator op;
    bool finds;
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

int64_t ts_axis_length(const ts_array *a, int axis)
{
    return axis == TS_ALL_AXES ? ts_array_count(a) : a->shape[axis];
}

/* The array is not empty. */
static void measure(walk *w, const ts_array *a, int axis)
{
    const ts_lines lines = ts_lines_along(a, axis);
    w->inner = lines.inner;
    w->length = lines.length;
    w->outer = lines.outer;
    w->chunks = ts_strip_count(w->inner);
    w->width = w->chunks == 1 ? w->inner : least(TS_STRIP, 8 * shares(w->inner, 8 * w->chunks));
    w->part = w->inner == 1 ? TS_STRIP : STRIPS_IN_A_PART * (TS_STRIP / w->width);
    w->parts = shares(w->length, w->part);
    w->slabs = w->inner * w->length < TS_STRIP ? TS_STRIP / (w->inner * w->length) : 1;
}

static ts_status run(const walk *w, ts_piece_body *body, ts_error *err)
{
    return ts_for_pieces(w->chunks * w->parts * shares(w->outer, w->slabs),
                         w->inner * w->length * w->outer, body, w, err);
}

static int64_t position_of(const piece *p, int64_t slab, int64_t row)
{
    return p->column + p->walk->inner * (p->first_row + row + p->walk->length * slab);
}

static piece piece_at(const walk *w, int64_t index, ts_strip *room)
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

/* Short rows are worked out a strip at a time. Widening cannot fail, nor can a pending array. */
static const void *read_at(piece *p, int64_t position, int64_t count)
{
    if (position + count > p->loaded.first + p->loaded.count) {
        const bool rows_adjoin = p->walk->chunks == 1;
        ts_error unused;
        p->loaded = (ts_span){position, rows_adjoin ? least(TS_STRIP, p->end - position) : count};
        p->values = ts_program_read(p->walk->values, p->loaded, p->room, &unused);
    }
    return p->values + (size_t)(position - p->loaded.first) * ts_dtype_size(p->walk->dtype);
}

/* totals = op(totals, row), or the row itself if it is the first. */
static void combine_row(piece *p, int64_t slab, int64_t row, void *totals)
{
    const walk *w = p->walk;
    const void *values = read_at(p, position_of(p, slab, row), p->width);
    if (row == 0)
        memcpy(totals, values, (size_t)p->width * ts_dtype_size(w->dtype));
    else
        ts_loops()->operations[w->op].loops[w->dtype].loop(p->width, totals,
                                                           (const void *const[]){totals, values});
}

static void fold_slab(piece *p, int64_t slab, void *out)
{
    const walk *w = p->walk;
    if (w->inner == 1)
        ts_loops()->folds[w->op][w->dtype](p->rows, read_at(p, position_of(p, slab, 0), p->rows),
                                           out);
    else
        for (int64_t row = 0; row < p->rows; row++) combine_row(p, slab, row, out);
}

static void find_in_slab(piece *p, int64_t slab, int64_t *out)
{
    if (p->walk->inner == 1) {
        const char *marks = read_at(p, position_of(p, slab, 0), p->rows);
        const char *first = memchr(marks, 1, (size_t)p->rows);
        *out = first ? p->first_row + (first - marks) + 1 : TS_NOWHERE;
        return;
    }
    for (int64_t i = 0; i < p->width; i++) out[i] = TS_NOWHERE;
    for (int64_t row = 0; row < p->rows; row++) {
        const char *marks = read_at(p, position_of(p, slab, row), p->width);
        for (int64_t i = 0; i < p->width; i++)
            if (marks[i]) out[i] = least(out[i], p->first_row + row + 1);
    }
}

static ts_status fold_piece(const void *context, int64_t index, ts_error *err)
{
    (void)err;
    const walk *w = context;
    ts_strip room;
    piece p = piece_at(w, index, &room);
    for (int64_t slab = p.first_slab; slab < p.end_slab; slab++) {
        void *out = ts_element_at(&w->out, p.column + w->inner * (p.part + w->parts * slab));
        if (w->finds)
            find_in_slab(&p, slab, out);
        else
            fold_slab(&p, slab, out);
    }
    return TS_OK;
}

/* Reduces each part, and then the parts' results in the same way. */
static ts_status fold_into(walk *w, const ts_array *a, int axis, const ts_array *out, ts_error *err)
{
    ts_program values;
    ts_program_of_array(&values, a, w->dtype);
    w->values = &values;
    measure(w, a, axis);
    ts_array partial = {0};
    const int64_t shape[] = {w->inner, w->parts, w->outer};
    ts_status status =
        w->parts > 1 ? ts_array_new_on(NULL, out->dtype, 3, shape, &partial, err) : TS_OK;
    if (status) return status;
    w->out = ts_elements_of(w->parts > 1 ? &partial : out, TS_WRITE);
    status = run(w, fold_piece, err);
    if (!status && w->parts > 1)
        status = fold_into(&(walk){.op = w->op, .dtype = out->dtype}, &partial, 1, out, err);
    ts_array_release(&partial);
    return status;
}

void ts_axis_result_shape(const ts_array *a, int axis, int64_t shape[TS_MAX_RANK])
{
    for (int k = 0; k < a->rank; k++) shape[k] = k == axis || axis == TS_ALL_AXES ? 1 : a->shape[k];
}

ts_status ts_axis_new_result(const ts_array *a, int axis, ts_dtype dtype, ts_array *out,
                             ts_error *err)
{
    int64_t shape[TS_MAX_RANK];
    ts_axis_result_shape(a, axis, shape);
    return ts_array_new_on(ts_array_device(a), dtype, a->rank, shape, out, err);
}

static ts_status fill(const ts_array *out, int64_t value, ts_error *err)
{
    if (ts_array_count(out) == 1)
        return ts_store_scalar(ts_array_acquire(out, TS_WRITE), out->dtype,
                               (ts_scalar){TS_I64, {.i64 = value}}, err);
    ts_array one;
    ts_status status = ts_array_new(out->dtype, 0, NULL, &one, err);
    if (!status) status = fill(&one, value, err);
    if (!status) status = ts_array_initialize(out, &one, err);
    ts_array_release(&one);
    return status;
}

ts_status ts_axis_fold(ts_operator op, ts_dtype dtype, const ts_array *a, int axis, ts_array *out,
                       ts_error *err)
{
    const ts_status status = ts_axis_new_result(a, axis, dtype, out, err);
    if (status) return status;
    if (ts_array_worker(a)) return ts_fold_on_device(op, false, a, axis, out, err);
    if (ts_array_count(a)) return fold_into(&(walk){.op = op, .dtype = dtype}, a, axis, out, err);
    return fill(out, op == TS_MULTIPLY, err);
}

typedef struct search {
    const ts_program *marks;
    _Atomic int64_t *first;
} search;

static ts_status search_strip(const void *context, ts_span span, ts_error *err)
{
    const search *s = context;
    int64_t first = atomic_load_explicit(s->first, memory_order_relaxed);
    if (span.first >= first) return TS_OK;
    ts_strip room;
    const char *marks = ts_program_read(s->marks, span, &room, err);
    const char *found = memchr(marks, 1, (size_t)span.count);
    const int64_t position = found ? span.first + (found - marks) + 1 : TS_NOWHERE;
    while (position < first && !atomic_compare_exchange_weak(s->first, &first, position)) continue;
    return TS_OK;
}

ts_status ts_axis_find(const ts_array *mask, int axis, ts_array *out, ts_error *err)
{
    ts_status status = ts_axis_new_result(mask, axis, TS_I64, out, err);
    if (status) return status;
    if (ts_array_worker(mask)) return ts_fold_on_device(TS_MINIMUM, true, mask, axis, out, err);
    if (ts_array_count(mask) && ts_array_count(out) > 1)
        return fold_into(&(walk){.op = TS_MINIMUM, .dtype = TS_BOOL, .finds = true}, mask, axis,
                         out, err);
    /* A single search skips what lies after its first find. */
    _Atomic int64_t first = TS_NOWHERE;
    ts_program marks;
    ts_program_of_array(&marks, mask, TS_BOOL);
    status = ts_for_strips(ts_array_count(mask), search_strip, &(search){&marks, &first}, err);
    return status ? status : fill(out, first, err);
}

typedef struct extremes {
    const ts_program *values;
    ts_fold *fold;
    int64_t *of_strips; /* or f64, which has the same size */
} extremes;

static ts_status note_extreme(const void *context, ts_span span, ts_error *err)
{
    const extremes *e = context;
    ts_strip room;
    e->fold(span.count, ts_program_read(e->values, span, &room, err),
            &e->of_strips[span.first / TS_STRIP]);
    return TS_OK;
}

/* The index, from 0, of the first value that is *wanted, which may be NaN. There is one. */
static int64_t index_of(const void *values, const ts_scalar *wanted)
{
    const double *reals = values;
    int64_t i = 0;
    if (wanted->dtype == TS_I64)
        while (((const int64_t *)values)[i] != wanted->as.i64) i++;
    else if (isnan(wanted->as.f64))
        while (!isnan(reals[i])) i++;
    else
        while (reals[i] != wanted->as.f64) i++;
    return i;
}

ts_status ts_locate_extreme(ts_operator op, const ts_array *a, int64_t *position, ts_error *err)
{
    const int64_t count = ts_array_count(a), strips = ts_strip_count(count);
    ts_scalar extreme = {.dtype = ts_wide_dtype(a->dtype)};
    ts_array partial;
    ts_status status = ts_array_new_on(NULL, extreme.dtype, 1, &strips, &partial, err);
    if (status) return status;
    ts_program values;
    ts_program_of_array(&values, a, extreme.dtype);
    const extremes e = {&values, ts_loops()->folds[op][extreme.dtype],
                        ts_array_acquire(&partial, TS_WRITE)};
    if (!(status = ts_for_strips(count, note_extreme, &e, err))) {
        e.fold(strips, e.of_strips, &extreme.as);
        const int64_t first = TS_STRIP * index_of(e.of_strips, &extreme);
        const ts_span span = {first, least(TS_STRIP, count - first)};
        ts_strip room;
        *position = first + index_of(ts_program_read(&values, span, &room, err), &extreme) + 1;
    }
    ts_array_release(&partial);
    return status;
}

static ts_status scan_line(piece *p, int64_t slab, ts_error *err)
{
    const walk *w = p->walk;
    const size_t size = ts_dtype_size(w->dtype);
    ts_strip spare;
    ts_scalar carried;
    ts_status status = TS_OK;
    for (int64_t row = 0; row < p->rows && !status; row += TS_STRIP) {
        const ts_span span = {position_of(p, slab, row), least(TS_STRIP, p->rows - row)};
        char *totals = ts_span_room(&w->out, span, w->dtype, &spare);
        ts_loops()->scans[w->op][w->dtype](span.count, read_at(p, span.first, span.count),
                                           row ? &carried.as : NULL, totals);
        memcpy(&carried.as, totals + (size_t)(span.count - 1) * size, size);
        status = ts_span_write(&w->out, span, w->dtype, totals, err);
        if (!status) status = ts_poll_interrupt(err);
    }
    return status;
}

static ts_status scan_rows(piece *p, int64_t slab, ts_error *err)
{
    ts_strip totals;
    ts_status status = TS_OK;
    for (int64_t row = 0; row < p->rows && !status; row++) {
        combine_row(p, slab, row, &totals);
        const ts_span span = {position_of(p, slab, row), p->width};
        status = ts_span_write(&p->walk->out, span, p->walk->dtype, &totals, err);
        if (!status) status = ts_poll_interrupt(err);
    }
    return status;
}

static ts_status scan_piece(const void *context, int64_t index, ts_error *err)
{
    ts_strip room;
    piece p = piece_at(context, index, &room);
    ts_status status = TS_OK;
    for (int64_t slab = p.first_slab; slab < p.end_slab && !status; slab++)
        status = p.walk->inner == 1 ? scan_line(&p, slab, err) : scan_rows(&p, slab, err);
    return status;
}

ts_status ts_axis_scan(ts_operator op, const ts_array *a, int axis, const ts_array *out,
                       ts_error *err)
{
    if (ts_array_count(a) == 0) return TS_OK;
    if (ts_array_worker(a)) return ts_scan_on_device(op, a, axis, out, err);
    ts_program values;
    walk w = {.op = op, .dtype = ts_wide_dtype(a->dtype), .values = &values};
    ts_program_of_array(&values, a, w.dtype);
    measure(&w, a, axis);
    w.part = w.length;
    w.parts = 1;
    w.out = ts_elements_of(out, TS_WRITE);
    return run(&w, scan_piece, err);
}

ts_status ts_axis_gather(const ts_array *a, int axis, ts_dtype dtype, ts_array *lines,
                         ts_error *err)
{
    ts_array turned = *a;
    ts_array_swap_axes(&turned, 0, axis);
    ts_status status = axis ? ts_array_prepare(a, TS_READ, err) : TS_OK;
    if (!status)
        status = ts_array_new_on(ts_array_device(a), dtype, turned.rank, turned.shape, lines, err);
    return status ? status : ts_array_initialize(lines, &turned, err);
}

ts_status ts_axis_restore(const ts_array *lines, int axis, ts_dtype dtype, ts_array *out,
                          ts_error *err)
{
    ts_array turned = *lines;
    ts_array_swap_axes(&turned, 0, axis);
    return ts_array_contiguous(&turned, dtype, out, err);
}
