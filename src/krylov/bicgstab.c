/* BiCGStab, preconditioned on the right, so that its residual is the true one's estimate. An
 * iteration is two products, five sweeps and three reductions. */
#include "krylov/iteration.h"

/* With u the shadow residual, v = A M p, and t = A M s: (u, v); (t, s), (t, t); (r, r), (u, r). */
enum { SIGMA = 1, TS, TT, RR, RHO };

/* z = M r, after the step that makes r. Returns z, or r itself with no preconditioner. */
static const ts_vector *make_and_precondition(ts_iteration *s, ts_step make, ts_role role)
{
    const ts_vector *r = make.vectors[0];
    const ts_vector *z = s->preconditioner == TS_UNPRECONDITIONED ? r : ts_working(s, role);
    ts_run_steps(s, s->preconditioner == TS_JACOBI ? 2 : 1,
                 (ts_step[]){make, ts_jacobi_step(s, r, z)}, 0);
    ts_precondition(s, r, z);
    return z;
}

/* Returns M p, for p = r + beta p + gamma v. Under Jacobi, TS_P holds M p itself. */
static const ts_vector *next_direction(ts_iteration *s, ts_factor beta, ts_factor gamma)
{
    const bool jacobi = s->preconditioner == TS_JACOBI;
    const ts_vector *p = ts_working(s, TS_P);
    const ts_step step = {
        jacobi ? TS_PASS_ADD_2_WEIGHTED : TS_PASS_ADD_2,
        {p, ts_working(s, TS_R), ts_working(s, TS_Q), jacobi ? ts_working(s, TS_WEIGHTS) : NULL},
        .factors = {beta, ts_constant(1), gamma}};
    if (!jacobi) return make_and_precondition(s, step, TS_Y);
    ts_run_step(s, step, 0);
    return p;
}

/* The residual serves as the shadow, until that has broken down. Returns its squared norm. */
static double choose_shadow(ts_iteration *s, const ts_vector *shadow)
{
    const ts_vector *source = ts_wide(s, TS_TRUE_RESIDUAL);
    if (s->breakdowns && !s->status) {
        const ts_status status = ts_vector_randomize(source, (uint64_t)s->breakdowns, s->err);
        s->status = ts_space_agree(s->solver->space, status, s->err);
    }
    const ts_factor scale = ts_constant(s->breakdowns ? 1 : s->scale);
    ts_run_step(s, (ts_step){TS_PASS_NARROW, {shadow, source}, .factors = {scale}}, 0);
    return creal(ts_inner(s, shadow, shadow));
}

static bool has_broken_down(const ts_pair *scalars, double shadow_square)
{
    return ts_magnitude(scalars[SIGMA]) == 0 || ts_magnitude(scalars[TS]) == 0 ||
           ts_magnitude(scalars[RHO]) <= 1e-17 * sqrt(scalars[RR].re * shadow_square);
}

void ts_run_bicgstab(ts_iteration *s)
{
    const ts_vector *d = ts_working(s, TS_D), *r = ts_working(s, TS_R), *p = ts_working(s, TS_P),
                    *v = ts_working(s, TS_Q), *t = ts_working(s, TS_T),
                    *shadow = ts_working(s, TS_SHADOW);
    const double shadow_square = choose_shadow(s, shadow);
    const ts_step rho = {TS_PASS_DOT, {r, shadow}, .summed = true};
    const ts_factor one = ts_constant(1), alpha = ts_ratio(1, RHO, SIGMA),
                    minus_alpha = ts_ratio(-1, RHO, SIGMA);
    const ts_factor omega = ts_ratio(1, TS, TT), minus_omega = ts_ratio(-1, TS, TT);
    /* beta = (rho' / rho)(alpha / omega), where alpha = rho / sigma and RHO holds rho'. */
    const ts_factor beta = {{1, 0}, RHO, SIGMA, TT, TS};
    ts_run_steps(s, 3,
                 (ts_step[]){{TS_PASS_FILL, .vectors = {p}}, {TS_PASS_FILL, .vectors = {v}}, rho},
                 RHO);
    /* p = r + beta (p - omega v), where beta omega is alpha with the new rho. */
    for (const ts_vector *y = next_direction(s, one, one);;
         y = next_direction(s, beta, minus_alpha)) {
        ts_apply_matrix(s, y, v);
        ts_run_step(s, (ts_step){TS_PASS_DOT, {v, shadow}, .summed = true}, SIGMA);
        const ts_vector *z = make_and_precondition(
            s, (ts_step){TS_PASS_ADD, {r, v}, .factors = {one, minus_alpha}}, TS_Z);
        ts_apply_matrix(s, z, t);
        ts_run_steps(s, 2,
                     (ts_step[]){{TS_PASS_DOT, {r, t}, .summed = true},
                                 {TS_PASS_DOT, {t, t}, .summed = true}},
                     TS);
        ts_run_steps(s, 3,
                     (ts_step[]){{TS_PASS_ADD_2, {d, y, z}, .factors = {one, alpha, omega}},
                                 {TS_PASS_ADD, {r, t}, {one, minus_omega}, true},
                                 rho},
                     RR);
        const ts_pair *scalars = ts_read_scalars(s);
        const bool due = ts_count_iteration(s, scalars[RR].re);
        if (!due && has_broken_down(scalars, shadow_square)) s->trouble = TS_BREAKDOWN;
        const ts_course course = due || s->trouble ? ts_review(s) : TS_CARRY_ON;
        if (course == TS_LEAVE) return;
        if (course == TS_REPLACED) ts_run_step(s, rho, RHO);
    }
}
