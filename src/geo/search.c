#include "geo/search.h"

#include <math.h>

#include "geo/scoring.h"
#include "geo/simplex.h"
#include "geo/start.h"

_Static_assert((int)TS_MOST_PARAMETERS == (int)TS_OUTPUTS, "a sample's outputs are the parameters");

enum {
    MOST_SITES_SEARCHED_EXACTLY = 200, /* up to here the approximation saves nothing */
    MOST_POLISHED = 3,
    STARTS_FOR_A_SUM = 4, /* whose terms can divide the scales in several ways */
    MOST_RETREATS = 16,
    MOST_METRICS = 3 /* of one climb; two can each lead to the other */
};

/* How far below the best a start, or an approximate maximum, may be and still be followed. */
static const double RIVAL_START = 5, RIVAL_SUMMIT = 1.5;

/* An approximate maximum this far below the exact one is most of a standard error away. */
static const double MISLEADING_GAIN = 0.3;

/* An error at which an evaluation in a precision of the user's choosing says nothing. */
static const double USELESS_ERROR = 10;

/* The step in each variable over which a covariance's derivatives are taken. */
static const double SMALL_CHANGE = 1e-5;

typedef struct fitter {
    const ts_model *model;
    const ts_parameters *start;
    ts_searcher *searcher;
    ts_space space;
    ts_problem problem;
    bool approximate, discounts_copies;
    double largest_error;
    ts_sample last; /* the last exact evaluation, which gives the trend */
} fitter;

static void set_outputs(const ts_covariance *c, const ts_shape *shape, double variance,
                        double *outputs)
{
    outputs[TS_VARIANCE] = log(variance);
    outputs[TS_RANGE] = log(shape->range);
    outputs[TS_SMOOTHNESS] = isinf(shape->smoothness) ? 0 : log(shape->smoothness);
    for (int p = TS_NUGGET; p < c->count; p++)
        outputs[p] = shape->of[p] * (ts_is_variance(c, p) ? variance : 1);
}

static ts_status evaluate(fitter *f, ts_sample *sample, ts_changes *changes, ts_error *err)
{
    const ts_shape shape = ts_space_shape(&f->space, sample->x);
    ts_evaluation e = {.approximate = f->approximate, .shape = shape, .changes = changes};
    ts_status status = TS_OK;
    if (shape.ratio > 0 || (shape.ratio > -0.5 && f->model->repeated[0] < 0)) {
        ts_searcher *s = f->searcher;
        *(f->approximate ? &s->approximate_evaluations : &s->evaluations) += 1;
        s->variables = f->space.count;
        status = ts_searcher_evaluate(s, &e, err);
    }
    const ts_likelihood l = e.likelihood;
    const bool usable =
        !status && e.positive_definite && l.error <= f->largest_error && isfinite(l.value);
    sample->value = usable ? l.value : -INFINITY;
    if (f->discounts_copies && usable)
        sample->value += (double)f->model->copies / 2 * log(l.variance * shape.ratio);
    sample->noise = l.error;
    set_outputs(&f->model->covariance, &shape, l.variance, sample->outputs);
    if (!f->approximate) f->last = *sample;
    return status;
}

static ts_status objective(void *context, ts_sample *sample, ts_error *err)
{
    return evaluate(context, sample, NULL, err);
}

static ts_status score(void *context, ts_sample *sample, ts_slopes *slopes, ts_error *err)
{
    fitter *f = context;
    const ts_covariance *c = &f->model->covariance;
    ts_changes changes = {.count = f->space.count};
    for (int k = 0; k < changes.count; k++) {
        ts_sample changed = *sample;
        changed.x[k] += SMALL_CHANGE;
        changes.shapes[k] = ts_space_shape(&f->space, changed.x);
    }
    const ts_status status = evaluate(f, sample, &changes, err);
    for (int k = 0; k < changes.count; k++) {
        const struct ts_change *change = changes.of + k;
        double outputs[TS_OUTPUTS];
        set_outputs(c, changes.shapes + k, exp(sample->outputs[TS_VARIANCE] + change->log_variance),
                    outputs);
        for (int p = 0; p < c->count; p++)
            slopes->outputs[p][k] = (outputs[p] - sample->outputs[p]) / SMALL_CHANGE;
        slopes->gradient[k] = change->loglik / SMALL_CHANGE;
        for (int l = 0; l < changes.count; l++)
            slopes->information[k][l] = change->information[l] / SMALL_CHANGE / SMALL_CHANGE;
    }
    return status;
}

static bool is_vecchia(const fitter *f)
{
    return f->searcher->guide == f->searcher->engine;
}

static bool can_score(const fitter *f)
{
    return is_vecchia(f) && f->space.count > 0 && f->model->covariance.location < 0 &&
           !f->discounts_copies;
}

/* Takes the neighbours that suit a sample, and returns whether its value then no longer holds. */
static bool suit_neighbours(const fitter *f, const ts_sample *sample)
{
    const ts_shape shape = ts_space_shape(&f->space, sample->x);
    return (f->approximate || is_vecchia(f)) && ts_searcher_suit(f->searcher, &shape);
}

/* Few sites may be far from what is expected of them, and their observed information is cheap. */
static ts_status maximise_once(fitter *f, ts_newton *newton, ts_error *err)
{
    if (can_score(f)) {
        const ts_status status = ts_scoring_maximise(&f->problem, score, newton, err);
        const bool enough = f->approximate || f->model->n > TS_MOST_UNSAMPLED;
        if (status || (newton->outcome == TS_CONVERGED && enough)) return status;
    }
    if (isfinite(newton->best.value)) return ts_newton_maximise(&f->problem, newton, err);
    newton->outcome = TS_BLOCKED;
    return TS_OK;
}

/* The estimates may call for other neighbours, and those for other estimates. */
static ts_status maximise(fitter *f, ts_newton *newton, ts_error *err)
{
    ts_status status = maximise_once(f, newton, err);
    for (int metrics = 1; !status && metrics < MOST_METRICS && suit_neighbours(f, &newton->best);
         metrics++) {
        if (!can_score(f)) status = objective(f, &newton->best, err);
        if (!status) status = maximise_once(f, newton, err);
    }
    return status;
}

static void use_space(fitter *f, const ts_space *space)
{
    f->space = *space;
    ts_space_bounds(space, &f->problem);
}

/* Moves toward matrices that are better conditioned until the likelihood has a value. */
static ts_status retreat(fitter *f, ts_sample *sample, ts_error *err)
{
    ts_shape shape = ts_space_shape(&f->space, sample->x);
    for (int step = 1; step <= MOST_RETREATS && !isfinite(sample->value); step++) {
        const bool by_nugget = f->space.variable_of[TS_NUGGET] >= 0;
        if (by_nugget) shape.ratio = fmax(10 * shape.ratio, 1e-10);
        if (!by_nugget || step > MOST_RETREATS / 2) {
            shape.range /= pow(1.1, step);
            shape.smoothness /= pow(1.03, step);
        }
        ts_space_point(&f->space, &shape, sample->x);
        const ts_status status = objective(f, sample, err);
        if (status) return status;
    }
    return TS_OK;
}

static ts_status adapt_space(fitter *f, ts_sample *sample, ts_error *err)
{
    const ts_shape shape = ts_space_shape(&f->space, sample->x);
    ts_evaluation e = {.approximate = true, .shape = shape};
    const ts_status status = ts_searcher_evaluate(f->searcher, &e, err);
    if (status || !e.positive_definite) return status;
    ts_space_adapt(&f->space, &shape, e.carried * (1 + shape.ratio));
    ts_space_bounds(&f->space, &f->problem);
    ts_space_point(&f->space, &shape, sample->x);
    return TS_OK;
}

/* A local maximum, in the variables that it was found in. */
typedef struct summit {
    ts_space space;
    ts_newton newton;
} summit;

static bool is_known(const summit *summits, int count, const ts_sample *sample)
{
    for (int i = 0; i < count; i++) {
        const ts_sample *known = &summits[i].newton.best;
        if (fabs(known->outputs[TS_RANGE] - sample->outputs[TS_RANGE]) < 0.3 &&
            fabs(known->outputs[TS_SMOOTHNESS] - sample->outputs[TS_SMOOTHNESS]) < 0.3 &&
            sample->value < known->value + 0.002)
            return true;
    }
    return false;
}

static ts_status approach(fitter *f, ts_sample *start, ts_error *err)
{
    if (!can_score(f)) return ts_simplex_maximise(&f->problem, start, 0.7, 0.2, err);
    ts_newton newton = {.best = *start};
    ts_status status = adapt_space(f, &newton.best, err);
    if (!status) status = ts_scoring_maximise(&f->problem, score, &newton, err);
    *start = newton.best;
    return status;
}

/* Adds the maximum that lies above the start, unless it is among the summits already. */
static ts_status climb(fitter *f, ts_sample start, summit *summits, int *count, ts_error *err)
{
    ts_status status;
    if ((status = retreat(f, &start, err)) || !isfinite(start.value) ||
        (status = approach(f, &start, err)) || is_known(summits, *count, &start) ||
        (status = adapt_space(f, &start, err)))
        return status;
    summit found = {f->space, {.best = start}};
    if ((status = maximise(f, &found.newton, err)) || is_known(summits, *count, &found.newton.best))
        return status;
    int at = (*count)++;
    for (; at > 0 && summits[at - 1].newton.best.value < found.newton.best.value; at--)
        summits[at] = summits[at - 1];
    summits[at] = found;
    return TS_OK;
}

/* Without these climbs, the order in which unlike summands are listed would choose the maximum. */
static ts_status climb_traded(fitter *f, const ts_space *space, const ts_parameters *given,
                              const ts_sample *start, summit *summits, int *count, ts_error *err)
{
    ts_status status = TS_OK;
    for (int k = 1; !status && k < f->model->covariance.summand_count; k++) {
        ts_sample traded;
        if (!ts_trade_scales(space, given, start, k, &traded)) continue;
        use_space(f, space);
        if (!(status = objective(f, &traded, err))) status = climb(f, traded, summits, count, err);
    }
    return status;
}

/* Data that say little can leave several maxima, and then many starts are near the best value. */
static ts_status explore_from(fitter *f, const ts_space *space, const ts_parameters *given,
                              summit *summits, int *count, ts_error *err)
{
    use_space(f, space);
    ts_sample starts[TS_MOST_STARTS];
    int start_count;
    ts_status status = ts_find_starts(space, given, &f->problem, starts, &start_count, err);
    const int followed =
        can_score(f) && f->model->covariance.summand_count > 1 ? STARTS_FOR_A_SUM : 1;
    for (int i = 0; !status && i < start_count; i++) {
        if (i >= followed && *count && starts[i].value < summits[0].newton.best.value - RIVAL_START)
            break;
        use_space(f, space);
        status = climb(f, starts[i], summits, count, err);
    }
    if (status || given == f->start) return status;
    return climb_traded(f, space, given, starts, summits, count, err);
}

/* The user's start only adds to the grid: at a range far below the sites' spacing the likelihood is
 * flat, and no climb leaves it. */
static ts_status explore(fitter *f, const ts_space *space, summit *summits, int *count,
                         ts_error *err)
{
    ts_parameters none;
    for (int p = 0; p < TS_MOST_PARAMETERS; p++) none.of[p] = NAN;
    bool given = false;
    for (int p = 0; p < f->model->covariance.count; p++) given |= !isnan(f->start->of[p]);
    *count = 0;
    const ts_status status = explore_from(f, space, &none, summits, count, err);
    return status || !given ? status : explore_from(f, space, f->start, summits, count, err);
}

/* From the approximation's maximum to the exact one. Raises *gain to how much higher that is. */
static ts_status polish(fitter *f, summit *s, double *gain, ts_error *err)
{
    ts_sample *best = &s->newton.best;
    ts_status status;
    use_space(f, &s->space);
    suit_neighbours(f, best);
    if (can_score(f) && ((status = maximise(f, &s->newton, err)) || isfinite(best->value)))
        return status;
    if ((status = objective(f, best, err)) || (status = retreat(f, best, err)) ||
        !isfinite(best->value))
        return status;
    const double start = best->value;
    status = maximise(f, &s->newton, err);
    *gain = fmax(*gain, best->value - start);
    return status;
}

static bool leaves_smoothness_open(const summit *s)
{
    const int i = s->space.variable_of[TS_SMOOTHNESS];
    return i >= 0 && s->newton.outcome == TS_CONVERGED &&
           (s->newton.held[i] || !(s->newton.variances[TS_SMOOTHNESS] < 1));
}

/* A sample of the sets can miss a field that all of them show, and end where the likelihood is
 * flat. */
static bool sample_may_mislead(const fitter *f, const summit *s)
{
    const ts_shape shape = ts_space_shape(&s->space, s->newton.best.x);
    const bool faint =
        shape.ratio > 3 ||
        shape.range < f->model->spacing * ts_space_range_unit(&s->space, TS_RANGE) / 2;
    return f->model->n > TS_MOST_UNSAMPLED &&
           (!isfinite(s->newton.best.value) || (faint && !(s->newton.variances[TS_RANGE] < 0.1)));
}

static ts_status value_on_all(fitter *f, const summit *s, double *value, ts_error *err)
{
    ts_sample sample = s->newton.best;
    use_space(f, &s->space);
    suit_neighbours(f, &sample);
    const ts_status status = objective(f, &sample, err);
    *value = sample.value;
    return status;
}

/* Marks the summits that are worth polishing. A sample's error, which grows with n, can exceed the
 * gaps between the maxima of a sum, so there all the sets have a say too. */
static ts_status find_rivals(fitter *f, const summit *summits, int count, bool *rivals,
                             ts_error *err)
{
    const bool in_doubt = count > 1 && is_vecchia(f) && f->model->n > TS_MOST_UNSAMPLED &&
                          f->model->covariance.summand_count > 1;
    double leading = -INFINITY;
    ts_status status = TS_OK;
    for (int i = 0; !status && i < count; i++) {
        double value = -INFINITY;
        if (in_doubt) status = value_on_all(f, summits + i, &value, err);
        rivals[i] = summits[i].newton.best.value >= summits[0].newton.best.value - RIVAL_SUMMIT ||
                    value > leading + RIVAL_SUMMIT;
        leading = fmax(leading, value);
    }
    return status;
}

static ts_status search(fitter *f, ts_space space, summit *best, ts_error *err)
{
    summit summits[2 * TS_MOST_STARTS + TS_MOST_SUMMANDS];
    int count;
    double gain = 0;
    ts_status status = TS_OK;
    *best = (summit){space, {.best.value = -INFINITY, .outcome = TS_BLOCKED}};
    if (f->model->n > MOST_SITES_SEARCHED_EXACTLY) {
        f->approximate = true;
        status = explore(f, &space, summits, &count, err);
        f->approximate = false;
        bool rivals[MOST_POLISHED] = {false};
        if (!status)
            status = find_rivals(f, summits, (int)ts_min(count, MOST_POLISHED), rivals, err);
        for (int i = 0; !status && i < MOST_POLISHED; i++) {
            if (!rivals[i]) continue;
            summit s = summits[i];
            status = polish(f, &s, &gain, err);
            if (s.newton.best.value > best->newton.best.value) *best = s;
        }
        /* Under heavy noise the approximation can mislead, and the data may allow another field. */
        const bool misleads = is_vecchia(f)
                                  ? sample_may_mislead(f, best)
                                  : gain >= MISLEADING_GAIN && leaves_smoothness_open(best);
        if (status || !misleads) return status;
    }
    status = explore(f, &space, summits, &count, err);
    if (!status && count && summits[0].newton.best.value > best->newton.best.value)
        *best = summits[0];
    return status;
}

/* Each copied row adds -log(nugget)/2, a spike at zero that is no estimate. The search runs without
 * those terms, and then climbs to the true likelihood's nearest maximum, if it has one. */
static ts_status search_beside_spike(fitter *f, ts_space space, summit *best, ts_error *err)
{
    summit found;
    double gain = 0;
    f->discounts_copies = true;
    ts_status status = search(f, space, &found, err);
    f->discounts_copies = false;
    if (status || found.newton.outcome != TS_CONVERGED) return status;
    status = polish(f, &found, &gain, err);
    if (found.newton.outcome == TS_CONVERGED) *best = found;
    return status;
}

/* A smooth field can grow likelier as its matrix nears singularity. A nugget that may vary is then
 * kept large enough for f64; otherwise the simplex finds what it can beside the edge. */
static ts_status search_beside_edge(fitter *f, summit *best, bool *limited, ts_error *err)
{
    const double resolvable = ts_rounding_floor(4 * (double)f->model->n) / f->largest_error;
    ts_space space = best->space;
    if (ts_space_raise_ratio(&space, resolvable)) {
        summit raised;
        const ts_status status = search(f, space, &raised, err);
        if (status) return status;
        const double gain = raised.newton.best.value - best->newton.best.value;
        *limited = gain > -f->largest_error;
        if (*limited) *best = raised;
    }
    ts_newton *newton = &best->newton;
    if (newton->outcome == TS_CONVERGED || !isfinite(newton->best.value)) return TS_OK;
    for (int p = 0; p < TS_OUTPUTS; p++) newton->variances[p] = NAN;
    use_space(f, &best->space);
    return ts_simplex_maximise(&f->problem, &newton->best, 0.2, 0.01, err);
}

/* The trend's estimates come from the factor at the best point. */
static ts_status return_to(fitter *f, summit *best, ts_error *err)
{
    ts_sample *sample = &best->newton.best;
    use_space(f, &best->space);
    if (isfinite(sample->value) && (suit_neighbours(f, sample) || f->last.value != sample->value)) {
        f->largest_error = INFINITY;
        const ts_status status = objective(f, sample, err);
        if (status) return status;
    }
    if (isfinite(sample->value)) return TS_OK;
    return TS_FAIL(err, TS_INVALID,
                   "at every point tried, the covariance matrix is not positive definite or "
                   "too ill-conditioned for this precision and tolerance; allow a nugget, or "
                   "loosen the tolerance, fixed values and bounds");
}

ts_status ts_find_maximum(ts_searcher *searcher, const ts_constraints *constraints, ts_maximum *out,
                          ts_error *err)
{
    const ts_accuracy *accuracy = &searcher->engine->accuracy;
    fitter f = {
        .model = searcher->engine->model, .start = &constraints->start, .searcher = searcher};
    f.problem = (ts_problem){.objective = objective, .context = &f};
    f.largest_error = accuracy->tolerance;
    if (ts_has_low_bands(&accuracy->precision))
        f.largest_error = fmax(f.largest_error, USELESS_ERROR);
    ts_space_init(&f.space, f.model, constraints);

    summit best;
    bool limited = false;
    const ts_space space = f.space;
    ts_status status = search(&f, space, &best, err);
    if (!status && best.newton.outcome != TS_CONVERGED && f.model->repeats_agree)
        status = search_beside_spike(&f, space, &best, err);
    if (!status && best.newton.outcome != TS_CONVERGED)
        status = search_beside_edge(&f, &best, &limited, err);
    if (status || (status = return_to(&f, &best, err))) return status;
    const int noise = best.space.variable_of[TS_NUGGET];
    *out = (ts_maximum){best.space, best.newton,
                        limited && best.newton.best.x[noise] <= f.problem.lower[noise]};
    return TS_OK;
}
