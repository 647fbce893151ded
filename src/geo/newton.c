#include "geo/newton.h"

#include <math.h>
#include <string.h>

#include "geo/small_eigen.h"

enum { N = TS_MOST_VARIABLES, MOST_ITERATIONS = 40, MOST_SHRINKS = 4, MOST_RETREATS = 6 };

static const double STEP_IN_ERRORS = 0.1, LONGEST_STEP = 0.35, UNINFORMED_STEP = 0.02;
static const double LEAST_CURVATURE = 1e-6, SADDLE_CURVATURE = 0.01, NEGLIGIBLE_DRIFT = 0.03;

/* The Hessian is wanted so near the optimum that standard errors are within about 2%. */
static const double SMALL_GAIN = 1e-3, SMALL_MOVE = 0.025, NEGLIGIBLE_GAIN = 2e-5;

/* A gain that is worth a step on the old Hessian, at a third of the cost of a new one. */
static const double QUICK_GAIN = 4e-3;

typedef double matrix[N][N];

typedef struct axes {
    int count;
    double curvature[N], direction[N][N];
} axes;

typedef struct search {
    const ts_problem *problem;
    ts_newton *newton;
    ts_error *err;
    ts_status status; /* after a failure, samples have no value and nothing is evaluated */
    double radius, gradient[N];
    axes axes;
    double length[N]; /* of the step along each axis */
    bool cramped;     /* one of those had to shrink */
    bool definite;    /* the latest information is positive definite */
    ts_sample ahead[N], behind[N];
} search;

/* The eigenvectors of m's rows and columns that are not held. */
static axes principal_axes(int count, matrix m, const bool *held)
{
    int index[N] = {0};
    axes out = {0};
    for (int i = 0; i < count; i++)
        if (!held[i]) index[out.count++] = i;
    matrix vectors;
    for (int i = 0; i < out.count; i++)
        for (int j = 0; j < out.count; j++) vectors[i][j] = m[index[i]][index[j]];
    ts_small_eigen(out.count, &vectors[0][0], N, out.curvature);
    for (int k = 0; k < out.count; k++)
        for (int i = 0; i < out.count; i++) out.direction[k][index[i]] = vectors[k][i];
    return out;
}

static double dot(const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < N; i++) sum += a[i] * b[i];
    return sum;
}

static double largest_entry(const double *a)
{
    double largest = 0;
    for (int i = 0; i < N; i++) largest = fmax(largest, fabs(a[i]));
    return largest;
}

static ts_sample evaluate(search *s, ts_sample sample)
{
    if (!s->status) s->status = s->problem->objective(s->problem->context, &sample, s->err);
    if (s->status) sample.value = -INFINITY;
    return sample;
}

/* At the best point plus a times axis k's step and b times axis l's. */
static ts_sample sample_axes(search *s, int k, double a, int l, double b)
{
    ts_sample sample = s->newton->best;
    for (int i = 0; i < N; i++)
        sample.x[i] +=
            a * s->length[k] * s->axes.direction[k][i] + b * s->length[l] * s->axes.direction[l][i];
    return evaluate(s, sample);
}

static double step_in_errors(const search *s)
{
    return fmax(STEP_IN_ERRORS, fmin(sqrt(25 * s->newton->best.noise), 1.5));
}

static double step_length(const search *s, double curvature)
{
    if (!s->newton->informed) return UNINFORMED_STEP;
    return fmin(step_in_errors(s) / sqrt(fabs(curvature)), LONGEST_STEP);
}

/* Whether a step inward from a bound does better. A step that loses much may have passed over a
 * maximum, so it is shortened. */
static bool gains_inside(search *s, int i)
{
    const ts_sample *best = &s->newton->best;
    const double lower = s->problem->lower[i], upper = s->problem->upper[i];
    double length = fmin(step_length(s, s->newton->information[i][i]) / 8, upper - lower);
    for (int shrinks = 0; shrinks < MOST_SHRINKS; shrinks++) {
        ts_sample inside = *best;
        inside.x[i] += inside.x[i] <= lower ? length : -length;
        const double change = evaluate(s, inside).value - best->value;
        if (change > -0.03) return change > 1e-7;
        length /= 16;
    }
    return false;
}

static void hold_bounds(search *s)
{
    for (int i = 0; i < s->problem->count; i++) {
        const double x = s->newton->best.x[i];
        s->newton->held[i] =
            (x <= s->problem->lower[i] || x >= s->problem->upper[i]) && !gains_inside(s, i);
    }
}

/* One sample along each axis, or two; steps shrink until they can be evaluated. */
static bool sample_each_axis(search *s, bool both_ways)
{
    for (int k = 0; k < s->axes.count; k++) {
        for (int shrinks = 0;; shrinks++) {
            if (!both_ways || shrinks) s->ahead[k] = sample_axes(s, k, 1, k, 0);
            if (both_ways) s->behind[k] = sample_axes(s, k, -1, k, 0);
            if (isfinite(s->ahead[k].value) && (!both_ways || isfinite(s->behind[k].value))) break;
            if (shrinks == MOST_SHRINKS) return false;
            s->length[k] /= 4;
            s->cramped = true;
        }
    }
    return true;
}

static void set_gradient(search *s, bool both_ways)
{
    memset(s->gradient, 0, sizeof s->gradient);
    for (int k = 0; k < s->axes.count; k++) {
        const double h = s->length[k], ahead = s->ahead[k].value;
        const double slope =
            both_ways ? (ahead - s->behind[k].value) / (2 * h)
                      : (ahead - s->newton->best.value) / h + s->axes.curvature[k] * h / 2;
        for (int i = 0; i < N; i++) s->gradient[i] += slope * s->axes.direction[k][i];
    }
}

/* Central differences throughout: a curved ridge has large third derivatives. Sets *coarse if a
 * step turned out to be too long. */
static bool measure_information(search *s, bool *coarse)
{
    const axes *a = &s->axes;
    const double centre = s->newton->best.value;
    matrix drops;
    *coarse = false;
    for (int k = 0; k < a->count; k++) {
        drops[k][k] = 2 * centre - s->ahead[k].value - s->behind[k].value;
        *coarse |= fabs(drops[k][k]) > 5 * pow(step_in_errors(s), 2);
        for (int l = 0; l < k; l++) {
            const double both =
                2 * centre - sample_axes(s, k, 1, l, 1).value - sample_axes(s, k, -1, l, -1).value;
            if (!isfinite(both)) return false;
            drops[k][l] = drops[l][k] = (both - drops[k][k] - drops[l][l]) / 2;
        }
    }
    for (int i = 0; i < s->problem->count; i++) {
        for (int j = 0; j < s->problem->count; j++) {
            const bool held = s->newton->held[i] || s->newton->held[j];
            if (held && i == j) continue;
            double sum = 0;
            for (int k = 0; k < a->count; k++)
                for (int l = 0; l < a->count; l++)
                    sum += drops[k][l] * a->direction[k][i] * a->direction[l][j] /
                           (s->length[k] * s->length[l]);
            s->newton->information[i][j] = sum;
        }
    }
    return true;
}

/* The information with each curvature made positive, so that its model has a maximum. */
static void convex_model(const search *s, matrix model)
{
    const axes a = principal_axes(s->problem->count, s->newton->information, s->newton->held);
    memset(model, 0, sizeof(matrix));
    for (int k = 0; k < a.count; k++)
        for (int i = 0; i < s->problem->count; i++)
            for (int j = 0; j < s->problem->count; j++)
                model[i][j] += fmax(fabs(a.curvature[k]), LEAST_CURVATURE) * a.direction[k][i] *
                               a.direction[k][j];
}

/* Walks toward the model's maximum. A variable that meets a bound or the trust region's edge stops
 * there, and the others go on. Returns the gain that the model predicts. */
static double propose(const search *s, ts_sample *next, double *move)
{
    const double *x = s->newton->best.x;
    matrix model;
    convex_model(s, model);
    bool stopped[N];
    memcpy(stopped, s->newton->held, sizeof stopped);
    memset(move, 0, N * sizeof *move);
    *next = s->newton->best;
    for (int blocker = 0; blocker >= 0;) {
        const axes a = principal_axes(s->problem->count, model, stopped);
        double slope[N], way[N] = {0}, fraction = 1, stop = 0;
        for (int i = 0; i < N; i++) slope[i] = s->gradient[i] - dot(model[i], move);
        for (int k = 0; k < a.count; k++)
            for (int i = 0; i < N; i++)
                way[i] += dot(slope, a.direction[k]) / a.curvature[k] * a.direction[k][i];
        blocker = -1;
        for (int i = 0; i < s->problem->count; i++) {
            const double edge = way[i] > 0 ? fmin(s->problem->upper[i], x[i] + s->radius)
                                           : fmax(s->problem->lower[i], x[i] - s->radius);
            if (stopped[i] || way[i] == 0 || !((edge - next->x[i]) / way[i] < fraction)) continue;
            fraction = (edge - next->x[i]) / way[i];
            blocker = i;
            stop = edge;
        }
        for (int i = 0; i < N; i++) {
            next->x[i] = i == blocker ? stop : next->x[i] + fraction * way[i];
            move[i] = next->x[i] - x[i];
        }
        if (blocker >= 0) stopped[blocker] = true;
    }
    double gain = dot(s->gradient, move);
    for (int i = 0; i < N; i++) gain -= move[i] * dot(model[i], move) / 2;
    return gain;
}

double ts_newton_propose(const ts_problem *problem, ts_newton *newton, const double *gradient,
                         double radius, ts_sample *next)
{
    search s = {.problem = problem, .newton = newton, .radius = radius};
    memcpy(s.gradient, gradient, sizeof s.gradient);
    double move[N];
    return propose(&s, next, move);
}

/* Steps on the old Hessian, if that promises much and then delivers. */
static bool quick_step(search *s)
{
    ts_sample next;
    double move[N];
    set_gradient(s, false);
    const double gain = propose(s, &next, move);
    if (gain < QUICK_GAIN + s->newton->best.noise) return false;
    next = evaluate(s, next);
    if (!(next.value > s->newton->best.value + gain / 3)) return false;
    s->newton->best = next;
    return true;
}

/* A flat axis leaves a function its variance if a unit step along it, which is a factor of e in a
 * parameter, moves the function by a small part of its standard error. */
static double variance_along(const axes *a, const double *gradient)
{
    double variance = 0, adrift = 0;
    for (int k = 0; k < a->count; k++) {
        const double slope = dot(gradient, a->direction[k]), curvature = a->curvature[k];
        if (!(curvature > -SADDLE_CURVATURE)) return NAN;
        if (curvature > LEAST_CURVATURE)
            variance += slope * slope / curvature;
        else
            adrift += slope * slope;
    }
    return adrift <= pow(NEGLIGIBLE_DRIFT, 2) * variance ? variance : NAN;
}

double ts_newton_variance(const ts_problem *problem, ts_newton *newton, const double *gradient)
{
    const axes a = principal_axes(problem->count, newton->information, newton->held);
    return variance_along(&a, gradient);
}

static void estimate_variances(search *s)
{
    ts_newton *newton = s->newton;
    const axes a = principal_axes(s->problem->count, newton->information, newton->held);
    s->definite = a.count == 0 || a.curvature[0] > 0;
    for (int o = 0; o < TS_OUTPUTS; o++) {
        double gradient[N] = {0};
        for (int k = 0; k < s->axes.count; k++)
            for (int i = 0; i < N; i++)
                gradient[i] += (s->ahead[k].outputs[o] - s->behind[k].outputs[o]) /
                               (2 * s->length[k]) * s->axes.direction[k][i];
        newton->variances[o] = variance_along(&a, gradient);
    }
}

static bool meets_new_bound(const search *s, const ts_sample *next)
{
    for (int i = 0; i < s->problem->count; i++)
        if (next->x[i] != s->newton->best.x[i] &&
            (next->x[i] <= s->problem->lower[i] || next->x[i] >= s->problem->upper[i]))
            return true;
    return false;
}

/* Returns whether the search goes on; if not, sets the outcome. */
static bool trusted_step(search *s, bool coarse)
{
    ts_newton *newton = s->newton;
    const double noise = newton->best.noise / 10; /* the bound is seldom approached */
    double promised = 0;
    for (int retreats = 0; retreats <= MOST_RETREATS; retreats++) {
        ts_sample next;
        double move[N];
        const double gain = propose(s, &next, move), distance = largest_entry(move);
        promised = fmax(promised, gain);
        const bool arrived =
            gain < NEGLIGIBLE_GAIN + noise || (gain < SMALL_GAIN && distance < SMALL_MOVE);
        const bool bounded = meets_new_bound(s, &next);
        if (distance > 0) next = evaluate(s, next);
        const double change = next.value - newton->best.value;
        const bool accepted = change > 0 || (bounded && change > -noise);
        if (accepted) newton->best = next;
        if (accepted && (bounded || !arrived)) {
            if (change > gain / 2) s->radius = fmin(fmax(s->radius, 2 * distance), 4);
            return true;
        }
        newton->outcome = promised < 3 * SMALL_GAIN + 10 * noise ? TS_CONVERGED
                          : isfinite(next.value)                 ? TS_STALLED
                                                                 : TS_BLOCKED;
        if (arrived) return coarse;
        s->radius = distance / 4;
    }
    return false;
}

ts_status ts_newton_maximise(const ts_problem *problem, ts_newton *newton, ts_error *err)
{
    search s = {.problem = problem, .newton = newton, .err = err, .radius = 1};
    if (!newton->informed)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) newton->information[i][j] = i == j;
    int quick_steps = newton->informed ? 2 : 0;
    bool goes_on = true;
    for (int iteration = 0; goes_on && !s.status && iteration < MOST_ITERATIONS; iteration++) {
        for (int o = 0; o < TS_OUTPUTS; o++) newton->variances[o] = NAN;
        newton->outcome = TS_BLOCKED;
        s.cramped = false;
        hold_bounds(&s);
        s.axes = principal_axes(problem->count, newton->information, newton->held);
        for (int k = 0; k < s.axes.count; k++) s.length[k] = step_length(&s, s.axes.curvature[k]);
        if (!sample_each_axis(&s, false)) break;
        if (quick_steps-- > 0 && quick_step(&s)) continue;
        quick_steps = 0;
        bool coarse;
        if (!sample_each_axis(&s, true) || !measure_information(&s, &coarse)) break;
        newton->informed = true;
        set_gradient(&s, true);
        estimate_variances(&s);
        if ((goes_on = trusted_step(&s, coarse))) newton->outcome = TS_STALLED;
    }
    /* Beside points that have no value, steps shrink until they measure only noise. */
    if (s.cramped && !s.definite) newton->outcome = TS_BLOCKED;
    return s.status;
}
