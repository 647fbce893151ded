#include "tile/blas.h"

#include <complex.h>
#include <math.h>

#include "array/convert.h"
#include "base/lapack.h"

ts_number ts_block_get(const ts_block *a, int64_t row, int64_t column)
{
    const ts_scalar value = ts_load_scalar(ts_block_at(a, row, column), a->dtype);
    return value.dtype == TS_C128 ? value.as.c128 : value.as.f64;
}

void ts_block_put(const ts_block *a, int64_t row, int64_t column, ts_number value)
{
    ts_error never;
    const ts_scalar wide = {TS_C128, .as.c128 = ts_is_complex(a->dtype) ? value : creal(value)};
    ts_store_scalar(ts_block_at(a, row, column), a->dtype, wide, &never);
}

#define EACH(a)                                                                                    \
    for (int64_t j = 0; j < (a)->columns; j++)                                                     \
        for (int64_t i = 0; i < (a)->rows; i++)
#define INSIDE (part == TS_WHOLE || (part == TS_LOWER ? i >= j : i <= j))
#define INT(x) (&(int){(int)(x)})
#define LEADING(a) INT((a)->leading ? (a)->leading : 1)

static const void *narrowed(ts_number *value, ts_dtype dtype)
{
    ts_block_put(&(ts_block){value, 1, 1, 1, dtype}, 0, 0, *value);
    return value;
}

void ts_gemm(ts_op op_a, ts_op op_b, ts_number alpha, const ts_block *a, const ts_block *b,
             ts_number beta, const ts_block *c)
{
    static ts_lapack_routine gemm = {.real_name = "gemm"};
    ts_error err;
    TS_LAPACK(&gemm, c->dtype, &err, &"NTC"[op_a], &"NTC"[op_b], INT(c->rows), INT(c->columns),
              INT(op_a ? a->rows : a->columns), narrowed(&alpha, c->dtype), a -> data, LEADING(a),
              b -> data, LEADING(b), narrowed(&beta, c->dtype), c -> data, LEADING(c));
}

void ts_gemm_part(ts_part part, ts_op op_a, ts_op op_b, ts_number alpha, const ts_block *a,
                  const ts_block *b, ts_number beta, const ts_block *c)
{
    const int64_t k = op_a ? a->rows : a->columns;
    for (int64_t j = 0; j < c->columns; j++) {
        const int64_t top = part == TS_LOWER ? j : 0;
        const int64_t m = (part == TS_UPPER ? ts_min(j + 1, c->rows) : c->rows) - top;
        const ts_block x = op_a ? ts_block_part(a, 0, top, k, m) : ts_block_part(a, top, 0, m, k);
        const ts_block y = op_b ? ts_block_part(b, j, 0, 1, k) : ts_block_part(b, 0, j, k, 1);
        const ts_block z = ts_block_part(c, top, j, m, 1);
        if (m > 0) ts_gemm(op_a, op_b, alpha, &x, &y, beta, &z);
    }
}

void ts_herk(ts_part part, ts_op op, double alpha, const ts_block *a, double beta,
             const ts_block *c)
{
    ts_gemm_part(part, op, op ? TS_PLAIN : TS_ADJOINT, alpha, a, a, beta, c);
}

static void triangular(ts_lapack_routine *routine, ts_triangle how, ts_number alpha,
                       const ts_block *a, const ts_block *b)
{
    ts_error err;
    TS_LAPACK(routine, b->dtype, &err, &"LR"[how.right], &"LU"[how.upper], &"NTC"[how.op],
              &"NU"[how.unit], INT(b->rows), INT(b->columns), narrowed(&alpha, b->dtype), a -> data,
              LEADING(a), b -> data, LEADING(b));
}

void ts_trsm(ts_triangle how, ts_number alpha, const ts_block *a, const ts_block *b)
{
    static ts_lapack_routine trsm = {.real_name = "trsm"};
    triangular(&trsm, how, alpha, a, b);
}

void ts_trmm(ts_triangle how, ts_number alpha, const ts_block *a, const ts_block *b)
{
    static ts_lapack_routine trmm = {.real_name = "trmm"};
    triangular(&trmm, how, alpha, a, b);
}

void ts_block_copy(ts_op op, const ts_block *a, const ts_block *b)
{
    EACH(b)
    {
        const ts_number value = op ? ts_block_get(a, j, i) : ts_block_get(a, i, j);
        ts_block_put(b, i, j, op == TS_ADJOINT ? conj(value) : value);
    }
}

void ts_block_copy_part(ts_part part, const ts_block *a, const ts_block *b)
{
    EACH(b) if (INSIDE) ts_block_put(b, i, j, ts_block_get(a, i, j));
}

void ts_block_set(ts_part part, ts_number off_diagonal, ts_number diagonal, const ts_block *a)
{
    EACH(a) if (INSIDE) ts_block_put(a, i, j, i == j ? diagonal : off_diagonal);
}

void ts_block_keep(ts_part part, const ts_block *a)
{
    EACH(a) if (!INSIDE) ts_block_put(a, i, j, 0);
}

void ts_block_scale(ts_number alpha, const ts_block *a)
{
    EACH(a) ts_block_put(a, i, j, alpha * ts_block_get(a, i, j));
}

void ts_block_add(ts_number alpha, const ts_block *a, const ts_block *b)
{
    EACH(b) ts_block_put(b, i, j, ts_block_get(b, i, j) + alpha * ts_block_get(a, i, j));
}

double ts_block_largest(const ts_block *a)
{
    double largest = 0;
    EACH(a)
    {
        const ts_number value = ts_block_get(a, i, j);
        if (value != value) return NAN;
        largest = fmax(largest, fmax(fabs(creal(value)), fabs(cimag(value))));
    }
    return largest;
}
