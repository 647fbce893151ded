#include "parallel/axis.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "array/pass.h"
#include "array/program.h"
#include "base/each_cpu.h"
#include "base/interrupt.h"
#include "parallel/axis_device.h"

enum { STRIPS_IN_A_PART = 128, STRIPS_OF_A_LINE = 8, SHORT_ROW = 16, WIDEST_FOLD = 4 * TS_STRIP };
enum { MOST_CONTESTS = 4096 };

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

int64_t ts_axis_length(const ts_array *a, int axis)
{
    return axis == TS_ALL_AXES ? ts_array_count(a) : a->shape[axis];
}

/* Values are folded as they are, where their type has a loop for it. */
static ts_dtype dtype_to_read(const walk *w, const ts_array *a)
{
    const bool has_loop = ts_wide_dtype(a->dtype) == w->dtype && ts_loops()->folds[w->op][a->dtype];
    return has_loop && w->inner == 1 ? a->dtype : w->dtype;
}

/* The values, if they lie in order and need no work; else NULL. */
static const char *stored_as(const ts_array *a, ts_dtype dtype)
{
    const bool ready = a->dtype == dtype && !ts_array_is_pending(a) && ts_array_is_contiguous(a);
    return ready ? ts_array_acquire(a, TS_READ) : NULL;
}

/* The same for a whole array that one call of a loop can take, which needs no walk. */
static const char *single_strip(ts_operator op, const ts_array *a, const ts_array *out)
{
    const bool suits = ts_array_count(out) == 1 && ts_array_count(a) <= TS_STRIP &&
                       ts_loops()->folds[op][a->dtype];
    return suits ? stored_as(a, a->dtype) : NULL;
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

/* The array is not empty. The walk has its task, op and type, and with factors the type to read. */
static void plan(walk *w, const ts_array *a, int axis, int64_t widest, ts_program *values)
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

static ts_status run(const walk *w, ts_piece_body *body, ts_error *err)
{
    const int64_t words =
        w->inner * w->length * w->outer / (int64_t)sizeof(f64) * w->values->widest;
    return ts_for_pieces(w->chunks * w->parts * shares(w->outer, w->slabs), words, body, w, err);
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
    if (p->walk->stored) return p->walk->stored + (size_t)position * ts_dtype_size(p->walk->read);
    if (position + count > p->loaded.first + p->loaded.count) {
        const bool rows_adjoin = p->walk->inner <= TS_STRIP;
        ts_error unused;
        p->loaded = (ts_span){position, rows_adjoin ? least(TS_STRIP, p->end - position) : count};
        p->values = ts_program_read(p->walk->values, p->loaded, p->room, &unused);
    }
    return p->values + (size_t)(position - p->loaded.first) * ts_dtype_size(p->walk->read);
}

/* totals = op(totals, row), or the row itself if it is the first. A fold's first row waits where it
 * is stored, which saves copying it. */
static void combine_row(piece *p, int64_t slab, int64_t row, void *totals)
{
    const walk *w = p->walk;
    ts_loop *const loop = ts_loops()->operations[w->op].loops[w->dtype].loop;
    const size_t size = ts_dtype_size(w->dtype);
    const bool waits = w->stored && w->task == FOLDS && p->rows > 1;
    for (int64_t i = 0; i < p->width; i += TS_STRIP) {
        const int64_t count = least(TS_STRIP, p->width - i);
        const void *values = read_at(p, position_of(p, slab, row) + i, count);
        void *own = (char *)totals + (size_t)i * size;
        const void *before =
            waits && row == 1 ? read_at(p, position_of(p, slab, 0) + i, count) : own;
        if (row > 0)
            loop(count, own, (const void *const[]){before, values});
        else if (!waits)
            memcpy(own, values, (size_t)count * size);
    }
}

static void fold_strip(piece *p, ts_span span, void *out)
{
    const walk *w = p->walk;
    const void *values = read_at(p, span.first, span.count);
    if (!w->factors) {
        ts_loops()->folds[w->op][w->read](span.count, values, out);
        return;
    }
    ts_strip room;
    ts_error unused;
    const void *factors =
        w->factors == w->values ? values : ts_program_read(w->factors, span, &room, &unused);
    ts_loops()->dots[w->read](span.count, values, factors, out);
}

static ts_span strip_of_line(const piece *p, int64_t slab, int64_t strip)
{
    const int64_t row = strip * p->walk->strip;
    return (ts_span){position_of(p, slab, row), least(p->walk->strip, p->rows - row)};
}

static void fold_strips(piece *p, int64_t slab, void *totals)
{
    for (int64_t i = 0; i * p->walk->strip < p->rows; i++)
        fold_strip(p, strip_of_line(p, slab, i),
                   (char *)totals + (size_t)i * ts_dtype_size(p->walk->dtype));
}

static int64_t locate_in_line(piece *p, int64_t slab)
{
    const walk *w = p->walk;
    int64_t strip = 0, extremes[STRIPS_OF_A_LINE]; /* or f64, which has the same size */
    if (p->rows > w->strip) {
        fold_strips(p, slab, extremes);
        strip = ts_loops()->locates[w->op][w->dtype](shares(p->rows, w->strip), extremes);
        p->loaded = (ts_span){0};
    }
    const ts_span span = strip_of_line(p, slab, strip);
    return strip * w->strip +
           ts_loops()->locates[w->op][w->read](span.count, read_at(p, span.first, span.count));
}

static void locate_in_slab(piece *p, int64_t slab, int64_t *out)
{
    const walk *w = p->walk;
    if (w->inner == 1) {
        *out = locate_in_line(p, slab) + 1;
        return;
    }
    ts_strip leaders;
    combine_row(p, slab, 0, &leaders);
    for (int64_t i = 0; i < p->width; i++) out[i] = 1;
    for (int64_t row = 1; row < p->rows; row++)
        ts_loops()->contests[w->op][w->dtype](
            p->width, read_at(p, position_of(p, slab, row), p->width), row + 1, &leaders, out);
}

static void fold_slab(piece *p, int64_t slab, void *out)
{
    const walk *w = p->walk;
    double _Complex totals[STRIPS_OF_A_LINE];
    if (w->inner > 1) {
        for (int64_t row = 0; row < p->rows; row++) combine_row(p, slab, row, out);
    } else if (p->rows <= w->strip) {
        fold_strip(p, strip_of_line(p, slab, 0), out);
    } else {
        fold_strips(p, slab, totals);
        ts_loops()->folds[w->op][w->dtype](shares(p->rows, w->strip), totals, out);
    }
}

static int64_t find_in_line(piece *p, int64_t slab)
{
    for (int64_t row = 0; row < p->rows; row += TS_STRIP) {
        const int64_t count = least(TS_STRIP, p->rows - row);
        const char *marks = read_at(p, position_of(p, slab, row), count);
        const char *first = memchr(marks, p->walk->sought, (size_t)count);
        if (first) return p->first_row + row + (first - marks) + 1;
    }
    return TS_NOWHERE;
}

FOR_EACH_CPU static void note_marks(int64_t count, const char *marks, char sought, int64_t row,
                                    int64_t *firsts)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        firsts[i] = least(firsts[i], marks[i] == sought ? row : TS_NOWHERE);
}

static void find_in_slab(piece *p, int64_t slab, int64_t *out)
{
    if (p->walk->inner == 1) {
        *out = find_in_line(p, slab);
        return;
    }
    for (int64_t i = 0; i < p->width; i++) out[i] = TS_NOWHERE;
    for (int64_t row = 0; row < p->rows; row++) {
        for (int64_t i = 0; i < p->width; i += TS_STRIP) {
            const int64_t count = least(TS_STRIP, p->width - i);
            const char *marks = read_at(p, position_of(p, slab, row) + i, count);
            note_marks(count, marks, p->walk->sought, p->first_row + row + 1, out + i);
        }
    }
}

/* Several lines that fit in a strip together. */
static void fold_short_lines(piece *p, char *out)
{
    const walk *w = p->walk;
    const int64_t first = position_of(p, p->first_slab, 0), size = (int64_t)ts_dtype_size(w->read);
    const char *line = read_at(p, first, p->end - first), *end = line + (p->end - first) * size;
    ts_fold *const fold = ts_loops()->folds[w->op][w->read];
    ts_locate *const locate = ts_loops()->locates[w->op][w->read];
    for (; line < end; line += p->rows * size, out += ts_dtype_size(w->out.dtype))
        if (w->task == LOCATES)
            *(int64_t *)out = locate(p->rows, line) + 1;
        else
            fold(p->rows, line, out);
}

static ts_status fold_piece(const void *context, int64_t index, ts_error *err)
{
    (void)err;
    const walk *w = context;
    ts_strip room;
    piece p = piece_at(w, index, &room);
    char *out = ts_element_at(&w->out, p.column + w->inner * (p.part + w->parts * p.first_slab));
    if (w->inner == 1 && p.end_slab > p.first_slab + 1 && w->task != FINDS) {
        fold_short_lines(&p, out);
        return TS_OK;
    }
    const int64_t step = w->inner * w->parts * (int64_t)ts_dtype_size(w->out.dtype);
    for (int64_t slab = p.first_slab; slab < p.end_slab; slab++, out += step) {
        if (w->task == LOCATES)
            locate_in_slab(&p, slab, (int64_t *)out);
        else if (w->task == FINDS)
            find_in_slab(&p, slab, (int64_t *)out);
        else
            fold_slab(&p, slab, out);
    }
    return TS_OK;
}

static ts_status fold_into(walk w, const ts_array *a, int axis, const ts_array *out, ts_error *err);

/* Reduces each part, and then the parts' results in the same way. */
static ts_status fold_parts(walk *w, const ts_array *out, ts_error *err)
{
    if (w->parts == 1) {
        w->out = ts_elements_of(out, TS_WRITE);
        return run(w, fold_piece, err);
    }
    ts_array partial;
    const int64_t shape[] = {w->inner, w->parts, w->outer};
    ts_status status = ts_array_new_on(NULL, out->dtype, 3, shape, &partial, err);
    if (status) return status;
    w->out = ts_elements_of(&partial, TS_WRITE);
    const walk again = {.op = w->op, .dtype = out->dtype};
    if (!(status = run(w, fold_piece, err))) status = fold_into(again, &partial, 1, out, err);
    ts_array_release(&partial);
    return status;
}

static ts_status fold_into(walk w, const ts_array *a, int axis, const ts_array *out, ts_error *err)
{
    ts_program values;
    plan(&w, a, axis, WIDEST_FOLD, &values);
    return fold_parts(&w, out, err);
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
    if (!ts_array_count(a)) return fill(out, op == TS_MULTIPLY, err);
    const char *strip = ts_wide_dtype(a->dtype) == dtype ? single_strip(op, a, out) : NULL;
    if (strip) {
        ts_loops()->folds[op][a->dtype](ts_array_count(a), strip, ts_array_acquire(out, TS_WRITE));
        return TS_OK;
    }
    ts_array stored = *a;
    if (a->rank == 2 && a->strides[1] == 1 && a->strides[0] > 1) { /* it is read as it lies */
        ts_array_transpose(&stored);
        if (axis != TS_ALL_AXES) axis = 1 - axis;
    }
    return fold_into((walk){.op = op, .dtype = dtype}, &stored, axis, out, err);
}

ts_status ts_dot_on_host(ts_dtype dtype, const ts_array *a, const ts_array *b, ts_array *out,
                         ts_error *err)
{
    const ts_status status = ts_axis_new_result(a, TS_ALL_AXES, dtype, out, err);
    if (status || !ts_array_count(a)) return status ? status : fill(out, 0, err);
    const bool as_they_are = a->dtype == b->dtype && ts_loops()->dots[a->dtype];
    ts_program values, factors;
    walk w = {.factors = a == b ? &values : &factors, .dtype = dtype, .op = TS_ADD};
    w.read = as_they_are ? a->dtype : dtype;
    if (a != b) ts_program_of_array(&factors, b, w.read);
    plan(&w, a, TS_ALL_AXES, WIDEST_FOLD, &values);
    return fold_parts(&w, out, err);
}

typedef struct search {
    const ts_program *marks;
    bool sought;
    int64_t skipped;
    _Atomic int64_t *first;
} search;

static ts_status search_strip(const void *context, ts_span span, ts_error *err)
{
    const search *s = context;
    span.first += s->skipped;
    int64_t first = atomic_load_explicit(s->first, memory_order_relaxed);
    if (span.first >= first) return TS_OK;
    ts_strip room;
    const char *marks = ts_program_read(s->marks, span, &room, err);
    const char *found = memchr(marks, s->sought, (size_t)span.count);
    const int64_t position = found ? span.first + (found - marks) + 1 : TS_NOWHERE;
    while (position < first && !atomic_compare_exchange_weak(s->first, &first, position)) continue;
    return TS_OK;
}

ts_status ts_axis_find(const ts_array *mask, bool sought, int axis, ts_array *out, ts_error *err)
{
    ts_status status = ts_axis_new_result(mask, axis, TS_I64, out, err);
    if (status) return status;
    if (ts_array_worker(mask)) return ts_fold_on_device(TS_MINIMUM, true, mask, axis, out, err);
    if (ts_array_count(mask) && ts_array_count(out) > 1) {
        const walk w = {.op = TS_MINIMUM, .dtype = TS_BOOL, .task = FINDS, .sought = sought};
        return fold_into(w, mask, axis, out, err);
    }
    /* A single search takes stretches that grow, which keeps the work in proportion. */
    _Atomic int64_t first = TS_NOWHERE;
    ts_program marks;
    ts_program_of_array(&marks, mask, TS_BOOL);
    const int64_t count = ts_array_count(mask);
    for (int64_t done = 0, end; done < count && first == TS_NOWHERE && !status; done = end) {
        end = least(count, TS_STRIP + 16 * done);
        status =
            ts_for_strips(end - done, search_strip, &(search){&marks, sought, done, &first}, err);
    }
    return status ? status : fill(out, first, err);
}

/* The walk has left each part's extreme in its `out`. */
typedef struct sifting {
    const walk *walk;
    int64_t *positions;
} sifting;

static ts_status locate_in_best_part(const void *context, int64_t line, ts_error *err)
{
    (void)err;
    const sifting *s = context;
    const walk *w = s->walk;
    const int64_t first = line * w->parts;
    const int64_t part =
        ts_loops()->locates[w->op][w->dtype](w->parts, ts_element_at(&w->out, first));
    ts_strip room;
    piece p = piece_at(w, first + part, &room);
    s->positions[line] = p.first_row + locate_in_line(&p, line) + 1;
    return TS_OK;
}

static ts_status locate_in_long_lines(walk w, const ts_array *out, ts_error *err)
{
    ts_array extremes;
    ts_status status =
        ts_array_new_on(NULL, w.dtype, 2, (int64_t[]){w.parts, w.outer}, &extremes, err);
    if (status) return status;
    w.out = ts_elements_of(&extremes, TS_WRITE);
    const sifting s = {&w, ts_array_acquire(out, TS_WRITE)};
    if (!(status = run(&w, fold_piece, err)))
        status = ts_for_pieces(w.outer, w.outer * w.part, locate_in_best_part, &s, err);
    ts_array_release(&extremes);
    return status;
}

/* Rows go through one thread, which suits neither short ones nor a great many. */
bool ts_axis_can_locate(const ts_array *a, int axis)
{
    if (!ts_array_count(a) || ts_array_worker(a)) return false;
    const ts_lines lines = ts_lines_along(a, axis);
    return lines.inner == 1 || (lines.inner > SHORT_ROW && lines.length <= MOST_CONTESTS);
}

ts_status ts_axis_locate(ts_operator op, const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    const ts_status status = ts_axis_new_result(a, axis, TS_I64, out, err);
    if (status) return status;
    const char *strip = single_strip(op, a, out);
    if (strip) {
        *(int64_t *)ts_array_acquire(out, TS_WRITE) =
            ts_loops()->locates[op][a->dtype](ts_array_count(a), strip) + 1;
        return TS_OK;
    }
    ts_program values;
    walk w = {.op = op, .dtype = ts_wide_dtype(a->dtype)};
    plan(&w, a, axis, TS_STRIP, &values);
    if (w.inner == 1 && w.parts > 1) return locate_in_long_lines(w, out, err);
    w.task = LOCATES;
    w.part = w.length;
    w.parts = 1;
    return fold_parts(&w, out, err);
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

/* Rows so short that each line is better taken out of a strip of them, scanned and put back. */
static ts_status scan_short_rows(piece *p, int64_t slab, ts_error *err)
{
    const walk *w = p->walk;
    const size_t size = ts_dtype_size(w->dtype);
    ts_strip line, spare;
    ts_scalar carried[SHORT_ROW];
    ts_status status = TS_OK;
    for (int64_t row = 0, rows; row < p->rows && !status; row += rows) {
        rows = least(TS_STRIP / p->width, p->rows - row);
        const ts_span span = {position_of(p, slab, row), rows * p->width};
        const char *values = read_at(p, span.first, span.count);
        char *totals = ts_span_room(&w->out, span, w->dtype, &spare);
        const ts_run packed = {&line, w->dtype, 1};
        for (size_t k = 0; k < (size_t)p->width; k++) {
            ts_convert(packed, (ts_run){(char *)values + k * size, w->dtype, p->width}, rows, err);
            ts_loops()->scans[w->op][w->dtype](rows, &line, row ? &carried[k].as : NULL, &line);
            memcpy(&carried[k].as, (char *)&line + (size_t)(rows - 1) * size, size);
            ts_convert((ts_run){totals + k * size, w->dtype, p->width}, packed, rows, err);
        }
        status = ts_span_write(&w->out, span, w->dtype, totals, err);
        if (!status) status = ts_poll_interrupt(err);
    }
    return status;
}

static ts_status scan_rows(piece *p, int64_t slab, ts_error *err)
{
    if (p->walk->inner <= SHORT_ROW && p->rows > p->width) return scan_short_rows(p, slab, err);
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

/* Several lines that fit in a strip together. */
static ts_status scan_short_lines(piece *p, ts_error *err)
{
    const walk *w = p->walk;
    const int64_t first = position_of(p, p->first_slab, 0), size = (int64_t)ts_dtype_size(w->dtype);
    const ts_span span = {first, p->end - first};
    ts_strip spare;
    const char *values = read_at(p, span.first, span.count);
    char *totals = ts_span_room(&w->out, span, w->dtype, &spare);
    ts_scan *const scan = ts_loops()->scans[w->op][w->dtype];
    for (int64_t at = 0; at < span.count * size; at += p->rows * size)
        scan(p->rows, values + at, NULL, totals + at);
    return ts_span_write(&w->out, span, w->dtype, totals, err);
}

static ts_status scan_piece(const void *context, int64_t index, ts_error *err)
{
    ts_strip room;
    piece p = piece_at(context, index, &room);
    if (p.walk->inner == 1 && p.walk->slabs > 1) return scan_short_lines(&p, err);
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
    walk w = {.op = op, .dtype = ts_wide_dtype(a->dtype), .task = SCANS};
    plan(&w, a, axis, TS_STRIP, &values);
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
