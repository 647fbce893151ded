#include "geo/searcher.h"

#include <math.h>

#include "geo/exact.h"
#include "geo/user_functions.h"

enum { USUAL_VARIABLES = 3, GUIDING_NEIGHBOURS = 31, USUAL_SCORINGS = 5 };

/* The evaluations that a search usually takes, by the number of its variables. It explores on the
 * approximation, unless the model is small. */
static const double USUAL_EXACT[USUAL_VARIABLES + 1] = {1, 7, 14, 22};
static const double USUAL_EXPLORING[USUAL_VARIABLES + 1] = {2, 30, 60, 160};

static double usual_for(const double *usual, int variables)
{
    if (variables <= USUAL_VARIABLES) return usual[variables];
    return usual[USUAL_VARIABLES] * pow((double)variables / USUAL_VARIABLES, 2);
}

/* An approximate evaluation costs as much as this many columns of a pass over A. */
static const double APPROXIMATE_COLUMNS = 650;

/* A search that has outrun the usual count is a hard one, and the longer so the more is left. */
static double still_to_come(double usual, double made)
{
    return 1 + fmax(usual - made, made / 6);
}

ts_status ts_searcher_prepare(ts_searcher *searcher, const ts_model *model,
                              const ts_accuracy *accuracy, ts_error *err)
{
    const ts_status status = ts_engine_new(model, accuracy, &searcher->engine, err);
    if (status) return status;
    searcher->guide = searcher->engine;
    if (searcher->engine->kind == &ts_vecchia_engine) return TS_OK;
    const ts_accuracy guiding = {
        .method = TS_VECCHIA, .restricted = accuracy->restricted, .neighbours = GUIDING_NEIGHBOURS};
    return ts_engine_new(model, &guiding, &searcher->guide, err);
}

void ts_searcher_release(ts_searcher *searcher)
{
    if (searcher->guide != searcher->engine) ts_engine_free(searcher->guide);
    ts_engine_free(searcher->engine);
}

bool ts_searcher_suit(ts_searcher *searcher, const ts_shape *shape)
{
    const ts_metric before = searcher->metric;
    searcher->metric = ts_metric_for(searcher->engine->model, shape);
    return !ts_same_metric(&before, &searcher->metric);
}

/* Replayed evaluations take no time, so they count only by leaving fewer to come. */
static void expect_rest(ts_searcher *s, bool approximate)
{
    const ts_model *model = s->engine->model;
    const bool scores = s->guide == s->engine;
    const double cheap =
        (scores ? TS_MOST_UNSAMPLED / 3.0 : APPROXIMATE_COLUMNS / ts_exact_passes(model)) /
        (double)model->n;
    const double *usual = s->approximate_evaluations ? USUAL_EXACT : USUAL_EXPLORING;
    double rest =
        still_to_come(scores ? USUAL_SCORINGS : usual_for(usual, s->variables), s->evaluations);
    if (approximate)
        rest += cheap *
                still_to_come(usual_for(USUAL_EXPLORING, s->variables), s->approximate_evaluations);
    s->progress.total = s->progress.done + rest;
    s->progress.nested = approximate ? cheap : 1;
}

static ts_status compute(ts_searcher *s, ts_evaluation *e, ts_error *err)
{
    expect_rest(s, e->approximate);
    const bool scores = s->guide == s->engine;
    ts_vecchia_request request = {&e->shape, s->metric, e->approximate, e->approximate && scores,
                                  .changes = e->changes};
    const ts_status status =
        e->approximate || scores
            ? ts_user_fault(s->engine->model->covariance.functions,
                            ts_vecchia_evaluate(s->guide, &request, &e->likelihood, err), err)
            : ts_engine_evaluate(s->engine, &e->shape, &e->likelihood, err);
    if (status && status != TS_NOT_POSITIVE_DEFINITE) return status;
    e->positive_definite = !status;
    e->carried = e->approximate ? request.typical_variance : s->engine->caution;
    return s->checkpoint ? ts_checkpoint_record(s->checkpoint, *e, err) : TS_OK;
}

ts_status ts_searcher_evaluate(ts_searcher *searcher, ts_evaluation *evaluation, ts_error *err)
{
    if (searcher->metric.ranges[0] == 0) ts_searcher_suit(searcher, &evaluation->shape);
    const bool replayed =
        searcher->checkpoint && ts_checkpoint_replay(searcher->checkpoint, evaluation);
    if (!evaluation->approximate) searcher->owes_factor = replayed;
    if (!replayed) return compute(searcher, evaluation, err);
    if (evaluation->approximate) return TS_OK;
    searcher->replayed++;
    searcher->owed_shape = evaluation->shape;
    searcher->owed_caution = searcher->engine->caution;
    searcher->engine->caution = evaluation->carried;
    return TS_OK;
}

ts_status ts_searcher_settle(ts_searcher *searcher, ts_error *err)
{
    if (!searcher->owes_factor) return TS_OK;
    searcher->owes_factor = false;
    searcher->replayed--;
    searcher->engine->caution = searcher->owed_caution;
    searcher->progress.total = searcher->progress.done + (searcher->progress.nested = 1);
    ts_likelihood known;
    return ts_engine_evaluate(searcher->engine, &searcher->owed_shape, &known, err);
}
