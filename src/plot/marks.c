#include "plot/marks.h"

#include <stdlib.h>

#include "base/interrupt.h"
#include "base/memory.h"

/* Takes a visible stretch of a line, or a point as both ends. Returns false to stop the walk. */
typedef bool segment_sink(void *context, ts_point from, ts_point to);

static bool place(const ts_series *series, int64_t i, const ts_view *view, ts_point *p)
{
    const double far = 1e9; /* in views; beyond it, clipping would lose the pixels to rounding */
    if (!ts_has_place(series->x[i], view->x.log) || !ts_has_place(series->y[i], view->y.log))
        return false;
    p->x = view->width * ts_clamp(ts_scale_fraction(&view->x, series->x[i]), -far, far);
    p->y = view->height * (1 - ts_clamp(ts_scale_fraction(&view->y, series->y[i]), -far, far));
    return true;
}

/* Narrows [t[0], t[1]] to where start + t step lies in [0, size] (Liang and Barsky). */
static bool narrow(double start, double step, double size, double t[2])
{
    if (step == 0) return start >= 0 && start <= size;
    const double a = -start / step, b = (size - start) / step;
    t[0] = fmax(t[0], fmin(a, b));
    t[1] = fmin(t[1], fmax(a, b));
    return t[0] <= t[1];
}

static bool is_inside(const ts_view *view, ts_point p)
{
    return p.x >= 0 && p.x <= view->width && p.y >= 0 && p.y <= view->height;
}

static bool clip(const ts_view *view, ts_point *a, ts_point *b)
{
    if (is_inside(view, *a) && is_inside(view, *b)) return true;
    const ts_point start = *a, step = {b->x - a->x, b->y - a->y};
    double t[2] = {0, 1};
    if (!narrow(start.x, step.x, view->width, t) || !narrow(start.y, step.y, view->height, t))
        return false;
    if (t[0] > 0) *a = (ts_point){start.x + t[0] * step.x, start.y + t[0] * step.y};
    if (t[1] < 1) *b = (ts_point){start.x + t[1] * step.x, start.y + t[1] * step.y};
    return true;
}

static bool walk(const ts_series *series, const ts_view *view, segment_sink *sink, void *context)
{
    ts_point last = {0}, next = {0};
    bool has_last = false;
    for (int64_t i = 0; i < series->count; i++) {
        const bool placed = place(series, i, view, &next);
        ts_point from = has_last ? last : next, to = next;
        if (placed && clip(view, &from, &to) && !sink(context, from, to)) return false;
        last = next;
        has_last = placed && series->joined;
    }
    return true;
}

typedef struct tracer {
    ts_point *out;
    int64_t count, capacity;    /* count goes on past the capacity */
    ts_point top, bottom, last; /* of the run in the present column */
} tracer;

static bool same(ts_point a, ts_point b)
{
    return a.x == b.x && a.y == b.y;
}

static void emit(tracer *t, ts_point p)
{
    if (t->count < t->capacity) t->out[t->count] = p;
    t->count++;
}

static void emit_if_new(tracer *t, ts_point p)
{
    if (t->count > t->capacity || !same(t->out[t->count - 1], p)) emit(t, p);
}

static void end_run(tracer *t)
{
    if (!t->count) return;
    const bool top_last = t->last.y - t->top.y < t->bottom.y - t->last.y;
    emit_if_new(t, top_last ? t->bottom : t->top);
    emit_if_new(t, top_last ? t->top : t->bottom);
    emit_if_new(t, t->last);
}

static void begin_run(tracer *t, ts_point p)
{
    emit(t, p);
    t->top = t->bottom = p;
}

static bool trace_segment(void *context, ts_point from, ts_point to)
{
    tracer *t = context;
    if (!t->count || !same(from, t->last)) {
        end_run(t);
        emit(t, (ts_point){NAN, NAN});
        begin_run(t, from);
    }
    if ((int64_t)to.x != (int64_t)from.x) {
        t->last = from;
        end_run(t);
        begin_run(t, to);
    }
    if (to.y < t->top.y) t->top = to;
    if (to.y > t->bottom.y) t->bottom = to;
    t->last = to;
    return t->count <= t->capacity;
}

static bool trace_point(void *context, ts_point from, ts_point to)
{
    (void)from;
    tracer *t = context;
    emit(t, to);
    return t->count <= t->capacity;
}

int64_t ts_series_trace(const ts_series *series, const ts_view *view, ts_point *out,
                        int64_t capacity)
{
    tracer t = {.out = out, .capacity = capacity};
    walk(series, view, series->joined ? trace_segment : trace_point, &t);
    if (series->joined) end_run(&t);
    return t.count <= capacity ? t.count : -1;
}

typedef struct raster {
    uint8_t *hits; /* a pixel's count of points, up to 255; 1 on a line */
    int64_t width, height;
} raster;

static ts_point within(const raster *r, ts_point p)
{
    return (ts_point){ts_clamp(p.x, 0.01, r->width - 0.01), ts_clamp(p.y, 0.01, r->height - 0.01)};
}

static bool hit_point(void *context, ts_point from, ts_point to)
{
    (void)from;
    const raster *r = context;
    const ts_point p = within(r, to);
    uint8_t *hits = &r->hits[(int64_t)p.x + (int64_t)p.y * r->width];
    *hits += *hits < UINT8_MAX;
    return true;
}

static bool hit_segment(void *context, ts_point from, ts_point to)
{
    const raster r = *(const raster *)context;
    const double one = 0x1p32; /* the steps are in fixed point */
    const ts_point a = within(&r, from), b = within(&r, to);
    const int64_t steps = 1 + (int64_t)fmax(fabs(b.x - a.x), fabs(b.y - a.y));
    const int64_t dx = (int64_t)((b.x - a.x) / steps * one);
    const int64_t dy = (int64_t)((b.y - a.y) / steps * one);
    int64_t x = (int64_t)(a.x * one), y = (int64_t)(a.y * one);
    for (int64_t i = 0; i <= steps; i++, x += dx, y += dy)
        r.hits[(x >> 32) + (y >> 32) * r.width] = 1;
    return !ts_interrupted();
}

enum { MAX_REACH = 16, PEN_SIDE = 2 * MAX_REACH + 1 };

/* Adds the pen's share of each pixel to `layers`, once for each hit. */
static void stamp(const raster *r, double radius, float *layers)
{
    const int64_t reach = (int64_t)ts_clamp(ceil(radius), 0, MAX_REACH);
    float pen[PEN_SIDE][PEN_SIDE] = {{0}};
    for (int64_t j = -reach; j <= reach; j++)
        for (int64_t i = -reach; i <= reach; i++)
            pen[j + reach][i + reach] = i || j ? ts_clamp(radius + 0.5 - hypot(i, j), 0, 1) : 1;
    for (int64_t pixel = 0; pixel < r->width * r->height; pixel++) {
        if (!r->hits[pixel]) continue;
        const int64_t x = pixel % r->width, y = pixel / r->width;
        for (int64_t j = y > reach ? y - reach : 0; j <= y + reach && j < r->height; j++)
            for (int64_t i = x > reach ? x - reach : 0; i <= x + reach && i < r->width; i++)
                layers[i + j * r->width] += r->hits[pixel] * pen[j - y + reach][i - x + reach];
    }
}

ts_status ts_series_stencil(const ts_series *series, const ts_view *view, double radius,
                            double opacity, uint8_t *cover, ts_error *err)
{
    const int64_t pixels = view->width * view->height;
    float *layers = ts_allocate_zeroed(pixels, sizeof *layers, "the picture", err);
    if (!layers) return TS_NO_MEMORY;
    for (int64_t pixel = 0; pixel < pixels; pixel++) cover[pixel] = 0;
    raster r = {cover, view->width, view->height};
    walk(series, view, series->joined ? hit_segment : hit_point, &r);
    stamp(&r, radius, layers);
    const float clear = (float)(1 - opacity);
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        if (layers[pixel] > 0)
            cover[pixel] = (uint8_t)ts_clamp(255.5F - 255 * powf(clear, layers[pixel]), 0, 255);
    free(layers);
    return ts_poll_interrupt(err);
}
