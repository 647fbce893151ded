/* The routines of blas.h that pass over a block once. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "array/convert.h"
#include "tile/blas.h"
#include "tile/kernels.h"

enum { SIDE = 32 }; /* of the squares in which a block is converted on the stack */

ts_number ts_block_get_any(const ts_block *a, int64_t row, int64_t column)
{
    const ts_scalar value = ts_load_scalar(ts_block_at(a, row, column), a->dtype);
    return value.dtype == TS_C128 ? value.as.c128 : value.as.f64;
}

void ts_block_put(const ts_block *a, int64_t row, int64_t column, ts_number value)
{
    void *at = ts_block_at(a, row, column);
    ts_error never;
    switch (a->dtype) {
    case TS_F64: *(double *)at = creal(value); break;
    case TS_F32: *(float *)at = (float)creal(value); break;
    case TS_C128: *(ts_number *)at = value; break;
    case TS_C64: *(float _Complex *)at = (float _Complex)value; break;
    default: ts_store_scalar(at, a->dtype, (ts_scalar){TS_F64, .as.f64 = creal(value)}, &never);
    }
}

/* A complex block as a real one of twice the rows. */
static ts_block as_real(const ts_block *a)
{
    const int64_t parts = ts_is_complex(a->dtype) ? 2 : 1;
    return (ts_block){a->data, a->rows * parts, a->columns, a->leading * parts,
                      ts_real_dtype(a->dtype)};
}

static void convert(const ts_block *a, const ts_block *b)
{
    const ts_block from = as_real(a), to = as_real(b);
    if (from.rows == to.rows && (from.dtype == TS_F64 || to.dtype == TS_F64)) {
        ts_kernels()->convert(&from, &to);
        return;
    }
    ts_error unused; /* only dropping an imaginary part can fail */
    for (int64_t j = 0; j < a->columns; j++)
        for (int64_t i = 0; i < a->rows; i += TS_STRIP)
            ts_convert((ts_run){ts_block_at(b, i, j), b->dtype, 1},
                       (ts_run){ts_block_at(a, i, j), a->dtype, 1}, ts_min(TS_STRIP, a->rows - i),
                       &unused);
}

/* A square of A from (i, j), in a type that has kernels. */
static ts_block widen_square(const ts_block *a, int64_t i, int64_t j, ts_dtype dtype, void *room)
{
    const ts_block part =
        ts_block_part(a, i, j, ts_min(SIDE, a->rows - i), ts_min(SIDE, a->columns - j));
    const ts_block wide = {room, part.rows, part.columns, SIDE, dtype};
    convert(&part, &wide);
    return wide;
}

static __attribute__((noinline)) void transpose_converted(ts_op op, const ts_block *a,
                                                          const ts_block *b)
{
    _Alignas(64) ts_number rooms[2][SIDE * SIDE];
    const ts_dtype dtype = ts_is_complex(b->dtype) ? TS_C128 : TS_F64;
    for (int64_t j = 0; j < a->columns; j += SIDE)
        for (int64_t i = 0; i < a->rows; i += SIDE) {
            const ts_block wide = widen_square(a, i, j, dtype, rooms[0]);
            const ts_block turned = {rooms[1], wide.columns, wide.rows, SIDE, dtype};
            const ts_block to = ts_block_part(b, j, i, turned.rows, turned.columns);
            ts_dense_kernels_for(dtype)->copy(op, &wide, &turned);
            convert(&turned, &to);
        }
}

void ts_block_copy(ts_op op, const ts_block *a, const ts_block *b)
{
    const ts_dense_kernels *kernels = a->dtype == b->dtype ? ts_dense_kernels_for(a->dtype) : NULL;
    if (kernels)
        kernels->copy(op, a, b);
    else if (op)
        transpose_converted(op, a, b);
    else
        convert(a, b);
}

/* Column j's share of a part. */
static ts_block column_in(ts_part part, const ts_block *a, int64_t j)
{
    const int64_t top = part == TS_LOWER ? ts_min(j, a->rows) : 0;
    return ts_block_part(a, top, j, (part == TS_UPPER ? ts_min(j + 1, a->rows) : a->rows) - top, 1);
}

void ts_block_copy_part(ts_part part, const ts_block *a, const ts_block *b)
{
    if (part == TS_WHOLE) ts_block_copy(TS_PLAIN, a, b);
    for (int64_t j = 0; part != TS_WHOLE && j < a->columns; j++) {
        const ts_block from = column_in(part, a, j), to = column_in(part, b, j);
        ts_block_copy(TS_PLAIN, &from, &to);
    }
}

static void clear(const ts_block *a, int64_t top, int64_t bottom, int64_t j)
{
    if (top < bottom)
        memset(ts_block_at(a, top, j), 0, (size_t)(bottom - top) * ts_dtype_size(a->dtype));
}

void ts_block_set(ts_part part, ts_number off_diagonal, ts_number diagonal, const ts_block *a)
{
    for (int64_t j = 0; j < a->columns; j++) {
        const ts_block column = column_in(part, a, j);
        clear(&column, 0, column.rows, 0);
        for (int64_t i = 0; off_diagonal != 0 && i < column.rows; i++)
            ts_block_put(&column, i, 0, off_diagonal);
        if (j < a->rows) ts_block_put(a, j, j, diagonal);
    }
}

void ts_block_keep(ts_part part, const ts_block *a)
{
    for (int64_t j = 0; j < a->columns; j++) {
        if (part == TS_LOWER) clear(a, 0, ts_min(j, a->rows), j);
        if (part == TS_UPPER) clear(a, j + 1, a->rows, j);
    }
}

void ts_block_scale(ts_number alpha, const ts_block *a)
{
    const ts_block parts = cimag(alpha) == 0 ? as_real(a) : *a;
    ts_dense_kernels_for(parts.dtype)->combine(alpha, &parts, 0, &parts);
}

static __attribute__((noinline)) void add_converted(ts_number alpha, const ts_block *a,
                                                    const ts_block *b)
{
    _Alignas(64) ts_number room[SIDE * SIDE];
    for (int64_t j = 0; j < a->columns; j += SIDE)
        for (int64_t i = 0; i < a->rows; i += SIDE) {
            const ts_block wide = widen_square(a, i, j, b->dtype, room);
            const ts_block to = ts_block_part(b, i, j, wide.rows, wide.columns);
            ts_dense_kernels_for(b->dtype)->combine(alpha, &wide, 1, &to);
        }
}

void ts_block_add(ts_number alpha, const ts_block *a, const ts_block *b)
{
    if (a->dtype == b->dtype)
        ts_dense_kernels_for(b->dtype)->combine(alpha, a, 1, b);
    else
        add_converted(alpha, a, b);
}

static __attribute__((noinline)) double largest_converted(const ts_block *a)
{
    _Alignas(64) double room[SIDE * SIDE];
    double largest = 0;
    for (int64_t j = 0; j < a->columns; j += SIDE)
        for (int64_t i = 0; i < a->rows; i += SIDE) {
            const ts_block wide = widen_square(a, i, j, TS_F64, room);
            const double here = ts_dense_kernels_for(TS_F64)->largest(&wide);
            if (isnan(here)) return here;
            largest = fmax(largest, here);
        }
    return largest;
}

double ts_block_largest(const ts_block *a)
{
    const ts_dense_kernels *kernels = ts_dense_kernels_for(a->dtype);
    return kernels ? kernels->largest(a) : largest_converted(a);
}
