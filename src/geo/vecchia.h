/* Vecchia's approximate likelihood, in O(n): the sites are taken in max-min order, and each is
 * conditioned on its nearest predecessors only. */
#ifndef TS_VECCHIA_H
#define TS_VECCHIA_H
#include "geo/method.h"
#include "geo/neighbourhood.h"

extern const ts_engine_kind ts_vecchia_engine;

/* A target's set is factored once, and a site's many times over in a fit. */
enum { TS_MORE_NEIGHBOURS = 2 };

/* With n - 1 neighbours there is one dense matrix, and past this order tiles factor it faster. */
static inline bool ts_is_one_large_set(const ts_model *model, const ts_accuracy *accuracy)
{
    return accuracy->method == TS_VECCHIA && accuracy->neighbours >= model->n - 1 && model->n > 500;
}

/* For a problem in which the neighbours leave nothing out. */
static inline ts_accuracy ts_exact_instead(const ts_accuracy *accuracy)
{
    ts_accuracy exact = *accuracy;
    exact.method = TS_EXACT;
    exact.precision = ts_uniform_precision(TS_F64);
    return exact;
}

/* The first-order effects of small changes to a shape. */
typedef struct ts_changes {
    int count;
    ts_shape shapes[TS_MOST_PARAMETERS];
    struct ts_change {
        double loglik, log_variance;            /* a profiled variance moves as it is expected to */
        double information[TS_MOST_PARAMETERS]; /* Fisher's, with the other changes */
    } of[TS_MOST_PARAMETERS];
} ts_changes;

typedef struct ts_vecchia_request {
    const ts_shape *shape;
    ts_metric metric;
    /* One that only guides a search runs on the CPU, and leaves the engine's state alone. Only such
     * a one may be sampled. */
    bool guides, sampled;
    ts_changes *changes;     /* may be NULL; not for a Tukey field, whose values change too */
    double typical_variance; /* comes back: of the smaller conditional ones */
} ts_vecchia_request;

/* For an engine of this kind. out->error is that of rounding, and leaves out the approximation's.
 */
ts_status ts_vecchia_evaluate(ts_engine *engine, ts_vecchia_request *request, ts_likelihood *out,
                              ts_error *err);

ts_report ts_vecchia_report(double rounding);

ts_status ts_vecchia_predict(ts_engine *engine, const ts_shape *shape, const ts_targets *targets,
                             ts_error *err);

/* One draw for each site whose covariance is about A, from independent normal ones, in place. */
ts_status ts_vecchia_draw(ts_engine *engine, const ts_shape *shape, double *draws, ts_error *err);
#endif
