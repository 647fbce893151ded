/* With Q = I - V T V^H, Q^H A Q = A - V W^H - W V^H, where X = A V T and W = X - V (T^H V^H X) / 2.
 * A V is summed where A's tiles lie, along each row of ranks and down each column. */
#include "linalg/hermitian.h"

#include <stdlib.h>

#include "base/memory.h"

typedef struct reduction {
    const ts_reflectors *q;
    const ts_matrix *a;
    ts_matrix along, down; /* the parts of A V, and of its adjoint, by the ranks that hold them */
    ts_matrix w;           /* X, then W, beside A's diagonal tiles */
    ts_matrix overlaps;    /* V_i^H X_i likewise; the first becomes T^H V^H X / 2 */
    ts_use *uses;
    int count;
    int64_t k, top; /* the panel, and its first row */
} reduction;

/* The first tile is the sum of the products of the pairs that follow. If `row`, those are A^H B. */
static void sum_products(ts_products *p, const ts_task *task)
{
    for (int i = 1; i < task->use_count; i += 2)
        ts_combine(p, 0, i > 1 ? TS_GAINS : TS_GETS, (ts_factor){i, task->row},
                   (ts_factor){.use = i + 1});
}

/* Uses: X_i, V_i^H X_i, V_i, T, `column` parts of A V, and the parts of its adjoint. */
static void join_parts(ts_products *p, const ts_task *task)
{
    for (int i = 4; i < task->use_count; i++)
        ts_combine(p, 0, i > 4 ? TS_GAINS : TS_GETS, (ts_factor){i, i >= 4 + task->column},
                   (ts_factor){.use = 3});
    ts_combine(p, 1, TS_GETS, (ts_factor){2, true}, (ts_factor){.use = 0});
}

/* Uses: the overlaps, then T. */
static ts_status join_overlaps(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_block *out = ts_task_block(task, 0), *t = ts_task_block(task, task->use_count - 1);
    ts_block sum = ts_padded_block(out->rows, out->columns, out->dtype);
    if (!(sum.data = ts_scratch(worker, ts_block_bytes(&sum), err))) return TS_NO_MEMORY;
    ts_block_copy(TS_PLAIN, out, &sum);
    for (int i = 1; i < task->use_count - 1; i++) ts_block_add(1, ts_task_block(task, i), &sum);
    ts_gemm(TS_ADJOINT, TS_PLAIN, 0.5, t, &sum, 0, out);
    return TS_OK;
}

static void subtract_product(ts_products *p, const ts_task *task)
{
    (void)task;
    ts_combine(p, 0, TS_LOSES, (ts_factor){.use = 1}, (ts_factor){.use = 2});
}

/* Uses: A_ij, V_i and W_i for each i, then V_j and W_j unless `row` says that they came first. */
static void update_column(ts_products *p, const ts_task *task)
{
    const int end = task->use_count - (task->row ? 0 : 2), v = task->row ? 1 : end, w = v + 1;
    for (int i = 0; i < end; i += 3) {
        ts_combine(p, i, TS_LOSES, (ts_factor){.use = i + 1}, (ts_factor){w, true});
        ts_combine(p, i, TS_LOSES, (ts_factor){.use = i + 2}, (ts_factor){v, true});
    }
}

static const ts_recipe SUM = {"hermitian product", .follow = sum_products},
                       JOIN = {"join", .follow = join_parts},
                       CORRECT = {"correct", .follow = subtract_product},
                       UPDATE = {"hermitian update", .follow = update_column};

static void use(reduction *r, ts_use data)
{
    r->uses[r->count++] = data;
}

/* A task of the uses listed since the last. */
static ts_task listed(reduction *r, int64_t priority, int64_t row, int64_t column)
{
    const int count = r->count;
    r->count = 0;
    return (ts_task){
        .priority = priority, .row = row, .column = column, .use_count = count, .uses = r->uses};
}

static ts_use read_v(const reduction *r, int64_t i)
{
    return i == r->top ? ts_read(&r->q->heads, 0, r->k) : ts_read(r->a, i, r->k);
}

static ts_use beside_diagonal(const ts_matrix *m, int64_t i, ts_access access)
{
    return ts_tile_use(m, i, i % m->grid.columns, access);
}

static void submit_x(ts_graph *graph, reduction *r, int64_t i)
{
    const int64_t rows = r->a->grid.rows, columns = r->a->grid.columns, end = r->a->tile_rows;
    const int64_t along = ts_min(columns, i + 1 - r->top), down = ts_min(rows, end - 1 - i);
    const int64_t priority = 2 * r->k;
    for (int64_t first = r->top; first < r->top + along; first++) {
        use(r, ts_modify(&r->along, i, first % columns));
        for (int64_t j = first; j <= i; j += columns) {
            use(r, ts_read(r->a, i, j));
            use(r, read_v(r, j));
        }
        ts_submit_recipe(graph, &SUM, listed(r, priority, false, 0));
    }
    for (int64_t first = i + 1; first <= i + down; first++) {
        use(r, ts_modify(&r->down, first % rows, i));
        for (int64_t j = first; j < end; j += rows) {
            use(r, read_v(r, j));
            use(r, ts_read(r->a, j, i));
        }
        ts_submit_recipe(graph, &SUM, listed(r, priority, true, 0));
    }
    use(r, beside_diagonal(&r->w, i, TS_READ_WRITE));
    use(r, beside_diagonal(&r->overlaps, i, TS_READ_WRITE));
    use(r, read_v(r, i));
    use(r, ts_read(&r->q->t, 0, r->k));
    for (int64_t j = r->top; j < r->top + along; j++) use(r, ts_read(&r->along, i, j % columns));
    for (int64_t j = i + 1; j <= i + down; j++) use(r, ts_read(&r->down, j % rows, i));
    ts_submit_recipe(graph, &JOIN, listed(r, priority, 0, along));
}

static void submit_w(ts_graph *graph, reduction *r)
{
    for (int64_t i = r->top; i < r->a->tile_rows; i++)
        use(r, beside_diagonal(&r->overlaps, i, i == r->top ? TS_READ_WRITE : TS_READ));
    use(r, ts_read(&r->q->t, 0, r->k));
    ts_task task = listed(r, 2 * r->k, 0, 0);
    task.body = join_overlaps;
    task.kind = "join";
    ts_submit(graph, task);
    for (int64_t i = r->top; i < r->a->tile_rows; i++) {
        use(r, beside_diagonal(&r->w, i, TS_READ_WRITE));
        use(r, read_v(r, i));
        use(r, beside_diagonal(&r->overlaps, r->top, TS_READ));
        ts_submit_recipe(graph, &CORRECT, listed(r, 2 * r->k, 0, 0));
    }
}

static void submit_update(ts_graph *graph, reduction *r, int64_t j)
{
    const int64_t rows = r->a->grid.rows, end = r->a->tile_rows;
    for (int64_t first = j; first < ts_min(j + rows, end); first++) {
        for (int64_t i = first; i < end; i += rows) {
            use(r, ts_modify(r->a, i, j));
            use(r, read_v(r, i));
            use(r, beside_diagonal(&r->w, i, TS_READ));
        }
        if (first != j) {
            use(r, read_v(r, j));
            use(r, beside_diagonal(&r->w, j, TS_READ));
        }
        ts_submit_recipe(graph, &UPDATE, listed(r, 2 * r->k + 1, first == j, 0));
    }
}

static ts_status mirror_tile(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    const ts_block *tile = ts_task_block(task, 0);
    ts_reflect_kernels_for(tile->dtype)->mirror(tile);
    return TS_OK;
}

static void reduction_loop(ts_graph *graph, void *context)
{
    reduction *r = context;
    const double tiles = (double)r->a->tile_rows;
    ts_graph_expect(graph, tiles * tiles * (1 + r->a->grid.rows + r->a->grid.columns / 2.0));
    for (int64_t i = 0; i < r->a->tile_rows; i++)
        ts_submit(graph, (ts_task){mirror_tile, TS_USES(ts_modify(r->a, i, i)), .kind = "mirror"});
    for (r->k = 0; r->k < r->q->panels && !ts_graph_failed(graph); r->k++) {
        r->top = r->k + 1;
        ts_submit_clear(graph, r->q, r->k);
        for (int64_t i = r->top; i < r->a->tile_rows; i++) submit_x(graph, r, i);
        submit_w(graph, r);
        for (int64_t j = r->top; j < r->a->tile_rows; j++) submit_update(graph, r, j);
    }
}

ts_status ts_reduce_hermitian(const ts_tiling *tiling, const ts_reflectors *q, ts_dtype dtype,
                              ts_error *err)
{
    const ts_matrix *a = q->a;
    const int64_t b = a->order, n = a->rows, wide = a->grid.columns * b;
    reduction r = {.q = q, .a = a};
    r.uses = ts_allocate(3 * a->tile_rows + 6, sizeof *r.uses, "the reduction", err);
    ts_status status = ts_dense_agree(tiling, r.uses ? TS_OK : TS_NO_MEMORY, err);
    if (!status) status = ts_stage_beside(tiling, dtype, n, wide, b, &r.along, err);
    if (!status) status = ts_stage_beside(tiling, dtype, a->grid.rows * b, n, b, &r.down, err);
    if (!status) status = ts_stage_beside(tiling, dtype, n, wide, b, &r.w, err);
    if (!status)
        status = ts_stage_beside(tiling, dtype, a->tile_rows * b, wide, b, &r.overlaps, err);
    if (!status) status = ts_dense_run(tiling, reduction_loop, &r, err);
    ts_matrix_release(&r.along);
    ts_matrix_release(&r.down);
    ts_matrix_release(&r.w);
    ts_matrix_release(&r.overlaps);
    free(r.uses);
    return status;
}
