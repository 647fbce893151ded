/* Running results along an axis. */
#include <string.h>

#include "array/pass.h"
#include "base/interrupt.h"
#include "parallel/axis.h"
#include "parallel/axis_device.h"
#include "parallel/axis_walk.h"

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

static ts_loop *loop_of(const walk *w)
{
    return ts_loops()->operations[w->op].loops[w->dtype].loop;
}

static ts_status scan_rows(piece *p, int64_t slab, ts_error *err)
{
    const walk *w = p->walk;
    if (w->inner <= SHORT_ROW && p->rows > p->width) return scan_short_rows(p, slab, err);
    ts_strip totals;
    ts_status status = TS_OK;
    for (int64_t row = 0; row < p->rows && !status; row++) {
        const ts_span span = {position_of(p, slab, row), p->width};
        const void *values = read_at(p, span.first, span.count);
        if (row == 0)
            memcpy(&totals, values, (size_t)span.count * ts_dtype_size(w->dtype));
        else
            loop_of(w)(span.count, &totals, (const void *const[]){&totals, values});
        status = ts_span_write(&w->out, span, w->dtype, &totals, err);
        if (!status) status = ts_poll_interrupt(err);
    }
    return status;
}

/* Several slabs that fit in a strip together. */
static ts_status scan_small_slabs(piece *p, ts_error *err)
{
    const walk *w = p->walk;
    const int64_t first = position_of(p, p->first_slab, 0), size = (int64_t)ts_dtype_size(w->dtype);
    const ts_span span = {first, p->end - first};
    const int64_t row_bytes = w->inner * size, slab_bytes = p->rows * row_bytes;
    ts_strip spare;
    const char *values = read_at(p, span.first, span.count);
    char *totals = ts_span_room(&w->out, span, w->dtype, &spare);
    ts_scan *const scan = ts_loops()->scans[w->op][w->dtype];
    ts_loop *const loop = loop_of(w);
    if (w->inner > 1) memcpy(totals, values, (size_t)(span.count * size));
    for (int64_t at = 0; at < span.count * size; at += slab_bytes) {
        if (w->inner == 1) scan(p->rows, values + at, NULL, totals + at);
        for (int64_t row = at + row_bytes; w->inner > 1 && row < at + slab_bytes; row += row_bytes)
            loop(w->inner, totals + row,
                 (const void *const[]){totals + row - row_bytes, values + row});
    }
    return ts_span_write(&w->out, span, w->dtype, totals, err);
}

static ts_status scan_piece(const void *context, int64_t index, ts_error *err)
{
    ts_strip room;
    piece p = piece_at(context, index, &room);
    if (p.walk->slabs > 1) return scan_small_slabs(&p, err);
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
    ts_plan_walk(&w, a, axis, TS_STRIP, &values);
    w.out = ts_elements_of(out, TS_WRITE);
    return ts_run_walk(&w, scan_piece, err);
}
