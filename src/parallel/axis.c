#include "parallel/axis.h"

#include <stdatomic.h>
#include <string.h>

#include "array/pass.h"
#include "base/each_cpu.h"
#include "parallel/axis_device.h"
#include "parallel/axis_walk.h"

enum { WIDEST_FOLD = 4 * TS_STRIP, MOST_CONTESTS = 4096 };

int64_t ts_axis_length(const ts_array *a, int axis)
{
    return axis == TS_ALL_AXES ? ts_array_count(a) : a->shape[axis];
}

/* The stored values of a whole array that one call of a loop can take, which needs no walk. */
static const char *single_strip(ts_operator op, const ts_array *a, const ts_array *out)
{
    const bool suits = ts_array_count(out) == 1 && ts_array_count(a) <= TS_STRIP &&
                       ts_loops()->folds[op][a->dtype];
    return suits ? stored_as(a, a->dtype) : NULL;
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
    memcpy(&leaders, read_at(p, position_of(p, slab, 0), p->width), (size_t)p->width * sizeof(f64));
    for (int64_t i = 0; i < p->width; i++) out[i] = 1;
    for (int64_t row = 1; row < p->rows; row++)
        ts_loops()->contests[w->op][w->dtype](
            p->width, read_at(p, position_of(p, slab, row), p->width), row + 1, &leaders, out);
}

/* Rows of a piece, or of what it holds taken as rows of another width. */
typedef struct rows {
    int64_t first, width, count, gap;
} rows;

/* Stored rows go a few at a time, since the prefetcher follows only so many streams. */
static void fold_rows(piece *p, rows r, bool fresh, char *totals)
{
    enum { STREAMS = 8 };
    const walk *w = p->walk;
    ts_row_fold *const fold = ts_loops()->row_folds[w->op][w->read];
    const int64_t most = r.gap < LONG_ROW ? TS_STRIP / r.gap : w->stored ? STREAMS : 1;
    const int64_t widest = w->stored ? r.width : TS_STRIP;
    for (int64_t row = 0; row < r.count; row += most) {
        for (int64_t i = 0; i < r.width; i += widest) {
            ts_block_of_rows b = {NULL, least(widest, r.width - i), least(most, r.count - row),
                                  r.gap};
            b.values = read_at(p, r.first + row * r.gap + i, (b.rows - 1) * r.gap + b.width);
            fold(&b, fresh && row == 0, totals + (size_t)i * ts_dtype_size(w->dtype));
        }
    }
}

/* Short rows are laid side by side, to fill the vectors, and their totals are folded in turn. */
static void fold_across(piece *p, int64_t slab, void *out)
{
    enum { ABREAST = 32 };
    const walk *w = p->walk;
    rows r = {position_of(p, slab, 0), p->width, p->rows, w->inner};
    const int64_t joined = r.gap <= SHORT_ROW && r.count >= 2 * ABREAST ? r.count / ABREAST : 0;
    if (joined) {
        double _Complex totals[ABREAST * SHORT_ROW];
        fold_rows(p, (rows){r.first, ABREAST * r.gap, joined, ABREAST * r.gap}, true,
                  (char *)totals);
        ts_loops()->row_folds[w->op][w->dtype](&(ts_block_of_rows){totals, r.gap, ABREAST, r.gap},
                                               true, out);
        r.first += joined * ABREAST * r.gap;
        r.count -= joined * ABREAST;
    }
    fold_rows(p, r, !joined, out);
}

static void fold_slab(piece *p, int64_t slab, void *out)
{
    const walk *w = p->walk;
    double _Complex totals[STRIPS_OF_A_LINE];
    if (w->inner > 1) {
        fold_across(p, slab, out);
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
        return ts_run_walk(w, fold_piece, err);
    }
    ts_array partial;
    const int64_t shape[] = {w->inner, w->parts, w->outer};
    ts_status status = ts_array_new_on(NULL, out->dtype, 3, shape, &partial, err);
    if (status) return status;
    w->out = ts_elements_of(&partial, TS_WRITE);
    const walk again = {.op = w->op, .dtype = out->dtype};
    if (!(status = ts_run_walk(w, fold_piece, err)))
        status = fold_into(again, &partial, 1, out, err);
    ts_array_release(&partial);
    return status;
}

static ts_status fold_into(walk w, const ts_array *a, int axis, const ts_array *out, ts_error *err)
{
    ts_program values;
    ts_plan_walk(&w, a, axis, WIDEST_FOLD, &values);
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
    const ts_scalar number = {TS_I64, {.i64 = value}};
    if (ts_array_count(out) != 1) return ts_array_fill(out, number, err);
    return ts_store_scalar(ts_array_acquire(out, TS_WRITE), out->dtype, number, err);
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
    return fold_into((walk){.op = op, .dtype = dtype}, a, axis, out, err);
}

static ts_status dot_by_columns(ts_dtype dtype, const ts_array *a, const ts_array *b, ts_array *out,
                                ts_error *err)
{
    const ts_status status = ts_axis_new_result(a, TS_ALL_AXES, dtype, out, err);
    if (status || !ts_array_count(a)) return status ? status : fill(out, 0, err);
    const bool as_they_are = a->dtype == b->dtype && ts_loops()->dots[a->dtype];
    ts_program values, factors;
    walk w = {.factors = a == b ? &values : &factors, .dtype = dtype, .op = TS_ADD};
    w.read = as_they_are ? a->dtype : dtype;
    if (a != b) ts_program_of_array(&factors, b, w.read);
    ts_plan_walk(&w, a, TS_ALL_AXES, WIDEST_FOLD, &values);
    return fold_parts(&w, out, err);
}

ts_status ts_dot_on_host(ts_dtype dtype, const ts_array *a, const ts_array *b, ts_array *out,
                         ts_error *err)
{
    if (!ts_array_is_transposed(a) && !ts_array_is_transposed(b))
        return dot_by_columns(dtype, a, b, out, err);
    ts_array x = *a, y = *b;
    if (ts_array_is_transposed(a) && ts_array_is_transposed(b)) { /* they are read as they lie */
        ts_array_transpose(&x);
        ts_array_transpose(&y);
    }
    x = ts_array_in_order(&x);
    y = ts_array_in_order(&y);
    const ts_status status = dot_by_columns(dtype, &x, a == b ? &x : &y, out, err);
    ts_array_release(&x);
    ts_array_release(&y);
    return status;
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
    w.task = FOLDS;
    w.out = ts_elements_of(&extremes, TS_WRITE);
    const sifting s = {&w, ts_array_acquire(out, TS_WRITE)};
    if (!(status = ts_run_walk(&w, fold_piece, err)))
        status = ts_for_pieces(w.outer, w.outer * w.part, locate_in_best_part, &s, err);
    ts_array_release(&extremes);
    return status;
}

/* Wide rows go through one thread, which does not suit a great many. */
bool ts_axis_can_locate(const ts_array *a, int axis)
{
    if (!ts_array_count(a) || ts_array_worker(a)) return false;
    const ts_lines lines = ts_lines_along(a, axis);
    return lines.inner <= SHORT_ROW || lines.length <= MOST_CONTESTS;
}

static ts_status locate_with_axis_first(ts_operator op, const ts_array *a, int axis, ts_array *out,
                                        ts_error *err)
{
    ts_status status = ts_array_prepare(a, TS_READ, err);
    if (status) return status;
    ts_array turned = *a, positions = {0};
    ts_array_swap_axes(&turned, 0, axis);
    ts_array lines = ts_array_in_order(&turned);
    status = ts_axis_locate(op, &lines, 0, &positions, err);
    if (!status) status = ts_axis_restore(&positions, axis, TS_I64, out, err);
    ts_array_release(&lines);
    ts_array_release(&positions);
    return status;
}

ts_status ts_axis_locate(ts_operator op, const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    const int64_t inner = ts_lines_along(a, axis).inner;
    if (inner > 1 && inner <= SHORT_ROW && ts_array_count(a) > TS_STRIP)
        return locate_with_axis_first(op, a, axis, out, err);
    const ts_status status = ts_axis_new_result(a, axis, TS_I64, out, err);
    if (status) return status;
    const char *strip = single_strip(op, a, out);
    if (strip) {
        *(int64_t *)ts_array_acquire(out, TS_WRITE) =
            ts_loops()->locates[op][a->dtype](ts_array_count(a), strip) + 1;
        return TS_OK;
    }
    ts_program values;
    walk w = {.op = op, .dtype = ts_wide_dtype(a->dtype), .task = LOCATES};
    ts_plan_walk(&w, a, axis, TS_STRIP, &values);
    if (w.inner == 1 && w.parts > 1) return locate_in_long_lines(w, out, err);
    w.part = w.length;
    w.parts = 1;
    return fold_parts(&w, out, err);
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
