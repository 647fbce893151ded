/* What the two ways of following a recipe share. */
#ifndef TS_PRODUCTS_PRIVATE_H
#define TS_PRODUCTS_PRIVATE_H
#include "tile/products.h"

typedef struct ts_product_term {
    int c;
    ts_effect effect;
    ts_factor a, b;
    int64_t rows, columns, depth;
} ts_product_term;

/* The first member of each way's own state. */
struct ts_products {
    const ts_task *task;
    void (*multiply)(ts_products *p, const ts_product_term *x);
    ts_error *err;
    ts_status status;
    ts_block scratch[2];
};

/* Empty if the task's recipe needs none. */
ts_block ts_scratch_shape(const ts_task *task);

extern const struct ts_device_body ts_recipe_on_device;
#endif
