/* The preconditioners that need nothing of A but its products and its diagonal. */
#include "krylov/iteration.h"

/* Multiplying by a constant changes no iterate, and leaving it out saves reading a vector. */
static bool is_constant(ts_iteration *s, const ts_vector *d)
{
    const ts_vector *spare = ts_wide(s, TS_OTHER_X);
    ts_run_step(s, (ts_step){TS_PASS_FILL, {spare}, .factors = {ts_constant(1)}}, 0);
    const double size = (double)ts_space_size(s->solver->space);
    const double complex mean = ts_inner(s, spare, d) / size;
    ts_run_step(
        s, (ts_step){TS_PASS_ADD, {spare, d}, {ts_constant(-1), ts_constant(1 / mean)}, true}, 1);
    return ts_read_scalars(s)[1].re < 1e-22 * size;
}

/* The eigenvalue of W A that is largest in size, from below, by the power method. */
static double largest_eigenvalue(ts_iteration *s)
{
    enum { STEPS = 16 };
    const ts_vector *v = ts_wide(s, TS_OTHER_X);
    const ts_vector *w = ts_wide(s, TS_TRUE_RESIDUAL);
    if (!s->status)
        s->status = ts_space_agree(s->solver->space, ts_vector_randomize(v, 0, s->err), s->err);
    double growth = 0;
    for (int k = 0; k < STEPS; k++) {
        ts_apply_matrix(s, v, w);
        if (s->weighted)
            ts_run_step(s, (ts_step){TS_PASS_TIMES, .vectors = {w, w, ts_wide(s, TS_WEIGHTS)}}, 0);
        growth = sqrt(creal(ts_inner(s, w, w)));
        if (k == STEPS - 1) break;
        ts_run_step(s, (ts_step){TS_PASS_SCALE, {v, w}, .factors = {ts_constant(1 / growth)}}, 0);
    }
    return copysign(growth, creal(ts_inner(s, v, w)));
}

static void load_weights(ts_iteration *s)
{
    const ts_linear_problem *p = s->problem;
    const ts_vector *weights = ts_wide(s, TS_WEIGHTS);
    if (!s->status)
        s->status = p->diagonal ? ts_vector_assign(weights, p->diagonal, s->err)
                                : p->a->diagonal(p->a->self, weights, s->err);
    if (s->preconditioner == TS_JACOBI && is_constant(s, weights))
        s->preconditioner = TS_UNPRECONDITIONED, s->weighted = false;
    else
        ts_run_step(s, (ts_step){TS_PASS_INVERT, .vectors = {weights}}, 0);
}

void ts_set_up_preconditioner(ts_iteration *s)
{
    const ts_linear_problem *p = s->problem;
    s->preconditioner = p->preconditioner;
    s->weighted = (p->preconditioner == TS_JACOBI || p->preconditioner == TS_CHEBYSHEV) &&
                  (p->diagonal || p->a->diagonal);
    if (s->weighted) load_weights(s);
    if (p->preconditioner != TS_CHEBYSHEV) return;
    const bool given = p->bounds[1] != 0;
    s->bounds[1] = given ? p->bounds[1] : 1.15 * largest_eigenvalue(s);
    s->bounds[0] = given ? p->bounds[0] : s->bounds[1] / (double)(2 * p->degree * p->degree);
}

void ts_narrow_preconditioner(ts_iteration *s)
{
    if (!s->weighted || s->dtype == s->wide) return;
    ts_run_step(s,
                (ts_step){TS_PASS_NARROW,
                          {ts_working(s, TS_WEIGHTS), ts_wide(s, TS_WEIGHTS)},
                          .factors = {ts_constant(1)}},
                0);
}

ts_step ts_jacobi_step(ts_iteration *s, const ts_vector *r, const ts_vector *z)
{
    if (!s->weighted) return (ts_step){TS_PASS_SCALE, {z, r}, .factors = {ts_constant(1)}};
    return (ts_step){TS_PASS_TIMES, .vectors = {z, r, ts_working(s, TS_WEIGHTS)}};
}

/* Chebyshev's iteration for A z = r from 0, with one sweep for each product. An odd degree keeps it
 * definite even if the spectrum passes the upper bound. */
static void chebyshev(ts_iteration *s, const ts_vector *r, const ts_vector *z)
{
    const ts_vector *step = ts_working(s, TS_CHEBYSHEV_STEP),
                    *defect = ts_working(s, TS_CHEBYSHEV_DEFECT);
    const double centre = (s->bounds[1] + s->bounds[0]) / 2,
                 radius = (s->bounds[1] - s->bounds[0]) / 2;
    const ts_factor one = ts_constant(1);
    ts_run_steps(s, 3,
                 (ts_step[]){ts_jacobi_step(s, r, step),
                             {TS_PASS_SCALE, {step, step}, .factors = {ts_constant(1 / centre)}},
                             {TS_PASS_SCALE, {z, step}, .factors = {one}}},
                 0);
    double rho = radius / centre;
    for (int64_t k = 1; k < s->problem->degree; k++) {
        const double next = 1 / (2 * centre / radius - rho);
        ts_apply_matrix(s, z, defect);
        ts_run_steps(
            s, 4,
            (ts_step[]){{TS_PASS_ADD, {defect, r}, .factors = {ts_constant(-1), one}},
                        ts_jacobi_step(s, defect, defect),
                        {TS_PASS_ADD,
                         {step, defect},
                         .factors = {ts_constant(next * rho), ts_constant(2 * next / radius)}},
                        {TS_PASS_ADD, {z, step}, .factors = {one, one}}},
            0);
        rho = next;
    }
}

void ts_precondition(ts_iteration *s, const ts_vector *r, const ts_vector *z)
{
    if (s->preconditioner == TS_CHEBYSHEV) {
        chebyshev(s, r, z);
    } else if (s->preconditioner == TS_BY_OPERATOR && !s->status) {
        s->status = s->problem->m->apply(s->problem->m->self, r, z, s->err);
        ts_space_note_product(s->solver->space);
        if (s->solver->plan.method >= TS_BICGSTAB) ts_restore_edges(s, s->problem->m, z);
    }
}
