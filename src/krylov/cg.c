/* Conjugate gradients, plain and flexible. Under Jacobi or no preconditioner an iteration is the
 * product with its dot, and two passes; z = W r is never stored. */
#include "krylov/iteration.h"

/* (p, A p); then (r, r), (z, r) and (A p, z), for even and for odd iterations. */
enum { CURVATURE = 1, EVEN = 2, ODD = 5 };

typedef struct cg {
    ts_iteration *s;
    const ts_vector *d, *r, *p, *q, *z, *weights;
    bool stores_z, flexible;
    int rho; /* the place of (z, r) after EVEN or ODD */
} cg;

/* r += factor q */
static void update_residual(const cg *c, ts_factor factor, int sums)
{
    const ts_pass_name pass = c->weights ? TS_PASS_ADD_WEIGHTED : TS_PASS_ADD;
    ts_run_step(c->s, (ts_step){pass, {c->r, c->q, c->weights}, {ts_constant(1), factor}, true},
                sums);
}

/* d += alpha p, and p = z + beta p */
static void advance(const cg *c, ts_factor alpha, ts_factor beta, int sums)
{
    if (c->stores_z) {
        ts_precondition(c->s, c->r, c->z);
        const ts_step dots[] = {{TS_PASS_DOT, {c->r, c->z}, .summed = true},
                                {TS_PASS_DOT, {c->z, c->q}, .summed = true}};
        ts_run_steps(c->s, c->flexible ? 2 : 1, dots, sums + 1);
    }
    const ts_pass_name pass = c->weights ? TS_PASS_ADVANCE_WEIGHTED : TS_PASS_ADVANCE;
    ts_run_step(c->s, (ts_step){pass, {c->d, c->p, c->z, c->weights}, .factors = {alpha, beta}}, 0);
}

/* A definite form keeps the sign that it began with, which may be negative. */
static ts_stop_reason check_sign(double form, double *sign, ts_stop_reason otherwise)
{
    if (!isfinite(form)) return TS_NOT_A_NUMBER;
    if (*sign == 0) *sign = copysign(1, form);
    return form * *sign > 0 ? TS_STILL_GOING : otherwise;
}

static cg start(ts_iteration *s)
{
    cg c = {s,
            ts_working(s, TS_D),
            ts_working(s, TS_R),
            ts_working(s, TS_P),
            ts_working(s, TS_Q),
            .stores_z = s->preconditioner > TS_JACOBI,
            .rho = s->preconditioner != TS_UNPRECONDITIONED};
    c.flexible = c.stores_z && s->solver->plan.method == TS_FPCG;
    c.z = c.stores_z ? ts_working(s, TS_Z) : c.r;
    c.weights = s->preconditioner == TS_JACOBI ? ts_working(s, TS_WEIGHTS) : NULL;
    ts_run_steps(
        s, 2, (ts_step[]){{TS_PASS_FILL, .vectors = {c.p}}, {TS_PASS_FILL, .vectors = {c.q}}}, 0);
    if (!c.stores_z) update_residual(&c, ts_constant(0), EVEN);
    advance(&c, ts_constant(0), ts_constant(0), EVEN);
    return c;
}

void ts_run_cg(ts_iteration *s)
{
    const cg c = start(s);
    double signs[2] = {0};
    for (int now = EVEN, next = ODD;; now = next, next = EVEN + ODD - now) {
        ts_apply_and_dot(s, c.p, c.q, CURVATURE);
        update_residual(&c, ts_ratio(-1, now + c.rho, CURVATURE), next);
        const ts_pair *scalars = ts_read_scalars(s);
        s->trouble = check_sign(scalars[now + c.rho].re, &signs[0], TS_INDEFINITE_PRECONDITIONER)
                         ?: check_sign(scalars[CURVATURE].re, &signs[1], TS_INDEFINITE_MATRIX);
        if (s->trouble) {
            ts_review(s);
            return;
        }
        ts_factor alpha = ts_ratio(1, now + c.rho, CURVATURE);
        ts_factor beta = ts_ratio(1, next + c.rho, now + c.rho);
        if (ts_count_iteration(s, scalars[next].re)) {
            ts_run_step(s, (ts_step){TS_PASS_ADD, {c.d, c.p}, .factors = {ts_constant(1), alpha}},
                        0);
            alpha = ts_constant(0);
            const ts_course course = ts_review(s);
            if (course == TS_LEAVE) return;
            /* The direction survives a new residual, and with it all that CG has learnt. */
            if (course == TS_REPLACED) beta.value.re /= s->rescaled;
            if (course == TS_REPLACED && !c.stores_z) update_residual(&c, ts_constant(0), next);
        }
        advance(&c, alpha, c.flexible ? ts_ratio(-1, next + 2, CURVATURE) : beta, next);
    }
}
