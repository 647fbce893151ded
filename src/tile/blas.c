#include "tile/blas.h"

#include <complex.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tile/kernels.h"

enum {
    WORKSPACE_BYTES = 1 << 20,
    STACK_BYTES = 32 << 10,
    PANEL_BYTES = 120 << 10, /* of a triangle's rows, also on the stack */
    DEPTH_BYTES = 3072, /* of a panel's column, at which the panel still fits the first cache */
    CONVERTED_ORDER = 64
};

static pthread_key_t workspace_key;

static void make_workspace_key(void)
{
    pthread_key_create(&workspace_key, free);
}

/* This thread's room for packing, or NULL without memory. */
static char *workspace(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local char *room;
    if (room) return room;
    ts_error unused;
    pthread_once(&once, make_workspace_key);
    room = ts_allocate(WORKSPACE_BYTES, 1, "a product's workspace", &unused);
    pthread_setspecific(workspace_key, room);
    return room;
}

size_t ts_packed_bytes(ts_dtype dtype, bool right, int64_t across, int64_t depth)
{
    const ts_dense_kernels *kernels = ts_dense_kernels_for(dtype);
    const int64_t width = right ? kernels->panel_columns : kernels->panel_rows;
    return (size_t)(ts_round_up(across, width) * depth) * ts_dtype_size(dtype);
}

void ts_pack_left(ts_op op, const ts_block *a, void *packed)
{
    const ts_dense_kernels *kernels = ts_dense_kernels_for(a->dtype);
    const int64_t width = kernels->panel_rows, size = (int64_t)ts_dtype_size(a->dtype);
    if (!op) kernels->pack(a, width, packed);
    for (int64_t i = 0; op && i < a->columns; i += width) {
        const ts_block from = ts_block_part(a, 0, i, a->rows, ts_min(width, a->columns - i));
        const ts_block to = {(char *)packed + i * a->rows * size, from.columns, a->rows, width,
                             a->dtype};
        kernels->copy(op, &from, &to);
    }
}

void ts_pack_right(const ts_block *b, void *packed)
{
    const ts_dense_kernels *kernels = ts_dense_kernels_for(b->dtype);
    kernels->pack(b, kernels->panel_columns, packed);
}

static ts_panels left_panels(const ts_dense_kernels *kernels, const ts_block *a)
{
    return (ts_panels){a->data, kernels->panel_rows, a->leading, 0};
}

static ts_panels packed_panels(const ts_dense_kernels *kernels, const void *packed, int64_t depth)
{
    return (ts_panels){packed, kernels->panel_rows * depth, kernels->panel_rows, 0};
}

static ts_panels right_panels(const ts_dense_kernels *kernels, ts_op op, const ts_block *b,
                              const void *packed)
{
    const int64_t width = kernels->panel_columns;
    if (!op) return (ts_panels){b->data, width * b->leading, 1, b->leading};
    return packed ? (ts_panels){packed, width * b->columns, width, 1}
                  : (ts_panels){b->data, width, b->leading, 1};
}

void ts_gemm_packed(const ts_gemm_plan *plan, const void *a, const ts_block *b,
                    const void *packed_b, const ts_block *c)
{
    const ts_dense_kernels *kernels = ts_dense_kernels_for(c->dtype);
    const int64_t depth = plan->op_b ? b->columns : b->rows;
    kernels->multiply(&(ts_product){packed_panels(kernels, a, depth),
                                    right_panels(kernels, plan->op_b, b, packed_b), depth,
                                    plan->alpha, plan->beta, plan->op_b == TS_ADJOINT, plan->part,
                                    0},
                      c);
}

/* Cuts `count` into equal runs of at most about `most`, each a multiple of `grain`. */
static int64_t even_run(int64_t count, int64_t most, int64_t grain)
{
    if (count <= most) return count;
    const int64_t runs = (count + most - 1) / most;
    return ts_round_up((count + runs - 1) / runs, grain);
}

typedef struct multiplication {
    ts_gemm_plan plan;
    const ts_block *a, *b, *c;
    int64_t depth, diagonal;
    bool pack_a, pack_b;
} multiplication;

/* Terms [k, k + depth) of the columns [j, j + columns), with half the room for each operand. */
static void multiply_slab(const multiplication *m, int64_t k, int64_t depth, int64_t j,
                          int64_t columns, char *room, int64_t half)
{
    const ts_dense_kernels *kernels = ts_dense_kernels_for(m->c->dtype);
    const ts_gemm_plan *plan = &m->plan;
    const int64_t width = kernels->panel_rows;
    const int64_t fit = half * 3 / 4 / (depth * (int64_t)ts_dtype_size(m->c->dtype));
    const int64_t run = even_run(m->c->rows, fit / width * width, width);
    const ts_block b = ts_part_of(plan->op_b, m->b, k, j, depth, columns);
    if (m->pack_b) ts_pack_right(&b, room + half);
    ts_product product = {.b =
                              right_panels(kernels, plan->op_b, &b, m->pack_b ? room + half : NULL),
                          .depth = depth,
                          .alpha = plan->alpha,
                          .beta = k ? 1 : plan->beta,
                          .conjugate_b = plan->op_b == TS_ADJOINT,
                          .part = plan->part};
    for (int64_t i = 0; i < m->c->rows; i += run) {
        const ts_block c = ts_block_part(m->c, i, j, ts_min(run, m->c->rows - i), columns);
        product.diagonal = m->diagonal + j - i;
        if (plan->part == TS_LOWER && product.diagonal >= c.rows) continue;
        if (plan->part == TS_UPPER && product.diagonal + columns <= 0) break;
        const ts_block a = ts_part_of(plan->op_a, m->a, i, k, c.rows, depth);
        if (m->pack_a) ts_pack_left(plan->op_a, &a, room);
        product.a = m->pack_a ? packed_panels(kernels, room, depth) : left_panels(kernels, &a);
        kernels->multiply(&product, &c);
    }
}

static void multiply_in(const multiplication *m, char *room, int64_t bytes)
{
    const ts_dense_kernels *kernels = ts_dense_kernels_for(m->c->dtype);
    const int64_t size = (int64_t)ts_dtype_size(m->c->dtype), half = bytes / 2;
    const int64_t most = ts_min(DEPTH_BYTES / size, half * 3 / 4 / (kernels->panel_rows * size));
    /* Columns that are read where they lie are each a stream, of which a processor follows few. */
    const bool streams = !m->pack_a && m->a->leading * m->depth * size > WORKSPACE_BYTES / 2;
    const int64_t run = even_run(m->depth, streams ? 16 : most, 1), n = m->c->columns;
    const int64_t width = kernels->panel_columns;
    const int64_t columns = m->pack_b ? even_run(n, half / (run * size) / width * width, width) : n;
    for (int64_t j = 0; j < n; j += columns)
        for (int64_t k = 0; k < m->depth; k += run)
            multiply_slab(m, k, ts_min(run, m->depth - k), j, ts_min(columns, n - j), room, half);
}

/* Without memory for the workspace, the product is only slower. */
static __attribute__((noinline)) void multiply_on_stack(const multiplication *m)
{
    _Alignas(TS_ALIGNMENT) char room[STACK_BYTES];
    multiply_in(m, room, sizeof room);
}

static bool multiply_vector(const multiplication *m)
{
    const ts_gemm_plan *plan = &m->plan;
    const ts_block *a = m->a, *b = m->b, *c = m->c;
    const bool conjugates_b = plan->op_b == TS_ADJOINT && ts_is_complex(c->dtype);
    if (c->columns != 1 || plan->part || conjugates_b || (plan->op_b && b->leading != 1))
        return false;
    if (plan->beta == 0)
        ts_block_set(TS_WHOLE, 0, 0, c);
    else if (plan->beta != 1)
        ts_block_scale(plan->beta, c);
    ts_dense_kernels_for(c->dtype)->add_vector_product(plan->op_a, plan->alpha, a, b->data,
                                                       c->data);
    return true;
}

/* Whether a block's columns stay in the caches without evicting each other. */
static bool is_compact(const ts_block *a)
{
    const int64_t step = a->leading * (int64_t)ts_dtype_size(a->dtype);
    return step * a->columns <= (step % 512 ? 256 << 10 : 40 << 10) || a->columns <= 8;
}

static void multiply(multiplication *m)
{
    if (multiply_vector(m)) return;
    const ts_dense_kernels *kernels = ts_dense_kernels_for(m->c->dtype);
    const ts_gemm_plan *plan = &m->plan;
    m->pack_a = plan->op_a || (m->c->columns > 2 * kernels->panel_columns && !is_compact(m->a));
    m->pack_b = plan->op_b && m->c->rows > kernels->panel_rows && !is_compact(m->b);
    if (!m->pack_a && !m->pack_b && is_compact(m->a)) {
        kernels->multiply(&(ts_product){left_panels(kernels, m->a),
                                        right_panels(kernels, plan->op_b, m->b, NULL), m->depth,
                                        plan->alpha, plan->beta, plan->op_b == TS_ADJOINT,
                                        plan->part, m->diagonal},
                          m->c);
        return;
    }
    char *room = workspace();
    if (room)
        multiply_in(m, room, WORKSPACE_BYTES);
    else
        multiply_on_stack(m);
}

/* `a` if it has the type, else a copy in `room`. */
static ts_block in_type(const ts_block *a, ts_dtype dtype, void *room)
{
    if (a->dtype == dtype) return *a;
    const ts_block copy = {room, a->rows, a->columns, a->rows, dtype};
    ts_block_copy(TS_PLAIN, a, &copy);
    return copy;
}

static ts_block without_signs(const ts_block *a, void *room)
{
    const ts_block copy = {room, a->rows, a->columns, a->rows, a->dtype};
    ts_dense_kernels_for(a->dtype)->absolute(a, &copy);
    return copy;
}

/* Operands of another type are converted a square at a time. */
static __attribute__((noinline)) void multiply_converted(const multiplication *m)
{
    enum { SIDE = CONVERTED_ORDER };
    _Alignas(TS_ALIGNMENT) ts_number rooms[2][SIDE * SIDE];
    const ts_block *c = m->c;
    const int64_t across = m->b->dtype == c->dtype ? c->columns : SIDE;
    /* Long columns stream best, where a thin product leaves little else to do. */
    const bool streams = c->columns <= 8 && !m->plan.op_a;
    const int64_t deep = streams ? 8 : SIDE, tall = SIDE * SIDE / deep;
    for (int64_t j = 0; j < c->columns; j += across)
        for (int64_t k = 0; k < m->depth; k += deep) {
            const int64_t depth = ts_min(deep, m->depth - k);
            const int64_t columns = ts_min(across, c->columns - j);
            const ts_block b_part = ts_part_of(m->plan.op_b, m->b, k, j, depth, columns);
            const ts_block b = in_type(&b_part, c->dtype, rooms[1]);
            for (int64_t i = 0; i < c->rows; i += tall) {
                const ts_block to = ts_block_part(c, i, j, ts_min(tall, c->rows - i), columns);
                const ts_block a_part = ts_part_of(m->plan.op_a, m->a, i, k, to.rows, depth);
                ts_block a = in_type(&a_part, c->dtype, rooms[0]);
                if (m->plan.absolute_a) a = without_signs(&a, rooms[0]);
                multiplication part = {m->plan, &a, &b, &to, depth, .diagonal = j - i};
                if (k) part.plan.beta = 1;
                multiply(&part);
            }
        }
}

void ts_gemm_as(const ts_gemm_plan *plan, const ts_block *a, const ts_block *b, const ts_block *c)
{
    multiplication m = {*plan, a, b, c, .depth = plan->op_a ? a->rows : a->columns};
    if (c->rows == 0 || c->columns == 0) return;
    if (m.depth == 0)
        ts_dense_kernels_for(c->dtype)->multiply(
            &(ts_product){
                {.data = c->data}, {.data = c->data}, .beta = plan->beta, .part = plan->part},
            c);
    else if (a->dtype == c->dtype && b->dtype == c->dtype && !plan->absolute_a)
        multiply(&m);
    else
        multiply_converted(&m);
}

void ts_gemm_part(ts_part part, ts_op op_a, ts_op op_b, ts_number alpha, const ts_block *a,
                  const ts_block *b, ts_number beta, const ts_block *c)
{
    ts_gemm_as(&(ts_gemm_plan){op_a, op_b, alpha, beta, .part = part}, a, b, c);
}

void ts_gemm(ts_op op_a, ts_op op_b, ts_number alpha, const ts_block *a, const ts_block *b,
             ts_number beta, const ts_block *c)
{
    ts_gemm_part(TS_WHOLE, op_a, op_b, alpha, a, b, beta, c);
}

void ts_herk(ts_part part, ts_op op, double alpha, const ts_block *a, double beta,
             const ts_block *c)
{
    ts_gemm_part(part, op ? TS_ADJOINT : TS_PLAIN, op ? TS_PLAIN : TS_ADJOINT, alpha, a, a, beta,
                 c);
    for (int64_t i = 0; ts_is_complex(c->dtype) && i < c->rows; i++)
        ts_block_put(c, i, i, creal(ts_block_get(c, i, i)));
}

static __attribute__((noinline)) void apply_copied_triangle(ts_triangle how, bool inverse,
                                                            const ts_block *a, const ts_block *b)
{
    /* Complex types stop at half the order. */
    _Alignas(TS_ALIGNMENT) double room[TS_MOST_KERNEL_TRIANGLE * (TS_MOST_KERNEL_TRIANGLE + 8)];
    const ts_block copy = {room, a->rows, a->rows, ts_round_up(a->rows, 8) | 8, b->dtype};
    ts_block_copy(TS_PLAIN, a, &copy);
    ts_dense_kernels_for(b->dtype)->triangular(how, inverse, &copy, b);
}

/* Halves the triangle, so that most of the work is one product. */
static void apply_triangle(ts_triangle how, bool inverse, const ts_block *a, const ts_block *b)
{
    const ts_dense_kernels *kernels = ts_dense_kernels_for(b->dtype);
    const int64_t n = a->rows, others = how.right ? b->rows : b->columns;
    const int64_t most = TS_MOST_KERNEL_TRIANGLE / (b->dtype == TS_C128 ? 2 : 1);
    const bool same = a->dtype == b->dtype;
    if (same && inverse && others == 1 && !how.right) {
        kernels->solve_vector(how, a, b->data);
    } else if (n <= most && same && (others <= 2 * kernels->panel_rows || is_compact(a))) {
        kernels->triangular(how, inverse, a, b);
    } else if (n <= most) {
        apply_copied_triangle(how, inverse, a, b);
    } else {
        const int64_t h = ts_round_up(n / 2, n < 2 * most ? 16 : kernels->panel_rows);
        const ts_block diagonal[2] = {ts_block_part(a, 0, 0, h, h),
                                      ts_block_part(a, h, h, n - h, n - h)};
        const ts_block corner =
            how.upper ? ts_block_part(a, 0, h, h, n - h) : ts_block_part(a, h, 0, n - h, h);
        const ts_op along = how.right ? TS_TRANSPOSE : TS_PLAIN;
        const ts_block halves[2] = {ts_part_of(along, b, 0, 0, h, others),
                                    ts_part_of(along, b, h, 0, n - h, others)};
        const int from = !ts_triangle_runs_forward(how), to = !from, first = inverse ? from : to;
        apply_triangle(how, inverse, &diagonal[first], &halves[first]);
        if (how.right)
            ts_gemm(TS_PLAIN, how.op, inverse ? -1 : 1, &halves[from], &corner, 1, &halves[to]);
        else
            ts_gemm(how.op, TS_PLAIN, inverse ? -1 : 1, &corner, &halves[from], 1, &halves[to]);
        apply_triangle(how, inverse, &diagonal[!first], &halves[!first]);
    }
}

void ts_trsm(ts_triangle how, ts_number alpha, const ts_block *a, const ts_block *b)
{
    if (alpha != 1) ts_block_scale(alpha, b);
    if (b->rows && b->columns) apply_triangle(how, true, a, b);
}

void ts_trmm(ts_triangle how, ts_number alpha, const ts_block *a, const ts_block *b)
{
    if (alpha != 1) ts_block_scale(alpha, b);
    if (b->rows && b->columns) apply_triangle(how, false, a, b);
}

/* A panel of rows at a time, with its zeros written out. Unlike the kernel that works in place,
 * this does not transpose B. */
static __attribute__((noinline)) void multiply_by_panels(ts_triangle how, ts_number alpha,
                                                         const ts_block *a, const ts_block *b,
                                                         const ts_block *c)
{
    _Alignas(TS_ALIGNMENT) char room[PANEL_BYTES];
    const int64_t n = a->rows, height = ts_dense_kernels_for(c->dtype)->panel_rows;
    const bool upper = how.upper == (how.op == TS_PLAIN);
    for (int64_t done = 0, rows; done < n; done += rows) {
        rows = done == 0 && n % height ? n % height : height; /* the short one is the shallowest */
        const int64_t depth = done + rows, i = upper ? n - depth : done, k = upper ? i : 0;
        const ts_block from = ts_part_of(how.op, a, i, k, rows, depth);
        const ts_block panel = {room, rows, depth, height, c->dtype};
        const ts_block square = ts_block_part(&panel, 0, i - k, rows, rows);
        ts_block_copy(how.op, &from, &panel);
        ts_block_keep(upper ? TS_UPPER : TS_LOWER, &square);
        for (int64_t j = 0; how.unit && j < rows; j++) ts_block_put(&square, j, j, 1);
        const ts_block terms = ts_block_part(b, k, 0, depth, b->columns);
        const ts_block sums = ts_block_part(c, i, 0, rows, c->columns);
        ts_gemm_packed(&(ts_gemm_plan){.alpha = alpha}, room, &terms, NULL, &sums);
    }
}

void ts_trmm_into(ts_triangle how, ts_number alpha, const ts_block *a, const ts_block *b,
                  const ts_block *c)
{
    if (!how.right && b->dtype == c->dtype && b->columns >= 16 &&
        ts_packed_bytes(c->dtype, false, 1, a->rows) <= PANEL_BYTES) {
        multiply_by_panels(how, alpha, a, b, c);
    } else {
        ts_block_copy(TS_PLAIN, b, c);
        ts_trmm(how, alpha, a, c);
    }
}
