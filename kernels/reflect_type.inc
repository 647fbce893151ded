/* The Householder kernels for numbers made of TS_PARTS of TS_REAL. */
#define VECTOR TS_OF_REAL(vector)
#define LANES ((int64_t)(TS_VECTOR_BYTES / sizeof(TS_REAL)))
#if TS_PARTS == 2
#define NUMBER TS_REAL _Complex
#define CONJUGATE(x) (~(x))
#else
#define NUMBER TS_REAL
#define CONJUGATE(x) (x)
#endif
#define ENTRY(block, i, j) (((NUMBER *)(block)->data)[(i) + (j) * (block)->leading])
#define PART(block, i, j, m, n) ((ts_block){&ENTRY(block, i, j), m, n, .leading = (block)->leading})

/* clang-format off */
#include "kernels/reflect_products.inc"
#include "kernels/reflect.inc"
/* clang-format on */

static const ts_reflect_kernels TS_NAME(kernels) = {
    TS_NAME(product),    TS_NAME(inner),  TS_NAME(factor), TS_NAME(chase),
    TS_NAME(both_sides), TS_NAME(mirror), TS_NAME(extend), bisect};
#undef NUMBER
#undef CONJUGATE
#undef TS_PARTS
#undef TS_NAME
