/* What comes before and after either method: the operator's checks, and the true residuals. */
#include <math.h>
#include <stdlib.h>

#include "base/interrupt.h"
#include "krylov/subspace.h"

enum { POWER_STEPS = 4 };

/* In tolerances. Without it, a guess that is another eigenvector would pass for the wanted one. */
#define GUESS_NOISE 1e4

static ts_status rescale(ts_subspace *s, const ts_vector *v, double factor, double *square)
{
    return ts_vector_combine(s->space, 0, NULL, NULL, factor, v, NULL, square, s->err);
}

ts_status ts_subspace_apply(ts_subspace *s, const ts_vector *x, const ts_vector *y)
{
    const ts_linear_map *a = s->problem->a;
    s->out->products++;
    const ts_status status = a->apply(a->self, x, y, s->err);
    ts_space_note_product(s->space);
    return status || s->scale == 1 ? status : rescale(s, y, s->scale, NULL);
}

ts_status ts_subspace_draw(ts_subspace *s, const ts_vector *v)
{
    const uint64_t seed = s->problem->seed + UINT64_C(0x9e3779b97f4a7c15) * ++s->draws;
    return ts_space_agree(s->space, ts_vector_randomize(v, seed, s->err), s->err);
}

ts_status ts_subspace_guess(ts_subspace *s, int j, const ts_vector *v)
{
    const ts_vector pair[] = {s->work[0], s->work[1]};
    ts_number squares[2] = {0};
    ts_status status = ts_vector_assign(&pair[0], &s->problem->guesses[j], s->err)
                           ?: ts_subspace_draw(s, &pair[1]);
    for (int i = 0; !status && i < 2; i++)
        status = ts_vector_dots(s->space, 1, &pair[i], &pair[i], &squares[i], s->err);
    if (status) return status;
    if (!(creal(squares[0]) > 0 && isfinite(creal(squares[0]))))
        return TS_FAIL(s->err, TS_INVALID, "x0[%d] must be finite, and not zero", j + 1);
    const double noise = fmin(0.1, GUESS_NOISE * fmax(s->problem->tolerance, TS_EIGEN_FLOOR));
    const ts_number weights[] = {1 / sqrt(creal(squares[0])), noise / sqrt(creal(squares[1]))};
    return ts_vector_combine(s->space, 2, pair, weights, 1, v, NULL, NULL, s->err);
}

ts_status ts_subspace_measure(ts_subspace *s, const ts_vector *x, double *value, double *residual)
{
    ts_number quotient = 0;
    double square = 0;
    ts_status status = ts_subspace_apply(s, x, s->work);
    if (!status) status = ts_vector_dots(s->space, 1, x, s->work, &quotient, s->err);
    const ts_number weight = -creal(quotient);
    if (!status)
        status = ts_vector_combine(s->space, 1, x, &weight, 1, s->work, NULL, &square, s->err);
    *value = s->sign * creal(quotient), *residual = sqrt(square);
    return status;
}

double ts_subspace_target(const ts_subspace *s, double value)
{
    return fmax(s->problem->tolerance * fabs(value), TS_EIGEN_FLOOR * s->norm);
}

ts_status ts_subspace_iterate(ts_subspace *s)
{
    if (s->out->iterations < s->problem->most_iterations)
        s->out->iterations++;
    else
        s->out->end = TS_EIGEN_LIMIT;
    return ts_space_agree(s->space, ts_poll_interrupt(s->err), s->err);
}

static void swap_with_previous(double *x)
{
    const double last = *x;
    *x = x[-1], x[-1] = last;
}

void ts_subspace_sort(ts_subspace *s, int count, double *values, double *residuals)
{
    for (int i = 1; i < count; i++) {
        for (int j = i; j > 0 && values[j] < values[j - 1]; j--) {
            swap_with_previous(&values[j]);
            if (residuals) swap_with_previous(&residuals[j]);
            ts_swap_vectors(&s->vectors[j], &s->vectors[j - 1]);
        }
    }
}

/* Normalises x, sets y = A x, and gives |y|. */
static ts_status power_step(ts_subspace *s, const ts_vector *x, const ts_vector *y, double *size)
{
    ts_number square = 0;
    ts_status status = ts_vector_dots(s->space, 1, x, x, &square, s->err);
    if (!status) status = rescale(s, x, 1 / sqrt(creal(square)), NULL);
    if (!status) status = ts_subspace_apply(s, x, y);
    if (!status) status = ts_vector_dots(s->space, 1, y, y, &square, s->err);
    *size = sqrt(creal(square));
    return status;
}

/* Given y = A x, compares (z, A x) with (A z, x) for a random z. */
static ts_status check_hermitian(ts_subspace *s, const ts_vector *x, const ts_vector *y)
{
    ts_vector z = {0};
    ts_number forth = 0, back = 0;
    ts_status status = ts_vector_new(s->space, s->dtype, &z, s->err);
    if (!status) status = ts_subspace_draw(s, &z);
    if (!status) status = ts_vector_dots(s->space, 1, &z, y, &forth, s->err);
    if (!status) status = ts_subspace_apply(s, &z, y);
    if (!status) status = ts_vector_dots(s->space, 1, y, x, &back, s->err);
    ts_vector_release(&z);
    const double size = cabs(forth - back) / s->norm;
    if (status || !(size > 1e-6)) return status;
    return TS_FAIL(s->err, TS_INVALID,
                   "A is not %s: for random x and z, (z, A x) and (A z, x) differ by %.2g of |A|",
                   s->dtype == TS_C128 ? "Hermitian" : "symmetric", size);
}

/* Finds the scale, and a lower bound of |A|. */
static ts_status examine(ts_subspace *s)
{
    ts_vector *x = &s->work[0], *y = &s->work[1];
    /* NaN shows an element that a function leaves alone, or adds to. */
    ts_status status = ts_subspace_draw(s, x) ?: rescale(s, y, NAN, NULL);
    if (status || (status = power_step(s, x, y, &s->norm))) return status;
    if (s->norm < 1e-100 || s->norm > 1e100) {
        s->scale = s->norm < 1 ? 0x1p600 : 0x1p-600;
        if ((status = power_step(s, x, y, &s->norm))) return status;
    }
    if (!isfinite(s->norm))
        return TS_FAIL(s->err, TS_INVALID, "A has given NaN or an infinity%s",
                       s->problem->a->varies ? ", or has not set every element of y" : "");
    status = check_hermitian(s, x, y);
    for (int step = 0; !status && s->norm > 0 && step < POWER_STEPS; step++) {
        double size;
        ts_swap_vectors(x, y);
        status = power_step(s, x, y, &size);
        s->norm = fmax(s->norm, size);
    }
    return status;
}

static ts_status conclude(ts_subspace *s)
{
    ts_eigenpairs *out = s->out;
    const int count = s->problem->count;
    for (int j = 0; j < count; j++) {
        const ts_status status =
            ts_subspace_measure(s, &s->vectors[j], &out->values[j], &out->residuals[j]);
        if (status) return status;
        if (!out->end && !(out->residuals[j] <= ts_subspace_target(s, out->values[j])))
            out->end = TS_EIGEN_STAGNATED;
    }
    ts_subspace_sort(s, count, out->values, out->residuals);
    for (int j = 0; j < count; j++) {
        out->values[j] = out->values[j] * s->sign / s->scale, out->residuals[j] /= s->scale;
        out->vectors[j] = ts_vector_share(&s->vectors[j]);
    }
    return TS_OK;
}

static ts_status check_sizes(const ts_eigen_problem *p, int64_t size, ts_error *err)
{
    for (int i = 0; i < 2; i++) {
        const ts_linear_map *map = i ? p->preconditioner : p->a;
        if (map && map->order >= 0 && map->order != size)
            return TS_FAIL(err, TS_INVALID, "%s has the order %lld, but a vector has %lld elements",
                           i ? "the preconditioner" : "A", (long long)map->order, (long long)size);
    }
    if (p->count <= size) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "k is %d, but A has only %lld eigenvalues", p->count,
                   (long long)size);
}

ts_status ts_eigs(ts_space *space, const ts_eigen_problem *problem, ts_eigenpairs *out,
                  ts_error *err)
{
    const bool is_complex = problem->is_complex || problem->a->is_complex ||
                            (problem->preconditioner && problem->preconditioner->is_complex);
    ts_subspace s = {space,
                     problem,
                     out,
                     err,
                     is_complex ? TS_C128 : TS_F64,
                     .sign = problem->largest ? -1 : 1,
                     .scale = 1};
    out->end = TS_EIGEN_CONVERGED, out->iterations = out->products = 0;
    ts_status status = check_sizes(problem, ts_space_size(space), err);
    for (int j = 0; !status && j < TS_WORK_VECTORS; j++)
        status = ts_vector_new(space, s.dtype, &s.work[j], err);
    if (!status) status = examine(&s);
    if (!status) status = problem->method == TS_LOBPCG ? ts_lobpcg(&s) : ts_lanczos(&s);
    if (!status) status = conclude(&s);
    for (int j = 0; j < TS_WORK_VECTORS; j++) ts_vector_release(&s.work[j]);
    for (int j = 0; j < s.vector_count + s.spare_count; j++) ts_vector_release(&s.vectors[j]);
    free(s.vectors), free(s.values), free(s.numbers);
    return status;
}
