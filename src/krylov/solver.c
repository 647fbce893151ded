/* A solver's memory, and the operations that methods share. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "krylov/iteration.h"

enum { LONGEST_RESTART = 4096 };

const char *const ts_krylov_method_names[] = {"cg", "fpcg", "bicgstab", "gmres", NULL};
const char *const ts_stop_reason_names[] = {
    "",    "converged",         "iteration limit",          "stagnation", "breakdown", "divergence",
    "NaN", "indefinite matrix", "indefinite preconditioner"};

static ts_status set_up(ts_solver *solver, ts_error *err)
{
    ts_solver_plan *plan = &solver->plan;
    const int64_t size = ts_space_size(solver->space);
    if (plan->restart < 1)
        return TS_FAIL(err, TS_INVALID, "restart must be at least 1, not %" PRId64, plan->restart);
    if (plan->restart > size) plan->restart = size > 0 ? size : 1;
    if (plan->restart > LONGEST_RESTART)
        return TS_FAIL(err, TS_INVALID, "restart can be at most %d", LONGEST_RESTART);
    solver->history_room = TS_DEFAULT_ITERATIONS + 1;
    solver->history = ts_allocate(solver->history_room, sizeof(double), "a solver's history", err);
    if (!solver->history) return TS_NO_MEMORY;
    if (plan->method != TS_GMRES) return TS_OK;
    solver->small = ts_allocate(ts_gmres_room(plan->restart), sizeof *solver->small, "GMRES", err);
    return solver->small ? TS_OK : TS_NO_MEMORY;
}

ts_status ts_solver_new(ts_space *space, ts_solver_plan plan, ts_solver **out, ts_error *err)
{
    ts_solver *solver = ts_allocate_zeroed(1, sizeof *solver, "a solver", err);
    if (solver) solver->space = space, solver->plan = plan;
    const ts_status status =
        ts_space_agree(space, solver ? set_up(solver, err) : TS_NO_MEMORY, err);
    if (!solver) ts_space_free(space);
    if (status) ts_solver_free(solver);
    *out = status ? NULL : solver;
    return status;
}

static int64_t basis_count(const ts_solver *solver)
{
    return 2 * solver->plan.restart + 1;
}

void ts_solver_free(ts_solver *solver)
{
    if (!solver) return;
    for (int dtype = 0; dtype < TS_DTYPES; dtype++) {
        for (int role = 0; role < TS_ROLES; role++)
            ts_vector_release(&solver->vectors[dtype][role]);
        for (int64_t k = 0; solver->bases[dtype] && k < basis_count(solver); k++)
            ts_vector_release(&solver->bases[dtype][k]);
        free(solver->bases[dtype]);
    }
    ts_space_free(solver->space);
    free(solver->small);
    free(solver->history);
    free(solver);
}

static const ts_vector *ensure(ts_iteration *s, ts_vector *v, ts_dtype dtype)
{
    if (!s->status && !ts_vector_exists(v))
        s->status = ts_vector_new(s->solver->space, dtype, v, s->err);
    return v;
}

const ts_vector *ts_working(ts_iteration *s, ts_role role)
{
    return ensure(s, &s->solver->vectors[s->dtype][role], s->dtype);
}

const ts_vector *ts_wide(ts_iteration *s, ts_role role)
{
    return ensure(s, &s->solver->vectors[s->wide][role], s->wide);
}

const ts_vector *ts_basis_vector(ts_iteration *s, int64_t k)
{
    const ts_vector *r = ts_working(s, TS_R);
    ts_vector **basis = &s->solver->bases[s->dtype];
    if (!s->status && !*basis) {
        *basis = ts_allocate_zeroed(basis_count(s->solver), sizeof **basis, "GMRES", s->err);
        if (*basis) **basis = ts_vector_share(r);
        s->status = ts_space_agree(s->solver->space, *basis ? TS_OK : TS_NO_MEMORY, s->err);
    }
    return *basis ? ensure(s, *basis + k, s->dtype) : r;
}

ts_status ts_solver_reserve(ts_solver *solver, bool is_complex, ts_error *err)
{
    const ts_solver_plan *plan = &solver->plan;
    ts_iteration s = {solver, .err = err, .wide = is_complex ? TS_C128 : TS_F64};
    s.dtype = !is_complex ? plan->precision : plan->precision == TS_F64 ? TS_C128 : TS_C64;
    const int end = plan->method == TS_GMRES ? TS_P : plan->method == TS_BICGSTAB ? TS_B : TS_Y;
    for (int role = TS_B; role < TS_ROLES; role++) ts_wide(&s, role);
    ts_wide(&s, TS_WEIGHTS);
    for (int role = 0; role < end; role++) ts_working(&s, role);
    for (int64_t k = 0; plan->method == TS_GMRES && k < basis_count(solver); k++)
        ts_basis_vector(&s, k);
    return s.status;
}

void ts_run_steps(ts_iteration *s, int count, const ts_step steps[], int first)
{
    if (!s->status) s->status = ts_sweep_vectors(s->solver->space, count, steps, first, s->err);
}

void ts_run_step(ts_iteration *s, ts_step step, int first)
{
    ts_run_steps(s, 1, &step, first);
}

const ts_pair *ts_read_scalars(ts_iteration *s)
{
    static const ts_pair zeros[TS_SCALARS];
    const ts_pair *scalars = zeros;
    if (!s->status) s->status = ts_space_scalars(s->solver->space, &scalars, s->err);
    return scalars;
}

double complex ts_inner(ts_iteration *s, const ts_vector *x, const ts_vector *y)
{
    double complex sum = 0;
    if (!s->status) s->status = ts_vector_dots(s->solver->space, 1, x, y, &sum, s->err);
    return sum;
}

void ts_apply_matrix(ts_iteration *s, const ts_vector *x, const ts_vector *y)
{
    const ts_linear_map *a = s->problem->a;
    if (!s->status) s->status = a->apply(a->self, x, y, s->err);
    ts_space_note_product(s->solver->space);
}

void ts_restore_edges(ts_iteration *s, const ts_linear_map *op, const ts_vector *y)
{
    const ts_vector *clean = ts_working(s, TS_R); /* no operator writes it */
    if (!s->status && op->varies && ts_vector_is_split(y))
        s->status = ts_split_copy_edges(&y->split, &clean->split, s->err);
}

void ts_apply_and_dot(ts_iteration *s, const ts_vector *x, const ts_vector *y, int scalar)
{
    const ts_linear_map *a = s->problem->a;
    ts_space *space = s->solver->space;
    if (s->status || !a->apply_dot || !ts_space_is_on_host(space)) {
        ts_apply_matrix(s, x, y);
        ts_run_step(s, (ts_step){TS_PASS_DOT, {y, x}, .summed = true}, scalar);
        return;
    }
    double complex share = 0;
    s->status =
        a->apply_dot(a->self, x, y, &share, s->err) ?: ts_space_total(space, scalar, share, s->err);
    ts_space_note_product(space);
}

void ts_explain_stop(const ts_solution *solution, double tol, ts_error *err)
{
    static const char *const advice[] = {
        [TS_ITERATION_LIMIT] = "raise max_iterations, or use a better preconditioner",
        [TS_STAGNATION] = "tol may be beyond f64's reach, or the method may not suit the matrix",
        [TS_BREAKDOWN] = "the method met a division by zero; the matrix may be singular",
        [TS_DIVERGENCE] =
            "the residual keeps growing; the matrix may be singular, or not suit the method",
        [TS_NOT_A_NUMBER] = "b, x0, the matrix or the preconditioner gave NaN or infinity",
        [TS_INDEFINITE_MATRIX] = "CG needs a symmetric positive definite matrix; try gmres",
        [TS_INDEFINITE_PRECONDITIONER] =
            "CG needs a positive definite matrix and preconditioner; try gmres"};
    const char *suspect = solution->suspect;
    ts_error_format(err,
                    "no convergence (%s) after %" PRId64
                    " iterations, with a residual of %.3g for tol = %g: %s%s",
                    ts_stop_reason_names[solution->reason], solution->iterations,
                    solution->residual, tol, suspect ?: "",
                    suspect ? " must set every element of y, its second argument, and not add to it"
                            : advice[solution->reason]);
}
