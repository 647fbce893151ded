#include "linalg/qr.h"

#include <string.h>

#include "base/progress.h"

static ts_tiling choose_tiling(const ts_wishes *wishes, int64_t m, int64_t n, ts_dtype dtype)
{
    const double k = (double)ts_min(m, n), weight = (double)ts_dtype_size(dtype) / 8;
    const bool small = m <= 32 || (double)m * (double)n * (k + 16) * weight < 5e6;
    const int64_t narrowest = 256 / (int64_t)ts_dtype_size(dtype);
    if (n <= narrowest) return ts_grant(wishes, m, n, small, 1024);
    return ts_grant(wishes, m, n, small,
                    ts_small_tile_order(dtype, (double)m * (double)n * k >= 4e8 && k > 128));
}

static ts_status factor_at_once(const ts_dense *a, ts_intake *intake, ts_qr *f, ts_error *err)
{
    const int64_t m = f->rows, n = f->columns, k = ts_min(m, n);
    f->v = ts_padded_block(m, n, f->dtype);
    f->r = f->t = ts_padded_block(k, n, f->dtype);
    const int64_t entries = (f->v.leading + 4 * f->r.leading) * n;
    ts_status status = ts_stage_array(&f->tiling, f->dtype, entries, 1, &f->room, err);
    if (status) return status;
    f->v.data = ts_array_acquire(&f->room.entries, TS_WRITE);
    f->r.data = memset(ts_block_at(&f->v, 0, n), 0, 2 * ts_block_bytes(&f->r));
    f->t.data = ts_block_at(&f->r, 0, n);
    ts_tile tile;
    const ts_matrix whole = ts_stage_block(&f->v, &tile);
    if ((status = ts_stage_in(&f->tiling, a, intake, f->dtype, &whole, err))) return status;
    ts_reflect_kernels_for(f->dtype)->factor(&f->v, &f->r, &f->t, ts_block_at(&f->t, 0, n));
    f->v.columns = f->t.columns = k;
    return TS_OK;
}

static void factor_loop(ts_graph *graph, void *context)
{
    const ts_reflectors *q = context;
    ts_expect_clearing(graph, q);
    for (int64_t k = 0; k < q->panels && !ts_graph_failed(graph); k++) ts_submit_clear(graph, q, k);
}

static ts_status factor_tiles(const ts_dense *a, ts_intake *intake, ts_qr *f, ts_error *err)
{
    ts_status status;
    if ((status = ts_stage_new(&f->tiling, f->dtype, f->rows, f->columns, false, &f->a, err)) ||
        (status = ts_reflectors_init(&f->q, &f->tiling, &f->a, f->dtype, TS_BELOW_DIAGONAL, err)))
        return status;
    const bool fused = f->q.downwards;
    intake->sequel = fused ? factor_loop : NULL;
    intake->context = &f->q;
    ts_progress progress;
    ts_progress_begin(&progress, "QR", 1);
    progress.nested = fused;
    status = ts_stage_in(&f->tiling, a, intake, f->dtype, &f->a, err);
    progress.nested = !fused;
    if (!status && (!fused || intake->sequel))
        status = ts_dense_run(&f->tiling, factor_loop, &f->q, err);
    ts_progress_end(&progress);
    return status;
}

ts_status ts_qr_factor(const ts_dense *a, ts_op op, ts_dtype dtype, const ts_wishes *wishes,
                       ts_qr *out, ts_error *err)
{
    const int64_t m = op ? a->columns : a->rows, n = op ? a->rows : a->columns;
    *out = (ts_qr){choose_tiling(wishes, m, n, dtype), dtype, m, .columns = n};
    ts_intake intake = {op, .what = "the matrix"};
    const ts_status status =
        (out->tiling.at_once ? factor_at_once : factor_tiles)(a, &intake, out, err);
    out->scale = intake.scale;
    return status;
}

void ts_qr_release(ts_qr *f)
{
    ts_reflectors_release(&f->q);
    ts_matrix_release(&f->a);
    ts_array_release(&f->room.entries);
    *f = (ts_qr){0};
}

ts_status ts_qr_r(const ts_qr *f, double scale, ts_outlet out, ts_error *err)
{
    if (f->tiling.at_once) return ts_stage_block_out(&f->r, scale, out, err);
    return ts_stage_out(&f->tiling, &f->a, TS_UPPER, scale, out, err);
}

/* C - V op(T) (V^H C), or C - (C V) op(T) V^H, a strip at a time. */
static void apply_at_once(const ts_qr *f, ts_application how, const ts_block *c, ts_block w)
{
    const ts_op op = how.adjoint ? TS_ADJOINT : TS_PLAIN;
    const int64_t length = how.right ? c->rows : c->columns;
    const int64_t strip = how.right ? w.rows : w.columns;
    ts_block tw = w;
    tw.data = ts_block_at(&w, 0, w.columns);
    for (int64_t first = 0; first < length && f->t.rows; first += strip) {
        if (how.right) {
            w.rows = tw.rows = ts_min(strip, length - first);
            const ts_block part = ts_block_part(c, first, 0, w.rows, c->columns);
            ts_gemm(TS_PLAIN, TS_PLAIN, 1, &part, &f->v, 0, &w);
            ts_gemm(TS_PLAIN, op, 1, &w, &f->t, 0, &tw);
            ts_gemm(TS_PLAIN, TS_ADJOINT, -1, &tw, &f->v, 1, &part);
        } else {
            w.columns = tw.columns = ts_min(strip, length - first);
            const ts_block part = ts_block_part(c, 0, first, c->rows, w.columns);
            ts_gemm(TS_ADJOINT, TS_PLAIN, 1, &f->v, &part, 0, &w);
            ts_gemm(op, TS_PLAIN, 1, &f->t, &w, 0, &tw);
            ts_gemm(TS_PLAIN, TS_PLAIN, -1, &f->v, &tw, 1, &part);
        }
    }
}

/* C in the factorization's own form: one block, with room for the products, or tiles. */
typedef struct target {
    const ts_qr *f;
    ts_application how;
    ts_matrix c;
    ts_tile tile;
    ts_dense room;
    ts_block w;
} target;

static ts_status make_target(target *t, int64_t rows, int64_t columns, ts_error *err)
{
    enum { STRIP = 192 };
    const ts_qr *f = t->f;
    if (!f->tiling.at_once)
        return ts_stage_beside(&f->tiling, f->dtype, rows, columns, f->a.order, &t->c, err);
    ts_block c = ts_padded_block(rows, columns, f->dtype);
    t->w = t->how.right ? ts_padded_block(ts_min(rows, STRIP), f->t.rows, f->dtype)
                        : ts_padded_block(f->t.rows, ts_min(columns, STRIP), f->dtype);
    const ts_status status = ts_stage_array(
        &f->tiling, f->dtype, c.leading,
        columns + (2 * t->w.leading * t->w.columns + c.leading - 1) / c.leading, &t->room, err);
    if (status) return status;
    c.data = ts_array_acquire(&t->room.entries, TS_WRITE);
    t->w.data = ts_block_at(&c, 0, columns);
    t->c = ts_stage_block(&c, &t->tile);
    return TS_OK;
}

static void apply_loop(ts_graph *graph, void *context)
{
    const target *t = context;
    if (graph)
        ts_submit_apply(graph, &t->f->q, t->how, &t->c);
    else
        apply_at_once(t->f, t->how, &t->tile.block, t->w);
}

ts_status ts_qr_apply(const ts_qr *f, ts_application how, const ts_dense *b, const char *what,
                      ts_outlet out, double *scale, ts_error *err)
{
    how.to_identity = !b;
    target t = {f, .how = how};
    ts_intake intake = {.what = what, .scale = 1};
    ts_status status =
        make_target(&t, b && how.right ? b->rows : f->rows, (b ? b : out.to)->columns, err);
    if (!status && (!b || b->rows < t.c.rows)) status = ts_stage_set(&f->tiling, &t.c, !b, err);
    if (!status && b) status = ts_stage_in(&f->tiling, b, &intake, f->dtype, &t.c, err);
    if (!status) status = ts_dense_run(&f->tiling, apply_loop, &t, err);
    if (!status)
        status = ts_stage_out(&f->tiling, &t.c, TS_WHOLE, scale ? 1 : intake.scale, out, err);
    if (scale) *scale = intake.scale;
    if (!f->tiling.at_once) ts_matrix_release(&t.c);
    ts_array_release(&t.room.entries);
    return status;
}
