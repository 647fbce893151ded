/* One cycle of GMRES, preconditioned on the right, and flexible if the preconditioner varies.
 * Classical Gram-Schmidt reads the basis twice an iteration. The vectors are never normalised: each
 * gets entries near 1 as it is made, and its norm is kept. */
#include "krylov/iteration.h"

typedef struct cycle {
    ts_iteration *s;
    int restart;
    bool flexible;
    double complex *triangle; /* the Hessenberg matrix, rotated; columns are restart + 1 apart */
    double complex *right, *sines, *cosines, *norms, *dots;
} cycle;

int64_t ts_gmres_room(int64_t restart)
{
    return (restart + 1) * (restart + 5);
}

static double square_of(double complex z)
{
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}

static double complex *column_of(const cycle *c, int j)
{
    return c->triangle + (int64_t)j * (c->restart + 1);
}

/* Takes vectors 0 to j out of vector j + 1, which is `*gain` times what it stands for, and adds
 * their shares to column j. By Pythagoras the norm that is left is known beforehand; the relative
 * error of that, which this returns, measures the orthogonality that has been lost. */
static double project(const cycle *c, int j, double *gain)
{
    ts_iteration *s = c->s;
    ts_space *space = s->solver->space;
    const ts_vector *basis = ts_basis_vector(s, 0), *w = ts_basis_vector(s, j + 1);
    if (s->status || (s->status = ts_vector_dots(space, j + 2, basis, w, c->dots, s->err)))
        return 0;
    const double before = creal(c->dots[j + 1]);
    double expected = before, square = NAN;
    for (int k = 0; k <= j; k++) {
        const double complex share = c->dots[k] / creal(c->norms[k]);
        expected -= square_of(share);
        column_of(c, j)[k] += share / *gain;
    }
    const double factor =
        before > 0 ? sqrt((double)ts_space_size(space) / fmax(expected, 1e-4 * before)) : 1;
    for (int k = 0; k <= j; k++) c->dots[k] *= -factor / square_of(c->norms[k]);
    const bool fuses = s->preconditioner == TS_JACOBI;
    const ts_step weigh = ts_jacobi_step(s, w, fuses ? ts_working(s, TS_Z) : w);
    s->status = ts_vector_combine(space, j + 1, basis, c->dots, factor, w, fuses ? &weigh : NULL,
                                  &square, s->err);
    *gain *= factor;
    c->norms[j + 1] = sqrt(square);
    column_of(c, j)[j + 1] = sqrt(square) / *gain;
    return fabs(expected * factor * factor - square) / square;
}

static void extend_basis(const cycle *c, int j)
{
    ts_iteration *s = c->s;
    const ts_vector *v = ts_basis_vector(s, j);
    const ts_vector *z = c->flexible ? ts_basis_vector(s, c->restart + 1 + j)
                         : s->preconditioner == TS_UNPRECONDITIONED ? v
                                                                    : ts_working(s, TS_Z);
    if (j == 0 && s->preconditioner == TS_JACOBI) ts_run_step(s, ts_jacobi_step(s, v, z), 0);
    ts_precondition(s, v, z);
    ts_apply_matrix(s, z, ts_basis_vector(s, j + 1));
    ts_restore_edges(s, s->problem->a, ts_basis_vector(s, j + 1));
    for (int k = 0; k <= j + 1; k++) column_of(c, j)[k] = 0;
    const double tolerated = s->dtype == s->wide                        ? 1e-9
                             : s->dtype == TS_F32 || s->dtype == TS_C64 ? 1e-3
                                                                        : 0.05;
    double gain = 1;
    if (project(c, j, &gain) > tolerated) project(c, j, &gain);
}

/* Makes column j triangular by Givens rotations, unless it depends on the others or is not finite.
 */
static ts_stop_reason rotate(const cycle *c, int j)
{
    double complex *h = column_of(c, j);
    for (int k = 0; k < j; k++) {
        const double complex upper = conj(c->cosines[k]) * h[k] + creal(c->sines[k]) * h[k + 1];
        h[k + 1] = c->cosines[k] * h[k + 1] - creal(c->sines[k]) * h[k];
        h[k] = upper;
    }
    double whole = 0;
    for (int k = 0; k <= j + 1; k++) whole += square_of(h[k]);
    const double pivot = sqrt(square_of(h[j]) + square_of(h[j + 1]));
    if (!isfinite(whole)) return TS_NOT_A_NUMBER;
    if (pivot <= 1e-15 * sqrt(whole)) return TS_BREAKDOWN;
    c->cosines[j] = h[j] / pivot;
    c->sines[j] = h[j + 1] / pivot;
    h[j] = pivot;
    c->right[j + 1] = -creal(c->sines[j]) * c->right[j];
    c->right[j] *= conj(c->cosines[j]);
    return TS_STILL_GOING;
}

static void form_correction(const cycle *c, int count)
{
    ts_iteration *s = c->s;
    for (int j = count - 1; j >= 0; j--) {
        c->right[j] /= creal(column_of(c, j)[j]);
        for (int k = 0; k < j; k++) c->right[k] -= column_of(c, j)[k] * c->right[j];
    }
    const bool later = !c->flexible && s->preconditioner > TS_JACOBI;
    const ts_vector *d = ts_working(s, TS_D), *sum = later ? ts_working(s, TS_Q) : d;
    const ts_vector *basis = ts_basis_vector(s, c->flexible ? c->restart + 1 : 0);
    const ts_step weigh = ts_jacobi_step(s, d, d);
    if (s->status) return;
    s->status = ts_vector_combine(s->solver->space, count, basis, c->right, 0, sum,
                                  s->preconditioner == TS_JACOBI ? &weigh : NULL, NULL, s->err);
    if (later) ts_precondition(s, sum, d);
}

void ts_run_gmres(ts_iteration *s)
{
    const int64_t m = s->solver->plan.restart, n = m + 1;
    double complex *rest = s->solver->small + m * n;
    const cycle c = {s,
                     (int)m,
                     s->preconditioner == TS_BY_OPERATOR && s->problem->m->varies,
                     s->solver->small,
                     rest,
                     rest + n,
                     rest + 2 * n,
                     rest + 3 * n,
                     rest + 4 * n};
    const ts_vector *r = ts_basis_vector(s, 0);
    c.right[0] = c.norms[0] = sqrt(creal(ts_inner(s, r, r)));
    int count = 0;
    for (bool due = false; !due && count < m;) {
        extend_basis(&c, count);
        if (s->status || (s->trouble = rotate(&c, count))) break;
        due = ts_count_iteration(s, square_of(c.right[++count]));
    }
    if (count > 0) form_correction(&c, count);
    ts_review(s);
}
