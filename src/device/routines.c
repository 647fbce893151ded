/* Checks the arguments of BLAS and Fourier transforms, before a library that might not. */
#include <complex.h>
#include <string.h>

#include "device/own.h"

static bool is_one_of(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

static ts_status refuse(const char *routine, ts_error *err)
{
    return TS_FAIL(err, TS_INVALID, "a device's %s got a wrong type, letter or size", routine);
}

/* For a matrix whose op is rows by columns. */
static ts_status use(ts_stream *stream, ts_device_matrix a, ts_dtype dtype, char op, int64_t rows,
                     int64_t columns, ts_error *err)
{
    const int64_t size = (int64_t)ts_dtype_size(dtype);
    const int64_t down = op == 'N' ? rows : columns, across = op == 'N' ? columns : rows;
    if (down == 0 || across == 0) return TS_OK;
    if (down < 0 || across < 0 || a.leading < down || a.leading > INT32_MAX || across > INT32_MAX ||
        a.place.offset % size)
        return refuse("matrix", err);
    const double elements = (double)a.leading * (double)(across - 1) + (double)down;
    return ts_stream_use(stream, a.place, elements * (double)size, false, err);
}

static const ts_routines *routines_of(const ts_stream *stream)
{
    return stream->device->operations->routines;
}

ts_status ts_device_gemm_batch(ts_stream *stream, const ts_device_product *product, int64_t count,
                               const ts_device_operands *places, ts_error *err)
{
    ts_device_product p = *product;
    const ts_dtype result = p.dtype == TS_F16 || p.dtype == TS_BF16 ? TS_F32 : p.dtype;
    if (!ts_is_blas_dtype(result) || !is_one_of(p.op_a, "NTC") || !is_one_of(p.op_b, "NTC"))
        return refuse("gemm", err);
    if (p.m == 0 || p.n == 0 || count <= 0) return TS_OK;
    if (!ts_is_complex(p.dtype)) p.alpha = creal(p.alpha), p.beta = creal(p.beta);
    ts_status status = TS_OK;
    for (int64_t i = 0; i < count && !status; i++) {
        p.a.place = places[i].a, p.b.place = places[i].b, p.c.place = places[i].c;
        status = use(stream, p.a, p.dtype, p.op_a, p.m, p.k, err);
        if (!status) status = use(stream, p.b, p.dtype, p.op_b, p.k, p.n, err);
        if (!status) status = use(stream, p.c, result, 'N', p.m, p.n, err);
    }
    if (status) return status;
    /* Libraries want operands even for an empty sum. */
    if (p.k == 0) return ts_own_gemm_batch(stream, &p, count, places, err);
    return ts_queued(stream, routines_of(stream)->gemm(stream, &p, count, places, err));
}

ts_status ts_device_gemm(ts_stream *stream, const ts_device_product *product, ts_error *err)
{
    const ts_device_operands places = {product->a.place, product->b.place, product->c.place};
    return ts_device_gemm_batch(stream, product, 1, &places, err);
}

ts_status ts_device_syrk(ts_stream *stream, const ts_device_rank_update *update, ts_error *err)
{
    const ts_device_rank_update *u = update;
    if (!ts_is_blas_dtype(u->dtype) || !is_one_of(u->uplo, "LU") ||
        !is_one_of(u->op, ts_is_complex(u->dtype) ? "NC" : "NTC"))
        return refuse("syrk", err);
    if (u->n == 0) return TS_OK;
    ts_status status = use(stream, u->a, u->dtype, u->op, u->n, u->k, err);
    if (!status) status = use(stream, u->c, u->dtype, 'N', u->n, u->n, err);
    if (status) return status;
    return ts_queued(stream, (u->k ? routines_of(stream)->syrk : ts_own_syrk)(stream, u, err));
}

static ts_status triangular(ts_stream *stream, const ts_device_triangular *t, bool solves,
                            ts_error *err)
{
    if (!ts_is_blas_dtype(t->dtype) || !is_one_of(t->side, "LR") || !is_one_of(t->uplo, "LU") ||
        !is_one_of(t->op, "NTC") || !is_one_of(t->diagonal, "NU"))
        return refuse(solves ? "trsm" : "trmm", err);
    if (t->m == 0 || t->n == 0) return TS_OK;
    const int64_t order = t->side == 'L' ? t->m : t->n;
    ts_status status = use(stream, t->a, t->dtype, 'N', order, order, err);
    if (!status) status = use(stream, t->b, t->dtype, 'N', t->m, t->n, err);
    if (status) return status;
    return ts_queued(stream, routines_of(stream)->triangular(stream, t, solves, err));
}

ts_status ts_device_trsm(ts_stream *stream, const ts_device_triangular *solve, ts_error *err)
{
    return triangular(stream, solve, true, err);
}

ts_status ts_device_trmm(ts_stream *stream, const ts_device_triangular *product, ts_error *err)
{
    return triangular(stream, product, false, err);
}

ts_status ts_device_potrf(ts_stream *stream, ts_dtype dtype, int64_t n, ts_device_matrix a,
                          ts_place info, ts_error *err)
{
    if (!ts_is_blas_dtype(dtype)) return refuse("potrf", err);
    if (n == 0) return ts_device_zero(stream, info, sizeof(int32_t), err);
    ts_status status = use(stream, a, dtype, 'N', n, n, err);
    if (!status) status = use(stream, (ts_device_matrix){info, 1}, TS_I32, 'N', 1, 1, err);
    if (status) return status;
    return ts_queued(stream, routines_of(stream)->potrf(stream, dtype, n, a, info, err));
}

ts_status ts_device_fft(ts_stream *stream, const ts_device_transform *transform, ts_error *err)
{
    const ts_device_transform *t = transform;
    const int64_t size = (int64_t)ts_dtype_size(t->dtype);
    if (!ts_is_complex(t->dtype) || t->inner < 0 || t->length < 0 || t->outer < 0 ||
        t->data.offset % size)
        return refuse("Fourier transform", err);
    if (t->length > INT32_MAX)
        return TS_FAIL(err, TS_INVALID, "a device transforms at most %d points along an axis",
                       INT32_MAX);
    const double count = (double)t->inner * (double)t->length * (double)t->outer;
    if (count == 0 || t->length == 1) return TS_OK;
    const ts_status status = ts_stream_use(stream, t->data, count * (double)size, false, err);
    return status ? status : ts_queued(stream, routines_of(stream)->fft(stream, t, err));
}
