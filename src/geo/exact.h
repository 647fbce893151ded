/* The exact likelihood of a model, by a tile Cholesky factorization that is checked afterwards. */
#ifndef TS_EXACT_H
#define TS_EXACT_H
#include "base/progress.h"
#include "geo/method.h"
#include "linalg/audit.h"

/* For TS_EXACT and TS_LOW_RANK. Under "auto", an evaluation's error is within the tolerance unless
 * f64's own is not; the engine's caution scales the budget, after that has been overspent. */
extern const ts_engine_kind ts_tile_engine;

typedef struct ts_exact {
    ts_engine engine;
    ts_graph *graph;
    ts_correlation_source source;
    ts_matrix factor;
    double *weights; /* for each row of tiles, while the factor is of mixed precision */
    bool mixed;
    ts_audit audit;
    double floor;         /* the part of the error that f64 has too */
    ts_progress progress; /* of the evaluation under way */
} ts_exact;

/* Factors A in the given bands, unchecked. On TS_NOT_POSITIVE_DEFINITE, err->index is the row of
 * the observations where that showed. */
ts_status ts_exact_factor(ts_exact *exact, const ts_shape *shape, const ts_precision *bands,
                          ts_error *err);

/* The work of an evaluation, in passes over the matrix; a factorization's grows with its order. */
double ts_exact_passes(const ts_model *model);
#endif
