/* Tasks that are runs of small products between their tiles. Each is written once, as a recipe,
 * and is carried out on the CPU or on a device. */
#ifndef TS_PRODUCTS_H
#define TS_PRODUCTS_H
#include "kernels/reflect_set.h"
#include "tile/tasks.h"

/* Those of the instruction set in use. */
const ts_reflect_kernels *ts_reflect_kernels_for(ts_dtype dtype);

/* A tile order that suits them: the wider of two for a large matrix. */
int64_t ts_small_tile_order(ts_dtype dtype, bool large);

enum { TS_FIRST_SCRATCH = -1, TS_SECOND_SCRATCH = -2 };

/* One of the task's tiles, by its use, or one of its two scratch blocks. */
typedef struct ts_factor {
    int use;
    bool adjoint;
} ts_factor;

typedef struct ts_products ts_products;

/* C gets A B. Only the rows and columns that all three have in common take part. */
void ts_combine(ts_products *p, int c, ts_effect effect, ts_factor a, ts_factor b);

/* C gets A, likewise. */
void ts_transfer(ts_products *p, int c, ts_effect effect, int a);

typedef struct ts_recipe {
    const char *kind;
    void (*follow)(ts_products *p, const ts_task *task);
    ts_block (*scratch)(const ts_task *task); /* the shape of both, if it needs them */
    bool transfers;                           /* it calls ts_transfer, which only the CPU has */
} ts_recipe;

/* Submits the task, whose bodies, kind and context it sets. */
void ts_submit_recipe(ts_graph *graph, const ts_recipe *recipe, ts_task task);

/* A block whose columns start on cache lines, in all of the cache's sets. It has no data yet. */
static inline ts_block ts_padded_block(int64_t rows, int64_t columns, ts_dtype dtype)
{
    const int64_t line = 64 / (int64_t)ts_dtype_size(dtype);
    return (ts_block){NULL, rows, columns, ((rows + line - 1) / line | 1) * line, dtype};
}

static inline size_t ts_block_bytes(const ts_block *a)
{
    return (size_t)(a->leading * a->columns) * ts_dtype_size(a->dtype);
}
#endif
