#include "geo/scoring.h"

#include <math.h>
#include <string.h>

enum { N = TS_MOST_VARIABLES, MOST_ITERATIONS = 60, MOST_SECANTS = 6 };

/* A step that promises less is the last: it leaves a small part of its gain. */
static const double LAST_GAIN = 0.01;
static const double FIRST_RADIUS = 1.5, LEAST_RADIUS = 1e-3, MOST_RADIUS = 4;

/* Over a longer step, the curvature changes by more than the correction. */
static const double LONGEST_SECANT = 0.6;

typedef struct secants {
    int count;
    struct secant {
        double move[N], fall[N]; /* of the gradient */
    } latest[MOST_SECANTS];
} secants;

static double dot(const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < N; i++) sum += a[i] * b[i];
    return sum;
}

/* Broyden, Fletcher, Goldfarb and Shanno's update, with Powell's damping. */
static void correct(double information[N][N], const struct secant *s)
{
    double expected[N], fall[N];
    for (int i = 0; i < N; i++) expected[i] = dot(information[i], s->move);
    const double curvature = dot(s->move, expected), seen = dot(s->move, s->fall);
    if (!(curvature > 0)) return;
    const double trust = seen >= 0.2 * curvature ? 1 : 0.8 * curvature / (curvature - seen);
    for (int i = 0; i < N; i++) fall[i] = trust * s->fall[i] + (1 - trust) * expected[i];
    const double damped = dot(s->move, fall);
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            information[i][j] += fall[i] * fall[j] / damped - expected[i] * expected[j] / curvature;
}

static void set_model(const ts_problem *problem, const ts_slopes *slopes, const secants *known,
                      ts_newton *newton)
{
    memcpy(newton->information, slopes->information, sizeof newton->information);
    for (int k = known->count > MOST_SECANTS ? known->count - MOST_SECANTS : 0; k < known->count;
         k++)
        correct(newton->information, known->latest + k % MOST_SECANTS);
    for (int i = 0; i < problem->count; i++)
        newton->held[i] = slopes->gradient[i] > 0 ? newton->best.x[i] >= problem->upper[i]
                                                  : newton->best.x[i] <= problem->lower[i];
}

/* Returns the step's length. */
static double remember(secants *known, const ts_sample *from, const ts_slopes *before,
                       const ts_sample *to, const ts_slopes *after)
{
    struct secant s;
    double length = 0;
    for (int i = 0; i < N; i++) {
        s.move[i] = to->x[i] - from->x[i];
        s.fall[i] = before->gradient[i] - after->gradient[i];
        length = fmax(length, fabs(s.move[i]));
    }
    if (length > LONGEST_SECANT && to->value > from->value) known->count = 0;
    if (length <= LONGEST_SECANT && isfinite(to->value))
        known->latest[known->count++ % MOST_SECANTS] = s;
    return length;
}

ts_status ts_scoring_maximise(const ts_problem *problem, ts_scorer *score, ts_newton *newton,
                              ts_error *err)
{
    ts_slopes slopes = {0}, ahead = {0};
    secants known = {0};
    ts_sample *best = &newton->best, next;
    double radius = FIRST_RADIUS;
    newton->outcome = TS_STALLED;
    ts_status status = score(problem->context, best, &slopes, err);
    if (status || !isfinite(best->value)) return status;
    for (int iteration = 0; iteration < MOST_ITERATIONS && radius > LEAST_RADIUS; iteration++) {
        set_model(problem, &slopes, &known, newton);
        if (ts_newton_propose(problem, newton, slopes.gradient, fmax(radius, 1), &next) <
            LAST_GAIN + best->noise) {
            if ((status = problem->objective(problem->context, &next, err))) return status;
            if (next.value > best->value) *best = next;
            newton->outcome = TS_CONVERGED;
            break;
        }
        const double gain = ts_newton_propose(problem, newton, slopes.gradient, radius, &next);
        if ((status = score(problem->context, &next, &ahead, err))) return status;
        const double change = next.value - best->value,
                     length = remember(&known, best, &slopes, &next, &ahead);
        radius = change > gain / 2 ? fmin(fmax(radius, 2 * length), MOST_RADIUS)
                 : change > 0      ? radius
                                   : length / 3;
        if (change > 0) *best = next, slopes = ahead;
    }
    set_model(problem, &slopes, &(secants){0}, newton);
    newton->informed = true;
    for (int o = 0; o < TS_OUTPUTS; o++)
        newton->variances[o] = ts_newton_variance(problem, newton, slopes.outputs[o]);
    return TS_OK;
}
