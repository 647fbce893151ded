#include "tile/products.h"

#include "device/device.h"
#include "tile/kernels.h"
#include "tile/products_private.h"

/* For fewer columns than this, A^H B is cheaper by dot products than through a copy of A^H. */
enum { FEW_COLUMNS = 16, ADJOINT_FORM = 0 };

typedef struct product {
    ts_block c, a, b;
    ts_effect effect;
    bool a_adjoint, b_adjoint;
} product;

/* A product waits until the next is known, so that it can fetch that one's tiles meanwhile. */
typedef struct on_cpu {
    ts_products products;
    ts_worker *worker;
    const ts_reflect_kernels *kernels;
    product waiting, done;
} on_cpu;

const ts_reflect_kernels *ts_reflect_kernels_for(ts_dtype dtype)
{
#ifdef __x86_64__
    const ts_kernel_set *set = ts_kernels();
    if (set == &ts_kernels_avx2) return ts_reflect_avx2[dtype];
    if (set != &ts_kernels_baseline) return ts_reflect_avx512[dtype];
#endif
    return ts_reflect_baseline[dtype];
}

int64_t ts_small_tile_order(ts_dtype dtype, bool large)
{
    if (ts_default_device()) return 64 << large;
    if (dtype == TS_F32) return 64;
    return large && dtype == TS_F64 ? 64 : 32;
}

static bool involves(const product *x, const ts_block *block)
{
    return block->data == x->c.data || block->data == x->a.data || block->data == x->b.data;
}

static void advance(on_cpu *p, const product *next)
{
    const product *now = &p->waiting;
    const ts_block *operands[] = {&next->c, &next->a, &next->b};
    ts_upcoming upcoming = {0};
    for (int i = 0, found = 0; next->c.data && i < 3 && found < 2; i++)
        if (!involves(now, operands[i]) && !involves(&p->done, operands[i]))
            upcoming.blocks[found++] = operands[i];
    if (now->a_adjoint)
        p->kernels->inner(&now->c, now->effect, &now->a, &now->b);
    else if (now->c.data)
        p->kernels->product(&now->c, now->effect, &now->a, &now->b, now->b_adjoint, upcoming);
    p->done = *now;
    p->waiting = *next;
}

static ts_block block_of(const ts_products *p, int use)
{
    return use < 0 ? p->scratch[-1 - use] : *ts_task_block(p->task, use);
}

static ts_block adjoint_at(const ts_block *a, const void *data)
{
    return (ts_block){(void *)data, a->columns, a->rows, a->columns, a->dtype};
}

static void build_adjoint(const ts_handle *handle, int form, void *out)
{
    (void)form;
    const ts_block *a = &((const ts_tile *)handle)->block, copy = adjoint_at(a, out);
    ts_block_copy(TS_ADJOINT, a, &copy);
}

static int64_t rows_of(const ts_block *a, bool adjoint)
{
    return adjoint ? a->columns : a->rows;
}

static void trim(ts_block *a, bool adjoint, int64_t rows, int64_t columns)
{
    a->rows = adjoint ? columns : rows;
    a->columns = adjoint ? rows : columns;
}

static void multiply_on_cpu(ts_products *p, const ts_product_term *wanted)
{
    on_cpu *cpu = (on_cpu *)p;
    const ts_factor a = wanted->a, b = wanted->b;
    product x = {block_of(p, wanted->c), block_of(p, a.use), block_of(p, b.use),
                 wanted->effect,         a.adjoint,          b.adjoint};
    if (a.adjoint && wanted->columns >= FEW_COLUMNS) {
        const size_t bytes = (size_t)(x.a.rows * x.a.columns) * ts_dtype_size(x.a.dtype);
        x.a = adjoint_at(&x.a, ts_form(cpu->worker, ts_task_data(p->task, a.use), ADJOINT_FORM,
                                       bytes, build_adjoint, p->err));
        x.a_adjoint = false;
        if (!x.a.data) p->status = TS_NO_MEMORY;
    }
    trim(&x.c, false, wanted->rows, wanted->columns);
    trim(&x.a, x.a_adjoint, wanted->rows, wanted->depth);
    trim(&x.b, x.b_adjoint, wanted->depth, wanted->columns);
    if (!p->status) advance(cpu, &x);
}

void ts_combine(ts_products *p, int c, ts_effect effect, ts_factor a, ts_factor b)
{
    if (p->status) return;
    const ts_block to = block_of(p, c), left = block_of(p, a.use), right = block_of(p, b.use);
    p->multiply(p,
                &(ts_product_term){c, effect, a, b, ts_min(to.rows, rows_of(&left, a.adjoint)),
                                   ts_min(to.columns, rows_of(&right, !b.adjoint)),
                                   ts_min(rows_of(&left, !a.adjoint), rows_of(&right, b.adjoint))});
}

void ts_transfer(ts_products *p, int c, ts_effect effect, int a)
{
    if (p->status) return;
    advance((on_cpu *)p, &(product){0});
    ts_block to = block_of(p, c), from = block_of(p, a);
    to.rows = from.rows = ts_min(to.rows, from.rows);
    to.columns = from.columns = ts_min(to.columns, from.columns);
    if (effect == TS_GETS)
        ts_block_copy(TS_PLAIN, &from, &to);
    else
        ts_block_add(effect == TS_GAINS ? 1 : -1, &from, &to);
}

ts_block ts_scratch_shape(const ts_task *task)
{
    const ts_recipe *recipe = task->context;
    return recipe->scratch ? recipe->scratch(task)
                           : (ts_block){.dtype = ts_task_block(task, 0)->dtype};
}

static ts_status follow_on_cpu(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_block shape = ts_scratch_shape(task);
    on_cpu cpu = {{task, multiply_on_cpu, err, .scratch = {shape, shape}},
                  worker,
                  .kernels = ts_reflect_kernels_for(shape.dtype)};
    ts_block *scratch = cpu.products.scratch;
    if (shape.rows) {
        if (!(scratch[0].data = ts_scratch(worker, 2 * ts_block_bytes(&shape), err)))
            return TS_NO_MEMORY;
        scratch[1].data = ts_block_at(&scratch[0], 0, shape.columns);
    }
    ((const ts_recipe *)task->context)->follow(&cpu.products, task);
    if (!cpu.products.status) advance(&cpu, &(product){0});
    return cpu.products.status;
}

void ts_submit_recipe(ts_graph *graph, const ts_recipe *recipe, ts_task task)
{
    task.body = follow_on_cpu;
    task.on_device = recipe->transfers ? NULL : &ts_recipe_on_device;
    task.context = recipe;
    task.kind = recipe->kind;
    ts_submit(graph, task);
}
