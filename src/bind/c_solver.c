/* The iterative solvers of include/tessera.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "krylov/solver.h"
#include "tessera.h"

struct tessera_solver {
    ts_solver *solver;
    ts_vector b, guess, diagonal; /* copies of the caller's */
    tessera_summation *sum;
    void *sum_context;
    bool busy;
};

typedef struct callback {
    tessera_operator *apply;
    void *context;
    const char *name;
} callback;

static int report(const char *function, ts_status status, const ts_error *cause, tessera_error *err)
{
    if (status && err)
        snprintf(err->message, sizeof err->message, "%s: %s", function, cause->message);
    return status ? -1 : 0;
}

/* NULL is the first of the names. */
static ts_status choose(const char *what, const char *name, const char *const names[4], int *out,
                        ts_error *err)
{
    for (*out = 0; *out < 4; ++*out)
        if (!name || strcmp(name, names[*out]) == 0) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "the %s must be %s, %s, %s or %s, not '%.60s'", what, names[0],
                   names[1], names[2], names[3], name);
}

static ts_status call_sum(void *context, double *values, int count, ts_error *err)
{
    const tessera_solver *self = context;
    const int code = self->sum(self->sum_context, values, count);
    return code ? TS_FAIL(err, TS_INVALID, "the callback 'sum' returned %d", code) : TS_OK;
}

static ts_status call_operator(void *self, const ts_vector *x, const ts_vector *y, ts_error *err)
{
    const callback *c = self;
    const ts_dtype dtype = x->array.dtype;
    const tessera_type type = dtype == TS_C128  ? TESSERA_C128
                              : dtype == TS_C64 ? TESSERA_C64
                                                : (tessera_type)dtype;
    const int code = c->apply(c->context, type, ts_array_acquire(&x->array, TS_READ),
                              ts_array_acquire(&y->array, TS_WRITE));
    return code ? TS_FAIL(err, TS_INVALID, "the callback '%s' returned %d", c->name, code) : TS_OK;
}

static ts_status set_up(tessera_solver *self, int64_t count, const tessera_solver_options *o,
                        ts_error *err)
{
    int method = 0, precision = 0;
    const ts_dtype wide = o->is_complex ? TS_C128 : TS_F64;
    ts_space *space = NULL;
    if (count < 0) return TS_FAIL(err, TS_INVALID, "the count cannot be negative");
    self->sum = o->sum;
    self->sum_context = o->sum_context;
    const ts_status status = choose("method", o->method, ts_krylov_method_names, &method, err)
        ?: choose("precision", o->precision, ts_dtype_names, &precision, err)
        ?: ts_array_new_on(NULL, wide, 1, &count, &self->b.array, err)
        ?: ts_array_new_on(NULL, wide, 1, &count, &self->guess.array, err)
        ?: ts_array_new_on(NULL, wide, 1, &count, &self->diagonal.array, err)
        ?: ts_space_new(&self->b, &space, err)
        ?: o->sum ? ts_space_sum_with(space, call_sum, self, err) : TS_OK;
    if (status) {
        ts_space_free(space);
        return status;
    }
    const ts_solver_plan plan = {method, precision, o->restart ? o->restart : TS_DEFAULT_RESTART};
    return ts_solver_new(space, plan, &self->solver, err)
               ?: ts_solver_reserve(self->solver, o->is_complex, err);
}

int tessera_solver_new(int64_t count, const tessera_solver_options *options, tessera_solver **out,
                       tessera_error *err)
{
    ts_error cause;
    if (!out) return report(__func__, TS_FAIL(&cause, TS_INVALID, "out is NULL"), &cause, err);
    tessera_solver *self = ts_allocate_zeroed(1, sizeof *self, "a solver", &cause);
    const ts_status status =
        self ? set_up(self, count, options ? options : &(tessera_solver_options){0}, &cause)
             : TS_NO_MEMORY;
    if (status) tessera_solver_free(self);
    *out = status ? NULL : self;
    return report(__func__, status, &cause, err);
}

void tessera_solver_free(tessera_solver *solver)
{
    if (!solver) return;
    ts_solver_free(solver->solver);
    ts_vector_release(&solver->b);
    ts_vector_release(&solver->guess);
    ts_vector_release(&solver->diagonal);
    free(solver);
}

static size_t bytes_of(const ts_vector *v)
{
    return (size_t)v->array.shape[0] * ts_dtype_size(v->array.dtype);
}

static const ts_vector *copy_in(const ts_vector *to, const double *from)
{
    void *values = ts_array_acquire(&to->array, TS_WRITE);
    if (from)
        memcpy(values, from, bytes_of(to));
    else
        memset(values, 0, bytes_of(to));
    return to;
}

/* How many processes do each of these. */
enum { REFUSES, HAS_GUESS, HAS_DIAGONAL, LACKS_DIAGONAL, VOTES };

/* All processes must take the same steps, but one that holds nothing may pass NULL for any array.
 */
static ts_status agree_on_system(tessera_solver *self, const tessera_system *system,
                                 bool has_vectors, double votes[VOTES], ts_error *err)
{
    const bool empty = bytes_of(&self->b) == 0;
    votes[REFUSES] = !has_vectors && !empty;
    votes[HAS_GUESS] = system->guess != NULL;
    votes[HAS_DIAGONAL] = system->diagonal != NULL;
    votes[LACKS_DIAGONAL] = !system->diagonal && !empty;
    const ts_status status = self->sum ? call_sum(self, votes, VOTES, err) : TS_OK;
    if (status) return status;
    if (votes[REFUSES] > 0)
        return TS_FAIL(err, TS_INVALID, "b and x cannot be NULL on a process that holds numbers");
    if (votes[HAS_DIAGONAL] > 0 && votes[LACKS_DIAGONAL] > 0)
        return TS_FAIL(err, TS_INVALID, "only some of the processes have given 'diagonal'");
    if (votes[HAS_DIAGONAL] > 0 && system->precondition)
        return TS_FAIL(err, TS_INVALID, "give 'precondition' or 'diagonal', not both");
    return TS_OK;
}

static ts_status solve(tessera_solver *self, const tessera_system *system, const double *b,
                       double *x, tessera_convergence *out, ts_error *err)
{
    if (!self || !system || !system->apply)
        return TS_FAIL(err, TS_INVALID, "the solver, the system and its 'apply' cannot be NULL");
    if (self->busy)
        return TS_FAIL(err, TS_INVALID,
                       "the solver is in use; a solve inside a solve needs its own");
    double votes[VOTES];
    ts_status status = agree_on_system(self, system, b && x, votes, err);
    if (status) return status;
    const ts_vector *guess = votes[HAS_GUESS] > 0 ? copy_in(&self->guess, system->guess) : NULL;
    const ts_vector *diagonal =
        votes[HAS_DIAGONAL] > 0 ? copy_in(&self->diagonal, system->diagonal) : NULL;
    callback matrix = {system->apply, system->context, "apply"};
    callback inverse = {system->precondition, system->context, "precondition"};
    const ts_linear_map a = {&matrix, call_operator, .order = -1, .takes_halves = true,
                             .varies = true};
    const ts_linear_map m = {&inverse, call_operator, .order = -1, .takes_halves = true,
                             .varies = true};
    const ts_linear_problem problem = {&a,
                                       copy_in(&self->b, b),
                                       guess,
                                       system->tol == 0 ? TS_DEFAULT_TOL : system->tol,
                                       system->max_iterations ? system->max_iterations
                                                              : TS_DEFAULT_ITERATIONS,
                                       system->precondition ? TS_BY_OPERATOR
                                       : diagonal           ? TS_JACOBI
                                                            : TS_UNPRECONDITIONED,
                                       &m,
                                       .diagonal = diagonal};
    ts_solution s;
    self->busy = true;
    status = ts_solver_run(self->solver, &problem, &s, err);
    self->busy = false;
    if (status) return status;
    if (x) memcpy(x, ts_array_acquire(&s.x->array, TS_READ), bytes_of(s.x));
    *out = (tessera_convergence){s.reason == TS_CONVERGED, ts_stop_reason_names[s.reason],
                                 s.iterations, s.residual, s.history};
    if (out->converged) return TS_OK;
    ts_explain_stop(&s, problem.tol, err);
    return TS_INVALID;
}

int tessera_solver_solve(tessera_solver *solver, const tessera_system *system, const double *b,
                         double *x, tessera_convergence *out, tessera_error *err)
{
    ts_error cause;
    tessera_convergence outcome = {0};
    const ts_status status = solve(solver, system, b, x, &outcome, &cause);
    if (out) *out = outcome;
    return report(__func__, status, &cause, err);
}
