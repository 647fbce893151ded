/* LU of a few columns. Each column first takes the updates of those before it. */

/* |re| + |im|, in the lanes of both. */
TS_INLINE TS_LANES TS_NAME(pivot_sizes)(TS_LANES x)
{
    const TS_LANES sizes = TS_NAME(sizes)(x);
    return EITHER(TS_PARTS == 1, sizes, sizes + TS_NAME(exchange)(sizes, 1));
}

/* The first entry of the largest size, among the lanes that are `open`, if that is not NULL. */
TS_INLINE int64_t TS_NAME(find_pivot)(const TS_REAL *x, int64_t rows, const TS_LANES *open)
{
    TS_LANES largest = {0};
    TS_LANE_BITS where = {0};
    EACH_VECTOR(i, lanes, rows * TS_PARTS, {
        TS_LANES sizes = TS_NAME(pivot_sizes)(LOAD(x + i, lanes));
        if (open) sizes = (TS_LANES)((TS_LANE_BITS)sizes & (TS_LANE_BITS)open[i / LANES]);
        const TS_LANE_BITS better = (TS_LANE_BITS)sizes > (TS_LANE_BITS)largest;
        where = (better & (TS_BITS)i) | (where & ~better);
        largest = TS_NAME(larger)(sizes, largest);
    });
    /* The least place is the largest distance from the end. */
    const TS_LANE_BITS best =
        (TS_LANE_BITS)largest == (TS_LANE_BITS)TS_NAME(largest_everywhere)(largest);
    const TS_LANE_BITS to_end = (TS_BITS)(rows * TS_PARTS) - where - TS_NAME(lane_numbers)();
    const TS_LANES farthest = TS_NAME(largest_everywhere)((TS_LANES)(to_end & best));
    return (rows * TS_PARTS - ((TS_LANE_BITS)farthest)[0]) / TS_PARTS;
}

TS_INLINE bool TS_NAME(has_reciprocal)(ENTRY x)
{
    const TS_REAL size = TS_NAME(size)(x.re) + TS_NAME(size)(x.im);
    return size >= TS_LEAST_NORMAL && size <= 1 / TS_LEAST_NORMAL;
}

/* clang-format off */
#include "kernels/dense_short.inc"
/* clang-format on */

TS_INLINE void TS_NAME(divide_run)(ENTRY pivot, int64_t rows, TS_REAL *x)
{
    if (TS_NAME(has_reciprocal)(pivot))
        TS_NAME(scale_run)(TS_NAME(over)((ENTRY){1, 0}, pivot), x, rows * TS_PARTS, x);
    else if (pivot.re != 0 || pivot.im != 0)
        for (int64_t i = 0; i < rows; i++, x += TS_PARTS)
            TS_NAME(put)(x, TS_NAME(over)(TS_NAME(get)(x), pivot));
}

static void TS_NAME(lu)(const ts_block *block, int64_t *pivots)
{
    if (TS_NAME(is_short)(block) && TS_NAME(short_lu)(block, pivots)) return;
    const int64_t m = block->rows, n = block->columns, step = block->leading * TS_PARTS;
    TS_REAL *a = block->data;
    for (int64_t j = 0; j < n; j++) {
        TS_REAL *column = a + j * step, *diagonal = column + j * TS_PARTS;
        TS_NAME(substitute)((ts_triangle){.unit = true}, a, step, j, column);
        TS_NAME(add_strips)
        (TS_PLAIN, (ENTRY){-1, 0}, a + j * TS_PARTS, step, m - j, j, column, diagonal);
        pivots[j] = j + TS_NAME(find_pivot)(diagonal, m - j, NULL);
        const ENTRY pivot = TS_NAME(get)(column + pivots[j] * TS_PARTS);
        /* Dividing before the swap spares the vector loads a wait for its stores. */
        TS_NAME(divide_run)(pivot, m - j, diagonal);
        TS_NAME(put)(column + pivots[j] * TS_PARTS, pivot);
        for (int64_t k = 0; k < n; k++)
            TS_NAME(swap)(a + j * TS_PARTS + k * step, a + pivots[j] * TS_PARTS + k * step);
    }
}
