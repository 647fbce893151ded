/* A tile's range, found by a few random vectors at a time. What they catch is subtracted from the
 * tile, so the remainder is the error itself, whatever the vectors' luck. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "tile/blas.h"
#include "tile/low_rank.h"

enum { VECTORS = 8 };

/* Of a tile's norm: rounding to f32, and the solve that follows in f32. */
static const double F32_ERROR = 1e-6;

double ts_block_squares(const ts_block *a)
{
    double sum = 0;
    for (int64_t j = 0; j < a->columns; j++) {
        const double *wide = ts_block_at(a, 0, j);
        const float *narrow = ts_block_at(a, 0, j);
        if (a->dtype == TS_F64) {
#pragma omp simd simdlen(8) reduction(+ : sum)
            for (int64_t i = 0; i < a->rows; i++) sum += wide[i] * wide[i];
        } else {
#pragma omp simd simdlen(8) reduction(+ : sum)
            for (int64_t i = 0; i < a->rows; i++) sum += (double)narrow[i] * narrow[i];
        }
    }
    return sum;
}

/* Gram-Schmidt, twice over, since the later columns may be rounding error alone. */
static void orthonormalise(const ts_block *q)
{
    double overlaps[VECTORS];
    for (int64_t j = 0; j < q->columns; j++) {
        const ts_block earlier = ts_block_columns(q, 0, j), column = ts_block_columns(q, j, 1);
        const ts_block along = {overlaps, j, 1, VECTORS, q->dtype};
        for (int pass = 0; pass < 2; pass++) {
            if (j > 0) ts_gemm(TS_TRANSPOSE, TS_PLAIN, 1, &earlier, &column, 0, &along);
            if (j > 0) ts_gemm(TS_PLAIN, TS_PLAIN, -1, &earlier, &along, 1, &column);
            const double norm = sqrt(ts_block_squares(&column));
            ts_block_scale(norm > 1e-30 ? 1 / norm : 0, &column);
        }
    }
}

static void draw_vectors(const ts_block *v, int64_t first, double *room)
{
    const ts_block drawn = {room, v->rows, v->columns, v->rows, TS_F64};
    ts_random_uniform((ts_random){1, TS_STREAM_PROBES}, first * v->rows, v->rows * v->columns,
                      room);
    for (int64_t i = 0; i < v->rows * v->columns; i++) room[i] -= 0.5;
    ts_block_copy(TS_PLAIN, &drawn, v);
}

/* Moves rank from `rest` into U V^T until the rest is within the limit on its squares. Returns the
 * rank, or -1 if the factors are full first. */
static int64_t find_factors(const ts_block *rest, double squares, double limit, const ts_block *u,
                            const ts_block *v, double *room)
{
    int64_t rank = 0;
    for (; !(squares <= limit); rank += VECTORS) {
        if (rank + VECTORS > u->columns) return -1;
        const ts_block q = ts_block_columns(u, rank, VECTORS),
                       b = ts_block_columns(v, rank, VECTORS);
        draw_vectors(&b, rank, room);
        ts_gemm(TS_PLAIN, TS_PLAIN, 1, rest, &b, 0, &q);
        orthonormalise(&q);
        ts_gemm(TS_TRANSPOSE, TS_PLAIN, 1, rest, &q, 0, &b);
        ts_gemm(TS_PLAIN, TS_TRANSPOSE, -1, &q, &b, 1, rest);
        squares = ts_block_squares(rest);
    }
    for (; rank > 0; rank--) {
        const ts_block last = ts_block_columns(v, rank - 1, 1);
        if ((squares += ts_block_squares(&last)) > limit) break;
    }
    return rank;
}

static ts_status give_storage(ts_tile *tile, int64_t count, ts_error *err)
{
    free(tile->block.data);
    tile->block.leading = tile->block.rows;
    tile->block.data =
        count ? ts_allocate(count, ts_dtype_size(tile->block.dtype), "a tile of the factor", err)
              : NULL;
    return tile->block.data || !count ? TS_OK : TS_NO_MEMORY;
}

ts_status ts_compress(ts_tile *tile, const ts_block *entries, double *room, ts_error *err)
{
    const int64_t rows = entries->rows, columns = entries->columns;
    const double squares = tile->on_diagonal ? INFINITY : ts_block_squares(entries);
    const bool f32_suffices = sqrt(squares) * F32_ERROR <= tile->tolerance;
    if (tile->adaptive) tile->block.dtype = f32_suffices ? TS_F32 : TS_F64;
    if (ts_dtype_size(tile->block.dtype) == 2) tile->block.dtype = TS_F32;

    /* Past this rank, products with the factors cost about as much as with the entries. */
    const int64_t most = tile->on_diagonal ? 0 : rows * columns / (rows + columns) * 3 / 4;
    const ts_block rest = {room, rows, columns, entries->leading, f32_suffices ? TS_F32 : TS_F64};
    double *factors = room + entries->leading * columns;
    const ts_block u = {factors, rows, most, rows, rest.dtype};
    const ts_block v = {factors + rows * most, columns, most, columns, rest.dtype};
    const double limit = tile->tolerance * tile->tolerance;
    if (most && squares > limit) ts_block_copy(TS_PLAIN, entries, &rest);
    tile->rank = find_factors(&rest, squares, limit, &u, &v, factors + (rows + columns) * most);
    tile->factored = tile->rank >= 0;

    const ts_status status =
        give_storage(tile, tile->factored ? (rows + columns) * tile->rank : rows * columns, err);
    if (status || tile->rank == 0) return status;
    if (!tile->factored) {
        ts_block_copy(TS_PLAIN, entries, &tile->block);
        return TS_OK;
    }
    const ts_block found[] = {ts_block_columns(&u, 0, tile->rank),
                              ts_block_columns(&v, 0, tile->rank)};
    const ts_block kept[] = {ts_left_factor(tile), ts_right_factor(tile)};
    for (int i = 0; i < 2; i++) ts_block_copy(TS_PLAIN, &found[i], &kept[i]);
    return TS_OK;
}
