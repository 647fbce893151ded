#include "linalg/product.h"

#include <complex.h>
#include <math.h>

#include "base/threads.h"
#include "comm/comm.h"
#include "task/device.h"

enum { THIN = 24, GRAIN = 24, MOST_ORDER = 288, LONG_ORDER = 1056 };

/* Work up to the first cost is too short to repay a graph, and is cut into independent parts. A
 * team of threads starts for less than a graph does, at about the second for each. */
static const double MOST_DIRECT_COST = 5e7, COST_OF_A_THREAD = 2e5;

double ts_dense_cost(ts_dtype working, double multiply_adds, double entries)
{
    const double words = (double)ts_dtype_size(working) / 8;
    return words * ((ts_is_complex(working) ? 4 : 2) * multiply_adds + 12 * entries);
}

/* The order that cuts an extent evenly, into at least 2 or 4 parts. It follows the shape alone, so
 * that ranks agree on it, and a result has the same bits on any number of threads. */
static int64_t even_order(int64_t extent, int64_t most)
{
    const int64_t least = extent < 250 ? 2 : 4, needed = ts_divide_up(extent, most);
    const int64_t order = ts_divide_up(extent, ts_max(needed, least));
    return order < 2 * GRAIN ? 2 * GRAIN : ts_round_up(order, order < 6 * GRAIN ? 16 : GRAIN);
}

/* A thin product only streams its matrix, which goes fastest in long columns. */
int64_t ts_product_order(int64_t m, int64_t n, int64_t k)
{
    const int64_t longer = ts_max(m, n);
    if (ts_min(m, n) >= THIN) return even_order(longer, MOST_ORDER);
    if (longer < 2 * GRAIN) return LONG_ORDER;
    return even_order(longer, k < THIN ? 8 * LONG_ORDER : LONG_ORDER);
}

/* A panel of f32 has twice the rows, and a larger tile fits the cache. Eight tiles each way remain
 * for the threads to share. */
int64_t ts_order_in_type(int64_t order, int64_t extent, ts_dtype working)
{
    if (working != TS_F32 || order < 6 * GRAIN || order > MOST_ORDER) return order;
    const int64_t eighth = ts_min(extent / 8, 22 * GRAIN);
    return ts_round_up(ts_max(eighth, order), 2 * GRAIN);
}

/* Lines of B are independent, so they are what threads share. */
int64_t ts_sweep_order(int64_t n, int64_t others)
{
    if (others < THIN) return n < 3000 ? 256 : 512;
    const int64_t order = even_order(others, MOST_ORDER);
    return n > 8 * others && order < 8 * GRAIN ? 8 * GRAIN : order;
}

static ts_use read_op(ts_op op, const ts_matrix *a, int64_t i, int64_t j)
{
    return op ? ts_read(a, j, i) : ts_read(a, i, j);
}

/* Where C is thin, it travels instead of the matrix. */
static void submit_update(ts_graph *graph, const ts_gemm_plan *plan, ts_use a, ts_use b,
                          const ts_matrix *c, int64_t i, int64_t j, int64_t priority)
{
    const ts_home home = c->columns < THIN ? a.home : c->rows < THIN ? b.home : 0;
    ts_submit_gemm(graph, plan, a, b, ts_modify(c, i, j), priority, home);
}

static void clear(const ts_dense *a)
{
    const ts_block entries = ts_dense_block(a, TS_WRITE);
    ts_block_set(TS_WHOLE, 0, 0, &entries);
}

typedef struct product {
    ts_gemm_plan first, later;
    ts_matrix a, b, c;
} product;

static void product_loop(ts_graph *graph, void *context)
{
    const product *p = context;
    const int64_t steps = p->first.op_a ? p->a.tile_rows : p->a.tile_columns;
    ts_expect(graph, (double)steps * (double)p->c.tile_rows * (double)p->c.tile_columns);
    for (int64_t k = 0; k < steps && !ts_stopped(graph); k++)
        for (ts_walk w = ts_every_tile(&p->c); ts_next(&w);)
            submit_update(graph, k ? &p->later : &p->first, read_op(p->first.op_a, &p->a, w.i, k),
                          read_op(p->first.op_b, &p->b, k, w.j), &p->c, w.i, w.j, k);
}

/* C is a vector, whose entries do not depend on how it is cut. */
static void multiply_by_rows(const ts_gemm_plan *plan, const ts_block *a, const ts_block *b,
                             const ts_block *c)
{
    const int64_t rows = ts_round_up(ts_divide_up(c->rows, ts_thread_count()), 16);
#pragma omp parallel for num_threads(ts_thread_count())
    for (int64_t i = 0; i < c->rows; i += rows) {
        const ts_block to = ts_block_part(c, i, 0, ts_min(rows, c->rows - i), 1);
        const ts_block left = ts_part_of(plan->op_a, a, i, 0, to.rows, b->rows);
        ts_gemm_as(plan, &left, b, &to);
    }
}

static bool suits_rows(const ts_gemm_plan *plan, const ts_dense *a, const ts_dense *b,
                       const ts_dense *c, const ts_tiling *tiling)
{
    const double entries = (double)a->rows * (double)a->columns;
    const double cost = ts_dense_cost(c->entries.dtype, entries, entries);
    return tiling->open && c->columns == 1 && c->rows > 2 * GRAIN && !plan->op_b &&
           !plan->absolute_a && a->entries.dtype == c->entries.dtype &&
           b->entries.dtype == c->entries.dtype && cost < MOST_DIRECT_COST &&
           (!tiling->at_once || cost > 4 * COST_OF_A_THREAD * ts_thread_count());
}

ts_status ts_multiply(const ts_gemm_plan *plan, const ts_dense *a, const ts_dense *b,
                      const ts_dense *c, const ts_tiling *tiling, ts_error *err)
{
    const ts_dtype dtype = ts_working_dtype(c->entries.dtype);
    if (plan->beta == 0 && (plan->op_a ? a->rows : a->columns) == 0) {
        clear(c);
        return TS_OK;
    }
    const bool by_rows = suits_rows(plan, a, b, c, tiling);
    if ((tiling->at_once || by_rows) && dtype == c->entries.dtype) {
        const ts_block x = ts_dense_block(a, TS_READ), y = ts_dense_block(b, TS_READ);
        const ts_block z = ts_dense_block(c, TS_READ_WRITE);
        (by_rows ? multiply_by_rows : ts_gemm_as)(plan, &x, &y, &z);
        return TS_OK;
    }
    product p = {.first = *plan, .later = *plan};
    p.later.beta = 1;
    /* A matrix that is read only once is converted on the way. */
    ts_status status =
        ts_work_input(a, c->columns < THIN ? a->entries.dtype : dtype, tiling, &p.a, err);
    if (!status) status = ts_work_input(b, dtype, tiling, &p.b, err);
    if (!status) status = ts_work_output(c, dtype, tiling, &p.c, err);
    if (!status && plan->beta != 0 && p.c.storage.storage != c->entries.storage)
        status = ts_dense_load(c, (ts_copy){0}, tiling, &p.c, NULL, NULL, err);
    if (!status) status = ts_dense_work(tiling, "product", product_loop, &p, err);
    if (!status) status = ts_dense_store(&p.c, (ts_copy){0}, tiling, c, err);
    ts_matrix_release(&p.a);
    ts_matrix_release(&p.b);
    ts_matrix_release(&p.c);
    return status;
}

ts_sweep ts_plan_sweep(ts_triangle how, bool inverse, const ts_matrix *a, const ts_matrix *b)
{
    const ts_op left = how.right ? TS_PLAIN : how.op, right = how.right ? how.op : TS_PLAIN;
    return (ts_sweep){{how, inverse}, {left, right, inverse ? -1 : 1, .beta = 1}, a, b, 0};
}

/* The row or column of B at this position in the order of a solve. */
static int64_t line_at(const ts_sweep *s, int64_t position)
{
    return ts_triangle_runs_forward(s->diagonal.how) ? position : s->a->tile_rows - 1 - position;
}

static void submit_diagonal(ts_graph *graph, const ts_sweep *s, int64_t k, int64_t priority)
{
    const bool right = s->diagonal.how.right;
    for (int64_t j = 0; j < (right ? s->b->tile_rows : s->b->tile_columns); j++)
        ts_submit_triangular(graph, &s->diagonal, ts_read(s->a, k, k),
                             right ? ts_modify(s->b, j, k) : ts_modify(s->b, k, j), priority);
}

/* Line k of B changes those after it. */
static void submit_updates(ts_graph *graph, const ts_sweep *s, int64_t position, int64_t step)
{
    const ts_matrix *a = s->a, *b = s->b;
    const ts_triangle how = s->diagonal.how;
    const int64_t k = line_at(s, position);
    for (int64_t later = position + 1; later < a->tile_rows; later++) {
        const int64_t i = line_at(s, later);
        const int64_t priority =
            s->first_priority + (s->diagonal.inverse ? ts_step_priority(a, step, later) : 2 * step);
        for (int64_t j = 0; how.right && j < b->tile_rows; j++)
            submit_update(graph, &s->update, ts_read(b, j, k), read_op(how.op, a, k, i), b, j, i,
                          priority);
        for (int64_t j = 0; !how.right && j < b->tile_columns; j++)
            submit_update(graph, &s->update, read_op(how.op, a, i, k), ts_read(b, k, j), b, i, j,
                          priority);
    }
}

/* A product undoes a solve: the same steps, backwards. */
void ts_submit_sweep(ts_graph *graph, const ts_sweep *s)
{
    const int64_t steps = s->a->tile_rows;
    const bool inverse = s->diagonal.inverse;
    ts_expect(graph,
              (double)s->b->tile_rows * (double)s->b->tile_columns * (double)(steps + 1) / 2);
    for (int64_t step = 0; step < steps && !ts_stopped(graph); step++) {
        const int64_t position = inverse ? step : steps - 1 - step;
        const int64_t priority = s->first_priority + ts_step_priority(s->a, step, step);
        if (inverse) submit_diagonal(graph, s, line_at(s, position), priority);
        submit_updates(graph, s, position, step);
        if (!inverse) submit_diagonal(graph, s, line_at(s, position), 2 * step + 1);
    }
}

/* NaN can, in that it shows in the result. */
static bool can_divide(ts_number x)
{
    return x != 0 && !isinf(creal(x)) && !isinf(cimag(x));
}

static ts_status check_diagonal(const ts_matrix *a, ts_error *err)
{
    int64_t first = INT64_MAX;
    for (int64_t k = 0; k < a->tile_rows && first == INT64_MAX; k++) {
        ts_tile *tile = ts_tile_at(a, k, k);
        if (tile && ts_handle_to_host(&tile->handle, TS_READ, err))
            continue; /* a run will fail too */
        for (int64_t i = tile ? tile->block.rows - 1 : -1; i >= 0; i--) {
            const ts_number entry = ts_block_get(&tile->block, i, i);
            if (!can_divide(entry)) first = 2 * (k * a->order + i + 1) + (entry == 0);
        }
    }
    if (ts_is_spread(a)) ts_allreduce(&first, 1, TS_I64, TS_BY_MIN);
    if (first == INT64_MAX) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "%sentry (%lld, %lld) of the matrix is %s",
                   first % 2 ? "the matrix is singular: " : "", (long long)first / 2,
                   (long long)first / 2, first % 2 ? "zero" : "infinite");
}

typedef struct triangular_work {
    ts_sweep sweep;
    ts_copy result;
} triangular_work;

static void triangular_loop(ts_graph *graph, void *context)
{
    const triangular_work *work = context;
    ts_submit_sweep(graph, &work->sweep);
    ts_submit_measure(graph, &work->result);
}

/* NaN in A reaches the result, so A is searched only then. */
static ts_status sweep_checked(ts_triangular_plan plan, const ts_dense *a, const ts_matrix *tiles,
                               const ts_matrix *x, const ts_tiling *tiling, ts_error *err)
{
    ts_findings findings = {0};
    triangular_work work = {ts_plan_sweep(plan.how, plan.inverse, tiles, x),
                            {.from = x, .findings = &findings}};
    ts_status status =
        ts_dense_work(tiling, plan.inverse ? "solution" : "product", triangular_loop, &work, err);
    if (status || !ts_dense_check_result(&findings, tiling, x, err)) return status;
    const ts_copy triangle = {.part = plan.how.upper ? TS_UPPER : TS_LOWER, .unit = plan.how.unit};
    status = ts_dense_measure(a, triangle, tiling, "the matrix", NULL, err);
    return status ? status : TS_INVALID;
}

typedef struct direct_sweep {
    ts_triangular_plan plan;
    double alpha;
    ts_block triangle, from, to;
} direct_sweep;

/* Takes some lines of B, and says whether their result is finite. */
static bool sweep_lines(const direct_sweep *s, int64_t first, int64_t count)
{
    const ts_op along = s->plan.how.right ? TS_TRANSPOSE : TS_PLAIN;
    const ts_block from = ts_part_of(along, &s->from, 0, first, s->triangle.rows, count);
    const ts_block to = ts_part_of(along, &s->to, 0, first, s->triangle.rows, count);
    if (s->plan.inverse) {
        ts_block_copy(TS_PLAIN, &from, &to);
        ts_trsm(s->plan.how, s->alpha, &s->triangle, &to);
    } else {
        ts_trmm_into(s->plan.how, s->alpha, &s->triangle, &from, &to);
    }
    return isfinite(ts_block_largest(&to));
}

/* Short work, tried with no tiles. False leaves it to the general way, which finds the cause. */
static bool apply_directly(ts_triangular_plan plan, double alpha, const ts_dense *a,
                           const ts_dense *b, const ts_dense *x, const ts_tiling *tiling)
{
    const ts_dtype dtype = x->entries.dtype;
    const int64_t n = a->rows, lines = plan.how.right ? b->rows : b->columns;
    const double cost = ts_dense_cost(dtype, (double)n * (double)n * (double)lines / 2, 0);
    /* A product on the left makes no copy of B, so it stays ahead of tiles for longer. */
    const double most = (plan.inverse || plan.how.right ? 1 : 4) * MOST_DIRECT_COST;
    const bool shared =
        tiling->open && lines > 2 * GRAIN && cost > 2 * COST_OF_A_THREAD && cost < most;
    if (!(tiling->at_once || shared) || dtype != ts_working_dtype(dtype) ||
        x->entries.storage == b->entries.storage)
        return false;
    const direct_sweep s = {plan, alpha, ts_dense_block(a, TS_READ), ts_dense_block(b, TS_READ),
                            ts_dense_block(x, TS_WRITE)};
    for (int64_t i = 0; plan.inverse && !plan.how.unit && i < n; i++)
        if (!can_divide(ts_block_get(&s.triangle, i, i))) return false;
    if (!shared) return sweep_lines(&s, 0, lines);
    const int64_t parts = ts_divide_up(lines, even_order(lines, MOST_ORDER));
    const int64_t width = ts_round_up(ts_divide_up(lines, parts), 8);
    bool finite = true;
#pragma omp parallel for num_threads(ts_thread_count()) reduction(&& : finite) if (cost > COST_OF_A_THREAD * ts_thread_count())
    for (int64_t first = 0; first < lines; first += width)
        finite &= sweep_lines(&s, first, ts_min(width, lines - first));
    return finite;
}

ts_status ts_apply_triangle(ts_triangular_plan plan, double alpha, const ts_dense *a,
                            const ts_dense *b, const ts_dense *x, const ts_tiling *tiling,
                            ts_error *err)
{
    if (apply_directly(plan, alpha, a, b, x, tiling)) return TS_OK;
    const ts_dtype dtype = ts_working_dtype(x->entries.dtype);
    ts_matrix tiles, work = {0};
    ts_status status = ts_work_input(a, dtype, tiling, &tiles, err);
    if (!status && plan.inverse && !plan.how.unit) status = check_diagonal(&tiles, err);
    if (!status) status = ts_work_output(x, dtype, tiling, &work, err);
    if (!status) status = ts_dense_load(b, (ts_copy){0}, tiling, &work, "B", NULL, err);
    if (!status) status = sweep_checked(plan, a, &tiles, &work, tiling, err);
    const ts_copy scaled = {.scale = alpha};
    if (!status) status = ts_dense_store(&work, scaled, tiling, x, err);
    if (!status && (fabs(alpha) > 1 || dtype != x->entries.dtype))
        status = ts_dense_measure(x, (ts_copy){0}, tiling, "the result", NULL, err);
    if (!status && alpha == 0) clear(x);
    ts_matrix_release(&tiles);
    ts_matrix_release(&work);
    return status;
}
