/* Predictions and draws from a chain of targets. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"
#include "geo/vecchia.h"
#include "geo/vecchia_chain.h"

/* The targets of one chain. They are sorted first, so that a run is one region. */
enum { LONGEST_RUN = 1 << 18 };

static ts_status predict_run(const ts_engine *engine, const ts_chain *chain,
                             const ts_targets *targets, ts_error *err)
{
    const int64_t count = chain->count, width = engine->model->trend.terms + 1;
    double *products =
        ts_allocate_zeroed(count * (width + 1), sizeof *products, "the prediction", err);
    ts_status status = ts_agree(products ? TS_OK : TS_NO_MEMORY, err);
    if (!status && products) {
        double *variances = products + count * width;
        ts_chain_propagate(chain, width, products);
        if (targets->variances) status = ts_chain_variances(chain, variances, err);
#pragma omp parallel for if (count > 2000)
        for (int64_t i = 0; i < count; i++) {
            const ts_member *member = chain->run.tree.members + i;
            const int64_t point = chain->first + member->site;
            ts_kriged kriged = {chain->targets->rows[point], &chain->placed, point,
                                .explained =
                                    chain->diagonal[chain->observed + point] - variances[i]};
            for (int64_t j = 0; j < width; j++)
                kriged.products[j] = products[member->place * width + j];
            ts_finish_target(engine, &kriged, targets);
        }
    }
    free(products);
    return status;
}

/* Where every target could have all the observations, one factor serves them all. */
static ts_status predict_exactly(ts_engine *engine, const ts_shape *shape,
                                 const ts_targets *targets, ts_error *err)
{
    const ts_accuracy accuracy = ts_exact_instead(&engine->accuracy);
    ts_engine *exact;
    ts_status status = ts_engine_new(engine->model, &accuracy, &exact, err);
    if (status) return status;
    status = exact->kind->predict(exact, shape, targets, err);
    const ts_field own = engine->field;
    engine->field = exact->field;
    engine->report = exact->report;
    exact->field = own;
    ts_engine_free(exact);
    return status;
}

ts_status ts_vecchia_predict(ts_engine *engine, const ts_shape *shape, const ts_targets *targets,
                             ts_error *err)
{
    const ts_model *model = engine->model;
    const int64_t neighbours = TS_MORE_NEIGHBOURS * (int64_t)engine->accuracy.neighbours;
    if (neighbours >= model->n) return predict_exactly(engine, shape, targets, err);
    const int64_t count = targets->coordinates.count,
                  runs = (count + LONGEST_RUN - 1) / LONGEST_RUN;
    const double cost = TS_MORE_NEIGHBOURS * TS_MORE_NEIGHBOURS * 3; /* of a target, in sites */
    ts_progress progress;
    ts_progress_begin(&progress, "prediction", (double)model->n + cost * (double)count);
    progress.nested = (double)model->n;
    ts_likelihood likelihood;
    ts_sites sites = {0};
    ts_chain chain = {0};
    ts_status status = engine->kind->evaluate(engine, shape, &likelihood, err);
    if (!status && count)
        status = ts_agree(
            ts_field_set_with(&engine->field, model, shape, &targets->coordinates, &sites, err),
            err);
    if (!status && count)
        status = ts_chain_init(&chain, &engine->field, &model->neighbourhood->order, &sites,
                               neighbours, err);
    for (int64_t run = 0; !status && run < runs; run++) {
        const int64_t first = count * run / runs, length = count * (run + 1) / runs - first;
        progress.nested = cost * (double)length;
        if (!(status = ts_chain_link(&chain, first, length, err)))
            status = predict_run(engine, &chain, targets, err);
    }
    ts_progress_end(&progress);
    ts_chain_release(&chain);
    ts_sites_release(&sites);
    return status;
}

ts_status ts_vecchia_draw(ts_engine *engine, const ts_shape *shape, double *draws, ts_error *err)
{
    const ts_model *model = engine->model;
    const int64_t n = model->n;
    ts_chain chain = {0};
    double *rows = ts_allocate(n, sizeof *rows, "the simulation", err);
    ts_status status = rows ? ts_field_set(&engine->field, model, shape, NULL, err) : TS_NO_MEMORY;
    if (!(status = ts_agree(status, err)) &&
        !(status = ts_chain_init(&chain, &engine->field, NULL, &model->sites,
                                 ts_min(engine->accuracy.neighbours, n), err)) &&
        !(status = ts_chain_link(&chain, 0, n, err)) && rows) {
        for (int64_t i = 0; i < n; i++) {
            const ts_member *member = chain.run.tree.members + i;
            rows[member->place] =
                draws[member->site] * ts_chain_at(&chain, member->place).deviation;
        }
        ts_chain_propagate(&chain, 1, rows);
        for (int64_t site = 0; site < n; site++) draws[site] = rows[chain.run.places[site]];
    }
    ts_chain_release(&chain);
    free(rows);
    return status;
}
