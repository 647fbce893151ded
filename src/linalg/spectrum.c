#include "linalg/spectrum.h"

#include "base/progress.h"
#include "comm/comm.h"
#include "linalg/diagonals.h"
#include "linalg/hermitian.h"
#include "linalg/qr.h"

/* op(A) is square, or for the SVD on tiles a little taller. */
typedef struct problem {
    const ts_dense *input;
    ts_intake intake;
    double scale; /* that the input already has */
    bool hermitian;
    ts_outlet values, vectors[2]; /* the vectors go nowhere if they are not wanted */

    ts_dtype dtype;
    int64_t rows, n;
    ts_tiling tiling;
    ts_matrix a;
    ts_reflectors q[2];
    ts_band band;
    ts_dense diagonal, inner[2]; /* LAPACK's real results */
} problem;

static int sides_of(const problem *p)
{
    return p->vectors[TS_LEFT].to ? 2 - p->hermitian : 0;
}

static ts_status check_hermitian(const problem *p, ts_error *err)
{
    return ts_dense_check_hermitian(p->input, &p->tiling, NULL, p->intake.largest, err);
}

static ts_status fill_band(problem *p, ts_error *err)
{
    ts_tile tile;
    const ts_matrix whole = ts_stage_block(&p->band.entries, &tile);
    const ts_status status = ts_stage_in(&p->tiling, p->input, &p->intake, p->dtype, &whole, err);
    if (status || !p->hermitian) return status;
    const bool exactly = ts_reflect_kernels_for(p->dtype)->mirror(&p->band.entries);
    return exactly ? TS_OK : check_hermitian(p, err);
}

static void sweeps_loop(ts_graph *graph, void *context)
{
    const ts_reflectors *q = context;
    ts_expect_clearing(graph, &q[TS_LEFT]);
    ts_expect_clearing(graph, &q[TS_RIGHT]);
    for (int64_t k = 0; k < q[TS_LEFT].panels && !ts_graph_failed(graph); k++) {
        ts_submit_clear(graph, &q[TS_LEFT], k);
        if (k < q[TS_RIGHT].panels) ts_submit_clear(graph, &q[TS_RIGHT], k);
    }
}

static ts_status reduce_to_band(problem *p, ts_progress *progress, ts_error *err)
{
    ts_status status;
    if ((status = ts_stage_new(&p->tiling, p->dtype, p->rows, p->n, p->hermitian, &p->a, err)) ||
        (status = ts_stage_in(&p->tiling, p->input, &p->intake, p->dtype, &p->a, err)) ||
        (p->hermitian && (status = check_hermitian(p, err))) ||
        (status = ts_reflectors_init(&p->q[TS_LEFT], &p->tiling, &p->a, p->dtype,
                                     p->hermitian ? TS_BELOW_BAND : TS_BELOW_DIAGONAL, err)))
        return status;
    progress->nested = 1;
    if (p->hermitian)
        status = ts_reduce_hermitian(&p->tiling, &p->q[TS_LEFT], p->dtype, err);
    else if (!(status = ts_reflectors_init(&p->q[TS_RIGHT], &p->tiling, &p->a, p->dtype,
                                           TS_RIGHT_OF_BAND, err)))
        status = ts_dense_run(&p->tiling, sweeps_loop, p->q, err);
    return status ? status : ts_band_gather(&p->tiling, &p->band, &p->a, err);
}

static void share_from_first_rank(const ts_dense *a)
{
    const ts_block all = ts_dense_block(a, TS_READ_WRITE);
    ts_broadcast(all.data, (int64_t)ts_block_bytes(&all), 0);
}

/* The vectors of equal values depend on LAPACK's rounding, so the ranks take one rank's. */
static ts_status solve_band(problem *p, ts_error *err)
{
    const ts_dtype real = ts_real_dtype(p->dtype);
    ts_block inner[2];
    ts_status status = ts_stage_array(&p->tiling, real, p->n, 1, &p->diagonal, err);
    for (int side = 0; !status && side < sides_of(p); side++)
        if (!(status = ts_stage_array(&p->tiling, real, p->n, p->n, &p->inner[side], err)))
            inner[side] = ts_dense_block(&p->inner[side], TS_WRITE);
    if (status) return status;
    const ts_block values = ts_dense_block(&p->diagonal, TS_WRITE);
    status = ts_band_chase(&p->band, err);
    if (!status && (!p->tiling.spread || ts_rank() == 0))
        status = ts_solve_diagonals(&p->band, values.data, sides_of(p) ? inner : NULL, err);
    if ((status = ts_dense_agree(&p->tiling, status, err))) return status;
    if (p->tiling.spread) {
        share_from_first_rank(&p->diagonal);
        for (int side = 0; side < sides_of(p); side++) share_from_first_rank(&p->inner[side]);
    }
    return ts_stage_block_out(&values, p->scale * p->intake.scale, p->values, err);
}

/* The band's entries are no longer needed, and are as large as the vectors. */
static ts_status restore_at_once(const problem *p, ts_side side, ts_error *err)
{
    const ts_block inner = ts_dense_block(&p->inner[side], TS_READ), *rows = &p->band.entries;
    ts_outlet out = p->vectors[side];
    if (side == TS_LEFT) out.op = out.op ? TS_PLAIN : TS_ADJOINT;
    ts_block_copy(side == TS_LEFT ? TS_TRANSPOSE : TS_PLAIN, &inner, rows);
    ts_band_restore(&p->band, side, rows);
    return ts_stage_block_out(rows, 1, out, err);
}

typedef struct restoring {
    const problem *p;
    ts_side side;
    ts_matrix z;
} restoring;

static void restore_loop(ts_graph *graph, void *context)
{
    const restoring *r = context;
    const bool right = r->side == TS_RIGHT;
    ts_submit_apply(graph, &r->p->q[r->side], (ts_application){right, .adjoint = right}, &r->z);
}

static ts_status restore_tiles(problem *p, ts_side side, ts_progress *progress, ts_error *err)
{
    restoring r = {p, .side = side};
    const int64_t rows = side == TS_LEFT ? p->rows : p->n;
    ts_status status = ts_stage_new(&p->tiling, p->dtype, rows, p->n, false, &r.z, err);
    if (!status && rows > p->n) status = ts_stage_set(&p->tiling, &r.z, 0, err);
    if (!status)
        status = ts_stage_in(&p->tiling, &p->inner[side], &(ts_intake){0}, p->dtype, &r.z, err);
    ts_array_release(&p->inner[side].entries);
    progress->nested = 1;
    if (!status) status = ts_band_restore_tiles(&p->tiling, &p->band, side, &r.z, err);
    progress->nested = 1;
    if (!status) status = ts_dense_run(&p->tiling, restore_loop, &r, err);
    if (!status) status = ts_stage_out(&p->tiling, &r.z, TS_WHOLE, 1, p->vectors[side], err);
    ts_matrix_release(&r.z);
    return status;
}

static ts_status solve_at_once(problem *p, ts_error *err)
{
    ts_status status = fill_band(p, err);
    if (!status) status = solve_band(p, err);
    for (int side = 0; !status && side < sides_of(p); side++)
        status = restore_at_once(p, side, err);
    return status;
}

static ts_status solve_on_tiles(problem *p, ts_error *err)
{
    ts_progress progress;
    ts_progress_begin(&progress, p->hermitian ? "eigenproblem" : "SVD", 1.4 + 3 * sides_of(p));
    ts_status status = reduce_to_band(p, &progress, err);
    if (!status) status = solve_band(p, err);
    ts_progress_reach(&progress, 1.4 + sides_of(p));
    for (int side = 0; !status && side < sides_of(p); side++)
        status = restore_tiles(p, side, &progress, err);
    ts_progress_end(&progress);
    for (int side = 0; side < 2; side++) ts_reflectors_release(&p->q[side]);
    ts_matrix_release(&p->a);
    return status;
}

static ts_tiling choose_tiling(const problem *p, const ts_wishes *wishes)
{
    /* A second stage doubles the vectors' way back, which for eigh is most of the work. */
    const int64_t most_bytes = p->hermitian && sides_of(p) ? 600 << 10 : 160 << 10;
    const bool small = p->n <= 300 && p->n * p->n * (int64_t)ts_dtype_size(p->dtype) <= most_bytes;
    return ts_grant(wishes, p->rows, p->n, small,
                    ts_small_tile_order(p->dtype, p->n >= (sides_of(p) ? 384 : 1536)));
}

static ts_status solve(problem *p, ts_error *err)
{
    if (p->n == 0) return TS_OK;
    if (ts_check_diagonals(p->n, p->hermitian, sides_of(p), err)) return TS_INVALID;
    const int64_t width = p->tiling.at_once ? p->n : p->tiling.order;
    ts_status status =
        ts_band_init(&p->band, p->n, width, p->dtype, p->hermitian, sides_of(p), err);
    if (!(status = ts_dense_agree(&p->tiling, status, err)))
        status = (p->tiling.at_once ? solve_at_once : solve_on_tiles)(p, err);
    ts_band_release(&p->band);
    ts_array_release(&p->diagonal.entries);
    for (int side = 0; side < 2; side++) ts_array_release(&p->inner[side].entries);
    return status;
}

/* A = Q R and R = W S Vt, so U = Q W. */
static ts_status solve_through_qr(problem square, const ts_wishes *wishes, ts_error *err)
{
    problem *p = &square;
    const ts_outlet u = p->vectors[TS_LEFT];
    ts_dense r = {0}, w = {0};
    ts_qr f;
    ts_status status;
    if ((status = ts_qr_factor(p->input, p->intake.op, p->dtype, wishes, &f, err)) ||
        (status = ts_stage_array(&f.tiling, p->dtype, p->n, p->n, &r, err)) ||
        (status = ts_qr_r(&f, 1, (ts_outlet){.to = &r}, err)) ||
        (u.to && (status = ts_stage_array(&f.tiling, p->dtype, p->n, p->n, &w, err))))
        goto done;
    p->input = &r;
    p->intake.op = TS_PLAIN;
    p->scale = f.scale;
    p->rows = p->n;
    p->tiling = choose_tiling(p, wishes);
    p->vectors[TS_LEFT] = (ts_outlet){.to = u.to ? &w : NULL};
    if (!(status = solve(p, err)) && u.to)
        status = ts_qr_apply(&f, (ts_application){0}, &w, NULL, u, NULL, err);
done:
    ts_array_release(&w.entries);
    ts_array_release(&r.entries);
    ts_qr_release(&f);
    return status;
}

ts_status ts_svd(const ts_dense *a, const ts_wishes *wishes, const ts_dense *values,
                 const ts_dense *u, const ts_dense *vt, ts_error *err)
{
    const bool wide = a->rows < a->columns;
    const ts_op op = wide ? TS_ADJOINT : TS_PLAIN;
    problem p = {.input = a,
                 .intake = {op, "the matrix", .squared = true},
                 .scale = 1,
                 .values = {values, .what = "the singular values"},
                 .vectors = {{wide ? vt : u, .op = op}, {wide ? u : vt, .op = op}},
                 .dtype = ts_working_dtype(a->entries.dtype),
                 .rows = wide ? a->columns : a->rows,
                 .n = ts_min(a->rows, a->columns)};
    p.tiling = choose_tiling(&p, wishes);
    const bool tall = p.tiling.at_once ? p.rows > p.n : 2 * p.rows > 3 * p.n;
    return tall && p.n ? solve_through_qr(p, wishes, err) : solve(&p, err);
}

ts_status ts_eigh(const ts_dense *a, const ts_wishes *wishes, const ts_dense *values,
                  const ts_dense *v, ts_error *err)
{
    if (ts_dense_check_square(a, err)) return TS_INVALID;
    problem p = {.input = a,
                 .intake = {.what = "the matrix", .squared = true},
                 .scale = 1,
                 .hermitian = true,
                 .values = {values, .what = "the eigenvalues"},
                 .vectors = {{.to = v}},
                 .dtype = ts_working_dtype(a->entries.dtype),
                 .rows = a->rows,
                 .n = a->rows};
    p.tiling = choose_tiling(&p, wishes);
    return solve(&p, err);
}
