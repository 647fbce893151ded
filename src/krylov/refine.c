/* The outer loop: it holds the solution in f64, measures its true residual, and decides whether the
 * method goes on, takes that residual for its own, starts afresh, moves up a precision or stops. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "krylov/iteration.h"

enum { MOST_SETBACKS = 4, ITERATIONS_BETWEEN_POLLS = 16 };
static const double DIVERGED = 1e9, DRIFTED = 2;

static bool is_low(const ts_iteration *s)
{
    return s->dtype != s->wide;
}

static bool is_half(const ts_iteration *s)
{
    return s->dtype == TS_F16 || s->dtype == TS_BF16;
}

/* Leaves unit * (b - A x) in TS_TRUE_RESIDUAL. */
static void measure(ts_iteration *s)
{
    const ts_vector *r = ts_wide(s, TS_TRUE_RESIDUAL), *b = s->b;
    /* A function that leaves some of r alone must not make the last residual pass for A x. */
    if (s->problem->a->varies) ts_run_step(s, (ts_step){TS_PASS_FILL, .vectors = {r}}, 0);
    ts_apply_matrix(s, ts_wide(s, s->current), r);
    double square = NAN;
    if (!s->status)
        s->status = ts_vector_combine(s->solver->space, 1, b, &(double complex){s->unit}, -s->unit,
                                      r, NULL, &square, s->err);
    s->truth = sqrt(square) / s->b_norm;
    if (s->truth < s->least_truth) s->best = s->current, s->least_truth = s->truth;
}

/* The best solution is never written over, so keeping it costs no copy. */
static void correct(ts_iteration *s)
{
    const ts_role next = s->best == TS_X ? TS_OTHER_X : TS_X;
    ts_run_step(s,
                (ts_step){TS_PASS_CORRECT,
                          {ts_working(s, TS_D), ts_wide(s, next), ts_wide(s, s->current)},
                          .factors = {ts_constant(1 / s->scale / s->unit)}},
                0);
    s->current = next;
    measure(s);
}

static void replace_residual(ts_iteration *s)
{
    const double ideal = sqrt((double)ts_space_size(s->solver->space)) / (s->truth * s->b_norm);
    const double scale = ldexp(1, ilogb(ideal));
    s->rescaled = scale / s->scale;
    s->scale = scale;
    ts_run_step(s,
                (ts_step){TS_PASS_NARROW,
                          {ts_working(s, TS_R), ts_wide(s, TS_TRUE_RESIDUAL)},
                          .factors = {ts_constant(scale)}},
                0);
}

static void record(ts_iteration *s, double residual)
{
    ts_solver *solver = s->solver;
    if (s->iterations == solver->history_room) {
        double *longer =
            ts_allocate(2 * s->iterations, sizeof *longer, "a solver's history", s->err);
        if (longer) {
            memcpy(longer, solver->history, (size_t)s->iterations * sizeof *longer);
            free(solver->history);
            solver->history = longer;
            solver->history_room *= 2;
        }
        s->status = ts_space_agree(solver->space, longer ? TS_OK : TS_NO_MEMORY, s->err);
    }
    if (s->iterations < solver->history_room) solver->history[s->iterations] = residual;
}

static void poll(ts_iteration *s)
{
    ts_space *space = s->solver->space;
    if (s->status || (ts_space_is_distributed(space) && s->iterations % ITERATIONS_BETWEEN_POLLS))
        return;
    s->status = ts_space_agree(space, ts_poll_interrupt(s->err), s->err);
}

static void report_progress(ts_iteration *s)
{
    const double first = s->solver->history[0];
    const double fall = log(first / s->lowest) / log(first / fmax(s->problem->tol, 1e-16));
    ts_progress_reach(&s->progress, fall < 1 ? fall : 1);
}

/* How long a low precision may go without halving the residual. */
static int64_t patience(const ts_iteration *s)
{
    const double share = (double)s->problem->max_iterations / (is_half(s) ? 10 : 3);
    return (int64_t)fmin(fmax(share, 20), is_half(s) ? 100 : 1000);
}

/* A review costs about two iterations, so a tenfold fall earns one only after this many. */
static int64_t review_interval(const ts_iteration *s)
{
    return is_half(s) ? 5 : is_low(s) ? 40 : 100;
}

bool ts_count_iteration(ts_iteration *s, double square)
{
    if (s->status) return true;
    s->estimate = sqrt(square) / s->scale / s->b_norm;
    if (!isfinite(s->estimate)) return (s->trouble = TS_NOT_A_NUMBER);
    s->iterations++;
    record(s, s->estimate);
    poll(s);
    if (s->estimate > s->peak) s->peak = s->estimate;
    if (s->estimate < s->lowest) s->lowest = s->estimate, s->lowest_at = s->iterations;
    if (s->iterations % 8 == 0) report_progress(s);
    /* CG's residual may rise for as many iterations as there are unknowns, and then fall at once.
     */
    if (s->iterations > 2 * (s->lowest_at + ts_space_size(s->solver->space)) + 200)
        s->trouble = TS_STAGNATION;
    if (s->estimate > DIVERGED * s->lowest) s->trouble = TS_DIVERGENCE;
    if (s->status || s->trouble || s->iterations >= s->problem->max_iterations ||
        s->estimate <= s->target || s->estimate < s->trusted_fall * s->peak)
        return true;
    if (s->solver->plan.method == TS_GMRES) return false;
    const int64_t since = s->iterations - s->reviewed_at;
    return (since >= review_interval(s) &&
            s->estimate < 0.1 * (is_low(s) ? s->peak : s->least_truth)) ||
           (is_low(s) && since > patience(s) / 2);
}

static void enter_precision(ts_iteration *s, ts_dtype precision)
{
    const ts_linear_problem *p = s->problem;
    const bool halves = s->wide == TS_F64 && p->a->takes_halves &&
                        (p->preconditioner != TS_BY_OPERATOR || p->m->takes_halves);
    if (precision != TS_F64 && !halves) precision = TS_F32;
    s->dtype = s->wide == TS_F64 ? precision : precision == TS_F64 ? TS_C128 : TS_C64;
    /* How far the recurrence can fall before its rounding errors catch up with it. */
    static const double falls[] = {
        [TS_F64] = 1e-14, [TS_F32] = 1e-4, [TS_F16] = 0.03, [TS_BF16] = 0.1};
    s->trusted_fall = falls[precision];
    s->halved_at = s->lowest_at = s->iterations;
    s->setbacks = 0;
    ts_run_step(s, (ts_step){TS_PASS_FILL, .vectors = {ts_working(s, TS_D)}}, 0);
    ts_narrow_preconditioner(s);
}

static ts_course stop(ts_iteration *s, ts_stop_reason reason)
{
    s->reason = reason;
    return TS_LEAVE;
}

static ts_course give_up_precision(ts_iteration *s, ts_stop_reason reason)
{
    if (!is_low(s)) return stop(s, reason);
    enter_precision(s, is_half(s) ? TS_F32 : TS_F64);
    return TS_LEAVE;
}

static bool too_many_setbacks(ts_iteration *s)
{
    return ++s->setbacks > (is_low(s) ? 1 : MOST_SETBACKS);
}

/* The course for a solve that is not over. `before` is the truth at the last review. */
static ts_course choose_course(ts_iteration *s, double before)
{
    const bool halved = s->truth < s->halved / 2;
    if (halved) s->halved = s->truth, s->halved_at = s->iterations, s->setbacks = 0;
    if (s->trouble == TS_BREAKDOWN && !too_many_setbacks(s)) {
        s->breakdowns++;
        return TS_LEAVE;
    }
    if (s->trouble) return give_up_precision(s, s->trouble);

    const bool cycles = s->solver->plan.method == TS_GMRES;
    const bool drifted = s->truth > DRIFTED * s->estimate, missed = s->estimate <= s->target;
    const bool idle = cycles && s->truth > (1 - 1e-5) * before;
    if ((!halved && (drifted || missed || idle) && too_many_setbacks(s)) ||
        (is_low(s) && s->iterations - s->halved_at > patience(s)))
        return give_up_precision(s, TS_STAGNATION);
    if (missed && !drifted) s->target *= 0.75;
    if (drifted) s->trusted_fall = fmax(s->trusted_fall, 0.01);
    /* After such a fall the residual is mostly rounding, and the direction is worth nothing. */
    const bool overshot = is_low(s) && s->estimate < 0.03 * s->trusted_fall * s->peak;
    if (drifted || overshot || cycles) return TS_LEAVE;
    return is_low(s) || missed ? TS_REPLACED : TS_CARRY_ON;
}

ts_course ts_review(ts_iteration *s)
{
    const double before = s->truth;
    correct(s);
    if (s->status) return TS_LEAVE;
    if (isfinite(s->truth))
        record(s, s->truth);
    else
        s->trouble = TS_NOT_A_NUMBER;
    if (s->truth <= s->problem->tol) return stop(s, TS_CONVERGED);
    if (s->iterations >= s->problem->max_iterations) return stop(s, TS_ITERATION_LIMIT);
    const ts_course course = choose_course(s, before);
    s->reviewed_at = s->iterations;
    s->peak = s->truth;
    if (course == TS_REPLACED) replace_residual(s);
    return course;
}

static void start_afresh(ts_iteration *s)
{
    if (!(s->truth < 100 * s->least_truth)) {
        s->current = s->best;
        measure(s);
        if (!isfinite(s->truth)) s->reason = TS_NOT_A_NUMBER;
    }
    s->trouble = TS_STILL_GOING;
    s->peak = s->truth;
    s->lowest = fmax(s->lowest, s->least_truth);
    if (!s->reason) replace_residual(s);
}

static void measure_b(ts_iteration *s)
{
    const ts_vector *given = s->problem->b, *r = ts_wide(s, TS_TRUE_RESIDUAL);
    const bool usable =
        ts_vector_whole(given)->dtype == s->wide && ts_space_admits(s->solver->space, given);
    const ts_vector *b = s->b = usable ? given : ts_wide(s, TS_B);
    if (!s->status && !usable) s->status = ts_vector_assign(b, given, s->err);
    double square = creal(ts_inner(s, b, b));
    s->unit = square > 1e240 ? 0x1p-600 : square < 1e-240 ? 0x1p600 : 1;
    ts_run_step(s, (ts_step){TS_PASS_SCALE, {r, b}, .factors = {ts_constant(s->unit)}}, 0);
    s->b_norm = sqrt(s->unit == 1 ? square : creal(ts_inner(s, r, r)));
}

static void begin(ts_iteration *s)
{
    measure_b(s);
    const ts_vector *x = ts_wide(s, TS_X);
    const bool guessed = s->problem->x0 && s->b_norm > 0 && isfinite(s->b_norm);
    if (guessed) {
        if (!s->status) s->status = ts_vector_assign(x, s->problem->x0, s->err);
        measure(s);
    }
    const bool finite = isfinite(guessed ? s->truth : s->b_norm);
    if (!guessed || !finite) {
        ts_run_step(s, (ts_step){TS_PASS_FILL, .vectors = {x}}, 0);
        s->truth = s->least_truth = s->b_norm == 0 ? 0 : isfinite(s->b_norm) ? 1 : NAN;
    }
    record(s, s->truth);
    s->lowest = s->halved = s->truth;
    s->reason = !finite                           ? TS_NOT_A_NUMBER
                : s->truth <= s->problem->tol     ? TS_CONVERGED
                : s->problem->max_iterations == 0 ? TS_ITERATION_LIMIT
                                                  : TS_STILL_GOING;
}

/* Whether what y held beforehand shows in the result. */
static bool depends_on_y(ts_iteration *s, const ts_linear_map *op)
{
    if (!op->varies) return false;
    const ts_vector *x = ts_wide(s, s->best == TS_X ? TS_OTHER_X : TS_X),
                    *y = ts_wide(s, TS_TRUE_RESIDUAL);
    ts_run_step(s, (ts_step){TS_PASS_FILL, {x}, .factors = {ts_constant(1)}}, 0);
    bool spoilt[2] = {false, false};
    for (int k = 0; k < 2 && !spoilt[0]; k++) {
        ts_run_step(s, (ts_step){TS_PASS_FILL, {y}, .factors = {ts_constant(k ? NAN : 0)}}, 0);
        if (!s->status) s->status = op->apply(op->self, x, y, s->err);
        spoilt[k] = isnan(creal(ts_inner(s, y, y)));
    }
    return spoilt[1];
}

static const char *find_suspect(ts_iteration *s)
{
    const ts_linear_problem *p = s->problem;
    if (s->reason == TS_CONVERGED || s->least_truth < 0.5) return NULL;
    if (depends_on_y(s, p->a)) return "A";
    return p->preconditioner == TS_BY_OPERATOR && depends_on_y(s, p->m) ? "the preconditioner"
                                                                        : NULL;
}

static ts_status check_order(const ts_linear_map *op, const char *what, int64_t size, ts_error *err)
{
    if (op->order < 0 || op->order == size) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "%s is of order %" PRId64 ", but b has %" PRId64 " elements",
                   what, op->order, size);
}

static ts_status check_problem(const ts_linear_problem *p, int64_t size, ts_error *err)
{
    enum { HIGHEST_DEGREE = 1000 };
    if (!(p->tol >= 0 && isfinite(p->tol)))
        return TS_FAIL(err, TS_INVALID, "tol must be finite and at least 0, not %g", p->tol);
    if (p->max_iterations < 0)
        return TS_FAIL(err, TS_INVALID, "max_iterations must be at least 0, not %" PRId64,
                       p->max_iterations);
    if (p->preconditioner == TS_JACOBI && !p->diagonal && !p->a->diagonal)
        return TS_FAIL(err, TS_INVALID,
                       "Jacobi needs the option 'diagonal', since A is not a matrix");
    if (p->preconditioner == TS_CHEBYSHEV && (p->degree < 1 || p->degree > HIGHEST_DEGREE))
        return TS_FAIL(err, TS_INVALID, "degree must be from 1 to %d, not %" PRId64, HIGHEST_DEGREE,
                       p->degree);
    return check_order(p->a, "A", size, err)
               ?: p->preconditioner == TS_BY_OPERATOR
                  ? check_order(p->m, "the preconditioner", size, err)
                  : TS_OK;
}

static bool holds_complex(const ts_vector *v)
{
    return v && ts_is_complex(ts_vector_whole(v)->dtype);
}

ts_status ts_solver_run(ts_solver *solver, const ts_linear_problem *problem, ts_solution *out,
                        ts_error *err)
{
    static void (*const methods[])(ts_iteration *) = {ts_run_cg, ts_run_cg, ts_run_bicgstab,
                                                      ts_run_gmres};
    const bool is_complex = problem->a->is_complex || holds_complex(problem->b) ||
                            holds_complex(problem->x0) || holds_complex(problem->diagonal) ||
                            (problem->preconditioner == TS_BY_OPERATOR && problem->m->is_complex);
    ts_iteration s = {solver,
                      problem,
                      check_problem(problem, ts_space_size(solver->space), err),
                      err,
                      .wide = is_complex ? TS_C128 : TS_F64,
                      .scale = 1,
                      .current = TS_X,
                      .best = TS_X,
                      .least_truth = INFINITY,
                      .target = problem->tol};
    s.dtype = solver->plan.precision;
    ts_progress_begin(&s.progress, ts_krylov_method_names[solver->plan.method], 1);
    begin(&s);
    if (!s.status && !s.reason) {
        ts_set_up_preconditioner(&s);
        if (problem->preconditioner == TS_CHEBYSHEV) measure(&s);
        enter_precision(&s, solver->plan.precision);
    }
    while (!s.status && !s.reason) {
        start_afresh(&s);
        if (!s.reason) methods[solver->plan.method](&s);
    }
    ts_progress_end(&s.progress);
    *out = (ts_solution){ts_wide(&s, s.best), s.least_truth,          s.reason,        s.iterations,
                         solver->history,     ts_real_dtype(s.dtype), find_suspect(&s)};
    return s.status;
}
