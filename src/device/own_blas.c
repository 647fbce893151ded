#include <complex.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/embed.h"
#include "device/own.h"

TS_EMBED(ts_element_text, "kernels/device_element.inc");
TS_EMBED(ts_blas_text, "kernels/device_blas.inc");

enum { ROWS = 8, COLUMNS = 4, BATCH = 32, BASE = 32, GROUP = 64, UNSPLIT_UPDATE = 512 };

typedef struct products {
    int64_t m, n, k, a_down, a_across, b_down, b_across, c_across;
    double alpha[2], beta[2];
    int32_t conjugate_a, conjugate_b;
    int64_t triangle;
    int64_t offsets[BATCH][3];
} products;

typedef struct triangle {
    int64_t order, vectors, a_offset, a_down, a_across, b_offset, b_down, b_across;
    double alpha[2];
    int32_t conjugate, unit;
    int64_t solves;
} triangle;

ts_status ts_own_kernel(ts_stream *stream, const char *text, ts_dtype dtype, const char *name,
                        ts_device_kernel **out, ts_error *err)
{
    char *whole;
    if (asprintf(&whole, "#define TS_REAL %s\n#define TS_COMPLEX %d\n%s%s%s",
                 dtype == TS_F64 || dtype == TS_C128 ? "double" : "float", ts_is_complex(dtype),
                 dtype == TS_F16    ? "#define TS_WIDEN ts_f16_to_float\n"
                 : dtype == TS_BF16 ? "#define TS_WIDEN ts_bf16_to_float\n"
                                    : "",
                 ts_element_text, text) < 0)
        return TS_FAIL(err, TS_NO_MEMORY, "out of memory for a kernel's text");
    const ts_status status = ts_device_compile(stream->device, whole, name, out, err);
    free(whole);
    return status;
}

static products shape_of(const ts_device_product *p, int64_t part)
{
    const bool plain_a = p->op_a == 'N', plain_b = p->op_b == 'N';
    return (products){.m = p->m,
                      .n = p->n,
                      .k = p->alpha == 0 ? 0 : p->k,
                      .a_down = plain_a ? 1 : p->a.leading,
                      .a_across = plain_a ? p->a.leading : 1,
                      .b_down = plain_b ? 1 : p->b.leading,
                      .b_across = plain_b ? p->b.leading : 1,
                      .c_across = p->c.leading,
                      .alpha = {creal(p->alpha), cimag(p->alpha)},
                      .beta = {creal(p->beta), cimag(p->beta)},
                      .conjugate_a = p->op_a == 'C',
                      .conjugate_b = p->op_b == 'C',
                      .triangle = part};
}

static bool same_buffers(const ts_device_operands *x, const ts_device_operands *y)
{
    return x->a.buffer == y->a.buffer && x->b.buffer == y->b.buffer && x->c.buffer == y->c.buffer;
}

static ts_status multiply(ts_stream *stream, const ts_device_product *p, int64_t part,
                          int64_t count, const ts_device_operands *places, ts_error *err)
{
    ts_device_kernel *kernel;
    ts_status status = ts_own_kernel(stream, ts_blas_text, p->dtype, "gemm", &kernel, err);
    products shape = shape_of(p, part);
    const int64_t items = (p->m + ROWS - 1) / ROWS * ((p->n + COLUMNS - 1) / COLUMNS);
    for (int64_t members; count > 0 && !status; places += members, count -= members) {
        for (members = 0;
             members < count && members < BATCH && same_buffers(places, places + members);
             members++) {
            shape.offsets[members][0] = places[members].a.offset;
            shape.offsets[members][1] = places[members].b.offset;
            shape.offsets[members][2] = places[members].c.offset;
        }
        const ts_argument arguments[] = {
            TS_BUFFER_ARGUMENT(places->a.buffer), TS_BUFFER_ARGUMENT(places->b.buffer),
            TS_BUFFER_ARGUMENT(places->c.buffer), TS_VALUE_ARGUMENT(shape)};
        const ts_grid grid = {{(items + GROUP - 1) / GROUP, members}, {GROUP}};
        status = ts_device_launch(stream, kernel, grid, 4, arguments, err);
    }
    return status;
}

ts_status ts_own_gemm_batch(ts_stream *stream, const ts_device_product *p, int64_t count,
                            const ts_device_operands *places, ts_error *err)
{
    return multiply(stream, p, 0, count, places, err);
}

static ts_device_matrix from(ts_device_matrix a, ts_dtype dtype, int64_t row, int64_t column)
{
    a.place.offset += (row + column * a.leading) * (int64_t)ts_dtype_size(dtype);
    return a;
}

static int64_t first_half(int64_t n)
{
    return (n / 2 + BASE - 1) / BASE * BASE;
}

ts_status ts_own_syrk(ts_stream *stream, const ts_device_rank_update *u, ts_error *err)
{
    const bool plain = u->op == 'N', lower = u->uplo == 'L';
    ts_device_product p = {u->dtype, plain ? 'N' : 'C', plain ? 'C' : 'N', u->n, u->n,
                           u->k,     u->alpha,          u->beta,           u->a, u->a,
                           u->c};
    if (u->n <= UNSPLIT_UPDATE)
        return multiply(stream, &p, lower ? 1 : -1, 1,
                        &(ts_device_operands){u->a.place, u->a.place, u->c.place}, err);
    ts_device_rank_update first = *u, second = *u;
    const int64_t half = first.n = first_half(u->n);
    second.n -= half;
    second.a = from(u->a, u->dtype, plain ? half : 0, plain ? 0 : half);
    second.c = from(u->c, u->dtype, half, half);
    const ts_device_rank_update *rows = lower ? &second : &first,
                                *columns = lower ? &first : &second;
    p.m = rows->n, p.a = rows->a;
    p.n = columns->n, p.b = columns->a;
    p.c = from(u->c, u->dtype, lower ? half : 0, lower ? 0 : half);
    ts_status status = ts_own_syrk(stream, &first, err);
    if (!status) status = ts_own_syrk(stream, &second, err);
    return status ? status : ts_device_gemm(stream, &p, err);
}

/* Whether B's first rows, or columns, bear on its last, rather than the reverse. */
static bool runs_forward(const ts_device_triangular *t)
{
    return (t->side == 'L') == ((t->uplo == 'L') == (t->op == 'N'));
}

/* Every case is a lower triangle on the left, once transposed or walked backwards. */
static ts_status small_triangular(ts_stream *stream, const ts_device_triangular *t, bool solves,
                                  ts_error *err)
{
    const bool left = t->side == 'L', as_stored = left == (t->op == 'N');
    const int64_t order = left ? t->m : t->n, step = runs_forward(t) ? 1 : -1;
    const int64_t start = step > 0 ? 0 : order - 1;
    const triangle shape = {
        .order = order,
        .vectors = left ? t->n : t->m,
        .a_offset = from(t->a, t->dtype, start, start).place.offset,
        .a_down = step * (as_stored ? 1 : t->a.leading),
        .a_across = step * (as_stored ? t->a.leading : 1),
        .b_offset = from(t->b, t->dtype, left ? start : 0, left ? 0 : start).place.offset,
        .b_down = step * (left ? 1 : t->b.leading),
        .b_across = left ? t->b.leading : 1,
        .alpha = {creal(t->alpha), cimag(t->alpha)},
        .conjugate = t->op == 'C',
        .unit = t->diagonal == 'U',
        .solves = solves};
    ts_device_kernel *kernel;
    const ts_status status =
        ts_own_kernel(stream, ts_blas_text, t->dtype, "triangular", &kernel, err);
    if (status) return status;
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(t->a.place.buffer),
                                     TS_BUFFER_ARGUMENT(t->b.place.buffer),
                                     TS_VALUE_ARGUMENT(shape)};
    const ts_grid grid = {{(shape.vectors + GROUP - 1) / GROUP}, {GROUP}};
    return ts_device_launch(stream, kernel, grid, 3, arguments, err);
}

ts_status ts_own_triangular(ts_stream *stream, const ts_device_triangular *t, bool solves,
                            ts_error *err)
{
    const bool left = t->side == 'L', lower = t->uplo == 'L';
    const int64_t order = left ? t->m : t->n, half = first_half(order);
    if (order <= BASE) return small_triangular(stream, t, solves, err);
    ts_device_triangular first = *t, second = *t;
    *(left ? &first.m : &first.n) = half;
    *(left ? &second.m : &second.n) -= half;
    second.a = from(t->a, t->dtype, half, half);
    second.b = from(t->b, t->dtype, left ? half : 0, left ? 0 : half);
    ts_device_triangular *source = runs_forward(t) ? &first : &second;
    ts_device_triangular *target = runs_forward(t) ? &second : &first;
    const ts_device_matrix corner = from(t->a, t->dtype, lower ? half : 0, lower ? 0 : half);
    ts_device_product p = {t->dtype,
                           'N',
                           'N',
                           target->m,
                           target->n,
                           left ? source->m : source->n,
                           solves ? -1 : t->alpha,
                           solves ? t->alpha : 1,
                           source->b,
                           source->b,
                           target->b};
    *(left ? &p.a : &p.b) = corner;
    *(left ? &p.op_a : &p.op_b) = t->op;
    if (solves) target->alpha = 1;
    ts_status status = ts_own_triangular(stream, solves ? source : target, solves, err);
    if (!status) status = ts_device_gemm(stream, &p, err);
    return status ? status : ts_own_triangular(stream, solves ? target : source, solves, err);
}

static ts_status small_cholesky(ts_stream *stream, ts_dtype dtype, int64_t n, ts_device_matrix a,
                                ts_place info, int64_t before, ts_error *err)
{
    ts_device_kernel *kernel;
    const ts_status status = ts_own_kernel(stream, ts_blas_text, dtype, "cholesky", &kernel, err);
    if (status) return status;
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(a.place.buffer),
                                     TS_BUFFER_ARGUMENT(info.buffer),
                                     TS_VALUE_ARGUMENT(a.place.offset),
                                     TS_VALUE_ARGUMENT(a.leading),
                                     TS_VALUE_ARGUMENT(n),
                                     TS_VALUE_ARGUMENT(info.offset),
                                     TS_VALUE_ARGUMENT(before)};
    return ts_device_launch(stream, kernel, (ts_grid){{1}, {BASE}}, 7, arguments, err);
}

static ts_status cholesky(ts_stream *stream, ts_dtype dtype, int64_t n, ts_device_matrix a,
                          ts_place info, int64_t before, ts_error *err)
{
    if (n <= BASE) return small_cholesky(stream, dtype, n, a, info, before, err);
    const int64_t half = first_half(n), rest = n - half;
    const ts_device_matrix below = from(a, dtype, half, 0), last = from(a, dtype, half, half);
    const ts_device_triangular solve = {dtype, 'R', 'L', 'C', 'N', rest, half, 1, a, below};
    const ts_device_rank_update update = {dtype, 'L', 'N', rest, half, -1, 1, below, last};
    ts_status status = cholesky(stream, dtype, half, a, info, before, err);
    if (!status) status = ts_own_triangular(stream, &solve, true, err);
    if (!status) status = ts_own_syrk(stream, &update, err);
    return status ? status : cholesky(stream, dtype, rest, last, info, before + half, err);
}

ts_status ts_own_potrf(ts_stream *stream, ts_dtype dtype, int64_t n, ts_device_matrix a,
                       ts_place info, ts_error *err)
{
    const ts_status status = ts_device_zero(stream, info, sizeof(int32_t), err);
    return status ? status : cholesky(stream, dtype, n, a, info, 0, err);
}
