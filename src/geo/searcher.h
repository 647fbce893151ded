/* The evaluations of a fit: computed or replayed, recorded, and counted as progress. */
#ifndef TS_SEARCHER_H
#define TS_SEARCHER_H
#include "base/progress.h"
#include "geo/checkpoint.h"
#include "geo/vecchia.h"

/* Room for any number of searches, and a count of their work. */
typedef struct ts_searcher {
    ts_engine *engine;
    ts_engine *guide;          /* of the approximate evaluations: Vecchia's, and perhaps the same */
    ts_metric metric;          /* of Vecchia's evaluations; zero until the first */
    ts_checkpoint *checkpoint; /* may be NULL */
    int evaluations, approximate_evaluations, replayed;
    int variables;        /* of the search under way */
    ts_progress progress; /* in exact evaluations */

    /* The last exact evaluation, if it was replayed and so left no factor. */
    bool owes_factor;
    ts_shape owed_shape;
    double owed_caution;
} ts_searcher;

/* Makes the engines. Release the searcher after a failure too. */
ts_status ts_searcher_prepare(ts_searcher *searcher, const ts_model *model,
                              const ts_accuracy *accuracy, ts_error *err);
void ts_searcher_release(ts_searcher *searcher);

/* Takes Vecchia's neighbours from this shape for now, and returns whether they are others. */
bool ts_searcher_suit(ts_searcher *searcher, const ts_shape *shape);

/* Given the evaluation's kind and shape, fills in the rest. */
ts_status ts_searcher_evaluate(ts_searcher *searcher, ts_evaluation *evaluation, ts_error *err);

/* Leaves searcher->engine as the last exact evaluation would have, even if that was replayed. */
ts_status ts_searcher_settle(ts_searcher *searcher, ts_error *err);
#endif
