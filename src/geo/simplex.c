#include "geo/simplex.h"

#include <math.h>
#include <nlopt.h>
#include <string.h>

enum { EVALUATIONS_PER_VARIABLE = 60 };

typedef struct climb {
    const ts_problem *problem;
    nlopt_opt optimiser;
    ts_sample *best;
    ts_status status;
    ts_error *err;
} climb;

/* NOLINTNEXTLINE(readability-non-const-parameter): NLopt's signature */
static double height(unsigned count, const double *x, double *gradient, void *context)
{
    (void)gradient;
    climb *c = context;
    ts_sample sample = {0};
    memcpy(sample.x, x, count * sizeof *x);
    if (!c->status) c->status = c->problem->objective(c->problem->context, &sample, c->err);
    if (c->status) {
        nlopt_force_stop(c->optimiser);
        return -HUGE_VAL;
    }
    if (sample.value > c->best->value) *c->best = sample;
    return sample.value;
}

ts_status ts_simplex_maximise(const ts_problem *problem, ts_sample *best, double step,
                              double spread, ts_error *err)
{
    if (problem->count == 0) return TS_OK;
    climb c = {problem, nlopt_create(NLOPT_LN_NELDERMEAD, (unsigned)problem->count), best, TS_OK,
               err};
    if (!c.optimiser) return TS_FAIL(err, TS_NO_MEMORY, "no memory is left for the optimiser");
    nlopt_set_max_objective(c.optimiser, height, &c);
    nlopt_set_lower_bounds(c.optimiser, problem->lower);
    nlopt_set_upper_bounds(c.optimiser, problem->upper);
    nlopt_set_initial_step1(c.optimiser, step);
    nlopt_set_ftol_abs(c.optimiser, spread);
    nlopt_set_maxeval(c.optimiser, EVALUATIONS_PER_VARIABLE * problem->count);
    ts_sample start = *best;
    /* However NLopt ends, *best is the best point seen. */
    nlopt_optimize(c.optimiser, start.x, &start.value);
    nlopt_destroy(c.optimiser);
    return c.status;
}
