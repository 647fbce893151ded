/* One type's table. An entry is TS_PARTS numbers of TS_REAL, and pointers and strides within the
 * kernels count those numbers. Undefines TS_PARTS and TS_NAME. */
#define LANES ((int)(sizeof(TS_LANES) / sizeof(TS_REAL)))
#define PANEL (TS_PANEL_VECTORS * LANES)
#define PANEL_ENTRIES (TS_PANEL_COLUMNS / TS_PARTS) /* across */
/* gcc refuses ?: between vectors that differ in alignment alone. */
#define EITHER(condition, x, y) ((condition) ? (TS_LANES)(x) : (TS_LANES)(y))
#define ENTRY TS_NAME(entry)

/* clang-format off */
#include "kernels/dense_numbers.inc"
#include "kernels/dense_copies.inc"
#include "kernels/dense_product.inc"
#include "kernels/dense_vectors.inc"
#include "kernels/dense_triangular.inc"
#include "kernels/dense_factors.inc"
/* clang-format on */

static const ts_dense_kernels TS_NAME(table) = {
    .panel_rows = PANEL / TS_PARTS,
    .panel_columns = PANEL_ENTRIES,
    .short_rows = SHORT_VECTORS * LANES / TS_PARTS,
    .multiply = TS_NAME(multiply),
    .pack = TS_NAME(pack),
    .copy = TS_NAME(copy),
    .add_vector_product = TS_NAME(add_vector_product),
    .solve_vector = TS_NAME(solve_vector),
    .triangular = TS_NAME(triangular),
    .combine = TS_NAME(combine),
    .absolute = TS_NAME(absolute),
    .largest = TS_NAME(largest),
    .swap_rows = TS_NAME(swap_rows),
    .lu = TS_NAME(lu),
    .cholesky = TS_NAME(short_cholesky),
};
#undef TS_PARTS
#undef TS_NAME
