/* What a method sees of a solve. The first failure sticks and makes the functions here do nothing,
 * so that a method reads as its textbook loop.
 *
 * A method starts from the residual in TS_R and zero in TS_D, and builds the correction in TS_D.
 * Both are multiplied by a power of two that brings the residual's entries near 1. */
#ifndef TS_KRYLOV_ITERATION_H
#define TS_KRYLOV_ITERATION_H
#include "base/progress.h"
#include "krylov/solver.h"

typedef enum ts_role {
    /* In the working type. */
    TS_D,
    TS_R,
    TS_Q,
    TS_Z,
    TS_WEIGHTS, /* the reciprocal of the diagonal; also kept wide */
    TS_CHEBYSHEV_STEP,
    TS_CHEBYSHEV_DEFECT,
    TS_P, /* GMRES has its basis in place of the rest */
    TS_Y, /* only BiCGStab has the rest */
    TS_T,
    TS_SHADOW,
    /* Wide. */
    TS_B,
    TS_X,
    TS_OTHER_X,
    TS_TRUE_RESIDUAL,
    TS_ROLES
} ts_role;

struct ts_solver {
    ts_space *space;
    ts_solver_plan plan;
    ts_vector vectors[TS_DTYPES][TS_ROLES];
    ts_vector
        *bases[TS_DTYPES]; /* GMRES's restart + 1 vectors, and then their preconditioned ones */
    double complex *small; /* its small matrices */
    double *history;
    int64_t history_room;
};

/* Residuals here are relative to |b|. */
typedef struct ts_iteration {
    ts_solver *solver;
    const ts_linear_problem *problem;
    ts_status status;
    ts_error *err;
    ts_progress progress;

    ts_dtype dtype, wide;
    ts_preconditioner preconditioner; /* a constant diagonal is none */
    bool weighted;
    double bounds[2];

    const ts_vector *b;  /* the problem's own, or else TS_B */
    double unit, b_norm; /* |unit b| neither overflows nor underflows */
    double scale;        /* TS_R = scale * unit * (b - A x) */
    double rescaled;     /* by the last replacement */
    ts_role current, best;
    double truth, least_truth; /* of those two */

    int64_t iterations, reviewed_at, halved_at, lowest_at;
    double estimate, peak, lowest; /* by the method's recurrence; the peak since the last review */
    double halved;                 /* the truth when it last fell to half */
    double target, trusted_fall;
    int setbacks, breakdowns;
    ts_stop_reason trouble, reason; /* what the method has met; what has ended the solve */
} ts_iteration;

const ts_vector *ts_working(ts_iteration *s, ts_role role);
const ts_vector *ts_wide(ts_iteration *s, ts_role role);

/* Makes sure of a vector of GMRES's bases. */
const ts_vector *ts_basis_vector(ts_iteration *s, int64_t k);

void ts_run_steps(ts_iteration *s, int count, const ts_step steps[], int first);
void ts_run_step(ts_iteration *s, ts_step step, int first);
const ts_pair *ts_read_scalars(ts_iteration *s);

/* sum conj(x) y, on the host. It leaves the method's scalars alone. */
double complex ts_inner(ts_iteration *s, const ts_vector *x, const ts_vector *y);

void ts_apply_matrix(ts_iteration *s, const ts_vector *x, const ts_vector *y);
void ts_apply_and_dot(ts_iteration *s, const ts_vector *x, const ts_vector *y, int scalar);

/* For a result of `op` that will be an operand: a function may have added into its halos. */
void ts_restore_edges(ts_iteration *s, const ts_linear_map *op, const ts_vector *y);

/* Preconditioning. Jacobi's is a step that the method fuses with others, and ts_precondition does
 * the rest. Setting Chebyshev's up writes over TS_TRUE_RESIDUAL. */
void ts_set_up_preconditioner(ts_iteration *s);
void ts_narrow_preconditioner(ts_iteration *s);
ts_step ts_jacobi_step(ts_iteration *s, const ts_vector *r, const ts_vector *z);
void ts_precondition(ts_iteration *s, const ts_vector *r, const ts_vector *z);

/* Counts an iteration that left TS_R with this squared norm. True if a review is due. */
bool ts_count_iteration(ts_iteration *s, double square);

typedef enum ts_course {
    TS_CARRY_ON,
    TS_REPLACED, /* TS_R is now the true residual, and `rescaled` times larger */
    TS_LEAVE     /* the solve has ended, or starts afresh */
} ts_course;

/* Moves TS_D into the solution, measures that, and decides. A method that meets trouble sets
 * `trouble`, and then calls this. */
ts_course ts_review(ts_iteration *s);

/* Each returns once a review has said TS_LEAVE. */
void ts_run_cg(ts_iteration *s);
void ts_run_bicgstab(ts_iteration *s);
void ts_run_gmres(ts_iteration *s);

/* The numbers that GMRES needs in `small`. */
int64_t ts_gmres_room(int64_t restart);

static inline double ts_magnitude(ts_pair z)
{
    return fabs(z.re) + fabs(z.im);
}
#endif
