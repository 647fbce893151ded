#include "linalg/least_squares.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/threads.h"

static const char RIGHT_SIDE[] = "the right-hand side";
static const ts_triangle BY_R = {.upper = true}, BY_ADJOINT = {.upper = true, .op = TS_ADJOINT};

double ts_rank_tolerance(int64_t rows, int64_t columns, ts_dtype dtype)
{
    const double size = ts_real_dtype(dtype) == TS_F64 ? fmax((double)rows, (double)columns) : 0;
    return 2 * ts_unit_roundoff(dtype) * fmax(size, 32);
}

static ts_status gather_r(ts_qr *f, ts_error *err)
{
    if (f->r.data || f->tiling.at_once) return TS_OK;
    ts_status status = ts_stage_array(&f->tiling, f->dtype, f->columns, f->columns, &f->room, err);
    if (!status) status = ts_qr_r(f, 1, (ts_outlet){.to = &f->room}, err);
    if (status)
        ts_array_release(&f->room.entries);
    else
        f->r = ts_dense_block(&f->room, TS_READ);
    return status;
}

/* Of one column. Where its square is out of range, its largest entry is near enough. */
static double length_of(const ts_block *x)
{
    union {
        double f64[2];
        float f32[2];
    } sum;
    const ts_block cell = {&sum, 1, 1, 1, x->dtype};
    ts_reflect_kernels_for(x->dtype)->inner(&cell, TS_GETS, x, x);
    const double squares = ts_real_dtype(x->dtype) == TS_F64 ? sum.f64[0] : sum.f32[0];
    return isnormal(squares) && squares > 0x1p-120 ? sqrt(squares) : ts_block_largest(x);
}

static void weigh(const ts_block *x, const double *lengths, bool divide)
{
    const int64_t parts = ts_is_complex(x->dtype) ? 2 : 1;
    const bool wide = ts_real_dtype(x->dtype) == TS_F64;
    for (int64_t i = 0; i < x->rows; i++)
        for (int64_t at = i * parts; at < (i + 1) * parts; at++) {
            const double factor = divide ? 1 / lengths[i] : lengths[i];
            if (wide)
                ((double *)x->data)[at] *= factor;
            else
                ((float *)x->data)[at] *= (float)factor;
        }
}

/* The 2-norm of R D^-1, or of its inverse, from below, by the power method. */
static double estimate_norm(const ts_block *r, const double *lengths, bool inverse, int rounds,
                            const ts_block *x)
{
    for (int64_t i = 0; i < x->rows; i++) /* a start that no structure is orthogonal to */
        ts_block_put(x, i, 0, (double)((uint32_t)((i + 1) * (i + 7)) * 2654435761U) * 0x1p-31 - 1);
    double norm = 0;
    for (int round = 0; round < rounds && isfinite(norm); round++) {
        if (round) ts_block_scale(1 / length_of(x), x);
        weigh(x, lengths, !inverse);
        (inverse ? ts_trsm : ts_trmm)(inverse ? BY_ADJOINT : BY_R, 1, r, x);
        const double halfway = length_of(x);
        (inverse ? ts_trsm : ts_trmm)(inverse ? BY_R : BY_ADJOINT, 1, r, x);
        weigh(x, lengths, !inverse);
        norm = length_of(x) / halfway;
    }
    return isnan(norm) ? INFINITY : norm;
}

static double column_length(const ts_block *r, int64_t j)
{
    const ts_block column = ts_block_part(r, 0, j, j + 1, 1);
    return length_of(&column);
}

ts_status ts_qr_condition(ts_qr *f, double *out, ts_error *err)
{
    const int64_t n = f->columns;
    *out = 1;
    ts_dense room = {0};
    ts_status status = gather_r(f, err);
    if (status || n == 0) return status;
    if (!(status = ts_stage_array(&f->tiling, TS_F64, n, 3, &room, err))) {
        const ts_block x = {ts_array_acquire(&room.entries, TS_WRITE), n, 1, n, f->dtype};
        double *lengths = (double *)x.data + 2 * n;
        for (int64_t j = 0; j < n; j++) lengths[j] = column_length(&f->r, j);
        *out = estimate_norm(&f->r, lengths, true, 1, &x);
        if (*out * 16 * sqrt((double)n) * ts_rank_tolerance(f->rows, n, f->dtype) > 1)
            *out = estimate_norm(&f->r, lengths, true, 3, &x) *
                   estimate_norm(&f->r, lengths, false, 3, &x);
    }
    ts_array_release(&room.entries);
    return status;
}

ts_status ts_qr_explain_rank(const ts_qr *f, ts_error *err)
{
    int64_t worst = 0;
    double least = INFINITY;
    const double tolerance = ts_rank_tolerance(f->rows, f->columns, f->dtype);
    for (int64_t j = 0; j < f->columns && least > tolerance; j++) {
        const double length = column_length(&f->r, j);
        const double sine = length > 0 ? cabs(ts_block_get(&f->r, j, j)) / length : 0;
        if (sine < least) worst = j, least = sine;
    }
    return TS_FAIL(err, TS_INVALID,
                   "the matrix is singular to working precision: column %lld is %s; "
                   "ts.linalg.lstsq takes any rank",
                   (long long)worst + 1, worst ? "a combination of those before it" : "zero");
}

static void solve_triangle(ts_triangle how, const ts_block *r, const ts_block *x)
{
    enum { STRIP = 96 };
    if (x->columns <= STRIP) {
        ts_trsm(how, 1, r, x);
        return;
    }
#pragma omp parallel for num_threads(ts_thread_count()) schedule(dynamic)
    for (int64_t j = 0; j < x->columns; j += STRIP) {
        const ts_block strip = ts_block_part(x, 0, j, x->rows, ts_min(STRIP, x->columns - j));
        ts_trsm(how, 1, r, &strip);
    }
}

typedef struct refinement {
    ts_block a, column; /* room for one of A's, in double precision */
    long double *residual;
} refinement;

/* One column of A, with its parts side by side. */
static const double *widened(const refinement *r, const ts_block *a, int64_t j)
{
    const ts_block column = ts_block_part(a, 0, j, a->rows, 1);
    ts_block_copy(TS_PLAIN, &column, &r->column);
    return r->column.data;
}

/* g <- A^H (b - A x), in extended precision throughout. */
static void gradient(const refinement *r, const ts_block *b, const ts_block *x, const ts_block *g)
{
    const bool is_complex = ts_is_complex(x->dtype);
    const int64_t count = r->a.rows << is_complex;
    long double *e = r->residual;
    const double *a = widened(r, b, 0);
    for (int64_t i = 0; i < count; i++) e[i] = a[i];
    for (int64_t j = 0; j < x->rows; j++) {
        const ts_number entry = ts_block_get(x, j, 0);
        const long double real = creal(entry), imaginary = cimag(entry);
        a = widened(r, &r->a, j);
        for (int64_t i = 0; i < count; i++) e[i] -= a[i] * real;
        for (int64_t i = 0; is_complex && i < count; i++)
            e[i] -= a[i ^ 1] * (i % 2 ? imaginary : -imaginary);
    }
    for (int64_t j = 0; j < x->rows; j++) {
        long double real = 0, imaginary = 0;
        a = widened(r, &r->a, j);
        for (int64_t i = 0; i < count; i++) real += a[i] * e[i];
        for (int64_t i = 0; is_complex && i < count; i += 2)
            imaginary += a[i] * e[i + 1] - a[i + 1] * e[i];
        ts_block_put(g, j, 0, (double)real + (double)imaginary * I);
    }
}

/* x <- x + (R^H R)^-1 A^H (b - A x), for as long as the steps shrink. */
static void refine_column(const refinement *r, const ts_block *triangle, const ts_block *b,
                          const ts_block *x, const ts_block *step)
{
    enum { MOST_STEPS = 4 };
    double last = ts_block_largest(x);
    for (int round = 0; round < MOST_STEPS; round++) {
        gradient(r, b, x, step);
        ts_trsm(BY_ADJOINT, 1, triangle, step);
        ts_trsm(BY_R, 1, triangle, step);
        const double size = ts_block_largest(step);
        if (!(size < last / 2)) return;
        ts_block_add(1, step, x);
        if (size <= ts_unit_roundoff(x->dtype) * ts_block_largest(x)) return;
        last = size;
    }
}

static ts_status refine_all(const ts_qr *f, const ts_dense *a, const ts_dense *b, const ts_block *x,
                            ts_error *err)
{
    const int64_t m = f->rows, n = f->columns;
    ts_number *room = ts_allocate(3 * m + n, sizeof(ts_number), "the refinement", err);
    if (!room) return TS_NO_MEMORY;
    const refinement r = {ts_dense_block(a, TS_READ),
                          {room, m, 1, m, ts_is_complex(f->dtype) ? TS_C128 : TS_F64},
                          (long double *)(room + m + n)};
    const ts_block sides = ts_dense_block(b, TS_READ), step = {room + m, n, 1, n, f->dtype};
    for (int64_t j = 0; j < x->columns; j++) {
        const ts_block side = ts_block_part(&sides, 0, j, m, 1), one = ts_block_part(x, 0, j, n, 1);
        refine_column(&r, &f->r, &side, &one, &step);
    }
    free(room);
    return TS_OK;
}

static ts_status check_solution(const ts_block *x, ts_error *err)
{
    if (isfinite(ts_block_largest(x))) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "the solution would overflow %s", ts_dtype_names[x->dtype]);
}

ts_status ts_qr_solve(ts_qr *f, const ts_dense *b, const ts_dense *refine, const ts_dense *x,
                      ts_error *err)
{
    ts_dense top = {0};
    double scale;
    ts_status status;
    if ((status = gather_r(f, err)) ||
        (status = ts_stage_array(&f->tiling, f->dtype, f->columns, b->columns, &top, err)) ||
        (status = ts_qr_apply(f, (ts_application){.adjoint = true}, b, RIGHT_SIDE,
                              (ts_outlet){.to = &top}, &scale, err)))
        goto done;
    const ts_block y = ts_dense_block(&top, TS_READ_WRITE);
    solve_triangle(BY_R, &f->r, &y);
    if (refine && scale == 1 && f->scale == 1) status = refine_all(f, refine, b, &y, err);
    if (!status) status = check_solution(&y, err);
    if ((status = ts_dense_agree(&f->tiling, status, err))) goto done;
    const ts_outlet out = {x, .what = "the solution"};
    if (isnormal(scale / f->scale) && isnormal(f->scale / scale)) {
        status = ts_stage_block_out(&y, scale / f->scale, out, err);
    } else if (!(status = ts_stage_block_out(&y, 1 / f->scale, out, err))) {
        ts_dense_divide(x, scale);
        status = ts_stage_check(x, out.what, err);
    }
done:
    ts_array_release(&top.entries);
    return status;
}

ts_status ts_qr_solve_adjoint(ts_qr *f, const ts_dense *b, const ts_dense *x, ts_error *err)
{
    ts_dense top = {0};
    ts_intake intake = {.what = RIGHT_SIDE};
    ts_status status;
    if ((status = gather_r(f, err)) ||
        (status = ts_stage_array(&f->tiling, f->dtype, f->columns, b->columns, &top, err)))
        goto done;
    const ts_block y = ts_dense_block(&top, TS_WRITE);
    ts_tile tile;
    const ts_matrix whole = ts_stage_block(&y, &tile);
    if ((status = ts_stage_in(&f->tiling, b, &intake, f->dtype, &whole, err))) goto done;
    solve_triangle(BY_ADJOINT, &f->r, &y);
    if (f->scale !=
        intake.scale) /* in two steps, since their ratio may be out of the type's range */
        for (int half = 0; half < 2; half++)
            ts_block_scale(sqrt(f->scale) / sqrt(intake.scale), &y);
    if (!(status = ts_dense_agree(&f->tiling, check_solution(&y, err), err)))
        status = ts_qr_apply(f, (ts_application){0}, &top, "the solution",
                             (ts_outlet){x, .what = "the solution"}, NULL, err);
done:
    ts_array_release(&top.entries);
    return status;
}
